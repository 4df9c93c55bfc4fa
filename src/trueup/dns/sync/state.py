"""What the DNS controller must remember across a restart, kept in a ConfigMap."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from msgspec import field
from msgspec.structs import replace

from trueup import ControllerContext, Key, Model, PermanentError
from trueup.dns.planning.guarded import join_notes, split_notes
from trueup.ext import Client, Deletion, Ledger, RecordStore, UnreadableRecord, install_name, loop_breaker

_MOST_REFUSED, LONGEST_MESSAGE = 100, 600  # A ConfigMap holds 1 MiB.


class _Removed(Model):
    at: str
    count: int


class SeenCrd(Model, omit_defaults=True):
    uid: str = ""
    # Where the CRD may not be read: when the newest of its objects was created.
    newest: str = ""
    # Until every record that lost its source has a note of it.
    was_deleted: bool = False
    # If it ever was: digests of the flags under which those notes were made. Others may show more records.
    noted_under: list[str] | None = None
    # How often it was found to be deleted.
    deletions: int = 0


class DelayedDeletion(Model, omit_defaults=True):
    """The records of one source that wait for the deletion delay, or whose deletion fails."""

    # As an ownership record names it. Empty if it names none.
    source: str
    message: str
    # The lowest shard of the replica that listed it.
    shard: int = 0


class RefusedClaim(Model, omit_defaults=True):
    """Why a source object is not published as it asks."""

    kind: str
    # As kubectl takes it.
    resource: str
    namespace: str
    name: str
    reason: str
    message: str
    shard: int = 0


class Tally(Model, omit_defaults=True):
    """One replica's zones, as far as the other replicas must know them."""

    # The last that it has answered.
    round: int = 0
    # By kind of source: deletions that the ledger has not counted, and records that stay.
    waiting: dict[str, int] = field(default_factory=dict)
    staying: dict[str, int] = field(default_factory=dict)
    shards: list[int] = field(default_factory=list)
    of: int = 1
    more_refused: int = 0


T = TypeVar("T")
Listed = TypeVar("Listed", bound=DelayedDeletion | RefusedClaim)


class DnsState(Model, omit_defaults=True):
    ledger: Ledger = field(default_factory=Ledger)
    # The loop breaker, by zone id and name, for names that were written more than once.
    histories: dict[str, loop_breaker.History] = field(default_factory=dict)
    # By zone id and record id.
    notes: dict[str, dict[str, str]] = field(default_factory=dict)
    # By the kind of source.
    crds: dict[str, SeenCrd] = field(default_factory=dict)
    # Only for `trueup status`. No decision rests on them.
    delayed: list[DelayedDeletion] = field(default_factory=list)
    refused: list[RefusedClaim] = field(default_factory=list)
    more_refused: int = 0
    # Only with --shards.
    round: int = 0
    tallies: list[Tally] = field(default_factory=list)
    # Release 0.1.0's ledger. It knew a deletion by its `line_id`, and did not list the ones that it held.
    removed: list[_Removed] = field(default_factory=list)
    retained: list[str] = field(default_factory=list)
    cleared: list[str] = field(default_factory=list)
    tripped: bool = False

    def __post_init__(self) -> None:
        for entry in self.removed:
            self.ledger.note_started("DNS", entry.at, entry.count)
        self.ledger.remember_unplaced(dict.fromkeys(self.cleared, "cleared"))
        self.ledger.remember_unplaced(dict.fromkeys(self.retained, "rejected"))
        self.removed, self.retained, self.cleared = [], [], []


def state_record(client: Client, namespace: str, owner_id: str) -> RecordStore[DnsState]:
    return RecordStore(client, Key(namespace, install_name("trueup-dns", owner_id)), "state.json", DnsState)


class StateStore:
    """The brake's LedgerStore. Without `durable`, the state lives in memory only.

    With --shards, replicas share the one record. Reading it again keeps from memory only what is about this
    replica's own zones.
    """

    def __init__(self, ctx: ControllerContext, *, durable: bool) -> None:
        self.state = DnsState()
        self.loaded = self.was_ever_loaded = not durable
        # Whether a note has yet to be saved.
        self.is_behind = False
        self._records = state_record(ctx.client, ctx.operator_namespace, ctx.owner_id) if durable else None
        self.is_shared, self._shards = durable and ctx.shards.count > 1, ctx.shards
        self.tally: Callable[[Ledger], Tally] = lambda ledger: Tally()
        # Told of a kind about whose CRD another replica has stored something.
        self.on_crd_news: Callable[[str], None] = lambda kind: None
        self._delayed: list[DelayedDeletion] | None = None
        self._refused: tuple[list[RefusedClaim], int] | None = None
        self._stored_crds: dict[str, SeenCrd] = {}

    async def load(self) -> Ledger:
        if self._records is not None and not self.loaded:
            try:
                found = await self._records.load() or self.state
            except UnreadableRecord as error:
                raise PermanentError(f"{error}. Delete it") from error
            if not self.was_ever_loaded:
                self._take_up(found)
            if self.is_shared:
                self._follow_others(found)
            else:
                found.histories |= self.state.histories
            self.state = replace(found, notes=self.state.notes, crds=self.state.crds)
            self.loaded = self.was_ever_loaded = True
        return self.state.ledger.copy()

    async def reload(self) -> None:
        self.loaded = False
        await self.load()

    def _take_up(self, found: DnsState) -> None:
        self.state.crds.update(found.crds)
        self.state.histories = found.histories | self.state.histories
        for zone_id, stored in found.notes.items():
            notes = self.state.notes.setdefault(zone_id, {})
            for id, text in stored.items():
                notes[id] = join_notes(split_notes(text) | split_notes(notes.get(id, "")))

    def _follow_others(self, found: DnsState) -> None:
        def merged(stored: Mapping[str, T], own: Mapping[str, T]) -> dict[str, T]:
            sides = ((stored, False), (own, True))
            return {
                k: v for side, is_own in sides for k, v in side.items() if holds(k.split("/")[0]) == is_own
            }

        holds, state, stored_crds = self._shards.holds, self.state, dict(found.crds)
        found.histories, notes = merged(found.histories, state.histories), merged(found.notes, state.notes)
        state.notes.clear()  # The planner has this very dict.
        state.notes.update(notes)
        found.round = max(found.round, state.round)
        for kind, theirs in stored_crds.items():
            own = state.crds.get(kind, SeenCrd())
            # If both have news, ours counts only if it is of a deletion. Anything else is found again.
            if theirs != self._stored_crds.get(kind) and own.deletions <= theirs.deletions:
                state.crds[kind] = theirs
                self.on_crd_news(kind)
        self._stored_crds = stored_crds

    def others_tallies(self) -> list[Tally]:
        """One that has a shard of ours is from before the shards were divided anew."""
        count, held = self._shards.count, self._shards.held
        return [each for each in self.state.tallies if each.of == count and held.isdisjoint(each.shards)]

    def note(self, zone_id: str, changed: Mapping[str, str]) -> None:
        """An empty text removes a record's notes."""
        notes = self.state.notes.setdefault(zone_id, {})
        for id, text in changed.items():
            notes[id] = text
            if not text:
                del notes[id]
        if not notes:
            del self.state.notes[zone_id]
        self.is_behind = True

    def note_crd(self, kind: str, seen: SeenCrd) -> None:
        self.is_behind |= self.state.crds.get(kind, SeenCrd()) != seen
        self.state.crds[kind] = seen

    def crd_deletions(self, kind: str) -> int:
        """0 where nothing is stored: `--approve-deletions` takes a restart, which would lose the count."""
        return self.state.crds.get(kind, SeenCrd()).deletions if self._records else 0

    def note_refused(self, refused: Sequence[RefusedClaim]) -> None:
        most, shard = math.ceil(_MOST_REFUSED * self._shards.share), min(self._shards.held)
        shown = [replace(each, shard=shard) for each in refused[:most]], max(len(refused) - most, 0)
        self.is_behind |= shown != self._refused
        self._refused = shown

    async def publish_delayed(self, delayed: list[DelayedDeletion]) -> None:
        self._delayed = [replace(each, shard=min(self._shards.held)) for each in delayed]
        if self._with_own_lists(self.state).delayed != self.state.delayed:
            self.is_behind = True
            await self.flush()

    def _with_own_lists(self, state: DnsState) -> DnsState:
        """Until this replica has lists of its own, the stored ones stay."""

        def joined(stored: Sequence[Listed], own: Sequence[Listed]) -> list[Listed]:
            others = (each for each in stored if each.shard < count and each.shard not in held)
            return sorted([*others, *own], key=lambda each: each.shard)

        count, held = self._shards.count, self._shards.held
        if self._delayed is not None:
            state = replace(state, delayed=joined(state.delayed, self._delayed))
        if self._refused is not None:
            more = self._refused[1] + sum(each.more_refused for each in self.others_tallies())
            state = replace(state, refused=joined(state.refused, self._refused[0]), more_refused=more)
        return state

    def _tallies(self, ledger: Ledger) -> list[Tally]:
        if not self.is_shared:
            return []
        more, shards = self._refused[1] if self._refused else 0, self._shards
        own = replace(self.tally(ledger), shards=sorted(shards.held), of=shards.count, more_refused=more)
        return sorted([*self.others_tallies(), own], key=lambda each: each.shards)

    async def flush(self) -> None:
        await self.save(await self.load())

    async def save(self, ledger: Ledger) -> None:
        state = self._with_own_lists(replace(self.state, ledger=ledger, tallies=self._tallies(ledger)))
        was_behind, self.is_behind, crds = self.is_behind, False, dict(state.crds)
        if self._records is not None and (self._records.exists or state != DnsState()):
            try:
                await self._records.save(state)
            except Exception:
                self.loaded = False  # It may have landed, or someone else has written.
                self.is_behind |= was_behind
                raise
        self.state, self._stored_crds = state, crds

    async def resume_hold(self, pending: Sequence[Deletion]) -> None:
        """After an upgrade with the brake tripped, the deletions that are first seen are the held ones."""
        await self.load()
        if pending and self.state.tripped:
            ledger, self.state.tripped = self.state.ledger, False
            ledger.cause = "the brake had tripped before the upgrade"
            ledger.remember_unplaced({each.change.line_id: "held" for each in pending})
            if self.is_shared:  # The next reload would lose it.
                await self.save(ledger)
