"""Lets the brake count the deletions of zones that other replicas keep.

Each replica stores a tally of its own zones. One whose deletions are due opens a new round, and waits until
every shard has answered it. A replica answers only after its watches have caught up, so that a tally which
was stored before a mass deletion can never let a part of it through.
"""

import asyncio
import dataclasses
import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from trueup import ControllerContext, State
from trueup.dns.sync.state import StateStore, Tally
from trueup.ext import Burst, Deletion, GuardSettings, Ledger

D = TypeVar("D", bound=Deletion)
_POLLS_BEFORE_COMPLAINING = 6


class Tallies:
    def __init__(self, ctx: ControllerContext, store: StateStore, catch_up: Callable[[float], None]) -> None:
        self._ctx, self._store, self._catch_up = ctx, store, catch_up
        self._interval = ctx.use(GuardSettings).poll_interval
        self._polled_at = -math.inf
        self._was_busy = False
        # The round that it has answered, and the one that it is catching up for, with the time of that.
        self._answered = 0
        self._heard: tuple[int, float] | None = None
        # By deletion: the round that it waits for, and since when.
        self._rounds: dict[tuple[str, str], tuple[int, float]] = {}

    def is_due(self, pending: Sequence[Deletion]) -> bool:
        """Whether the stored state must be read now. Without deletions, that is once in a poll."""
        is_busy, self._was_busy = bool(pending or self._was_busy or self._heard), bool(pending)
        if is_due := is_busy or _now() >= self._polled_at + self._interval:
            self._polled_at = _now()
        return is_due

    def wait(self) -> float:
        if self._heard or any(self._silent(round) for round, _ in self._rounds.values()):
            return min(self._ctx.settings.retry_first, self._interval)
        return self._polled_at + self._interval - _now()

    def answer(
        self, pending: Sequence[Deletion], survivors: Mapping[str, int], caught_up_to: float, *, is_idle: bool
    ) -> None:
        """The tally is saved together with the ledger, so that no deletion is counted in both."""
        if self._heard is None and self._store.state.round > self._answered:
            self._heard = self._store.state.round, _now()
            self._catch_up(_now())
        if self._heard is not None:
            round, at = self._heard
            # A zone that is never idle must not hold up the others for ever.
            if caught_up_to >= at and (is_idle or _now() - at > 2 * self._interval):
                self._answered, self._heard = round, None

        def tally(ledger: Ledger) -> Tally:
            waiting = Counter(each.kind for each in ledger.uncounted(pending))
            return Tally(round=self._answered, waiting=dict(waiting), staying=dict(+Counter(survivors)))

        self._store.tally = tally

    def agreed(self, due: Sequence[D], ledger: Ledger) -> list[D]:
        """Those of `due` that the brake may judge now. It asks about the others."""
        asking = [each.key for each in due if not each.exempt and ledger.state_of(each) is None]
        new = self._store.state.round + 1, _now()
        self._rounds = {key: self._rounds.get(key, new) for key in asking}
        if new in self._rounds.values():
            self._store.state.round = new[0]
        silent = {entry: self._silent(entry[0]) for entry in set(self._rounds.values())}
        patience = _POLLS_BEFORE_COMPLAINING * self._interval
        if late := {n for (_, since), shards in silent.items() if _now() - since > patience for n in shards}:
            cause = f"deletions wait until the shards {sorted(late)} have counted their own"
            self._ctx.health.child("brake", "shards").set(State.DEGRADED, cause)
        else:
            self._ctx.health.remove("brake", "shards")
        return [each for each in due if each.key not in self._rounds or not silent[self._rounds[each.key]]]

    def with_others(self, burst: Burst) -> Burst:
        """It gains the other replicas' uncounted deletions, and their records that stay."""
        others, shards = self._store.others_tallies(), self._ctx.shards
        names = [f"{n}/{shards.count}" for n in range(shards.count)]
        return dataclasses.replace(
            burst,
            survivors=sum((Counter(each.staying) for each in others), Counter(burst.survivors)),
            elsewhere=sum((Counter(each.waiting) for each in others), Counter[str]()),
            shards=names,
            foreign_shards=[name for n, name in enumerate(names) if n not in shards.held],
            deleting_shards=[names[n] for each in others if each.waiting for n in each.shards],
        )

    def _silent(self, round: int) -> set[int]:
        shards = self._ctx.shards
        answered = (n for each in self._store.others_tallies() if each.round >= round for n in each.shards)
        return set(range(shards.count)).difference(shards.held, answered)


def _now() -> float:
    return asyncio.get_running_loop().time()
