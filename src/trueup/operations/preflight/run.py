"""Chooses the workloads that a person asked about, and examines them."""

import asyncio
import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from trueup import Resource, TrueupError
from trueup.coredns.cluster.component import coredns_check
from trueup.coredns.cluster.workload import NAMESPACE as COREDNS_NAMESPACE
from trueup.coredns.names import DEFAULT_DOMAIN
from trueup.ext import Client, InputError, Namespace, Selector, UnavailableError
from trueup.kube.schema.validation import suggestion
from trueup.operations.coredns.live_check import find_verdict_namespace
from trueup.operations.preflight.own_aws import LazyEcr
from trueup.operations.preflight.report import PreflightReport
from trueup.operations.preflight.upgrade import check_upgrade
from trueup.preflight.checks.standard import standard_checks
from trueup.preflight.dry_runs import DryRuns
from trueup.preflight.examine import Result, examine
from trueup.preflight.findings import CannotTell, Finding
from trueup.preflight.images.lookup import Images
from trueup.preflight.inventory import CLUSTER, take_inventory
from trueup.preflight.model.cluster import Node
from trueup.preflight.model.pods import Pod
from trueup.preflight.reader import LiveReader
from trueup.preflight.survey import Survey
from trueup.preflight.workloads import Workload

# Enough that a slow registry does not leave the API server idle, and few enough to bound the memory.
_AT_ONCE = 256


@dataclass(frozen=True, kw_only=True)
class PreflightRequest:
    namespaces: Sequence[str] = ()
    labels: str = ""
    nodes: Sequence[str] = ()
    nodegroups: Sequence[str] = ()
    to_version: str | None = None
    cluster_name: str | None = None
    cluster_domain: str = DEFAULT_DOMAIN
    registry_timeout: float = 10.0


async def run_preflight(
    client: Client,
    home: str,
    question: PreflightRequest,
    progress: Callable[[int, int], None] = lambda *_: None,
) -> PreflightReport:
    """`progress` is told how many workloads are done, and of how many."""
    reader, dry_runs = LiveReader(client), DryRuns(client)

    async def listed(kind: type[Resource]) -> list[Any]:
        places: Sequence[str | None] = question.namespaces or (None,)
        return [obj for namespace in places for obj in await reader.all(kind, namespace)]

    await _require_namespaces(question.namespaces, reader)
    leaving = await _leaving(question, reader)
    try:
        workloads, about_cluster = await take_inventory(listed)
    except CannotTell as error:
        narrower = "" if question.namespaces else ", or name your namespaces with -n"
        raise UnavailableError(f"{error}. {error.finding.fix}{narrower}") from error
    chosen = _narrowed(workloads, Selector(question.labels), leaving)
    survey = Survey(reader=reader, client=client, dry_runs=dry_runs, leaving=leaving)
    operator_namespace = None
    if any(each.metadata.namespace == COREDNS_NAMESPACE for each in chosen):
        with contextlib.suppress(TrueupError):
            operator_namespace = await find_verdict_namespace(client, home)
    coredns = coredns_check(operator_namespace, question.cluster_name, question.cluster_domain)
    results, waiting = list[Result](), iter(chosen)
    async with LazyEcr() as ecr, Images(timeout=question.registry_timeout, ecr=ecr) as images:
        checks = standard_checks(images, [coredns])

        async def work() -> None:
            for workload in waiting:
                results.append(await examine(workload, survey, checks))
                progress(len(results), len(chosen))

        await asyncio.gather(*(work() for _ in range(_AT_ONCE)))
    if question.to_version:
        about_cluster += await _upgrade(client, reader, question.to_version, question.cluster_name)
    if about_cluster or question.to_version:
        results.append(Result(CLUSTER, about_cluster))
    placement = {
        w.key: sorted({pod.node for r in w.revisions for pod in r.pods if pod.node}) for w in workloads
    }
    return PreflightReport(results, sorted(leaving), placement)


async def _require_namespaces(namespaces: Sequence[str], reader: LiveReader) -> None:
    """A misspelt one has no workloads, which would pass."""
    for name in namespaces:
        with contextlib.suppress(CannotTell):
            if await reader.get(Namespace, name) is None:
                raise InputError(f"-n: there is no namespace {name}")


async def _leaving(question: PreflightRequest, reader: LiveReader) -> frozenset[str]:
    if not (question.nodes or question.nodegroups):
        return frozenset()
    try:
        nodes = await reader.all(Node)
    except CannotTell as error:
        raise UnavailableError(f"--node and --nodegroup need the Nodes, but {error}") from error
    names, groups = [node.metadata.name for node in nodes], sorted({g for node in nodes for g in node.groups})
    for flag, asked, known in (("node", question.nodes, names), ("nodegroup", question.nodegroups, groups)):
        if unknown := [name for name in asked if name not in known]:
            hint = f"; {suggestion(unknown[0], known)}" if known else ""
            raise InputError(f"--{flag}: no node matches {unknown[0]}{hint}")
    in_groups = (node.metadata.name for node in nodes if node.groups.intersection(question.nodegroups))
    return frozenset([*question.nodes, *in_groups])


def _narrowed(workloads: Sequence[Workload], selector: Selector, leaving: frozenset[str]) -> list[Workload]:
    """`selector` may match a workload's own labels, or those of its pods."""

    def is_selected(workload: Workload) -> bool:
        return selector.matches(workload.metadata.labels) or any(
            selector.matches(each.manifest()["metadata"]["labels"]) for each in workload.revisions
        )

    if leaving:
        on_nodes = (
            replace(each, revisions=[r for r in each.revisions if any(pod.node in leaving for pod in r.pods)])
            for each in workloads
        )
        workloads = [each for each in on_nodes if each.revisions]
    return list(filter(is_selected, workloads))


async def _upgrade(client: Client, reader: LiveReader, version: str, cluster: str | None) -> list[Finding]:
    nodes, proxies, found = None, [], []
    with contextlib.suppress(CannotTell):
        nodes = await reader.all(Node)
    try:
        pods = [
            pod for pod in await reader.all(Pod, "kube-system") if pod.metadata.name.startswith("kube-proxy")
        ]
        proxies = sorted(
            {c.image for pod in pods for c in pod.read_spec().containers if c.name == "kube-proxy"}
        )
    except CannotTell as error:
        found.append(
            Finding(
                "unknown", f"kube-proxy's version is not known: {error}", error.finding.fix, check="upgrade"
            )
        )
    return found + await check_upgrade(client, nodes, proxies, version, cluster)
