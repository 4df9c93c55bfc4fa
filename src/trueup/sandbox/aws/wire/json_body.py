"""JSON bodies."""

import json
from typing import Any

from trueup.sandbox.aws.wire.models import Shape, location, wire_name
from trueup.sandbox.aws.wire.scalars import from_text, to_text
from trueup.sandbox.aws.wire.validation import Violation


def decode(shape: Shape, body: bytes) -> Any:
    try:
        document = json.loads(body)
    except (ValueError, RecursionError):
        raise Violation("request", "body is not valid JSON") from None
    if not isinstance(document, dict):
        raise Violation("request", "body must be a JSON object")
    return _read(shape, document, "request")


def encode(shape: Shape, value: Any) -> bytes:
    return json.dumps(to_json(shape, value)).encode()


def _read(shape: Shape, value: Any, path: str) -> Any:
    """A value of the wrong type is passed on, for validation to name."""
    match shape.type_name, value:
        case "structure", dict() if not shape.is_document_type:
            return {
                name: _read(member, item, f"{path}.{name}")
                for name, member in shape.members.items()
                if not location(member) and (item := value.get(wire_name(member, name))) is not None
            }
        case "list", list():
            return [_read(shape.member, item, path) for item in value]
        case "map", dict():
            return {key: _read(shape.value, item, path) for key, item in value.items()}
        case "timestamp" | "blob", _:
            return from_text(shape, str(value), path)
    return value


def to_json(shape: Shape, value: Any) -> Any:
    match shape.type_name:
        case "structure" if not shape.is_document_type:
            return {
                wire_name(member, name): to_json(member, value[name])
                for name, member in shape.members.items()
                if not location(member) and value.get(name) is not None
            }
        case "list":
            return [to_json(shape.member, item) for item in value]
        case "map":
            return {key: to_json(shape.value, item) for key, item in value.items()}
        case "timestamp" if shape.serialization.get("timestampFormat", "unixTimestamp") == "unixTimestamp":
            return round(value.timestamp(), 3)
        case "timestamp" | "blob":
            return to_text(shape, value)
    return value
