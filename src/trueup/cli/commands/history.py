"""`trueup history`."""

import sys
from collections.abc import Iterator
from typing import Any

import click
import msgspec

from trueup.cli.flags.common import cluster_flags, operator_namespace_option, output_option, with_client
from trueup.cli.render.output import echo_json, echo_lines
from trueup.errors import UnavailableError
from trueup.operations.decisions.history import AuditTrail, read_history


def _lines(found: AuditTrail) -> Iterator[str]:
    yield "Decisions" if found.decisions else "No decision was found."
    for each in found.decisions:
        what = f"{'part of ' * each.partial}{each.namespace}/{each.hold}"
        yield f"  {each.at or 'time unknown'}  {each.by or 'unknown'} {each.answer} {what}: {each.summary}"
        if each.reason:
            yield f"    reason: {each.reason}"
        yield from (f"    {each.answer}: {change.line}" for change in each.changes)
        if each.omitted:
            yield f"    and {each.omitted} more change(s), which were not recorded"
    if found.overflowed:
        yield "Some older decisions were dropped early, for lack of room."
    yield ""
    yield "Recent writes" if found.writes else "No recent write was found."
    for write in found.writes:
        times = f" ({write.count} times)" if write.count > 1 else ""
        yield f"  {write.at}  {write.source}: {write.message}{times}"
    yield "Writes are read from Events, which a cluster usually keeps for an hour. The log has them all."
    for gap in found.gaps:
        yield f"Not read: {gap.what} in {gap.where}, because {gap.cause}"


@cluster_flags
@click.command()
@click.argument("about", metavar="[OBJECT]", required=False)
@operator_namespace_option()
@output_option
def history(about: str | None, namespace: str | None, output: str, **flags: Any) -> None:
    """List who approved or rejected which Hold, and the recent writes.

    OBJECT is NAME, NAMESPACE/NAME, KIND/NAME or KIND/NAMESPACE/NAME, or a DNS name, or a Hold's name.
    The exit status is 3 if something could not be read.
    """
    found = with_client(flags, lambda client, home: read_history(client, about, namespace, home))
    if output == "json":
        echo_json(msgspec.to_builtins(found))
    else:
        echo_lines(_lines(found))
    if found.gaps:
        sys.exit(UnavailableError.exit_status)
