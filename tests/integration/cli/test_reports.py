"""What commands make of stored reports: the advice that follows, and a tenant's imitations."""

import base64
import json
import shlex
import time

import pytest
from support.addons import addons
from support.aws_operator import install_crds
from support.commands import command, within
from support.suggested import run_as_printed

from trueup import ConfigMap
from trueup.coredns.cluster.stored import VERDICT, VERIFIED
from trueup.dns.sync.state import DnsState, RefusedClaim, state_record
from trueup.ext import Client, timestamp
from trueup.guards.history import HISTORY_LABEL
from trueup.operations.connection.same_cluster import is_same_cluster
from trueup.runtime.health.published import REPORT_LABEL

DEMO = {"cluster_name": "demo", "aws_region": "us-east-1"}


@pytest.fixture
async def store(cluster):
    """Commands search the whole cluster, so nothing is left for the next test."""
    made = []

    async def create(namespace, name, entry, record, **labels):
        await cluster.create(ConfigMap, name, namespace=namespace, data={entry: json.dumps(record)}, **labels)
        made.append((name, namespace))

    yield create
    for name, namespace in made:
        await cluster.delete(ConfigMap, name, namespace)


async def report(store, namespace, settings, controller="coredns"):
    child = {"scope": "controller", "name": controller, "state": "healthy"}
    record = {
        "publishedAt": timestamp(time.time()),
        "intervalSeconds": 300,
        "ownerId": "test",
        "leader": "pod",
        "ready": True,
        "health": {"scope": "process", "name": "trueup", "state": "healthy", "children": [child]},
        "settings": settings,
    }
    await store(namespace, "trueup-status", "report.json", record, labels={REPORT_LABEL: "true"})


async def verdict(store, namespace, safety, **more):
    record = {"safety": safety, "reason": "Odd", "message": "odd", "fingerprint": "", "intervalSeconds": 300}
    await store(namespace, VERDICT, "record.json", record | {"checkedAt": timestamp(time.time())} | more)


async def verified(store, namespace):
    await store(namespace, VERIFIED, "record.json", {"corefile": ".:53 {}", "image": "", "verifiedAt": ""})


async def overview(*flags):
    shown = await command("status", *flags, "-o", "json")
    assert shown.stdout, shown.stderr
    return json.loads(shown.stdout)


async def as_printed(line):
    program, *words = shlex.split(line)
    assert program == "trueup"
    return await command(*words)


async def test_the_commands_for_coredns_and_addons_work_as_printed(cluster, aws, store):
    await install_crds(cluster)
    aws.read_lag = 0
    addons(aws).arrange("demo", "vpc-cni")
    old = await cluster.new_namespace("old")
    for namespace, settings in ((cluster.namespace, DEMO), (old, None)):
        await report(store, namespace, settings)
        await verdict(store, namespace, "unknown", degradedAddons={"vpc-cni": "too few replicas"})

    shown = await overview(*within(cluster))
    assert await run_as_printed(shown["degradedAddons"][0]["command"]) == 0
    assert [call.operation for call in aws.calls] == ["DescribeAddon"]
    doctor = await as_printed(shown["coredns"][0]["command"])
    assert f"Settings: those of the operator in {cluster.namespace}." in doctor.stdout
    assert "IAM for coredns" in doctor.stdout

    # Release 0.1.0 does not publish the cluster's name.
    (addon,) = (await overview("--kubeconfig", cluster.kubeconfig, "-n", old))["degradedAddons"]
    assert "too few replicas" in (await as_printed(addon["command"])).stdout


async def test_behind_a_proxy_the_clusters_own_authority_tells_which_it_is(cluster):
    def pem(text):
        return f"-----BEGIN CERTIFICATE-----\n{text}\n-----END CERTIFICATE-----\n"

    async def is_it(text):
        authority = {"data": base64.b64encode(pem(text).encode()).decode()}
        described = {"endpoint": "https://elsewhere.invalid", "certificateAuthority": authority}
        return await is_same_cluster(Client(cluster.transport), described)

    name, system = "kube-root-ca.crt", "kube-system"
    before = await cluster.get(ConfigMap, name, system)
    assert before is None and not await is_it("ours")
    await cluster.create(ConfigMap, name, namespace=system, data={"ca.crt": pem("older") + pem("ours")})
    try:
        assert (await is_it("ours"), await is_it("theirs")) == (True, False)
    finally:
        await cluster.delete(ConfigMap, name, system)


@pytest.mark.parametrize("operator_has", [verified, lambda store, namespace: report(store, namespace, {})])
async def test_rollback_does_not_take_a_tenants_corefile(cluster, store, operator_has):
    tenant = await cluster.new_namespace("tenant")
    await operator_has(store, cluster.namespace)
    await verified(store, tenant)
    if operator_has is verified:
        await report(store, tenant, {})
    refused = await command("rollback", "coredns", "--kubeconfig", cluster.kubeconfig)
    assert (refused.status, tenant in refused.stderr, "Choose with -n" in refused.stderr) == (2, True, True)


@pytest.mark.parametrize("safety", ["unsafe", "unknown"])
async def test_status_does_not_vouch_for_one_of_several_namespaces(cluster, store, safety):
    """`rollback -n` and `doctor --operator-namespace` trust the namespace that they are given."""
    tenant = await cluster.new_namespace("tenant")
    await report(store, cluster.namespace, DEMO, "bucket")
    await report(store, tenant, DEMO)
    await verdict(store, tenant, safety)
    everywhere = ("--kubeconfig", cluster.kubeconfig)
    (searched,) = [each for each in (await overview(*everywhere))["coredns"] if each["namespace"] == tenant]
    assert searched.get("command") is None and "Anyone who may write a ConfigMap" in searched["message"]
    assert tenant in (await overview(*everywhere, "-n", tenant))["coredns"][0]["command"]


async def test_a_verdict_with_no_time_is_no_verdict(cluster, store):
    await report(store, cluster.namespace, DEMO)
    await verdict(store, cluster.namespace, "safe", checkedAt="soon")
    assert (await overview(*within(cluster)))["coredns"][0]["reason"] == "NoVerdict"


async def test_a_refused_claim_cannot_put_flags_in_a_command(cluster, store):
    await report(store, cluster.namespace, {}, "dns")
    claim = RefusedClaim(kind="Service", resource="pods", namespace="a", name="--as=x", reason="", message="")
    await state_record(Client(cluster.transport), cluster.namespace, "test").overwrite(
        DnsState(refused=[claim])
    )
    shown = await overview(*within(cluster))
    assert (shown["refusedClaims"], shown["verdict"]) == ([], "attention")


async def test_the_history_says_where_a_decision_is_stored_and_not_where_it_claims(cluster, store):
    tenant = await cluster.new_namespace("tenant")
    entry = {"id": "x", "hold": "planted", "summary": "", "answer": "approved", "by": "ann", "changes": []}
    entry |= {"namespace": cluster.namespace, "keptUntil": "2999-01-01T00:00:00Z"}
    for namespace in (cluster.namespace, tenant):
        await store(namespace, "history", "x", entry, labels={HISTORY_LABEL: "true"})
    shown = await command("history", "planted", "--kubeconfig", cluster.kubeconfig, "-o", "json")
    places = sorted(each["namespace"] for each in json.loads(shown.stdout)["decisions"])
    assert places == [cluster.namespace, tenant]


async def test_rollback_says_how_to_do_without_aws(cluster, aws, store):
    await report(store, cluster.namespace, DEMO)
    await verified(store, cluster.namespace)
    aws.inject("eks", "DescribeAddon", "AccessDeniedException")
    failed = await command("rollback", "coredns", *within(cluster))
    assert (failed.status, "pass --config-map" in failed.stderr) == (3, True)
