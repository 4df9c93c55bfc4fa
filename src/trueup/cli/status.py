"""`trueup status`."""

import json
import sys
from collections.abc import Callable, Iterator
from typing import Any

import click
from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from trueup.cli.cluster import cluster_flags, operator_namespace_option, with_client
from trueup.cli.printable import printable
from trueup.durations import format_duration
from trueup.kube.objects import Key, to_plain
from trueup.managed.overview import Overview, gather_overview

# verdict: (exit status, last line, style)
_VERDICTS = {
    "healthy": (0, "Healthy.", "bold green"),
    "attention": (1, "Something needs attention.", "bold yellow"),
    "unknown": (3, "Health is unknown: there is no fresh report.", "bold red"),
}

# Depth, text and style.
Line = tuple[int, str, str]
_COMMAND = "cyan"


def _installs(overview: Overview) -> Iterator[Line]:
    if not overview.installs:
        advice = "Is the operator running, and may it create and patch ConfigMaps in its namespace?"
        yield 1, f"No health report was found. {advice} Name that namespace with -n.", "red"
    for install in overview.installs:
        report, age = install.report, format_duration(round(install.age_seconds))
        state = report.health.state + ("" if report.ready else ", not ready")
        state = f"STALE, last {state}" if install.stale else state
        style = "red" if install.stale else "yellow" if install.unhealthy else "green"
        yield 1, f"{report.health.name} in {install.namespace}: {state}", style
        yield 2, f"reported {age} ago by {report.leader}; owner id {report.owner_id or 'none'}", ""
        if install.stale:
            every = format_duration(report.interval_seconds)
            yield 2, f"A report is due every {every}. Check the operator's pods. If it was uninstalled:", ""
            yield 2, f"kubectl delete configmap {install.config_map} -n {install.namespace}", _COMMAND
        for scope in install.unhealthy:
            retry = f", next retry {scope.next_retry}" if scope.next_retry else ""
            name = " > ".join(scope.path[1:] or scope.path)
            yield 2, f"{name}: {scope.state} since {scope.since}{retry}", "yellow"
            if scope.cause:
                yield 3, scope.cause, ""


def _holds(overview: Overview) -> Iterator[Line]:
    for hold in overview.holds:
        yield 1, f"{hold.namespace}/{hold.name} ({hold.reason}): {hold.summary}", "yellow"
        yield from ((3, step, "") for step in hold.plan)
        yield 2, hold.command, _COMMAND


def _stalled(overview: Overview) -> Iterator[Line]:
    for obj in overview.stalled:
        since = f" since {obj.since}" if obj.since else ""
        yield 1, f"{obj.kind} {Key(obj.namespace, obj.name)}: {obj.reason}{since}", "yellow"
        yield 2, obj.message, ""


def _stranded(overview: Overview) -> Iterator[Line]:
    for obj in overview.stranded:
        yield 1, f"{obj.kind} {Key(obj.namespace, obj.name)} is being deleted, but {obj.cause}", "yellow"
        yield 2, "To release the object and keep its resource:", ""
        yield 2, obj.command, _COMMAND


def _gaps(overview: Overview) -> Iterator[Line]:
    grouped: dict[tuple[str, str], list[str]] = {}
    for gap in overview.gaps:
        grouped.setdefault((gap.where, gap.cause), []).append(gap.what)
    for (where, cause), whats in grouped.items():
        yield 1, f"{', '.join(whats)} in {where}: {cause}", "yellow"


_SECTIONS: dict[str, Callable[[Overview], Iterator[Line]]] = {
    "Installs": _installs,
    "Waiting for approval": _holds,
    "Stalled": _stalled,
    "Stranded": _stranded,
    "Could not read": _gaps,
}


def _print(overview: Overview) -> None:
    console = Console(highlight=False)
    for title, section in _SECTIONS.items():
        if not (lines := list(section(overview))):
            continue
        console.print(Text(title, style="bold"))
        for depth, text, style in lines:
            # Commands stay on one line for copying, and so does piped output, for grep.
            if style == _COMMAND or not console.is_terminal:
                console.print(Text("  " * depth + printable(text), style), soft_wrap=True)
            else:
                line = Text(printable(text), style, overflow="fold")
                console.print(Padding.indent(line, 2 * depth))
        console.print()
    console.print(Text(*_VERDICTS[overview.verdict][1:]))


@cluster_flags
@click.command()
@operator_namespace_option
@click.option("-o", "--output", type=click.Choice(["text", "json"]), default="text", help="Default: text.")
def status(namespace: str | None, output: str, **flags: Any) -> None:
    """Show each install's health, the Holds that wait, and stalled or stranded objects.

    It exits with 0 if all is healthy, 1 if something needs attention or could not be read, and 3 if there
    is no fresh report or the cluster cannot be reached.
    """
    overview = with_client(flags, lambda client, home: gather_overview(client, namespace, home))
    if output == "json":
        click.echo(json.dumps(to_plain(overview), indent=2))
    else:
        _print(overview)
    sys.exit(_VERDICTS[overview.verdict][0])
