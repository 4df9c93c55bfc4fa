"""How long `available` is doubted after a change. The settle time is 10 s."""

import pytest

from trueup.aws.rds.api import read_instance
from trueup.aws.rds.planning import progress

NOW, CLASS = 1_800_000_000.0, "dbInstanceClass"


def read(status="available", size="db.old", **pending):
    names = {"DBInstanceIdentifier": "orders", "Engine": "postgres", "DBInstanceClass": size}
    return read_instance(names | {"DBInstanceStatus": status, "PendingModifiedValues": pending})


@pytest.mark.parametrize(
    ("field", "reads", "is_believed"),
    [
        (CLASS, {59: read(DBInstanceClass="db.new")}, False),
        (CLASS, {59: read()}, False),
        (CLASS, {61: read()}, True),
        (CLASS, {9: read(size="db.new")}, False),
        (CLASS, {11: read(size="db.new")}, True),
        (CLASS, {30: read("modifying"), 900: read(size="db.new"), 909: read(size="db.new")}, False),
        (CLASS, {30: read("modifying"), 900: read(size="db.new"), 911: read(size="db.new")}, True),
        (CLASS, {30: read("modifying"), 900: read(), 950: read(DBInstanceClass="db.new")}, False),
        (CLASS, {1: read("storage-full")}, True),
        (CLASS, {-3600: read()}, True),
        (progress.PASSWORD, {30: read(MasterUserPassword="****")}, False),
        (progress.PASSWORD, {30: read()}, True),
    ],
)
def test_when_the_status_is_believed(field, reads, is_believed):
    record = progress.accepted(read(), [field], NOW, immediately=True)
    for elapsed, instance in reads.items():
        assert record is not None
        record = progress.follow(record, instance, NOW + elapsed, 10)
    assert (record is None) == is_believed


@pytest.mark.parametrize(
    ("fields", "instance", "immediately", "is_followed"),
    [
        ([CLASS], read(), False, False),
        (["engineVersion", "dbParameterGroupName"], read(), False, False),
        (["port"], read(), False, True),
        (["deletionProtection", "tags"], read(), True, False),
        (["deletionProtection"], read(MultiAZ=True), True, True),
    ],
)
def test_which_changes_are_followed(fields, instance, immediately, is_followed):
    assert bool(progress.accepted(instance, fields, NOW, immediately=immediately)) == is_followed
