"""A burst of deletions waits for a person, whatever restarts or is deleted meanwhile."""

import pytest
from prometheus_client import REGISTRY
from support.clocks import StoppedClock
from support.cluster import eventually
from support.vault import Bank, Vault, answer, stateful, vault_kind, vault_operator

from trueup import ConfigMap, Operator, Settings, manage
from trueup.ext import GuardSettings, install_name
from trueup.guards.holds import Hold
from trueup.kube.schema.crd import crd


async def make(cluster, names, namespace=None):
    for name in names:
        await cluster.create(Vault, name, {"name": name}, namespace=namespace)
    for name in names:
        await cluster.ready(Vault, name, namespace)


async def delete(cluster, names, namespace=None):
    for name in names:
        await cluster.delete(Vault, name, namespace)


async def hold_for(cluster, names):
    async def probe():
        holds = await cluster.list(Hold)
        return [h for h in holds if [about["name"] for about in h["spec"]["objects"]] == list(names)]

    return (await eventually(probe, 10))[0]["metadata"]["name"]


async def until_settled(cluster, names):
    async def no_hold():
        return not await cluster.list(Hold)

    for name in names:
        await cluster.gone(Vault, name, timeout=10)
    await eventually(no_hold, 10)


async def test_a_burst_stays_held_and_an_approval_covers_only_its_list(cluster, bank):
    clock = StoppedClock()
    async with vault_operator(cluster, bank, kind=stateful(bank), clock=clock, deletion_delay=0.2):
        await make(cluster, "abcde")
        await delete(cluster, "abcd")
        for name in "abcd":
            await cluster.reason(Vault, name, "DeletionDelayed")
        clock.advance(1)
        hold = await hold_for(cluster, "abcd")
        assert f"trueup reject {hold}" in await cluster.reason(Vault, "a", "MassDeletion")
        await make(cluster, "f")
        await cluster.patch(Vault, "f", {"spec": {"size": 2}})
        await eventually(lambda: bank["f"].size == 2)
    await cluster.delete(Hold, hold)
    # With this limit it would not trip again, so only the stored verdicts can hold it.
    async with vault_operator(cluster, bank, kind=stateful(bank), brake_stateful=99):
        hold = await hold_for(cluster, "abcd")
    assert "delete" not in bank.writes
    await answer(cluster, hold, approve=True)
    await delete(cluster, "e")
    async with vault_operator(cluster, bank, kind=stateful(bank)):
        for name in "abcd":
            await cluster.gone(Vault, name)
        await answer(cluster, await hold_for(cluster, "e"), approve=False)
        await until_settled(cluster, "e")
    assert sorted(bank.vaults) == ["e", "f"]
    assert bank.writes.count("delete") == 4


async def test_deletions_count_for_ten_minutes(cluster, bank):
    clock = StoppedClock()
    async with vault_operator(cluster, bank, kind=stateful(bank), clock=clock):
        await make(cluster, "abcdefgh")
        for burst, then in (("abc", 601), ("def", 598)):
            await delete(cluster, burst)
            await until_settled(cluster, burst)
            clock.advance(then)
        await delete(cluster, "g")
        await hold_for(cluster, "g")
    assert sorted(bank.vaults) == ["g", "h"]


class Twin(Vault, group="twin.test.trueup.dev", version="v1", kind="Vault"):
    pass


async def test_two_kinds_of_one_name_keep_their_holds_and_metrics_apart(cluster, bank, control_plane):
    def creates():
        labels = ({"kind": kind, "action": "create", "result": "ok"} for kind in ("Vault", twin))
        return [REGISTRY.get_sample_value("trueup_writes_total", each) or 0 for each in labels]

    twin = "Vault.twin.test.trueup.dev"
    counted = creates()
    control_plane.apply(crd(Twin))
    banks, operator = {Vault: bank, Twin: Bank()}, Operator("vaults")
    for kind, its_bank in banks.items():
        manage(operator, type("Kind", (vault_kind(its_bank),), {"resource": kind}))
    assert [each.name for each in operator.enabled(Settings())] == ["vault", twin.lower()]
    async with operator.running(
        cluster.settings(resync=0.1), GuardSettings(settle_time=0.1, poll_interval=0.1)
    ):
        for kind in banks:
            await cluster.create(kind, "a", {"name": "a"})
            await cluster.ready(kind, "a")
            await cluster.patch(kind, "a", {"spec": {"region": "south"}})
            await cluster.reason(kind, "a", "ReplacementNeeded")
        await answer(cluster, (await cluster.get(Twin, "a"))["status"]["hold"], approve=True)
        await cluster.ready(Twin, "a")
        await bank.passes()
        assert [hold["spec"]["objects"][0]["apiVersion"] for hold in await cluster.list(Hold)] == [
            Vault.api.api_version
        ]
    assert (bank.writes, banks[Twin].writes) == (["create"], ["create", "delete", "create"])
    assert [after - before for before, after in zip(counted, creates(), strict=True)] == [1, 2]


async def test_the_count_survives_a_restart(cluster, bank):
    async with vault_operator(cluster, bank, kind=stateful(bank)):
        await make(cluster, "abcde")
        await delete(cluster, "abc")
        await until_settled(cluster, "abc")
    await delete(cluster, "d")
    async with vault_operator(cluster, bank, kind=stateful(bank)):
        hold = await hold_for(cluster, "d")
        assert bank.writes.count("delete") == 3
        await answer(cluster, hold, approve=True)
        await until_settled(cluster, "d")
    assert list(bank.vaults) == ["e"]


async def test_exempt_namespaces_are_neither_counted_nor_held(cluster, bank):
    preview = await cluster.new_namespace("preview", labels={"life": "short"})
    namespaces = (cluster.namespace, preview)
    async with vault_operator(cluster, bank, namespaces=namespaces, brake_exempt_namespaces="life=short"):
        await make(cluster, "abc")
        await make(cluster, "xyz", preview)
    await delete(cluster, "abc")
    await delete(cluster, "xyz", preview)
    async with vault_operator(cluster, bank, namespaces=namespaces, brake_exempt_namespaces="life=short"):
        hold = await hold_for(cluster, "abc")
        for name in "xyz":
            await cluster.gone(Vault, name, preview)
        await answer(cluster, hold, approve=False)
        await until_settled(cluster, "abc")
    assert sorted(bank.vaults) == ["a", "b", "c"]


async def test_the_last_holder_of_an_essential_role_is_held(cluster, bank):
    kind = type("Admins", (vault_kind(bank),), {"essential_role": classmethod(lambda cls, obj: "admin")})
    async with vault_operator(cluster, bank, kind=kind):
        await make(cluster, "ab")
        await delete(cluster, "a")
        await cluster.gone(Vault, "a")
        await delete(cluster, "b")
        assert "the last admin" in await cluster.reason(Vault, "b", "MassDeletion")
    assert list(bank.vaults) == ["b"]


@pytest.mark.parametrize("dry_run", [True, False])
async def test_a_hold_stays_while_its_objects_are_out_of_sight(cluster, bank, dry_run):
    async with vault_operator(cluster, bank, kind=stateful(bank), brake_stateful=0):
        await make(cluster, "a")
        await delete(cluster, "a")
        hold = await hold_for(cluster, "a")
    await answer(cluster, hold, approve=True)
    other = await cluster.new_namespace("other")
    async with vault_operator(cluster, bank, kind=stateful(bank), namespaces=(other,), dry_run=dry_run):
        await cluster.create(Vault, "b", {"name": "b"}, namespace=other)
        await bank.passes(6)
    async with vault_operator(cluster, bank, kind=stateful(bank)):
        await until_settled(cluster, "a")
    assert "a" not in bank.vaults


async def test_an_exempt_deletion_needs_no_ledger(cluster, bank):
    await cluster.create(ConfigMap, install_name("trueup-deletions", "test"), data={"stateful": "damaged"})
    async with vault_operator(
        cluster, bank, kind=stateful(bank), brake_exempt_namespaces="kubernetes.io/metadata.name"
    ):
        await make(cluster, "a")
        await delete(cluster, "a")
        await until_settled(cluster, "a")
    assert not bank.vaults
