"""Pods and their specs."""

import functools
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import msgspec
from lightkube.utils.quantity import parse_quantity
from msgspec import Raw, field

from trueup import Metadata, Model, Resource
from trueup.ext import Expression, LabelSelector, epoch_seconds


@functools.lru_cache(maxsize=4096)
def thousandths(quantity: str) -> int:
    # The library lacks these two suffixes.
    quantity = quantity.replace("n", "e-9").replace("u", "e-6")
    try:
        return int((parse_quantity(quantity) or 0) * 1000)
    except ValueError:
        # The API server has checked its form, so it is one such as 1e40, which must not fail others' checks.
        return 2**63 * 1000


def amounts(quantities: Mapping[str, str]) -> Counter[str]:
    return Counter({name: thousandths(quantity) for name, quantity in quantities.items()})


class Named(Model):
    name: str = ""


class ConfigSource(Named):
    """A ConfigMap or a Secret, or one key of it."""

    key: str = ""
    optional: bool = False


class ValueFrom(Model):
    config_map_key_ref: ConfigSource | None = None
    secret_key_ref: ConfigSource | None = None


class Variable(Named):
    value: str = ""
    value_from: ValueFrom | None = None


class EnvFrom(Model):
    config_map_ref: ConfigSource | None = None
    secret_ref: ConfigSource | None = None


class Port(Model):
    host_port: int = 0
    host_ip: str = field(default="", name="hostIP")
    protocol: str = "TCP"


class Resources(Model):
    requests: dict[str, str] = field(default_factory=dict)
    limits: dict[str, str] = field(default_factory=dict)

    @property
    def requested(self) -> Counter[str]:
        """A limit stands in for a request that is left out."""
        return amounts(self.limits | self.requests)


class Container(Named):
    image: str = ""
    image_pull_policy: str = ""
    restart_policy: str = ""
    env: tuple[Variable, ...] = ()
    env_from: tuple[EnvFrom, ...] = ()
    ports: tuple[Port, ...] = ()
    volume_mounts: tuple[Named, ...] = ()
    resources: Resources = field(default_factory=Resources)


class NodeTerm(Model):
    match_expressions: tuple[Expression, ...] = ()
    match_fields: tuple[Expression, ...] = ()

    def matches(self, node: Metadata) -> bool:
        """An empty term matches no node."""
        return (
            bool(self.match_expressions or self.match_fields)
            and all(each.matches(node.labels) for each in self.match_expressions)
            and all(each.matches({"metadata.name": node.name}) for each in self.match_fields)
        )


class NodeSelector(Model):
    node_selector_terms: tuple[NodeTerm, ...] = ()

    def matches(self, node: Metadata) -> bool:
        return any(term.matches(node) for term in self.node_selector_terms)


class PodTerm(Model):
    topology_key: str
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None


_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


class NodeAffinity(Model):
    required: NodeSelector | None = field(default=None, name=_REQUIRED)


class PodAffinity(Model):
    required: tuple[PodTerm, ...] = field(default=(), name=_REQUIRED)


class Affinity(Model):
    node_affinity: NodeAffinity = field(default_factory=NodeAffinity)
    pod_affinity: PodAffinity = field(default_factory=PodAffinity)
    pod_anti_affinity: PodAffinity = field(default_factory=PodAffinity)


class Spread(Model):
    topology_key: str
    max_skew: int
    when_unsatisfiable: str
    label_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    min_domains: int = 1
    node_affinity_policy: str = "Honor"
    node_taints_policy: str = "Ignore"


class Taint(Model):
    key: str = ""
    value: str = ""
    effect: str = ""


class Toleration(Taint):
    operator: str = "Equal"

    def tolerates(self, taint: Taint) -> bool:
        return (
            self.effect in ("", taint.effect)
            and self.key in ("", taint.key)
            and (self.operator == "Exists" or self.value == taint.value)
        )


class PodSpec(Model):
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    # There are some thirty sorts.
    volumes: tuple[dict[str, Any], ...] = ()
    image_pull_secrets: tuple[Named, ...] = ()
    service_account_name: str = ""
    scheduler_name: str = "default-scheduler"
    node_name: str = ""
    node_selector: dict[str, str] = field(default_factory=dict)
    affinity: Affinity = field(default_factory=Affinity)
    tolerations: tuple[Toleration, ...] = ()
    topology_spread_constraints: tuple[Spread, ...] = ()
    resources: Resources = field(default_factory=Resources)
    overhead: dict[str, str] = field(default_factory=dict)
    priority: int = 0
    preemption_policy: str = ""
    host_network: bool = False

    @property
    def all_containers(self) -> tuple[Container, ...]:
        return self.init_containers + self.containers

    @property
    def lasting_containers(self) -> list[Container]:
        return [*self.containers, *(each for each in self.init_containers if each.restart_policy == "Always")]

    @property
    def is_on_fargate(self) -> bool:
        return self.scheduler_name == "fargate-scheduler"

    @property
    def claims(self) -> list[str]:
        return [claim["claimName"] for each in self.volumes if (claim := each.get("persistentVolumeClaim"))]

    @property
    def requests(self) -> Counter[str]:
        """In thousandths, as the scheduler adds them up. Init containers run one at a time."""
        sidecars, peak = Counter[str](), Counter[str]()
        for each in self.init_containers:
            peak |= sidecars + each.resources.requested
            if each.restart_policy == "Always":
                sidecars += each.resources.requested
        total = sum((each.resources.requested for each in self.containers), sidecars) | peak
        return Counter({**total, **amounts(self.resources.requests)}) + amounts(self.overhead)

    @property
    def footprint(self) -> "Footprint":
        ports = tuple(port for each in self.lasting_containers for port in each.ports if port.host_port)
        requests = dict(self.requests, pods=1000)
        return Footprint(requests, ports, self.priority, self.affinity.pod_anti_affinity.required)


@dataclass(frozen=True, slots=True)
class Footprint:
    """What a pod takes from its node, and from other pods."""

    requests: Mapping[str, int]
    host_ports: tuple[Port, ...]
    priority: int
    repels: tuple[PodTerm, ...]


decode_spec = msgspec.json.Decoder(PodSpec).decode


class Phase(Model, gc=False):
    reason: str = ""
    exit_code: int = 0
    started_at: str | None = None
    finished_at: str | None = None


class ContainerState(Model, gc=False):
    waiting: Phase | None = None
    running: Phase | None = None
    terminated: Phase | None = None


class ContainerStatus(Named, gc=False):
    image_id: str = field(default="", name="imageID")
    state: ContainerState = field(default_factory=ContainerState)
    last_state: ContainerState | None = None
    restart_count: int = 0


class Condition(Model, gc=False):
    type: str
    status: str
    last_transition_time: str | None = None


class PodStatus(Model):
    phase: str = ""
    start_time: str | None = None
    conditions: tuple[Condition, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()

    def holds(self, type: str) -> bool:
        return any(each.type == type and each.status == "True" for each in self.conditions)


class _Binding(Model):
    node_name: str = ""


class Pod(Resource, group="", version="v1", foreign=True, dict=True):
    # Kept as text, which is small and loses no field.
    spec: Raw
    status: PodStatus = field(default_factory=PodStatus)

    def __post_init__(self) -> None:
        self.spec = self.spec.copy()  # It would keep the whole page of the listing alive.

    def read_spec(self) -> PodSpec:
        return decode_spec(self.spec)

    @functools.cached_property
    def node(self) -> str:
        return msgspec.json.decode(self.spec, type=_Binding).node_name

    @functools.cached_property
    def footprint(self) -> Footprint:
        return self.read_spec().footprint

    @functools.cached_property
    def is_ready(self) -> bool:
        return self.status.holds("Ready")

    @property
    def is_active(self) -> bool:
        return self.status.phase not in ("Succeeded", "Failed") and not self.metadata.deletion_timestamp

    @property
    def containers(self) -> tuple[ContainerStatus, ...]:
        return self.status.init_container_statuses + self.status.container_statuses

    @property
    def readiness_changed_at(self) -> float:
        stamps = (each.last_transition_time for each in self.status.conditions if each.type == "Ready")
        return epoch_seconds(stamp) if (stamp := next(stamps, None)) else self.started_at()

    def started_at(self, container: str | None = None) -> float:
        """When that container last read its configuration, or else when the pod started."""
        phases = (c.state.running or c.state.terminated for c in self.containers if c.name == container)
        stamp = next((phase.started_at for phase in phases if phase), None)
        return epoch_seconds(stamp or self.status.start_time or self.metadata.creation_timestamp or "")
