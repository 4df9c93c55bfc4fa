"""Runs the AWS operator in the test's own event loop, and reaches AWS behind its back."""

import asyncio
import contextlib
import contextvars
import dataclasses
import functools
import json
import os
from unittest import mock

import msgspec
from aiobotocore.config import AioConfig
from aiobotocore.session import AioSession
from botocore import xform_name
from support.cluster import eventually

from trueup import binaries
from trueup.aws import iam
from trueup.aws.client.actions import iam_action, is_write
from trueup.aws.client.caller import Caller
from trueup.aws.operator import build_operator
from trueup.aws.settings import SETTINGS_CLASSES
from trueup.kube.client.client import Client
from trueup.managed.lifecycle import reconcile, writer
from trueup.operations.decisions.approve import answer_hold
from trueup.runtime.leadership.fence import FENCE

# The settle time must stay above the simulated AWS's read lag.
# At each poll, an operator that watches only some namespaces asks the API server for them.
_QUICK = {
    "deletion_delay": 0.0,
    "settle_time": 0.6,
    "poll_interval": 0.25,
    "aws_calls_per_second": 1000,
    "cluster_name": "demo",
}
_installed = set()
_IS_DECIDED = contextvars.ContextVar("is_decided", default=False)


async def kubectl(cluster, *arguments, input=""):
    """Runs kubectl in the test's namespace and returns its output. It must succeed."""
    pipe = asyncio.subprocess.PIPE
    command = (binaries.find("kubectl"), "--kubeconfig", cluster.kubeconfig, "-n", cluster.namespace)
    process = await asyncio.create_subprocess_exec(*command, *arguments, stdin=pipe, stdout=pipe, stderr=pipe)
    stdout, stderr = await process.communicate(input.encode())
    assert process.returncode == 0, stderr.decode()
    return stdout.decode()


async def install_crds(cluster):
    """Applies what `trueup crds` prints, once for each control plane."""
    if cluster.kubeconfig in _installed:
        return
    manifests = build_operator().manifests()
    listing = "\n".join(map(json.dumps, manifests))
    await kubectl(cluster, "apply", "--server-side", "--force-conflicts", "-f", "-", input=listing)

    # `kubectl wait` fails outright on a CRD whose conditions are still null.
    async def established():
        crds = (await cluster.send("GET", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"))["items"]
        ours = {manifest["metadata"]["name"] for manifest in manifests}
        return all(
            any(
                c["type"] == "Established" and c["status"] == "True"
                for c in crd["status"].get("conditions") or ()
            )
            for crd in crds
            if crd["metadata"]["name"] in ours
        )

    await eventually(established)
    _installed.add(cluster.kubeconfig)


async def approve_hold(cluster, kind, name):
    """Approves the Hold that this object waits for."""
    hold = (await cluster.get(kind, name))["status"]["hold"]
    await answer_hold(Client(cluster.transport), hold, cluster.namespace, "", approve=True)


def aws_settings(cluster, *controllers, **overrides):
    """One object of each settings class, with short waits. An override goes to the class that has it."""
    values, settings = _QUICK | overrides, []
    for settings_class in SETTINGS_CLASSES:
        names = {field.name for field in dataclasses.fields(settings_class)} & values.keys()
        settings.append(settings_class(**{name: values.pop(name) for name in names}))
    return (cluster.settings(controllers=controllers, **values), *settings)


@contextlib.asynccontextmanager
async def aws_operator(cluster, *controllers, clock=None, **overrides):
    """Runs these controllers until the block ends. Pass a short `resync` to have drift noticed."""
    await install_crds(cluster)
    settings = aws_settings(cluster, *controllers, **overrides)
    with within_iam_policy(controllers), only_decided_writes(), only_pure_decisions():
        async with build_operator(*settings).running(*settings, *filter(None, [clock])) as running:
            yield running


@contextlib.contextmanager
def within_iam_policy(controllers):
    """Fails if an operator in this process makes a call that `trueup iam-policy` would not allow."""
    made, call = set(), Caller.call

    async def recording(self, service, operation, /, **params):
        # Only an operator has a fence. GetCallerIdentity needs no right, and AssumeRole is the Accounts'.
        if FENCE.get() is not None and service != "sts":
            made.add(iam_action(service, operation))
        return await call(self, service, operation, **params)

    with mock.patch.object(Caller, "call", recording):
        yield
    statements = iam.iam_policy(controllers)["Statement"]
    lacking = made - {action for statement in statements for action in statement["Action"]}
    assert not lacking, f"the IAM policy lacks {sorted(lacking)}"


@contextlib.contextmanager
def only_decided_writes():
    """Fails if a kind's hook writes to AWS, and `decide` and the loop breaker have not allowed that."""
    stray, call, send = set(), Caller.call, writer._send

    async def allowing(*args):
        token = _IS_DECIDED.set(True)
        try:
            return await send(*args)
        finally:
            _IS_DECIDED.reset(token)

    async def recording(self, service, operation, /, **params):
        # DNS has a writer of its own.
        is_a_kinds = FENCE.get() is not None and service not in ("sts", "route53")
        if is_a_kinds and is_write(operation) and not _IS_DECIDED.get():
            stray.add(operation)
        return await call(self, service, operation, **params)

    with mock.patch.object(Caller, "call", recording), mock.patch.object(writer, "_send", allowing):
        yield
    assert not stray, f"a hook wrote by itself: {sorted(stray)}"


@contextlib.contextmanager
def only_pure_decisions():
    """Fails if a hook that `decide` calls changes its object. A plan would then differ from the operator."""
    impure, decide = set(), reconcile.decide

    def watching(facts):
        before = msgspec.json.encode(facts.kind.obj)
        decision = decide(facts)
        if msgspec.json.encode(facts.kind.obj) != before:
            impure.add(facts.name)
        return decision

    with mock.patch.object(reconcile, "decide", watching):
        yield
    assert not impure, f"a decision changed the object of {sorted(impure)}"


@functools.cache
def _session():
    return AioSession()


async def sdk_call(service, operation, /, **params):
    """One call by someone other than the operator. It shows in the call log like any other."""
    async with _session().create_client(
        service,
        endpoint_url=os.environ["AWS_ENDPOINT_URL"],
        region_name=os.environ["AWS_REGION"],
        aws_access_key_id="someone-else",
        aws_secret_access_key="testing",
        config=AioConfig(retries={"total_max_attempts": 1}),
    ) as client:
        return await getattr(client, xform_name(operation))(**params)


def operator_writes(aws):
    """The writes in the call log, without those of `sdk_call`."""
    return [call for call in aws.writes() if call.access_key != "someone-else"]


def written(aws):
    """The operations of `operator_writes`."""
    return [call.operation for call in operator_writes(aws)]


def count_calls(aws, operation):
    return sum(call.operation == operation for call in aws.calls)


async def further_passes(aws, read, count, timeout=60):
    """Waits for `count` whole passes over one object, each of which calls the operation `read` once."""
    target = count_calls(aws, read) + count + 1
    await eventually(lambda: count_calls(aws, read) >= target, timeout)
