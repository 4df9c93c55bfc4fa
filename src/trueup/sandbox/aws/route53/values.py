"""The syntax of each record type's values."""

import re
from ipaddress import IPv4Address, IPv6Address

_STRING = re.compile(r'"((?:[^"\\]|\\.)*)"')
_STRINGS = re.compile(rf"(?:{_STRING.pattern} *)+")
_ESCAPE = re.compile(r"\\(?:[0-7]{3}|.)")
_HOST = r"(?:\.|[^\s.]{1,63}(?:\.[^\s.]{1,63})*\.?)"
_NUMBER = r"([0-9]{1,5}) +"
_FORMS = {
    "CNAME": (_HOST, "a domain name"),
    "NS": (_HOST, "a domain name"),
    "PTR": (_HOST, "a domain name"),
    "MX": (_NUMBER + _HOST, "a priority and a domain name"),
    "SRV": (_NUMBER * 3 + _HOST, "a priority, a weight, a port and a domain name"),
    "CAA": (r'(?:25[0-5]|2[0-4][0-9]|1?[0-9]{1,2}) +[A-Za-z0-9]+ +".*"', "flags, a tag and a quoted value"),
}


def value_problem(kind: str, value: str) -> str | None:
    if kind in ("A", "AAAA"):
        return _address_problem(kind, value)
    if kind in ("TXT", "SPF"):
        return _text_problem(value)
    if kind in _FORMS:
        pattern, expected = _FORMS[kind]
        found = re.fullmatch(pattern, value)
        if not found or any(int(number) > 65535 for number in found.groups()):
            return f"{kind}RRDATAInvalid (Value should be {expected})"
    return None


def _address_problem(kind: str, value: str) -> str | None:
    version, parse = (4, IPv4Address) if kind == "A" else (6, IPv6Address)
    try:
        parse(value)
    except ValueError:
        return f"{kind}RRDATAIllegalIPv{version}Address (Value is not a valid IPv{version} address)"
    return None


def _text_problem(value: str) -> str | None:
    if not _STRINGS.fullmatch(value):
        return "InvalidCharacterString (Value should be enclosed in quotation marks)"
    if any(len(_ESCAPE.sub("x", text).encode()) > 255 for text in _STRING.findall(value)):
        return "CharacterStringTooLong (Value is too long)"
    return None
