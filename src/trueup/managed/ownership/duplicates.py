"""Finds other objects that name the same external resource."""

from collections.abc import Callable
from typing import Any

import msgspec

from trueup.guards.namespaces import is_trusted
from trueup.kube.client.client import Client, path_to
from trueup.kube.errors import NotFound
from trueup.kube.informer.store import Indexer
from trueup.kube.model.decoding import Unreadable
from trueup.kube.model.objects import Key, Model, Resource
from trueup.kube.schema.openapi import fields_of
from trueup.managed.kind import ManagedKind
from trueup.managed.planning.fields import Identifies
from trueup.runtime.context import Context, ControllerContext

_IDENTITY = "identity"


def identity_index(kind: type[ManagedKind[Any, Any]]) -> dict[str, Indexer[Resource]]:
    return {_IDENTITY: kind.identities_of}


def same_name(kind: type[ManagedKind[Any, Any]], obj: Resource, ctx: ControllerContext) -> list[Key]:
    cache = ctx.cache(kind.resource)
    return sorted({key for name in kind.identities_of(obj) for key in cache.lookup(_IDENTITY, name)})


def namesakes(kind: ManagedKind[Any, Any], ctx: Context) -> list[Key]:
    """The last seen in a suspended namespace count too."""
    found = map(ctx.cache(kind.resource).peek, same_name(type(kind), kind.obj, ctx))
    return [other.key for other in found if other and other.metadata.uid != kind.obj.metadata.uid]


async def live_duplicates(kind: ManagedKind[Any, Any], ctx: Context) -> list[Key]:
    """The other objects that still want this resource."""
    cache = ctx.cache(kind.resource)
    others = [cache.peek(key) for key in dict.fromkeys([*namesakes(kind, ctx), *cache.unreadable()])]
    # An object that is refused anyway must not let a tenant block the revocation of its own access.
    counted = (o for o in others if o and (is_trusted(ctx, o.metadata.namespace) or not kind.privileged))
    return [other.key for other in counted if await is_duplicate(other, kind, lambda: ctx.client)]


async def is_duplicate(
    other: Resource | Unreadable, kind: ManagedKind[Any, Any], client: Callable[[], Client]
) -> bool:
    """For a namesake, or an object that does not decode. `trueup plan` asks too, and may have no cluster."""
    if other.metadata.deletion_timestamp:
        return False
    if isinstance(other, Unreadable):
        return await _names_the_same(kind, client(), other.key)
    here = kind.location(kind.obj)
    return here is None or kind.location(other) in (None, here)


async def _names_the_same(kind: ManagedKind[Any, Any], client: Client, key: Key) -> bool:
    """An object that does not decode may still say which resource it means."""
    try:
        raw = await client.transport.request("GET", path_to(kind.obj.api, *key))
    except NotFound:
        return False
    theirs, ours = msgspec.json.decode(raw).get("spec") or {}, kind.spec
    model: type[Model] = type(ours)
    naming = [field for field in fields_of(model) if field.marker(Identifies)]
    return all(str(theirs.get(f.name)).lower() == str(getattr(ours, f.attribute)).lower() for f in naming)
