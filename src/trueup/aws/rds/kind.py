"""`DBInstance`: an RDS database instance."""

from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from trueup import Context, Objection, Observation, Owner, PermanentError, Plan, TemporaryError
from trueup.aws.client.actions import Permissions
from trueup.aws.client.caller import Caller
from trueup.aws.client.errors import AwsError, ErrorClass
from trueup.aws.fields import export, secrets
from trueup.aws.fields.tags import tag_list
from trueup.aws.kind import AwsKind, ExportedSpec, refusals
from trueup.aws.outlook import Consequence, Outlook
from trueup.aws.rds import creation, passwords, relatives, snapshots
from trueup.aws.rds.api import (
    Instance,
    create_request,
    modify_request,
    read_instance,
    replica_request,
    restore_request,
    with_safe_defaults,
)
from trueup.aws.rds.checks import LiveChecks
from trueup.aws.rds.iam import DEPENDENT, INSTANCE_ARN, LISTINGS
from trueup.aws.rds.planning import choices, consequences, progress, rules, storage
from trueup.aws.rds.spec import DBInstance, DBInstanceSpec, Endpoint
from trueup.aws.settings import AwsSettings
from trueup.ext import (
    DELETION_POLICY,
    Change,
    Clock,
    GuardSettings,
    Repair,
)

_NOT_FOUND = "DBInstanceNotFound"
_KEEP = f"To keep it, set the annotation {DELETION_POLICY}: retain"
_REVERT = "The change replaces the database, so revert it to keep the data"
_OTHER_PRODUCTS = ("neptune", "docdb")
# RDS makes these changes at once, and each stands alone.
_PROTECTIVE = ("DeletionProtection", "PubliclyAccessible", "VpcSecurityGroupIds")
_REFUSALS = (ErrorClass.DENIED, ErrorClass.INVALID, ErrorClass.NOT_FOUND, ErrorClass.QUOTA)


class DBInstances(AwsKind[DBInstance, DBInstanceSpec]):
    resource = DBInstance
    stateful = True
    service = "rds"
    secret_fields = ("masterUserPassword",)
    rights = secrets.RIGHTS + export.RIGHTS
    permissions = Permissions(
        {
            "rds": (
                "DescribeDBInstances",
                "DescribeDBSnapshots",
                "DescribeOrderableDBInstanceOptions",
                "DescribeDBClusters",
                "CreateDBInstance",
                "CreateDBInstanceReadReplica",
                "RestoreDBInstanceFromDBSnapshot",
                "ModifyDBInstance",
                "AddTagsToResource",
                "RemoveTagsFromResource",
            )
        },
        delete=("rds", "DeleteDBInstance"),
        resource=INSTANCE_ARN,
        anywhere=LISTINGS,
        dependent=DEPENDENT,
        passes_roles_to=("rds.amazonaws.com", "monitoring.rds.amazonaws.com"),
    )

    @classmethod
    def identity(cls, spec: DBInstanceSpec) -> str:
        return spec.db_instance_identifier.lower()

    @classmethod
    def attributes(cls, obj: DBInstance) -> Mapping[str, str]:
        endpoint = obj.status.endpoint
        return {
            **super().attributes(obj),
            "Endpoint.Address": endpoint.address if endpoint else "",
            "Endpoint.Port": str(endpoint.port) if endpoint else "",
            "DbiResourceId": obj.status.dbi_resource_id or "",
            "MasterUserSecret.SecretArn": obj.status.master_user_secret_arn or "",
        }

    @classmethod
    async def probe(cls, aws: Caller, settings: AwsSettings) -> Any:
        await aws.call("rds", "DescribeDBInstances", MaxRecords=20)

    @classmethod
    async def discover(
        cls, aws: Caller, cluster: str | None, name: str | None
    ) -> AsyncIterator[DBInstanceSpec]:
        if name is not None:
            yield DBInstanceSpec(db_instance_identifier=name, db_instance_class="", engine="")
            return
        async for page in aws.pages("rds", "DescribeDBInstances", "Marker"):
            for reply in page["DBInstances"]:
                if reply["Engine"] not in _OTHER_PRODUCTS:
                    yield read_instance(reply).state({})

    @property
    def _name(self) -> dict[str, str]:
        return {"DBInstanceIdentifier": self.identity(self.spec)}

    async def observe(self) -> Observation[DBInstanceSpec] | None:
        status = self.obj.status
        reply = await self.aws.find("rds", "DescribeDBInstances", _NOT_FOUND, **self._name)
        if reply is None:
            status.modification = None
            return None
        if len(reply["DBInstances"]) != 1:
            raise TemporaryError("RDS neither described the instance nor said that it is absent")
        instance = rules.with_coming_group(self.spec, read_instance(reply["DBInstances"][0]))
        now, settle_time = self.setup.use(Clock).now(), self.setup.use(GuardSettings).settle_time
        status.modification = progress.follow(status.modification, instance, now, settle_time)
        # What is pending counts as done, unless the spec wants it now.
        waiting = instance.pending
        if waiting and self.spec.apply_immediately:
            waiting = rules.pending_unasked(self._wanted(instance, instance.state({})), instance)
        settled, detail = instance.status in (*rules.USABLE, *rules.STUCK), instance.status
        if settled and status.modification:
            settled, detail = False, f"{detail}, but RDS may still be making the last change"
        return Observation(
            instance.state(waiting),
            Owner.from_tags(instance.tags),
            phase="available" if settled else "deleting" if instance.status == "deleting" else "busy",
            detail=detail,
            incarnation=instance.reply.get("DbiResourceId", ""),
            details=instance,
        )

    def desired(self, observed: Observation[DBInstanceSpec] | None) -> DBInstanceSpec:
        rules.validate(self.spec, self.obj.metadata.namespace)
        if observed is None:
            return choices.wanted(with_safe_defaults(self.spec), None, None)
        return self._wanted(observed.details, observed.state)

    def _wanted(self, instance: Instance, state: DBInstanceSpec) -> DBInstanceSpec:
        spec = choices.wanted(self.spec, instance, state)
        if (asked := self.obj.status.rounded_iops) and asked == spec.iops:
            reported = instance.state(instance.pending).iops or 0
            if asked < reported <= storage.raised(asked, asked + 1):
                return replace(spec, iops=reported)
        return spec

    async def export(self, observed: Observation[DBInstanceSpec]) -> ExportedSpec:
        return ExportedSpec(choices.exported(observed.details, observed.state))

    def show(self, observed: Observation[DBInstanceSpec] | None) -> None:
        status = self.obj.status
        reply = observed.details.reply if observed else {}
        status.arn, status.db_instance_status = reply.get("DBInstanceArn"), reply.get("DBInstanceStatus")
        # The id is kept, since it finds an instance that was lost to a rename.
        status.dbi_resource_id = reply.get("DbiResourceId", status.dbi_resource_id)
        status.engine_version, status.allocated_storage = (
            reply.get("EngineVersion"),
            reply.get("AllocatedStorage"),
        )
        status.master_user_secret_arn = reply.get("MasterUserSecret", {}).get("SecretArn")
        status.pending = (rules.describe_pending(observed.details.pending) or None) if observed else None
        found = reply.get("Endpoint", {})
        status.endpoint = (
            Endpoint(address=found["Address"], port=found["Port"]) if "Address" in found else None
        )

    def objections(self, plan: Plan[DBInstanceSpec]) -> Sequence[Objection]:
        if plan.action == "create":
            return refusals(creation.problems(plan.target))
        instance: Instance = plan.details
        spec = self.spec if plan.action == "replace" else self._wanted(instance, instance.state({}))
        found = rules.objections_to(plan, instance, spec)
        return self._obstacles(instance, _REVERT) + found if plan.action == "replace" else found

    def _obstacles(self, instance: Instance, advice: str) -> list[Objection]:
        """Why the instance cannot be deleted, whoever approves."""
        if protection := rules.protection_of(self.spec, instance, self.identity(self.spec)):
            return [Objection("DeletionProtected", f"{protection}. {advice}", approvable=False)]
        problem = snapshots.why_impossible(self.obj, instance)
        return [Objection("SnapshotImpossible", f"{problem}. {advice}", approvable=False)] if problem else []

    async def check(self, plan: Plan[DBInstanceSpec], ctx: Context | Outlook) -> Sequence[Objection]:
        if plan.action not in ("create", "replace"):
            return ()
        checks = LiveChecks(self.aws, self.obj, self.spec, ctx)
        return await checks.before_creating(plan, self.desired(None), may_adopt=self.setup.may_adopt)

    async def check_delete(
        self, observed: Observation[DBInstanceSpec], ctx: Context | Outlook
    ) -> Sequence[Objection]:
        return await LiveChecks(self.aws, self.obj, self.spec, ctx).before_deleting(observed.details)

    def explain(self, plan: Plan[DBInstanceSpec]) -> Iterator[tuple[Change, Consequence | None]]:
        fields, now = [each.field for each in plan.changes], bool(self.spec.apply_immediately)
        return ((change, consequences.of_change(change, fields, immediately=now)) for change in plan.changes)

    def explain_delete(self, observed: Observation[DBInstanceSpec]) -> Consequence:
        self._require_deletable(observed.details)
        if why := snapshots.why_not_needed(self.obj, observed.details):
            has_data = not (observed.details.cluster or observed.details.is_replica)
            return Consequence(f"RDS takes no final snapshot, because {why}", destroys_data=has_data)
        return Consequence(
            "the data is left only in a final snapshot and the automated backups", destroys_data=True
        )

    def safeguards(self) -> Mapping[str, bool]:
        # RDS does not protect a member of a cluster. trueup does, by its spec alone.
        is_protected = bool(self.spec.db_cluster_identifier and self.spec.deletion_protection)
        return {"final snapshot": not snapshots.is_skipped(self.obj), "deletionProtection": is_protected}

    async def create(self, plan: Plan[DBInstanceSpec], owner: Owner, ctx: Context) -> None:
        operation, request = "CreateDBInstance", create_request(plan.target)
        if source := self.spec.db_snapshot_identifier:
            if (snapshot := await snapshots.read_snapshot(self.aws, source)) is None:
                raise TemporaryError(f"the snapshot {source} went after it was checked")
            operation = "RestoreDBInstanceFromDBSnapshot"
            request = restore_request(plan.target, snapshot["AllocatedStorage"])
        elif name := self.spec.source_db_instance_identifier:
            if (origin := await relatives.read_source(self.aws, name)) is None:
                raise TemporaryError(f"the source {name} went after it was checked")
            operation, request = "CreateDBInstanceReadReplica", replica_request(plan.target, origin)
        # A restored database has the snapshot's password, until `verify` sets the Secret's.
        has_password = bool(plan.target.master_user_password)
        self.obj.status.password_source = await passwords.add_to(
            request, self.obj, self.spec, ctx, master=has_password and not source
        )
        if has_password:
            # Saved first, so that a Secret that changes after a crash is still noticed.
            await ctx.save_status()
        tags = {tag.key: tag.value for tag in plan.target.tags or ()} | owner.tags
        await self.aws.call("rds", operation, **request, Tags=tag_list(tags))

    async def update(self, plan: Plan[DBInstanceSpec], ctx: Context) -> None:
        tags = {str(c.member): c.desired and c.desired.get("value", "") for c in plan.changes_to("tags")}
        try:
            await self.retag(plan.details, tags)
        except AwsError as error:
            if isinstance(error, PermanentError):  # Refused tags hold back nothing else.
                await self._modify(plan, ctx)
            raise
        await self._modify(plan, ctx)

    async def _modify(self, plan: Plan[DBInstanceSpec], ctx: Context) -> None:
        instance, status, now = plan.details, self.obj.status, bool(self.spec.apply_immediately)
        if not (request := modify_request(plan, instance)):
            return
        taking_over = request.get("ManageMasterUserPassword") is False
        source = await passwords.add_to(request, self.obj, self.spec, ctx, master=taking_over)
        try:
            await self.aws.call("rds", "ModifyDBInstance", **self._name, **request, ApplyImmediately=now)
        except AwsError as error:
            # RDS refuses a request as a whole.
            protective = {name: request[name] for name in _PROTECTIVE if name in request}
            if error.error_class in _REFUSALS and protective and protective != request:
                await self.aws.call(
                    "rds", "ModifyDBInstance", **self._name, **protective, ApplyImmediately=False
                )
                ctx.event("Updated", f"RDS refused the whole change, and took {', '.join(protective)} alone")
            raise
        fields = [change.field for change in plan.changes]
        status.modification = progress.accepted(
            instance, fields, self.setup.use(Clock).now(), immediately=now
        )
        if plan.changes_to("iops"):
            asked, present = (
                choices.wanted(self.spec, instance, plan.observed).iops or 0,
                instance.running.get("iops", 0),
            )
            is_rounded = present < asked < storage.raised(present, asked)
            status.rounded_iops = asked if is_rounded else None
        if taking_over:
            status.password_source = source

    def _require_deletable(self, instance: Instance) -> None:
        """Not in `check_delete`, which comes before the brake: a rejection there must still keep it."""
        for obstacle in self._obstacles(instance, _KEEP):
            raise PermanentError(obstacle.message, reason=obstacle.reason)

    async def delete(self, observed: Observation[DBInstanceSpec], ctx: Context) -> None:
        self._require_deletable(observed.details)
        snapshot = self._final_snapshot(observed, ctx)
        request = {"FinalDBSnapshotIdentifier": snapshot, "SkipFinalSnapshot": snapshot is None}
        await self.aws.find(
            "rds", "DeleteDBInstance", _NOT_FOUND, **self._name, **request, DeleteAutomatedBackups=False
        )
        self.obj.status.final_snapshot = snapshot
        if snapshot:
            ctx.event("FinalSnapshot", f"RDS is saving the data as the snapshot {snapshot}")
        else:
            why = snapshots.why_not_needed(self.obj, observed.details)
            ctx.event("NoFinalSnapshot", f"RDS takes no final snapshot, because {why}")

    async def verify(self, observed: Observation[DBInstanceSpec], ctx: Context) -> Repair | None:
        instance: Instance = observed.details
        if instance.status in rules.STUCK:
            ctx.stalled("Unusable", f"the instance is {instance.status}. Start or repair it in AWS")
        elif problem := rules.not_a_replica(self.spec, instance):
            ctx.stalled("NotAReplica", problem)
        elif fault := instance.replication_fault:
            ctx.stalled("ReplicationBroken", f"replication is not normal ({fault}). Repair it in AWS")
        else:
            if pending := ", ".join(rules.describe_pending(instance.pending)):
                ctx.ready("PendingMaintenance", f"waiting for the maintenance window: {pending}")
            elif instance.needs_reboot:
                ctx.ready(
                    "PendingReboot", "the parameter group takes full effect once you reboot the instance"
                )
            elif fields := ", ".join(choices.overruled(self.spec, instance)):
                parent = "cluster" if instance.cluster else "source"
                ctx.ready("Inherited", f"the {parent} decides {fields}, and has other values than the spec")
            return await self.while_stalled(observed, ctx)
        return None

    async def _export_endpoint(self, ctx: Context) -> None:
        if (where := self.spec.export_endpoint) and (endpoint := self.obj.status.endpoint):
            data = {"host": endpoint.address, "port": str(endpoint.port)}
            if await export.export(data, where, "exportEndpoint", self.obj, ctx):
                address = f"{endpoint.address}:{endpoint.port}"
                ctx.event("EndpointExported", f"Wrote {address} to the {where.kind} {where.name}")

    async def while_stalled(self, observed: Observation[DBInstanceSpec], ctx: Context) -> Repair | None:
        """The export and the password. Neither waits for the other."""
        try:
            await self._export_endpoint(ctx)
        except PermanentError:
            if repair := await passwords.rotation(self.aws, self.obj, self.spec, observed, ctx):
                return repair
            raise
        return await passwords.rotation(self.aws, self.obj, self.spec, observed, ctx)

    async def retag(self, details: Instance, changes: Mapping[str, str | None]) -> None:
        arn = details.reply["DBInstanceArn"]
        if keys := [key for key, value in changes.items() if value is None]:
            await self.aws.call("rds", "RemoveTagsFromResource", ResourceName=arn, TagKeys=keys)
        if tags := {key: value for key, value in changes.items() if value is not None}:
            await self.aws.call("rds", "AddTagsToResource", ResourceName=arn, Tags=tag_list(tags))

    def _final_snapshot(self, observed: Observation[DBInstanceSpec], ctx: Context) -> str | None:
        if snapshots.why_not_needed(self.obj, observed.details):
            return None
        if observed.phase != "available":
            raise TemporaryError(
                f"{snapshots.WAITS} while the instance is {observed.detail}", reason="WaitingForSnapshot"
            )
        tenant = snapshots.tenant_mark(ctx.owner_id, self.obj.metadata.namespace)
        return snapshots.final_name(self.identity(self.spec), tenant)
