"""An instance's source, replicas and cluster: who may have their data, and what a deletion does to them."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from trueup import Key, Objection, Owner, PermanentError
from trueup.aws.client.caller import Caller
from trueup.aws.kind import refusals
from trueup.aws.rds.api import Instance, read_instance
from trueup.aws.rds.planning import rules
from trueup.aws.rds.spec import DBInstanceSpec
from trueup.ext import how_to_allow_adoption


async def read_source(aws: Caller, name: str) -> Instance | None:
    """An ARN names an instance in its own region."""
    aws = aws.in_region(name.split(":")[3]) if name.startswith("arn:") else aws
    reply = await aws.find("rds", "DescribeDBInstances", "DBInstanceNotFound", DBInstanceIdentifier=name)
    return read_instance(reply["DBInstances"][0]) if reply and reply["DBInstances"] else None


async def _read_cluster(aws: Caller, name: str) -> Mapping[str, Any] | None:
    reply = await aws.find("rds", "DescribeDBClusters", "DBClusterNotFoundFault", DBClusterIdentifier=name)
    return next(iter(reply["DBClusters"]), None) if reply else None


def is_tenants(source: Instance | None, owner_id: str, namespace: str) -> bool:
    owner = source and Owner.from_tags(source.tags)
    return bool(owner and owner.id == owner_id and owner.object.startswith(f"{namespace}/"))


def not_allowed(spec: DBInstanceSpec, namespace: str) -> Objection:
    """It reads the same whether or not the source exists."""
    advice = f"adoption must be allowed here. {how_to_allow_adoption(namespace)}"
    if source := spec.source_db_instance_identifier:
        message = (
            f"no DBInstance in this namespace owns a database {source}. If one is about to, the replica "
            f"follows by itself. To replicate someone else's, {advice}"
        )
        return Objection("ReplicaNotAllowed", message, approvable=False)
    message = f"a member of {spec.db_cluster_identifier} can read the cluster's data. For that, {advice}"
    return Objection("JoinNotAllowed", message, approvable=False)


def _mismatches(spec: DBInstanceSpec, parent: str, reply: Mapping[str, Any]) -> Iterator[str]:
    if spec.engine.lower() != reply["Engine"]:
        yield f"{parent} has the engine {reply['Engine']}. Correct engine"
    if (spec.storage_encrypted or spec.kms_key_id) and not reply.get("StorageEncrypted"):
        yield f"{parent} is not encrypted, so this instance cannot be. Remove storageEncrypted and kmsKeyID"


def _waiting(reason: str, message: str) -> list[Objection]:
    return [Objection(reason, message, approvable=False)]


async def objections_to_creating(aws: Caller, spec: DBInstanceSpec) -> list[Objection]:
    if name := spec.source_db_instance_identifier:
        return _source_objections(spec, await read_source(aws, name), aws.region)
    if name := spec.db_cluster_identifier:
        return _cluster_objections(spec, await _read_cluster(aws, name))
    return []


def _source_objections(spec: DBInstanceSpec, source: Instance | None, region: str | None) -> list[Objection]:
    name = f"the source {spec.source_db_instance_identifier}"
    if source is None:
        return _waiting("SourceMissing", f"{name} does not exist. Create it, or correct the name")
    problems = list(_mismatches(spec, name, source.reply))
    if source.cluster:
        problems.append(f"{name} is in a cluster. Set dbClusterIdentifier: {source.cluster} instead")
    if not source.running.get("backupRetentionPeriod"):
        problems.append(f"{name} keeps no backups, which a replica needs. Set its backupRetentionPeriod")
    if source.running["manageMasterUserPassword"] and "sqlserver" not in source.running["engine"]:
        problems.append(
            f"{name} can have no replica while RDS manages its password. Give it a masterUserPassword and "
            "manageMasterUserPassword: false"
        )
    is_far = source.reply["DBInstanceArn"].split(":")[3] != region
    if is_far and source.running.get("storageEncrypted") and not spec.kms_key_id:
        problems.append(f"{name} is encrypted and in another region. Set kmsKeyID to a key in {region}")
    if problems or source.status in rules.USABLE:
        return refusals(problems)
    return _waiting(
        "SourceUnavailable", f"{name} is {source.status}. The replica waits until it is available"
    )


def _cluster_objections(spec: DBInstanceSpec, cluster: Mapping[str, Any] | None) -> list[Objection]:
    name = f"the cluster {spec.db_cluster_identifier}"
    if cluster is None:
        return _waiting("ClusterMissing", f"{name} does not exist. Create it, or correct dbClusterIdentifier")
    found = refusals(_mismatches(spec, name, cluster))
    # A new cluster takes its first member while it is still being created.
    if found or cluster["Status"] in (*rules.USABLE, "creating"):
        return found
    return _waiting("ClusterUnavailable", f"{name} is {cluster['Status']}. The instance waits to join it")


async def objections_to_deleting(
    aws: Caller, instance: Instance, is_leaving: Callable[[Instance], bool]
) -> list[Objection]:
    """`is_leaving` says whether another member of its cluster may be deleted too."""
    found, name = [], instance.running["dbInstanceIdentifier"]
    if replicas := ", ".join(instance.replicas):
        message = (
            f"Deleting {name} ends replication to {replicas}. RDS promotes a replica in the same region to "
            "a database of its own, which takes writes"
        )
        found.append(Objection("HasReplicas", message))
    source = instance.running.get("sourceDBInstanceIdentifier", "")
    # RDS does not promote a replica in another region when its source is deleted.
    if source.startswith("arn:") and not await _is_there(aws, source):
        message = (
            f"The source of {name} is gone or cannot be read, and RDS takes no final snapshot of a replica. "
            "It may be the last copy of the data; to keep a snapshot, promote it first"
        )
        found.append(Objection("SourceMissing", message))
    if instance.cluster and not await _has_other_member(aws, instance, is_leaving):
        message = (
            f"No other instance is sure to stay in the cluster {instance.cluster}. Without {name} the "
            "cluster keeps its data, but nothing can connect to it"
        )
        found.append(Objection("LastClusterMember", message))
    return found


async def _is_there(aws: Caller, source: str) -> bool:
    try:
        found = await read_source(aws, source)
    except PermanentError:
        return False
    return found is not None and found.status != "deleting"


async def _has_other_member(aws: Caller, instance: Instance, is_leaving: Callable[[Instance], bool]) -> bool:
    filters = [{"Name": "db-cluster-id", "Values": [instance.cluster]}]
    async for page in aws.pages("rds", "DescribeDBInstances", "Marker", Filters=filters):
        for other in map(read_instance, page["DBInstances"]):
            is_serving = other.status not in ("creating", "deleting", *rules.STUCK)
            is_other = other.reply["DBInstanceArn"] != instance.reply["DBInstanceArn"]
            if is_serving and is_other and not is_leaving(other):
                return True
    return False


def object_of(member: Instance, owner_id: str) -> Key | None:
    """The object that owns it in this install."""
    owner = Owner.from_tags(member.tags)
    if owner is None or owner.id != owner_id:
        return None
    namespace, _, name = owner.object.partition("/")
    return Key(namespace, name)
