"""The query protocol's requests: forms with keys such as `Tags.member.1.Key`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from trueup.sandbox.aws.wire.models import Shape, is_flattened, wire_name
from trueup.sandbox.aws.wire.scalars import from_text


@dataclass
class _Node:
    text: str = ""
    children: dict[str, "_Node"] = field(default_factory=dict)

    def child(self, name: str) -> "_Node":
        return self.children.get(name, _Node())

    def numbered(self) -> list["_Node"]:
        numbers = sorted(filter(str.isdecimal, self.children), key=lambda number: (len(number), number))
        return [self.children[number] for number in numbers]


def decode(shape: Shape, form: Mapping[str, str]) -> Any:
    root = _Node()
    for key, text in form.items():
        node = root
        for step in key.split("."):
            node = node.children.setdefault(step, _Node())
        node.text = text
    return _read(shape, root, "request")


def _key(member: Shape, name: str) -> str:
    if member.type_name == "list" and is_flattened(member):
        return wire_name(member.member, wire_name(member, name))
    return wire_name(member, name)


def _read(shape: Shape, node: _Node, path: str) -> Any:
    match shape.type_name:
        case "structure":
            return {
                name: _read(member, node.children[key], f"{path}.{name}")
                for name, member in shape.members.items()
                if (key := _key(member, name)) in node.children
            }
        case "list":
            items = node if is_flattened(shape) else node.child(wire_name(shape.member, "member"))
            return [_read(shape.member, item, path) for item in items.numbered()]
        case "map":
            entries = node if is_flattened(shape) else node.child("entry")
            key, value = wire_name(shape.key, "key"), wire_name(shape.value, "value")
            return {
                entry.child(key).text: _read(shape.value, entry.child(value), path)
                for entry in entries.numbered()
            }
    return from_text(shape, node.text, path)
