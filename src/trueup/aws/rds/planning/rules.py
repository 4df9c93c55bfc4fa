"""What a database's spec may say, and what may be done to it in each state. All of it is pure."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from msgspec.structs import replace as respec

from trueup import Objection, PermanentError, Plan
from trueup.aws.kind import refusals
from trueup.aws.rds.api import Instance, upgrades_major_version
from trueup.aws.rds.planning import storage
from trueup.aws.rds.planning.versions import is_major_upgrade
from trueup.aws.rds.spec import DBInstanceSpec, UnsupportedField, is_default_group
from trueup.ext import fields_of, make_plan, show_value

# RDS adds states, so any that is not named here counts as one that will pass.
USABLE = ("available", "backing-up", "storage-optimization")
NO_SNAPSHOT = ("failed", "incompatible-restore", "incompatible-network")
_CURABLE = ("storage-full", "incompatible-parameters", "incompatible-option-group")
STUCK = (
    *NO_SNAPSHOT,
    *_CURABLE,
    "stopped",
    "restore-error",
    "incompatible-create",
    "insufficient-capacity",
    "inaccessible-encryption-credentials",
    "inaccessible-encryption-credentials-recoverable",
)
_MONITORING = (
    "monitoringInterval",
    "monitoringRoleARN",
    "performanceInsightsEnabled",
    "performanceInsightsRetentionPeriod",
    "databaseInsightsMode",
)


def is_modifiable(instance: Instance) -> bool:
    return instance.status in (*USABLE, *_CURABLE)


def validate_login(spec: DBInstanceSpec, namespace: str) -> None:
    for secret in (spec.master_user_password, spec.tde_credential_password):
        if secret and namespace and secret.namespace not in (None, "", namespace):
            raise PermanentError(
                f"the Secret {secret.namespace}/{secret.name} is in another namespace. Copy it here",
                reason="Invalid",
            )
    if spec.master_user_password and spec.manage_master_user_password:
        raise PermanentError("set masterUserPassword or manageMasterUserPassword, not both", reason="Invalid")


def validate(spec: DBInstanceSpec, namespace: str) -> None:
    for info in fields_of(DBInstanceSpec):
        if (refused := info.marker(UnsupportedField)) and getattr(spec, info.attribute) is not None:
            raise PermanentError(f"{info.name}: {refused.description}", reason="Invalid")
    validate_login(spec, namespace)
    if spec.port and spec.port < 1150:  # `trueup plan` does not run the CRD's rule.
        raise PermanentError("port must be at least 1150. Correct it", reason="Invalid")
    origins = {
        "dbSnapshotIdentifier": spec.db_snapshot_identifier,
        "dbClusterIdentifier": spec.db_cluster_identifier,
        "sourceDBInstanceIdentifier": spec.source_db_instance_identifier,
    }
    if len(given := [name for name, value in origins.items() if value]) > 1:
        raise PermanentError(f"set {given[0]} or {given[1]}, not both", reason="Invalid")
    if spec.processor_features and spec.use_default_processor_features:
        raise PermanentError(
            "set processorFeatures or useDefaultProcessorFeatures, not both", reason="Invalid"
        )
    keys = [tag.key for tag in spec.tags or ()]
    if twice := next((key for key in keys if keys.count(key) > 1), None):
        raise PermanentError(f"tags lists {twice} twice. Remove one", reason="Invalid")


def monitoring_problems(spec: DBInstanceSpec) -> Iterator[str]:
    if spec.monitoring_interval not in (None, 0, 1, 5, 10, 15, 30, 60):
        yield "monitoringInterval must be 0, 1, 5, 10, 15, 30 or 60. Correct it"
    elif spec.monitoring_interval and not spec.monitoring_role_arn:
        yield "monitoringInterval needs monitoringRoleARN. Add it"
    if spec.performance_insights_retention_period not in (None, 7, *range(31, 714, 31), 731):
        yield "performanceInsightsRetentionPeriod must be 7, a multiple of 31 up to 713, or 731. Correct it"


def with_coming_group(spec: DBInstanceSpec, instance: Instance) -> Instance:
    """RDS may not show the group of a pending major upgrade, and would refuse it for the running version."""
    group, running = spec.db_parameter_group_name, instance.running.get("engineVersion", "")
    is_upgrading = is_major_upgrade(spec.engine, running, instance.pending.get("engineVersion", running))
    if not (group and is_upgrading) or group.lower() == instance.running.get("dbParameterGroupName"):
        return instance
    return replace(instance, pending={"dbParameterGroupName": group.lower(), **instance.pending})


def pending_unasked(spec: DBInstanceSpec, instance: Instance) -> dict[str, Any]:
    """The pending changes that bring the instance no nearer to the spec."""

    def differing(pending: Mapping[str, Any]) -> set[str]:
        return {change.field for change in make_plan(spec, instance.state(pending), {}).changes}

    asked = differing({}) - differing(instance.pending)
    return {name: value for name, value in instance.pending.items() if name not in asked}


def describe_pending(pending: Mapping[str, Any]) -> list[str]:
    return [f"{name}: {show_value(value)}" for name, value in sorted(pending.items())]


def not_a_replica(spec: DBInstanceSpec, instance: Instance) -> str | None:
    if instance.is_replica or not (source := spec.source_db_instance_identifier):
        return None
    return (
        f"the instance is not a replica of {source}: it was promoted, or never was one, and may have data of "
        "its own. To keep it, remove sourceDBInstanceIdentifier. For a new replica, create another object"
    )


def _refused_changes(plan: Plan[DBInstanceSpec], instance: Instance) -> Iterator[Objection]:
    """What RDS would refuse is held back, so that it does not take the other changes down with it."""
    target, before = plan.target, plan.observed or plan.target
    problems: dict[tuple[str, ...], Iterable[str]] = {}
    size = storage.raised(before.allocated_storage or 0, target.allocated_storage or 0)
    iops = target.iops if plan.changes_to("iops") else None
    throughput = target.storage_throughput if plan.changes_to("storageThroughput") else None
    problems[storage.FIELDS] = storage.problems(respec(target, allocated_storage=size), iops, throughput)
    problems[_MONITORING] = monitoring_problems(target)
    if before.performance_insights_kms_key_id:
        problems["performanceInsightsKMSKeyID",] = [
            "RDS cannot change performanceInsightsKMSKeyID. Revert it"
        ]
    if instance.replicas and target.backup_retention_period == 0:
        problems["backupRetentionPeriod",] = [
            "a source of replicas needs backups. Raise backupRetentionPeriod"
        ]
    for fields, messages in problems.items():
        if plan.changes_to(*fields):
            yield from (Objection("Invalid", each, fields=fields, approvable=False) for each in messages)


def _replacement_problems(plan: Plan[DBInstanceSpec], spec: DBInstanceSpec) -> Iterator[str | None]:
    yield not_a_replica(spec, plan.details)
    if spec.db_snapshot_identifier:
        fixed = ", ".join(change.path for change in plan.changes if change.fixed)
        yield (
            f"changing {fixed} replaces the database, but a restore would take that from the snapshot again. "
            "Make the spec match the database, or remove dbSnapshotIdentifier to get an empty one"
        )
    groups = {"dbParameterGroupName": spec.db_parameter_group_name, "optionGroupName": spec.option_group_name}
    for field, group in groups.items():
        if group and not is_default_group(group) and plan.changes_to("engine") and not plan.changes_to(field):
            yield f"{field} names a group of the old engine, which a new instance cannot use. Change it too"


def protection_of(spec: DBInstanceSpec, instance: Instance, name: str) -> str | None:
    """What protects the instance from deletion, and how to lift that."""
    if instance.cluster and spec.deletion_protection:
        return (
            "the spec has deletionProtection, which RDS does not apply to a cluster's members, so trueup "
            "does. To go on, remove it"
        )
    if instance.running.get("deletionProtection"):
        return (
            "the instance has AWS's deletion protection, which trueup leaves on. To go on, run "
            f"aws rds modify-db-instance --db-instance-identifier {name} --no-deletion-protection"
        )
    return None


def objections_to(plan: Plan[DBInstanceSpec], instance: Instance, spec: DBInstanceSpec) -> list[Objection]:
    if plan.action == "replace":
        return refusals(_replacement_problems(plan, spec))
    found = list(_refused_changes(plan, instance))
    changed = [change.field for change in plan.changes if change.field != "tags"]
    if changed and instance.status in STUCK and not is_modifiable(instance):
        message = f"RDS cannot modify an instance that is {instance.status}. Start or repair it in AWS"
        found.append(Objection("NotModifiable", message, fields=changed, approvable=False))
    if instance.status == "storage-optimization" and plan.changes_to(*storage.FIELDS):
        message = "the storage change waits until RDS has optimised the last one, which can take hours"
        found.append(Objection("StorageOptimizing", message, fields=storage.FIELDS, approvable=False))
    if upgrades_major_version(plan, instance):
        versions = f"from {instance.running['engineVersion']} to {plan.target.engine_version}"
        # These groups belong to one major version, so they change with it.
        fields = ("engineVersion", "dbParameterGroupName", "optionGroupName")
        found.append(
            Objection("MajorUpgrade", f"The major upgrade {versions} cannot be undone", fields=fields)
        )
    if changed and spec.apply_immediately:
        swept = {
            name: value for name, value in pending_unasked(spec, instance).items() if name not in changed
        }
        if swept:
            message = f"applyImmediately also applies what is pending ({', '.join(describe_pending(swept))})"
            found.append(Objection("PendingChanges", message, fields=changed))
    return found
