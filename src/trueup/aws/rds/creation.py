"""Whether RDS would accept a create. A database is replaced only if it would."""

import re
from collections.abc import Iterator

from trueup.aws.client.caller import Caller
from trueup.aws.rds.api import create_request
from trueup.aws.rds.planning import rules, storage
from trueup.aws.rds.spec import DBInstanceSpec

# Fields that only some engines have.
_ENGINES = {
    "characterSetName": ("oracle", "sqlserver"),
    "ncharCharacterSetName": ("oracle",),
    "timezone": ("db2", "sqlserver"),
    "customIAMInstanceProfile": ("custom",),
}


def problems(spec: DBInstanceSpec) -> Iterator[str]:
    """What RDS's documentation forbids in the request for `spec`, which has trueup's defaults filled in."""
    if spec.multi_az and spec.availability_zone:
        yield "RDS refuses multiAZ with availabilityZone in a new instance. Remove availabilityZone"
    yield from rules.monitoring_problems(spec)
    if spec.db_snapshot_identifier or spec.db_cluster_identifier or spec.source_db_instance_identifier:
        return
    sent, engine = {name.lower() for name in create_request(spec)}, spec.engine.lower()
    if not (spec.allocated_storage and spec.master_username):
        yield "a new instance needs allocatedStorage and masterUsername. Add them"
    if not (spec.master_user_password or spec.manage_master_user_password):
        yield "a new instance needs masterUserPassword or manageMasterUserPassword: true. Add one"
    if spec.kms_key_id and not spec.storage_encrypted:
        yield "kmsKeyID needs storageEncrypted: true. Set that, or remove the key"
    for field, name in (("dbName", spec.db_name), ("masterUsername", spec.master_username)):
        if name and not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,63}", name):
            yield f"{field} must be a letter followed by letters, digits and underscores. Correct it"
    for field, engines in _ENGINES.items():
        if field.lower() in sent and not any(each in engine for each in engines):
            yield f"the engine {engine} has no {field}. Remove it"
    if spec.db_name and "sqlserver" in engine:
        yield f"the engine {engine} has no dbName. Remove it"
    yield from storage.problems(spec, spec.iops, spec.storage_throughput)


def password_problem(password: str | None) -> str | None:
    if password is None or re.fullmatch(r'[^/"@ ]{8,128}', password):
        return None
    return 'masterUserPassword must have 8 to 128 characters, and no /, ", @ or space. Change the Secret'


async def not_on_offer(aws: Caller, spec: DBInstanceSpec) -> str | None:
    """RDS withdraws versions and classes, while the instances that have them run on."""
    engine, version, size = spec.engine.lower(), spec.engine_version, spec.db_instance_class
    listing = aws.pages(
        "rds", "DescribeOrderableDBInstanceOptions", "Marker", Engine=engine, DBInstanceClass=size
    )
    async for page in listing:
        for option in page["OrderableDBInstanceOptions"]:
            if not version or f"{option['EngineVersion']}.".startswith(f"{version}."):
                return None
    wanted = f"{engine} {version}" if version else engine
    return f"RDS does not offer {wanted} on {size}. Correct engine, engineVersion or dbInstanceClass"
