"""The one reader of users' files: text in any common encoding, and YAML or JSON as kubectl reads it."""

import codecs
import json
import math
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import yaml

from trueup.errors import InputError

MAX_BYTES = 32 * 1024 * 1024
MAX_DEPTH = 100
MAX_ALIASED_SIZE = 2_000_000  # values and characters that aliases may add to one file

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# kubectl's YAML 1.1 differs from PyYAML's: `y` is true, `1e3` is a number, `1:30` and dates are text.
_WORDS: dict[str, bool | None] = {
    spelling: value
    for value, words in ((True, "y yes true on"), (False, "n no false off"), (None, "~ null "))
    for word in words.split(" ")
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]{1,16}|0[oO]?[0-7]{1,22}|0[bB][01]{1,64}|0|[1-9][0-9]{0,18})")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{}\n]|[^\s,:\[\]{}"]+')
_TYPED_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null")}
_TEXT_TAGS = {"!", "tag:yaml.org,2002:str", "tag:yaml.org,2002:timestamp"}


@dataclass(slots=True)
class _Node:
    value: Any
    line: int
    children: dict[str | int, tuple[int, "_Node"]] | None = None  # with the line of each key or item
    size: int = 1
    height: int = 0


@dataclass(frozen=True)
class Document:
    data: Any
    source: str
    _root: _Node = field(repr=False, compare=False)

    def line_of(self, path: Sequence[str | int]) -> int:
        """The line, from 1, of the key or item at `path`, or of its nearest ancestor that exists."""
        line, node = self._root.line, self._root
        for step in path:
            if not node.children or step not in node.children:
                break
            line, node = node.children[step]
        return line


def read_text(path_or_dash: str | os.PathLike[str]) -> str:
    """The text of a file, or of standard input for `-`, with `\\n` line ends."""
    name = "standard input" if path_or_dash == "-" else os.fspath(path_or_dash)
    try:
        if path_or_dash == "-":
            raw = sys.stdin.buffer.read(MAX_BYTES + 1)
        else:
            with open(path_or_dash, "rb") as file:
                raw = file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        raise InputError(f"{name}: cannot be read: {getattr(error, 'strerror', error)}") from error
    _check_size(len(raw), name)
    encoding = _encoding_of(raw)
    try:
        text = raw.decode(encoding)
    except UnicodeDecodeError as error:
        line = raw[: error.start].decode(encoding, "replace").count("\n") + 1
        raise InputError(f"{name}:{line}: not valid {encoding.upper()}; save the file as UTF-8") from error
    if "\0" in text:
        raise InputError(f"{name}: is a binary file, not text")
    return re.sub(r"\r\r?\n|\r", "\n", text.lstrip("\ufeff"))


def load_documents(text: str, source: str) -> list[Document]:
    """Every non-empty YAML or JSON document in `text`. `source` names it in errors."""
    _check_size(len(text), source)
    builder = _Builder(source)
    (_read_json if _is_json(text) else _read_yaml)(text, builder)
    return [Document(root.value, source, root) for root in builder.roots if root.value is not None]


def dump_yaml(documents: Iterable[Any]) -> str:
    """Plain data as YAML that kubectl reads back unchanged."""
    return yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1 << 30)


def _check_size(size: int, source: str) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{source}: larger than {MAX_BYTES >> 20} MiB; split it")


def _encoding_of(raw: bytes) -> str:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if raw.startswith(mark):
            return encoding
    even, odd = raw[0:400:2].count(0), raw[1:400:2].count(0)
    if even == odd:
        return "utf-8"
    return "utf-16-be" if even > odd else "utf-16-le"


def _plain_scalar(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "+-.0123456789":
        return text
    digits = text.replace("_", "")
    if _INTEGER.fullmatch(digits):
        unsigned = digits.lstrip("+-")
        return int(digits, 8 if unsigned[0] == "0" and unsigned.isdigit() else 0)
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return int(number) if number.is_integer() and abs(number) < 2**63 else number
    return math.nan if _NOT_FINITE.fullmatch(text) else text


@dataclass(slots=True)
class _Open:
    node: _Node
    children: dict[str | int, tuple[int, _Node]]
    anchor: str | None
    key: tuple[str, int] | None = None
    merged: set[str | int] = field(default_factory=set)


class _Builder:
    """Builds values from parser events without recursion, so a limit applies before the cost is paid."""

    def __init__(self, source: str) -> None:
        self.roots: list[_Node] = []
        self.anchors: dict[str, _Node] = {}
        self._source = source
        self._open: list[_Open] = []
        self._aliased = 0

    def error(self, line: int, cause: str) -> InputError:
        return InputError(f"{self._source}:{line}: {cause}")

    def start(self, empty: dict[str, Any] | list[Any], line: int, anchor: str | None = None) -> None:
        self._check_depth(1, line)
        children: dict[str | int, tuple[int, _Node]] = {}
        self._open.append(_Open(_Node(empty, line, children, height=1), children, anchor))

    def end(self) -> None:
        done = self._open.pop()
        self._add(done.node, done.node.line, done.anchor)

    def scalar(self, value: Any, line: int, anchor: str | None = None) -> None:
        if isinstance(value, float) and not math.isfinite(value):
            raise self.error(line, "Kubernetes has no infinity or NaN; quote the value if it is text")
        self._add(_Node(value, line, size=1 + len(value) if isinstance(value, str) else 1), line, anchor)

    def alias(self, name: str, line: int) -> None:
        if (node := self.anchors.get(name)) is None:
            raise self.error(line, f"*{name} names no finished anchor; quote the value if it is text")
        self._aliased += node.size
        if self._aliased > MAX_ALIASED_SIZE:
            raise self.error(line, "aliases expand to too much data")
        self._check_depth(node.height, line)
        # A copy, so that changing one use of an anchor leaves the others alone.
        value = json.loads(json.dumps(node.value))
        self._add(_Node(value, node.line, node.children, node.size, node.height), line, None)

    def _check_depth(self, added: int, line: int) -> None:
        if len(self._open) + added > MAX_DEPTH:
            raise self.error(line, f"nested more than {MAX_DEPTH} levels deep")

    def _add(self, node: _Node, line: int, anchor: str | None) -> None:
        if anchor:
            self.anchors[anchor] = node
        if not self._open:
            self.roots.append(node)
            return
        parent = self._open[-1]
        parent.node.size += node.size
        parent.node.height = max(parent.node.height, node.height + 1)
        if isinstance(parent.node.value, list):
            parent.children[len(parent.node.value)] = (line, node)
            parent.node.value.append(node.value)
        elif parent.key is not None:
            self._set(parent, *parent.key, node)
            parent.key = None
        elif node.children is not None:
            raise self.error(line, "a key must be text; is this a template that was not rendered?")
        else:
            parent.key = (node.value if isinstance(node.value, str) else json.dumps(node.value), line)

    def _set(self, parent: _Open, key: str, line: int, node: _Node) -> None:
        if key == "<<" and node.children is not None:
            self._merge(parent, line, node)
            return
        if key in parent.children and key not in parent.merged:
            raise self.error(line, f"duplicate key {key!r}, first on line {parent.children[key][0]}")
        parent.merged.discard(key)
        parent.children[key] = (line, node)
        parent.node.value[key] = node.value

    def _merge(self, parent: _Open, line: int, node: _Node) -> None:
        assert node.children is not None
        listed = isinstance(node.value, list)
        pairs = (
            [(node.value[i], n) for i, (_, n) in node.children.items()] if listed else [(node.value, node)]
        )
        # As in kubectl, the first of a list wins, and a merge overrides the keys above it.
        for value, origin in reversed(pairs):
            if not isinstance(value, dict):
                raise self.error(line, "<< takes a mapping or a list of mappings")
            parent.node.value.update(value)
            parent.children.update(origin.children or {})
            parent.merged.update(value)


def _is_json(text: str) -> bool:
    position, decoder, opening = 0, json.JSONDecoder(), re.compile(r"\s*(?=[\[{]|\Z)")
    try:
        while (gap := opening.match(text, position)) and gap.end() < len(text):
            position = decoder.raw_decode(text, gap.end())[1]
    except (ValueError, RecursionError):
        return False  # the YAML reader takes it, or says where it is wrong
    return gap is not None


def _read_json(text: str, builder: _Builder) -> None:
    """YAML parsers refuse some JSON: leading tabs, surrogate pairs, long keys, concatenated objects."""
    line = 1
    for match in _JSON_TOKEN.finditer(text):
        token = match[0]
        if token == "\n":
            line += 1
        elif token in ("{", "["):
            builder.start({} if token == "{" else [], line)
        elif token in ("}", "]"):
            builder.end()
        else:
            builder.scalar(json.loads(token), line)


def _read_yaml(text: str, builder: _Builder) -> None:
    for event in _yaml_events(text, builder):
        line = event.start_mark.line + 1
        if isinstance(event, yaml.ScalarEvent):
            if event.tag in _TYPED_TAGS or (event.tag is None and not event.style):
                builder.scalar(_plain_scalar(event.value), line, event.anchor)
            elif event.tag is None or event.tag in _TEXT_TAGS:
                builder.scalar(event.value, line, event.anchor)
            else:
                raise builder.error(line, f"the YAML tag {event.tag} is not supported")
        elif isinstance(event, yaml.CollectionStartEvent):
            builder.start({} if isinstance(event, yaml.MappingStartEvent) else [], line, event.anchor)
        elif isinstance(event, yaml.CollectionEndEvent):
            builder.end()
        elif isinstance(event, yaml.AliasEvent):
            builder.alias(str(event.anchor), line)
        elif isinstance(event, yaml.DocumentStartEvent):
            builder.anchors.clear()


def _yaml_events(text: str, builder: _Builder) -> Iterator[Any]:
    # Errors never quote the line: it may hold a secret.
    if bad := yaml.reader.Reader.NON_PRINTABLE.search(text):
        raise builder.error(text.count("\n", 0, bad.start()) + 1, f"control character U+{ord(bad[0]):04X}")
    try:
        yield from yaml.parse(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    except yaml.MarkedYAMLError as error:
        index = error.problem_mark.line if error.problem_mark else 0
        cause = f"not valid YAML or JSON: {error.problem}"
        if error.context and error.context_mark:
            cause += f" ({error.context} from line {error.context_mark.line + 1})"
        if re.match(r" *[\t\xa0]", "".join(text.split("\n")[index : index + 1])):
            cause += "; indent with plain spaces, not tabs or no-break spaces"
        raise builder.error(index + 1, cause) from None


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: yaml.SafeDumper, text: str) -> yaml.ScalarNode:
    style = None
    if re.search("[\x85\u2028\u2029]", text):  # line breaks to YAML, kept only when escaped
        style = '"'
    elif "\n" in text:
        style = "|"
    elif not isinstance(_plain_scalar(text), str):
        style = "'"
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _represent_text)
