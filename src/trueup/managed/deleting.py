"""A pass over an object that is being deleted. Returning None releases it."""

import time

from trueup.managed import convergence
from trueup.managed.plans import Change, S
from trueup.managed.subject import Subject
from trueup.runtime.outcomes import Requeue

_ABSENCE = Change("(existence)", "present", "absent")


async def finalize(subject: Subject[S]) -> Requeue | None:
    ctx = subject.ctx
    observed = await subject.observe()
    await subject.withdraw_hold()
    if observed is not None and not subject.owner.is_same(observed.owner):
        ctx.event("Retained", f"{subject.name} is not this object's, so it is left alone")
        return None
    subject.kind.show(observed)
    if observed is not None and observed.phase == "deleting":
        ctx.reconciling("Deleting", f"{subject.name} is {observed.detail or observed.phase}")
        return subject.poll()
    steps, now = [_ABSENCE] if observed else [], time.time()
    subject.remember(convergence.note_read(subject.history, steps, now, subject.limits))
    ruling = convergence.rule(subject.history, steps, now, subject.limits)
    if ruling is not None and ruling.kind == "settling":
        ctx.reconciling("Deleting", f"waiting to read back the last write to {subject.name}")
        return Requeue(min(subject.poll(ruling.elapsed).after, ruling.wait))
    if observed is None:
        return None
    if ruling is not None:
        ctx.stalled(
            "NotConverging", f"{subject.name} still exists after {subject.limits.max_writes} delete(s)"
        )
        return Requeue(ctx.settings.resync)
    return await subject.write("delete", steps, "", lambda: subject.kind.delete(observed, ctx))
