"""Completes a partial manifest as Go's decoder would, so that it fits its model."""

import functools
from typing import Any

from msgspec import inspect as types

from trueup.kube.model.objects import Resource

_ZEROS: dict[type, Any] = {
    types.StrType: "",
    types.BytesType: "",
    types.BoolType: False,
    types.IntType: 0,
    types.FloatType: 0.0,
    types.DateTimeType: "0001-01-01T00:00:00Z",
    types.DictType: {},
}
_type_info = functools.cache(types.type_info)


def with_zero_values(kind: type[Resource], manifest: dict[str, Any]) -> dict[str, Any]:
    """A copy in which each required field that is missing is empty, zero or its first choice."""
    completed: dict[str, Any] = _complete(_type_info(kind), manifest)
    return completed


def _complete(of: types.Type, value: Any) -> Any:
    match of:
        case types.Metadata():
            return _complete(of.type, value)
        case types.UnionType():
            return None if value is None and of.includes_none else _complete(of.types[0], value)
        case types.StructType() | types.DataclassType() if isinstance(value, dict | None):
            given = value or {}
            wanted = (each for each in of.fields if each.required or given.get(each.encode_name) is not None)
            return given | {f.encode_name: _complete(f.type, given.get(f.encode_name)) for f in wanted}
        case types.CollectionType() if isinstance(value, list | None):
            return [_complete(of.item_type, item) for item in value or ()]
        case types.DictType() if isinstance(value, dict):
            return {name: _complete(of.value_type, item) for name, item in value.items()}
        case types.LiteralType() if value is None:
            return of.values[0]
        case types.EnumType() if value is None:
            return next(iter(of.cls)).value
    return _ZEROS.get(type(of)) if value is None else value
