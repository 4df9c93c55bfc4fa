"""Admission webhooks, called by the real API server."""

import asyncio
import base64
import contextlib
import json
import ssl

import pytest
import trustme
from support.cluster import eventually
from support.service import LoopbackService

import trueup
from trueup.kube.errors import Invalid, ServerError
from trueup.sandbox.processes import free_port

VALIDATING = trueup.Unstructured.of(
    "admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", namespaced=False
)


class CrateSpec(trueup.Model):
    size: int
    colour: str | None = None


class Crate(trueup.Resource, group="webhooks.example.com", version="v1"):
    spec: CrateSpec


class Container(trueup.Model):
    name: str
    image: str = ""


class PodSpec(trueup.Model):
    containers: list[Container]


class Pod(trueup.Resource, group="", version="v1", foreign=True):
    spec: PodSpec


def crate_operator():
    operator = trueup.Operator("crates")

    @operator.validate(Crate)
    async def no_shrinking(crate, ctx):
        if crate.spec.size < 0 or (ctx.old and crate.spec.size < ctx.old.spec.size):
            raise trueup.Refused(f"{ctx.user} may not shrink it")

    return operator


@pytest.fixture(scope="module", autouse=True)
def crate_crd(control_plane):
    control_plane.apply(crate_operator().manifests()[0])


@contextlib.asynccontextmanager
async def ready(operator, cluster, **flags):
    async with operator.running(cluster.settings(**flags)) as running:
        await eventually(lambda: running.is_ready)
        yield running


async def refusal_of(request):
    try:
        await request
    except Invalid as error:
        return error.message


async def is_enforced(cluster):
    """It raises if the API server cannot call the webhook."""
    path = f"/apis/webhooks.example.com/v1/namespaces/{cluster.namespace}/crates?dryRun=All"
    body = {
        "apiVersion": Crate.api.api_version,
        "kind": "Crate",
        "metadata": {"name": "x"},
        "spec": {"size": -1},
    }
    return "may not shrink" in (await refusal_of(cluster.send("POST", path, body)) or "")


async def test_requests_are_completed_warned_about_and_refused(control_plane, cluster):
    operator, seen = crate_operator(), []

    @operator.mutate(Crate)
    def default_size(crate, ctx):
        crate.spec.size = crate.spec.size or len(ctx.client.list(trueup.Secret, cluster.namespace)) + 9
        ctx.warn("it was given a size")

    @operator.validate(Crate, operations=["DELETE"], labels="kept")
    async def keep(crate, ctx):
        seen.append((ctx.operation, crate.spec.size))
        raise trueup.Refused("it is kept")

    async with ready(operator, cluster):
        await eventually(lambda: is_enforced(cluster))
        manifest = {"apiVersion": Crate.api.api_version, "kind": "Crate", "metadata": {"name": "one"}}
        created = await asyncio.to_thread(
            control_plane.kubectl,
            "create",
            "-n",
            cluster.namespace,
            "-f-",
            "--validate=false",
            input=json.dumps(manifest),
        )
        assert "Warning: it was given a size" in created.stderr
        assert (await cluster.get(Crate, "one"))["spec"] == {"size": 10}
        assert "admin may not shrink it" in await refusal_of(
            cluster.patch(Crate, "one", {"spec": {"size": 9}})
        )
        await cluster.create(Crate, "two", {"size": 2}, labels={"kept": "yes"})
        assert "it is kept" in await refusal_of(cluster.delete(Crate, "two"))
        await cluster.delete(Crate, "one")
    assert seen == [("DELETE", 2)]


async def test_a_mutation_keeps_what_the_model_omits_and_spares_the_system(cluster):
    operator, home = trueup.Operator("sidecars"), await cluster.new_namespace("home")

    @operator.mutate(Pod, operations=["CREATE"])
    async def add_sidecar(pod, ctx):
        pod.spec.containers[0].image = f"mirror/{pod.spec.containers[0].image}"
        pod.spec.containers.insert(0, Container(name="sidecar", image="proxy"))

    async def try_pod(namespace):
        container = {"name": "web", "image": "web", "env": [{"name": "A", "value": "b"}]}
        pod = {"metadata": {"name": "p"}, "spec": {"containers": [container], "hostname": "kept"}}
        await eventually(
            lambda: cluster.get(trueup.Unstructured.of("v1", "ServiceAccount"), "default", namespace)
        )
        return (await cluster.send("POST", f"/api/v1/namespaces/{namespace}/pods?dryRun=All", pod))["spec"]

    async def mutated():
        return (spec := await try_pod(cluster.namespace)) and len(spec["containers"]) == 2 and spec

    watched = (cluster.namespace, home, "kube-system")
    async with ready(operator, cluster, namespaces=watched, operator_namespace=home):
        spec = await eventually(mutated)
    sidecar, web = spec["containers"]
    assert (spec["hostname"], web["image"], web["env"]) == (
        "kept",
        "mirror/web",
        [{"name": "A", "value": "b"}],
    )
    assert "env" not in sidecar
    # With no replica left, only the namespaces in its scope are closed.
    with pytest.raises(ServerError, match="failed calling webhook"):
        await try_pod(cluster.namespace)
    for spared in (home, "kube-system", "default"):
        assert len((await try_pod(spared))["containers"]) == 1


@pytest.mark.parametrize("policy", ["Fail", "Ignore"])
async def test_a_function_that_fails_is_left_to_the_policy_and_quotes_nothing(cluster, policy):
    operator, calls = trueup.Operator("broken"), []

    @operator.validate(Crate, failure_policy=policy)
    async def broken(crate, ctx):
        calls.append(crate)
        await ctx.client.create(
            trueup.ConfigMap(metadata=trueup.Metadata(name="hunter2", namespace=cluster.namespace))
        )

    async with ready(operator, cluster):
        if policy == "Ignore":
            await cluster.create(Crate, "one", {"size": 1})
        else:
            with pytest.raises(ServerError, match=r"broken failed. The operator's log has the cause$"):
                await cluster.create(Crate, "one", {"size": 1})
    assert calls and await cluster.get(trueup.ConfigMap, "hunter2") is None


async def test_an_object_that_breaks_a_newer_rule_can_still_go(cluster):
    await cluster.create(Crate, "old", {"size": -1}, labels={"mine": "yes"})
    operator, nothing = crate_operator(), lambda crate, ctx: asyncio.sleep(0)
    operator.controller(Crate, labels="mine", finalize=nothing)(nothing)
    async with ready(operator, cluster):
        await eventually(lambda: is_enforced(cluster))
        await cluster.until(Crate, "old", lambda crate: crate["metadata"].get("finalizers"))
        await cluster.delete(Crate, "old")
        await cluster.gone(Crate, "old")


async def test_a_release_clears_the_rules_that_it_no_longer_has_and_an_entry_that_cannot_serve(cluster):
    earlier = crate_operator()
    earlier.mutate(Crate, name="former")(lambda crate, ctx: None)
    async with ready(earlier, cluster):
        (secret,) = await cluster.list(trueup.Secret)
    no_key = {
        k: base64.b64encode(base64.b64decode(v).partition(b"END PRIVATE KEY-----")[2]).decode()
        for k, v in secret["data"].items()
    }
    await cluster.patch(trueup.Secret, secret["metadata"]["name"], {"data": no_key})
    async with ready(crate_operator(), cluster):
        await eventually(lambda: is_enforced(cluster))


async def test_a_webhook_that_would_see_nothing_is_refused(cluster):
    operator = trueup.Operator("sidecars")
    operator.validate(Pod, name="idle")(lambda pod, ctx: None)
    with pytest.raises(trueup.TrueupError, match="idle would see nothing"):
        async with operator.running(cluster.settings()):
            pass


@contextlib.asynccontextmanager
async def replica(service, cluster, **flags):
    """It is among the Service's endpoints while it is ready, and leaves them before it stops."""
    port = free_port()
    flags |= {"webhook_url": service.url, "webhook_address": f"127.0.0.1:{port}", "leader_election": True}
    async with ready(crate_operator(), cluster, **flags) as running:
        service.endpoints.append(port)
        yield running, port
        service.endpoints.remove(port)


async def enforced_until_served(service, cluster, count):
    """Sends requests until each replica has served `count` certificates. Every one must be checked."""
    served = {port: set() for port in service.endpoints}

    async def probe():
        for port, certificates in served.items():
            await service.hang_up()
            certificates.add(await asyncio.to_thread(ssl.get_server_certificate, ("127.0.0.1", port)))
            assert await is_enforced(cluster)
        return all(len(each) >= count for each in served.values())

    before = service.connections
    await eventually(probe)
    assert service.connections - before >= len(served) * count
    return set.union(*served.values())


async def test_no_request_fails_across_a_rotation_and_a_failover(cluster):
    flags = {"webhook_cert_validity": 8.0}
    async with LoopbackService() as service, contextlib.AsyncExitStack() as first:
        leader, _ = await first.enter_async_context(replica(service, cluster, **flags))
        await eventually(lambda: leader.is_leader and is_enforced(cluster))
        async with replica(service, cluster, **flags) as (standby, _):
            assert not standby.is_leader
            assert len(await enforced_until_served(service, cluster, 2)) == 2  # They share them.
            await first.aclose()
            await enforced_until_served(service, cluster, 2)
            assert standby.is_leader
            name = f"crates.{cluster.namespace}.trueup.dev"
            await cluster.patch(VALIDATING, name, {"webhooks": None})
            await cluster.until(VALIDATING, name, lambda found: found.get("webhooks"))


async def test_a_certificate_from_a_folder_is_followed_when_its_authority_changes(cluster, tmp_path):
    def issue():
        authority = trustme.CA()
        leaf = authority.issue_cert("127.0.0.1")
        files = {
            "ca.crt": authority.cert_pem,
            "tls.crt": leaf.cert_chain_pems[0],
            "tls.key": leaf.private_key_pem,
        }
        for name, content in files.items():
            content.write_to_path(tmp_path / name)
        return authority.cert_pem.bytes()

    authorities = [issue()]
    flags = {"webhook_cert_dir": str(tmp_path), "check_interval": 0.5}
    async with LoopbackService() as service, replica(service, cluster, **flags) as (running, _):
        await eventually(lambda: is_enforced(cluster))
        (tmp_path / "tls.key").write_text("cut short")
        await eventually(lambda: "matching, unencrypted PEM pair" in running.health().cause)
        assert running.is_ready
        authorities.append(issue())
        await enforced_until_served(service, cluster, 2)
    (entry,) = (await cluster.get(VALIDATING, f"crates.{cluster.namespace}.trueup.dev"))["webhooks"]
    assert base64.b64decode(entry["clientConfig"]["caBundle"]) == b"".join(authorities)
    assert await cluster.list(trueup.Secret) == []


async def test_the_printed_service_and_rights_are_enough_and_their_lack_is_fatal(control_plane, cluster):
    operator, settings = crate_operator(), cluster.settings()
    control_plane.apply(*operator.rbac(settings))
    kubeconfig = str(control_plane.service_account_kubeconfig(cluster.namespace, "crates"))
    async with operator.running(cluster.settings(kubeconfig=kubeconfig)) as running:
        await eventually(
            lambda: running.health().state == "fatal" and "trueup crds" in running.health().cause
        )
        await asyncio.to_thread(control_plane.apply, *operator.manifests(settings))
        await eventually(lambda: running.is_ready and is_enforced(cluster))
