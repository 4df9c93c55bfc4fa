"""The flags of the commands that reach both the cluster and AWS."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar

import click

from trueup import Settings
from trueup.aws.route53.settings import Route53Settings
from trueup.aws.settings import SETTINGS_CLASSES, AwsSettings
from trueup.cli.flags.settings import given_flags, settings_from, with_flags
from trueup.dns.settings import DnsSettings
from trueup.dns.sources.settings import SourceSettings
from trueup.ext import GuardSettings
from trueup.operations.connection.session import Session, open_session
from trueup.runtime.published_settings import published_fields

T = TypeVar("T")

_DNS_SETTINGS: tuple[type, ...] = (DnsSettings, SourceSettings, Route53Settings)


def aws_flags(command: click.Command) -> click.Command:
    command = with_flags(Settings, "kubeconfig", "context", "request_timeout", "retry_first")(command)
    return with_flags(AwsSettings, "accounts", "aws_timeout")(command)


def dns_flags(command: click.Command) -> click.Command:
    """They are the operator's own, and override what it has published."""
    command = aws_flags(with_flags(Settings, "owner_id", "operator_namespace")(command))
    for settings_class in _DNS_SETTINGS:
        command = with_flags(settings_class)(command)
    return command


def guard_flags(command: click.Command) -> click.Command:
    """What else decides whether the operator writes, holds or refuses."""
    command = with_flags(GuardSettings, *(field.name for field in published_fields(GuardSettings)))(command)
    command = with_flags(Settings, "controllers", "resync")(command)
    return with_flags(AwsSettings, "cluster_name", "aws_types", "tenant_aws_types")(command)


def with_session(
    flags: Mapping[str, Any], job: Callable[[Session], Awaitable[T]], *, follow_operator: bool = True
) -> T:
    """The command's -n or --namespace chooses among installs that serve different namespaces."""
    settings: list[Any] = [settings_from(each, flags) for each in (Settings, *SETTINGS_CLASSES)]
    by_class, given = {type(each): each for each in settings}, given_flags(flags)
    about = click.get_current_context().params.get("namespace") or next(iter(settings[0].namespaces), None)

    async def run() -> T:
        async with open_session(
            settings[0],
            by_class[AwsSettings],
            *settings,
            given=given,
            about=about,
            follow_operator=follow_operator,
        ) as session:
            return await job(session)

    return asyncio.run(run())
