"""Finds out whether anyone meant a deleted object's resource to go."""

import contextlib
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from trueup.guards.crds import installed_crd
from trueup.guards.settings import GuardSettings
from trueup.kube.model.objects import Key, Metadata
from trueup.managed.kind import ManagedKind
from trueup.managed.lifecycle.approvals import has_approval
from trueup.managed.ownership.duplicates import live_duplicates
from trueup.managed.planning.facts import Claims
from trueup.runtime.context import Context
from trueup.runtime.outcomes import PermanentError

K = TypeVar("K", bound=ManagedKind[Any, Any])


class SeenAlive(set[str]):
    """The UIDs of the objects that this leader has seen before they were deleted."""


async def read_claims(kind: ManagedKind[Any, Any], ctx: Context) -> Claims:
    crd = await installed_crd(ctx.client, kind.obj.api)
    if crd is None or _outlived_its_crd(kind.obj, crd, ctx):
        return Claims(crd_is_deleted=True)
    kind.obj.status.deletion_seen = True
    duplicates = await live_duplicates(kind, ctx)
    settings, home = ctx.use(GuardSettings), ctx.operator_namespace

    async def is_approved(key: Key) -> bool:
        return has_approval(ctx, kind.obj.api, key)

    for key in duplicates:
        if await may_have_it(key, kind, settings, home, is_approved, lambda moved: moved.connect(ctx)):
            return Claims(duplicate=key)
    return Claims(foreign_duplicate=next(iter(duplicates), None))


async def may_have_it(
    duplicate: Key,
    kind: K,
    settings: GuardSettings,
    home: str,
    is_approved: Callable[[Key], Awaitable[bool]],
    connect: Callable[[K], Awaitable[object]],
) -> bool:
    """Anyone can name a resource. That must not let one tenant call off another's deletion.

    `trueup plan` asks this too, and brings its own ways to read Holds and Accounts.
    """
    if kind.privileged and not settings.trusts(duplicate.namespace, home):
        return False
    if duplicate.namespace == kind.obj.metadata.namespace:
        return True
    if settings.lets_adopt(duplicate.namespace, home) or await is_approved(duplicate):
        return True
    # The duplicate may be unreadable, and leave to adopt depends only on its namespace.
    moved = type(kind)(kind.obj.copy())
    moved.obj.metadata.namespace, moved.obj.metadata.name = duplicate
    moved.obj.metadata.uid = ""  # It is no object of the cluster.
    with contextlib.suppress(PermanentError):
        await connect(moved)
    return moved.adoption_allowed


def _outlived_its_crd(obj: Any, crd: Metadata, ctx: Context) -> bool:
    """If a CRD's own finalizer is cleared, its objects stay in etcd and return with the next CRD."""
    meta = obj.metadata
    if installed := crd.creation_timestamp:
        return bool(meta.creation_timestamp < installed and meta.deletion_timestamp <= installed)
    # With only Roles, a person is asked if nobody saw the deletion and it left no object of the kind behind.
    if not (obj.status.deletion_seen or meta.uid in ctx.memory(SeenAlive)):
        cache = ctx.cache(type(obj))
        others = (other.metadata for other in map(cache.peek, cache.keys()) if other)
        if not any(
            not m.deletion_timestamp and (m.creation_timestamp or "") < meta.deletion_timestamp
            for m in others
        ):
            obj.status.needs_approval = f"every {obj.api.kind} was deleted unseen, perhaps with its CRD"
    return False
