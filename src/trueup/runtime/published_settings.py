"""The settings that an operator publishes, so that commands need not repeat its flags.

Nothing is published unless its class asks for it, so an author's token stays in the process. A class asks by
listing in `process_only` the fields that are not published.
"""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any, Protocol, runtime_checkable

import msgspec

from trueup.runtime.settings import Settings

_OF_THE_RUNTIME = (
    "controllers",
    "namespaces",
    "namespace_selector",
    "owner_id",
    "leader_election",
    "shards",
    "resync",
)


@runtime_checkable
class Publishing(Protocol):
    """A service with something to publish that is no flag, such as its region."""

    def published_settings(self) -> Mapping[str, str | None]: ...


def published_fields(settings_class: type) -> list[dataclasses.Field[Any]]:
    if settings_class is Settings:
        return [field for field in dataclasses.fields(Settings) if field.name in _OF_THE_RUNTIME]
    if (kept := vars(settings_class).get("process_only")) is None:
        return []
    return [field for field in dataclasses.fields(settings_class) if field.name not in kept]


def settings_to_publish(provided: Iterable[object]) -> dict[str, Any]:
    """Defaults too, since the reader's version may have others."""
    values: dict[str, Any] = {}
    for each in provided:
        values |= {field.name: getattr(each, field.name) for field in published_fields(type(each))}
        if isinstance(each, Publishing):
            values |= each.published_settings()
    return values


def read_settings(settings_class: type, published: Mapping[str, Any]) -> dict[str, Any]:
    """The class's own values. It raises ValueError for one that its flag would refuse."""
    values = {}
    for field in (each for each in published_fields(settings_class) if each.name in published):
        try:
            value = values[field.name] = msgspec.convert(published[field.name], field.type)
            for text in _as_texts(value) if value != field.default else ():
                field.metadata["flag"].parse(text)
        except ValueError as error:
            raise ValueError(f"{flag_of(field)}: {error}") from error
    return values


def flag_of(field: dataclasses.Field[Any]) -> str:
    return f"--{field.metadata['flag'].name or field.name.replace('_', '-')}"


def as_arguments(field: dataclasses.Field[Any], value: object) -> list[str]:
    """What gives the field this value on a command line."""
    if isinstance(value, bool):
        return [flag_of(field).replace("--", "--" if value else "--no-", 1)]
    return [f"{flag_of(field)}={text}" for text in _as_texts(value)]


def _as_texts(value: object) -> list[str]:
    if isinstance(value, tuple):
        return ["=".join(item) if isinstance(item, tuple) else item for item in value]
    if isinstance(value, float):
        return [f"{value:f}".rstrip("0").rstrip(".") + "s"]
    return [] if value is None or isinstance(value, bool) else [str(value)]
