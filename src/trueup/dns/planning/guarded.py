"""Applies the guards to a name's plan: what is withheld, what passes the brake, and what is remembered."""

from collections.abc import Callable, Mapping, Sequence

from trueup.dns.model.declarations import SourceEvent, SourceRef
from trueup.dns.model.ownership_txt import marker_record
from trueup.dns.model.records import RecordChange, RecordSet, ZoneRecords
from trueup.dns.planning.desired import DesiredIndex, WatchState
from trueup.dns.planning.planner import Loss, NamePlan, Planner, RecordWrite
from trueup.dns.planning.record_ownership import RecordOwnership
from trueup.dns.planning.source_policy import UNREAD, Note, SourcePolicies, SourcePolicy
from trueup.dns.provider import Zone
from trueup.dns.settings import DnsSettings
from trueup.ext import digest

# By zone id and `record_id`, a record's notes joined with "+".
StoredNotes = Mapping[str, Mapping[str, str]]

_LABEL = "trueup-notes"
# Followed by a namespace whose claim was refused while the record's source lived.
_REFUSED = "refused:"
_RETAINING = (Note.RETAIN, Note.NAMESPACE_RETAIN, Note.RETAINED)
_OF_NAMESPACE = (Note.NAMESPACE_RETAIN, Note.NAMESPACE_GUARDED)


def record_id(zone: Zone, record: RecordSet) -> str:
    """Its identity, whatever it holds. It is short because a whole zone's must fit in one ConfigMap."""
    return digest(zone.id, record.name, record.slot)[:12]


def split_notes(text: str) -> set[str]:
    return set(text.split("+")) if text else set()


def join_notes(notes: set[str]) -> str:
    return "+".join(sorted(notes))


class GuardedPlanner(Planner):
    """With `notes_in_markers`, as where nothing is stored in the cluster, markers carry the notes too."""

    def __init__(
        self,
        desired: DesiredIndex,
        settings: DnsSettings,
        owner: str,
        policies: SourcePolicies,
        notes: StoredNotes,
        *,
        notes_in_markers: bool = False,
        crd_deletions: Callable[[str], int] = lambda kind: 0,
    ) -> None:
        super().__init__(desired, settings, owner)
        self.policies, self.notes, self.notes_in_markers = policies, notes, notes_in_markers
        self.crd_deletions = crd_deletions

    def plan(self, zone: Zone, records: ZoneRecords, name: str) -> NamePlan:
        plan = super().plan(zone, records, name)
        return _Guarding(self, zone, name, plan).run() if plan.ours or plan.writes else plan

    def is_frozen(self, source: SourceRef) -> bool:
        return self.policies.of(source).frozen is not None


class _Guarding:
    def __init__(self, planner: GuardedPlanner, zone: Zone, name: str, plan: NamePlan) -> None:
        self.planner, self.zone, self.name, self.plan = planner, zone, name, plan
        self.desired, self.policies = planner.desired, planner.policies
        self.notes: dict[RecordSet, set[str]] = {}

    def run(self) -> NamePlan:
        plan, stored = self.plan, self.planner.notes.get(self.zone.id)
        remembered = [
            stored.get(record_id(self.zone, each.record), "") if stored else "" for each in plan.ours
        ]
        for each, text in zip(plan.ours, remembered, strict=True):
            known = split_notes(text or each.markers[0].labels.get(_LABEL, ""))
            self.notes[each.record] = self._notes_of(each, known)
        plan.removals = [write for write in plan.removals if self._may_remove(write)]
        plan.writes = [write for write in plan.writes if self._may_write(write)]
        for each, text in zip(plan.ours, remembered, strict=True):
            if (notes := join_notes(self.notes[each.record])) != text:
                plan.notes[record_id(self.zone, each.record)] = notes
            self._plan_label(each)
        self._tell_groups()
        return plan

    def _policy(self, ref: SourceRef | None) -> SourcePolicy:
        return self.policies.of(ref, exists=ref in self.desired.by_source)

    def _notes_of(self, ownership: RecordOwnership, known: set[str]) -> set[str]:
        holder, slot, notes = ownership.holder, ownership.record.slot, set[str]()
        claimants, exists = self.plan.claimants.get(slot, ()), holder in self.desired.by_source
        if any(holder is None or ref.namespace == holder.namespace for ref in claimants):
            # It is declared, so what its sources say now is all that counts.
            self.plan.declared.append(slot)
            for ref in claimants:
                policy = self._policy(ref)
                notes |= (
                    policy.notes
                    if policy.sees_namespace
                    else policy.notes | known.intersection(_OF_NAMESPACE)
                )
                if policy.frozen is UNREAD:
                    notes |= known
                if policy.warning:
                    self.plan.remarks.append((ref, policy.warning))
        elif holder is None:
            return known
        elif (state := self.desired.watch_state(holder)) is not WatchState.CURRENT:
            is_lost = state is WatchState.UNWATCHED and holder.kind in self.policies.reinstalled
            return known | {Note.CRD} if is_lost else known
        elif (policy := self._policy(holder)).waits is UNREAD:
            return known
        else:
            notes, is_kept = set(known), self.desired.keeps(holder, self.name)
            if exists or self.policies.is_first_hand(holder):
                notes.discard(Note.GUARDED)
            if is_kept or self.policies.is_first_hand(holder):
                notes.discard(Note.RETAIN)
            if policy.sees_namespace:
                notes -= set(_OF_NAMESPACE) if is_kept else {Note.NAMESPACE_GUARDED}
            notes |= policy.notes
            if holder.kind in self.policies.reinstalled and not is_kept:
                notes.add(Note.CRD)
        for ref, event in self.plan.refusals if holder and exists else ():
            if event.reason == "NameConflict" and holder and ref.namespace != holder.namespace:
                notes.add(_REFUSED + ref.namespace)
        return notes

    def _is_retained(self, record: RecordSet, policy: SourcePolicy) -> bool:
        notes = self.notes[record]
        if policy.waits is not UNREAD and (policy.retains or not notes.isdisjoint(_RETAINING)):
            if Note.RETAINED not in notes:
                self.plan.newly_retained.append(record)
            notes.add(Note.RETAINED)
        return Note.RETAINED in notes

    def _may_remove(self, write: RecordWrite) -> bool:
        (record,), policy = write.before, self._policy(write.source)
        if self._is_retained(record, policy):
            self.plan.spared.append((record, "its deletion policy was retain"))
        elif waits := policy.waits:
            self.plan.spared.append((record, waits.message))
            if waits is not UNREAD:
                message = f"{record} is not deleted: {waits.message}"
                self.plan.remarks.append((write.source, SourceEvent.warning(waits.reason, message)))
        else:
            cause = self._why_to_ask(record, write.source)
            self.plan.losses[write] = [self._loss(record, write.source, cause, policy.exempt)]
        return write in self.plan.losses

    def _may_write(self, write: RecordWrite) -> bool:
        assert write.source is not None
        claimants = (ref for record in write.after for ref in self.plan.claimants[record.slot])
        live = (ref for ref in write.predecessors if ref in self.desired.by_source)
        for ref in (write.source, *claimants, *live):
            if frozen := self._policy(ref).frozen:
                whose = "" if ref == write.source else f" for the sake of {ref}"
                message = f"trueup does not {write}{whose}: {frozen.message}"
                self.plan.refusals.append((write.source, SourceEvent(frozen.reason, message)))
                return False
        return not write.predecessors or self._may_take_over(write, write.source)

    def _may_take_over(self, write: RecordWrite, heir: SourceRef) -> bool:
        """To its namespace, a record that goes to another is lost, so it waits as a deletion does."""
        losses = []
        for each in self.plan.ours:
            record, holder = each.record, each.holder
            if record not in write.before or holder is None or holder.namespace == heir.namespace:
                continue
            policy, cause = self._policy(holder), self._why_to_ask(record, holder)
            if self._is_retained(record, policy):
                cause = f"{heir} claimed {self.name}, which {holder} retained"
            elif _REFUSED + heir.namespace in self.notes[record]:
                cause = f"{heir} claimed {self.name}, which it was refused while {holder} held it"
            if waits := policy.waits:
                self.plan.spared.append((record, waits.message))
                if waits is not UNREAD:
                    message = f"{self.name} stays with {holder}: {waits.message}"
                    self.plan.refusals.append((heir, SourceEvent("NameConflict", message)))
                return False
            # The name goes on resolving, so the brake does not count it.
            losses.append(self._loss(record, holder, cause, exempt=True, heir=heir))
        if losses:
            self.plan.losses[write] = losses
        return True

    def _loss(
        self,
        record: RecordSet,
        holder: SourceRef | None,
        cause: str | None,
        exempt: bool,
        heir: SourceRef | None = None,
    ) -> Loss:
        nth = self.planner.crd_deletions(holder.kind) if holder and Note.CRD in self.notes[record] else 0
        return Loss(record, holder, cause, exempt and not cause, heir, nth)

    def _why_to_ask(self, record: RecordSet, holder: SourceRef | None) -> str | None:
        notes = self.notes[record]
        if Note.CRD in notes:
            return f"{holder} may have been deleted only because its CRD was"
        if Note.GUARDED in notes or Note.NAMESPACE_GUARDED in notes:
            return f"{holder or self.name} was paused, protected or wrongly annotated when it was last seen"
        return None

    def _plan_label(self, ownership: RecordOwnership) -> None:
        """A label that is out of date is put right even where the notes are stored elsewhere."""
        record, marker = ownership.record, ownership.markers[0]
        present, notes = split_notes(marker.labels.get(_LABEL, "")), self.notes[record]
        if not (present or (notes and self.planner.notes_in_markers)):
            return
        # Another tenant's claim must not cause a write.
        wanted = {note for note in notes if not note.startswith(_REFUSED)}
        wanted &= wanted if self.planner.notes_in_markers else present
        is_its_own = next(o for o in self.plan.ours if o.markers[0] == marker) is ownership
        if wanted != present and is_its_own and self.planner.settings.policy != "create-only":
            labels = {key: value for key, value in marker.labels.items() if key != _LABEL}
            labelled = marker_record(
                marker.record.name, record, labels | ({_LABEL: join_notes(wanted)} if wanted else {})
            )
            changes = RecordChange("DELETE", marker.record), RecordChange("CREATE", labelled)
            label = join_notes(wanted) or "nothing"
            self.plan.labels.append(
                RecordWrite(self.name, ownership.holder, changes, (record,), (record,), label=label)
            )

    def _tell_groups(self) -> None:
        """Records with set identifiers share the name's traffic."""
        members = {ref for slot, refs in self.plan.claimants.items() if slot[1] for ref in refs}
        holders = (each.holder for each in self.plan.ours if each.record.set_id)
        everyone: Sequence[SourceRef] = sorted(members.union(filter(None, holders))) if members else ()
        for ref in members:
            if others := [str(other) for other in everyone if other.namespace != ref.namespace]:
                message = (
                    f"{self.name} shares its traffic with {', '.join(others[:10])}, of another namespace"
                )
                self.plan.remarks.append((ref, SourceEvent.warning("SharedName", message)))
