"""What a plan says of one change."""

import msgspec
import pytest

from trueup.aws.rds.kind import DBInstances
from trueup.aws.rds.planning.consequences import of_change
from trueup.aws.s3.expiry import newly_expired
from trueup.aws.s3.spec import Bucket
from trueup.ext import Change, GuardSettings, read_policy
from trueup.operations.plan.fields import by_field
from trueup.operations.plan.weakening import weakened


def rule(days=30, status="Enabled", **scope):
    return {"status": status, "filter": scope, "expiration": {"days": days}}


def old_versions(**limits):
    return {"status": "Enabled", "filter": {}, "noncurrentVersionExpiration": {"noncurrentDays": 7} | limits}


TAG = {"key": "a", "value": "b"}


@pytest.mark.parametrize(
    ("before", "after", "lost"),
    [
        ([rule(prefix="tmp/")], [rule()], ["objects in the whole bucket expire after 30 day(s)"]),
        ([rule(prefix="tmp/")], [rule(prefix="t")], ["objects under t expire after 30 day(s)"]),
        ([rule()], [rule(7)], ["objects in the whole bucket expire after 7 day(s)"]),
        ([rule(tag=TAG)], [rule()], ["objects in the whole bucket expire after 30 day(s)"]),
        ([rule(status="Disabled")], [rule()], ["objects in the whole bucket expire after 30 day(s)"]),
        (None, [rule(tag=TAG)], ["objects in the whole bucket that match the filter expire after 30 day(s)"]),
        (
            [old_versions(newerNoncurrentVersions=3)],
            [old_versions()],
            ["old versions in the whole bucket expire after 7 day(s)"],
        ),
        ([rule()], [rule(prefix="tmp/"), rule(60), rule(**{"and": {"prefix": "a", "tags": [TAG]}})], []),
        ([rule()], [rule(1, "Disabled")], []),
        ([rule()], [], []),
        (None, [rule() | {"expiration": {"expiredObjectDeleteMarker": True}}], []),
    ],
)
def test_lifecycle_rules_that_expire_more(before, after, lost):
    assert list(newly_expired(before, after)) == lost


@pytest.mark.parametrize(
    ("before", "after", "lines"),
    [
        (1, 2, ["f: 1 -> 2"]),
        (["a"], ["a", "b"], ['f: ["a"] -> ["a", "b"]']),
        ([rule(prefix="tmp/") | {"id": "made-up"}], [rule()], ['f[0].filter.prefix: "tmp/" -> (unset)']),
        (
            [{"id": "a", "n": 1}, {"id": "b", "n": 2}],
            [{"id": "b", "n": 3}],
            ["f[b].n: 2 -> 3", 'f[a].id: "a" -> (unset)', "f[a].n: 1 -> (unset)"],
        ),
        (
            '{"Statement": [{"Sid": "s", "Effect": "Deny"}]}',
            '{"Statement": [{"Sid": "s", "Effect": "Allow"}]}',
            ['f.Statement[s].Effect: "Deny" -> "Allow"'],
        ),
        ([{"n": 1}, {"n": 2}], [{"n": 2}, {"n": 1}], ['f: [{"n": 1}, {"n": 2}] -> [{"n": 2}, {"n": 1}]']),
        (None, {"filter": {}}, ["f.filter: (unset) -> {}"]),
    ],
)
def test_nested_values_field_by_field(before, after, lines):
    assert list(map(str, by_field(Change("f", before, after)))) == lines


@pytest.mark.parametrize(
    ("change", "immediately", "text"),
    [
        (
            Change("dbInstanceClass", "a", "b"),
            False,
            "waits for the maintenance window, and reboots the database",
        ),
        (Change("dbInstanceClass", "a", "b"), True, "is applied at once, and reboots the database"),
        (Change("allocatedStorage", 20, 50), False, "waits for the maintenance window"),
        (Change("port", 5432, 5433), False, "reboots the database at once"),
        (Change("backupRetentionPeriod", 7, 1), False, "deletes the older automated backups"),
        (Change("backupRetentionPeriod", 7, 14), False, None),
        (Change("deletionProtection", True, False), False, "RDS no longer refuses to delete the database"),
        (Change("deletionProtection", False, True), False, None),
    ],
)
def test_what_a_change_does_to_a_database(change, immediately, text):
    found = of_change(change, [change.field], immediately=immediately)
    assert (found and found.text) == text


@pytest.mark.parametrize(
    ("before", "after", "found"),
    [
        ({"deletion-policy": "retain"}, {}, ["deletion policy"]),
        ({"read-only": "true"}, {}, ["deletion policy"]),
        ({"deletion-protection": "true"}, {"deletion-protection": "false"}, ["deletion protection"]),
        ({"recovery-window": "2h"}, {"recovery-window": "1h"}, ["recovery window"]),
        ({"recovery-window": "1h"}, {"recovery-window": "2h", "deletion-policy": "retain"}, []),
    ],
)
def test_weakened_guards(before, after, found):
    old, new = (
        read_policy(Bucket.api, {f"trueup.dev/{k}": v for k, v in each.items()}, {}, GuardSettings())
        for each in (before, after)
    )
    assert [change.field for change in weakened(old, new, stateful=True)] == found


@pytest.mark.parametrize(("protection", "is_on"), [(True, True), (False, False), (None, False)])
def test_a_cluster_members_protection_is_only_in_its_spec(protection, is_on):
    spec = {"dbInstanceIdentifier": "a", "dbInstanceClass": "db.r6g.large", "engine": "aurora-postgresql"}
    spec |= {"dbClusterIdentifier": "shop", "deletionProtection": protection}
    obj = msgspec.convert({"metadata": {"name": "a"}, "spec": spec}, DBInstances.resource)
    assert DBInstances(obj).safeguards()["deletionProtection"] is is_on
