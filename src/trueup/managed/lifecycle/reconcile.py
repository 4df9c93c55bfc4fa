"""One pass over a managed object. It has no rule of its own: it asks `decide`, and does what that says."""

from dataclasses import replace
from typing import Any

from trueup.managed import metrics
from trueup.managed.kind import ManagedKind, Repair
from trueup.managed.lifecycle.approvals import is_approved, still_asked_for, withdraw_hold
from trueup.managed.lifecycle.deletions import HELD_BEFORE, Deletions
from trueup.managed.lifecycle.facts import first_facts, neighbours_of, read
from trueup.managed.lifecycle.records import defer, take_back
from trueup.managed.lifecycle.writer import write
from trueup.managed.ownership.duplicates import namesakes
from trueup.managed.planning.decide import contest, decide, may_tend, repair_while_stalled
from trueup.managed.planning.decisions import Ask, Decision, Defer, Read, Release, Retain, Verify, Wait, Write
from trueup.managed.planning.facts import Facts, is_delete_sent
from trueup.managed.references.resolution import forget_former
from trueup.runtime.context import Context
from trueup.runtime.controllers.conditions import ReadyState
from trueup.runtime.outcomes import PermanentError, ReconcileError, Requeue


async def reconcile(kind: ManagedKind[Any, Any], ctx: Context) -> Requeue | None:
    """For an object that is being deleted, None releases it."""
    if kind.obj.metadata.deletion_timestamp is None:
        # The status may be saved before the pass has an outcome, and must not say Ready then.
        ctx.reconciling("Verifying", "the resource is being compared with the spec")
    facts = await first_facts(kind, ctx)
    try:
        while isinstance(result := await _step(facts, ctx), Facts):
            facts = result
    except ReconcileError as error:
        await _tend(facts, ctx, str(error))
        raise
    if ctx.verdict.state == "Stalled":
        await _tend(facts, ctx, ctx.verdict.message)
    return result


async def _step(facts: Facts[Any], ctx: Context) -> Facts[Any] | Requeue | None:
    """Carries out one decision. New facts call for another."""
    decision = decide(facts)
    await _record(decision, facts, ctx)
    match decision:
        case Read():
            return await read(decision, facts, ctx)
        case Wait():
            return _wait(decision, facts, ctx)
        case Ask():
            if await is_approved(decision, facts, ctx):
                return replace(facts, approved=True)
            return Requeue(decision.after) if decision.after else None
        case Write():
            # A Hold that is not needed goes first, so that nobody can reject what is being written.
            if decision.ends_hold and not facts.approved:
                await withdraw_hold(facts, ctx)
            await write(decision, facts, ctx)
            if decision.ends_hold and facts.approved:
                await withdraw_hold(facts, ctx)
            return Requeue(facts.poll(0))
        case Verify():
            found = await _verify(decision, facts, ctx)
            return replace(facts, repair=found) if isinstance(found, Repair) else found
        case Retain():
            await _retain(decision, facts, ctx)
        case Defer():
            await defer(facts, ctx)
        case Release():
            ctx.wake(namesakes(facts.kind, ctx))  # Their Holds ask for a resource that has gone.
    return None


async def _tend(facts: Facts[Any], ctx: Context, reported: str) -> None:
    """Does what need not wait for a stalled change. The condition goes on naming that change."""
    if facts.observed is None or not may_tend(facts):
        return
    verdict, plan = ctx.verdict, facts.status.plan
    try:
        repair = await facts.kind.while_stalled(facts.observed, ctx)
        if repair and (decision := repair_while_stalled(facts, repair)):
            facts.status.history = decision.history
            await write(decision, facts, ctx)
    except ReconcileError as error:
        if str(error) != reported:
            ctx.event(error.reason, str(error), warning=True)
    finally:
        ctx.verdict, facts.status.plan = verdict, plan


async def _record(decision: Decision, facts: Facts[Any], ctx: Context) -> None:
    """What follows from a decision of any sort."""
    if facts.is_deleted and decision != Read("claims"):
        ctx.use(Deletions).nominate(facts)
    if decision.history is not None:
        facts.status.history = decision.history
        _report_contest(facts, ctx)
    # A Hold that allows a write is used up only once that has succeeded.
    if decision.ends_hold and not isinstance(decision, Write):
        await withdraw_hold(facts, ctx)


def _report_contest(facts: Facts[Any], ctx: Context) -> None:
    if facts.status.history and (contested := contest(facts, facts.status.history)):
        ctx.stalled(contested.reason, contested.message)


def _wait(wait: Wait, facts: Facts[Any], ctx: Context) -> Requeue | None:
    if wait.is_error:
        raise PermanentError(wait.message, reason=wait.reason)
    if wait.withheld or wait.plan:
        facts.status.plan = [str(change) for change in wait.withheld] or None
    if wait.hold:
        # The object remembers too, in case the ledger is lost or the brake's limits are raised.
        facts.status.hold, facts.status.needs_approval = (
            wait.hold,
            facts.status.needs_approval or HELD_BEFORE,
        )
    if wait.warning and (ready := facts.status.condition("Ready")) and ready.reason != wait.reason:
        ctx.event(wait.warning, wait.message, warning=True)
    ctx.verdict = ReadyState(wait.state, wait.reason, wait.message)
    return Requeue(wait.after) if wait.after else None


async def _verify(verify: Verify, facts: Facts[Any], ctx: Context) -> Requeue | Repair | None:
    assert verify.plan is not None
    assert facts.observed is not None
    status = facts.status
    status.members, status.plan = dict(verify.plan.members) or None, None
    status.existed, status.replacing = facts.kind.stateful or None, None
    forget_former(facts.kind.obj)
    # A rejection ends when another spec is reached, not when someone edits the resource to match this one.
    generation, asked = facts.kind.obj.metadata.generation, still_asked_for(facts)
    standing = {id: at for id, at in (status.rejected or {}).items() if at == generation or id in asked}
    status.rejected = standing or None
    ctx.ready("InSync", f"{facts.name} matches the spec")
    found = await facts.kind.verify(facts.observed, ctx)
    _report_contest(facts, ctx)
    return found


async def _retain(retain: Retain, facts: Facts[Any], ctx: Context) -> None:
    if retain.with_targets:  # A database that stays still needs its subnet group.
        for target in neighbours_of(ctx).to_keep_with(facts.kind):
            await ctx.client.patch(target, {"status": {"keptFor": facts.name}}, status=True)
    await withdraw_hold(facts, ctx)
    await take_back(facts, ctx)
    await ctx.remove_finalizer()
    ctx.wake(namesakes(facts.kind, ctx))
    metrics.RETAINED.labels(ctx.use(metrics.KindNames).of(facts.kind.obj.api)).inc()
    if is_delete_sent(facts.current_history()):
        ctx.event(
            "TooLateToRetain", f"{facts.name} cannot be kept, because its delete has been sent", warning=True
        )
    else:
        ctx.event("Retained", f"{facts.name} is kept: {retain.cause}")
