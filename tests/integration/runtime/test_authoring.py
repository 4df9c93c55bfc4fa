"""What the framework gives an author: children, selectors, finalizers, and reads that see writes."""

import asyncio
import gc
import threading
from types import SimpleNamespace

import pytest
from support.cluster import condition, eventually
from support.proxy import FaultProxy

import trueup
from trueup import k8s
from trueup.ext import Client, as_child


class GadgetSpec(trueup.Model):
    data: dict[str, str] = trueup.field(default_factory=dict)


class Gadget(trueup.Resource, group="authoring.example.com", version="v1"):
    spec: GadgetSpec
    status: trueup.Status = trueup.field(default_factory=trueup.Status)


@pytest.fixture(scope="module", autouse=True)
def gadget_crd(control_plane):
    operator = trueup.Operator("gadget")
    operator.install(Gadget)
    control_plane.apply(*operator.manifests())


def operator_of(reconcile, kind=Gadget, **options):
    operator = trueup.Operator("gadget")
    operator.controller(kind, **options)(reconcile)
    return operator


def config_for(gadget):
    return trueup.ConfigMap(metadata=trueup.Metadata(name=gadget.metadata.name), data=gadget.spec.data)


async def test_a_child_is_applied_once_and_seen_before_the_watch_reports_it(cluster, tmp_path):
    seen = []

    async def reconcile(gadget, ctx):
        await ctx.apply(config_for(gadget))
        seen.append(ctx.get(trueup.ConfigMap, gadget.metadata.name).data)
        return trueup.Requeue(0.01)

    async with FaultProxy(cluster.kubeconfig, tmp_path) as proxy:
        settings = cluster.settings(kubeconfig=str(proxy.kubeconfig))
        async with operator_of(reconcile, owns=[trueup.ConfigMap]).running(settings):
            await proxy.until(lambda: proxy.open_watches() == 2)
            proxy.hold_events("*/configmaps")
            await cluster.create(Gadget, "one", {"data": {"a": "1", "b": "2"}})
            await eventually(lambda: len(seen) >= 10)
            assert all(data == {"a": "1", "b": "2"} for data in seen)
            assert sum(request.path.endswith("/configmaps/one") for request in proxy.requests) == 1

            await cluster.patch(Gadget, "one", {"spec": {"data": {"b": None}}})
            await cluster.until(trueup.ConfigMap, "one", lambda child: child["data"] == {"a": "1"})


async def test_a_child_that_the_server_respells_is_not_applied_on_every_pass(cluster, tmp_path):
    passes = []

    async def reconcile(gadget, ctx):
        resources = k8s.core.ResourceRequirements(limits={"cpu": "1000m"})
        pod = k8s.core.PodTemplateSpec(
            metadata=k8s.meta.ObjectMeta(labels={"a": "b"}),
            spec=k8s.core.PodSpec(containers=[k8s.core.Container(name="c", image="i", resources=resources)]),
        )
        selector = k8s.meta.LabelSelector(matchLabels={"a": "b"})
        spec = k8s.apps.StatefulSetSpec(selector=selector, template=pod)
        passes.append(await ctx.apply(k8s.StatefulSet(metadata=trueup.Metadata(name="one"), spec=spec)))
        return trueup.Requeue(0.01)

    async with FaultProxy(cluster.kubeconfig, tmp_path) as proxy:
        settings = cluster.settings(kubeconfig=str(proxy.kubeconfig))
        async with operator_of(reconcile, owns=[k8s.StatefulSet]).running(settings):
            await cluster.create(Gadget, "one", {})
            await eventually(lambda: len(passes) >= 10)
    assert passes[0].spec.template.spec.containers[0].resources.limits == {"cpu": "1"}
    assert sum(request.path.endswith("/statefulsets/one") for request in proxy.requests) == 1


async def test_someone_elses_object_is_not_taken_as_a_child(cluster):
    async def reconcile(gadget, ctx):
        await ctx.apply(config_for(gadget))

    await cluster.create(trueup.ConfigMap, "one", data={"theirs": "1"})
    await cluster.create(Gadget, "one", {"data": {"ours": "1"}})
    async with operator_of(reconcile, owns=[trueup.ConfigMap]).running(cluster.settings()):
        await cluster.reason(Gadget, "one", "NotOwned")
    assert (await cluster.get(trueup.ConfigMap, "one"))["data"] == {"theirs": "1"}


async def test_restored_children_are_taken_back_and_no_others(cluster):
    async def reconcile(gadget, ctx):
        await ctx.apply(config_for(gadget))

    operator, ours = operator_of(reconcile, owns=[trueup.ConfigMap]), ("plain", "released")
    async with operator.running(cluster.settings()):
        for name in (*ours, "copy", "released-other"):
            await cluster.create(Gadget, name, {"data": {"a": "1"}})
            await cluster.ready(Gadget, name)
    saved = await cluster.back_up_and_lose(trueup.ConfigMap, Gadget)
    children = {obj["metadata"]["name"]: obj for kind, obj in saved if kind is trueup.ConfigMap}
    children["copy"]["metadata"]["annotations"] = children["plain"]["metadata"]["annotations"]
    for name in ("released", "released-other"):
        children[name]["metadata"]["annotations"] = {"trueup.dev/applied": "0" * 32}
    children["released-other"]["data"] = children["plain"]["data"] = {"a": "other"}
    for kind, obj in saved:
        await cluster.restore(kind, obj)

    async with operator.running(cluster.settings()):
        for name in ("copy", "released-other"):
            await cluster.reason(Gadget, name, "NotOwned")
            assert "ownerReferences" not in (await cluster.get(trueup.ConfigMap, name))["metadata"]
        for name in ours:
            child = await cluster.until(
                trueup.ConfigMap,
                name,
                lambda o: o["data"] == {"a": "1"} and "ownerReferences" in o["metadata"],
            )
            (reference,) = child["metadata"]["ownerReferences"]
            assert reference["uid"] == (await cluster.ready(Gadget, name))["metadata"]["uid"]


async def test_a_built_in_kind_is_selected_by_the_server(cluster):
    cached = []

    async def reconcile(config, ctx):
        cached.append([found.metadata.name for found in ctx.cache(trueup.ConfigMap).all()])

    for name, labels in {"plain": {}, "excluded": {"mine": "yes"}, "wanted": {"mine": "yes"}}.items():
        await cluster.create(trueup.ConfigMap, name, labels=labels)
    operator = operator_of(reconcile, trueup.ConfigMap, labels="mine=yes", fields="metadata.name!=excluded")
    async with operator.running(cluster.settings()):
        assert await eventually(lambda: cached) == [["wanted"]]


async def test_an_object_that_is_no_longer_selected_is_let_go(cluster):
    cleaned, obstacles = [], [trueup.TemporaryError("not yet")]

    async def reconcile(config, ctx): ...

    async def finalize(config, ctx):
        if obstacles:
            raise obstacles.pop()
        cleaned.append(config.metadata.name)

    async def has_finalizer(name, expected):
        await cluster.until(trueup.ConfigMap, name, lambda o: ("finalizers" in o["metadata"]) == expected)

    async def unlabel(name):
        await cluster.patch(trueup.ConfigMap, name, {"metadata": {"labels": {"mine": None}}})

    operator = operator_of(reconcile, trueup.ConfigMap, labels="mine=yes", finalize=finalize)
    async with operator.running(cluster.settings()):
        for name in ("seen", "unseen", "deleted", "kept"):
            await cluster.create(trueup.ConfigMap, name, labels={"mine": "yes"})
            await has_finalizer(name, True)
        await unlabel("seen")
        await has_finalizer("seen", False)
    await unlabel("unseen")
    await unlabel("deleted")
    await cluster.delete(trueup.ConfigMap, "deleted")
    # It has the same finalizer, and must leave the first one's objects alone.
    other = operator_of(reconcile, trueup.ConfigMap, labels="mine=no", finalize=finalize)
    async with operator.running(cluster.settings()), other.running(cluster.settings()):
        await cluster.create(trueup.ConfigMap, "theirs", labels={"mine": "no"})
        await has_finalizer("theirs", True)
        await has_finalizer("unseen", False)
        await cluster.gone(trueup.ConfigMap, "deleted")
    await has_finalizer("kept", True)
    assert cleaned == ["deleted"]
    assert len(await cluster.events("Deselected")) == 2


async def test_a_finalizer_keeps_the_object_until_clean_up_succeeds(cluster):
    obstacles = [trueup.PermanentError("the bin is locked", reason="Locked")]
    finalizers = set()

    async def reconcile(gadget, ctx):
        finalizers.add(tuple(gadget.metadata.finalizers))
        ctx.condition("Polished", True, "Shiny")

    async def finalize(gadget, ctx):
        if obstacles:
            raise obstacles[0]

    async with operator_of(reconcile, finalize=finalize).running(cluster.settings()):
        await cluster.create(Gadget, "one", {})
        assert condition(await cluster.ready(Gadget, "one"), "Polished")["status"] == "True"
        await cluster.delete(Gadget, "one")
        await cluster.reason(Gadget, "one", "Locked")
        obstacles.clear()
        await cluster.gone(Gadget, "one")
    assert finalizers == {("trueup.dev/gadget-gadget",)}


async def test_a_plain_def_runs_in_a_thread_and_never_twice_at_once(cluster):
    stuck, passes, late = threading.Event(), [], []

    def reconcile(gadget, ctx):
        passes.append(gadget.metadata.name)
        if gadget.metadata.name == "slow" and not stuck.is_set():
            stuck.wait(30)
            for write in (trueup.ensure_leader, lambda: ctx.apply(config_for(gadget))):
                with pytest.raises(trueup.TrueupError) as refusal:
                    write()
                late.append(refusal.type.__name__)
            return
        trueup.ensure_leader()
        ctx.apply(config_for(gadget))
        assert ctx.client.get(trueup.ConfigMap, gadget.metadata.name, cluster.namespace).data == {"a": "b"}
        ctx.ready("Copied", str(len(ctx.cache(trueup.ConfigMap).all(cluster.namespace)) > 0))

    def finalize(gadget, ctx):
        ctx.event("Finalized", "in a thread")

    operator = operator_of(reconcile, owns=[trueup.ConfigMap], finalize=finalize)
    async with operator.running(cluster.settings(reconcile_timeout=1)):
        for name in ("slow", "quick"):
            await cluster.create(Gadget, name, {"data": {"a": "b"}})
        assert await cluster.reason(Gadget, "quick", "Copied") == "True"
        await cluster.reason(Gadget, "slow", "StillRunning")
        assert passes.count("slow") == 1
        stuck.set()
        await cluster.reason(Gadget, "slow", "Copied")
        assert late == ["NotLeaderError"] * 2
        await cluster.delete(Gadget, "quick")
        await cluster.gone(Gadget, "quick")
        await eventually(lambda: cluster.events("Finalized"))


@pytest.mark.parametrize(
    "wrap", [lambda coroutine: coroutine, asyncio.ensure_future], ids=["coroutine", "task"]
)
@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
async def test_a_plain_wrapper_that_returns_an_awaitable_still_gets_an_async_context(cluster, wrap):
    async def reconcile(gadget, ctx):
        await ctx.apply(config_for(gadget))

    def wrapper(gadget, ctx):
        return wrap(reconcile(gadget, ctx))

    async with operator_of(wrapper, owns=[trueup.ConfigMap]).running(cluster.settings()):
        await cluster.create(Gadget, "one", {"data": {"a": "b"}})
        await cluster.ready(Gadget, "one")
    assert (await cluster.get(trueup.ConfigMap, "one"))["data"] == {"a": "b"}
    gc.collect()  # The warning would otherwise come in whichever test collects it.


async def test_a_kind_with_no_model_is_reconciled(cluster):
    gadgets = trueup.Unstructured.of("authoring.example.com/v1", "Gadget")
    configs = trueup.Unstructured.of("v1", "ConfigMap")
    passes = []

    async def reconcile(gadget, ctx):
        child = configs(metadata=trueup.Metadata(name="copy"), rest={"data": gadget.spec["data"]})
        passes.append((await ctx.apply(child)).rest["data"])
        gadget.status["observedGeneration"] = gadget.metadata.generation

    operator = operator_of(reconcile, gadgets, owns=[configs])
    assert operator.manifests() == []
    async with operator.running(cluster.settings()):
        await cluster.create(Gadget, "one", {"data": {"a": "b"}})
        await cluster.until(Gadget, "one", lambda obj: obj["status"]["observedGeneration"] == 1)
    assert (await cluster.get(trueup.ConfigMap, "copy"))["data"] == passes[-1] == {"a": "b"}


async def test_a_status_that_the_kind_cannot_store_is_reported(cluster):
    async def reconcile(config, ctx):
        config.status["seen"] = True

    operator = operator_of(reconcile, trueup.Unstructured.of("v1", "ConfigMap"), labels="mine")
    async with operator.running(cluster.settings()):
        await cluster.create(trueup.ConfigMap, "one", labels={"mine": "yes"})
        (event,) = await eventually(lambda: cluster.events("StatusNotSaved"))
    assert "configmaps have no status subresource" in event["message"]


@pytest.mark.parametrize(
    ("propagation", "finalizer"),
    [("Orphan", "orphan"), ("Foreground", "foregroundDeletion"), ("Background", None)],
)
async def test_a_delete_says_what_becomes_of_the_children(cluster, propagation, finalizer):
    seen, client = [], Client(cluster.transport)
    meta = trueup.Metadata(name="parent", namespace=cluster.namespace)
    parent = await client.create(trueup.ConfigMap(metadata=meta))
    await client.create(as_child(trueup.ConfigMap(metadata=trueup.Metadata(name="child")), parent))
    observer = SimpleNamespace(
        written=lambda obj, _: seen.extend(obj.metadata.finalizers), deleted=lambda *_: None
    )
    await Client(cluster.transport, observer=observer).delete(parent, propagation=propagation)
    assert seen == ([finalizer] if finalizer else [])
    await cluster.gone(trueup.ConfigMap, "parent")
    if propagation == "Orphan":
        assert "ownerReferences" not in (await cluster.get(trueup.ConfigMap, "child"))["metadata"]
    else:
        await cluster.gone(trueup.ConfigMap, "child")


def test_a_scale_path_that_leads_nowhere_is_refused():
    class Misscaled(Gadget, group="authoring.example.com", version="v1", scale=trueup.Scale(".spec.size")):
        pass

    with pytest.raises(trueup.TrueupError, match=r"\.spec\.size is no integer field of its spec"):
        trueup.Operator("gadget").install(Misscaled)
