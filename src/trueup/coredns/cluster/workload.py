"""CoreDNS as a cluster runs it: the few fields of its ConfigMap, Deployment and pods that matter."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from msgspec import field

from trueup import Metadata, Model, Resource
from trueup.ext import Client, digest, epoch_seconds

NAMESPACE, NAME, POD_LABELS = "kube-system", "coredns", "k8s-app=kube-dns"


def fingerprint(corefile: str, image: str, other_files: Mapping[str, str] | None = None) -> str:
    """Of what a new pod starts with. With no other files it is the one that release 0.1.0 stored."""
    alone = hashlib.sha256(f"{image}\n{corefile}".encode()).hexdigest()
    return digest(alone, other_files) if other_files else alone


class ManagedFieldsEntry(Model):
    time: str | None = None


class MetadataWithEdits(Metadata):
    managed_fields: list[ManagedFieldsEntry] = field(default_factory=list)


class CoreDnsConfig(Resource, kind="ConfigMap", group="", version="v1", foreign=True):
    metadata: MetadataWithEdits
    data: dict[str, str] = field(default_factory=dict)

    @property
    def corefile(self) -> str:
        return self.data.get("Corefile", "")

    @property
    def other_files(self) -> dict[str, str]:
        """Those that the Corefile may import or load."""
        return {name: text for name, text in self.data.items() if name != "Corefile"}

    @property
    def edited_at(self) -> float:
        stamps = [edit.time for edit in self.metadata.managed_fields if edit.time]
        return max(map(epoch_seconds, stamps), default=float("inf"))


class Port(Model):
    container_port: int
    name: str | None = None
    protocol: str = "TCP"


class Container(Model):
    name: str
    image: str = ""
    args: list[str] | None = None
    env: list[dict[str, Any]] | None = None
    ports: list[Port] = field(default_factory=list)
    resources: dict[str, Any] | None = None
    liveness_probe: dict[str, Any] | None = None
    readiness_probe: dict[str, Any] | None = None
    security_context: dict[str, Any] | None = None
    volume_mounts: list[dict[str, Any]] | None = None
    termination_message_policy: str | None = None


class PodSpec(Model):
    containers: list[Container]
    volumes: list[dict[str, Any]] | None = None
    service_account_name: str | None = None
    dns_policy: str | None = None
    restart_policy: str | None = None
    active_deadline_seconds: int | None = None
    termination_grace_period_seconds: int | None = None
    node_selector: dict[str, str] | None = None
    tolerations: list[dict[str, Any]] | None = None
    security_context: dict[str, Any] | None = None

    @property
    def coredns(self) -> Container:
        return next((found for found in self.containers if found.name == NAME), self.containers[0])

    def probed_port(self, probe: dict[str, Any] | None, default: int) -> int:
        port = (probe or {}).get("httpGet", {}).get("port", default)
        return port if isinstance(port, int) else self.port(port, default)

    def port(self, name: str, default: int) -> int:
        return next((port.container_port for port in self.coredns.ports if port.name == name), default)


class Phase(Model):
    reason: str = ""
    message: str = ""
    exit_code: int | None = None
    started_at: str | None = None


class ContainerState(Model):
    waiting: Phase | None = None
    running: Phase | None = None
    terminated: Phase | None = None


class ContainerStatus(Model):
    name: str
    ready: bool = False
    restart_count: int = 0
    state: ContainerState = field(default_factory=ContainerState)
    last_state: ContainerState = field(default_factory=ContainerState)


class PodCondition(Model):
    type: str
    status: str
    message: str = ""
    last_transition_time: str | None = None


class PodStatus(Model):
    pod_ip: str | None = field(default=None, name="podIP")
    conditions: list[PodCondition] = field(default_factory=list)
    container_statuses: list[ContainerStatus] = field(default_factory=list)


class Pod(Resource, group="", version="v1", foreign=True):
    spec: PodSpec
    status: PodStatus | None = None

    @property
    def container(self) -> ContainerStatus:
        found = (
            s for s in (self.status or PodStatus()).container_statuses if s.name == self.spec.coredns.name
        )
        return next(found, ContainerStatus(name=NAME))

    @property
    def address(self) -> str | None:
        return self.status.pod_ip if self.status else None

    @property
    def started_at(self) -> float | None:
        """When the running process read its Corefile."""
        running = self.container.state.running
        return epoch_seconds(running.started_at) if running and running.started_at else None

    @property
    def unready_since(self) -> float | None:
        if self.container.ready:
            return None
        ready = next((c for c in (self.status or PodStatus()).conditions if c.type == "Ready"), None)
        stamp = (ready and ready.last_transition_time) or self.metadata.creation_timestamp
        return epoch_seconds(stamp) if stamp else None

    @property
    def crash(self) -> str | None:
        """Its last words, if it exited with an error and has not been ready since."""
        container = self.container
        ended = container.state.terminated or (
            None if container.state.running else container.last_state.terminated
        )
        if container.ready or ended is None or not ended.exit_code:
            return None
        return (ended.message.strip().splitlines() or [f"exit status {ended.exit_code}"])[-1]

    @property
    def obstacle(self) -> str:
        """Why it has not started."""
        waiting = self.container.state.waiting
        refusals = (c.message for c in (self.status or PodStatus()).conditions if c.type == "PodScheduled")
        return (
            f"{waiting.reason} {waiting.message}".strip()
            if waiting
            else next(refusals, "") or "it is pending"
        )


class PodTemplate(Model):
    spec: PodSpec


class DeploymentSpec(Model):
    replicas: int = 1
    template: PodTemplate


class Deployment(Resource, group="apps", version="v1", foreign=True):
    spec: DeploymentSpec


@dataclass(frozen=True)
class Workload:
    config: CoreDnsConfig
    deployment: Deployment

    @property
    def template(self) -> PodSpec:
        return self.deployment.spec.template.spec

    @property
    def image(self) -> str:
        return self.template.coredns.image

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.config.corefile, self.image, self.config.other_files)


async def read_workload(client: Client) -> Workload | None:
    """Live. None if the cluster has no CoreDNS where EKS puts it."""
    config = await client.get(CoreDnsConfig, NAME, NAMESPACE)
    deployment = await client.get(Deployment, NAME, NAMESPACE)
    return Workload(config, deployment) if config and deployment else None
