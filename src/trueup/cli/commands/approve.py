"""`trueup approve` and `trueup reject`."""

import sys
from collections.abc import Callable
from typing import Any

import click

from trueup import TrueupError
from trueup.cli.flags.common import cluster_flags, operator_namespace_option, output_option, with_client
from trueup.cli.render.output import echo_json, echo_lines
from trueup.operations.decisions.approve import Answer, find_hold, prepare_answer, send_answer

_OPTIONS = (
    click.argument("name"),
    operator_namespace_option(),
    click.option(
        "--only",
        multiple=True,
        metavar="NAMESPACE/NAME",
        help="Decide only for this object, or this source of DNS records. Repeatable. The rest stays held.",
    ),
    click.option("--reason", metavar="TEXT", help="Why, for trueup history."),
    click.option("-y", "--yes", is_flag=True, help="Do not ask, even in a terminal."),
    output_option,
)


def _options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def _lines(headline: str, answer: Answer) -> list[str]:
    hold = answer.hold
    part = "part of " if answer.only else ""
    rest = [f"{answer.left} other deletion(s) stay held, in a Hold with a new name."] if answer.left else []
    plan = (f"  {line}" for line in answer.covered)
    return [f"{headline} {part}{hold.metadata.name}: {hold.spec.summary}", *plan, *rest]


def _answer(
    approve: bool,
    name: str,
    namespace: str | None,
    only: tuple[str, ...],
    reason: str | None,
    yes: bool,
    output: str,
    **flags: Any,
) -> None:
    hold = with_client(flags, lambda client, home: find_hold(client, name, namespace, home))
    answer = prepare_answer(hold, approve=approve, only=only, reason=reason)
    if not yes and all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout, sys.stderr)):
        echo_lines(_lines("About to approve" if approve else "About to reject", answer), err=True)
        if not click.confirm("Approve?" if approve else "Reject?", err=True):
            raise TrueupError("nothing was decided")
    stored = with_client(flags, lambda client, _: send_answer(client, answer))
    # An older CRD drops the record.
    record = stored.decisions[-1] if stored.decisions else None
    if reason and record is None:
        echo_lines(["warning: the CRD of Holds is too old to keep the reason. Upgrade it"], err=True)
    if output == "text":
        echo_lines(_lines("Approved" if approve else "Rejected", answer))
        return
    echo_json(
        {
            "hold": hold.metadata.name,
            "namespace": hold.metadata.namespace,
            "answer": "approved" if approve else "rejected",
            "summary": hold.spec.summary,
            "only": answer.only,
            "changes": answer.covered,
            "stillHeld": answer.left,
            "by": record and record.by,
            "at": record and record.at,
            "reason": record and record.reason,
        }
    )


@cluster_flags
@click.command()
@_options
def approve(**flags: Any) -> None:
    """Approve the plan that the Hold NAME lists.

    The approval is used once, and only if a fresh plan is still the same. See: kubectl get holds -A
    """
    _answer(True, **flags)


@cluster_flags
@click.command()
@_options
def reject(**flags: Any) -> None:
    """Reject the plan that the Hold NAME lists.

    Held deletions release their objects and keep the resources. Any other plan stays undone.
    """
    _answer(False, **flags)
