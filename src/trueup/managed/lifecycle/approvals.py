"""An object's own Hold: raising it, withdrawing it, and remembering what a person rejected."""

import contextlib
from collections.abc import Collection, Sequence
from typing import Any

from trueup.clock import Clock
from trueup.guards import history, loop_breaker
from trueup.guards.holds import Hold, HoldManager, how_to_decide, rejections_in, retire
from trueup.kube.client.client import path_to
from trueup.kube.errors import Forbidden, NotFound
from trueup.kube.model.builtin import reference_to
from trueup.kube.model.objects import Api, Key, Resource, epoch_seconds
from trueup.managed.kind import ManagedKind
from trueup.managed.planning.decisions import Ask
from trueup.managed.planning.facts import Facts
from trueup.runtime.context import Context, ControllerContext
from trueup.runtime.outcomes import ReconcileError

# A restore from a backup may bring a Hold back before its object, and a rejection must still count then.
_ORPHANED_REJECTION_LASTS = 86400.0


def _topic(api: Api, key: Key) -> str:
    return f"{api.kind}/{key}"


def _holds(ctx: ControllerContext, api: Api, key: Key) -> HoldManager:
    return HoldManager(ctx, _topic(api, key), api)


def approves(hold: Hold, owner_id: str, api: Api, key: Key) -> bool:
    """Whether it is that object's own Hold in that install, and is approved."""
    return hold.decision == "approved" and hold.is_on(owner_id, _topic(api, key)) and bool(hold.is_about(api))


def has_approval(ctx: ControllerContext, api: Api, key: Key) -> bool:
    """Whether another object's Hold is approved. While Holds are still being listed, it raises."""
    manager = _holds(ctx, api, key)
    holds = manager.current() if manager.is_watched or ctx.cache(Hold).is_pending() else []
    return any(approves(hold, ctx.owner_id, api, key) for hold in holds)


async def read_rejections(kind: ManagedKind[Any, Any], ctx: Context, *, fresh: bool) -> dict[str, Any]:
    """The facts about what was rejected. It is kept in the status, so it outlasts the Hold."""
    obj, status, manager = kind.obj, kind.obj.status, _holds(ctx, kind.obj.api, kind.obj.key)
    # While Holds are still being listed this raises, and the pass waits for them.
    holds = manager.current() if manager.is_watched or ctx.cache(Hold).is_pending() else []
    if fresh and status.hold:
        live = await ctx.client.get(Hold, status.hold, ctx.operator_namespace)
        if live and manager.is_its(live):
            holds = [*(hold for hold in holds if hold.key != live.key), live]
    # An earlier Hold stays while its rejection stands. What was decided about a later one prevails.
    holds.sort(
        key=lambda h: (h.key.name == status.hold, h.metadata.creation_timestamp, h.decision == "rejected")
    )
    rejected = dict(status.rejected or {})
    for hold in holds:
        if hold.decision == "rejected":
            rejected = dict.fromkeys(hold.held_ids, obj.metadata.generation) | rejected
        elif hold.decision == "approved":
            rejected = _without(rejected, hold)
    status.rejected = rejected or None
    # A rejected Hold stays, and someone else may be the one who deletes it.
    await history.record(ctx, [each for hold in holds for each in hold.past_decisions()])
    return {"rejected": frozenset(rejected), "heard": rejections_in(holds)}


def _without(rejected: dict[str, int], approved: Hold) -> dict[str, int]:
    return {id: at for id, at in rejected.items() if id not in approved.listed_ids}


async def is_approved(ask: Ask, facts: Facts[Any], ctx: Context) -> bool:
    """Raises the Hold if need be. Until it is approved, the object is Stalled."""
    assert ask.history is not None
    obj = facts.kind.obj
    # A write that counted changes the digest, so one approval never covers two.
    conditions = (obj.metadata.generation, loop_breaker.writes_so_far(ask.history), *ask.conditions)
    holds = _holds(ctx, obj.api, obj.key)
    if (hold := holds.rejection_of(ask.held)) is not None:
        await _keep_only([], facts, ctx, hold.metadata.uid)
    else:
        draft = holds.draft(ask.reason, ask.summary, ask.held, [reference_to(obj)], *conditions)
        (hold,) = await _keep_only([draft], facts, ctx)
    facts.status.hold = hold.metadata.name
    if hold.decision == "approved":  # Perhaps only since this pass read the rejections.
        facts.status.rejected = _without(facts.status.rejected or {}, hold) or None
    else:
        facts.status.plan = [str(change) for change in ask.withheld]
        is_asked_again = hold.decision == "pending" and any(map(facts.is_rejected, ask.held))
        remarks = "It was rejected before. " * is_asked_again
        if ask.reason == "TransferNeeded" and not facts.may_adopt:
            remarks += "Until then, deleting an owner in another namespace deletes the resource. "
        ctx.stalled(ask.reason, f"{ask.summary}. {remarks}{how_to_decide(hold)}")
    return hold.decision == "approved"


async def withdraw_hold(facts: Facts[Any], ctx: Context) -> None:
    if ctx.cache(Hold).is_current(ctx.operator_namespace):
        await _keep_only([], facts, ctx)
    facts.status.hold = None


def still_asked_for(facts: Facts[Any]) -> set[str]:
    """The ids of the rejected changes that the spec still asks for, even if the resource has that for now."""
    if facts.is_deleted or not facts.status.rejected:
        return set()
    changes = list(facts.plan().changes) if facts.observed is not None else []
    with contextlib.suppress(ReconcileError):
        changes += facts.kind.make_plan(None).changes
    return {change.id for change in changes}.intersection(facts.status.rejected)


async def _keep_only(drafts: Sequence[Hold], facts: Facts[Any], ctx: Context, *also: str) -> list[Hold]:
    """A rejected Hold stays too while its rejection stands, as a restore may not bring the status back."""
    holds, remembered = _holds(ctx, facts.kind.obj.api, facts.kind.obj.key), set(facts.status.rejected or ())
    # One of which a part was approved since would bring that part's rejection back.
    rejected = [h for h in holds.current() if h.decision == "rejected" and h.held_ids <= remembered]
    standing = still_asked_for(facts) if rejected else set()
    spared, heard = (
        {hold.metadata.uid for hold in rejected if hold.held_ids & standing}.union(also),
        facts.heard,
    )
    if remembered and rejections_in(h for h in holds.current() if h.metadata.uid not in spared):
        # Until the status is saved, the Hold is all that records a rejection.
        if ctx.is_outranked:
            heard = frozenset()
        await ctx.save_status()
    return await holds.keep_only(drafts, heard, spared)


async def sweep_holds(kind: type[Resource], ctx: ControllerContext, expired: Collection[str]) -> None:
    """Withdraws the Holds of objects that went without a last pass, as those with no finalizer do."""
    api, holds, objects, now = kind.api, ctx.cache(Hold), ctx.cache(kind), ctx.use(Clock).now()
    for hold in map(holds.peek, holds.keys()):
        if not isinstance(hold, Hold) or len(about := hold.is_about(api)) != 1:
            continue
        key, age = about[0].key, now - epoch_seconds(hold.metadata.creation_timestamp or "")
        is_kept = hold.decision == "rejected" and age < _ORPHANED_REJECTION_LASTS
        is_there = objects.is_current(key.namespace) and objects.peek(key) is not None
        if is_there or about[0].uid in expired or is_kept or not _holds(ctx, api, key).is_its(hold):
            continue
        try:
            with contextlib.suppress(Forbidden):
                await ctx.client.transport.request("GET", path_to(api, *key))
        except NotFound:
            await retire(ctx, hold)
