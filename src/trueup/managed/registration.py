"""Adds a managed kind to an operator."""

from collections.abc import Sequence
from typing import Any

from trueup.errors import InputError
from trueup.kube.objects import Resource
from trueup.kube.schema import fields_of
from trueup.managed.deleting import finalize
from trueup.managed.fields import Identifies
from trueup.managed.holds import HOLD_RIGHTS, hold_watch
from trueup.managed.kinds import ManagedKind
from trueup.managed.reconciling import reconcile
from trueup.managed.settings import ManagedSettings
from trueup.managed.status import ManagedStatus
from trueup.managed.subject import Subject
from trueup.runtime.context import Context
from trueup.runtime.definitions import Job, Right
from trueup.runtime.operator import Operator
from trueup.runtime.outcomes import Requeue
from trueup.runtime.watches import Watch

FINALIZER = "trueup.dev/managed"


def manage(
    operator: Operator,
    kind: type[ManagedKind[Any, Any]],
    *,
    watches: Sequence[Watch[Any]] = (),
    checks: Sequence[Job] = (),
    rights: Sequence[Right] = (),
) -> None:
    """Keeps the external resources of `kind` true to their objects."""
    _require_shape(kind.resource)

    async def on_change(obj: Resource, ctx: Context) -> Requeue | None:
        return await reconcile(Subject(kind(obj), ctx))

    async def on_delete(obj: Resource, ctx: Context) -> Requeue | None:
        return await finalize(Subject(kind(obj), ctx))

    operator.configure(ManagedSettings)
    operator.require_owner_id()
    operator.controller(
        kind.resource,
        watches=[hold_watch(kind.resource), *watches],
        finalize=on_delete,
        finalizer=FINALIZER,
        defer_finalizer=True,
        checks=checks,
        rights=[HOLD_RIGHTS, *rights],
    )(on_change)


def _require_shape(resource: type[Resource]) -> None:
    fields = {field.name: field for field in fields_of(resource)}
    status, name = fields.get("status"), resource.api.kind
    if status is None or status.required or not issubclass(status.type, ManagedStatus):
        raise InputError(f"{name} needs a status that is a ManagedStatus, with a default_factory")
    if "spec" not in fields or not any(field.marker(Identifies) for field in fields_of(fields["spec"].type)):
        raise InputError(f"{name} needs a spec in which Identifies marks the fields that name the resource")
