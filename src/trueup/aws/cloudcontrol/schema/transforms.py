"""A schema's `propertyTransform`: JSONata that says how AWS respells a value. Pure."""

import functools
import re
from typing import Any

from trueup.aws.cloudcontrol.schema.resource_type import as_text


def is_respelt(transform: str, scopes: tuple[Any, ...], seen: Any) -> bool:
    """`scopes` are the objects around the wanted value. Schemas disagree on which one a name starts from."""
    for expression in transform.split("$OR"):
        # Where AWS adds its own parts, such as an ARN's, the expression builds a regular expression.
        is_pattern = isinstance(seen, str) and re.search(r"""["'][^"']*[\[*+{][^"']*["']""", expression)
        for scope in scopes:
            if (result := _evaluate(expression, scope)) is not None and as_text(result) == as_text(seen):
                return True
            if is_pattern and _matches(_evaluate(expression, _escaped(scope)), seen):
                return True
    return False


def _matches(pattern: Any, text: str) -> bool:
    try:
        return isinstance(pattern, str) and re.fullmatch(pattern, text) is not None
    except re.error:
        return False


def _escaped(value: Any) -> Any:
    """A user's text must stay text in the pattern."""
    if isinstance(value, dict):
        return {key: _escaped(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_escaped(item) for item in value]
    return re.sub(r"[.^$*+?{}\[\]\\|()]", r"\\\g<0>", value) if isinstance(value, str) else value


def _evaluate(expression: str, scope: Any) -> Any:
    try:
        return _compiled(expression).evaluate(scope)
    except Exception:  # Some expressions are wrong, or assume a property that is unset.
        return None


@functools.cache
def _compiled(expression: str) -> Any:
    from jsonata import Jsonata  # Few types need it.

    return Jsonata(expression)
