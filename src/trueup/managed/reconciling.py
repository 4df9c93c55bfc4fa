"""A pass over a live object: observe, plan, guard, apply, verify."""

import time
from collections.abc import Sequence

from trueup.durations import format_duration
from trueup.managed import convergence
from trueup.managed.kinds import Objection, Observation
from trueup.managed.plans import Change, Plan, S, make_plan, show_value
from trueup.managed.subject import Subject
from trueup.runtime.outcomes import Requeue

# To the loop breaker, a create is one change whatever its fields.
_EXISTENCE = Change("(existence)", "absent", "present")


async def reconcile(subject: Subject[S]) -> Requeue | None:
    observed = await subject.observe()
    if observed is not None and not subject.owner.is_same(observed.owner):
        await _report_foreign(subject, observed)
        return None
    await subject.ctx.add_finalizer()
    subject.kind.show(observed)
    if observed is not None and observed.phase != "available":
        subject.ctx.reconciling("InProgress", f"{subject.name} is {observed.detail or observed.phase}")
        return subject.poll()
    plan = _plan(subject, observed)
    now = time.time()
    subject.remember(convergence.note_read(subject.history, _steps(plan), now, subject.limits))
    if ruling := convergence.rule(subject.history, _steps(plan), now, subject.limits):
        return _wait(subject, plan, ruling)
    _report_contest(subject)
    if observed is not None and plan.action == "none":
        return await _verify(subject, plan, observed)
    return await _guard_and_apply(subject, plan, observed)


def _plan(subject: Subject[S], observed: Observation[S] | None, withheld: Sequence[str] = ()) -> Plan[S]:
    state = observed.state if observed else None
    return make_plan(subject.kind.desired(observed), state, subject.status.members or {}, withheld)


def _steps(plan: Plan[S]) -> Sequence[Change]:
    return [_EXISTENCE] if plan.action == "create" else plan.changes


async def _report_foreign(subject: Subject[S], observed: Observation[S]) -> None:
    whose = f"belongs to {observed.owner}" if observed.owner else "was not made by trueup"
    await subject.withdraw_hold()
    subject.ctx.stalled(
        "NotOwned", f"{subject.name} exists and {whose}, so it is left alone. Remove it, or use another name"
    )


def _wait(subject: Subject[S], plan: Plan[S], ruling: convergence.Ruling) -> Requeue | None:
    change = ruling.change
    if change is None:
        subject.ctx.reconciling("Verifying", f"waiting to read back the last write to {subject.name}")
        _report_contest(subject)
        return Requeue(min(subject.poll(ruling.elapsed).after, ruling.wait))
    subject.status.plan = [str(step) for step in _steps(plan)]
    if ruling.kind == "contested":
        _report_contest(subject)
        return Requeue(ruling.wait)
    subject.ctx.stalled(
        "NotConverging",
        f"{change.path} was written {subject.limits.max_writes} time(s) and still differs: sent "
        f"{show_value(change.desired)}, read {show_value(change.observed)}. Writing has stopped. "
        "Set the field to what is read, or remove it; any change to the spec resumes writing",
    )
    return None


def _report_contest(subject: Subject[S]) -> None:
    if fields := convergence.contested_fields(subject.history):
        subject.ctx.stalled(
            "Contested",
            f"something else keeps undoing {', '.join(fields)}, so repairs are slowed to less than one in "
            f"{format_duration(subject.limits.resync)}. Find the other writer, or unset the field",
        )


async def _verify(subject: Subject[S], plan: Plan[S], observed: Observation[S]) -> Requeue | None:
    subject.status.members, subject.status.plan = dict(plan.members) or None, None
    await subject.withdraw_hold()
    subject.ctx.ready("InSync", f"{subject.name} matches the spec")
    requeue = await subject.kind.verify(observed, subject.ctx)
    _report_contest(subject)
    return requeue


async def _guard_and_apply(
    subject: Subject[S], plan: Plan[S], observed: Observation[S] | None
) -> Requeue | None:
    objections = list(await subject.kind.check(plan, subject.ctx))
    if plan.action == "replace":
        fixed = ", ".join(change.path for change in plan.changes if change.fixed)
        summary = f"Changing {fixed} deletes {subject.name} and creates it again"
        objections.insert(0, Objection("ReplacementNeeded", summary))
    if objections and all(objection.fields for objection in objections) and plan.action == "update":
        free = _plan(subject, observed, [name for objection in objections for name in objection.fields])
        if free.changes:
            return await _apply(subject, free, observed)
    if objections and not await _is_overridden(subject, plan, observed, objections):
        # What a check objects to may pass by itself.
        return None if plan.action == "replace" else subject.poll()
    requeue = await _apply(subject, plan, observed)
    await subject.withdraw_hold()
    return requeue


async def _is_overridden(
    subject: Subject[S], plan: Plan[S], observed: Observation[S] | None, objections: Sequence[Objection]
) -> bool:
    lines = [str(change) for change in plan.changes]
    if firm := next((objection for objection in objections if not objection.approvable), None):
        await subject.withdraw_hold()
        subject.status.plan = lines
        subject.ctx.stalled(firm.reason, firm.message)
        return False
    summary = ". ".join(objection.message for objection in objections)
    reasons = [objection.reason for objection in objections]
    facts = (plan.changes, reasons, observed.incarnation if observed else None)
    return await subject.is_approved(reasons[0], summary, lines, *facts)


async def _apply(subject: Subject[S], plan: Plan[S], observed: Observation[S] | None) -> Requeue:
    kind, ctx, made = subject.kind, subject.ctx, subject.status.members or {}
    merged = {
        name: sorted({*made.get(name, ()), *plan.members.get(name, ())}) for name in {*made, *plan.members}
    }
    subject.status.members = merged or None
    if observed is None:
        return await subject.write(
            "create", _steps(plan), plan.describe(), lambda: kind.create(plan, subject.owner, ctx)
        )
    if plan.action == "replace":
        diff = f"to replace it, as approved: {plan.describe()}"
        return await subject.write("delete", plan.changes, diff, lambda: kind.delete(observed, ctx))
    return await subject.write("update", plan.changes, plan.describe(), lambda: kind.update(plan, ctx))
