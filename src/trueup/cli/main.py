"""The `trueup` command. A subcommand's module is imported only when it is used, to keep `--help` fast."""

import atexit
import gc
import importlib
import os
import sys

import click

from trueup.errors import TrueupError, UnavailableError

# name: (module under trueup.cli, summary). The module's click command has the same name.
_COMMANDS = {
    "run": ("commands.operator", "Run the AWS operator, or the operator in a Python file."),
    "external-dns": ("external_dns", "Run the DNS controller with external-dns's flags."),
    "crds": ("commands.operator", "Print the CRDs and admission policies, for kubectl apply."),
    "rbac": ("commands.operator", "Print the roles that an operator needs."),
    "status": ("commands.status", "Show what is unhealthy, held, stalled or drifting, and what to run."),
    "ui": ("commands.ui", "Serve a web page that shows what needs you, and decides Holds."),
    "doctor": ("commands.doctor", "Check CRDs, RBAC, AWS identity and IAM, and print the fixes."),
    "preflight": ("commands.preflight", "Tell whether every pod would come back if it were replaced."),
    "check": ("commands.check", "Tell whether a newly started CoreDNS would work with a Corefile."),
    "plan": ("commands.plan", "Show what applying manifests would do to AWS."),
    "explain": ("commands.explain", "Tell who claims a DNS name, and why it is or is not published."),
    "adopt": ("commands.adopt", "Print a manifest for a resource that exists in AWS."),
    "unadopt": ("commands.adopt", "Remove an object and its ownership tags, and keep the resource."),
    "convert": ("commands.convert", "Print ACK's manifests as trueup's."),
    "types": ("commands.types", "List the AWS types that can be served as generated kinds."),
    "approve": ("commands.approve", "Approve the plan that a Hold lists."),
    "reject": ("commands.approve", "Reject the plan that a Hold lists; held deletions are retained."),
    "history": ("commands.history", "List who decided which Hold, and the recent writes."),
    "keep": ("commands.pending", "Keep a resource that is in its recovery window."),
    "delete-now": ("commands.pending", "End a resource's recovery window, so that it is deleted."),
    "rollback": ("commands.rollback", "Restore the last verified Corefile, without cluster DNS."),
    "iam-policy": ("commands.iam_policy", "Print the least IAM policy for some controllers."),
    "init": ("commands.init", "Start an operator of your own."),
    "migrate": ("commands.migrate", "Store every object of a CRD in its present storage version."),
    "sandbox": ("commands.sandbox", "Run a local control plane and a simulated AWS."),
    "demo": ("commands.demo", "Stage the incidents in a sandbox and show what trueup does."),
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        module = importlib.import_module(f"trueup.cli.{_COMMANDS[cmd_name][0]}")
        command: click.Command = getattr(module, cmd_name.replace("-", "_"))
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in _COMMANDS.items()])


@click.group(
    cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="trueup")
def trueup() -> None:
    """Keep AWS true to what a Kubernetes cluster declares, and fail safely."""


def main() -> None:
    # Importing makes little garbage, and collecting it, then and at exit, takes a quarter of a short command.
    gc.set_threshold(50_000, 20, 20)
    atexit.register(gc.freeze)
    try:
        trueup(prog_name="trueup")
    except TrueupError as error:
        click.echo(f"error: {error}", err=True)
        sys.exit(error.exit_status)
    except Exception as error:
        if os.environ.get("TRUEUP_DEBUG"):
            raise
        click.echo(
            f"error: unexpected {type(error).__name__}: {error}\n"
            "This is a bug in trueup; TRUEUP_DEBUG=1 shows where it happened.",
            err=True,
        )
        sys.exit(UnavailableError.exit_status)
