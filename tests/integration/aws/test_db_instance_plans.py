"""Drives the kind straight against the simulated RDS, through every managed field."""

import asyncio
import itertools
import json
from types import SimpleNamespace

import msgspec
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.databases import CLUSTER, MEMBER, REQUEST, SPEC
from support.paths import CASES

from trueup.aws.client.caller import Caller
from trueup.aws.client.errors import AwsError
from trueup.aws.client.sdk import Sdk
from trueup.aws.outlook import Outlook
from trueup.aws.rds.kind import DBInstances
from trueup.aws.rds.planning.versions import is_major_upgrade
from trueup.aws.rds.spec import DBInstance, DBInstanceSpec, UnsupportedField
from trueup.aws.settings import AwsSettings
from trueup.kube.model.objects import Metadata, to_plain
from trueup.kube.schema.openapi import fields_of
from trueup.managed.ownership.tags import Owner
from trueup.managed.planning.diff import make_plan
from trueup.managed.planning.fields import Identifies, WriteOnly

ROLE = "arn:aws:iam::111122223333:role/monitoring"
CORES = [{"name": "coreCount", "value": "2"}]
# For each field: a value, often in a spelling that RDS changes, and a value that means something else.
VALUES = {
    "dbInstanceClass": ("db.t4g.medium", "db.m6g.large"),
    "engine": ("Postgres", "mysql"),
    "engineVersion": ("16", "17.7"),
    "dbName": ("Shop", "other"),
    "licenseModel": ("postgresql-license", "bring-your-own-license"),
    "characterSetName": ("AL32UTF8", "UTF8"),
    "ncharCharacterSetName": ("AL16UTF16", "UTF8"),
    "timezone": ("UTC", "GMT Standard Time"),
    "optionGroupName": ("Options", "other"),
    "dbParameterGroupName": ("Tuned", "other"),
    "processorFeatures": (CORES, [{"name": "coreCount", "value": "4"}]),
    "customIAMInstanceProfile": ("AWSRDSCustomA", "AWSRDSCustomB"),
    "deletionProtection": (False, True),
    "tags": ([{"key": "a", "value": "1"}, {"key": "b"}], [{"key": "a", "value": "2"}]),
    "allocatedStorage": (400, 401),
    "maxAllocatedStorage": (1000, 2000),
    "storageType": ("GP3", "io2"),
    "iops": (12000, 15000),
    "storageThroughput": (500, 600),
    "storageEncrypted": (True, False),
    "kmsKeyID": ("1234abcd", "abcd"),
    "multiAZ": (False, True),
    "port": (5432, 5433),
    "networkType": ("ipv4", "DUAL"),
    "publiclyAccessible": (False, True),
    "enableCustomerOwnedIP": (False, True),
    "dbSubnetGroupName": ("Private", "other"),
    "vpcSecurityGroupIDs": (["sg-2", "sg-1"], ["sg-1"]),
    "caCertificateIdentifier": ("rds-ca-rsa4096-g1", "rds-ca-ecc384-g1"),
    "masterUsername": ("app", "App"),
    "manageMasterUserPassword": (True, False),
    "masterUserSecretKMSKeyID": ("5678", "9999"),
    "enableIAMDatabaseAuthentication": (False, True),
    "domain": ("d-1", "d-2"),
    "tdeCredentialARN": ("arn:a", "arn:b"),
    "autoMinorVersionUpgrade": (True, False),
    "preferredMaintenanceWindow": ("Sun:03:00-Sun:04:00", "mon:03:00-mon:04:00"),
    "preferredBackupWindow": ("01:00-02:00", "05:00-06:00"),
    "backupRetentionPeriod": (0, 14),
    "backupTarget": ("region", "outposts"),
    "copyTagsToSnapshot": (False, True),
    "performanceInsightsEnabled": (False, True),
    "databaseInsightsMode": ("standard", "advanced"),
    "enableCloudwatchLogsExports": (["upgrade", "postgresql"], ["iam-db-auth-error", "upgrade"]),
}
# These mean nothing without another field.
DEPENDENT = {
    "domainIAMRoleName": {"domain": "d-1"},
    "useDefaultProcessorFeatures": {"processorFeatures": CORES},
    "monitoringInterval": {"monitoringRoleARN": ROLE},
    "monitoringRoleARN": {"monitoringRoleARN": ROLE, "monitoringInterval": 60},
    "performanceInsightsKMSKeyID": {"performanceInsightsEnabled": False},
    "performanceInsightsRetentionPeriod": {"performanceInsightsEnabled": True},
}
# The tests of replicas and members go through these.
OF_RELATIVES = {"dbClusterIdentifier", "promotionTier", "sourceDBInstanceIdentifier", "replicaMode"}
SMALL_GP3 = {"storageType": "gp3", "iops": 3000, "storageThroughput": 125}
DEFAULT_GROUPS = {"dbParameterGroupName": "default.postgres16", "optionGroupName": "default:postgres-16"}
FAULTS = CASES / "faults"
ALWAYS = SPEC | {
    name: VALUES[name][0] for name in ("engine", "allocatedStorage", "storageType", "storageEncrypted")
}
SPECS = st.fixed_dictionaries(
    {"applyImmediately": st.booleans()}, optional={name: st.just(pair[0]) for name, pair in VALUES.items()}
)

OUTLOOK = Outlook(owner_id="", exempt=False, install=None)


@pytest.fixture
async def driver(aws):
    aws.read_lag = aws.transition_time = 0
    async with Sdk(10) as sdk:
        caller = Caller(sdk, AwsSettings(aws_calls_per_second=10_000))

        def kind_of(spec):
            kind = DBInstances(DBInstance(metadata=Metadata(), spec=msgspec.convert(spec, DBInstanceSpec)))
            kind.aws = caller
            return kind

        async def plan(spec, *, apply=False):
            kind = kind_of(spec)
            seen = await kind.observe()
            found = make_plan(kind.desired(seen), seen and seen.state, {}, details=seen and seen.details)
            if apply:
                await (kind.update(found, None) if seen else kind.create(found, Owner("i", "n/o", "u"), None))
            return found

        async def converge(spec):
            await plan(spec, apply=True)
            assert (await plan(spec)).changes == ()

        async def export(name):
            kind = kind_of(SPEC | {"dbInstanceIdentifier": name})
            return to_plain((await kind.export(await kind.observe())).spec)

        yield SimpleNamespace(export=export, plan=plan, converge=converge, kind_of=kind_of, caller=caller)


def test_every_managed_field_is_generated():
    unmanaged = (Identifies, WriteOnly, UnsupportedField)
    managed = {f.name for f in fields_of(DBInstanceSpec) if not any(map(f.marker, unmanaged))}
    assert managed == VALUES.keys() | DEPENDENT.keys() | OF_RELATIVES | {
        "dbSnapshotIdentifier"
    }  # it never differs


async def test_the_plan_is_empty_after_an_apply_and_not_after_any_change(aws, driver):
    loop = asyncio.get_running_loop()
    names = ({"dbInstanceIdentifier": f"Db{number}"} for number in itertools.count())

    async def examine(spec):
        await driver.converge(spec)
        kind = driver.kind_of(spec)
        seen = await kind.observe()
        assert (await driver.plan(msgspec.to_builtins((await kind.export(seen)).spec))).changes == ()
        changed = {}
        for name, (_, other) in VALUES.items():
            plan = make_plan(driver.kind_of(spec | {name: other}).desired(seen), seen.state, {})
            assert plan.changes_to(name), name
            # One needs a Secret, and the other excludes storageThroughput.
            if plan.action == "update" and name not in ("manageMasterUserPassword", "storageType"):
                changed[name] = other
        await driver.converge(spec | changed)
        aws.service("rds").run_maintenance_window()
        assert (await driver.plan(spec | changed)).changes == ()

    @settings(max_examples=15, suppress_health_check=list(HealthCheck))
    @given(SPECS)
    def holds(spec):
        asyncio.run_coroutine_threadsafe(examine(ALWAYS | spec | next(names)), loop).result()

    await asyncio.to_thread(holds)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (DEPENDENT["domainIAMRoleName"], {"domainIAMRoleName": "joiner"}),
        (
            DEPENDENT["useDefaultProcessorFeatures"],
            {"useDefaultProcessorFeatures": True, "processorFeatures": None},
        ),
        ({"storageType": "gp3", "iops": 3000, "storageThroughput": 125}, {"allocatedStorage": 100}),
        ({"iops": 1000}, {"allocatedStorage": 100}),
        ({"iops": 1000}, {"iops": 2000}),
        ({}, {"storageType": "io2", "iops": 3000}),
        ({"maxAllocatedStorage": 100}, {"maxAllocatedStorage": 50}),
        (DEPENDENT["monitoringInterval"], {"monitoringInterval": 30}),
        (DEPENDENT["monitoringRoleARN"], {"monitoringInterval": 0}),
        (DEPENDENT["monitoringRoleARN"], {"monitoringRoleARN": f"{ROLE}-2"}),
        (
            DEPENDENT["performanceInsightsKMSKeyID"],
            {"performanceInsightsEnabled": True, "performanceInsightsKMSKeyID": "k"},
        ),
        (DEPENDENT["performanceInsightsRetentionPeriod"], {"performanceInsightsRetentionPeriod": 93}),
        (
            {"performanceInsightsEnabled": True, "performanceInsightsRetentionPeriod": 93},
            {"performanceInsightsEnabled": False},
        ),
        ({"enableCloudwatchLogsExports": ["upgrade"]}, {"enableCloudwatchLogsExports": []}),
        # What an earlier `trueup adopt` pinned.
        (SMALL_GP3, {"allocatedStorage": 400}),
        (SMALL_GP3 | {"allocatedStorage": 370}, {"allocatedStorage": 380}),
        (SMALL_GP3 | {"engine": "oracle-ee", "engineVersion": "19"}, {"allocatedStorage": 200}),
        (SMALL_GP3 | {"engine": "sqlserver-se", "engineVersion": "16"}, {"allocatedStorage": 400}),
        (SMALL_GP3, {"storageType": "gp2"}),
        (SMALL_GP3, {"storageType": "io2"}),
        ({"storageType": "gp2", "storageThroughput": 0}, {"storageType": "gp3", "allocatedStorage": 400}),
        ({"storageType": "gp2"}, SMALL_GP3),
        (DEFAULT_GROUPS, {"engineVersion": "17"}),
        # A real change, where the comparison is loose.
        (DEFAULT_GROUPS, {"dbParameterGroupName": "tuned"}),
        ({"dbParameterGroupName": "tuned"}, DEFAULT_GROUPS),
        (SMALL_GP3 | {"allocatedStorage": 400}, {"iops": 15000}),
        ({"allocatedStorage": 400, "iops": 13000, "storageType": "gp3"}, {"iops": 12500}),
    ],
)
async def test_changes_that_need_care_converge(aws, driver, before, after):
    await driver.converge(SPEC | before)
    assert (await driver.plan(SPEC | before | after)).action == "update"
    await driver.converge(SPEC | before | after)
    aws.service("rds").run_maintenance_window()
    assert (await driver.plan(SPEC | before | after)).changes == ()


async def test_case_an_adopted_gp3_volume_grows(aws, driver):
    aws.service("rds").create_db_instance(json.loads((FAULTS / "rds-gp3.create.json").read_text()))
    spec = await driver.export("orders")
    assert not spec.keys() & {
        "iops",
        "storageThroughput",
        "caCertificateIdentifier",
        "licenseModel",
        *DEFAULT_GROUPS,
    }
    assert spec["engineVersion"] == "17"
    await driver.converge(spec | json.loads((FAULTS / "rds-gp3.patch.json").read_text())["spec"])
    assert aws.service("rds").instance("orders").performance() == {"Iops": 12000, "StorageThroughput": 500}


@pytest.mark.parametrize(
    "chosen",
    [
        {"allocatedStorage": 400, "storageType": "gp3", "iops": 15000, "storageThroughput": 500},
        {"dbParameterGroupName": "tuned", "optionGroupName": "audited", "dbSubnetGroupName": "private"},
        {"autoMinorVersionUpgrade": False, "engineVersion": "16.9", "maxAllocatedStorage": 90},
        {"enableCloudwatchLogsExports": ["upgrade"], **DEPENDENT["monitoringRoleARN"]},
    ],
)
async def test_what_a_person_chose_is_exported(driver, chosen):
    await driver.converge(SPEC | chosen)
    assert chosen.items() <= (await driver.export("orders")).items()


async def test_iops_that_rds_rounds_up_are_not_asked_for_again(driver):
    spec = SPEC | {"iops": 1000, "applyImmediately": True}
    await driver.converge(spec)
    kind = driver.kind_of(spec | {"iops": 1050})
    await kind.update(await driver.plan(spec | {"iops": 1050}), None)
    seen = await kind.observe()
    assert seen.state.iops == 1100
    assert make_plan(kind.desired(seen), seen.state, {}).changes == ()
    kind.spec.iops = 1060
    assert make_plan(kind.desired(seen), seen.state, {}).changes_to("iops")


@pytest.mark.parametrize("shown_early", [True, False])
@pytest.mark.parametrize("hurried", [True, False])
async def test_a_deferred_major_upgrade_sends_its_parameter_group_once(aws, driver, shown_early, hurried):
    rds = aws.service("rds")
    rds.shows_coming_group, rds.group_families = shown_early, {"old": "postgres16", "new": "postgres17"}
    await driver.converge(SPEC | {"dbParameterGroupName": "old"})
    upgraded = SPEC | {"dbParameterGroupName": "new", "engineVersion": "17"}
    await driver.converge(upgraded)
    if hurried:
        await driver.converge(upgraded | {"applyImmediately": True})
    rds.run_maintenance_window()
    assert rds.instance("orders").settings["DBParameterGroupName"] == "new"
    assert (await driver.plan(upgraded)).changes == ()


async def test_a_restore_gets_its_monitoring_afterwards(aws, driver):
    rds = aws.service("rds")
    rds.create_db_instance(REQUEST | {"AllocatedStorage": 400})
    rds.delete_db_instance({"DBInstanceIdentifier": "orders", "FinalDBSnapshotIdentifier": "last"})
    spec = SPEC | SMALL_GP3 | DEPENDENT["monitoringRoleARN"] | {"dbSnapshotIdentifier": "last"}
    spec |= {"performanceInsightsEnabled": True, "enableCloudwatchLogsExports": ["upgrade"]}
    await driver.plan(spec, apply=True)
    assert (await driver.plan(spec)).changes_to("monitoringInterval", "performanceInsightsEnabled")
    await driver.converge(spec)


@pytest.mark.parametrize("source", ["orders", "arn:aws:rds:us-east-1:111122223333:db:orders"])
async def test_a_replica_has_what_its_source_decides(aws, driver, source):
    aws.service("rds").create_db_instance(REQUEST | {"DBName": "shop", "StorageType": "gp3"})
    # As a chart renders it: the source's own values, and one more.
    spec = SPEC | SMALL_GP3 | {"dbInstanceIdentifier": "copy", "sourceDBInstanceIdentifier": source}
    spec |= {"dbParameterGroupName": "tuned", "performanceInsightsEnabled": True, "dbName": "other"}
    assert [change.field for change in (await driver.plan(spec, apply=True)).changes_to("dbName")] == []
    await driver.converge(spec)
    await driver.converge(spec | {"replicaMode": "mounted", "allocatedStorage": 100})
    exported = await driver.export("copy")
    assert exported["sourceDBInstanceIdentifier"] == "orders"
    assert not exported.keys() & {"dbName", "masterUsername", "storageEncrypted", "kmsKeyID", "engineVersion"}
    assert (await driver.plan(exported)).changes == ()
    for another in ("another", "arn:aws:rds:eu-west-1:111122223333:db:orders"):
        assert (await driver.plan(spec | {"sourceDBInstanceIdentifier": another})).action == "replace"
    aws.service("rds").promote_read_replica({"DBInstanceIdentifier": "copy"})
    assert (await driver.plan(exported)).changes == ()


async def test_only_sql_server_has_replicas_beside_a_managed_password(aws, driver):
    await driver.converge(SPEC)
    aws.service("rds").create_db_instance(REQUEST | {"DBInstanceIdentifier": "plain"})
    copy = SPEC | {"dbInstanceIdentifier": "copy", "sourceDBInstanceIdentifier": "orders"}
    with pytest.raises(AwsError, match="ManageMasterUserPassword is enabled"):
        await driver.plan(copy, apply=True)
    # A replica is not deleted for one that RDS would refuse.
    await driver.converge(copy | {"sourceDBInstanceIdentifier": "plain"})
    (refusal,) = await driver.kind_of(copy).check(await driver.plan(copy), OUTLOOK)
    assert "RDS manages its password" in refusal.message and not refusal.approvable

    source = SPEC | {"dbInstanceIdentifier": "sql", "engine": "sqlserver-se", "engineVersion": "16"}
    await driver.converge(source)
    copy = source | {"dbInstanceIdentifier": "sql-copy", "sourceDBInstanceIdentifier": "sql"}
    assert not await driver.kind_of(copy).check(await driver.plan(copy), OUTLOOK)
    await driver.converge(copy)


async def test_a_replica_in_another_region(aws, driver):
    far = aws.service("rds", region="eu-west-1")
    source = far.create_db_instance(REQUEST | {"StorageEncrypted": True})["DBInstance"]["DBInstanceArn"]
    spec = SPEC | {"sourceDBInstanceIdentifier": source, "sourceRegion": "eu-west-1"}
    (refusal,) = await driver.kind_of(spec).check(await driver.plan(spec), OUTLOOK)
    assert "Set kmsKeyID" in refusal.message
    await driver.converge(spec | {"kmsKeyID": "near"})
    assert (await driver.export("orders"))["kmsKeyID"].endswith("/near")

    kind = driver.kind_of(spec)
    assert await kind.check_delete(await kind.observe(), OUTLOOK) == []
    far.delete_db_instance({"DBInstanceIdentifier": "orders", "SkipFinalSnapshot": True})
    (last_copy,) = await kind.check_delete(await kind.observe(), OUTLOOK)
    assert (last_copy.reason, last_copy.approvable) == ("SourceMissing", True)


async def test_a_plan_shows_the_size_that_is_sent(driver):
    await driver.converge(SPEC)
    assert [str(change) for change in (await driver.plan(SPEC | {"allocatedStorage": 51})).changes] == [
        "allocatedStorage: 50 -> 55"
    ]


async def test_growing_to_the_limit_of_autoscaling_does_not_send_the_old_size(driver):
    spec = SPEC | {"maxAllocatedStorage": 100}
    await driver.converge(spec)
    grown = spec | {"allocatedStorage": 100}
    assert [change.field for change in (await driver.plan(grown)).changes] == ["allocatedStorage"]
    await driver.converge(grown)


async def test_a_member_has_what_its_cluster_decides(aws, driver):
    clusters = aws.service("rds").clusters
    clusters.create_db_cluster(CLUSTER)
    await driver.converge(SPEC | MEMBER | {"promotionTier": 0, "backupRetentionPeriod": 1, "port": 5432})
    kind = driver.kind_of(SPEC | MEMBER)
    pinned = to_plain((await kind.observe()).state)  # all of it, as an earlier `trueup adopt` printed
    clusters.modify_db_cluster({"DBClusterIdentifier": "main", "BackupRetentionPeriod": 14, "Port": 5433})
    assert (await driver.plan(pinned)).changes == ()
    await driver.converge(pinned | {"promotionTier": 3, "dbInstanceClass": "db.r6g.large"})
    exported = await driver.export("orders")
    assert (exported["dbClusterIdentifier"], exported["promotionTier"]) == ("main", 3)
    assert not exported.keys() & {
        "port",
        "allocatedStorage",
        "storageType",
        "engineVersion",
        "masterUsername",
    }
    assert (await driver.plan(pinned | {"dbClusterIdentifier": "other"})).action == "replace"


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ({}, {"iops": 6000}, "iops cannot be set for 50 GiB"),
        ({}, {"monitoringInterval": 60}, "needs monitoringRoleARN"),
        ({}, {"performanceInsightsEnabled": True, "performanceInsightsRetentionPeriod": 94}, "must be 7"),
        ({"performanceInsightsEnabled": True}, {"performanceInsightsKMSKeyID": "other"}, "cannot change"),
    ],
)
async def test_a_change_that_rds_would_refuse_is_held_back_alone(driver, before, after, expected):
    await driver.converge(SPEC | before)
    spec = SPEC | before | after
    (objection,) = driver.kind_of(spec).objections(await driver.plan(spec))
    assert expected in objection.message and after.keys() <= set(objection.fields)


async def test_discovery_pages_and_leaves_out_other_products(aws, driver):
    for number in range(102):
        request = REQUEST | {"DBInstanceIdentifier": f"db-{number}"}
        aws.service("rds").create_db_instance(request | ({} if number else {"Engine": "neptune"}))
    names = {spec.db_instance_identifier async for spec in DBInstances.discover(driver.caller, None, None)}
    assert names == {f"db-{number}" for number in range(1, 102)}


@pytest.mark.parametrize(
    ("engine", "running", "minor", "major"),
    [
        ("postgres", "16.9", "16.10", "17"),
        ("postgres", "9.5.2", "9.5.4", "9.6"),
        ("mysql", "8.0.39", "8.0.45", "8.4"),
    ],
)
def test_what_counts_as_a_major_upgrade(engine, running, minor, major):
    assert is_major_upgrade(engine, running, major) and not is_major_upgrade(engine, running, minor)


@pytest.mark.parametrize("declared", [(), ("absent",)])
async def test_a_plan_says_that_a_replica_waits_for_a_source_that_nothing_declares(driver, declared):
    spec = {"dbInstanceIdentifier": "copy", "engine": "postgres", "dbInstanceClass": "db.t4g.micro"}
    spec["sourceDBInstanceIdentifier"] = "absent"
    outlook = Outlook(owner_id="", exempt=False, install=None, declared=declared)
    assert not await driver.kind_of(spec).check(await driver.plan(spec), outlook)
    assert ["absent does not exist" in each for each in outlook.unknowns] == [True] * (not declared)
