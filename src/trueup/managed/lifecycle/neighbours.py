"""References in a running operator: they are read from its caches, and a change wakes those who wait."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from trueup.kube.errors import Forbidden
from trueup.kube.informer.store import Delta, Indexer
from trueup.kube.model.builtin import ConfigMap
from trueup.kube.model.decoding import Unreadable
from trueup.kube.model.objects import Key, Resource
from trueup.managed.kind import Kind, ManagedKind
from trueup.managed.lifecycle.records import deleted_objects
from trueup.managed.ownership.duplicates import same_name
from trueup.managed.pending import PendingDeletion
from trueup.managed.references.resolution import (
    Offer,
    Referrer,
    kinds_named,
    offer_of,
    references_in_use,
    referrers_of,
    resolve,
    targets_of,
)
from trueup.runtime.context import Context, ControllerContext
from trueup.runtime.outcomes import PermanentError, StaleCacheError
from trueup.runtime.watching.watches import Finder, Watch

_MENTIONS = "mentions"


def _mentioned(obj: Resource) -> Iterable[str]:
    return {str(each.key) for each in references_in_use(obj)}


MENTIONS_INDEX: dict[str, Indexer[Resource]] = {_MENTIONS: _mentioned}


class _ConfigMapName(Resource, group="", version="v1", kind="ConfigMap", foreign=True):
    """Without its data, which would fill the cache."""


def _mentioning(changed: _ConfigMapName, objects: Finder) -> list[Key]:
    return objects.lookup(_MENTIONS, str(changed.key))


# Without it, a changed ConfigMap is noticed at the next retry or resync.
CONFIG_MAP_WATCH = Watch(_ConfigMapName, _mentioning, mode="optional")


class CachedNeighbours:
    def __init__(self, controllers: Mapping[Kind, ControllerContext]) -> None:
        self._controllers = controllers

    @property
    def kinds(self) -> Sequence[Kind]:
        return list(self._controllers)

    def get(self, kind: Kind, key: Key) -> Resource | None:
        return self._controllers[kind].cache(kind.resource).get(key.name, key.namespace)

    def offer(self, kind: Kind, obj: Resource) -> Offer:
        return offer_of(kind, obj)

    async def config_map(self, key: Key) -> ConfigMap | None:
        try:
            return await next(iter(self._controllers.values())).client.get(ConfigMap, key.name, key.namespace)
        except Forbidden as error:
            message = f"the ConfigMap {key} cannot be read. Grant the operator get on it"
            raise PermanentError(message, reason="InvalidReference") from error

    def mentioning(self, key: Key) -> Iterator[Resource]:
        """As last seen. `sees` says whether that is enough."""
        for kind, ctx in self._controllers.items():
            cache = ctx.cache(kind.resource)
            found = map(cache.peek, cache.lookup(_MENTIONS, str(key)))
            yield from (obj for obj in found if isinstance(obj, Resource))

    def deleted_targets(self, obj: Resource) -> list[Resource]:
        """The deleted objects that it refers to, directly or through one another."""
        chain = [obj]
        for each in chain:
            chain += [target for target in self._deleted_among_targets(each) if target not in chain]
        return chain[1:]

    def _deleted_among_targets(self, obj: Resource) -> list[Resource]:
        try:
            return [each for each in targets_of(obj, self) if each.metadata.deletion_timestamp]
        except StaleCacheError:
            # A namespace that stays out of sight must not block deletions in another.
            if any(ctx.cache(kind.resource).is_pending() for kind, ctx in self._controllers.items()):
                raise
            return []

    def to_keep_with(self, kind: ManagedKind[Any, Any]) -> list[Resource]:
        """Its deleted targets. A role that stays does not keep the data that it may read."""
        data = {each.resource for each in self._controllers if each.stateful and not kind.stateful}
        return [each for each in self._deleted_among_targets(kind.obj) if type(each) not in data]

    async def in_recovery(self, *, fresh: bool = False) -> list[Resource]:
        stateful = [kind for kind in self._controllers if kind.stateful]
        if not stateful:
            return []
        ctx = self._controllers[stateful[0]]
        cache, home = ctx.cache(PendingDeletion), ctx.operator_namespace
        is_live = fresh and cache.is_current(home)
        records = await ctx.client.list(PendingDeletion, home) if is_live else map(cache.peek, cache.keys())
        return list(deleted_objects(records, stateful))

    @property
    def is_sharded(self) -> bool:
        return any(ctx.shards.count > 1 for ctx in self._controllers.values())

    def sees(self, place: str) -> bool:
        """Whether all the objects of a kind in a namespace are known."""
        qualified, _, namespace = place.partition("/")
        for kind, ctx in self._controllers.items():
            if kind.resource.api.qualified == qualified:
                cache = ctx.cache(kind.resource)
                if cache.is_pending() or (kind.stateful and ctx.cache(PendingDeletion).is_pending()):
                    raise StaleCacheError(f"{qualified} may refer to it, and are still being listed")
                return cache.is_current(namespace) and all(
                    k.namespace != namespace for k in cache.unreadable()
                )
        return False

    def wake(self, kind: Kind, change: Delta[Any]) -> None:
        """Those who refer to a changed object, and those that it began or ceased to refer to."""
        old, new = (None if isinstance(each, Unreadable) else each for each in change)
        if (obj := new or old) is None:
            return
        if (old and offer_of(kind, old)) != (new and offer_of(kind, new)):
            for other, ctx in self._controllers.items():
                ctx.wake(ctx.cache(other.resource).lookup(_MENTIONS, str(obj.key)))
        ctx, is_owner = (
            self._controllers[kind],
            [each and each.status.ownership == "owned" for each in (old, new)],
        )
        if ctx.shards.count > 1 and (new is None or is_owner[0] != is_owner[1]):
            # A pass wakes the others that name its resource, but only on its own replica.
            ctx.wake(key for key in same_name(kind, obj, ctx) if key != obj.key)
        before, after = (set(references_in_use(each) if each else ()) for each in (old, new))
        is_edited = old is None or new is None or new.metadata.generation != old.metadata.generation
        for reference in before | after if is_edited else before ^ after:
            for target in kinds_named(reference, self._controllers):
                self._controllers[target].wake([reference.key])


async def read_referrers(
    kind: ManagedKind[Any, Any], around: CachedNeighbours
) -> tuple[list[Referrer], list[str]]:
    """With the places that had one and are out of sight. The status keeps those across restarts."""
    obj, before = kind.obj, kind.obj.status.referred_from or ()
    unseen, candidates = [place for place in before if not around.sees(place)], list[Resource]()
    for fresh in (False, True):
        candidates += await around.in_recovery(fresh=fresh) if before else ()
        # After the wait, in which one may have been taken back.
        found = referrers_of(type(kind), obj, [*around.mentioning(obj.key), *candidates], around)
        places = {f"{each.obj.api.qualified}/{each.obj.metadata.namespace}" for each in found}.union(unseen)
        # Another replica's PendingDeletion may reach the cache later than the news that its object has gone.
        if places.issuperset(before) or not around.is_sharded:
            break
    obj.status.referred_from = sorted(places) or None
    return found, unseen


async def resolve_references(kind: ManagedKind[Any, Any], around: CachedNeighbours, ctx: Context) -> None:
    obj = kind.obj
    if not await resolve(kind, around) or obj.metadata.deletion_timestamp or not obj.status.references:
        return
    # A spec that is reached without these values would be taken for an earlier release's work.
    await ctx.save_status()
    stored: Any = ctx.cache(type(obj)).peek(obj.key)
    if isinstance(stored, Resource) and not (stored.status.references or ctx.is_outranked):  # type: ignore[attr-defined]
        raise PermanentError(
            f"the CRD of {obj.api.kind} is too old for references. Apply what trueup crds prints",
            reason="InvalidReference",
        )
