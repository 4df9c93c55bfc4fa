"""Final snapshots: what they are called, whose they are, and what they mean for a new database."""

import re
import time
from collections.abc import Mapping
from secrets import token_hex
from typing import Any

from trueup import Objection
from trueup.aws.client.caller import Caller
from trueup.aws.rds.api import Instance
from trueup.aws.rds.planning import rules
from trueup.aws.rds.spec import DBInstance, DBInstanceSpec
from trueup.ext import digest, how_to_allow_adoption

Snapshot = Mapping[str, Any]

WAITS = "the deletion waits, because RDS takes no final snapshot"
_SKIP = "rds.services.k8s.aws/skip-final-snapshot"
# Release 0.1.0 left out the tenant.
_FINAL = re.compile(r"[a-z0-9-]+-final-(?P<moment>\d{8}-\d{6})-[0-9a-f]{6}(-(?P<tenant>[0-9a-f]{16}))?")


def tenant_mark(owner_id: str, namespace: str) -> str:
    """It goes in a snapshot's name, because a delete cannot tag the snapshot that it takes."""
    return digest(owner_id, namespace)[:16]


def final_name(identifier: str, tenant: str) -> str:
    """A name that was never used."""
    return f"{identifier}-final-{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{token_hex(3)}-{tenant}"


def why_not_needed(obj: DBInstance, instance: Instance) -> str | None:
    """It goes by what RDS reports, since a replica that was promoted has data of its own."""
    if instance.cluster:
        return f"the data stays in the cluster {instance.cluster}"
    if instance.is_replica:
        return "the instance is a replica"
    return f"the annotation {_SKIP} says so" if is_skipped(obj) else None


def is_skipped(obj: DBInstance) -> bool:
    return obj.metadata.annotations.get(_SKIP) == "true"


def why_impossible(obj: DBInstance, instance: Instance) -> str | None:
    if why_not_needed(obj, instance):
        return None
    advice = f'To delete it without one, set the annotation {_SKIP}: "true"'
    if instance.running["engine"].startswith("custom-"):
        return f"{WAITS} of an RDS Custom instance. Take a snapshot yourself. {advice}"
    is_broken = instance.status in rules.NO_SNAPSHOT
    return f"{WAITS} while the instance is {instance.status}. {advice}" if is_broken else None


def belongs_to(name: str, tenant: str) -> bool:
    match = _FINAL.fullmatch(name.lower())
    return match is not None and match["tenant"] == tenant


async def newest_final(aws: Caller, identifier: str) -> str | None:
    """Of those that trueup took of a database of this name. One that is still being taken counts."""
    found = []
    listing = aws.pages(
        "rds", "DescribeDBSnapshots", "Marker", DBInstanceIdentifier=identifier, SnapshotType="manual"
    )
    async for page in listing:
        for snapshot in page["DBSnapshots"]:
            match = _FINAL.fullmatch(snapshot["DBSnapshotIdentifier"])
            if match and snapshot["Status"] not in ("deleting", "failed"):
                taken = snapshot.get("SnapshotCreateTime")
                found.append((match["moment"], taken.timestamp() if taken else time.time(), match[0]))
    return max(found)[2] if found else None


async def read_snapshot(aws: Caller, name: str) -> Snapshot | None:
    reply = await aws.find(
        "rds",
        "DescribeDBSnapshots",
        "DBSnapshotNotFound",
        DBSnapshotIdentifier=name,
        IncludeShared=name.startswith("arn:") or None,
        SnapshotType="automated" if name.startswith("rds:") else None,
    )
    return next(iter(reply["DBSnapshots"]), None) if reply else None


def not_allowed(name: str, namespace: str) -> Objection:
    message = (
        f"the snapshot {name} is not marked as a final snapshot from this namespace, and adoption is not "
        f"allowed here. {how_to_allow_adoption(namespace)}"
    )
    return Objection("RestoreNotAllowed", message, approvable=False)


def restore_objections(spec: DBInstanceSpec, snapshot: Snapshot | None) -> list[Objection]:
    """Why the snapshot cannot become the database that the spec describes."""
    name = f"the snapshot {spec.db_snapshot_identifier}"
    if snapshot is None:
        message = f"{name} does not exist. Correct dbSnapshotIdentifier"
        return [Objection("SnapshotMissing", message, approvable=False)]
    if snapshot["Status"] != "available":
        message = f"{name} is {snapshot['Status']}. It is restored once it is available"
        return [Objection("SnapshotUnavailable", message, approvable=False)]
    inherited = (
        ("engine", spec.engine.lower(), snapshot.get("Engine")),
        ("masterUsername", spec.master_username, snapshot.get("MasterUsername")),
        ("storageEncrypted", spec.storage_encrypted, snapshot.get("Encrypted")),
    )
    return [
        Objection(
            "Invalid", f"{name} has {field}: {has}, which a restore keeps. Correct the spec", approvable=False
        )
        for field, wanted, has in inherited
        if None not in (wanted, has) and wanted != has
    ]


def forgotten_data(spec: DBInstanceSpec, newest: str | None) -> list[Objection]:
    """A manifest that comes back may name no snapshot, or still name the one from the time before."""
    source = spec.db_snapshot_identifier
    if newest is None or newest == (source or "").lower().rpartition(":snapshot:")[2]:
        return []
    message = (
        f"trueup deleted a database of this name, and its data is in the final snapshot {newest}. To restore "
        f"that, set dbSnapshotIdentifier: {newest}. Approving "
        + (f"restores {source} instead" if source else "creates an empty database")
    )
    return [Objection("FinalSnapshotExists", message)]
