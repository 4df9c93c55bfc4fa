"""Declares watches, and shares one informer between all who declare the same."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Generic, Literal, Protocol

from trueup.kube.client.client import Client
from trueup.kube.informer.informer import Informer, Phase, WatchTiming
from trueup.kube.informer.store import Delta, Indexer
from trueup.kube.model.objects import Api, Key, R, Resource
from trueup.runtime.leadership.shards import Shards
from trueup.runtime.process.tasks import Supervisor
from trueup.runtime.telemetry import metrics
from trueup.runtime.telemetry.logs import describe, log

# Not a valid namespace name, so it cannot be mistaken for one.
OPERATOR_NAMESPACE = "<operator>"


class Finder(Protocol):
    """Finds the controller's own objects, for a mapped watch."""

    def keys(self, namespace: str | None = None) -> list[Key]: ...
    def lookup(self, index: str, value: str, namespace: str | None = None) -> list[Key]: ...


@dataclass(frozen=True)
class Watch(Generic[R]):
    """A kind that a controller reads from a cache.

    `wakes` maps a changed object to the keys to reconcile. `namespace` pins the watch to one namespace
    instead of following the operator's. `mode` says what its loss means: `joint` suspends the controller
    in that namespace, `independent` suspends only the passes that read it, and `required` is fatal.
    An `optional` watch is a shortcut that the controller can do without, so its loss is not ill health.
    """

    kind: type[R]
    wakes: Callable[[R, Finder], Iterable[Key]] | None = None
    _: KW_ONLY
    namespace: str | None = None
    labels: str = ""
    fields: str = ""
    indexes: Mapping[str, Indexer[R]] = field(default_factory=dict)
    mode: Literal["joint", "independent", "required", "optional"] = "joint"


class Subscriber(Protocol):
    def object_changed(self, change: Delta[Any], initial: bool) -> None: ...
    def phase_changed(self, informer: Informer[Any]) -> None: ...


@dataclass
class _Shared:
    informer: Informer[Any]
    task: asyncio.Task[None]
    subscribers: list[Subscriber]


class InformerPool:
    def __init__(
        self, client: Client, timing: WatchTiming, supervisor: Supervisor, shards: Shards | None = None
    ) -> None:
        self._client, self._timing, self._supervisor = client, timing, supervisor
        self._shared: dict[str | None, dict[tuple[object, ...], _Shared]] = {}
        self._shards = shards or Shards()

    def keep_shards(self, shards: Shards) -> None:
        """Divided watches list again for a shard that is new, and let go of one that is lost."""
        before, self._shards = self._shards, shards
        for shared in (each for pool in self._shared.values() for each in pool.values() if shards != before):
            if (informer := shared.informer).keeps is None:
                continue
            informer.narrow()
            only = informer.namespace
            if (shards.holds(only) and not before.holds(only)) if only else shards.held - before.held:
                shared.task.cancel()
                informer.interrupt()
                shared.task = self._supervisor.spawn("watch", informer.run)

    def subscribe(
        self, watch: Watch[R], namespace: str | None, subscriber: Subscriber, *, divided: bool = False
    ) -> Informer[R]:
        """A `divided` watch stores only the objects of this replica's shards."""
        pool, identity = self._shared.setdefault(namespace, {}), _identity(watch, divided)
        if (shared := pool.get(identity)) is None:
            shared = pool[identity] = self._start(watch, namespace, divided)
        shared.subscribers.append(subscriber)
        is_tolerated = (getattr(each, "starts_from_cache", False) for each in shared.subscribers)
        shared.informer.starts_from_cache = all(is_tolerated)
        return shared.informer

    def unsubscribe(
        self, watch: Watch[Any], namespace: str | None, subscriber: Subscriber, *, divided: bool = False
    ) -> None:
        pool = self._shared[namespace]
        shared = pool[_identity(watch, divided)]
        shared.subscribers.remove(subscriber)
        if not shared.subscribers:
            shared.task.cancel()
            del pool[_identity(watch, divided)]
            if not pool:
                del self._shared[namespace]

    def written(self, obj: Resource, raw: bytes) -> None:
        for informer in self._covering(obj.metadata.namespace):
            if _same_resource(informer.kind.api, obj.api):
                informer.written(obj, raw)

    def deleted(self, api: Api, key: Key, uid: str) -> None:
        for informer in self._covering(key.namespace):
            if _same_resource(informer.kind.api, api):
                informer.deleted(key, uid)

    def refused(self, namespace: str) -> None:
        for informer in self._covering(namespace):
            informer.recheck()

    def _covering(self, namespace: str) -> list[Informer[Any]]:
        return [
            shared.informer for scope in (None, namespace) for shared in self._shared.get(scope, {}).values()
        ]

    def _start(self, watch: Watch[Any], namespace: str | None, divided: bool) -> _Shared:
        subscribers: list[Subscriber] = []

        def on_change(change: Delta[Any], initial: bool) -> None:
            for subscriber in subscribers:
                try:
                    subscriber.object_changed(change, initial)
                except Exception as error:
                    # The store has moved on, so failing the watch would lose the changes after this one.
                    log.error("a change was not handled", kind=watch.kind.api.kind, error=describe(error))

        def on_phase(informer: Informer[Any]) -> None:
            if informer.phase not in (Phase.CURRENT, Phase.RELISTING, Phase.CATCHING_UP):
                metrics.WATCH_FAILURES.labels(watch.kind.api.kind, informer.phase.value).inc()
            for subscriber in list(subscribers):
                subscriber.phase_changed(informer)

        informer = Informer(
            self._client,
            watch.kind,
            namespace,
            labels=watch.labels,
            fields=watch.fields,
            indexers=watch.indexes,
            timing=self._timing,
            on_change=on_change,
            on_phase=on_phase,
            keeps=(lambda name: self._shards.holds(name)) if divided else None,
        )
        return _Shared(informer, self._supervisor.spawn("watch", informer.run), subscribers)


def _identity(watch: Watch[Any], divided: bool) -> tuple[object, ...]:
    return (watch.kind, divided, watch.labels, watch.fields, *watch.indexes.items())


def _same_resource(one: Api, other: Api) -> bool:
    return one is other or (one.root, one.plural) == (other.root, other.plural)
