"""What a DBInstance writes to RDS, and what it leaves alone."""

import base64
import json

import pytest
from support.aws_operator import (
    approve_hold,
    aws_operator,
    further_passes,
    kubectl,
    operator_writes,
    sdk_call,
    written,
)
from support.cluster import condition, eventually
from support.databases import FROM_SECRET, READ, REQUEST, change, declare, declare_ready, in_aws
from support.incidents import incident
from support.paths import CASES, EXAMPLES

from trueup.aws.fields.secrets import KEY_SECRET
from trueup.aws.rds.spec import DBInstance
from trueup.kube.errors import Invalid
from trueup.kube.model.builtin import ConfigMap, Secret

CREATE, MODIFY, DELETE = "CreateDBInstance", "ModifyDBInstance", "DeleteDBInstance"


@pytest.fixture(autouse=True)
async def rds(cluster, aws):
    aws.read_lag, aws.transition_time = 0, 0.1
    async with aws_operator(cluster, "dbinstance", resync=0.15, settle_time=0.2):
        yield aws.service("rds")


def modifications(aws):
    calls = (call.params for call in operator_writes(aws) if call.operation == MODIFY)
    return [{k: v for k, v in params.items() if k != "DBInstanceIdentifier"} for params in calls]


async def test_the_example_lives_and_case_delete_database_control(cluster, aws, rds):
    example = EXAMPLES / "db-instance.yaml"
    await kubectl(cluster, "apply", "-f", str(example))
    await cluster.ready(DBInstance, "orders")
    found = await in_aws()
    assert incident("delete-database-control")["aws_returns"].items() <= found.items()
    assert (found["StorageEncrypted"], found["PubliclyAccessible"]) == (True, False)
    exported = await cluster.get(ConfigMap, "orders-db")
    assert exported["data"] == {"host": found["Endpoint"]["Address"], "port": "5432"}
    await further_passes(aws, READ, 3)
    assert await cluster.get(ConfigMap, "orders-db") == exported
    assert written(aws) == [CREATE]

    await change(cluster, port=5433, tags=[{"key": "tier", "value": "1"}])
    assert (await cluster.get(ConfigMap, "orders-db"))["data"]["port"] == "5433"
    assert [key for key in rds.instance("orders").tags if "/" not in key] == ["tier"]

    aws.transition_time = 600
    await cluster.delete(DBInstance, "orders")
    await cluster.reason(DBInstance, "orders", "Deleting")
    await further_passes(aws, READ, 2)
    status = (await cluster.get(DBInstance, "orders"))["status"]
    assert list(rds.snapshots) == [status["finalSnapshot"]]
    assert rds.retained_backups == [found["DbiResourceId"]]
    assert written(aws).count(DELETE) == 1


@pytest.mark.parametrize(
    ("ahead", "control", "field", "parameter"),
    [
        ("rds-minor-version-ahead", "rds-minor-upgrade-control", "engineVersion", "EngineVersion"),
        ("rds-storage-autoscaled", "rds-storage-growth-control", "allocatedStorage", "AllocatedStorage"),
    ],
)
async def test_cases_of_a_floor(cluster, aws, rds, ahead, control, field, parameter):
    ahead, control = incident(ahead), incident(control)
    spec = {field: ahead["given"][parameter], "autoMinorVersionUpgrade": True, "maxAllocatedStorage": 400}
    await declare_ready(cluster, **spec)
    rds.arrange("orders", **ahead["aws_returns"])
    await cluster.until(DBInstance, "orders", lambda o: o["status"][field] == ahead["aws_returns"][parameter])
    await further_passes(aws, READ, 3)
    assert written(aws) == [CREATE]

    rds.arrange("orders", **{parameter: control["aws_returns"][parameter]})
    await change(cluster, **{field: control["given"][parameter]})
    await further_passes(aws, READ, 3)
    assert modifications(aws) == [{parameter: control["given"][parameter], "ApplyImmediately": False}]


async def test_case_a_pending_change_is_not_sent_again(cluster, aws, rds):
    case = incident("rds-change-already-pending")
    await declare_ready(cluster)
    obj = await change(cluster, dbInstanceClass=case["given"]["DBInstanceClass"], applyImmediately=False)
    assert "waiting for the maintenance window" in condition(obj)["message"]
    await further_passes(aws, READ, 8)
    assert case["aws_returns"].items() <= (await in_aws()).items()
    rds.run_maintenance_window()
    await cluster.reason(DBInstance, "orders", "InSync")
    assert written(aws) == [CREATE, MODIFY]


async def test_apply_immediately_brings_on_its_own_pending_change_but_asks_about_others(cluster, aws):
    await declare_ready(cluster)
    await change(cluster, dbInstanceClass="db.m6g.large")
    await sdk_call("rds", MODIFY, DBInstanceIdentifier="orders", MultiAZ=True)
    await cluster.patch(DBInstance, "orders", {"spec": {"applyImmediately": True}})
    assert "multiAZ: true" in await cluster.reason(DBInstance, "orders", "PendingChanges")
    assert len(modifications(aws)) == 1
    await approve_hold(cluster, DBInstance, "orders")
    await cluster.reason(DBInstance, "orders", "InSync")
    assert (await in_aws())["DBInstanceClass"] == "db.m6g.large"


async def test_a_major_upgrade_waits_for_approval_while_other_changes_go_on(cluster, aws):
    await declare_ready(cluster, applyImmediately=True)
    await cluster.patch(DBInstance, "orders", {"spec": {"engineVersion": "17", "copyTagsToSnapshot": True}})
    await cluster.reason(DBInstance, "orders", "MajorUpgrade")
    assert modifications(aws) == [{"CopyTagsToSnapshot": True, "ApplyImmediately": True}]
    await approve_hold(cluster, DBInstance, "orders")
    assert (await cluster.ready(DBInstance, "orders"))["status"]["engineVersion"] == "17.6"


async def test_case_a_vanished_database_is_lost(cluster, aws):
    await declare_ready(
        cluster, dbInstanceIdentifier=incident("rds-vanished")["given"]["DBInstanceIdentifier"]
    )
    await sdk_call("rds", DELETE, DBInstanceIdentifier="orders", SkipFinalSnapshot=True)
    await cluster.reason(DBInstance, "orders", "Lost")
    await further_passes(aws, READ, 3)
    assert written(aws) == [CREATE]
    await approve_hold(cluster, DBInstance, "orders")
    await cluster.ready(DBInstance, "orders")
    assert written(aws) == [CREATE, CREATE]


async def test_a_deletion_waits_for_protection_and_for_a_snapshot(cluster, aws, rds):
    await declare_ready(cluster, deletionProtection=True)
    await cluster.delete(DBInstance, "orders")
    assert "--no-deletion-protection" in await cluster.reason(DBInstance, "orders", "DeletionProtected")
    rds.arrange("orders", status="creating", DeletionProtection=False)
    await cluster.reason(DBInstance, "orders", "WaitingForSnapshot")
    rds.arrange("orders", status="failed")
    await cluster.reason(DBInstance, "orders", "SnapshotImpossible")
    assert written(aws) == [CREATE]
    await cluster.annotate(DBInstance, "orders", {"rds.services.k8s.aws/skip-final-snapshot": "true"})
    await cluster.gone(DBInstance, "orders")
    assert (written(aws), rds.snapshots) == ([CREATE, DELETE], {})


async def test_changes_wait_while_rds_would_refuse_them(cluster, aws, rds):
    await declare_ready(cluster)
    rds.arrange("orders", status="stopped")
    await cluster.reason(DBInstance, "orders", "Unusable")
    await cluster.patch(DBInstance, "orders", {"spec": {"allocatedStorage": 51}})
    await cluster.reason(DBInstance, "orders", "NotModifiable")
    rds.arrange("orders", status="storage-optimization")
    await cluster.reason(DBInstance, "orders", "StorageOptimizing")
    rds.arrange("orders", status="available")
    await cluster.ready(DBInstance, "orders")
    assert modifications(aws) == [{"AllocatedStorage": 55, "ApplyImmediately": False}]


async def test_a_changed_password_is_written_once_and_shown_nowhere(cluster, aws, rds, capfd):
    await declare(cluster, **FROM_SECRET)
    await cluster.reason(DBInstance, "orders", "SecretMissing")
    await cluster.create(Secret, "login", stringData={"password": "hunter2-first"})
    await cluster.ready(DBInstance, "orders")
    assert rds.instance("orders").settings["MasterUserPassword"] == "hunter2-first"
    await cluster.patch(Secret, "login", {"stringData": {"password": "hunter2-second"}})
    await eventually(lambda: cluster.events("PasswordChanged"))
    await further_passes(aws, READ, 6)
    assert modifications(aws) == [{"MasterUserPassword": "hunter2-second", "ApplyImmediately": False}]
    shown = json.dumps([await cluster.get(DBInstance, "orders"), await cluster.events(), capfd.readouterr()])
    assert "PasswordChanged" in shown and "hunter2" not in shown


async def test_only_a_changed_value_resets_the_password(cluster, aws):
    async def record():
        await further_passes(aws, READ, 2)
        return (await cluster.get(DBInstance, "orders"))["status"]["passwordSource"]

    for name in ("login", "copy"):
        await cluster.create(Secret, name, stringData={"password": "hunter2-first"})
    await declare_ready(cluster, **FROM_SECRET)
    first = await record()
    await cluster.patch(Secret, "login", {"metadata": {"labels": {"a": "b"}}, "stringData": {"user": "app"}})
    assert await record() == first
    await change(cluster, masterUserPassword={"name": "copy"})
    assert await record() == first
    await cluster.delete(Secret, KEY_SECRET)
    assert (await record())[-32:] != first[-32:]
    as_released = {"status": {"passwordSource": "copy/password@an-earlier-uid/1"}}
    await cluster.patch(DBInstance, "orders", as_released, status=True)
    assert (await record()).startswith("hmac:")
    assert await eventually(lambda: cluster.events("PasswordNotCompared"))
    assert written(aws) == [CREATE]


@pytest.mark.parametrize(
    ("stalling", "reason"),
    [
        ({"engineVersion": "17"}, "MajorUpgrade"),
        ({"dbParameterGroupName": "for-mysql", "deletionProtection": True}, "Invalid"),
    ],
)
async def test_a_stalled_change_holds_back_no_export_and_no_password(cluster, aws, rds, stalling, reason):
    rds.group_families["for-mysql"] = "mysql8.0"
    await cluster.create(Secret, "login", stringData={"password": "hunter2-first"})
    await declare_ready(cluster, **FROM_SECRET)
    await cluster.patch(DBInstance, "orders", {"spec": stalling})
    await cluster.reason(DBInstance, "orders", reason)
    await cluster.patch(Secret, "login", {"stringData": {"password": "hunter2-second"}})
    await cluster.patch(
        DBInstance, "orders", {"spec": {"exportEndpoint": {"kind": "ConfigMap", "name": "db"}}}
    )
    await eventually(lambda: rds.instance("orders").settings["MasterUserPassword"] == "hunter2-second")
    assert (await eventually(lambda: cluster.get(ConfigMap, "db")))["data"]["port"] == "5432"
    await cluster.reason(DBInstance, "orders", reason)
    assert sum("MasterUserPassword" in request for request in modifications(aws)) == 1
    assert (await in_aws())["DeletionProtection"] == ("deletionProtection" in stalling)


@pytest.mark.parametrize(
    "spec", [{"dbInstanceClass": "db.m6g.large", "applyImmediately": True}, {"port": 5433}]
)
async def test_available_is_not_believed_just_after_a_change(cluster, aws, rds, spec):
    await declare_ready(cluster)
    rds.start_delay = 0.7  # over three settle times
    await change(cluster, **spec)
    found = await in_aws()
    assert (found["DBInstanceStatus"], found["PendingModifiedValues"]) == ("available", {})
    assert written(aws) == [CREATE, MODIFY]


async def test_case_blanks_that_a_chart_adds_change_nothing(cluster, aws):
    for step in (1, 2):
        await kubectl(cluster, "apply", "-f", str(CASES / "faults" / f"rds-empty-string.{step}.yaml"))
        await cluster.ready(DBInstance, "orders")
    blanks = {"availabilityZone": "", "port": 0, "engineVersion": "", "dbClusterSnapshotIdentifier": ""}
    await change(cluster, **blanks, vpcSecurityGroupIDs=[], sourceDBInstanceIdentifier="")
    assert written(aws) == [CREATE]
    for refused in ({"availabilityZone": "us-east-1b"}, {"port": 80}):
        with pytest.raises(Invalid, match=next(iter(refused))):
            await cluster.patch(DBInstance, "orders", {"spec": refused})


async def test_rds_custom_is_never_deleted_without_a_snapshot_unasked(cluster, aws):
    await declare_ready(cluster, engine="custom-sqlserver-se", engineVersion=None)
    await cluster.patch(DBInstance, "orders", {"spec": {"masterUsername": "other"}})
    assert "RDS Custom" in await cluster.reason(DBInstance, "orders", "SnapshotImpossible")
    await cluster.delete(DBInstance, "orders")
    await eventually(lambda: cluster.events("DeleteFailed"))
    assert "To keep it" in await cluster.reason(DBInstance, "orders", "SnapshotImpossible")
    assert written(aws) == [CREATE]
    await cluster.annotate(DBInstance, "orders", {"rds.services.k8s.aws/skip-final-snapshot": "true"})
    await cluster.gone(DBInstance, "orders")
    assert await eventually(lambda: cluster.events("NoFinalSnapshot"))


async def test_adoption_leaves_the_password_alone(cluster, aws):
    await sdk_call("rds", CREATE, **REQUEST)
    await cluster.create(Secret, "login", stringData={"password": "not-the-real-one"})
    await declare_ready(cluster, annotations={"trueup.dev/adoption-policy": "adopt"}, **FROM_SECRET)
    await further_passes(aws, READ, 3)
    assert written(aws) == ["AddTagsToResource"]


async def test_a_secret_in_another_namespace_is_refused(cluster, aws):
    await cluster.create(Secret, "login", stringData={"password": "same-name-here"})
    elsewhere = {"name": "login", "key": "password", "namespace": "other"}
    await declare(cluster, **FROM_SECRET | {"masterUserPassword": elsewhere})
    assert "other/login" in await cluster.reason(DBInstance, "orders", "Invalid")
    assert written(aws) == []


async def test_the_export_never_overwrites_what_is_not_its_own(cluster):
    theirs = await cluster.create(Secret, "db", stringData={"host": "theirs"})
    await declare(cluster, exportEndpoint={"kind": "Secret", "name": "db"})
    await cluster.reason(DBInstance, "orders", "ExportConflict")
    assert await cluster.get(Secret, "db") == theirs
    await change(cluster, exportEndpoint={"name": "ours"})
    await change(cluster, port=5433)
    assert base64.b64decode((await cluster.get(Secret, "ours"))["data"]["port"]) == b"5433"


async def test_ack_fields_that_trueup_lacks_are_refused_by_name(cluster):
    reference = {"from": {"name": "x"}}
    for name, value in {
        "kmsKeyRef": reference,
        "vpcSecurityGroupRefs": [reference],
        "dbClusterSnapshotIdentifier": "x",
    }.items():
        with pytest.raises(Invalid, match=f"{name}.*not supported"):
            await declare(cluster, **{name: value})
