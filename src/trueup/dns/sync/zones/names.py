"""What the last plan of each name in a zone came to."""

import functools
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

from trueup.dns.model.declarations import SourceEvent, SourceRef
from trueup.dns.sync.deletions import RecordDeletion


@dataclass(slots=True)
class NameState:
    # For each record set of ours that stays, the kind of its source. It is empty for one that nothing wants.
    staying: tuple[str, ...] = ()
    # The others, whether or not the brake has let them through.
    deletions: list[RecordDeletion] = field(default_factory=list)
    problems: list[tuple[SourceRef | None, SourceEvent]] = field(default_factory=list)
    # It has records that nothing wants, and that stay because of their source.
    spared: bool = False
    # The sources that its ownership records name. A change to one may settle the name.
    holders: Collection[SourceRef | None] = ()


_NOTHING = NameState()
# Most names share a few states, which keeps a large zone small.
_in_sync = functools.lru_cache(NameState)


class NameStates:
    def __init__(self) -> None:
        self.all: dict[str, NameState] = {}
        # The few that are not simply in sync, so that a turn need not look at every name.
        self.unsettled: dict[str, NameState] = {}
        self.owned = 0
        self.staying = Counter[str]()

    def __getitem__(self, name: str) -> NameState:
        return self.all.get(name, _NOTHING)

    def __setitem__(self, name: str, state: NameState) -> None:
        for each, sign in ((self.all.pop(name, _NOTHING), -1), (state, 1)):
            self.owned += sign * (len(each.staying) + len(each.deletions))
            for kind in each.staying:
                self.staying[kind] += sign
        self.unsettled.pop(name, None)
        if state.deletions or state.problems or state.spared:
            self.all[name] = self.unsettled[name] = state
        elif state.staying:
            self.all[name] = _in_sync(state.staying)

    def problems(self) -> list[tuple[str, SourceEvent]]:
        """What keeps names from being published."""
        states = self.unsettled.items()
        return [(name, event) for name, state in states for _, event in state.problems if event.blocking]
