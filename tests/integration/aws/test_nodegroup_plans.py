"""Drives the kind straight against the simulated EKS, through every managed field."""

import asyncio
import itertools

import msgspec
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from trueup.aws.client.caller import Caller
from trueup.aws.client.sdk import Sdk
from trueup.aws.eks.nodegroup.kind import Nodegroups
from trueup.aws.eks.nodegroup.rules import wanted
from trueup.aws.eks.nodegroup.spec import Nodegroup, NodegroupSpec
from trueup.aws.settings import AwsSettings
from trueup.kube.model.objects import Metadata
from trueup.kube.schema.openapi import fields_of
from trueup.managed.kind import read_resource
from trueup.managed.ownership.tags import Owner
from trueup.managed.planning.diff import make_plan
from trueup.managed.planning.fields import Identifies, WriteOnly
from trueup.runtime.outcomes import PermanentError

TAINT = {"key": "a", "effect": "NO_SCHEDULE"}
# For each field: a value, and one that means something else.
VALUES = {
    "nodeRole": ("arn:aws:iam::111122223333:role/a", "arn:aws:iam::111122223333:role/b"),
    "subnets": (["subnet-2", "subnet-1"], ["subnet-1"]),
    "instanceTypes": (["m5.large", "c5.large"], ["m5.large"]),
    "amiType": ("CUSTOM", "AL2023_ARM_64_STANDARD"),
    "capacityType": ("SPOT", "CAPACITY_BLOCK"),
    "diskSize": (50, 60),
    "remoteAccess": ({"ec2SshKey": "a", "sourceSecurityGroups": ["sg-1"]}, {"ec2SshKey": "b"}),
    "scalingConfig": ({"minSize": 0, "maxSize": 3}, {"minSize": 4, "maxSize": 8}),
    "labels": ({"a": "1", "b": "2"}, {"a": "2"}),
    "taints": ([TAINT, TAINT | {"key": "b"}], [TAINT | {"value": "1"}]),
    "updateConfig": ({"maxUnavailable": 2}, {"maxUnavailablePercentage": 25}),
    "version": ("1.32", "1.34"),
    "releaseVersion": ("1.32.0-20250101", "1.34.1-20260101"),
    "launchTemplate": ({"name": "a", "version": "1"}, {"name": "a", "version": "2"}),
    "tags": ({"a": "1", "b": "2"}, {"a": "2"}),
}
ALWAYS = {"clusterName": "demo"} | {name: VALUES[name][0] for name in ("nodeRole", "subnets", "version")}
SPECS = st.fixed_dictionaries({}, optional={name: st.just(pair[0]) for name, pair in VALUES.items()})


def test_every_managed_field_is_generated():
    managed = {f.name for f in fields_of(NodegroupSpec) if not any(map(f.marker, (Identifies, WriteOnly)))}
    assert managed == VALUES.keys()


async def test_the_plan_is_empty_after_an_apply_and_not_after_any_change(aws):
    aws.read_lag = aws.transition_time = 0
    demo = aws.service("eks").clusters.get("demo")
    loop, names = asyncio.get_running_loop(), ({"name": f"g{number}"} for number in itertools.count())

    def kind_of(spec):
        kind = Nodegroups(Nodegroup(metadata=Metadata(), spec=msgspec.convert(spec, NodegroupSpec)))
        kind.aws = caller
        return kind

    async def converge(spec, writes, made):
        kind = kind_of(spec)
        while True:
            seen = await read_resource(kind)
            if seen and seen.phase == "busy":
                continue
            plan = make_plan(kind.desired(seen), seen and seen.state, made, details=seen and seen.details)
            if plan.action == "none":
                return seen, plan.members
            assert (writes := writes - 1) >= 0, plan.describe()
            await (kind.update(plan, None) if seen else kind.create(plan, Owner("i", "n/o", "u"), None))

    async def examine(spec):
        demo.version = spec["version"]
        seen, made = await converge(spec, 1, {})
        demo.version = "1.34"
        await converge(msgspec.to_builtins((await kind_of(spec).export(seen)).spec), 0, {})
        changed = {}
        for name, (_, other) in VALUES.items():
            plan = make_plan(kind_of(spec | {name: other}).desired(seen), seen.state, {})
            ignored = spec.get("amiType") == "CUSTOM" and name in ("version", "releaseVersion")
            assert bool(plan.changes_to(name)) != ignored, name
            if plan.action == "update":
                changed[name] = other
        seen, _ = await converge(spec | changed, 2, made)
        assert (seen.state.labels, seen.state.tags, len(seen.state.taints)) == ({"a": "2"}, {"a": "2"}, 1)

    @settings(max_examples=8, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(SPECS)
    def holds(spec):
        asyncio.run_coroutine_threadsafe(examine(ALWAYS | spec | next(names)), loop).result()

    async with Sdk(10) as sdk:
        caller = Caller(sdk, AwsSettings(aws_calls_per_second=10_000))
        await asyncio.to_thread(holds)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"scalingConfig": {"minSize": 3, "maxSize": 2}}, "minSize <= desiredSize <= maxSize"),
        ({"updateConfig": {"maxUnavailable": 1, "maxUnavailablePercentage": 5}}, "Remove one"),
        ({"taints": [TAINT, TAINT]}, "a:NO_SCHEDULE twice"),
    ],
)
def test_a_contradictory_spec_is_refused(fields, cause):
    with pytest.raises(PermanentError, match=cause):
        wanted(msgspec.convert(ALWAYS | {"name": "a"} | fields, NodegroupSpec), None, autoscaled=False)
