"""What the brake is shown of deleted objects, by the operator and by `trueup plan` alike. Pure."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

from trueup.guards.brake_rules import Burst, Deletion
from trueup.guards.holds import HeldChange, source_of
from trueup.kube.model.builtin import reference_to
from trueup.kube.model.decoding import Unreadable
from trueup.managed.kind import Kind
from trueup.managed.planning.decide import deletes_resource
from trueup.managed.planning.facts import Facts, is_delete_sent
from trueup.managed.status import Nomination

# In a scope, it stands for the namespace of an object that only a PendingDeletion remembers.
EXPIRED = "(expired)"


def group_of(kind: Kind) -> str:
    """Kinds that hold data are counted together."""
    return "stateful" if kind.stateful else kind.resource.api.qualified


def _title(kind: Kind, served: Collection[Kind]) -> str:
    api = kind.resource.api
    is_shared = any(other is not kind and other.resource.api.kind == api.kind for other in served)
    return f"{api.kind}.{api.group}" if is_shared else api.kind


def _last_of(role: str) -> str:
    return f"this removes the last {role}"


def nomination_of(facts: Facts[Any]) -> Nomination:
    """Whether a deleted object takes its resource along. It is empty if not."""
    return as_if_deleting(facts) if deletes_resource(facts) else Nomination()


def as_if_deleting(facts: Facts[Any]) -> Nomination:
    status, kind = facts.status, facts.kind
    role = kind.essential_role(kind.obj) if status.ownership == "owned" else None
    is_going = facts.observed is not None and facts.observed.phase == "deleting"
    return Nomination(
        resource=facts.name,
        cause=status.needs_approval or (role and _last_of(role)),
        holds_others=not status.needs_approval,
        exempt=facts.exempt and not status.needs_approval,
        under_way=is_going or is_delete_sent(facts.current_history()),
    )


def deletion_of(kind: Kind, obj: Any, nomination: Nomination, served: Collection[Kind]) -> Deletion | None:
    if nomination.resource is None:
        return None
    namespace = EXPIRED if obj.status.recovery_window_ended else obj.metadata.namespace
    return Deletion(
        change=HeldChange(
            id=obj.metadata.uid,
            action="delete",
            reason="MassDeletion",
            resource=nomination.resource,
            object=str(obj.key),
            source=source_of(_title(kind, served), obj.key),
        ),
        kind=_title(kind, served),
        scope=f"{obj.api.qualified}/{namespace}",
        about=reference_to(obj),
        cause=nomination.cause,
        holds_others=nomination.holds_others,
        exempt=nomination.exempt,
        under_way=nomination.under_way,
    )


def burst_of(
    deletions: Iterable[Deletion], objects: Mapping[Kind, Iterable[Any]], served: Collection[Kind]
) -> Burst:
    """`objects` has one group of kinds. A survivor that is Ready in a role dispels the alarm about it."""
    survivors, dispelled = Counter[str](), set[str]()
    for kind, its_own in objects.items():
        title = _title(kind, served)
        for obj in its_own:
            if (
                isinstance(obj, Unreadable)
                or obj.metadata.deletion_timestamp
                or obj.status.ownership != "owned"
            ):
                continue
            survivors[title] += 1
            ready = obj.status.condition("Ready")
            if ready and ready.status == "True" and (role := kind.essential_role(obj)):
                dispelled.add(_last_of(role))
    return Burst(
        deletions=[replace(each, cause=None) if each.cause in dispelled else each for each in deletions],
        survivors=survivors,
        stateful=any(kind.stateful for kind in objects),
    )
