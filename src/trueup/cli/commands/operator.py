"""`trueup run`, and `trueup crds` and `trueup rbac`, which print what an operator needs."""

from typing import Any

import click

from trueup import Settings
from trueup.aws.settings import AwsSettings
from trueup.cli.flags.operator import OperatorCommand, choose_operator, operator_from
from trueup.cli.flags.settings import settings_from, with_flags
from trueup.documents import dump_yaml
from trueup.preflight.monitor.eviction_gate import gate_policies
from trueup.preflight.settings import PreflightSettings


@click.command(cls=OperatorCommand)
@click.argument("file", required=False, metavar="[FILE.py]")
@click.pass_context
def run(ctx: click.Context, /, file: str | None, **flags: Any) -> None:
    """Run the AWS operator, or the operator in FILE.py, until SIGTERM.

    Kubernetes and AWS are found the usual way: KUBECONFIG, AWS_REGION, AWS_ENDPOINT_URL.
    """
    operator, settings = operator_from(ctx, file, flags)
    operator.run(*settings)


@with_flags(Settings, "operator_namespace", "webhook_url")
@with_flags(PreflightSettings, "eviction_gate")
@with_flags(AwsSettings, "aws_types")
@click.command()
@click.argument("file", required=False, metavar="[FILE.py]")
def crds(file: str | None, **flags: Any) -> None:
    """Print the CRDs and admission policies of the AWS operator, or of the operator in FILE.py.

    Install them with: trueup crds | kubectl apply -f -

    With --eviction-gate it also prints the gate's policies, which name the operator's namespace.
    For an operator with webhooks it also prints their Service, in that namespace, and their configurations.
    """
    settings = settings_from(Settings, flags)
    home = settings.operator_namespace or "default"
    gate = gate_policies(settings_from(PreflightSettings, flags).eviction_gate, home)
    operator = choose_operator(file, settings_from(AwsSettings, flags), fresh=True)
    click.echo(dump_yaml([*operator.manifests(settings), *gate]), nl=False)


@click.command(cls=OperatorCommand)
@click.argument("file", required=False, metavar="[FILE.py]")
@click.option("--service-account", metavar="NAME", help="Default: the operator's name.")
@click.pass_context
def rbac(ctx: click.Context, /, file: str | None, service_account: str | None, **flags: Any) -> None:
    """Print the ServiceAccount, roles and bindings that the operator needs.

    Give it the flags that you give to `trueup run`. With --namespace it prints a Role for each.
    """
    operator, settings = operator_from(ctx, file, flags)
    click.echo(dump_yaml(operator.rbac(settings[0], service_account)), nl=False)
