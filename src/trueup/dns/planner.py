"""Plans one name in one zone. Pure, and its cost does not depend on the size of the zone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from trueup.dns.declarations import Notice, SourceRef
from trueup.dns.markers import MarkerNames, marker_record, parse_marker
from trueup.dns.provider import Zone
from trueup.dns.records import (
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
from trueup.dns.settings import DnsSettings
from trueup.dns.tenure import Tenure, is_shared, tenure_of
from trueup.dns.wishes import Claim, Sight, Wishes


@dataclass(frozen=True, slots=True)
class Write:
    """Changes that stand or fall together: one source's records at one name, with their markers."""

    name: str
    source: SourceRef | None
    changes: tuple[RecordChange, ...]
    # The records without their markers.
    before: tuple[RecordSet, ...]
    after: tuple[RecordSet, ...]
    account: str | None = None

    @property
    def action(self) -> str:
        return "update" if self.before and self.after else "create" if self.after else "delete"

    def __str__(self) -> str:
        before, after = ("; ".join(map(str, records)) for records in (self.before, self.after))
        if before == after:
            return f"mark {after} as owned by {self.source}"
        return (
            f"change {before} -> {after}"
            if before and after
            else f"create {after}"
            if after
            else f"delete {before}"
        )


@dataclass(slots=True)
class NamePlan:
    writes: list[Write] = field(default_factory=list)
    # Owned records that nothing wants. They pass the delay and the brake first.
    removals: list[Write] = field(default_factory=list)
    refusals: list[tuple[SourceRef, Notice]] = field(default_factory=list)
    # Owned records that nothing wants, as far as is known, and why each stays.
    spared: list[tuple[RecordSet, str]] = field(default_factory=list)
    tenures: Sequence[Tenure] = ()
    owned: int = 0


class Planner:
    def __init__(self, wishes: Wishes, settings: DnsSettings, owner: str) -> None:
        self.wishes, self.settings, self.owner = wishes, settings, owner
        self.names = MarkerNames(settings.txt_prefix, settings.txt_suffix, settings.txt_wildcard_replacement)
        self.record_types = settings.record_types

    def plan(self, zone: Zone, records: ZoneRecords, name: str) -> NamePlan:
        return _NamePlanning(self, zone, records, name).run()


class _NamePlanning:
    def __init__(self, planner: Planner, zone: Zone, records: ZoneRecords, name: str) -> None:
        self.planner, self.zone, self.records, self.name = planner, zone, records, name
        self.settings, self.wishes = planner.settings, planner.wishes
        self.claims = self.wishes.claims_in(zone, name)
        self.held = {r.slot: tenure_of(r, records, planner.names, self.claims) for r in records.at(name)}
        self.accepted: dict[Slot, Claim] = {}
        self.displaced: dict[Slot, SourceRef] = {}
        self.plan = NamePlan(
            tenures=list(self.held.values()), owned=sum(map(self._is_ours, self.held.values()))
        )

    def run(self) -> NamePlan:
        for claim in sorted(self.claims, key=self._rank):
            if (refusal := self._admit(claim)) is not None:
                self.plan.refusals.append((claim.source, refusal))
        for source in dict.fromkeys(claim.source for claim in self.accepted.values()):
            self._plan_write(source)
        for slot, tenure in self.held.items():
            if self._is_ours(tenure) and slot not in self.accepted and slot not in self.displaced:
                self._plan_removal(tenure)
        return self.plan

    def _is_ours(self, tenure: Tenure) -> bool:
        record = tenure.record
        zones_own = record.type == "NS" and record.name == self.zone.name
        return (
            tenure.owner == self.planner.owner and record.type in self.planner.record_types and not zones_own
        )

    def _rank(self, claim: Claim) -> tuple[object, ...]:
        """The present owner first, then whoever needs no change, then the oldest. A CNAME loses a tie."""
        tenure = self.held.get(claim.record.slot)
        return (
            tenure is None or tenure.holder != claim.source,
            all(other.holder != claim.source for other in self.held.values()),
            tenure is None or not satisfies(tenure.record, claim.record),
            claim.record.type == "CNAME",
            claim.created,
            claim.source,
        )

    def _admit(self, claim: Claim) -> Notice | None:
        record = claim.record
        if self.name == self.zone.name and record.type in ("NS", "CNAME"):
            return Notice(
                "InvalidRecord", f"{self.name} is the zone's apex, which cannot be given a {record.type}"
            )
        if parse_marker(record) is not None:
            # It could make any record in the zone look like ours.
            return Notice(
                "InvalidRecord", f"{self.name} TXT is an ownership record, which cannot be declared"
            )
        if (winner := self.accepted.get(record.slot)) is not None:
            return self._share(winner, claim)
        for other in self.accepted.values():
            if not can_coexist(record, other.record) or self._intrudes(claim, other.record, other.source):
                return _conflict(self.name, other.source)
        in_the_way = [tenure for tenure in self.held.values() if self._is_in_the_way(tenure, claim)]
        for tenure in in_the_way:
            if (refusal := self._why_it_stays(tenure, claim)) is not None:
                return refusal
        if record.slot not in self.held and self._new_marker_name(record, in_the_way) is None:
            return Notice(
                "NoMarker",
                f"{self.name} is not created: its ownership TXT record's name is taken or too long",
            )
        self.accepted[record.slot] = claim
        self.displaced |= {t.record.slot: claim.source for t in in_the_way if t.record.slot != record.slot}
        return None

    def _share(self, winner: Claim, claim: Claim) -> Notice | None:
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
        self.accepted[one.slot] = Claim(winner.source, merged, winner.created, winner.account, winner.labels)
        return None

    def _intrudes(self, claim: Claim, other: RecordSet, holder: SourceRef | None) -> bool:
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

    def _is_in_the_way(self, tenure: Tenure, claim: Claim) -> bool:
        record, other = claim.record, tenure.record
        if other.slot == record.slot:
            return True
        if other.slot in self.accepted or other.slot in self.displaced:
            return False
        # An untyped marker shares its record's name, and goes when that record does.
        marked = [held for held in self.held.values() if any(m.record == other for m in held.markers)]
        if marked and not any(can_coexist(record, held.record) for held in marked):
            return False
        return not can_coexist(record, other) or self._intrudes(
            claim, other, tenure.holder if self._is_ours(tenure) else None
        )

    def _why_it_stays(self, tenure: Tenure, claim: Claim) -> Notice | None:
        """None if this claim may change or replace the record."""
        existing, holder, policy = tenure.record, tenure.holder, self.settings.policy
        migrating = tenure.owner is not None and tenure.owner == self.settings.migrate_from_txt_owner
        migrating &= existing.type in self.planner.record_types
        if not self._is_ours(tenure) and not migrating:
            whose = f"belongs to the owner {tenure.owner!r}" if tenure.owner else "has no ownership record"
            return Notice(
                "NotOwned",
                f"{existing} in {self.zone} {whose}, so it is left alone. Remove it, or use another name",
            )
        if holder is not None and holder != claim.source and not migrating:
            sight = self.wishes.sight(holder)
            # A kind that is no longer read hands over within its namespace, as from Ingress to HTTPRoute.
            unseen = sight is Sight.STALE or (
                sight is Sight.UNWATCHED and holder.namespace != claim.source.namespace
            )
            if (unseen or self.wishes.keeps(holder, self.name)) and not satisfies(existing, claim.record):
                return _conflict(self.name, holder)
        replaces = existing.slot != claim.record.slot
        if (policy == "create-only" and not satisfies(existing, claim.record)) or (
            policy != "sync" and replaces
        ):
            return Notice(
                "PolicyForbids", f"{existing} differs from what is wanted, and --policy={policy} keeps it"
            )
        return None

    def _new_marker_name(self, record: RecordSet, leaving: Sequence[Tenure]) -> str | None:
        names = self.planner.names
        type = self.settings.txt_alias_marker.upper() if record.type == "A" and record.alias else record.type
        freed = [marker.record for tenure in leaving for marker in tenure.markers]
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
        wanted = ZoneRecords(c.record for host in hosts for c in self.wishes.claims_in(self.zone, host))
        blocked = not all(can_coexist(marker, other) for other in wanted.at(marker.name))
        return blocked or is_shared(marker, covered, wanted, self.planner.names)

    def _plan_write(self, source: SourceRef) -> None:
        leaving = [self.held[slot] for slot, by in self.displaced.items() if by == source]
        arriving: list[RecordSet] = []
        markers: dict[tuple[str, Slot], RecordSet] = {}
        account = None
        for slot, claim in self.accepted.items():
            tenure = self.held.get(slot)
            if claim.source != source or (tenure is not None and self._is_settled(tenure, claim)):
                continue
            account, record = claim.account, _to_write(claim.record, tenure)
            names = (
                [m.record.name for m in tenure.markers]
                if tenure
                else [self._new_marker_name(record, leaving)]
            )
            leaving += [tenure] if tenure else []
            arriving.append(record)
            labels = {**claim.labels, "owner": self.planner.owner, "resource": str(source)}
            for name in filter(None, names):
                marker = marker_record(name, record, labels)
                markers[name, marker.slot] = marker
        if arriving or leaving:
            replaced = [found for name, slot in markers if (found := self.records.get(name, slot))]
            deletes = dict.fromkeys([*self._with_markers(leaving), *replaced])
            changes = [RecordChange("DELETE", record) for record in deletes]
            changes += [RecordChange("CREATE", record) for record in (*arriving, *markers.values())]
            before = tuple(tenure.record for tenure in leaving)
            self.plan.writes.append(
                Write(self.name, source, tuple(changes), before, tuple(arriving), account)
            )

    def _is_settled(self, tenure: Tenure, claim: Claim) -> bool:
        """A marker in an old format, or with no source in it, is no reason to write."""
        if not satisfies(tenure.record, claim.record):
            return False
        if self.settings.policy == "create-only":
            return True
        holder = tenure.holder
        if tenure.owner != self.planner.owner:
            return False
        if holder in (None, claim.source):
            return True
        return self.wishes.sight(holder) is not Sight.CURRENT or self.wishes.keeps(holder, self.name)

    def _plan_removal(self, tenure: Tenure) -> None:
        holder, record = tenure.holder, tenure.record
        sight = self.wishes.sight(holder)
        refused = {source for source, _ in self.plan.refusals}
        if self.settings.policy != "sync":
            cause = f"--policy={self.settings.policy} removes nothing"
        elif sight is not Sight.CURRENT:
            state = "not watched here" if sight is Sight.UNWATCHED else "not current"
            cause = (
                f"its source {holder} is {state}"
                if holder
                else "its marker names no source, and a watch is not current"
            )
        elif self.wishes.keeps(holder, self.name) or holder in refused or (holder is None and refused):
            cause = f"{holder or 'an object that may be its source'} exists, but cannot publish it now"
        elif (claimant := self.wishes.stale_claimant(record)) is not None:
            cause = f"{claimant} wanted it too, and is not current"
        else:
            changes = tuple(RecordChange("DELETE", each) for each in self._with_markers([tenure]))
            self.plan.removals.append(Write(self.name, holder, changes, (record,), ()))
            return
        self.plan.spared.append((record, cause))

    def _with_markers(self, leaving: Sequence[Tenure]) -> list[RecordSet]:
        """The records and their markers, less any marker that a record which stays depends on."""
        staying = [tenure for tenure in self.held.values() if tenure not in leaving]
        needed = [tenure.markers[0].record for tenure in staying if tenure.markers]
        found = [tenure.record for tenure in leaving]
        for tenure in leaving:
            found += [marker for marker in self._spent_markers(tenure) if marker not in needed]
        return list(dict.fromkeys(found))

    def _spent_markers(self, tenure: Tenure) -> Iterator[RecordSet]:
        """One that fits another host too goes as well: left behind, it would make that host's record ours."""
        record, names = tenure.record, self.planner.names
        for name, typed in names.candidates(record):
            marker = parse_marker(self.records.get(name, ("TXT", record.set_id)))
            if marker is None or not tenure.markers:
                continue
            if not is_shared(marker.record, record, self.records, names):
                if marker in tenure.markers:
                    yield marker.record
            elif (typed or record.type in ("A", "CNAME")) and marker.labels == tenure.markers[0].labels:
                others = set(names.hosts_for(name)) - {self.name}
                unowned = ZoneRecords(
                    other
                    for host in others
                    for other in self.records.at(host)
                    if tenure_of(other, self.records, names, ()).owner != tenure.owner
                )
                claimed = any(tenure.holder in set(self.wishes.sources_of(host)) for host in others)
                if not claimed and is_shared(marker.record, record, unowned, names):
                    yield marker.record


def _conflict(name: str, holder: SourceRef) -> Notice:
    return Notice("NameConflict", f"{name} is held by {holder}, which keeps it. Remove one of the two claims")


def _to_write(wanted: RecordSet, tenure: Tenure | None) -> RecordSet:
    if tenure is not None and satisfies(tenure.record, wanted):
        return tenure.record
    if wanted.alias is not None or wanted.ttl is not None:
        return wanted
    kept = tenure.record.ttl if tenure is not None else None
    return replace(wanted, ttl=DEFAULT_TTL if kept is None else kept)
