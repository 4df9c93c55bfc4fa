"""What `trueup status` and the conditions tell someone on call, and that their commands work as printed."""

import asyncio
import json
import re

import pytest
from support.access_entries import declare
from support.aws_operator import aws_operator, count_calls, further_passes, written
from support.clocks import StoppedClock
from support.cluster import condition, eventually, record_reasons
from support.commands import command, within
from support.databases import declare_ready
from support.dns import dns_operator, record, service, told
from support.suggested import run_as_printed

from trueup.aws.client.caller import Caller
from trueup.aws.eks.access_entry import AccessEntry
from trueup.aws.rds.spec import DBInstance
from trueup.aws.s3.spec import Bucket
from trueup.ext import Client


async def overview_with(cluster, section, count=1):
    """The entries of the test's own namespace, once there are that many."""

    async def probe():
        overview = json.loads((await command("status", *within(cluster), "-o", "json")).stdout)
        own = [each for each in overview[section] if each["namespace"] == cluster.namespace]
        return [own] if len(own) == count else None

    return (await eventually(probe))[0]


async def test_stalled_stays_true_through_retries_and_outages(cluster, aws, monkeypatch):
    saved, patch = [], Client.patch

    async def recording(self, obj, body, *, status=False):
        saved.append(stored := await patch(self, obj, body, status=status))
        return stored

    monkeypatch.setattr(Client, "patch", recording)
    aws.inject("eks", "CreateAccessEntry", "AccessDeniedException")
    async with aws_operator(cluster, "accessentry", stalled_retry_first=0.05, stalled_retry_longest=0.1):
        await declare(cluster)
        await cluster.reason(AccessEntry, "entry", "AccessDenied")
        first = condition(await cluster.get(AccessEntry, "entry"), "Stalled")
        saved.clear()
        await eventually(lambda: count_calls(aws, "CreateAccessEntry") > 4)
        aws.inject("eks", "DescribeAccessEntry", "ServerException")
        await cluster.until(AccessEntry, "entry", lambda obj: "ServerException" in condition(obj)["message"])
        shown = [obj.status.condition("Stalled") for obj in saved if isinstance(obj, AccessEntry)]
        aws.clear_faults()
        await cluster.ready(AccessEntry, "entry")
    assert {each and (each.reason, each.last_transition_time) for each in shown} == {
        ("AccessDenied", first["lastTransitionTime"])
    }


async def test_one_denial_is_printed_once(cluster, aws):
    async with aws_operator(
        cluster, "bucket", namespaces=(cluster.namespace,), check_interval=0.1, on_fatal="stay"
    ):
        for name in "abc":
            await cluster.create(Bucket, name, {"name": f"example-com-{name}"})
            await cluster.ready(Bucket, name)
        aws.inject("s3", "ListBuckets", "AccessDenied")

        async def unhealthy():
            text = (await command("status", *within(cluster))).stdout
            return "Unhealthy" in text and text

        assert (await eventually(unhealthy)).count("is denied s3:ListAllMyBuckets") == 1


async def test_a_refused_dns_claim_is_listed_until_it_is_settled(cluster, aws):
    route53 = aws.service("route53")
    route53.put(record("shop.example.com"))
    async with dns_operator(cluster, resync=0.5):
        await service(cluster, "shop")
        await told(cluster, "shop", "NotOwned")
        (claim,) = await overview_with(cluster, "refusedClaims")
        assert (claim["kind"], claim["name"], claim["reason"]) == ("Service", "shop", "NotOwned")
        shown = await command("status", *within(cluster))
        assert (shown.status, "Refused DNS claims" in shown.stdout) == (1, True)
        assert await run_as_printed(claim["command"]) == 0
        route53.remove("shop.example.com", "A")
        await overview_with(cluster, "refusedClaims", 0)


async def test_the_commands_of_status_work_as_printed(cluster, aws):
    """KUBECONFIG names no cluster, so each must carry the flag that `status` was given."""
    aws.read_lag, window = 0, {"trueup.dev/recovery-window": "24h"}
    flags = {"namespaces": (cluster.namespace,), "settle_time": 0.05, "report_interval": 0.1}
    async with aws_operator(cluster, "accessentry", "bucket", **flags):
        await declare(cluster)
        for name in ("kept", "ended"):
            await cluster.create(Bucket, name, {"name": f"example-com-{name}"}, annotations=window)
            await cluster.ready(Bucket, name)
            await cluster.delete(Bucket, name)
            await cluster.gone(Bucket, name)
        pending = {each["name"]: each for each in await overview_with(cluster, "pendingDeletions", 2)}
        assert await run_as_printed(pending["kept"]["command"]) == 0
        assert await run_as_printed(pending["ended"]["deleteNow"]) == 0
        await overview_with(cluster, "pendingDeletions", 0)
        assert [call.params["Bucket"] for call in aws.writes() if call.operation == "DeleteBucket"] == [
            "example-com-ended"
        ]

        await cluster.patch(AccessEntry, "entry", {"spec": {"type": "EC2"}})
        (stalled,) = await overview_with(cluster, "stalled")
        assert await run_as_printed(stalled["command"]) == 0
        text = (await command("status", *within(cluster))).stdout
        assert text.count("creates it again") == 1
        reject, approve = (re.search(rf"trueup {verb} .*", text)[0] for verb in ("reject", "approve"))
        assert await run_as_printed(reject) == 0
        await overview_with(cluster, "holds", 0)
        assert "DeleteAccessEntry" not in written(aws)
        assert await run_as_printed(approve) == 0
        await cluster.ready(AccessEntry, "entry")

        await cluster.patch(
            AccessEntry, "entry", {"metadata": {"annotations": {"trueup.dev/paused": "true"}}}
        )
        assert await run_as_printed((await overview_with(cluster, "paused"))[0]["command"]) == 0
        await cluster.ready(AccessEntry, "entry")

    async with aws_operator(cluster, "accessentry", deletion_delay=600.0, **flags):
        await cluster.delete(AccessEntry, "entry")
        await cluster.reason(AccessEntry, "entry", "DeletionDelayed")
        assert await run_as_printed((await overview_with(cluster, "pendingDeletions"))[0]["command"]) == 0
        await cluster.gone(AccessEntry, "entry")
    assert written(aws).count("DeleteAccessEntry") == 1

    async with aws_operator(cluster, "bucket", **flags):
        await cluster.create(Bucket, "stranded", {"name": "example-com-stranded"})
        await cluster.ready(Bucket, "stranded")
    await cluster.delete(Bucket, "stranded")
    assert await run_as_printed((await overview_with(cluster, "stranded"))[0]["command"]) == 0
    await cluster.gone(Bucket, "stranded")
    assert await run_as_printed((await overview_with(cluster, "installs"))[0]["command"]) == 0
    await overview_with(cluster, "installs", 0)


async def test_the_commands_of_conditions_work_as_printed(cluster, aws):
    aws.read_lag, aws.transition_time = 0, 0.02
    async with aws_operator(cluster, "accessentry", "dbinstance", settle_time=0.05, stalled_retry_first=0.1):
        await declare(cluster)
        await cluster.ready(AccessEntry, "entry")
        await cluster.patch(AccessEntry, "entry", {"spec": {"type": "EC2"}})
        message = await cluster.reason(AccessEntry, "entry", "ReplacementNeeded")
        for verb in ("reject", "approve"):
            assert (
                await run_as_printed(
                    re.search(rf"trueup {verb} \S+ -n [\w-]+", message)[0], cluster.kubeconfig
                )
                == 0
            )
        await cluster.ready(AccessEntry, "entry")

        await declare_ready(cluster, deletionProtection=True)
        await cluster.delete(DBInstance, "orders")
        message = await cluster.reason(DBInstance, "orders", "DeletionProtected")
        await run_as_printed(re.search(r"aws rds [^.]+", message)[0])
        await cluster.gone(DBInstance, "orders")


@pytest.mark.parametrize("operation", ["CreateBucket", "PutBucketVersioning"])
async def test_a_write_that_keeps_failing_never_looks_like_progress(cluster, aws, monkeypatch, operation):
    aws.read_lag = 0
    aws.inject("s3", operation, "InternalError")
    async with aws_operator(cluster, "bucket", settle_time=0.3, report_interval=0.3):
        await cluster.create(Bucket, "logs", {"name": "example-logs", "versioning": {"status": "Enabled"}})
        await cluster.reason(Bucket, "logs", "AwsUnavailable")
        saved = record_reasons(monkeypatch)
        failed = count_calls(aws, operation)
        await eventually(lambda: count_calls(aws, operation) > 3 * failed)
        assert set(saved) == {"AwsUnavailable"}
        assert (await overview_with(cluster, "drifting"))[0]["reason"] == "AwsUnavailable"
        aws.clear_faults()
        assert "failure" not in (await cluster.ready(Bucket, "logs"))["status"].get("history", {})


@pytest.mark.parametrize("before", ["a restart during the call", "a denial", "a pause"])
async def test_a_failed_create_shows_whatever_came_before(cluster, aws, monkeypatch, before):
    call, is_sent = Caller.call, asyncio.Event()

    async def hanging_once(self, service, operation, /, **params):
        if operation == "CreateBucket" and not is_sent.is_set():
            is_sent.set()
            await asyncio.Event().wait()
        return await call(self, service, operation, **params)

    aws.read_lag = 0
    aws.inject("s3", "CreateBucket", "AccessDenied" if before == "a denial" else "InternalError")
    if before == "a restart during the call":
        monkeypatch.setattr(Caller, "call", hanging_once)
    time = StoppedClock()
    async with aws_operator(cluster, "bucket", clock=time.clock):
        await cluster.create(Bucket, "logs", {"name": "example-logs"})
        if before == "a restart during the call":
            await is_sent.wait()
            time.advance(60)
        elif before == "a denial":
            await cluster.reason(Bucket, "logs", "AccessDenied")
        else:
            await cluster.reason(Bucket, "logs", "AwsUnavailable")
            await cluster.annotate(Bucket, "logs", {"trueup.dev/paused": "true"})
            await cluster.reason(Bucket, "logs", "Paused")
    await cluster.annotate(Bucket, "logs", {"trueup.dev/paused": None})
    aws.clear_faults()
    aws.inject("s3", "CreateBucket", "InternalError")
    async with aws_operator(cluster, "bucket", clock=time.clock, report_interval=0.3):
        await further_passes(aws, "HeadBucket", 3)
        assert condition(await cluster.get(Bucket, "logs"))["reason"] == "AwsUnavailable"
        assert (await overview_with(cluster, "drifting"))[0]["reason"] == "AwsUnavailable"
