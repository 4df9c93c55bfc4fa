"""Options that several commands share. `trueup check` loads this, so it must not import a client."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar

import click

from trueup import Settings
from trueup.cli.flags.settings import settings_from, with_flags
from trueup.ext import namespace_name

T = TypeVar("T")
_Decorator = Callable[[Callable[..., None]], Callable[..., None]]

cluster_flags = with_flags(Settings, "kubeconfig", "context")

_FORMATS, _SPECIAL_FORMATS = ("text", "json"), ("markdown", "github")


class _Output(click.Option):
    def resolve_envvar_value(self, ctx: click.Context) -> str | None:
        """A variable is set for many commands, so a format that only another one has means text here."""
        value = super().resolve_envvar_value(ctx)
        is_anothers = value in _SPECIAL_FORMATS and value not in getattr(self.type, "choices", ())
        return None if is_anothers else value


def output_option_with(*special: str) -> _Decorator:
    return click.option(
        "-o",
        "--output",
        cls=_Output,
        type=click.Choice([*_FORMATS, *special]),
        default="text",
        envvar="TRUEUP_OUTPUT",
        show_envvar=True,
        help="The format. Default: text.",
    )


output_option = output_option_with()


def filename_option(what: str) -> _Decorator:
    text = f"{what}, as YAML or JSON. A directory is read with its subdirectories. Repeatable."
    return click.option(
        "-f", "--filename", "paths", metavar="FILE|DIR|-", multiple=True, required=True, help=text
    )


def namespace_option(help: str) -> _Decorator:
    return click.option("-n", "--namespace", metavar="NS", type=namespace_name, help=help)


def operator_namespace_option(
    help: str = "The operator's namespace. Default: it is searched for.",
) -> _Decorator:
    names = ("-n", "--namespace", "--operator-namespace", "namespace")
    return click.option(*names, metavar="NS", envvar="TRUEUP_OPERATOR_NAMESPACE", help=help)


def with_client(flags: Mapping[str, Any], job: Callable[[Any, str], Awaitable[T]]) -> T:
    """Runs `job` with a client and the context's namespace."""
    from trueup.operations.connection.cluster import open_cluster

    async def run() -> T:
        async with open_cluster(settings_from(Settings, flags)) as (client, home):
            return await job(client, home)

    return asyncio.run(run())
