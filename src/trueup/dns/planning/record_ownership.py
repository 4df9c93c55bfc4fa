"""Who holds an existing record, as its markers say. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass

from trueup.dns.model.declarations import SourceRef
from trueup.dns.model.ownership_txt import Marker, MarkerNames, parse_marker
from trueup.dns.model.records import RecordSet, ZoneRecords
from trueup.dns.planning.desired import NameClaim


@dataclass(frozen=True, slots=True)
class RecordOwnership:
    record: RecordSet
    # The first decides. The others are the same owner's, in older formats.
    markers: Sequence[Marker] = ()
    holder: SourceRef | None = None

    @property
    def owner(self) -> str | None:
        return self.markers[0].owner if self.markers else None


def ownership_of(
    record: RecordSet, zone: ZoneRecords, names: MarkerNames, claims: Sequence[NameClaim]
) -> RecordOwnership:
    """A marker that may as well be about another record counts only while its source claims this one."""
    if parse_marker(record) is not None:
        return RecordOwnership(record)
    claimants = {claim.source for claim in claims if claim.record.slot == record.slot}
    markers: list[Marker] = []
    for name, typed in names.candidates(record):
        marker = parse_marker(zone.get(name, ("TXT", record.set_id)))
        if marker is None or marker in markers or (markers and marker.owner != markers[0].owner):
            continue
        # external-dns left an MX or TXT beside its A record alone, and the untyped marker cannot say so.
        doubtful = (not typed and record.type not in ("A", "CNAME")) or is_shared(
            marker.record, record, zone, names
        )
        if not doubtful or SourceRef.parse(marker.resource) in claimants:
            markers.append(marker)
    return RecordOwnership(record, markers, SourceRef.parse(markers[0].resource) if markers else None)


def is_shared(marker: RecordSet, covered: RecordSet, zone: ZoneRecords, names: MarkerNames) -> bool:
    """Whether a record of another host could also have this marker."""
    return any(
        other.set_id == marker.set_id
        and any(
            name == marker.name and (typed or other.type in ("A", "CNAME"))
            for name, typed in names.candidates(other)
        )
        for host in names.hosts_for(marker.name)
        if host != covered.name
        for other in zone.at(host)
        if parse_marker(other) is None
    )
