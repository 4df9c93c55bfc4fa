"""An add-on's configuration values: one JSON or YAML text, which may hold secrets."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from typing import Any

from trueup.ext import TAG_PREFIX, InputError, digest, load_documents

Values = dict[str, Any]

# Set by `trueup rollback`: the marks of the Corefiles that it replaced, separated by spaces.
ROLLED_BACK_TAG = f"{TAG_PREFIX}rolled-back-from"


def parse_values(text: str | None, source: str = "configurationValues") -> Values:
    documents = load_documents(text or "", source)
    if not documents:
        return {}
    if len(documents) > 1 or not isinstance(documents[0].data, dict):
        raise InputError(f"{source}: must be one JSON object or YAML mapping")
    return documents[0].data


def readable_values(text: str | None) -> Values | None:
    try:
        return parse_values(text)
    except InputError:
        return None


def corefile_in(text: str | None) -> str | None:
    """None means EKS's own Corefile."""
    corefile = (readable_values(text) or {}).get("corefile")
    return corefile if isinstance(corefile, str) else None


def corefile_mark(corefile: str | None) -> str:
    return hashlib.sha256((corefile or "").strip().encode()).hexdigest()[:16]


def _leaves(values: Mapping[str, Any], path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
    for key, value in values.items():
        if isinstance(value, dict) and value:
            yield from _leaves(value, (*path, key))
        elif value is None or isinstance(value, bool | int | float):
            yield (
                (*path, key),
                json.dumps(int(value) if isinstance(value, float) and not value % 1 else value),
            )
        else:
            yield (*path, key), f"#{digest(value)[:12]}"


def difference(text: str | None, other: str | None) -> str:
    """What `text` holds under the keys where the two differ. Anything but a number or a switch is a digest.

    `difference(a, b) == difference(b, a)` exactly when both parse to the same values.
    """
    if (values := readable_values(text)) is None:
        return "(unreadable)"
    theirs = dict(_leaves(readable_values(other) or {}))
    own = (
        f"{'.'.join(_quoted(path))}={shown}" for path, shown in _leaves(values) if theirs.get(path) != shown
    )
    return " ".join(sorted(own))


def _quoted(path: tuple[str, ...]) -> Iterator[str]:
    return (key if key.isidentifier() else json.dumps(key) for key in path)


def schema_problems(values: Values, schema_text: str) -> list[str]:
    """Names keys and rules, never values. A schema that cannot be used is left to EKS."""
    # Imported here, because it is slow to load and few passes need it.
    import jsonschema  # type: ignore[import-untyped]
    import referencing.exceptions

    try:
        schema = json.loads(schema_text)
        validator = jsonschema.validators.validator_for(schema, jsonschema.Draft7Validator)
        validator.check_schema(schema)
        # An empty registry, so that no reference is ever fetched.
        errors = list(validator(schema, registry=referencing.Registry()).iter_errors(values))
    except (ValueError, TypeError, jsonschema.SchemaError, referencing.exceptions.Unresolvable):
        return []
    return sorted(
        f"{error.json_path}: {error.message}"
        if error.validator in ("additionalProperties", "required")
        else f"{error.json_path} must satisfy {error.validator}: {json.dumps(error.validator_value)[:200]}"
        for error in errors
    )
