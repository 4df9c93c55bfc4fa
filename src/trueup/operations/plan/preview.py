"""What applying a manifest would do, by the operator's own decision. Pure."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from trueup import Model, Objection, Schema
from trueup.aws.fields.blanks import OnlyRemovable
from trueup.aws.outlook import Consequence
from trueup.ext import Change, fields_of, show_value, to_plain
from trueup.managed.planning.decide import forecast
from trueup.managed.planning.decisions import Wait, Write
from trueup.managed.planning.facts import Facts
from trueup.operations.kind_title import kind_title

Action = Literal["none", "create", "update", "replace", "delete", "adopt", "retain"]
# Whether the action goes ahead. A `conflict` needs a change to a manifest; an `error` means it is unknown.
Outcome = Literal["proceeds", "needs-approval", "read-only", "paused", "conflict", "error"]


@dataclass
class Entry:
    """One external resource. It holds only plain data, so any controller can supply one."""

    kind: str
    object: str  # namespace/name
    resource: str
    place: str  # file:line
    group: str | None = None  # Only for a managed kind.
    action: Action = "none"
    outcome: Outcome = "proceeds"
    adopts: bool = False
    changes: Sequence[Change] = ()
    # Of the changes, those that go ahead although others wait.
    going_ahead: Sequence[Change] = ()
    messages: list[str] = field(default_factory=list)
    # Why the operator would raise a Hold, or refuse: the reasons of its conditions and Events.
    reasons: list[str] = field(default_factory=list)
    # By the path of a change. Under "" is that of the action as a whole.
    consequences: dict[str, Consequence] = field(default_factory=dict)
    weakened: list[Change] = field(default_factory=list)
    # The object leaves the manifests.
    removed: bool = False
    # It calls off a deletion that is in its recovery window.
    recovers: bool = False
    renamed_from: str | None = None
    renamed_to: str | None = None
    # For a deletion, in seconds.
    delay: float | None = None
    recovery_window: float | None = None

    @property
    def title(self) -> str:
        return f"{kind_title(self.kind, self.group)} {self.object}"

    def stop(self, outcome: Outcome, message: str, reason: str | None = None) -> None:
        self.outcome = outcome
        self.messages.append(message)
        self.reasons += [reason] if reason else []

    def object_to(self, objections: Sequence[Objection]) -> None:
        outcome: Outcome = "needs-approval" if all(each.approvable for each in objections) else "conflict"
        for objection in objections:
            self.stop(outcome, objection.message, objection.reason)

    def tell(self, consequence: Consequence | None) -> None:
        if consequence:
            self.consequences[""] = consequence
            self.messages.append(consequence.text)

    @property
    def destroys_data(self) -> bool:
        return any(each.destroys_data for each in self.consequences.values())

    @property
    def runs(self) -> bool:
        """Whether the operator would carry out the action, or a part of it."""
        return self.outcome in ("proceeds", "needs-approval") or bool(self.going_ahead)

    @property
    def withheld(self) -> list[Change]:
        """The changes that wait for a person."""
        return [] if self.outcome == "proceeds" else [c for c in self.changes if c not in self.going_ahead]

    @property
    def changes_something(self) -> bool:
        """Adopting a resource that already matches is no change. Taking or letting go of one is."""
        if self.weakened or self.recovers or (self.removed and self.action != "none"):
            return True
        if self.adopts and self.outcome == "needs-approval":
            return True
        return self.runs and self.action not in ("none", "adopt")


@dataclass(frozen=True)
class Preview:
    entries: Sequence[Entry]
    # What could not be known, and how that limits the plan.
    unknowns: Sequence[str]
    # Documents in the input that have nothing to plan.
    skipped: int
    # What the manifests were compared with, to find removals.
    base: str | None = None
    settings_origin: str = ""
    # Something that could not be read may change what is deleted.
    is_uncertain: bool = False

    @property
    def counts(self) -> Counter[str]:
        """By action for what would run, and by outcome for all that does not simply proceed."""
        counts = Counter[str](e.action for e in self.entries if e.runs)
        counts.update(e.outcome for e in self.entries if e.outcome != "proceeds")
        counts["weakened"] = sum(len(e.weakened) for e in self.entries)
        return counts

    def exit_status(self, *, detailed: bool) -> int:
        counts = self.counts
        if counts["error"] or counts["conflict"]:
            return 3 if counts["error"] and not detailed else 1
        if detailed and any(entry.changes_something for entry in self.entries):
            return 2
        return 0 if not self.is_uncertain else 1 if detailed else 3


def refused_changes(stored: Model, wanted: Model) -> list[str]:
    """The changes between two specs that the CRD refuses."""
    return [
        f"spec.{f.name} cannot change from {show_value(to_plain(old))} to {show_value(to_plain(new))}: "
        "the API server refuses it. Create another object instead"
        for f in fields_of(type(wanted))
        if (old := getattr(stored, f.attribute)) != (new := getattr(wanted, f.attribute))
        and (
            any(isinstance(marker, Schema) and marker.immutable for marker in f.markers)
            or (f.marker(OnlyRemovable) and new is not None)
        )
    ]


def fill_in(entry: Entry, facts: Facts[Any]) -> None:
    """Puts the operator's next steps into the words of a plan."""
    steps = forecast(facts)
    last, objections = steps[-1], [objection for step in steps for objection in step.objections]
    if isinstance(last, Wait) and not (last.plan or objections):
        entry.stop("paused" if last.reason == "Paused" else "conflict", last.message, last.reason)
        return
    plan = facts.plan()
    entry.adopts = any(isinstance(step, Write) and step.action == "adopt" for step in steps)
    entry.action, entry.changes = (
        "adopt" if entry.adopts and plan.action == "none" else plan.action,
        plan.changes,
    )
    if facts.policy.read_only:
        entry.stop("read-only", "the object is read-only, so nothing is written")
        return
    entry.object_to(objections)
    if objections:
        entry.going_ahead = last.changes if last.withheld else ()
    if (observed := facts.observed) is not None and observed.phase != "available":
        entry.messages.append(
            f"{facts.name} is {observed.detail or observed.phase}; the plan may differ after that"
        )
