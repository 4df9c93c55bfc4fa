"""CoreDNS versions."""

import re
from typing import NamedTuple

_NUMBERS = re.compile(r"v?(\d{1,4})\.(\d{1,4})(?:\.(\d{1,4}))?(?:[-+_].*)?")


class CoreDnsVersion(NamedTuple):
    major: int
    minor: int
    patch: int = 0

    def __str__(self) -> str:
        return ".".join(map(str, self))


def parse_version(text: str) -> CoreDnsVersion | None:
    """From 1.11.4, an add-on's v1.11.4-eksbuild.2, or an image with such a tag."""
    found = _NUMBERS.fullmatch(text.strip().partition("@")[0].rpartition(":")[2])
    return CoreDnsVersion(*(int(number or 0) for number in found.groups())) if found else None
