"""The guards see all shards, though each replica writes only for its own."""

import math

import pytest
from support.clocks import StoppedDelays
from support.cluster import eventually
from support.generated import Queue, Topic, declare, serving
from support.proxy import FaultProxy
from support.shards import divided, namespace_for_each_shard, sharded, two_replicas
from support.vault import Vault, answer, stateful, vault_operator

from trueup.guards.holds import Hold


@pytest.fixture
async def teams(cluster):
    return await namespace_for_each_shard(cluster, 2)


def replicas(cluster, bank, teams, **flags):
    flags = sharded(2, namespaces=teams, kind=stateful(bank), resync=30, **flags)
    return two_replicas(lambda: vault_operator(cluster, bank, **flags))


async def make(cluster, places):
    for name, team in places.items():
        await cluster.create(Vault, name, {"name": name}, namespace=team)
    for name, team in places.items():
        await cluster.ready(Vault, name, team)


async def delete_at_once(cluster, places, delays):
    for name, team in places.items():
        await cluster.delete(Vault, name, team)
    for name, team in places.items():
        await cluster.reason(Vault, name, "DeletionDelayed", team)
    delays.end()


@pytest.mark.parametrize("approve", [True, False])
async def test_the_brake_counts_across_shards(cluster, bank, teams, approve):
    """Neither shard alone deletes more than the limit of 3, or all that it has."""
    going, delays = dict(zip("abcd", teams * 2, strict=True)), StoppedDelays()
    async with replicas(cluster, bank, teams, clock=delays, deletion_delay=0.2, brake_stateful=3):
        await make(cluster, going | dict(zip("yz", teams, strict=True)))
        await delete_at_once(cluster, going, delays)
        for name, team in going.items():
            assert "4 resources that hold data" in await cluster.reason(Vault, name, "MassDeletion", team)
        (hold,) = await cluster.list(Hold)
        assert len(hold["spec"]["objects"]) == 4 and "delete" not in bank.writes
        await answer(cluster, hold["metadata"]["name"], approve=approve)
        for name, team in going.items():
            await cluster.gone(Vault, name, team)
    assert sorted(bank.vaults) == list("yz" if approve else "abcdyz")


async def test_one_deletion_goes_ahead_and_a_rival_in_another_shard_keeps_its_resource(cluster, bank, teams):
    first, second = teams
    async with replicas(cluster, bank, teams, trusted_namespaces=teams):
        await make(cluster, {"lone": second, "moved": second})
        await cluster.create(Vault, "moved", {"name": "moved"}, namespace=first)
        await cluster.reason(Vault, "moved", "TransferNeeded", first)
        for name in ("lone", "moved"):
            await cluster.delete(Vault, name, second)
            await cluster.gone(Vault, name, second)
        await eventually(lambda: list(bank.vaults) == ["moved"])
    assert bank.writes.count("delete") == 1


async def test_a_brake_that_cannot_count_for_another_shard_says_so(cluster, bank, teams, proxy):
    async with replicas(cluster, bank, teams, kubeconfig=proxy.kubeconfig) as (first, _):
        await make(cluster, dict.fromkeys("ab", teams[1]))
        proxy.fail(403, method="POST", path="*/configmaps", times=math.inf, reason="Forbidden")
        await cluster.delete(Vault, "a", teams[1])
        await eventually(lambda: "other shards' deletions wait" in first.health().cause)
        proxy.clear_faults()
        await cluster.gone(Vault, "a", teams[1])
        await eventually(lambda: first.health().state == "healthy")


async def test_a_target_waits_for_a_referrer_whose_recovery_window_it_has_not_seen(
    cluster, aws, teams, proxy
):
    first, second = teams
    aws.transition_time = 0.1
    flags = sharded(
        2, recovery_window=3600.0, namespaces=teams, trusted_namespaces=teams, kubeconfig=proxy.kubeconfig
    )
    async with two_replicas(lambda: serving(cluster, Queue, Topic, **flags)):
        await declare(
            cluster, Topic, "news", namespace=first, annotations={"references.trueup.dev/allow-from": second}
        )
        tags = [{"Key": "feeds", "Value": f"$(Topic/{first}/news.TopicName)"}]
        await declare(cluster, Queue, "jobs", namespace=second, Tags=tags)
        await cluster.ready(Queue, "jobs", second)
        await cluster.delete(Topic, "news", first)
        await cluster.reason(Topic, "news", "InUse", first)
        proxy.stall_watches("*/pendingdeletions")
        await cluster.delete(Queue, "jobs", second)
        await cluster.gone(Queue, "jobs", second)
        proxy.requests.clear()
        await eventually(lambda: sum(r.path.endswith("/pendingdeletions") for r in proxy.requests) > 2)
        await cluster.reason(Topic, "news", "InUse", first)
    assert not [call for call in aws.writes() if call.operation == "DeleteResource"]


async def test_a_rejection_takes_effect_when_the_first_shard_passes_on_before_it_has_heard(
    cluster, bank, teams, proxy, tmp_path
):
    going, delays = dict.fromkeys("abcd", teams[1]), StoppedDelays()
    flags = sharded(2, namespaces=teams, kind=stateful(bank), resync=30, clock=delays, deletion_delay=0.2)
    async with FaultProxy(cluster.kubeconfig, tmp_path) as other:
        paths = iter([proxy, other])

        def start():
            return vault_operator(cluster, bank, kubeconfig=next(paths).kubeconfig, **flags)

        async with start() as one, start() as two:
            first, _ = await divided([one, two], 2)
            await make(cluster, going)
            await delete_at_once(cluster, going, delays)
            for name in going:
                await cluster.reason(Vault, name, "MassDeletion", teams[1])
            (proxy if first is one else other).fail(503, times=math.inf)
            await answer(cluster, (await cluster.list(Hold))[0]["metadata"]["name"], approve=False)
            for name in going:
                await cluster.gone(Vault, name, teams[1], timeout=20)
    assert "delete" not in bank.writes
