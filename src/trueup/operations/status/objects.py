"""Sorts objects of any kind into the lists of `trueup status`. Pure."""

from collections.abc import Sequence
from typing import Any

from msgspec import Raw, field

from trueup.guards.policy import DELETION_POLICY, PAUSED, read_policy
from trueup.guards.settings import GuardSettings
from trueup.kube.model.objects import Api, Condition, Key, Model, Resource, Status, timestamp
from trueup.managed.pending import PendingDeletion
from trueup.managed.status import UNKNOWN_ANNOTATION, is_terminating
from trueup.operations.kind_title import kind_title

# The reasons for Reconciling that mean a failed pass. The others mean progress.
_FAILURES = frozenset(
    {"Retrying", "Error", "Forbidden", "TimedOut", "WatchSuspended", "Failed", "StillRunning"}
    | {"Throttled", "AwsUnavailable", "Busy", "AccountsNotLoaded", "WaitingForReference"}
)


class _AnyStatus(Status):
    # An author's kind may give these names another type.
    plan: Any = None
    hold: Any = None
    history: Any = None
    deletion_policy: Any = None
    deletion_policy_source: Any = None
    owner_id: Any = None
    arn: Any = None
    attributes: Any = None


class AnyKind(Resource, group="", version=""):
    # Only its references are ever read, and it may hold a secret.
    spec: Raw = field(default_factory=Raw)
    status: _AnyStatus = field(default_factory=_AnyStatus)

    def __post_init__(self) -> None:
        self.spec = self.spec.copy()  # Otherwise it keeps a whole page of a listing in memory.


Found = tuple[Api, AnyKind]


class NamedObject(Model):
    kind: str
    # Only for a managed kind.
    group: str | None = None
    namespace: str
    name: str

    @property
    def title(self) -> str:
        return f"{kind_title(self.kind, self.group)} {Key(self.namespace, self.name)}"


class TroubledObject(NamedObject):
    reason: str
    message: str
    since: str | None
    plan: list[str]
    command: str


class PausedObject(NamedObject):
    command: str


class PendingResource(NamedObject):
    """A resource that is going to be deleted. The object is the one that was deleted."""

    message: str
    # Unset once the deletion delay has begun, or the deletion itself.
    delete_at: str | None = None
    # The command that keeps it, while one can, and the command that ends its recovery window.
    command: str | None = None
    delete_now: str | None = None


class DegradedAddon(Model):
    name: str
    issues: str
    command: str


def _if_true(obj: AnyKind, type: str) -> Condition | None:
    condition = obj.status.condition(type)
    return condition if condition and condition.status == "True" else None


def _plan(obj: AnyKind) -> list[str]:
    return [str(step) for step in obj.status.plan] if isinstance(obj.status.plan, list) else []


def _is_failure(working: Condition, obj: AnyKind) -> bool:
    match obj.status.history:
        case {"failure": {"reason": working.reason}}:  # A write's, whatever its kind calls it.
            return True
    return working.reason in _FAILURES


def _is_paused(obj: AnyKind) -> bool:
    return any(c.reason == "Paused" for c in obj.status.conditions)


def _for_kubectl(api: Api, obj: AnyKind) -> str:
    scope = f" -n {obj.metadata.namespace}" if api.namespaced else ""
    return f"{api.qualified} {obj.metadata.name}{scope}"


def _troubled(api: Api, obj: AnyKind, why: Condition | None) -> TroubledObject:
    return TroubledObject(
        kind=api.kind,
        group=api.group,
        namespace=obj.metadata.namespace,
        name=obj.metadata.name,
        reason=why.reason if why else "Differs",
        message=why.message if why else "these differences are not being written",
        since=why.last_transition_time if why else None,
        plan=_plan(obj),
        command=f"kubectl describe {_for_kubectl(api, obj)}",
    )


def stalled_in(objects: Sequence[Found]) -> list[TroubledObject]:
    return [
        _troubled(api, obj, why)
        for api, obj in objects
        if (why := _if_true(obj, "Stalled") or _if_true(obj, UNKNOWN_ANNOTATION))
    ]


def drifting_in(objects: Sequence[Found]) -> list[TroubledObject]:
    """Those that differ and are not being written, or whose passes fail. A Hold shows its own plan."""
    found = []
    for api, obj in objects:
        working = _if_true(obj, "Reconciling")
        differs = _plan(obj) and not obj.status.hold and not _is_paused(obj)
        if differs or (working and _is_failure(working, obj)):
            found.append(_troubled(api, obj, _if_true(obj, "Stalled") or working))
    return found


def pending_in(objects: Sequence[Found], records: Sequence[PendingDeletion]) -> list[PendingResource]:
    """Those whose objects are terminating, and those in a recovery window."""
    found = []
    for api, obj in objects:
        why, meta = _if_true(obj, "Reconciling"), obj.metadata
        if is_terminating(meta) and not (_is_paused(obj) or _if_true(obj, "Stalled")):
            in_time = why is None or why.reason == "DeletionDelayed"
            command = f"kubectl annotate {_for_kubectl(api, obj)} {DELETION_POLICY}=retain --overwrite"
            message = why.message if why else "the operator has not seen the deletion yet"
            found.append(
                PendingResource(
                    kind=api.kind,
                    group=api.group,
                    namespace=meta.namespace,
                    name=meta.name,
                    message=message,
                    command=command if in_time else None,
                )
            )
    for record in sorted(records, key=lambda record: record.due):
        about, ready, at = record.spec.object, record.status.condition("Ready"), timestamp(record.due)
        which = f"{record.metadata.name} -n {record.metadata.namespace}"
        found.append(
            PendingResource(
                kind=about.kind,
                group=about.group,
                namespace=about.namespace,
                name=about.name,
                message=ready.message
                if ready
                else f"{record.spec.resource} is deleted at {at}, unless the object is applied again",
                delete_at=None if ready else at,
                command=None if record.status.delete_sent else f"trueup keep {which}",
                delete_now=None if ready else f"trueup delete-now {which}",
            )
        )
    return found


def paused_in(objects: Sequence[Found]) -> list[PausedObject]:
    return [_paused(api, obj) for api, obj in objects if _is_paused(obj)]


def _paused(api: Api, obj: AnyKind) -> PausedObject:
    namespace, name = obj.key
    itself = read_policy(api, obj.metadata.annotations, {}, GuardSettings()).paused_by
    target = _for_kubectl(api, obj) if itself or not namespace else f"namespace {namespace}"
    command = f"kubectl annotate {target} {PAUSED}-"
    return PausedObject(kind=api.kind, group=api.group, namespace=namespace, name=name, command=command)


def degraded_in(objects: Sequence[Found], known: Sequence[DegradedAddon]) -> list[DegradedAddon]:
    """Addon objects, which may be another cluster's, less those already `known` by name and issues."""
    return [
        DegradedAddon(
            name=str(obj.key), issues=why.message, command=f"kubectl describe {_for_kubectl(api, obj)}"
        )
        for api, obj in objects
        if api.kind == "Addon"
        and (why := _if_true(obj, "Degraded"))
        and not any((one.name, one.issues) == (obj.metadata.name, why.message) for one in known)
    ]
