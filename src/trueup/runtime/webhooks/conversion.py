"""Converts objects between the versions of a kind. Each version converts to and from one hub. Pure."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import msgspec

from trueup.errors import InputError, TrueupError
from trueup.kube.model.decoding import decode_object, readable
from trueup.kube.model.objects import Resource
from trueup.kube.schema.crd import crd, crd_version
from trueup.kube.schema.zero_values import with_zero_values


@dataclass(frozen=True, kw_only=True)
class ServedVersion:
    kind: type[Resource]
    to_hub: Callable[[Any], Resource]
    from_hub: Callable[[Any], Resource]
    served: bool = True
    storage: bool = False
    deprecated: bool = False


@dataclass
class VersionedKind:
    hub: type[Resource]
    others: dict[str, ServedVersion] = field(default_factory=dict)  # by apiVersion

    def add(self, version: ServedVersion) -> None:
        api, hub = version.kind.api, self.hub.api
        if (api.kind, api.qualified, api.namespaced) != (hub.kind, hub.qualified, hub.namespaced):
            raise InputError(
                f"{version.kind.__name__} needs the kind=, group=, plural= and namespaced= of "
                f"{self.hub.__name__} to be a version of it"
            )
        if api.version == hub.version or api.api_version in self.others:
            raise InputError(f"{hub.kind} already has a version {api.version}")
        if version.storage and any(other.storage for other in self.others.values()):
            raise InputError(f"only one version of {hub.kind} can have storage=True")
        self.others[api.api_version] = version

    def crd(self) -> dict[str, Any]:
        manifest = crd(self.hub)
        versions = manifest["spec"]["versions"]
        versions[0]["storage"] = not any(each.storage for each in self.others.values())
        for each in self.others.values():
            flags = {"served": each.served, "storage": each.storage}
            versions.append(
                crd_version(each.kind) | flags | ({"deprecated": True} if each.deprecated else {})
            )
        return manifest

    def convert(self, obj: Resource, api_version: str) -> Resource:
        """The object may be changed."""
        if obj.api.api_version != self.hub.api.api_version:
            obj = _run(self._version(obj.api.api_version).to_hub, obj, self.hub)
        if api_version != self.hub.api.api_version:
            version = self._version(api_version)
            obj = _run(version.from_hub, obj, version.kind)
        return obj

    def convert_manifest(self, manifest: dict[str, Any], api_version: str) -> dict[str, Any]:
        if (given := manifest["apiVersion"]) == api_version:
            return manifest
        kind = self.hub if given == self.hub.api.api_version else self._version(given).kind
        # A server-side apply has the API server convert a part of an object, without its required fields.
        whole = msgspec.json.encode(with_zero_values(kind, manifest))
        converted = self.convert(readable(decode_object(kind, whole)), api_version)
        # The model has only some of the metadata, and a conversion may change only these two.
        meta = {"labels": converted.metadata.labels, "annotations": converted.metadata.annotations}
        kept = {name: value for name, value in manifest.get("metadata", {}).items() if name not in meta}
        return exact_manifest(converted) | {"metadata": kept | {k: v for k, v in meta.items() if v}}

    def _version(self, api_version: str) -> ServedVersion:
        if api_version not in self.others:
            raise TrueupError(f"this operator knows no version {api_version} of {self.hub.api.kind}")
        return self.others[api_version]


def exact_manifest(obj: Resource) -> dict[str, Any]:
    """It leaves out unset fields, but not a null in a mapping, which may mean something."""
    return {
        "apiVersion": obj.api.api_version,
        "kind": obj.api.kind,
        **_without_unset(obj, msgspec.to_builtins(obj)),
    }


def _without_unset(value: Any, plain: Any) -> Any:
    if isinstance(value, msgspec.Struct):
        fields = zip(value.__struct_encode_fields__, msgspec.structs.astuple(value), strict=True)
        return {
            name: _without_unset(item, plain[name]) for name, item in fields if plain.get(name) is not None
        }
    if dataclasses.is_dataclass(value):
        return {k: _without_unset(getattr(value, k), item) for k, item in plain.items() if item is not None}
    if isinstance(value, dict):
        return dict(zip(plain, map(_without_unset, value.values(), plain.values()), strict=True))
    return list(map(_without_unset, value, plain)) if isinstance(value, list | tuple) else plain


def _run(function: Callable[[Any], Resource], obj: Resource, kind: type[Resource]) -> Resource:
    converted = function(obj)
    if not isinstance(converted, kind):
        raise TrueupError(f"a conversion returned {type(converted).__name__}, not {kind.__name__}")
    if (converted.key, converted.metadata.uid) != (obj.key, obj.metadata.uid):
        # Fresh metadata would wipe the labels and annotations.
        raise TrueupError(f"a conversion to {kind.__name__} must pass on the object's metadata")
    return converted
