"""Every write to an external resource goes through here: it is recorded first, counted and reported."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from msgspec.structs import replace

from trueup.clock import Clock
from trueup.guards import loop_breaker
from trueup.guards.changes import Change
from trueup.managed import metrics, updates
from trueup.managed.planning.decisions import Write
from trueup.managed.planning.facts import Facts
from trueup.managed.updates import Started
from trueup.runtime.context import Context
from trueup.runtime.controllers.conditions import LONGEST_MESSAGE, ReadyState
from trueup.runtime.controllers.reconcile_once import classify
from trueup.runtime.leadership.fence import ensure_leader
from trueup.runtime.outcomes import PermanentError

_PAST = {"create": "Created", "update": "Updated", "delete": "Deleted", "adopt": "Adopted"}


async def write(decision: Write, facts: Facts[Any], ctx: Context) -> None:
    kind, status, plan, observed = facts.kind, facts.status, decision.plan, facts.observed

    async def send(action: str, diff: str, call: Callable[[], Awaitable[Started | None]]) -> None:
        await _send(action, decision.changes, diff, call, facts, ctx)

    if repair := decision.repair:
        return await send(repair.action, str(repair.change), repair.apply)
    if plan is None:
        assert observed is not None
        if decision.action == "delete":
            return await send("delete", "", lambda: kind.delete(observed, ctx))
        await ctx.add_finalizer()
        return await send(
            "adopt", str(decision.changes[0]), lambda: kind.mark_owner(observed, facts.owner, ctx)
        )
    made = status.members or {}
    status.members = {
        name: sorted({*made.get(name, ()), *plan.members.get(name, ())}) for name in {*made, *plan.members}
    } or None
    if decision.action == "update":
        return await send("update", plan.describe(), lambda: kind.update(plan, ctx))
    # From here its absence is intended, unless the write fails.
    existed, status.existed = status.existed, None
    try:
        if observed is None:
            updates.forget(status)
            await send("create", plan.describe(), lambda: kind.create(plan, facts.owner, ctx))
        else:
            status.replacing = kind.obj.metadata.generation
            await send(
                "delete", f"to replace it, as approved: {plan.describe()}", lambda: kind.delete(observed, ctx)
            )
    except Exception:
        status.existed = existed
        raise


async def _send(
    action: str,
    changes: Sequence[Change],
    diff: str,
    call: Callable[[], Awaitable[Started | None]],
    facts: Facts[Any],
    ctx: Context,
) -> None:
    """Records the write on the object, then makes it. The record fails if the object has changed."""
    status, now, kind = facts.status, ctx.use(Clock).now, ctx.use(metrics.KindNames).of(facts.kind.obj.api)
    before = status.history or facts.current_history()
    ctx.patience = None
    status.history, status.plan = loop_breaker.note_intent(before, changes, now()), None
    verifying = ReadyState("Reconciling", "Verifying", f"waiting to read back the {action} of {facts.name}")
    if is_shown := ctx.verdict.state != "Stalled":
        # Each new try would otherwise hide a failure for as long as its call takes.
        failure = before.failure
        ctx.verdict = ReadyState("Reconciling", failure.reason, failure.message) if failure else verifying
    during = ctx.verdict
    what = f"{facts.name}: {diff}" if diff else facts.name
    try:
        await ctx.save_status()
        ensure_leader()
    except (Exception, asyncio.CancelledError):
        status.history = before
        raise
    try:
        started = await call()
    except (Exception, asyncio.CancelledError) as error:  # the pass's time-out arrives as a cancellation
        if action != "create":
            before = loop_breaker.note_failure(before, now(), facts.limits)
        elif not isinstance(error, PermanentError):
            # It may have landed, and a create must not be repeated.
            before = loop_breaker.note_write(before, changes, now(), counts=False)
        status.history = replace(before, failure=_as_failure(error))
        metrics.WRITES.labels(kind, action, "failed").inc()
        ctx.event(f"{action.capitalize()}Failed", f"Could not {action} {what}", warning=True)
        raise
    if is_shown and ctx.verdict is during:
        ctx.verdict = verifying
    if isinstance(started, Started):
        setattr(status, started.attribute, started.record)
    # Reads lag from now, and throttling may have held the call back for long.
    status.history = replace(loop_breaker.note_write(before, changes, now()), failure=None)
    metrics.WRITES.labels(kind, action, "ok").inc()
    if action in _PAST:
        ctx.event(_PAST[action], f"{_PAST[action]} {what}")


def _as_failure(error: BaseException) -> loop_breaker.WriteFailure | None:
    """None for a refusal, which the condition Stalled keeps in view."""
    if isinstance(error, PermanentError):
        return None
    _, ready = classify(error if isinstance(error, Exception) else TimeoutError())
    return loop_breaker.WriteFailure(reason=ready.reason, message=ready.message[:LONGEST_MESSAGE])
