"""Plans the manifests of the AWS kinds against the cluster and AWS."""

import asyncio
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from trueup import Key, Model, Plan, Resource, TrueupError, Watch
from trueup.aws.kind import AwsKind
from trueup.aws.outlook import Consequence
from trueup.ext import DELETION_POLICY, Change, to_plain, unnamed
from trueup.managed.kind import resolved_spec
from trueup.managed.lifecycle.records import resource_names, takes_back
from trueup.managed.planning.decide import decide, forecast
from trueup.managed.planning.decisions import Read
from trueup.managed.planning.facts import Facts
from trueup.operations.plan.edit import Edit
from trueup.operations.plan.managed.facts import (
    AT_ONCE,
    checked,
    first_facts,
    from_base,
    has_unknowns,
    is_served,
    observe,
    report_failure,
)
from trueup.operations.plan.managed.references import PlannedNeighbours
from trueup.operations.plan.preview import Entry, fill_in, refused_changes
from trueup.operations.plan.weakening import weakened, withdrawn

AppliedObject = tuple[Entry, AwsKind[Any, Any]]

_SENT = Consequence("the Secret's value is sent to AWS, unless it is the same")
_TRUST_UNKNOWN = (
    "EKS kinds, generated kinds and adoption need a namespace that the operator trusts, which is not checked."
)


async def plan_applied(edit: Edit, around: PlannedNeighbours) -> list[AppliedObject]:
    """Each kind is left with its object as it would be once applied. Targets come before their referrers."""
    kinds, subjects = {kind.resource: kind for kind in edit.kinds}, list[AppliedObject]()
    leaving = {resource: await edit.leaving(Watch(resource)) for resource in kinds}
    declared: dict[tuple[type, str], set[str]] = {}
    for manifest in (each for each in edit.manifests.found if type(each.obj) in kinds):
        obj = manifest.obj.copy()
        obj.metadata.namespace = obj.metadata.namespace or edit.home
        if obj.key not in leaving[type(obj)]:
            kind = kinds[type(obj)](obj)
            entry = Entry(obj.api.kind, str(obj.key), kind.identity_of(obj), manifest.place, obj.api.group)
            subjects.append((entry, kind))
            around.apply(obj)
            declared.setdefault((type(obj), obj.metadata.namespace), set()).add(kind.identity_of(obj))
    slots, gathered = asyncio.Semaphore(AT_ONCE), list[tuple[Entry, Facts[Any]]]()

    async def fill(entry: Entry, kind: AwsKind[Any, Any]) -> None:
        async with slots:
            try:
                neighbours = declared[kind.resource, kind.obj.metadata.namespace]
                if facts := await _fill(edit, entry, kind, around, leaving[kind.resource], neighbours):
                    gathered.append((entry, facts))
            except TrueupError as error:
                report_failure(entry, error)

    await around.load()
    waves = [[subjects[at] for at in wave] for wave in around.in_waves([kind.obj for _, kind in subjects])]
    for wave in waves:
        await asyncio.gather(*(fill(*subject) for subject in wave))
    subjects = [subject for wave in waves for subject in wave]
    _mark_duplicates(subjects)
    for entry, facts in gathered:
        if facts.kind.stateful and entry.runs:
            await _mark_recovery(edit, entry, facts)
    return subjects


async def _mark_recovery(edit: Edit, entry: Entry, facts: Facts[Any]) -> None:
    names = resource_names(facts.kind)
    for record in (each for each in await edit.pending_deletions() if each.spec.resource in names):
        # An owner id that is not known is taken to be the record's.
        owner_id = facts.owner.id or edit.owner_id(facts.kind.obj.metadata.namespace) or record.spec.owner_id
        if takes_back(replace(facts, owner=replace(facts.owner, id=owner_id)), record):
            entry.recovers = True
            entry.messages.append("it is in its recovery window, and applying this takes it back")
            return


async def _fill(
    edit: Edit,
    entry: Entry,
    kind: AwsKind[Any, Any],
    around: PlannedNeighbours,
    leaving: Collection[Key],
    declared: Collection[str],
) -> Facts[Any] | None:
    obj, meta = kind.obj, kind.obj.metadata
    if not is_served(edit, entry, type(kind), meta.namespace):
        return None
    earlier = stored = await edit.stored(obj)
    if not edit.sees(obj) and (was := edit.was(kind.resource).get(obj.key)):
        earlier = from_base(type(kind), was, obj.key)
    earlier_spec = type(kind)(earlier.copy()).obj.spec if earlier else None
    refusals = refused_changes(earlier_spec, obj.spec) if earlier_spec else []
    if stored and stored.metadata.deletion_timestamp:
        advice = (
            f"To keep its resource, annotate it with {DELETION_POLICY}=retain, and apply once it has gone"
        )
        refusals.append(f"the object is being deleted, and applying it does not stop that. {advice}")
    if refusal := "; ".join(refusals) or await edit.refusal(obj, stored):
        entry.stop("conflict", refusal, "NotApplied")
        return None
    if stored:
        obj.status, meta.annotations = stored.status, edit.without_dropped(stored) | meta.annotations
    meta.generation = stored.metadata.generation + (earlier_spec != obj.spec) if stored else 1
    meta.deletion_timestamp, kind.spec = None, resolved_spec(obj)
    facts = await first_facts(edit, kind)
    if earlier:
        entry.weakened = await weakened_since(edit, facts, kind, earlier)
    if decide(facts) == Read("resource"):
        facts = await observe(edit, entry, facts, around)
        plan = forecast(facts)[-1].plan
        if plan and plan.action != "none" and has_unknowns(kind):
            edit.note("Objects with values that are known after apply were not checked against AWS's rules.")
        elif plan and plan.action != "none" and not facts.policy.read_only:
            check = partial(kind.check, facts.plan())
            facts = await checked(edit, facts, check, leaving=leaving, declared=declared)
    fill_in(entry, facts)
    if facts.is_observed:
        _explain(entry, facts, kind)
        _show_new_secrets(entry, kind, earlier_spec)
        _offer(entry, facts, kind, around)
        is_new = obj.status.ownership is None
        if (
            edit.session.operator_namespace is None
            and (entry.adopts or kind.privileged or kind.is_generated)
            and is_new
        ):
            edit.note(_TRUST_UNKNOWN)
    return facts


async def weakened_since(
    edit: Edit, facts: Facts[Any], kind: AwsKind[Any, Any], earlier: Resource
) -> list[Change]:
    """Both sides get the same Namespace, whose own change has its own entry."""
    old = type(kind)(earlier.copy())
    found = [*weakened((await first_facts(edit, old)).policy, facts.policy, stateful=kind.stateful)]
    found += withdrawn(earlier, kind.obj)
    now = kind.safeguards()
    return found + [
        Change(name, True, False) for name, on in old.safeguards().items() if on and not now[name]
    ]


def _explain(entry: Entry, facts: Facts[Any], kind: AwsKind[Any, Any]) -> None:
    if facts.observed is None or facts.policy.read_only:
        return
    plan = facts.plan() if entry.action == "update" else Plan("none", (), kind.spec, None, {})
    for change, consequence in kind.explain(plan):
        if consequence and change is None:
            entry.messages.append(consequence.text)
        elif consequence and change:
            entry.consequences[change.path] = consequence
            entry.weakened += [change] if consequence.weakens_guard else []
    if entry.action == "replace" and entry.runs:
        entry.tell(kind.explain_delete(facts.observed))


def _show_new_secrets(entry: Entry, kind: AwsKind[Any, Any], earlier_spec: Model | None) -> None:
    """The Secrets are not read, so another one is taken to hold another value."""
    if earlier_spec is None or not entry.runs or entry.action not in ("none", "update"):
        return
    before, after = (
        dict(each for name in kind.secret_fields for each in _secrets_in(name, to_plain(spec).get(name)))
        for spec in (earlier_spec, kind.obj.spec)
    )
    if new := tuple(
        Change(path, before.get(path), one) for path, one in after.items() if one != before.get(path)
    ):
        entry.action, entry.changes = "update", [*entry.changes, *new]
        explained = kind.explain(Plan("update", new, kind.spec, None, {}))
        said = {change.path: found for change, found in explained if change}
        entry.consequences |= {change.path: said.get(change.path) or _SENT for change in new}


def _secrets_in(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    """The field names one Secret and its key, or maps properties to those."""
    if value and all(isinstance(each, dict) for each in value.values()):
        yield from ((f"{path}.{name}", each) for name, each in value.items())
    elif value:
        yield path, value


def _offer(entry: Entry, facts: Facts[Any], kind: AwsKind[Any, Any], around: PlannedNeighbours) -> None:
    """Gives the objects that refer to this one what they would get."""
    if entry.action == "replace" and (dragged := [*map(str, around.dragged_along(type(kind), kind.obj))]):
        entry.messages.append(f"replacing it would drag along {', '.join(dragged)}")
    is_new = entry.action in ("create", "replace")
    if entry.runs or (entry.outcome == "read-only" and entry.action == "none"):
        if not is_new:
            kind.show(facts.observed)
        around.planned(kind, is_new=is_new)


def _mark_duplicates(subjects: Sequence[AppliedObject]) -> None:
    earlier: dict[tuple[object, ...], list[AppliedObject]] = {}
    for entry, kind in subjects:
        claims: list[tuple[object, ...]] = [("defines the same object", kind.resource, entry.object)]
        if entry.outcome != "read-only" and entry.resource != unnamed(kind.obj.key):
            # By service, so that a hand-written kind meets a generated one that spells the name alike.
            claims.append(("names the same resource", kind.service, entry.kind, entry.resource))
        for claim in claims:
            others = earlier.setdefault(claim, [])
            if other := next((one for one, its in others if _is_in_same_place(kind, its)), None):
                for one, two in ((entry, other), (other, entry)):
                    outcome = one.outcome if one.outcome == "error" else "conflict"
                    one.stop(outcome, f"{two.object} at {two.place} {claim[0]}. Keep only one", "Duplicate")
                break
            others.append((entry, kind))


def _is_in_same_place(one: AwsKind[Any, Any], other: AwsKind[Any, Any]) -> bool:
    """Only the hand-written kind may know that a name, such as a bucket's, is the same everywhere."""
    places = {kind.location(kind.obj) for kind in (one, other)}
    is_same_object = (one.resource, one.obj.key) == (other.resource, other.obj.key)
    return is_same_object or len(places) == 1 or (None in places and one.resource is not other.resource)
