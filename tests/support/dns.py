"""Declares DNS sources, and reads the simulated zone."""

import contextlib
import json
from pathlib import Path

import yaml
from support.aws_operator import aws_operator, kubectl, operator_writes
from support.cluster import eventually

from trueup.dns.sources.gateway import Gateway, HTTPRoute
from trueup.guards.holds import Hold
from trueup.kube.client.client import Client
from trueup.kube.model.objects import Resource
from trueup.operations.decisions.approve import answer_hold
from trueup.sandbox import dns_crds

ANNOTATION = "external-dns.alpha.kubernetes.io/"
_installed = set()


class Service(Resource, group="", version="v1", foreign=True):
    pass


class Ingress(Resource, group="networking.k8s.io", version="v1", plural="ingresses", foreign=True):
    pass


class DNSEndpoint(Resource, group="externaldns.k8s.io", version="v1alpha1", foreign=True):
    pass


def install_dns_crds(control_plane):
    if control_plane not in _installed:
        control_plane.apply(*dns_crds.manifests())
        _installed.add(control_plane)


@contextlib.asynccontextmanager
async def dns_operator(cluster, **overrides):
    quick = {
        "sources": ("service", "ingress", "crd"),
        "domain_filters": ("example.com",),
        "dns_batch_window": 0.02,
        "route53_calls_per_second": 1000,
        "route53_changes_per_second": 100_000,
    }
    async with aws_operator(cluster, "dns", **quick | overrides) as running:
        yield running


def annotations(**values):
    return {ANNOTATION + key.replace("_", "-"): value for key, value in values.items()}


async def service(cluster, name, target="192.0.2.10", namespace=None, **more):
    desired = annotations(**{"hostname": f"{name}.example.com", "target": target} | more)
    spec = {"type": "ExternalName", "externalName": "unused.example.net"}
    return await cluster.create(Service, name, spec, annotations=desired, namespace=namespace)


async def ingress(cluster, name, address, namespace=None, **more):
    spec = {"rules": [{"host": f"{name}.example.com"}]}
    await cluster.create(Ingress, name, spec, annotations=annotations(**more), namespace=namespace)
    await set_address(cluster, name, address, namespace)


async def set_address(cluster, name, address, namespace=None):
    entries = None if address is None else [{"ip" if address[0].isdecimal() else "hostname": address}]
    await cluster.patch(
        Ingress, name, {"status": {"loadBalancer": {"ingress": entries}}}, namespace, status=True
    )


def endpoint(name, type="A", *targets, **more):
    return {"dnsName": name, "recordType": type, "targets": list(targets or ["192.0.2.10"]), **more}


async def endpoints(cluster, name, *wanted):
    return await cluster.create(DNSEndpoint, name, {"endpoints": list(wanted)})


async def apply_case(cluster, name, namespace=None):
    """Applies a file of tests/cases/faults, with any statuses, and gives the kinds of its objects."""
    kinds, text = [], (Path(__file__).parents[1] / "cases" / "faults" / f"{name}.yaml").read_text()
    for manifest in yaml.safe_load_all(text):
        kinds.append({"Ingress": Ingress, "Gateway": Gateway, "HTTPRoute": HTTPRoute}[manifest["kind"]])
        home = manifest["metadata"]["namespace"] = namespace or cluster.namespace
        await kubectl(cluster, "apply", "-n", home, "-f", "-", input=json.dumps(manifest))
        if status := manifest.get("status"):
            await cluster.patch(
                kinds[-1], manifest["metadata"]["name"], {"status": status}, home, status=True
            )
    return kinds


async def the_hold(cluster, listing=None):
    async def found():
        return [hold for hold in await cluster.list(Hold) if listing in (None, len(hold["spec"]["plan"]))]

    return (await eventually(found))[0]


async def no_hold(cluster):
    async def withdrawn():
        return not await cluster.list(Hold)

    await eventually(withdrawn)


async def settle(cluster, hold, approve):
    await answer_hold(
        Client(cluster.transport), hold["metadata"]["name"], cluster.namespace, "", approve=approve
    )


def record(name, type="A", *values, ttl=300):
    listed = [{"Value": value} for value in values or ["192.0.2.10"]]
    return {"Name": name, "Type": type, "TTL": ttl, "ResourceRecords": listed}


def marker(name, resource=None, owner="test"):
    labels = f"heritage=external-dns,external-dns/owner={owner}"
    return record(name, "TXT", f'"{labels}' + (f',external-dns/resource={resource}"' if resource else '"'))


def find(aws, name, type="A", zone_id=None):
    listed = aws.service("route53").records(zone_id)
    return next((found for found in listed if (found["Name"], found["Type"]) == (f"{name}.", type)), None)


def values(aws, name, type="A", zone_id=None):
    return [entry["Value"] for entry in (find(aws, name, type, zone_id) or {}).get("ResourceRecords", [])]


def batches(aws):
    """The operator's accepted batches, each as (action, name, type)."""
    return [
        [
            (
                change["Action"],
                change["ResourceRecordSet"]["Name"].rstrip("."),
                change["ResourceRecordSet"]["Type"],
            )
            for change in call.params["ChangeBatch"]["Changes"]
        ]
        for call in operator_writes(aws)
        if not call.error
    ]


async def told(cluster, name, reason, namespace=None):
    """Waits for the object's Event, and gives its message."""
    return (await eventually(lambda: cluster.events(reason, about=name, namespace=namespace)))[-1]["message"]


async def relistings(aws, count=2):
    """Waits for whole further passes. The operator needs a short `resync`."""

    def listed():
        return sum(
            c.operation == "ListResourceRecordSets" and "StartRecordName" not in c.params for c in aws.calls
        )

    target = listed() + count + 1
    await eventually(lambda: listed() >= target)
