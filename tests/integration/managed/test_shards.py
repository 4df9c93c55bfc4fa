"""The guards see all shards, though each replica writes only for its own."""

import pytest
from support.cluster import eventually
from support.shards import namespace_for_each_shard, sharded, two_replicas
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


@pytest.mark.parametrize("approve", [True, False])
async def test_the_brake_counts_across_shards(cluster, bank, teams, approve):
    """Neither shard alone deletes more than the limit of 3, or all that it has."""
    going = dict(zip("abcd", teams * 2, strict=True))
    async with replicas(cluster, bank, teams, deletion_delay=1.0, brake_stateful=3):
        await make(cluster, going | dict(zip("yz", teams, strict=True)))
        for name, team in going.items():
            await cluster.delete(Vault, name, team)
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
