"""`trueup status`: drift, pauses, CoreDNS, long lists and --watch."""

import asyncio
import json
import signal
import sys

import pytest
from support.access_entries import declare
from support.aws_operator import aws_operator
from support.cluster import eventually
from support.commands import command, within
from support.proxy import FaultProxy

from trueup.aws.eks.access_entry import AccessEntry
from trueup.coredns.cluster import stored
from trueup.kube.client.client import Client
from trueup.kube.model.builtin import ConfigMap
from trueup.kube.model.objects import timestamp


@pytest.fixture
async def report(cluster, aws):
    """The ConfigMap that an operator, now stopped, left behind."""
    async with aws_operator(cluster, "accessentry"):
        await eventually(lambda: cluster.list(ConfigMap))
    return next(item for item in await cluster.list(ConfigMap) if "report.json" in item["data"])


async def overview(cluster):
    printed = (await command("status", *within(cluster), "-o", "json")).stdout
    # The operator in this process logs to the same stream.
    return json.JSONDecoder().raw_decode(printed, printed.index('{\n  "'))[0]


async def test_an_object_that_retries_and_then_is_paused(cluster, aws, control_plane):
    aws.inject("eks", "DescribeAccessEntry", "ServerException")
    async with aws_operator(cluster, "accessentry"):
        await declare(cluster)
        await cluster.reason(AccessEntry, "entry", "AwsUnavailable")
        shown = await overview(cluster)
        assert [(obj["name"], obj["reason"]) for obj in shown["drifting"]] == [("entry", "AwsUnavailable")]
        assert shown["verdict"] == "attention"

        await cluster.annotate(AccessEntry, "entry", {"trueup.dev/paused": "True"})
        await cluster.reason(AccessEntry, "entry", "Paused")
        aws.clear_faults()
        shown = await overview(cluster)
        (paused,) = shown["paused"]
        assert not shown["drifting"]
        await asyncio.to_thread(control_plane.kubectl, *paused["command"].split()[1:])
        await cluster.ready(AccessEntry, "entry")


async def test_a_long_list_is_cut_and_counted(cluster, report):
    for n in range(12):
        spec = {"clusterName": "demo", "principalARN": f"arn:aws:iam::111122223333:role/r{n}"}
        await cluster.create(AccessEntry, f"e{n}", spec)
        await cluster.patch(AccessEntry, f"e{n}", {"status": {"plan": [f"username: a -> b{n}"]}}, status=True)
    short = (await command("status", *within(cluster))).stdout
    assert "Drifting (2 of 12 not shown" in short and short.count("username: a -> b") == 10
    assert (await command("status", *within(cluster), "--all")).stdout.count("username: a -> b") == 12


async def test_a_stale_coredns_verdict_and_a_degraded_add_on(cluster, report):
    published = json.loads(report["data"]["report.json"])
    published["health"]["children"] = [published["health"] | {"name": "coredns", "children": []}]
    await cluster.patch(
        ConfigMap, report["metadata"]["name"], {"data": {"report.json": json.dumps(published)}}
    )
    verdict = stored.RestartVerdict(
        safety="safe",
        reason="Verified",
        message="",
        fingerprint="",
        checked_at=timestamp(0),
        interval_seconds=15,
        degraded_addons={"vpc-cni": "InsufficientNumberOfReplicas"},
    )
    await stored.save(Client(cluster.transport), stored.VERDICT, cluster.namespace, verdict)
    shown = await command("status", *within(cluster))
    assert shown.status == 1 and "Restart safety is unknown (StaleVerdict)" in shown.stdout
    assert "vpc-cni: InsufficientNumberOfReplicas" in shown.stdout


async def test_watch_prints_changes_outlasts_an_outage_and_ends_on_ctrl_c(cluster, report, tmp_path):
    async with FaultProxy(cluster.kubeconfig, tmp_path) as proxy:
        flags = (
            "--kubeconfig",
            str(proxy.kubeconfig),
            "-n",
            cluster.namespace,
            "--interval",
            "0.05s",
            "-ojson",
        )
        process = await asyncio.create_subprocess_exec(
            sys.executable,
            "-m",
            "trueup",
            "status",
            "--watch",
            *flags,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
        )

        async def until(test):
            async with asyncio.timeout(30):
                while not test(json.loads(await process.stdout.readline())):
                    pass

        try:
            await until(lambda reading: reading["installs"])
            proxy.fail(401, times=float("inf"))
            await until(lambda reading: "error" in reading)
            proxy.clear_faults()
            await until(lambda reading: reading.get("installs"))
        finally:
            process.send_signal(signal.SIGINT)
            _, stderr = await process.communicate()
    assert (process.returncode, stderr) == (0, b"")
