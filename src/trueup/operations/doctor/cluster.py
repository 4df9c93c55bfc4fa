"""Runs the doctor's checks. Those of the cluster are here, and suit any operator."""

import asyncio
import shlex
from collections.abc import Awaitable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from trueup import Model, Operator, Settings
from trueup.ext import Client, GuardSettings, Namespace
from trueup.kube.errors import Forbidden, KubeError
from trueup.operations.connection.cluster import fetch, open_cluster
from trueup.operations.connection.install import effective_settings, flags_only
from trueup.operations.doctor.checks import DoctorCheck, Target, contained, passed, problem, unchecked
from trueup.operations.doctor.crds import check_crd, check_policies, in_use
from trueup.operations.doctor.health import check_denials, check_health
from trueup.operations.doctor.rbac import Access, Reviewer, accesses_in, describe_accesses
from trueup.runtime.rbac import rbac_manifests, rules_by_place

_CONFINEMENT = "Dry-run-only policy"


class Diagnosis(Model):
    verdict: Literal["healthy", "problems", "unverified", "unreachable"]
    checks: list[DoctorCheck]
    settings_origin: str


async def diagnose(
    operator: Operator,
    settings: Sequence[Any],
    *,
    given: Collection[str] = (),
    file: str | None = None,
    run_arguments: Sequence[str] = (),
    service_account: str | None = None,
) -> Diagnosis:
    """`file` is None for the AWS operator. It and `run_arguments` go into the commands that fix problems.

    The operator's published settings fill in all but the `given` fields.
    """
    flagged: Settings = settings[0]
    async with open_cluster(flagged) as (client, own_home):
        home = flagged.operator_namespace or own_home
        found = flags_only(settings, "the cluster cannot be reached")
        if (failure := await _connection_failure(client)) is None:
            about = next(iter(flagged.namespaces), None)
            found = await effective_settings(
                client, home, settings, given, about=about, operator=operator.name
            )
        runtime: Settings = found.settings[Settings]
        if file is None and found.is_published:
            from trueup.aws.operator import build_operator

            # Without the guards, which may govern controllers that a flag has left out.
            operator = build_operator(*(s for kind, s in found.settings.items() if kind is not GuardSettings))
        is_hearsay, home = runtime.operator_namespace not in (None, home), runtime.operator_namespace or home
        controllers = [definition.name for definition in operator.enabled(runtime)]
        target = Target(
            None if failure else client,
            home,
            controllers,
            found.settings,
            found.install,
            is_hearsay,
            found.is_absent,
        )
        where = [] if flagged.operator_namespace else ["--operator-namespace", home]
        arguments = [*run_arguments, *found.arguments, *where]
        cluster = _ClusterChecks(client, target, operator, runtime, arguments, service_account)
        jobs = cluster.checks(file) if target.client else []
        if file is None:
            from trueup.operations.doctor.aws import check_aws_operator  # Loads the AWS SDK.

            jobs.append(check_aws_operator(target))
            if target.client and target.install:
                jobs.append(contained("Denials", check_denials(client, target)))
        reached = passed("Kubernetes", f"{client.transport.connection.server}; operator namespace {home}")
        checks = [failure] if failure else [reached, check_health(target)]
        checks += [check for some in await asyncio.gather(*jobs) for check in some]
    if target.client is None:
        return Diagnosis(verdict="unreachable", checks=checks, settings_origin=found.origin)
    return Diagnosis(verdict=_verdict(checks), checks=checks, settings_origin=found.origin)


def _verdict(checks: Sequence[DoctorCheck]) -> Literal["healthy", "problems", "unverified"]:
    if any(check.result == "problem" for check in checks):
        return "problems"
    return "unverified" if any(check.leaves_doubt for check in checks) else "healthy"


async def _connection_failure(client: Client) -> DoctorCheck | None:
    try:
        await client.transport.request("GET", "/api")  # Unlike /version, it needs credentials.
    except KubeError as error:
        fix = "Check the network and your credentials, or choose with --kubeconfig and --context."
        return problem("Kubernetes", str(error), fix)
    return None


@dataclass
class _ClusterChecks:
    client: Client
    target: Target
    operator: Operator
    settings: Settings
    run_arguments: Sequence[str]
    account: str | None

    def __post_init__(self) -> None:
        self.reviewer = Reviewer(self.client, (self.target.home, self.account) if self.account else None)

    def checks(self, file: str | None) -> list[Awaitable[Sequence[DoctorCheck]]]:
        client = self.client
        home = self.target.home
        places = rules_by_place(self.operator._with_rights(self.settings, home), self.settings, home)
        used = {access.target for rules in places.values() for access in accesses_in(rules)}
        crds, policies = in_use(self.operator.manifests(), used)
        install = self._applying("crds", *([file] if file else []))
        return [
            *(contained(f"CRD {crd['metadata']['name']}", check_crd(client, crd, install)) for crd in crds),
            contained("Admission policies", check_policies(client, policies, install)),
            contained("Service account", self._service_account()),
            *(contained(_rbac_name(place), self._rights(place, rules)) for place, rules in places.items()),
            contained(_CONFINEMENT, self._confinement()),
            contained("Owner id", self._owner_id()),
        ]

    def _applying(self, *arguments: str) -> str:
        return f"{shlex.join(['trueup', *arguments])} | {self.target.kubectl} apply -f -"

    def _granting(self) -> str:
        return self._applying("rbac", *self.run_arguments)

    async def _service_account(self) -> list[DoctorCheck]:
        if self.account is None:
            return []
        name, home = "Service account", self.target.home
        if await fetch(self.client, f"/api/v1/namespaces/{home}/serviceaccounts/{self.account}") is None:
            fix = "Correct --service-account or --operator-namespace, or create it."
            return [
                self.target.needs_grant(name, f"there is no {self.account} in {home}", fix, self._granting())
            ]
        return [passed(name, f"{self.account} in {home}")]

    async def _rights(self, place: str | None, rules: Sequence[dict[str, Any]]) -> list[DoctorCheck]:
        needed, who = accesses_in(rules), self.account or "you"
        if lacking := await self.reviewer.lacking(needed, place):
            detail = f"{who} may not: {describe_accesses(lacking)}"
            fix = "Grant the operator's service account its rights, with helm upgrade or this command."
            return [self.target.needs_grant(_rbac_name(place), detail, fix, self._granting())]
        return [passed(_rbac_name(place), f"all {len(needed)} rights are granted to {who}")]

    async def _confinement(self) -> list[DoctorCheck]:
        """Its name has the account's, so it cannot be looked for without that."""
        enabled = self.operator.enabled(self.settings)
        manifests = rbac_manifests(enabled, self.settings, self.account or "", self.target.home)
        if self.account is None:
            is_needed = any(each["kind"] == "ValidatingAdmissionPolicy" for each in manifests)
            detail = "it is named after the operator's service account"
            return [unchecked(_CONFINEMENT, detail, "Give --service-account.")] if is_needed else []
        return [
            self.target.needs_grant(each.name, each.detail, "Install it with the rights.", each.command)
            if each.command
            else each
            for each in await check_policies(self.client, manifests, self._granting(), _CONFINEMENT)
        ]

    async def _owner_id(self) -> list[DoctorCheck]:
        name = "Owner id"
        if self.settings.owner_id:
            return [passed(name, self.settings.owner_id)]
        if not self.operator.needs_owner_id(self.target.controllers):
            return [passed(name, "these controllers need none")]
        if await self.reviewer.lacking([Access("get", "", "namespaces", "kube-system")], "kube-system"):
            detail = f"the default is kube-system's UID, which {self.account or 'you'} may not read"
            if not self.settings.namespaces:
                return [self.target.needs_grant(name, detail, "Grant that right.", self._granting())]
            fix = "Pass --owner-id. If this install already owns resources, keep to the id in trueup status."
            return [problem(name, detail, fix)]
        try:
            system = await self.client.get(Namespace, "kube-system")
        except Forbidden:
            return [passed(name, "kube-system's UID")]
        if system is None:
            return [problem(name, "the namespace kube-system does not exist", "Pass --owner-id.")]
        return [passed(name, f"{system.metadata.uid}, kube-system's UID")]


def _rbac_name(place: str | None) -> str:
    return f"RBAC in {place}" if place else "RBAC cluster-wide"
