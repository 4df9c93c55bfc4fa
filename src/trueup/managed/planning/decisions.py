"""What `decide` can answer."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from trueup.guards.changes import Change
from trueup.guards.holds import HeldChange
from trueup.guards.loop_breaker import History
from trueup.managed.kind import Objection, Repair
from trueup.managed.planning.diff import Plan

Need = Literal["resource", "checks", "claims", "brake", "confirmation"]


@dataclass(frozen=True, kw_only=True)
class _Decision:
    # What is to be written. For a `Write`, it leaves the withheld fields as they are.
    plan: Plan[Any] | None = None
    # The changes that go ahead now, those that do not, and why not.
    changes: Sequence[Change] = ()
    withheld: Sequence[Change | HeldChange] = ()
    objections: Sequence[Objection] = ()
    # The loop breaker's history with this read in it.
    history: History | None = None
    # Whether the object's Hold, if it has one, is used up or no longer needed.
    ends_hold: bool = False


@dataclass(frozen=True)
class Read(_Decision):
    """One more fact is needed. Read it, and decide again."""

    need: Need


@dataclass(frozen=True)
class Wait(_Decision):
    """Nothing is written. The condition says why."""

    state: Literal["Ready", "Reconciling", "Stalled"]
    reason: str
    message: str
    _: KW_ONLY
    # When to look again. None leaves it to the next change or resync.
    after: float | None = None
    # It counts as a failure, and is tried again with a back-off.
    is_error: bool = False
    # The brake's Hold, if it waits in that.
    hold: str | None = None
    # The reason of a Warning Event, for when the wait begins.
    warning: str | None = None


@dataclass(frozen=True)
class Ask(_Decision):
    """A person decides, through a Hold. If that is approved, decide again."""

    reason: str
    summary: str
    held: Sequence[HeldChange]
    # An approval counts only while these are unchanged.
    conditions: Sequence[object]
    after: float | None = None


@dataclass(frozen=True)
class Write(_Decision):
    """A `replace` is its delete; the create follows from the next read."""

    action: Literal["create", "update", "replace", "delete", "adopt", "repair"]
    repair: Repair | None = None


@dataclass(frozen=True)
class Verify(_Decision):
    """Nothing differs, so the kind's own check decides whether the object is Ready."""


@dataclass(frozen=True)
class Retain(_Decision):
    """The deleted object goes, and its resource stays."""

    cause: str
    # Whether the deleted objects that it refers to keep their resources too.
    with_targets: bool = False


@dataclass(frozen=True)
class Defer(_Decision):
    """The deleted object goes, and its resource stays for the recovery window."""


@dataclass(frozen=True)
class Release(_Decision):
    """The deleted object goes, because its resource is gone."""


Decision = Read | Wait | Ask | Write | Verify | Retain | Defer | Release
