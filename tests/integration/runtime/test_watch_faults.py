"""Faults that a watch survives, most of them from public bug reports."""

import asyncio
import math

import pytest
from support.cluster import eventually
from support.incidents import incident
from support.rbac import ServiceAccount
from support.tenants import Plant, plant_operator, until_seen, until_state

import trueup
from trueup import ConfigMap, Secret
from trueup.kube.client import client
from trueup.kube.schema.crd import crd
from trueup.runtime.watching.watches import Watch
from trueup.sandbox.control_plane import ControlPlane


@pytest.fixture(scope="module", autouse=True)
def installed(control_plane):
    control_plane.apply(crd(Plant))


async def test_watch_silent_connection(cluster, proxy):
    deadline = incident("watch-silent-connection")["given"]["watch_deadline_seconds"]
    assert trueup.Settings().watch_timeout + 10 < deadline
    operator, changes = plant_operator(), []
    operator.on_health_change(changes.append)
    async with operator.running(cluster.settings(kubeconfig=proxy.kubeconfig, watch_timeout=1)) as running:
        await eventually(lambda: running.is_ready)
        changes.clear()
        proxy.stall_watches()
        await cluster.create(Plant, "a", {"size": 1})
        await until_seen(cluster, "a", 1)
        assert changes == []


async def test_watch_429_then_410(cluster, proxy):
    known = []

    async def reconcile(plant, ctx):
        known[:] = [other.key.name for other in ctx.cache(Plant).all()]
        plant.status.seen = plant.spec.size

    async with plant_operator(reconcile).running(cluster.settings(kubeconfig=proxy.kubeconfig)):
        for name in ("edited", "deleted"):
            await cluster.create(Plant, name, {"size": 1})
            await until_seen(cluster, name, 1)
        proxy.stall_watches()
        await cluster.patch(Plant, "edited", {"spec": {"size": 2}})
        await cluster.delete(Plant, "deleted")
        proxy.fail(429, watch=True, retry_after=2)
        proxy.fail(410, watch=True)
        proxy.cut_watches()
        await until_seen(cluster, "edited", 2)
        assert known == ["edited"]
        assert [request.status for request in proxy.requests if request.is_watch] == [200, 429, 410, 200]


async def test_watch_token_rotated(control_plane, cluster, proxy, tmp_path):
    account = await ServiceAccount.create(control_plane, cluster)
    await account.grant(cluster.namespace, Plant)
    token = tmp_path / "token"
    token.write_text("expired")
    settings = cluster.settings(kubeconfig=proxy.kubeconfig_for("pod", {"tokenFile": str(token)}))
    await cluster.create(Plant, "a", {"size": 1})
    async with plant_operator().running(settings) as running:
        assert "401" in (await until_state(running, cluster.namespace, "suspended")).cause
        token.write_text(control_plane.kubectl("create", "token", "operator", "-n", cluster.namespace).stdout)
        await until_seen(cluster, "a", 1)


async def test_watch_one_source_unavailable(control_plane, cluster):
    class Route(trueup.Resource, group=f"{cluster.namespace}.test.trueup.dev", version="v1"):
        spec: dict[str, int]

    account = await ServiceAccount.create(control_plane, cluster)
    await account.grant(cluster.namespace, Plant, Route)
    operator = plant_operator(watches=[Watch(kind, mode="independent") for kind in (Secret, Route)])
    async with operator.running(cluster.settings(kubeconfig=account.kubeconfig)) as running:
        await until_state(running, f"Secret in {cluster.namespace}", "suspended")
        assert "CRD" in (await until_state(running, f"Route in {cluster.namespace}", "waiting")).cause
        await cluster.create(Plant, "a", {"size": 1})
        await until_seen(cluster, "a", 1)
        assert running.is_ready
        await account.grant(cluster.namespace, Secret)
        await asyncio.to_thread(control_plane.apply, crd(Route))
        await until_state(running, "plant", "healthy")


async def test_one_unreadable_object_and_a_crd_that_appears_late(control_plane, cluster):
    given = incident("one-unreadable-object")["given"]

    class Shrub(Plant, group=f"{cluster.namespace}.test.trueup.dev", version="v1"):
        pass

    loose = crd(Shrub)
    schema = loose["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    schema["properties"]["spec"] = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    operator = trueup.Operator("shrub")
    operator.controller(Shrub)(lambda shrub, ctx: asyncio.sleep(0))
    async with operator.running(cluster.settings(fatal_grace=0)) as running:
        await until_state(running, "shrub", "waiting")
        assert not running.is_ready
        await asyncio.to_thread(control_plane.apply, loose)
        await cluster.create(Shrub, "bad", {"size": given["bad_object"]["AllocatedStorage"]})
        names = [f"good-{number}" for number in range(given["valid_objects"])]
        await asyncio.gather(*(cluster.create(Shrub, name, {"size": 1}) for name in names))
        for name in names:
            await cluster.ready(Shrub, name)
        (event,) = await eventually(lambda: cluster.events("Unreadable"))
        assert event["involvedObject"]["name"] == "bad" and "spec.size" in event["message"]
        assert running.is_ready


async def test_an_object_that_breaks_an_indexer_fails_alone(cluster):
    operator = plant_operator(
        indexes={"share": lambda plant: [str(1 / plant.spec.size)]},
        watches=[Watch(ConfigMap, indexes={"team": lambda config: [config.data["team"]]})],
    )
    await cluster.create(Plant, "bad", {"size": 0})
    await cluster.create(Plant, "good", {"size": 1})
    await cluster.create(ConfigMap, "teamless")
    async with operator.running(cluster.settings()):
        await until_seen(cluster, "good", 1)
        assert "'share'" in (await eventually(lambda: cluster.events(about="bad")))[0]["message"]
        assert "'team'" in (await eventually(lambda: cluster.events(about="teamless")))[0]["message"]
        await cluster.patch(Plant, "bad", {"spec": {"size": 2}})
        await until_seen(cluster, "bad", 2)


async def test_a_refusal_after_an_outage_counts_only_once_the_server_is_ready(cluster, proxy):
    proxy.fail(503, path="*/plants", times=math.inf)
    async with plant_operator().running(cluster.settings(kubeconfig=proxy.kubeconfig)) as running:
        await until_state(running, "plant", "waiting")
        proxy.clear_faults()
        proxy.fail(403, times=math.inf)
        await eventually(lambda: sum(request.path == "/readyz" for request in proxy.requests) > 1)
        assert running.health().state == "waiting"
        proxy.clear_faults()
        proxy.fail(403, path="*/plants", times=math.inf)
        await until_state(running, "plant", "fatal")


async def test_an_api_server_restart_fails_readiness_and_causes_no_exit(tmp_path):
    operator, seen = trueup.Operator("restart"), set()

    @operator.controller(ConfigMap)
    async def reconcile(config, ctx):
        seen.add(config.key.name)

    with ControlPlane(tmp_path, controller_manager=False) as plane:
        kubeconfig = plane.service_account_kubeconfig("default", "operator")
        plane.kubectl("create", "role", "read", "--verb=list,watch", "--resource=configmaps")
        plane.kubectl("create", "rolebinding", "read", "--role=read", "--serviceaccount=default:operator")
        settings = trueup.Settings(
            kubeconfig=str(kubeconfig),
            namespaces=("default",),
            leader_election=False,
            retry_first=0.05,
            watch_retry_longest=0.1,
            fatal_grace=0,
            on_watch_error="exit",
        )
        async with operator.running(settings) as running:
            await eventually(lambda: running.is_ready)
            plane.stop_apiserver()
            await eventually(lambda: not running.is_ready)
            await asyncio.to_thread(plane.start_apiserver)
            plane.kubectl("create", "configmap", "later")
            await eventually(lambda: "later" in seen and running.is_ready)


@pytest.mark.parametrize("proof", ["the list", "the watch"])
async def test_a_stale_cache_of_the_api_server_leads_to_no_pass(cluster, proxy, monkeypatch, proof):
    """The restart begins from the cached list, which still has a deleted object and an old spec."""
    monkeypatch.setattr(client, "_PAGE_SIZE", "2")
    for name in ("deleted", "edited", "same", "spare"):
        await cluster.create(Plant, name, {"size": 1})
    stale = await cluster.send("GET", client.path_to(Plant.api, cluster.namespace))
    await cluster.delete(Plant, "deleted")
    await cluster.patch(Plant, "edited", {"spec": {"size": 2}})
    proxy.stale_list = stale
    proxy.hold_events()
    proxy.rest_of_list.clear()
    passes = []

    async def reconcile(plant, ctx):
        passes.append((plant.metadata.name, plant.spec.size))
        plant.status.seen = plant.spec.size

    async with plant_operator(reconcile).running(cluster.settings(kubeconfig=proxy.kubeconfig)) as running:
        # What a live read confirms need not wait.
        await until_seen(cluster, "same", 1)
        await eventually(
            lambda: {"deleted", "edited"} <= {each.path.split("/")[-1] for each in proxy.requests}
        )
        assert running.is_ready and {name for name, _ in passes} <= {"same", "spare"}
        (proxy.rest_of_list.set if proof == "the list" else proxy.release_events)()
        await until_seen(cluster, "edited", 2)
    assert set(passes) == {("edited", 2), ("same", 1), ("spare", 1)}
