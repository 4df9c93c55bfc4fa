"""Passes over real objects, judged by the calls that reach the external system."""

import asyncio

import pytest
from structlog.testing import capture_logs
from support.clocks import StoppedClock
from support.cluster import condition, eventually
from support.vault import Vault, VaultSpec, vault_kind, vault_operator

from trueup.kube.errors import Invalid
from trueup.managed.ownership.tags import Owner
from trueup.managed.registration import FINALIZER
from trueup.runtime.outcomes import TemporaryError


async def test_the_finalizer_and_members_are_recorded_before_each_write(cluster, bank):
    seen = []

    async def look(name):
        obj = await cluster.get(Vault, name)
        seen.append((obj["metadata"]["finalizers"], obj["status"]["members"]))

    bank.before = {"create": look, "update": look}
    await cluster.create(Vault, "a", {"name": "a", "tags": {"old": "1"}})
    async with vault_operator(cluster, bank):
        await cluster.ready(Vault, "a")
        bank.drift("a", tags={"old": "1", "theirs": "1"})
        await cluster.patch(Vault, "a", {"spec": {"tags": {"old": None, "new": "1"}}})
        assert (await cluster.ready(Vault, "a"))["status"]["members"] == {"tags": ["new"]}
    assert seen == [([FINALIZER], {"tags": ["old"]}), ([FINALIZER], {"tags": ["new", "old"]})]
    assert bank["a"].tags == {"new": "1", "theirs": "1"}


async def test_a_write_is_logged_and_evented_with_its_diff(cluster, bank):
    await cluster.create(Vault, "a", {"name": "a", "size": 2})
    with capture_logs() as logs:
        async with vault_operator(cluster, bank):
            await cluster.ready(Vault, "a")
            bank.drift("a", size=5)
            (event,) = await eventually(lambda: cluster.events("Updated"))
    assert (event["type"], event["message"]) == ("Normal", "Updated Vault a: size: 5 -> 2")
    assert [line["log_level"] for line in logs if line["event"] == event["message"]] == ["info"]


async def test_a_lost_reply_and_lagging_reads_repeat_no_write(cluster, bank):
    bank.lag = 0.3
    bank.fail("create", TemporaryError("connection reset"), times=1, landed=True)
    await cluster.create(Vault, "a", {"name": "a"})
    async with vault_operator(cluster, bank, settle_time=5):
        await cluster.ready(Vault, "a")
        await cluster.delete(Vault, "a")
        await cluster.gone(Vault, "a")
    assert (bank.writes, bank.vaults) == (["create", "delete"], {})


@pytest.mark.parametrize("slow", ["create", "observe"])
async def test_a_slow_call_does_not_use_up_the_wait_for_lagging_reads(cluster, bank, slow):
    class Throttled(vault_kind(bank)):
        async def observe(self):
            observed = await super().observe()
            clock.advance(1.2 * (slow == "observe"))
            return observed

        async def create(self, *given):
            clock.advance(1.2 * (slow == "create"))
            await super().create(*given)

    clock = StoppedClock()
    bank.lag, bank.now = 0.8, clock.clock.now
    await cluster.create(Vault, "a", {"name": "a"})
    async with vault_operator(cluster, bank, kind=Throttled, clock=clock, settle_time=1):
        await eventually(lambda: bank.writes)
        await bank.passes()
        clock.advance(2)
        await cluster.ready(Vault, "a")
    assert bank.writes == ["create"]


async def test_a_reverted_spec_is_not_judged_by_a_read_from_before_a_lost_reply(cluster, bank):
    async def revert(name):
        del bank.before["update"]
        await cluster.patch(Vault, name, {"spec": {"tags": {"mistake": None}}})

    clock = StoppedClock()
    await cluster.create(Vault, "a", {"name": "a", "tags": {"team": "web"}})
    async with vault_operator(cluster, bank, clock=clock, settle_time=1):
        await cluster.ready(Vault, "a")
        bank.lag, bank.now, bank.before = 0.8, clock.clock.now, {"update": revert}
        bank.fail("update", TemporaryError("connection reset"), times=1, landed=True)
        await cluster.patch(Vault, "a", {"spec": {"tags": {"mistake": "1"}}})
        await eventually(lambda: not bank.before)
        await bank.passes()
        assert condition(await cluster.get(Vault, "a")).get("status") != "True"
        bank.lag = 0
        clock.advance(2)
        await cluster.ready(Vault, "a")
    assert bank["a"].tags == {"team": "web"}


async def test_writes_cut_short_by_a_change_of_leader_do_not_trip_the_loop_breaker(cluster, bank):
    bank.before["create"] = lambda name: asyncio.Event().wait()
    await cluster.create(Vault, "a", {"name": "a"})
    for attempt in (1, 2, 3):
        async with vault_operator(cluster, bank, shutdown_grace=0.01):
            await eventually(lambda attempt=attempt: len(bank.writes) == attempt)
    bank.before.clear()
    async with vault_operator(cluster, bank):
        await cluster.ready(Vault, "a", timeout=10)


async def test_a_failed_read_leads_to_no_write(cluster, bank):
    bank.fail("observe", TemporaryError("no answer"))
    await cluster.create(Vault, "a", {"name": "a"})
    async with vault_operator(cluster, bank):
        await bank.passes()
    assert bank.writes == []


@pytest.mark.parametrize("owner", [None, Owner("another", "x/a", "1")])
async def test_what_is_not_ours_is_never_written_or_deleted(cluster, bank, owner):
    bank.put(VaultSpec(name="a"), owner)
    await cluster.create(Vault, "a", {"name": "a", "size": 2})
    async with vault_operator(cluster, bank):
        await cluster.reason(Vault, "a", "NotOwned")
        await cluster.delete(Vault, "a")
        await cluster.gone(Vault, "a")
    assert bank.writes == []


async def test_a_restored_object_owns_its_resource_and_cannot_be_renamed(cluster, bank):
    bank.put(VaultSpec(name="a"), Owner("test", f"{cluster.namespace}/a", "an-earlier-uid"))
    await cluster.create(Vault, "a", {"name": "a"})
    async with vault_operator(cluster, bank):
        await cluster.ready(Vault, "a")
    assert bank.writes == []
    with pytest.raises(Invalid, match="name"):
        await cluster.patch(Vault, "a", {"spec": {"name": "b"}})


async def test_not_converging_survives_a_restart_and_clears_on_a_spec_change(cluster, bank):
    await cluster.create(Vault, "a", {"name": "a", "colour": "red"})
    for _ in range(2):
        async with vault_operator(cluster, bank):
            message = await cluster.reason(Vault, "a", "NotConverging")
            await bank.passes()
        assert bank.writes == ["create", "update", "update", "update"]
    assert message.startswith("colour ")
    assert 'sent "red", read "grey"' in message
    await cluster.patch(Vault, "a", {"spec": {"colour": None, "size": 2}})
    async with vault_operator(cluster, bank):
        await cluster.ready(Vault, "a")
    assert bank["a"].size == 2


async def test_contested_survives_a_restart_and_clears_on_a_spec_change(cluster, bank):
    await cluster.create(Vault, "a", {"name": "a", "size": 2})

    async def undo(round):
        # A restart stands in for the resync, which is long so that the pause outlasts the test.
        async with vault_operator(cluster, bank, resync=600):
            await eventually(lambda: len(bank.writes) == round)
            await cluster.ready(Vault, "a")
        bank.drift("a", size=9)

    for round in range(1, 5):
        await undo(round)
    for _ in range(2):
        reads = len(bank.calls)
        async with vault_operator(cluster, bank, resync=600):
            await eventually(lambda reads=reads: len(bank.calls) > reads)
            assert "undoing size" in await cluster.reason(Vault, "a", "Contested")
        assert len(bank.writes) == 4
    await cluster.patch(Vault, "a", {"spec": {"size": 3}})
    async with vault_operator(cluster, bank):
        await cluster.ready(Vault, "a")
    assert bank["a"].size == 3


@pytest.mark.parametrize("fault", ["error", "hang"])
async def test_failed_writes_do_not_trip_the_breaker(cluster, bank, fault):
    bank.put(VaultSpec(name="a"), Owner("test", f"{cluster.namespace}/a", "1"))
    if fault == "error":
        bank.fail("update", TemporaryError("busy"), times=3)
    else:
        bank.before["update"] = lambda _: len(bank.writes) <= 3 and asyncio.Event().wait()
    await cluster.create(Vault, "a", {"name": "a", "size": 2})
    async with vault_operator(cluster, bank, reconcile_timeout=0.5):
        await cluster.ready(Vault, "a", timeout=10)
        (event,) = await eventually(lambda: cluster.events("UpdateFailed"))
    assert bank.writes == ["update"] * 4
    assert "size: 1 -> 2" in event["message"]
