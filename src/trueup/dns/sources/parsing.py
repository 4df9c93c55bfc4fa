"""Parses names, targets and TTLs as users write them. Each parser raises ValueError with the cause."""

import ipaddress
import re

from trueup.dns.model.records import is_valid_length, to_ascii
from trueup.ext import parse_duration

_LABEL = re.compile(r"[a-z0-9_]([a-z0-9_-]*[a-z0-9_])?")
_CAA = re.compile(r'([0-9]{1,3})\s+([A-Za-z0-9]+)\s+(?:"([ !#-~]*)"|([!#-~]+))')
_LONGEST_TTL = 2**31 - 1
_NUMBERS_BEFORE_HOST = {"MX": ("priority",), "SRV": ("priority", "weight", "port")}


def comma_list(text: str) -> list[str]:
    """Space within an item stays and makes it invalid. Dropping it would join two names into a third."""
    return [item for item in map(str.strip, text.split(",")) if item]


def dns_name(text: str) -> str:
    """Lower-case ASCII with no final dot. The first label may be `*`."""
    try:
        name = to_ascii(text).removesuffix(".")
    except ValueError as error:
        raise ValueError(f"{text!r} is not a DNS name: {error}") from error
    if not is_valid_length(name):
        raise ValueError(f"{text!r} is not a DNS name: labels take 1 to 63 characters, and a name up to 253")
    for label in name.removeprefix("*.").split("."):
        if not _LABEL.fullmatch(label):
            raise ValueError(f"{text!r} is not a DNS name: {label!r} is not a valid label")
    return name


def address_target(text: str) -> tuple[str, str]:
    """The record type that a target calls for, and its value."""
    try:
        address = ipaddress.ip_address(text.strip())
    except ValueError:
        return "CNAME", _host(text)
    if "%" in text:
        raise ValueError(f"{text!r} has a scope, which DNS cannot hold")
    return "A" if address.version == 4 else "AAAA", str(address)


def record_value(type: str, text: str) -> str:
    if type == "TXT":
        return text
    if type == "CAA":
        found = _CAA.fullmatch(text.strip())
        if found is None or int(found[1]) > 255:
            raise ValueError(f'{text!r} is not a CAA value, such as 0 issue "amazon.com"')
        return f'{int(found[1])} {found[2]} "{found[3] or found[4] or ""}"'
    if type in _NUMBERS_BEFORE_HOST:
        return _numbers_and_host(type, text)
    found_type, value = address_target(text)
    if found_type != ("CNAME" if type == "NS" else type):
        raise ValueError(f"{text!r} is not a target for a record of type {type}")
    return value


def ttl_seconds(text: str) -> int:
    text = text.strip()
    try:
        seconds = int(text) if re.fullmatch(r"[0-9]{1,12}", text) else int(parse_duration(text))
    except ValueError:
        seconds = 0
    if not 1 <= seconds <= _LONGEST_TTL:
        raise ValueError(f"{text!r} is not a TTL from 1 to {_LONGEST_TTL} seconds, such as 600 or 10m")
    return seconds


def _host(text: str) -> str:
    name = dns_name(text)
    # A mistyped address, such as 10.0.0.256, must not become a CNAME.
    if name.rpartition(".")[2].isdecimal():
        raise ValueError(f"{text!r} is neither an IP address nor a host name")
    return name


def _numbers_and_host(type: str, text: str) -> str:
    fields = _NUMBERS_BEFORE_HOST[type]
    *numbers, host = text.split() or [""]
    in_range = all(re.fullmatch(r"[0-9]{1,5}", number) and int(number) <= 65535 for number in numbers)
    if len(numbers) != len(fields) or not in_range:
        raise ValueError(f"{text!r} is not an {type} value: {', '.join(fields)} (0 to 65535), then a host")
    target = host if host == "." else _host(host) + "." * host.endswith(".")
    return " ".join([*(str(int(number)) for number in numbers), target])
