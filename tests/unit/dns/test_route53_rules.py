"""Objects, through the sources and the planner, into a simulated zone that applies Route 53's rules."""

import contextlib

import msgspec
import pytest
import yaml
from support.dns import marker, record
from support.paths import ROOT

from trueup import Metadata
from trueup.aws.route53.provider import Route53
from trueup.aws.route53.settings import Route53Settings
from trueup.aws.route53.wire import from_wire, to_wire
from trueup.dns.model.declarations import SourceRef
from trueup.dns.model.records import ZoneRecords
from trueup.dns.planning.desired import DesiredIndex, WatchState, desired_records
from trueup.dns.planning.guarded import GuardedPlanner
from trueup.dns.planning.source_policy import SourcePolicies
from trueup.dns.provider import NamespaceGrant, Zone
from trueup.dns.settings import DnsSettings
from trueup.dns.sources.dns_endpoint import DnsEndpointSource
from trueup.dns.sources.ingress import IngressSource
from trueup.dns.sources.settings import SourceSettings
from trueup.guards.settings import GuardSettings
from trueup.sandbox.aws import SimulatedAws
from trueup.sandbox.aws.errors import AwsError
from trueup.sandbox.aws.route53.batch import apply_batch

SHOP, EDGE, IP, IPV6 = "shop.example.com", "edge4.example.com", "192.0.2.1", "2001:db8::1"
NLB, ALB = "a.elb.us-east-1.amazonaws.com", "b.us-east-1.elb.amazonaws.com"


class World:
    def __init__(self, **settings):
        self.route53 = SimulatedAws().service("route53")
        self.zone = Zone(self.route53.zone_id("example.com"), "example.com")
        self.desired, self.settings = DesiredIndex(lambda _: WatchState.CURRENT), DnsSettings(**settings)
        self.desired.zones, self.accounts = {"": [self.zone], "other": [self.zone]}, {}
        self.provider, self.policies = Route53(Route53Settings(), dict), SourcePolicies(GuardSettings())
        self.planner = GuardedPlanner(self.desired, self.settings, "test", self.policies, {})

    def declare(self, name, target, host=SHOP, namespace="a", **asks):
        annotations = {
            key if "/" in key else f"external-dns.kubernetes.io/{key.replace('_', '-')}": value
            for key, value in (asks | {"hostname": host, "target": target}).items()
        }
        return self.apply({"metadata": {"name": name, "namespace": namespace, "annotations": annotations}})

    def apply(self, manifest, source=IngressSource):
        obj = msgspec.convert(manifest, source.kind)
        ref, declared = SourceRef(source.marker_kind, *obj.key), source(SourceSettings()).declare(obj, None)
        self.policies.see_namespace(ref.namespace, Metadata(uid="live"))
        self.policies.see(ref, obj.metadata)
        return self.desired.put(
            ref,
            desired_records(
                ref,
                "",
                declared,
                NamespaceGrant(self.accounts.get(ref.namespace, "")),
                self.provider,
                self.settings,
            ),
        )

    def settle(self):
        """Writes until nothing differs, and gives the reasons of the Events that remain."""
        for _ in range(4):
            records = ZoneRecords(map(from_wire, self.route53.records()))
            plans = [self.planner.plan(self.zone, records, name) for name in self.desired.names]
            groups = [write.changes for plan in plans for write in (*plan.writes, *plan.removals)]
            if not groups:
                events = [event for plan in plans for _, event in (*plan.refusals, *plan.remarks)]
                return {
                    e.reason for e in events + [e for w in self.desired.by_source.values() for e in w.events]
                }
            for index in (index for batch in self.provider.batches(groups) for index in batch):
                changes = [
                    {"Action": action, "ResourceRecordSet": to_wire(each)} for action, each in groups[index]
                ]
                apply_batch(self.route53._zone(None), changes, 10_000)
        raise AssertionError("it keeps writing")

    def at(self, name=SHOP):
        return [each for each in map(from_wire, self.route53.records()) if each.name == name]

    def targets(self, name=SHOP):
        return {each.type: each.alias.name if each.alias else each.values[0] for each in self.at(name)}

    def ttls(self):
        return [each.ttl for each in self.at()]

    def weighted(self, name, weight="1", **asks):
        self.declare(name, IP, set_identifier=name, aws_weight=weight, **asks)


@pytest.mark.parametrize(
    ("target", "asks", "expected", "reasons"),
    [
        (f"{IP},{NLB}", {}, {"A": IP, "AAAA": NLB}, set()),
        (f"{IPV6},{NLB}", {}, {"A": NLB, "AAAA": IPV6}, set()),
        (f"{IP},{IPV6},{NLB}", {}, {"A": IP, "AAAA": IPV6}, {"TargetIgnored"}),
        (f"{IP},lb.example.net", {}, {"A": IP}, {"TargetIgnored"}),
        (f"{IP},{NLB}", {"set_identifier": "a", "aws_multi_value_answer": ""}, {"A": IP}, {"TargetIgnored"}),
        (f"{ALB},{NLB}", {}, {"A": NLB, "AAAA": NLB}, {"TargetIgnored"}),
        ("b.example.net,a.example.net", {}, {"CNAME": "a.example.net"}, {"TargetIgnored"}),
        (f"{IP},lb.example.net", {"alias": "true"}, {"A": IP}, set()),
        (f"{IP},{EDGE}", {"alias": "true"}, {"A": IP}, set()),
        ("lb.example.net", {"alias": "true"}, {}, {"NoAliasTarget"}),
        (NLB, {"alias": "A"}, {"A": NLB, "AAAA": NLB}, {"UnsupportedAnnotation"}),
    ],
)
def test_several_targets(target, asks, expected, reasons):
    world = World()
    world.declare("shop", target, **asks)
    assert (world.settle(), world.targets()) == (reasons, expected)


@pytest.mark.parametrize(
    ("host", "zone"),
    [
        ("vpce-1.vpce-svc-2.ap-east-2.vpce.amazonaws.com", "Z09379811HWP0POAUWVN3"),
        ("d-1.execute-api.ap-east-2.amazonaws.com", "Z02909591O7FG9Q56HWB1"),
    ],
)
def test_the_alias_zones_of_taipei(host, zone):
    world = World()
    world.declare("shop", host)
    assert (world.settle(), {each.alias.zone_id for each in world.at()}) == (set(), {zone})


def test_the_annotation_alias_a():
    world = World()
    world.route53.put(record(EDGE), record(EDGE, "AAAA", IPV6))
    world.apply(yaml.safe_load((ROOT / "tests/cases/faults/dns-alias-a.yaml").read_text()))
    assert (world.settle(), world.targets()) == (set(), {"A": EDGE})


def test_an_alias_in_the_zone_follows_the_types_of_its_target():
    world = World()
    world.declare("shop", NLB)
    world.settle()
    world.declare("shop", EDGE, alias="true")
    assert (world.settle(), world.targets()) == ({"NoAliasTarget"}, {"A": NLB, "AAAA": NLB})
    assert SHOP in world.declare("edge", IP, EDGE)
    assert (world.settle(), world.targets()) == (set(), {"A": EDGE})
    world.declare("edge", f"{IP},{IPV6}", EDGE)
    assert (world.settle(), world.targets()) == (set(), {"A": EDGE, "AAAA": EDGE})
    world.declare("edge", IP, EDGE)
    assert (world.settle(), world.targets()) == ({"DanglingAlias"}, {"A": EDGE, "AAAA": EDGE})


@pytest.mark.parametrize("namespace", ["a", "b"])
def test_a_name_whose_alias_has_no_target_goes_to_no_rival(namespace):
    world = World()
    world.declare("shop", NLB)
    world.settle()
    world.declare("shop", EDGE, alias="true")
    world.declare("rival", ALB, namespace=namespace)
    assert (world.settle(), world.targets()) == ({"NoAliasTarget", "NameConflict"}, {"A": NLB, "AAAA": NLB})


@pytest.mark.parametrize(("type", "value"), [("MX", "10 mail.example.net"), ("AAAA", IPV6)])
def test_an_alias_with_no_target_is_not_dropped_beside_another_record(type, value):
    def declare(address):
        entries = [address, {"recordType": type, "targets": [value]}]
        spec = {"endpoints": [entry | {"dnsName": SHOP} for entry in entries]}
        world.apply({"metadata": {"name": "shop", "namespace": "a"}, "spec": spec}, DnsEndpointSource)

    world = World()
    declare({"recordType": "A", "targets": [IP]})
    world.settle()
    declare({"recordType": "A", "targets": [EDGE], "providerSpecific": [{"name": "alias", "value": "true"}]})
    assert (world.settle(), world.targets().get("A")) == ({"NoAliasTarget"}, IP)


def test_an_alias_does_not_count_on_a_claim_that_is_refused():
    world = World()
    world.route53.put(record(EDGE))
    world.declare("edge", IPV6, EDGE)
    world.declare("shop", EDGE, alias="true")
    assert (world.settle(), world.targets()) == ({"NotOwned"}, {"A": EDGE})


def test_a_chain_of_aliases_is_written_and_a_loop_is_not():
    world = World()
    for host, target in (("a", "b"), ("b", "c"), ("c", "edge4"), ("x", "y"), ("y", "x")):
        world.declare(host, f"{target}.example.com", f"{host}.example.com", alias="true")
    world.declare("edge", IP, EDGE)
    assert world.settle() == {"NoAliasTarget"}
    assert (world.targets("a.example.com"), world.at("x.example.com")) == ({"A": "b.example.com"}, [])


@pytest.mark.parametrize(
    ("asks", "expected"),
    [
        ({"region": "US-EAST-1"}, {"AWSRegion": "us-east-1", "Bias": 0}),
        (
            {"local_zone_group": "us-west-2-den-1", "bias": "-5"},
            {"LocalZoneGroup": "us-west-2-den-1", "Bias": -5},
        ),
        (
            {"coordinates": "49.2, -123.1"},
            {"Coordinates": {"Latitude": "49.2", "Longitude": "-123.1"}, "Bias": 0},
        ),
        ({"coordinates": "91,0"}, None),
        ({"coordinates": "49.123,0"}, None),
        ({"region": "us-east-1", "bias": "100"}, None),
        ({"region": "us-east-1", "coordinates": "1,1"}, None),
        ({"regoin": "us-east-1"}, None),
        ({"bias": "1"}, None),
    ],
)
def test_geoproximity_is_changed_or_left_as_it_is(asks, expected):
    world = World()
    world.declare(
        "shop", IP, set_identifier="x", aws_geoproximity_coordinates="1,2", aws_geoproximity_bias="9"
    )
    world.settle()
    before = to_wire(world.at()[0])["GeoProximityLocation"]
    world.declare("shop", IP, set_identifier="x", **{f"aws_geoproximity_{k}": v for k, v in asks.items()})
    assert world.settle() == (set() if expected else {"InvalidRecord"})
    assert [r["GeoProximityLocation"] for r in world.route53.records() if "SetIdentifier" in r] == [
        expected or before
    ] * 2


def member(name, ttl):
    return record(SHOP, ttl=ttl) | {"SetIdentifier": name, "Weight": 1}


@pytest.mark.parametrize("ttl", [60, 300])
def test_the_simulator_refuses_a_second_ttl_in_a_weighted_group(ttl):
    world = World()
    with pytest.raises(AwsError, match="the same TTL") if ttl != 60 else contextlib.nullcontext():
        world.route53.put(member("one", 60), member("two", ttl))
    assert set(world.ttls()) == {60}


def test_a_weighted_group_changes_its_ttl_together_once_it_agrees():
    world = World()
    world.weighted("one", ttl="60")
    world.weighted("two")
    assert (world.settle(), world.ttls()) == (set(), [60, 60])
    world.weighted("one", ttl="30")
    assert (world.settle(), world.ttls()) == (set(), [30, 30])
    world.weighted("two", "7", ttl="90")
    assert (world.settle(), world.ttls()) == ({"TtlShared"}, [30, 30])
    assert world.at()[1].routing == (("weight", "7"),)
    world.weighted("one", ttl="90")
    world.weighted("zero")
    assert (world.settle(), world.ttls()) == (set(), [90, 90, 90])
    holders = [each.values[0].rpartition("/")[2] for each in world.at(f"a-{SHOP}")]
    assert holders == ['one"', 'two"', 'zero"']


@pytest.mark.parametrize(("asks", "reasons"), [({}, set()), ({"ttl": "30"}, {"TtlShared"})])
def test_a_new_member_takes_the_ttl_of_another_clusters(asks, reasons):
    world = World()
    world.route53.put(
        member("blue", 60), marker(f"a-{SHOP}", owner="blue") | {"SetIdentifier": "blue", "Weight": 1}
    )
    world.weighted("green", **asks)
    assert (world.settle(), world.ttls()) == (reasons, [60, 60])


def test_one_namespace_does_not_set_the_ttl_of_another():
    world = World()
    world.weighted("one")
    world.settle()
    world.weighted("two", namespace="b", ttl="60")
    assert (world.settle(), world.ttls()) == ({"TtlShared", "SharedName"}, [300, 300])
    world.weighted("one", ttl="60")
    assert (world.settle(), world.ttls()) == ({"SharedName"}, [60, 60])


def test_one_account_does_not_write_the_records_of_another():
    world = World()
    world.accounts["b"] = "other"
    for ttl in ("60", "30"):
        world.weighted("one", ttl=ttl)
        world.weighted("two", namespace="b", ttl=ttl)
        reasons = world.settle()
    assert (reasons, world.ttls()) == ({"TtlShared", "SharedName"}, [60, 60])


@pytest.mark.parametrize(
    ("settings", "asks", "reason"),
    [({"policy": "create-only"}, {}, "PolicyForbids"), ({}, {"trueup.dev/paused": "true"}, "TtlShared")],
)
def test_a_member_that_may_not_be_written_keeps_the_groups_ttl_and_blocks_no_other(settings, asks, reason):
    world = World(**settings)
    world.weighted("one")
    world.settle()
    world.weighted("one", **asks)
    world.weighted("two", ttl="60")
    assert (world.settle(), world.ttls()) == ({reason}, [300, 300])


def test_a_group_that_is_all_paused_is_told_so():
    world = World()
    world.weighted("one")
    world.settle()
    world.weighted("one", ttl="60", **{"trueup.dev/paused": "true"})
    assert (world.settle(), world.ttls()) == ({"Paused"}, [300])
