"""`trueup rollback coredns`."""

import functools
import textwrap
from typing import Any

import click

from trueup import Settings
from trueup.aws.settings import AwsSettings
from trueup.cli.flags.aws import with_session
from trueup.cli.flags.common import operator_namespace_option, output_option
from trueup.cli.flags.settings import with_flags
from trueup.cli.render.output import echo_json
from trueup.coredns.settings import CoreDnsSettings
from trueup.documents import read_text
from trueup.ext import positive_duration
from trueup.operations.coredns.rollback import CorefileSource, restore_corefile
from trueup.text import printable

_PODS = """No pod was deleted. Running pods reload the file within about two minutes,
and trueup status may show the old verdict until then.
To replace crashed ones now:
  kubectl -n kube-system rollout restart deployment/coredns"""
_IN_ADDON = """The next apply brings the bad file back, unless you set `corefile` to the text below in:
  Terraform  configuration_values of the aws_eks_addon resource for coredns
  Git        spec.configurationValues of the Addon; until then the operator leaves it Stalled"""
_IN_CONFIG_MAP = """The next apply brings the bad file back, unless you put the text below where the ConfigMap
kube-system/coredns comes from: its Terraform resource, Helm values or manifest in Git."""
_IF_ADDON = """EKS was not asked. If CoreDNS is a managed add-on, its stored values are unchanged, and its
next update can undo this: run the command with --cluster-name, and without --config-map."""


def _say(text: str, *, err: bool = False) -> None:
    for line in text.split("\n"):
        click.echo(printable(line.expandtabs(4)), err=err or line.startswith("warning: "))


@with_flags(Settings, "kubeconfig", "context", "request_timeout", "owner_id")
@with_flags(AwsSettings, "cluster_name", "aws_timeout")
@with_flags(CoreDnsSettings, "cluster_domain")
@click.command()
@click.argument("what", type=click.Choice(["coredns"]), metavar="coredns")
@click.option("--file", metavar="COREFILE", help="Restore this file, or - for standard input. It is linted.")
@click.option("--config-map", is_flag=True, help="Write the ConfigMap, and make no call to AWS.")
@click.option(
    "--timeout", default="15m", type=positive_duration, metavar="DURATION", help="For EKS. Default: 15m."
)
@click.option(
    "--poll-interval", default="1s", type=positive_duration, metavar="DURATION", help="Default: 1s."
)
@operator_namespace_option()
@output_option
def rollback(
    what: str, file: str | None, config_map: bool, namespace: str | None, output: str, **flags: Any
) -> None:
    """Restore the last verified Corefile. It needs neither cluster DNS nor a running operator.

    A managed add-on is updated through EKS and keeps its other values; otherwise the ConfigMap is written.
    The cluster's name is the one that the operator has published, unless you give it. With --file and
    --cluster-name, a managed add-on needs only the AWS API.
    """
    given = (
        None if file is None else CorefileSource(read_text(file), "standard input" if file == "-" else file)
    )
    restore = functools.partial(
        restore_corefile,
        source=given,
        is_namespace_named=bool(namespace),
        config_map_only=config_map,
        timeout=flags.pop("timeout"),
        poll_interval=flags.pop("poll_interval"),
        on_progress=functools.partial(_say, err=output == "json"),
    )
    done = with_session(flags | {"operator_namespace": namespace}, restore)
    if output == "json":
        source = {"origin": done.source.origin, "corefile": done.source.corefile}
        echo_json(source | {"throughEks": done.through_eks, "askedEks": done.asked_eks})
        return
    _say(f"Restored {done.source.origin} through {'EKS' if done.through_eks else 'the ConfigMap'}.")
    if not done.asked_eks:
        _say(_IF_ADDON)
    _say(f"{_PODS}\n\n{_IN_ADDON if done.through_eks else _IN_CONFIG_MAP}\n")
    _say(textwrap.indent(done.source.corefile.rstrip(), "    "))
