"""The templates, which escape every value, and the addresses of the views."""

import time
from urllib.parse import quote, urlencode

import jinja2

from trueup.ext import epoch_seconds, timestamp
from trueup.operations.status.attention import counted
from trueup.text import printable

_UNITS = ((86400, "day"), (3600, "hour"), (60, "minute"))


def address(*parts: object, **query: object) -> str:
    path = "/" + "/".join(quote(str(part) or "-", safe="") for part in parts)
    given = urlencode({name: value for name, value in query.items() if value}, doseq=True)
    return f"{path}?{given}" if given else path


def _relative(moment: str | float | None) -> str:
    try:
        seconds = (epoch_seconds(moment) if isinstance(moment, str) else float(moment or "")) - time.time()
    except ValueError:
        return "at an unknown time"
    size, unit = next((each for each in _UNITS if abs(seconds) >= each[0]), (1, "second"))
    text = counted(round(abs(seconds) / size), unit)
    return "just now" if abs(seconds) < 5 else f"in {text}" if seconds > 0 else f"{text} ago"


def _visible(value: object) -> object:
    """Invisible characters would let a name hide a part of itself, or show it backwards."""
    if type(value) is str:
        return printable(value, keep="\t\n")
    return "" if value is None else value


def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("trueup.ui"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"relative": _relative, "counted": counted, "timestamp": timestamp}
    environment.globals["address"] = address
    return environment
