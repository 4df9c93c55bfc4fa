"""Puts records that nothing wants any more through the deletion delay and the shared brake."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from trueup import ControllerContext, State
from trueup.dns import metrics
from trueup.dns.model.declarations import SourceRef
from trueup.dns.planning.guarded import record_id
from trueup.dns.planning.planner import Loss
from trueup.dns.provider import Zone
from trueup.dns.sync.state import LONGEST_MESSAGE, DelayedDeletion, StateStore
from trueup.dns.sync.tallies import Tallies
from trueup.ext import Brake, Burst, Clock, Deletion, DeletionDelay, GuardSettings, HeldChange, digest

_MOST_LOGGED, _MOST_SOURCES_SHOWN = 4000, 100
# The kind of a record whose marker names no source.
NO_KIND = "DNS"


@dataclass(frozen=True, kw_only=True)
class RecordDeletion(Deletion):
    holder: SourceRef | None
    # Whether the name goes to another namespace.
    is_handover: bool = False


def as_deletion(zone: Zone, loss: Loss) -> RecordDeletion:
    heir, holder = [str(loss.heir)] if loss.heir else [], loss.holder
    change = HeldChange(
        id=record_id(zone, loss.record),
        action="delete",
        reason="MassDeletion",
        resource=" to give the name to ".join(
            [f"delete {loss.record} in {zone}"[:300].removeprefix("delete "), *heir]
        ),
        content=digest(zone.id, [loss.record], *heir, *filter(None, [loss.crd_deletion]))[:8],
        source=str(holder) if holder else None,
    )
    kind = holder.kind if holder else NO_KIND
    return RecordDeletion(
        change=change,
        kind=kind,
        scope=zone.id,
        cause=loss.cause,
        exempt=loss.exempt,
        holder=holder,
        is_handover=bool(heir),
    )


def describe_delayed(deletions: Sequence[RecordDeletion], delay: float) -> str:
    first, *others = deletions
    more = f", and {len(others)} more," if others else ""
    return (
        f"trueup will {first.change}{more} after a delay of {delay:g}s, unless the brake holds it. "
        f"To keep it, declare it again in {first.holder or 'a source'}"
    )


def _by_source(
    deletions: Iterable[RecordDeletion], describe: Callable[[Sequence[RecordDeletion]], str]
) -> list[DelayedDeletion]:
    groups: dict[str, list[RecordDeletion]] = {}
    for each in sorted(deletions, key=lambda each: str(each.change)):
        groups.setdefault(str(each.holder or ""), []).append(each)
    return [
        DelayedDeletion(source=source, message=describe(groups[source]))
        for source in sorted(groups)[:_MOST_SOURCES_SHOWN]
    ]


class DeletionGate:
    """Without Holds, a tripped brake is released by `approved_digest`.

    `confirm` looks again at what deletions rest on, and says whether their plans still stand.
    """

    def __init__(
        self,
        ctx: ControllerContext,
        store: StateStore,
        catch_up: Callable[[float], None],
        *,
        confirm: Callable[[Sequence[RecordDeletion]], Awaitable[bool]],
        on_delayed: Callable[[Sequence[RecordDeletion]], None],
        use_holds: bool,
        approved_digest: str | None,
    ) -> None:
        # The deletions that may be sent, by zone id and their own.
        self.cleared: set[tuple[str, str]] = set()
        self.rejected: set[tuple[str, str]] = set()
        # Why those that were sent have not gone through. It stays while one is tried again.
        self.failures: dict[tuple[str, str], str] = {}
        self.held: Sequence[str] = ()
        self._ctx, self._store, self._catch_up = ctx, store, catch_up
        self._confirm, self._on_delayed = confirm, on_delayed
        self._brake = Brake(ctx, "dns", store, holds=use_holds)
        self._brake.approved_digest = approved_digest
        self._delay = DeletionDelay()
        # When each deletion was first planned, by the event loop's clock, which the watches go by.
        self._planned_at: dict[tuple[str, str], float] = {}
        self._announced = ""
        self._tallies = Tallies(ctx, store, catch_up) if store.is_shared else None

    async def review(
        self,
        pending: Sequence[RecordDeletion],
        survivors: Mapping[str, int],
        caught_up_to: float,
        has_ended: Callable[[str, str], bool],
        *,
        is_idle: bool = True,
        is_whole: bool = True,
    ) -> float | None:
        """Moves deletions into `cleared`, and says when to look again."""
        now, loop_time = self._ctx.use(Clock).monotonic(), asyncio.get_running_loop().time()
        settings = self._ctx.use(GuardSettings)
        delay = settings.delay_before_deleting()
        new = [each for each in pending if each.key not in self._planned_at]
        self._planned_at = {each.key: self._planned_at.get(each.key, loop_time) for each in pending}
        left = {key: self._delay.left(key, delay, now) for key in self._planned_at}
        self._delay.keep_only(left)
        self.cleared &= left.keys()
        self.failures = {key: cause for key, cause in self.failures.items() if key in self.cleared}
        if not (pending or self._store.loaded or self._tallies):
            return None
        if tallies := self._tallies:
            if not tallies.is_due(pending):
                return tallies.wait()
            await self._store.reload()
        await self._store.resume_hold(pending)
        ledger = await self._store.load()
        if delay and not settings.dry_run:
            self._on_delayed([each for each in new if ledger.state_of(each) is None])
        waiting = [each for each in pending if ledger.state_of(each) in (None, "held", "approved")]
        due, wait = self._due(waiting, left, loop_time, caught_up_to)
        burst = Burst(deletions=pending, survivors=survivors, noun="records", whole="DNS", is_whole=is_whole)
        if tallies:
            tallies.answer(pending, survivors, caught_up_to, is_idle=is_idle)
            due, burst = tallies.agreed(due, ledger), tallies.with_others(burst)
            wait = min(wait or math.inf, tallies.wait())
        going = [each for each in due if ledger.state_of(each) != "held" and each.key not in self.cleared]
        if going and not await self._confirm(going):
            return self._ctx.settings.retry_first
        review = await self._brake.review(
            burst, due, has_ended=has_ended, is_ours=self._ctx.shards.holds if tallies else None
        )
        self.cleared = {each.key for each in pending if review.ledger.may_go(each)}
        self.cleared.update(each.key for each in due if each.exempt and not review.ledger.state_of(each))
        self.rejected = {each.key for each in pending if review.ledger.state_of(each) == "rejected"}
        owned = len(pending) + sum(burst.elsewhere.values()) + sum(burst.survivors.values())
        self._announce(review.held, review.advice, owned)
        undecided = [d for d in pending if d.key not in self.cleared and not review.ledger.state_of(d)]
        failed = (each for each in pending if each.key in self.failures)
        await self._store.publish_delayed(
            _by_source(undecided if delay else (), lambda its_own: describe_delayed(its_own, delay))
            + _by_source(failed, lambda its_own: self.failures[its_own[0].key][:LONGEST_MESSAGE])
        )
        return wait

    def _due(
        self,
        waiting: Sequence[RecordDeletion],
        left: Mapping[tuple[str, str], float],
        loop_time: float,
        caught_up_to: float,
    ) -> tuple[list[RecordDeletion], float | None]:
        """Those that may go, and the wait for the others. A watch that lags may hide a name's next source."""
        delay, planned_at = self._ctx.use(GuardSettings).delay_before_deleting(), self._planned_at
        due = [each for each in waiting if not left[each.key] and planned_at[each.key] <= caught_up_to]
        waits = [left[each.key] for each in waiting if left[each.key]]
        if doubted := [planned_at[each.key] for each in waiting if planned_at[each.key] > caught_up_to]:
            # Asked halfway, so that a stream of deletions shares few requests and none is held up.
            if (until_asking := min(doubted) + delay / 2 - loop_time) <= 0:
                self._catch_up(min(doubted))
            waits.append(max(until_asking, self._ctx.settings.retry_first / 2))
        return due, min(waits, default=None)

    def _announce(self, held: Sequence[Deletion], advice: str, owned: int) -> None:
        self.held, message = [str(each.change) for each in held], ""
        metrics.HELD.set(len(self.held))
        if not self.held:
            self._ctx.health.remove("brake", "deletions")
        else:
            message = f"deleting {len(self.held)} of {owned} owned records needs approval. {advice}"
            self._ctx.health.child("brake", "deletions").set(State.DEGRADED, message)
            if message != self._announced:
                self._ctx.log.warning(message, reason="MassDeletion", records=self.held[:_MOST_LOGGED])
        self._announced = message
