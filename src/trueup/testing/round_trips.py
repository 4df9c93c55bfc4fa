"""Checks that a kind's conversions lose nothing, on given objects and on generated ones."""

import random
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from trueup.errors import InputError
from trueup.kube.model.decoding import decode_object, readable
from trueup.kube.model.objects import Resource
from trueup.kube.model.selectors import Selector
from trueup.kube.schema.crd import kind_schema
from trueup.runtime.operator import Operator
from trueup.runtime.telemetry.logs import describe
from trueup.runtime.webhooks.conversion import VersionedKind, exact_manifest

_TEXTS = ("", "a", "web", "Web-1", "a b", "1", "10", "a:b", "a/b.c", "é", " a ", "a" * 300)
_UNSET = "(unset)"
_FORMATS = {"byte": ("", "YQ=="), "date-time": ("2020-01-02T03:04:05Z",)}


def assert_round_trips(operator: Operator, *examples: Resource, generated: int = 100) -> None:
    """Converts objects of each version to every other and back, and fails if a field has changed.

    Besides `examples`, it tries `generated` objects of each version, which fit its schema but for CEL rules.
    """
    kinds = operator._declared.webhooks.versioned.values()
    if not kinds:
        raise InputError(f"the operator {operator.name} has no kind with several versions")
    for versioned in kinds:
        versions = [versioned.hub, *(each.kind for each in versioned.others.values())]
        for kind in versions:
            manifests = [exact_manifest(each) for each in examples if type(each) is kind]
            manifests += _generate(kind, generated, has_examples=bool(manifests))
            for other in (each for each in versions if each is not kind):
                for manifest in manifests:
                    _check(versioned, kind, manifest, other.api.api_version)
                # A server-side apply has the API server convert an object that lacks its required fields.
                _convert(versioned, _envelope(kind), other.api.api_version)


def _check(versioned: VersionedKind, kind: type[Resource], manifest: dict[str, Any], through: str) -> None:
    back = _convert(versioned, _convert(versioned, manifest, through), kind.api.api_version)
    before, after = (
        exact_manifest(readable(decode_object(kind, msgspec.json.encode(m)))) for m in (manifest, back)
    )
    # A conversion may leave an annotation behind, in which it keeps what the other version has no field for.
    kept = before["metadata"].get("annotations", {})
    annotations = after["metadata"].pop("annotations", {})
    after["metadata"] |= {"annotations": {key: annotations.get(key) for key in kept}} if kept else {}
    for path, was, now in _differences(before, after, ""):
        raise AssertionError(
            f"{kind.api.kind} {kind.api.version} does not survive a trip through {through}: "
            f"{path[1:]} was {was!r} and came back as {now!r}. The object was {manifest}"
        )


def _convert(versioned: VersionedKind, manifest: dict[str, Any], api_version: str) -> dict[str, Any]:
    try:
        converted = versioned.convert_manifest(manifest, api_version)
        for key, value in converted["metadata"].get("labels", {}).items():
            if not Selector(f"{key}={value}").matches({key: value}):
                raise ValueError(f"the API server refuses the label {key}={value!r}")
        return converted
    except Exception as error:
        raise AssertionError(f"cannot convert {manifest} to {api_version}: {describe(error)}") from error


def _differences(before: Any, after: Any, path: str) -> Iterator[tuple[str, Any, Any]]:
    if isinstance(before, dict) and isinstance(after, dict):
        for name in before | after:
            yield from _differences(before.get(name, _UNSET), after.get(name, _UNSET), f"{path}.{name}")
    elif before != after:
        yield path, before, after


def _envelope(kind: type[Resource]) -> dict[str, Any]:
    metadata = {"name": "sample", "labels": {"a": "b"}, "annotations": {"c": "d"}}
    return {"apiVersion": kind.api.api_version, "kind": kind.api.kind, "metadata": metadata}


def _generate(kind: type[Resource], count: int, *, has_examples: bool) -> list[dict[str, Any]]:
    schema, draws = kind_schema(kind), random.Random(0)
    found = [value for _ in range(count) if (value := _value(schema, draws)) is not None]
    if count and not found and not has_examples:
        raise InputError(f"no {kind.__name__} can be generated that fits its schema; pass some examples")
    return [_envelope(kind) | each for each in found]


def _value(schema: dict[str, Any], draws: random.Random) -> Any:
    """None if nothing that fits is found."""
    if "enum" in schema:
        return draws.choice(schema["enum"])
    match schema.get("type"):
        case "boolean":
            return draws.random() < 0.5
        case "integer" | "number":
            low = schema.get("minimum", min(schema.get("maximum", 0), 0) - 100)
            high = schema.get("maximum", max(low, 0) + 1000)
            return draws.choice([low, high, min(max(0, low), high), draws.randint(int(low), int(high))])
        case "array":
            count = min(schema.get("minItems", 0) + draws.randrange(3), schema.get("maxItems", 100))
            items = [_value(schema["items"], draws) for _ in range(count)]
            return None if None in items else items
        case "object":
            return _object(schema, draws)
    texts = [
        text
        for text in _FORMATS.get(schema.get("format", ""), _TEXTS)
        if schema.get("minLength", 0) <= len(text) <= schema.get("maxLength", len(text))
        and re.search(schema.get("pattern", ""), text)
    ]
    return draws.choice(texts) if texts else None


def _object(schema: dict[str, Any], draws: random.Random) -> dict[str, Any] | None:
    required = schema.get("required", ())
    fields = schema.get("properties") or dict.fromkeys("xy", schema.get("additionalProperties", {}))
    chosen = {
        name: _value(fields[name], draws) for name in fields if name in required or draws.random() < 0.7
    }
    if any(chosen[name] is None for name in required):
        return None
    return {name: value for name, value in chosen.items() if value is not None}
