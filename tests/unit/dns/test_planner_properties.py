"""For generated sources and zones: one pass converges, and nothing foreign is ever touched."""

import itertools

from hypothesis import example, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from trueup.dns.model.declarations import SourceRef
from trueup.dns.model.ownership_txt import MarkerNames, marker_record, parse_marker
from trueup.dns.model.records import (
    Alias,
    RecordSet,
    ZoneRecords,
    can_coexist,
    is_valid_length,
    is_within,
    satisfies,
)
from trueup.dns.planning.desired import DesiredIndex, DesiredRecords, NameClaim, WatchState
from trueup.dns.planning.planner import Planner
from trueup.dns.planning.record_ownership import ownership_of
from trueup.dns.planning.weighted import is_weighted
from trueup.dns.provider import Zone
from trueup.dns.settings import DnsSettings

ZONE = Zone("Z1", "example.com")
MARKER_LIKE = ["a-x", "cname-x", "x-s", "w"]
LABELS = ["x", "x", "x", *MARKER_LIKE, "*", "l" * 63]
HOSTS = ["example.com", *(f"{label}.example.com" for label in LABELS)]
SOURCES = [SourceRef("service", "a", "one"), SourceRef("ingress", "a", "two"), SourceRef("crd", "b", "three")]
VALUES = {
    "A": ["192.0.2.1", "192.0.2.2"],
    "AAAA": ["2001:db8::1", "2001:db8::2"],
    "CNAME": ["one.example.net", "two.example.net"],
    "TXT": ['"one"', '"two"'],
    "MX": ["1 one.example.net", "2 two.example.net"],
}
FORMATS = [
    {},
    {"txt_prefix": "p."},
    {"txt_suffix": "-s"},
    {"txt_prefix": "%{record_type}-p."},
    {"txt_wildcard_replacement": "w"},
]
MODES = [{}, {}, {"migrate_from_txt_owner": "old"}, {"policy": "upsert-only"}, {"policy": "create-only"}]


@st.composite
def record_sets(draw, ttls=(300, 60)):
    name, type = draw(st.sampled_from(HOSTS)), draw(st.sampled_from(list(VALUES)))
    set_id = draw(st.sampled_from(["", "", "blue", "green"]))
    routing = (("weight", draw(st.sampled_from("12"))),) if set_id else ()
    if type in ("A", "AAAA") and draw(st.booleans()):
        return RecordSet(name, type, (), None, Alias("lb.example.net", "ZLB", True), set_id, routing)
    value = draw(st.sampled_from(VALUES[type]))
    return RecordSet(name, type, (value,), draw(st.sampled_from(ttls)), None, set_id, routing)


existing = st.tuples(
    record_sets(),
    st.sampled_from(["us", "us", "them", "old", None]),
    st.sampled_from([*SOURCES, None]),
    st.booleans(),
)
claimed = st.tuples(st.sampled_from(SOURCES), record_sets(ttls=(None, 60)))


def weighted(set_id, ttl):
    return RecordSet("x.example.com", "A", ("192.0.2.1",), ttl, None, set_id, (("weight", "1"),))


def fits(zone, record):
    placed = is_within(record.name, ZONE.name) and is_valid_length(record.name)
    apex_cname = record.type == "CNAME" and record.name == ZONE.name
    return placed and not apex_cname and all(can_coexist(record, other) for other in zone.at(record.name))


def build_zone(entries, names):
    zone = ZoneRecords([RecordSet(ZONE.name, "NS", ("ns.example.net.",), 300)])
    for record, owner, source, typed in entries:
        if fits(zone, record):
            zone.apply([("CREATE", record)])
            labels = {"owner": owner} | ({"resource": str(source)} if source else {})
            marker = marker_record(
                names.name_for(record.name, record.type if typed else None), record, labels
            )
            if owner and fits(zone, marker):
                zone.apply([("CREATE", marker)])
    return zone


def apply_strictly(zone, write):
    """As Route 53 would: a DELETE must match, and a CREATE must fit."""
    for action, record in write.changes:
        if action == "DELETE":
            assert zone.get(record.name, record.slot) == record, f"{write}: {record} is not there"
        else:
            assert fits(zone, record), f"{write}: {record} does not fit {zone.at(record.name)}"
        zone.apply([(action, record)])


def with_shared_ttl(zone, wanted):
    """Route 53 gives the weighted records of one name and type a single TTL."""
    others = (each for each in zone.at(wanted.name) if each.type == wanted.type and each.slot != wanted.slot)
    other = next(filter(is_weighted, others), None)
    return replace(wanted, ttl=other.ttl) if other and is_weighted(wanted) else wanted


@settings(max_examples=200)
@example([(weighted("blue", 300), "them", None, True)], [(SOURCES[0], weighted("green", 60))], {}, {})
@given(
    st.lists(existing, max_size=5),
    st.lists(claimed, max_size=4),
    st.sampled_from(FORMATS),
    st.sampled_from(MODES),
)
def test_one_pass_converges_and_touches_nothing_foreign(entries, claims, format, mode):
    desired = DesiredIndex(lambda source: WatchState.CURRENT)
    desired.zones = {"": [ZONE]}
    for source in SOURCES:
        desired.put(source, DesiredRecords([NameClaim(by, record) for by, record in claims if by == source]))
    planner = Planner(desired, DnsSettings(**format, **mode), "us")
    zone = build_zone(entries, planner.names)

    def everything():
        return [record for name in zone for record in zone.at(name)]

    def owner_of(record):
        marker = parse_marker(record)
        found = desired.claims_in(ZONE, record.name)
        return marker.owner if marker else ownership_of(record, zone, planner.names, found).owner

    def plans():
        return [planner.plan(ZONE, zone, name) for name in sorted({*zone, *desired.names})]

    before, first = everything(), plans()
    wanted_names = {record.name for _, record in claims}

    def may_migrate(record):
        hosts = {record.name}
        if parse_marker(record):
            hosts = set(planner.names.hosts_for(record.name))
        return owner_of(record) == mode.get("migrate_from_txt_owner", "") and hosts & wanted_names

    # With such hosts, a marker of ours may count for nothing until its other reading has gone.
    entangled = {record.name for record in before} & {f"{label}.example.com" for label in MARKER_LIKE}
    takeable = ("us", mode.get("migrate_from_txt_owner", ""))
    in_doubt = [record for record, owner, _, _ in entries if entangled and owner in takeable]
    foreign = [r for r in before if owner_of(r) != "us" and not may_migrate(r) and r not in in_doubt]
    for write in itertools.chain(*(plan.writes + plan.removals for plan in first)):
        apply_strictly(zone, write)
    # A record whose place a marker held has to wait until that marker has gone.
    txt_names = {record.name for _, record in claims if record.type == "TXT"}
    if entangled or any(parse_marker(record) for record in before if record.name in txt_names):
        for write in itertools.chain(*(plan.writes + plan.removals for plan in plans())):
            apply_strictly(zone, write)

    assert set(foreign) <= set(everything())
    assert all(owner_of(record) != "us" for record in foreign), "a foreign record became ours"
    assert all(owner_of(record) == "us" for record in everything() if record not in before)
    assert [str(write) for plan in plans() for write in plan.writes + plan.removals] == []
    if mode.get("policy") == "create-only":
        assert {record for record in before if not parse_marker(record)} <= set(everything())
        return
    if mode.get("policy") == "upsert-only":
        assert {record.name for record in before if not parse_marker(record)} <= set(zone)
    refused = {source for plan in plans() for source, _ in plan.refusals}
    told = {source for plan in plans() for source, event in plan.remarks if event.reason == "TtlShared"}
    for source, wanted in claims:
        published = zone.get(wanted.name, wanted.slot)
        rivals = sum(record.name == wanted.name and record.slot == wanted.slot for _, record in claims) > 1
        expected = with_shared_ttl(zone, wanted) if source in told else wanted
        assert source in refused or (published and (rivals or satisfies(published, expected)))


@given(st.sampled_from(HOSTS[1:]), st.sampled_from([*VALUES, None]), st.sampled_from(FORMATS))
def test_a_marker_name_leads_back_to_its_host(host, type, format):
    names = MarkerNames(**{key.removeprefix("txt_"): value for key, value in format.items()})
    assert host in names.hosts_for(names.name_for(host, type))
