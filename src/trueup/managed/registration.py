"""Adds a managed kind to an operator."""

import contextlib
import functools
from collections.abc import AsyncIterator, Sequence
from typing import Any
from weakref import WeakKeyDictionary

from trueup.errors import InputError
from trueup.guards.admission import admission_manifests, hold_policies
from trueup.guards.crds import crd_right
from trueup.guards.holds import HOLD_RIGHTS, hold_watch
from trueup.guards.namespaces import NAMESPACE_RIGHTS, NAMESPACE_WATCH
from trueup.guards.settings import GuardSettings
from trueup.kube.model.objects import Api, Resource
from trueup.kube.schema.openapi import fields_of
from trueup.managed.kind import ManagedKind
from trueup.managed.lifecycle.deletions import LEDGER_RIGHTS, TERMINATING_INDEX, Deletions
from trueup.managed.lifecycle.neighbours import MENTIONS_INDEX, CachedNeighbours
from trueup.managed.lifecycle.poller import poll
from trueup.managed.lifecycle.reconcile import reconcile
from trueup.managed.metrics import KindNames
from trueup.managed.ownership.duplicates import identity_index
from trueup.managed.pending import PENDING_RIGHTS, PENDING_WATCH
from trueup.managed.planning.fields import Identifies
from trueup.managed.status import FINALIZER, ManagedStatus
from trueup.runtime.context import Context, ControllerContext
from trueup.runtime.definitions import Job, Right
from trueup.runtime.operator import Operator
from trueup.runtime.outcomes import Requeue
from trueup.runtime.process.services import Setup
from trueup.runtime.watching.watches import Watch

_MANAGED: WeakKeyDictionary[Operator, list[Api]] = WeakKeyDictionary()


def manage(
    operator: Operator,
    kind: type[ManagedKind[Any, Any]],
    *,
    name: str | None = None,
    watches: Sequence[Watch[Any]] = (),
    checks: Sequence[Job] = (),
    jobs: Sequence[Job] = (),
    rights: Sequence[Right] = (),
) -> None:
    """Keeps the external resources of `kind` true to their objects.

    `name` is the controller's. It is the kind in lower case, with its API group if that is taken.
    """
    _require_shape(kind.resource)
    api, managed = kind.resource.api, _MANAGED.setdefault(operator, [])
    managed.append(api)
    names = KindNames(managed)
    name = name or names.of(api).lower()

    @contextlib.asynccontextmanager
    async def provide_deletions(setup: Setup) -> AsyncIterator[Deletions]:
        _require_known_kinds(setup.use(GuardSettings), managed)
        yield Deletions()

    async def on_change(obj: Resource, ctx: Context) -> Requeue | None:
        return await reconcile(kind(obj), ctx)

    async def enrol(ctx: ControllerContext) -> None:
        controllers = ctx.use(Deletions).controllers
        controllers[kind] = ctx
        ctx.cache(kind.resource).listener = functools.partial(CachedNeighbours(controllers).wake, kind)
        # One poller serves all kinds, so that an idle kind costs nothing.
        if next(iter(controllers)) is kind:
            await poll(ctx)

    operator.configure(GuardSettings)
    operator.require_owner_id(name)
    operator.provide(Deletions, provide_deletions)
    operator.provide(KindNames, lambda setup: contextlib.nullcontext(names))
    operator.install(*admission_manifests(api), *hold_policies())
    operator.controller(
        kind.resource,
        name=name,
        indexes=identity_index(kind) | TERMINATING_INDEX | MENTIONS_INDEX,
        watches=[hold_watch(kind.resource), NAMESPACE_WATCH, *[PENDING_WATCH] * kind.stateful, *watches],
        jobs=[enrol, *(functools.partial(_on_first_shard, job) for job in jobs)],
        shard_aware=True,  # The guards look for duplicates, referrers and survivors in every namespace.
        finalize=on_change,
        finalizer=FINALIZER,
        defer_finalizer=True,
        checks=checks,
        rights=[
            HOLD_RIGHTS,
            LEDGER_RIGHTS,
            NAMESPACE_RIGHTS,
            crd_right(api),
            *PENDING_RIGHTS * kind.stateful,
            *rights,
        ],
    )(on_change)


async def _on_first_shard(job: Job, ctx: ControllerContext) -> None:
    if ctx.shards.has_first:
        await job(ctx)


def _require_known_kinds(settings: GuardSettings, managed: Sequence[Api]) -> None:
    """A misspelt `Kind=retain`, or a `Kind=delete` that fits two kinds, would delete what should stay."""
    for name, policy in settings.resource_deletion_policies:
        if not (named := [f"{api.kind}.{api.group}" for api in managed if api.is_named(name)]):
            kinds = ", ".join(api.kind for api in managed)
            raise InputError(f"--resource-deletion-policy: there is no kind {name!r}; choose from {kinds}")
        if len(named) > 1 and policy == "delete":
            advice = f"Write {' or '.join(named)}"
            raise InputError(f"--resource-deletion-policy: several kinds are called {name!r}. {advice}")


def _require_shape(resource: type[Resource]) -> None:
    fields = {field.name: field for field in fields_of(resource)}
    status, name = fields.get("status"), resource.api.kind
    if status is None or status.required or not issubclass(status.type, ManagedStatus):
        raise InputError(f"{name} needs a status that is a ManagedStatus, with a default_factory")
    if "spec" not in fields or not any(field.marker(Identifies) for field in fields_of(fields["spec"].type)):
        raise InputError(f"{name} needs a spec in which Identifies marks the fields that name the resource")
