"""What the DNS controller would know, read once for an operation. It writes nothing.

The cluster's objects are listed when first needed, and any manifests are laid over them.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self, cast

import msgspec

from trueup import Key, Metadata, Resource, Settings, TrueupError, Watch
from trueup.aws.route53.provider import DNS_KIND, Route53, callers_by_account, grant_of
from trueup.aws.route53.settings import Route53Settings
from trueup.aws.settings import AwsSettings
from trueup.dns.model.declarations import SERVICE_LABEL, Declaration, Source, SourceEvent, SourceRef
from trueup.dns.model.filters import zones_for
from trueup.dns.model.records import RecordSet, ZoneRecords, is_valid_length, is_within
from trueup.dns.planning.desired import DesiredIndex, DesiredRecords, WatchState, desired_records
from trueup.dns.planning.guarded import GuardedPlanner
from trueup.dns.planning.planner import NamePlan
from trueup.dns.planning.source_policy import SourcePolicies
from trueup.dns.provider import NamespaceGrant, Provider, ProviderError, Zone
from trueup.dns.settings import DnsSettings
from trueup.dns.sources import build_sources
from trueup.dns.sources.settings import SOURCE_NAMES, SourceSettings
from trueup.dns.sync.state import DnsState, state_record
from trueup.dns.sync.zones.listing import managed_zones
from trueup.ext import (
    Client,
    GuardSettings,
    InputError,
    R,
    ReconcileError,
    Selector,
    UnavailableError,
    Unreadable,
    policy_annotations,
    readable,
    to_plain,
)
from trueup.kube.errors import Forbidden, KubeError, NotFound
from trueup.kube.schema.manifests import OtherManifest
from trueup.operations.connection.lookup import ClusterLookup, surviving
from trueup.operations.connection.session import Session

Kind = type[Resource]
# The API server fills these in on a Service, and an apply keeps them.
_ASSIGNED = ("clusterIP", "clusterIPs")
# The reason of an Event about an object whose records could not be worked out.
UNREADABLE = "Unreadable"
NO_ADDRESS = "NoAddress"
# Each name takes about four narrow listings, and a page of the whole zone holds 300 records.
_MOST_NARROW_NAMES = 5
# No marker can name this owner.
_NOBODY = ","


class NotListedError(UnavailableError):
    """The objects that a source looks up are unknown."""


class Listings:
    """`namespaces` is None for the whole cluster. `fallback` is tried where that is forbidden."""

    def __init__(
        self, client: Client | None, namespaces: Sequence[str] | None = None, fallback: Iterable[str] = ()
    ) -> None:
        self.client, self.namespaces, self._fallback = client, namespaces, sorted(set(fallback))
        self.objects: dict[Kind, dict[Key, Resource | Unreadable]] = {}
        self.failures: dict[Kind, str] = {}
        self._listed: set[tuple[Kind, str | None]] = set()

    def covers(self, kind: Kind, namespace: str | None) -> bool:
        return (kind, None) in self._listed or (kind, namespace) in self._listed

    async def load(self, watch: Watch[Any]) -> None:
        kind = watch.kind
        if kind in self.objects:
            return
        self.objects[kind] = {}
        scoped = kind.api.namespaced and self.namespaces
        for namespace in self.namespaces or () if scoped else [None]:
            error = await self._list(watch, namespace)
            if isinstance(error, Forbidden) and namespace is None and kind.api.namespaced:
                for each in self._fallback:
                    await self._list(watch, each)

    async def _list(self, watch: Watch[Any], namespace: str | None) -> KubeError | None:
        kind = watch.kind
        if self.client is None:
            self.failures[kind] = "the cluster was not read"
            return None
        try:
            found = await self.client.list_with_unreadable(
                kind, namespace, labels=watch.labels, fields=watch.fields
            )
        except KubeError as error:
            self.failures.setdefault(kind, "no such CRD" if isinstance(error, NotFound) else str(error))
            return error
        self.objects[kind] |= {obj.key: obj for obj in found}
        self._listed.add((kind, namespace))
        return None


class Inventory:
    """A source's Lookup. A kind that is not listed yet goes into `missing`, and the source is asked again."""

    def __init__(self, listings: Listings, edits: Mapping[Kind, Mapping[Key, Resource | None]]) -> None:
        self.listings, self.edits = listings, edits
        self.missing: set[Kind] = set()

    def objects(self, kind: Kind) -> dict[Key, Resource | Unreadable]:
        merged = {**self.listings.objects.get(kind, {}), **self.edits.get(kind, {})}
        return {key: obj for key, obj in merged.items() if obj is not None}

    def get(self, kind: type[R], name: str, namespace: str = "") -> R | None:
        key = Key(namespace if kind.api.namespaced else "", name)
        if key in self.edits.get(kind, {}):
            return cast(R | None, self.edits[kind][key])
        self._require(kind, key.namespace)
        found = self.listings.objects[kind].get(key)
        return None if found is None else cast(R, readable(found))

    def all(self, kind: type[R], namespace: str | None = None) -> Sequence[R]:
        namespace = namespace if kind.api.namespaced else None
        self._require(kind, namespace)
        found = self.objects(kind).items()
        return [cast(R, readable(obj)) for key, obj in found if namespace in (None, key.namespace)]

    def of_service(self, kind: type[R], service: str, namespace: str) -> Sequence[R]:
        return [obj for obj in self.all(kind, namespace) if obj.metadata.labels.get(SERVICE_LABEL) == service]

    def _require(self, kind: Kind, namespace: str | None) -> None:
        listings = self.listings
        if kind not in listings.objects:
            self.missing.add(kind)
        elif listings.covers(kind, namespace) or (namespace is None and kind not in listings.failures):
            return
        cause = listings.failures.get(kind, f"the namespace {namespace} is not watched")
        raise NotListedError(f"{kind.api.qualified} cannot be listed: {cause}")


def is_manifest_of(kind: Kind, manifest: OtherManifest) -> bool:
    """Any version of it: the fields that matter here are the same in each."""
    group = str(manifest.data["apiVersion"]).rpartition("/")[0]
    return (group, manifest.data["kind"]) == (kind.api.group, kind.api.kind)


def key_of(manifest: OtherManifest, namespace: str) -> Key:
    metadata = manifest.data.get("metadata")
    metadata = metadata if isinstance(metadata, dict) else {}
    return Key(str(metadata.get("namespace") or namespace), str(metadata.get("name") or ""))


def as_applied(
    watch: Watch[Any], manifest: OtherManifest, key: Key, live: Resource | Unreadable | None, now: str
) -> Resource | None:
    """The object once its manifest is applied, or None if the watch would not select it."""
    kind, data = watch.kind, to_plain(manifest.data)
    if not key.name:
        raise InputError(f"{manifest.place}: metadata.name: is required")
    stored = to_plain(live) if isinstance(live, Resource) else {}
    kept = {name: data["metadata"][name] for name in ("labels", "annotations") if name in data["metadata"]}
    identity = {"name": key.name, "namespace": key.namespace, "creationTimestamp": now}
    unedited = {name: value for name, value in stored.get("metadata", {}).items() if name in identity}
    if isinstance(live, Resource) and isinstance(given := kept.get("annotations", {}), dict):
        kept["annotations"] = policy_annotations(surviving(live, "annotations")) | given
    data["metadata"] = identity | unedited | kept
    if isinstance(spec := data.get("spec"), dict):
        assigned = stored.get("spec", {})
        spec |= {name: assigned[name] for name in _ASSIGNED if name in assigned and not spec.get(name)}
    data["status"] = stored.get("status")
    try:
        obj: Resource = msgspec.convert(to_plain(data), kind)
    except msgspec.ValidationError as error:
        raise InputError(f"{manifest.place}: {kind.api.kind} {key}: {error}".replace("`$.", "`")) from error
    return obj if Selector(watch.labels).matches(obj.metadata.labels) else None


def chosen_sources(settings: SourceSettings) -> tuple[list[Source], dict[str, Source]]:
    """Those that are read, and the rest by their name in --source."""
    rest = tuple(name for name in SOURCE_NAMES if name not in settings.sources)
    unused = build_sources(replace(settings, sources=rest))
    return build_sources(settings), dict(zip(rest, unused, strict=True))


@dataclass(frozen=True)
class DnsAccess:
    """Route 53, as the DNS controller would reach it."""

    session: Session
    lookup: ClusterLookup
    provider: Provider
    settings: DnsSettings
    _states: dict[str, DnsState | str] = field(default_factory=dict)

    @classmethod
    async def open(cls, session: Session, lookup: ClusterLookup) -> Self:
        if session.use(AwsSettings).accounts and lookup.client is None:
            raise UnavailableError("--accounts needs the cluster's Accounts, and the cluster cannot be read")
        callers = callers_by_account(session.callers, await session.accounts())
        provider = Route53(session.use(Route53Settings), lambda: callers)
        provider.accounts()
        return cls(session, lookup, provider, session.use(DnsSettings))

    async def grant(self, namespace: str) -> NamespaceGrant:
        return grant_of(await self.session.account_for(namespace, DNS_KIND))

    def install(self, namespace: str) -> str | None:
        """The owner id of the install that serves the namespace."""
        return self.session.use(Settings).owner_id or self.lookup.install_serving(namespace)

    async def state(self, namespace: str) -> DnsState | str:
        """What that install's controller has stored, or why it was not read."""
        if not ((client := self.lookup.client) and (owner_id := self.install(namespace))):
            return "no operator"
        if owner_id not in self._states:
            try:
                stored = await state_record(client, self.session.state_namespace, owner_id).load()
                self._states[owner_id] = stored or DnsState()
            except TrueupError as error:
                self._states[owner_id] = str(error)
        return self._states[owner_id]


class SourceClaims:
    """What each object of an inventory declares and asks for."""

    def __init__(self, inventory: Inventory, sources: Sequence[Source]) -> None:
        self.inventory, self.sources = inventory, {source.marker_kind: source for source in sources}
        self.desired = DesiredIndex(self._watch_state)
        self.declared: dict[SourceRef, Declaration] = {}
        self.objects: dict[SourceRef, Resource | Unreadable] = {}
        # The sources that a change removes.
        self.gone: set[SourceRef] = set()

    async def read(self, access: DnsAccess) -> "SourceClaims":
        self.policies = SourcePolicies(access.session.use(GuardSettings))
        for kind, source in self.sources.items():
            await self.inventory.listings.load(source.watch)
            for key, obj in sorted(self.inventory.objects(source.watch.kind).items()):
                ref = SourceRef(kind, *key)
                self.objects[ref] = obj
                self.policies.see(ref, obj.metadata)
                self.desired.put(ref, await self._desired_by(ref, access))
        return self

    def names_of(self, ref: SourceRef) -> frozenset[str]:
        """Also those that the filters leave out."""
        declared = self.declared.get(ref, Declaration())
        return declared.kept.union(endpoint.name for endpoint in declared.endpoints)

    def unlisted(self) -> list[str]:
        failures, kinds = self.inventory.listings.failures, (s.watch.kind for s in self.sources.values())
        return [f"{k.api.qualified} cannot all be listed ({failures[k]})" for k in kinds if k in failures]

    async def _desired_by(self, ref: SourceRef, access: DnsAccess) -> DesiredRecords:
        try:
            obj = readable(self.objects[ref])
            declared = self.declared[ref] = await self._declare(self.sources[ref.kind], obj)
            if declared == Declaration():
                return DesiredRecords()
            created, grant = obj.metadata.creation_timestamp or "", await access.grant(ref.namespace)
            return desired_records(ref, created, declared, grant, access.provider, access.settings)
        except TrueupError as error:
            refused = isinstance(error, ReconcileError) and error.reason != "AccountUnknown"
            reason = error.reason if isinstance(error, ReconcileError) and refused else UNREADABLE
            return DesiredRecords(keeps_all=True, events=[SourceEvent(reason, str(error))])

    async def _declare(self, source: Source, obj: Resource) -> Declaration:
        inventory, watches = self.inventory, {w.kind: w for w in (source.watch, *source.lookups)}
        while True:
            inventory.missing.clear()
            try:
                declared = source.declare(obj, inventory)
                if not inventory.missing:
                    return declared
            except TrueupError:
                if not inventory.missing:
                    raise
            for kind in inventory.missing:
                await inventory.listings.load(watches[kind])

    def _watch_state(self, ref: SourceRef | None) -> WatchState:
        listings = self.inventory.listings
        if ref is None:
            return WatchState.STALE if self.unlisted() else WatchState.CURRENT
        if ref.kind not in self.sources or ref.namespace not in (listings.namespaces or [ref.namespace]):
            return WatchState.UNWATCHED
        kind = self.sources[ref.kind].watch.kind
        edited = Key(ref.namespace, ref.name) in self.inventory.edits.get(kind, {})
        return WatchState.CURRENT if edited or listings.covers(kind, ref.namespace) else WatchState.STALE


class _PartialRecords(ZoneRecords):
    """Notes the names that the planner asks about, so that only those are listed."""

    def __init__(self) -> None:
        super().__init__()
        self.asked: set[str] = set()
        self.listed: set[str] = set()

    def at(self, name: str) -> tuple[RecordSet, ...]:
        self.asked.add(name)
        return super().at(name)


class Zones:
    """The zones and their records. `names` is how many names will be planned, or None for all."""

    def __init__(self, access: DnsAccess, names: int | None) -> None:
        self.by_account: dict[str, Sequence[Zone]] = {}
        self.failures: dict[str, str] = {}
        self._access, self._narrow = access, names is not None and names <= _MOST_NARROW_NAMES
        self._records: dict[Zone, ZoneRecords | ProviderError] = {}

    async def read(self, accounts: Iterable[str], *views: SourceClaims) -> "Zones":
        access = self._access
        for account in accounts:
            listing = partial(managed_zones, access.provider, account, access.settings)
            try:
                self.by_account[account] = await access.session.retrying(listing)
            except ProviderError as error:
                self.failures[account] = f"the hosted zones cannot be listed: {error}"
        for view in views:
            view.desired.zones = self.by_account
        return self

    def holding(self, name: str, claims: SourceClaims) -> list[Zone]:
        """Those in which the name belongs, and any to which a claim pins it."""
        desired = claims.desired
        found = [zone for zones in self.by_account.values() for zone in zones_for(name, zones)]
        for ref in desired.sources_of(name):
            at_name = (claim for claim in desired.by_source[ref].claims if claim.record.name == name)
            found += [zone for claim in at_name for zone in desired.zones_of(claim)]
        return list(dict.fromkeys(found))

    async def names_in(self, zone: Zone) -> list[str]:
        """Lists the whole zone. Raises ProviderError."""
        records = self._records[zone] = ZoneRecords(await self._list(zone))
        return list(records)

    async def plan(self, claims: SourceClaims, zone: Zone, name: str, namespace: str) -> NamePlan:
        """Raises ProviderError. With no known owner id, a marker that names a claimant gives it."""
        access, settings = self._access, self._access.settings
        owner = settings.txt_owner_id or access.install(namespace) or access.lookup.owner_id(namespace)
        # Without them, a retained record shows as one that would be deleted.
        notes = {} if isinstance(state := await access.state(namespace), str) else state.notes
        planner = partial(GuardedPlanner, claims.desired, settings, policies=claims.policies, notes=notes)
        plan = await self._plan(planner(owner or _NOBODY), zone, name)
        claimed = (
            t.owner
            for t in plan.ownerships
            if t.holder in claims.desired.by_source or t.holder in claims.gone
        )
        if owner is None and (guess := next(claimed, None)):
            return await self._plan(planner(guess), zone, name)
        return plan

    async def _plan(self, planner: GuardedPlanner, zone: Zone, name: str) -> NamePlan:
        if zone not in self._records:
            self._records[zone] = _PartialRecords() if self._narrow else ZoneRecords(await self._list(zone))
        while not isinstance(records := self._records[zone], ProviderError):
            plan = planner.plan(zone, records, name)
            if planner.policies.unread:
                namespace = min(planner.policies.unread)
                # The lookup reports a Namespace that it cannot read.
                read = await self._access.lookup.namespace(namespace)
                found = Metadata() if read is None else msgspec.structs.replace(read, uid=namespace)
                planner.policies.see_namespace(namespace, found)
                continue
            if not isinstance(records, _PartialRecords) or records.asked <= records.listed:
                return plan
            for each in sorted(records.asked - records.listed):
                if is_within(each, zone.name) and is_valid_length(each):
                    records.put(each, await self._list(zone, each))
                records.listed.add(each)
        raise records

    async def _list(self, zone: Zone, name: str | None = None) -> Sequence[RecordSet]:
        account = next(account for account, zones in self.by_account.items() if zone in zones)
        try:
            return await self._access.session.retrying(
                partial(self._access.provider.records, account, zone, name)
            )
        except ProviderError as error:
            self._records[zone] = error
            raise


def mentions(text: str, name: str) -> bool:
    return re.search(rf"(?<![\w.*-]){re.escape(name)}(?!\.?[\w-])", text) is not None


def events_about(wanted: DesiredRecords, name: str, names: Collection[str]) -> list[SourceEvent]:
    """Those that name it, and, if it gets no record, those that name none of the object's `names`."""
    unpublished = all(claim.record.name != name for claim in wanted.claims)
    return [
        event
        for event in wanted.events
        if mentions(event.message, name)
        or (unpublished and not any(mentions(event.message, other) for other in names))
    ]
