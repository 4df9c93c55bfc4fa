"""Replicas and members of a cluster: who may make one, and what a deletion asks first."""

import pytest
from support import generated
from support.aws_operator import approve_hold, aws_operator, written
from support.commands import command, within
from support.databases import CLUSTER, FROM_SECRET, MEMBER, REQUEST, SPEC, declare, declare_ready
from support.generated import TRUST, Role, serving

from trueup.aws.rds.spec import DBInstance
from trueup.guards.holds import Hold
from trueup.kube.model.builtin import Secret

REPLICATE, DELETE = "CreateDBInstanceReadReplica", "DeleteDBInstance"
QUICK = {"resync": 0.1, "settle_time": 0.1, "brake_all": 9}
LOGIN = {"password": "hunter2-first"}


@pytest.fixture(autouse=True)
def rds(aws):
    aws.read_lag, aws.transition_time = 0, 0.02
    return aws.service("rds")


async def test_the_life_of_a_replica_and_its_source(cluster, aws, rds):
    async with aws_operator(cluster, "dbinstance", **QUICK):
        for name in ("copy", "spare"):
            await declare(cluster, name, sourceDBInstanceIdentifier="orders")
        await cluster.reason(DBInstance, "copy", "SourceMissing")
        await cluster.create(Secret, "login", stringData=LOGIN)
        await declare_ready(cluster, **FROM_SECRET)
        for name in ("copy", "spare"):
            await cluster.ready(DBInstance, name)
        rds.arrange("spare", Replication="error")
        await cluster.reason(DBInstance, "spare", "ReplicationBroken")
        await cluster.delete(DBInstance, "spare")
        await cluster.gone(DBInstance, "spare")
        assert rds.snapshots == {}

        await cluster.delete(DBInstance, "orders")
        assert "to copy" in await cluster.reason(DBInstance, "orders", "HasReplicas")
        assert written(aws).count(DELETE) == 1
        await approve_hold(cluster, DBInstance, "orders")
        await cluster.reason(DBInstance, "copy", "NotAReplica")
        await cluster.delete(DBInstance, "copy")
        await cluster.gone(DBInstance, "copy")
    assert sorted(each["DBInstanceIdentifier"] for each in rds.snapshots.values()) == ["copy", "orders"]


async def test_members_that_are_deleted_together_do_not_count_on_each_other(cluster, aws, rds):
    rds.clusters.create_db_cluster(CLUSTER)
    names = ("one", "two", "three")
    async with aws_operator(cluster, "dbinstance", **QUICK):
        for name in names:
            await declare(cluster, name, **MEMBER, backupRetentionPeriod=30)
        for name in names:
            assert "backupRetentionPeriod" in await cluster.reason(DBInstance, name, "Inherited")
        await cluster.delete(DBInstance, "one")
        await cluster.gone(DBInstance, "one")
    for name in names[1:]:
        await cluster.delete(DBInstance, name)
    async with aws_operator(cluster, "dbinstance", **QUICK):
        for name in names[1:]:
            await cluster.reason(DBInstance, name, "LastClusterMember")
        await approve_hold(cluster, DBInstance, "two")
        await cluster.gone(DBInstance, "two")
    assert [member.name for member in rds.members_of("main")] == ["three"]


async def test_a_tenant_gets_only_its_own_data(cluster, aws, rds):
    rds.clusters.create_db_cluster(CLUSTER)
    rds.create_db_instance(REQUEST | {"DBInstanceIdentifier": "unowned"})
    tenant = await cluster.new_namespace("a")

    async def as_tenant(name, **spec):
        await cluster.create(DBInstance, name, SPEC | {"dbInstanceIdentifier": name} | spec, namespace=tenant)

    async with aws_operator(cluster, "dbinstance", namespaces=(cluster.namespace, tenant), **QUICK):
        await declare_ready(cluster)
        await cluster.create(Secret, "login", stringData=LOGIN, namespace=tenant)
        await as_tenant("mine", **FROM_SECRET)
        for source in ("orders", "unowned", "absent"):
            await as_tenant(f"of-{source}", sourceDBInstanceIdentifier=source)
            await cluster.reason(DBInstance, f"of-{source}", "ReplicaNotAllowed", namespace=tenant)
        await as_tenant("member", **MEMBER)
        await cluster.reason(DBInstance, "member", "JoinNotAllowed", namespace=tenant)
        await as_tenant("of-mine", sourceDBInstanceIdentifier="mine")
        await cluster.ready(DBInstance, "of-mine", namespace=tenant)

        # Nor is a replica deleted to be replaced by one that is not allowed.
        await cluster.patch(
            DBInstance, "of-mine", {"spec": {"sourceDBInstanceIdentifier": "orders"}}, namespace=tenant
        )
        await cluster.reason(DBInstance, "of-mine", "ReplicaNotAllowed", namespace=tenant)
    assert written(aws) == ["CreateDBInstance", "CreateDBInstance", REPLICATE]


async def test_a_change_waits_for_a_busy_cluster(cluster, rds):
    rds.clusters.create_db_cluster(CLUSTER)
    async with aws_operator(cluster, "dbinstance", **QUICK):
        await declare_ready(cluster, **MEMBER)
        rds.clusters.settings["main"]["Status"] = "upgrading"
        await cluster.patch(DBInstance, "orders", {"spec": {"promotionTier": 2}})
        assert "InvalidDBClusterStateFault" in await cluster.reason(DBInstance, "orders", "Busy")
        rds.clusters.settings["main"]["Status"] = "available"
        await cluster.ready(DBInstance, "orders")
    assert rds.instance("orders").settings["PromotionTier"] == 2


async def test_a_rejection_at_the_brake_keeps_a_protected_database_and_its_targets(cluster, aws):
    async with serving(cluster, Role, controllers=["dbinstance"], brake_stateful=0, **QUICK):
        await generated.declare(cluster, Role, "monitor", AssumeRolePolicyDocument=TRUST)
        await declare_ready(
            cluster, deletionProtection=True, monitoringInterval=60, monitoringRoleARN="$(Role/monitor.Arn)"
        )
        await cluster.delete(DBInstance, "orders")
        await cluster.delete(Role, "monitor")
        await cluster.reason(DBInstance, "orders", "MassDeletion")
        await cluster.reason(Role, "monitor", "InUse")
        (hold,) = await cluster.list(Hold)
        assert (await command("reject", hold["metadata"]["name"], *within(cluster))).status == 0
        await cluster.gone(DBInstance, "orders")
        await cluster.gone(Role, "monitor")
    assert generated.writes(aws) == ["Create Role", "CreateDBInstance"]
