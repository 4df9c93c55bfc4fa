"""A controller that runs one level-triggered function over each object of a kind."""

import asyncio
import contextlib
import contextvars
import functools
import math
import zlib
from collections import defaultdict
from typing import Any, Generic

from trueup.backoff import Backoff
from trueup.kube.errors import KubeError
from trueup.kube.informer.informer import Phase
from trueup.kube.informer.store import Delta
from trueup.kube.model.builtin import reference_to
from trueup.kube.model.decoding import Unreadable
from trueup.kube.model.objects import Key, R, Resource, Status
from trueup.runtime.context import Context, ControllerContext
from trueup.runtime.controllers.base import Controller
from trueup.runtime.controllers.children import controller_of
from trueup.runtime.controllers.deselected import find_deselected, read_deselected, selector_marks
from trueup.runtime.controllers.queue import WorkQueue
from trueup.runtime.controllers.reconcile_once import PassResult, classify, run_pass
from trueup.runtime.definitions import Job, ReconcilerDefinition
from trueup.runtime.health.rules import HealthStatus
from trueup.runtime.health.tree import Scope
from trueup.runtime.process.services import Environment
from trueup.runtime.process.tasks import cancel_all
from trueup.runtime.telemetry import metrics
from trueup.runtime.telemetry.logs import describe, log
from trueup.runtime.watching.cache import Cache

_MOST_RESYNC_SLICES = 120


class Reconciler(Controller, Generic[R]):
    def __init__(self, definition: ReconcilerDefinition[R], env: Environment, process: Scope) -> None:
        super().__init__(
            definition, [definition.primary, *definition.owns, *definition.watches], env, process
        )
        self._definition = definition
        self._primary: Cache[R] = self._caches[0]
        # The guards of one that is shard-aware look at other objects as they were last seen.
        self._primary.starts_from_cache = not definition.shard_aware
        self._owned = self._caches[1 : 1 + len(definition.owns)]
        self._queue = WorkQueue(self._add_worker)
        self._state.wake = self._queue.add
        # Each object has its own slice of the resync period, so that reads are spread evenly.
        self._slice_count = max(1, min(_MOST_RESYNC_SLICES, int(env.settings.resync * 4)))
        self._slices: defaultdict[int, set[Key]] = defaultdict(set)
        self._next_slice, self._resync_at = 0, math.inf
        self._backoffs: dict[Key, Backoff] = {}
        self._stalled: dict[Key, str] = {}
        self._parked: dict[str, set[Key]] = {}  # waiting for a watch, by namespace
        # With selectors, an object can leave the cache while it still has our finalizer.
        self._can_strand = bool(
            definition.finalizer and (definition.primary.labels or definition.primary.fields)
        )
        self._marks = selector_marks(definition)
        self._deselected: set[Key] = set()
        # While it leads. Workers start in it, so they have the fence whoever queued their key.
        self._leading: contextvars.Context | None = None
        self._workers: set[asyncio.Task[Any]] = set()
        self._jobs: list[asyncio.Task[None]] = []
        self._seconds = metrics.RECONCILE_SECONDS.labels(self.name)
        self._count = functools.cache(functools.partial(metrics.RECONCILES.labels, self.name))
        metrics.QUEUE_DEPTH.labels(self.name).set_function(self._queue.__len__)
        metrics.OBJECTS.labels(self.name).set_function(self._primary.count)

    def has_objects(self) -> bool:
        return self._primary.count() > 0

    def _cannot_list(self, watching: HealthStatus) -> bool:
        blind = (Phase.STARTING, Phase.REFUSED, Phase.UNREACHABLE)
        return any(informer.phase in blind for informer in self._primary.informers.values())

    def lead(self) -> None:
        self._state.memory.clear()
        self._state.saved.clear()
        for key in self._primary.keys():  # noqa: SIM118
            self._queue.add(key, urgent=False)
        for cache in self._caches[1:]:
            for obj in map(cache.peek, cache.keys()):
                if isinstance(obj, Unreadable):
                    self._report_unreadable(obj)
        ctx, spawn = ControllerContext(self._state), self._env.supervisor.spawn
        search = functools.partial(find_deselected, self._definition, self._note_deselected)
        jobs: list[Job] = [*(self._definition.jobs if self._runs_jobs else ()), *[search] * self._can_strand]
        self._jobs = [spawn("job", functools.partial(job, ctx), self.health) for job in jobs]
        self._leading, self._resync_at = contextvars.copy_context(), -math.inf
        self._env.timer.set()
        for _ in range(min(len(self._queue), self._env.settings.workers)):
            self._add_worker()

    async def stand_down(self, grace: float) -> None:
        self._leading, self._resync_at = None, math.inf
        if grace and self._workers:
            await asyncio.wait(self._workers, timeout=grace)
        await cancel_all([*self._workers, *self._jobs])
        self._workers.clear()
        self._deselected.clear()
        self._queue.close()
        for key in list(self._stalled):
            self._count_stalled(key, None)

    def run_due(self, now: float) -> float:
        if self._resync_at <= now:
            self._resync_at = now + self._env.settings.resync / self._slice_count
            self._next_slice = (self._next_slice + 1) % self._slice_count
            keys = self._slices.get(self._next_slice, set())
            keys -= {key for key in keys if self._primary.peek(key) is None}  # of a dropped namespace
            for key in keys - self._backoffs.keys():  # A resync does not cut a back-off short.
                self._queue.add(key, urgent=False)
        return min(self._resync_at, super().run_due(now))

    def _add_worker(self) -> None:
        if self._leading is not None and len(self._workers) < self._env.settings.workers:
            worker = self._leading.run(self._env.supervisor.spawn, "worker", self._work, self.health)
            self._workers.add(worker)

    async def _work(self) -> None:
        """Ends when the queue is empty, so an idle controller has no task."""
        while self._leading is not None and len(self._queue):
            key = self._queue.take()
            try:
                await self._process(key)
            finally:
                self._queue.done(key)
            # A pass with nothing to do never waits, and a run of them must not starve the watches.
            await asyncio.sleep(0)
        # Not in a done callback: a key that came in between would find no room for a worker.
        self._workers -= {asyncio.current_task()}

    async def _process(self, key: Key) -> None:
        cached = self._primary.peek(key)
        is_ours = self._env.shards.holds(key.namespace)
        if cached is not None or not is_ours:
            self._deselected.discard(key)
        if key in self._deselected:
            await self._let_go(key)
        elif cached is None or not (is_ours and self._is_ours_to_handle(cached)):
            self._forget(key)
        elif not (self.can_work_in(key.namespace) or await self._is_confirmed(cached)):
            self._park(key)
        elif isinstance(cached, Unreadable):
            self._report_unreadable(cached)
            self._count_stalled(key, "Unreadable")
        else:
            await self._reconcile(key, cached.copy())

    async def _is_confirmed(self, obj: R | Unreadable) -> bool:
        """Whether a live read lets an object that waits for us go ahead while its cache is catching up.

        Reads of the other objects still raise. The write of its status also ends the wait for all of them,
        since the watch reports that write only after every earlier one.
        """
        key, status = obj.key, getattr(obj, "status", None)
        is_waiting = isinstance(status, Status) and status.observed_generation != obj.metadata.generation
        if not (is_waiting and self._primary.is_catching_up(key.namespace)):
            return False
        with contextlib.suppress(KubeError):
            if self.can_work_in(key.namespace, but=self._primary):
                live = await self._env.client.get(self._primary.watch.kind, key.name, key.namespace)
                if live is not None and live.metadata.resource_version == obj.metadata.resource_version:
                    return True
        if self.can_work_in(key.namespace):  # It caught up meanwhile, and nothing else would wake this one.
            self._queue.add(key)
        return False

    async def _reconcile(self, key: Key, obj: R) -> None:
        loop = asyncio.get_running_loop()
        started = loop.time()
        ctx = Context(self._state, obj, self._definition.finalizer, self._marks)
        outcome = await run_pass(self._definition, obj, ctx)
        self._seconds.observe(loop.time() - started)
        self._count(outcome.result).inc()
        latest = self._primary.peek(key)
        if latest is None:
            self._forget(key)
            return
        shown = ctx.standing or ctx.verdict
        self._count_stalled(key, shown.reason if shown.state == "Stalled" else None)
        self._schedule(key, outcome)
        if ctx.overtaken or int(latest.metadata.resource_version) > int(obj.metadata.resource_version):
            self._queue.add(key)

    def _note_deselected(self, key: Key) -> None:
        self._deselected.add(key)
        self._queue.add(key)

    async def _let_go(self, key: Key) -> None:
        """Only a deletion runs `finalize`, so that a changed label or selector destroys nothing."""
        if not self.can_work_in(key.namespace):
            self._park(key)
            return
        self._deselected.discard(key)
        outcome = PassResult("ok")
        try:
            if (obj := await read_deselected(self._definition, key, self._env.client)) is not None:
                ctx = Context(self._state, obj, self._definition.finalizer, self._marks)
                if obj.metadata.deletion_timestamp is not None:
                    outcome = await run_pass(self._definition, obj, ctx)
                else:
                    await ctx.remove_finalizer()
                    message = f"{self.name} no longer selects it, so it is let go with no clean-up"
                    ctx.event("Deselected", message, warning=True)
        except Exception as error:
            log.warning("cannot let go", controller=self.name, object=str(key), error=describe(error))
            outcome = classify(error)[0]
        if outcome != PassResult("ok"):
            self._deselected.add(key)
        self._schedule(key, outcome)

    def _schedule(self, key: Key, outcome: PassResult) -> None:
        settings, wait = self._env.settings, outcome.after
        if outcome.result == "ok":
            self._backoffs.pop(key, None)
        else:
            limits = settings.retry_first, settings.retry_longest
            if outcome.result == "permanent":
                limits = settings.stalled_retry_first, settings.stalled_retry_longest
            # The count of failures carries over when their class changes.
            backoff = self._backoffs.setdefault(key, Backoff(*limits))
            backoff.first, backoff.longest = limits
            usual = backoff.failed()
            wait = usual if wait is None else wait
        if outcome.result == "suspended":
            self._park(key)
        if wait is not None:
            self._queue.add_after(key, wait)

    def _slice_of(self, key: Key) -> set[Key]:
        return self._slices[zlib.crc32("/".join(key).encode()) % self._slice_count]

    def _is_ours_to_handle(self, obj: R | Unreadable) -> bool:
        return (
            obj.metadata.deletion_timestamp is None or self._definition.finalizer in obj.metadata.finalizers
        )

    def _object_changed(self, cache: Cache[Any], change: Delta[Any], initial: bool) -> None:
        if cache is self._primary:
            self._primary_changed(change, initial)
            return
        old, new = change
        if isinstance(new, Unreadable) and self._env.fence.remaining() > 0:
            self._report_unreadable(new)
        if old is not None and new is None:
            self._state.applied.pop((cache.watch.kind, old.key), None)
        for obj in change:
            if obj is not None:
                for key in self._woken_by(cache, obj):
                    self._queue.add(key, urgent=not initial)

    def _primary_changed(self, change: Delta[R], initial: bool) -> None:
        old, new = change
        if old is None or new is None:
            self._env.reassess()  # Whether the controller has work may have changed.
        if old is None and new is not None:
            self._slice_of(new.key).add(new.key)
        if new is None:
            assert old is not None
            self._slice_of(old.key).discard(old.key)
            if (
                self._can_strand
                and self._leading is not None
                and self._definition.finalizer in old.metadata.finalizers
            ):
                self._deselected.add(old.key)
            self._forget(old.key)
        # A pass looks for newer versions when it ends, which tells its own writes from others'.
        elif not self._queue.is_active(new.key):
            if old is not None and old.metadata.generation != new.metadata.generation:
                self._backoffs.pop(new.key, None)
            self._queue.add(new.key, urgent=not initial)

    def _woken_by(self, cache: Cache[Any], obj: Resource | Unreadable) -> list[Key]:
        keys = []
        api, owner = self._primary.watch.kind.api, controller_of(obj.metadata)
        if (
            cache in self._owned
            and owner
            and (owner.kind, owner.api_version.rpartition("/")[0]) == (api.kind, api.group)
        ):
            keys.append(Key(obj.metadata.namespace if api.namespaced else "", owner.name))
        if cache.watch.wakes is not None and not isinstance(obj, Unreadable):
            try:
                keys += cache.watch.wakes(obj, self._primary)
            except Exception as error:
                log.error(
                    "a watch's mapping failed",
                    controller=self.name,
                    object=str(obj.key),
                    error=describe(error),
                )
        return keys

    def _watch_changed(self, cache: Cache[Any], namespace: str | None) -> None:
        if namespace is not None and namespace not in cache.informers:
            for key in self._backoffs.keys() | self._stalled.keys():
                if key.namespace == namespace:
                    self._forget(key)
            self._parked.pop(namespace, None)
            self._deselected -= {key for key in self._deselected if key.namespace == namespace}
        elif cache.is_current(namespace or next(iter(cache.informers)) or ""):
            # A pass may have read this watch from another namespace, so all are tried again.
            for waiting in [waiting for waiting in self._parked if self.can_work_in(waiting)]:
                for key in self._parked.pop(waiting):
                    self._queue.add(key, urgent=False)

    def _park(self, key: Key) -> None:
        self._parked.setdefault(key.namespace, set()).add(key)

    def _forget(self, key: Key) -> None:
        self._backoffs.pop(key, None)
        self._state.saved.pop(key, None)
        self._parked.get(key.namespace, set()).discard(key)
        self._count_stalled(key, None)
        self._queue.forget(key)
        if key in self._deselected:
            self._queue.add(key)

    def _report_unreadable(self, obj: Unreadable) -> None:
        message = f"{obj.error()}. Correct that field; other objects are not affected"
        log.warning(message, controller=self.name, object=str(obj.key), reason="Unreadable")
        self._env.events.record(reference_to(obj), "Unreadable", message, warning=True)

    def _count_stalled(self, key: Key, reason: str | None) -> None:
        if (before := self._stalled.pop(key, None)) is not None:
            metrics.STALLED.labels(self.name, before).dec()
        if reason is not None:
            self._stalled[key] = reason
            metrics.STALLED.labels(self.name, reason).inc()
