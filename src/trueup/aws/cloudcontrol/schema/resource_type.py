"""What a resource schema says about its type. Pure."""

import json
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from trueup.aws.cloudcontrol.schema import quirks
from trueup.aws.cloudcontrol.schema.paths import Path, Properties, from_pointer, is_within, value_at
from trueup.aws.kind import GROUP

Node = Mapping[str, Any]

_CHOICES = ("allOf", "anyOf", "oneOf")
_MOST_HOPS = 20


def service_of(type_name: str) -> str:
    """The first label of the type's API group."""
    vendor, service, _ = type_name.lower().split("::")
    return service if vendor == "aws" else f"{service}-{vendor}"


class ResourceType:
    def __init__(self, schema: Mapping[str, Any]) -> None:
        self.schema = schema
        self.name: str = schema["typeName"]
        self.service, self.kind = service_of(self.name), self.name.split("::")[2]
        self.group = f"{self.service}.{GROUP}"
        self.handlers: Mapping[str, Any] = schema.get("handlers", {})
        self.identifier = tuple(map(from_pointer, schema.get("primaryIdentifier", ())))
        self.read_only, self.write_only, self.create_only, self.maybe_create_only = (
            frozenset(filter(None, map(from_pointer, schema.get(f"{word}Properties", ()))))
            for word in ("readOnly", "writeOnly", "createOnly", "conditionalCreateOnly")
        )
        self.transforms = {from_pointer(at): text for at, text in schema.get("propertyTransform", {}).items()}
        self.holds_data = self.name in quirks.STATEFUL

    @property
    def is_manageable(self) -> bool:
        return {"create", "read", "delete"} <= self.handlers.keys()

    @property
    def is_assigned(self) -> bool:
        """Whether AWS always chooses a part of the identifier."""
        return any(is_within(path, self.read_only) for path in self.identifier)

    @cached_property
    def names(self) -> tuple[Path, ...]:
        """The properties by which a spec can name one resource. Empty if there are none."""
        if not self.is_assigned:
            return self.identifier
        return tuple((each,) for each in quirks.NAMES.get(self.name, quirks.Name(())).properties)

    def is_fixed(self, path: Path) -> bool:
        """Whether a change there replaces the resource."""
        return is_within(path, self.create_only) or "update" not in self.handlers

    def name_in(self, properties: Properties) -> str | None:
        """Joined as an identifier is. None unless all its parts are set."""
        parts = [value_at(properties, path) for path in self.names]
        return "|".join(map(as_text, parts)) if parts and all(p not in (None, "") for p in parts) else None

    @cached_property
    def attributes(self) -> tuple[Path, ...]:
        """What others can refer to: all that AWS chooses, and what stays the same for the resource's life."""
        lasting = [path for path in self.create_only if self.at(path).get("type") == "string"]
        chosen = [leaf for path in self.read_only for leaf in self._leaves(path)]
        found = {*chosen, *self.identifier, *self.names, *(path for path in lasting if len(path) == 1)}
        return tuple(sorted(p for p in found if "*" not in p and not is_within(p, self.write_only)))

    def _leaves(self, path: Path) -> list[Path]:
        below = self.at(path).get("properties") if len(path) < 3 else None
        return [leaf for name in below for leaf in self._leaves((*path, name))] if below else [path]

    def permissions(self, *handlers: str) -> set[str]:
        return {action for name in handlers for action in self.handlers.get(name, {}).get("permissions", ())}

    @cached_property
    def root(self) -> Node:
        return {"type": "object", "properties": self.schema["properties"]} | {
            "required": self.schema.get("required", ())
        }

    def at(self, path: Path) -> Node:
        node = self.root
        for step in path:
            node = self.child(node, step)
        return node

    def child(self, node: Node, key: str) -> Node:
        """The schema of a property, or with `*` of a list's items. It is empty where anything goes."""
        if key == "*":
            return self.resolve(node.get("items"))
        if key in node.get("properties", ()):
            return self.resolve(node["properties"][key])
        return self.resolve(self.map_values(node))

    def map_values(self, node: Node) -> Any:
        """The schema of a map's values. None if it is no map, or its values differ."""
        choices = [*node.get("patternProperties", {}).values(), node.get("additionalProperties")]
        found = [each for each in choices if isinstance(each, dict)]
        return found[0] if found and all(each == found[0] for each in found) else None

    def resolve(self, node: Any, hops: int = 0) -> Node:
        """Follows `$ref`, and gives what the choices of a oneOf or anyOf have between them."""
        if not isinstance(node, dict) or hops > _MOST_HOPS:
            return {}
        if "$ref" in node:
            target = value_at(self.schema, tuple(node["$ref"].partition("#/")[2].split("/")))
            return {**self.resolve(target, hops + 1), **{k: v for k, v in node.items() if k != "$ref"}}
        choices = [self.resolve(each, hops + 1) for word in _CHOICES for each in node.get(word, ())]
        own = {key: value for key, value in node.items() if key not in _CHOICES}
        if isinstance(own.get("type"), list) and len(own["type"]) == 1:
            own["type"] = own["type"][0]
        if "type" not in own and not choices and ("properties" in own or "items" in own):
            own["type"] = "object" if "properties" in own else "array"
        return _joined(own, choices) if choices else own


def _joined(own: dict[str, Any], choices: list[Node]) -> Node:
    types = {str(each.get("type")) for each in choices if each.keys() - {"required", "title", "description"}}
    if (
        "type" not in own
        and len(types) == 1
        and types <= {"object", "string", "integer", "number", "boolean"}
    ):
        own["type"] = types.pop()
    if own.get("type", "object" if "properties" in own else None) != "object":
        return own
    merged: dict[str, Any] = {}
    for each in choices:
        for name, node in each.get("properties", {}).items():
            merged[name] = node if merged.get(name, node) == node else {}
    # A choice that is a free map would have its keys dropped by the others' list of properties.
    is_open = any(
        each.get("type") == "object" and not each.keys() & {"properties", "required"} for each in choices
    )
    properties = {} if is_open and "properties" not in own else merged | own.get("properties", {})
    return own | {"type": "object"} | ({"properties": properties} if properties else {})


def as_text(value: Any) -> str:
    """A value as CloudFormation writes it in a string."""
    if isinstance(value, list):
        return ",".join(map(as_text, value))
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value if isinstance(value, str) else json.dumps(value, sort_keys=True)
