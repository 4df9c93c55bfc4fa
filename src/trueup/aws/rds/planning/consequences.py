"""When RDS makes a change, and what that does to a running database. Pure."""

from trueup.aws.outlook import Consequence
from trueup.aws.rds.planning.progress import deferred
from trueup.ext import Change

# From the API reference of ModifyDBInstance.
_OUTAGE = ("dbInstanceClass", "engineVersion", "dbSubnetGroupName", "caCertificateIdentifier", "port")


def of_change(change: Change, fields: list[str], *, immediately: bool) -> Consequence | None:
    """`fields` are all that change in the same request."""
    field, parts = change.field, []
    if field == "deletionProtection" and not change.desired:
        return Consequence("RDS no longer refuses to delete the database", weakens_guard=True)
    is_backup = field == "backupRetentionPeriod"
    is_switched = is_backup and not (change.observed and change.desired)
    if field in deferred(fields) and (is_switched or not is_backup):
        parts.append("is applied at once" if immediately else "waits for the maintenance window")
    if field in _OUTAGE or is_switched:
        parts.append("reboots the database" if parts else "reboots the database at once")
    elif field == "dbParameterGroupName":
        parts.append("takes full effect only once you reboot the database")
    if is_shortened := is_backup and change.desired < (change.observed or 0):
        parts.append(
            "deletes the older automated backups" if change.desired else "deletes all automated backups"
        )
    if not parts:
        return None
    return Consequence(", and ".join(parts), destroys_data=is_shortened, weakens_guard=is_shortened)
