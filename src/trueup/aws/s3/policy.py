"""When two IAM policies mean the same. S3 rewrites a policy as it stores it."""

import json
import re
from typing import Any

_ROOT = re.compile(r"^arn:[a-z-]+:iam::(\d{12}):root$")
_DEFAULT_VERSION = "2008-10-17"


def parse_policy(text: str) -> dict[str, Any]:
    """Raises ValueError, saying what is wrong."""
    try:
        policy = json.loads(text)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if not isinstance(policy, dict) or not isinstance(policy.get("Statement"), list | dict):
        raise ValueError("it must be a JSON object with a Statement")
    return policy


def is_empty(text: str) -> bool:
    return bool(parse_policy(text)["Statement"] == [])


def same_policy(wanted: str, observed: str | None) -> bool:
    try:
        if observed is None:
            return is_empty(wanted)
        return _meaning(parse_policy(wanted)) == _meaning(parse_policy(observed))
    except (ValueError, RecursionError):
        return wanted == observed


def _meaning(policy: dict[str, Any]) -> object:
    return _normal({"Version": _DEFAULT_VERSION} | policy, ())


def _normal(value: Any, path: tuple[str, ...]) -> frozenset[object]:
    """Every value becomes a set, so order, repeats and one-item lists make no difference."""
    if isinstance(value, list):
        return frozenset().union(*(_normal(item, path) for item in value))
    if isinstance(value, dict):
        items = (item for item in value.items() if item not in (("Sid", ""), ("Id", ""), ("Condition", {})))
        return frozenset([frozenset((key, _normal(item, (*path, key))) for key, item in items)])
    text = value if isinstance(value, str) else json.dumps(value)
    match path:
        case ("Statement", "Action" | "NotAction"):
            text = text.lower()
        case ("Statement", "Principal" | "NotPrincipal", "AWS"):
            text = _ROOT.sub(r"\1", text)
    return frozenset([text])
