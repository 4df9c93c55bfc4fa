"""The loop breaker, applied to names. Only a listing counts as a read: the cache repeats what was sent."""

from collections.abc import Sequence
from dataclasses import replace

from trueup.dns.model.declarations import SourceEvent
from trueup.dns.planning.planner import RecordWrite
from trueup.dns.sync.state import StateStore
from trueup.ext import Change, Clock, epoch_seconds, loop_breaker

_MAX_WRITES = 3
_MOST_STORED = 1500  # A ConfigMap holds 1 MiB.
_FORGET_AFTER = 4  # resyncs
_LABELS = "notes"


def _as_change(write: RecordWrite) -> Change:
    before, after = ([str(record) for record in records] or None for records in (write.before, write.after))
    if write.label:
        return Change(write.name, None, write.label, member=_LABELS)
    return Change(write.name, before, after, member=str(write.source))


class Breaker:
    def __init__(self, zone_id: str, store: StateStore, resync: float, clock: Clock) -> None:
        self._prefix, self._store, self._now = f"{zone_id}/", store, clock.now
        # Route 53's listings include pending changes, so there is no lag to wait out.
        self._limits = loop_breaker.Limits(_MAX_WRITES, 0.0, resync)
        self._histories: dict[str, loop_breaker.History] = {}

    def note_listing(self, name: str, writes: Sequence[RecordWrite]) -> None:
        if (history := self._get(name)) is not None:
            now = self._now()
            history = loop_breaker.note_read(
                history, [_as_change(write) for write in writes], now, self._limits
            )
            horizon = now - _FORGET_AFTER * self._limits.resync
            alive = any(
                not entry.settled_at or epoch_seconds(entry.settled_at) > horizon for entry in history.fields
            )
            self._set(name, history if alive else None)

    def note_written(self, write: RecordWrite) -> None:
        history, change = self._history_for(write), _as_change(write)
        # A listing would have confirmed their writes, but for this one.
        members = [] if write.label else [*map(str, write.predecessors), _LABELS]
        replaced = (replace(change, member=member).path for member in members)
        for path in replaced if history.fields else ():
            history.fields = [entry for entry in history.fields if entry.field != path]
        self._set(write.name, loop_breaker.note_write(history, [change], self._now()))

    def objection(self, write: RecordWrite) -> SourceEvent | None:
        change = _as_change(write)
        ruling = loop_breaker.rule(self._history_for(write), [change], self._now(), self._limits)
        if ruling is None:
            return None
        if ruling.kind == "contested":
            return SourceEvent(
                "Contested", f"something else keeps changing {write.name}, so repairs are slowed"
            )
        return SourceEvent(
            "NotConverging",
            f"{write.name} was written {_MAX_WRITES} times and still differs: sent {change.desired}, read "
            f"{change.observed}. Writing has stopped until what the object asks for changes",
        )

    def remembered_names(self) -> set[str]:
        stored = (key for key in self._store.state.histories if key.startswith(self._prefix))
        return {*self._histories, *(key.removeprefix(self._prefix) for key in stored)}

    def _history_for(self, write: RecordWrite) -> loop_breaker.History:
        """Asking for something else starts afresh, as a change to a spec does."""
        history, change = self._get(write.name) or loop_breaker.History(converged=True), _as_change(write)
        same = loop_breaker.digest_of(change)
        kept = [
            e for e in history.fields if e.field != change.path or (e.digest == same and not e.settled_at)
        ]
        return loop_breaker.History(converged=True, fields=kept)

    def _get(self, name: str) -> loop_breaker.History | None:
        return self._histories.get(name) or self._store.state.histories.get(self._prefix + name)

    def _set(self, name: str, history: loop_breaker.History | None) -> None:
        stored = self._store.state.histories
        stored.pop(self._prefix + name, None)
        self._histories.pop(name, None)
        if history is not None:
            self._histories[name] = history
            if len(stored) < _MOST_STORED and any(
                entry.writes > 1 or entry.undone for entry in history.fields
            ):
                stored[self._prefix + name] = history
