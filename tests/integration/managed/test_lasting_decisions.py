"""What was held, rejected or retained stays so, whatever restarts, clears or is installed again."""

import asyncio
import subprocess
import time

import pytest
from support.cluster import condition, eventually
from support.dns import the_hold
from support.vault import Vault, VaultSpec, answer, stateful, vault_kind, vault_operator

from trueup import ConfigMap, Objection, binaries
from trueup.ext import Client, timestamp
from trueup.guards.admission import admission_manifests
from trueup.guards.holds import Hold
from trueup.kube.client.client import path_to
from trueup.kube.schema.crd import crd
from trueup.managed.status import UNKNOWN_ANNOTATION

GATE = Objection("Gate", "the gate is shut", fields=["size"])
MISSPELT = "trueup.dev/deletion-polcy"


async def held(cluster, reason, kind=Vault):
    await cluster.reason(kind, "a", reason)
    return (await cluster.get(kind, "a"))["status"]["hold"]


@pytest.fixture
async def gated(cluster, bank):
    """The Hold of a change that a gate stops, with the operator stopped."""
    async with vault_operator(cluster, bank):
        await cluster.create(Vault, "a", {"name": "a"})
        await cluster.ready(Vault, "a")
        bank.objections = lambda plan: [GATE] if plan.changes_to("size") else []
        await cluster.patch(Vault, "a", {"spec": {"size": 2}})
        return await held(cluster, "Gate")


async def test_a_rejected_change_stays_undone_when_its_gate_clears(cluster, bank, gated):
    await answer(cluster, gated, approve=False)
    bank.objections = lambda plan: ()
    async with vault_operator(cluster, bank):
        assert await held(cluster, "Rejected") == gated
        # Neither the loss of the Hold nor another edit ends it.
        await cluster.delete(Hold, gated)
        await cluster.patch(Vault, "a", {"spec": {"tier": "hot"}})
        await eventually(lambda: bank["a"].tier == "hot")
        hold = await held(cluster, "Rejected")
        await bank.passes()
        assert bank["a"].size == 1
        await answer(cluster, hold, approve=True)
        await cluster.ready(Vault, "a")
    assert (bank["a"].size, bank.writes) == (2, ["create", "update", "update"])


async def test_a_rejection_that_arrives_during_the_check_counts(cluster, bank, gated):
    class Clearing(vault_kind(bank)):
        async def check(self, plan, ctx):
            await answer(cluster, gated, approve=False)
            return ()

    async with vault_operator(cluster, bank, kind=Clearing):
        await cluster.reason(Vault, "a", "Rejected")
    assert bank.writes == ["create"]


async def test_a_rejection_outlasts_an_edit_of_the_resource_but_not_a_revert(cluster, bank, gated):
    await answer(cluster, gated, approve=False)
    bank.objections = lambda plan: ()
    async with vault_operator(cluster, bank):
        await cluster.reason(Vault, "a", "Rejected")
        bank.drift("a", size=2)
        await cluster.ready(Vault, "a")
        bank.drift("a", size=1)
        await cluster.reason(Vault, "a", "Rejected")
        for size in (1, 2):
            await cluster.patch(Vault, "a", {"spec": {"size": size}})
            await cluster.ready(Vault, "a")
    assert bank.writes == ["create", "update"]


async def test_a_remembered_rejection_writes_no_status_and_no_false_ready(cluster, bank, gated, monkeypatch):
    saved, patch = [], Client.patch

    async def recording(self, obj, body, *, status=False):
        saved.extend(
            c["reason"] for c in body.get("status", {}).get("conditions", ()) if c["type"] == "Ready"
        )
        return await patch(self, obj, body, status=status)

    monkeypatch.setattr(Client, "patch", recording)
    await answer(cluster, gated, approve=False)
    await cluster.patch(Vault, "a", {"spec": {"size": 1}})
    async with vault_operator(cluster, bank):
        assert (await cluster.ready(Vault, "a"))["status"]["rejected"]
        await bank.passes()
        before = len(saved)
        await bank.passes()
    assert (saved[before:], set(saved) - {"WatchSuspended"}) == ([], {"Verifying", "InSync"})


async def test_a_rejected_deletion_that_a_gate_held_is_retained(cluster, bank):
    shut = [GATE]

    class Gated(vault_kind(bank)):
        async def check_delete(self, observed, ctx):
            return list(shut)

    async with vault_operator(cluster, bank, kind=Gated):
        await cluster.create(Vault, "a", {"name": "a"})
        await cluster.ready(Vault, "a")
        await cluster.delete(Vault, "a")
        hold = await held(cluster, "Gate")
    await answer(cluster, hold, approve=False)
    shut.clear()
    async with vault_operator(cluster, bank, kind=Gated):
        await cluster.gone(Vault, "a")
    assert (bank.writes, await cluster.list(Hold)) == (["create"], [])


@pytest.mark.parametrize("change", ["exempt", "window", "ledger lost", "unwatched"])
async def test_no_change_of_flags_releases_what_the_brake_held(cluster, bank, change):
    async with vault_operator(cluster, bank, kind=stateful(bank), brake_stateful=0):
        await cluster.create(Vault, "a", {"name": "a"})
        await cluster.ready(Vault, "a")
        await cluster.delete(Vault, "a")
        await cluster.delete(Hold, await held(cluster, "MassDeletion"))
    if change == "unwatched":
        async with vault_operator(
            cluster, bank, kind=stateful(bank), namespaces=(other := await cluster.new_namespace("b"),)
        ):
            await cluster.create(Vault, "b", {"name": "b"}, namespace=other)
            await cluster.ready(Vault, "b", other)
            await cluster.delete(Vault, "b", other)
            await cluster.gone(Vault, "b", other)
    if change == "ledger lost":
        (ledger,) = (c for c in await cluster.list(ConfigMap) if "deletions" in c["metadata"]["name"])
        await cluster.delete(ConfigMap, ledger["metadata"]["name"])
    flags = {
        "exempt": {"brake_exempt_namespaces": "kubernetes.io/metadata.name"},
        "window": {"recovery_window": 9.0},
    }
    async with vault_operator(cluster, bank, kind=stateful(bank), **flags.get(change, {})):
        await bank.passes()
        await cluster.reason(Vault, "a", "MassDeletion")
    assert "a" in bank.vaults


class Locker(Vault, group="lockers.test.trueup.dev", version="v1"):
    pass


@pytest.mark.parametrize("may_read_crds", [True, False])
async def test_objects_that_return_terminating_with_their_crd_delete_nothing(
    control_plane, cluster, bank, may_read_crds
):
    def reinstall():
        name = Locker.api.qualified
        control_plane.kubectl("delete", "crd", name, "--wait=false")
        control_plane.kubectl(
            "wait", "-n", cluster.namespace, f"{name}/a", "--for=jsonpath={.metadata.deletionTimestamp}"
        )
        control_plane.kubectl("patch", "crd", name, "--type=merge", "-p", '{"metadata":{"finalizers":null}}')
        control_plane.apply(crd(Locker))

    kind = type("Lockers", (vault_kind(bank),), {"resource": Locker})
    await asyncio.to_thread(control_plane.apply, crd(Locker))
    kubeconfig = cluster.kubeconfig
    if not may_read_crds:
        kubeconfig = str(control_plane.service_account_kubeconfig(cluster.namespace, "roles-only"))
        binding = ("create", "rolebinding", "all", "--clusterrole=cluster-admin", "-n", cluster.namespace)
        control_plane.kubectl(*binding, f"--serviceaccount={cluster.namespace}:roles-only")
    async with vault_operator(cluster, bank, kind=kind, kubeconfig=kubeconfig):
        created = (await cluster.create(Locker, "a", {"name": "a"}))["metadata"]["creationTimestamp"]
        await cluster.ready(Locker, "a")
    await eventually(lambda: timestamp(time.time()) > created)
    await asyncio.to_thread(reinstall)
    assert (await cluster.get(Locker, "a"))["metadata"]["deletionTimestamp"]
    async with vault_operator(cluster, bank, kind=kind, kubeconfig=kubeconfig):
        if not may_read_crds:
            assert "perhaps with its CRD" in await cluster.reason(Locker, "a", "MassDeletion")
            await answer(cluster, await held(cluster, "MassDeletion", Locker), approve=False)
        await cluster.gone(Locker, "a")
    assert bank.writes == ["create"]


async def test_a_hold_goes_with_its_object(cluster, bank):
    async def no_hold():
        return not await cluster.list(Hold)

    bank.objections = lambda plan: [Objection("Gate", "the gate is shut")]
    async with vault_operator(cluster, bank):
        await cluster.create(Vault, "a", {"name": "a"})
        await held(cluster, "Gate")
    await cluster.patch(Vault, "a", {"metadata": {"finalizers": None}})
    await cluster.delete(Vault, "a")
    async with vault_operator(cluster, bank):
        await eventually(no_hold)


@pytest.mark.parametrize("place", ["object", "namespace"])
async def test_an_unknown_key_shows_and_holds_the_deletion(control_plane, cluster, bank, place):
    async def annotate(annotations):
        path = (
            f"/api/v1/namespaces/{cluster.namespace}"
            if place == "namespace"
            else path_to(Vault.api, cluster.namespace, "a")
        )
        await cluster.send(
            "PATCH", path, {"metadata": {"annotations": annotations}}, "application/merge-patch+json"
        )

    async with vault_operator(cluster, bank):
        await cluster.create(Vault, "a", {"name": "a"})
        await cluster.ready(Vault, "a")
        await annotate({MISSPELT: "retain"})
        shown = await cluster.until(Vault, "a", lambda obj: condition(obj, UNKNOWN_ANNOTATION))
        assert "did you mean trueup.dev/deletion-policy" in condition(shown, UNKNOWN_ANNOTATION)["message"]
        await cluster.delete(Vault, "a")
        await cluster.reason(Vault, "a", "UnknownAnnotation")
        await annotate({MISSPELT: None, "trueup.dev/deletion-policy": "retain"})
        await cluster.gone(Vault, "a")
    assert bank.writes == ["create"]


async def test_an_unknown_key_draws_a_warning_when_it_is_applied(control_plane, cluster, bank):
    await asyncio.to_thread(control_plane.apply, *admission_manifests(Vault.api)[2:])
    await cluster.create(Vault, "a", {"name": "a"})

    async def warnings(target, key):
        command = (binaries.find("kubectl"), "--kubeconfig", cluster.kubeconfig, "-n", cluster.namespace)
        command += ("annotate", target, f"{key}=retain", "--dry-run=server")
        return (
            await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True, check=True)
        ).stderr

    for target in (f"{Vault.api.qualified}/a", f"namespace/{cluster.namespace}"):
        assert MISSPELT in await eventually(lambda: warnings(target, MISSPELT))  # noqa: B023
        assert await warnings(target, "trueup.dev/deletion-policy") == ""


@pytest.mark.parametrize("other", [{"owner_id": "other", "deletion_policy": "retain"}, {"dry_run": True}])
async def test_a_second_install_leaves_an_object_to_its_owner(cluster, bank, other):
    async with vault_operator(cluster, bank, resync=600, deletion_delay=600):
        await cluster.create(Vault, "a", {"name": "a"})
        await cluster.ready(Vault, "a")
        async with vault_operator(cluster, bank, **other):
            await bank.passes(6)
            version = (await cluster.ready(Vault, "a"))["metadata"]["resourceVersion"]
            await bank.passes(3)
            assert (await cluster.get(Vault, "a"))["metadata"]["resourceVersion"] == version
            await cluster.delete(Vault, "a")
            await eventually(lambda: cluster.events("DryRun" if "dry_run" in other else "OtherInstall"))
            await cluster.reason(Vault, "a", "DeletionDelayed")
    async with vault_operator(cluster, bank):
        await cluster.gone(Vault, "a")
    assert bank.writes == ["create", "delete"]


async def test_a_rejection_outlasts_a_restore_with_no_status(cluster, bank, gated):
    await answer(cluster, gated, approve=False)
    bank.objections, hold = lambda plan: (), await cluster.get(Hold, gated)
    await cluster.patch(Vault, "a", {"metadata": {"finalizers": None}})
    await cluster.delete(Vault, "a")
    await cluster.delete(Hold, gated)
    await cluster.create(Hold, gated, hold["spec"], labels=hold["metadata"]["labels"])
    await cluster.create(Vault, "a", {"name": "a", "size": 2})
    async with vault_operator(cluster, bank):
        await cluster.reason(Vault, "a", "Rejected")
    assert bank.writes == ["create"]


async def test_a_status_that_someone_overwrote_is_put_right(cluster, bank):
    bank.put(VaultSpec(name="a"))
    async with vault_operator(cluster, bank, resync=600):
        await cluster.create(Vault, "a", {"name": "a"})
        await cluster.reason(Vault, "a", "NotOwned")
        ready = {"type": "Ready", "status": "True", "reason": "DryRun"}
        await cluster.patch(Vault, "a", {"status": {"conditions": [ready]}}, status=True)
        await cluster.reason(Vault, "a", "NotOwned")


async def test_an_earlier_rejected_hold_does_not_undo_a_later_approval(cluster, bank):
    async with vault_operator(cluster, bank):
        await cluster.create(Vault, "a", {"name": "a", "size": 1, "tier": "x"})
        await cluster.ready(Vault, "a")
        bank.objections = lambda plan: [Objection("Risky", "risky", fields=[c.field for c in plan.changes])]
        await cluster.patch(Vault, "a", {"spec": {"size": 2, "tier": "y"}})
        await answer(cluster, (await the_hold(cluster, 2))["metadata"]["name"], approve=False)
        await cluster.until(Vault, "a", lambda obj: obj["status"].get("rejected"))
        bank.drift("a", tier="y")
        await answer(cluster, (await the_hold(cluster, 1))["metadata"]["name"], approve=True)
        await cluster.ready(Vault, "a")
        await bank.passes()
        bank.objections = lambda plan: ()
        bank.drift("a", size=1)
        await eventually(lambda: bank["a"].size == 2)
