"""The live checks before a database is created, replaced or deleted, for the operator and for plans alike."""

from collections.abc import Collection
from dataclasses import dataclass

from trueup import Context, Objection, Plan
from trueup.aws.client.caller import Caller
from trueup.aws.kind import refusals
from trueup.aws.outlook import Outlook
from trueup.aws.rds import creation, passwords, relatives, snapshots
from trueup.aws.rds.api import Instance, create_request
from trueup.aws.rds.spec import DBInstance, DBInstanceSpec
from trueup.ext import GuardSettings, is_exempt, read_namespace


@dataclass(frozen=True)
class LiveChecks:
    aws: Caller
    obj: DBInstance
    spec: DBInstanceSpec
    ctx: Context | Outlook

    async def before_creating(
        self, plan: Plan[DBInstanceSpec], new: DBInstanceSpec, *, may_adopt: bool
    ) -> list[Objection]:
        """Also before a replacement, which deletes nothing that could not be created again as `new`."""
        ctx = self.ctx
        if isinstance(ctx, Context):  # A plan reads no Secret.
            request = create_request(new)
            await passwords.add_to(request, self.obj, self.spec, ctx, master=bool(new.master_user_password))
            if problem := creation.password_problem(request.get("MasterUserPassword")):
                return refusals([problem])
        if not may_adopt and (
            refusal := await self._origin(ctx.declared if isinstance(ctx, Outlook) else ())
        ):
            return [refusal]
        found = await relatives.objections_to_creating(self.aws, self.spec)
        if plan.action == "replace":
            found = found or refusals([await creation.not_on_offer(self.aws, new)])
            return found or await self.before_deleting(plan.details)
        # A source or a cluster that is not there yet may come with the same commit.
        if isinstance(ctx, Outlook):
            if (self.spec.source_db_instance_identifier or "").lower() not in ctx.declared:
                ctx.unknowns.extend(
                    f"A new database may wait: {o.message}." for o in found if o.reason != "Invalid"
                )
            found = [each for each in found if each.reason == "Invalid"]
        return found or await self._snapshots()

    async def before_deleting(self, instance: Instance) -> list[Objection]:
        return await relatives.objections_to_deleting(self.aws, instance, self._may_be_leaving)

    def _may_be_leaving(self, member: Instance) -> bool:
        """Two members that are deleted together would otherwise each count on the other."""
        if (key := relatives.object_of(member, self.ctx.owner_id)) is None:
            return False
        if isinstance(self.ctx, Outlook):
            return key in self.ctx.leaving
        obj = self.ctx.cache(DBInstance).peek(key)
        return not isinstance(obj, DBInstance) or obj.metadata.deletion_timestamp is not None

    async def _origin(self, coming: Collection[str]) -> Objection | None:
        """Whoever restores a snapshot, makes a replica or joins a cluster can read the data.

        `coming` names the databases that the namespace declares.
        """
        spec, namespace, owner_id = self.spec, self.obj.metadata.namespace, self.ctx.owner_id
        tenant = snapshots.tenant_mark(owner_id, namespace)
        if (name := spec.db_snapshot_identifier) and not snapshots.belongs_to(name, tenant):
            return snapshots.not_allowed(name, namespace)
        if name := spec.source_db_instance_identifier:
            source = await relatives.read_source(self.aws, name)
            if relatives.is_tenants(source, owner_id, namespace) or (not source and name.lower() in coming):
                return None
        elif not spec.db_cluster_identifier:
            return None
        return relatives.not_allowed(spec, namespace)

    async def _snapshots(self) -> list[Objection]:
        spec, status, found = self.spec, self.obj.status, list[Objection]()
        if spec.source_db_instance_identifier or spec.db_cluster_identifier:
            return found  # It gets its data from there.
        if source := spec.db_snapshot_identifier:
            found += snapshots.restore_objections(spec, await snapshots.read_snapshot(self.aws, source))
            if status.existed:
                found.append(Objection("Lost", f"As the spec names a snapshot, approving restores {source}"))
        is_replaced = status.replacing == self.obj.metadata.generation and not status.existed
        if not (is_replaced or await self._is_exempt()):
            newest = await snapshots.newest_final(self.aws, spec.db_instance_identifier.lower())
            found += snapshots.forgotten_data(spec, newest)
        return found

    async def _is_exempt(self) -> bool:
        if isinstance(ctx := self.ctx, Outlook):
            return ctx.exempt
        return is_exempt(await read_namespace(ctx, self.obj.metadata.namespace), ctx.use(GuardSettings))
