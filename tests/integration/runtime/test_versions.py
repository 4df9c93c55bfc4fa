"""A kind with two versions, converted for the real API server, and the migration of what it stores."""

import asyncio
import contextlib
import json
import subprocess
import uuid
from types import SimpleNamespace

import pytest
from support.cluster import eventually
from support.commands import command

import trueup
from trueup.guards.crds import Crd
from trueup.kube.errors import Invalid, ServerError
from trueup.sandbox.processes import free_port


class OldSpec(trueup.Model):
    address: str


class NewSpec(trueup.Model):
    host: str
    port: str


@pytest.fixture
async def servers(control_plane, cluster):
    """Objects that were stored while there was only the old version."""
    group = f"g{uuid.uuid4().hex[:8]}.example.com"

    class Old(trueup.Resource, kind="Server", group=group, version="v1alpha1"):
        spec: OldSpec
        status: trueup.Status = trueup.field(default_factory=trueup.Status)

    class Server(trueup.Resource, group=group, version="v1"):
        spec: NewSpec
        status: trueup.Status = trueup.field(default_factory=trueup.Status)

    def to_hub(old):
        host, _, port = old.spec.address.partition(":")
        if host == "poison":
            raise ValueError("hunter2")
        return Server(metadata=old.metadata, spec=NewSpec(host=host, port=port), status=old.status)

    def from_hub(new):
        return Old(
            metadata=new.metadata, spec=OldSpec(address=f"{new.spec.host}:{new.spec.port}"), status=new.status
        )

    def operator_of(*kinds):
        operator = trueup.Operator("servers")
        operator.controller(kinds[0])(lambda obj, ctx: asyncio.sleep(0))
        for other in kinds[1:]:
            operator.add_version(other, hub=Server, to_hub=to_hub, from_hub=from_hub)
        return operator

    address = f"127.0.0.1:{free_port()}"
    settings = cluster.settings(webhook_address=address, webhook_url=f"https://{address}")

    async def install(*kinds):
        await asyncio.to_thread(control_plane.apply, *operator_of(*kinds).manifests(settings))

    await install(Old)
    for name in ("a", "b"):
        await cluster.create(Old, name, {"address": f"{name}:80"}, labels={"team": "web"})
    yield SimpleNamespace(
        old=Old, new=Server, install=install, running=lambda: operator_of(Server, Old).running(settings)
    )
    # Without its webhook, a CRD that still has objects could never be deleted.
    await cluster.patch(Crd, Server.api.qualified, {"spec": {"conversion": None}})
    await cluster.delete(Crd, Server.api.qualified)


async def test_old_objects_are_converted_migrated_and_outlive_their_version(control_plane, cluster, servers):
    old, new, name = servers.old, servers.new, servers.new.api.qualified
    await servers.install(new, old)
    with pytest.raises(subprocess.CalledProcessError, match="storedVersions"):
        await servers.install(new)
    async with servers.running():
        found = await eventually(lambda: read(cluster, new, "a"))
        assert (found["spec"], found["metadata"]["labels"]) == ({"host": "a", "port": "80"}, {"team": "web"})
        await cluster.ready(new, "a")
        # The second apply has the API server convert an object that lacks its required field.
        for port in ("1", "2"):
            manifest = {"apiVersion": old.api.api_version, "kind": "Server", "spec": {"address": f"c:{port}"}}
            manifest["metadata"] = {"name": "c", "namespace": cluster.namespace}
            await asyncio.to_thread(control_plane.apply, manifest)
            assert (await cluster.ready(new, "c"))["spec"] == {"host": "c", "port": port}
        with pytest.raises(
            (Invalid, ServerError), match=r"cannot convert Server .*/d to .*log has the cause"
        ):
            await cluster.create(old, "d", {"address": "poison:1"})

        counted = await command("migrate", name, "--dry-run", "--kubeconfig", cluster.kubeconfig)
        assert "3 objects would be written as v1. The CRD has stored v1alpha1, v1" in counted.stdout
        done = await command("migrate", name, "-o", "json", "--kubeconfig", cluster.kubeconfig)
        assert (done.status, json.loads(done.stdout)["stored_after"]) == (0, ["v1"])
    await cluster.patch(
        Crd, name, {"spec": {"conversion": None}}
    )  # A server-side apply would leave the bundle.
    await servers.install(new)
    assert [each["spec"]["host"] for each in await cluster.list(new)] == ["a", "b", "c"]
    manifest |= {"apiVersion": new.api.api_version, "spec": {"host": "c", "port": "3"}}
    await asyncio.to_thread(control_plane.apply, manifest)  # Its managedFields named the old version.


async def read(cluster, kind, name):
    with contextlib.suppress(ServerError):
        return await cluster.get(kind, name)


async def test_a_migration_that_cannot_convert_keeps_the_old_version(cluster, servers):
    await servers.install(servers.new, servers.old)
    done = await command("migrate", servers.new.api.qualified, "--kubeconfig", cluster.kubeconfig)
    assert done.status == 3 and "conversion webhook" in done.stderr
    assert (await cluster.get(Crd, servers.new.api.qualified))["status"]["storedVersions"] == [
        "v1alpha1",
        "v1",
    ]


async def test_a_replica_is_ready_while_only_its_own_conversion_keeps_it_from_listing(cluster, servers):
    """Behind a Service, the API server would not reach the webhook before that."""
    await cluster.create(servers.old, "d", {"address": "poison:1"})
    await servers.install(servers.new, servers.old)
    async with servers.running() as running:
        await eventually(lambda: running.is_ready)
        assert running.health().state == "degraded" and "cannot watch Server" in running.health().cause
