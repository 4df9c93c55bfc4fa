"""The periodic work of all an operator's managed kinds, in one task."""

import asyncio
import contextlib

from trueup.errors import TrueupError
from trueup.guards.holds import count_waiting
from trueup.guards.namespaces import NamespacePoller
from trueup.guards.settings import GuardSettings
from trueup.kube.model.builtin import Namespace
from trueup.managed.lifecycle.approvals import sweep_holds
from trueup.managed.lifecycle.claims import SeenAlive
from trueup.managed.lifecycle.deletions import Deletions
from trueup.managed.lifecycle.expiry import Expiry
from trueup.managed.lifecycle.records import note_namespaces
from trueup.runtime.context import ControllerContext


async def poll(ctx: ControllerContext) -> None:
    try:
        async with asyncio.TaskGroup() as tasks:
            await _poll(ctx, Expiry(ctx.use(Deletions), tasks))
    finally:
        ctx.use(Deletions).stand_down()


async def _poll(ctx: ControllerContext, expiry: Expiry) -> None:
    deletions, settings, namespaces = ctx.use(Deletions), ctx.use(GuardSettings), NamespacePoller()
    if not ctx.shards.has_first:
        deletions.expire({})
    while True:
        await asyncio.sleep(settings.poll_interval)
        count_waiting(ctx)
        if ctx.shards.has_first and not settings.dry_run:
            await _attend_to_all_shards(deletions, expiry)
        # What stops this also stops the deletions themselves, and their objects report it.
        with contextlib.suppress(TrueupError):
            if not settings.dry_run:
                await _forget_the_gone(deletions)
        if not ctx.cache(Namespace).is_current(""):
            await _follow_namespaces(deletions, namespaces, ctx)


async def _attend_to_all_shards(deletions: Deletions, expiry: Expiry) -> None:
    keeping = next((each for kind, each in deletions.controllers.items() if kind.stateful), None)
    with contextlib.suppress(TrueupError):
        if keeping:
            await note_namespaces(keeping)
    expiry.attend()
    await deletions.review_for_others()


async def _forget_the_gone(deletions: Deletions) -> None:
    for kind, ctx in deletions.controllers.items():
        cache, seen = ctx.cache(kind.resource), ctx.memory(SeenAlive)
        if len(seen) > 2 * cache.count():
            seen &= {obj.metadata.uid for obj in map(cache.peek, cache.keys()) if obj}
        if ctx.shards.has_first:
            await sweep_holds(kind.resource, ctx, deletions.expired)
    await deletions.tidy()


async def _follow_namespaces(
    deletions: Deletions, namespaces: NamespacePoller, ctx: ControllerContext
) -> None:
    caches = [(each, each.cache(kind.resource)) for kind, each in deletions.controllers.items()]
    in_use = {name for _, cache in caches for name, _ in cache.keys() if cache.is_current(name)}  # noqa: SIM118
    in_use = set(filter(ctx.shards.holds, in_use))
    for name in await namespaces.changed(ctx, in_use):
        for each, cache in caches:
            each.wake(cache.keys(name))
