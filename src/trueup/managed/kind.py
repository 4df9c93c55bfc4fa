"""What a managed kind supplies. The framework owns order, finalizers, conditions and guards.

A kind needs `observe`, `create`, `update` and `delete`. Its other hooks are optional, and of three sorts:
pure ones that judge, live checks that only read, and `mark_owner`, which writes.
"""

import abc
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Generic, Literal, NamedTuple

from trueup.guards.changes import Change
from trueup.guards.policy import Annotation
from trueup.kube.model.objects import Key, Model, R, Resource
from trueup.managed import updates
from trueup.managed.ownership.tags import Owner
from trueup.managed.planning.diff import Plan, S, identity_parts, make_plan
from trueup.managed.references.syntax import UNKNOWN, filled_in, has_reference
from trueup.managed.updates import Started
from trueup.runtime.context import Context
from trueup.runtime.outcomes import PermanentError, Requeue


@dataclass(frozen=True)
class Repair:
    """A write that no difference from the spec calls for, such as a new password.

    `verify` returns it, or an observation carries it. The loop breaker counts it under `change`, which
    is shown to people and so must hold no secret.
    """

    change: Change
    apply: Callable[[], Awaitable[Started | None]]
    # Labels the metric, and names the Event of a failure.
    action: str = "update"


@dataclass(frozen=True)
class Observation(Generic[S]):
    """A resource as it is, in the shape of the spec."""

    state: S
    owner: Owner | None
    _: KW_ONLY
    # Nothing is planned while it is `busy` or `deleting`. `detail` is the system's own word for that.
    phase: Literal["available", "busy", "deleting"] = "available"
    detail: str = ""
    # Tells this resource from an earlier one of the same name, such as by its creation time.
    incarnation: str = ""
    # Whatever else `observe` learned. The other hooks find it here or in the plan, and keep no state.
    details: Any = None
    # While it is not available: a write without which nothing more can be learned. `observe` never writes.
    repair: Repair | None = None


@dataclass(frozen=True)
class Objection:
    """Why some changes must wait. Changes to other fields go ahead, unless `fields` is empty."""

    reason: str
    message: str
    _: KW_ONLY
    fields: Sequence[str] = ()
    # Whether approving a Hold overrides it.
    approvable: bool = True


class ShownCondition(NamedTuple):
    """A condition that follows from an observation. `holds` is None for Unknown."""

    type: str
    holds: bool | None
    reason: str
    message: str = ""
    # The reason and message of a Warning Event, for when the condition is news.
    warning: tuple[str, str] | None = None


def resolved_spec(obj: Any) -> Any:
    """An object's spec, with the values that its references last had."""
    return filled_in(obj, obj.status.references)


def is_name_open(spec: Model) -> bool:
    """Whether the resource's name still waits for a reference."""
    return any(has_reference(part) or UNKNOWN in part for part in identity_parts(spec))


def unnamed(key: Key) -> str:
    """Stands in for the name of an object's resource."""
    return f"for {key}"


class ManagedKind(abc.ABC, Generic[R, S]):
    """Reads and writes the external resource of one object. An instance lasts for one pass.

    The resource's `spec` is an S, and its `status` a ManagedStatus.
    """

    resource: ClassVar[type[Resource]]
    # How often one change is written before the loop breaker stops it.
    max_writes: ClassVar[int] = 3
    # It can grant more than a tenant has, so it is acted on only in trusted namespaces.
    privileged: ClassVar[bool] = False
    # It holds data: deletion waits longer, the brake is tighter, and one that vanishes is reported as lost.
    stateful: ClassVar[bool] = False
    # `connect` may set it, to allow adoption outside the trusted namespaces.
    adoption_allowed = False
    # `connect` may set them: the values of references such as `$(AWS::Region)`.
    constants: Mapping[str, str] = {}

    def __init__(self, obj: R) -> None:
        self.obj = obj
        self.spec: S = resolved_spec(obj)

    @classmethod
    def identity_of(cls, obj: R) -> str:
        """The name of the object's resource. While that is not known, it names the object."""
        spec = resolved_spec(obj)
        return unnamed(obj.key) if obj.api.referable and is_name_open(spec) else cls.identity(spec)

    @classmethod
    def identities_of(cls, obj: R) -> set[str]:
        """All the names by which another object could mean the same resource."""
        return {cls.identity_of(obj)}

    @classmethod
    def attributes(cls, obj: R) -> Mapping[str, str]:
        """What other objects can refer to. One that has no value yet is empty."""
        return {}

    @classmethod
    def identity(cls, spec: S) -> str:
        """The resource's name. Two specs with the same identity mean the same resource."""
        return "/".join(identity_parts(spec))

    @classmethod
    def location(cls, obj: R) -> str | None:
        """Where the resource is, if one name can exist in several places. None means anywhere."""
        return None

    @classmethod
    def essential_role(cls, obj: R) -> str | None:
        """What this object provides that must not run out. Deleting the last to provide it needs approval."""
        return None

    @classmethod
    def aliases(cls, annotations: Mapping[str, str], *, on_namespace: bool) -> Mapping[str, Annotation]:
        """Another controller's annotations, by the trueup key that each stands for, with trueup's values."""
        return {}

    async def connect(self, ctx: Context) -> None:
        """Picks clients and credentials. It runs before anything else that needs the external system."""

    @abc.abstractmethod
    async def observe(self) -> Observation[S] | None:
        """None only if the resource certainly does not exist. A failed or partial read must raise."""

    async def follow_update(self, record: Any) -> None:
        """Fills in an UpdateRecord's outcome. A kind whose writes return `Started` needs it."""
        raise NotImplementedError

    def desired(self, observed: Observation[S] | None) -> S:
        """The spec as it is planned. Override it to unset fields that do not apply."""
        return self.spec

    def make_plan(self, observed: Observation[S] | None, withheld: Collection[str] = ()) -> Plan[S]:
        """Compares as the spec's markers say. A kind whose fields have none can do that itself."""
        state, details = (observed.state, observed.details) if observed else (None, None)
        made = self.obj.status.members or {}  # type: ignore[attr-defined]
        return make_plan(self.desired(observed), state, made, withheld, details)

    def show(self, observed: Observation[S] | None) -> Sequence[ShownCondition] | None:
        """Copies what the resource reports into `self.obj.status`, and returns any conditions."""
        return None

    def objections(self, plan: Plan[S]) -> Sequence[Objection]:
        """What must wait, judged from the plan alone. `trueup plan` shows these too.

        Before a replacement it is also asked about the create, and nothing is deleted if it refuses that.
        """
        return ()

    async def check(self, plan: Plan[S], ctx: Context) -> Sequence[Objection]:
        """The live check before a write. Raise to refuse the plan, or return what must wait for now."""
        return ()

    async def check_delete(self, observed: Observation[S], ctx: Context) -> Sequence[Objection]:
        """The live check before the resource of a deleted object is deleted. Return why that must wait."""
        return ()

    @abc.abstractmethod
    async def create(self, plan: Plan[S], owner: Owner, ctx: Context) -> None:
        """Creates it, marked with `owner` in the same call. What is left over comes as an update."""

    @abc.abstractmethod
    async def update(self, plan: Plan[S], ctx: Context) -> Started | None: ...

    @abc.abstractmethod
    async def delete(self, observed: Observation[S], ctx: Context) -> None: ...

    async def mark_owner(self, observed: Observation[S], owner: Owner, ctx: Context) -> None:
        """Marks the resource with `owner` and changes nothing else. Adoption needs this, or `claim`."""
        await self.claim(owner, ctx)

    async def claim(self, owner: Owner, ctx: Context) -> None:
        """Like `mark_owner`, for a kind that does not need the observation."""
        raise PermanentError(f"{self.obj.api.kind} does not support adoption", reason="AdoptionNotAllowed")

    async def verify(self, observed: Observation[S], ctx: Context) -> Requeue | Repair | None:
        """The check after: runs when nothing differs. Raise or call `ctx.reconciling` to withhold Ready."""
        return None

    async def while_stalled(self, observed: Observation[S], ctx: Context) -> Repair | None:
        """The part of `verify` that must not wait for a change that is held or refused."""
        return None


Kind = type[ManagedKind[Any, Any]]


async def read_resource(kind: ManagedKind[Any, S]) -> Observation[S] | None:
    """The kind's observation, which is busy for as long as an update that trueup started is under way."""
    started = updates.records(kind.obj.status).values()
    # They are read first, so that the resource is never older than the news that one ended.
    for record in started:
        if record.state in ("InProgress", "Unknown"):
            await kind.follow_update(record)
    observed = await kind.observe()
    running = next((record for record in started if record.state == "InProgress"), None)
    if observed is None or observed.phase == "deleting" or running is None:
        return observed
    return replace(observed, phase="busy", detail=f"UPDATING (update {running.id})")
