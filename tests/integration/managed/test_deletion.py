"""The guards on one deletion, judged by the delete calls that reach the external system."""

import asyncio

import pytest
from msgspec import field
from support.aws_operator import aws_operator
from support.clocks import StoppedClock
from support.cluster import eventually
from support.processes import trueup
from support.rbac import ServiceAccount
from support.vault import Vault, VaultSpec, vault_kind, vault_operator

from trueup.errors import InputError
from trueup.guards.admission import admission_manifests
from trueup.guards.holds import Hold
from trueup.guards.policy import DELETION_POLICY, DELETION_PROTECTION
from trueup.kube.client.client import Client, path_to
from trueup.kube.errors import Forbidden
from trueup.kube.model.builtin import ConfigMap, Namespace
from trueup.kube.model.objects import Resource
from trueup.kube.schema.crd import crd
from trueup.managed.status import ManagedStatus
from trueup.operations.status.overview import gather_overview
from trueup.runtime.outcomes import PermanentError


class Safe(Resource, group="deletion.test.trueup.dev", version="v1", categories=["trueup"]):
    spec: VaultSpec
    status: ManagedStatus = field(default_factory=ManagedStatus)


@pytest.fixture
async def safes(control_plane, cluster, bank):
    """A kind whose CRD lasts for one test."""
    await asyncio.to_thread(control_plane.apply, crd(Safe))
    yield type("Safes", (vault_kind(bank),), {"resource": Safe})
    # A failed test may leave a finalizer behind, and the wait must then end.
    delete = ("delete", "crd", Safe.api.qualified, "--ignore-not-found", "--timeout=60s")
    await asyncio.to_thread(control_plane.kubectl, *delete)


async def make(cluster, name="a", kind=Vault, namespace=None, **rest):
    await cluster.create(kind, name, {"name": name}, namespace=namespace, **rest)
    return await cluster.ready(kind, name, namespace)


async def test_retain_needs_no_credentials(cluster, bank):
    async with vault_operator(cluster, bank, resync=600):
        made = await make(cluster, annotations={DELETION_POLICY: "Retain"})
    assert made["status"]["deletionPolicy"] == "retain"
    bank.fail("observe", PermanentError("expired", reason="Denied"))
    bank.calls.clear()
    await cluster.delete(Vault, "a")
    async with vault_operator(cluster, bank):
        await cluster.gone(Vault, "a")
    assert bank.calls == []


async def test_an_unknown_value_waits_until_it_is_settled(cluster, bank):
    async with vault_operator(cluster, bank):
        await make(cluster, annotations={DELETION_POLICY: "keep"})
        await cluster.delete(Vault, "a")
        assert "'keep'" in await cluster.reason(Vault, "a", "DeletionPolicyUnknown")
        assert bank.writes == ["create"]
        await cluster.annotate(Vault, "a", {DELETION_POLICY: "delete"})
        await cluster.gone(Vault, "a")
    assert bank.writes == ["create", "delete"]


async def test_an_unreadable_namespace_stops_replacing_and_deleting(control_plane, cluster, bank):
    account = await ServiceAccount.create(control_plane, cluster)
    await account.grant(cluster.namespace, Vault, Hold, ConfigMap)
    async with vault_operator(cluster, bank, kubeconfig=account.kubeconfig):
        await make(cluster)
        await cluster.patch(Vault, "a", {"spec": {"region": "south"}})
        await cluster.reason(Vault, "a", "NamespaceUnreadable")
        await cluster.delete(Vault, "a")
        assert "cannot be read" in await cluster.reason(Vault, "a", "DeletionPolicyUnknown")
        assert bank.writes == ["create"]
        await account.grant(cluster.namespace, Namespace, verbs=["get"])
        await cluster.gone(Vault, "a")
    assert bank.writes == ["create", "delete"]


@pytest.mark.parametrize("delay", [600, 0], ids=["not begun", "stuck"])
async def test_retain_calls_off_a_delete(cluster, bank, delay):
    bank.fail("delete", PermanentError("it is not empty", reason="NotEmpty"))
    async with vault_operator(cluster, bank, deletion_delay=delay):
        await make(cluster)
        await cluster.delete(Vault, "a")
        await cluster.reason(Vault, "a", "DeletionDelayed" if delay else "NotEmpty")
        await cluster.annotate(Vault, "a", {DELETION_POLICY: "retain"})
        await cluster.gone(Vault, "a")
    assert "a" in bank.vaults
    assert ("delete" in bank.writes) == (not delay)


async def test_a_new_leader_starts_the_delay_again(cluster, bank):
    clock = StoppedClock()
    async with vault_operator(cluster, bank, clock=clock, deletion_delay=None):
        await make(cluster)
        await cluster.delete(Vault, "a")
        await cluster.reason(Vault, "a", "DeletionDelayed")
    clock.advance(3600)  # a whole delay passes with no leader
    async with vault_operator(cluster, bank, clock=clock, deletion_delay=None):
        for seconds in (0, 9.9):
            clock.advance(seconds)
            await bank.passes()
            assert bank.writes == ["create"]
        clock.advance(0.2)
        await cluster.gone(Vault, "a")
    assert bank.writes == ["create", "delete"]


async def test_the_operator_honours_protection_that_was_bypassed(cluster, bank):
    async with vault_operator(cluster, bank):
        await make(cluster, annotations={DELETION_PROTECTION: "true"})
        await cluster.delete(Vault, "a")
        await cluster.reason(Vault, "a", "DeletionProtected")
        assert bank.writes == ["create"]
        await cluster.annotate(Vault, "a", {DELETION_PROTECTION: None})
        await cluster.gone(Vault, "a")
    assert bank.writes == ["create", "delete"]


async def test_the_api_server_refuses_but_deleting_the_crd_retains(control_plane, cluster, bank, safes):
    await asyncio.to_thread(control_plane.apply, *admission_manifests(Safe.api))

    async def refused():
        try:
            await cluster.send("DELETE", path_to(Safe.api, cluster.namespace, "a") + "?dryRun=All")
        except Forbidden as error:
            return str(error)

    async with vault_operator(cluster, bank, kind=safes):
        await make(cluster, "a", Safe, annotations={DELETION_PROTECTION: "true"})
        await make(cluster, "b", Safe)
    assert DELETION_PROTECTION in await eventually(refused)
    await cluster.send(
        "DELETE", f"/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{Safe.api.qualified}"
    )
    await cluster.until(Safe, "b", lambda obj: "deletionTimestamp" in obj["metadata"])
    async with vault_operator(cluster, bank, kind=safes):
        await cluster.gone(Safe, "a")
        await cluster.gone(Safe, "b")
    assert bank.writes == ["create", "create"]


async def test_garbage_collection_passes_the_policy(cluster, bank):
    parent = await cluster.create(ConfigMap, "parent")
    owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "parent", "uid": parent["metadata"]["uid"]}
    async with vault_operator(cluster, bank):
        for policy in ("retain", "delete"):
            await make(cluster, policy, annotations={DELETION_POLICY: policy})
            await cluster.patch(Vault, policy, {"metadata": {"ownerReferences": [owner]}})
        await cluster.delete(ConfigMap, "parent")
        # The collector learns of a new kind only every 30 s.
        await cluster.gone(Vault, "retain", timeout=60)
        await cluster.gone(Vault, "delete")
    assert list(bank.vaults) == ["retain"]


async def test_a_deleted_namespace_passes_the_policy_and_is_reported_at_home(cluster, bank):
    team = await cluster.new_namespace("team", annotations={DELETION_POLICY: "retain"})
    async with vault_operator(cluster, bank, namespaces=(team,)):
        await make(cluster, "kept", namespace=team)
        await make(cluster, "lost", namespace=team, annotations={DELETION_POLICY: "delete"})
        await cluster.send("DELETE", f"/api/v1/namespaces/{team}")
        await eventually(lambda: cluster.events("Retained", about="kept"))
        await eventually(lambda: cluster.events("Deleted", about="lost"))
    assert list(bank.vaults) == ["kept"]


async def test_status_names_stranded_objects(control_plane, cluster, bank, safes):
    home, team = cluster.namespace, await cluster.new_namespace("team")
    account = await ServiceAccount.create(control_plane, cluster)
    await account.grant(home, Safe, Hold, ConfigMap)
    await account.grant(team, Safe)

    async def stranded():
        overview = await gather_overview(Client(cluster.transport), home, home)
        return [obj.name for obj in overview.stranded if "suspended" in obj.cause]

    options = {"kind": safes, "namespaces": (home, team), "kubeconfig": account.kubeconfig}
    async with vault_operator(cluster, bank, **options):
        for name, namespace in (("attended", home), ("a", team)):
            await make(cluster, name, Safe, namespace)
            await cluster.delete(Safe, name, namespace)
    await account.revoke(team, Safe)
    async with vault_operator(cluster, bank, **options):
        assert await eventually(stranded) == ["a"]
        shown = await trueup("status", "-n", home, kubeconfig=cluster.kubeconfig)
    assert f"trueup unadopt Safe/a -n {team}" in shown.stdout
    for name, namespace in (("attended", home), ("a", team)):
        await cluster.patch(Safe, name, {"metadata": {"finalizers": None}}, namespace)


async def test_a_misspelt_kind_is_refused_at_start(cluster):
    flags = ("--resource-deletion-policy", "AccesEntry=retain", "--http-address", "127.0.0.1:0")
    done = await trueup("run", *flags, kubeconfig=cluster.kubeconfig)
    assert done.status == 2
    assert "there is no kind 'AccesEntry'" in done.stderr


async def test_leave_to_delete_must_name_one_kind(cluster, aws):
    flags = {"aws_types": ("AWS::S3::Bucket",), "resource_deletion_policies": (("Bucket", "delete"),)}
    with pytest.raises(InputError, match=r"Bucket\.aws\.trueup\.dev or Bucket\.s3\.aws\.trueup\.dev"):
        async with aws_operator(cluster, "bucket", **flags):
            pass
    for stated in (("Bucket", "retain"), ("Bucket.aws.trueup.dev", "delete")):
        async with aws_operator(cluster, "bucket", **flags | {"resource_deletion_policies": (stated,)}):
            pass
