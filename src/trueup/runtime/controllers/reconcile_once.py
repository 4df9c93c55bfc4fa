"""One pass over one object: the finalizer, the author's function, the conditions and the status."""

import asyncio
from typing import Literal, NamedTuple

from trueup.kube.errors import AlreadyExists, Conflict, Forbidden, Invalid, NotFound
from trueup.kube.model.objects import R, Resource
from trueup.runtime.context import Context
from trueup.runtime.controllers.conditions import ReadyState, after_failure
from trueup.runtime.definitions import ReconcilerDefinition
from trueup.runtime.outcomes import (
    NotLeaderError,
    PermanentError,
    ReconcileError,
    Requeue,
    StaleCacheError,
    TemporaryError,
)
from trueup.runtime.process.tasks import is_being_cancelled
from trueup.runtime.telemetry.logs import describe


class PassResult(NamedTuple):
    result: Literal["ok", "conflict", "suspended", "temporary", "permanent"]
    after: float | None = None


def classify(error: Exception) -> tuple[PassResult, ReadyState]:
    message = describe(error)
    if isinstance(error, PermanentError):
        return PassResult("permanent", error.retry_after), ReadyState("Stalled", error.reason, message)
    if isinstance(error, ReconcileError):
        outcome = PassResult(
            "suspended" if isinstance(error, StaleCacheError) else "temporary", error.retry_after
        )
        return outcome, ReadyState("Reconciling", error.reason, message)
    if isinstance(error, Invalid):
        return PassResult("permanent"), ReadyState("Stalled", "Rejected", message)
    if isinstance(error, TimeoutError):
        return PassResult("temporary"), ReadyState(
            "Reconciling", "TimedOut", "the pass took too long and is retried"
        )
    reason = "Forbidden" if isinstance(error, Forbidden) else "Error"
    return PassResult("temporary"), ReadyState("Reconciling", reason, message)


def _names_what_it_awaits(error: Exception) -> bool:
    """Unlike a call that failed, this shows that the pass got past what had stalled it."""
    return type(error) is TemporaryError and error.reason != TemporaryError.reason


async def run_pass(definition: ReconcilerDefinition[R], obj: R, ctx: Context) -> PassResult:
    stalled_before = ctx.standing
    try:
        async with asyncio.timeout(ctx.settings.reconcile_timeout):
            requeue = await _invoke(definition, obj, ctx)
        outcome = PassResult("ok", requeue.after if requeue else None)
    except asyncio.CancelledError:
        if is_being_cancelled():
            raise
        # The author's code awaited a cancelled task. Passing that on would end the worker for good.
        outcome = PassResult("temporary")
        ctx.reconciling("Error", "something that the pass waited for was cancelled")
    except Exception as error:
        # A lost race heals by itself. A name that is taken may never, so it is reported.
        if isinstance(error, Conflict | NotLeaderError) and not isinstance(error, AlreadyExists):
            return PassResult("conflict")
        outcome, ctx.verdict = classify(error)
        if _names_what_it_awaits(error):
            stalled_before = None
    ready = ctx.verdict
    if outcome.result != "ok" or (ready.state == "Stalled" and ready != stalled_before):
        ctx.event(ready.reason, ready.message, warning=True)
    is_open = outcome.result in ("temporary", "suspended")
    ctx.standing = after_failure(stalled_before, ready) if stalled_before and is_open else None
    return outcome if ctx.released else await _save(obj, ctx, outcome)


async def _invoke(definition: ReconcilerDefinition[R], obj: R, ctx: Context) -> Requeue | None:
    if obj.metadata.deletion_timestamp is None or definition.finalize is None:
        if definition.finalize is not None and not definition.defer_finalizer:
            await ctx.add_finalizer()
        return await definition.reconcile(obj, ctx)
    ctx.reconciling("Deleting", "cleaning up before the object goes")
    requeue = await definition.finalize(obj, ctx)
    if requeue is None:
        await ctx.remove_finalizer()
    return requeue


async def _save_status(obj: Resource, ctx: Context) -> None:
    try:
        await ctx.save_status(merge=True)
    except NotFound:
        # A kind with no status subresource gets the same answer as an object that is gone.
        live = (
            await ctx.client.get(type(obj), obj.metadata.name, obj.key.namespace) if obj.api.foreign else None
        )
        if live is not None and live.metadata.uid == obj.metadata.uid:
            raise PermanentError(f"{obj.api.qualified} have no status subresource") from None
        raise


async def _save(obj: Resource, ctx: Context, outcome: PassResult) -> PassResult:
    try:
        await _save_status(obj, ctx)
    except (Conflict, NotFound, NotLeaderError):
        return PassResult("conflict")
    except Exception as error:
        ctx.event("StatusNotSaved", f"cannot write the status: {describe(error)}", warning=True)
        return outcome if outcome.result == "permanent" else classify(error)[0]
    return outcome
