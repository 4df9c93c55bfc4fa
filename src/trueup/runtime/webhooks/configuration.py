"""What the API server must be told about an operator's webhooks, and the rights that this takes. Pure."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from trueup.errors import InputError
from trueup.kube.model.builtin import Secret
from trueup.kube.model.objects import Unstructured
from trueup.kube.model.selectors import Selector
from trueup.runtime.definitions import Right
from trueup.runtime.settings import Settings
from trueup.runtime.watching.watches import OPERATOR_NAMESPACE
from trueup.runtime.webhooks.admission import TIMEOUT_SECONDS, AdmissionWebhook
from trueup.runtime.webhooks.conversion import VersionedKind

CONVERT_PATH = "/convert"
CRD = Unstructured.of("apiextensions.k8s.io/v1", "CustomResourceDefinition", namespaced=False)
_SYSTEM_NAMESPACES = ("kube-system", "kube-node-lease")


@dataclass(frozen=True)
class Endpoint:
    """Where the API server reaches the replicas: at a URL, or else through their Service."""

    service: str
    namespace: str
    url: str | None = None

    def client_config(self, path: str) -> dict[str, Any]:
        if self.url:
            return {"url": self.url.rstrip("/") + path}
        return {"service": {"name": self.service, "namespace": self.namespace, "path": path, "port": 443}}

    def conversion(self) -> dict[str, Any]:
        """A CRD's `spec.conversion`."""
        webhook = {"conversionReviewVersions": ["v1"], "clientConfig": self.client_config(CONVERT_PATH)}
        return {"strategy": "Webhook", "webhook": webhook}


@dataclass
class Webhooks:
    """All that one operator declares."""

    operator: str
    admission: dict[str, AdmissionWebhook[Any]] = field(default_factory=dict)  # by path
    versioned: dict[str, VersionedKind] = field(default_factory=dict)  # by the CRD's name

    def __bool__(self) -> bool:
        return bool(self.admission or self.versioned)

    def add(self, webhook: AdmissionWebhook[Any]) -> None:
        name, allowed = webhook.name, ("CREATE", "UPDATE", *["DELETE"] * (not webhook.mutates))
        if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", name):
            raise InputError(f"the webhook {name!r} needs a name= of lower-case letters, digits and dashes")
        if any(other.name == name for other in self.admission.values()):
            raise InputError(f"two webhooks are named {name!r}; give one of them a name=")
        if not webhook.operations or not set(webhook.operations) <= set(allowed):
            raise InputError(f"the operations= of the webhook {name} must be a list of {', '.join(allowed)}")
        if webhook.failure_policy not in ("Fail", "Ignore"):
            raise InputError(f"the failure_policy= of the webhook {name} must be Fail or Ignore")
        _expressions(webhook.labels)
        self.admission[webhook.path] = webhook

    @property
    def secret(self) -> str:
        return f"{self.operator}-webhook-certificates"

    def endpoint(self, home: str, url: str | None) -> Endpoint:
        return Endpoint(f"{self.operator}-webhook", home, url)

    def configuration_name(self, home: str) -> str:
        return f"{self.operator}.{home}.trueup.dev"

    def by_configuration(self) -> dict[type[Unstructured], list[AdmissionWebhook[Any]]]:
        """Both kinds, since an earlier release may have left rules in the one that is not used now."""
        return {
            _configuration_kind(mutates=mutates): [w for w in self.admission.values() if w.mutates == mutates]
            for mutates in ((True, False) if self else ())
        }

    def manifests(self, endpoint: Endpoint) -> Iterator[dict[str, Any]]:
        """The configurations are empty, so that nothing is sent to an operator that has never run."""
        for kind in (kind for kind, used in self.by_configuration().items() if used):
            metadata = {"name": self.configuration_name(endpoint.namespace)}
            yield {"apiVersion": kind.api.api_version, "kind": kind.api.kind, "metadata": metadata}
        if self and not endpoint.url:
            yield {
                "apiVersion": "v1",
                "kind": "Service",
                "metadata": {"name": endpoint.service, "namespace": endpoint.namespace},
                "spec": {
                    "selector": {"app.kubernetes.io/name": self.operator},
                    # By name, which leaves out the pods of a release that had no webhooks.
                    "ports": [{"name": "webhook", "port": 443, "targetPort": "webhook"}],
                },
            }

    def rights(self, settings: Settings, home: str) -> Iterator[Right]:
        for webhook in self.admission.values():
            yield from webhook.rights
        for kind in self.by_configuration():
            yield Right(kind, ["get", "patch"], names=[self.configuration_name(home)])
        if self.versioned:
            yield Right(CRD, ["get", "patch"], names=sorted(self.versioned))
        if self and not settings.webhook_cert_dir:
            yield Right(Secret, ["create"], namespace=OPERATOR_NAMESPACE)
            yield Right(Secret, ["get", "patch"], namespace=OPERATOR_NAMESPACE, names=[self.secret])


def _configuration_kind(*, mutates: bool) -> type[Unstructured]:
    kind = f"{'Mutating' if mutates else 'Validating'}WebhookConfiguration"
    return Unstructured.of("admissionregistration.k8s.io/v1", kind, namespaced=False)


def entries(webhook: AdmissionWebhook[Any], settings: Settings, endpoint: Endpoint) -> list[dict[str, Any]]:
    """Its part of a configuration's `webhooks`. With the defaults, so that it equals what is stored."""
    api = webhook.kind.api
    rule = {"apiGroups": [api.group], "apiVersions": [api.version], "resources": [api.plural]}
    common = {
        "admissionReviewVersions": ["v1"],
        "clientConfig": endpoint.client_config(webhook.path),
        "failurePolicy": webhook.failure_policy,
        "matchPolicy": "Equivalent",
        "objectSelector": _selector(_expressions(webhook.labels)),
        "rules": [rule | {"operations": list(webhook.operations), "scope": "*"}],
        "sideEffects": "None",
        "timeoutSeconds": TIMEOUT_SECONDS,
    } | ({"reinvocationPolicy": "Never"} if webhook.mutates else {})
    return [
        common | {"name": f"{webhook.name}.{word}.trueup.dev", "namespaceSelector": _selector(scope)}
        for word, scope in _scopes(webhook, settings, endpoint.namespace).items()
    ]


def _scopes(webhook: AdmissionWebhook[Any], settings: Settings, home: str) -> dict[str, list[dict[str, Any]]]:
    """The namespaces that the operator watches, less those that must work while it is down."""
    # Only other people's kinds, such as pods, Leases and Secrets, can keep the operator from starting.
    spared = {*_SYSTEM_NAMESPACES, *[home] * webhook.kind.api.foreign}
    sparing = [] if webhook.system_namespaces else [_by_name("NotIn", spared)]
    named = [_by_name("In", set(settings.namespaces))] if settings.namespaces else []
    if settings.namespace_selector is None:
        if sparing and named and webhook.kind.api.namespaced and spared.issuperset(settings.namespaces):
            raise InputError(
                f"the webhook {webhook.name} would see nothing, as it spares {', '.join(sorted(spared))}. "
                "Watch another namespace, or give it system_namespaces=True"
            )
        return {"webhook": [*sparing, *named]}
    selected = [*sparing, *_expressions(settings.namespace_selector)]
    if not named:
        return {"webhook": selected}
    return {
        "webhook": [*sparing, *named],
        "selected": [*selected, _by_name("NotIn", set(settings.namespaces))],
    }


def _by_name(operator: str, namespaces: set[str]) -> dict[str, Any]:
    return {"key": "kubernetes.io/metadata.name", "operator": operator, "values": sorted(namespaces)}


def _selector(expressions: list[dict[str, Any]]) -> dict[str, Any]:
    return {"matchExpressions": expressions} if expressions else {}


def _expressions(selector: str) -> list[dict[str, Any]]:
    try:
        return Selector(selector).expressions()
    except ValueError as error:
        raise InputError(f"a webhook cannot use the selector {selector!r}: {error}") from error
