"""Puts the AWS operator together from the registered kinds, DNS, the CoreDNS monitor and preflight."""

import contextlib
from collections.abc import AsyncIterator, Sequence, Set
from typing import Any

from trueup import ConfigMap, ControllerContext, Operator, Right, Settings, Setup, Watch, manage
from trueup.aws.access_check import access_check
from trueup.aws.accounts import Account
from trueup.aws.accounts.callers import Callers
from trueup.aws.accounts.resolver import ACCOUNT_WATCH
from trueup.aws.client.sdk import Sdk
from trueup.aws.eks.addon.health import read_addons
from trueup.aws.kind import KindClass
from trueup.aws.registry import KINDS, served_kinds
from trueup.aws.route53.registration import add_route53, has_dns_filter
from trueup.aws.settings import SETTINGS_CLASSES, AwsSettings, is_among
from trueup.coredns.cluster.controller import add_coredns
from trueup.coredns.cluster.stored import VERDICT_RIGHTS
from trueup.coredns.cluster.workload import NAMESPACE as COREDNS_NAMESPACE
from trueup.coredns.settings import CoreDnsSettings
from trueup.ext import CONFIG_MAP_WATCH, GuardSettings, InputError
from trueup.preflight.settings import CONTROLLER as PREFLIGHT
from trueup.preflight.settings import PreflightSettings


@contextlib.asynccontextmanager
async def _callers(setup: Setup) -> AsyncIterator[Callers]:
    settings = setup.use(AwsSettings)
    async with Sdk(settings.aws_timeout) as sdk:
        yield Callers(sdk, settings, lambda: setup.shards.share)


def build_operator(*settings: object) -> Operator:
    operator = Operator("trueup")
    operator.configure(AwsSettings)
    operator.configure(CoreDnsSettings)
    operator.configure(PreflightSettings)
    operator.provide(Callers, _callers)
    operator.install(Account)
    by_class: dict[type, Any] = {cls: cls() for cls in (Settings, *SETTINGS_CLASSES)}
    by_class |= {type(given): given for given in settings}
    watches: list[Watch[Any]] = [ACCOUNT_WATCH] if by_class[AwsSettings].accounts else []
    kinds = served_kinds(by_class[AwsSettings])
    generated = kinds[len(KINDS) :]
    # Only with generated kinds, which need ConfigMaps anyway. Other installs keep the rights that they had.
    rights = [Right(ConfigMap, ["get"])] if generated else []
    watches += [CONFIG_MAP_WATCH] if generated else []
    for kind in kinds:
        manage(
            operator,
            kind,
            name=kind.controller,
            watches=watches,
            # The generated kinds all call one service, so one of them checks it for those that are idle.
            checks=[access_check(kind, when_idle=kind not in generated[1:])],
            jobs=kind.jobs,
            rights=[*kind.rights, *rights],
        )
    for kind in generated:
        operator.always_run(kind.controller)
    _refuse_unserved_tenant_types(by_class[AwsSettings], generated)
    add_coredns(operator, read_addons)
    # With --controllers the operator runs only those named, and can offer dns when a name is unknown.
    if by_class[Settings].controllers or has_dns_filter(by_class):
        add_route53(operator, by_class)
    if set(by_class[Settings].controllers) - {each.name for each in operator.enabled(Settings())}:
        _add_preflight(operator, by_class)
    running = {definition.name for definition in operator.enabled(by_class[Settings])}
    _refuse_idle_guards(by_class[GuardSettings], running, kinds)
    if PREFLIGHT not in running and by_class[PreflightSettings].eviction_gate != "off":
        raise InputError(f"--eviction-gate needs the {PREFLIGHT} controller. Add it to --controllers")
    return operator


def _add_preflight(operator: Operator, by_class: dict[type, Any]) -> None:
    """It is never a default, because it needs rights that the other controllers do not."""
    # Only here, so that an operator without it does not load its models.
    from trueup.aws.ecr import EcrImages
    from trueup.coredns.cluster.component import coredns_check
    from trueup.preflight.monitor.registration import add_preflight

    def components(ctx: ControllerContext) -> list[Any]:
        domain = ctx.use(CoreDnsSettings).cluster_domain
        return [coredns_check(ctx.operator_namespace, ctx.use(AwsSettings).cluster_name, domain)]

    settings = by_class[Settings]
    sees_coredns = settings.reaches_cluster or COREDNS_NAMESPACE in settings.namespaces
    add_preflight(
        operator,
        by_class[PreflightSettings],
        components=components,
        ecr=lambda ctx: EcrImages(ctx.use(Callers)),
        rights=VERDICT_RIGHTS if sees_coredns else (),
    )


def _refuse_unserved_tenant_types(settings: AwsSettings, generated: Sequence[KindClass]) -> None:
    for pattern in settings.tenant_aws_types:
        if not any(is_among(kind.account_name, [pattern]) for kind in generated):
            raise InputError(f"--tenant-aws-type {pattern} is not served. Pass it to --aws-type too")


def _refuse_idle_guards(given: GuardSettings, running: Set[str], kinds: Sequence[KindClass]) -> None:
    """Someone who sets a guard relies on it, so one that would guard nothing is an error."""
    managed = [kind for kind in kinds if kind.controller in running]
    for flag, is_set, governed in (
        ("--recovery-window", given.recovery_window, [kind for kind in managed if kind.stateful]),
        ("--resource-deletion-policy", given.resource_deletion_policies, managed),
        ("--brake-stateful", given.brake_stateful != GuardSettings().brake_stateful, managed),
    ):
        if is_set and not governed:
            names = ", ".join(sorted(running))
            raise InputError(f"{flag} governs none of the running controllers ({names}). Remove it")
