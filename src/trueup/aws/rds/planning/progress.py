"""When to believe `available`, which RDS goes on saying after it has accepted a change. It is pure."""

from collections.abc import Collection, Iterable

from msgspec.structs import replace

from trueup.aws.rds.api import Instance
from trueup.aws.rds.planning import rules
from trueup.aws.rds.spec import Modification
from trueup.ext import digest, epoch_seconds, timestamp, to_plain

PASSWORD = "masterUserPassword"
# RDS may take this many settle times to begin: a minute, by default.
_SLOWEST_START = 6
# RDS makes these changes as it accepts them.
_INSTANT = """
    tags deletionProtection copyTagsToSnapshot autoMinorVersionUpgrade preferredMaintenanceWindow
    preferredBackupWindow maxAllocatedStorage promotionTier"""
# And these in the maintenance window, unless it is told otherwise.
_DEFERRED = """
    allocatedStorage storageType iops storageThroughput dbInstanceClass engineVersion multiAZ licenseModel
    backupRetentionPeriod caCertificateIdentifier dbSubnetGroupName optionGroupName processorFeatures
    useDefaultProcessorFeatures enableIAMDatabaseAuthentication"""


def _marks(instance: Instance, fields: Iterable[str]) -> dict[str, str]:
    values = to_plain(instance.state({}))
    return {name: digest(values.get(name))[:8] for name in fields}


def deferred(fields: Collection[str]) -> set[str]:
    """Of the fields of one request, those that wait for the maintenance window unless it says otherwise."""
    return {*_DEFERRED.split(), *["dbParameterGroupName"] * ("engineVersion" in fields)}.intersection(fields)


def accepted(
    instance: Instance, fields: Iterable[str], now: float, *, immediately: bool
) -> Modification | None:
    """The record of a request to change these fields, if RDS is about to work on the instance."""
    slow = set(fields) - set(_INSTANT.split())
    if immediately:
        slow |= instance.pending.keys()
    else:
        slow -= deferred(slow)
    if not slow:
        return None
    return Modification(before=_marks(instance, sorted(slow)), available_since=timestamp(now, precise=True))


def follow(
    record: Modification | None, instance: Instance | None, now: float, settle_time: float
) -> Modification | None:
    """The record after this read. None once the status can be believed."""
    if record is None or instance is None or instance.status in rules.STUCK:
        return None
    if instance.status not in rules.USABLE:
        return replace(record, available_since=None)
    if record.available_since is None:
        # It is also available for a moment between the steps of one change.
        return replace(record, available_since=timestamp(now, precise=True))
    marks = _marks(instance, record.before)
    # A password never shows, so only RDS's list of what is pending tells of it.
    is_unchanged = any(marks[name] == mark for name, mark in record.before.items() if name != PASSWORD)
    is_pending = not instance.pending.keys().isdisjoint(marks) or instance.is_changing_password
    patience = settle_time * (_SLOWEST_START if is_unchanged or is_pending else 1)
    # Another leader's clock may be ahead.
    return record if abs(now - epoch_seconds(record.available_since)) < patience else None
