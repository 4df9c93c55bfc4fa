"""`trueup convert`."""

import sys
from collections.abc import Iterator

import click

from trueup.cli.flags.common import filename_option, namespace_option
from trueup.cli.render.output import echo_lines
from trueup.documents import dump_yaml
from trueup.ext import InputError
from trueup.operations.convert.run import Conversion, convert_manifests
from trueup.text import printable


@click.command()
@filename_option("ACK's manifests")
@namespace_option("For ACK's manifests that name none. Default: the result names none either.")
def convert(paths: tuple[str, ...], namespace: str | None) -> None:
    """Print ACK's manifests as trueup's, set to adopt and retain. It needs no cluster and no AWS.

    It names on standard error all that does not carry over, and then exits with 1. It exits with 2 if the
    input cannot be read.
    """
    try:
        result = convert_manifests(paths, namespace)
    except InputError as error:
        raise InputError("\n".join(map(printable, str(error).split("\n")))) from error
    click.echo(dump_yaml(result.manifests), nl=False)
    echo_lines([*map(str, result.remarks), *_summary(result)], err=True)
    sys.exit(1 if result.losses else 0)


def _summary(result: Conversion) -> Iterator[str]:
    yield f"{result.converted} converted, {result.passed} passed through, {result.losses} problem(s)."
    if result.aws_types:
        yield "The result needs: " + " ".join(f"--aws-type {name}" for name in result.aws_types)
    if result.unretained:
        yield (
            f"{result.unretained} of ACK's objects lack services.k8s.aws/deletion-policy: retain. "
            "Set it before you delete them, or ACK may delete their resources."
        )
