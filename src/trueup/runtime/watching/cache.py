"""A controller's view of one watched kind, across its namespaces."""

from collections.abc import Callable
from typing import Any, Generic

from trueup.kube.informer.informer import Informer, Phase
from trueup.kube.informer.store import Delta
from trueup.kube.model.decoding import Unreadable, readable
from trueup.kube.model.objects import Key, R
from trueup.runtime.health.rules import HEALTHY, HealthStatus
from trueup.runtime.health.tree import State
from trueup.runtime.outcomes import StaleCacheError
from trueup.runtime.watching.watches import InformerPool, Watch


def health_of(informer: Informer[Any]) -> HealthStatus:
    api = informer.kind.api
    match informer.phase:
        case Phase.STARTING:
            return HealthStatus(State.STARTING, f"listing {api.qualified}")
        case Phase.REFUSED:
            cause = f"cannot watch {api.kind}: {informer.cause}. Grant list and watch; it resumes by itself"
            return HealthStatus(State.SUSPENDED, cause, informer.retry_at)
        case Phase.MISSING:
            cause = f"the cluster does not serve {api.kind} ({api.qualified} {api.version}). Install its CRD"
            return HealthStatus(State.WAITING, cause, informer.retry_at)
        case Phase.UNREACHABLE:
            return HealthStatus(
                State.WAITING, f"cannot watch {api.kind}: {informer.cause}", informer.retry_at
            )
    return HEALTHY


class Cache(Generic[R]):
    """Reads raise StaleCacheError while the watch is not current. They never answer "not found" instead."""

    def __init__(
        self,
        watch: Watch[R],
        pool: InformerPool,
        on_change: Callable[["Cache[R]", Delta[R], bool], None],
        on_phase: Callable[["Cache[R]", Informer[R]], None],
        *,
        divided: bool = False,
    ) -> None:
        self.watch, self._divided = watch, divided
        self.informers: dict[str | None, Informer[R]] = {}
        # Told of each change, for work that spans controllers.
        self.listener: Callable[[Delta[R]], None] | None = None
        # Whether its reader can do with objects that may be old, until its watch has caught up.
        self.starts_from_cache = False
        self._pool = pool
        self._on_change, self._on_phase = on_change, on_phase

    def get(self, name: str, namespace: str = "") -> R | None:
        """A copy of the object, or None if it does not exist."""
        namespace = namespace if self.watch.kind.api.namespaced else ""
        found = self._current(namespace)[0].store.objects.get(Key(namespace, name))
        return None if found is None else readable(found).copy()

    def all(self, namespace: str | None = None) -> list[R]:
        """Copies of the readable objects of one namespace, or of all."""
        self._current(namespace)
        return self._copies(self.keys(namespace))

    def find(self, index: str, value: str, namespace: str | None = None) -> list[R]:
        """Copies of the objects that an index files under `value`."""
        self._current(namespace)
        return self._copies(self.lookup(index, value, namespace))

    def is_current(self, namespace: str) -> bool:
        """False also for a namespace that is not watched."""
        informer = self._informer(namespace)
        return informer is not None and informer.phase is Phase.CURRENT and informer.covers(namespace)

    def is_catching_up(self, namespace: str) -> bool:
        """Whether it is filled, but not yet known to have every change."""
        informer = self._informer(namespace)
        return informer is not None and informer.phase is Phase.CATCHING_UP

    def is_complete(self) -> bool:
        """Whether it is current in every watched namespace."""
        return all(informer.phase is Phase.CURRENT for informer in self.informers.values())

    def is_settled(self) -> bool:
        """Whether every watched namespace is either current or suspended."""
        return all(informer.phase in (Phase.CURRENT, Phase.REFUSED) for informer in self.informers.values())

    def is_pending(self) -> bool:
        """Whether some namespace is being listed or cannot be reached, so that more may be about to show."""
        waiting = (Phase.STARTING, Phase.CATCHING_UP, Phase.RELISTING, Phase.UNREACHABLE)
        return any(informer.phase in waiting for informer in self.informers.values())

    def is_refused(self) -> bool:
        """Whether it is refused in every namespace."""
        return {informer.phase for informer in self.informers.values()} == {Phase.REFUSED}

    def unreadable(self) -> list[Key]:
        """The objects that exist but do not fit the type."""
        return [key for informer in self.informers.values() for key in informer.store.unreadable]

    def keys(self, namespace: str | None = None) -> list[Key]:
        """The keys last seen, current or not."""
        found = (key for informer in self._within(namespace) for key in informer.store.objects)
        return [key for key in found if namespace in (None, key.namespace)]

    def lookup(self, index: str, value: str, namespace: str | None = None) -> list[Key]:
        """The keys last seen under `value`, current or not."""
        if index not in self.watch.indexes:
            raise LookupError(f"{self.watch.kind.api.kind} has no index named {index!r}")
        found = (key for informer in self._within(namespace) for key in informer.store.lookup(index, value))
        return sorted(key for key in found if namespace in (None, key.namespace))

    def peek(self, key: Key) -> R | Unreadable | None:
        """The shared object last seen, current or not. It must not be changed."""
        informer = self._informer(key.namespace)
        return None if informer is None else informer.store.objects.get(key)

    def count(self) -> int:
        return sum(len(informer.store.objects) for informer in self.informers.values())

    def follow(self, namespace: str | None) -> None:
        informer = self.informers[namespace] = self._pool.subscribe(
            self.watch, namespace, self, divided=self._divided
        )
        for obj in list(informer.store.objects.values()):
            self.object_changed((None, obj), True)

    def drop(self, namespace: str | None) -> None:
        del self.informers[namespace]
        self._pool.unsubscribe(self.watch, namespace, self, divided=self._divided)

    def object_changed(self, change: Delta[R], initial: bool) -> None:
        self._on_change(self, change, initial)
        if self.listener:
            self.listener(change)

    def phase_changed(self, informer: Informer[R]) -> None:
        self._on_phase(self, informer)

    def _informer(self, namespace: str) -> Informer[R] | None:
        return self.informers.get(None) or self.informers.get(namespace)

    def _within(self, namespace: str | None) -> list[Informer[R]]:
        if namespace is None:
            return list(self.informers.values())
        informer = self._informer(namespace)
        return [] if informer is None else [informer]

    def _current(self, namespace: str | None) -> list[Informer[R]]:
        informers, kind = self._within(namespace), self.watch.kind.api.kind
        if not informers and namespace is not None:
            raise StaleCacheError(f"{kind} is not watched in the namespace {namespace!r}")
        for informer in informers:
            if self._divided and not (namespace and informer.covers(namespace)):
                raise StaleCacheError(
                    f"with --shards, this replica caches {kind} only in its own namespaces. To read others, "
                    "give the controller shard_aware=True, or the Watch a namespace="
                )
            if informer.phase is not Phase.CURRENT:
                raise StaleCacheError(health_of(informer).cause or f"{kind} is being listed again")
        return informers

    def _copies(self, keys: list[Key]) -> list[R]:
        found = (self.peek(key) for key in keys)
        return [obj.copy() for obj in found if obj is not None and not isinstance(obj, Unreadable)]
