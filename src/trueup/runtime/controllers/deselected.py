"""Finds objects that have a controller's finalizer, but that its selectors no longer match."""

import asyncio
from collections.abc import Callable

from trueup.digests import digest
from trueup.kube.client.client import Client
from trueup.kube.model.decoding import decode_metadata
from trueup.kube.model.objects import Key, Metadata, R
from trueup.runtime.context import ControllerContext
from trueup.runtime.definitions import ReconcilerDefinition

MARK_PREFIX = "finalizers.trueup.dev/"


def selector_marks(definition: ReconcilerDefinition[R]) -> dict[str, str]:
    """Says which selectors added the finalizer. Controllers with other selectors may have the same one."""
    watch = definition.primary
    if not (definition.finalizer and (watch.labels or watch.fields)):
        return {}
    return {f"{MARK_PREFIX}{digest(definition.finalizer)[:8]}": digest(watch.labels, watch.fields)[:12]}


def _is_marked(definition: ReconcilerDefinition[R], meta: Metadata) -> bool:
    return (
        definition.finalizer in meta.finalizers
        and selector_marks(definition).items() <= meta.annotations.items()
    )


async def read_deselected(definition: ReconcilerDefinition[R], key: Key, client: Client) -> R | None:
    """None if it is gone, has no finalizer of ours, or is selected after all."""
    watch = definition.primary
    obj = await client.get(watch.kind, key.name, key.namespace)
    if obj is None or not _is_marked(definition, obj.metadata):
        return None
    # Only the server can tell whether it matches a field selector.
    fields = ",".join(filter(None, (f"metadata.name={key.name}", watch.fields)))
    selected = await client.list_with_unreadable(
        watch.kind, key.namespace, labels=watch.labels, fields=fields
    )
    return None if selected else obj


async def find_deselected(
    definition: ReconcilerDefinition[R], found: Callable[[Key], None], ctx: ControllerContext
) -> None:
    """Lists each namespace once without the selectors, for those that left while nobody was leading."""
    cache, listed = ctx.cache(definition.primary.kind), set[str | None]()
    while True:
        listed &= cache.informers.keys()
        for namespace in cache.informers.keys() - listed:
            if not cache.is_current(namespace or ""):
                continue
            async for page in ctx.client.pages(cache.watch.kind.api, namespace):
                for meta in map(decode_metadata, page.items or ()):
                    key = Key(meta.namespace, meta.name)
                    if _is_marked(definition, meta) and cache.peek(key) is None:
                        found(key)
            listed.add(namespace)
        is_done = listed and listed >= cache.informers.keys()
        await asyncio.sleep(ctx.settings.resync if is_done else ctx.settings.retry_first)
