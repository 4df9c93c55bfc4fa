"""`trueup keep` and `trueup delete-now`."""

from typing import Any

import click

from trueup.cli.flags.common import cluster_flags, operator_namespace_option, output_option, with_client
from trueup.cli.render.output import echo_result
from trueup.managed.pending import PendingDeletion
from trueup.operations.decisions.pending import delete_resource_now, keep_resource


def _report(output: str, record: PendingDeletion, result: str, *lines: str) -> None:
    namespace, name = record.key
    echo_result(
        output,
        lines,
        {"name": name, "namespace": namespace, "resource": record.spec.resource, "result": result},
    )


@cluster_flags
@click.command()
@click.argument("name")
@operator_namespace_option()
@output_option
def keep(name: str, namespace: str | None, output: str, **flags: Any) -> None:
    """Keep the resource that the PendingDeletion NAME would delete.

    It keeps its ownership tags, so applying its object again takes it back. See: trueup status
    """
    record, remarks = with_client(flags, lambda client, home: keep_resource(client, name, namespace, home))
    _report(output, record, "kept", f"{record.spec.resource} is kept, and no object manages it.", *remarks)


@cluster_flags
@click.command("delete-now")
@click.argument("name")
@operator_namespace_option()
@output_option
def delete_now(name: str, namespace: str | None, output: str, **flags: Any) -> None:
    """End the recovery window of the PendingDeletion NAME.

    The operator then deletes the resource, after the deletion delay and if no guard stops it.
    """
    record = with_client(flags, lambda client, home: delete_resource_now(client, name, namespace, home))
    line = f"The recovery window of {record.spec.resource} has ended. trueup status follows its deletion."
    _report(output, record, "due", line)
