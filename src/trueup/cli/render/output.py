"""Prints results, and keeps users' text from driving the terminal or forging a line."""

import json
from collections.abc import Iterable

import click

from trueup.text import printable


def echo_lines(lines: Iterable[str], *, err: bool = False) -> None:
    for line in lines:
        click.echo(printable(line), err=err)


def echo_json(plain: object) -> None:
    click.echo(json.dumps(plain, indent=2))


def echo_result(output: str, lines: Iterable[str], plain: object) -> None:
    if output == "json":
        echo_json(plain)
    else:
        echo_lines(lines)
