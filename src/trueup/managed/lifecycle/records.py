"""Makes and withdraws the PendingDeletion of an object's resource."""

import contextlib
import itertools
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import msgspec

from trueup.digests import digest
from trueup.durations import format_duration
from trueup.guards.holds import object_name
from trueup.guards.namespaces import read_namespace
from trueup.kube.errors import AlreadyExists
from trueup.kube.model.builtin import reference_to
from trueup.kube.model.objects import LAST_APPLIED, Metadata, Resource, timestamp, to_manifest
from trueup.managed.kind import Kind, ManagedKind, resolved_spec
from trueup.managed.ownership.state import OwnershipState
from trueup.managed.pending import PendingDeletion, PendingDeletionSpec
from trueup.managed.planning.facts import Facts
from trueup.managed.status import ManagedStatus
from trueup.runtime.context import Context, ControllerContext
from trueup.runtime.outcomes import PermanentError, StaleCacheError


def deleted_object(record: PendingDeletion, kind: type[ManagedKind[Any, Any]]) -> Resource:
    """The object as it was deleted, with the status that it has got since and the record's annotations."""
    manifest = msgspec.json.decode(record.spec.manifest, type=dict[str, Any])
    if record.status.object_status:
        manifest["status"] = msgspec.json.decode(record.status.object_status)
    obj = msgspec.convert(manifest, kind.resource)
    obj.metadata.annotations |= record.metadata.annotations
    if record.status.recorded_as != record.metadata.uid:
        # Someone may have kept the resource after the backup was made.
        obj.status.needs_approval = "a PendingDeletion was restored from a backup"  # type: ignore[attr-defined]
    return obj


def deleted_objects(records: Iterable[object], kinds: Collection[Kind]) -> Iterator[Resource]:
    """Those that can still be taken back. A database among them needs its key and its subnet group."""
    for record, kind in itertools.product(records, kinds):
        if isinstance(record, PendingDeletion) and record.spec.object.is_of(kind.resource.api):
            with contextlib.suppress(msgspec.DecodeError):
                yield deleted_object(record, kind)


def _as_stored(namespace: Metadata) -> str:
    annotations = {key: value for key, value in namespace.annotations.items() if key != LAST_APPLIED}
    return msgspec.json.encode(
        Metadata(labels=namespace.labels, annotations=annotations), order="sorted"
    ).decode()


async def note_namespaces(ctx: ControllerContext) -> None:
    """Keeps each record's copy of its Namespace current, since that may be deleted before the window ends."""
    cache, live = ctx.cache(PendingDeletion), dict[str, Metadata | None]()
    for record in map(cache.peek, cache.keys()):
        if not isinstance(record, PendingDeletion) or record.spec.owner_id != ctx.owner_id:
            continue
        if (name := record.spec.object.namespace) not in live:
            live[name] = await read_namespace(ctx, name)
        # One that is gone has no UID.
        if (found := live[name]) and found.uid and (text := _as_stored(found)) != record.last_namespace:
            await ctx.client.patch(record, {"status": {"namespaceMetadata": text}}, status=True)


async def defer(facts: Facts[Any], ctx: Context) -> None:
    """Records the deletion, and then lets the object go."""
    obj, window = facts.kind.obj.copy(), facts.policy.recovery_window
    if not ctx.cache(PendingDeletion).is_current(ctx.operator_namespace):
        error = StaleCacheError if ctx.cache(PendingDeletion).is_pending() else PermanentError
        raise error(
            f"the deletion of {facts.name} waits, because PendingDeletions cannot be watched in "
            f"{ctx.operator_namespace}. Apply what trueup crds and trueup rbac print",
            reason="RecoveryUnavailable",
        )
    namespace = await read_namespace(ctx, obj.metadata.namespace) or Metadata()
    obj.metadata.annotations.pop(LAST_APPLIED, None)
    obj.status.recovery_window_ended, obj.status.needs_approval, obj.status.hold = True, None, None
    spec = PendingDeletionSpec(
        object=reference_to(obj),
        resource=facts.name,
        owner_id=ctx.owner_id,
        window_seconds=window,
        manifest=msgspec.json.encode(to_manifest(obj)).decode(),
        namespace_metadata=_as_stored(namespace),
    )
    name = object_name(facts.name, digest(ctx.owner_id, obj.metadata.uid))
    record = PendingDeletion(metadata=Metadata(name=name, namespace=ctx.operator_namespace), spec=spec)
    with contextlib.suppress(AlreadyExists):  # An earlier pass got this far.
        record = await ctx.client.create(record)
        await ctx.client.patch(record, {"status": {"recordedAs": record.metadata.uid}}, status=True)
        which = f"{name} -n {ctx.operator_namespace}"
        message = (
            f"{facts.name} is deleted in {format_duration(window)}, at {timestamp(record.due)}. To take it "
            f"back, apply the object again. To keep it without one: trueup keep {which}"
        )
        ctx.event("DeletionPending", message, warning=True)
        ctx.report(record, "DeletionPending", message, warning=True)


async def take_back(facts: Facts[Any], ctx: Context) -> None:
    """Calls off the deletion of a resource that this object has declared again, or retains."""
    kind, obj = facts.kind, facts.kind.obj
    if not kind.stateful or facts.settings.dry_run or facts.status.recovery_window_ended:
        return
    cache = ctx.cache(PendingDeletion)
    if not (cache.is_current(ctx.operator_namespace) or cache.is_pending()):
        return
    found = (r for name in resource_names(kind) for r in cache.find("resource", name, ctx.operator_namespace))
    for record in {r.key: r for r in found}.values():
        if not takes_back(facts, record):
            continue
        if record.spec.object.key == obj.key and not facts.is_deleted and facts.status.ownership is None:
            _carry_over(deleted_object(record, type(kind)).status, facts.status)  # type: ignore[attr-defined]
            kind.spec = resolved_spec(obj) if obj.api.referable else kind.spec
            ctx.reconciling("Recovering", f"taking {facts.name} back")
            await ctx.save_status()
        await ctx.client.delete(record)
        if record.status.delete_sent:
            ctx.event("TooLateToRecover", f"the delete of {facts.name} had been sent already", warning=True)
        else:
            ctx.event("Recovered", f"{facts.name} is no longer going to be deleted")


def takes_back(facts: Facts[Any], record: PendingDeletion) -> bool:
    """Whether the record is about this object's resource. Pure."""
    kind, about = facts.kind, record.spec.object
    if record.spec.owner_id != facts.owner.id or not about.is_of(kind.obj.api):
        return False
    # Under another name, it must own that very resource. Another account may have one of the same name.
    return about.key == kind.obj.key or (
        facts.ownership is OwnershipState.OURS
        and kind.location(deleted_object(record, type(kind))) == kind.location(kind.obj)
    )


def resource_names(kind: ManagedKind[Any, Any]) -> list[str]:
    """What a record may call the object's resource."""
    return [f"{kind.obj.api.kind} {name}" for name in kind.identities_of(kind.obj)]


def _carry_over(old: ManagedStatus, new: ManagedStatus) -> None:
    """What was known of the resource: that it held data, which tags were ours, and what the kind keeps."""
    of_kind = set(old.__struct_fields__) - set(ManagedStatus.__struct_fields__)
    for name in (*of_kind, "ownership", "owner_id", "existed", "members", "references", "referred_from"):
        setattr(new, name, getattr(old, name))
