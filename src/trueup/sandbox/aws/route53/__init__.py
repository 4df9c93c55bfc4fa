"""Route 53. Reads do not lag: a listing includes changes that are still PENDING.

Begin with `batch.py`, which has the rules for a change.
"""

import copy
from collections.abc import Iterable
from itertools import islice

from trueup.ext import InputError
from trueup.sandbox.aws.calls import Call, Params
from trueup.sandbox.aws.errors import AwsError, denial, stock_error
from trueup.sandbox.aws.route53.batch import apply_batch
from trueup.sandbox.aws.route53.conditions import Conditions
from trueup.sandbox.aws.route53.hosted_zones import Changes, HostedZones, Zone, page_size
from trueup.sandbox.aws.route53.names import canonical
from trueup.sandbox.aws.route53.record_sets import key_of
from trueup.sandbox.aws.service import Service, World
from trueup.sandbox.aws.wire import Operation

_HOME_ZONE = "example.com"
_SETS_PER_PAGE = 300


class Route53(Service):
    name = "route53"
    regional = False

    def __init__(self, world: World, account: str, region: str) -> None:
        super().__init__(world, account, region)
        self.record_quota = 10_000
        """Record sets per zone."""
        self.busy_time = 0.0
        """Seconds after a change in which the zone answers the next with PriorRequestNotComplete."""
        self.rate_limit: tuple[int, float] | None = None
        """The account's burst, and its calls per second."""
        self.change_limit: tuple[int, float] | None = None
        """The account's burst, and its record changes per second. An UPSERT counts double."""
        self.conditions = Conditions()
        self._spent: dict[str, tuple[float, float]] = {}  # by bucket, how much and when
        self._changes = Changes(self.clock)
        self._zones = HostedZones(account, self._changes)
        self.parts += [self._zones, self._changes]
        if self.is_home:
            self.add_zone(_HOME_ZONE)

    def permission(self, call: Call) -> tuple[str, str]:
        zone = call.params.get("HostedZoneId")
        return f"route53:{call.operation}", f"arn:aws:route53:::hostedzone/{zone}" if zone else "*"

    def perform(self, operation: Operation, call: Call, params: Params) -> Params:
        self._spend("calls", self.rate_limit, 1)
        return super().perform(operation, call, params)

    def _spend(self, bucket: str, limit: tuple[int, float] | None, cost: int) -> None:
        if limit:
            (burst, refill), now = limit, self.clock.now()
            spent, at = self._spent.get(bucket, (0.0, now))
            spent = max(0.0, spent - (now - at) * refill) + cost
            if spent > burst:
                raise stock_error("Throttling")
            self._spent[bucket] = spent, now

    def change_resource_record_sets(self, params: Params) -> Params:
        batch = params["ChangeBatch"]
        self._spend(
            "changes", self.change_limit, sum(1 + (c["Action"] == "UPSERT") for c in batch["Changes"])
        )
        if not all(map(self.conditions.allow, batch["Changes"])):
            # As in AWS, the denial does not say which change caused it.
            raise denial("AccessDenied", self.caller.arn, *self.permission(self.call))
        zone = self._zones.find(params["HostedZoneId"])
        if self.clock.now() < zone.changed_at + self.busy_time:
            raise AwsError("PriorRequestNotComplete", "Route 53 was still processing a prior request.")
        apply_batch(zone, batch["Changes"], self.record_quota)
        zone.changed_at = self.clock.now()
        return self._changes.submit(batch.get("Comment"))

    def list_resource_record_sets(self, params: Params) -> Params:
        zone, size = self._zones.find(params["HostedZoneId"]), page_size(params, _SETS_PER_PAGE)
        name, kind, identifier = (params.get(f"StartRecord{x}", "") for x in ("Name", "Type", "Identifier"))
        if (kind and not name) or (identifier and not kind):
            raise AwsError("InvalidInput", "A start type needs a name, and a start identifier needs a type.")
        found = list(islice(zone.listing(name and canonical(name), (kind, identifier)), size + 1))
        reply = {"ResourceRecordSets": found[:size], "IsTruncated": len(found) > size, "MaxItems": str(size)}
        for following in found[size:]:
            reply["NextRecordName"], reply["NextRecordType"] = following["Name"], following["Type"]
            reply["NextRecordIdentifier"] = following.get("SetIdentifier")
        return reply

    # The rest arranges and inspects state, with no logged call and no IAM check.

    def add_zone(self, name: str, private: bool = False, id: str | None = None) -> str:
        vpc = {"VPCRegion": self.region, "VPCId": "vpc-sandbox"} if private else None
        return self._zones.add(name, vpc, id).id

    def zone_id(self, name: str) -> str:
        """The oldest zone of that name."""
        for zone in self._zones.by_id.values():
            if zone.name == canonical(name):
                return zone.id
        raise InputError(f"account {self.account} has no hosted zone {name}")

    def records(self, zone_id: str | None = None) -> list[Params]:
        return copy.deepcopy(list(self._zone(zone_id).listing()))

    def put(self, *records: Params, zone_id: str | None = None) -> None:
        """Upserts each set under Route 53's rules, but with no limit on their number."""
        zone = self._zone(zone_id)
        for record in records:
            old = zone.at(canonical(record["Name"])).get(key_of(record))
            steps = [("DELETE", old), ("CREATE", record)] if old else [("CREATE", record)]
            changes = [{"Action": action, "ResourceRecordSet": target} for action, target in steps]
            apply_batch(zone, changes, quota=zone.count + 1)

    def remove(self, name: str, type: str, zone_id: str | None = None) -> None:
        """Removes every set of that name and type."""
        zone, name = self._zone(zone_id), canonical(name)
        kept = {key: record for key, record in zone.at(name).items() if record["Type"] != type}
        if kept == zone.at(name):
            raise InputError(f"zone {zone.name} has no {type} record {name}")
        zone.replace(name, kept)

    def allow_only(
        self,
        types: Iterable[str] | None = None,
        actions: Iterable[str] | None = None,
        names: Iterable[str] | None = None,
    ) -> None:
        """Replaces the account's IAM conditions. With no argument, everything is allowed."""
        self.conditions = Conditions(*(None if x is None else tuple(x) for x in (types, actions, names)))

    def _zone(self, id: str | None) -> Zone:
        return self._zones.find(id or self.zone_id(_HOME_ZONE))
