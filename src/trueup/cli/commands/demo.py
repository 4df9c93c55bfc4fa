"""`trueup demo`: the incidents in a sandbox, or each kind's life in an AWS account."""

import asyncio
import contextlib
import signal
from typing import Any

import click
from rich.console import Console
from rich.table import Table
from rich.text import Text

from trueup.cli.flags.settings import settings_from, with_flags
from trueup.cli.render.output import echo_lines
from trueup.ext import GuardSettings, UnavailableError, positive_duration
from trueup.sandbox.demo import SCENES, run_demo
from trueup.sandbox.demo.account.run import proposed, run_in_account
from trueup.sandbox.demo.account.samples import Places, Selection
from trueup.sandbox.demo.showcase import showcase
from trueup.sandbox.environment import fetch_programs
from trueup.text import printable

_STYLES = {"fault": "yellow", "trueup": "cyan", "ok": "green", "WRONG": "bold red"}


class _LastingConsole(Console):
    """The removal must go on when the terminal has closed, or Ctrl-C has ended the reader of a pipe."""

    def print(self, *objects: Any, **options: Any) -> None:
        with contextlib.suppress(OSError, SystemExit):  # rich answers a broken pipe by exiting.
            super().print(*objects, **options)


class _ConsoleNarrator:
    def __init__(self, console: Console) -> None:
        self._console = console

    def incident(self, name: str) -> None:
        self._console.print(Text(f"\n{name}", style="bold"))

    def say(self, heading: str, text: str) -> None:
        row = Table.grid(padding=(0, 1))
        row.add_column(width=8, justify="right")
        row.add_column(overflow="fold")
        row.add_row(Text(heading, style=_STYLES[heading]), Text("\n".join(map(printable, text.splitlines()))))
        self._console.print(row)

    def evidence(self, label: str, found: str, *, expected: str | None) -> None:
        if expected is None:
            self.say("ok", f"{label}: {found}")
        else:
            self.say("WRONG", f"{label}: {found}; expected {expected}")


# The account's flags have no variables: one that is set for a real install must not pick the cluster.
@with_flags(GuardSettings, "poll_interval", "settle_time")
@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(SCENES)), metavar="[NAME]...")
@click.option("--ui", is_flag=True, help="Instead, leave a sandbox running and show it in trueup ui.")
@click.option("--open/--no-open", "opens", default=True, help="With --ui: open the page in your browser.")
@click.option("--aws", is_flag=True, help="Instead, take each kind through its life in your AWS account.")
@click.option(
    "--cluster-name", "cluster", metavar="NAME", help="With --aws: an EKS cluster for the EKS kinds."
)
@click.option("--role-arn", metavar="ARN", help="With --aws: an IAM role that has no access entry there.")
@click.option("--zone", metavar="DOMAIN", help="With --aws: a hosted zone for a DNS record.")
@click.option("--db-subnet-group", metavar="NAME", help="With --aws: needed if there is no default VPC.")
@click.option(
    "--timeout",
    type=positive_duration,
    default="30m",
    metavar="DURATION",
    help="With --aws: how long each step may take. Default: 30m.",
)
@click.option("--yes", is_flag=True, help="With --aws: do not ask first.")
def demo(
    names: tuple[str, ...], ui: bool, opens: bool, aws: bool, timeout: float, yes: bool, **flags: Any
) -> None:
    """Stage each incident, a held drain and a whole service, or the scenes named, and show what trueup did.

    It runs a real API server and a simulated AWS on loopback, and touches neither your cluster nor your
    AWS account. It exits with 1 if an outcome is wrong.

    With --aws it uses your AWS credentials. It lists what it would create, asks, and removes it all again.
    Use a scratch account. It exits with 3 if something may be left.
    """
    places = Places(**{name: flags[name] for name in vars(Places())})
    if aws and names:
        raise click.UsageError("--aws stages no incidents, so it takes no NAME")
    if ui and (aws or names):
        raise click.UsageError("--ui has a scene of its own, so it takes neither a NAME nor --aws")
    if not aws and places != Places():
        raise click.UsageError("--cluster-name, --role-arn, --zone and --db-subnet-group need --aws")
    console = (_LastingConsole if aws else Console)(highlight=False)
    if not console.is_terminal:
        console.width = 110
    fetch_programs()
    if aws:
        asyncio.run(_in_account(places, settings_from(GuardSettings, flags), timeout, console, ask=not yes))
        console.print("\nEvery outcome is right, and all that was created has been removed.")
        return
    console.print("Starting a real Kubernetes control plane and a simulated AWS...")
    if ui:
        asyncio.run(_with_ui(console, opens=opens))
        return
    asyncio.run(run_demo(list(dict.fromkeys(names or SCENES)), _ConsoleNarrator(console)))
    console.print("\nEvery outcome is right. The evidence came from the API server and the AWS call log.")


demo.epilog = f"Scenes: {', '.join(SCENES)}."


async def _with_ui(console: Console, *, opens: bool) -> None:
    async def show() -> None:
        async with showcase(_ConsoleNarrator(console)) as stage:
            console.print(f"\nTo use kubectl and trueup here: . {stage.sandbox.env_file}", soft_wrap=True)
            if status := await stage.in_foreground("ui", "--open" if opens else "--no-open"):
                raise UnavailableError(f"trueup ui exited with {status}")

    task = asyncio.create_task(show())
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, task.cancel)
    with contextlib.suppress(asyncio.CancelledError):
        await task


def _describe(selection: Selection) -> list[str]:
    return [
        f"As {selection.identity}, in {selection.region}, this creates, changes and then deletes:",
        *(f"  {sample.resource}" for sample in selection.samples),
        *(f"It leaves out {kind}: {why}." for kind, why in selection.skipped.items()),
        "The operator runs on a local control plane. Ctrl-C stops early, and still removes what was created.",
    ]


async def _in_account(
    places: Places, waits: GuardSettings, timeout: float, console: Console, *, ask: bool
) -> None:
    async with proposed(places) as selection:
        echo_lines(_describe(selection))
        if not selection.samples:
            raise UnavailableError("nothing is left to try. Grant what trueup iam-policy prints")
        if ask:
            signal.signal(signal.SIGINT, signal.default_int_handler)  # asyncio's would wait for the answer.
            click.confirm("Go ahead?", abort=True)
        task = asyncio.create_task(run_in_account(selection, waits, timeout, _ConsoleNarrator(console)))
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        try:
            await task
        except asyncio.CancelledError:
            click.echo("All that was created has been removed.", err=True)
            raise click.Abort from None
