"""Replicas divide the zones, and share one brake."""

import asyncio
import itertools

import pytest
from support.clocks import StoppedClock
from support.cluster import eventually
from support.commands import command, within
from support.dns import DNSEndpoint, dns_operator, endpoint, no_hold, settle, told
from support.shards import divided, sharded, two_replicas

from trueup.guards.crds import Crd
from trueup.guards.holds import Hold
from trueup.runtime.leadership.shards import shard_of
from trueup.sandbox import dns_crds

FLAGS = sharded(2, sources=("crd",), domain_filters=("example.com", "test"), brake_count=5, brake_percent=10)


@pytest.fixture
def zones(route53):
    """The name and id of a zone in each shard."""
    found, numbers = {}, itertools.count()
    while len(found) < 2:
        id = route53.add_zone(name := f"zone{next(numbers)}.test")
        found.setdefault(shard_of(id, 2), (name, id))
    return [found[0], found[1]]


def hosts(route53, zones):
    return [sum(record["Type"] == "A" for record in route53.records(id)) for _, id in zones]


async def declare(cluster, name, count, *domains):
    records = [endpoint(f"{name}{n}.{domain}") for n in range(count) for domain in domains]
    await cluster.create(DNSEndpoint, name, {"endpoints": records})


def zones_of(replica):
    (dns,) = (each for each in replica.health().children if each.name == "dns")
    return {each.name.split()[0] for each in dns.children if each.scope == "zone"}


async def holds_listing(cluster, count):
    holds = await cluster.list(Hold)
    return sum(len(each["spec"]["plan"]) for each in holds) == count and holds


async def test_zones_are_divided_and_the_brake_counts_all_of_them(cluster, aws, route53, zones):
    domains = [name for name, _ in zones]
    await declare(cluster, "stays", 1, *domains)
    async with two_replicas(lambda: dns_operator(cluster, **FLAGS)) as replicas:
        for name, count in (("single", 1), ("many", 3)):
            await declare(cluster, name, count, *domains)
        await declare(cluster, "nowhere", 1, "elsewhere.test")
        await eventually(lambda: hosts(route53, zones) == [5, 5])
        await eventually(lambda: [zones_of(r) & set(domains) for r in replicas] == [{d} for d in domains])
        assert ", in zone" in await told(cluster, "many", "RecordsInSync")
        await told(cluster, "nowhere", "NoZone")

        await cluster.delete(DNSEndpoint, "single")
        await eventually(lambda: hosts(route53, zones) == [4, 4])
        # With that one, each shard deletes only 4, and the limit is 5.
        await cluster.delete(DNSEndpoint, "many")
        holds = await eventually(lambda: holds_listing(cluster, 6))
        assert hosts(route53, zones) == [4, 4] and len(await cluster.events("NoZone")) == 1
        assert "nowhere0.elsewhere.test" in (await command("status", *within(cluster))).stdout
        for hold in holds:
            await settle(cluster, hold, approve=domains[1] in hold["spec"]["plan"][0])
        await eventually(lambda: hosts(route53, zones) == [4, 1])
        await no_hold(cluster)
    # The rejection outlasts the shards.
    async with dns_operator(cluster, **FLAGS | {"shards": 1, "brake_count": 99}):
        await declare(cluster, "later", 1, domains[0])
        await eventually(lambda: hosts(route53, zones) == [5, 1])
        await cluster.delete(DNSEndpoint, "later")
        await eventually(lambda: hosts(route53, zones) == [4, 1])


async def test_deletions_wait_for_a_shard_that_has_not_seen_its_own_yet(cluster, aws, route53, zones, proxy):
    await declare(cluster, "stays", 1, *(name for name, _ in zones))
    async with (
        dns_operator(cluster, **FLAGS) as one,
        dns_operator(cluster, kubeconfig=proxy.kubeconfig, **FLAGS) as other,
    ):
        await divided([one, other], 2)
        await declare(cluster, "many", 3, *(name for name, _ in zones))
        await eventually(lambda: hosts(route53, zones) == [4, 4])
        proxy.stall_watches("*/dnsendpoints")
        await cluster.delete(DNSEndpoint, "many")
        await eventually(lambda: holds_listing(cluster, 6))
        assert hosts(route53, zones) == [4, 4]


async def test_a_crd_that_was_made_again_holds_the_deletions_of_every_shard(
    control_plane, cluster, route53, zones
):
    domains = [name for name, _ in zones]
    for name in ("back", "lost"):
        await declare(cluster, name, 1, *domains)
    async with two_replicas(lambda: dns_operator(cluster, **FLAGS)):
        await eventually(lambda: hosts(route53, zones) == [2, 2])
    await cluster.delete(Crd, DNSEndpoint.api.qualified)
    await cluster.gone(Crd, DNSEndpoint.api.qualified)
    await asyncio.sleep(1)  # Creation times are in whole seconds.
    await asyncio.to_thread(control_plane.apply, *dns_crds.manifests())
    await declare(cluster, "back", 1, *domains)
    async with two_replicas(lambda: dns_operator(cluster, **FLAGS)):
        assert all(
            "CRD" in each["spec"]["summary"] for each in await eventually(lambda: holds_listing(cluster, 2))
        )
    assert hosts(route53, zones) == [2, 2]


async def test_a_burst_is_held_whole_although_one_shards_part_is_not_due_yet(cluster, route53, zones):
    domains = [name for name, _ in zones]
    await declare(cluster, "stays", 1, *domains)
    for name, domain in zip(("first", "second"), domains, strict=True):
        await declare(cluster, name, 3, domain)
    # Only the first shard's deletions become due.
    clocks = [StoppedClock(), StoppedClock()]
    starts = (dns_operator(cluster, clock=each.clock, deletion_delay=0.2, **FLAGS) for each in clocks)
    async with next(starts) as one, next(starts) as other:
        first, _ = await divided([one, other], 2)
        await eventually(lambda: hosts(route53, zones) == [4, 4])
        for name in ("first", "second"):
            await cluster.delete(DNSEndpoint, name)

        async def both_wait():
            return len(await cluster.events("DeletionDelayed")) >= 2

        await eventually(both_wait)
        clocks[first is other].advance(2)
        await eventually(lambda: holds_listing(cluster, 6))


async def test_it_is_fatal_when_no_shard_can_read_a_zone(cluster, aws, route53, zones):
    flags = FLAGS | {"resync": 0.5, "on_fatal": "stay"}
    async with two_replicas(lambda: dns_operator(cluster, **flags)) as replicas:
        aws.inject("route53", "ListResourceRecordSets", "AccessDenied")
        await eventually(lambda: all(each.health().state == "fatal" for each in replicas), 15)
