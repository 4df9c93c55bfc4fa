"""What every controller has: watches in its namespaces, checks, and a place in the health tree."""

import abc
import asyncio
import math
from collections.abc import Sequence
from typing import Any

from trueup.kube.informer.informer import Informer, Phase
from trueup.kube.informer.store import Delta
from trueup.runtime.context import ControllerState
from trueup.runtime.controllers.checks import ControllerCheck
from trueup.runtime.definitions import ControllerDefinition, ReconcilerDefinition
from trueup.runtime.health import rules
from trueup.runtime.health.rules import HEALTHY, ControllerHealth, HealthStatus
from trueup.runtime.health.tree import Scope, State
from trueup.runtime.process.services import Environment
from trueup.runtime.process.tasks import wait_for
from trueup.runtime.telemetry.logs import log
from trueup.runtime.watching.cache import Cache, health_of
from trueup.runtime.watching.watches import OPERATOR_NAMESPACE, Watch

_TIMER_RESOLUTION = 0.001


def _is_divided(watch: Watch[Any], definition: ControllerDefinition, env: Environment) -> bool:
    """Whether a replica needs only the objects of its own shards."""
    by_namespace = isinstance(definition, ReconcilerDefinition) and definition.primary.kind.api.namespaced
    follows = watch.kind.api.namespaced and watch.namespace is None
    return env.shards.count > 1 and by_namespace and follows and not definition.shard_aware


class Controller(abc.ABC):
    def __init__(
        self,
        definition: ControllerDefinition,
        watches: Sequence[Watch[Any]],
        env: Environment,
        process: Scope,
    ) -> None:
        self.name = definition.name
        self.health = process.child("controller", self.name, State.STARTING)
        self._env = env
        self._monitor_only = definition.monitor_only
        self._runs_everywhere = definition.shard_aware
        every = [
            Cache(
                watch,
                env.pool,
                self._object_changed,
                self._phase_changed,
                divided=_is_divided(watch, definition, env),
            )
            for watch in watches
        ]
        self._caches = [cache for cache in every if cache.watch.mode != "optional"]
        self._optional = [cache for cache in every if cache.watch.mode == "optional"]
        # If a kind is watched twice, reads go to its first watch.
        caches = {cache.watch.kind: cache for cache in reversed(every)}
        self._state = ControllerState(name=self.name, env=env, health=self.health, caches=caches)
        self._checks = [ControllerCheck(job, self._state) for job in definition.checks]
        self._state.rechecks = [check.hasten for check in self._checks]
        self._namespaces: dict[str, HealthStatus] = {}
        self._started = False

    @abc.abstractmethod
    def lead(self) -> None:
        """Starts the controller's work."""

    @abc.abstractmethod
    async def stand_down(self, grace: float) -> None:
        """Starts nothing new, and cancels the passes that are still under way after `grace` seconds."""

    @abc.abstractmethod
    def has_objects(self) -> bool: ...

    @abc.abstractmethod
    def _object_changed(self, cache: Cache[Any], change: Delta[Any], initial: bool) -> None: ...

    @abc.abstractmethod
    def _watch_changed(self, cache: Cache[Any], namespace: str | None) -> None:
        """A watch began, ended, broke or recovered. None stands for every namespace."""

    def start(self) -> None:
        # An install that has only Roles would just be refused an optional cluster-wide watch.
        optional = [c for c in self._optional if c.watch.namespace or self._env.settings.reaches_cluster]
        for cache in (*self._caches, *optional):
            if not self._is_per_namespace(cache):
                pinned = cache.watch.namespace if cache.watch.kind.api.namespaced else None
                cache.follow(self._env.operator_namespace if pinned == OPERATOR_NAMESPACE else pinned)

    def run_due(self, now: float) -> float:
        """Starts the periodic work that is due, and gives the time of the next."""
        return min((check.run_if_due(now) for check in self._checks), default=math.inf)

    def follow_namespaces(self) -> None:
        wanted = self._env.namespaces or frozenset()
        caches = [cache for cache in (*self._caches, *self._optional) if self._is_per_namespace(cache)]
        for namespace in self._namespaces.keys() - wanted:
            for cache in caches:
                cache.drop(namespace)
                self._watch_changed(cache, namespace)
            for slot in [slot for slot in self._state.applied if slot[1].namespace == namespace]:
                del self._state.applied[slot]
            del self._namespaces[namespace]
            self.health.remove("namespace", namespace)
        for namespace in sorted(wanted - self._namespaces.keys()) if caches else ():
            for cache in caches:
                cache.follow(namespace)
            self._assess_namespace(namespace)

    @property
    def _runs_jobs(self) -> bool:
        return self._runs_everywhere or self._env.shards.has_first

    def can_work_in(self, namespace: str, but: Cache[Any] | None = None) -> bool:
        """Whether every watch that stands together in this namespace is current."""
        for cache in self._caches:
            if cache.watch.mode == "independent" or cache is but:
                continue
            if not self._is_per_namespace(cache):
                if not cache.is_current(next(iter(cache.informers)) or ""):
                    return False
            elif namespace and not cache.is_current(namespace):
                return False
        return True

    def assess(self) -> ControllerHealth:
        """Brings the controller's scope up to date."""
        shared = [cache for cache in self._caches if not self._is_per_namespace(cache)]
        statuses = [self._assess_watch(cache, self.health, next(iter(cache.informers))) for cache in shared]
        watching = self._combine(list(zip(shared, statuses, strict=True)))
        if self._namespaces and self._only_independent():
            watching = rules.as_part(watching)
        namespaces = self._namespaces
        listing = [name for name, part in namespaces.items() if part.state is State.STARTING]
        if self._started and listing:  # A namespace added later is no reason to fail a probe.
            namespaces = namespaces | dict.fromkeys(listing, HEALTHY)
        watching = rules.worst(map(rules.as_essential, [watching, rules.across(namespaces, "namespace")]))
        checks = [check.status for check in self._checks]
        status = rules.worst([watching, self._state.declared, *checks, *self._reported_faults()])
        if not self._started and listing:
            status = rules.worst([status, HealthStatus(State.STARTING, "listing")])
        self._started |= self._env.namespaces_known and status.state in (State.HEALTHY, State.DEGRADED)
        self.health.set(status.state, status.cause, retry_at=status.retry_at)
        has_work = self.has_objects() or self._cannot_list(watching)
        return ControllerHealth(self.name, status, has_work, self._monitor_only)

    def _cannot_list(self, watching: HealthStatus) -> bool:
        """Whether it may have objects that it cannot see."""
        return watching.state is State.FATAL

    def _only_independent(self) -> bool:
        return all(cache.watch.mode == "independent" for cache in self._caches)

    def _combine(self, watches: Sequence[tuple[Cache[Any], HealthStatus]]) -> HealthStatus:
        if self._only_independent():
            return rules.across({self._watch_name(cache): part for cache, part in watches}, "watched kind")
        return rules.worst(rules.as_part(s) if c.watch.mode == "independent" else s for c, s in watches)

    def _reported_faults(self) -> list[HealthStatus]:
        """The scopes that the controller's own code keeps, such as accounts and zones."""
        reported = (
            s for top in self.health.children() if top.scope not in ("namespace", "watch") for s in top.walk()
        )
        return [
            rules.as_part(HealthStatus(scope.state, f"{scope.scope} {scope.name}: {scope.cause}"))
            for scope in reported
            if scope.state is not State.HEALTHY
        ]

    def _assess_watch(self, cache: Cache[Any], parent: Scope, namespace: str | None) -> HealthStatus:
        status = health_of(informer := cache.informers[namespace])
        if informer.phase is Phase.UNREACHABLE and informer.kind.api.qualified in self._env.converted:
            # The list may need our own conversion webhook, which is reached only while we are ready.
            status = rules.as_part(status)
        name = self._watch_name(cache) + (f" in {namespace}" if namespace else "")
        scope = parent.child("watch", name, State.STARTING)
        newly_broken = status.state not in (scope.state, State.HEALTHY, State.STARTING)
        if newly_broken and cache.watch.mode == "independent":
            # Its parent may be degraded already, and would then say nothing.
            log.warning(status.cause, controller=self.name, scope="watch", name=name)
        scope.set(status.state, status.cause, retry_at=status.retry_at)
        return status

    def _watch_name(self, cache: Cache[Any]) -> str:
        kind = cache.watch.kind.api.kind
        position = [other for other in self._caches if other.watch.kind.api.kind == kind].index(cache)
        return f"{kind} #{position + 1}" if position else kind

    def _assess_namespace(self, namespace: str) -> None:
        scope = self.health.child("namespace", namespace, State.STARTING)
        caches = [cache for cache in self._caches if self._is_per_namespace(cache)]
        status = self._combine([(cache, self._assess_watch(cache, scope, namespace)) for cache in caches])
        if status.state is State.FATAL:
            status = status._replace(state=State.SUSPENDED)
        self._namespaces[namespace] = status
        scope.set(status.state, status.cause, retry_at=status.retry_at)

    def _is_per_namespace(self, cache: Cache[Any]) -> bool:
        watch = cache.watch
        if watch.mode == "optional" and self._env.settings.reaches_cluster:
            return False
        return watch.kind.api.namespaced and watch.namespace is None and self._env.namespaces is not None

    def _phase_changed(self, cache: Cache[Any], informer: Informer[Any]) -> None:
        namespace = informer.namespace if self._is_per_namespace(cache) else None
        if namespace is not None:
            self._assess_namespace(namespace)
        self._env.reassess()
        self._watch_changed(cache, namespace)


async def run_periodic_work(controllers: Sequence[Controller], rescheduled: asyncio.Event) -> None:
    """The operator's one timer, for the checks and resyncs of all its controllers."""
    loop = asyncio.get_running_loop()
    now = loop.time()
    while True:
        rescheduled.clear()
        due = min((controller.run_due(now) for controller in controllers), default=math.inf)
        was_woken = await wait_for(
            rescheduled, None if due == math.inf else max(due - loop.time(), _TIMER_RESOLUTION)
        )
        # A timer may fire a hair early.
        now = loop.time() if was_woken else max(loop.time(), due)
