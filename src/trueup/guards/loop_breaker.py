"""The loop breaker. Pure functions over a history that is kept in the status, so it survives restarts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import field
from msgspec.structs import replace

from trueup.digests import digest
from trueup.guards.changes import Change
from trueup.kube.model.objects import Model, epoch_seconds, timestamp

# A repair that is undone within this many resyncs, this many times in a row, is a fight.
_QUICKLY = 3
_TIMES = 3
_LONGEST_PAUSE = 6  # resyncs


class FieldHistory(Model):
    field: str
    digest: Annotated[str, "Identifies the value sent."]
    writes: Annotated[int, "Writes that have not shown in a read."] = 0
    unconfirmed: Annotated[int | None, "Of those, the ones whose outcome was never saved."] = None
    written_at: str | None = None
    settled_at: Annotated[str | None, "When the last repair was read back."] = None
    undone: Annotated[int, "Repairs in a row that were soon undone."] = 0
    paused_until: str | None = None


class WriteFailure(Model):
    """Why the last write failed. It is shown until one succeeds, or a retry would look like progress."""

    reason: str
    message: str


class History(Model):
    """Recent writes for one generation of the spec."""

    generation: int = 0
    converged: Annotated[bool, "Whether this generation was ever reached. Later writes are repairs."] = False
    quiet_until: Annotated[str | None, "Reads may lag a write for an earlier generation until then."] = None
    unsure_until: Annotated[str | None, "Reads may lag a write that failed, but landed, until then."] = None
    failure: WriteFailure | None = None
    fields: list[FieldHistory] = field(default_factory=list)


@dataclass(frozen=True)
class Limits:
    max_writes: int
    settle_time: float
    resync: float


@dataclass(frozen=True)
class WriteBlock:
    """Why not to write now. `elapsed` is the time since the write, and `wait` the time left."""

    kind: Literal["settling", "not-converging", "contested"]
    change: Change | None = None
    wait: float = 0.0
    elapsed: float = 0.0


def digest_of(change: Change) -> str:
    return digest(change.desired)[:12]


def _at(seconds: float) -> str:
    return timestamp(seconds, precise=True)


def settling_time(history: History, now: float, limits: Limits) -> float:
    """How much longer a read may still be from before our last write."""
    ends = [epoch_seconds(f.written_at) + limits.settle_time for f in history.fields if f.written_at]
    ends += [epoch_seconds(history.quiet_until)] if history.quiet_until else []
    # The bound keeps another leader's fast clock from stalling this one.
    return min(max(0.0, max(ends, default=now) - now), limits.settle_time)


def for_generation(history: History | None, generation: int, now: float, limits: Limits) -> History:
    """A change to the spec clears everything but the last failure, and the wait to read back a write."""
    if history is not None and history.generation == generation:
        return history
    wait = settling_time(history, now, limits) if history else 0.0
    if history is not None and history.unsure_until:
        wait = max(wait, min(epoch_seconds(history.unsure_until) - now, limits.settle_time))
    failure = history.failure if history else None
    return History(generation=generation, quiet_until=_at(now + wait) if wait else None, failure=failure)


def note_read(history: History, changes: Sequence[Change], now: float, limits: Limits) -> History:
    """The history after a read that showed these differences."""
    open_changes = {change.path: digest_of(change) for change in changes}
    fields = []
    for entry in history.fields:
        recent = entry.settled_at and now - epoch_seconds(entry.settled_at) <= _QUICKLY * limits.resync
        if entry.field not in open_changes:
            if entry.settled_at is None:
                entry = replace(
                    entry, writes=0, unconfirmed=None, written_at=None, paused_until=None, settled_at=_at(now)
                )
            elif entry.undone >= _TIMES and not recent:
                continue
        elif open_changes[entry.field] != entry.digest:
            continue
        elif entry.settled_at is not None:
            undone = entry.undone + 1 if recent else 0
            pause = limits.resync * min(2 ** min(undone - _TIMES + 1, 8), _LONGEST_PAUSE)
            paused_until = _at(now + pause) if undone >= _TIMES else None
            entry = replace(entry, settled_at=None, undone=undone, paused_until=paused_until)
        fields.append(entry)
    quiet_until, unsure_until = (
        until if until and epoch_seconds(until) > now else None
        for until in (history.quiet_until, history.unsure_until)
    )
    converged = history.converged or not (changes or quiet_until)
    if converged and not history.converged:
        # Reaching the spec was no repair. Until then every write is kept: two fields may undo each other.
        fields = [entry for entry in fields if entry.undone]
    return replace(
        history,
        fields=fields,
        converged=converged,
        quiet_until=quiet_until,
        unsure_until=unsure_until,
        failure=history.failure if changes or unsure_until else None,
    )


def rule(history: History, changes: Sequence[Change], now: float, limits: Limits) -> WriteBlock | None:
    """None means that these changes may be written. It takes the history that `note_read` gave."""
    if wait := settling_time(history, now, limits):
        return WriteBlock("settling", wait=wait, elapsed=limits.settle_time - wait)
    entries = {entry.field: entry for entry in history.fields}
    known = [(change, entries[change.path]) for change in changes if change.path in entries]
    for change, entry in known:
        if entry.writes - (entry.unconfirmed or 0) >= limits.max_writes:
            return WriteBlock("not-converging", change)
    pauses = [epoch_seconds(entry.paused_until) - now if entry.paused_until else 0.0 for _, entry in known]
    # Drift in another field is repaired at once, and the contested one goes along.
    if changes and len(known) == len(changes) and min(pauses) > 0:
        return WriteBlock("contested", changes[0], min(pauses))
    return None


def note_write(history: History, changes: Sequence[Change], now: float, *, counts: bool = True) -> History:
    """A write that failed does not count, though it may have landed and is waited for."""
    entries = {entry.field: entry for entry in history.fields}
    for change in changes:
        entry = entries.get(change.path) or FieldHistory(field=change.path, digest=digest_of(change))
        entries[change.path] = replace(
            entry, writes=entry.writes + counts, written_at=_at(now), paused_until=None
        )
    return replace(history, fields=list(entries.values()))


def note_intent(history: History, changes: Sequence[Change], now: float) -> History:
    """What is saved before a write. If nothing follows, it uses up an approval but proves no loop."""
    history, paths = note_write(history, changes, now), {change.path for change in changes}
    fields = [
        replace(entry, unconfirmed=(entry.unconfirmed or 0) + 1) if entry.field in paths else entry
        for entry in history.fields
    ]
    return replace(history, fields=fields)


def note_failure(history: History, now: float, limits: Limits) -> History:
    """Some of the write may have landed. It can be repeated at once, but no other spec is planned yet."""
    return replace(history, unsure_until=_at(now + limits.settle_time))


def without_writes(history: History, failure: WriteFailure | None = None) -> History:
    """After an accepted write has failed later. Only the count of repairs that were undone stays."""
    fields = [replace(f, writes=0, unconfirmed=None, written_at=None) for f in history.fields if f.undone]
    return replace(history, fields=fields, failure=failure)


def contested_fields(history: History) -> list[str]:
    return [entry.field for entry in history.fields if entry.undone >= _TIMES]


def writes_so_far(history: History) -> int:
    return sum(entry.writes for entry in history.fields)
