"""Places in a resource's properties. `*` stands for every item of a list. Pure."""

from collections.abc import Iterable
from typing import Any

Path = tuple[str, ...]
Properties = dict[str, Any]


def from_pointer(pointer: str) -> Path:
    """A schema writes `/properties/Rules/*/Id`."""
    return tuple(pointer.strip("/").split("/")[1:])


def value_at(value: Any, path: Path) -> Any:
    """Through a list, it gives a list. None if nothing is there."""
    if not path:
        return value
    if isinstance(value, list):
        found = [value_at(item, path[path[0] == "*" :]) for item in value]
        return found if any(each is not None for each in found) else None
    return value_at(value.get(path[0]), path[1:]) if isinstance(value, dict) else None


def without(value: Any, paths: Iterable[Path]) -> Any:
    """A copy. Some schemas leave out the `*` for a list."""
    if not (paths := list(paths)):
        return value
    if isinstance(value, list):
        return [without(item, (path[path[0] == "*" :] for path in paths if path != ("*",))) for item in value]
    if not isinstance(value, dict):
        return value
    below = {key: [path[1:] for path in paths if path[0] in (key, "*")] for key in value}
    return {key: without(item, below[key]) for key, item in value.items() if () not in below[key]}


def with_value(value: Any, path: Path, new: Any) -> Any:
    """A copy. The path has no `*`."""
    if not path:
        return new
    old = value if isinstance(value, dict) else {}
    return old | {path[0]: with_value(old.get(path[0]), path[1:], new)}


def is_within(path: Path, others: Iterable[Path]) -> bool:
    return any(path[: len(other)] == other for other in others)
