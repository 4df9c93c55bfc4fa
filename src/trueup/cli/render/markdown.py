"""Puts text that may have come from anyone into Markdown."""

import re
from collections.abc import Iterable

from trueup.text import printable


def _fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def code(text: str) -> str:
    """Code is the one place where a forge renders no markup, link or @mention."""
    return f"{_fence(text, 1)} {printable(text)} {_fence(text, 1)}"


def block(lines: Iterable[str], language: str = "diff") -> str:
    body = "\n".join(map(printable, lines))
    return f"{_fence(body, 3)}{language}\n{body}\n{_fence(body, 3)}"
