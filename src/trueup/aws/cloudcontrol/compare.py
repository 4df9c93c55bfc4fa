"""Compares a generated kind's properties with its resource's, as the type's schema says. Pure."""

import contextlib
import json
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from trueup.aws.cloudcontrol.schema import quirks
from trueup.aws.cloudcontrol.schema.paths import Path, Properties, is_within, value_at, with_value, without
from trueup.aws.cloudcontrol.schema.resource_type import Node, ResourceType, as_text
from trueup.aws.cloudcontrol.schema.tags import Tags
from trueup.aws.cloudcontrol.schema.transforms import is_respelt
from trueup.aws.s3.policy import same_policy
from trueup.ext import Change

# What tells that a list's item is an edited form of one that exists.
_ITEM_NAMES = ("Id", "Name", "Key", "IndexName", "AttributeName")
PREFIX = "properties."


@dataclass
class Comparison:
    """One use. `made` has the tags and grants that trueup made, and fields in `withheld` stay as they are."""

    of: ResourceType
    tags: Tags | None = None
    made: Mapping[str, Sequence[str]] = field(default_factory=dict)
    withheld: Collection[str] = ()
    # The properties whose blank values, such as false, have not been sent as they are now.
    unsent: Collection[str] = ()
    changes: list[Change] = field(default_factory=list)
    # The tags and grants that the spec declares.
    members: dict[str, list[str]] = field(default_factory=dict)
    _whole: Properties = field(default_factory=dict)

    def target(self, wanted: Properties, seen: Properties) -> Properties:
        """The properties after the changes, with what is seen wherever the spec is silent."""
        self._whole, grants = wanted, quirks.GRANTS.get(self.of.name, {})
        apart = [(name,) for name in (*grants, *([self.tags.property] if self.tags else ()))]
        target: Properties = self._object(self.of.root, without(wanted, apart), seen, ())
        for name, key in grants.items():
            target = self._grants(name, key, wanted.get(name), target)
        return self._tags(self.tags, wanted, target) if self.tags else target

    def is_same(self, wanted: Properties, seen: Properties, paths: Iterable[Path]) -> bool:
        self._whole = wanted
        return all(
            self._same(self.of.at(path), value_at(wanted, path), value_at(seen, path), path, wanted)
            for path in paths
        )

    def _object(self, node: Node, wanted: Properties, seen: Any, path: Path) -> Any:
        target = dict(seen or {})
        for key, value in wanted.items():
            below, child, old = (*path, key), self.of.child(node, key), target.get(key)
            if PREFIX + ".".join(below) in self.withheld or value is None:
                continue
            if self._same(child, value, old, below, wanted):
                target |= {key: value} if seen is None else {}  # A new object may require it.
                continue
            if isinstance(value, dict) and not self._is_whole(value, below):
                old = _parsed(old)
                if value and isinstance(old, dict | None):
                    target[key] = self._object(child, value, old, below)
                    continue
            self._note(below, target.get(key), value, self._is_fixed(below, value, old))
            target[key] = self._edited_list(child, value, old, below) if isinstance(value, list) else value
        return target

    def _note(self, path: Path, old: Any, new: Any, fixed: bool, member: str | None = None) -> None:
        fixed = fixed or "update" not in self.of.handlers
        self.changes.append(Change(PREFIX + ".".join(path), old, new, member, fixed))

    def _is_fixed(self, path: Path, wanted: Any, seen: Any) -> bool:
        """A list may have a create-only property in its items."""
        if is_within(path, self.of.create_only):
            return True
        for inner in (each for each in self.of.create_only if is_within(each, [path])):
            new, old = (value_at(each, inner[len(path) :]) for each in (wanted, seen))
            if new is not None and not self._same({"insertionOrder": False}, _flat(new), _flat(old), (), {}):
                return True
        return False

    def _is_whole(self, wanted: Any, path: Path) -> bool:
        return _is_policy(wanted) or ".".join(path) in quirks.DOCUMENTS.get(self.of.name, ())

    def _same(self, node: Node, wanted: Any, seen: Any, path: Path, parent: Any) -> bool:
        if wanted is None or self._equal(node, wanted, seen, path):
            return True
        transform = self.of.transforms.get(path) or self.of.transforms.get(tuple(filter("*".__ne__, path)))
        return (
            bool(transform) and seen is not None and is_respelt(str(transform), (parent, self._whole), seen)
        )

    def _equal(self, node: Node, wanted: Any, seen: Any, path: Path) -> bool:
        if seen is None and (wanted is False or wanted == {}) and self._must_send(path):
            return False
        document, stored = _parsed(wanted), _parsed(seen)
        if _is_policy(document) and _is_policy(stored):
            return same_policy(json.dumps(document), json.dumps(stored))
        if isinstance(document, dict | list) and (isinstance(wanted, str) or self._is_whole(document, path)):
            return json.dumps(document, sort_keys=True) == json.dumps(
                stored or type(document)(), sort_keys=True
            )
        if isinstance(wanted, dict):
            return isinstance(stored, dict | None) and all(
                self._same(self.of.child(node, key), value, (stored or {}).get(key), (*path, key), wanted)
                for key, value in wanted.items()
            )
        if isinstance(wanted, list):
            return self._same_list(node, wanted, _listed(stored), path)
        if seen is None:
            # AWS leaves out what has its default value.
            return bool(wanted == node["default"] if "default" in node else wanted is False or wanted == "")
        return as_text(wanted) == as_text(seen)

    def _must_send(self, path: Path) -> bool:
        """AWS often leaves out a false. That shows nothing until it has been told, but never replaces."""
        is_fixed = self.of.is_fixed(path)
        return bool(path) and path[0] in self.unsent and not is_fixed

    def _same_list(self, node: Node, wanted: list[Any], seen: list[Any], path: Path) -> bool:
        fits = self._fits(node, path)
        if not seen:  # Items may have nothing left but for their write-only properties.
            return all(item == {} for item in wanted)
        if node.get("insertionOrder") is not False:
            return len(wanted) == len(seen) and all(map(fits, wanted, seen))
        wanted, seen = _distinct(wanted), _distinct(seen)
        return len(wanted) == len(seen) == len(_pair_up(wanted, seen, fits))

    def _fits(self, node: Node, path: Path) -> Callable[[Any, Any], bool]:
        item = self.of.child(node, "*")
        return lambda wanted, seen: self._same(item, wanted, seen, (*path, "*"), wanted)

    def _edited_list(self, node: Node, wanted: list[Any], seen: Any, path: Path) -> list[Any]:
        """An item that stays keeps what the spec leaves unset. Its position does not say which it is."""
        seen = _listed(seen)
        partners = {new: old for old, new in _pair_up(wanted, seen, self._fits(node, path)).items()}
        for index, item in enumerate(wanted):
            name = next((n for n in _ITEM_NAMES if isinstance(item, dict) and n in item), None)
            named = [at for at, old in enumerate(seen) if name and value_at(old, (name,)) == item[name]]
            if index not in partners and len(named) == 1 and named[0] not in partners.values():
                partners[index] = named[0]
        read_only = [each[len(path) :] for each in self.of.read_only if is_within(each, [path])]
        kept = list(without(seen, filter(None, read_only)))
        alternatives = quirks.EXCLUSIVE.get(self.of.name, {}).get(".".join(path), ())
        for index, at in partners.items():
            if any(key in wanted[index] for key in alternatives):
                kept[at] = without(kept[at], [(key,) for key in alternatives])
        return [
            overlaid(kept[partners[at]], item) if at in partners else item for at, item in enumerate(wanted)
        ]

    def _grants(self, name: str, key: str, wanted: list[Any] | None, target: Properties) -> Properties:
        """While the list is set, it has them all. Otherwise those that trueup made are revoked."""
        declared, present = (
            {each[key] if key else each: each for each in of or ()} for of in (wanted, target.get(name))
        )
        revocable = present if wanted is not None else self.made.get(PREFIX + name, ())
        changed = self._members(
            (name,), declared, present, revocable, self._fits(self.of.at((name,)), (name,))
        )
        kept = [each for each in (present | changed).values() if each is not None]
        return target | {name: kept} if changed else target

    def _tags(self, tags: Tags, wanted: Properties, target: Properties) -> Properties:
        made, path = self.made.get(PREFIX + tags.property, ()), (tags.property,)
        changed = self._members(
            path, tags.read(wanted), tags.read(target), made, lambda a, b: as_text(a) == as_text(b)
        )
        if not changed:
            return target
        target = tags.changed(target, changed)
        if tags.spelling:  # An item of the spec is sent as it is written.
            given = {each.get(tags.spelling[0]): each for each in wanted.get(tags.property) or ()}
            target[tags.property] = [
                given.get(each[tags.spelling[0]], each) for each in target[tags.property]
            ]
        return target

    def _members(
        self,
        path: Path,
        declared: Mapping[str, Any],
        present: Mapping[str, Any],
        revocable: Collection[str],
        same: Callable[[Any, Any], bool],
    ) -> dict[str, Any]:
        """The members to set, with None for those to remove."""
        if declared:
            self.members[PREFIX + path[0]] = sorted(declared)
        if PREFIX + path[0] in self.withheld:
            return {}
        changed = {
            key: new for key, new in declared.items() if key not in present or not same(new, present[key])
        }
        changed |= {key: None for key in sorted(revocable) if key in present and key not in declared}
        for key, new in changed.items():
            self._note(path, present.get(key), new, path in self.of.create_only, key)
        return changed


def overlaid(under: Any, over: Any) -> Any:
    """A policy is one value, so nothing of the old one shows through."""
    if not (isinstance(under, dict) and isinstance(over, dict)) or _is_policy(over):
        return over
    return under | {key: overlaid(under.get(key), value) for key, value in over.items()}


def with_hidden(target: Properties, wanted: Properties, paths: Iterable[Path]) -> Properties:
    """Puts back the values that were not compared. A list that has one is sent as it is wanted."""
    for path in (each for each in paths if value_at(wanted, each) is not None):
        lists = (
            n for n in range(1, len(path)) if isinstance(value_at(wanted, path[:n]), list) or path[n] == "*"
        )
        path = path[: next(lists, len(path))]
        target = with_value(target, path, value_at(wanted, path))
    return target


def json_patch(
    of: ResourceType, seen: Properties, target: Properties, path: Path = ()
) -> list[dict[str, Any]]:
    """Only `add`, which also replaces: a write-only value is absent, and a list may come in another order."""
    operations = []
    for key, value in target.items():
        below, old = (*path, key), seen.get(key)
        if isinstance(old, dict) and isinstance(value, dict) and of.at(below).get("properties"):
            operations += json_patch(of, old, value, below)
        elif value != old:
            pointer = "".join("/" + step.replace("~", "~0").replace("/", "~1") for step in below)
            operations.append({"op": "add", "path": pointer, "value": value})
    return operations


def _pair_up(wanted: Sequence[Any], seen: Sequence[Any], fits: Callable[[Any, Any], bool]) -> dict[int, int]:
    """As many pairs as there can be, by the index in `seen`. A sparse item may fit several."""
    if all(isinstance(each, str) for each in (*wanted, *seen)) and sorted(wanted) == sorted(seen):
        places = {text: at for at, text in enumerate(seen)}
        return {places[text]: index for index, text in enumerate(wanted)}
    options = [[at for at, old in enumerate(seen) if fits(item, old)] for item in wanted]
    pairs: dict[int, int] = {}

    def place(index: int, tried: set[int]) -> bool:
        for at in sorted(options[index], key=pairs.__contains__):
            if at not in tried:
                tried.add(at)
                if at not in pairs or place(pairs[at], tried):
                    pairs[at] = index
                    return True
        return False

    for index in range(len(wanted)):
        place(index, set())
    return pairs


def _parsed(value: Any) -> Any:
    """Many properties take JSON as an object or as text, and come back as either."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def _is_policy(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("Statement"), list | dict)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _flat(value: Any) -> list[Any]:
    return [leaf for item in value for leaf in _flat(item)] if isinstance(value, list) else _listed(value)


def _distinct(items: list[Any]) -> list[Any]:
    """Objects may differ in what AWS has filled in, so only plain values count as repeats."""
    return items if any(isinstance(each, dict | list) for each in items) else list(dict.fromkeys(items))
