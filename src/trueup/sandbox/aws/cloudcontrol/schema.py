"""A resource type, as its schema describes it. It shares nothing with the operator's reading of schemas."""

import copy
import json
from functools import cache
from typing import Any

from trueup.aws.cloudcontrol.schema import offline
from trueup.sandbox.aws.calls import Params
from trueup.sandbox.aws.cloudcontrol import paths
from trueup.sandbox.aws.cloudcontrol.known import KNOWN, Known
from trueup.sandbox.aws.cloudcontrol.paths import Path
from trueup.sandbox.aws.errors import AwsError

Node = dict[str, Any]


class ResourceType:
    def __init__(self, schema: Node) -> None:
        self.schema = schema
        self.name: str = schema["typeName"]
        _, self.service, self.kind = self.name.split("::")
        self.known = KNOWN.get(self.name, Known())
        self.handlers: Node = schema.get("handlers", {})
        self.primary = paths.parse(schema.get("primaryIdentifier", ()))
        self.secondary = [paths.parse(each) for each in schema.get("additionalIdentifiers", ())]
        self.read_only = paths.parse(schema.get("readOnlyProperties", ()))
        self.write_only = paths.parse(schema.get("writeOnlyProperties", ()))
        fixed = paths.parse(schema.get("createOnlyProperties", ()))
        self.create_only = [
            each for each in dict.fromkeys(fixed + self.primary) if not self.is_read_only(each)
        ]
        transforms = schema.get("propertyTransform", {})
        self.transforms: dict[Path, str] = dict(
            zip(paths.parse(transforms), transforms.values(), strict=True)
        )
        self.tagging: Node = schema.get("tagging", {"taggable": schema.get("taggable", True)})
        self.tags = paths.parse([self.tagging.get("tagProperty", "Tags")])[0]

    def is_read_only(self, path: Path) -> bool:
        return any(paths.is_within(path, each) for each in self.read_only)

    def lacks(self, tagging_feature: str) -> bool:
        """Whether it has tags, but not `tagOnCreate` or `tagUpdatable`."""
        return bool(self.tagging.get("taggable", True)) and self.tagging.get(tagging_feature) is False

    def resolve(self, node: Node) -> Node:
        while "$ref" in node:
            target: Any = self.schema
            for step in node["$ref"].split("/")[1:]:
                target = target.get(step, {})
            node = target | {key: value for key, value in node.items() if key != "$ref"}
        return node

    def outline(self, node: Node) -> Node:
        """A node with the properties of all its alternatives, for finding one's way and not for checking."""
        node = self.resolve(node)
        for branch in [each for key in ("allOf", "anyOf", "oneOf") for each in node.get(key, ())]:
            other = self.outline(branch)
            node = other | node | {"properties": other.get("properties", {}) | node.get("properties", {})}
        return node

    def child(self, node: Node, name: str) -> Node:
        if name == "*":
            return self.outline(node.get("items", {}))
        for_any_key: Node = next(iter(node.get("patternProperties", {}).values()), {})
        return self.outline(node.get("properties", {}).get(name, for_any_key))

    def node_at(self, path: Path) -> Node:
        node = self.outline(self.schema)
        for name in path:
            node = self.child(node, name)
        return node

    def identifier(self, properties: Params, parts: list[Path] | None = None) -> str | None:
        """None if a part is missing."""
        found = [next(paths.values_at(properties, path), None) for path in parts or self.primary]
        if any(each in (None, "") for each in found):
            return None
        return "|".join(each if isinstance(each, str) else json.dumps(each) for each in found)

    def readable(self, properties: Params) -> Params:
        shown = copy.deepcopy(properties)
        paths.remove(shown, self.write_only)
        return shown


def types_of(node: Node) -> list[str]:
    """Empty if any type will do."""
    named = node.get("type", [])
    return [named] if isinstance(named, str) else list(named)


@cache
def load_type(name: str, region: str) -> ResourceType:
    if not offline.is_installed():
        raise AwsError("NotSimulated", "The sandbox needs AWS's schemas: `pip install 'trueup[schemas]'`.")
    if (schema := offline.schema_of(name, region)) is None:
        raise AwsError("TypeNotFoundException", f"The type '{name}' cannot be found.")
    return ResourceType(schema)
