"""Decides whether CoreDNS is Ready, and takes back a write with which no new pod answers.

Each step is saved in the status before it is taken, so a restart resumes it.
"""

from collections.abc import Awaitable, Callable

from trueup import Context, Requeue
from trueup.aws.eks.addon.checks import CoreDnsGuard, is_applied
from trueup.aws.eks.addon.spec import Addon, AddonSpec, Rollback, Trial
from trueup.coredns.cluster.canary import CanaryResult
from trueup.coredns.cluster.stored import rollback_command
from trueup.ext import Change, Clock, GuardSettings, Repair, Started, epoch_seconds, timestamp

VERIFIED = "Verified"


def rolled_back_message(rollback: Rollback) -> str:
    return (
        f"generation {rollback.generation} was rolled back and is not tried again: {rollback.cause}. "
        "Change addonVersion or configurationValues"
    )


async def begin_trial(obj: Addon, live: AddonSpec | None, ctx: Context) -> None:
    if live is not None:
        await CoreDnsGuard(ctx).record_if_sound(live)
    obj.status.trial = Trial(attempt=obj.spec.attempt, started_at=timestamp(ctx.use(Clock).now()))
    obj.status.rollback = None
    ctx.condition(VERIFIED, None, "Waiting", "no pod has started since the last write")
    await ctx.save_status()


async def verify_coredns(
    obj: Addon, live: AddonSpec, ctx: Context, send: Callable[[AddonSpec], Awaitable[Started]]
) -> Requeue | Repair | None:
    """None means verified. Otherwise the object's verdict says why not."""
    guard, status = CoreDnsGuard(ctx), obj.status
    soon = Requeue(ctx.use(GuardSettings).poll_interval)
    by_hand = rollback_command(ctx.operator_namespace, obj.spec.cluster_name)
    if status.rollback is None or status.rollback.attempt != obj.spec.attempt:
        trial = status.trial if status.trial and status.trial.attempt == obj.spec.attempt else None
        result = await _examine(guard, live, trial)
        if result.safety == "safe":
            status.trial = status.rollback = None
            ctx.condition(VERIFIED, True, "NewPodAnswers", result.message)
            return None
        unsafe = result.safety == "unsafe"
        ctx.condition(VERIFIED, False if unsafe else None, "NoNewPodAnswers", result.message)
        if trial is not None:
            trial.waiting_since = trial.waiting_since or timestamp(ctx.use(Clock).now(), precise=True)
            if (
                ctx.use(Clock).now() - epoch_seconds(trial.waiting_since)
                < guard.settings.coredns_verify_timeout
            ):
                ctx.reconciling("Verifying", f"waiting for a new CoreDNS pod to answer: {result.message}")
                return soon
        # Without canaries, a write that restarts no pod can be neither proved nor faulted.
        if trial is None or not (unsafe or guard.settings.canary) or await guard.way_back(live) is None:
            advice = f"To go back: {by_hand}" if unsafe else "A pod that starts now would tell"
            ctx.stalled("Unverified", f"{result.message}. {advice}")
            return soon
        status.trial = None
        status.rollback = Rollback(
            generation=obj.metadata.generation, attempt=trial.attempt, cause=result.message
        )
    ctx.stalled("RolledBack", rolled_back_message(status.rollback))
    if not status.rollback.sent and (back := await guard.way_back(live)) is not None:
        return _roll_back(status.rollback, ctx, lambda: send(back))
    if status.update and status.update.has_failed:
        ctx.stalled("RollbackFailed", f"EKS failed it ({status.update.error}). Run {by_hand}")
    return soon


async def _examine(guard: CoreDnsGuard, live: AddonSpec, trial: Trial | None) -> CanaryResult:
    if (workload := await guard.workload()) is None:
        return CanaryResult("unknown", "kube-system lacks the ConfigMap or the Deployment coredns")
    if not is_applied(live, workload):
        return CanaryResult(
            "unknown", "the ConfigMap kube-system/coredns does not hold the add-on's Corefile"
        )
    if trial is None and await guard.is_recorded(live, workload):
        return CanaryResult("safe", "a newly started CoreDNS pod resolves cluster and outside names")
    result = await guard.prove(workload, epoch_seconds(trial.started_at) if trial else None)
    if result.safety == "safe":
        await guard.record(live, workload)
    return result


def _roll_back(rollback: Rollback, ctx: Context, send: Callable[[], Awaitable[Started]]) -> Repair:
    async def restore() -> Started:
        started = await send()
        rollback.sent = True
        ctx.event("RollingBack", f"Restoring the last verified configuration: {rollback.cause}", warning=True)
        return started

    change = Change("(configuration)", f"generation {rollback.generation}", "the last verified one")
    return Repair(change, restore, "rollback")
