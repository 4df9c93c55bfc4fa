"""Notices that a source's CRD was deleted, which deletes all of its objects without anyone asking."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from trueup import ControllerContext
from trueup.dns.model.declarations import Source
from trueup.dns.planning.source_policy import SourcePolicies
from trueup.dns.sync.state import SeenCrd, StateStore
from trueup.ext import digest, installed_crd

_MOST_FLAGS = 8


class CrdMonitor:
    """Keeps `SourcePolicies.reinstalled`. Kinds are named as in markers."""

    def __init__(
        self,
        ctx: ControllerContext,
        sources: Sequence[Source],
        store: StateStore,
        policies: SourcePolicies,
        filters: object,
    ) -> None:
        """`filters` stands for all the flags that decide which records are seen."""
        shards = [(ctx.shards.count, sorted(ctx.shards.held))] if store.is_shared else []
        self._flags = digest(repr(filters), sorted(ctx.namespaces or ()), *shards)[:8]
        self._ctx, self._store, self._suspects = ctx, store, policies.reinstalled
        self._kinds = {source.marker_kind: source.watch.kind for source in sources if source.has_crd}
        # The kinds to check, and whether objects may have gone unseen.
        self.due = dict.fromkeys(self._kinds, True)

    def doubt(self, kinds: Iterable[str] | None = None) -> None:
        """For kinds that have lost an object, or with None for all, when a watch has had a gap."""
        for kind in self._kinds if kinds is None else self._kinds.keys() & kinds:
            self.due[kind] = kinds is None or self.due.get(kind, False)

    def unrecorded(self) -> list[str]:
        """The kinds that have objects, and of whose CRD nothing is known yet."""
        seen = {kind: self._store.state.crds.get(kind, SeenCrd()) for kind in self._kinds}
        return [
            kind
            for kind, crd in seen.items()
            if not (crd.uid or crd.newest or crd.was_deleted) and self._ctx.cache(self._kinds[kind]).count()
        ]

    async def check(self) -> bool:
        """Says whether a kind has come under suspicion."""
        found, crds = False, self._store.state.crds
        self.doubt(self.unrecorded())  # The first object of a kind can vouch for its CRD later.
        for kind, had_gap in list(self.due.items()):
            if self._ctx.cache(self._kinds[kind]).is_pending():
                continue
            seen, now = crds.get(kind, SeenCrd()), await self._look(kind)
            del self.due[kind]
            if now is None or seen.was_deleted or not self._is_same(kind, seen, now, had_gap):
                # One that was never seen is doubted now, but not again at each change of flags.
                was_seen = seen.uid or seen.newest or seen.noted_under is not None
                is_news = bool(was_seen) and not seen.was_deleted
                self._store.note_crd(
                    kind,
                    SeenCrd(
                        was_deleted=True,
                        # Other replicas' zones have yet to be noted.
                        noted_under=[] if was_seen or self._store.is_shared else None,
                        deletions=seen.deletions + is_news,
                    ),
                )
                found |= is_news
            else:
                self._store.note_crd(kind, replace(now, noted_under=seen.noted_under))
                if seen.noted_under is None or self._flags in seen.noted_under:
                    continue
            found |= kind not in self._suspects
            self._suspects.add(kind)
        return found

    async def settle(self) -> None:
        """For when every zone has noted the records that lost their source."""
        for kind in sorted(self._suspects):
            if self._ctx.cache(self._kinds[kind]).is_complete() and (now := await self._look(kind)):
                if (earlier := self._store.state.crds[kind].noted_under) is not None:
                    now.noted_under = [*earlier[-_MOST_FLAGS - (self._ctx.shards.count - 1) :], self._flags]
                self._store.note_crd(kind, now)
                self._suspects.discard(kind)

    async def _look(self, kind: str) -> SeenCrd | None:
        """None while it is missing or being deleted."""
        api, may_read = self._kinds[kind].api, self._ctx.settings.reaches_cluster
        if (crd := await installed_crd(self._ctx.client, api, may_read=may_read)) is None:
            return None
        uid = crd.uid
        newest = "" if uid else max(self._creation_times(kind), default="")
        return SeenCrd(
            uid=uid, newest=newest, deletions=self._store.state.crds.get(kind, SeenCrd()).deletions
        )

    def _is_same(self, kind: str, seen: SeenCrd, now: SeenCrd, had_gap: bool) -> bool:
        if seen.uid and now.uid:
            return seen.uid == now.uid
        # No object outlives its CRD, so one from before the gap vouches for it.
        return not had_gap or any(not seen.newest or at <= seen.newest for at in self._creation_times(kind))

    def _creation_times(self, kind: str) -> Iterable[str]:
        cache = self._ctx.cache(self._kinds[kind])
        return (obj.metadata.creation_timestamp or "" for obj in map(cache.peek, cache.keys()) if obj)
