"""`trueup preflight`."""

import sys
from typing import Any

import click
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from trueup.aws.settings import AwsSettings
from trueup.cli.flags.common import cluster_flags, output_option_with, with_client
from trueup.cli.flags.settings import settings_from, with_flags
from trueup.cli.render.lines import print_lines
from trueup.cli.render.output import echo_json
from trueup.cli.render.preflight import as_lines, as_markdown
from trueup.coredns.settings import CoreDnsSettings
from trueup.ext import label_selector, namespace_name
from trueup.operations.preflight.run import PreflightRequest, run_preflight
from trueup.preflight.settings import PreflightSettings
from trueup.preflight.upgrade import parse_target


@with_flags(PreflightSettings, "registry_timeout")
@with_flags(CoreDnsSettings, "cluster_domain")
@with_flags(AwsSettings, "cluster_name")
@cluster_flags
@click.command()
@click.option(
    "-n",
    "--namespace",
    "namespaces",
    metavar="NS",
    multiple=True,
    type=namespace_name,
    help="Only this namespace. Repeatable. Default: the whole cluster.",
)
@click.option(
    "-l",
    "--selector",
    metavar="SELECTOR",
    type=label_selector,
    help="Only workloads, or pods, with these labels.",
)
@click.option(
    "--node",
    "nodes",
    metavar="NAME",
    multiple=True,
    help="Only what runs here, as if it were drained. Repeatable.",
)
@click.option(
    "--nodegroup", "nodegroups", metavar="NAME", multiple=True, help="As --node, for each node of a group."
)
@click.option(
    "--to-version", metavar="VERSION", type=parse_target, help="Also check an upgrade, such as to 1.35."
)
@click.option("--strict", is_flag=True, help="Also exit with 1 if anything is untried or unknown.")
@output_option_with("markdown")
def preflight(output: str, strict: bool, **flags: Any) -> None:
    """Tell whether every pod would come back if it were replaced.

    It needs only a kubeconfig, and changes nothing. It exits with 1 if anything is unsafe, and with 3 if it
    cannot list pods.
    """
    question = PreflightRequest(
        namespaces=list(dict.fromkeys(flags["namespaces"])),
        labels=flags["selector"] or "",
        nodes=flags["nodes"],
        nodegroups=flags["nodegroups"],
        to_version=flags["to_version"],
        cluster_name=settings_from(AwsSettings, flags).cluster_name,
        cluster_domain=settings_from(CoreDnsSettings, flags).cluster_domain,
        registry_timeout=settings_from(PreflightSettings, flags).registry_timeout,
    )
    errors = Console(stderr=True)
    columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn())
    with Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal) as bar:
        task = bar.add_task("Checking workloads", total=None)

        def advance(done: int, total: int) -> None:
            bar.update(task, completed=done, total=total)

        report = with_client(flags, lambda client, home: run_preflight(client, home, question, advance))
    if output == "json":
        echo_json(report.to_plain())
    elif output == "markdown":
        click.echo(as_markdown(report))
    else:
        print_lines(Console(highlight=False), as_lines(report))
    sys.exit(int(report.fails(strict=strict, is_selection=bool(question.labels))))
