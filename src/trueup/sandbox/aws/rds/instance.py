"""One simulated database, and how RDS describes it."""

import dataclasses
from dataclasses import dataclass, field

from trueup.sandbox.aws.calls import Params
from trueup.sandbox.aws.rds.rules import is_small_gp3

# Reported under the name that they are set by.
_PLAIN = """
    DBInstanceIdentifier DBInstanceClass Engine EngineVersion DBName DBClusterIdentifier LicenseModel
    CharacterSetName NcharCharacterSetName Timezone ProcessorFeatures CustomIamInstanceProfile
    DeletionProtection AllocatedStorage StorageType StorageEncrypted KmsKeyId AvailabilityZone MultiAZ
    NetworkType PubliclyAccessible CACertificateIdentifier MasterUsername TdeCredentialArn
    AutoMinorVersionUpgrade PreferredMaintenanceWindow PreferredBackupWindow BackupRetentionPeriod
    BackupTarget CopyTagsToSnapshot ReadReplicaSourceDBInstanceIdentifier"""


@dataclass
class Instance:
    account: str
    region: str
    resource_id: str
    settings: Params = field(repr=False)
    tags: dict[str, str]
    status: str = "available"
    pending: Params = field(default_factory=dict)
    # The slow states still to come after this one, and when this one ends. None is never.
    upcoming: list[str] = field(default_factory=list)
    until: float | None = None
    # Whether what is pending is being applied, rather than waiting for the window.
    applying: bool = False
    needs_reboot: bool = False
    storage_changes: list[float] = field(default_factory=list)

    @property
    def name(self) -> str:
        return str(self.settings["DBInstanceIdentifier"])

    @property
    def arn(self) -> str:
        return f"arn:aws:rds:{self.region}:{self.account}:db:{self.name}"

    def at(self, now: float, step: float) -> "Instance | None":
        """What it has become by now. None once it is deleted."""
        found = self
        while found.until is not None and found.until <= now:
            if found.status == "deleting":
                return None
            if found.applying:
                found = dataclasses.replace(
                    found, settings=found.settings | found.pending, pending={}, applying=False
                )
            status, *rest = found.upcoming or ["available"]
            until = None if status == "available" else (found.until or 0.0) + step
            found = dataclasses.replace(found, status=status, upcoming=rest, until=until)
        return found

    def describe(self) -> Params:
        settings, pending = self.settings, dict(self.pending)
        if "EnableIAMDatabaseAuthentication" in pending:
            pending["IAMDatabaseAuthenticationEnabled"] = pending.pop("EnableIAMDatabaseAuthentication")
        applied = "pending-reboot" if self.needs_reboot else "in-sync"
        reply = {name: settings[name] for name in _PLAIN.split() if settings.get(name) not in (None, [])} | {
            "DBInstanceArn": self.arn,
            "DbiResourceId": self.resource_id,
            "DBInstanceStatus": self.status,
            "PendingModifiedValues": pending,
            "DbInstancePort": 0,
            "DBSubnetGroup": {"DBSubnetGroupName": settings["DBSubnetGroupName"]},
            "DBParameterGroups": [
                {"DBParameterGroupName": settings["DBParameterGroupName"], "ParameterApplyStatus": applied}
            ],
            "OptionGroupMemberships": [{"OptionGroupName": settings["OptionGroupName"], "Status": "in-sync"}],
            "VpcSecurityGroups": [
                {"VpcSecurityGroupId": group, "Status": "active"}
                for group in sorted(settings["VpcSecurityGroupIds"])
            ],
            "IAMDatabaseAuthenticationEnabled": settings["EnableIAMDatabaseAuthentication"],
            "CustomerOwnedIpEnabled": settings.get("EnableCustomerOwnedIp", False),
            "TagList": [{"Key": key, "Value": value} for key, value in self.tags.items()],
            **self._performance(),
        }
        if self.status != "creating":
            address = f"{self.name}.sandbox.{self.region}.rds.amazonaws.com"
            reply["Endpoint"] = {"Address": address, "Port": settings["Port"]}
        if "MaxAllocatedStorage" in settings:
            reply["MaxAllocatedStorage"] = settings["MaxAllocatedStorage"]
        if "Domain" in settings:
            role = settings.get("DomainIAMRoleName", "")
            reply["DomainMemberships"] = [
                {"Domain": settings["Domain"], "IAMRoleName": role, "Status": "joined"}
            ]
        if settings.get("ManageMasterUserPassword"):
            place = f"{self.region}:{self.account}"
            reply["MasterUserSecret"] = {
                "SecretArn": f"arn:aws:secretsmanager:{place}:secret:rds!{self.resource_id.lower()}",
                "KmsKeyId": settings.get("MasterUserSecretKmsKeyId", f"arn:aws:kms:{place}:key/secrets"),
            }
        return reply

    def _performance(self) -> Params:
        settings = self.settings
        if is_small_gp3(settings):
            return {"Iops": 3000, "StorageThroughput": 125}
        if settings["StorageType"] == "gp3":
            return {
                "Iops": settings.get("Iops", 12000),
                "StorageThroughput": settings.get("StorageThroughput", 500),
            }
        return {"Iops": settings["Iops"]} if settings["StorageType"] in ("io1", "io2") else {}
