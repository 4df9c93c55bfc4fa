"""Checks values against a model: members, types, enums and bounds. Messages never quote a value."""

from datetime import datetime
from typing import Any

from trueup.sandbox.aws.wire.models import Operation, Shape

_TYPES: dict[str, tuple[type, ...]] = {
    "structure": (dict,),
    "map": (dict,),
    "list": (list,),
    "string": (str,),
    "blob": (bytes,),
    "boolean": (bool,),
    "integer": (int,),
    "long": (int,),
    "float": (int, float),
    "double": (int, float),
    "timestamp": (datetime,),
}


class Violation(Exception):
    """A request or a reply that its model forbids."""

    def __init__(self, path: str, problem: str) -> None:
        super().__init__(f"{path} {problem}")
        self.path = path


def validate_request(operation: Operation, params: dict[str, Any]) -> None:
    if operation.input_shape is not None:
        _check(operation.input_shape, params, "request")


def validate_reply(operation: Operation, reply: dict[str, Any]) -> None:
    """A member whose value is None counts as absent."""
    if operation.output_shape is not None:
        _check(operation.output_shape, reply, "reply")
    elif reply != {}:
        raise Violation("reply", "must be an empty dict")


def _check(shape: Shape, value: Any, path: str) -> None:
    kind = shape.type_name
    if kind == "structure" and shape.is_document_type:
        return
    if not _has_type(value, kind):
        raise Violation(path, f"must be of type {kind}, not {type(value).__name__}")
    _check_constraints(shape, value, path)
    if kind == "structure":
        _check_members(shape, value, path)
    elif kind == "list":
        for index, item in enumerate(value):
            _check(shape.member, item, f"{path}[{index}]")
    elif kind == "map":
        for key, item in value.items():
            _check(shape.key, key, f"{path} key")
            _check(shape.value, item, f"{path} value")


def _has_type(value: object, kind: str) -> bool:
    return kind == "boolean" if isinstance(value, bool) else isinstance(value, _TYPES[kind])


def _check_members(shape: Shape, value: dict[str, Any], path: str) -> None:
    for name in shape.required_members:
        if value.get(name) is None:
            raise Violation(f"{path}.{name}", "is required")
    for name, item in value.items():
        if name not in shape.members:
            raise Violation(f"{path}.{name}", f"is not a member of {shape.name}")
        if item is not None:
            _check(shape.members[name], item, f"{path}.{name}")


def _check_constraints(shape: Shape, value: Any, path: str) -> None:
    limits = shape.metadata
    if "enum" in limits and value not in limits["enum"]:
        raise Violation(path, f"must be one of {', '.join(limits['enum'])}")
    # EKS answers `"tags": {}`, although the shape it shares with requests asks for one entry.
    if shape.name == "TagMap" and not value and path.startswith("reply"):
        return
    size, what = (len(value), "have a length of") if hasattr(value, "__len__") else (value, "be")
    if "min" in limits and size < limits["min"]:
        raise Violation(path, f"must {what} at least {limits['min']}")
    if "max" in limits and size > limits["max"]:
        raise Violation(path, f"must {what} at most {limits['max']}")
