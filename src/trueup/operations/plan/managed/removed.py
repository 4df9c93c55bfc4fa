"""Plans what becomes of the resource of each AWS object that leaves the manifests."""

import asyncio
import time
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from trueup import Key, Resource, Settings, TrueupError, Watch
from trueup.aws.kind import AwsKind, KindClass
from trueup.ext import Deletion, GuardSettings, Ledger, Unreadable, read_policy, readable, timestamp
from trueup.guards.holds import Hold
from trueup.guards.policy import DELETION_POLICY, DELETION_PROTECTION
from trueup.kube.model.objects import Condition
from trueup.managed.kind import Kind
from trueup.managed.lifecycle.approvals import approves
from trueup.managed.lifecycle.claims import may_have_it
from trueup.managed.lifecycle.deletions import ledger_record
from trueup.managed.ownership.duplicates import is_duplicate
from trueup.managed.planning.burst import burst_of, deletion_of, group_of, nomination_of
from trueup.managed.planning.decide import forecast
from trueup.managed.planning.decisions import Defer, Read, Release, Retain, Wait
from trueup.managed.planning.facts import Claims, Facts
from trueup.managed.status import FINALIZER, is_terminating
from trueup.operations.plan.brake import announce, foretell
from trueup.operations.plan.edit import Edit
from trueup.operations.plan.managed.applied import AppliedObject, weakened_since
from trueup.operations.plan.managed.facts import (
    AT_ONCE,
    checked,
    first_facts,
    from_base,
    is_served,
    observe,
    report_failure,
)
from trueup.operations.plan.managed.references import PlannedNeighbours
from trueup.operations.plan.preview import Entry


@dataclass(frozen=True)
class _Going:
    """A deletion that the brake is shown. One that was asked for earlier has no entry."""

    entry: Entry | None
    deletion: Deletion
    owner_id: str
    window: float = 0.0
    # Whether it gets as far as asking the brake.
    is_due: bool = True


async def plan_removed(
    edit: Edit, applied: Sequence[AppliedObject], around: PlannedNeighbours
) -> list[Entry]:
    entries: list[Entry] = []
    for group in dict.fromkeys(map(group_of, edit.kinds)):
        peers = [cls for cls in edit.kinds if group_of(cls) == group]
        leaving = {cls: await edit.leaving(Watch(cls.resource)) for cls in peers}
        if any(leaving.values()):
            entries += await _Group(edit, applied, leaving, around).plan(group)
    if entries:
        edit.need_settings()
    return entries


def _is_undeletable(obj: Resource, edit: Edit) -> bool:
    """The admission policy goes by the object's own annotation, whatever its deletion policy."""
    is_protected = read_policy(
        obj.api, obj.metadata.annotations, {}, edit.session.use(GuardSettings)
    ).protected
    return is_protected and obj.metadata.deletion_timestamp is None


class _Group:
    """The kinds that one brake counts together."""

    def __init__(
        self,
        edit: Edit,
        applied: Sequence[AppliedObject],
        leaving: dict[KindClass, dict[Key, str]],
        around: PlannedNeighbours,
    ) -> None:
        self.around = around
        self.edit, self.leaving, self.slots = edit, leaving, asyncio.Semaphore(AT_ONCE)
        self.applied = {(type(kind), kind.obj.key): (entry, kind) for entry, kind in applied}
        self.staying: dict[KindClass, dict[Key, Resource]] = {}
        self.going: list[_Going] = []
        self.holds: Sequence[Hold] | None = None

    async def plan(self, group: str) -> list[Entry]:
        for cls in self.leaving:
            self.staying[cls] = await self._staying(cls)
        removals = [
            (cls, key, place) for cls, places in self.leaving.items() for key, place in places.items()
        ]
        entries = await asyncio.gather(*(self._entry(*each) for each in removals))
        if self.going:
            await self._ask_brake(group)
        return entries

    async def _staying(self, cls: KindClass) -> dict[Key, Resource]:
        """The objects once the manifests are applied, and what they create or adopt is Ready."""
        live = await self.edit.live(Watch(cls.resource))
        found = {key: obj for key, obj in live.items() if isinstance(obj, Resource)}
        for (of, key), (entry, kind) in self.applied.items():
            if of is cls and "NotApplied" not in entry.reasons:
                obj = found[key] = kind.obj.copy()
                if entry.outcome == "proceeds":
                    obj.status.ownership = "owned"
                    obj.status.conditions = [Condition(type="Ready", status="True")]
        leaving = {
            key for key in self.leaving[cls] if not (key in found and _is_undeletable(found[key], self.edit))
        }
        return {
            key: obj for key, obj in found.items() if not (key in leaving or obj.metadata.deletion_timestamp)
        }

    async def _entry(self, cls: KindClass, key: Key, place: str) -> Entry:
        api = cls.resource.api
        entry = Entry(api.kind, str(key), "its resource", place, api.group, removed=True)
        try:
            async with self.slots:
                if is_served(self.edit, entry, cls, key.namespace):
                    await self._fill(entry, cls, key)
        except TrueupError as error:
            report_failure(entry, error)
        return entry

    async def _fill(self, entry: Entry, cls: KindClass, key: Key) -> None:
        edit, was = self.edit, self.edit.was(cls.resource).get(key)
        obj = declared = from_base(cls, was, key) if was else None
        if (live := edit.listings.objects[cls.resource].get(key)) is not None:
            obj = readable(live).copy()
        elif edit.listings.covers(cls.resource, key.namespace) or edit.lacks(cls.resource):
            entry.resource = cls.identity_of(cls(declared).obj) if declared else entry.resource
            entry.messages.append("the object is not in the cluster, so nothing is deleted")
            for other, _ in self._namesakes(cls, {entry.resource}):
                if (cls, other) not in self.applied:
                    edit.doubt(f"{entry.title} may be deployed as {other}, which names the same resource.")
            return
        else:
            edit.doubt(
                f"The live {cls.resource.api.plural} were not read, so the base's annotations are used."
            )
        if obj is None:
            entry.stop("error", "neither the live object nor its manifest in the base can be read")
            return
        kind = cls(obj)
        entry.resource = cls.identity_of(obj)
        if _is_undeletable(obj, edit):
            entry.action = "delete"
            advice = f"First remove its annotation {DELETION_PROTECTION}, in a change of its own"
            entry.stop(
                "conflict", f"the API server refuses to delete the object. {advice}", "DeletionProtected"
            )
            return
        if live is not None and FINALIZER not in obj.metadata.finalizers:
            entry.messages.append("the operator does not own it, so nothing is deleted")
            return
        if await edit.namespace(key.namespace) is None:
            edit.doubt(f"The namespace {key.namespace} was not read, and may retain or protect what leaves.")
        if obj.metadata.deletion_timestamp is None:
            obj.metadata.deletion_timestamp = timestamp(time.time())
            obj.metadata.generation += 1
        obj.metadata.uid = obj.metadata.uid or f"{entry.kind}/{key}"
        facts = await first_facts(edit, kind)
        facts = replace(facts, claims=Claims(duplicate=await self._duplicate(entry, facts, kind)))
        await self._follow(entry, kind, facts, self.leaving[cls])
        for (of, _), (new, _) in self.applied.items():
            if entry.action == "delete" and (of, new.object) == (cls, entry.renamed_to):
                advice = f"First give {entry.object} {DELETION_POLICY}: retain, in a change of its own"
                new.stop("conflict", f"this move deletes {entry.resource}. {advice}", "MoveDeletes")

    def _namesakes(self, cls: KindClass, names: set[str]) -> list[tuple[Key, Any]]:
        objects: Iterable[Any] = self.staying[cls].values()
        return [(Key(*other.key), other) for other in objects if names & cls.identities_of(other)]

    async def _duplicate(self, entry: Entry, facts: Facts[Any], kind: AwsKind[Any, Any]) -> Key | None:
        """A namesake that is new in the manifests is the same object under another name."""
        cls = type(kind)
        unreadable = [
            (key, obj)
            for key, obj in self.edit.listings.objects[cls.resource].items()
            if isinstance(obj, Unreadable) and key not in self.staying[cls] and key not in self.leaving[cls]
        ]
        for key, other in (*self._namesakes(cls, cls.identities_of(kind.obj)), *unreadable):
            if not await is_duplicate(other, kind, self.edit.session.client):
                continue
            if (new := self.applied.get((cls, key))) and key not in self.edit.was(cls.resource):
                entry.renamed_to, new[0].renamed_from = new[0].object, entry.object
                renamed = await first_facts(self.edit, new[1])
                new[0].weakened += await weakened_since(self.edit, renamed, new[1], kind.obj)
            if await self._may_have_it(key, facts, kind):
                return key
            entry.messages.append(
                f"{key} names it too, but may not take it from there, so that keeps nothing"
            )
        return None

    async def _may_have_it(self, duplicate: Key, facts: Facts[Any], kind: AwsKind[Any, Any]) -> bool:
        edit = self.edit

        async def is_approved(key: Key) -> bool:
            owner_id = facts.owner.id or edit.owner_id(kind.obj.metadata.namespace) or ""
            return any(approves(hold, owner_id, kind.obj.api, key) for hold in await self._holds())

        async def read_adoption(moved: AwsKind[Any, Any]) -> None:
            moved.adoption_allowed = (await edit.session.setup(type(moved), duplicate.namespace)).may_adopt

        # Without the operator's settings, every namespace is taken to be trusted.
        home = edit.session.operator_namespace or duplicate.namespace
        return await may_have_it(duplicate, kind, facts.settings, home, is_approved, read_adoption)

    async def _holds(self) -> Sequence[Hold]:
        edit = self.edit
        if self.holds is None and edit.client is not None:
            try:
                self.holds = await edit.client.list(Hold, edit.session.state_namespace)
            except TrueupError as error:
                edit.doubt(f"The Holds were not read ({error}), so an approved transfer may keep a resource.")
                self.holds = []
        return self.holds or []

    async def _follow(
        self, entry: Entry, kind: AwsKind[Any, Any], facts: Facts[Any], leaving: Collection[Key]
    ) -> None:
        """Through the recovery window, as the operator does with the object that it kept."""
        window = 0.0
        while isinstance(step := forecast(facts)[0], Read | Defer):
            if isinstance(step, Defer):
                window, facts.status.recovery_window_ended = facts.policy.recovery_window, True
            else:
                facts = await observe(self.edit, entry, facts, self.around)
        if isinstance(step, Retain):
            entry.action = "retain"
            entry.messages.append(f"it is kept: {step.cause}")
            return
        if isinstance(step, Release):
            entry.messages.append("it does not exist, so nothing is deleted")
            return
        entry.action = "delete"
        if isinstance(step, Wait) and facts.referrers and all(each.is_leaving for each in facts.referrers):
            entry.messages.append(f"it goes after {', '.join(map(str, facts.referrers))}")
            facts = replace(facts, referrers=())
            step = forecast(facts)[0]
        if isinstance(step, Wait):
            entry.stop("paused" if step.reason == "Paused" else "conflict", step.message, step.reason)
            return
        observed = facts.observed
        assert observed is not None
        announce(entry, facts.settings.delay_before_deleting(stateful=kind.stateful), window)
        facts = await checked(self.edit, facts, partial(kind.check_delete, observed), leaving=leaving)
        entry.object_to(forecast(facts)[0].objections)
        if deletion := self._deletion(facts):
            self.going.append(_Going(entry, deletion, facts.owner.id, window, is_due=entry.runs))
        entry.tell(kind.explain_delete(observed))

    def _deletion(self, facts: Facts[Any]) -> Deletion | None:
        return deletion_of(type(facts.kind), facts.kind.obj, nomination_of(facts), self.around.kinds)

    async def _under_way(self) -> list[_Going]:
        """The objects that were deleted earlier, and are still there."""
        found = []
        for cls, leaving in self.leaving.items():
            for key, obj in self.edit.listings.objects[cls.resource].items():
                if is_terminating(obj.metadata) and key not in leaving and isinstance(obj, Resource):
                    facts = replace(await first_facts(self.edit, cls(obj.copy())), claims=Claims())
                    if deletion := self._deletion(facts):
                        found.append(_Going(None, deletion, facts.owner.id, is_due=False))
        return found

    async def _ask_brake(self, group: str) -> None:
        edit, stateful = self.edit, next(iter(self.leaving)).stateful
        for cls in self.leaving:
            if (failure := edit.listings.failures.get(cls.resource)) and not edit.lacks(cls.resource):
                edit.doubt(
                    f"Not all {cls.resource.api.plural} were listed ({failure}), so the brake may differ."
                )
        ledger = await self._ledger(group)
        staying: dict[Kind, Iterable[Resource]] = {cls: found.values() for cls, found in self.staying.items()}
        going = [*self.going, *await self._under_way()]
        delay = edit.session.use(GuardSettings).delay_before_deleting(stateful=stateful)
        # Those with the same recovery window reach the brake together.
        for window in sorted({each.window for each in going}):
            together = [each for each in going if each.window == window]
            burst = burst_of((each.deletion for each in together), staying, self.around.kinds)
            due = [
                (each.entry, shown)
                for each, shown in zip(together, burst.deletions, strict=True)
                if each.is_due
            ]
            foretell(edit, ledger, burst, due, window + delay)

    async def _ledger(self, group: str) -> Ledger:
        edit = self.edit
        owner_id, cause = edit.session.use(Settings).owner_id or self.going[0].owner_id, "no cluster"
        if edit.client is not None:
            try:
                return (
                    await ledger_record(edit.client, edit.session.state_namespace, owner_id, group).load()
                    or Ledger()
                )
            except TrueupError as error:
                cause = str(error)
        edit.doubt(f"The brake's ledger was not read ({cause}), so earlier deletions are not counted.")
        return Ledger()
