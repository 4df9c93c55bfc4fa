"""RDS instances: slow states, pending changes, final snapshots, restores and replicas.

Begin with the class `Rds` below.
"""

import datetime
import secrets

from trueup.sandbox.aws.calls import Params
from trueup.sandbox.aws.errors import AwsError
from trueup.sandbox.aws.rds import rules
from trueup.sandbox.aws.rds.clusters import Clusters
from trueup.sandbox.aws.rds.instance import Instance
from trueup.sandbox.aws.service import Service, World, not_simulated
from trueup.sandbox.aws.state import LaggingStore, page

# These wait for the maintenance window. Anything else takes effect at once.
_DEFERRED = (
    *rules.STORAGE,
    "DBInstanceClass",
    "EngineVersion",
    "MultiAZ",
    "LicenseModel",
    "BackupRetentionPeriod",
    "CACertificateIdentifier",
    "DBSubnetGroupName",
    "ProcessorFeatures",
    "EnableIAMDatabaseAuthentication",
)
# These begin at once, and show only after this slow state.
_SLOW = {
    "Port": "rebooting",
    "MasterUserPassword": "resetting-master-credentials",
    "EnableCloudwatchLogsExports": "configuring-log-exports",
    **dict.fromkeys(("MonitoringInterval", "MonitoringRoleArn"), "configuring-enhanced-monitoring"),
    **dict.fromkeys(("EnablePerformanceInsights", *rules.INSIGHTS), "modifying"),
}
_MODIFIABLE = ("available", "backing-up", "storage-optimization", "storage-full", "incompatible-parameters")
_NO_SNAPSHOT = ("creating", "failed", "incompatible-restore", "incompatible-network")
# What a restored instance has from its source. The rest is RDS's default, unless the request sets it.
_INHERITED = """
    Engine EngineVersion DBName DBInstanceClass LicenseModel CharacterSetName NcharCharacterSetName Timezone
    AllocatedStorage StorageEncrypted KmsKeyId MasterUsername MasterUserPassword Port BackupRetentionPeriod
    PreferredBackupWindow PreferredMaintenanceWindow"""
_REPLICATED = """
    Engine EngineVersion DBName DBInstanceClass LicenseModel CharacterSetName NcharCharacterSetName Timezone
    AllocatedStorage StorageType Iops StorageEncrypted KmsKeyId MasterUsername MasterUserPassword Port
    DBParameterGroupName OptionGroupName"""
_SOURCE = "ReadReplicaSourceDBInstanceIdentifier"
_DAY = 24 * 3600


class Rds(Service):
    name = "rds"

    def __init__(self, world: World, account: str, region: str) -> None:
        super().__init__(world, account, region)
        self._store: LaggingStore[str, Instance] = LaggingStore(self.clock)
        self.key_prefix = f"arn:aws:kms:{region}:{account}:key/"
        self._snapshot_prefix = f"arn:aws:rds:{region}:{account}:snapshot:"
        self._instance_prefix = f"arn:aws:rds:{region}:{account}:db:"
        # The instances that were created as replicas, so that a read need not look through all.
        self._replicas: dict[str, None] = {}
        self.snapshots: dict[str, Params] = {}
        # For each snapshot, the settings of its source, and when it becomes available.
        self._sources: dict[str, tuple[Params, float]] = {}
        # The resource ids of deleted instances whose automated backups were kept.
        self.retained_backups: list[str] = []
        self.clusters = Clusters(self)
        self.parts = [self.clusters]
        # How long the status stays as it is after a change was accepted. None is one transition.
        self.start_delay: float | None = None
        # The family of each parameter group that has one. Any other group fits any version.
        self.group_families: dict[str, str] = {}
        # Whether the group of a major upgrade shows while that waits for the window.
        self.shows_coming_group = True

    def instance(self, name: str) -> Instance:
        """A copy of the instance as it is now, whatever reads show."""
        return self._found(name, self._store.latest(name.lower()))

    def arrange(self, name: str, *, status: str | None = None, **settings: object) -> None:
        """Changes an instance as RDS itself might. A status that is set here lasts."""
        instance = self.instance(name)
        instance.settings |= settings
        if status:
            instance.status, instance.until, instance.upcoming = status, None, []
            instance.starting = False
        self._store.seed(instance.name, instance)

    def instances(self) -> list[Instance]:
        return list(self._existing(self._store.all_latest()).values())

    def members_of(self, cluster: str) -> list[Instance]:
        return [each for each in self.instances() if each.settings.get("DBClusterIdentifier") == cluster]

    def run_maintenance_window(self) -> None:
        for instance in self._existing(self._store.all_latest()).values():
            if instance.pending and instance.status == "available":
                self._apply_pending(instance)
                self._store.put(instance.name, instance)

    def create_db_instance(self, params: Params) -> Params:
        values = rules.normalised(params, params["Engine"].lower(), self.key_prefix)
        rules.check_name(values["DBInstanceIdentifier"], 63)
        self._require_free(values["DBInstanceIdentifier"])
        if cluster := values.get("DBClusterIdentifier"):
            self.clusters.check_member_request(cluster, values)
            return self._launch(values, self.clusters.passed_on(cluster) | {"PromotionTier": 1})
        for required in ("AllocatedStorage", "MasterUsername"):
            if required not in values:
                raise rules.invalid(f"The parameter {required} must be provided.")
        if not (values.get("MasterUserPassword") or values.get("ManageMasterUserPassword")):
            raise rules.invalid("The parameter MasterUserPassword must be provided and must not be blank.")
        if "KmsKeyId" in values and not values.get("StorageEncrypted"):
            raise rules.bad_combination("You cannot specify a KMS key for an unencrypted instance.")
        return self._launch(values, {})

    def create_db_instance_read_replica(self, params: Params) -> Params:
        named = params.get("SourceDBInstanceIdentifier", "")
        region = named.split(":")[3] if named.startswith("arn:") else self.region
        source: Instance = self.world.service("rds", self.account, region).instance(named.rpartition(":")[2])
        settings, is_local = source.settings, region == self.region
        values = rules.normalised(params, settings["Engine"], self.key_prefix)
        rules.check_name(values["DBInstanceIdentifier"], 63)
        self._require_free(values["DBInstanceIdentifier"])
        if source.status not in _MODIFIABLE or not settings["BackupRetentionPeriod"]:
            raise AwsError("InvalidDBInstanceState", "The source must be available and have backups.")
        if "DBClusterIdentifier" in settings:
            raise rules.invalid("Amazon Aurora doesn't support this operation.")
        if settings.get("ManageMasterUserPassword") and "sqlserver" not in settings["Engine"]:
            raise rules.invalid(
                f"Creating read replicas for source instance with engine {settings['Engine']} where "
                "ManageMasterUserPassword is enabled is not supported."
            )
        if "DBParameterGroupName" in values and is_local and not settings["Engine"].startswith("oracle"):
            raise rules.bad_combination("A parameter group can't be specified for this read replica.")
        if values.get("AllocatedStorage", settings["AllocatedStorage"]) < settings["AllocatedStorage"]:
            raise rules.bad_combination("The allocated storage cannot be less than the source's.")
        if "KmsKeyId" in values and not settings["StorageEncrypted"]:
            raise rules.bad_combination("An unencrypted instance can't have an encrypted read replica.")
        if settings["StorageEncrypted"] and not is_local and "KmsKeyId" not in values:
            raise rules.bad_combination("An encrypted read replica in another region needs a KMS key.")
        inherited = {name: settings[name] for name in _REPLICATED.split() if name in settings}
        inherited |= {"BackupRetentionPeriod": 0, _SOURCE: source.name if is_local else source.arn}
        if "Iops" in values:
            values.setdefault("StorageType", "io1")
            values.setdefault("AllocatedStorage", settings["AllocatedStorage"])
        self._replicas[values["DBInstanceIdentifier"]] = None
        return self._launch(values, inherited)

    def promote_read_replica(self, params: Params) -> Params:
        instance = self.instance(params["DBInstanceIdentifier"])
        if not instance.settings.pop(_SOURCE, None):
            raise AwsError("InvalidDBInstanceState", "DB Instance is not a read replica.")
        self._begin(instance, "modifying")
        return self._save(instance)

    def restore_db_instance_from_db_snapshot(self, params: Params) -> Params:
        if "DBSnapshotIdentifier" not in params:
            raise rules.bad_combination("DBSnapshotIdentifier must be specified.")
        snapshot = self._snapshot(params["DBSnapshotIdentifier"])
        if snapshot["Status"] != "available":
            raise AwsError("InvalidDBSnapshotState", f"The snapshot is {snapshot['Status']}, not available.")
        source, _ = self._sources[snapshot["DBSnapshotIdentifier"]]
        values = rules.normalised(params, source["Engine"], self.key_prefix)
        rules.check_name(values["DBInstanceIdentifier"], 63)
        self._require_free(values["DBInstanceIdentifier"])
        rules.check_restore(values, source)
        inherited = {name: source[name] for name in _INHERITED.split() if name in source}
        storage = {"StorageType": "io1" if "Iops" in values else "gp3"}
        if values.get("StorageType") in ("io1", "io2") and "Iops" in source:
            values.setdefault("Iops", source["Iops"])
        return self._launch({"AllocatedStorage": source["AllocatedStorage"]} | values, inherited | storage)

    def _launch(self, values: Params, inherited: Params) -> Params:
        if values.get("MultiAZ") and "AvailabilityZone" in values:
            raise rules.bad_combination(
                "Requesting a specific availability zone is not valid for Multi-AZ instances."
            )
        tags = _tags(values.pop("Tags", []))
        settings = rules.defaults(inherited | values, self.region) | inherited | values
        rules.check_storage(values, settings)
        rules.check_monitoring(values, {})
        rules.check_groups(values, settings["Engine"], settings["EngineVersion"], self.group_families)
        if settings["StorageEncrypted"]:
            settings.setdefault("KmsKeyId", f"{self.key_prefix}rds")
        instance = Instance(self.account, self.region, f"db-{secrets.token_hex(13).upper()}", settings, tags)
        self._begin(instance, "creating")
        return self._save(instance)

    def describe_db_instances(self, params: Params) -> Params:
        if name := params.get("DBInstanceIdentifier"):
            stored = self._store.visible(name.lower().removeprefix(self._instance_prefix))
            return {"DBInstances": [self._describe(self._found(name, stored))]}
        if not 20 <= (size := params.get("MaxRecords", 100)) <= 100:
            raise rules.invalid("MaxRecords must be between 20 and 100.")
        listed = self._existing(self._store.all_visible())
        for given in params.get("Filters", ()):
            if given["Name"] != "db-cluster-id":
                raise not_simulated(f"the filter {given['Name']}")
            clusters = given["Values"]
            listed = {k: v for k, v in listed.items() if v.settings.get("DBClusterIdentifier") in clusters}
        found, marker = page(listed, params.get("Marker"), size, "InvalidParameterValue")
        return {"DBInstances": list(map(self._describe, found))} | ({"Marker": marker} if marker else {})

    def _describe(self, instance: Instance) -> Params:
        replicas = [
            each.name if rds is self else each.arn
            for rds in self.world.instances("rds")
            for each in rds.replicas_of(instance.name if rds is self else instance.arn)
        ]
        reply = instance.describe(shows_coming_group=self.shows_coming_group)
        return reply | {"ReadReplicaDBInstanceIdentifiers": replicas}

    def replicas_of(self, source: str) -> list[Instance]:
        found = (self._store.latest(name) for name in self._replicas)
        named = {each.name: each for each in found if each and each.settings.get(_SOURCE) == source}
        return list(self._existing(named).values())

    def modify_db_instance(self, params: Params) -> Params:
        instance = self.instance(params["DBInstanceIdentifier"])
        settings, status = instance.settings, instance.status
        if status not in _MODIFIABLE:
            raise AwsError("InvalidDBInstanceState", "Database instance is not in available state.")
        values = rules.normalised(params, settings["Engine"], self.key_prefix)
        del values["DBInstanceIdentifier"]
        now, major = values.pop("ApplyImmediately", False), values.pop("AllowMajorVersionUpgrade", False)
        if not values:
            raise rules.bad_combination("No modifications were requested")
        self._check_modification(instance, values, allow_major=major)
        _as_settings(values, instance)
        if "DBParameterGroupName" in values and _is_major(settings, values):
            instance.pending["DBParameterGroupName"] = values.pop("DBParameterGroupName")
        instance.needs_reboot |= "DBParameterGroupName" in values
        if new_name := values.pop("NewDBInstanceIdentifier", "").lower():
            self._require_free(new_name)
            self._store.delete(instance.name)
            settings["DBInstanceIdentifier"] = new_name
        for name, value in values.items():
            if name == "MaxAllocatedStorage" and value == settings["AllocatedStorage"]:
                settings.pop(name, None)
            elif name in _SLOW:
                instance.imminent[name] = value
            elif name not in _DEFERRED:
                settings[name] = value
            elif value == settings.get(name):
                instance.pending.pop(name, None)
            else:
                instance.pending[name] = value
        if now and instance.pending:
            self._apply_pending(instance)
            self._delay(instance, status)
        elif (slow := [_SLOW[name] for name in values if name in _SLOW]) and not instance.applying:
            self._begin(instance, slow[0])
            self._delay(instance, status)
        return self._save(instance)

    def delete_db_instance(self, params: Params) -> Params:
        instance = self.instance(params["DBInstanceIdentifier"])
        settings, snapshot = instance.settings, params.get("FinalDBSnapshotIdentifier", "").lower()
        if instance.status == "deleting":
            raise AwsError("InvalidDBInstanceState", f"Instance {instance.name} is already being deleted.")
        if settings["DeletionProtection"]:
            raise rules.bad_combination(
                "Cannot delete protected DB Instance, please disable deletion protection and try again."
            )
        if bool(snapshot) == params.get("SkipFinalSnapshot", False):
            raise rules.bad_combination(
                "Specify exactly one of FinalDBSnapshotIdentifier and SkipFinalSnapshot."
            )
        if snapshot:
            self._take_snapshot(instance, snapshot)
        if not params.get("DeleteAutomatedBackups", True) and settings["BackupRetentionPeriod"]:
            self.retained_backups.append(instance.resource_id)
        for replica in self.replicas_of(instance.name):
            self.arrange(replica.name, ReadReplicaSourceDBInstanceIdentifier=None)
        self._begin(instance, "deleting")
        return self._save(instance)

    def describe_db_snapshots(self, params: Params) -> Params:
        wanted = {
            key: params[key].lower() for key in ("DBInstanceIdentifier", "SnapshotType") if key in params
        }
        names = [params["DBSnapshotIdentifier"]] if "DBSnapshotIdentifier" in params else self.snapshots
        matching = {name: each for name in names if wanted.items() <= (each := self._snapshot(name)).items()}
        found, marker = page(
            matching, params.get("Marker"), params.get("MaxRecords", 100), "InvalidParameterValue"
        )
        return {"DBSnapshots": found} | ({"Marker": marker} if marker else {})

    def describe_orderable_db_instance_options(self, params: Params) -> Params:
        engine, size = params["Engine"], params.get("DBInstanceClass", "db.t4g.medium")
        options = [
            {"Engine": engine, "EngineVersion": version, "DBInstanceClass": size}
            for version in rules.offered_versions(engine)
            if size.startswith("db.") and params.get("EngineVersion", version) == version
        ]
        return {"OrderableDBInstanceOptions": options}

    def add_tags_to_resource(self, params: Params) -> Params:
        instance = self.instance(params["ResourceName"].rpartition(":db:")[2])
        instance.tags |= _tags(params["Tags"])
        if len(instance.tags) > 50:
            raise rules.invalid("A resource can have at most 50 tags.")
        self._save(instance)
        return {}

    def remove_tags_from_resource(self, params: Params) -> Params:
        instance = self.instance(params["ResourceName"].rpartition(":db:")[2])
        instance.tags = {key: value for key, value in instance.tags.items() if key not in params["TagKeys"]}
        self._save(instance)
        return {}

    def list_tags_for_resource(self, params: Params) -> Params:
        name = params["ResourceName"].rpartition(":db:")[2]
        return {"TagList": self._found(name, self._store.visible(name)).describe()["TagList"]}

    def _check_modification(self, instance: Instance, values: Params, *, allow_major: bool) -> None:
        settings = instance.settings
        if cluster := settings.get("DBClusterIdentifier"):
            self.clusters.check_member_request(cluster, values)
        if settings.get(_SOURCE) and values.keys() & {"MasterUserPassword", "ManageMasterUserPassword"}:
            raise rules.bad_combination("You can't change the master password of a read replica.")
        if values.get("BackupRetentionPeriod") == 0 and self.replicas_of(instance.name):
            raise rules.bad_combination("Backups can't be turned off for a source of read replicas.")
        if "EngineVersion" in values:
            rules.check_upgrade(settings, values["EngineVersion"], allow_major=allow_major)
        if _is_major(settings, values) and not (
            rules.is_default(settings["DBParameterGroupName"]) or "DBParameterGroupName" in values
        ):
            raise rules.bad_combination("The parameter group is not a default one, so name a new one.")
        version = (settings | values)["EngineVersion"]
        rules.check_groups(values, settings["Engine"], version, self.group_families)
        rules.check_monitoring(values, settings)
        if values.keys() & rules.STORAGE:
            if instance.status == "storage-optimization":
                raise rules.bad_combination("You can't modify storage while it is being optimized.")
            if sum(self.clock.now() - moment < _DAY for moment in instance.storage_changes) >= 4:
                raise rules.bad_combination("You can't modify storage more than 4 times in 24 hours.")
        rules.check_storage(values, settings | instance.pending | values, settings)
        managed = values.get("ManageMasterUserPassword", settings.get("ManageMasterUserPassword"))
        if managed and "MasterUserPassword" in values:
            raise rules.bad_combination("You can't specify MasterUserPassword while RDS manages it.")
        if settings.get("ManageMasterUserPassword") and not managed and "MasterUserPassword" not in values:
            raise rules.bad_combination("You must specify MasterUserPassword to stop RDS managing it.")

    def _take_snapshot(self, instance: Instance, name: str) -> None:
        rules.check_name(name, 255)
        is_custom = instance.settings["Engine"].startswith("custom-")
        if is_custom or any(map(instance.settings.get, (_SOURCE, "DBClusterIdentifier"))):
            raise rules.bad_combination("FinalDBSnapshotIdentifier can not be specified for this instance.")
        if instance.status in _NO_SNAPSHOT:
            raise AwsError(
                "InvalidDBInstanceState",
                f"A final snapshot cannot be taken while the instance is {instance.status}.",
            )
        if name in self.snapshots:
            raise AwsError("DBSnapshotAlreadyExists", f"A snapshot named {name} already exists.")
        self.snapshots[name] = {
            "DBSnapshotIdentifier": name,
            "DBInstanceIdentifier": instance.name,
            "DbiResourceId": instance.resource_id,
            "Engine": instance.settings["Engine"],
            "EngineVersion": instance.settings["EngineVersion"],
            "AllocatedStorage": instance.settings["AllocatedStorage"],
            "MasterUsername": instance.settings["MasterUsername"],
            "Encrypted": instance.settings["StorageEncrypted"],
            "DBSnapshotArn": self._snapshot_prefix + name,
            "SnapshotType": "manual",
            "Status": "available",
            "SnapshotCreateTime": datetime.datetime.now(datetime.UTC),
        }
        self._sources[name] = (instance.settings, self.clock.now() + self.clock.transition_time)

    def _snapshot(self, name_or_arn: str) -> Params:
        name = name_or_arn.lower().removeprefix(self._snapshot_prefix)
        if name not in self.snapshots:
            raise AwsError("DBSnapshotNotFound", f"DBSnapshot {name} not found.")
        snapshot = dict(self.snapshots[name])
        if name in self._sources and self.clock.now() < self._sources[name][1]:
            snapshot["Status"] = "creating"
            del snapshot["SnapshotCreateTime"]
        return snapshot

    def _apply_pending(self, instance: Instance) -> None:
        self._begin(instance, "upgrading" if "EngineVersion" in instance.pending else "modifying")
        instance.applying = True
        if instance.pending.keys() & rules.STORAGE:
            instance.storage_changes.append(self.clock.now())
            instance.upcoming = ["storage-optimization"]

    def _begin(self, instance: Instance, status: str) -> None:
        instance.status, instance.upcoming, instance.starting = status, [], False
        instance.step = self.clock.transition_time
        instance.until = self.clock.now() + instance.step

    def _delay(self, instance: Instance, shown: str) -> None:
        """Puts off the slow state that has just begun."""
        delay = self.clock.transition_time if self.start_delay is None else self.start_delay
        instance.upcoming = [instance.status, *instance.upcoming]
        instance.status, instance.starting, instance.until = shown, True, self.clock.now() + delay

    def _save(self, instance: Instance) -> Params:
        self._store.put(instance.name, instance)
        return {"DBInstance": instance.describe()}

    def _existing(self, stored: dict[str, Instance]) -> dict[str, Instance]:
        now = self.clock.now()
        return {name: found for name, each in stored.items() if (found := each.at(now))}

    def _found(self, name: str, stored: Instance | None) -> Instance:
        if found := stored and stored.at(self.clock.now()):
            return found
        raise AwsError("DBInstanceNotFound", f"DBInstance {name} not found.")

    def _require_free(self, name: str) -> None:
        if name in self._existing(self._store.all_latest()):
            raise AwsError("DBInstanceAlreadyExists", "DB instance already exists")


def _as_settings(values: Params, instance: Instance) -> None:
    """Rewrites a modification's parameters as the settings that result."""
    if values.pop("UseDefaultProcessorFeatures", False):
        values["ProcessorFeatures"] = []
    if "DBPortNumber" in values:
        values["Port"] = values.pop("DBPortNumber")
    if logs := values.pop("CloudwatchLogsExportConfiguration", None):
        exported = {
            *instance.settings.get("EnableCloudwatchLogsExports", ()),
            *logs.get("EnableLogTypes", ()),
        }
        values["EnableCloudwatchLogsExports"] = sorted(exported - {*logs.get("DisableLogTypes", ())})
    iops = instance.performance().get("Iops", 0)
    if values.get("Iops", 0) > iops and "sqlserver" not in instance.settings["Engine"]:
        values["Iops"] = max(values["Iops"], -(-iops * 11 // 10))


def _is_major(settings: Params, request: Params) -> bool:
    engine, running = settings["Engine"], settings["EngineVersion"]
    return rules.major(engine, (settings | request)["EngineVersion"]) != rules.major(engine, running)


def _tags(listed: list[Params]) -> dict[str, str]:
    return {tag["Key"]: tag.get("Value", "") for tag in listed}
