"""Why one name is or is not published, judged by the controller's own planner."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, Self

from trueup import Settings
from trueup.dns.model.declarations import SourceRef
from trueup.dns.model.filters import is_managed_name
from trueup.dns.model.ownership_txt import parse_marker
from trueup.dns.planning.desired import WatchState
from trueup.dns.planning.planner import HANDOVER_REJECTED, NamePlan
from trueup.dns.provider import ProviderError, Zone
from trueup.dns.settings import DnsSettings
from trueup.dns.sources.settings import SourceSettings
from trueup.dns.sync.deletions import as_deletion
from trueup.dns.sync.state import DnsState
from trueup.ext import Client, Event
from trueup.guards.brake_rules import place
from trueup.guards.holds import Hold, how_to_decide
from trueup.kube.errors import KubeError, NotFound
from trueup.operations.connection.lookup import ClusterLookup
from trueup.operations.connection.session import Session
from trueup.operations.dns.snapshot import (
    NO_ADDRESS,
    UNREADABLE,
    DnsAccess,
    Inventory,
    Listings,
    SourceClaims,
    Zones,
    chosen_sources,
    events_about,
    mentions,
)

Publication = Literal["published", "not-published", "unknown"]
_MOST_EVENTS = 3
_MAY_BE_OURS = (
    "The operator's settings were not read, so it may own the record under another --txt-prefix, "
    "--txt-suffix or --txt-owner-id. Change nothing until you have checked"
)


@dataclass(frozen=True)
class Cause:
    """`verdict` is None for a remark."""

    reason: str
    message: str
    verdict: Publication | None = "not-published"


@dataclass
class Claimant:
    source: str
    wants: list[str]
    warnings: list[dict[str, str]] = field(default_factory=list)


@dataclass(frozen=True)
class Existing:
    record: str
    owner: str | None
    source: str | None


@dataclass
class Explanation:
    name: str
    claimants: list[Claimant] = field(default_factory=list)
    # None where the records could not be listed.
    zones: dict[str, list[Existing] | None] = field(default_factory=dict)
    findings: list[Cause] = field(default_factory=list)
    holds: list[str] = field(default_factory=list)
    unknowns: list[str] = field(default_factory=list)
    settings_origin: str = ""

    @property
    def verdict(self) -> Publication:
        found = {cause.verdict for cause in self.findings}
        if "not-published" in found:
            return "not-published"
        return "published" if found - {None} == {"published"} else "unknown"

    @property
    def records(self) -> list[Existing]:
        return [record for records in self.zones.values() for record in records or ()]

    def to_plain(self) -> dict[str, Any]:
        return {"verdict": self.verdict, **asdict(self)}

    def add(self, reason: str, message: str, verdict: Publication | None = "not-published") -> None:
        if (cause := Cause(reason, message, verdict)) not in self.findings:
            self.findings.append(cause)


@dataclass(frozen=True)
class NameSurvey:
    """What is read once, for any number of names."""

    session: Session
    access: DnsAccess
    claims: SourceClaims
    zones: Zones
    by_name: Mapping[str, Sequence[SourceRef]]

    @classmethod
    async def read(cls, session: Session, names: int | None) -> Self:
        """`names` is how many will be explained, or None for all."""
        lookup, watched = await ClusterLookup(session.client()).start(), session.use(Settings).namespaces
        if session.use(Settings).namespace_selector and session.install and session.install.report:
            watched = (*watched, *(session.install.report.namespaces or ()))
        listings = Listings(lookup.client, sorted(set(watched)) or None, [session.home])
        access, (sources, _) = (
            await DnsAccess.open(session, lookup),
            chosen_sources(session.use(SourceSettings)),
        )
        claims = await SourceClaims(Inventory(listings, {}), sources).read(access)
        by_name: dict[str, list[SourceRef]] = {}
        for ref in claims.objects:
            for name in claims.names_of(ref):
                by_name.setdefault(name, []).append(ref)
        return cls(
            session,
            access,
            claims,
            await Zones(access, names).read(access.provider.accounts(), claims),
            by_name,
        )

    @property
    def unknowns(self) -> list[str]:
        return [
            *(f"{gap}, so a claim may be missing." for gap in self.claims.unlisted()),
            *(f"In the account {account}, {cause}" for account, cause in self.zones.failures.items()),
        ]

    async def explain(self, name: str) -> Explanation:
        session, claims, zones, claimants = self.session, self.claims, self.zones, self.by_name.get(name, ())
        result = Explanation(name, settings_origin=session.settings_origin)
        managed = is_managed_name(name, self.access.settings)
        if not managed:
            result.add("OutsideFilters", f"{name} is outside the domain filters, so it is left alone")
        if session.install and not session.install.runs("dns"):
            result.add(
                "NotRunning",
                f"the operator in {session.operator_namespace} runs no dns controller",
                "unknown",
            )
        for ref in claimants:
            wants = [str(c.record) for c in claims.desired.by_source[ref].claims if c.record.name == name]
            result.claimants.append(Claimant(str(ref), wants))
            if managed:
                _judge_claimant(result, claims, zones, ref)
        # The namespace picks the install whose owner id counts.
        watched = claims.inventory.listings.namespaces or ()
        namespace = claimants[0].namespace if claimants else (*watched, session.home)[0]
        for zone in zones.holding(name, claims):
            try:
                plan = await zones.plan(claims, zone, name, namespace)
            except ProviderError as error:
                result.zones[str(zone)] = None
                result.add("ZoneUnreadable", f"{zone} cannot be read: {error}", "unknown")
                continue
            result.zones[str(zone)] = records = [
                Existing(str(t.record), t.owner, str(t.holder) if t.holder else None)
                for t in plan.ownerships
                if parse_marker(t.record) is None
            ]
            if managed:
                await _judge_writes(result, self.access, zone, plan, namespace)
                _judge_plan(result, claims, zone, plan, is_guess=_is_guess(session, records))
        result.unknowns += self.unknowns
        if not claimants:
            _judge_unclaimed(result, claims, zones)
        return result


async def explain_name(session: Session, name: str) -> Explanation:
    survey = await NameSurvey.read(session, 1)
    result, (_, unused) = await survey.explain(name), chosen_sources(session.use(SourceSettings))
    access, claims, claimants = survey.access, survey.claims, survey.by_name.get(name, ())
    inventory, listings, lookup = claims.inventory, claims.inventory.listings, access.lookup
    others = await SourceClaims(inventory, list(unused.values())).read(access)
    flags = {source.marker_kind: flag for flag, source in unused.items()}
    for ref in (ref for ref in others.objects if name in others.names_of(ref)):
        result.add(
            "SourceNotRead", f"{ref} claims it, but is read only with --source={flags[ref.kind]}", None
        )
    if listings.client is not None:
        await _add_warnings(result, listings.client, claims, claimants)
        await _add_holds(result, listings.client)
    result.unknowns[:0] = lookup.unknowns
    return result


def _is_guess(session: Session, records: Sequence[Existing]) -> bool:
    """Without the operator's settings, its marker may be elsewhere, or its owner id another."""
    knows_owner = session.use(DnsSettings).txt_owner_id or session.use(Settings).owner_id
    return session.install is None and not (knows_owner and all(each.owner for each in records))


def _judge_claimant(result: Explanation, claims: SourceClaims, zones: Zones, ref: SourceRef) -> None:
    name, wanted = result.name, claims.desired.by_source[ref]
    events = events_about(wanted, name, claims.names_of(ref))
    for reason, message, blocking, _ in events:
        unknown = reason == UNREADABLE
        result.add(
            reason, f"{ref}: {message}", "unknown" if unknown else "not-published" if blocking else None
        )
    at_name = [claim for claim in wanted.claims if claim.record.name == name]
    if not at_name and not any(event.blocking for event in events):
        result.add(NO_ADDRESS, f"{ref} has no address to publish")
    for claim in at_name:
        if claim.account not in zones.by_account:
            result.add("ZoneUnreadable", f"the zones of the account {claim.account} are unknown", "unknown")
        elif not claims.desired.zones_of(claim):
            result.add("NoZone", f"{name} is in no managed zone. Create one, or check the filters")


async def _judge_writes(
    result: Explanation, access: DnsAccess, zone: Zone, plan: NamePlan, namespace: str
) -> None:
    state = await access.state(namespace) if plan.losses else DnsState()
    if isinstance(state, str):
        result.unknowns.append(
            f"The DNS controller's state was not read ({state}), so it may keep the record."
        )
        state = DnsState()
    for write in (*plan.removals, *plan.writes):
        losses = plan.losses.get(write, ())
        place(state.ledger, deletions := [as_deletion(zone, loss) for loss in losses])
        is_rejected = any(state.ledger.state_of(each) == "rejected" for each in deletions)
        would = f"the operator would {write} in {zone}"
        if write in plan.writes and is_rejected:
            result.add("NameConflict", f"the operator does not {write} in {zone}. It {HANDOVER_REJECTED}")
        elif write in plan.writes:
            wait = losses and f"It {losses[0].wait}"
            result.add(
                "WouldBeWritten", f"{would}. {wait or 'If this lasts, see the warnings and trueup status'}"
            )
        elif is_rejected:
            result.add("Kept", f"the operator does not {write} in {zone}, because that was rejected", None)
        else:
            failure = next(
                (each.message for each in state.delayed if f"cannot {write} " in each.message), None
            )
            result.add("WouldBeDeleted", failure or f"after the delay and the brake, {would}")


def _judge_plan(
    result: Explanation, claims: SourceClaims, zone: Zone, plan: NamePlan, *, is_guess: bool
) -> None:
    for ref, event in plan.refusals:
        if is_guess and event.reason == "NotOwned":
            result.add(event.reason, f"{ref} may be refused: {event.message}. {_MAY_BE_OURS}", "unknown")
        else:
            result.add(event.reason, f"{ref} is refused: {event.message}")
    for _, event in plan.remarks:
        result.add(event.reason, event.message, None)
    for record, cause in plan.spared:
        result.add("Kept", f"{record} is kept: {cause}", None)
    unsettled = {*(write.source for write in plan.writes), *(ref for ref, _ in plan.refusals)}
    for claim in claims.desired.claims_in(zone, result.name):
        if claim.source not in unsettled:
            result.add("InSync", f"{zone} has what {claim.source} wants", "published")


def _judge_unclaimed(result: Explanation, claims: SourceClaims, zones: Zones) -> None:
    unread = [ref for ref in claims.objects if ref not in claims.declared]
    for ref in unread:
        causes = "; ".join(event.message for event in claims.desired.by_source[ref].events)
        result.unknowns.append(f"The names of {ref} are unknown: {causes}")
    holders = {each.source for records in result.zones.values() for each in records or ()}
    for ref, declared in claims.declared.items():
        if declared.keeps_all and str(ref) in holders:
            for event in declared.events:
                result.add(event.reason, f"{ref}: {event.message}", None)
    if unread or claims.desired.watch_state(None) is WatchState.STALE:
        result.add("ClaimsUnknown", "no object that could be read claims it", "unknown")
    else:
        result.add("Unclaimed", f"nobody claims it among the sources {', '.join(claims.sources)}")
    if not result.zones and not zones.failures:
        result.add("NoZone", f"{result.name} is in no managed zone", None)


async def _add_warnings(
    result: Explanation, client: Client, claims: SourceClaims, refs: Sequence[SourceRef]
) -> None:
    """A denied change and the loop breaker show only here."""
    for claimant, ref in zip(result.claimants, refs, strict=True):
        fields = f"type=Warning,involvedObject.uid={claims.objects[ref].metadata.uid}"
        try:
            events = await client.list(Event, ref.namespace, fields=fields)
        except KubeError as error:
            result.unknowns.append(f"The Events of {ref} cannot be listed ({error}).")
            continue
        others = claims.names_of(ref) - {result.name}
        found = [
            {"at": e.last_timestamp or e.event_time or "", "reason": e.reason, "message": e.message}
            for e in events
            if mentions(e.message, result.name) or not any(mentions(e.message, other) for other in others)
        ]
        claimant.warnings = sorted(found, key=lambda warning: warning["at"], reverse=True)[:_MOST_EVENTS]


async def _add_holds(result: Explanation, client: Client) -> None:
    try:
        holds = await client.list(Hold)
    except NotFound:
        return
    except KubeError as error:
        result.unknowns.append(f"Holds cannot be listed ({error}).")
        return
    for hold in holds:
        # A record begins with its name. Its zone's name comes later, and may be the same.
        if any((each.deleted or "").startswith(f"{result.name} ") for each in hold.listed):
            advice = how_to_decide(hold) if hold.decision == "pending" else f"It is {hold.decision}"
            result.holds.append(f"{hold.key}: {hold.spec.summary}. {advice}")
