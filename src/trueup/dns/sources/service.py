"""Records for an annotated Service."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from trueup import Resource
from trueup.dns.model.declarations import SERVICE_INDEX, SERVICE_LABEL, Lookup
from trueup.dns.sources.base import Draft, FilteredSource, dns_annotations
from trueup.dns.sources.kinds import EndpointSlice, Node, Pod, Service, holds

_CHOICES = {"access": ("public", "private"), "endpoints-type": ("NodeExternalIP", "HostIP")}


def _service_of(part: EndpointSlice) -> list[str]:
    return [f"{part.metadata.namespace}/{part.metadata.labels.get(SERVICE_LABEL)}"]


class ServiceSource(FilteredSource[Service]):
    name = "service"
    kind = Service
    marker_kind = "service"

    def reads(self) -> Sequence[type[Resource]]:
        if self._reads_type("ClusterIP"):
            return EndpointSlice, Pod, Node
        return (Pod, Node) if self._reads_type("NodePort") else ()

    def indexes_of(self, kind: type[Resource]) -> Mapping[str, Callable[[Any], Iterable[str]]]:
        return {SERVICE_INDEX: _service_of} if kind is EndpointSlice else {}

    def fill(self, draft: Draft, obj: Service, lookup: Lookup) -> None:
        if not self._reads_type(obj.spec.type):
            return
        names, internal = draft.annotated_names(), draft.annotated_names("internal-hostname")
        names, spec = [name for name in names if name not in internal], obj.spec
        # A template is for every Service, and most have no address that would be published.
        is_private = spec.type == "ClusterIP" and spec.cluster_ip != "None"
        if not is_private or self.settings.publish_internal_services or draft.listed("target"):
            names += self.templated(draft, obj, names + internal)
        if not (names or internal):
            return
        if targets := draft.listed("target"):
            draft.point(names + internal, targets, "")
        elif spec.type == "ExternalName":
            draft.point(names + internal, spec.external_ips or [spec.external_name], "")
        elif spec.type == "ClusterIP" and spec.cluster_ip == "None":
            self._headless(draft, obj, names + internal, lookup)
        else:
            _point_at_cluster_ip(draft, obj, internal)
            if names:
                self._exposed(draft, obj, names, lookup)

    def _reads_type(self, type: str) -> bool:
        return not self.settings.service_types or type in self.settings.service_types

    def _exposed(self, draft: Draft, obj: Service, names: list[str], lookup: Lookup) -> None:
        if obj.spec.type == "LoadBalancer":
            targets = obj.spec.external_ips or obj.status.targets
            draft.point(names, targets, "the Service's load balancer has no address")
        elif obj.spec.type == "NodePort":
            _node_port(draft, obj, names, lookup)
        elif self.settings.publish_internal_services:
            _point_at_cluster_ip(draft, obj, names)
        else:
            draft.keep(
                names,
                "NoAddress",
                "a ClusterIP Service needs the internal-hostname annotation, or --publish-internal-services",
            )

    def _headless(self, draft: Draft, obj: Service, names: list[str], lookup: Lookup) -> None:
        if not _is_valid_choice(draft, "endpoints-type"):
            return
        unready_too = obj.spec.publish_not_ready_addresses or self.settings.always_publish_not_ready_addresses
        by_name: dict[str, list[str]] = {name: [] for name in names}
        for addresses, ready, pod in _members(obj, lookup):
            own = [f"{pod.spec.hostname}.{name}" for name in names] if pod and pod.spec.hostname else []
            own = draft.names((name for name in own if "*" not in name), "a pod's hostname")
            targets = self._member_targets(draft, addresses, pod, lookup) if ready or unready_too else []
            for name in names + own:
                by_name.setdefault(name, []).extend(targets)
        for name, targets in by_name.items():
            draft.point([name], targets, "no ready endpoint has an address")

    def _member_targets(
        self, draft: Draft, addresses: Sequence[str], pod: Pod | None, lookup: Lookup
    ) -> Sequence[str]:
        choice = draft.annotations.get("endpoints-type")
        if pod is None:
            return [] if choice else addresses
        if targets := Draft(dns_annotations(pod, self.settings), self.settings).listed("target"):
            return targets
        if choice == "NodeExternalIP":
            node = lookup.get(Node, pod.spec.node_name)
            return node.addresses("ExternalIP") if node else []
        if choice == "HostIP":
            return [pod.status.host_ip] if pod.status.host_ip else []
        return addresses


def _point_at_cluster_ip(draft: Draft, obj: Service, names: list[str]) -> None:
    draft.point(names, filter(None, [obj.spec.cluster_ip]), "the Service has no cluster IP")


def _is_valid_choice(draft: Draft, key: str) -> bool:
    """Guessing could publish a private address where a public one was meant, or the reverse."""
    given = draft.annotations.get(key)
    if given and given not in _CHOICES[key]:
        draft.keep_all("InvalidAnnotation", f"{key} is {given!r}, not {' or '.join(_CHOICES[key])}")
        return False
    return True


def _members(obj: Service, lookup: Lookup) -> Iterator[tuple[Sequence[str], bool, Pod | None]]:
    """Each endpoint's addresses, whether it is ready, and its pod."""
    namespace = obj.metadata.namespace
    for part in lookup.of_service(EndpointSlice, obj.metadata.name, namespace):
        if part.address_type == "FQDN":
            continue
        for member in part.endpoints or ():
            ref = member.target_ref
            pod = lookup.get(Pod, ref.name, namespace) if ref and ref.kind == "Pod" else None
            yield member.addresses, member.conditions.ready is not False, pod


def _node_port(draft: Draft, obj: Service, names: list[str], lookup: Lookup) -> None:
    if not _is_valid_choice(draft, "access"):
        return
    nodes = lookup.all(Node)
    if obj.spec.external_traffic_policy == "Local":
        serving = _serving_nodes(obj, lookup)
        nodes = [node for node in nodes if node.metadata.name in serving]
    external = [address for node in nodes for address in node.addresses("ExternalIP")]
    internal = [address for node in nodes for address in node.addresses("InternalIP")]
    access = draft.annotations.get("access")
    public = access == "public" or (access != "private" and bool(external))
    draft.point(names, external if public else internal, "no node that serves it has a suitable address")
    for name in (name for name in names if not name.startswith("*")):
        by_name: dict[str, set[str]] = {}
        for port in (port for port in obj.spec.ports if port.node_port):
            for srv in draft.names([f"_{obj.metadata.name}._{port.protocol}.{name}"], "the SRV record"):
                by_name.setdefault(srv, set()).add(f"0 50 {port.node_port} {name}.")
        for srv, values in by_name.items():
            draft.add_annotated(srv, "SRV", values)


def _serving_nodes(obj: Service, lookup: Lookup) -> set[str]:
    """The nodes of its best pods: ready and staying, otherwise ready, otherwise running."""
    selector = obj.spec.selector.items()
    pods = lookup.all(Pod, obj.metadata.namespace) if selector else ()
    running = [
        pod for pod in pods if selector <= pod.metadata.labels.items() and pod.status.phase == "Running"
    ]
    ready = [pod for pod in running if holds(pod.status.conditions, "Ready")]
    staying = [pod for pod in ready if pod.metadata.deletion_timestamp is None]
    return {pod.spec.node_name for pod in staying or ready or running}
