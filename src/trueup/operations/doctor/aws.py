"""The doctor's checks of the AWS operator: identity, IAM, Accounts and the canary."""

import asyncio
import dataclasses
import re
from collections.abc import Sequence

from trueup import Settings, TrueupError
from trueup.aws import ecr
from trueup.aws.accounts import Account
from trueup.aws.accounts.callers import Callers
from trueup.aws.client.caller import Caller
from trueup.aws.client.errors import AwsError, ErrorClass
from trueup.aws.client.sdk import Sdk
from trueup.aws.kind import KindClass
from trueup.aws.registry import served_kinds
from trueup.aws.route53.provider import OWN_ACCOUNT, Route53
from trueup.aws.route53.settings import Route53Settings
from trueup.aws.settings import AwsSettings
from trueup.coredns.cluster.canary import canary_account_manifests
from trueup.coredns.settings import CoreDnsSettings
from trueup.dns.model.filters import is_managed_zone
from trueup.dns.provider import ProviderError, Zone
from trueup.dns.settings import DnsSettings
from trueup.ext import Client, GuardSettings, Unreadable
from trueup.guards.policy import policy_by_flags
from trueup.operations.connection.cluster import fetch
from trueup.operations.doctor.checks import DoctorCheck, Target, contained, passed, problem, unchecked
from trueup.operations.doctor.rbac import Reviewer, accesses_in, describe_accesses
from trueup.operations.doctor.simulation import Simulation

# These write nothing to AWS, and never use an Account.
_READERS = {"coredns", "preflight"}
_CANARY = "Canary's service account"
_IDENTITY = re.compile(r"arn:[a-z-]+:(iam|sts)::\d{12}:.+")
_BEYOND = (
    "resource policies, conditions on a real request, and actions that a write implies, such as iam:PassRole"
)


async def check_aws_operator(target: Target) -> list[DoctorCheck]:
    settings = target.settings[AwsSettings]
    async with Sdk(
        settings.aws_timeout, region=target.install.fact("aws_region") if target.install else None
    ) as sdk:
        checks = await _AwsChecks(Callers(sdk, settings), settings, target).checks()
    coredns = target.settings[CoreDnsSettings]
    if target.client and coredns.canary and {"coredns", "addon"} & set(target.controllers):
        checks += await contained(_CANARY, _canary(target.client, target, coredns.canary_service_account))
    return checks


@dataclasses.dataclass
class _AwsChecks:
    callers: Callers
    settings: AwsSettings
    target: Target

    @property
    def _kinds(self) -> dict[str, KindClass]:
        return {kind.controller: kind for kind in served_kinds(self.settings)}

    async def checks(self) -> list[DoctorCheck]:
        own, controllers = self.callers.own, self.target.controllers
        no_region = problem("AWS region", "none is set", "Set AWS_REGION.")
        checks = [passed("AWS region", own.region) if own.region else no_region]
        try:
            checks.append(passed("AWS identity", await own.identity()))
        except TrueupError as error:
            fix = "In a pod, set up IRSA or Pod Identity. Elsewhere, set AWS_PROFILE or log in again."
            skipped = unchecked("IAM", "there is no identity to try it with", "Fix the AWS identity first.")
            return [*checks, problem("AWS identity", str(error), fix), skipped]
        as_itself = [name for name in controllers if not self.settings.accounts or name in _READERS]
        checks += await self._iam(as_itself, own, await self._operators_identity(), self.settings)
        if self.settings.accounts:
            checks += await contained("Accounts", self._accounts())
        if set(controllers) - _READERS:
            fix = "Watch trueup status after the first write."
            checks.append(unchecked("IAM beyond the simulator", _BEYOND, fix, optional=True))
        return checks

    async def _operators_identity(self) -> str | None:
        """Your own stands in only in a pod, or while there is no operator."""
        install, client = self.target.install, self.target.client
        if install and (published := install.fact("aws_identity")) and _IDENTITY.fullmatch(published):
            return published
        is_own = install is None or (client and client.transport.connection.in_cluster)
        return await self.callers.own.identity() if is_own else None

    async def _iam(
        self,
        controllers: Sequence[str],
        aws: Caller,
        identity: str | None,
        settings: AwsSettings,
        where: str = "",
    ) -> list[DoctorCheck]:
        async def of(controller: str) -> list[DoctorCheck]:
            if controller == "preflight":
                return [await _ecr(aws)]
            zones: list[Zone] = []
            reads = await self._reads(f"IAM for {controller}{where}", controller, aws, settings, zones)
            name = f"IAM writes for {controller}{where}"
            if controller == "coredns":
                return [reads]
            if identity is None:
                fix = "Run trueup doctor in the operator's pod."
                return [reads, unchecked(name, "the operator has not published its AWS identity", fix)]
            if controller == "dns" and not zones:
                return [reads, unchecked(name, "there is no zone to try them on", "Fix the listing first.")]
            simulation = Simulation(
                aws, identity, settings.cluster_name, self._owner_id(), self._deletes(controller)
            )
            return [reads, await simulation.check(name, controller, [zone.id for zone in zones])]

        return [check for some in await asyncio.gather(*map(of, controllers)) for check in some]

    def _owner_id(self) -> str | None:
        report = self.target.install.report if self.target.install else None
        return self.target.settings[Settings].owner_id or (report.owner_id if report else None)

    def _deletes(self, controller: str) -> bool:
        guards: GuardSettings = self.target.settings[GuardSettings]
        api = kind.resource.api if (kind := self._kinds.get(controller)) else None
        return policy_by_flags(api, guards).value == "delete"

    async def _accounts(self) -> list[DoctorCheck]:
        if (client := self.target.client) is None:
            return [unchecked("Accounts", "the cluster cannot be reached", "Fix that first.")]
        accounts = await client.list_with_unreadable(Account)
        if not accounts:
            fix = "Create an Account for each namespace, or leave out --accounts."
            return [problem("Accounts", "there is none, so AWS is never called", fix)]
        return [check for found in await asyncio.gather(*map(self._account, accounts)) for check in found]

    async def _account(self, account: Account | Unreadable) -> list[DoctorCheck]:
        if isinstance(account, Unreadable):
            return [problem(f"Account {account.key}", account.problem, "Correct that field.")]
        name, spec, settings = f"Account {account.metadata.name}", account.spec, self.settings
        aws = self.callers.of(spec)
        try:
            identity = await aws.identity()
            if not await self.callers.is_home(aws):
                settings = dataclasses.replace(settings, cluster_name=None)  # That cluster is not there.
        except TrueupError as error:
            return [problem(name, str(error), f"Let the AWS identity above assume {spec.role_arn}.")]
        names = {controller: kind.account_name for controller, kind in self._kinds.items()}
        allowed = [c for c in self.target.controllers if c not in _READERS and spec.allows(names.get(c, c))]
        iam = await self._iam(allowed, aws, spec.role_arn, settings, f" in {name}")
        return [passed(name, f"{identity} in {aws.region}"), *iam]

    async def _reads(
        self, name: str, controller: str, aws: Caller, settings: AwsSettings, zones: list[Zone]
    ) -> DoctorCheck:
        """It adds the managed zones to `zones`."""
        try:
            if controller == "dns":
                return await self._zones(name, aws, zones)
            if controller != "coredns":
                await self._kinds[controller].probe(aws, settings)
            elif settings.cluster_name:
                await aws.call("eks", "ListAddons", clusterName=settings.cluster_name)
            else:
                return unchecked(
                    name, "DEGRADED add-ons are not watched", "Pass --cluster-name.", optional=True
                )
        except TrueupError as error:
            return problem(name, str(error), *_fix_for(error, controller))
        return passed(name, "a listing is allowed")

    async def _zones(self, name: str, aws: Caller, zones: list[Zone]) -> DoctorCheck:
        route53 = Route53(self.target.settings[Route53Settings], lambda: {OWN_ACCOUNT: aws})
        route53.accounts()
        dns: DnsSettings = self.target.settings[DnsSettings]
        zones += [zone for zone in await route53.zones(OWN_ACCOUNT) if is_managed_zone(zone, dns)]
        if not zones:
            fix = "Correct --domain-filter and the zone filters, or create the hosted zone."
            return problem(name, "no hosted zone matches the filters", fix)
        await route53.records(OWN_ACCOUNT, zones[0], zones[0].name)
        return passed(name, f"zones that match: {len(zones)}; the records of {zones[0]} can be listed")


async def _ecr(aws: Caller) -> DoctorCheck:
    """A refusal is no problem, because a cluster may have no image in ECR."""
    name = "IAM for preflight"
    try:
        await aws.call("ecr", "DescribePullThroughCacheRules")
    except TrueupError as error:
        policy = "trueup iam-policy --controllers preflight"
        fix = f"For images in ECR, allow {', '.join(ecr.ACTIONS)}, as {policy} does."
        is_denied = isinstance(error, AwsError) and error.reason == ErrorClass.DENIED.value
        return unchecked(name, str(error), fix, optional=is_denied)
    return passed(name, "a listing in ECR is allowed")


def _fix_for(error: TrueupError, controller: str) -> tuple[str, str | None]:
    """Advice, and a command to go with it."""
    if not isinstance(error, AwsError | ProviderError):
        return "Deal with that error, then run trueup doctor again.", None
    if error.reason == ErrorClass.DENIED.value:
        policy = f"trueup iam-policy --controllers {controller}"
        return (
            "Attach the policy that this prints to that identity. It covers every resource:",
            policy,
        )
    if error.reason == ErrorClass.NOT_FOUND.value:
        return "Check --cluster-name and AWS_REGION.", None
    return "Check AWS_REGION and the network, then run trueup doctor again.", None


async def _canary(client: Client, target: Target, name: str) -> list[DoctorCheck]:
    home, kubectl = target.home, target.kubectl
    role = canary_account_manifests(home, name)[1]
    needed, called = accesses_in(role["rules"]), role["metadata"]["name"]
    resources = ",".join(dict.fromkeys(access.target for access in needed))
    apply = f"--dry-run=client -o yaml | {kubectl} apply -f -"
    grant = (
        f"{kubectl} create clusterrole {called} --verb=list,watch --resource={resources} {apply} && "
        f"{kubectl} create clusterrolebinding {called} --clusterrole={called} "
        f"--serviceaccount={home}:{name} {apply}"
    )
    if await fetch(client, f"/api/v1/namespaces/{home}/serviceaccounts/{name}") is None:
        create = f"{kubectl} create serviceaccount {name} -n {home} && {grant}"
        detail = f"there is no {name} in {home}, so no canary can start"
        return [target.needs_grant(_CANARY, detail, "Pass --no-canary, or create it.", create)]
    if lacking := await Reviewer(client, (home, name)).lacking(needed, None):
        return [
            target.needs_grant(_CANARY, f"{name} may not: {describe_accesses(lacking)}", "Grant that.", grant)
        ]
    return [passed(_CANARY, f"{name} in {home} can read what CoreDNS reads")]
