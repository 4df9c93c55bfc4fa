"""One state for each name in a zone: what its last plan came to, and what is left to do about it."""

import functools
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, Literal, NamedTuple

from trueup.dns.model.declarations import SourceEvent, SourceRef
from trueup.dns.planning.planner import RecordWrite
from trueup.dns.sync.deletions import RecordDeletion

# A name is `due` until a turn plans it, and `working` while that turn sends its writes.
# A change makes it due again at any time.
Step = Literal["done", "due", "working"]


class NameState(NamedTuple):
    # For each record set of ours that stays, the kind of its source. It is empty for one that nothing wants.
    staying: tuple[str, ...] = ()
    # The others, whether or not the brake has let them through.
    deletions: Sequence[RecordDeletion] = ()
    problems: Sequence[tuple[SourceRef | None, SourceEvent]] = ()
    # The key of each deletion that was let through and fails, and why. Its source is often gone.
    failures: Sequence[tuple[tuple[str, str], str]] = ()
    # It has records that nothing wants, and that stay because of their source.
    spared: bool = False
    # The sources that its ownership records name. A change to one may settle the name.
    holders: Collection[SourceRef | None] = ()

    step: Step = "done"
    # Why its next plan may show other deletions. The brake waits for that plan.
    unplanned: Literal["changed", "listed"] | None = None
    # Writes that the provider found invalid. Their names are listed again when the batch's search is over.
    invalid: tuple[RecordWrite, ...] = ()

    @property
    def is_unsettled(self) -> bool:
        return bool(self.deletions or self.problems or self.spared)

    @property
    def is_pending(self) -> bool:
        return self.step != "done" or bool(self.invalid)


_NOTHING = NameState()
# Most names share a few states, which keeps a large zone small.
_shared = functools.lru_cache(NameState)


class NameStates:
    """`update` is the only way to change a state, so the indexes and the counts cannot drift from it."""

    def __init__(self) -> None:
        self.all: dict[str, NameState] = {}
        # Indexes, so that a turn need not look at every name.
        self.unsettled: dict[str, NameState] = {}
        self.pending: dict[str, NameState] = {}
        self.due = self.unplanned = self.owned = 0
        self.staying = Counter[str]()

    def __getitem__(self, name: str) -> NameState:
        return self.all.get(name, _NOTHING)

    def update(self, name: str, **changes: Any) -> None:
        old = self[name]
        new = old._replace(**changes)
        if not (new.is_unsettled or new.invalid):
            new = _shared(new.staying, step=new.step, unplanned=new.unplanned)
        self.due += (new.step == "due") - (old.step == "due")
        self.unplanned += bool(new.unplanned) - bool(old.unplanned)
        self.owned += len(new.staying) + len(new.deletions) - len(old.staying) - len(old.deletions)
        if new.staying != old.staying:
            self.staying.subtract(old.staying)
            self.staying.update(new.staying)
        for index, belongs in (
            (self.all, new != _NOTHING),
            (self.unsettled, new.is_unsettled),
            (self.pending, new.is_pending),
        ):
            if belongs:
                index[name] = new
            else:
                index.pop(name, None)

    def at(self, step: Step) -> list[str]:
        return [name for name, state in self.pending.items() if state.step == step]

    def take_invalid(self) -> list[RecordWrite]:
        found = {name: state.invalid for name, state in self.pending.items() if state.invalid}
        for name in found:
            self.update(name, invalid=())
        return [write for writes in found.values() for write in writes]

    def problems(self) -> list[tuple[str, SourceEvent]]:
        """What keeps names from being published."""
        states = self.unsettled.items()
        return [(name, event) for name, state in states for _, event in state.problems if event.blocking]

    def failed_deletions(self) -> dict[tuple[str, str], str]:
        return {key: cause for state in self.unsettled.values() for key, cause in state.failures}
