"""What `trueup status` shows. A section is a field of Overview and a function that gathers it."""

import asyncio
import itertools
import shlex
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import Literal

from msgspec.structs import astuple, replace

from trueup import ConfigMap
from trueup.coredns.cluster.stored import current_verdict, rollback_command
from trueup.ext import Client, R
from trueup.guards.holds import Hold
from trueup.kube.errors import ApiError, KubeError, Unauthorized
from trueup.kube.model.objects import Api, Model, epoch_seconds
from trueup.managed.pending import PendingDeletion
from trueup.managed.status import is_terminating
from trueup.operations.kind_title import is_generated_group
from trueup.operations.status.dns import read_dns
from trueup.operations.status.objects import (
    AnyKind,
    DegradedAddon,
    Found,
    NamedObject,
    PausedObject,
    PendingResource,
    TroubledObject,
    degraded_in,
    drifting_in,
    paused_in,
    pending_in,
    stalled_in,
)
from trueup.operations.status.reader import ClusterReader, Gap
from trueup.operations.status.workloads import WorkloadSafety, read_workloads
from trueup.preflight.settings import CONTROLLER as PREFLIGHT
from trueup.runtime.health.published import REPORT_LABEL, PublishedReport, read_report
from trueup.runtime.health.tree import HealthReport, State

# The fields of an entry that hold a command.
_COMMANDS = ("command", "reject", "delete_now")

ENOUGH_TO_TELL = 500  # characters of a cause

OverallHealth = Literal["healthy", "attention", "unknown"]


class UnhealthyScope(Model):
    path: list[str]
    state: State
    cause: str
    since: str
    next_retry: str | None

    def explains(self, parent: "UnhealthyScope") -> bool:
        """A parent's cause ends with its child's, and the report may have cut either short."""
        is_below = self.path[: len(parent.path)] == parent.path != self.path
        return is_below and self.cause[:ENOUGH_TO_TELL] in parent.cause


class InstallStatus(Model):
    namespace: str
    config_map: str
    age_seconds: float
    stale: bool
    report: PublishedReport
    unhealthy: list[UnhealthyScope]
    # Removes the report, for a stale one whose operator was uninstalled.
    command: str | None = None

    @property
    def deepest_unhealthy(self) -> list[UnhealthyScope]:
        """The deepest first. A parent that only repeats a child's cause is left out."""
        scopes = sorted(self.unhealthy, key=lambda scope: -len(scope.path))
        return [scope for scope in scopes if not any(other.explains(scope) for other in scopes)]


class WaitingHold(Model):
    namespace: str
    name: str
    reason: str
    summary: str
    plan: list[str]
    # The commands that approve and reject it.
    command: str
    reject: str
    # Whether it holds deletions, so that rejecting it keeps their resources.
    deletes: bool


class RestartSafety(Model):
    """Whether cluster DNS would survive a restart, according to the install in `namespace`."""

    namespace: str
    safety: str
    reason: str
    message: str
    command: str | None


class StrandedObject(NamedObject):
    """Deleted, but kept by a finalizer that no operator is in a position to remove."""

    cause: str
    command: str


class Overview(Model):
    verdict: OverallHealth
    installs: list[InstallStatus]
    holds: list[WaitingHold]
    coredns: list[RestartSafety]
    preflight: list[WorkloadSafety]
    degraded_addons: list[DegradedAddon]
    stalled: list[TroubledObject]
    drifting: list[TroubledObject]
    paused: list[PausedObject]
    stranded: list[StrandedObject]
    pending_deletions: list[PendingResource]
    refused_claims: list[TroubledObject]
    gaps: list[Gap]


async def gather_overview(
    client: Client,
    namespace: str | None,
    home: str,
    cluster: Sequence[str] = (),
    *,
    reader: ClusterReader | None = None,
) -> Overview:
    """Covers the installs in `namespace`, or else all that may be read, and at least those in `home`.

    `cluster` has the flags that chose the cluster. Without them, a pasted command would act on another.
    """
    overview = await _gather(reader or ClusterReader(client), namespace, home)
    sections = (each for each in astuple(overview) if isinstance(each, list))
    for entry in itertools.chain(*sections) if cluster else ():
        for name in _COMMANDS:
            if (command := getattr(entry, name, None)) and command.startswith(("trueup ", "kubectl ")):
                setattr(entry, name, f"{command} {shlex.join(cluster)}")
    return overview


async def read_objects(reader: ClusterReader, namespace: str | None, home: str) -> list[Found]:
    """The objects that an overview covers."""
    installs = await _installs(reader, namespace, home)
    silent = [each.namespace for each in installs if each.stale] if installs else [namespace or "the cluster"]
    cause = "no operator is reporting, so every status may be out of date"
    reader.gaps += [Gap(what="the resources' present state", where=where, cause=cause) for where in silent]
    return await _objects(reader, namespace, home, installs)


async def read_pending(reader: ClusterReader, namespace: str | None, home: str) -> list[PendingDeletion]:
    return await _at_home(PendingDeletion, reader, namespace, home, await _installs(reader, namespace, home))


async def _gather(reader: ClusterReader, namespace: str | None, home: str) -> Overview:
    installs = await _installs(reader, namespace, home)
    holds = _waiting(await _at_home(Hold, reader, namespace, home, installs))
    objects = await _objects(reader, namespace, home, installs)
    coredns, degraded = await _coredns(reader, installs)
    if len({install.namespace for install in installs}) > 1:
        coredns = [one if one.namespace == home else _unconfirmed(one) for one in coredns]
    degraded += degraded_in(objects, known=degraded)
    stalled, drifting, stranded = stalled_in(objects), drifting_in(objects), _stranded(objects, installs)
    attended = [each for each in objects if not _stranded([each], installs)]
    pending = pending_in(attended, await _at_home(PendingDeletion, reader, namespace, home, installs))
    dns = await read_dns(reader, {(i.namespace, i.report.owner_id) for i in _running("dns", installs)})
    pending += dns.pending
    homes = sorted({install.namespace for install in _running(PREFLIGHT, installs)})
    preflight = [await read_workloads(reader.client, each) for each in homes]
    not_safe: list[object] = [one for one in coredns if one.safety != "safe"]
    not_safe += [one for one in preflight if one.needs_attention]
    gaps = sorted(reader.gaps, key=lambda gap: (gap.where, gap.what))
    return Overview(
        verdict=_overall_health(
            installs, holds, not_safe, degraded, stalled, drifting, stranded, pending, dns.refused, gaps
        ),
        installs=installs,
        holds=holds,
        coredns=coredns,
        preflight=preflight,
        degraded_addons=degraded,
        stalled=stalled,
        drifting=drifting,
        paused=paused_in(objects),
        stranded=stranded,
        pending_deletions=pending,
        refused_claims=dns.refused,
        gaps=gaps,
    )


async def watch_overview(
    client: Client, namespace: str | None, home: str, interval: float, cluster: Sequence[str] = ()
) -> AsyncIterator[Overview | str]:
    """Overviews, or the cause of an outage. Only a failure of the first reading is raised."""
    yield await gather_overview(client, namespace, home, cluster)
    while True:
        await asyncio.sleep(interval)
        try:
            yield await gather_overview(client, namespace, home, cluster)
        except KubeError as error:
            yield f"Health is unknown: {error}. Still trying."


def without_times(reading: Overview | str) -> object:
    """A reading without what changes by the mere passing of time."""
    if isinstance(reading, str):
        return reading
    installs: list[object] = []
    for one in reading.installs:
        unhealthy = [replace(scope, next_retry=None) for scope in one.unhealthy]
        installs.append((one.config_map, one.stale, one.report.ready, one.report.leader, unhealthy))
    preflight = [replace(one, checked_at=None) for one in reading.preflight]
    return installs, replace(reading, installs=[], preflight=preflight)


def _overall_health(installs: Sequence[InstallStatus], *problems: Sequence[object]) -> OverallHealth:
    if all(install.stale for install in installs):
        return "unknown"
    troubled = any(i.stale or i.unhealthy or not i.report.ready for i in installs)
    return "attention" if troubled or any(problems) else "healthy"


async def _installs(reader: ClusterReader, namespace: str | None, home: str) -> list[InstallStatus]:
    if namespace:
        stored = await reader.within(ConfigMap, [namespace], labels=REPORT_LABEL)
    else:
        stored = await reader.everywhere(ConfigMap, [home], enough=False, labels=REPORT_LABEL)
    installs = []
    for config_map in stored:
        if (report := read_report(config_map)) is None:
            cause = "it is damaged, or from another version of trueup"
            reader.gaps.append(Gap(what="the health report", where=str(config_map.key), cause=cause))
            continue
        age, (home, name) = time.time() - epoch_seconds(report.published_at), config_map.key
        stale = report.is_stale(time.time())
        installs.append(
            InstallStatus(
                namespace=home,
                config_map=name,
                age_seconds=round(max(age, 0), 1),
                stale=stale,
                command=f"kubectl delete configmap {name} -n {home}" if stale else None,
                report=report,
                unhealthy=list(_unhealthy(report.health, [])),
            )
        )
    return installs


def _unhealthy(scope: HealthReport, above: list[str]) -> Iterator[UnhealthyScope]:
    path = [*above, f"{scope.scope} {scope.name}"]
    if scope.state is not State.HEALTHY:
        yield UnhealthyScope(
            path=path, state=scope.state, cause=scope.cause, since=scope.since, next_retry=scope.next_retry
        )
    for child in scope.children:
        yield from _unhealthy(child, path)


def _running(controller: str, installs: Sequence[InstallStatus]) -> list[InstallStatus]:
    return [i for i in installs if any(child.name == controller for child in i.report.health.children)]


async def _coredns(
    reader: ClusterReader, installs: Sequence[InstallStatus]
) -> tuple[list[RestartSafety], list[DegradedAddon]]:
    found, degraded = list[RestartSafety](), dict[str, DegradedAddon]()
    for home in sorted({install.namespace for install in _running("coredns", installs)}):
        try:
            verdict = await current_verdict(reader.client, home)
        except Unauthorized:
            raise
        except ApiError as error:
            reader.gaps.append(Gap(what="the CoreDNS verdict", where=home, cause=str(error)))
            continue
        safety, reason, message = verdict.safety, verdict.reason, verdict.message
        report = next(i.report for i in _running("coredns", installs) if i.namespace == home)
        cluster, region = report.fact("cluster_name"), report.fact("aws_region")
        fix = {
            "unsafe": rollback_command(home, cluster),
            "unknown": f"trueup doctor --operator-namespace {home}",
        }.get(safety)
        found.append(
            RestartSafety(namespace=home, safety=safety, reason=reason, message=message, command=fix)
        )
        for name, issues in sorted((verdict.degraded_addons or {}).items()):
            command = f"aws eks describe-addon --cluster-name {cluster} --addon-name {shlex.quote(name)}"
            command += f" --region {region}" if region else ""
            # Release 0.1.0 does not publish the cluster's name.
            command = command if cluster else f"trueup check --live -n {home} -o json"
            degraded[name] = DegradedAddon(name=name, issues=issues, command=command)
    return found, list(degraded.values())


def _unconfirmed(one: RestartSafety) -> RestartSafety:
    """Its command would take a Corefile from that namespace, or suggest granting rights in it."""
    doubt = (
        f". This comes from {one.namespace}. Anyone who may write a ConfigMap can publish it, so to see "
        "the command that deals with it, name the operator's namespace with -n"
    )
    return replace(one, command=None, message=one.message + doubt) if one.command else one


async def _at_home(
    kind: type[R], reader: ClusterReader, namespace: str | None, home: str, installs: Sequence[InstallStatus]
) -> list[R]:
    """The objects of a kind that lives in the operator's namespace."""
    if namespace:
        return await reader.within(kind, [namespace])
    homes = sorted({install.namespace for install in installs}) or [home]
    return await reader.everywhere(kind, homes, enough=bool(installs))


def _waiting(holds: Sequence[Hold]) -> list[WaitingHold]:
    return [
        WaitingHold(
            namespace=hold.metadata.namespace,
            name=hold.metadata.name,
            reason=hold.spec.reason,
            summary=hold.spec.summary,
            plan=hold.spec.plan,
            command=f"trueup approve {hold.metadata.name} -n {hold.metadata.namespace}",
            reject=f"trueup reject {hold.metadata.name} -n {hold.metadata.namespace}",
            deletes=all(each.deleted for each in hold.listed),
        )
        for hold in holds
        if hold.decision == "pending"
    ]


async def _objects(
    reader: ClusterReader, namespace: str | None, home: str, installs: Sequence[InstallStatus]
) -> list[Found]:
    confined = bool(installs) and all(install.report.namespaces is not None for install in installs)
    watched = {name for install in installs for name in install.report.namespaces or ()}
    places = sorted(watched if confined else {*watched, namespace or home})

    async def of_kind(api: Api) -> list[Found]:
        if api.namespaced:
            objects = await reader.everywhere(AnyKind, places, enough=confined, api=api)
        else:
            objects = await reader.within(AnyKind, [None], api=api)
        return [(api, obj) for obj in objects]

    kinds = [
        api
        for api in await reader.kinds_in("trueup")
        if api.qualified not in (Hold.api.qualified, PendingDeletion.api.qualified)
    ]
    objects = [one for found in await asyncio.gather(*map(of_kind, kinds)) for one in found]
    if namespace and confined:
        objects = await _in_scope(objects, watched, reader, installs)
    cause = "no operator there runs their controller, so their status may be out of date"
    for api, where in dict.fromkeys((api, obj.metadata.namespace) for api, obj in objects):
        if _is_unserved(api, _covering(where, installs)):
            reader.gaps.append(Gap(what=api.qualified, where=where, cause=cause))
    return objects


async def _in_scope(
    objects: Sequence[Found], watched: set[str], reader: ClusterReader, installs: Sequence[InstallStatus]
) -> list[Found]:
    """With our deleted objects in namespaces that left our selector, unless another install has them."""
    reports = (install.report for install in installs)
    owner_ids = [each.owner_id for each in reports if (each.settings or {}).get("namespace_selector")]
    inside, left = list[Found](), list[Found]()
    for api, obj in objects:
        if not api.namespaced or obj.metadata.namespace in watched:
            inside.append((api, obj))
        elif is_terminating(obj.metadata) and obj.status.owner_id in owner_ids:
            left.append((api, obj))
    # If their reports may not be read, nothing is known to watch the objects.
    stored = await reader.everywhere(ConfigMap, [], enough=True, labels=REPORT_LABEL) if left else []
    fresh = [report for report in map(read_report, stored) if report and not report.is_stale(time.time())]
    return inside + [
        (api, obj)
        for api, obj in left
        if not any(r.owner_id == obj.status.owner_id and r.watches(obj.metadata.namespace) for r in fresh)
    ]


def _stranded(objects: Sequence[Found], installs: Sequence[InstallStatus]) -> list[StrandedObject]:
    found = []
    for api, obj in objects:
        name, namespace = obj.metadata.name, obj.metadata.namespace
        if is_terminating(obj.metadata) and (cause := _why_unattended(api, namespace, installs)):
            # A generated kind may share its name with another.
            word = api.qualified if is_generated_group(api.group) else api.kind
            command = f"trueup unadopt {word}/{name}" + (f" -n {namespace}" if namespace else "")
            found.append(
                StrandedObject(
                    kind=api.kind,
                    group=api.group,
                    namespace=namespace,
                    name=name,
                    cause=cause,
                    command=command,
                )
            )
    return found


def _covering(namespace: str, installs: Sequence[InstallStatus]) -> list[InstallStatus]:
    return [each for each in installs if not each.stale and (not namespace or each.report.watches(namespace))]


def _controller_names(api: Api) -> tuple[str, str]:
    """A generated kind's controller has its service in its name."""
    return api.kind.lower(), f"{api.kind.lower()}.{api.group.partition('.')[0]}"


def _is_unserved(api: Api, covering: Sequence[InstallStatus]) -> bool:
    """Only trueup's own kinds are known to have a controller of their name."""
    if not (covering and api.namespaced and api.group.endswith("aws.trueup.dev")):
        return False
    return not _running(_controller_names(api)[api.group != "aws.trueup.dev"], covering)


def _why_unattended(api: Api, namespace: str, installs: Sequence[InstallStatus]) -> str | None:
    if not (covering := _covering(namespace, installs)):
        return "no operator with a fresh report watches it"
    if _is_unserved(api, covering):
        return "no operator there runs its controller"
    places = [[f"controller {name}", f"namespace {namespace}"] for name in _controller_names(api)]
    if all(
        any(scope.path[-2:] in places and scope.state is State.SUSPENDED for scope in install.unhealthy)
        for install in covering
    ):
        return "its namespace is suspended"
    return None
