"""Would a node take the pod?"""

import dataclasses
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from trueup.ext import Namespace, first_few
from trueup.preflight.checks.capacity import Capacity, PendingPod, Placed
from trueup.preflight.checks.nodes import eligible_nodes, mismatch, placement_of, staying_nodes
from trueup.preflight.checks.references import own_claims
from trueup.preflight.findings import NO_POD, CannotTell, Finding
from trueup.preflight.model.cluster import Node, PersistentVolume, PersistentVolumeClaim
from trueup.preflight.model.configuration import ConfigMap
from trueup.preflight.model.pods import Pod, PodSpec
from trueup.preflight.survey import Check, Replacement, Survey

_AUTOSCALER_IMAGE = re.compile(rb'"image":"[^"]*(cluster-autoscaler|karpenter)')
_FIX = "Add a node that fits, or ask for less in the pod's template"


@dataclass
class _Cluster:
    capacity: Capacity
    # By UID, the pods on the nodes that stay.
    placed: dict[str, Placed]


async def _run(new: Replacement, survey: Survey) -> list[Finding]:
    if new.spec.is_on_fargate:
        return []  # AWS makes a node for each pod.
    if not await survey.reader.all(Node):
        return [Finding("unknown", "the cluster has no nodes", "Ask again when it has some")]
    cluster = await survey.once(_cluster)
    if new.workload.kind == "DaemonSet":
        return _on_own_nodes(new, cluster)
    pods: Sequence[Pod | None] = [p for p in new.pods if not survey.leaving or p.node in survey.leaving] or [
        None
    ]
    eligible, footprint = await survey.once(eligible_nodes, placement_of(new.spec)), new.spec.footprint
    asks = [
        PendingPod(
            pod=Placed(new.namespace, new.labels, footprint, pod.node if pod else ""),
            spec=new.spec,
            eligible=eligible,
            volumes=await _volumes(own_claims(new, pod), new.namespace, survey),
        )
        for pod in pods
    ]
    if survey.leaving:
        answers = _place_all(asks, cluster.capacity)
    else:
        replaced = [cluster.placed.get(pod.metadata.uid) if pod else None for pod in pods]
        answers = [_replace(ask, old, cluster.capacity) for ask, old in zip(asks, replaced, strict=True)]
    new.is_volatile = any(answer != ask.pod.node for ask, answer in zip(asks, answers, strict=True))
    if stuck := {
        pod.metadata.name if pod else "": no
        for pod, no in zip(pods, answers, strict=True)
        if isinstance(no, Counter)
    }:
        return [await _unless_nodes_may_come(_no_node(new, stuck, cluster.capacity), new.spec, survey)]
    crowded = await survey.once(_crowding_together) if survey.leaving else None
    if crowded and any(pod.metadata.uid in crowded[1] for pod in new.pods):
        return [await _unless_nodes_may_come(crowded[0], new.spec, survey)]
    return []


SCHEDULING = Check("scheduling", _run)


def _replace(ask: PendingPod, old: Placed | None, capacity: Capacity) -> str | Counter[str]:
    """The old pod makes room, so its own node nearly always fits."""
    with capacity.without(old):
        at_home = capacity.find_node(ask, [ask.pod.node])
        return at_home if isinstance(at_home, str) else capacity.find_node(ask)


def _place_all(asks: Iterable[PendingPod], capacity: Capacity) -> list[str | Counter[str]]:
    """Each takes its place before the next looks for one. It leaves `capacity` as it was."""
    answers, added = [], []
    for ask in asks:
        answers.append(answer := capacity.find_node(ask))
        if isinstance(answer, str):
            added.append(dataclasses.replace(ask.pod, node=answer))
            capacity.add(added[-1])
    for pod in added:
        capacity.remove(pod)
    return answers


def _on_own_nodes(new: Replacement, cluster: _Cluster) -> list[Finding]:
    """A DaemonSet wants no pod on a node that does not match, so only room counts."""
    stuck, spec = {}, PodSpec(preemption_policy=new.spec.preemption_policy)
    for pod in new.pods:
        if old := cluster.placed.get(pod.metadata.uid):
            again = dataclasses.replace(old, footprint=new.spec.footprint)
            ask = PendingPod(pod=again, spec=spec, eligible={pod.node: cluster.capacity.nodes[pod.node]})
            if isinstance(answer := _replace(ask, old, cluster.capacity), Counter):
                stuck[pod.metadata.name] = answer
    reasons = sum(stuck.values(), Counter[str]())
    cause = f"the pod would not fit on its own node: {_counted(reasons)}"
    return [Finding("unsafe", cause, _FIX, _named(stuck), frozenset(stuck))] if stuck else []


def _no_node(new: Replacement, stuck: dict[str, Counter[str]], capacity: Capacity) -> Finding:
    ruled_out = Counter(filter(None, (mismatch(new.spec, node) for node in capacity.nodes.values())))
    reasons = _counted(ruled_out + next(iter(stuck.values()))) or "no node would be left"
    return Finding("unsafe", f"no node fits: {reasons}", _FIX, _named(stuck), frozenset(stuck))


def _counted(reasons: Counter[str]) -> str:
    return ", ".join(f"{count} {reason}" for reason, count in sorted(reasons.items()))


def _named(pods: Iterable[str]) -> str:
    return first_few(sorted(pods), 1)


async def _unless_nodes_may_come(finding: Finding, spec: PodSpec, survey: Survey) -> Finding:
    if spec.scheduler_name != "default-scheduler":
        doubt = f"the scheduler {spec.scheduler_name} has rules of its own"
    elif not spec.node_name and (autoscaler := await survey.once(_autoscaler)):
        doubt = f"{autoscaler} may add one"
    else:
        return finding
    fix = "Check that such a node can be added"
    return dataclasses.replace(finding, verdict="unknown", cause=f"{finding.cause}; but {doubt}", fix=fix)


async def _autoscaler(survey: Survey) -> str | None:
    nodes, pods = await survey.reader.all(Node), await survey.reader.all(Pod)
    if any("karpenter.sh/nodepool" in node.metadata.labels for node in nodes):
        return "Karpenter"
    # A glance at the text spares decoding each spec.
    if found := next(
        filter(None, (_AUTOSCALER_IMAGE.search(pod.spec) for pod in pods if pod.is_active)), None
    ):
        return "Karpenter" if found[1] == b"karpenter" else "the cluster autoscaler"
    status = await survey.reader.get(ConfigMap, "cluster-autoscaler-status", "kube-system")
    return "the cluster autoscaler" if status else None


async def _cluster(survey: Survey) -> _Cluster:
    nodes, pods = await survey.once(staying_nodes), await survey.reader.all(Pod)
    namespaces = {each.metadata.name: each.metadata.labels for each in await survey.reader.all(Namespace)}
    placed = {pod.metadata.uid: _as_placed(pod) for pod in pods if pod.is_active and pod.node in nodes}
    return _Cluster(Capacity(nodes, placed.values(), namespaces), placed)


def _as_placed(pod: Pod) -> Placed:
    return Placed(pod.metadata.namespace, pod.metadata.labels, pod.footprint, pod.node)


async def _volumes(claims: Iterable[str], namespace: str, survey: Survey) -> list[PersistentVolume]:
    """A claim that is missing is for the check of references, and one that is not bound yet goes anywhere."""
    found = [await survey.reader.get(PersistentVolumeClaim, name, namespace) for name in claims]
    names = [claim.spec.volume_name for claim in found if claim and claim.spec.volume_name]
    return [volume for name in names if (volume := await survey.reader.get(PersistentVolume, name))]


async def _crowding_together(survey: Survey) -> tuple[Finding, set[str]] | None:
    """Workloads that each fit may not all fit. It gives the UIDs of the pods that were left over."""
    capacity, asks = (await survey.once(_cluster)).capacity, {}
    for pod in await survey.reader.all(Pod):
        owners = {each.kind for each in pod.metadata.owner_references}
        if pod.is_active and pod.node in survey.leaving and owners and not owners & {"DaemonSet", "Node"}:
            (spec := pod.read_spec()).node_name = ""
            eligible = await survey.once(eligible_nodes, placement_of(spec))
            try:
                volumes = await _volumes(spec.claims, pod.metadata.namespace, survey)
            except CannotTell:
                volumes = []
            ask = PendingPod(pod=_as_placed(pod), spec=spec, eligible=eligible, volumes=volumes)
            if isinstance(capacity.find_node(ask), str):  # Otherwise it has a finding of its own.
                asks[pod.metadata.uid] = ask
    hardest_first = dict(sorted(asks.items(), key=lambda item: _ease(item[1])))
    answers = _place_all(hardest_first.values(), capacity)
    if not (
        left := {
            uid for uid, answer in zip(hardest_first, answers, strict=True) if isinstance(answer, Counter)
        }
    ):
        return None
    needs = sum((Counter(ask.pod.footprint.requests) for ask in asks.values()), Counter[str]())
    fix = "Add nodes before the drain, or drain fewer at once"
    if short := [resource for resource, need in needs.items() if need > capacity.free(resource)]:
        cause = f"the drained pods together need more {' and '.join(short)} than the other nodes have free"
        return Finding("unsafe", cause, fix, dooms=NO_POD), left
    return Finding("unknown", "each drained pod fits somewhere, but they may not all fit together", fix), left


def _ease(ask: PendingPod) -> tuple[int, ...]:
    requests = ask.pod.footprint.requests
    return (
        -ask.spec.priority,
        -len(ask.volumes),
        len(ask.eligible),
        -requests.get("cpu", 0),
        -requests.get("memory", 0),
    )
