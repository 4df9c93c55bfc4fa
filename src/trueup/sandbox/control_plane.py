"""A real Kubernetes control plane on loopback: etcd, kube-apiserver, the controllers and the scheduler."""

import http.client
import json
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any, Self

from trueup import TrueupError, binaries
from trueup.sandbox.credentials import Credentials
from trueup.sandbox.processes import Child, PortTakenError, ProcessGroup, free_port
from trueup.sandbox.scheduler import scheduler_flags

_CONTROLLERS = "deployment,replicaset,namespace,garbagecollector,serviceaccount,clusterrole-aggregation"
# Not node lifecycle, which would taint Nodes for having no heartbeat, nor podgc, which deletes the pods
# of a Node that does not exist.
_WORKLOAD_CONTROLLERS = (
    "statefulset,daemonset,job,cronjob,replicationcontroller,disruption,resourcequota,"
    "root-ca-cert-publisher,pvc-protection,pv-protection,persistentvolume-binder"
)
# etcd wants a socket's name to look like host:port. It is relative to the processes' working directory.
_ETCD_SOCKET = "etcd:0"
# Collecting garbage less often trades memory for CPU, which the operator under test competes for.
_GO_ENV = {"GOGC": "400"}
_PORT_ATTEMPTS = 5
_PROBE_SECONDS = 2


class KubectlError(TrueupError, subprocess.CalledProcessError):
    """kubectl failed. Unlike its base class, it shows what kubectl said."""

    def __init__(self, result: subprocess.CompletedProcess[str]) -> None:
        subprocess.CalledProcessError.__init__(
            self, result.returncode, result.args, result.stdout, result.stderr
        )

    def __str__(self) -> str:
        return f"kubectl exited with status {self.returncode}: {self.stderr.strip()}"


class ControlPlane:
    """An empty cluster with no nodes, for the length of a `with` block.

    `kubeconfig` is an admin's. Data, keys and logs are in `directory`/control-plane.
    `workloads` adds the scheduler, and the controllers for every owner of pods, budgets, quotas and claims.
    """

    server: str

    def __init__(
        self,
        directory: Path | str,
        *,
        controller_manager: bool = True,
        workloads: bool = False,
        timeout: float = 120,
    ) -> None:
        self._state = Path(directory).absolute() / "control-plane"
        self.kubeconfig = self._state / "kubeconfig"
        self._with_controller_manager = controller_manager
        self._with_workloads = workloads
        self._timeout = timeout
        self._running: dict[str, Child] = {}
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        self._state.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._credentials = Credentials(self._state)
        self._tls = self._credentials.admin_tls
        for _ in range(_PORT_ATTEMPTS - 1):
            try:
                return self._start()
            except PortTakenError:
                continue
        return self._start()

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def check(self) -> None:
        """Raise UnavailableError if a process has died."""
        for child in list(self._running.values()):
            child.check()

    def kubectl(
        self, *args: str, input: str | None = None, check: bool = True
    ) -> subprocess.CompletedProcess[str]:
        """Run kubectl as the admin, capturing its output."""
        result = subprocess.run(
            [binaries.find("kubectl"), *args],
            input=input or "",
            capture_output=True,
            encoding="utf-8",
            # Its own HOME keeps the user's preferences out and its discovery cache in.
            env={"KUBECONFIG": str(self.kubeconfig), "HOME": str(self._state), **_GO_ENV},
        )
        if check and result.returncode:
            raise KubectlError(result)
        return result

    def apply(self, *manifests: Mapping[str, Any]) -> None:
        """Apply server-side. CRDs go first and are waited for, so their objects may be in the same call."""
        crds = [each for each in manifests if each.get("kind") == "CustomResourceDefinition"]
        if crds:
            self._apply(crds)
            for crd in crds:
                established = partial(self._is_established, crd["metadata"]["name"])
                self._running["kube-apiserver"].wait_until(established, self._timeout)
        if others := [each for each in manifests if each not in crds]:
            self._apply(others)

    def service_account_kubeconfig(self, namespace: str, name: str) -> Path:
        """Create a service account with no rights, and return a kubeconfig that holds a token for it."""
        metadata = {"namespace": namespace, "name": name}
        self.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata})
        token = self.kubectl("create", "token", name, "--namespace", namespace, "--duration=24h").stdout
        path = self._state / f"{namespace}.{name}.kubeconfig"
        self._credentials.write_kubeconfig(path, self.server, {"token": token.strip()}, namespace)
        return path

    def stop_apiserver(self) -> None:
        """Kill the API server, as a crash would. The cluster's data is kept."""
        if apiserver := self._running.pop("kube-apiserver", None):
            apiserver.kill()

    def start_apiserver(self) -> None:
        """Start the API server on its former port, unless it is running, and wait until it is ready."""
        if "kube-apiserver" in self._running:
            return
        credentials = self._credentials
        self._spawn(
            "kube-apiserver",
            f"--etcd-servers=unix://{_ETCD_SOCKET}",
            "--bind-address=127.0.0.1",
            f"--secure-port={self._port}",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",  # Endpoints may not hold a loopback address.
            f"--tls-cert-file={credentials.server}",
            f"--tls-private-key-file={credentials.server}",
            f"--client-ca-file={credentials.authority}",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={credentials.token_key}",
            f"--service-account-signing-key-file={credentials.token_key}",
            "--service-cluster-ip-range=10.100.0.0/16",
            "--enable-aggregator-routing",  # Or a webhook's cluster IP would be dialled, off this machine.
            "--allow-privileged=true",
        ).wait_until(lambda: self._serves("/readyz", "/api/v1/namespaces/default"), self._timeout)

    def _start(self) -> Self:
        with ExitStack() as cleanup:
            self._remove_data()
            cleanup.callback(self._remove_data)
            # Only this user can enter the folder, so etcd needs no TLS, which is a fifth of its work.
            # It is not in `directory`, whose file system may be unable to hold a socket.
            self._sockets = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="trueup-etcd-")))
            self._processes = cleanup.enter_context(ProcessGroup())
            cleanup.callback(self._running.clear)
            self._start_etcd()
            self._port = free_port()
            self.server = f"https://127.0.0.1:{self._port}"
            admin = self._credentials.admin_user
            self._credentials.write_kubeconfig(self.kubeconfig, self.server, admin, "default")
            self.start_apiserver()
            if self._with_workloads:
                self._spawn("kube-scheduler", *scheduler_flags(self.kubeconfig, self._state))
            if self._with_controller_manager:
                self._start_controller_manager()
            self._cleanup = cleanup.pop_all()
        return self

    def _start_etcd(self) -> None:
        peer_url = "unix://peer:0"  # A single member has no peer to be found by.
        self._spawn(
            "etcd",
            f"--data-dir={self._state / 'etcd'}",
            f"--listen-client-urls=unix://{_ETCD_SOCKET}",
            f"--advertise-client-urls=unix://{_ETCD_SOCKET}",
            f"--listen-peer-urls={peer_url}",
            f"--initial-advertise-peer-urls={peer_url}",
            f"--initial-cluster=default={peer_url}",
            "--unsafe-no-fsync",
            "--logger=zap",
        ).wait_until((self._sockets / _ETCD_SOCKET).exists, self._timeout)

    def _start_controller_manager(self) -> None:
        controllers = f"{_CONTROLLERS},{_WORKLOAD_CONTROLLERS}" if self._with_workloads else _CONTROLLERS
        self._spawn(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig}",
            f"--controllers={controllers}",
            "--leader-elect=false",  # Or it would exit while the API server is stopped.
            "--secure-port=0",
            "--kube-api-qps=200",
            "--kube-api-burst=400",
        ).wait_until(
            lambda: self._serves("/api/v1/namespaces/default/serviceaccounts/default"), self._timeout
        )

    def _spawn(self, name: str, *flags: str) -> Child:
        log = self._state / f"{name}.log"
        child = self._processes.start([binaries.find(name), *flags], log, _GO_ENV, cwd=self._sockets)
        self._running[name] = child
        return child

    def _remove_data(self) -> None:
        for folder in ("etcd", ".kube"):
            shutil.rmtree(self._state / folder, ignore_errors=True)

    def _apply(self, manifests: list[Mapping[str, Any]]) -> None:
        # For a List, kubectl would fetch the whole OpenAPI document, which each new CRD makes stale.
        items = "\n".join(json.dumps(each) for each in manifests)
        self.kubectl("apply", "--server-side", "--force-conflicts", "--filename=-", input=items)

    def _is_established(self, crd: str) -> bool:
        # `kubectl wait` fails outright on a CRD whose conditions are still null.
        body = self._get(f"/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{crd}")
        conditions = json.loads(body or "{}").get("status", {}).get("conditions") or []
        return any(each["type"] == "Established" and each["status"] == "True" for each in conditions)

    def _serves(self, *paths: str) -> bool:
        return all(self._get(path) is not None for path in paths)

    def _get(self, path: str) -> bytes | None:
        connection = http.client.HTTPSConnection(
            "127.0.0.1", self._port, context=self._tls, timeout=_PROBE_SECONDS
        )
        try:
            with closing(connection):
                connection.request("GET", path)
                response = connection.getresponse()
                return response.read() if response.status == 200 else None
        except (OSError, http.client.HTTPException):
            return None
