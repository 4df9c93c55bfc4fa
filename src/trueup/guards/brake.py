"""The brake on mass deletion, for managed kinds and DNS alike: it keeps the ledger, and raises the Holds."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from trueup.clock import Clock
from trueup.digests import digest
from trueup.guards import brake_rules
from trueup.guards.brake_rules import Burst, Deletion, Ledger
from trueup.guards.holds import Hold, HoldManager, count_waiting, how_to_decide, rejections_in
from trueup.guards.settings import GuardSettings
from trueup.runtime.context import ControllerContext

# An object holds 1.5 MiB. What does not fit gets the next Hold.
_MOST_LISTED, _MOST_CHARACTERS = 4000, 350_000
_MOST_ADVISED = 3


class LedgerStore(Protocol):
    async def load(self) -> Ledger:
        """A copy, which counts only once it is saved."""

    async def save(self, ledger: Ledger) -> None: ...


@dataclass(frozen=True)
class BrakeReview:
    ledger: Ledger
    held: Sequence[Deletion] = ()
    # What a person can do about the held ones.
    advice: str = ""
    # By `Ledger.party_of`.
    holds: Mapping[str, Hold] = field(default_factory=dict)

    def hold_of(self, deletion: Deletion) -> Hold | None:
        return self.holds.get(self.ledger.party_of(deletion))


class Brake:
    """The brake of one group of kinds. Reviews must not overlap."""

    def __init__(self, ctx: ControllerContext, group: str, store: LedgerStore, *, holds: bool = True) -> None:
        """Without `holds`, as where trueup's CRDs are absent, set `approved_digest` to release it."""
        self.approved_digest: str | None = None
        self._ctx = ctx
        # The UIDs of the Holds that there were at the last review, and so before the ledger was read.
        self._known: set[str] = set()
        self.holds = HoldManager(ctx, f"deletions/{group}") if holds else None
        self._store, self._settings, self._clock = store, ctx.use(GuardSettings), ctx.use(Clock)

    async def review(
        self,
        burst: Burst,
        due: Sequence[Deletion],
        *,
        has_ended: Callable[[str, str], bool],
        asked: Collection[str] = (),
        is_ours: Callable[[str], bool] | None = None,
    ) -> BrakeReview:
        """A `due` deletion goes ahead if the ledger then says that it `may_go`, or it is exempt and unknown.

        `asked` has the ids of deletions that are still asked for, but are no part of the burst for now.
        With `is_ours`, other replicas review the other scopes, whose states and Holds are left alone.
        """
        if self.holds is not None:
            count_waiting(self._ctx)
        ledger, deletions = await self._store.load(), burst.deletions
        brake_rules.place(ledger, deletions)
        theirs = self._others_holds(ledger, is_ours)
        used = self._take_decisions(ledger, deletions, theirs)
        for hold in (each for each in self._watched_holds() if each.metadata.uid in used) if is_ours else ():
            brake_rules.keep_for_others(ledger, hold)
        ids = [id for each in deletions for id in (each.change.id, each.exact_id)]
        ids += [
            id for scope, states in ledger.states.items() if is_ours and not is_ours(scope) for id in states
        ]
        brake_rules.forget(ledger, {*asked, *ids}, has_ended)
        brake_rules.start(ledger, burst, due, self._clock.now(), self._settings)
        # A decision may be waiting for what was held just now.
        if late := self._take_decisions(ledger, deletions, used | theirs):
            brake_rules.start(ledger, burst, due, self._clock.now(), self._settings)
        heard = rejections_in(self._watched_holds())
        await self._store.save(ledger)
        held = _held(ledger, deletions)
        if self.holds is None:
            advice = f"To go ahead, restart with --approve-deletions={_digest_of(held)}"
            return BrakeReview(ledger, held, advice if held else "")
        if not (held or self.holds.is_watched):
            return BrakeReview(ledger)
        theirs = self._others_holds(ledger, is_ours) - used - late
        review = await _ask(self.holds, ledger, held, used | late, heard, theirs)
        self._known = {hold.metadata.uid for hold in self._watched_holds()} if is_ours else set()
        return review

    async def follow(self, burst: Burst, due: Sequence[Deletion]) -> BrakeReview | None:
        """What the replica that reviews has decided. None while a review would change that for `due`."""
        ledger = await self._store.load()
        brake_rules.place(ledger, burst.deletions)
        brake_rules.start(trial := ledger.copy(), burst, due, self._clock.now(), self._settings)
        if any(trial.state_of(each) != ledger.state_of(each) for each in due):
            return None
        held = _held(ledger, burst.deletions)
        waiting = (hold for hold in self._watched_holds() if not hold.parts())
        listing = {id: hold for hold in waiting for id in hold.held_ids}
        holds = {ledger.party_of(each): listing[each.change.id] for each in held if each.change.id in listing}
        return BrakeReview(ledger, held, holds=holds)

    def _watched_holds(self) -> list[Hold]:
        return self.holds.current() if self.holds and self.holds.is_watched else []

    def _others_holds(self, ledger: Ledger, is_ours: Callable[[str], bool] | None) -> set[str]:
        """The UIDs of those that list only other replicas' deletions, or may be newer than the ledger."""
        if is_ours is None:
            return set()
        ours, held = ledger.held_ids(is_ours), ledger.held_ids()
        return {
            hold.metadata.uid
            for hold in self._watched_holds()
            if ours.isdisjoint(ids := hold.held_ids) and (hold.metadata.uid not in self._known or ids & held)
        }

    def _take_decisions(
        self, ledger: Ledger, deletions: Sequence[Deletion], taken: Collection[str] = ()
    ) -> set[str]:
        """The UIDs of the Holds that this uses up, besides those already `taken`."""
        held = _held(ledger, deletions)
        if self.holds is None:
            if not held or self.approved_digest != _digest_of(held):
                return set()
            self.approved_digest = None  # The same resources may be restored, and lost again.
            brake_rules.approve(ledger, held, deletions)
            return {""}
        # Deletions that the brake lets through need no right to Holds.
        holds = self.holds.current() if self.holds.is_watched or held else []
        return {
            hold.metadata.uid
            for hold in holds
            if hold.metadata.uid not in taken and brake_rules.take_decision(ledger, hold, deletions)
        }


async def _ask(
    manager: HoldManager,
    ledger: Ledger,
    held: Sequence[Deletion],
    used: set[str],
    heard: Collection[str],
    theirs: set[str],
) -> BrakeReview:
    """Leaves one Hold for each party."""
    parties: dict[str, list[Deletion]] = {}
    for each in held:
        parties.setdefault(ledger.party_of(each), []).append(each)
    drafts = [_draft(manager, ledger.cause_of(party), its_own) for party, its_own in parties.items()]
    # A Hold stays while what it lists is only out of sight, so that it can still be decided.
    seen = {each.change.id for each in held}
    unseen = ledger.held_ids() - seen
    spared = {
        hold.metadata.uid
        for hold in manager.current()
        if unseen and seen.isdisjoint(hold.held_ids) and _still_applies(hold, unseen)
    }
    holds = await manager.keep_only(drafts, heard, (spared - used) | theirs)
    advice = [how_to_decide(hold) for hold in holds[:_MOST_ADVISED]]
    if len(holds) > _MOST_ADVISED:
        advice.append(f"There are {len(holds) - _MOST_ADVISED} more Holds")
    return BrakeReview(ledger, held, ". ".join(advice), dict(zip(parties, holds, strict=True)))


def _draft(manager: HoldManager, cause: str, held: Sequence[Deletion]) -> Hold:
    listed = list(held[:_MOST_LISTED])
    while sum(len(f"{each.change}{each.change.source}") for each in listed) > _MOST_CHARACTERS:
        del listed[-100:]
    summary = f"{len(listed)} deletion(s) wait, because {cause}. Approving deletes; rejecting retains"
    objects = [each.about for each in listed if each.about]
    return manager.draft("MassDeletion", summary, [each.change for each in listed], objects)


def _still_applies(hold: Hold, held_ids: set[str]) -> bool:
    """An approval goes once part of it is settled, or it would cover that part's next deletion."""
    approved = (part.held_ids for part in hold.parts() if part.decision == "approved")
    return all(ids <= held_ids for ids in approved) and not held_ids.isdisjoint(hold.held_ids)


def _held(ledger: Ledger, deletions: Sequence[Deletion]) -> list[Deletion]:
    return sorted(
        (each for each in deletions if ledger.state_of(each) == "held"), key=lambda d: str(d.change)
    )


def _digest_of(held: Sequence[Deletion]) -> str:
    return digest([str(each.change) for each in held])[:16]
