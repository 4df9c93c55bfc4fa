"""What a reconciler, a check or a loop is given to work with."""

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from trueup.kube.client.client import Client
from trueup.kube.errors import Conflict, NotFound
from trueup.kube.model.builtin import reference_to
from trueup.kube.model.objects import Condition, Key, R, Resource, Status, merge_patch, to_plain
from trueup.runtime.controllers import children
from trueup.runtime.controllers.conditions import (
    RECONCILED,
    ReadyState,
    set_condition,
    set_ready_state,
    stalled_state,
)
from trueup.runtime.controllers.shared_status import SavedStatus
from trueup.runtime.health.rules import HEALTHY, HealthStatus
from trueup.runtime.health.tree import Scope
from trueup.runtime.leadership.shards import Shards
from trueup.runtime.process.services import Environment
from trueup.runtime.settings import Settings
from trueup.runtime.telemetry.logs import Logger, log
from trueup.runtime.watching.cache import Cache

T = TypeVar("T")


@dataclass(kw_only=True)
class ControllerState:
    """The parts of a running controller that its contexts reach."""

    name: str
    env: Environment
    health: Scope
    caches: dict[type[Resource], Cache[Any]] = field(default_factory=dict)
    wake: Callable[[Key], None] = lambda key: None
    rechecks: list[Callable[[], None]] = field(default_factory=list)  # one for each check
    declared: HealthStatus = HEALTHY  # what the controller says of itself
    # What the controller keeps in memory until it stops leading.
    memory: dict[type, Any] = field(default_factory=dict)
    # For objects whose status another process may write too.
    saved: dict[Key, SavedStatus] = field(default_factory=dict)
    # The objects whose plain `def` reconciler is still running in its thread.
    in_threads: set[Key] = field(default_factory=set)
    # For children whose spelling the server changes: the digest sent and the version that came back.
    applied: dict[tuple[type[Resource], Key], tuple[str, str]] = field(default_factory=dict)


class ControllerContext:
    """The controller's caches, client, health and Events."""

    def __init__(self, state: ControllerState) -> None:
        self._state = state

    @property
    def client(self) -> Client:
        """Live requests. Its writes check the Lease, and the caches see them at once."""
        return self._state.env.client

    @property
    def settings(self) -> Settings:
        return self._state.env.settings

    @property
    def operator_namespace(self) -> str:
        return self._state.env.operator_namespace

    @property
    def pod_name(self) -> str | None:
        """The pod that this process runs in, if any."""
        return self._state.env.pod_name

    @property
    def owner_id(self) -> str:
        return self._state.env.owner_id

    @property
    def namespaces(self) -> frozenset[str] | None:
        """The namespaces being watched, or None for the whole cluster."""
        return self._state.env.namespaces

    @property
    def namespaces_known(self) -> bool:
        """False while the namespace selector's watch is not current, so `namespaces` may be incomplete."""
        return self._state.env.namespaces_known

    @property
    def shards(self) -> Shards:
        """Those that this replica holds. When they change, its work is stopped and started again."""
        return self._state.env.shards

    @property
    def health(self) -> Scope:
        """The controller's scope. Report accounts, zones and the like as its children."""
        return self._state.health

    @property
    def log(self) -> Logger:
        return log.bind(controller=self._state.name)

    def cache(self, kind: type[R]) -> Cache[R]:
        if kind not in self._state.caches:
            raise LookupError(f"{kind.api.kind} is not watched; add it to owns or watches, or use ctx.client")
        return self._state.caches[kind]

    def use(self, kind: type[T]) -> T:
        """The service or the settings of this type that the operator was given."""
        return self._state.env.use(kind)

    def memory(self, kind: type[T]) -> T:
        """This controller's one `kind()`. It is dropped when the process stops leading."""
        if kind not in self._state.memory:
            self._state.memory[kind] = kind()
        found: T = self._state.memory[kind]
        return found

    def recheck(self) -> None:
        """Runs the controller's checks now, as after a sign that its credentials have stopped working."""
        for recheck in self._state.rechecks:
            recheck()

    def wake(self, keys: Iterable[Key]) -> None:
        """Reconciles these objects of the controller's own kind soon."""
        for key in keys:
            self._state.wake(key)

    def report(
        self, about: Resource, reason: str, message: str, *, warning: bool = False, home: bool = False
    ) -> None:
        """A log line, an Event and a count. `home` puts the Event in the operator's namespace."""
        fields = {"kind": about.api.kind, "object": str(about.key), "reason": reason}
        (log.warning if warning else log.info)(message, controller=self._state.name, **fields)
        self._state.env.events.record(reference_to(about), reason, message, warning=warning, home=home)

    def report_on_operator(self, reason: str, message: str, *, warning: bool = False) -> None:
        """An Event for something that has no object of its own."""
        if (itself := self._state.env.itself) is not None:
            self._state.env.events.record(itself, reason, message, warning=warning)


class Context(ControllerContext):
    """One pass over one object. Changes to the object's status are saved when the pass ends."""

    def __init__(
        self, state: ControllerState, obj: Resource, finalizer: str, marks: Mapping[str, str] | None = None
    ) -> None:
        """`marks` are annotations that come and go with the finalizer."""
        super().__init__(state)
        self._marks = marks or {}
        self.verdict: ReadyState = RECONCILED
        # While it is set, it is shown in place of the verdict, so that Stalled stays true through a retry.
        self.standing = stalled_state(getattr(obj, "status", None), obj.metadata.generation)
        # Whether the object is gone, and whether someone else changed it during the pass.
        self.released = self.overtaken = False
        # Set it if another process may write the status too: how often to write over that before giving way.
        self.patience: int | None = None
        self._last_saved = state.saved.get(obj.key)
        self._contests = self._last_saved.contests_after(obj) if self._last_saved else 0
        self._obj = obj
        self._finalizer = finalizer
        self._saved_status = _plain_status(obj)

    @property
    def log(self) -> Logger:
        return log.bind(controller=self._state.name, object=str(self._obj.key))

    @property
    def is_outranked(self) -> bool:
        """Whether it leaves the status to another process. With patience, it tries again after a resync."""
        if self.patience is None or self._last_saved is None or self._contests <= self.patience:
            return False
        return not self.patience or time.monotonic() - self._last_saved.at < self.settings.resync

    def get(self, kind: type[R], name: str, namespace: str | None = None) -> R | None:
        """An object from a cache, by default in this object's namespace."""
        return self.cache(kind).get(name, self._obj.metadata.namespace if namespace is None else namespace)

    def event(self, reason: str, message: str, *, warning: bool = False) -> None:
        self.report(self._obj, reason, message, warning=warning)

    def ready(self, reason: str, message: str = "") -> None:
        self.verdict = ReadyState("Ready", reason, message)

    def reconciling(self, reason: str, message: str) -> None:
        """The object is not ready yet, and nobody needs to act."""
        self.verdict = ReadyState("Reconciling", reason, message)

    def stalled(self, reason: str, message: str) -> None:
        """The object will not become ready until someone acts."""
        self.verdict = ReadyState("Stalled", reason, message)

    def condition(self, type: str, holds: bool | None, reason: str, message: str = "") -> None:
        """Sets a condition of your own. None means Unknown."""
        status = getattr(self._obj, "status", None)
        if not isinstance(status, Status):
            raise TypeError(f"the status of {self._obj.api.kind} must be a trueup.Status to hold conditions")
        truth = "Unknown" if holds is None else str(holds)
        condition = Condition(type=type, status=truth, reason=reason, message=message)
        set_condition(status, condition, self._obj.metadata.generation, time.time())

    async def apply(self, child: R) -> R:
        """Creates or updates a child that this object owns. Nothing is sent if nothing would change."""
        wanted = children.as_child(child, self._obj)
        slot, sent = (type(child), wanted.key), children.digest_of(wanted)
        live = self.get(type(child), wanted.metadata.name, wanted.metadata.namespace)
        if live is not None:
            children.refuse_foreign(live, wanted, self._obj)
            # An apply would add the new reference beside a restored one, and only one may be the controller.
            if patch := children.reattachment(live, wanted):
                live = await self.client.patch(live, patch)
            untouched = self._state.applied.get(slot) == (sent, live.metadata.resource_version)
            if untouched or children.is_satisfied(wanted, live):
                return live
        stored = await self.client.apply(wanted)
        if not children.is_satisfied(wanted, stored):
            self._state.applied[slot] = (sent, stored.metadata.resource_version)
        return stored

    async def add_finalizer(self) -> None:
        meta = self._obj.metadata
        if self._finalizer not in meta.finalizers or (
            self._marks and not self._marks.items() <= meta.annotations.items()
        ):
            await self._set_finalizers([*dict.fromkeys([*meta.finalizers, self._finalizer])], self._marks)

    async def remove_finalizer(self) -> None:
        meta = self._obj.metadata
        if self._finalizer in meta.finalizers:
            try:
                others = [name for name in meta.finalizers if name != self._finalizer]
                await self._set_finalizers(others, dict.fromkeys(self._marks))
            except NotFound:
                meta.finalizers = []
        self.released = meta.deletion_timestamp is not None

    async def save_status(self, *, merge: bool = False) -> None:
        """Writes the status now, if it changed.

        It raises Conflict if the object changed meanwhile, so what follows acts on the latest version.
        With `merge`, only a change to the status itself is a conflict.
        """
        obj = self._obj
        if self.is_outranked:
            return
        if isinstance(status := getattr(obj, "status", None), Status):
            set_ready_state(status, self.standing or self.verdict, obj.metadata.generation, time.time())
        wanted = _plain_status(obj)
        if wanted == self._saved_status:
            return
        patch = {"status": ({} if obj.api.foreign else wanted) | merge_patch(self._saved_status, wanted)}
        try:
            stored = await self.client.patch(obj, patch, status=True)
        except Conflict:
            self.overtaken = True
            latest = await self.client.get(type(obj), obj.metadata.name, obj.key.namespace) if merge else None
            if not latest or (latest.metadata.uid, _plain_status(latest)) != (
                obj.metadata.uid,
                self._saved_status,
            ):
                raise
            stored = await self.client.patch(latest, patch, status=True)
        obj.metadata.resource_version = stored.metadata.resource_version
        self._saved_status = wanted
        self._state.saved.pop(obj.key, None)
        if self.patience is not None:
            self._state.saved[obj.key] = SavedStatus.of(stored, time.monotonic(), self._contests)

    async def _set_finalizers(self, finalizers: list[str], marks: Mapping[str, str | None]) -> None:
        patch = {"finalizers": finalizers, **({"annotations": marks} if marks else {})}
        stored = await self.client.patch(self._obj, {"metadata": patch})
        self._obj.metadata.annotations = stored.metadata.annotations
        self._obj.metadata.finalizers = finalizers
        self._obj.metadata.resource_version = stored.metadata.resource_version


def _plain_status(obj: Resource) -> dict[str, Any]:
    plain: dict[str, Any] = to_plain(getattr(obj, "status", None)) or {}
    return plain
