"""The small pieces that plugins' rules are built from. Each raises CorefileError where CoreDNS would exit."""

import ipaddress
import posixpath
import re
from collections.abc import Callable, Iterable

from trueup.coredns.corefile.lexer import Token
from trueup.coredns.corefile.parser import refusal
from trueup.coredns.corefile.plugins.dispenser import Dispenser, Rule
from trueup.coredns.versions import CoreDnsVersion
from trueup.ext import parse_duration

Check = Callable[[Token], object]

ANY_NUMBER = 1 << 63
_OWN_LINE = "Put the closing } on a line of its own"

_ESCAPE_OR_CLASS = re.compile(r"\\.|\[\^?+\]?+(?:\[:\^?\w+:\]|\\.|[^\]\\])*+\]", re.DOTALL)
_POD_FILES = ("/etc/resolv.conf", "/etc/hosts", "/etc/coredns/Corefile", "/dev/null")
_POD_FOLDERS = ("/var/run/secrets/", "/run/secrets/", "/etc/ssl/", "/etc/pki/")


def whole_number(text: str) -> int | None:
    return int(text) if re.fullmatch(r"[+-]?[0-9]{1,19}", text) else None


def ip_address(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(text.partition("%")[0])
    except ValueError:
        return None


def host_and_port(text: str) -> tuple[str, str] | None:
    found = re.fullmatch(r"(?:\[([^\[\]]*)\]|([^:\[\]]*)):([^:\[\]]*)", text)
    return (found[1] or found[2] or "", found[3]) if found else None


def split_upstream(text: str) -> tuple[str, str, str]:
    """Scheme, host and port; the port is empty if none is given."""
    scheme, _, address = text.rpartition("://")
    host, port = host_and_port(address) or (address, "")
    return scheme or "dns", host, port


def in_pod(path: str) -> bool:
    path = posixpath.normpath(posixpath.join("/", path))
    return path in _POD_FILES or path.startswith(_POD_FOLDERS)


def zone_of(text: str) -> str:
    """Lower case with a final dot, less any scheme and port."""
    zone = re.sub(r":[0-9]+$", "", text.rpartition("://")[2]).lower()
    return zone if zone.endswith(".") else zone + "."


def covers(zones: Iterable[str], name: str) -> bool:
    return any(zone in (".", name) or name.endswith("." + zone) for zone in map(zone_of, zones))


def anything(token: Token) -> None:
    pass


def integer(low: int = -ANY_NUMBER, high: int = ANY_NUMBER) -> Check:
    def check(token: Token) -> None:
        number = whole_number(token.text)
        if number is None:
            raise refusal(token, f"{token.text!r} is not a whole number", "Write digits only, with no unit")
        if not low <= number <= high:
            limit = f"at least {low}" if number < low else f"at most {high}"
            raise refusal(token, f"{number} is out of range", f"Use {limit}")

    return check


def duration(least: float = -ANY_NUMBER) -> Check:
    def check(token: Token) -> None:
        try:
            size = parse_duration(re.sub(r"^[+-]", "", token.text))
        except ValueError:
            advice = "Give a unit, as in 500ms, 5s or 1h"
            raise refusal(token, f"{token.text!r} is not a duration", advice) from None
        if (-size if token.text.startswith("-") else size) < least:
            raise refusal(token, f"{token.text} is too short", f"Use at least {least}s")

    return check


def choice(*allowed: str, any_case: bool = False) -> Check:
    def check(token: Token) -> None:
        if (token.text.lower() if any_case else token.text) not in allowed:
            advice = _OWN_LINE if token.text == "}" else f"Use one of: {', '.join(allowed)}"
            raise refusal(token, f"{token.text!r} is not allowed here", advice)

    return check


def listen_address(token: Token) -> None:
    address = host_and_port(token.text)
    if address is None or (whole_number(address[1]) or 0) > 65535:
        raise refusal(token, f"{token.text!r} is not an address to listen on", "Write :PORT or HOST:PORT")


def pod_file(token: Token) -> None:
    if not in_pod(token.text):
        advice = _OWN_LINE if token.text == "}" else "The add-on mounts only the Corefile"
        raise refusal(token, f"The CoreDNS pod has no file {token.text!r}", advice)


def regex(token: Token) -> None:
    """Only what Go surely refuses; its dialect differs too much from Python's to compile it here."""
    if token.text.startswith(("*", "+", "?")):
        raise refusal(token, f"{token.text!r} is not a regular expression", "For any text, write .*")
    if "\\Q" in token.text:  # It makes what follows literal.
        return
    plain = _ESCAPE_OR_CLASS.sub("x", token.text)
    if re.search(r"\(\?<?[=!]", plain):
        raise refusal(token, "Go's regular expressions cannot look ahead or behind")
    if "[" in plain or plain.count("(") != plain.count(")"):
        raise refusal(
            token, f"{token.text!r} has a bracket with no partner", "Put it in quotes if it has spaces"
        )
    if any(
        int(low) > int(high) for low, high in re.findall(r"\{([1-9][0-9]{0,3}),([1-9][0-9]{0,3})\}", plain)
    ):
        raise refusal(token, f"{token.text!r} has a repeat count whose least is above its most")


def count(name: Token, args: list[Token], least: int, most: int) -> None:
    if len(args) < least:
        raise refusal(name, f"{name.text!r} needs at least {least} argument(s) on its line")
    if len(args) > most:
        extra = args[most]
        advice = _OWN_LINE if args[-1].text == "}" else f"It takes at most {most} argument(s)"
        raise refusal(extra, f"{extra.text!r} is one argument too many for {name.text!r}", advice)


def line(*checks: Check, least: int = 0, most: int = ANY_NUMBER, others: Check = anything) -> Rule:
    """Takes the rest of the line."""

    def rule(reader: Dispenser) -> None:
        name, args = reader.current, reader.remaining()
        count(name, args, least, most)
        for index, token in enumerate(args):
            (checks[index] if index < len(checks) else others)(token)

    return rule


def one(check: Check = anything) -> Rule:
    """Takes one word, and leaves the rest of the line to be read as further properties."""

    def rule(reader: Dispenser) -> None:
        if not reader.next_arg():
            count(reader.current, [], 1, 1)
        check(reader.current)

    return rule


def flag(reader: Dispenser) -> None:
    if extra := reader.peek_arg():
        count(reader.current, [extra], 0, 0)


def since(major: int, minor: int, patch: int, rule: Rule = Dispenser.remaining) -> Rule:
    """A property that came with that version."""

    def dated(reader: Dispenser) -> None:
        name, start = reader.current, reader.position
        tokens = [name, *(token for token in reader.remaining() if token.text != "}")]
        reader.position = start
        reader.notes.needs(CoreDnsVersion(major, minor, patch), f"{name.text!r} in {reader.plugin}", tokens)
        rule(reader)

    return dated
