"""Tells each source object how its records stand, once for each change."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from trueup import ControllerContext, Resource
from trueup.dns.model.declarations import SourceEvent, SourceRef
from trueup.dns.model.records import RecordSet
from trueup.dns.planning.desired import DesiredRecords, WatchState
from trueup.dns.planning.planner import RecordWrite
from trueup.dns.provider import Zone
from trueup.dns.sync.deletions import RecordDeletion, describe_delayed
from trueup.dns.sync.source_reader import SourceReader
from trueup.dns.sync.state import LONGEST_MESSAGE, RefusedClaim
from trueup.dns.sync.zones.zone import ZoneSync
from trueup.ext import GuardSettings, first_few

_MOST_NAMED = 10
# Someone asked for these, so they need nobody's attention.
_INTENDED = ("Paused", "ReadOnly", "DryRun")


class Reporter:
    def __init__(self, ctx: ControllerContext, reader: SourceReader, zones: Mapping[str, ZoneSync]) -> None:
        self._ctx, self._reader, self._zones = ctx, reader, zones
        self._told: dict[SourceRef, frozenset[SourceEvent]] = {}
        self._logged: dict[tuple[str, str], frozenset[tuple[SourceRef | None, SourceEvent]]] = {}
        self._refused: dict[SourceRef, list[RefusedClaim]] = {}
        self.has_new_refusals = True

    def refusals(self) -> list[RefusedClaim]:
        self.has_new_refusals = False
        return [each for ref in sorted(self._refused) for each in self._refused[ref]]

    def _note_refusals(self, ref: SourceRef, events: Iterable[SourceEvent]) -> None:
        found = []
        if blocking := sorted(each for each in events if each.blocking and each.reason not in _INTENDED):
            api = self._reader.kind_of(ref).api
            about: dict[str, Any] = {
                "kind": api.kind,
                "resource": api.qualified,
                "namespace": ref.namespace,
                "name": ref.name,
            }
            found = [
                RefusedClaim(**about, reason=each.reason, message=each.message[:LONGEST_MESSAGE])
                for each in blocking[:_MOST_NAMED]
            ]
        self.has_new_refusals |= found != self._refused.pop(ref, [])
        if found:
            self._refused[ref] = found

    def written(self, zone: Zone, batch: Sequence[RecordWrite]) -> None:
        """Each write gets a log line. A source's writes share an Event, so a large one floods nothing."""
        groups: dict[tuple[SourceRef | None, str], list[RecordWrite]] = {}
        for write in batch:
            source = write.source if write.source in self._reader.desired.by_source else None
            groups.setdefault((source, f"Record{write.action.capitalize()}d"), []).append(write)
        for (source, reason), (first, *others) in groups.items():
            more = f", and {len(others)} more" if others else ""
            self._tell(source, SourceEvent(reason, f"{first} in {zone}{more}", blocking=False))
            for write in others:
                self._ctx.log.info(f"{write} in {zone}", reason=reason, source=str(write.source or ""))
            if source in self._told:
                self._told[source] = frozenset(n for n in self._told[source] if n.reason != "RecordsInSync")

    def retained(self, zone: Zone, record: RecordSet) -> None:
        message = f"{record} in {zone} is no longer wanted, and stays because its deletion policy is retain"
        self._tell(None, SourceEvent("RecordRetained", message, blocking=False))

    def delayed(self, deletions: Sequence[RecordDeletion]) -> None:
        """The deletions of sources that are gone share one Event on the operator."""
        groups: dict[SourceRef | None, list[RecordDeletion]] = {}
        for each in deletions:
            groups.setdefault(
                each.holder if each.holder in self._reader.desired.by_source else None, []
            ).append(each)
        delay = self._ctx.use(GuardSettings).delay_before_deleting()
        for source, its_own in groups.items():
            self._tell(source, SourceEvent.warning("DeletionDelayed", describe_delayed(its_own, delay)))

    def report_source(self, ref: SourceRef) -> bool:
        """False while the outcome is not known yet."""
        desired = self._reader.desired
        if (wanted := desired.by_source.get(ref)) is None:
            self._told.pop(ref, None)
            self._note_refusals(ref, ())
            return True
        events, known = self._events(ref, wanted)
        known &= desired.watch_state(ref) is WatchState.CURRENT and not self._reader.policies.unread
        zones = {zone for claim in wanted.claims for zone in desired.zones_of(claim)}
        own = sorted(str(zone) for zone in zones if zone.id in self._zones)
        is_in_sync = known and own and not any(event.blocking for event in events)
        if not self.speaks_for(ref):
            events = [each for each in events if each not in wanted.events and each.reason != "NoZone"]
        if is_in_sync:
            claims = (c for c in wanted.claims if any(zone.id in self._zones for zone in desired.zones_of(c)))
            names = sorted({claim.record.name for claim in claims})
            named = first_few(names, _MOST_NAMED) + (
                f", in {', '.join(own)}" if len(own) < len(zones) else ""
            )
            events.insert(0, SourceEvent("RecordsInSync", f"in sync: {named}", blocking=False))
        told = self._told.pop(ref, frozenset())
        fresh = [event for event in dict.fromkeys(events) if event not in told]
        for event in fresh[:_MOST_NAMED]:
            self._tell(ref, event)
        for event in fresh[_MOST_NAMED:]:
            self._ctx.log.warning(event.message, reason=event.reason, source=str(ref))
        if remembered := frozenset(events) | (frozenset() if known else told):
            self._told[ref] = remembered
        self._note_refusals(ref, remembered)
        return known

    def speaks_for(self, ref: SourceRef) -> bool:
        """With --shards, each replica reports on its own zones, and one of them on the source as a whole."""
        desired = self._reader.desired
        claims = desired.by_source[ref].claims if ref in desired.by_source else ()
        first = next((zone.id for claim in claims for zone in desired.zones_of(claim)), "")
        return self._ctx.shards.holds(first)

    def report_orphans(self, name: str) -> None:
        """The trouble of removals, which no claim is told of."""
        desired = self._reader.desired
        for sync in self._zones.values():
            problems = sync.names[name].problems
            orphans = frozenset(
                (ref, n) for ref, n in problems if ref is None or ref not in desired.sources_of(name)
            )
            for ref, event in orphans - self._logged.pop((sync.zone.id, name), frozenset()):
                self._tell(ref, event)
            if orphans:
                self._logged[sync.zone.id, name] = orphans

    def _events(self, ref: SourceRef, wanted: DesiredRecords) -> tuple[list[SourceEvent], bool]:
        desired, events, known = self._reader.desired, list(wanted.events), True
        for claim in wanted.claims:
            name, zones = claim.record.name, desired.zones_of(claim)
            if claim.account not in desired.zones:
                known = False
            elif not zones:
                events.append(
                    SourceEvent("NoZone", f"{name} is in no managed zone. Create one, or check the filters")
                )
            for sync in (self._zones[zone.id] for zone in zones if self._ctx.shards.holds(zone.id)):
                if not sync.is_pending(name):
                    events += [event for source, event in sync.names[name].problems if source == ref]
                    continue
                known = False
                if sync.error is not None:
                    events.append(
                        SourceEvent(sync.error.reason, f"its records wait for {sync.zone}: {sync.error}")
                    )
        return events, known

    def _tell(self, ref: SourceRef | None, event: SourceEvent) -> None:
        obj = self._reader.object_of(ref) if ref in self._reader.desired.by_source and ref else None
        warning = event.blocking or event.alarming
        if isinstance(obj, Resource):
            self._ctx.report(obj, event.reason, event.message, warning=warning)
        else:
            write = self._ctx.log.warning if warning else self._ctx.log.info
            write(event.message, reason=event.reason, source=str(ref or ""))
            self._ctx.report_on_operator(event.reason, event.message, warning=warning)
