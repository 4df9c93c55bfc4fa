"""Examines a workload again whenever something that its verdict rests on changes."""

import asyncio
import contextlib
import functools
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence

from msgspec.structs import replace

from trueup import Key, LoopContext, Resource
from trueup.ext import Changes, Namespace, cancel_all, digest
from trueup.preflight.checks.admission import ADMISSION
from trueup.preflight.checks.drain import pod_webhooks, served_webhooks
from trueup.preflight.checks.standard import standard_checks
from trueup.preflight.dry_runs import DryRuns
from trueup.preflight.edits import ConfigEdits
from trueup.preflight.examine import Result, examine
from trueup.preflight.findings import CannotTell, Finding
from trueup.preflight.images.lookup import Images
from trueup.preflight.inventory import take_inventory
from trueup.preflight.model.cluster import Node
from trueup.preflight.model.pods import Pod
from trueup.preflight.monitor.canary import Canaries
from trueup.preflight.monitor.publisher import Publisher
from trueup.preflight.monitor.watched import ADMISSION_KINDS, WatchedReader, watches
from trueup.preflight.settings import PreflightSettings
from trueup.preflight.survey import Check, Survey
from trueup.preflight.workloads import Workload, WorkloadKey

# The least time between two rounds, since a rollout changes pods in bursts.
_PAUSE = 0.3
# A watch may hear of a change to admission before the API server enforces it, so it is tried twice.
_ADMISSION_LAG = 2.0
# Stands for every namespace.
_ALL = ""


class Monitor:
    """Each workload is examined in a task of its own, so that a slow registry or webhook delays no other."""

    def __init__(self, ctx: LoopContext, images: Images, components: Sequence[Check]) -> None:
        self._ctx, self._settings, self._images = ctx, ctx.use(PreflightSettings), images
        self._dry_runs, self._edits = DryRuns(ctx.client), ConfigEdits()
        self._canaries, self._publisher = Canaries(ctx), Publisher(ctx)
        self._checks = standard_checks(images, [*components, self._canaries.check])
        self._caches = [ctx.cache(each.kind) for each in watches(secrets=self._settings.preflight_secrets)]
        self._workloads: dict[WorkloadKey, Workload] = {}
        self._results: dict[WorkloadKey, Result] = {}
        self._examining: dict[WorkloadKey, asyncio.Task[None]] = {}
        self._due: set[WorkloadKey] = set()
        # What is being asked again: a workload's dry runs, or under None the images that failed.
        self._renewing: dict[WorkloadKey | None, asyncio.Task[None]] = {}
        self._gaps: list[Finding] = []
        # The namespaces whose workloads are due, and when their dry runs are to be made again.
        self._changed, self._lagging = {_ALL}, dict[str, float]()
        # Digests of the objects that often change in ways that do not matter.
        self._seen: dict[tuple[type[Resource], Key], str] = {}
        self._serving: dict[str, bool] | None = None
        self._has_judged_all = False

    async def run(self) -> None:
        await self._canaries.inherit()
        chores = [
            self._ctx.spawn("preflight-retries", self._retry_failures),
            self._ctx.spawn("preflight-rechecks", self._recheck),
        ]
        try:
            while True:
                if self._ctx.namespaces_known and not any(cache.is_pending() for cache in self._caches):
                    await self._round()
                await asyncio.sleep(_PAUSE)
                patience = _PAUSE if self._lagging else self._settings.preflight_interval / 2
                self._note(await self._ctx.changes(patience))
        finally:
            await cancel_all([*chores, *self._examining.values(), *self._renewing.values()])
            self._dry_runs.close()

    def _note(self, changes: Changes) -> None:
        for namespace in changes.watches:
            self._admission_changed(namespace or _ALL)
        for kind, key in changes.objects:
            if kind in ADMISSION_KINDS:
                if self._differs(kind, key):
                    self._admission_changed(key.name if kind is Namespace else key.namespace)
            elif kind is Node:
                self._changed.update([_ALL] * self._differs(kind, key))
            elif key.namespace:  # A volume matters only through its claim.
                self._changed.add(key.namespace)
        for namespace in [each for each, at in self._lagging.items() if at <= time.monotonic()]:
            self._admission_changed(namespace)
            del self._lagging[namespace]

    def _differs(self, kind: type[Resource], key: Key) -> bool:
        before, obj = self._seen.pop((kind, key), None), self._ctx.cache(kind).peek(key)
        if isinstance(obj, Resource):
            self._seen[kind, key] = digest(replace(obj, metadata=replace(obj.metadata, resource_version="")))
        return before is None or before != self._seen.get((kind, key))

    def _admission_changed(self, namespace: str) -> None:
        self._dry_runs.forget(None if namespace == _ALL else namespace)
        self._changed.add(namespace)
        if self._has_judged_all:
            self._lagging[namespace] = time.monotonic() + _ADMISSION_LAG

    async def _round(self) -> None:
        reader = WatchedReader(self._ctx)
        if self._changed or self._due - self._examining.keys():
            try:
                workloads, self._gaps = await take_inventory(reader.visible)
            except CannotTell:
                # The watch's health says why. The stored verdicts go stale, and no unseen pod stays held.
                await self._publisher.hold([], reader)
                return
            self._workloads = {workload.key: workload for workload in workloads}
            await self._start_examining(reader)
        judged = [(each, self._results[key]) for key, each in self._workloads.items() if key in self._results]
        # Until then, what the last leader published stands.
        self._has_judged_all |= len(judged) == len(self._workloads)
        if self._has_judged_all:
            await self._publisher.publish(judged, self._gaps, reader)
            owners = {r.owner.metadata.uid for w in self._workloads.values() for r in w.revisions if r.owner}
            await self._canaries.sweep(reader, owners)

    async def _start_examining(self, reader: WatchedReader) -> None:
        survey = Survey(reader=reader, client=self._ctx.client, dry_runs=self._dry_runs, edits=self._edits)
        await self._note_webhooks(survey)
        changed, self._changed = self._changed, set()
        self._results = {key: result for key, result in self._results.items() if key in self._workloads}
        self._due = {
            key
            for key in self._workloads
            if key in self._due
            or not changed.isdisjoint((_ALL, key.namespace))
            or (changed and key in self._results and self._results[key].is_volatile)
        }
        for key in self._due - self._examining.keys():
            self._due.remove(key)
            self._examining[key] = asyncio.create_task(self._examine(self._workloads[key], survey))

    async def _examine(self, workload: Workload, survey: Survey) -> None:
        try:
            self._results[workload.key] = await examine(workload, survey, self._checks)
        finally:
            del self._examining[workload.key]
            self._ctx.nudge()

    async def _note_webhooks(self, survey: Survey) -> None:
        """A webhook that loses its last ready pod, or gets its first, changes admission everywhere."""
        serving: dict[str, bool] = {}
        with contextlib.suppress(CannotTell):
            services = filter(None, (each.client_config.service for each in await survey.once(pod_webhooks)))
            for namespace in {service.namespace for service in services}:
                with contextlib.suppress(CannotTell):
                    ready = [
                        pod
                        for pod in await survey.reader.all(Pod, namespace)
                        if pod.is_ready and pod.is_active
                    ]
                    for webhook, selector in await survey.once(served_webhooks, namespace):
                        serving[webhook.name] = any(selector.matches(pod.metadata.labels) for pod in ready)
        if self._serving not in (None, serving):
            self._admission_changed(_ALL)
        self._serving = serving

    async def _retry_failures(self) -> None:
        """The gate must lift by itself, also when the repair shows in no watch."""
        while True:
            await asyncio.sleep(self._settings.preflight_interval)
            troubled = {key: each for key, each in self._results.items() if each.findings or each.is_volatile}
            self._mark_due(troubled)
            self._renew(None, functools.partial(self._images.refresh, only_failures=True), troubled)
            for key, result in troubled.items():
                is_doubted = result.is_refused or any(
                    each.check == ADMISSION.name for each in result.findings
                )
                if is_doubted and key in self._workloads:
                    self._renew_dry_runs(self._workloads[key])

    def _renew_dry_runs(self, workload: Workload) -> None:
        key = workload.key
        self._renew(key, functools.partial(self._dry_runs.refresh, key.namespace, workload.revisions), [key])

    def _renew(
        self, part: WorkloadKey | None, refresh: Callable[[], Awaitable[None]], due: Iterable[WorkloadKey]
    ) -> None:
        """Nothing waits for it, so that one namespace's slow webhook keeps no other's pods held."""

        async def renew() -> None:
            try:
                await refresh()
                self._mark_due(due)
            finally:
                del self._renewing[part]

        if part not in self._renewing:
            self._renewing[part] = asyncio.create_task(renew())

    def _mark_due(self, keys: Iterable[WorkloadKey]) -> None:
        self._due.update(keys)
        self._ctx.nudge()

    async def _recheck(self) -> None:
        last = time.time()
        while True:
            await asyncio.sleep(self._settings.preflight_recheck)
            # Every workload has been examined since the last time, so the rest belongs to none.
            self._edits.forget_unseen_since(last - self._settings.preflight_recheck)
            self._dry_runs.forget_unasked()
            self._images.forget_unasked()
            self._canaries.retry_failures()
            last = time.time()
            for workload in self._workloads.values():
                self._renew_dry_runs(workload)
            await self._images.refresh()
            self._changed.add(_ALL)
            self._ctx.nudge()
