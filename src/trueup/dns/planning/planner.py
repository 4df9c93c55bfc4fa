"""Plans one name in one zone. Pure, and its cost does not depend on the size of the zone."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from trueup.dns.model.declarations import SourceEvent, SourceRef
from trueup.dns.model.ownership_txt import MarkerNames, marker_record, parse_marker
from trueup.dns.model.records import (
    ADDRESS_TYPES,
    DEFAULT_TTL,
    RecordChange,
    RecordSet,
    Slot,
    ZoneRecords,
    can_coexist,
    is_valid_length,
    is_within,
    satisfies,
)
from trueup.dns.planning.desired import DesiredIndex, NameClaim, WatchState
from trueup.dns.planning.record_ownership import RecordOwnership, is_shared, ownership_of
from trueup.dns.planning.weighted import is_weighted, shared_ttl
from trueup.dns.provider import Zone
from trueup.dns.settings import DnsSettings


@dataclass(frozen=True, slots=True)
class RecordWrite:
    """Changes that stand or fall together: one source's records at one name, with their markers.

    A weighted group's TTL changes in one write, which holds the records of all its sources.
    """

    name: str
    source: SourceRef | None
    changes: tuple[RecordChange, ...]
    # The records without their markers.
    before: tuple[RecordSet, ...]
    after: tuple[RecordSet, ...]
    account: str | None = None
    # The other sources whose records it replaces.
    predecessors: tuple[SourceRef, ...] = ()
    # If it only changes the notes in a marker, what they become.
    label: str | None = None

    @property
    def action(self) -> str:
        return "update" if self.before and self.after else "create" if self.after else "delete"

    def __str__(self) -> str:
        before, after = ("; ".join(map(str, records)) for records in (self.before, self.after))
        if self.label:
            return f"note {self.label} in the ownership record of {after}"
        if before == after:
            return f"mark {after} as owned by {self.source}"
        return (
            f"change {before} -> {after}"
            if before and after
            else f"create {after}"
            if after
            else f"delete {before}"
        )


HANDOVER_REJECTED = "was rejected. To free the name, delete its record by hand"


@dataclass(frozen=True, slots=True)
class Loss:
    """A record that is deleted, or that goes to `heir` in another namespace."""

    record: RecordSet
    holder: SourceRef | None
    # Why it needs approval even on its own.
    cause: str | None = None
    exempt: bool = False
    heir: SourceRef | None = None
    # Which deletion of its source's CRD it may be due to. An approval from before that does not cover it.
    crd_deletion: int = 0

    @property
    def wait(self) -> str:
        """What a handover waits for, unless it was rejected."""
        return f"waits for a Hold, because {self.cause}" if self.cause else "waits for the deletion delay"


@dataclass(slots=True)
class NamePlan:
    writes: list[RecordWrite] = field(default_factory=list)
    # Owned records that nothing wants. They pass the delay and the brake first.
    removals: list[RecordWrite] = field(default_factory=list)
    refusals: list[tuple[SourceRef, SourceEvent]] = field(default_factory=list)
    # Owned records that nothing wants, as far as is known, and why each stays.
    spared: list[tuple[RecordSet, str]] = field(default_factory=list)
    ownerships: Sequence[RecordOwnership] = ()
    ours: Sequence[RecordOwnership] = ()
    # The sources whose claims were not refused.
    claimants: dict[Slot, list[SourceRef]] = field(default_factory=dict)
    remarks: list[tuple[SourceRef | None, SourceEvent]] = field(default_factory=list)
    # The rest is filled in by `GuardedPlanner`. A write that has losses passes the delay and the brake first.
    losses: dict[RecordWrite, list[Loss]] = field(default_factory=dict)
    # The records of ours that their own namespace claims.
    declared: list[Slot] = field(default_factory=list)
    # The notes that have changed, by record id, and the writes that bring markers in line with them.
    notes: dict[str, str] = field(default_factory=dict)
    labels: list[RecordWrite] = field(default_factory=list)
    newly_retained: list[RecordSet] = field(default_factory=list)


class Planner:
    def __init__(self, desired: DesiredIndex, settings: DnsSettings, owner: str) -> None:
        self.desired, self.settings, self.owner = desired, settings, owner
        self.names = MarkerNames(settings.txt_prefix, settings.txt_suffix, settings.txt_wildcard_replacement)
        self.record_types = settings.record_types

    def plan(self, zone: Zone, records: ZoneRecords, name: str) -> NamePlan:
        return _NamePlanning(self, zone, records, name).run()

    def is_frozen(self, source: SourceRef) -> bool:
        """Whether a guard will withhold its writes."""
        return False


class _NamePlanning:
    def __init__(self, planner: Planner, zone: Zone, records: ZoneRecords, name: str) -> None:
        self.planner, self.zone, self.records, self.name = planner, zone, records, name
        self.settings, self.desired = planner.settings, planner.desired
        self.claims = self.desired.claims_in(zone, name)
        self.held = {r.slot: ownership_of(r, records, planner.names, self.claims) for r in records.at(name)}
        self.accepted: dict[Slot, NameClaim] = {}
        self.displaced: dict[Slot, SourceRef] = {}
        self.without_target: set[SourceRef] = set()
        self.plan = NamePlan(
            ownerships=list(self.held.values()), ours=list(filter(self._is_ours, self.held.values()))
        )

    def run(self) -> NamePlan:
        self._admit_all(foresee=True)
        together = self._share_ttls()
        for source in dict.fromkeys(claim.source for claim in self.accepted.values()):
            if source not in together:
                self._plan_write([source])
        if together:
            self._plan_write(together)
        for ownership in self.plan.ours:
            if (slot := ownership.record.slot) not in self.accepted and slot not in self.displaced:
                self._plan_removal(ownership)
        return self.plan

    def _admit_all(self, *, foresee: bool) -> None:
        claims = self._with_targets(foresee)
        for claim in sorted(claims, key=self._rank) if len(claims) > 1 else claims:
            if (refusal := self._admit(claim)) is not None:
                self.plan.refusals.append((claim.source, refusal))
            else:
                self.plan.claimants.setdefault(claim.record.slot, []).append(claim.source)

    def _with_targets(self, foresee: bool) -> list[NameClaim]:
        """An alias to a record in the zone takes only the types that the target has, or is about to get."""
        local = {target for claim in self.claims if (target := self._local_target(claim))}
        if not local:
            return self.claims
        types = {target: self._types_at(target, foresee) for target in local}
        usable, lacking = list[NameClaim](), list[NameClaim]()
        for claim in self.claims:
            target = self._local_target(claim)
            (lacking if target and claim.record.type not in types[target] else usable).append(claim)
        served = {(claim.source, claim.record.set_id, claim.record.alias) for claim in usable}
        for claim in lacking:
            if not claim.is_spare and (claim.source, claim.record.set_id, claim.record.alias) not in served:
                self.without_target.add(claim.source)
                message = (
                    f"{self.name} is left as it is: its alias target {self._local_target(claim)} has no "
                    f"{claim.record.type} record in {self.zone}"
                )
                self.plan.refusals.append((claim.source, SourceEvent("NoAliasTarget", message)))
            elif (held := self.held.get(claim.record.slot)) and satisfies(held.record, claim.record):
                usable.append(claim)  # It does no harm, and works again when the target is back.
                message = (
                    f"the {claim.record.type} alias of {self.name} stays, but gives no answer while its "
                    f"target {self._local_target(claim)} has no such record"
                )
                self.plan.remarks.append((claim.source, SourceEvent.warning("DanglingAlias", message)))
        return usable

    def _local_target(self, claim: NameClaim) -> str | None:
        alias = claim.record.alias
        return alias.name if alias and alias.zone_id == self.zone.id else None

    def _keeps(self, holder: SourceRef) -> bool:
        return holder in self.without_target or self.desired.keeps(holder, self.name)

    def _types_at(self, name: str, foresee: bool) -> set[str]:
        """It looks one step ahead. A longer chain of aliases is planned again as each link is written."""
        other = _NamePlanning(self.planner, self.zone, self.records, name)
        if foresee:
            other._admit_all(foresee=False)
        return {type for type, _ in (*other.held, *other.accepted)}

    def _share_ttls(self) -> list[SourceRef]:
        """Gives each weighted group one TTL. The sources that it gives must be written together."""
        groups: dict[str, list[NameClaim]] = {}
        for claim in self.accepted.values():
            if is_weighted(claim.record):
                groups.setdefault(claim.record.type, []).append(claim)
        together: list[NameClaim] = []
        for type, members in groups.items():
            existing = [
                o.record for o in self.held.values() if o.record.type == type and is_weighted(o.record)
            ]
            may_change = self.settings.policy != "create-only" and self._can_share_a_write(members)
            ttl = shared_ttl(members, existing, may_change=may_change)
            together += members if any(record.ttl != ttl for record in existing) else ()
            for claim in members:
                self.accepted[claim.record.slot] = dataclasses.replace(
                    claim, record=replace(claim.record, ttl=ttl)
                )
                if claim.record.ttl not in (None, ttl):
                    message = (
                        f"{self.name} {type} has the TTL {ttl}, not {claim.record.ttl}: weighted records "
                        "share one TTL. It changes once all can be written together and ask for the same"
                    )
                    self.plan.remarks.append((claim.source, SourceEvent.warning("TtlShared", message)))
        # The write is reported on the first, so that is one that asked for it.
        return list(dict.fromkeys(c.source for c in sorted(together, key=lambda c: c.record.ttl is None)))

    def _can_share_a_write(self, members: Sequence[NameClaim]) -> bool:
        """One write goes out with one account's rights, and one paused source would withhold all of it."""
        sources = {source for claim in members for source in self.plan.claimants[claim.record.slot]}
        return (
            len({claim.account for claim in members}) == 1
            and len(set(map(self.planner.is_frozen, sources))) == 1
            and not self._is_changing_hands(members)
        )

    def _is_changing_hands(self, members: Sequence[NameClaim]) -> bool:
        """A handover between namespaces has guards of its own, so it must not ride on another's write."""
        heirs = {slot: claim.source for slot, claim in self.accepted.items()} | self.displaced
        sources = {claim.source for claim in members}
        return any(
            heirs.get(slot) in sources and each.holder and each.holder.namespace != heirs[slot].namespace
            for slot, each in self.held.items()
        )

    def _is_ours(self, ownership: RecordOwnership) -> bool:
        record = ownership.record
        zones_own = record.type == "NS" and record.name == self.zone.name
        return (
            ownership.owner == self.planner.owner
            and record.type in self.planner.record_types
            and not zones_own
        )

    def _rank(self, claim: NameClaim) -> tuple[object, ...]:
        """The holder, then its namespace, whoever needs no change, and the oldest. A CNAME loses a tie."""
        ownership, holders = self.held.get(claim.record.slot), [other.holder for other in self.held.values()]
        return (
            ownership is None or ownership.holder != claim.source,
            claim.source not in holders,
            all(holder is None or holder.namespace != claim.source.namespace for holder in holders),
            ownership is None or not satisfies(ownership.record, claim.record),
            claim.record.type == "CNAME",
            claim.created,
            claim.source,
        )

    def _admit(self, claim: NameClaim) -> SourceEvent | None:
        record = claim.record
        if self.name == self.zone.name and record.type in ("NS", "CNAME"):
            return SourceEvent(
                "InvalidRecord", f"{self.name} is the zone's apex, which cannot be given a {record.type}"
            )
        if parse_marker(record) is not None:
            # It could make any record in the zone look like ours.
            return SourceEvent(
                "InvalidRecord", f"{self.name} TXT is an ownership record, which cannot be declared"
            )
        if (winner := self.accepted.get(record.slot)) is not None:
            return self._share(winner, claim)
        for other in self.accepted.values():
            if not can_coexist(record, other.record) or self._intrudes(claim, other.record, other.source):
                return _conflict(self.name, other.source)
        in_the_way = [ownership for ownership in self.held.values() if self._is_in_the_way(ownership, claim)]
        for ownership in in_the_way:
            if (refusal := self._why_it_stays(ownership, claim)) is not None:
                return refusal
        if record.slot not in self.held and self._new_marker_name(record, in_the_way) is None:
            return SourceEvent(
                "NoMarker",
                f"{self.name} is not created: its ownership TXT record's name is taken or too long",
            )
        self.accepted[record.slot] = claim
        self.displaced |= {t.record.slot: claim.source for t in in_the_way if t.record.slot != record.slot}
        return None

    def _share(self, winner: NameClaim, claim: NameClaim) -> SourceEvent | None:
        one, other = winner.record, claim.record
        if satisfies(one, replace(other, ttl=None)):
            return None  # such as two Ingresses behind one load balancer
        alike = replace(one, values=()) == replace(other, values=()) and one.type != "CNAME"
        related = winner.source == claim.source or (
            self.settings.merge_targets and winner.source.kind == claim.source.kind
        )
        if not (alike and related):
            return _conflict(self.name, winner.source)
        merged = replace(one, values=tuple(sorted({*one.values, *other.values})))
        self.accepted[one.slot] = NameClaim(
            winner.source, merged, winner.created, winner.account, winner.labels
        )
        return None

    def _intrudes(self, claim: NameClaim, other: RecordSet, holder: SourceRef | None) -> bool:
        """A new AAAA beside another tenant's A would take part of its traffic."""
        record = claim.record
        addresses = (
            record.type in ADDRESS_TYPES and other.type in ADDRESS_TYPES and record.set_id == other.set_id
        )
        return (
            addresses
            and record.slot not in self.held
            and (holder is None or holder.namespace != claim.source.namespace)
        )

    def _is_in_the_way(self, ownership: RecordOwnership, claim: NameClaim) -> bool:
        record, other = claim.record, ownership.record
        if other.slot == record.slot:
            return True
        if other.slot in self.accepted or other.slot in self.displaced:
            return False
        # An untyped marker shares its record's name, and goes when that record does.
        marked = [held for held in self.held.values() if any(m.record == other for m in held.markers)]
        if marked and not any(can_coexist(record, held.record) for held in marked):
            return False
        return not can_coexist(record, other) or self._intrudes(
            claim, other, ownership.holder if self._is_ours(ownership) else None
        )

    def _why_it_stays(self, ownership: RecordOwnership, claim: NameClaim) -> SourceEvent | None:
        """None if this claim may change or replace the record."""
        existing, holder, policy = ownership.record, ownership.holder, self.settings.policy
        migrating = ownership.owner is not None and ownership.owner == self.settings.migrate_from_txt_owner
        migrating &= existing.type in self.planner.record_types
        if not self._is_ours(ownership) and not migrating:
            whose = (
                f"belongs to the owner {ownership.owner!r}" if ownership.owner else "has no ownership record"
            )
            return SourceEvent(
                "NotOwned",
                f"{existing} in {self.zone} {whose}, so it is left alone. It may be in use: "
                "find out whose it is, or use another name",
            )
        if holder is not None and holder != claim.source and not migrating:
            watch_state = self.desired.watch_state(holder)
            # A kind that is no longer read hands over within its namespace, as from Ingress to HTTPRoute.
            unseen = watch_state is WatchState.STALE or (
                watch_state is WatchState.UNWATCHED and holder.namespace != claim.source.namespace
            )
            if (unseen or self._keeps(holder)) and not satisfies(existing, claim.record):
                return _conflict(self.name, holder)
        replaces = existing.slot != claim.record.slot
        if (policy == "create-only" and not satisfies(existing, claim.record)) or (
            policy != "sync" and replaces
        ):
            return SourceEvent(
                "PolicyForbids", f"{existing} differs from what is wanted, and --policy={policy} keeps it"
            )
        return None

    def _new_marker_name(self, record: RecordSet, leaving: Sequence[RecordOwnership]) -> str | None:
        names = self.planner.names
        type = self.settings.txt_alias_marker.upper() if record.type == "A" and record.alias else record.type
        freed = [marker.record for ownership in leaving for marker in ownership.markers]
        probe = marker_record("", record, {})
        # A leftover marker of another owner would claim the new record, whichever name ours had.
        for name, typed in names.candidates(record):
            marker = parse_marker(self.records.get(name, probe.slot))
            if (
                typed
                and marker
                and marker.owner not in (self.planner.owner, self.settings.migrate_from_txt_owner)
            ):
                return None
        for name in (names.name_for(record.name, type), names.fallback_for(record.name, record.type)):
            if is_within(name, self.zone.name) and is_valid_length(name):
                others = [held for held in self.records.at(name) if held not in freed]
                leftover = [held for held in others if held.slot == probe.slot and parse_marker(held)]
                usable = all(held in leftover or can_coexist(probe, held) for held in others)
                marker_there = replace(probe, name=name)
                shared = is_shared(marker_there, record, self.records, names)
                if usable and not shared and not self._is_spoken_for(marker_there, record):
                    return name
        return None

    def _is_spoken_for(self, marker: RecordSet, covered: RecordSet) -> bool:
        """Whether another host's wanted record, which may be in the same batch, needs the marker's name."""
        hosts = {marker.name, *self.planner.names.hosts_for(marker.name)} - {self.name}
        wanted = ZoneRecords(c.record for host in hosts for c in self.desired.claims_in(self.zone, host))
        blocked = not all(can_coexist(marker, other) for other in wanted.at(marker.name))
        return blocked or is_shared(marker, covered, wanted, self.planner.names)

    def _plan_write(self, sources: Sequence[SourceRef]) -> None:
        leaving = [self.held[slot] for slot, by in self.displaced.items() if by in sources]
        arriving: list[RecordSet] = []
        markers: dict[tuple[str, Slot], RecordSet] = {}
        account = None
        for slot, claim in self.accepted.items():
            ownership = self.held.get(slot)
            if claim.source not in sources or (ownership is not None and self._is_settled(ownership, claim)):
                continue
            account, record = claim.account, _to_write(claim.record, ownership)
            names = (
                [m.record.name for m in ownership.markers]
                if ownership
                else [self._new_marker_name(record, leaving)]
            )
            leaving += [ownership] if ownership else []
            arriving.append(record)
            labels = {**claim.labels, "owner": self.planner.owner, "resource": str(claim.source)}
            for name in filter(None, names):
                marker = marker_record(name, record, labels)
                markers[name, marker.slot] = marker
        if arriving or leaving:
            replaced = [found for name, slot in markers if (found := self.records.get(name, slot))]
            deletes = dict.fromkeys([*self._with_markers(leaving), *replaced])
            changes = [RecordChange("DELETE", record) for record in deletes]
            changes += [RecordChange("CREATE", record) for record in (*arriving, *markers.values())]
            before = tuple(ownership.record for ownership in leaving)
            others = tuple(holder for each in leaving if (holder := each.holder) and holder not in sources)
            self.plan.writes.append(
                RecordWrite(self.name, sources[0], tuple(changes), before, tuple(arriving), account, others)
            )

    def _is_settled(self, ownership: RecordOwnership, claim: NameClaim) -> bool:
        """A marker in an old format, or with no source in it, is no reason to write."""
        if not satisfies(ownership.record, claim.record):
            return False
        if self.settings.policy == "create-only":
            return True
        holder = ownership.holder
        if ownership.owner != self.planner.owner:
            return False
        if holder in (None, claim.source):
            return True
        return self.desired.watch_state(holder) is not WatchState.CURRENT or self._keeps(holder)

    def _plan_removal(self, ownership: RecordOwnership) -> None:
        holder, record = ownership.holder, ownership.record
        watch_state = self.desired.watch_state(holder)
        refused = {source for source, _ in self.plan.refusals}
        if self.settings.policy != "sync":
            cause = f"--policy={self.settings.policy} removes nothing"
        elif watch_state is not WatchState.CURRENT:
            state = "not watched here" if watch_state is WatchState.UNWATCHED else "not current"
            cause = (
                f"its source {holder} is {state}"
                if holder
                else "its marker names no source, and a watch is not current"
            )
        elif self.desired.keeps(holder, self.name) or holder in refused or (holder is None and refused):
            cause = f"{holder or 'an object that may be its source'} exists, but cannot publish it now"
        elif (claimant := self.desired.stale_claimant(record)) is not None:
            cause = f"{claimant} wanted it too, and is not current"
        else:
            changes = tuple(RecordChange("DELETE", each) for each in self._with_markers([ownership]))
            self.plan.removals.append(RecordWrite(self.name, holder, changes, (record,), ()))
            return
        self.plan.spared.append((record, cause))

    def _with_markers(self, leaving: Sequence[RecordOwnership]) -> list[RecordSet]:
        """The records and their markers, less any marker that a record which stays depends on."""
        staying = [ownership for ownership in self.held.values() if ownership not in leaving]
        needed = [ownership.markers[0].record for ownership in staying if ownership.markers]
        found = [ownership.record for ownership in leaving]
        for ownership in leaving:
            found += [marker for marker in self._spent_markers(ownership) if marker not in needed]
        return list(dict.fromkeys(found))

    def _spent_markers(self, ownership: RecordOwnership) -> Iterator[RecordSet]:
        """One that fits another host too goes as well: left behind, it would make that host's record ours."""
        record, names = ownership.record, self.planner.names
        for name, typed in names.candidates(record):
            marker = parse_marker(self.records.get(name, ("TXT", record.set_id)))
            if marker is None or not ownership.markers:
                continue
            if not is_shared(marker.record, record, self.records, names):
                if marker in ownership.markers:
                    yield marker.record
            elif (typed or record.type in ("A", "CNAME")) and marker.labels == ownership.markers[0].labels:
                others = set(names.hosts_for(name)) - {self.name}
                unowned = ZoneRecords(
                    other
                    for host in others
                    for other in self.records.at(host)
                    if ownership_of(other, self.records, names, ()).owner != ownership.owner
                )
                claimed = any(ownership.holder in set(self.desired.sources_of(host)) for host in others)
                if not claimed and is_shared(marker.record, record, unowned, names):
                    yield marker.record


def _conflict(name: str, holder: SourceRef) -> SourceEvent:
    return SourceEvent(
        "NameConflict", f"{name} is held by {holder}, which keeps it. Remove one of the two claims"
    )


def _to_write(wanted: RecordSet, ownership: RecordOwnership | None) -> RecordSet:
    if ownership is not None and satisfies(ownership.record, wanted):
        return ownership.record
    if wanted.alias is not None or wanted.ttl is not None:
        return wanted
    kept = ownership.record.ttl if ownership is not None else None
    return replace(wanted, ttl=DEFAULT_TTL if kept is None else kept)
