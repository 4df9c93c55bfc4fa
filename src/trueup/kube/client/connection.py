"""Finds the cluster by kubectl's rules: the given kubeconfig, KUBECONFIG, ~/.kube/config, then the pod."""

import base64
import ipaddress
import os
import ssl
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

from yarl import URL

from trueup.documents import read_text
from trueup.errors import InputError
from trueup.kube.client.credentials import (
    CredentialSource,
    ExecCredentials,
    ExecPlugin,
    StoredCredentials,
    is_token,
    pem_text,
)
from trueup.kube.client.kubeconfig import Kubeconfig, Section

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")

_EXEC_VERSIONS = ("client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1")


@dataclass(frozen=True)
class Connection:
    """Where the API server is, how to trust it and who to be."""

    server: str  # may have a path prefix; never ends in a slash
    namespace: str = "default"
    in_cluster: bool = False
    credentials: CredentialSource = field(default_factory=StoredCredentials, repr=False)
    certificate_authority: str | None = field(default=None, repr=False)  # PEM; None trusts the system's
    verify: bool = True
    tls_server_name: str | None = None
    proxy: str | None = field(default=None, repr=False)
    impersonation: Sequence[tuple[str, str]] = ()  # headers
    compression: bool = True
    names: tuple[str, ...] = field(default=(), compare=False)  # of the kubeconfig's cluster and context

    @property
    def is_loopback(self) -> bool:
        return _is_loopback(URL(self.server))


def load_connection(kubeconfig: str | None = None, context: str | None = None) -> Connection:
    listed = [name for name in os.environ.get("KUBECONFIG", "").split(os.pathsep) if name]
    names = [os.path.expanduser(n) for n in ([kubeconfig] if kubeconfig else listed or ["~/.kube/config"])]
    merged = Kubeconfig([name for name in names if kubeconfig or os.path.exists(name)])
    where = ", ".join(names)
    if chosen := context or merged.current_context:
        return _from_context(merged, chosen, where)
    if not kubeconfig and os.environ.get("KUBERNETES_SERVICE_HOST"):
        return _in_cluster()
    if contexts := merged.entries["context"]:
        raise InputError(f"{where}: no current-context; pass --context with one of: {', '.join(contexts)}")
    raise InputError(
        f"no Kubernetes cluster is configured in {where}; set KUBECONFIG, or run `trueup sandbox up`"
    )


def _from_context(merged: Kubeconfig, name: str, where: str) -> Connection:
    if (context := merged.entries["context"].get(name)) is None:
        known = ", ".join(merged.entries["context"]) or "none"
        raise InputError(f"{where}: no context is named {name!r}; it has: {known}")
    cluster = merged.named_by(context, "cluster")
    user = merged.named_by(context, "user") if context.get("user", str) else Section(context.document, (), {})
    authority, insecure = _authority(cluster), cluster.get("insecure-skip-tls-verify", bool)
    if authority and insecure:
        raise cluster.error("insecure-skip-tls-verify", "cannot be combined with a certificate-authority")
    server = _url(cluster, "server", "https" if authority or insecure else "http")
    # Credentials never cross a network in the clear.
    private = server.scheme == "https" or _is_loopback(server)
    return Connection(
        server=str(server.with_user(None).with_query(None).with_fragment(None)).rstrip("/"),
        namespace=_pod_namespace() or context.get("namespace", str) or "default",
        credentials=_credentials(user, cluster, authority) if private else StoredCredentials(),
        certificate_authority=authority,
        verify=not insecure,
        tls_server_name=cluster.get("tls-server-name", str) or None,
        proxy=str(_url(cluster, "proxy-url", "http"))
        if cluster.get("proxy-url", str)
        else _env_proxy(server),
        impersonation=_impersonation(user),
        compression=not cluster.get("disable-compression", bool),
        names=(context.get("cluster", str) or "", name),
    )


def _in_cluster() -> Connection:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ.get("KUBERNETES_SERVICE_PORT") or "443"
    try:
        server = URL.build(scheme="https", host=host.strip("[]"), port=int(port))
    except ValueError as error:
        raise InputError(f"KUBERNETES_SERVICE_HOST and _PORT are not an address: {error}") from None
    if not os.path.exists(token := SERVICE_ACCOUNT / "token"):
        raise InputError(f"{token} is missing; set automountServiceAccountToken: true on the pod")
    return Connection(
        server=str(server),
        namespace=_pod_namespace() or "default",
        in_cluster=True,
        credentials=StoredCredentials(token),
        certificate_authority=pem_text(SERVICE_ACCOUNT / "ca.crt"),
        proxy=_env_proxy(server),
    )


def _pod_namespace() -> str:
    if not os.environ.get("KUBERNETES_SERVICE_HOST"):
        return ""
    file = SERVICE_ACCOUNT / "namespace"
    return os.environ.get("POD_NAMESPACE") or (read_text(file).strip() if os.path.exists(file) else "")


def _url(cluster: Section, key: str, default_scheme: str) -> URL:
    text = cluster.get(key, str).strip()
    try:
        url = URL(text if "://" in text else f"{default_scheme}://{text}")
    except ValueError:
        url = URL()
    if not url.raw_host or " " in url.raw_host:
        raise cluster.error(key, "must be a URL such as https://host:6443")
    if url.scheme not in ("http", "https"):
        raise cluster.error(key, f"uses {url.scheme}, which is not supported; use http or https")
    return url


def _authority(cluster: Section) -> str | None:
    if (source := cluster.pem("certificate-authority")) is None:
        return None
    pem = pem_text(source).encode("ascii", "ignore").decode()
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem)
    except (ssl.SSLError, ValueError):
        key = "certificate-authority" if isinstance(source, Path) else "certificate-authority-data"
        raise cluster.error(key, "holds no PEM certificate") from None
    return pem


def _credentials(user: Section, cluster: Section, authority: str | None) -> CredentialSource:
    if provider := user.section("auth-provider").get("name", str):
        raise user.error("auth-provider", f"{provider!r} is not supported; use its exec plugin")
    if user.get("username", str) or user.get("password", str):
        raise user.error("username", "and password (basic authentication) are not supported; use a token")
    token = user.file("tokenFile") or user.get("token", str).strip() or None
    if isinstance(token, str) and not is_token(token):
        raise user.error("token", "must be one line of ASCII")
    pem = [part for key in ("client-certificate", "client-key") if (part := user.pem(key))]
    if len(pem) == 1:
        raise user.error("client-certificate", "and client-key must be given together")
    if token or pem or not user.get("exec", dict):
        return StoredCredentials(token, pem)
    return ExecCredentials(_plugin(user.section("exec"), cluster, authority))


def _plugin(section: Section, cluster: Section, authority: str | None) -> ExecPlugin:
    if not (command := section.get("command", str)):
        raise section.error("command", "is required")
    if (version := section.get("apiVersion", str)) not in _EXEC_VERSIONS:
        raise section.error("apiVersion", f"{version!r} is not supported; use {' or '.join(_EXEC_VERSIONS)}")
    if section.get("interactiveMode", str) == "Always":
        raise section.error("interactiveMode", "Always is not supported: plugins get no terminal")
    return ExecPlugin(
        command=str(Path(section.document.source).absolute().parent / command) if "/" in command else command,
        api_version=version,
        args=section.items("args", str),
        env={entry.get("name", str): entry.get("value", str) for entry in section.sections("env")},
        install_hint=section.get("installHint", str),
        cluster_info=_cluster_info(cluster, authority) if section.get("provideClusterInfo", bool) else None,
    )


def _cluster_info(cluster: Section, authority: str | None) -> dict[str, Any]:
    shared = ("server", "tls-server-name", "insecure-skip-tls-verify", "proxy-url", "disable-compression")
    info = {key: cluster.data[key] for key in shared if key in cluster.data}
    if authority:
        info["certificate-authority-data"] = base64.b64encode(authority.encode()).decode()
    for extension in cluster.sections("extensions"):
        if extension.get("name", str) == "client.authentication.k8s.io/exec":
            info["config"] = extension.data.get("extension")
    return info


def _impersonation(user: Section) -> list[tuple[str, str]]:
    extra = user.section("as-user-extra")
    headers = [("Impersonate-Uid", uid)] if (uid := user.get("as-uid", str)) else []
    headers += [("Impersonate-Group", group) for group in user.items("as-groups", str)]
    headers += [
        (f"Impersonate-Extra-{quote(k, safe='')}", v) for k in extra.data for v in extra.items(k, str)
    ]
    if name := user.get("as", str):
        headers.insert(0, ("Impersonate-User", name))
    elif headers:
        raise user.error("as", "is required with as-uid, as-groups or as-user-extra")
    if not all(value.isprintable() for _, value in headers):
        raise user.error("as", "and its groups and extras must each be one line")
    return headers


def _is_loopback(server: URL) -> bool:
    return server.host == "localhost" or any(_in_network(server, net) for net in ("127.0.0.0/8", "::1"))


def _in_network(server: URL, network: str) -> bool:
    try:
        return ipaddress.ip_address(server.host or "") in ipaddress.ip_network(network, strict=False)
    except ValueError:
        return False


def _env_proxy(server: URL) -> str | None:
    """HTTPS_PROXY and NO_PROXY as Go reads them: with CIDR ranges, and never for loopback."""
    variable = f"{server.scheme}_proxy"
    proxy = os.environ.get(variable.upper()) or os.environ.get(variable)
    if not proxy or _is_loopback(server):
        return None
    for entry in (os.environ.get("NO_PROXY") or os.environ.get("no_proxy", "")).lower().split(","):
        name = entry.strip()
        suffix = "." + name.lstrip("*.").removesuffix(f":{server.port}")
        if name == "*" or _in_network(server, name) or f".{server.host}".endswith(suffix):
            return None
    if "://" in proxy and not proxy.startswith(("http://", "https://")):
        raise InputError(f"{variable.upper()}: only http and https proxies are supported")
    return proxy if "://" in proxy else f"http://{proxy}"
