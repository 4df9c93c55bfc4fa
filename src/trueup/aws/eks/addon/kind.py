"""`Addon`: software that EKS installs in a cluster."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from trueup import Context, Objection, Observation, Owner, PermanentError, Plan, Requeue
from trueup.aws.accounts.callers import Callers
from trueup.aws.client.actions import Grant, Permissions
from trueup.aws.eks.addon.api import AddonApi, software_params
from trueup.aws.eks.addon.checks import COREDNS_RIGHTS, CoreDnsGuard, lint_objections
from trueup.aws.eks.addon.health import export_degraded
from trueup.aws.eks.addon.rollout import VERIFIED, begin_trial, rolled_back_message, verify_coredns
from trueup.aws.eks.addon.spec import SOFTWARE_FIELDS, Addon, AddonSpec, AddonUpdate
from trueup.aws.eks.addon.values import (
    ROLLED_BACK_TAG,
    corefile_in,
    corefile_mark,
    difference,
    parse_values,
    schema_problems,
)
from trueup.aws.eks.base import (
    ADDON_ARN,
    CLUSTER_ARN,
    EKS_ARN,
    EKS_PRINCIPALS,
    ROLE_ARN,
    EksDetails,
    EksKind,
    issues_of,
    phase_of,
)
from trueup.aws.kind import ExportedSpec
from trueup.aws.outlook import Consequence, Outlook
from trueup.aws.settings import AwsSettings
from trueup.coredns.cluster.workload import NAME as COREDNS
from trueup.coredns.settings import CoreDnsSettings
from trueup.ext import Change, GuardSettings, InputError, Repair, ShownCondition, Started, idempotency_token

_ASSOCIATION_ARN = EKS_ARN + "podidentityassociation/{cluster}/*"
_ON_ASSOCIATIONS = [f"eks:{verb}PodIdentityAssociation" for verb in ("Describe", "Update", "Delete")]


@dataclass(frozen=True, kw_only=True)
class _Details(EksDetails):
    # With the real configuration values.
    live: AddonSpec
    rolled_back_from: Sequence[str]
    is_own_dns: bool


def _live(plan: Plan[AddonSpec]) -> AddonSpec | None:
    return plan.details.live if plan.details else None


class _Schemas(dict[tuple[str, str], str]):
    """Configuration schemas by add-on and version. They never change."""


def _firm(reason: str, message: str) -> Objection:
    return Objection(reason, message, fields=SOFTWARE_FIELDS, approvable=False)


class Addons(EksKind[Addon, AddonSpec]):
    """Plans hold only the `difference` of the configuration values, so that no secret is shown."""

    resource = Addon
    noun = "an add-on"
    list_operation, list_member = "ListAddons", "addons"
    rights = COREDNS_RIGHTS
    permissions = Permissions(
        {
            "eks": (
                "ListAddons",
                "DescribeAddon",
                "DescribeAddonConfiguration",
                "DescribeAddonVersions",
                "DescribeCluster",
                "DescribePodIdentityAssociation",
                "DescribeUpdate",
                "CreateAddon",
                "UpdateAddon",
                "TagResource",
                "UntagResource",
            )
        },
        delete=("eks", "DeleteAddon"),
        resource=ADDON_ARN,
        parent=CLUSTER_ARN,
        anywhere=("eks:DescribeAddonConfiguration", "eks:DescribeAddonVersions"),
        dependent=(
            Grant(["eks:CreatePodIdentityAssociation"], [ADDON_ARN, CLUSTER_ARN]),
            Grant(
                [*_ON_ASSOCIATIONS, "eks:CreateAddon", "eks:UpdateAddon", "eks:DeleteAddon"],
                [_ASSOCIATION_ARN],
            ),
            Grant(["iam:GetRole"], [ROLE_ARN]),
        ),
        passes_roles_to=EKS_PRINCIPALS,
    )
    jobs = (export_degraded,)

    @classmethod
    def bare_spec(cls, cluster: str, name: str) -> AddonSpec:
        return AddonSpec(cluster_name=cluster, name=name)

    @property
    def _api(self) -> AddonApi:
        return AddonApi(self.aws, self.spec.cluster_name, self.spec.name)

    @property
    def _is_named_as_own_dns(self) -> bool:
        return (self.spec.name, self.spec.cluster_name) == (COREDNS, self.setup.use(AwsSettings).cluster_name)

    async def _is_own_dns(self) -> bool:
        """Whether it is the operator's own CoreDNS. Another account may have a cluster of the same name."""
        ctx = self.setup.ctx
        return ctx is not None and self._is_named_as_own_dns and await ctx.use(Callers).is_home(self.aws)

    async def observe(self) -> Observation[AddonSpec] | None:
        if (addon := await self._api.describe()) is None:
            return None
        live, tags = await self._api.state_of(addon), addon.get("tags", {})
        shown = difference(live.configuration_values, self.spec.configuration_values)
        return Observation(
            replace(live, configuration_values=shown),
            Owner.from_tags(tags),
            phase=phase_of(addon),
            detail=addon["status"],
            incarnation=str(addon.get("createdAt")),
            details=_Details(
                arn=addon["addonArn"],
                status=addon["status"],
                issues=issues_of(addon),
                live=live,
                rolled_back_from=tags.get(ROLLED_BACK_TAG, "").split(),
                is_own_dns=await self._is_own_dns(),
            ),
        )

    async def follow_update(self, record: AddonUpdate) -> None:
        record.state, record.error, _ = await self._api.outcome(record.id)

    def desired(self, observed: Observation[AddonSpec] | None) -> AddonSpec:
        if (values := self.spec.configuration_values) is None:
            return self.spec
        try:
            parse_values(values)
        except InputError as error:
            raise PermanentError(str(error), reason="Invalid") from error
        present = observed.details.live.configuration_values if observed else None
        return replace(self.spec, configuration_values=difference(values, present))

    async def export(self, observed: Observation[AddonSpec]) -> ExportedSpec:
        details: _Details = observed.details
        return ExportedSpec(replace(details.live, tags=details.live.tags or None))

    def _target(self, plan: Plan[AddonSpec]) -> AddonSpec:
        source = self.spec if plan.changes_to("configurationValues") else _live(plan) or self.spec
        return replace(plan.target, configuration_values=source.configuration_values)

    def show(self, observed: Observation[AddonSpec] | None) -> Sequence[ShownCondition]:
        status, details = self.obj.status, observed.details if observed else EksDetails(arn="")
        status.arn, status.status, status.issues = (
            details.arn or None,
            details.status or None,
            [*details.issues] or None,
        )
        status.addon_version = observed.state.addon_version if observed else None
        health = "; ".join(details.issues)
        shown = [ShownCondition("Degraded", False, "NotDegraded", health)]
        if details.status == "DEGRADED":
            warning = ("AddonDegraded", f"EKS reports {self.spec.name} DEGRADED: {health}")
            shown = [ShownCondition("Degraded", True, "HealthIssues", health, warning)]
        is_own_dns = observed.details.is_own_dns if observed else self._is_named_as_own_dns
        if self.spec.name == COREDNS and not is_own_dns:
            message = "it is not in the cluster that --cluster-name names, so its Corefile is only linted"
            shown.append(ShownCondition(VERIFIED, None, "OtherCluster", message))
        return shown

    @property
    def _failure(self) -> str | None:
        """Why the update for this spec failed."""
        update = self.obj.status.update
        if update and update.attempt == self.spec.attempt and update.has_failed:
            return f"The update {update.id} ended as {update.state} ({update.error or 'EKS gave no reason'})"
        return None

    def objections(self, plan: Plan[AddonSpec]) -> Sequence[Objection]:
        if not _writes_software(plan):
            return ()
        target, rollback = self._target(plan), self.obj.status.rollback
        corefile = corefile_in(target.configuration_values)
        if rollback and rollback.attempt == self.spec.attempt:
            return [_firm("RolledBack", rolled_back_message(rollback))]
        replaces = (live := _live(plan)) is not None and corefile != corefile_in(live.configuration_values)
        if replaces and corefile_mark(corefile) in plan.details.rolled_back_from:
            message = (
                "trueup rollback replaced this Corefile, so it is not applied again. Change the spec's "
                f"Corefile, or remove the add-on's tag {ROLLED_BACK_TAG}"
            )
            return [_firm("RolledBack", message)]
        is_linted = self.spec.name == COREDNS and corefile is not None
        domain = self.setup.use(CoreDnsSettings).cluster_domain
        if is_linted and (refusals := lint_objections(corefile or "", target.addon_version, domain)):
            return refusals
        if self._failure and plan.action == "update":
            message = f"{self._failure}, and is not repeated by itself"
            return [Objection("UpdateFailed", message, fields=SOFTWARE_FIELDS)]
        return ()

    async def check(self, plan: Plan[AddonSpec], ctx: Context | Outlook) -> Sequence[Objection]:
        if not (_writes_software(plan) and all(each.approvable for each in self.objections(plan))):
            return ()
        if isinstance(ctx, Outlook):
            if self.spec.name == COREDNS:
                ctx.unknowns.append("The operator tries a change to its cluster's CoreDNS in a canary first.")
            return await self._not_on_offer(plan) or await self._unfit_values(plan)
        if (refused := await self._unfit_values(plan)) or not await self._is_own_dns():
            return refused
        return await CoreDnsGuard(ctx).before(_live(plan), self._target(plan))

    async def _not_on_offer(self, plan: Plan[AddonSpec]) -> list[Objection]:
        """The operator leaves this refusal to EKS, so that its writes do not depend on the catalog."""
        version = plan.target.addon_version
        if not plan.changes_to("addonVersion") or version in (offered := await self._api.offered()):
            return []
        advice = f"Choose from {', '.join([*offered][:5])}" if offered else "Check the add-on's name"
        return [
            _firm("Invalid", f"EKS has no version {version} of {self.spec.name} for this cluster. {advice}")
        ]

    async def _unfit_values(self, plan: Plan[AddonSpec]) -> list[Objection]:
        if problems := await self._schema_problems(self._target(plan)):
            return [_firm("Invalid", f"configurationValues do not fit the add-on's schema: {problems}")]
        return []

    def explain(self, plan: Plan[AddonSpec]) -> Iterator[tuple[Change, Consequence]]:
        for change in plan.changes_to(*SOFTWARE_FIELDS):
            verb = "replaces" if change.field == "addonVersion" else "may restart"
            yield change, Consequence(f"{verb} the add-on's pods")

    def explain_delete(self, observed: Observation[AddonSpec]) -> Consequence:
        if self.spec.preserve_on_delete is False:
            return Consequence("its software is removed from the cluster")
        return Consequence("its software keeps running")

    def safeguards(self) -> Mapping[str, bool]:
        return {"preserveOnDelete": self.spec.preserve_on_delete is not False}

    async def _schema_problems(self, target: AddonSpec) -> str:
        values, schemas = parse_values(target.configuration_values), self.setup.memory(_Schemas)
        if not values or not (version := target.addon_version or await self._api.default_version()):
            return ""
        if (key := (self.spec.name, version)) not in schemas:
            schemas[key] = await self._api.schema(version)
        return "; ".join(schema_problems(values, schemas[key]))

    async def create(self, plan: Plan[AddonSpec], owner: Owner, ctx: Context) -> None:
        target = self._target(plan)
        if await self._is_own_dns():
            await begin_trial(self.obj, None, ctx)
        await self._api.call("CreateAddon", tags=(target.tags or {}) | owner.tags, **software_params(target))

    async def update(self, plan: Plan[AddonSpec], ctx: Context) -> Started | None:
        await self.update_tags(plan)
        if not _writes_software(plan):
            return None
        if plan.details.is_own_dns:
            await begin_trial(self.obj, _live(plan), ctx)
        return await self._send(self._target(plan))

    async def _send(self, state: AddonSpec) -> Started:
        update_id, done = await self._api.update(state, idempotency_token(self.obj, software_params(state)))
        state_now = "Successful" if done else "InProgress"
        return Started("update", AddonUpdate(id=update_id, attempt=self.spec.attempt, state=state_now))

    async def delete(self, observed: Observation[AddonSpec], ctx: Context) -> None:
        await self._api.find("DeleteAddon", preserve=self.spec.preserve_on_delete is not False)

    async def verify(self, observed: Observation[AddonSpec], ctx: Context) -> Requeue | Repair | None:
        details: _Details = observed.details
        if details.is_own_dns and (found := await verify_coredns(self.obj, details.live, ctx, self._send)):
            return found
        if repair := self._lift_rollback_mark(details, ctx):
            return repair
        if details.status == "ACTIVE":
            return None
        health = "; ".join(details.issues)
        if details.status == "DEGRADED":
            ctx.stalled("Degraded", f"EKS reports DEGRADED, though it matches the spec: {health}")
        elif details.status == "CREATE_FAILED":
            advice = "Remove the cause, then delete the object and apply it again"
            ctx.stalled("CreateFailed", f"EKS could not install it: {health}. {advice}")
        else:
            cause = self._failure or f"EKS reports {details.status}"
            ctx.stalled("UpdateFailed", f"{cause}. {health or 'Change the spec to update it again'}")
        return Requeue(ctx.use(GuardSettings).poll_interval)

    def _lift_rollback_mark(self, details: _Details, ctx: Context) -> Repair | None:
        values, marks = self.spec.configuration_values, details.rolled_back_from
        if not marks or values is None or corefile_mark(corefile_in(values)) in marks:
            return None

        async def untag() -> None:
            await self.retag(details, {ROLLED_BACK_TAG: None})
            ctx.event("RollbackSettled", f"Removed the tag {ROLLED_BACK_TAG}: the spec has another Corefile")

        return Repair(Change("tags", " ".join(marks), None, ROLLED_BACK_TAG), untag, "untag")


def _writes_software(plan: Plan[AddonSpec]) -> bool:
    return plan.action == "create" or bool(plan.changes_to(*SOFTWARE_FIELDS))
