"""A controller that is one long-running function, for work that does not divide by object."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from trueup.kube.informer.store import Delta
from trueup.kube.model.objects import Key, Metadata, Resource
from trueup.runtime.context import ControllerContext, ControllerState
from trueup.runtime.controllers.base import Controller
from trueup.runtime.definitions import ControllerDefinition
from trueup.runtime.health.rules import HEALTHY, HealthStatus
from trueup.runtime.health.tree import Scope, State
from trueup.runtime.process.services import Environment
from trueup.runtime.process.tasks import cancel_all, wait_for
from trueup.runtime.watching.cache import Cache


@dataclass
class Changes:
    """What has changed since a loop last asked: objects, and the state of watches."""

    objects: set[tuple[type[Resource], Key]] = field(default_factory=set)
    # The namespaces in which a watch began, ended, broke or recovered. None stands for all.
    watches: set[str | None] = field(default_factory=set)
    # The last metadata of the objects that were deleted.
    deleted: dict[tuple[type[Resource], Key], Metadata] = field(default_factory=dict)


class LoopContext(ControllerContext):
    """The ControllerContext of an `@operator.loop`, which waits with `changes()`."""

    def __init__(self, state: ControllerState) -> None:
        super().__init__(state)
        self.inbox = Changes()
        self._arrived = asyncio.Event()

    async def changes(self, timeout: float | None = None) -> Changes:
        """What changed since the last call. It waits for a change, a `nudge` or the timeout."""
        await wait_for(self._arrived, timeout)
        await asyncio.sleep(0)
        self._arrived.clear()
        taken, self.inbox = self.inbox, Changes()
        return taken

    def nudge(self) -> None:
        self._arrived.set()

    def spawn(self, name: str, job: Callable[[], Awaitable[None]]) -> asyncio.Task[None]:
        """A supervised task, which the caller cancels. `name` labels a metric."""
        return self._state.env.supervisor.spawn(name, job, self.health)

    def set_fatal(self, cause: str | None) -> None:
        """Says that the controller can make no progress at all, or with None that it can again."""
        status = HEALTHY if cause is None else HealthStatus(State.FATAL, cause)
        if status != self._state.declared:
            self._state.declared = status
            self._state.env.reassess()


@dataclass(frozen=True, kw_only=True)
class LoopDefinition(ControllerDefinition):
    body: Callable[[LoopContext], Awaitable[None]]


class Loop(Controller):
    """It always counts as having work."""

    def __init__(self, definition: LoopDefinition, env: Environment, process: Scope) -> None:
        super().__init__(definition, definition.watches, env, process)
        self._body = definition.body
        self._ctx: LoopContext | None = None
        self._was_current: dict[tuple[Cache[Any], str | None], bool] = {}

    def has_objects(self) -> bool:
        return True

    def lead(self) -> None:
        self._state.memory.clear()
        if self._runs_jobs:
            ctx = self._ctx = LoopContext(self._state)
            self._task = ctx.spawn("loop", lambda: self._body(ctx))

    async def stand_down(self, grace: float) -> None:
        was_running, self._ctx = self._ctx is not None, None
        await cancel_all([self._task] if was_running else [])

    def _object_changed(self, cache: Cache[Any], change: Delta[Any], initial: bool) -> None:
        if self._ctx is not None:
            self._ctx.inbox.objects.update((cache.watch.kind, obj.key) for obj in change if obj is not None)
            if (old := change[0]) is not None and change[1] is None:
                self._ctx.inbox.deleted[cache.watch.kind, old.key] = old.metadata
            self._ctx.nudge()

    def _watch_changed(self, cache: Cache[Any], namespace: str | None) -> None:
        current = cache.is_current(namespace) if namespace else cache.is_complete()
        dropped = namespace is not None and namespace not in cache.informers
        was_current = self._was_current.pop((cache, namespace), None)
        if not dropped:
            self._was_current[cache, namespace] = current
        if self._ctx is not None:
            # Each failed retry of a broken watch comes here too, and changes nothing.
            if dropped or current != was_current:
                self._ctx.inbox.watches.add(namespace)
            self._ctx.nudge()
