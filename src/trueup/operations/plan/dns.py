"""`trueup plan` for DNS: the controller's plan with the manifests applied, beside its plan without them."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from trueup import Key, Metadata, Resource, Settings, Watch
from trueup.aws.route53.registration import has_dns_filter
from trueup.aws.settings import SETTINGS_CLASSES
from trueup.dns.model.declarations import SourceEvent, SourceRef
from trueup.dns.model.filters import is_managed_name
from trueup.dns.model.records import RecordSet
from trueup.dns.planning.desired import DesiredRecords
from trueup.dns.planning.planner import NamePlan, RecordWrite
from trueup.dns.provider import ProviderError, Zone
from trueup.dns.sources.settings import SourceSettings
from trueup.dns.sync.deletions import as_deletion
from trueup.ext import Change, GuardSettings, InputError, Namespace, read_policy, timestamp
from trueup.operations.dns.snapshot import (
    NO_ADDRESS,
    UNREADABLE,
    DnsAccess,
    Inventory,
    Kind,
    SourceClaims,
    Zones,
    as_applied,
    chosen_sources,
    events_about,
    is_manifest_of,
    key_of,
)
from trueup.operations.plan.brake import announce
from trueup.operations.plan.dns_brake import ask_brake
from trueup.operations.plan.edit import Edit
from trueup.operations.plan.preview import Entry
from trueup.operations.plan.weakening import weakened

# Stands for the address that an object is yet to get. The range is reserved for documentation.
_SOME_ADDRESS = "192.0.2.0"
_LATER = "(its address, once it has one)"

Edits = dict[Kind, dict[Key, Resource | None]]


@dataclass
class DnsPreview:
    entries: list[Entry] = field(default_factory=list)
    # How many of the manifests have an entry.
    planned: int = 0


async def preview_dns(edit: Edit) -> DnsPreview:
    for _, name in edit.now(Namespace) if _is_published(edit) else ():
        if any(each.path == "Account" for each in await edit.changes_of_scope(name)):
            edit.doubt(
                f"The labels of {name} change its Account, so its DNS records may be deleted from the "
                "present Account's zones. That was not planned."
            )
    sources, unused = chosen_sources(edit.session.use(SourceSettings))
    for flag, source in unused.items():
        if edit.now(kind := source.watch.kind) or edit.dropped(kind):
            tell = edit.doubt if edit.dropped(kind) and edit.session.operator_namespace is None else edit.note
            tell(f"Each {kind.api.kind} is skipped. Pass --source={flag} if the operator reads them.")
    watches = {
        w.kind: w for source in sources for w in (*source.lookups, source.watch) if w.kind.api.namespaced
    }
    old, new, places = Edits(), Edits(), dict[tuple[Kind, Key], str]()
    for kind, watch in watches.items():
        old[kind], new[kind], found = await _versions(edit, watch)
        places |= {(kind, key): place for key, place in found.items()}
    if not places:
        return DnsPreview()
    if not _is_published(edit):
        edit.note("The operator does not run the dns controller, so DNS was not planned.")
        return DnsPreview()
    for namespace in sorted({key.namespace for _, key in places if not edit.watches(key.namespace)}):
        edit.note(f"The operator does not watch the namespace {namespace}, so it publishes nothing there.")
    refs = {
        SourceRef(source.marker_kind, *key): place
        for (kind, key), place in places.items()
        for source in sources
        if source.watch.kind is kind and edit.watches(key.namespace)
    }
    # Its records are still in the zones of the Account that a namespace has now.
    access = await DnsAccess.open(edit.live_session, edit)
    before = await SourceClaims(Inventory(edit.listings, old), sources).read(access)
    after = await SourceClaims(Inventory(edit.listings, new), sources).read(access)
    after.gone = {ref for ref in refs if ref in before.objects and ref not in after.objects}
    for ref in refs.keys() & before.objects.keys():
        # The operator sees an object before and after, and so knows that an annotation was dropped.
        after.policies.see(ref, was := before.objects[ref].metadata)
        if ref not in after.gone:
            after.policies.see(
                ref, Metadata(uid=was.uid, annotations=after.objects[ref].metadata.annotations)
            )
    return await _Comparison(edit, before, after, refs, access).run()


def _is_published(edit: Edit) -> bool:
    """As far as is known."""
    session = edit.session
    if running := session.use(Settings).controllers:
        return "dns" in running
    filters: dict[type, Any] = {each: session.use(each) for each in SETTINGS_CLASSES}
    return session.operator_namespace is None or has_dns_filter(filters)


async def _versions(
    edit: Edit, watch: Watch[Any]
) -> tuple[dict[Key, Resource | None], dict[Key, Resource | None], dict[Key, str]]:
    """What to lay over the live objects before the change and after it, and the place of each."""
    kind, now = watch.kind, timestamp(time.time())
    for manifest in (each for each in edit.manifests.others if is_manifest_of(kind, each)):
        key = key_of(manifest, edit.home)
        if not key.name:
            raise InputError(f"{manifest.place}: metadata.name: is required")
        if (other := edit.now(kind)[key]).data != manifest.data:
            raise InputError(f"{other.place}: {kind.api.kind} {key} is also defined at {manifest.place}")
    leaving = await edit.leaving(watch)
    places = {key: manifest.place for key, manifest in edit.now(kind).items()} | leaving
    old, new = dict[Key, Resource | None](), dict[Key, Resource | None]()
    for key in places:
        live, was = (await edit.live(watch)).get(key), edit.was(kind).get(key)
        if was and not (edit.listings.covers(kind, key.namespace) or edit.lacks(kind)):
            try:
                old[key] = as_applied(watch, was, key, None, now)
            except InputError as error:
                edit.doubt(f"A part of the base was not read, so removals may be missing: {error}.")
        if isinstance(live, Resource):
            live = live.copy()
            live.metadata.annotations = edit.without_dropped(live)
        new[key] = None if key in leaving else as_applied(watch, edit.now(kind)[key], key, live, now)
    return old, new, places


class _Comparison:
    def __init__(
        self,
        edit: Edit,
        before: SourceClaims,
        after: SourceClaims,
        places: dict[SourceRef, str],
        access: DnsAccess,
    ) -> None:
        self.edit, self.before, self.after, self.places, self.access = edit, before, after, places, access
        old, new = before.desired.by_source, after.desired.by_source
        # An edit to a Gateway changes the records of routes that are not in the input.
        changed = (
            ref for ref in {*old, *new} if old.get(ref) != new.get(ref) and edit.watches(ref.namespace)
        )
        self.subjects = {*places, *changed}
        self.entries: list[Entry] = []
        self.waiting: dict[tuple[SourceRef, str], Entry] = {}
        self.shown: set[SourceRef | None] = set()
        self.deletions: dict[tuple[str, str], Entry] = {}

    async def run(self) -> DnsPreview:
        views, names = (self.before, self.after), dict[str, str]()
        accounts: set[str] = set()
        for ref in sorted(self.subjects):
            self._report_object(ref)
            if own := {n for view in views for n in view.desired.by_source.get(ref, DesiredRecords()).names}:
                names |= dict.fromkeys(own, ref.namespace)
                accounts.add((await self.access.grant(ref.namespace)).account)
                await self._report_guards(ref)
        self.hoped = await self._with_addresses() if self.waiting else self.after
        zones = await Zones(self.access, len(names)).read(sorted(accounts), *views, self.hoped)
        for name, namespace in sorted(names.items()):
            await self._report_name(name, namespace, zones)
        if self.deletions:
            await ask_brake(self.edit, self.access, self.after, self.deletions, min(names.values()))
        # With another --txt-prefix or owner id, the operator's own records look like someone else's.
        if self.edit.base and any(name not in self.after.desired.names for name in names):
            self.edit.need_settings()
        gaps = self.after.unlisted() if self.edit.client else ["The cluster was not read"]
        tell = self.edit.doubt if any(entry.removed for entry in self.entries) else self.edit.note
        for gap in gaps if self.entries else ():
            tell(f"{gap}, so DNS deletions, addresses and competing claims may be missing.")
        return DnsPreview(self.entries, len(self.shown & (self.places.keys() - self.after.gone)))

    async def _with_addresses(self) -> SourceClaims:
        """As it will be once the objects in the input that wait for an address have one."""
        settings = replace(self.edit.session.use(SourceSettings), default_targets=(_SOME_ADDRESS,))
        hoped = await SourceClaims(self.after.inventory, chosen_sources(settings)[0]).read(self.access)
        hoped.policies, hoped.gone = self.after.policies, self.after.gone
        for ref in hoped.objects.keys() - {ref for ref, _ in self.waiting}:
            hoped.desired.put(ref, self.after.desired.by_source[ref])
        return hoped

    def _entry(self, ref: SourceRef | None, resource: str) -> Entry:
        source = self.after.sources.get(ref.kind) if ref else None
        kind = source.watch.kind.api.kind if source else "DNS"
        owner = f"{ref.namespace}/{ref.name}" if ref else "record"
        self.shown.add(ref)
        place = self.places.get(ref) if ref else None
        removed = ref in self.after.gone
        self.entries.append(Entry(kind, owner, resource, place or "not in the input", removed=removed))
        return self.entries[-1]

    async def _report_guards(self, ref: SourceRef) -> None:
        if (old := self.before.objects.get(ref)) and (new := self.after.objects.get(ref)):
            namespace, settings = (
                await self.edit.namespace(ref.namespace),
                self.edit.session.use(GuardSettings),
            )
            api, inherited = (
                self.after.sources[ref.kind].watch.kind.api,
                namespace.annotations if namespace else {},
            )
            before, after = (
                read_policy(api, each.metadata.annotations, inherited, settings) for each in (old, new)
            )
            if found := [*weakened(before, after, stateful=False)]:
                self._entry(ref, "its DNS records").weakened = found

    def _report_object(self, ref: SourceRef) -> None:
        """What is wrong with it, or is missing, before any zone is looked at."""
        wanted, told = self.after.desired.by_source.get(ref, DesiredRecords()), set[SourceEvent]()
        names = self.after.names_of(ref)
        for name in sorted(wanted.kept):
            entry, events = self._entry(ref, name), events_about(wanted, name, names)
            told.update(events)
            for event in events:
                self._tell(entry, event)
            if all(event.reason == NO_ADDRESS for event in events):
                entry.messages.append("no address yet; it is published once it has one")
                self.waiting[ref, name] = entry
        # With every name outside the filters, it is none of this operator's business.
        if (rest := [n for n in wanted.events if n not in told]) and (
            wanted.names or wanted.keeps_all or not names
        ):
            entry = self._entry(ref, "its DNS records")
            for event in rest:
                self._tell(entry, event)

    def _tell(self, entry: Entry, event: SourceEvent) -> None:
        if event.reason == UNREADABLE and self.access.lookup.client:
            entry.stop("error", event.message)
        elif event.blocking and event.reason not in (UNREADABLE, NO_ADDRESS):
            entry.stop("conflict", event.message, event.reason)
        else:
            entry.messages.append(event.message)

    async def _report_name(self, name: str, namespace: str, zones: Zones) -> None:
        settings, desired = self.access.settings, self.after.desired
        involved = sorted(self.subjects & {*self.before.desired.sources_of(name), *desired.sources_of(name)})
        for ref in involved:
            claims = [c for c in desired.by_source.get(ref, DesiredRecords()).claims if c.record.name == name]
            if failure := zones.failures.get((await self.access.grant(ref.namespace)).account):
                self._entry(ref, name).stop("error", failure)
            elif not all(map(desired.zones_of, claims)):
                # With no filter, the name may well be served by another DNS service.
                asked_for = bool(settings.domain_filters or settings.regex_domain_filter)
                message = f"{name} is in no managed zone, so it is not published"
                self._tell(self._entry(ref, name), SourceEvent("NoZone", message, asked_for))
        waiting = {ref: self.waiting[ref, name] for ref in involved if (ref, name) in self.waiting}
        holding = [zone for view in (self.before, self.hoped) for zone in zones.holding(name, view)]
        for entry in () if holding or zones.failures else waiting.values():
            asked_for = bool(settings.domain_filters or settings.regex_domain_filter)
            if is_managed_name(name, settings):
                self._tell(entry, SourceEvent("NoZone", f"{name} is in no managed zone", asked_for))
        for zone in dict.fromkeys([*holding, *zones.holding(name, self.after)]):
            try:
                old = await zones.plan(self.before, zone, name, namespace)
                new = await zones.plan(self.after, zone, name, namespace)
                hoped = await zones.plan(self.hoped, zone, name, namespace) if waiting else new
            except ProviderError as error:
                self._entry(involved[0], f"{name} in {zone}").stop("error", str(error))
            else:
                self._report_plan(name, zone, old, new)
                for ref, entry in waiting.items():
                    _report_waiting(ref, entry, name, hoped)

    def _report_write(self, entry: Entry, zone: Zone, write: RecordWrite, plan: NamePlan) -> None:
        _add_write(entry, write)
        for loss in plan.losses.get(write, ()):
            self.deletions[as_deletion(zone, loss).key] = entry
            if loss.heir:
                entry.messages.append(f"it would take {loss.record} from {loss.holder}")
            announce(entry, self.edit.session.use(GuardSettings).delay_before_deleting())
        for former in self.after.gone.intersection(write.predecessors):
            if write.source not in self.before.objects:
                entry.renamed_from = f"{former.namespace}/{former.name}"

    def _report_plan(self, name: str, zone: Zone, old: NamePlan, new: NamePlan) -> None:
        """Another object's part is shown only if the edit causes it."""
        entries: dict[SourceRef | None, Entry] = {}

        def entry_of(ref: SourceRef | None) -> Entry:
            if ref not in entries:
                entries[ref] = self._entry(ref, f"{name} in {zone}")
            return entries[ref]

        for claim in self.after.desired.claims_in(zone, name):
            if claim.source in self.subjects:
                entry_of(claim.source)
        for write in (*new.writes, *new.removals):
            if write.source in self.subjects or write not in (*old.writes, *old.removals):
                self._report_write(entry_of(write.source), zone, write, new)
        for ref, event in dict.fromkeys([*new.refusals, *new.remarks]):
            if ref in self.subjects or (ref, event) not in (*old.refusals, *old.remarks):
                # As for a managed object, a pause is no fault of the manifest.
                is_fault = event.blocking and event.reason not in ("Paused", "ReadOnly")
                self._tell(entry_of(ref), event._replace(blocking=is_fault))
        holders = {ownership.record: ownership.holder for ownership in new.ownerships}
        for record, cause in new.spared:
            if holders[record] in self.subjects:
                (entry := entry_of(holders[record])).messages.append(f"{record} is kept: {cause}")
                entry.action = "retain" if entry.removed and entry.action == "none" else entry.action


def _report_waiting(ref: SourceRef, entry: Entry, name: str, hoped: NamePlan) -> None:
    """What the planner says of a claim whose address is not known yet."""
    if any(each.holder == ref for each in hoped.ours):
        return
    refusals = [event for source, event in hoped.refusals if source == ref]
    others = {other for refs in hoped.claimants.values() for other in refs} - {ref}
    others |= {each.holder for each in hoped.ours if each.holder}
    is_among_own = bool(others) and all(other.namespace == ref.namespace for other in others)
    if write := next((each for each in hoped.writes if each.source == ref), None):
        entry.action, entry.changes = "update" if write.before else "create", [Change(name, None, _LATER)]
        for former in write.predecessors[:1]:
            entry.messages.append(f"the name is {former}'s, and stops resolving if the address comes late")
    elif not refusals and others and not is_among_own:
        # Two newcomers have the same stand-in for an address, so the planner sees no clash.
        entry.stop("conflict", f"{name} is claimed by {min(others)} too", "NameConflict")
    for event in refusals:
        if event.reason == "NameConflict" and is_among_own:
            entry.messages.append(f"{min(others)} has the name too, which works if both get the same address")
        elif event.reason in ("Paused", "ReadOnly"):
            entry.messages.append(event.message.replace(_SOME_ADDRESS, _LATER))
        else:
            entry.stop("conflict", event.message, event.reason)


def _add_write(entry: Entry, write: RecordWrite) -> None:
    action = entry.action
    entry.action = "update" if write.before and write.after else "create" if write.after else "delete"
    if action not in ("none", entry.action):
        entry.action = "update"
    entry.changes = [*entry.changes, *_changes(write)]
    if write.before == write.after:
        entry.messages.append(f"only the ownership record changes, to name {write.source}")


def _changes(write: RecordWrite) -> Iterator[Change]:
    def by_slot(records: Sequence[RecordSet]) -> dict[str, str]:
        paths = (f"{r.type} [{r.set_id}]" if r.set_id else r.type for r in records)
        return {p: str(r).removeprefix(f"{r.name} {p} ") for p, r in zip(paths, records, strict=True)}

    before, after = by_slot(write.before), by_slot(write.after)
    for path in before | after:
        if before.get(path) != after.get(path):
            yield Change(path, before.get(path), after.get(path))
