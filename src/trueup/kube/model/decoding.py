"""Decodes API replies so that one malformed object never spoils its list or its watch."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec

from trueup.kube.errors import KubeError
from trueup.kube.model.objects import Api, Key, Metadata, R, Resource, Unstructured


class UnreadableObjectError(KubeError):
    """The object exists but does not fit its type."""


@dataclass(frozen=True)
class Unreadable:
    """Stands in a cache for an object that does not fit its type: it is unknown, not absent."""

    api: Api
    metadata: Metadata
    problem: str

    @property
    def key(self) -> Key:
        return Key(self.metadata.namespace, self.metadata.name)

    def error(self) -> UnreadableObjectError:
        return UnreadableObjectError(f"{self.api.kind} {self.key} cannot be read: {self.problem}")


class _Envelope(msgspec.Struct):
    metadata: Metadata


class _ListMetadata(msgspec.Struct, rename="camel"):
    resource_version: str = ""
    next_page: str = msgspec.field(default="", name="continue")


class Page(msgspec.Struct):
    metadata: _ListMetadata
    items: list[msgspec.Raw] | None = None


class WatchEvent(msgspec.Struct):
    type: str
    object: msgspec.Raw


decode_page = msgspec.json.Decoder(Page).decode
decode_event = msgspec.json.Decoder(WatchEvent).decode
_decode_envelope = msgspec.json.Decoder(_Envelope).decode


@functools.cache
def _decoder(kind: type[Resource]) -> Callable[[bytes | msgspec.Raw], Any]:
    if not issubclass(kind, Unstructured):
        return msgspec.json.Decoder(kind).decode

    def decode(raw: bytes | msgspec.Raw) -> Unstructured:
        rest = {k: v for k, v in msgspec.json.decode(raw).items() if k not in ("apiVersion", "kind")}
        known = {name: rest.pop(name, None) or {} for name in ("metadata", "spec", "status")}
        return msgspec.convert(known | {"rest": rest}, kind)

    return decode


def decode_metadata(raw: bytes | msgspec.Raw) -> Metadata:
    return _decode_envelope(raw).metadata


def decode_object(kind: type[R], raw: bytes | msgspec.Raw) -> R | Unreadable:
    try:
        obj: R = _decoder(kind)(raw)
    except msgspec.ValidationError as error:
        return Unreadable(kind.api, decode_metadata(raw), str(error).replace("`$.", "`"))
    except msgspec.DecodeError:
        raise
    except Exception as error:  # from the author's __post_init__
        return Unreadable(kind.api, decode_metadata(raw), f"its type raised {type(error).__name__}")
    return obj


def readable(obj: R | Unreadable) -> R:
    """The object, or the error of one that does not fit its type."""
    if isinstance(obj, Unreadable):
        raise obj.error()
    return obj
