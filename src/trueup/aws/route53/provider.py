"""Route 53, in the operator's own account or in those that the Accounts name."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from trueup import ControllerContext
from trueup.aws.accounts import Account
from trueup.aws.accounts.callers import Callers
from trueup.aws.accounts.resolver import account_for
from trueup.aws.client.caller import Caller
from trueup.aws.client.errors import AwsError, ErrorClass
from trueup.aws.client.rate_limit import Budget
from trueup.aws.route53 import batching, record_sets
from trueup.aws.route53.settings import Route53Settings
from trueup.aws.route53.wire import from_wire, read_name, to_wire
from trueup.aws.settings import AwsSettings
from trueup.dns.model.declarations import Endpoint, SourceEvent
from trueup.dns.model.records import DEFAULT_TTL, RecordChange, RecordSet
from trueup.dns.provider import Fault, NamespaceGrant, ProviderError, Zone
from trueup.dns.settings import domain

OWN_ACCOUNT = "own"
# What an Account's allowedKinds calls DNS records.
DNS_KIND = "DNS"
OPERATIONS = ("ListHostedZones", "ListTagsForResources", "ListResourceRecordSets", "ChangeResourceRecordSets")

_FAULTS = {
    ErrorClass.CREDENTIALS: Fault.CREDENTIALS,
    ErrorClass.DENIED: Fault.DENIED,
    ErrorClass.INVALID: Fault.INVALID,
    ErrorClass.QUOTA: Fault.INVALID,
    ErrorClass.THROTTLED: Fault.THROTTLED,
    ErrorClass.BUSY: Fault.THROTTLED,
}
_NEXT = {
    "NextRecordName": "StartRecordName",
    "NextRecordType": "StartRecordType",
    "NextRecordIdentifier": "StartRecordIdentifier",
}
_TAGS_A_CALL = 10
# Route 53 takes 1,500 changes at once, and then 100 a second.
_BURST_SECONDS = 15


def grant_of(account: Account | None) -> NamespaceGrant:
    if account is None:
        return NamespaceGrant(OWN_ACCOUNT)
    domains = account.spec.domains
    return NamespaceGrant(account.metadata.name, None if domains is None else tuple(map(domain, domains)))


def callers_by_account(callers: Callers, accounts: Sequence[Account] | None) -> dict[str, Caller]:
    """`accounts` is None without --accounts."""
    if accounts is None:
        return {OWN_ACCOUNT: callers.own}
    return {each.metadata.name: callers.of(each.spec) for each in accounts if each.spec.allows(DNS_KIND)}


class Route53:
    """`callers` gives the caller of each account by name."""

    def __init__(
        self, settings: Route53Settings, callers: Callable[[], Mapping[str, Caller]], share: float = 1.0
    ) -> None:
        self._settings, self._callers = settings, callers
        self._known: Mapping[str, Caller] = {}
        self._changes_budgets = defaultdict[str, Budget](
            lambda: Budget(settings.route53_changes_per_second, _BURST_SECONDS, lambda: share)
        )

    @classmethod
    def in_operator(cls, ctx: ControllerContext) -> "Route53":
        def callers() -> Mapping[str, Caller]:
            accounts = ctx.cache(Account).all() if ctx.use(AwsSettings).accounts else None
            return callers_by_account(ctx.use(Callers), accounts)

        return cls(ctx.use(Route53Settings), callers, ctx.shards.share)

    def accounts(self) -> Sequence[str]:
        self._known = self._callers()
        return list(self._known)

    async def grant(self, ctx: ControllerContext, namespace: str) -> NamespaceGrant:
        return grant_of(await account_for(ctx, namespace, DNS_KIND))

    def adapt(self, endpoint: Endpoint) -> tuple[Sequence[RecordSet], Sequence[SourceEvent]]:
        return record_sets.adapt(endpoint, self._settings)

    def batches(self, groups: Sequence[Sequence[RecordChange]]) -> list[list[int]]:
        return batching.pack(groups, self._settings)

    async def zones(self, account: str) -> Sequence[Zone]:
        aws, settings, zones, marker = self._caller(account), self._settings, [], None
        while True:
            page = await _call(aws, "ListHostedZones", Marker=marker)
            zones += [
                Zone(
                    zone["Id"].rpartition("/")[2],
                    read_name(zone["Name"]),
                    zone.get("Config", {}).get("PrivateZone", False),
                )
                for zone in page["HostedZones"]
                if "LinkedService" not in zone  # Another service's, such as Cloud Map's, cannot be changed.
            ]
            if not (marker := page.get("NextMarker") if page["IsTruncated"] else None):
                break
        zones = [
            zone
            for zone in zones
            if (not settings.zone_id_filters or zone.id in settings.zone_id_filters)
            and settings.aws_zone_type in (None, "private" if zone.private else "public")
        ]
        return await self._with_tags(aws, zones) if settings.aws_zone_tags else zones

    async def records(self, account: str, zone: Zone, name: str | None = None) -> Sequence[RecordSet]:
        aws, found = self._caller(account), list[RecordSet]()
        position: dict[str, Any] = (
            {"StartRecordName": f"{name}.", "MaxItems": "20"} if name else {"MaxItems": "300"}
        )
        while True:
            page = await _call(aws, "ListResourceRecordSets", HostedZoneId=zone.id, **position)
            found += [
                record for record in map(from_wire, page["ResourceRecordSets"]) if name in (None, record.name)
            ]
            # The start name is a position, not a filter.
            if not page["IsTruncated"] or name not in (None, read_name(page["NextRecordName"])):
                return found
            position |= {start: page.get(member) for member, start in _NEXT.items()}

    async def submit(self, account: str, zone: Zone, changes: Sequence[RecordChange]) -> None:
        aws, budget = self._caller(account), self._changes_budgets[account]
        await budget.spend(len(changes))
        batch = [{"Action": action, "ResourceRecordSet": to_wire(record)} for action, record in changes]
        try:
            await _call(aws, "ChangeResourceRecordSets", HostedZoneId=zone.id, ChangeBatch={"Changes": batch})
        except ProviderError as error:
            if error.reason == ErrorClass.THROTTLED.value:
                budget.throttled()
            raise
        budget.succeeded()

    async def may_write(self, account: str, zone: Zone) -> bool:
        """IAM is asked before a batch is validated, so deleting what cannot exist shows IAM's answer."""
        nothing = RecordSet(f"_trueup-probe.{zone.name}", "TXT", ('"never created"',), DEFAULT_TTL)
        try:
            await self.submit(account, zone, [RecordChange("DELETE", nothing)])
        except ProviderError as error:
            if error.fault not in (Fault.DENIED, Fault.INVALID):
                raise
            return error.fault is Fault.INVALID
        return True

    async def _with_tags(self, aws: Caller, zones: Sequence[Zone]) -> Sequence[Zone]:
        wanted, matching = [tag.partition("=") for tag in self._settings.aws_zone_tags], set()
        for start in range(0, len(zones), _TAGS_A_CALL):
            ids = [zone.id for zone in zones[start : start + _TAGS_A_CALL]]
            reply = await _call(aws, "ListTagsForResources", ResourceType="hostedzone", ResourceIds=ids)
            for tagged in reply["ResourceTagSets"]:
                tags = {tag["Key"]: tag.get("Value", "") for tag in tagged.get("Tags", ())}
                if all(key in tags and value in ("", tags[key]) for key, _, value in wanted):
                    matching.add(tagged["ResourceId"])
        return [zone for zone in zones if zone.id in matching]

    def _caller(self, account: str) -> Caller:
        if account not in self._known:
            raise ProviderError(f"the Account {account} is gone", Fault.DENIED, "NoAccount")
        return self._known[account].with_rate(self._settings.route53_calls_per_second)


async def _call(aws: Caller, operation: str, **params: Any) -> dict[str, Any]:
    try:
        return await aws.call("route53", operation, **params)
    except AwsError as error:
        error_class = ErrorClass.INVALID if error.code == "NoSuchHealthCheck" else error.error_class
        raise ProviderError(str(error), _FAULTS.get(error_class, Fault.OUTAGE), error.reason) from error
