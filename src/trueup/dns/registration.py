"""Adds the DNS controller to an operator."""

from collections.abc import Callable, Sequence
from typing import Any

from trueup import (
    OPERATOR_NAMESPACE,
    ConfigMap,
    ControllerContext,
    FatalError,
    LoopContext,
    Operator,
    Right,
    Watch,
)
from trueup.dns.provider import Provider, ProviderError
from trueup.dns.settings import DnsSettings
from trueup.dns.sync.controller import DnsController, DnsOptions
from trueup.dns.sync.zones.listing import is_refusal, managed_zones
from trueup.ext import (
    HOLD_RIGHTS,
    NAMESPACE_RIGHTS,
    GuardSettings,
    InputError,
    Namespace,
    crd_right,
    hold_policies,
    hold_watch,
)

_STATE_RIGHTS = Right(ConfigMap, ["get", "create", "patch"], namespace=OPERATOR_NAMESPACE)


def add_dns(
    operator: Operator,
    settings: DnsSettings,
    provider_of: Callable[[ControllerContext], Provider],
    options: DnsOptions,
    *,
    watches: Sequence[Watch[Any]] = (),
    rights: Sequence[Right] = (),
) -> None:
    if settings.txt_prefix and settings.txt_suffix:
        raise InputError("--txt-prefix and --txt-suffix exclude each other")
    leading: set[ControllerContext] = set()

    async def lead(ctx: LoopContext) -> None:
        leading.add(ctx)
        try:
            await DnsController(ctx, provider_of(ctx), options).run()
        finally:
            leading.discard(ctx)
            ctx.recheck()

    async def check(ctx: ControllerContext) -> None:
        # The leader learns the same from its work, without listing more often than it must.
        if not leading or ctx.shards.count > 1:
            await _probe(ctx, provider_of(ctx))

    wanted = [watch for source in options.sources for watch in (source.watch, *source.lookups)]
    wanted += [*watches, Watch(Namespace, mode="optional"), *([hold_watch()] if options.durable else [])]
    operator.configure(DnsSettings)
    operator.configure(GuardSettings)
    if options.durable:
        operator.install(*hold_policies())
    if settings.txt_owner_id is None:
        operator.require_owner_id("dns")
    operator.loop(
        "dns",
        watches=list({watch.kind: watch for watch in reversed(wanted)}.values())[::-1],
        checks=[check],
        shard_aware=True,  # A zone's records may come from any namespace.
        rights=[
            *rights,
            NAMESPACE_RIGHTS,
            *(crd_right(source.watch.kind.api) for source in options.sources if source.has_crd),
            *([HOLD_RIGHTS, _STATE_RIGHTS] if options.durable else []),
        ],
    )(lead)


async def _probe(ctx: ControllerContext, provider: Provider) -> None:
    """A standby is ready once it has read something from one zone."""
    errors: list[ProviderError] = []
    for account in provider.accounts():
        try:
            zones = await managed_zones(provider, account, ctx.use(DnsSettings))
        except ProviderError as error:
            errors.append(error)
            continue
        for zone in zones:
            try:
                await provider.records(account, zone, zone.name)
                return
            except ProviderError as error:
                errors.append(error)
    if errors and all(map(is_refusal, errors)):
        raise FatalError(f"no zone can be read: {errors[0]}")
    if errors:
        raise errors[0]
