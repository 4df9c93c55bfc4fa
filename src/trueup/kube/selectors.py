"""Evaluates label selectors locally, as the API server does."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

_NAME = r"[A-Za-z0-9][-A-Za-z0-9_./]*"
_TERM = re.compile(
    rf"\s*(?:!\s*(?P<absent>{_NAME})|(?P<key>{_NAME})"
    r"(?:\s*(?P<sign>==|!=|=)\s*(?P<value>[^\s,()=!]*)|\s+(?P<word>in|notin)\s*\((?P<values>[^()]*)\))?)"
    r"\s*(?:,(?!\s*$)|$)"
)


@dataclass(frozen=True)
class _Requirement:
    key: str
    values: frozenset[str] | None  # None asks only whether the key is present
    negated: bool

    def matches(self, labels: Mapping[str, str]) -> bool:
        found = self.key in labels and (self.values is None or labels[self.key] in self.values)
        return found != self.negated


class Selector:
    """A selector such as `tier in (web, api), !legacy`. The empty one matches everything."""

    def __init__(self, text: str = "") -> None:
        self._requirements: list[_Requirement] = []
        position = 0
        while text[position:].strip():
            term = _TERM.match(text, position)
            if term is None:
                raise ValueError(
                    f"{text!r} is not a label selector from column {position + 1}; "
                    "write it like team=web,tier in (a,b),!legacy"
                )
            values = None
            if term["sign"]:
                values = frozenset([term["value"]])
            elif term["word"]:
                values = frozenset(value.strip() for value in term["values"].split(","))
            negated = bool(term["absent"]) or term["sign"] == "!=" or term["word"] == "notin"
            self._requirements.append(_Requirement(term["absent"] or term["key"], values, negated))
            position = term.end()

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(requirement.matches(labels) for requirement in self._requirements)
