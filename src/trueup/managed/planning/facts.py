"""Everything that a decision about one object rests on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal

from trueup.guards import loop_breaker
from trueup.guards.changes import Change
from trueup.guards.holds import HeldChange, Hold
from trueup.guards.policy import Policy
from trueup.guards.settings import GuardSettings
from trueup.kube.model.objects import Key
from trueup.managed.kind import ManagedKind, Objection, Observation, Repair
from trueup.managed.ownership.state import OwnershipState, ownership_state
from trueup.managed.ownership.tags import Owner
from trueup.managed.planning.diff import Plan, S
from trueup.managed.references.resolution import Referrer
from trueup.managed.status import ManagedStatus

# `wait` means that the other deletions are not all known yet. With a Hold, the deletion waits in it.
BrakeAnswer = Literal["go", "wait", "rejected", "target held"] | Hold

# To the loop breaker, a create or a delete is one change whatever its fields.
EXISTENCE = Change("(existence)", "absent", "present")
ABSENCE = Change("(existence)", "present", "absent")


def is_delete_sent(history: loop_breaker.History | None) -> bool:
    """For a deleted object. Its other writes, which are repairs, delete nothing."""
    return history is not None and any(each.writes for each in history.fields if each.field == ABSENCE.path)


@dataclass(frozen=True)
class Claims:
    """Signs that a deleted object's resource is still wanted."""

    crd_is_deleted: bool = False
    # A live object that names the same resource, and may have it.
    duplicate: Key | None = None
    # One that names it from a namespace that has no claim to it. It keeps nothing.
    foreign_duplicate: Key | None = None


@dataclass(frozen=True, kw_only=True)
class Facts(Generic[S]):
    # It holds the object. A decision calls only its pure hooks.
    kind: ManagedKind[Any, S]
    owner: Owner
    policy: Policy
    settings: GuardSettings
    resync: float
    # When the resource was read. A slow read shows it as it was when the read began.
    now: float
    # The loop breaker's history, as the status had it when the pass began.
    history: loop_breaker.History | None = None
    operator_namespace: str = ""
    # Whether the object's namespace is the operator's own, or a trusted one.
    trusted: bool = True
    namespace_is_readable: bool = True
    # Whether --brake-exempt-namespaces selects it.
    exempt: bool = False
    # The ids of the changes that a person rejected.
    rejected: frozenset[str] = frozenset()
    # The ids of the rejections that `rejected` takes into account.
    heard: frozenset[str] = frozenset()
    # Another install keeps this object's status.
    is_outranked: bool = False

    # The rest costs a request, so it is unset until a decision asks for it with `Read`.
    is_observed: bool = False
    observed: Observation[S] | None = None
    # What the kind's live check objects to.
    checks: Sequence[Objection] | None = None
    # The objects that refer to this one. They are read with the check before a delete or a replacement.
    referrers: Sequence[Referrer] = ()
    claims: Claims | None = None
    # How much of the deletion delay is left. It does not begin before all deletions can be seen.
    delay_left: float | None = None
    brake: BrakeAnswer | None = None
    # The policy, the claims and the rejections were read again, after everything that takes time.
    confirmed: bool = False
    # The Hold that `Ask` called for is approved.
    approved: bool = False
    # What `Verify` found to need a write.
    repair: Repair | None = None

    @property
    def name(self) -> str:
        return f"{self.kind.obj.api.kind} {self.kind.identity_of(self.kind.obj)}"

    @property
    def status(self) -> ManagedStatus:
        status: ManagedStatus = self.kind.obj.status
        return status

    @property
    def is_deleted(self) -> bool:
        return self.kind.obj.metadata.deletion_timestamp is not None

    @property
    def only_looks(self) -> bool:
        return self.policy.read_only or self.settings.dry_run

    @property
    def ownership(self) -> OwnershipState:
        adoption, stateful = self.policy.adoption, self.kind.stateful
        return ownership_state(self.owner, self.observed, adoption, self.status, stateful=stateful)

    @property
    def is_anothers(self) -> bool:
        """Whether the resource exists and is not this object's."""
        return self.observed is not None and self.ownership is not OwnershipState.OURS

    @property
    def may_adopt(self) -> bool:
        named = self.kind.obj.metadata.namespace in self.settings.adoption_namespaces
        return self.trusted or named or self.kind.adoption_allowed

    @property
    def limits(self) -> loop_breaker.Limits:
        return loop_breaker.Limits(self.kind.max_writes, self.settings.settle_time, self.resync)

    def is_rejected(self, change: HeldChange) -> bool:
        return not self.rejected.isdisjoint((change.id, change.line_id))

    def current_history(self) -> loop_breaker.History:
        generation = self.kind.obj.metadata.generation
        return loop_breaker.for_generation(self.history, generation, self.now, self.limits)

    def plan(self, withheld: Sequence[str] = ()) -> Plan[S]:
        return self.kind.make_plan(self.observed, withheld)

    def poll(self, elapsed: float | None = None) -> float:
        """When to read again: soon after a write, and less often as time passes."""
        interval = self.settings.poll_interval
        return interval if elapsed is None else min(interval, max(interval / 25, elapsed / 2))
