"""What the framework keeps on a managed object."""

from typing import Annotated, Literal

from trueup.guards.loop_breaker import History
from trueup.kube.model.objects import Metadata, Model, Status

FINALIZER = "trueup.dev/managed"
# A condition that is there only while it holds.
UNKNOWN_ANNOTATION = "UnknownAnnotation"


class Nomination(Model, omit_defaults=True):
    """What a deleted object tells the brake. With --shards, that may run on another replica."""

    resource: Annotated[str | None, "What goes with the object. Unset if nothing does."] = None
    cause: Annotated[str | None, "Why that needs approval even on its own."] = None
    holds_others: bool = False
    exempt: bool = False
    under_way: bool = False
    asks: Annotated[list[str] | None, "The UIDs of the objects whose deletion it waits to have judged."] = (
        None
    )


class ManagedStatus(Status):
    """The status of a managed kind. Subclass it to add what the resource reports."""

    deletion_policy: Annotated[
        str | None, "In force now: delete, retain, or unknown, which deletes nothing."
    ] = None
    deletion_policy_source: Annotated[str | None, "Where the deletion policy came from."] = None
    ownership: Annotated[
        Literal["owned", "taken"] | None, "Whether the resource is, or was, this object's."
    ] = None
    owner_id: Annotated[str | None, "The install under which it was owned."] = None
    existed: Annotated[bool | None, "The resource may hold data, so its absence is a loss."] = None
    hold: Annotated[str | None, "The Hold, in the operator's namespace, that this object waits for."] = None
    plan: Annotated[list[str] | None, "Differences that are not being written."] = None
    members: Annotated[
        dict[str, list[str]] | None, "Grants and tags that trueup made, and revokes when they leave the spec."
    ] = None
    rejected: Annotated[
        dict[str, int] | None,
        "The ids of the changes that a person rejected, and the generation at the time.",
    ] = None
    replacing: Annotated[int | None, "The generation whose approved replacement is under way."] = None
    deletion_seen: Annotated[bool | None, "The operator saw the deletion while the CRD was in place."] = None
    needs_approval: Annotated[
        str | None, "Why the deletion waits in a Hold, whatever the brake's limits."
    ] = None
    recovery_window_ended: Annotated[bool | None, "Set only in a PendingDeletion's copy of the object."] = (
        None
    )
    references: Annotated[dict[str, str] | None, "The value that each reference last had."] = None
    referred_from: Annotated[
        list[str] | None, "The kinds and namespaces of the objects that refer to it."
    ] = None
    kept_for: Annotated[str | None, "A resource that refers to it, and whose deletion was rejected."] = None
    nomination: Annotated[Nomination | None, "With --shards, what a deleted object tells the brake."] = None
    history: History | None = None


def is_terminating(meta: Metadata) -> bool:
    """Whether the object is deleted, and waits for the operator to let it go."""
    return meta.deletion_timestamp is not None and FINALIZER in meta.finalizers
