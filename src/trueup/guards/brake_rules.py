"""When deletions amount to a burst that needs approval, and what the brake remembers of them. Pure.

A deletion that is asked for is `counted` and goes ahead, or it is `held`. A person turns `held` into
`rejected`, or into `approved`, which becomes `cleared` once it is counted.
"""

import dataclasses
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from msgspec import field

from trueup.durations import format_duration
from trueup.guards.holds import HeldChange, Hold, namespace_of
from trueup.guards.settings import GuardSettings
from trueup.kube.model.builtin import ObjectReference
from trueup.kube.model.objects import Model, epoch_seconds, timestamp

DeletionState = Literal["counted", "held", "approved", "cleared", "rejected"]
# The scope of what release 0.1.0 stored, until the deletion is seen again.
_UNPLACED = ""
_MOST_HEARD = 50


@dataclass(frozen=True, kw_only=True)
class Deletion:
    """A resource that nothing wants any more. `change.id` is its identity, whatever it holds."""

    change: HeldChange
    kind: str
    # Where one has to look to see that it is gone: a kind's namespace, or a zone.
    scope: str
    about: ObjectReference | None = None
    # Why it needs approval even on its own.
    cause: str | None = None
    # That cause is a sign of a wider mistake, so the whole burst waits with it.
    holds_others: bool = False
    # It is neither counted nor newly held. What was decided about it earlier still stands.
    exempt: bool = False
    # The delete has been sent, so it is too late to hold it.
    under_way: bool = False

    @property
    def exact_id(self) -> str:
        """Leave to delete covers only what was judged. A hold or a rejection covers the identity."""
        return self.change.id + (self.change.content or "")

    @property
    def key(self) -> tuple[str, str]:
        return self.scope, self.exact_id

    @property
    def namespace(self) -> str:
        """The tenant that declared it. Empty if that is unknown."""
        return self.about.namespace if self.about else namespace_of(self.change.source)


class StartedDeletions(Model):
    kind: str
    at: str
    count: int = 1
    population: Annotated[int, "How many of the kind there were at that time."] = 0
    namespace: str = ""


class Ledger(Model, omit_defaults=True):
    """What the brake must remember across a restart, for one group of kinds."""

    started: list[StartedDeletions] = field(default_factory=list)
    states: Annotated[dict[str, dict[str, DeletionState]], "By scope and id."] = field(default_factory=dict)
    cause: str = ""
    apart: Annotated[dict[str, str], "The namespaces that have their own Hold, and why."] = field(
        default_factory=dict
    )
    must_hold: Annotated[dict[str, str], "The shards that have a part of a held burst, and why."] = field(
        default_factory=dict
    )
    heard: Annotated[list[str], "With shards, the last Holds whose rejections were taken."] = field(
        default_factory=list
    )
    # Release 0.1.0's spelling, by object UID. It is read, and never written.
    begun: dict[str, StartedDeletions] = field(default_factory=dict)
    verdicts: dict[str, DeletionState] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.started += self.begun.values()
        begun: dict[str, DeletionState] = dict.fromkeys(self.begun, "counted")
        begun |= {uid: "cleared" for uid in begun if self.verdicts.get(uid) == "approved"}
        self.remember_unplaced(
            begun | {uid: state for uid, state in self.verdicts.items() if begun.get(uid) != "cleared"}
        )
        self.begun, self.verdicts = {}, {}

    def remember_unplaced(self, states: Mapping[str, DeletionState]) -> None:
        """Takes states by an id, or by a `line_id`, whose scope is not known."""
        if states:
            self.states[_UNPLACED] = {**states, **self.states.get(_UNPLACED, {})}

    def note_started(self, kind: str, at: str, count: int, population: int = 0, namespace: str = "") -> None:
        self.started.append(
            StartedDeletions(kind=kind, at=at, count=count, population=population, namespace=namespace)
        )

    def copy(self) -> "Ledger":
        states = {scope: dict(states) for scope, states in self.states.items()}
        return Ledger(
            started=list(self.started),
            states=states,
            cause=self.cause,
            apart=dict(self.apart),
            must_hold=dict(self.must_hold),
            heard=list(self.heard),
        )

    def party_of(self, deletion: Deletion) -> str:
        """Held deletions of one party share a Hold. It is a namespace, or empty for all the others."""
        return deletion.namespace if deletion.namespace in self.apart else ""

    def cause_of(self, party: str) -> str:
        return self.apart.get(party, self.cause)

    def state_of(self, deletion: Deletion) -> DeletionState | None:
        states = self.states.get(deletion.scope, {})
        of_identity = states.get(deletion.change.id)
        return of_identity if of_identity == "rejected" else states.get(deletion.exact_id, of_identity)

    def may_go(self, deletion: Deletion) -> bool:
        return self.state_of(deletion) in ("counted", "cleared")

    def uncounted(self, deletions: Iterable[Deletion]) -> list[Deletion]:
        """Those that add to a burst, beyond what `started` has."""
        settled = ("counted", "cleared", "rejected")
        return [each for each in deletions if not each.exempt and self.state_of(each) not in settled]

    def put(self, deletion: Deletion, state: DeletionState) -> None:
        states = self.states.setdefault(deletion.scope, {})
        states.pop(deletion.exact_id, None)
        states[deletion.change.id if state in ("held", "rejected") else deletion.exact_id] = state

    def held_ids(self, within: Callable[[str], bool] = lambda scope: True) -> set[str]:
        placed = (states for scope, states in self.states.items() if scope != _UNPLACED and within(scope))
        return {id for states in placed for id, state in states.items() if state == "held"}


def place(ledger: Ledger, deletions: Sequence[Deletion]) -> None:
    """Gives each deletion the state that was stored for it without a scope."""
    for deletion in deletions if (unplaced := ledger.states.get(_UNPLACED)) else ():
        for id in (deletion.change.id, deletion.change.line_id):
            if unplaced and (state := unplaced.pop(id, None)):
                ledger.put(deletion, state)


def approve(ledger: Ledger, approved: Sequence[Deletion], deletions: Sequence[Deletion]) -> None:
    for deletion in approved:
        ledger.put(deletion, "approved")
    still_held = {(each.scope, each.change.id) for each in deletions if ledger.state_of(each) == "held"}
    for scope, id in {(each.scope, each.change.id) for each in approved} - still_held:
        if ledger.states[scope].get(id) == "held":
            del ledger.states[scope][id]


def take_decision(ledger: Ledger, hold: Hold, deletions: Sequence[Deletion]) -> bool:
    """An approval covers exactly what its Hold shows. A rejection covers those resources, as they may be.

    It says whether the Hold is used up. What a partial decision leaves out stays held, and gets a new Hold.
    """
    return sum(_take_whole(ledger, part, deletions) for part in hold.parts()) > 0


def _take_whole(ledger: Ledger, hold: Hold, deletions: Sequence[Deletion]) -> bool:
    uids = {about.uid for about in hold.spec.objects}
    if hold.decision == "approved":
        lines, held = set(hold.spec.plan), (each for each in deletions if ledger.state_of(each) == "held")
        listed = [
            each for each in held if str(each.change) in lines and (not each.about or each.about.uid in uids)
        ]
        approve(ledger, listed, deletions)
        return bool(listed)
    if hold.decision == "rejected":
        ids = hold.held_ids | uids
        for each in deletions:
            if not ids.isdisjoint((each.change.id, each.change.line_id)) and not each.under_way:
                ledger.put(each, "rejected")
        # Also those that this process does not see, as after a restart with narrower flags.
        for states in ledger.states.values():
            states.update((id, "rejected") for id in ids & states.keys() if states[id] == "held")
        if not (hold.spec.changes or uids):
            ledger.remember_unplaced(
                dict.fromkeys(ids - {each.change.line_id for each in deletions}, "rejected")
            )
    return hold.decision == "rejected"


def keep_for_others(ledger: Ledger, hold: Hold) -> None:
    """If the ledger was lost, a rejection may be about deletions that only another replica sees."""
    rejected = {id for part in hold.parts() if part.decision == "rejected" for id in part.held_ids}
    # A Hold may be seen again after its rejection has ended.
    if rejected and hold.metadata.uid not in ledger.heard:
        ledger.heard = [*ledger.heard[-_MOST_HEARD:], hold.metadata.uid]
        ledger.remember_unplaced(dict.fromkeys(rejected.difference(*ledger.states.values()), "rejected"))


def forget(ledger: Ledger, asked: Collection[str], has_ended: Callable[[str, str], bool]) -> None:
    """Drops leave to delete as soon as its id is no longer `asked` for, since that only means asking again.

    A hold or a rejection stays until `has_ended(scope, id)`: the resource is seen to be gone, or is declared
    again. Not seeing it, as with other flags, ends nothing.
    """

    def stays(scope: str, id: str, state: DeletionState) -> bool:
        refused = state in ("held", "rejected")
        return id in asked or (refused and (scope == _UNPLACED or not has_ended(scope, id)))

    kept = {
        scope: {id: state for id, state in states.items() if stays(scope, id, state)}
        for scope, states in ledger.states.items()
    }
    ledger.states = {scope: states for scope, states in kept.items() if states}


@dataclass(frozen=True, kw_only=True)
class Burst:
    """Every deletion that is asked for now in one group of kinds, and what would be left."""

    deletions: Sequence[Deletion]
    # The resources that are still wanted, by kind.
    survivors: Mapping[str, int]
    stateful: bool = False
    # What the kinds are called in the plural, after the kind's name.
    noun: str = "objects"
    # What the kinds are called together, if losing all of them counts as losing all of one.
    whole: str | None = None
    # By kind, the uncounted deletions that other replicas judge. Theirs are among the survivors too.
    elsewhere: Mapping[str, int] = dataclasses.field(default_factory=dict)
    # The names of all shards, of those that other replicas hold, and of those that have such deletions.
    shards: Collection[str] = ()
    foreign_shards: Collection[str] = ()
    deleting_shards: Collection[str] = ()
    # False while some scope cannot be read, so that more deletions may yet show.
    is_whole: bool = True

    def populations(self) -> Counter[str]:
        going = Counter(each.kind for each in self.deletions if not each.exempt)
        return Counter(self.survivors) + Counter(self.elsewhere) + going


def start(ledger: Ledger, burst: Burst, due: Sequence[Deletion], now: float, settings: GuardSettings) -> None:
    """Counts the `due` deletions that may go ahead, or holds the whole burst."""
    ledger.started = [each for each in ledger.started if now - epoch_seconds(each.at) < settings.brake_window]
    _rejoin(ledger, burst)
    if (told := _told_to_hold(ledger, burst)) or any(not each.exempt for each in due):
        _hold(ledger, burst, settings, told)
    states = [(each, ledger.state_of(each)) for each in due]
    going = [each for each, state in states if state == "approved" or (state is None and not each.exempt)]
    for deletion in going:
        ledger.put(deletion, "cleared" if ledger.state_of(deletion) else "counted")
    populations = burst.populations()
    for (kind, namespace), count in Counter((each.kind, each.namespace) for each in going).items():
        ledger.note_started(kind, timestamp(now), count, populations[kind], namespace)


def _told_to_hold(ledger: Ledger, burst: Burst) -> str | None:
    """Why another shard has held its part. Once that is rejected, the count would let ours go."""
    for former in [name for name in ledger.must_hold if burst.shards and name not in burst.shards]:
        ledger.must_hold |= dict.fromkeys(burst.shards, ledger.must_hold.pop(former))
    own = {name: cause for name, cause in ledger.must_hold.items() if name not in burst.foreign_shards}
    for name in own if burst.is_whole else ():
        del ledger.must_hold[name]
    return next(iter(own.values()), None)


def _hold(ledger: Ledger, burst: Burst, settings: GuardSettings, told: str | None) -> None:
    """The count over all namespaces says what waits. A namespace's own count says only in which Hold."""
    undecided, cause = _undecided(ledger, burst), _cause_to_trip(ledger, burst, settings)
    if cause:
        ledger.must_hold |= dict.fromkeys(burst.deleting_shards, cause)
    cause = cause or told
    for namespace in {each.namespace for each in undecided if cause} - {""}:
        if its_own := _cause_to_trip(*_alone(namespace, ledger, burst), settings):
            ledger.apart[namespace] = its_own
    is_shared = any(ledger.state_of(each) == "held" and not ledger.party_of(each) for each in burst.deletions)
    waiting = [each for each in undecided if cause or each.cause]
    for deletion in sorted(waiting, key=lambda each: not ledger.party_of(each)):
        if not ledger.party_of(deletion):
            others = ", counting other namespaces" if cause and ledger.apart else ""
            ledger.cause = f"{cause or deletion.cause}{others}"
        elif not is_shared:
            ledger.cause = cause or deletion.cause or ""
        ledger.put(deletion, "held")


def _alone(namespace: str, ledger: Ledger, burst: Burst) -> tuple[Ledger, Burst]:
    """As if no other namespace had deleted anything."""
    others = Counter(each.kind for each in burst.deletions if each.namespace != namespace and not each.exempt)
    others += Counter(burst.elsewhere)
    deletions = [each for each in burst.deletions if each.namespace == namespace]
    return (
        Ledger(
            started=[each for each in ledger.started if each.namespace == namespace], states=ledger.states
        ),
        replace(burst, deletions=deletions, survivors=Counter(burst.survivors) + others, elsewhere={}),
    )


def _rejoin(ledger: Ledger, burst: Burst) -> None:
    """A namespace has its own Hold until none of its deletions waits. One that is out of sight may."""
    if ledger.apart:
        held = [each for each in burst.deletions if ledger.state_of(each) == "held"]
        if ledger.held_ids() <= {each.change.id for each in held}:
            waiting = {each.namespace for each in held}
            ledger.apart = {name: cause for name, cause in ledger.apart.items() if name in waiting}


def _undecided(ledger: Ledger, burst: Burst) -> list[Deletion]:
    """One that was counted can still be held, for as long as its delete has not gone through."""
    open = (each for each in burst.deletions if not (each.exempt or each.under_way))
    return [each for each in open if ledger.state_of(each) in (None, "counted")]


def _cause_to_trip(ledger: Ledger, burst: Burst, settings: GuardSettings) -> str | None:
    """Why all the undecided deletions must wait, or None. All of `ledger.started` counts as recent."""
    if not (undecided := _undecided(ledger, burst)):
        return None
    if cause := next((each.cause for each in undecided if each.cause and each.holds_others), None):
        return cause
    deleted = Counter(each.kind for each in ledger.uncounted(burst.deletions)) + Counter(burst.elsewhere)
    peaks = burst.populations()
    for earlier in ledger.started:
        deleted[earlier.kind] += earlier.count
        peaks[earlier.kind] = max(peaks[earlier.kind], earlier.population)
    count, within = deleted.total(), f"are deleted within {format_duration(settings.brake_window)}"
    total = count + sum(burst.survivors.values())
    if burst.stateful and count > settings.brake_stateful:
        return f"{count} resources that hold data {within}"
    if not burst.stateful and count > settings.brake_count and count * 100 > total * settings.brake_percent:
        return f"{count} of {total} {' or '.join(sorted(deleted))} {burst.noun} {within}"
    for kind, count in deleted.items():
        # Resources that came and went one after another were never "all of 3".
        if not burst.survivors.get(kind) and min(count, peaks[kind]) >= settings.brake_all:
            return f"all {count} {kind} {burst.noun} {within}"
    if burst.whole and total == deleted.total() and min(total, peaks.total()) >= settings.brake_all:
        return f"all {total} {burst.whole} {burst.noun} {within}"
    return None
