"""`trueup adopt` exports what a person chose of an EKS resource, and nothing that EKS filled in."""

import msgspec
import pytest

from trueup import Metadata, Observation
from trueup.aws.eks.access_entry import AccessEntries, AccessEntry, AccessEntrySpec
from trueup.aws.eks.nodegroup.rules import chosen, template_problem
from trueup.aws.eks.nodegroup.spec import NodegroupSpec
from trueup.ext import to_plain

GROUP = {"clusterName": "demo", "name": "web"}
ROLE = "arn:aws:iam::111122223333:role/team/ci"
USER = "arn:aws:iam::111122223333:user/ci"


def group(**fields):
    return msgspec.convert(GROUP | fields, NodegroupSpec)


@pytest.mark.parametrize(
    ("reported", "exported"),
    [
        ({"version": "1.33", "releaseVersion": "1.33.0-20251209"}, {"version": "1.33"}),
        ({"amiType": "CUSTOM", "version": "1.33", "releaseVersion": "ami-1"}, {"amiType": "CUSTOM"}),
        ({"scalingConfig": {"minSize": 0, "desiredSize": 4}}, {"scalingConfig": {"minSize": 0}}),
        ({"updateConfig": {"maxUnavailable": 1}, "labels": {}, "taints": [], "tags": {}}, {}),
        ({"updateConfig": {"maxUnavailable": 2}}, {"updateConfig": {"maxUnavailable": 2}}),
        (
            {"launchTemplate": {"id": "lt-1", "name": "a", "version": "3"}},
            {"launchTemplate": {"id": "lt-1", "version": "3"}},
        ),
    ],
)
def test_a_node_group(reported, exported):
    assert to_plain(chosen(group(**reported))) == GROUP | exported


@pytest.mark.parametrize(
    ("template", "is_refused"),
    [({"id": "lt-1", "name": "b"}, True), ({"id": "lt-2", "name": "b"}, False), ({"name": "b"}, False)],
)
def test_an_earlier_export_with_both_names_of_a_template(template, is_refused):
    old = group(launchTemplate={"id": "lt-1", "name": "a"})
    assert bool(template_problem(group(launchTemplate=template), old)) == is_refused


@pytest.mark.parametrize(
    ("principal", "reported", "exported"),
    [
        (
            ROLE,
            {"type": "STANDARD", "username": "arn:aws:sts::111122223333:assumed-role/ci/{{SessionName}}"},
            {},
        ),
        (USER, {"type": "STANDARD", "username": USER}, {}),
        (ROLE, {"username": "ci", "accessPolicies": []}, {"username": "ci", "accessPolicies": []}),
        (ROLE, {"type": "EC2_LINUX", "accessPolicies": [], "tags": {}}, {"type": "EC2_LINUX"}),
    ],
)
async def test_an_access_entry(principal, reported, exported):
    names = {"clusterName": "demo", "principalARN": principal}
    state = msgspec.convert(names | reported, AccessEntrySpec)
    kind = AccessEntries(AccessEntry(metadata=Metadata(), spec=state))
    assert to_plain((await kind.export(Observation(state, None))).spec) == names | exported
