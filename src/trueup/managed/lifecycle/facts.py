"""Reads the facts that a decision asks for, and shows them in the object's status."""

import contextlib
from dataclasses import replace
from typing import Any

from trueup.clock import Clock
from trueup.guards import loop_breaker
from trueup.guards.namespaces import is_exempt, is_trusted, read_namespace
from trueup.guards.policy import read_policy
from trueup.guards.settings import GuardSettings
from trueup.kube.errors import KubeError
from trueup.managed.kind import ManagedKind, Objection, ShownCondition, read_resource
from trueup.managed.lifecycle.approvals import read_rejections
from trueup.managed.lifecycle.claims import SeenAlive, read_claims
from trueup.managed.lifecycle.deletions import Deletions
from trueup.managed.lifecycle.neighbours import CachedNeighbours, read_referrers, resolve_references
from trueup.managed.lifecycle.records import take_back
from trueup.managed.ownership.duplicates import namesakes
from trueup.managed.ownership.state import OwnershipState
from trueup.managed.ownership.tags import Owner
from trueup.managed.planning.decisions import Read
from trueup.managed.planning.diff import S
from trueup.managed.planning.facts import Facts
from trueup.managed.references.resolution import forget_former, in_the_way
from trueup.managed.status import UNKNOWN_ANNOTATION, ManagedStatus
from trueup.runtime.context import Context
from trueup.runtime.outcomes import StaleCacheError


async def first_facts(kind: ManagedKind[Any, S], ctx: Context) -> Facts[S]:
    obj, settings = kind.obj, ctx.use(GuardSettings)
    is_deleted = obj.metadata.deletion_timestamp is not None
    # Two installs that watch one object would otherwise overwrite each other's status without end.
    if settings.dry_run or obj.status.owner_id != ctx.owner_id:
        # A dry run gives way at once, as any install does to the owner. While there is none, both hold on.
        ctx.patience = 0 if settings.dry_run or obj.status.owner_id else 3
    facts = Facts(
        kind=kind,
        owner=Owner.of(obj, ctx.owner_id),
        settings=settings,
        resync=ctx.settings.resync,
        now=ctx.use(Clock).now(),
        history=obj.status.history,
        operator_namespace=ctx.operator_namespace,
        trusted=is_trusted(ctx, obj.metadata.namespace),
        is_outranked=ctx.is_outranked and obj.status.owner_id not in (None, ctx.owner_id),
        **await read_rejections(kind, ctx, fresh=False),
        **await _policy(kind, ctx, fresh=is_deleted),
    )
    if not is_deleted:
        ctx.memory(SeenAlive).add(obj.metadata.uid)
        await take_back(facts, ctx)
    # Before anything can end the pass. A referrer that was never noted would not be missed later.
    with contextlib.suppress(StaleCacheError, KubeError):
        await read_referrers(kind, neighbours_of(ctx))
    return facts


async def read(asked: Read, facts: Facts[S], ctx: Context) -> Facts[S]:
    kind = facts.kind
    match asked.need:
        case "resource":
            if facts.is_deleted:
                facts = replace(facts, delay_left=ctx.use(Deletions).delay_left(facts, ctx))
            await kind.connect(ctx)
            await resolve_references(kind, neighbours_of(ctx), ctx)
            if facts.policy.read_only:
                forget_former(kind.obj)
            facts = replace(
                facts, now=ctx.use(Clock).now(), is_observed=True, observed=await read_resource(kind)
            )
            await _take_note(facts, ctx)
            return facts
        case "checks" if asked.plan is not None:
            facts = replace(facts, checks=await kind.check(asked.plan, ctx))
            return await _with_referrers(facts, ctx) if asked.plan.action == "replace" else facts
        case "checks":
            assert facts.observed is not None
            return await _with_referrers(
                replace(facts, checks=await kind.check_delete(facts.observed, ctx)), ctx
            )
        case "claims":
            await ctx.use(Deletions).recall_hold(facts, ctx)
            return replace(facts, claims=await read_claims(kind, ctx))
        case "brake":
            deletions = ctx.use(Deletions)
            targets = [] if kind.stateful else neighbours_of(ctx).deleted_targets(kind.obj)
            answer = await deletions.ask_about(targets, kind.obj, ctx)
            return replace(facts, brake=await deletions.ask(kind, ctx) if answer == "go" else answer)
        case "confirmation":
            rejected = await read_rejections(kind, ctx, fresh=True)
            return replace(
                facts, confirmed=True, claims=None, **rejected, **await _policy(kind, ctx, fresh=True)
            )


def neighbours_of(ctx: Context) -> CachedNeighbours:
    return CachedNeighbours(ctx.use(Deletions).controllers)


async def _with_referrers(facts: Facts[S], ctx: Context) -> Facts[S]:
    found, unseen = await read_referrers(facts.kind, around := neighbours_of(ctx))
    found = in_the_way(facts.kind.obj, found, around)
    message = (
        f"objects among {', '.join(unseen)} referred to {facts.name}, and the operator cannot see them now"
    )
    doubts = [Objection("ReferrersUnseen", message)] if unseen else []
    return replace(facts, referrers=found, checks=[*(facts.checks or ()), *doubts])


async def _policy(kind: ManagedKind[Any, Any], ctx: Context, *, fresh: bool) -> dict[str, Any]:
    """The facts that come from the Namespace."""
    obj, settings = kind.obj, ctx.use(GuardSettings)
    namespace = await read_namespace(ctx, obj.metadata.namespace, fresh=fresh)
    on_namespace = namespace.annotations if namespace else None
    policy = read_policy(obj.api, obj.metadata.annotations, on_namespace, settings, kind.aliases)
    deletion = policy.deletion
    if deletion.value == "unknown" and deletion.source != obj.status.deletion_policy_source:
        ctx.event("DeletionPolicyUnknown", f"a deletion would wait: {deletion.source}", warning=True)
    if policy.unknown_key:
        warning = (UNKNOWN_ANNOTATION, f"nothing is deleted while {policy.unknown_key}")
        _set_condition(
            ShownCondition(UNKNOWN_ANNOTATION, True, UNKNOWN_ANNOTATION, warning[1], warning), obj.status, ctx
        )
    else:
        obj.status.conditions = [each for each in obj.status.conditions if each.type != UNKNOWN_ANNOTATION]
    obj.status.deletion_policy, obj.status.deletion_policy_source = deletion.value, deletion.source
    return {
        "policy": policy,
        "namespace_is_readable": namespace is not None,
        "exempt": is_exempt(namespace, settings),
    }


async def _take_note(facts: Facts[Any], ctx: Context) -> None:
    """Records whose the resource is, and shows it to an object that may see it."""
    status, state = facts.status, facts.ownership
    acts = not (facts.is_deleted or facts.only_looks or state is OwnershipState.MISSING)
    if facts.is_anothers:
        if acts and status.ownership == "owned" and status.owner_id in (None, facts.owner.id):
            status.ownership = "taken"
            ctx.event(
                "OwnershipLost", f"{facts.name} is no longer this object's, so writing stops", warning=True
            )
        asked_for = facts.policy.read_only or state is not OwnershipState.FOREIGN
        if facts.only_looks and asked_for and facts.may_adopt:
            _show(facts, ctx)
        return
    if acts:
        await ctx.add_finalizer()
    _show(facts, ctx)
    if acts and facts.observed is not None:
        if status.ownership != "owned":
            ctx.wake(namesakes(facts.kind, ctx))  # A former owner notices at once.
            await take_back(facts, ctx)
        status.ownership, status.owner_id = "owned", facts.owner.id
        ctx.patience = None
        # While our own replacement is under way, a lagging read still shows the old resource.
        is_replaced = loop_breaker.writes_so_far(facts.current_history()) > 0
        if facts.kind.stateful and facts.observed.phase == "available" and not is_replaced:
            status.existed = True


def _show(facts: Facts[Any], ctx: Context) -> None:
    for shown in facts.kind.show(facts.observed) or ():
        _set_condition(shown, facts.status, ctx)


def _set_condition(shown: ShownCondition, status: ManagedStatus, ctx: Context) -> None:
    before = status.condition(shown.type)
    if shown.warning and (before is None or (before.reason, before.message) != (shown.reason, shown.message)):
        ctx.event(*shown.warning, warning=True)
    ctx.condition(shown.type, shown.holds, shown.reason, shown.message)
