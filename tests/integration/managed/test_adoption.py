"""Adoption, take-over, read-only, pause and dry run, counted by the writes that reach the external system."""

import pytest
from support.clocks import StoppedClock
from support.cluster import Cluster, condition, eventually
from support.vault import Vault, VaultSpec, install_vaults, vault_kind, vault_operator

from trueup.guards.holds import Hold
from trueup.kube.client.client import Client
from trueup.kube.client.connection import load_connection
from trueup.kube.client.transport import Transport
from trueup.kube.model.builtin import Namespace
from trueup.managed.ownership.tags import Owner
from trueup.operations.decisions.approve import answer_hold
from trueup.sandbox.control_plane import ControlPlane

ADOPT = {"trueup.dev/adoption-policy": "adopt"}


async def approve(cluster, name, namespace=None):
    waiting = await cluster.until(Vault, name, lambda obj: obj["status"].get("hold"), namespace)
    await answer_hold(
        Client(cluster.transport), waiting["status"]["hold"], cluster.namespace, "", approve=True
    )


async def test_adoption_marks_the_resource_and_keeps_the_spec(cluster, bank):
    bank.put(VaultSpec(name="gold", size=5, tier="hot"))
    async with vault_operator(cluster, bank, resync=600):
        await cluster.create(Vault, "gold", {"name": "gold", "size": 7})
        assert "adoption-policy" in await cluster.reason(Vault, "gold", "NotOwned")
        assert bank.writes == []

        await cluster.annotate(Vault, "gold", ADOPT)
        adopted = await cluster.ready(Vault, "gold")
    assert bank.writes == ["claim", "update"]
    assert adopted["spec"] == {"name": "gold", "size": 7}
    assert (bank["gold"].size, bank["gold"].tier) == (7, "hot")


async def test_only_adopt_or_create_creates(cluster, bank):
    async with vault_operator(cluster, bank):
        await cluster.create(Vault, "gold", {"name": "gold"}, annotations=ADOPT)
        await cluster.reason(Vault, "gold", "NothingToAdopt")
        await cluster.annotate(Vault, "gold", {"trueup.dev/adoption-policy": "adopt-only"})
        assert "adopt-only" in await cluster.reason(Vault, "gold", "InvalidAnnotation")
        assert bank.writes == []

        await cluster.annotate(Vault, "gold", {"trueup.dev/adoption-policy": "adopt-or-create"})
        await cluster.ready(Vault, "gold")
    assert bank.writes == ["create"]


@pytest.mark.parametrize("annotations", [ADOPT, {"trueup.dev/read-only": "true"}])
async def test_a_tenant_can_neither_adopt_nor_read_what_is_not_its_own(cluster, bank, annotations):
    tenant = await cluster.new_namespace("tenant")
    bank.put(VaultSpec(name="gold", tier="confidential"))
    async with vault_operator(cluster, bank, namespaces=(tenant,)):
        await cluster.create(
            Vault, "gold", {"name": "gold", "tier": "x"}, namespace=tenant, annotations=annotations
        )
        await cluster.reason(Vault, "gold", "AdoptionNotAllowed", tenant)
    assert bank.writes == []
    assert "confidential" not in str(await cluster.get(Vault, "gold", tenant))


async def test_read_only_shows_the_plan_and_never_deletes(cluster, bank):
    bank.put(VaultSpec(name="gold", size=5))
    async with vault_operator(cluster, bank):
        await cluster.create(
            Vault, "gold", {"name": "gold", "size": 7}, annotations={"trueup.dev/read-only": "True"}
        )
        await cluster.reason(Vault, "gold", "ReadOnly")
        assert (await cluster.get(Vault, "gold"))["status"]["plan"] == ["size: 5 -> 7"]
        bank.drift("gold", size=7)
        await cluster.ready(Vault, "gold")
        await cluster.delete(Vault, "gold")
        await cluster.gone(Vault, "gold")
    assert bank.writes == []


@pytest.mark.parametrize("place", ["object", "namespace", "watched namespace"])
async def test_a_pause_acts_at_once_and_so_does_its_end(cluster, bank, place):
    kind, name = (Vault, "gold") if place == "object" else (Namespace, cluster.namespace)
    scope = {"namespaces": (), "namespace_selector": f"kubernetes.io/metadata.name={cluster.namespace}"}
    async with vault_operator(cluster, bank, resync=600, **scope if place == "watched namespace" else {}):
        await cluster.create(Vault, "gold", {"name": "gold", "size": 5})
        await cluster.ready(Vault, "gold")
        await cluster.annotate(kind, name, {"trueup.dev/paused": "true"})
        await cluster.reason(Vault, "gold", "Paused")
        calls = len(bank.calls)
        await cluster.patch(Vault, "gold", {"spec": {"size": 7}})
        await cluster.reason(Vault, "gold", "Paused")
        assert len(bank.calls) == calls

        await cluster.annotate(kind, name, {"trueup.dev/paused": None})
        await cluster.ready(Vault, "gold")
    assert bank["gold"].size == 7


async def test_a_dry_run_writes_nothing_and_releases_nothing(cluster, bank):
    async with vault_operator(cluster, bank):
        await cluster.create(Vault, "old", {"name": "old"})
        await cluster.ready(Vault, "old")
    async with vault_operator(cluster, bank, dry_run=True):
        await cluster.create(Vault, "new", {"name": "new"})
        await cluster.delete(Vault, "old")
        assert "create" in await cluster.reason(Vault, "new", "DryRun")
        await cluster.until(Vault, "old", lambda obj: obj["status"].get("plan") == ["delete Vault old"])
    assert bank.writes == ["create"]
    assert "finalizers" not in (await cluster.get(Vault, "new"))["metadata"]


@pytest.mark.parametrize("order", ["create first", "prune first"])
async def test_a_moved_manifest_keeps_its_resource_and_is_offered_it(cluster, bank, order):
    other = await cluster.new_namespace("other")
    flags = {"namespaces": (cluster.namespace, other), "trusted_namespaces": (other,)}
    # The clock stands still, so the delay never ends.
    async with vault_operator(cluster, bank, clock=StoppedClock(), deletion_delay=0.2, **flags):
        await cluster.create(Vault, "before", {"name": "gold"})
        await cluster.ready(Vault, "before")
        if order == "prune first":
            await cluster.delete(Vault, "before")
            await cluster.reason(Vault, "before", "DeletionDelayed")
        await cluster.create(Vault, "after", {"name": "gold"}, namespace=other)
        await cluster.reason(Vault, "after", "TransferNeeded", other)
        if order == "create first":
            await cluster.delete(Vault, "before")
        await cluster.gone(Vault, "before")
        assert bank.writes == ["create"]

        await approve(cluster, "after", other)
        await cluster.ready(Vault, "after", other)
        assert await cluster.list(Hold) == []
    assert bank.writes == ["create", "claim"]
    assert bank.vaults["gold"].owner.object == f"{other}/after"


@pytest.mark.parametrize("leave", [None, "same namespace", "adoption allowed", "flag", "approved"])
async def test_naming_anothers_resource_keeps_it_only_with_leave(cluster, bank, leave):
    shop, other = await cluster.new_namespace("shop"), await cluster.new_namespace("other")
    rivals = shop if leave == "same namespace" else other

    class Kind(vault_kind(bank)):
        async def connect(self, ctx):
            self.adoption_allowed = leave == "adoption allowed" and self.obj.metadata.namespace == other

    flags = {"namespaces": (shop, other), "adoption_namespaces": (other,) * (leave == "flag")}
    async with vault_operator(cluster, bank, kind=Kind, **flags):
        await cluster.create(Vault, "owner", {"name": "gold"}, namespace=shop)
        await cluster.ready(Vault, "owner", shop)
        await cluster.create(Vault, "rival", {"name": "gold"}, namespace=rivals)
        told = await cluster.reason(Vault, "rival", "TransferNeeded", rivals)
        assert ("deletes the resource" in told) == (leave not in ("adoption allowed", "flag"))
        if leave == "approved":
            await cluster.annotate(Vault, "rival", {"trueup.dev/paused": "true"}, rivals)
            await cluster.reason(Vault, "rival", "Paused", rivals)
            await approve(cluster, "rival", rivals)
        await cluster.delete(Vault, "owner", shop)
        # Once it is gone, the rival may create one of its own, which the owner's object must leave alone.
        await cluster.gone(Vault, "owner", shop)
        if leave is None:  # Its Hold must not go on offering a resource that has gone.
            await cluster.ready(Vault, "rival", rivals)
    assert bank.writes.count("delete") == (leave is None)


async def test_a_move_between_clusters_needs_approval_and_the_old_one_stops(cluster, bank, tmp_path):
    with ControlPlane(tmp_path, controller_manager=False) as green_plane:
        install_vaults(green_plane)
        async with Transport(load_connection(str(green_plane.kubeconfig))) as transport:
            green = Cluster(transport, "default", green_plane.kubeconfig)
            async with (
                vault_operator(cluster, bank, owner_id="blue"),
                vault_operator(green, bank, owner_id="green"),
            ):
                await cluster.create(Vault, "gold", {"name": "gold", "size": 5})
                await cluster.ready(Vault, "gold")
                await green.create(Vault, "gold", {"name": "gold", "size": 7})
                assert "blue" in await green.reason(Vault, "gold", "NotOwned")
                await green.annotate(Vault, "gold", ADOPT)
                await green.reason(Vault, "gold", "TakeOverNeeded")
                assert bank.writes == ["create"]

                await approve(green, "gold")
                await green.ready(Vault, "gold")
                assert "green" in await cluster.reason(Vault, "gold", "NotOwned")
                await eventually(lambda: cluster.events("OwnershipLost"))
                await cluster.delete(Vault, "gold")
                await cluster.gone(Vault, "gold")
    assert bank.writes == ["create", "claim", "update"]
    assert bank["gold"].size == 7


async def test_a_restored_object_has_a_new_uid_and_still_owns_its_resource(cluster, bank):
    bank.put(VaultSpec(name="gold"), Owner("test", f"{cluster.namespace}/gold", "the-uid-before-the-restore"))
    async with vault_operator(cluster, bank):
        await cluster.create(Vault, "gold", {"name": "gold"})
        await cluster.ready(Vault, "gold")
    assert bank.writes == []


async def test_lost_data_is_not_replaced_by_nothing_unasked(cluster, bank):
    class Stateful(vault_kind(bank)):
        stateful = True

    async with vault_operator(cluster, bank, kind=Stateful):
        await cluster.create(Vault, "gold", {"name": "gold"})
        await cluster.ready(Vault, "gold")
        bank.remove("gold")
        await cluster.reason(Vault, "gold", "Lost")
        await cluster.patch(Vault, "gold", {"spec": {"size": 2}})
        await cluster.reason(Vault, "gold", "Lost")
        assert bank.writes == ["create"]

        await approve(cluster, "gold")
        await cluster.ready(Vault, "gold")
        bank.lag = 0.1
        await cluster.patch(Vault, "gold", {"spec": {"region": "south"}})
        await cluster.reason(Vault, "gold", "ReplacementNeeded")
        await approve(cluster, "gold")
        assert condition(await cluster.ready(Vault, "gold"))["reason"] == "InSync"
    assert bank.writes == ["create", "create", "delete", "create"]
