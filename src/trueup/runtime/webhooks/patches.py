"""Turns the changes to a typed object into a JSON patch of the manifest that it was decoded from. Pure.

The manifest may have fields that the model lacks, and lack those that the model defaults. So the changes are
found by comparing the object with its former self, and only they are carried over.
"""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from trueup.kube.model.objects import Resource, Unstructured


class _Fields(dict[str, Any]):
    """A model's or a mapping's content, which knows the Python object that it came from."""

    source: object


class _Unordered(list[Any]):
    """A set's items. Their order says nothing about those that were sent."""


def _snapshot(value: Any) -> Any:
    if isinstance(value, set | frozenset):
        return _Unordered(msgspec.to_builtins(value, order="deterministic"))
    if isinstance(value, list | tuple):
        return [_snapshot(item) for item in value]
    if isinstance(value, msgspec.Struct):
        items = list(zip(value.__struct_encode_fields__, msgspec.structs.astuple(value), strict=True))
        if isinstance(value, Unstructured):
            items = [*(item for item in items if item[0] != "rest"), *value.rest.items()]
    elif dataclasses.is_dataclass(value):
        items = [(each.name, getattr(value, each.name)) for each in dataclasses.fields(value)]
    elif isinstance(value, dict):
        items = list(value.items())
    else:
        return msgspec.to_builtins(value)
    fields = _Fields((name, _snapshot(item)) for name, item in items if item is not None)
    fields.source = value
    return fields


class Mutation:
    """Make it before the object is changed."""

    def __init__(self, obj: Resource, manifest: dict[str, Any]) -> None:
        self._obj, self._manifest, self._before = obj, manifest, _snapshot(obj)
        # By the id of each model and mapping: how it was sent, and how it was decoded. It may be moved.
        self._origins: dict[int, tuple[Any, Any]] = {}
        self._note_origins(manifest, self._before)

    def patch(self) -> list[dict[str, Any]]:
        merged = self._merge(self._manifest, self._before, _snapshot(self._obj))
        return list(_differences(self._manifest, merged, ""))

    def _note_origins(self, sent: Any, before: Any) -> None:
        if isinstance(sent, dict) and isinstance(before, _Fields):
            self._origins[id(before.source)] = sent, before
            for name in sent.keys() & before.keys():
                self._note_origins(sent[name], before[name])
        elif isinstance(sent, list) and isinstance(before, list):
            for pair in zip(sent, before, strict=False):
                self._note_origins(*pair)

    def _origin(self, value: Any) -> tuple[Any, Any] | None:
        return self._origins.get(id(value.source)) if isinstance(value, _Fields) else None

    def _merge(self, sent: Any, before: Any, after: Any) -> Any:
        """What was sent, with the changes from `before` to `after`."""
        sent, before = self._origin(after) or (sent, before)
        if _is_same(before, after):
            return sent
        if isinstance(after, dict):
            before = before if isinstance(before, dict) else {}
            merged = (
                {k: v for k, v in sent.items() if k in after or k not in before}
                if isinstance(sent, dict)
                else {}
            )
            for name, value in after.items():
                if not _is_same(before.get(name), value):
                    merged[name] = self._merge(merged.get(name), before.get(name), value)
            return merged
        if isinstance(after, list) and not isinstance(after, _Unordered):
            former = list(zip(sent, before, strict=False)) if sent and isinstance(before, list) else []
            return [
                self._merge(*was, item) for was, item in zip(self._match(former, after), after, strict=True)
            ]
        return after

    def _match(self, former: list[tuple[Any, Any]], after: list[Any]) -> list[tuple[Any, Any]]:
        """What each item was: the same Python object, an equal one, one of its name, or one in its place."""
        found = [self._origin(each) for each in after]
        taken = {id(each[1]) for each in found if each}
        left = {place: was for place, was in enumerate(former) if id(was[1]) not in taken}
        tests: list[Callable[[Any, Any, bool], bool]] = [
            lambda was, item, _: _is_same(was, item),
            lambda was, item, _: _name(was) == _name(item) is not None,
            lambda was, item, in_place: in_place and _name(was) == _name(item),
        ]
        for test in tests:
            for place, item in enumerate(after):
                fitting = (at for at, (_, was) in left.items() if test(was, item, at == place))
                if found[place] is None and (chosen := next(fitting, None)) is not None:
                    found[place] = left.pop(chosen)
        return [each or (None, None) for each in found]


def _name(item: Any) -> Any:
    return item.get("name") if isinstance(item, dict) else None


def _is_same(one: Any, other: Any) -> bool:
    """In Python, 1 equals True."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_is_same(one[name], other[name]) for name in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_is_same, one, other))
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


def _differences(old: Any, new: Any, path: str) -> Iterator[dict[str, Any]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old | new:
            below = f"{path}/{name.replace('~', '~0').replace('/', '~1')}"
            if name not in new:
                yield {"op": "remove", "path": below}
            elif name not in old:
                yield {"op": "add", "path": below, "value": new[name]}
            else:
                yield from _differences(old[name], new[name], below)
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for place, pair in enumerate(zip(old, new, strict=True)):
            yield from _differences(*pair, f"{path}/{place}")
    elif not _is_same(old, new):
        yield {"op": "replace", "path": path, "value": new}
