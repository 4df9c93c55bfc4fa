"""With a recovery window, the object goes at once and its resource can be taken back."""

import json
import re

import pytest
from support.clocks import StoppedClock
from support.cluster import condition, eventually
from support.commands import command, within
from support.rbac import ServiceAccount
from support.suggested import run_as_printed
from support.vault import Vault, answer, stateful, vault_operator

from trueup import Owner, PermanentError, TemporaryError
from trueup.ext import Client, Namespace
from trueup.guards.holds import Hold
from trueup.guards.policy import DELETION_POLICY, PAUSED, RECOVERY_WINDOW
from trueup.managed.pending import PendingDeletion
from trueup.operations.status.objects import AnyKind, pending_in
from trueup.operations.status.reader import ClusterReader

DAY = 86400.0


class Window:
    def __init__(self, cluster, bank):
        self.cluster, self.bank, self.clock = cluster, bank, StoppedClock()

    def operator(self, **flags):
        flags = {"recovery_window": DAY, "settle_time": 1e-6} | flags
        return vault_operator(self.cluster, self.bank, kind=stateful(self.bank), clock=self.clock, **flags)

    async def declare(self, name="a", **more):
        await self.cluster.create(Vault, name, {"name": name}, **more)
        await self.cluster.ready(Vault, name, more.get("namespace"))

    async def delete(self, name="a", namespace=None):
        await self.cluster.delete(Vault, name, namespace)
        await self.cluster.gone(Vault, name, namespace)

    async def records(self):
        return [record["metadata"]["name"] for record in await self.cluster.list(PendingDeletion)]

    async def until_none(self):
        async def none():
            return not await self.records()

        await eventually(none)

    def end(self):
        self.clock.advance(DAY + 600)


@pytest.fixture
def window(cluster, bank):
    return Window(cluster, bank)


@pytest.fixture
async def record(window):
    """The name of the record of the vault `a`, with the operator stopped."""
    async with window.operator():
        await window.declare()
        calls = len(window.bank.writes)
        await window.delete()
        await eventually(lambda: window.cluster.events("DeletionPending", about="a"))
    assert len(window.bank.writes) == calls
    (name,) = await window.records()
    return name


async def test_the_command_in_the_event_keeps_it(window, record, cluster, bank):
    (event,) = await cluster.events("DeletionPending", about="a")
    line = re.search(r"trueup keep \S+ -n [\w-]+", event["message"])[0]
    assert await run_as_printed(line, cluster.kubeconfig) == 0
    async with window.operator():
        await window.until_none()
    assert "delete" not in bank.writes


async def test_it_is_deleted_when_the_window_ends_and_not_before(window, record, cluster, bank):
    window.clock.advance(DAY - 600)
    # A shorter flag does not shorten a window that has begun.
    async with window.operator(recovery_window=0.0):
        await window.declare("b")
        await bank.passes(5)
        assert "a" in bank.vaults
        window.clock.advance(1200)
        await window.until_none()
    assert (list(bank.vaults), bank.writes.count("delete")) == (["b"], 1)


@pytest.mark.parametrize("ended", [False, True])
async def test_declaring_it_again_takes_it_back(window, record, cluster, bank, ended):
    await cluster.create(Vault, "a", {"name": "a"})
    if ended:
        window.end()
    async with window.operator():
        await cluster.ready(Vault, "a")
        await window.until_none()
        await cluster.annotate(Vault, "a", {DELETION_POLICY: "retain"})
        await window.delete()
    assert (bank.writes, await window.records()) == (["create"], [])


async def test_another_name_takes_it_back_through_a_hold(window, record, cluster, bank):
    async with window.operator():
        await cluster.create(Vault, "renamed", {"name": "a"})
        await cluster.reason(Vault, "renamed", "TransferNeeded")
        await answer(cluster, (await cluster.get(Vault, "renamed"))["status"]["hold"], approve=True)
        await window.until_none()
    assert bank.writes == ["create", "claim"]


async def test_status_lists_it_and_a_command_keeps_it(window, record, cluster, bank):
    async with window.operator():
        shown = await command("status", *within(cluster), "-o", "json")
        (pending,) = json.loads(shown.stdout)["pendingDeletions"]
        assert (shown.status, pending["name"]) in ((1, "a"), (3, "a"))
        assert pending["deleteAt"] in pending["message"]
        where = f"-n {cluster.namespace} --kubeconfig={cluster.kubeconfig}"
        assert pending["command"] == f"trueup keep {record} {where}"
        kept = await command("keep", record, *within(cluster), "-o", "json")
        assert (kept.status, json.loads(kept.stdout)["result"]) == (0, "kept")
    assert (list(bank.vaults), await window.records()) == (["a"], [])
    assert (await command("keep", record, *within(cluster))).status == 2


async def test_a_command_deletes_it_now(window, record, cluster, bank):
    window.clock.advance(600)
    assert (await command("delete-now", record, *within(cluster))).status == 0
    async with window.operator():
        await window.until_none()
    assert not bank.vaults


async def test_keeping_it_during_the_last_pass_stops_the_delete(window, record, cluster, bank):
    window.end()
    bank.before["observe"] = lambda name: name == "a" and cluster.delete(PendingDeletion, record)
    async with window.operator():
        await window.until_none()
        await window.declare("b")
    assert "a" in bank.vaults


@pytest.mark.parametrize("guard", ["retain flag", "taken over", "paused", "protected", "unwatched"])
async def test_the_deletion_at_the_end_passes_every_guard(window, record, cluster, bank, guard):
    flags, path = {}, f"/api/v1/namespaces/{cluster.namespace}"
    if guard == "retain flag":
        flags["deletion_policy"] = "retain"
    elif guard == "taken over":
        bank.put(bank["a"], Owner("them", "x/y", "1"))
    elif guard == "paused":
        await cluster.send(
            "PATCH", path, {"metadata": {"annotations": {PAUSED: "true"}}}, "application/merge-patch+json"
        )
    elif guard == "protected":
        await cluster.annotate(PendingDeletion, record, {"trueup.dev/deletion-protection": "true"})
    else:
        flags["namespaces"] = (await cluster.new_namespace("other"),)
    window.end()
    async with window.operator(**flags):
        if reason := {"paused": "Paused", "protected": "DeletionProtected", "unwatched": "CannotDelete"}.get(
            guard
        ):
            await cluster.reason(PendingDeletion, record, reason)
        else:
            await window.until_none()
    assert bank.writes == ["create"]


@pytest.mark.parametrize("name", ["keep", "delete-now"])
async def test_a_command_outlasts_a_write_by_the_operator(record, cluster, proxy, name):
    proxy.fail(409, method="DELETE" if name == "keep" else "PATCH", reason="Conflict")
    done = await command(name, record, "--kubeconfig", proxy.kubeconfig, "-n", cluster.namespace)
    assert done.status == 0, done.stderr
    left = [each["spec"]["windowSeconds"] for each in await cluster.list(PendingDeletion)]
    assert left == ([] if name == "keep" else [0])


async def test_the_brake_judges_the_windows_that_end_together(window, cluster, bank):
    async with window.operator():
        for name in "abcd":
            await window.declare(name)
        for name in "abcd":
            await window.delete(name)
        window.end()
        (hold,) = await eventually(lambda: cluster.list(Hold))
        assert (len(hold["spec"]["plan"]), len(bank.vaults)) == (4, 4)
        kept = await command("keep", (await window.records())[0], *within(cluster))
        assert kept.status == 0, kept.stderr

        async def shorter():
            return [each for each in await cluster.list(Hold) if len(each["spec"]["plan"]) == 3]

        (hold,) = await eventually(shorter)
    await answer(cluster, hold["metadata"]["name"], approve=True)
    async with window.operator():
        await window.until_none()
    assert list(bank.vaults) == ["a"]


@pytest.mark.parametrize("retained", [False, True])
async def test_it_outlives_its_namespace(window, cluster, bank, retained):
    async def is_noted():
        return all("namespaceMetadata" in each["status"] for each in await cluster.list(PendingDeletion))

    other = await cluster.new_namespace("gone", annotations={RECOVERY_WINDOW: "24h"})
    path = f"/api/v1/namespaces/{other}"
    async with window.operator(recovery_window=0.0, namespaces=(other,)):
        await window.declare(namespace=other)
        await window.delete(namespace=other)
        if retained:
            patch = {"metadata": {"annotations": {DELETION_POLICY: "retain"}}}
            await cluster.send("PATCH", path, patch, "application/merge-patch+json")
            await eventually(is_noted)
    await cluster.send("DELETE", path)
    await cluster.send("PUT", f"{path}/finalize", {"metadata": {"name": other}, "spec": {}})
    assert "a" in bank.vaults
    window.end()
    async with window.operator():
        await window.until_none()
    assert ("a" in bank.vaults) is retained


async def test_taking_it_back_remembers_what_was_known(window, cluster, bank):
    async with window.operator():
        await window.declare("lost")
        await cluster.create(Vault, "a", {"name": "a", "tags": {"old": "tag"}})
        await cluster.ready(Vault, "a")
        for name in ("a", "lost"):
            await window.delete(name)
        bank.remove("lost")
        await cluster.create(Vault, "lost", {"name": "lost"})
        await cluster.reason(Vault, "lost", "Lost")
        await cluster.create(Vault, "a", {"name": "a"})
        await eventually(lambda: not bank["a"].tags)


async def test_an_annotation_on_the_record_extends_the_window(window, record, cluster, bank):
    await cluster.annotate(PendingDeletion, record, {RECOVERY_WINDOW: "48h"})
    window.end()
    async with window.operator():
        await window.declare("b")
        await bank.passes(5)
        assert "a" in bank.vaults
        window.end()
        await window.until_none()


async def test_a_deletion_in_its_delay_warns_and_shows(cluster, bank):
    async with vault_operator(cluster, bank, kind=stateful(bank), deletion_delay=600):
        await cluster.create(Vault, "a", {"name": "a"})
        await cluster.ready(Vault, "a")
        await cluster.delete(Vault, "a")
        (event,) = await eventually(lambda: cluster.events("DeletionPending"))
        await bank.passes()
        assert event["type"] == "Warning"
        assert [each["count"] for each in await cluster.events("DeletionPending")] == [1]
        assert [(each.name, "retain" in each.command) for each in await pending(cluster)] == [("a", True)]


async def pending(cluster):
    client = Client(cluster.transport)
    objects = await ClusterReader(client).within(AnyKind, [cluster.namespace], api=Vault.api)
    return pending_in([(Vault.api, obj) for obj in objects], [])


async def test_a_restored_record_asks_before_it_deletes(window, record, cluster, bank):
    stored = await cluster.get(PendingDeletion, record)
    await cluster.delete(PendingDeletion, record)
    await cluster.create(PendingDeletion, record, stored["spec"])
    await cluster.patch(PendingDeletion, record, {"status": stored["status"]}, status=True)
    window.end()
    async with window.operator():
        assert "restored from a backup" in await cluster.reason(PendingDeletion, record, "MassDeletion")
    assert "a" in bank.vaults


async def test_it_is_too_late_to_keep_what_may_have_been_deleted(window, record, cluster, bank):
    window.end()
    bank.fail("delete", TemporaryError("the reply was lost"), landed=True)
    bank.before["delete"] = lambda name: bank.fail("observe", TemporaryError("throttled", reason="Throttled"))
    async with window.operator():
        await cluster.reason(PendingDeletion, record, "Throttled")
    kept = await command("keep", record, *within(cluster))
    assert (kept.status, "too late" in kept.stderr) == (1, True)


async def test_a_window_that_cannot_be_recorded_deletes_nothing(control_plane, window, cluster, bank):
    account = await ServiceAccount.create(control_plane, cluster)
    await account.grant(cluster.namespace, Vault, Hold, Namespace)
    async with window.operator(kubeconfig=account.kubeconfig):
        await window.declare()
        await cluster.delete(Vault, "a")
        message = await cluster.reason(Vault, "a", "RecoveryUnavailable")
    assert bank.writes == ["create"]
    for name in re.search(r"what trueup (\w+) and trueup (\w+) print", message).groups():
        assert "pendingdeletions" in (await command(name)).stdout


async def test_a_record_stays_stalled_through_a_retry(window, record, cluster, bank):
    bank.fail("observe", PermanentError("not you", reason="AccessDenied"))
    window.end()
    async with window.operator():
        await cluster.reason(PendingDeletion, record, "AccessDenied")
        first = condition(await cluster.get(PendingDeletion, record), "Stalled")
        bank.fail("observe", TemporaryError("an outage"))
        await cluster.annotate(PendingDeletion, record, {"nudge": "1"})
        later = await cluster.until(
            PendingDeletion, record, lambda obj: "outage" in condition(obj)["message"]
        )
        assert condition(later, "Stalled").get("lastTransitionTime") == first["lastTransitionTime"]
        bank.heal()
        await window.until_none()
    assert "a" not in bank.vaults
