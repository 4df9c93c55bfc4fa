"""Keeps rejected writes out of later batches while they back off."""

import asyncio
import math
from collections.abc import Sequence
from dataclasses import dataclass

from trueup import Settings
from trueup.dns.model.declarations import SourceEvent
from trueup.dns.planning.planner import RecordWrite
from trueup.ext import Backoff

# Each is retried in a call of its own, so only a few at a time, or they would use up the call budget.
_RETRIES_A_ROUND = 4


@dataclass
class _Entry:
    event: SourceEvent
    backoff: Backoff
    retry_at: float
    # Rejected while every write was, so there may be nothing wrong with it.
    blanket: bool = False
    admitted: bool = False


class RetryQueue:
    """It holds exact writes. A different write for the same name is not held back."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._by_name: dict[str, dict[RecordWrite, _Entry]] = {}
        self._next_round = 0.0

    def __bool__(self) -> bool:
        return bool(self._by_name)

    def __contains__(self, write: RecordWrite) -> bool:
        return write in self._by_name.get(write.name, ())

    def add(self, write: RecordWrite, event: SourceEvent) -> None:
        entries = self._by_name.setdefault(write.name, {})
        first, longest = self._settings.stalled_retry_first, self._settings.stalled_retry_longest
        backoff = entries[write].backoff if write in entries else Backoff(first, longest)
        entries[write] = _Entry(event, backoff, asyncio.get_running_loop().time() + backoff.failed())

    def mark_blanket(self, writes: Sequence[RecordWrite]) -> None:
        for write in writes:
            if write in self:
                self._by_name[write.name][write].blanket = True

    def objection(self, write: RecordWrite) -> SourceEvent | None:
        entry = self._by_name.get(write.name, {}).get(write)
        return None if entry is None or entry.admitted else entry.event

    def keep_only(self, name: str, writes: Sequence[RecordWrite]) -> None:
        if kept := {write: entry for write, entry in self._by_name.pop(name, {}).items() if write in writes}:
            self._by_name[name] = kept

    def next_retry(self) -> float:
        times = (entry.retry_at for entries in self._by_name.values() for entry in entries.values())
        return max(min(times, default=math.inf), self._next_round)

    def due_names(self) -> set[str]:
        """Admits the few that have waited longest."""
        now = asyncio.get_running_loop().time()
        if now < self._next_round:
            return set()
        entries = [(name, entry) for name, held in self._by_name.items() for entry in held.values()]
        due = sorted((pair for pair in entries if pair[1].retry_at <= now), key=lambda pair: pair[1].retry_at)
        for _, entry in due[:_RETRIES_A_ROUND]:
            entry.admitted = True
            self._next_round = now + self._settings.stalled_retry_first
        return {name for name, _ in due[:_RETRIES_A_ROUND]}

    def release_blanket(self) -> set[str]:
        """For when writes work again: those go back into batches."""
        names = {
            name for name, held in self._by_name.items() if any(entry.blanket for entry in held.values())
        }
        for name in names:
            self.keep_only(name, [write for write, entry in self._by_name[name].items() if not entry.blanket])
        return names
