"""Tells each source object how its records stand, once for each change."""

from collections.abc import Mapping, Sequence

from trueup.dns.declarations import Notice, SourceRef
from trueup.dns.planner import Write
from trueup.dns.provider import Zone
from trueup.dns.reader import SourceReader
from trueup.dns.wishes import Sight, Wish
from trueup.dns.zone_sync import ZoneSync
from trueup.kube.objects import Resource
from trueup.runtime.context import ControllerContext

_MOST_NAMED = 10


class Reporter:
    def __init__(self, ctx: ControllerContext, reader: SourceReader, zones: Mapping[str, ZoneSync]) -> None:
        self._ctx, self._reader, self._zones = ctx, reader, zones
        self._told: dict[SourceRef, frozenset[Notice]] = {}
        self._logged: dict[tuple[str, str], frozenset[Notice]] = {}

    def written(self, zone: Zone, batch: Sequence[Write]) -> None:
        """Each write gets a log line. A source's writes share an Event, so a large one floods nothing."""
        groups: dict[tuple[SourceRef | None, str], list[Write]] = {}
        for write in batch:
            source = write.source if write.source in self._reader.wishes.by_source else None
            groups.setdefault((source, f"Record{write.action.capitalize()}d"), []).append(write)
        for (source, reason), (first, *others) in groups.items():
            more = f", and {len(others)} more" if others else ""
            self._tell(source, Notice(reason, f"{first} in {zone}{more}", blocking=False))
            for write in others:
                self._ctx.log.info(f"{write} in {zone}", reason=reason, source=str(write.source or ""))
            if source in self._told:
                self._told[source] = frozenset(n for n in self._told[source] if n.reason != "RecordsInSync")

    def report_source(self, ref: SourceRef) -> bool:
        """False while the outcome is not known yet."""
        wishes = self._reader.wishes
        if (wish := wishes.by_source.get(ref)) is None:
            self._told.pop(ref, None)
            return True
        notices, known = self._notices(ref, wish)
        known &= wishes.sight(ref) is Sight.CURRENT
        if known and wish.claims and not any(notice.blocking for notice in notices):
            names = sorted({claim.record.name for claim in wish.claims})
            more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
            notices.insert(
                0, Notice("RecordsInSync", f"in sync: {', '.join(names[:_MOST_NAMED])}{more}", blocking=False)
            )
        told = self._told.pop(ref, frozenset())
        fresh = [notice for notice in dict.fromkeys(notices) if notice not in told]
        for notice in fresh[:_MOST_NAMED]:
            self._tell(ref, notice)
        for notice in fresh[_MOST_NAMED:]:
            self._ctx.log.warning(notice.message, reason=notice.reason, source=str(ref))
        if remembered := frozenset(notices) | (frozenset() if known else told):
            self._told[ref] = remembered
        return known

    def report_orphans(self, name: str) -> None:
        """A removal has no object left to tell, so its trouble goes to the log."""
        wishes = self._reader.wishes
        for sync in self._zones.values():
            problems = sync.problems.get(name, ())
            orphans = frozenset(n for ref, n in problems if ref is None or ref not in wishes.sources_of(name))
            for notice in orphans - self._logged.pop((sync.zone.id, name), frozenset()):
                self._tell(None, notice)
            if orphans:
                self._logged[sync.zone.id, name] = orphans

    def _notices(self, ref: SourceRef, wish: Wish) -> tuple[list[Notice], bool]:
        wishes, notices, known = self._reader.wishes, list(wish.notices), True
        for claim in wish.claims:
            name, zones = claim.record.name, wishes.zones_of(claim)
            if claim.account not in wishes.zones:
                known = False
            elif not zones:
                notices.append(
                    Notice("NoZone", f"{name} is in no managed zone. Create one, or check the filters")
                )
            for sync in (self._zones[zone.id] for zone in zones):
                if not sync.is_pending(name):
                    notices += [notice for source, notice in sync.problems.get(name, ()) if source == ref]
                    continue
                known = False
                if sync.error is not None:
                    notices.append(
                        Notice(sync.error.reason, f"its records wait for {sync.zone}: {sync.error}")
                    )
        return notices, known

    def _tell(self, ref: SourceRef | None, notice: Notice) -> None:
        obj = self._reader.object_of(ref) if ref in self._reader.wishes.by_source and ref else None
        if isinstance(obj, Resource):
            self._ctx.report(obj, notice.reason, notice.message, warning=notice.blocking)
        else:
            write = self._ctx.log.warning if notice.blocking else self._ctx.log.info
            write(notice.message, reason=notice.reason, source=str(ref or ""))
            self._ctx.report_on_operator(notice.reason, notice.message, warning=notice.blocking)
