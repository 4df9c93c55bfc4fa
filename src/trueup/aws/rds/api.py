"""Reads RDS's description of an instance as a spec, and turns specs and plans into its parameters.

Passwords and tags are added by the caller.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec.structs import replace

from trueup import Plan, WriteOnly
from trueup.aws.fields.tags import visible_tags
from trueup.aws.rds.planning import storage
from trueup.aws.rds.planning.versions import is_major_upgrade
from trueup.aws.rds.spec import DBInstanceSpec, is_default_group
from trueup.ext import fields_of, to_plain

# RDS's names differ from ACK's in letter case alone, apart from the few that `_flatten` renames.
_FIELDS = {f.name.lower(): f.name for f in fields_of(DBInstanceSpec) if not f.marker(WriteOnly)}

_PARAMETER_NAMES = """
    DBInstanceIdentifier DBInstanceClass Engine EngineVersion DBName DBClusterIdentifier LicenseModel
    CharacterSetName NcharCharacterSetName Timezone OptionGroupName DBParameterGroupName ProcessorFeatures
    UseDefaultProcessorFeatures CustomIamInstanceProfile DeletionProtection AllocatedStorage
    MaxAllocatedStorage StorageType Iops StorageThroughput StorageEncrypted KmsKeyId AvailabilityZone MultiAZ
    Port NetworkType PubliclyAccessible EnableCustomerOwnedIp DBSubnetGroupName VpcSecurityGroupIds
    CACertificateIdentifier MasterUsername ManageMasterUserPassword MasterUserSecretKmsKeyId
    EnableIAMDatabaseAuthentication Domain DomainIAMRoleName TdeCredentialArn AutoMinorVersionUpgrade
    PreferredMaintenanceWindow PreferredBackupWindow BackupRetentionPeriod BackupTarget CopyTagsToSnapshot
    MonitoringInterval MonitoringRoleArn PerformanceInsightsKMSKeyId PerformanceInsightsRetentionPeriod
    DatabaseInsightsMode EnableCloudwatchLogsExports PromotionTier ReplicaMode"""
_INSIGHTS = "EnablePerformanceInsights"
_PARAMETERS = {name.lower(): name for name in _PARAMETER_NAMES.split()}
_PARAMETERS["performanceinsightsenabled"] = _INSIGHTS
# A restore takes these from the snapshot, or leaves them to a later modification.
_NOT_IN_RESTORE = """
    Engine EngineVersion DBClusterIdentifier CharacterSetName NcharCharacterSetName Timezone AllocatedStorage
    MaxAllocatedStorage StorageEncrypted KmsKeyId MasterUsername ManageMasterUserPassword
    MasterUserSecretKmsKeyId PreferredMaintenanceWindow MonitoringInterval MonitoringRoleArn
    EnablePerformanceInsights PerformanceInsightsKMSKeyId PerformanceInsightsRetentionPeriod
    DatabaseInsightsMode"""
# The same for a replica, which also starts with the groups of its source.
_NOT_IN_REPLICA = """
    Engine EngineVersion TdeCredentialArn PreferredMaintenanceWindow PreferredBackupWindow
    BackupRetentionPeriod"""
_GROUPS = ("DBParameterGroupName", "OptionGroupName")
_GP3_BASELINE = {"Iops": 3000, "StorageThroughput": 125}
# A change to the first is refused unless the others come with it.
_COMPANIONS = {
    "Domain": ("DomainIAMRoleName",),
    "DomainIAMRoleName": ("Domain",),
    "MasterUserSecretKmsKeyId": ("ManageMasterUserPassword",),
    "MonitoringInterval": ("MonitoringRoleArn",),
    "MonitoringRoleArn": ("MonitoringInterval",),
    "PerformanceInsightsKMSKeyId": (_INSIGHTS,),
    "PerformanceInsightsRetentionPeriod": (_INSIGHTS,),
    "DatabaseInsightsMode": (_INSIGHTS, "PerformanceInsightsRetentionPeriod"),
}


@dataclass(frozen=True)
class Instance:
    """`running` and `pending` hold plain values, by the spec's field names."""

    reply: Mapping[str, Any]
    running: Mapping[str, Any]
    pending: Mapping[str, Any]
    tags: Mapping[str, str]

    @property
    def status(self) -> str:
        return str(self.reply["DBInstanceStatus"])

    @property
    def needs_reboot(self) -> bool:
        groups = self.reply.get("DBParameterGroups", ())
        return any(group.get("ParameterApplyStatus") == "pending-reboot" for group in groups)

    @property
    def cluster(self) -> str | None:
        return self.running.get("dbClusterIdentifier")

    @property
    def is_replica(self) -> bool:
        return "sourceDBInstanceIdentifier" in self.running or bool(
            self.reply.get("ReadReplicaSourceDBClusterIdentifier")
        )

    @property
    def replicas(self) -> list[str]:
        listings = ("ReadReplicaDBInstanceIdentifiers", "ReadReplicaDBClusterIdentifiers")
        return [name for listing in listings for name in self.reply.get(listing, ())]

    @property
    def is_changing_password(self) -> bool:
        return "MasterUserPassword" in self.reply.get("PendingModifiedValues", {})

    @property
    def replication_fault(self) -> str | None:
        faulty = (info for info in self.reply.get("StatusInfos", ()) if info.get("Normal") is False)
        return next((": ".join(filter(None, (i.get("Status"), i.get("Message")))) for i in faulty), None)

    def state(self, pending: Mapping[str, Any]) -> DBInstanceSpec:
        """What it will be once these pending changes are made."""
        values = {**self.running, **pending, "dbInstanceIdentifier": self.running["dbInstanceIdentifier"]}
        values["useDefaultProcessorFeatures"] = not values.get("processorFeatures")
        # With autoscaling off RDS reports no limit, and a limit of the present size is what turns it off.
        values.setdefault("maxAllocatedStorage", values.get("allocatedStorage"))
        values["tags"] = [{"key": k, "value": v} for k, v in sorted(visible_tags(self.tags).items())]
        return storage.as_reported(msgspec.convert(values, DBInstanceSpec))


def read_instance(reply: Mapping[str, Any]) -> Instance:
    tags = {tag["Key"]: tag.get("Value", "") for tag in reply.get("TagList", ())}
    pending = dict(reply.get("PendingModifiedValues", {}))
    if logs := pending.get("PendingCloudwatchLogsExports"):
        exported = {*reply.get("EnabledCloudwatchLogsExports", ()), *logs.get("LogTypesToEnable", ())}
        pending["EnableCloudwatchLogsExports"] = sorted(exported - {*logs.get("LogTypesToDisable", ())})
    for group in reply.get("DBParameterGroups", ()):
        if group.get("ParameterApplyStatus") == "pending-database-upgrade":
            pending["DBParameterGroupName"] = group["DBParameterGroupName"]
    return Instance(reply, _as_fields(_flatten(reply)), _as_fields(pending), tags)


def _as_fields(values: Mapping[str, Any]) -> dict[str, Any]:
    found = {_FIELDS[key.lower()]: value for key, value in values.items() if key.lower() in _FIELDS}
    found["enableIAMDatabaseAuthentication"] = values.get("IAMDatabaseAuthenticationEnabled")
    if "processorFeatures" in found:
        found["processorFeatures"] = [
            {"name": f["Name"], "value": f["Value"]} for f in found["processorFeatures"]
        ]
    return {name: value for name, value in found.items() if value not in (None, "")}


def _flatten(reply: Mapping[str, Any]) -> dict[str, Any]:
    def staying(listing: str, key: str) -> list[Any]:
        items = (item for item in reply.get(listing, ()) if "remov" not in item.get("Status", ""))
        return [i.get(key) for i in items if i.get("ParameterApplyStatus") != "pending-database-upgrade"]

    def first(listing: str, key: str) -> Any:
        return next(iter(staying(listing, key)), None)

    return {
        **reply,
        "Port": reply.get("Endpoint", {}).get("Port"),
        "DBSubnetGroupName": reply.get("DBSubnetGroup", {}).get("DBSubnetGroupName"),
        "DBParameterGroupName": first("DBParameterGroups", "DBParameterGroupName"),
        "OptionGroupName": first("OptionGroupMemberships", "OptionGroupName"),
        "VpcSecurityGroupIds": staying("VpcSecurityGroups", "VpcSecurityGroupId") or None,
        "Domain": first("DomainMemberships", "Domain"),
        "DomainIAMRoleName": first("DomainMemberships", "IAMRoleName"),
        "EnableCustomerOwnedIp": reply.get("CustomerOwnedIpEnabled", False),
        "ManageMasterUserPassword": "MasterUserSecret" in reply,
        "MasterUserSecretKmsKeyId": reply.get("MasterUserSecret", {}).get("KmsKeyId"),
        "EnableCloudwatchLogsExports": reply.get("EnabledCloudwatchLogsExports"),
        "SourceDBInstanceIdentifier": reply.get("ReadReplicaSourceDBInstanceIdentifier"),
        # RDS leaves these out where they cannot be turned on.
        "MonitoringInterval": reply.get("MonitoringInterval", 0),
        "PerformanceInsightsEnabled": reply.get("PerformanceInsightsEnabled", False),
    }


def with_safe_defaults(spec: DBInstanceSpec) -> DBInstanceSpec:
    """For a new instance. RDS's own defaults are public and unencrypted, with one day of backups."""
    defaults: dict[str, Any] = {"publicly_accessible": False}
    # A cluster, or a replica's source, has the storage and the backups.
    if not (spec.db_cluster_identifier or spec.source_db_instance_identifier):
        storage_type = "io1" if spec.iops else "gp3"
        defaults |= {"storage_encrypted": True, "storage_type": storage_type, "backup_retention_period": 7}
    if spec.db_snapshot_identifier:
        defaults.pop("storage_encrypted", None)  # the snapshot decides
    return replace(spec, **{name: value for name, value in defaults.items() if getattr(spec, name) is None})


def create_request(target: DBInstanceSpec) -> dict[str, Any]:
    request = _parameters(target)
    request.pop("UseDefaultProcessorFeatures", None)
    # RDS picks the default group that fits the version.
    request = {
        name: value
        for name, value in request.items()
        if value != [] and not (name in _GROUPS and is_default_group(value))
    }
    if request.get("MaxAllocatedStorage", 0) <= (target.allocated_storage or 0):
        request.pop("MaxAllocatedStorage", None)
    return _without_gp3_baseline(request, target)


def restore_request(target: DBInstanceSpec, size: int) -> dict[str, Any]:
    """It starts at the snapshot's `size`, which autoscaling may have taken past the spec's."""
    target = storage.wanted(replace(target, allocated_storage=size), None)
    left_out = _NOT_IN_RESTORE.split()
    if not target.engine.lower().startswith("oracle"):
        left_out.append("DBName")
    if storage.is_small_gp3(target):
        left_out += _GP3_BASELINE
    request = {name: value for name, value in create_request(target).items() if name not in left_out}
    return request | {"DBSnapshotIdentifier": target.db_snapshot_identifier}


def replica_request(target: DBInstanceSpec, source: Instance) -> dict[str, Any]:
    """What it leaves out follows as an ordinary change."""
    engine, origin = target.engine.lower(), source.state({})
    size = origin.allocated_storage or 0
    if "sqlserver" not in engine:
        size = max(size, target.allocated_storage or 0)
    storage_type = target.storage_type or (origin.storage_type if target.iops else None)
    target = storage.wanted(replace(target, allocated_storage=size, storage_type=storage_type), None)
    left_out = _NOT_IN_REPLICA.split()
    if not engine.startswith(("oracle", "db2")):
        left_out.append("DBParameterGroupName")
    if "sqlserver" in engine or (size == origin.allocated_storage and not target.iops):
        left_out.append("AllocatedStorage")
    request = {name: value for name, value in create_request(target).items() if name not in left_out}
    if target.source_region:
        request["SourceRegion"] = target.source_region
    return request | {"SourceDBInstanceIdentifier": target.source_db_instance_identifier}


def modify_request(plan: Plan[DBInstanceSpec], instance: Instance) -> dict[str, Any]:
    """Only what changes, and what RDS needs beside it. Empty if there is nothing to modify."""
    target, whole = plan.target, _parameters(plan.target)
    names = {_PARAMETERS[change.field.lower()] for change in plan.changes if change.field != "tags"}
    names.update(*(_COMPANIONS.get(name, ()) for name in tuple(names)))
    if not target.monitoring_interval:
        names.discard("MonitoringRoleArn")
    if not target.performance_insights_enabled:
        names.discard("PerformanceInsightsRetentionPeriod")
    if plan.changes_to(*storage.FIELDS) and whole.get("StorageType") in ("gp3", "io1", "io2"):
        names |= {"AllocatedStorage", "Iops"}
        if (
            whole["StorageType"] == "gp3"
            and not plan.changes_to("iops", "storageThroughput")
            and not _keeps_iops(plan)
        ):
            names.remove("Iops")
    if upgrades_major_version(plan, instance) and not is_default_group(target.db_parameter_group_name):
        names.add("DBParameterGroupName")
    request = {name: whole[name] for name in names if name in whole}
    size = instance.running.get("allocatedStorage", 0)
    if request.get("AllocatedStorage", 0) > size:
        request["AllocatedStorage"] = storage.raised(size, request["AllocatedStorage"])
        target = replace(target, allocated_storage=request["AllocatedStorage"])
    if "Iops" in request and storage.type_of(target) == "gp3":
        request["Iops"] = max(request["Iops"], storage.baseline(target)[0])
    if (logs := request.pop("EnableCloudwatchLogsExports", None)) is not None:
        present = set(instance.state(instance.pending).enable_cloudwatch_logs_exports or ())
        running = set(instance.running.get("enableCloudwatchLogsExports", ()))
        parts = {
            "EnableLogTypes": set(logs) - (present & running),
            "DisableLogTypes": (present | running) - set(logs),
        }
        request["CloudwatchLogsExportConfiguration"] = {
            key: sorted(part) for key, part in parts.items() if part
        }
    if "Port" in request:
        request["DBPortNumber"] = request.pop("Port")
    if upgrades_major_version(plan, instance):
        request["AllowMajorVersionUpgrade"] = True
    return _without_gp3_baseline(request, target)


def upgrades_major_version(plan: Plan[DBInstanceSpec], instance: Instance) -> bool:
    running, wanted = instance.running.get("engineVersion"), plan.target.engine_version
    if not (running and wanted and plan.changes_to("engineVersion")):
        return False
    return is_major_upgrade(plan.target.engine, running, wanted)


def _parameters(spec: DBInstanceSpec) -> dict[str, Any]:
    plain = to_plain(spec)
    found = {_PARAMETERS[name.lower()]: value for name, value in plain.items() if name.lower() in _PARAMETERS}
    for name, spell in (("Engine", str.lower), ("StorageType", str.lower), ("NetworkType", str.upper)):
        if name in found:
            found[name] = spell(found[name])
    if spec.processor_features:
        found["ProcessorFeatures"] = [{"Name": f.name, "Value": f.value} for f in spec.processor_features]
    return found


def _keeps_iops(plan: Plan[DBInstanceSpec]) -> bool:
    """Whether the IOPS that were read are a choice that still applies, and not a small volume's baseline."""
    before = plan.observed
    return before is not None and not storage.is_small_gp3(before) and not storage.is_small_gp3(plan.target)


def _without_gp3_baseline(request: dict[str, Any], target: DBInstanceSpec) -> dict[str, Any]:
    if not storage.is_small_gp3(target):
        return request
    return {name: value for name, value in request.items() if _GP3_BASELINE.get(name) != value}
