"""`trueup check`."""

import re
import sys
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from trueup.cli.flags.common import cluster_flags, operator_namespace_option, output_option_with, with_client
from trueup.cli.flags.settings import settings_from, with_flags
from trueup.cli.render.check import print_live, print_report
from trueup.coredns.settings import CoreDnsSettings
from trueup.coredns.versions import CoreDnsVersion, parse_version
from trueup.operations.coredns.checker import EXIT_STATUS, Checker

_NAME = re.compile(r"(?=.{1,254}\Z)[\w-]{1,63}(\.[\w-]{1,63})*\.?", re.ASCII)
_FOR_FILES = {
    "files",
    "target",
    "binary",
    "no_rehearse",
    "expect",
    "strict",
    "allow_missing",
    "cluster_domain",
}


def _version(_: click.Context, __: click.Parameter, text: str | None) -> CoreDnsVersion | None:
    version = parse_version(text or "")
    # CoreDNS has not reached 1.20, and Kubernetes passed it long ago.
    if text is not None and (version is None or not CoreDnsVersion(1, 0) <= version < CoreDnsVersion(1, 20)):
        raise click.BadParameter(f"{text!r} is not a CoreDNS version such as 1.11.4 or v1.11.4-eksbuild.2")
    return version


def _names(_: click.Context, __: click.Parameter, names: tuple[str, ...]) -> tuple[str, ...]:
    for name in names:
        if not _NAME.fullmatch(name):
            raise click.BadParameter(f"{name!r} is not a DNS name")
    return names


def _refuse(context: click.Context, names: set[str], why: str) -> None:
    for parameter in context.command.params:
        name = parameter.name or ""
        if name in names and context.get_parameter_source(name) is ParameterSource.COMMANDLINE:
            raise click.UsageError(f"{parameter.get_error_hint(context)} {why}")


@with_flags(CoreDnsSettings, "cluster_domain")
@cluster_flags
@click.command()
@click.argument("files", nargs=-1, metavar="FILE...")
@click.option(
    "--coredns-version",
    "target",
    metavar="VERSION",
    envvar="TRUEUP_COREDNS_VERSION",
    callback=_version,
    help="The version that will run the Corefile. Default: the add-on's, else every version that EKS ships.",
)
@click.option(
    "--coredns-bin",
    "binary",
    type=click.Path(exists=True, dir_okay=False, executable=True, path_type=Path),
    envvar="TRUEUP_COREDNS_BIN",
    help="The CoreDNS to rehearse with. Default: one on PATH, else a cached one, fetched on first use.",
)
@click.option(
    "--expect", metavar="NAME", multiple=True, callback=_names, help="Must resolve too. Repeatable."
)
@click.option("--strict", is_flag=True, help="Exit 3 if the binary could not exercise part of a Corefile.")
@click.option("--no-rehearse", is_flag=True, help="Lint only.")
@click.option("--allow-missing", is_flag=True, help="Accept YAML or JSON that holds no Corefile.")
@output_option_with("github")
@click.option("--live", is_flag=True, help="Read the operator's verdict on the cluster instead of files.")
@operator_namespace_option(
    "With --live, the operator's namespace. Default: the context's, else it is searched for."
)
@click.pass_context
def check(context: click.Context, /, files: tuple[str, ...], output: str, **flags: Any) -> None:
    """Tell whether a newly started CoreDNS would work with a Corefile.

    FILE is a Corefile, a ConfigMap, add-on configuration values, an Addon manifest, the output of
    `aws eks describe-addon` or of `terraform show -json`, or - for standard input.

    It exits with 0 if safe, 1 if unsafe, 2 if unreadable, and 3 if it could not verify.
    """
    if flags["live"]:
        # Only here, so that checking files does not load the cluster client.
        from trueup.operations.coredns.live_check import check_live

        _refuse(context, _FOR_FILES, "cannot be used with --live")
        live = with_client(flags, lambda client, home: check_live(client, flags["namespace"], home))
        print_live(live, output, searched=not flags["namespace"])
        sys.exit(EXIT_STATUS[live.verdict.safety])
    _refuse(context, {"namespace", "kubeconfig", "context"}, "needs --live")
    if flags["no_rehearse"]:
        _refuse(context, {"expect", "strict"}, "needs a rehearsal; drop --no-rehearse")
    if not files and sys.stdin.isatty():
        raise click.UsageError("name a FILE, pipe one in, or use --live")
    options = {name: flags[name] for name in ("target", "binary", "expect", "strict", "allow_missing")}
    options["cluster_domain"] = settings_from(CoreDnsSettings, flags).cluster_domain
    report = Checker(rehearse=not flags["no_rehearse"], **options).check_files(files or ("-",))
    print_report(report, output)
    sys.exit(EXIT_STATUS[report.verdict])
