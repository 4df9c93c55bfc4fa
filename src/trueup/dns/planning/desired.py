"""Everything that the source objects ask for, by name. No I/O."""

import dataclasses
import enum
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from trueup.dns.model.declarations import Declaration, SourceEvent, SourceRef
from trueup.dns.model.filters import in_domains, is_managed_name, zones_for
from trueup.dns.model.records import RecordSet
from trueup.dns.provider import NamespaceGrant, Provider, Zone
from trueup.dns.settings import DnsSettings

_ZONE_PIN = "aws/hosted-zone-id"


class WatchState(enum.Enum):
    """How well the objects of a kind in a namespace are known."""

    CURRENT = enum.auto()
    STALE = enum.auto()
    UNWATCHED = enum.auto()


@dataclass(frozen=True, slots=True)
class NameClaim:
    source: SourceRef
    record: RecordSet
    created: str = ""  # when the source object was; the older of two newcomers wins
    account: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)
    zone_id: str | None = None  # pins it to one zone
    is_spare: bool = False  # an alias beside IP addresses, which serve without it


@dataclass(frozen=True, slots=True)
class DesiredRecords:
    """One source object's declaration, as the settings, its account and the provider leave it."""

    claims: Sequence[NameClaim] = ()
    kept: frozenset[str] = frozenset()
    keeps_all: bool = False
    events: Sequence[SourceEvent] = ()

    @property
    def names(self) -> frozenset[str]:
        return self.kept.union(claim.record.name for claim in self.claims)

    @property
    def alias_targets(self) -> set[str]:
        return {claim.record.alias.name for claim in self.claims if claim.record.alias}


def desired_records(
    source: SourceRef,
    created: str,
    declared: Declaration,
    grant: NamespaceGrant,
    provider: Provider,
    settings: DnsSettings,
) -> DesiredRecords:
    claims, kept, events = [], set(declared.kept), list(declared.events)
    for endpoint in declared.endpoints:
        name = endpoint.name
        if not is_managed_name(name, settings):
            continue
        if grant.domains is not None and not in_domains(name, grant.domains):
            allowed = ", ".join(grant.domains) or "none"
            events.append(
                SourceEvent("DomainNotAllowed", f"{name} is outside this namespace's domains: {allowed}")
            )
            kept.add(name)
            continue
        records, remarks = provider.adapt(endpoint)
        if records and endpoint.yields_to:
            # An alias can stand beside addresses of the other type, and a CNAME beside nothing.
            spare = {"A", "AAAA"}.intersection(settings.record_types).difference(endpoint.yields_to)
            if not (records := [record for record in records if record.type in spare]):
                message = f"{name} has IP addresses, so it cannot also name {min(endpoint.targets)}"
                events.append(SourceEvent("TargetIgnored", message, blocking=False))
                continue
        events += remarks
        if not records:
            kept.add(name)
        elif not any(record.type in settings.record_types for record in records):
            # A NodePort Service always offers an SRV record, and works without it.
            events.append(
                SourceEvent(
                    "TypeNotManaged",
                    f"{name}: {endpoint.type} is not a managed record type",
                    blocking=source.kind != "service" or endpoint.type != "SRV",
                )
            )
        pin = endpoint.properties.get(_ZONE_PIN, "").rpartition("/")[2] or None
        claims += [
            NameClaim(source, record, created, grant.account, endpoint.labels, pin, bool(endpoint.yields_to))
            for record in records
            if record.type in settings.record_types
        ]
    return DesiredRecords(claims, frozenset(kept), declared.keeps_all, tuple(dict.fromkeys(events)))


class DesiredIndex:
    """`watch_state` is asked about a marker's source, or with None about all sources together."""

    def __init__(self, watch_state: Callable[[SourceRef | None], WatchState]) -> None:
        self.watch_state = watch_state
        self.by_source: dict[SourceRef, DesiredRecords] = {}
        # The managed zones of each account whose zones are known.
        self.zones: dict[str, Sequence[Zone]] = {}
        self._by_name: dict[str, dict[SourceRef, list[NameClaim]]] = {}
        # The account that each namespace last claimed in. It outlasts the namespace.
        self.last_account: dict[str, str] = {}
        self._keeping_all: set[SourceRef] = set()
        self._by_alias_target: dict[str, set[SourceRef]] = {}

    @property
    def names(self) -> Iterable[str]:
        return self._by_name

    @property
    def is_unsure(self) -> bool:
        """Whether some source cannot tell which names it wants."""
        return bool(self._keeping_all)

    def put(self, source: SourceRef, wanted: DesiredRecords | None) -> frozenset[str]:
        """Gives the names that are affected."""
        old = self.by_source.pop(source, DesiredRecords())
        (self._keeping_all.add if wanted and wanted.keeps_all else self._keeping_all.discard)(source)
        for name in old.names:
            del self._by_name[name][source]
            if not self._by_name[name]:
                del self._by_name[name]
        for target in old.alias_targets:
            self._by_alias_target[target].remove(source)
            if not self._by_alias_target[target]:
                del self._by_alias_target[target]
        if wanted is None:
            return old.names | self.aliases_to(old.names)
        self.by_source[source] = wanted
        for target in wanted.alias_targets:
            self._by_alias_target.setdefault(target, set()).add(source)
        for name in wanted.names:
            self._by_name.setdefault(name, {})[source] = []
        for claim in wanted.claims:
            self._by_name[claim.record.name][source].append(claim)
            self.last_account[source.namespace] = claim.account
        names = old.names | wanted.names
        return names | self.aliases_to(names)

    def aliases_to(self, targets: Iterable[str]) -> set[str]:
        """The names whose plans depend on which records these have."""
        return {
            claim.record.name
            for target in targets
            for source in self._by_alias_target.get(target, ())
            for claim in self.by_source[source].claims
            if claim.record.alias and claim.record.alias.name == target
        }

    def sources_of(self, name: str) -> Iterable[SourceRef]:
        return self._by_name.get(name, ())

    def zones_of(self, claim: NameClaim) -> Sequence[Zone]:
        zones = self.zones.get(claim.account, ())
        return zones_for(claim.record.name, (zone for zone in zones if claim.zone_id in (None, zone.id)))

    def claims_in(self, zone: Zone, name: str) -> list[NameClaim]:
        """Claims from a stale watch are left out: they must lead to no write."""
        found = []
        for source, claims in self._by_name.get(name, {}).items():
            if self.watch_state(source) is WatchState.CURRENT:
                found += [_placed(claim, zone) for claim in claims if zone in self.zones_of(claim)]
        return found

    def stale_claimant(self, record: RecordSet) -> SourceRef | None:
        """A source that wanted this record when it was last seen, and cannot be seen now."""
        for source, claims in self._by_name.get(record.name, {}).items():
            if self.watch_state(source) is WatchState.STALE and any(
                c.record.slot == record.slot for c in claims
            ):
                return source
        return None

    def keeps(self, source: SourceRef | None, name: str) -> bool:
        """Whether the source exists and its records at this name must stay. None asks about any source."""
        if source is None:
            return self.is_unsure or any(self.keeps(other, name) for other in self.sources_of(name))
        wanted = self.by_source.get(source)
        if wanted is None:
            return False
        # Its account's zones are unknown, or none fits, as with a mistyped zone id.
        unplaced = any(not self.zones_of(claim) for claim in self._by_name.get(name, {}).get(source, ()))
        return wanted.keeps_all or name in wanted.kept or unplaced


def _placed(claim: NameClaim, zone: Zone) -> NameClaim:
    alias = claim.record.alias
    if alias is None or alias.zone_id is not None:
        return claim
    record = replace(claim.record, alias=replace(alias, zone_id=zone.id))
    return dataclasses.replace(claim, record=record)
