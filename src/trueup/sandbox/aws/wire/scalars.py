"""Scalars as text, for XML, forms, URLs and headers."""

import base64
from datetime import UTC, datetime
from email.utils import format_datetime, parsedate_to_datetime
from typing import Any

from trueup.sandbox.aws.wire.models import Shape
from trueup.sandbox.aws.wire.validation import Violation


def from_text(shape: Shape, text: str, path: str) -> Any:
    try:
        match shape.type_name:
            case "integer" | "long":
                return int(text)
            case "float" | "double":
                return float(text)
            case "boolean":
                return {"true": True, "false": False}[text.lower()]
            case "blob":
                return base64.b64decode(text, validate=True)
            case "timestamp":
                return _parse_timestamp(text)
    except (ValueError, KeyError, OverflowError, OSError):
        raise Violation(path, f"is not a valid {shape.type_name}") from None
    return text


def to_text(shape: Shape, value: Any, timestamp_format: str = "iso8601") -> str:
    match shape.type_name:
        case "boolean":
            return "true" if value else "false"
        case "blob":
            return base64.b64encode(value).decode()
        case "timestamp":
            return _format_timestamp(value, shape.serialization.get("timestampFormat", timestamp_format))
    return str(value)


def _parse_timestamp(text: str) -> datetime:
    if text.replace(".", "", 1).isdigit():
        return datetime.fromtimestamp(float(text), UTC)
    moment = datetime.fromisoformat(text) if text[:1].isdigit() else parsedate_to_datetime(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _format_timestamp(moment: datetime, style: str) -> str:
    moment = moment.astimezone(UTC)
    if style == "rfc822":
        return format_datetime(moment, usegmt=True)
    if style == "unixTimestamp":
        return str(moment.timestamp())
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
