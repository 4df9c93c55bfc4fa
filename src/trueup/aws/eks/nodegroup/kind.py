"""`Nodegroup`: an EKS managed node group, whose nodes are disrupted only while its pods would survive it."""

from collections.abc import Iterator, Sequence
from typing import Any

from trueup import Context, Objection, Observation, Owner, PermanentError, Plan, Requeue
from trueup.aws.client.actions import Grant, Permissions, first_use
from trueup.aws.eks.base import (
    ADDON_ARN,
    CLUSTER_ARN,
    EKS_ARN,
    EKS_PRINCIPALS,
    NOT_FOUND,
    ROLE_ARN,
    EksDetails,
    EksKind,
    describe_update,
    issues_of,
    phase_of,
)
from trueup.aws.eks.nodegroup import api as requests
from trueup.aws.eks.nodegroup import rules
from trueup.aws.eks.nodegroup.checks import PLACEMENT_RIGHTS, gate, own_nodes
from trueup.aws.eks.nodegroup.spec import (
    CONFIG_FIELDS,
    ROLL_FIELDS,
    Nodegroup,
    NodegroupSpec,
    NodegroupUpdate,
)
from trueup.aws.kind import ExportedSpec, refusals
from trueup.aws.outlook import Consequence, Outlook
from trueup.coredns.cluster.stored import VERDICT_RIGHTS
from trueup.ext import Change, Started, idempotency_token

SIZE_MANAGED_BY = "eks.services.k8s.aws/desired-size-managed-by"
FORCE = "eks.services.k8s.aws/force-update-version"

_EC2_READS = (
    "KeyPairs",
    "LaunchTemplates",
    "LaunchTemplateVersions",
    "RouteTables",
    "SecurityGroups",
    "Subnets",
    "Vpcs",
)
_OUTGROWN = "releaseVersion has no effect: it is for an older version. Remove it"
_BROKEN = {"CREATE_FAILED": "CreateFailed", "DELETE_FAILED": "DeleteFailed"}


class Nodegroups(EksKind[Nodegroup, NodegroupSpec]):
    resource = Nodegroup
    noun = "a node group"
    list_operation, list_member = "ListNodegroups", "nodegroups"
    rights = VERDICT_RIGHTS + PLACEMENT_RIGHTS
    permissions = Permissions(
        {
            "eks": (
                "ListNodegroups",
                "DescribeNodegroup",
                "DescribeUpdate",
                "DescribeAddon",
                "DescribeCluster",
                "CreateNodegroup",
                "UpdateNodegroupConfig",
                "UpdateNodegroupVersion",
                "TagResource",
                "UntagResource",
            )
        },
        delete=("eks", "DeleteNodegroup"),
        resource=EKS_ARN + "nodegroup/{cluster}/{prefix}*",
        parent=CLUSTER_ARN,
        dependent=(
            Grant(["eks:DescribeAddon"], [ADDON_ARN]),
            Grant([f"ec2:Describe{name}" for name in _EC2_READS]),
            Grant(["iam:GetRole", "iam:ListAttachedRolePolicies"], [ROLE_ARN]),
            Grant(["ec2:RunInstances", "ec2:CreateTags"], name="NodegroupLaunchTemplates"),
            first_use("eks-nodegroup.amazonaws.com", "FirstNodegroup"),
        ),
        passes_roles_to=EKS_PRINCIPALS,
    )

    @classmethod
    def bare_spec(cls, cluster: str, name: str) -> NodegroupSpec:
        return NodegroupSpec(cluster_name=cluster, name=name)

    async def export(self, observed: Observation[NodegroupSpec]) -> ExportedSpec:
        return ExportedSpec(rules.chosen(observed.state))

    @property
    def _group(self) -> dict[str, str]:
        return {"clusterName": self.spec.cluster_name, "nodegroupName": self.spec.name}

    @property
    def _force(self) -> bool:
        annotated = self.obj.metadata.annotations.get(FORCE, "").lower() in ("true", "t", "1")
        return annotated if self.spec.force is None else self.spec.force

    async def observe(self) -> Observation[NodegroupSpec] | None:
        reply = await self.aws.find("eks", "DescribeNodegroup", NOT_FOUND, **self._group)
        if reply is None:
            return None
        group = reply["nodegroup"]
        return Observation(
            requests.state_of(group),
            Owner.from_tags(group.get("tags", {})),
            phase=phase_of(group),
            detail=group["status"],
            incarnation=str(group.get("createdAt")),
            details=EksDetails(arn=group["nodegroupArn"], status=group["status"], issues=issues_of(group)),
        )

    async def follow_update(self, record: NodegroupUpdate) -> None:
        outcome = await describe_update(
            self.aws, self.spec.cluster_name, record.id, nodegroupName=self.spec.name
        )
        record.state, record.error, record.error_code = outcome

    def desired(self, observed: Observation[NodegroupSpec] | None) -> NodegroupSpec:
        # Any value but ACK's default leaves the size alone, so that a typing error removes no node.
        manager = self.obj.metadata.annotations.get(SIZE_MANAGED_BY, "ack-eks-controller")
        state = observed.state if observed else None
        spec, autoscaled = self.spec, manager != "ack-eks-controller"
        if state is None and (old := self.obj.status.replaced_sizes):
            spec = rules.with_sizes_of(old, spec, autoscaled=autoscaled)
        return rules.wanted(spec, state, autoscaled=autoscaled)

    def show(self, observed: Observation[NodegroupSpec] | None) -> None:
        status, state = self.obj.status, observed.state if observed else None
        status.arn, status.status = (
            (observed.details.arn, observed.details.status) if observed else (None, None)
        )
        status.version = state.version if state else None
        status.release_version = state.release_version if state else None
        status.desired_size = state.scaling_config.desired_size if state and state.scaling_config else None

    def _last_roll(self) -> NodegroupUpdate | None:
        generation = self.obj.metadata.generation
        return rules.standing_record(self.obj.status.last_roll, generation, force=self._force)

    def objections(self, plan: Plan[NodegroupSpec]) -> Sequence[Objection]:
        if plan.action == "create":
            return refusals(rules.creation_problems(plan.target))
        if plan.action != "update":
            return []
        if plan.details.status in _BROKEN:
            return [Objection(_BROKEN[plan.details.status], _trouble(plan.details), approvable=False)]
        generation = self.obj.metadata.generation
        config = rules.standing_record(self.obj.status.last_config_update, generation, force=False)
        found = rules.failures(plan, config, self._last_roll()) + rules.downgrades(plan)
        found += rules.release_problems(plan)
        if self._force and plan.changes_to(*ROLL_FIELDS):
            message = "A forced roll evicts pods even against their PodDisruptionBudgets"
            found.append(Objection("ForceNeedsApproval", message, fields=ROLL_FIELDS))
        return found

    async def check(self, plan: Plan[NodegroupSpec], ctx: Context | Outlook) -> Sequence[Objection]:
        if any(not objection.approvable and not objection.fields for objection in self.objections(plan)):
            return []
        if plan.action == "replace":
            return [
                *await self._against_the_cluster(plan),
                *await own_nodes(self.aws, self.spec.cluster_name, self.spec.name, ctx),
                *await self._gate(ctx, "Replacing the node group"),
            ]
        if plan.action != "update":
            return await self._against_the_cluster(plan)
        # It is a check, and so polled, because the result of a roll may show a moment after its end.
        found = [repeat] if (repeat := rules.second_roll(plan, self._last_roll())) else []
        found += await self._against_the_cluster(plan)
        if fields := rules.disruptive_fields(plan):
            paths = ", ".join(change.path for change in plan.changes_to(*fields))
            found += await self._gate(ctx, f"Changing {paths} disrupts nodes, and", fields)
        held = plan.changes_to(*(name for objection in found for name in objection.fields))
        is_second = plan.changes_to(*ROLL_FIELDS) and any(
            c not in held for c in plan.changes_to(*CONFIG_FIELDS)
        )
        # A roll that only waits for its turn follows by itself, so a plan says nothing of it.
        if is_second and isinstance(ctx, Context):
            message = "EKS runs one update at a time, and the configuration goes first"
            found.append(Objection("InProgress", message, fields=ROLL_FIELDS, approvable=False))
        return found

    async def _against_the_cluster(self, plan: Plan[NodegroupSpec]) -> Sequence[Objection]:
        if plan.action not in ("create", "replace") and not plan.changes_to("version"):
            return ()
        cluster = (await self.aws.call("eks", "DescribeCluster", name=self.spec.cluster_name))["cluster"]
        if plan.action == "update":
            return rules.past_the_cluster(plan, cluster["version"])
        spec, old = self.desired(None), plan.observed
        template = rules.template_problem(spec, old) if old else None
        return refusals([*rules.version_problems(spec, old, cluster["version"]), template])

    async def check_delete(
        self, observed: Observation[NodegroupSpec], ctx: Context | Outlook
    ) -> Sequence[Objection]:
        return await self._gate(ctx, "Deleting the node group")

    def explain(self, plan: Plan[NodegroupSpec]) -> Iterator[tuple[Change | None, Consequence | None]]:
        if rules.outgrew_release(self.spec):
            yield None, Consequence(_OUTGROWN)
        yield from ((change, _consequence(plan, change)) for change in plan.changes)

    def explain_delete(self, observed: Observation[NodegroupSpec]) -> Consequence:
        return Consequence("every node of the group is drained and terminated")

    async def _gate(self, ctx: Context | Outlook, action: str, fields: Sequence[str] = ()) -> list[Objection]:
        return await gate(self.aws, self.spec.cluster_name, self.spec.name, ctx, action, fields)

    async def create(self, plan: Plan[NodegroupSpec], owner: Owner, ctx: Context) -> None:
        request, tags = requests.create_request(plan.target), (plan.target.tags or {}) | owner.tags
        await self.aws.call("eks", "CreateNodegroup", **self._group, **request, tags=tags)

    async def update(self, plan: Plan[NodegroupSpec], ctx: Context) -> Started | None:
        await self.update_tags(plan)
        if request := requests.config_request(plan):
            return Started("last_config_update", await self._start("UpdateNodegroupConfig", request, plan))
        if plan.changes_to(*ROLL_FIELDS):
            request = requests.roll_request(plan, self.spec, force=self._force)
            return Started("last_roll", await self._start("UpdateNodegroupVersion", request, plan))
        return None

    async def _start(
        self, operation: str, request: dict[str, Any], plan: Plan[NodegroupSpec]
    ) -> NodegroupUpdate:
        generation = self.obj.metadata.generation
        token = idempotency_token(self.obj, generation, plan.details.arn, request)
        reply = await self.aws.call("eks", operation, **self._group, **request, clientRequestToken=token)
        return NodegroupUpdate(id=reply["update"]["id"], generation=generation, forced="force" in request)

    async def delete(self, observed: Observation[NodegroupSpec], ctx: Context) -> None:
        if self.obj.metadata.deletion_timestamp is None:
            # Saved first, because nothing else will remember what an autoscaler decided.
            self.obj.status.replaced_sizes = observed.state.scaling_config
            await ctx.save_status()
        await self.aws.find("eks", "DeleteNodegroup", NOT_FOUND, **self._group)

    async def verify(self, observed: Observation[NodegroupSpec], ctx: Context) -> Requeue | None:
        self.obj.status.replaced_sizes = None
        # From here a difference is drift, and may be repaired.
        for record in (self.obj.status.last_config_update, self.obj.status.last_roll):
            if record:
                record.converged = True
        if (details := observed.details).status != "ACTIVE":
            raise PermanentError(_trouble(details), reason=_BROKEN.get(details.status, "Degraded"))
        if rules.has_custom_ami(observed.state) and (self.spec.version or self.spec.release_version):
            ctx.ready("InSync", "version and releaseVersion have no effect: the launch template sets the AMI")
        elif rules.outgrew_release(self.spec):
            ctx.ready("InSync", _OUTGROWN)
        return None


def _consequence(plan: Plan[NodegroupSpec], change: Change) -> Consequence | None:
    if change.field in rules.disruptive_fields(plan):
        if change.field.startswith("scalingConfig"):
            return Consequence("removes nodes, without regard to PodDisruptionBudgets")
        if change.field == "taints" and change.desired and change.desired["effect"] == "NO_EXECUTE":
            return Consequence("evicts every pod that does not tolerate it")
    return Consequence("rolls every node") if change in plan.changes_to(*ROLL_FIELDS) else None


def _trouble(details: EksDetails) -> str:
    advice = ", then delete the object and apply it again" if details.status in _BROKEN else ""
    issues = "; ".join(details.issues) or "EKS lists no issue"
    return f"the node group is {details.status} ({issues}). Fix the cause{advice}"
