"""Runs the operator with generated kinds, and makes their objects."""

import contextlib

from support.aws_operator import aws_operator, count_calls, operator_writes
from support.cluster import eventually

from trueup.aws.cloudcontrol.generate import generated_kinds
from trueup.kube.errors import AlreadyExists, Invalid, NotFound
from trueup.kube.schema.crd import crd

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
TRUST = {"Statement": [{"Effect": "Allow", "Action": ["sts:AssumeRole"], "Principal": {"AWS": ["4" * 12]}}]}
_installed = set()


def kind_of(type_name):
    (kind,) = generated_kinds([f"AWS::{type_name}"])
    return kind.resource


Queue, Topic, Subscription = map(kind_of, ("SQS::Queue", "SNS::Topic", "SNS::Subscription"))
Role, ManagedPolicy = kind_of("IAM::Role"), kind_of("IAM::ManagedPolicy")


def type_of(resource):
    return resource.api.refine_schema.args[0].name


async def install(cluster, *resources):
    new = [each for each in resources if (cluster.kubeconfig, each) not in _installed]
    for resource in new:
        with contextlib.suppress(AlreadyExists):
            await cluster.send("POST", CRDS, crd(resource))
    for resource in new:

        async def is_served(api=resource.api):
            with contextlib.suppress(NotFound):
                return any(
                    r["name"] == api.plural for r in (await cluster.send("GET", api.root))["resources"]
                )

        await eventually(is_served)
        _installed.add((cluster.kubeconfig, resource))


@contextlib.asynccontextmanager
async def serving(cluster, *resources, controllers=(), **overrides):
    """Only these generated kinds, and the hand-written `controllers`."""
    await install(cluster, *resources)
    types = tuple(map(type_of, resources))
    names = [kind.controller for kind in generated_kinds(types)]
    async with aws_operator(cluster, *controllers, *names, aws_types=types, **overrides) as running:
        yield running


async def declare(cluster, resource, name, *, spec=None, annotations=None, namespace=None, **properties):
    spec = {"properties": properties} | (spec or {})
    return await cluster.create(resource, name, spec, annotations=annotations, namespace=namespace)


async def edit(cluster, resource, name, **properties):
    return await cluster.patch(resource, name, {"spec": {"properties": properties}})


async def make_unreadable(cluster, resource, name):
    """As a newer release's field might. It loosens the CRD for good, so the kind must be the test's own."""
    field = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/export"
    patch = [{"op": "replace", "path": field, "value": {"type": "integer"}}]
    await cluster.send("PATCH", f"{CRDS}/{resource.api.qualified}", patch, "application/json-patch+json")

    async def is_taken():
        with contextlib.suppress(Invalid):
            return await cluster.patch(resource, name, {"spec": {"export": 7}})

    await eventually(is_taken)


def writes(aws):
    """Such as `Create Queue`."""
    return [
        f"{call.operation.removesuffix('Resource')} {call.params['TypeName'].rpartition(':')[2]}"
        if call.service == "cloudcontrol"
        else call.operation
        for call in operator_writes(aws)
    ]


async def another_pass(cluster, aws, resource, name):
    """Returns once the object has been compared again from start to end."""
    for poke in range(2):
        before = count_calls(aws, "GetResource")
        await cluster.annotate(resource, name, {"poke": f"{before}-{poke}"})
        await eventually(lambda before=before: count_calls(aws, "GetResource") > before)
