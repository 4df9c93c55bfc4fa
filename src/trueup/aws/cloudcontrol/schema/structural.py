"""Turns a resource schema into a structural one, which a CRD can hold. Pure.

What a CRD cannot express is left open, for AWS to check: recursion, a choice of types, and most of the
regular expressions that Go and Python read differently.
"""

import json
import math
import re
import warnings
from dataclasses import dataclass
from typing import Any

from trueup.aws.cloudcontrol.schema import quirks
from trueup.aws.cloudcontrol.schema.paths import Path
from trueup.aws.cloudcontrol.schema.resource_type import Node, ResourceType

_ANYTHING = {"x-kubernetes-preserve-unknown-fields": True}
# `kubectl apply` keeps a copy of the CRD in an annotation of at most 256 KiB. References add to this.
_MOST_BYTES = 150_000
# The length of a description and the depth, until the schema fits.
_BUDGETS = ((1000, 30), (200, 30), (200, 7), (80, 5), (80, 3), (0, 2))
_LIMITS = {
    "string": ("minLength", "maxLength"),
    "integer": ("minimum", "maximum"),
    "number": ("minimum", "maximum"),
    "boolean": (),
}
_NOT_PORTABLE = re.compile(r"\(\?(?!:)|\\[^dwsDWSnrtx\W]|\\_|[*+?}]\+|\{\d*,?\d{4,}|\[\[|&&|[^ -~]|\{,")
_MOST_REPEATS = 1000  # Go's limit, which nested repeats multiply towards.


def properties_schema(of: ResourceType, *, for_create: bool = False) -> dict[str, Any]:
    """The CRD does not require what a Secret may supply, or what cannot be read from an adopted resource."""
    optional = {*of.write_only, *((name,) for name in quirks.MAY_BE_SECRET.get(of.name, ()))}
    for words, depth in _BUDGETS:
        schema = _Converter(of, words, depth, set() if for_create else optional).convert(of.root, (), ())
        if len(json.dumps(schema)) <= _MOST_BYTES:
            break
    return schema


@dataclass(frozen=True)
class _Converter:
    of: ResourceType
    words: int
    depth: int
    optional: set[Path]

    def convert(self, raw: Any, path: Path, within: tuple[str, ...]) -> dict[str, Any]:
        node, name = self.of.resolve(raw), raw.get("$ref") if isinstance(raw, dict) else None
        kind, below = node.get("type"), (*within, name) if name else within
        if name in within or len(path) > self.depth or not isinstance(kind, str):
            schema = dict[str, Any](_ANYTHING)
        elif kind == "object":
            schema = self._object(node, path, below)
        elif kind == "array":
            schema = {"type": kind, "items": self.convert(node.get("items"), (*path, "*"), below)}
            schema |= {key: node[key] for key in ("minItems", "maxItems") if key in node}
        else:
            schema = _scalar(node, kind) if kind in _LIMITS else dict(_ANYTHING)
        return schema | ({"description": text} if (text := self._description(node, path)) else {})

    def _object(self, node: Node, path: Path, within: tuple[str, ...]) -> dict[str, Any]:
        known = {
            name: self.convert(each, (*path, name), within)
            for name, each in node.get("properties", {}).items()
            if (*path, name) not in self.of.read_only
        }
        if known and not (node.get("patternProperties") or node.get("additionalProperties")):
            required = [n for n in node.get("required", ()) if n in known and (*path, n) not in self.optional]
            return {"type": "object", "properties": known} | ({"required": required} if required else {})
        if not known and (values := self.of.map_values(node)):
            return {"type": "object", "additionalProperties": self.convert(values, (*path, "*"), within)}
        return {"type": "object", **_ANYTHING}

    def _description(self, node: Node, path: Path) -> str:
        if not self.words:
            return ""
        text = " ".join(str(node.get("description", "")).replace("``", "`").split())
        notes = [
            "A change replaces the resource." * (path in self.of.create_only),
            "AWS never shows it." * (path in self.of.write_only),
            f"One of: {', '.join(map(str, node.get('enum', ())))}."[: self.words] * ("enum" in node),
        ]
        shown = text if len(text) <= self.words else f"{text[: self.words].rpartition(' ')[0]}..."
        return " ".join(filter(None, (shown, *notes)))


def _scalar(node: Node, kind: str) -> dict[str, Any]:
    schema = {"type": kind} | {key: node[key] for key in _LIMITS[kind] if abs(node.get(key, 2**53)) < 2**31}
    if kind == "integer":
        schema |= {key: int(schema[key]) for key in _LIMITS[kind] if key in schema}
    wanted = str if kind == "string" else int
    if node.get("enum") and kind in ("string", "integer") and all(type(v) is wanted for v in node["enum"]):
        return {"type": kind, "enum": node["enum"]}
    if kind == "string" and (pattern := _portable(node.get("pattern", ""))):
        schema["pattern"] = pattern
    return schema


def _portable(pattern: str) -> str | None:
    pattern = re.sub(r"(?<!\\)\\u00([0-9A-Fa-f]{2})", r"\\x\1", pattern)
    repeats = math.prod(max(int(n), 1) for n in re.findall(r"(\d+)\}", pattern))
    is_nested = re.search(r"\}.*\)\{", pattern)
    if _NOT_PORTABLE.search(pattern.replace("\\\\", "")) or (is_nested and repeats > _MOST_REPEATS):
        return None
    try:
        with warnings.catch_warnings(action="error"):
            re.compile(pattern)
    except (re.error, Warning):
        return None
    return pattern
