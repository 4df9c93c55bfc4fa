"""Indented, styled lines of text that may have come from anyone."""

from collections.abc import Iterable

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from trueup.text import printable

# Depth, text and style.
Line = tuple[int, str, str]
COMMAND = "cyan"


def wrapped(line: Line) -> Padding:
    depth, text, style = line
    return Padding.indent(Text(printable(text), style, overflow="fold"), 2 * depth)


def print_lines(console: Console, lines: Iterable[Line]) -> None:
    for depth, text, style in lines:
        # Commands stay on one line for copying, and so does piped output, for grep.
        if style == COMMAND or not console.is_terminal:
            console.print(Text("  " * depth + printable(text), style), soft_wrap=True)
        else:
            console.print(wrapped((depth, text, style)))
