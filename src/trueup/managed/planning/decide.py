"""The one decision: what happens next to a managed object. It is pure.

The order of a managed kind's guards is written here and nowhere else. The operator carries a decision out,
and `trueup plan` and dry runs show `forecast`, which is the same function called ahead of time. DNS puts the
same guards in order in `dns/planning/guarded.py`.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from msgspec.structs import replace as respec

from trueup.digests import digest
from trueup.durations import format_duration
from trueup.guards import loop_breaker
from trueup.guards.changes import Change, show_value
from trueup.guards.holds import HeldChange, Hold, how_to_decide
from trueup.guards.policy import DELETION_POLICY, DELETION_PROTECTION
from trueup.guards.settings import how_to_allow_adoption, how_to_trust
from trueup.managed.kind import Objection, Repair
from trueup.managed.ownership.state import OwnershipState, explain
from trueup.managed.planning.decisions import Ask, Decision, Defer, Read, Release, Retain, Verify, Wait, Write
from trueup.managed.planning.diff import Plan
from trueup.managed.planning.facts import ABSENCE, EXISTENCE, Facts, is_delete_sent
from trueup.text import first_few

_CALL_OFF = f"To keep it, set the annotation {DELETION_POLICY}: retain"
_UNCHECKED = "A dry run makes no live checks, which may withhold more"
_HOLD_REASONS = {OwnershipState.TRANSFER: "TransferNeeded", OwnershipState.TAKE_OVER: "TakeOverNeeded"}
_A_YEAR = 365 * 86400.0
_MOST_NAMED = 5
# A referrer that lets go wakes the deletion, unless it was in its recovery window.
_POLLS_WHILE_IN_USE = 12


def decide(facts: Facts[Any]) -> Decision:
    if not facts.is_deleted:
        return _live(facts)
    decision = _dry_deletion(facts) if facts.settings.dry_run else _deletion(facts)
    if isinstance(decision, Wait | Ask) and decision.after is None:
        return replace(decision, after=facts.resync)
    return decision


def forecast(facts: Facts[Any]) -> list[Decision]:
    """The operator's next steps, if delays have passed, unread checks pass and Holds are approved."""
    facts = replace(
        facts,
        settings=replace(facts.settings, dry_run=False),
        observed=facts.observed and replace(facts.observed, phase="available"),
        now=facts.now + _A_YEAR,
        history=facts.current_history(),
        checks=facts.checks or (),
        delay_left=0.0,
        brake="go",
        confirmed=True,
    )
    steps = [decide(facts)]
    if isinstance(step := steps[0], Ask):
        return steps + forecast(replace(facts, approved=True))
    if isinstance(step, Write) and step.action == "adopt" and facts.observed:
        return steps + forecast(
            replace(facts, observed=replace(facts.observed, owner=facts.owner), approved=False)
        )
    return steps


# A live object.


def _live(facts: Facts[Any]) -> Decision:
    policy, observed = facts.policy, facts.observed
    if policy.paused_by:
        return Wait(
            "Reconciling", "Paused", f"nothing is read or written until {policy.paused_by} is removed"
        )
    if policy.problem:
        return Wait("Stalled", "InvalidAnnotation", policy.problem)
    if not facts.is_observed:
        return _observe(facts)
    if facts.only_looks:
        return _look(facts)
    if facts.ownership is OwnershipState.MISSING:
        return Wait("Stalled", "NothingToAdopt", _about_ownership(facts), is_error=True)
    if facts.is_anothers:
        return _claim(facts)
    if observed is None and facts.is_outranked:
        return Wait(
            "Stalled", "OtherInstall", f"another install manages this object, and creates {facts.name}"
        )
    if observed is not None and observed.phase != "available":
        return _in_progress(facts, "InProgress")
    plan = facts.plan()
    if plan.action != "none":
        steps = [EXISTENCE] if plan.action == "create" else plan.changes
        return _unless_looping(facts, steps, lambda: _guard(facts, plan))
    if facts.repair:
        return _repair(facts, facts.repair)
    return _unless_looping(facts, [], lambda: Verify(plan=plan, ends_hold=True))


def may_tend(facts: Facts[Any]) -> bool:
    """Whether `while_stalled` may run, after a pass that could not make its changes."""
    is_usable = facts.observed is not None and facts.observed.phase == "available"
    is_off_limits = facts.is_deleted or facts.only_looks or facts.policy.paused_by or facts.policy.problem
    return is_usable and not (is_off_limits or facts.is_anothers or facts.repair)


def repair_while_stalled(facts: Facts[Any], repair: Repair) -> Write | None:
    """The loop breaker judges the repair alone, and keeps what it knows of the stalled changes."""
    change, history = repair.change, replace(facts, history=facts.status.history).current_history()
    own = respec(history, fields=[entry for entry in history.fields if entry.field == change.path])
    own = loop_breaker.note_read(own, [change], facts.now, facts.limits)
    if loop_breaker.rule(own, [change], facts.now, facts.limits):
        return None
    others = [entry for entry in history.fields if entry.field != change.path]
    return Write("repair", repair, changes=[change], history=respec(history, fields=others + own.fields))


def _observe(facts: Facts[Any]) -> Decision:
    if facts.trusted or not facts.kind.privileged:
        return Read("resource")
    obj = facts.kind.obj
    message = (
        f"{obj.api.kind} objects are acted on only in the operator's namespace ({facts.operator_namespace}) "
        "and in trusted ones, because they can affect the whole cluster. "
        + how_to_trust(obj.metadata.namespace)
    )
    return Wait("Stalled", "UntrustedNamespace", message, is_error=True)


def _look(facts: Facts[Any]) -> Decision:
    """Read-only and --dry-run: shows the plan that would run."""
    reason, cause, steps = "ReadOnly", "the object is read-only", []
    if not facts.policy.read_only:
        reason, cause, steps = "DryRun", "the operator runs with --dry-run", forecast(facts)
        if isinstance(refusal := steps[0], Wait) and not refusal.withheld:
            return replace(refusal, ends_hold=False)
    ends_hold = not facts.settings.dry_run
    # Looking would otherwise show a tenant any resource in the account.
    if facts.is_anothers and not facts.may_adopt:
        return replace(_adoption_refused(facts), ends_hold=ends_hold)
    plan = facts.plan()
    shown = Wait("Stalled", reason, "", plan=plan, withheld=plan.changes, ends_hold=ends_hold)
    if plan.action != "none":
        message = f"{cause}, so it does not {plan.action} {facts.name}: {plan.describe()}"
    elif steps and facts.is_anothers:
        message = f"{cause}, so it does not take ownership of {facts.name}"
    else:
        return replace(shown, state="Ready", message=f"{facts.name} matches the spec; {cause}")
    objections = [objection for step in steps for objection in step.objections]
    if objections:
        going = [change.path for change in steps[-1].changes if steps[-1].withheld]
        part = f"{', '.join(going)} would be written, and the rest" if going else "this"
        message += f". Without --dry-run, {part} would wait: {'. '.join(each.message for each in objections)}"
        message += f". {_UNCHECKED}" if going else ""
    return replace(shown, message=message, objections=objections)


def _claim(facts: Facts[Any]) -> Decision:
    """The resource is not this object's: adopt it, ask to take it over, or leave it alone."""
    state, observed = facts.ownership, facts.observed
    assert observed is not None
    if state is OwnershipState.FOREIGN:
        return Wait("Stalled", "NotOwned", _about_ownership(facts), ends_hold=True)
    if state is not OwnershipState.TRANSFER and not facts.may_adopt:
        return _adoption_refused(facts)
    claim = Change("(owner)", str(observed.owner) if observed.owner else None, str(facts.owner))

    def ask_or_adopt() -> Decision:
        objection = Objection("Rejected", f"Taking ownership of {facts.name} was rejected")
        if state in _HOLD_REASONS:
            objection = Objection(_HOLD_REASONS[state], _about_ownership(facts))
        if facts.approved or not (state in _HOLD_REASONS or claim.id in facts.rejected):
            return Write("adopt", changes=[claim], ends_hold=True)
        # The approver also sees what the new owner will change. A tenant does not.
        held = [
            HeldChange.of(claim, objection.reason),
            *(HeldChange.of(c, None) for c in facts.plan().changes),
        ]
        withheld = held if facts.may_adopt else held[:1]
        conditions = [observed.incarnation]
        return Ask(
            objection.reason, objection.message, held, conditions, withheld=withheld, objections=[objection]
        )

    return _unless_looping(facts, [claim], ask_or_adopt)


def _adoption_refused(facts: Facts[Any]) -> Wait:
    message = (
        f"{facts.name} is not this object's, and adoption is not allowed in this namespace. "
        + how_to_allow_adoption(facts.kind.obj.metadata.namespace)
    )
    return Wait("Stalled", "AdoptionNotAllowed", message, is_error=True)


def _about_ownership(facts: Facts[Any]) -> str:
    return explain(facts.ownership, facts.name, facts.observed)


def _guard(facts: Facts[Any], plan: Plan[Any]) -> Decision:
    """Splits a plan into the changes that go ahead and those that wait."""
    assert plan.action != "none"
    objections = [*_standard_objections(facts, plan), *facts.kind.objections(plan)]
    if facts.checks is None:
        return Read("checks", plan=plan)
    objections += facts.checks
    # A Hold may have just been rejected, and a replacement's Namespace may have just been paused.
    if (plan.action == "replace" or facts.status.hold) and not facts.confirmed:
        return Read("confirmation")
    if plan.action == "replace":
        objections += [*_objections_to_replacing(facts), *_objections_to_creating_again(facts)]
    objections += _rejections(facts, plan, objections)
    if objections and plan.action == "update" and all(objection.fields for objection in objections):
        free = facts.plan([name for objection in objections for name in objection.fields])
        if free.changes:
            withheld = [change for change in plan.changes if change not in free.changes]
            return Write("update", plan=free, changes=free.changes, withheld=withheld, objections=objections)
    held = [_as_held(change, plan, objections) for change in plan.changes]
    conditions = (
        plan.changes,
        [each.reason for each in objections],
        facts.observed and facts.observed.incarnation,
    )
    if stop := _unless_approved(facts, objections, held, conditions):
        # What a check objects to may pass by itself.
        return replace(stop, plan=plan, withheld=plan.changes, after=facts.poll() if facts.checks else None)
    steps = [EXISTENCE] if plan.action == "create" else plan.changes
    return Write(plan.action, plan=plan, changes=steps, ends_hold=True)


def _standard_objections(facts: Facts[Any], plan: Plan[Any]) -> list[Objection]:
    """What the framework itself objects to, whatever the kind."""
    if facts.ownership is OwnershipState.LOST:
        return [Objection("Lost", _about_ownership(facts))]
    if plan.action != "replace":
        return []
    fixed = [change for change in plan.changes if change.fixed]
    summary = (
        f"Changing {', '.join(change.path for change in fixed)} deletes {facts.name} and creates it again"
    )
    if facts.policy.protected:
        advice = f"but it is protected. Revert the change, or remove the annotation {DELETION_PROTECTION}"
        return [Objection("DeletionProtected", f"{summary}, {advice}", approvable=False)]
    summary += ". Its data is not copied to the new one" if facts.kind.stateful else ""
    return [Objection("ReplacementNeeded", summary, fields=[change.field for change in fixed])]


def _objections_to_replacing(facts: Facts[Any]) -> list[Objection]:
    if not facts.namespace_is_readable:
        reason = "NamespaceUnreadable"
        cause = "the namespace's annotations cannot be read and may pause it. Grant the operator get on it"
    elif facts.policy.unknown_key:
        reason, cause = "UnknownAnnotation", facts.policy.unknown_key
    elif facts.referrers:
        reason, cause = "InUse", f"{_referring(facts)}. Create another object, and refer to that instead"
    else:
        return []
    return [Objection(reason, f"replacing {facts.name} waits: {cause}", approvable=False)]


def _referring(facts: Facts[Any]) -> str:
    names = sorted({str(each) for each in facts.referrers})
    return f"{first_few(names, _MOST_NAMED)} {'refers' if len(names) == 1 else 'refer'} to it"


def _objections_to_creating_again(facts: Facts[Any]) -> list[Objection]:
    """The create that follows a replacement's delete is planned from the spec alone."""
    create = facts.kind.make_plan(None)
    return [
        replace(
            each, message=f"{facts.name} is not replaced, as it could not be created again: {each.message}"
        )
        for each in facts.kind.objections(create)
        if not each.approvable
    ]


def _rejections(facts: Facts[Any], plan: Plan[Any], objections: Sequence[Objection]) -> list[Objection]:
    """A rejected change still waits after the cause of its Hold has passed."""
    held = {
        change.field: _as_held(change, plan, objections)
        for change in plan.changes
        if facts.is_rejected(_as_held(change, plan, ()))
    }
    if not (fields := [field for field, change in held.items() if change.reason is None]):
        return []
    return [Objection("Rejected", f"The change to {', '.join(fields)} was rejected", fields=fields)]


def _as_held(change: Change, plan: Plan[Any], objections: Sequence[Objection]) -> HeldChange:
    reason = next(
        (o.reason for o in objections if not o.fields or change in plan.changes_to(*o.fields)), None
    )
    # A create is decided as a whole, and that says nothing about a later change to the same fields.
    return HeldChange.of(change, reason, digest(plan.changes)[:12] if plan.action == "create" else change.id)


# An object that is being deleted.


def deletes_resource(facts: Facts[Any]) -> bool:
    """Whether a deleted object is on course to take its resource along. The brake counts those that are."""
    return not (facts.settings.dry_run or _obstacle(facts) or facts.is_anothers or _is_deferred(facts))


def _obstacle(facts: Facts[Any]) -> Decision | None:
    """What keeps the resource, or blocks its deletion. It takes no call to the external system."""
    policy, claims = facts.policy, facts.claims
    # Only the object itself can tell an install to let go of what another has deleted or kept.
    if policy.deletion.value == "retain" and (policy.deletion.is_on_object or not _other_install(facts)):
        return Retain(f"{policy.deletion.source} says so")
    if claims is None:
        return Read("claims")
    if claims.crd_is_deleted:
        return Retain("its CRD is being deleted, or was")
    if other := _other_install(facts):
        advice = f"If that install is gone, let the object go with the annotation {DELETION_POLICY}: retain"
        return Wait(
            "Stalled", "OtherInstall", f"the install with the owner id {other} deletes {facts.name}. {advice}"
        )
    if facts.is_rejected(_as_deletion(facts)):
        return Retain("its deletion was rejected", with_targets=True)
    if claims.duplicate is not None and not policy.protected:
        return Retain(
            f"the {facts.kind.obj.api.kind} {claims.duplicate} names it too, and can have it through a Hold"
        )
    match policy.obstacle:
        case "Paused", _:
            return Wait("Reconciling", "Paused", f"the deletion is paused by {policy.paused_by}. {_CALL_OFF}")
        case "DeletionProtected", _:
            advice = f"To delete it, remove the annotation {DELETION_PROTECTION}. {_CALL_OFF}"
            return Wait("Stalled", "DeletionProtected", f"{facts.name} is protected. {advice}")
        case reason, cause:
            return Wait("Stalled", reason, f"the deletion waits: {cause}")
    return None


def _other_install(facts: Facts[Any]) -> str | None:
    """The owner id of another install that has marked the resource for this very object."""
    tagged, owner_id = facts.observed and facts.observed.owner, facts.status.owner_id
    if tagged and tagged.uid == facts.owner.uid:
        owner_id = tagged.id
    return None if owner_id == facts.owner.id else owner_id


def _has_window(facts: Facts[Any]) -> bool:
    """A deletion that has begun cannot be put off."""
    is_past = facts.status.recovery_window_ended or is_delete_sent(facts.current_history())
    return facts.kind.stateful and facts.policy.recovery_window > 0 and not is_past


def _is_deferred(facts: Facts[Any]) -> bool:
    """One that waits for a person gets its window only once it is approved."""
    return _has_window(facts) and not facts.status.needs_approval


def _as_deletion(facts: Facts[Any], reason: str | None = None) -> HeldChange:
    return HeldChange(id=ABSENCE.id, action="delete", resource=facts.name, reason=reason)


def _dry_deletion(facts: Facts[Any]) -> Decision:
    if isinstance(obstacle := _obstacle(facts), Read):
        return obstacle
    held = HeldChange(
        id="", action="retain" if isinstance(obstacle, Retain) else "delete", resource=facts.name
    )
    undone = f"let the object go, which would keep {facts.name}" if isinstance(obstacle, Retain) else held
    message = f"the operator runs with --dry-run, so it does not {undone}"
    if isinstance(obstacle, Wait):
        message += f". Without --dry-run, this would wait: {obstacle.message}"
    return Wait("Stalled", "DryRun", message, withheld=[held])


def _deletion(facts: Facts[Any]) -> Decision:
    if obstacle := _obstacle(facts):
        return obstacle
    # Putting it off takes no call to the external system, unless the resource was last seen as another's.
    if not facts.is_observed and (facts.status.ownership == "taken" or not _is_deferred(facts)):
        return _observe(facts)
    if facts.is_anothers:
        return Retain("it is not this object's")
    if _is_deferred(facts):
        return Defer(ends_hold=True)
    if facts.observed is None:
        return replace(_unless_looping(facts, [], Release), ends_hold=True)
    if facts.observed.phase == "deleting" or facts.observed.repair:
        return replace(_in_progress(facts, "Deleting"), ends_hold=True)
    if facts.checks is None:
        return Read("checks")
    decision = _unless_looping(facts, [ABSENCE], lambda: _guard_deletion(facts))
    return replace(decision, ends_hold=decision.ends_hold or not facts.checks)


def _guard_deletion(facts: Facts[Any]) -> Decision:
    assert facts.observed is not None
    if facts.delay_left is None or facts.delay_left > 0:
        delay = format_duration(facts.settings.delay_before_deleting(stateful=facts.kind.stateful))
        message = f"{facts.name} is deleted after a delay of {delay}. {_CALL_OFF}"
        if facts.claims and (other := facts.claims.foreign_duplicate):
            message += f". {other} names it too, but that keeps it only once its transfer is approved"
        return Wait(
            "Reconciling",
            "DeletionDelayed",
            message,
            after=facts.delay_left or facts.poll(),
            warning="DeletionPending",
        )
    if facts.referrers:
        return _in_use(facts)
    # Only now, since those that refer to it learn through it what the brake was told.
    if kept := facts.status.kept_for:
        return Retain(f"{kept} refers to it, and stays after a rejection", with_targets=True)
    objections = facts.checks or ()
    reasons = [each.reason for each in objections]
    held = [_as_deletion(facts, next(iter(reasons), None))]
    if stop := _unless_approved(facts, objections, held, (reasons, facts.observed.incarnation), _CALL_OFF):
        return replace(stop, withheld=held, after=facts.poll())
    if stopped := _brake(facts):
        return stopped
    if _has_window(facts):
        return Defer(ends_hold=True)
    return Write("delete", changes=[ABSENCE]) if facts.confirmed else Read("confirmation")


def _in_use(facts: Facts[Any]) -> Wait:
    message, after = (
        f"the deletion of {facts.name} waits: {_referring(facts)}",
        _POLLS_WHILE_IN_USE * facts.poll(),
    )
    if all(each.is_leaving for each in facts.referrers):
        return Wait("Reconciling", "InUse", f"{message}, and must go first", after=after)
    return Wait(
        "Stalled",
        "InUse",
        f"{message}. Remove those references, and let those objects become Ready. {_CALL_OFF}",
        after=after,
    )


def _brake(facts: Facts[Any]) -> Decision | None:
    match facts.brake:
        case None:
            return Read("brake")
        case Hold() as hold:
            message = f"{hold.spec.summary}. {how_to_decide(hold)}"
            return Wait("Stalled", "MassDeletion", message, hold=hold.metadata.name)
        case "wait":
            message = f"waiting to see all other deletions before {facts.name}'s"
            return Wait("Reconciling", "DeletionDelayed", message, after=facts.poll(0))
        case "target held":
            message = f"the deletion of {facts.name} waits, because the brake holds what it refers to"
            return Wait("Reconciling", "TargetHeld", f"{message}. {_CALL_OFF}", after=facts.poll())
        case "rejected":
            return Retain("its deletion was rejected", with_targets=True)
    return None


# The guards that both share.


def _repair(facts: Facts[Any], repair: Repair) -> Decision:
    return _unless_looping(facts, [repair.change], lambda: Write("repair", repair, changes=[repair.change]))


def _in_progress(facts: Facts[Any], reason: str) -> Decision:
    assert facts.observed is not None
    if facts.observed.repair:
        return _repair(facts, facts.observed.repair)
    message = f"{facts.name} is {facts.observed.detail or facts.observed.phase}"
    return Wait("Reconciling", reason, message, after=facts.poll())


def _unless_approved(
    facts: Facts[Any],
    objections: Sequence[Objection],
    held: Sequence[HeldChange],
    conditions: Sequence[object],
    *advice: str,
) -> Wait | Ask | None:
    """An objection that no approval overrides gets no Hold."""
    if firm := next((objection for objection in objections if not objection.approvable), None):
        # Changes that it leaves free wait for other reasons, which a person would meet only one by one.
        others = [each for each in objections if firm.fields and set(each.fields) - set(firm.fields)]
        message = ". Also: ".join(each.message for each in (firm, *others))
        return Wait("Stalled", firm.reason, message, objections=objections, ends_hold=True)
    if not objections or facts.approved:
        return None
    summary = ". ".join([*(objection.message for objection in objections), *advice])
    return Ask(objections[0].reason, summary, held, conditions, objections=objections)


def _unless_looping(facts: Facts[Any], steps: Sequence[Change], go_on: Callable[[], Decision]) -> Decision:
    """Notes that the last read calls for these steps, and goes on unless the loop breaker stops them."""
    history = loop_breaker.note_read(facts.current_history(), steps, facts.now, facts.limits)
    block = loop_breaker.rule(history, steps, facts.now, facts.limits)
    if block is None:
        return replace(go_on(), history=history)
    if block.change is None:
        reason = "Deleting" if facts.is_deleted else "Verifying"
        settling = Wait("Reconciling", reason, f"waiting to read back the last write to {facts.name}")
        if failure := history.failure:
            settling = Wait("Reconciling", failure.reason, failure.message)
        after = min(facts.poll(block.elapsed), block.wait)
        return replace(contest(facts, history) or settling, after=after, history=history)
    if block.kind == "contested" and (contested := contest(facts, history)):
        return replace(contested, after=block.wait, withheld=steps, history=history)
    message = (
        f"{block.change.path} was written {facts.limits.max_writes} time(s) and still differs: sent "
        f"{show_value(block.change.desired)}, read {show_value(block.change.observed)}. Writing has stopped. "
        "Set the field to what is read, or remove it; any change to the spec resumes writing"
    )
    objections = [Objection("NotConverging", message, approvable=False)]
    return Wait("Stalled", "NotConverging", message, withheld=steps, objections=objections, history=history)


def contest(facts: Facts[Any], history: loop_breaker.History) -> Wait | None:
    """The condition of an object whose repairs keep being undone."""
    if not (fields := loop_breaker.contested_fields(history)):
        return None
    message = (
        f"something else keeps undoing {', '.join(fields)}, so repairs are slowed to less than one "
        f"in {format_duration(facts.resync)}. Find the other writer, or unset the field"
    )
    return Wait("Stalled", "Contested", message)
