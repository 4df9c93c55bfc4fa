"""How Route 53 spells and orders domain names."""

import re

from trueup.sandbox.aws.errors import AwsError

WILDCARD = r"\052"
_ESCAPE = re.compile(r"\\([0-3][0-7]{2})")
_NOT_PLAIN = re.compile(r"[^a-z0-9_-]")


def spelling(name: str) -> str:
    """Lower case, with octal escapes and a trailing dot."""
    return "".join(
        _NOT_PLAIN.sub(lambda c: f"\\{ord(c[0]):03o}", part.lower()) + "." for part in _labels(name)
    )


def canonical(name: str) -> str:
    """The spelling of a name that must be valid."""
    labels = _labels(name)
    if not all("!" <= character <= "~" for character in name):
        raise _invalid("UnsupportedCharacter (Value contains unsupported characters)", name)
    if not all(labels):
        raise _invalid("DomainLabelEmpty (Domain label is empty)", name)
    if max(map(len, labels)) > 63:
        raise _invalid("DomainLabelTooLong (Domain label is too long)", name)
    if len(".".join(labels)) > 253:
        raise _invalid("DomainNameTooLong (Domain name is too long)", name)
    return spelling(name)


def position(name: str) -> str:
    """The sort key of a canonical name. The dots count, so `a-b.` comes before `a.`."""
    return ".".join(reversed(name.split(".")[:-1])) + "."


def is_within(name: str, zone: str) -> bool:
    return name == zone or name.endswith("." + zone)


def _labels(name: str) -> list[str]:
    parts = name.removesuffix(".").split(".")
    return [_ESCAPE.sub(lambda found: chr(int(found[1], 8)), part) for part in parts]


def _invalid(problem: str, name: str) -> AwsError:
    return AwsError("InvalidInput", f"FATAL problem: {problem} encountered with {name!a}")
