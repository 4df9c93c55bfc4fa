"""Evaluates label selectors locally, as the API server does."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from msgspec import field

from trueup.kube.model.objects import Model

_NAME = r"[A-Za-z0-9][-A-Za-z0-9_./]*"
_TERM = re.compile(
    rf"\s*(?:!\s*(?P<absent>{_NAME})|(?P<key>{_NAME})"
    r"(?:\s*(?P<sign>==|!=|=|<|>)\s*(?P<value>[^\s,()=!<>]*)|\s+(?P<word>in|notin)\s*\((?P<values>[^()]*)\))?)"
    r"\s*(?:,(?!\s*$)|$)"
)
_WORD = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_DNS_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_KEY = re.compile(rf"(?:(?=[^/]{{1,253}}/){_DNS_LABEL}(?:\.{_DNS_LABEL})*/)?{_WORD}")
_VALUE = re.compile(rf"(?:{_WORD})?")
# An annotation may hold any text, and int() refuses a very long one.
_NUMBER = re.compile(r"[-+]?[0-9]{1,19}")


@dataclass(frozen=True)
class _Requirement:
    key: str
    values: frozenset[str] | None  # None asks only whether the key is present
    negated: bool

    def matches(self, labels: Mapping[str, str]) -> bool:
        found = self.key in labels and (self.values is None or labels[self.key] in self.values)
        return found != self.negated


@dataclass(frozen=True)
class _Bound:
    key: str
    limit: int
    above: bool

    def matches(self, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.key, "")
        if not _NUMBER.fullmatch(value):
            return False
        return int(value) > self.limit if self.above else int(value) < self.limit


def _requirement(term: re.Match[str]) -> _Requirement | _Bound | None:
    """None if the term's key or one of its values is not allowed."""
    key, sign, values = term["absent"] or term["key"], term["sign"], None
    if sign:
        values = frozenset([term["value"]])
    elif term["word"]:
        values = frozenset(value.strip() for value in term["values"].split(","))
    if not _KEY.fullmatch(key) or not all(map(_VALUE.fullmatch, values or ())):
        return None
    if sign in ("<", ">"):
        return _Bound(key, int(term["value"]), sign == ">") if term["value"].isdecimal() else None
    return _Requirement(key, values, bool(term["absent"]) or sign == "!=" or term["word"] == "notin")


class Selector:
    """A selector such as `tier in (web, api), !legacy`. The empty one matches everything."""

    def __init__(self, text: str = "") -> None:
        self._requirements: list[_Requirement | _Bound] = []
        position = 0
        while text[position:].strip():
            term = _TERM.match(text, position)
            if term is None or (requirement := _requirement(term)) is None:
                raise ValueError(
                    f"{text!r} is not a label selector from column {position + 1}; "
                    "write it like team=web,tier in (a,b),!legacy"
                )
            self._requirements.append(requirement)
            position = term.end()

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(requirement.matches(labels) for requirement in self._requirements)

    def expressions(self) -> list[dict[str, Any]]:
        """As an object's `matchExpressions`."""
        found: list[dict[str, Any]] = []
        for each in self._requirements:
            if isinstance(each, _Bound):
                raise ValueError("matchExpressions have no < or >")
            if each.values is None:
                found.append({"key": each.key, "operator": "DoesNotExist" if each.negated else "Exists"})
            else:
                operator = "NotIn" if each.negated else "In"
                found.append({"key": each.key, "operator": operator, "values": sorted(each.values)})
        return found


class Expression(Model):
    """One of a selector's `matchExpressions`."""

    key: str = ""
    operator: str = ""
    values: tuple[str, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        if self.operator in ("Gt", "Lt"):  # Only a node's affinity has these.
            limit = "".join(self.values)
            is_number = _NUMBER.fullmatch(limit) is not None
            return is_number and _Bound(self.key, int(limit), self.operator == "Gt").matches(labels)
        present, listed = self.key in labels, labels.get(self.key) in self.values
        outcomes = {"In": listed, "NotIn": not listed, "Exists": present, "DoesNotExist": not present}
        return outcomes.get(self.operator, False)


class LabelSelector(Model):
    """A selector as objects spell it. The empty one matches everything."""

    match_labels: dict[str, str] = field(default_factory=dict)
    match_expressions: tuple[Expression, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        return self.match_labels.items() <= labels.items() and all(
            expression.matches(labels) for expression in self.match_expressions
        )
