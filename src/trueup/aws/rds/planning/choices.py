"""Which fields are a person's to choose, and which RDS, a cluster or a source decides. All of it is pure."""

from msgspec.structs import replace

from trueup.aws.rds.api import Instance
from trueup.aws.rds.planning import storage
from trueup.aws.rds.planning.versions import major_of
from trueup.aws.rds.spec import DBInstanceSpec, is_default_group
from trueup.ext import fields_of, make_plan

_SOURCE_DECIDES = """
    dbName masterUsername masterUserPassword manageMasterUserPassword masterUserSecretKMSKeyID
    storageEncrypted characterSetName ncharCharacterSetName timezone licenseModel"""
_CLUSTER_DECIDES = f"""{_SOURCE_DECIDES}
    engineVersion allocatedStorage maxAllocatedStorage storageType iops storageThroughput kmsKeyID multiAZ
    port networkType vpcSecurityGroupIDs dbSubnetGroupName optionGroupName processorFeatures
    useDefaultProcessorFeatures deletionProtection backupRetentionPeriod preferredBackupWindow backupTarget
    copyTagsToSnapshot enableIAMDatabaseAuthentication domain domainIAMRoleName tdeCredentialARN
    tdeCredentialPassword enableCloudwatchLogsExports databaseInsightsMode"""
_ONE_LICENCE = ("postgresql-license", "general-public-license")


def _without(spec: DBInstanceSpec, names: list[str]) -> DBInstanceSpec:
    return replace(spec, **{f.attribute: None for f in fields_of(DBInstanceSpec) if f.name in names})


def inherited(spec: DBInstanceSpec, instance: Instance | None) -> list[str]:
    """The fields that the instance has from its cluster or its source."""
    if instance.cluster if instance else spec.db_cluster_identifier:
        return _CLUSTER_DECIDES.split()
    is_replica = instance.is_replica if instance else spec.source_db_instance_identifier
    return _SOURCE_DECIDES.split() if is_replica else []


def overruled(spec: DBInstanceSpec, instance: Instance) -> list[str]:
    """The inherited fields in which the spec asks for something else."""
    if not (names := inherited(spec, instance)):
        return []
    spec = replace(spec, use_default_processor_features=spec.use_default_processor_features or None)
    plan = make_plan(spec, instance.state(instance.pending), {})
    return [change.field for change in plan.changes_to(*names)]


def wanted(spec: DBInstanceSpec, instance: Instance | None, state: DBInstanceSpec | None) -> DBInstanceSpec:
    """The spec without the fields that do not apply, whether it was written by hand or exported."""

    def is_on(attribute: str) -> bool:
        value = getattr(spec, attribute)
        return bool(getattr(state, attribute, None) if value is None else value)

    idle = inherited(spec, instance)
    idle += ["useDefaultProcessorFeatures"] * (not spec.use_default_processor_features)
    idle += ["masterUserSecretKMSKeyID"] * (not is_on("manage_master_user_password"))
    idle += ["monitoringRoleARN"] * (not is_on("monitoring_interval"))
    if not is_on("performance_insights_enabled"):
        idle += ["performanceInsightsKMSKeyID", "performanceInsightsRetentionPeriod"]
    if not is_on("db_cluster_identifier"):
        idle.append("promotionTier")
    if not (instance.is_replica if instance else spec.source_db_instance_identifier):
        # One that was promoted has data of its own, so the field is no reason to replace it.
        idle += ["sourceDBInstanceIdentifier", "replicaMode"]
    elif instance and (source := spec.source_db_instance_identifier):
        # RDS reports a source in the replica's own region by its name, even if it was given as an ARN.
        region = instance.reply["DBInstanceArn"].rpartition(":")[0]
        if source.lower() == f"{region}:{instance.running.get('sourceDBInstanceIdentifier')}":
            spec = replace(spec, source_db_instance_identifier=source.rpartition(":")[2])
    spec = storage.wanted(_without(spec, idle), state)
    size, limit = (state and state.allocated_storage) or 0, spec.max_allocated_storage
    if state and (spec.allocated_storage or 0) > size:
        # So that plans and Events show the size that is sent.
        spec = replace(spec, allocated_storage=storage.raised(size, spec.allocated_storage or 0))
    if state and limit is not None and limit <= max(size, spec.allocated_storage or 0):
        # Such a limit means no autoscaling, which RDS spells as the size that the volume has or is given.
        if state.max_allocated_storage != size:
            size = max(size, spec.allocated_storage or 0)
        return replace(spec, max_allocated_storage=size)
    return spec


def exported(instance: Instance, state: DBInstanceSpec) -> DBInstanceSpec:
    """Without what would hold the instance back once RDS, its cluster or its source moves on."""
    spec = storage.chosen(wanted(state, instance, state))
    if spec.engine_version and spec.auto_minor_version_upgrade:
        spec = replace(spec, engine_version=major_of(spec.engine, spec.engine_version))
    is_near_source = instance.is_replica and ":" not in (spec.source_db_instance_identifier or "")
    left_out = {
        "engineVersion": instance.is_replica,
        "kmsKeyID": is_near_source,
        "dbParameterGroupName": is_default_group(spec.db_parameter_group_name),
        "optionGroupName": is_default_group(spec.option_group_name),
        "dbSubnetGroupName": spec.db_subnet_group_name == "default",
        "licenseModel": spec.license_model in _ONE_LICENCE,
        "backupTarget": spec.backup_target == "region",
        "enableCustomerOwnedIP": not spec.enable_customer_owned_ip,
        # RDS retires each authority in turn.
        "caCertificateIdentifier": True,
        "maxAllocatedStorage": "maxAllocatedStorage" not in instance.running,
        "useDefaultProcessorFeatures": True,
        "processorFeatures": not spec.processor_features,
        "enableCloudwatchLogsExports": not spec.enable_cloudwatch_logs_exports,
        "tags": not spec.tags,
    }
    return _without(spec, [name for name, is_left_out in left_out.items() if is_left_out])
