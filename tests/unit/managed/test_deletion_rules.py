"""Which deletion policy is in force, and when the brake trips with default settings."""

import pytest

from trueup import Metadata
from trueup.aws.eks.access_entry import AccessEntries
from trueup.dns.model.declarations import SourceRef
from trueup.dns.planning.source_policy import SourcePolicies
from trueup.guards.brake_rules import Burst, Deletion, Ledger, StartedDeletions, start
from trueup.guards.holds import HeldChange
from trueup.guards.policy import DELETION_POLICY as OURS
from trueup.guards.policy import mistake_in, policy_annotations, read_policy
from trueup.guards.settings import GuardSettings
from trueup.kube.model.objects import timestamp

ACK = "services.k8s.aws/deletion-policy"
BY_KIND = {"resource_deletion_policies": (("accessentry", "retain"),)}
NOW = 1_800_000_000


@pytest.mark.parametrize(
    ("on_object", "on_namespace", "flags", "value", "source"),
    [
        ({}, {}, {}, "delete", "--deletion-policy"),
        ({}, {}, {"deletion_policy": "retain"}, "retain", "--deletion-policy"),
        ({}, {}, BY_KIND, "retain", "--resource-deletion-policy"),
        ({}, {OURS: "Delete"}, BY_KIND, "delete", "namespace's"),
        ({OURS: "RETAIN"}, {OURS: "delete"}, {}, "retain", "object's"),
        ({OURS: "delete"}, {OURS: "retain"}, {}, "delete", "object's"),
        ({OURS: "keep"}, {OURS: "delete"}, {}, "unknown", "'keep'"),
        ({}, {OURS: ""}, {}, "unknown", "namespace's"),
        ({}, None, {}, "unknown", "cannot be read"),
        ({OURS: "retain"}, None, {}, "retain", "object's"),
        ({ACK: "delete"}, {OURS: "retain"}, {}, "delete", ACK),
        ({ACK: "Delete"}, {}, {}, "retain", ACK),
        ({ACK: "retain", OURS: "delete"}, {}, {}, "retain", ACK),
        ({}, {f"eks.{ACK}": "retain"}, {}, "retain", f"eks.{ACK}"),
        ({}, {f"s3.{ACK}": "retain"}, {}, "delete", "--deletion-policy"),
    ],
)
def test_the_strongest_policy_is_in_force(on_object, on_namespace, flags, value, source):
    policy = read_policy(
        AccessEntries.resource.api, on_object, on_namespace, GuardSettings(**flags), AccessEntries.aliases
    ).deletion
    assert policy.value == value
    assert source in policy.source


def trips(deleted, left, *, stateful=False, ledger=None, cause=None):
    changes = [HeldChange(id=str(n), action="delete") for n in range(deleted)]
    deletions, ledger = (
        [Deletion(change=c, kind="K", scope="s", cause=cause) for c in changes],
        ledger or Ledger(),
    )
    start(
        ledger,
        Burst(deletions=deletions, survivors={"K": left}, stateful=stateful),
        deletions,
        NOW,
        GuardSettings(),
    )
    (state,) = {ledger.state_of(each) for each in deletions}
    return {"held": True, "counted": False}[state]


@pytest.mark.parametrize(
    ("deleted", "left", "stateful", "expected"),
    [
        (3, 99, True, False),
        (4, 99, True, True),
        (10, 1, False, False),
        (11, 1, False, True),
        (11, 99, False, False),
        (11, 98, False, True),
        (2, 0, False, False),
        (3, 0, False, True),
        (3, 0, True, True),
        (3, 1, False, False),
    ],
)
def test_the_brake_trips_just_past_each_limit(deleted, left, stateful, expected):
    assert trips(deleted, left, stateful=stateful) is expected


@pytest.mark.parametrize(("age", "expected"), [(599, True), (600, False)])
def test_deletions_count_for_ten_minutes(age, expected):
    begun = {uid: StartedDeletions(kind="K", at=timestamp(NOW - age), population=9) for uid in "abc"}
    assert trips(1, 5, stateful=True, ledger=Ledger(begun=begun)) is expected


def test_a_deletion_with_a_cause_of_its_own_trips_it():
    assert trips(1, 50, cause="this removes the last admin")
    assert not trips(1, 50)


@pytest.mark.parametrize(
    ("key", "is_unknown"),
    [
        ("trueup.dev/deletion-polcy", True),
        ("aws.trueup.dev/deletion-policy", True),
        ("Trueup.io/paused", True),
        (OURS, False),
        ("example.com/paused", False),
        ("finalizers.trueup.dev/0a1b2c3d", False),
        ("trueup.example.com/team", False),
    ],
)
def test_a_key_that_may_be_misspelt_is_unknown(key, is_unknown):
    assert (
        bool(read_policy(AccessEntries.resource.api, {key: "retain"}, {}, GuardSettings()).unknown_key)
        is is_unknown
    )


@pytest.mark.parametrize(
    ("key", "is_misspelt"),
    [
        ("trueup.dev/deletion-polcy", True),
        ("truup.dev/deletion-policy", True),
        ("true-up.dev/deletion-policy", True),
        ("tureup.dev/deletion-protection", True),
        ("trueup.io/paused", True),
        ("aws.trueup.dev/deletion-policy", True),
        ("trueup.dev.deletion-policy", True),
        ("trueup.dev/applied", False),
        ("references.trueup.dev/allow-from", False),
        ("preflight.trueup.dev/canary", False),
        ("finalizers.trueup.dev/0123456789", False),
        ("services.k8s.aws/deletion-policy", False),
        ("knative.dev/deletion-policy", False),
        ("tekton.dev/paused", False),
    ],
)
def test_the_plan_and_both_controllers_agree_on_what_is_misspelt(key, is_misspelt):
    annotations, source = {key: "retain"}, SourceRef("service", "shop", "web")
    managed = read_policy(AccessEntries.resource.api, annotations, {}, GuardSettings())
    dns = SourcePolicies(GuardSettings())
    dns.see_namespace("shop", Metadata(uid="shop"))
    dns.see(source, Metadata(annotations=annotations))
    found = (managed.obstacle, dns.of(source).waits, mistake_in(key, "retain"))
    assert [each is not None for each in found] == [is_misspelt] * 3


def test_among_very_many_annotations_only_the_exact_prefix_is_looked_for():
    many = {f"example.com/{number}": "" for number in range(200)}
    assert [*policy_annotations(many | {"truup.dev/paused": "", "trueup.dev/pased": ""})] == [
        "trueup.dev/pased"
    ]
