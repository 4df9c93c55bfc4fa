"""Commands that print manifests for kubectl."""

import click

from trueup.documents import dump_yaml
from trueup.runtime.loading import load_operator


@click.command()
@click.argument("file", required=False, metavar="[FILE.py]")
def crds(file: str | None) -> None:
    """Print the CRDs and admission policies of the AWS operator, or of the operator in FILE.py.

    Install them with: trueup crds | kubectl apply -f -
    """
    if file is None:
        from trueup.aws.catalog import manifests

        click.echo(dump_yaml(manifests()), nl=False)
    else:
        click.echo(dump_yaml(load_operator(file).manifests()), nl=False)
