"""`trueup migrate`."""

import dataclasses
import sys
from typing import Any

import click

from trueup.cli.flags.common import cluster_flags, output_option, with_client
from trueup.cli.render.output import echo_result
from trueup.operations.migrate import Migration, migrate_objects

_MOST_SHOWN = 20


@cluster_flags
@click.command()
@click.argument("crd")
@click.option("--dry-run", is_flag=True, help="Only count the objects.")
@output_option
def migrate(crd: str, dry_run: bool, output: str, **flags: Any) -> None:
    """Store every object of CRD, such as widgets.example.com, in its present storage version.

    Afterwards the CRD's other versions can be removed. The operator that converts them must be running.
    """
    done = with_client(flags, lambda client, _: migrate_objects(client, crd, dry_run=dry_run))
    echo_result(output, _lines(done, dry_run), dataclasses.asdict(done) | {"dry_run": dry_run})
    sys.exit(1 if done.failures else 0)


def _lines(done: Migration, dry_run: bool) -> list[str]:
    version, before = done.storage_version, ", ".join(done.stored_before)
    if done.stored_before == [version] and not done.objects:
        return [f"Every object of {done.crd} is already stored as {version}."]
    if done.failures:
        return [
            *(f"{key}: {cause}" for key, cause in list(done.failures.items())[:_MOST_SHOWN]),
            f"{len(done.failures)} of {done.objects} objects were not written, so the CRD needs {before}. "
            "Correct them, and run this again.",
        ]
    if dry_run:
        return [f"{done.objects} objects would be written as {version}. The CRD has stored {before}."]
    return [
        f"{done.objects} objects are stored as {version}.",
        "Before you remove a version, stop serving it and run this again.",
    ]
