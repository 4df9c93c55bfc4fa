"""The AWS operator's scenarios, against the simulated AWS."""

import asyncio
import collections
import math
import subprocess
import time

from bench.rig import TRUEUP, fresh_rig, percentile
from trueup.aws.cloudcontrol.schema import catalog
from trueup.aws.operator import build_operator
from trueup.aws.settings import AwsSettings
from trueup.sandbox import dns_crds
from trueup.sandbox.aws import SimulatedAws

_ENDPOINTS = "/apis/externaldns.k8s.io/v1alpha1/namespaces/default/dnsendpoints"
_ENTRIES = "/apis/aws.trueup.dev/v1alpha1/namespaces/default/accessentries"
_CHANGE = "ChangeResourceRecordSets"


def _operator(*flags):
    return lambda address: [*TRUEUP, "run", f"--http-address={address}", "--owner-id=bench", *flags]


# At Route 53's own 100 changes a second, the scenarios would measure only that wait.
_DNS = _operator(
    "--controllers=dns", "--source=crd", "--domain-filter=example.com", "--route53-changes-per-second=2000"
)


def _spec(number, type="A", target="192.0.2.1"):
    return {"endpoints": [{"dnsName": f"h{number}.example.com", "recordType": type, "targets": [target]}]}


def _endpoint(number, *record):
    kind = {"apiVersion": "externaldns.k8s.io/v1alpha1", "kind": "DNSEndpoint"}
    return _ENDPOINTS, kind | {"metadata": {"name": f"h{number}"}, "spec": _spec(number, *record)}


def _accepted(aws):
    calls = (call for call in aws.calls if call.operation == _CHANGE and not call.error)
    return [change["ResourceRecordSet"] for call in calls for change in call.params["ChangeBatch"]["Changes"]]


async def dns():
    """The small zone shows whether an edit's cost grows with the zone."""
    small = await _zone_of(500)
    return await _zone_of(10_000) | {"small_edit_cpu_ms": small["edit_cpu_ms"]}


async def _zone_of(count):
    async with (
        fresh_rig([*build_operator().manifests(), *dns_crds.manifests()]) as rig,
        SimulatedAws() as aws,
    ):
        aws.service("route53").record_quota = 3 * count
        await rig.create_all(map(_endpoint, range(count)))
        process = rig.start(_DNS, **aws.env)
        await process.until(lambda: len(_accepted(aws)) >= 2 * count, every=0.5)
        values = [entry["Value"] for record in _accepted(aws) for entry in record["ResourceRecords"]]
        result = {
            "wall": time.monotonic() - process.started,
            "batches": len(aws.writes("route53")),
            "fewest": math.ceil(max(len(values) / 1000, sum(map(len, values)) / 32_000)),
        }
        await process.quiet()
        waits, before = [], process.cpu_seconds
        aws.calls.clear()
        for number in range(50):
            began = time.monotonic()
            await rig.send("PATCH", f"{_ENDPOINTS}/h{number}", {"spec": _spec(number, "A", "192.0.2.2")})
            await process.until(lambda sent=number: len(aws.writes("route53")) > sent, every=0.005)
            waits.append((time.monotonic() - began) * 1000)
            await asyncio.sleep(0.1)
        calls = sum(call.service == "route53" for call in aws.calls)
        cpu = (process.cpu_seconds - before) * 1000 / len(waits)
        return result | {"edit_ms": max(waits), "edit_calls": calls / len(waits), "edit_cpu_ms": cpu}


async def headless():
    return {"small": await _slice_edit_cpu_ms(100), "large": await _slice_edit_cpu_ms(1000)}


async def _slice_edit_cpu_ms(count, edits=100):
    """All the Services are in one namespace."""
    services, slices = (
        "/api/v1/namespaces/default/services",
        "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices",
    )

    def service(name):
        annotations = {"external-dns.alpha.kubernetes.io/hostname": f"{name}.example.com"}
        return services, {
            "metadata": {"name": name, "annotations": annotations},
            "spec": {"clusterIP": "None"},
        }

    def endpoint_slice(name):
        metadata = {"name": name, "labels": {"kubernetes.io/service-name": name}}
        return slices, {
            "metadata": metadata,
            "addressType": "IPv4",
            "endpoints": [{"addresses": ["10.0.0.1"]}],
        }

    async with fresh_rig(build_operator().manifests()) as rig, SimulatedAws() as aws:
        await rig.create_all(make(f"s{n}") for n in range(count) for make in (service, endpoint_slice))
        flags = ("--source=service", "--route53-changes-per-second=2000", "--route53-calls-per-second=100")
        process = rig.start(_operator("--controllers=dns", "--domain-filter=example.com", *flags), **aws.env)
        await process.until(lambda: len(_accepted(aws)) >= 2 * count, every=0.5)
        await process.quiet()
        aws.calls.clear()
        before = process.cpu_seconds
        for number in range(edits):
            await rig.send("PATCH", f"{slices}/s{number}", {"endpoints": [{"addresses": ["10.0.0.2"]}]})
            await process.until(lambda sent=number: len(aws.writes("route53")) > sent)
        return (process.cpu_seconds - before) * 1000 / edits


async def held():
    return {"small": await _held_cpu_ms(100), "large": await _held_cpu_ms(1000)}


async def _held_cpu_ms(count):
    """From the deletion of all the access entries until each says that it waits in the Hold."""
    async with fresh_rig(build_operator().manifests()) as rig, SimulatedAws(read_lag=0) as aws:
        process = rig.start(_operator("--aws-calls-per-second=2000"), **aws.env)
        await _access_entries(rig, aws, process, count)
        await process.quiet()
        before = process.cpu_seconds
        await rig.transport.request("DELETE", _ENTRIES)
        await process.until(lambda: _all_have(rig, "MassDeletion", 2 * count), every=2)
        await process.quiet()
        return (process.cpu_seconds - before) * 1000 / count


async def _all_have(rig, reason, count):
    return (await rig.transport.request("GET", _ENTRIES)).count(f'"reason":"{reason}"'.encode()) >= count


async def _access_entries(rig, aws, process, count):
    kind = {"apiVersion": "aws.trueup.dev/v1alpha1", "kind": "AccessEntry"}
    specs = (
        {"clusterName": "demo", "principalARN": f"arn:aws:iam::111122223333:role/r{n}"} for n in range(count)
    )
    await rig.create_all(
        (_ENTRIES, kind | {"metadata": {"name": f"r{n}"}, "spec": s}) for n, s in enumerate(specs)
    )
    await process.until(lambda: len(aws.writes()) >= count, every=0.5)
    await process.until(lambda: _all_have(rig, "InSync", count), every=2)


async def denied(count=1000):
    async with (
        fresh_rig([*build_operator().manifests(), *dns_crds.manifests()]) as rig,
        SimulatedAws() as aws,
    ):
        aws.service("route53").allow_only(types=["A", "CNAME", "TXT"])
        await rig.create_all([*map(_endpoint, range(1, count)), _endpoint(0, "MX", "10 mail.example.com")])
        process = rig.start(_DNS, **aws.env)
        await process.until(lambda: len(_accepted(aws)) >= 2 * (count - 1))
        return {"calls": sum(call.service == "route53" for call in aws.calls)}


async def idle(count=2000, resync=30):
    """The resync is shortened, and the call budget raised to match."""
    async with fresh_rig(build_operator().manifests()) as rig, SimulatedAws(read_lag=0) as aws:
        process = rig.start(_operator(f"--resync={resync}s", "--aws-calls-per-second=2000"), **aws.env)
        await _access_entries(rig, aws, process, count)
        # The polling above holds up the operator, which then has a backlog to work off.
        await asyncio.sleep(resync / 2)
        before = await rig.writes_to("accessentries")
        aws.calls.clear()
        began = asyncio.get_running_loop().time()
        await asyncio.sleep(resync)
        reads = [call.time for call in aws.calls if call.operation == "DescribeAccessEntry"]
        tenths = collections.Counter(min(9, int((moment - began) * 10 / resync)) for moment in reads)
        return {
            "writes": len(aws.writes()) + await rig.writes_to("accessentries") - before,
            "busiest_tenth": max(tenths.values()) * 100 / len(reads),
            "mib": process.peak_mib,
        }


async def types(count=100):
    """The types are spread evenly over the alphabet, so that no service's style of schema prevails."""
    usable = [each.name for each in catalog.types_matching(["AWS::*"])]
    names = tuple(usable[:: len(usable) // count][:count])
    manifests = build_operator(AwsSettings(aws_types=names)).manifests()
    async with fresh_rig(manifests) as rig, SimulatedAws() as aws:
        starts = []
        for _ in range(3):
            process = rig.start(_operator(*(f"--aws-type={name}" for name in names)), **aws.env)
            start = {"ready": await process.ready(), "cpu": process.cpu_seconds}
            await process.quiet()
            starts.append(start | {"idle_percent": await process.cpu_percent(10), "mib": process.peak_mib})
            await process.stop()
        return {key: percentile([start[key] for start in starts], 0.5) for key in starts[0]}


async def command():
    def seconds():
        began = time.monotonic()
        subprocess.run([*TRUEUP, "--help"], check=True, capture_output=True)
        return time.monotonic() - began

    return {"help": percentile([seconds() for _ in range(9)], 0.5)}
