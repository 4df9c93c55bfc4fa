"""Builds a document's values and their lines, within limits on depth, number and aliases."""

import json
import math
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from trueup.documents.files import excerpt
from trueup.errors import InputError

MAX_DEPTH = 100
MAX_VALUES = 2_000_000
MAX_ALIASED_SIZE = 2_000_000  # values and characters that aliases may add
# They stand for the key <<, with a mapping and with a list of them.
_MERGE_ONE, _MERGE_MANY = object(), object()


@dataclass(slots=True)
class LimitUsage:
    """What one file has used of its limits. The documents in its strings count too."""

    values: int = 0
    aliased: int = 0


class _Outline:
    """Where each value of a file is. Values are numbered as they begin, and have no object of their own here.

    That keeps a file at the limit small. The few values that are asked about get an index of their children.
    """

    def __init__(self) -> None:
        # By number: the line of its key or its own, the number after its last descendant, and its key.
        self.lines, self.ends = array("I"), array("I")
        self.keys: list[object] = []
        self.aliases: dict[int, int] = {}
        self._children: dict[int, dict[object, int]] = {}

    def direct_children(self, number: int, end: int) -> Iterator[int]:
        child = number + 1
        while child < end:
            yield child
            child = self.ends[child]

    def children(self, number: int) -> dict[object, int]:
        """By key or by position, through aliases and merges."""
        number = self.aliases.get(number, number)
        if number not in self._children:
            found: dict[object, int] = {}
            for place, child in enumerate(self.direct_children(number, self.ends[number])):
                if (key := self.keys[child]) is _MERGE_ONE:
                    found |= self.children(child)
                elif key is _MERGE_MANY:
                    for origin in reversed(self.children(child).values()):
                        found |= self.children(origin)
                else:
                    found[place if key is None else key] = child
            self._children[number] = found
        return self._children[number]


@dataclass(frozen=True, slots=True)
class Document:
    """One YAML or JSON document, which knows the line of each of its values."""

    data: Any
    source: str
    tally: LimitUsage = field(repr=False, compare=False)
    _outline: _Outline = field(repr=False, compare=False)
    _root: int = field(repr=False, compare=False)

    def line_of(self, path: Sequence[str | int]) -> int:
        """The line, from 1, of the key or item at `path`, or of its nearest ancestor that exists."""
        number = self._root
        for step in path:
            if (child := self._outline.children(number).get(step)) is None:
                break
            number = child
        return self._outline.lines[number]


class _Anchor(NamedTuple):
    value: Any
    size: int
    height: int = 0
    number: int | None = None


class Builder:
    """Builds values from parser events without recursion, so a limit applies before the cost is paid."""

    def __init__(self, source: str, tally: LimitUsage) -> None:
        self.documents: list[Document] = []
        self.anchors: dict[str, _Anchor] = {}
        self.source = source
        self.may_be_secret = True
        self._tally, self._outline = tally, _Outline()
        self._shares_values = False
        # The list or mapping that is being filled, and the key that waits for its value.
        self._parent: Any = None
        self._key: str | None = None
        self._key_line = self._key_column = 0
        # For each that is open: its number, its anchor, and `_parent`, `_size` and `_deepest` before it.
        self._open: list[tuple[int, str | None, Any, int, int]] = []
        self._size = self._deepest = 0
        # By depth, the keys that a merge gave, which may be given again.
        self._merged: dict[int, set[str]] = {}

    def error(self, line: int, cause: str) -> InputError:
        return InputError(f"{self.source}:{line}: {cause}")

    def start(self, empty: dict[str, Any] | list[Any], line: int, anchor: str | None = None) -> None:
        if (depth := len(self._open) + 1) > MAX_DEPTH:
            raise self._too_deep(line)
        self._open.append((self._place(empty, line), anchor, self._parent, self._size, self._deepest))
        self._parent, self._deepest = empty, depth
        self._size += 1

    def end(self) -> None:
        value, deepest = self._parent, self._deepest
        if self._merged:
            self._merged.pop(len(self._open), None)
        number, anchor, self._parent, size_before, deepest_before = self._open.pop()
        self._outline.ends[number] = len(self._outline.keys)
        if deepest_before > deepest:
            self._deepest = deepest_before
        if anchor:
            self.anchors[anchor] = _Anchor(value, self._size - size_before, deepest - len(self._open), number)
        if type(self._parent) is not list:
            self._complete(value, number)

    def scalar(self, value: Any, line: int, column: int, anchor: str | None = None) -> None:
        size = 1 + len(value) if (is_text := type(value) is str) else 1
        if not is_text and type(value) is float and not math.isfinite(value):
            raise self.error(line, "Kubernetes has no infinity or NaN; quote the value if it is text")
        self._size += size
        if anchor:
            self.anchors[anchor] = _Anchor(value, size)
        if self._key is None and type(self._parent) is dict:
            self._key, self._key_line, self._key_column = (
                value if is_text else json.dumps(value),
                line,
                column,
            )
        elif self._parent is None:
            self._complete(value, self._place(value, line))
        else:
            self._place(value, line)

    def alias(self, name: str, line: int, column: int) -> None:
        if (anchor := self.anchors.get(name)) is None:
            # The name is not shown: it may be a password that begins with a star.
            raise self.error(
                line, "a value that begins with * names no finished anchor; quote it if it is text"
            )
        self._tally.aliased += anchor.size
        if self._tally.aliased > MAX_ALIASED_SIZE:
            raise self.error(line, f"aliases expand to more than {MAX_ALIASED_SIZE:,} values and characters")
        if anchor.number is None:
            self.scalar(anchor.value, line, column)
            return
        if (depth := len(self._open) + anchor.height) > MAX_DEPTH:
            raise self._too_deep(line)
        self._size, self._deepest = self._size + anchor.size, max(self._deepest, depth)
        self._shares_values = True
        self._outline.aliases[number := self._place(anchor.value, line)] = anchor.number
        self._complete(anchor.value, number)

    def _too_deep(self, line: int) -> InputError:
        return self.error(line, f"nested more than {MAX_DEPTH} levels deep")

    def _place(self, value: Any, line: int) -> int:
        """Puts a value that has just begun into its parent, and gives its number."""
        parent, outline, tally = self._parent, self._outline, self._tally
        key: object = self._key
        tally.values += 1
        if tally.values > MAX_VALUES:
            raise self.error(line, f"more than {MAX_VALUES:,} values; split the file")
        if key is not None:
            line, self._key = self._key_line, None
            if key == "<<" and isinstance(value, dict | list):
                key = _MERGE_ONE if isinstance(value, dict) else _MERGE_MANY
            else:
                if key in parent:
                    self._give_again(str(key), line)
                parent[key] = value
        elif type(parent) is list:
            parent.append(value)
        elif parent is not None:
            raise self.error(line, "a key must be text; is this a template that was not rendered?")
        outline.keys.append(key)
        outline.lines.append(line)
        outline.ends.append(end := len(outline.keys))
        return end - 1

    def _give_again(self, key: str, line: int) -> None:
        if key in (merged := self._merged.get(len(self._open), set())):
            merged.remove(key)
            return
        outline = self._outline
        siblings = outline.direct_children(self._open[-1][0], len(outline.keys))
        first = [outline.lines[each] for each in siblings if outline.keys[each] == key][-1]
        # A slip of quoting or indentation makes keys of a Secret's content.
        which = f"at column {self._key_column}" if self.may_be_secret else repr(excerpt(key))
        raise self.error(line, f"duplicate key {which}, first on line {first}")

    def _complete(self, value: Any, number: int) -> None:
        """A document, and what is merged, count only once they have ended."""
        if self._parent is None:
            # A copy, so that changing one use of an anchor leaves the others alone.
            data = json.loads(json.dumps(value)) if self._shares_values else value
            self._shares_values = False
            if data is not None:
                self.documents.append(Document(data, self.source, self._tally, self._outline, number))
        elif (key := self._outline.keys[number]) is _MERGE_ONE or key is _MERGE_MANY:
            # As in kubectl, the first of a list wins, and a merge overrides the keys above it.
            for origin in reversed(value) if key is _MERGE_MANY else [value]:
                if not isinstance(origin, dict):
                    raise self.error(self._outline.lines[number], "<< takes a mapping or a list of mappings")
                self._parent.update(origin)
                self._merged.setdefault(len(self._open), set()).update(origin)
