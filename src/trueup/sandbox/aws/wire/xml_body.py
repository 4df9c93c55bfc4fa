"""XML bodies: requests of rest-xml, and replies of rest-xml and query."""

import re
from typing import Any
from xml.etree.ElementTree import Element, ParseError, SubElement, fromstring, tostring

from trueup.sandbox.aws.wire.models import Shape, is_flattened, location, wire_name
from trueup.sandbox.aws.wire.scalars import from_text, to_text
from trueup.sandbox.aws.wire.validation import Violation

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f]")


def decode(shape: Shape, body: bytes) -> Any:
    try:
        root = fromstring(body)
    except (ParseError, ValueError, LookupError):
        raise Violation("request", "body is not well-formed XML") from None
    return _read(shape, root, "request")


def serialize(root: Element) -> bytes:
    # A parser would turn a bare carriage return into a line feed.
    text = _NOT_XML.sub("\ufffd", tostring(root, encoding="unicode")).replace("\r", "&#13;")
    return b'<?xml version="1.0" encoding="UTF-8"?>\n' + text.encode(errors="replace")


def _local(name: str) -> str:
    return name.rpartition("}")[2].rpartition(":")[2]


def _children(element: Element, name: str) -> list[Element]:
    return [child for child in element if _local(child.tag) == name]


def _read(shape: Shape, element: Element, path: str) -> Any:
    if shape.type_name == "structure":
        return _read_structure(shape, element, path)
    if shape.type_name in ("list", "map"):
        return _read_items(shape, list(element), path)
    return from_text(shape, element.text or "", path)


def _read_structure(shape: Shape, element: Element, path: str) -> dict[str, Any]:
    attributes = {_local(name): text for name, text in element.attrib.items()}
    result = {}
    for name, member in shape.members.items():
        tag, where = _local(wire_name(member, name)), f"{path}.{name}"
        if member.serialization.get("xmlAttribute"):
            if tag in attributes:
                result[name] = from_text(member, attributes[tag], where)
        elif not location(member) and (found := _children(element, tag)):
            flat = is_flattened(member)
            result[name] = _read_items(member, found, where) if flat else _read(member, found[0], where)
    return result


def _read_items(shape: Shape, items: list[Element], path: str) -> Any:
    if shape.type_name == "list":
        return [_read(shape.member, item, path) for item in items]
    return {
        _read(shape.key, key, path): _read(shape.value, value, path)
        for item in items
        for key in _children(item, wire_name(shape.key, "key"))
        for value in _children(item, wire_name(shape.value, "value"))
    }


def build(shape: Shape, value: Any, tag: str) -> Element:
    element = Element(tag)
    if namespace := shape.serialization.get("xmlNamespace"):
        namespace = {"uri": namespace} if isinstance(namespace, str) else namespace
        element.set(f"xmlns:{namespace['prefix']}" if "prefix" in namespace else "xmlns", namespace["uri"])
    if shape.type_name == "structure":
        add_members(element, shape, value)
    elif shape.type_name in ("list", "map"):
        _add_items(element, shape, value, "entry" if shape.type_name == "map" else "member")
    else:
        element.text = to_text(shape, value)
    return element


def add_members(element: Element, shape: Shape, value: dict[str, Any]) -> None:
    for name, member in shape.members.items():
        if location(member) or value.get(name) is None:
            continue
        tag = wire_name(member, name)
        if member.serialization.get("xmlAttribute"):
            element.set(tag, to_text(member, value[name]))
        elif is_flattened(member):
            _add_items(element, member, value[name], tag)
        else:
            element.append(build(member, value[name], tag))


def _add_items(parent: Element, shape: Shape, value: Any, tag: str) -> None:
    if shape.type_name == "list":
        parent.extend([build(shape.member, item, wire_name(shape.member, tag)) for item in value])
        return
    for key, item in value.items():
        entry = SubElement(parent, tag)
        entry.append(build(shape.key, key, wire_name(shape.key, "key")))
        entry.append(build(shape.value, item, wire_name(shape.value, "value")))
