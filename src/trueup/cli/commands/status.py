"""`trueup status`."""

import contextlib
import functools
import json
import sys
import time
from collections.abc import AsyncIterator, Sequence
from typing import Any

import click
from rich.console import Console, Group
from rich.live import Live

from trueup.cli.flags.common import cluster_flags, operator_namespace_option, output_option, with_client
from trueup.cli.render.lines import Line, print_lines, wrapped
from trueup.cli.render.output import echo_json
from trueup.cli.render.status import status_lines
from trueup.ext import positive_duration, to_plain
from trueup.operations.status.overview import Overview, gather_overview, watch_overview, without_times

_EXIT_STATUS = {"healthy": 0, "attention": 1, "unknown": 3}
_PIPED_LINES = 60
_SPARE_ROWS = 2  # for the prompt, or the time of the last reading


def _lines(console: Console, overview: Overview, everything: bool) -> list[Line]:
    def fits(lines: Sequence[Line]) -> bool:
        if not console.is_terminal:
            return len(lines) <= _PIPED_LINES
        return len(console.render_lines(Group(*map(wrapped, lines)))) <= console.height - _SPARE_ROWS

    return status_lines(overview, None if everything else fits)


async def _watch(readings: AsyncIterator[Overview | str], output: str, everything: bool) -> None:
    console, last = Console(highlight=False), None

    def lines(reading: Overview | str) -> list[Line]:
        body = (
            [(0, reading, "bold red")] if isinstance(reading, str) else _lines(console, reading, everything)
        )
        return [(0, f"As of {time.strftime('%H:%M:%S')}", "dim"), *body]

    if console.is_terminal and output == "text":
        with Live(console=console, auto_refresh=False) as live:
            async for reading in readings:
                live.update(Group(*map(wrapped, lines(reading))), refresh=True)
    async for reading in readings:
        if (now := without_times(reading)) == last:
            continue
        last = now
        if output == "text":
            print_lines(console, [*lines(reading), (0, "", "")])
        else:
            outage = {"verdict": "unknown", "error": reading}
            click.echo(json.dumps(outage if isinstance(reading, str) else to_plain(reading)))


@cluster_flags
@click.command()
@operator_namespace_option()
@output_option
@click.option("--all", "everything", is_flag=True, help="Show long lists in full.")
@click.option("-w", "--watch", is_flag=True, help="Keep it up to date until Ctrl-C.")
@click.option(
    "--interval",
    type=positive_duration,
    default="5s",
    metavar="DURATION",
    help="How often --watch reads the cluster. Default: 5s.",
)
def status(
    namespace: str | None, output: str, everything: bool, watch: bool, interval: float, **flags: Any
) -> None:
    """Show what is unhealthy, held, stalled, drifting or paused, why, and the command that deals with it.

    It exits with 0 if all is healthy, 1 if something needs attention or could not be read, and 3 if there
    is no fresh report or the cluster cannot be reached.
    """
    cluster = [f"--{name}={flags[name]}" for name in ("kubeconfig", "context") if flags[name]]
    if watch:
        readings = functools.partial(watch_overview, namespace=namespace, interval=interval, cluster=cluster)
        with contextlib.suppress(KeyboardInterrupt):
            with_client(flags, lambda client, home: _watch(readings(client, home=home), output, everything))
        return
    overview = with_client(flags, lambda client, home: gather_overview(client, namespace, home, cluster))
    if output == "json":
        echo_json(to_plain(overview))
    else:
        console = Console(highlight=False)
        print_lines(console, _lines(console, overview, everything))
    sys.exit(_EXIT_STATUS[overview.verdict])
