"""Keeps the desired records in step with the caches, reading only the objects that a change affects."""

import contextlib
import math
from collections.abc import Iterable, Sequence
from typing import Any

from trueup import ControllerContext, Key, LoopContext, Resource, StaleCacheError, TrueupError
from trueup.dns.model.declarations import (
    SERVICE_INDEX,
    SERVICE_LABEL,
    Declaration,
    Source,
    SourceEvent,
    SourceRef,
)
from trueup.dns.planning.desired import DesiredIndex, DesiredRecords, WatchState, desired_records
from trueup.dns.planning.source_policy import SourcePolicies
from trueup.dns.provider import Provider
from trueup.dns.settings import DnsSettings
from trueup.ext import (
    Cache,
    Changes,
    GuardSettings,
    KubeError,
    R,
    ReconcileError,
    Unreadable,
    describe,
    readable,
)

# A kind, the namespace that was read or None for all, and the one name or index value that was, if any.
_Read = tuple[type[Resource], str | None, str | None]
_Listed = dict[_Read, Sequence[Any]]


class _RecordingLookup:
    """The objects of one pass share `listed`. What changes meanwhile has them read again in the next."""

    def __init__(self, ctx: ControllerContext, listed: _Listed) -> None:
        self._ctx, self._listed = ctx, listed
        self.reads: set[_Read] = set()

    def get(self, kind: type[R], name: str, namespace: str = "") -> R | None:
        self.reads.add((kind, namespace if kind.api.namespaced else None, name))
        return self._ctx.cache(kind).get(name, namespace)

    def all(self, kind: type[R], namespace: str | None = None) -> Sequence[R]:
        read = kind, namespace if kind.api.namespaced else None, None
        cache = self._current(read)
        if read not in self._listed:
            found = map(cache.peek, cache.keys(read[1]))
            self._listed[read] = [readable(obj) for obj in found if obj is not None]
        return self._listed[read]

    def of_service(self, kind: type[R], service: str, namespace: str) -> Sequence[R]:
        cache = self._current((kind, namespace, f"{SERVICE_INDEX}/{service}"))
        # One that cannot be read is in no index.
        unread = (key for key in cache.unreadable() if key.namespace == namespace)
        keys = [*cache.lookup(SERVICE_INDEX, f"{namespace}/{service}", namespace), *unread]
        found = [
            obj for obj in map(cache.peek, keys) if obj and obj.metadata.labels.get(SERVICE_LABEL) == service
        ]
        # These too, because one of them may be deleted or relabelled.
        self.reads.update((kind, namespace, obj.metadata.name) for obj in found)
        return [readable(obj) for obj in found]

    def _current(self, read: _Read) -> Cache[Any]:
        self.reads.add(read)
        kind, namespace, _ = read
        cache = self._ctx.cache(kind)
        if not (cache.is_current(namespace) if namespace else cache.is_complete() and cache.informers):
            raise StaleCacheError(f"{kind.api.qualified} cannot be watched. Grant list and watch on them")
        return cache


class SourceReader:
    def __init__(
        self, ctx: LoopContext, sources: Sequence[Source], provider: Provider, settings: DnsSettings
    ) -> None:
        self.desired = DesiredIndex(self._watch_state)
        self.policies = SourcePolicies(ctx.use(GuardSettings))
        self._ctx, self._provider, self._settings = ctx, provider, settings
        self._sources = {source.marker_kind: source for source in sources}
        self._readers: dict[_Read, set[SourceRef]] = {}
        self._reads: dict[SourceRef, set[_Read]] = {}
        # Changes that have been taken from the inbox but not read yet.
        self._behind: set[SourceRef] = set()

    def object_of(self, ref: SourceRef) -> Resource | Unreadable | None:
        return self._ctx.cache(self._sources[ref.kind].watch.kind).peek(Key(ref.namespace, ref.name))

    def is_settled(self) -> bool:
        """Whether every source is listed or known to be unavailable."""
        return self._ctx.namespaces_known and not any(cache.is_pending() for cache in self._caches())

    def is_blind(self) -> bool:
        return all(cache.is_refused() for cache in self._caches())

    def caught_up_to(self) -> float:
        """The loop's time up to which every source's changes have arrived, unless it is refused."""
        return min((informer.caught_up_to for informer in self._informers()), default=math.inf)

    def catch_up(self, moment: float) -> None:
        for informer in self._informers():
            informer.catch_up(moment)

    def everything(self, namespace: str | None = None) -> set[SourceRef]:
        known = {ref for ref in self.desired.by_source if namespace in (None, ref.namespace)}
        for kind, source in self._sources.items():
            known.update(SourceRef(kind, *key) for key in self._ctx.cache(source.watch.kind).keys(namespace))
        return known

    def affected_by(self, changes: Changes) -> set[SourceRef]:
        found: set[SourceRef] = set()
        for kind, key in changes.objects:
            found.update(SourceRef(name, *key) for name, s in self._sources.items() if s.watch.kind is kind)
            obj = self._ctx.cache(kind).peek(key)
            service = obj.metadata.labels.get(SERVICE_LABEL) if obj else None
            for which in (None, key.name, f"{SERVICE_INDEX}/{service}"):
                for namespace in (key.namespace, None):
                    found.update(self._readers.get((kind, namespace, which), ()))
        for namespace in changes.watches:
            found |= self.everything(namespace)
        if changes.watches:
            found.update(self._reads)
        return found

    def note_deleted(self, changes: Changes) -> set[str]:
        """An annotation counts even if its object went before it was read. Gives the kinds that lost any."""
        kinds = set()
        for (kind, key), metadata in changes.deleted.items():
            for name in (name for name, source in self._sources.items() if source.watch.kind is kind):
                self.policies.see(SourceRef(name, *key), metadata)
                kinds.add(name)
        return kinds

    async def read(self, refs: Iterable[SourceRef]) -> set[str]:
        """Gives the names whose plans may have changed."""
        self._behind.update(refs)
        listed: _Listed = {}
        fresh = {ref: await self._desired_by(ref, listed) for ref in sorted(self._behind)}
        # Applied together, so that a name that moves between two objects is never seen unclaimed.
        self._behind.clear()
        return {name for ref, wanted in fresh.items() for name in self.desired.put(ref, wanted)}

    def kind_of(self, ref: SourceRef) -> type[Resource]:
        return self._sources[ref.kind].watch.kind

    async def acknowledge(self, ref: SourceRef) -> None:
        obj = self.object_of(ref)
        if isinstance(obj, Resource) and (patch := self._sources[ref.kind].status_patch(obj)):
            with contextlib.suppress(KubeError):
                await self._ctx.client.patch(obj, patch, status=True)

    def _informers(self) -> list[Any]:
        return [informer for cache in self._caches() for informer in cache.informers.values()]

    def _caches(self) -> list[Cache[Any]]:
        return [self._ctx.cache(source.watch.kind) for source in self._sources.values()]

    def _watch_state(self, ref: SourceRef | None) -> WatchState:
        if ref is None:
            complete = all(cache.is_complete() for cache in self._caches()) and not self._behind
            return WatchState.CURRENT if complete and self._ctx.namespaces_known else WatchState.STALE
        watched = self._ctx.namespaces
        if watched is not None and ref.namespace not in watched:
            return WatchState.UNWATCHED if self._ctx.namespaces_known else WatchState.STALE
        if ref.kind not in self._sources:
            return WatchState.UNWATCHED
        current = self._ctx.cache(self._sources[ref.kind].watch.kind).is_current(ref.namespace)
        # An object that is in the cache and has not been read yet is not gone.
        unread = ref in self._behind or (
            ref not in self.desired.by_source and self.object_of(ref) is not None
        )
        return WatchState.CURRENT if current and not unread else WatchState.STALE

    async def _desired_by(self, ref: SourceRef, listed: _Listed) -> DesiredRecords | None:
        obj, lookup = self.object_of(ref), _RecordingLookup(self._ctx, listed)
        try:
            if obj is None:
                # It may have gone during this turn, and its last annotations have not been noted yet.
                if last := self._ctx.inbox.deleted.get((self.kind_of(ref), Key(ref.namespace, ref.name))):
                    self.policies.see(ref, last)
                return None
            self.policies.see(ref, obj.metadata)
            declared = self._sources[ref.kind].declare(readable(obj), lookup)
            if declared == Declaration():
                return _NOTHING
            grant = await self._provider.grant(self._ctx, ref.namespace)
            created = obj.metadata.creation_timestamp or ""
            return desired_records(ref, created, declared, grant, self._provider, self._settings)
        except Exception as error:
            reason = error.reason if isinstance(error, ReconcileError) else "Unreadable"
            cause = str(error) if isinstance(error, TrueupError) else describe(error)
            return DesiredRecords(
                keeps_all=True, events=[SourceEvent(reason, f"its records are left as they are: {cause}")]
            )
        finally:
            self._note_reads(ref, lookup.reads)

    def _note_reads(self, ref: SourceRef, reads: set[_Read]) -> None:
        for read in self._reads.pop(ref, ()):
            self._readers[read].discard(ref)
            if not self._readers[read]:
                del self._readers[read]
        if reads:
            self._reads[ref] = reads
        for read in reads:
            self._readers.setdefault(read, set()).add(ref)


_NOTHING = DesiredRecords()
