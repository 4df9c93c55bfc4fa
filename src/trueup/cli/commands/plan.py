"""`trueup plan`."""

import sys
from typing import Any

import click
from rich.console import Console

from trueup import TrueupError
from trueup.cli.flags.aws import dns_flags, guard_flags, with_session
from trueup.cli.flags.common import filename_option, namespace_option, output_option_with
from trueup.cli.flags.settings import with_flags
from trueup.cli.render.output import echo_json
from trueup.cli.render.plan import as_markdown, as_text
from trueup.coredns.settings import CoreDnsSettings
from trueup.ext import InputError
from trueup.operations.plan.manifests import plan_manifests, preview_to_plain, read_change
from trueup.text import printable

_DETAILED = "--detailed-exitcode"


class _PlanCommand(click.Command):
    """With --detailed-exitcode, 2 means changes, so bad usage must exit with 1."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        detailed = _DETAILED in args
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            if not detailed:
                raise
            raise click.ClickException(error.format_message()) from error


@with_flags(CoreDnsSettings, "cluster_domain")
@guard_flags
@dns_flags
@click.command(cls=_PlanCommand)
@filename_option("Manifests")
@click.option(
    "--base",
    "base_paths",
    metavar="FILE|DIR|-",
    multiple=True,
    help="The manifests before the change, to show what leaves them. Repeatable.",
)
@click.option("--base-ref", metavar="GIT_REF", help="Take the base from the paths of -f at this Git ref.")
@namespace_option("For manifests that name none. Default: the context's.")
@output_option_with("markdown")
@click.option(
    _DETAILED, "detailed", is_flag=True, help="Exit with 0 for no changes, 1 for an error, 2 for changes."
)
def plan(
    paths: tuple[str, ...],
    base_paths: tuple[str, ...],
    base_ref: str | None,
    namespace: str | None,
    output: str,
    detailed: bool,
    **flags: Any,
) -> None:
    """Show what applying manifests would do to AWS and DNS. It writes nothing.

    It exits with 1 for a conflict, 2 for a mistake in the input, and 3 if something could not be read.
    """
    try:
        manifests, base = read_change(paths, base_paths, base_ref)
        preview = with_session(flags, lambda session: plan_manifests(session, manifests, namespace, base))
    except TrueupError as error:
        message = "\n".join(map(printable, str(error).split("\n")))
        if detailed or isinstance(error, InputError):
            raise (TrueupError if detailed else InputError)(message) from error
        raise
    if output == "text":
        console = Console(highlight=False, soft_wrap=True)
        for line in as_text(preview):
            console.print(line)
    elif output == "json":
        echo_json(preview_to_plain(preview))
    else:
        click.echo(as_markdown(preview))
    sys.exit(preview.exit_status(detailed=detailed))
