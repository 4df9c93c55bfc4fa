"""Where a type keeps its tags, and whether they can carry the ownership tags. Pure."""

import contextlib
import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from trueup import Owner
from trueup.aws.cloudcontrol.schema.paths import Properties, from_pointer
from trueup.aws.cloudcontrol.schema.resource_type import Node, ResourceType

_SPELLINGS = (("Key", "Value"), ("key", "value"), ("TagKey", "TagValue"))
_SAMPLE = Owner("0b5c7a1e-0000-4000-8000-000000000000", "team-a/name.b", "0b5c7a1e-0000-4000-8000-00000000")


@dataclass(frozen=True)
class Tags:
    property: str
    # The names of an item's two members. None if the tags are a map.
    spelling: tuple[str, str] | None
    # Whether the ownership tags can be set by a create, and by an update.
    on_create: bool
    on_update: bool

    def read(self, properties: Properties) -> dict[str, Any]:
        found = properties.get(self.property)
        if self.spelling is None:
            return dict(found) if isinstance(found, dict) else {}
        key, value = self.spelling
        return {each[key]: each.get(value, "") for each in found or () if key in each}

    def changed(self, properties: Properties, changes: Mapping[str, Any]) -> Properties:
        """A copy of the properties. None removes a tag."""
        tags = {
            key: value for key, value in (self.read(properties) | dict(changes)).items() if value is not None
        }
        if self.spelling is None:
            return properties | {self.property: tags}
        key, value = self.spelling
        # An item may have more members than these two.
        present = {each.get(key): each for each in properties.get(self.property) or ()}
        items = [
            present.get(name, {}) | ({key: name, value: text} if name in changes else {})
            for name, text in tags.items()
        ]
        return properties | {self.property: items}


def tags_of(of: ResourceType) -> Tags | None:
    """None if it has no tags, or none that trueup can read back in a shape that it knows."""
    tagging = of.schema.get("tagging", {"taggable": of.schema.get("taggable", True)})
    path = from_pointer(tagging.get("tagProperty", "/properties/Tags"))
    if len(path) != 1 or path[0] not in of.root["properties"] or path in of.write_only | of.read_only:
        return None
    node = of.at(path)
    item = of.child(node, "*")
    spelling = next((pair for pair in _SPELLINGS if set(pair) <= set(item.get("properties", ()))), None)
    if spelling and set(item.get("required", ())) <= set(spelling):
        key, value = (of.child(item, name) for name in spelling)
    elif node.get("type") == "object" and not node.get("properties"):
        key = {"pattern": next(iter(node.get("patternProperties", ())), "")}
        spelling, value = None, of.resolve(of.map_values(node))
    else:
        return None
    fits = all(_allows(key, name) and _allows(value, text) for name, text in _SAMPLE.tags.items())
    fits &= bool(tagging.get("taggable", True)) and node.get("maxItems", node.get("maxProperties", 50)) > 3
    can_update = "update" in of.handlers and path not in of.create_only and tagging.get("tagUpdatable", True)
    # An update cannot give such a value again, and is refused without it.
    can_update &= not any((name,) in of.write_only & of.create_only for name in of.root["required"])
    return Tags(path[0], spelling, fits and tagging.get("tagOnCreate", True), fits and can_update)


def _allows(node: Node, text: str) -> bool:
    if (
        len(text) > node.get("maxLength", len(text))
        or "enum" in node
        or node.get("type", "string") != "string"
    ):
        return False
    # The patterns that Python cannot read are AWS's usual ones, which name Unicode's classes.
    with contextlib.suppress(re.error), warnings.catch_warnings(action="ignore"):
        return re.search(node.get("pattern", ""), text) is not None
    return True
