"""Where a pod would fit among the pods that run now, by the default scheduler's hard rules. Pure."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from trueup.ext import LabelSelector
from trueup.preflight.checks.labels import Labelled, Selectors
from trueup.preflight.checks.nodes import is_selected, repelling_taint
from trueup.preflight.model.cluster import Node, PersistentVolume
from trueup.preflight.model.pods import Footprint, PodSpec, PodTerm, Port, Spread, amounts

_ZONE_LABELS = ("topology.kubernetes.io/zone", "topology.kubernetes.io/region")
# Why a node would not take the pod, or None. The words follow a count of nodes.
_Filter = Callable[[Node], str | None]


@dataclass(frozen=True, eq=False, slots=True)
class Placed:
    namespace: str
    labels: Mapping[str, str]
    footprint: Footprint
    node: str


@dataclass(frozen=True, kw_only=True)
class PendingPod:
    """A pod that looks for a node."""

    pod: Placed  # whose node is the one to try first
    spec: PodSpec
    eligible: Mapping[str, Node]
    volumes: Sequence[PersistentVolume] = ()

    def yields_to(self, other: Placed) -> bool:
        """It would preempt the others."""
        is_polite = self.spec.preemption_policy == "Never"
        return is_polite or other.footprint.priority >= self.pod.footprint.priority


class Capacity:
    def __init__(
        self, nodes: Mapping[str, Node], pods: Iterable[Placed], namespaces: Mapping[str, Mapping[str, str]]
    ) -> None:
        """`namespaces` has each one's labels."""
        self.nodes, self._namespaces = nodes, namespaces
        self._room = {name: amounts(node.status.allocatable) for name, node in nodes.items()}
        self._used = defaultdict[str, Counter[str]](Counter)
        self._on_node = defaultdict[str, set[Placed]](set)
        self._labelled = Labelled[Placed]()
        self._repelling = Selectors[tuple[Placed, PodTerm]]()
        self._indexed: set[Placed] = set()
        for pod in pods:
            self.add(pod)

    def add(self, pod: Placed) -> None:
        self._on_node[pod.node].add(pod)
        self._used[pod.node].update(pod.footprint.requests)
        if pod not in self._indexed:
            self._indexed.add(pod)
            self._labelled.add(pod.namespace, pod.labels, pod)
            for term in pod.footprint.repels:
                is_local = not term.namespaces and term.namespace_selector is None
                self._repelling.add(pod.namespace if is_local else None, term.label_selector, (pod, term))

    def remove(self, pod: Placed) -> None:
        """It stays in the indexes, whose readers ask `_is_there`."""
        self._on_node[pod.node].remove(pod)
        self._used[pod.node].subtract(pod.footprint.requests)

    @contextlib.contextmanager
    def without(self, pod: Placed | None) -> Iterator[None]:
        if pod:
            self.remove(pod)
        try:
            yield
        finally:
            if pod:
                self.add(pod)

    def free(self, resource: str) -> int:
        return sum(max(0, room[resource] - self._used[name][resource]) for name, room in self._room.items())

    def find_node(self, ask: PendingPod, candidates: Iterable[str] | None = None) -> str | Counter[str]:
        """A node that fits, or how many of the eligible ones fail for each reason."""
        filters: list[_Filter] = [partial(_volume_conflict, ask.volumes), partial(self._crowding, ask)]
        if not ask.spec.node_name:
            filters += [self._affinity(ask), self._anti_affinity(ask), *self._spreads(ask)]
        reasons = Counter[str]()
        for name in ask.eligible if candidates is None else filter(ask.eligible.__contains__, candidates):
            if (reason := next(filter(None, (each(self.nodes[name]) for each in filters)), None)) is None:
                return name
            reasons[reason] += 1
        return reasons

    def _crowding(self, ask: PendingPod, node: Node) -> str | None:
        name, wanted = node.metadata.name, ask.pod.footprint
        for resource, amount in wanted.requests.items():
            lack = self._used[name][resource] + amount - self._room[name][resource]
            preempted = (pod for pod in self._on_node[name] if not ask.yields_to(pod))
            if (
                amount
                and lack > 0
                and lack > sum(pod.footprint.requests.get(resource, 0) for pod in preempted)
            ):
                return "with too many pods" if resource == "pods" else f"with too little {resource} free"
        for port in wanted.host_ports:
            taken = (
                each for pod in self._on_node[name] if ask.yields_to(pod) for each in pod.footprint.host_ports
            )
            if any(_clashes(port, other) for other in taken):
                return f"with the host port {port.host_port} taken"
        return None

    def _affinity(self, ask: PendingPod) -> _Filter:
        terms, home = ask.spec.affinity.pod_affinity.required, ask.pod.namespace
        peers = [
            pod
            for pod in (self._matching(terms[0], home) if terms else ())
            if all(self._selects(term, home, pod) for term in terms)
        ]
        domains = {domain for term in terms for pod in peers if (domain := self._domain(term, pod))}
        # The first of a group of pods that want each other may go anywhere.
        is_first = not domains and all(self._selects(term, home, ask.pod) for term in terms)

        def check(node: Node) -> str | None:
            own = [(term.topology_key, node.metadata.labels.get(term.topology_key)) for term in terms]
            fits = all(value is not None and (is_first or (key, value) in domains) for key, value in own)
            return None if fits else "without the pods that its affinity asks for"

        return check

    def _anti_affinity(self, ask: PendingPod) -> _Filter:
        home = ask.pod.namespace
        clashes = [(pod, term) for term in ask.pod.footprint.repels for pod in self._matching(term, home)]
        clashes += [
            (pod, term)
            for pod, term in self._repelling.matching(home, ask.pod.labels)
            if self._is_there(pod) and self._selects(term, pod.namespace, ask.pod)
        ]
        # Preemption makes way only on the node itself.
        closed = defaultdict[tuple[str, str] | None, set[str | None]](set)
        for pod, term in clashes:
            closed[self._domain(term, pod)].add(None if ask.yields_to(pod) else pod.node)

        def check(node: Node) -> str | None:
            blockers = (closed.get(label, set()) for label in node.metadata.labels.items() if closed)
            is_closed = any(each - {node.metadata.name} for each in blockers)
            return "ruled out by pod anti-affinity" if is_closed else None

        return check

    def _spreads(self, ask: PendingPod) -> Iterator[_Filter]:
        hard = [
            each
            for each in ask.spec.topology_spread_constraints
            if each.when_unsatisfiable == "DoNotSchedule"
        ]
        keys = {each.topology_key for each in hard}
        return (self._spread(ask, each, keys) for each in hard)

    def _spread(self, ask: PendingPod, spread: Spread, keys: set[str]) -> _Filter:
        domain_of = {
            name: node.metadata.labels[spread.topology_key]
            for name, node in self.nodes.items()
            if keys <= node.metadata.labels.keys()
            and (spread.node_affinity_policy == "Ignore" or is_selected(ask.spec, node))
            and (spread.node_taints_policy == "Ignore" or not repelling_taint(ask.spec, node.spec.taints))
        }
        selector, labels = spread.label_selector, ask.pod.labels
        same = {key: labels[key] for key in spread.match_label_keys if key in labels}.items()
        # To this rule alone, an empty selector matches no other pod.
        found = (
            self._labelled.matching(ask.pod.namespace, selector)
            if selector != LabelSelector() or same
            else ()
        )
        peers = [
            pod
            for pod in found
            if self._is_there(pod) and pod.node in domain_of and same <= pod.labels.items()
        ]
        counts = Counter(dict.fromkeys(domain_of.values(), 0))
        counts.update(domain_of[pod.node] for pod in peers)
        preempted = Counter(pod.node for pod in peers if not ask.yields_to(pod))
        least = min(counts.values()) if len(counts) >= spread.min_domains else 0
        itself = selector is not None and selector.matches(labels)

        def check(node: Node) -> str | None:
            name = node.metadata.name
            fits = (
                name in domain_of
                and counts[domain_of[name]] - preempted[name] + itself - least <= spread.max_skew
            )
            return None if fits else f"breaking its spread over {spread.topology_key}"

        return check

    def _is_there(self, pod: Placed) -> bool:
        return pod in self._on_node[pod.node]

    def _domain(self, term: PodTerm, pod: Placed) -> tuple[str, str] | None:
        value = self.nodes[pod.node].metadata.labels.get(term.topology_key)
        return None if value is None else (term.topology_key, value)

    def _matching(self, term: PodTerm, home: str) -> Iterator[Placed]:
        is_local = not term.namespaces and term.namespace_selector is None
        found = self._labelled.matching(home if is_local else None, term.label_selector)
        return (pod for pod in found if self._is_there(pod) and self._selects(term, home, pod))

    def _selects(self, term: PodTerm, home: str, pod: Placed) -> bool:
        by_labels = term.namespace_selector
        is_in_scope = pod.namespace in (term.namespaces or ([home] if by_labels is None else [])) or (
            by_labels is not None and by_labels.matches(self._namespaces.get(pod.namespace, {}))
        )
        return is_in_scope and term.label_selector is not None and term.label_selector.matches(pod.labels)


def _volume_conflict(volumes: Sequence[PersistentVolume], node: Node) -> str | None:
    labels = node.metadata.labels
    for volume in volumes:
        required, own = volume.spec.node_affinity.required, volume.metadata.labels
        is_zoned = any(key in labels for key in _ZONE_LABELS)
        is_elsewhere = is_zoned and any(
            labels.get(key) not in own[key].split("__") for key in _ZONE_LABELS if key in own
        )
        if is_elsewhere or (required and not required.matches(node.metadata)):
            return f"out of reach of the volume {volume.metadata.name}"
    return None


def _clashes(one: Port, other: Port) -> bool:
    addresses = {one.host_ip, other.host_ip}
    overlap = len(addresses) == 1 or not addresses.isdisjoint(("", "0.0.0.0"))
    return overlap and (one.host_port, one.protocol) == (other.host_port, other.protocol)
