"""Makes trueup's objects of one of ACK's, and checks them as `trueup plan` would."""

import copy
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from trueup import Resource
from trueup.aws.cloudcontrol.generate import generated_kinds
from trueup.aws.registry import KINDS
from trueup.ext import escape, suggestion, violations
from trueup.kube.schema.manifests import schema_of
from trueup.kube.schema.validation import Path
from trueup.operations.convert.kinds import AckKind
from trueup.operations.convert.links import Index, fill_links
from trueup.operations.convert.metadata import identify, new_metadata
from trueup.operations.convert.source import InputManifest, mapping_at, text_at
from trueup.operations.convert.values import Unfit

_HAND_WRITTEN = {kind.resource.api.kind: kind.resource for kind in KINDS}
_LOGGING = "DeliveryStatusLogging"


class Converted(NamedTuple):
    manifest: dict[str, Any]
    type_name: str | None


def convert_object(source: InputManifest, kind: AckKind, index: Index) -> list[Converted]:
    """The resource's object comes first. The result counts only if `source.is_stuck` stays false."""
    for key in source.data:
        if key not in ("apiVersion", "kind", "metadata", "spec", "status"):
            source.lose((key,), "unknown field")
    metadata = new_metadata(source, kind)
    spec = {key: value for key, value in mapping_at(source.data, "spec").items() if value not in (None, "")}
    identifier = identify(source, kind, spec)
    for name in [name for name in spec if name in kind.lost]:
        source.lose(("spec", name), kind.lost[name])
        del spec[name]
    # Escaping comes first, so that the new references are not escaped too.
    spec = _escaped(spec, [""] if kind.type_name else _HAND_WRITTEN[kind.kind].api.referable)
    fill_links(source, spec, index)
    if kind.type_name is None:
        return [_hand_written(source, kind, metadata, spec)]
    document = spec.pop("policy", None) if kind.policy else None
    made = [_generated(source, kind, metadata, spec, identifier)]
    if document and (policy := kind.policy):
        target = f"$({kind.new_kind}/{source.id.name}.{policy.attribute})"
        properties = {policy.property: target, "PolicyDocument": document}
        second = _manifest(_resource(policy.type_name), copy.deepcopy(metadata), {"properties": properties})
        made.append(Converted(second, policy.type_name))
    return made


def _hand_written(
    source: InputManifest, kind: AckKind, metadata: dict[str, Any], spec: dict[str, Any]
) -> Converted:
    if mapping_at(spec, "createBucketConfiguration").keys() & {"bucket", "location"}:
        source.give_up(("spec", "createBucketConfiguration"), "trueup's Bucket is no directory bucket")
    elsewhere = text_at(spec, "masterUserPassword.namespace")
    if elsewhere and source.id.namespace not in ("", elsewhere):
        source.lose(("spec", "masterUserPassword"), "trueup reads Secrets only in the object's own namespace")
        del spec["masterUserPassword"]
    manifest = _manifest(resource := _HAND_WRITTEN[kind.kind], metadata, spec)
    _drop_invalid(source, resource, manifest, ("spec",), {})
    return Converted(manifest, None)


def _generated(
    source: InputManifest,
    kind: AckKind,
    metadata: dict[str, Any],
    spec: dict[str, Any],
    identifier: str | None,
) -> Converted:
    properties: dict[str, Any] = {}
    logging: dict[str, dict[str, Any]] = {}
    origins = {to.name: name for name, to in kind.fields.items()}
    for name, value in spec.items():
        try:
            if (to := kind.fields.get(name)) is None:
                raise Unfit(f"unknown field; {suggestion(name, [*kind.fields, *kind.links])}")
            holder = logging.setdefault(to.protocol, {"Protocol": to.protocol}) if to.protocol else properties
            holder[to.name] = to.spell(value)
            if to.protocol and not isinstance(value, str):
                origins[_LOGGING] = name
        except Unfit as error:
            source.lose(("spec", name), str(error))
    properties |= {_LOGGING: list(logging.values())} if logging else {}
    new_spec = ({"identifier": identifier} if identifier else {}) | {"properties": properties}
    manifest = _manifest(resource := _resource(str(kind.type_name)), metadata, new_spec)
    _drop_invalid(source, resource, manifest, ("spec", "properties"), origins)
    for name in () if identifier else kind.names:
        if kind.fields[name].name not in properties:
            source.give_up(("spec", name), "is required")
    return Converted(manifest, kind.type_name)


def _drop_invalid(
    source: InputManifest,
    resource: type[Resource],
    manifest: dict[str, Any],
    root: Path,
    origins: Mapping[str, str],
) -> None:
    """A field goes whole. Unset, it is left alone in AWS, whereas a part of it would be enforced."""
    fields, depth = mapping_at(manifest, ".".join(map(str, root))), len(root)

    def origin(path: Path) -> Path:
        if path[:depth] != root or len(path) == depth:
            return path
        return ("spec", origins.get(str(path[depth]), path[depth])) if origins else path

    for path, message in list(violations(manifest, schema_of(resource))):
        if path[:depth] == root and len(path) > depth:
            if len(path) > depth + 1:
                message += f". All of spec.{origin(path)[1]} is left out"
            source.lose(origin(path), message)
            fields.pop(str(path[depth]), None)
    for path, message in violations(manifest, schema_of(resource)):
        source.give_up(origin(path), message)


def _resource(type_name: str) -> type[Resource]:
    return generated_kinds([type_name])[0].resource


def _manifest(resource: type[Resource], metadata: dict[str, Any], spec: dict[str, Any]) -> dict[str, Any]:
    api = resource.api
    return {"apiVersion": api.api_version, "kind": api.kind, "metadata": metadata, "spec": spec}


def _escaped(value: Any, referable: Iterable[str]) -> Any:
    """A copy, escaped at and below the dotted paths. Elsewhere an escape would be taken literally."""
    paths = list(referable)
    if isinstance(value, list):
        return [_escaped(item, paths) for item in value]
    if not isinstance(value, dict):
        return escape(value) if isinstance(value, str) and "" in paths else value
    steps = [path.partition(".") for path in paths]
    return {
        _escaped(key, paths): _escaped(item, (rest for first, _, rest in steps if first in ("", key)))
        for key, item in value.items()
    }
