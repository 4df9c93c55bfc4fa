"""Helm renders a value that nobody set as "", 0, [] or {}. In the spec of an AWS kind, that is unset."""

import functools
from dataclasses import dataclass
from typing import Any

from msgspec.structs import fields, replace

from trueup import Compare, Fixed, Members, Model, Rule
from trueup.ext import S, fields_of, to_plain


@dataclass(frozen=True)
class BlankIsUnset:
    """Marks a number that cannot be 0, or a list that cannot be empty. Elsewhere those are choices."""


@dataclass(frozen=True)
class OnlyRemovable:
    """Marks a text that cannot be added or changed. Unlike an immutable one, it may become blank or go."""

    @staticmethod
    def rule(name: str) -> Rule:
        """For the model that has the field."""
        is_kept = f"has(oldSelf.{name}) && self.{name} == oldSelf.{name}"
        return Rule(
            f"!has(self.{name}) || self.{name} == '' || ({is_kept})",
            f"{name} cannot change or be added, only removed; create another object instead",
        )


def without_blanks(spec: S, *, fixed: bool = False, in_list: bool = False) -> S:
    """Only a field that may be left out is unset, so a tag keeps an empty value."""
    changed: dict[str, Any] = {}
    for info in fields_of(type(spec)):
        value = getattr(spec, info.attribute)
        # No blank is a reason to replace a resource.
        is_fixed = fixed or info.marker(Fixed) is not None
        # In a value that is compared as a whole, `prefix: ""` or `filter: {}` can mean "everything".
        is_whole = info.marker(Compare) and not info.marker(Members)
        if isinstance(value, Model) and not is_whole:
            value = without_blanks(value, fixed=is_fixed, in_list=in_list)
            # The diff finds nothing in an empty object, unless that is part of a list's item.
            is_blank = not (in_list or to_plain(value))
        elif isinstance(value, list) and value and isinstance(value[0], Model) and not is_whole:
            value, is_blank = [without_blanks(item, fixed=is_fixed, in_list=True) for item in value], False
        elif value is not False and value in (0, []):
            is_blank = is_fixed or info.marker(BlankIsUnset) is not None
        else:
            is_blank = value == ""
        changed[info.attribute] = None if is_blank and info.name in _optional(type(spec)) else value
    return replace(spec, **changed)


@functools.cache
def _optional(model: type[Model]) -> set[str]:
    return {info.encode_name for info in fields(model) if info.default is None}
