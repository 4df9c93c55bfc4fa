"""DNS passes the guards, and what was decided about a record lasts."""

import asyncio
import contextlib
import json

import pytest
from support.aws_operator import operator_writes
from support.clocks import StoppedDelays
from support.cluster import eventually
from support.commands import command, within
from support.dns import (
    DNSEndpoint,
    Ingress,
    Service,
    annotations,
    apply_case,
    dns_operator,
    endpoint,
    endpoints,
    find,
    ingress,
    marker,
    no_hold,
    record,
    relistings,
    service,
    set_address,
    settle,
    the_hold,
    told,
    values,
)
from support.plans import preview

from trueup.dns.sources.gateway import ListenerSet
from trueup.dns.sync.source_reader import SourceReader
from trueup.dns.sync.state import StateStore
from trueup.ext import Client, Namespace
from trueup.guards.crds import Crd
from trueup.kube.model.builtin import ConfigMap
from trueup.operations.status.overview import gather_overview
from trueup.sandbox import dns_crds

RETAIN, PAUSED = {"trueup.dev/deletion-policy": "retain"}, {"trueup.dev/paused": "true"}
PROTECTED = {"trueup.dev/deletion-protection": "true"}


def names(route53, type="A"):
    return {found["Name"].partition(".")[0] for found in route53.records() if found["Type"] == type}


async def stored(cluster):
    found = [each for each in await cluster.list(ConfigMap) if "trueup-dns" in each["metadata"]["name"]]
    return json.loads(found[0]["data"]["state.json"]) if found else {}


async def until_noted(cluster, count):
    async def noted():
        return sum(map(len, (await stored(cluster)).get("notes", {}).values())) == count

    await eventually(noted)


@contextlib.asynccontextmanager
async def whole_passes(cluster, aws, **flags):
    async with dns_operator(cluster, resync=0.1, **flags):
        await relistings(aws, 3)
        yield


async def test_a_rejection_outlasts_an_edit_and_any_other_flags(cluster, aws, route53):
    other, holder = await cluster.new_namespace("other"), f"crd/{cluster.namespace}/gone"
    for n in range(12):
        route53.put(record(f"h{n}.example.com", "MX", "1 a.example"), marker(f"mx-h{n}.example.com", holder))
    # It declares the same name, but not the same record.
    await service(cluster, "h0", keep="yes")
    async with dns_operator(cluster):
        await told(cluster, "h0", "RecordsInSync")
        await settle(cluster, await the_hold(cluster), approve=False)
        await no_hold(cluster)
    route53.remove("h1.example.com", "MX")
    route53.put(record("h1.example.com", "MX", "1 a.example", ttl=60))
    for flags in (
        {"domain_filters": ("h2.example.com",)},
        {"sources": ("service",)},
        {"namespaces": (other,)},
        {"txt_owner_id": "else"},
        {"txt_prefix": "else."},
        {"managed_record_types": ("A",)},
        {"policy": "upsert-only"},
        {"label_filter": "no=such", "deletion_delay": 600.0},
    ):
        async with whole_passes(cluster, aws, **flags):
            pass
    async with whole_passes(cluster, aws, brake_count=99, brake_all=99):
        assert len(names(route53, "MX")) == 12
        await no_hold(cluster)

        await endpoints(cluster, "back", endpoint("h3.example.com", "MX", "1 a.example"))
        await told(cluster, "back", "RecordsInSync")
        await cluster.delete(DNSEndpoint, "back")
        await eventually(lambda: len(names(route53, "MX")) == 11)


async def test_what_a_source_said_counts_once_it_is_gone(cluster, aws, route53):
    asks = {
        "retained": RETAIN,
        "paused": PAUSED,
        "protected": PROTECTED,
        "misspelt": {"trueup.dev/deletion-polcy": "retain"},
    }
    for name in (*asks, "plain", "relented", "hasty", "stays"):
        await service(cluster, name)
    async with dns_operator(cluster, brake_all=99):
        await told(cluster, "stays", "RecordsInSync")
        for name, given in (asks | {"relented": RETAIN | PROTECTED}).items():
            await cluster.annotate(Service, name, given)
        await until_noted(cluster, 5)
        assert "deletion-polcy" in await told(cluster, "misspelt", "UnknownAnnotation")
        aws.calls.clear()
        await cluster.annotate(Service, "paused", annotations(target="192.0.2.99"))
        assert "192.0.2.99" in await told(cluster, "paused", "Paused")
        assert operator_writes(aws) == []

        for name, given in {
            "hasty": RETAIN,
            "relented": dict.fromkeys(RETAIN | PROTECTED),
            "plain": {},
        }.items():
            await cluster.annotate(Service, name, given)
            await cluster.delete(Service, name)
        await eventually(lambda: names(route53) == {*asks, "hasty", "stays"})
        assert "hasty.example.com" in await told(cluster, None, "RecordRetained")
    for name in asks:
        await cluster.delete(Service, name)
    async with dns_operator(cluster, brake_all=99):
        hold = await the_hold(cluster)
        assert names(route53) == {*asks, "hasty", "stays"}
        await settle(cluster, hold, approve=True)
        await eventually(lambda: names(route53) == {"retained", "hasty", "stays"})


async def test_a_namespace_pauses_protects_retains_and_exempts(cluster, aws, route53):
    given = {"paused": PAUSED, "protected": PROTECTED, "retained": RETAIN, "preview": {}}
    homes = {name: await cluster.new_namespace(name, labels={name: "yes"}) for name in given}
    hosts = ",".join(f"p{n}.example.com" for n in range(12))
    for name, home in homes.items():
        await service(cluster, name, namespace=home, **{"hostname": hosts} if name == "preview" else {})
    flags = {"namespaces": tuple(homes.values()), "brake_exempt_namespaces": "preview", "poll_interval": 0.5}
    async with dns_operator(cluster, **flags):
        await eventually(lambda: len(names(route53)) == 15)
        for name, home in homes.items():
            await cluster.annotate(Namespace, home, given[name])
            await cluster.delete(Service, name, home)
        await eventually(lambda: names(route53) == {"paused", "protected", "retained"})
        await until_noted(cluster, 3)
    async with whole_passes(cluster, aws, **flags):
        assert names(route53) == {"paused", "protected", "retained"}
        for name, home in homes.items():
            await cluster.annotate(Namespace, home, dict.fromkeys(given[name]))
        await eventually(lambda: names(route53) == {"retained"})
        await relistings(aws)
    assert names(route53) == {"retained"}


async def test_what_the_flag_retained_stays_without_the_flag(cluster, aws, route53):
    route53.put(record("old.example.com"), marker("a-old.example.com", f"service/{cluster.namespace}/old"))
    async with dns_operator(cluster, deletion_policy="retain"):
        await until_noted(cluster, 1)
    async with whole_passes(cluster, aws):
        assert operator_writes(aws) == []


async def test_status_is_not_healthy_while_a_record_waits_to_be_deleted(cluster, aws, route53):
    home = cluster.namespace

    async def shown(verdict):
        async def read():
            overview = await gather_overview(Client(cluster.transport), home, home)
            return overview if overview.verdict == verdict else None

        return (await eventually(read)).pending_deletions

    route53.put(record("old.example.com"), marker("a-old.example.com", f"service/{home}/old"))
    async with dns_operator(cluster, deletion_delay=600.0):
        await told(cluster, None, "DeletionDelayed")
        await eventually(lambda: stored(cluster))
        (pending,) = await shown("attention")
        assert (pending.kind, pending.namespace, pending.name) == ("service", home, "old")
        assert "old.example.com" in pending.message
        await service(cluster, "old")
        assert await shown("healthy") == []
    assert names(route53) == {"old"}


async def test_a_mistyped_ingress_class_is_held_though_services_survive(cluster, aws, route53):
    await apply_case(cluster, "dns-five-hosts")
    await service(cluster, "api")
    async with dns_operator(cluster, ingress_classes=("alb",)):
        await told(cluster, "five", "RecordsInSync")
    delays = StoppedDelays()
    async with dns_operator(cluster, ingress_classes=("albb",), clock=delays.clock, deletion_delay=0.2):
        assert "h1.example.com" in await told(cluster, "five", "DeletionDelayed")
        assert [event["type"] for event in await cluster.events("DeletionDelayed")] == ["Warning"]
        delays.end()
        assert "all 10 ingress records" in (await the_hold(cluster))["spec"]["summary"]
    assert len(names(route53)) == 6


@pytest.mark.parametrize("reach", ["the cluster", "its namespace"])
@pytest.mark.parametrize("operator", ["running", "stopped"])
async def test_a_crd_that_is_made_again_deletes_nothing_unasked(
    control_plane, cluster, aws, route53, operator, reach, monkeypatch
):
    mine = {"test": cluster.namespace}
    flags = {"sources": ("crd",), "label_filter": f"test={cluster.namespace}"}
    flags |= {"namespaces": ()} if reach == "the cluster" else {}

    async def declare(name):
        await cluster.create(DNSEndpoint, name, {"endpoints": [endpoint(f"{name}.example.com")]}, labels=mine)

    async def reinstall():
        await cluster.delete(Crd, DNSEndpoint.api.qualified)
        await cluster.gone(Crd, DNSEndpoint.api.qualified)
        await asyncio.sleep(1)  # Creation times are in whole seconds.
        await asyncio.to_thread(control_plane.apply, *dns_crds.manifests())
        await declare("back")

    async def save_slowly(store, ledger, save=StateStore.save):
        await asyncio.sleep(0.3)
        await save(store, ledger)

    await declare("back")
    await declare("lost")
    async with contextlib.AsyncExitStack() as stack:
        with monkeypatch.context() as patch:  # The CRD must be stored by the time a record is published.
            patch.setattr(StateStore, "save", save_slowly)
            await stack.enter_async_context(dns_operator(cluster, **flags))
            await told(cluster, "lost", "RecordsInSync")
        if operator == "stopped":
            await stack.aclose()
        await reinstall()
        if operator == "stopped":
            await stack.enter_async_context(dns_operator(cluster, **flags))
        hold = await the_hold(cluster, listing=1)
        assert "CRD" in hold["spec"]["summary"] and names(route53) == {"back", "lost"}
        await settle(cluster, hold, approve=True)
        await eventually(lambda: names(route53) == {"back"})
        await cluster.delete(DNSEndpoint, "back")
        await eventually(lambda: not names(route53))


async def test_a_route_keeps_its_record_on_the_way_to_a_listener_set(cluster, aws, route53):
    async def accept(kind, name, status):
        await cluster.patch(kind, name, {"status": status}, status=True)

    accepted = {"conditions": [{"type": "Accepted", "status": "True"}]}
    gateway, route = await apply_case(cluster, "dns-listenerset.1")
    async with dns_operator(cluster, sources=("gateway-httproute",), resync=0.1):
        await told(cluster, "shop", "RecordsInSync")
        await apply_case(cluster, "dns-listenerset.2")
        assert "ListenerSet" in await told(cluster, "shop", "NoAddress")
        await relistings(aws)
        assert values(aws, "vanity.example.com") == ["192.0.2.10"]

        listeners = [{"name": "web", "port": 80, "protocol": "HTTP"}]
        await cluster.create(ListenerSet, "tenant", {"parentRef": {"name": "edge"}, "listeners": listeners})
        await accept(ListenerSet, "tenant", accepted)
        await accept(
            route, "shop", {"parents": [{"parentRef": {"kind": "ListenerSet", "name": "tenant"}, **accepted}]}
        )
        await accept(gateway, "edge", {"addresses": [{"value": "192.0.2.11"}]})
        await eventually(lambda: values(aws, "vanity.example.com") == ["192.0.2.11"])


async def test_a_name_stays_with_its_namespace(cluster, aws, route53):
    blog = await cluster.new_namespace("blog")
    both = {"namespaces": (cluster.namespace, blog)}
    await ingress(cluster, "api", "192.0.2.1")
    await ingress(cluster, "www", "192.0.2.1", set_identifier="web-shop-blue", aws_weight="100")
    async with dns_operator(cluster, **both, deletion_delay=600.0):
        await told(cluster, "api", "RecordsInSync")
        await apply_case(cluster, "dns-copied-ingress", blog)
        for name in ("api", "web"):
            await set_address(cluster, name, "192.0.2.2", blog)
        await told(cluster, "api", "NameConflict", blog)
        assert f"ingress/{blog}/web" in await told(cluster, "www", "SharedName")
        assert f"ingress/{cluster.namespace}/www" in await told(cluster, "web", "SharedName", blog)

        await cluster.delete(Ingress, "api")
        await told(cluster, None, "DeletionDelayed")
        await ingress(cluster, "api", "192.0.2.3")
        await eventually(lambda: values(aws, "api.example.com") == ["192.0.2.3"])
        await until_noted(cluster, 1)
    await cluster.delete(Ingress, "api")
    async with dns_operator(cluster, **both):
        hold = await the_hold(cluster)
        assert "refused" in hold["spec"]["summary"] and f"ingress/{blog}/api" in hold["spec"]["plan"][0]
        assert values(aws, "api.example.com") == ["192.0.2.3"]
        await settle(cluster, hold, approve=True)
        await eventually(lambda: values(aws, "api.example.com") == ["192.0.2.2"])


async def said(cluster, *words):
    """What a command prints that finds something wrong. Its last word is the flag for the namespace."""
    shown = await command(*words, cluster.namespace, "--kubeconfig", cluster.kubeconfig)
    assert shown.status == 1, shown.stderr
    return " ".join(shown.stdout.split())


async def test_a_rejected_handover_says_so(cluster, aws, route53, tmp_path):
    blog = await cluster.new_namespace("blog")
    await service(cluster, "shop", "192.0.2.10,2001:db8::1")
    async with dns_operator(cluster, namespaces=(cluster.namespace, blog)):
        await told(cluster, "shop", "RecordsInSync")
        await service(cluster, "shop", "192.0.2.2,2001:db8::2", blog)
        await until_noted(cluster, 2)
        await cluster.delete(Service, "shop")
        await settle(cluster, await the_hold(cluster), approve=False)

        async def is_told():
            return "was rejected" in str((await stored(cluster)).get("refused"))

        await eventually(is_told)
        explained = await said(cluster, "explain", "shop.example.com", "--operator-namespace")
        assert "It was rejected" in explained and "WouldBeWritten" not in explained
    assert values(aws, "shop.example.com") == ["192.0.2.10"]
    heir = await cluster.get(Service, "shop", blog)
    (entry,) = (await preview(cluster, tmp_path, [heir], namespaces=(cluster.namespace, blog))).entries
    assert (entry.outcome, entry.reasons, entry.changes_something) == ("conflict", ["NameConflict"], False)
    assert "handover was rejected" in entry.messages[-1] and "delay" not in str(entry.messages)


async def test_a_deletion_that_is_denied_shows_until_it_goes_through(cluster, aws, route53):
    async def delayed():
        return (await stored(cluster)).get("delayed")

    for name in ("old", "stays"):
        await service(cluster, name)
    async with dns_operator(cluster):
        await told(cluster, "old", "RecordsInSync")
        aws.inject("route53", "ChangeResourceRecordSets", "AccessDenied", contains="old.example")
        await cluster.delete(Service, "old")
        await eventually(delayed)
        for asked in (("status", "-n"), ("explain", "old.example.com", "--operator-namespace")):
            assert "cannot delete old.example.com" in await said(cluster, *asked)
        aws.clear_faults()
        await eventually(lambda: names(route53) == {"stays"})

        async def is_clear():
            return not await delayed()

        await eventually(is_clear)


async def test_the_last_annotations_count_if_a_source_goes_during_a_turn(cluster, route53, monkeypatch):
    read = SourceReader.read

    async def once_it_is_gone(reader, refs):
        for ref in (each for each in refs if each.name == "relented"):
            monkeypatch.setattr(SourceReader, "read", read)
            await cluster.delete(Service, ref.name)
            await eventually(lambda ref=ref: reader.object_of(ref) is None)
        names = await read(reader, refs)
        monkeypatch.setattr(SourceReader, "note_deleted", lambda *_: set())  # The next turn comes too late.
        return names

    for name in ("relented", "stays"):
        await service(cluster, name)
    await cluster.annotate(Service, "relented", RETAIN)
    async with dns_operator(cluster):
        await told(cluster, "relented", "RecordsInSync")
        await until_noted(cluster, 1)
        monkeypatch.setattr(SourceReader, "read", once_it_is_gone)
        await cluster.annotate(Service, "relented", dict.fromkeys(RETAIN))
        await eventually(lambda: names(route53) == {"stays"})


async def test_a_claim_that_was_never_refused_takes_the_name_after_the_delay(cluster, aws, route53):
    other = await cluster.new_namespace("other")
    route53.put(record("shop.example.com"), marker("a-shop.example.com", f"service/{other}/shop"))
    await service(cluster, "shop", "192.0.2.2")
    both = {"namespaces": (cluster.namespace, other)}
    async with dns_operator(cluster, **both, deletion_delay=600.0):
        await told(cluster, None, "DeletionDelayed")
        await told(cluster, "shop", "NameConflict")
    assert (operator_writes(aws), await cluster.events("RecordsInSync")) == ([], [])
    async with dns_operator(cluster, **both):
        await told(cluster, "shop", "RecordsInSync")
    assert len(operator_writes(aws)) == 1 and other not in str(find(aws, "a-shop.example.com", "TXT"))


async def test_records_are_decided_by_their_source_across_a_restart(cluster, aws, route53):
    for name in ("gone", "kept", "open"):
        for n in range(4):
            holder, host = f"service/{cluster.namespace}/{name}", f"{name}{n}.example.com"
            route53.put(record(host), marker(f"a-{host}", holder))
    async with dns_operator(cluster):
        hold = (await the_hold(cluster, 12))["metadata"]["name"]
    for verb, name in (("approve", "gone"), ("reject", "kept")):
        done = await command(verb, hold, "--only", f"{cluster.namespace}/{name}", *within(cluster))
        assert done.status == 0, done.stderr
    async with dns_operator(cluster):
        await eventually(lambda: len(names(route53, "A")) == 8)
        await settle(cluster, await the_hold(cluster, 4), approve=True)
        await eventually(lambda: len(names(route53, "A")) == 4)
        await no_hold(cluster)
    assert all(name.startswith("kept") for name in names(route53, "A"))


async def test_a_stale_cache_of_the_api_server_erases_no_note(cluster, aws, route53, proxy, monkeypatch):
    monkeypatch.setattr("trueup.kube.client.client._PAGE_SIZE", "2")
    for name in ("kept", "a", "b", "c"):
        await endpoints(cluster, name, endpoint(f"{name}.example.com"))
    await cluster.annotate(DNSEndpoint, "kept", {"trueup.dev/deletion-policy": "delete"})
    stale = await cluster.send("GET", f"{DNSEndpoint.api.root}/namespaces/{cluster.namespace}/dnsendpoints")
    await cluster.annotate(DNSEndpoint, "kept", {"trueup.dev/deletion-policy": "retain"})

    async def is_noted():
        return (await stored(cluster)).get("notes")

    async with dns_operator(cluster, sources=("crd",)):
        await eventually(is_noted)
    await cluster.delete(DNSEndpoint, "kept")
    proxy.stale_list = stale
    proxy.hold_events()
    async with dns_operator(cluster, sources=("crd",), kubeconfig=proxy.kubeconfig):
        await eventually(lambda: cluster.events("RecordRetained"))
    assert "kept" in names(route53) and not any("resourceVersionMatch" in r.query for r in proxy.requests)
