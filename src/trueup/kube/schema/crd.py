"""Generates the CustomResourceDefinition of a typed kind."""

from collections.abc import Iterator
from typing import Any

from trueup.errors import InputError
from trueup.kube.model.objects import Column, Resource, Scale, Status
from trueup.kube.schema.openapi import fields_of, model_schema

_READY = '.status.conditions[?(@.type=="Ready")]'
_CONDITION_COLUMNS = (
    Column("Ready", f"{_READY}.status"),
    Column("Reason", f"{_READY}.reason"),
    Column("Message", f"{_READY}.message", wide=True),
)
_TEXT_LIMITS = ("enum", "pattern", "minLength", "maxLength")
_AGE = Column("Age", ".metadata.creationTimestamp", "date")


def has_conditions(kind: type[Resource]) -> bool:
    return any(
        field.name == "status" and isinstance(field.type, type) and issubclass(field.type, Status)
        for field in fields_of(kind)
    )


def kind_schema(kind: type[Resource]) -> dict[str, Any]:
    schema = model_schema(kind)
    if kind.api.refine_schema:
        kind.api.refine_schema(schema)
    for path in kind.api.referable:
        within = schema
        for name in ("spec", *path.split(".")):
            within = within.get("items", within)["properties"][name]
        _admit_references(within)
    return schema


def _admit_references(schema: dict[str, Any]) -> None:
    """A string's limits apply to the value that a reference stands for, which the API server never sees."""
    below = [*schema.get("properties", {}).values(), schema.get("items"), schema.get("additionalProperties")]
    for each in filter(None, below):
        _admit_references(each)
    if schema.get("type") == "string" and (limits := {k: schema.pop(k) for k in _TEXT_LIMITS if k in schema}):
        schema["anyOf"] = [limits, {"pattern": r"\$\([A-Z].*\)"}]


def unsupported_fields(
    kind: type[Resource], schema: dict[str, Any]
) -> Iterator[tuple[dict[str, Any], str, str, str]]:
    """Those that the schema lacks: the properties that each would be among, its name, its type and advice."""
    for path, of_type, advice in kind.api.unsupported:
        *parents, name = path.split(".")
        within = schema
        for parent in parents:
            within = within["properties"][parent]
            within = within.get("items", within)
        if name not in within["properties"]:
            yield within["properties"], name, of_type, advice


def _refusing(type: str, advice: str) -> dict[str, Any]:
    """A field that the CRD lacked would be dropped without a word, unless the client asked for strictness."""
    anything = {"x-kubernetes-preserve-unknown-fields": True}
    rule = {"rule": "self == ''" if type == "string" else "false", "message": f"not supported: {advice}"}
    contents: dict[str, Any] = {"object": anything, "array": {"items": {"type": "object", **anything}}}
    return {
        "type": type,
        "description": f"Not supported: {advice}.",
        "x-kubernetes-validations": [rule],
        **contents.get(type, {}),
    }


def _scale(kind: type[Resource], scale: Scale, schema: dict[str, Any]) -> dict[str, str]:
    """The API server accepts a path that leads nowhere, and `kubectl scale` then changes nothing."""
    paths = {
        "specReplicasPath": (scale.replicas, "integer", (".spec.",)),
        "statusReplicasPath": (scale.observed, "integer", (".status.",)),
        "labelSelectorPath": (scale.selector, "string", (".spec.", ".status.")),
    }
    for path, of_type, roots in paths.values():
        found = schema
        for name in (path or "").split(".")[1:]:
            found = found.get("properties", {}).get(name, {})
        if path and not (path.startswith(roots) and found.get("type") == of_type):
            where = " or ".join(root.strip(".") for root in roots)
            raise InputError(f"the scale of {kind.api.kind}: {path} is no {of_type} field of its {where}")
    return {name: path for name, (path, _, _) in paths.items() if path}


def crd_version(kind: type[Resource]) -> dict[str, Any]:
    """Its entry in the CRD's `versions`."""
    api = kind.api
    schema = kind_schema(kind)
    for properties, name, of_type, advice in unsupported_fields(kind, schema):
        properties[name] = _refusing(of_type, advice)
    columns = (*api.columns, *(_CONDITION_COLUMNS if has_conditions(kind) else ()), _AGE)
    version: dict[str, Any] = {
        "name": api.version,
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": schema},
        "additionalPrinterColumns": [
            {"name": c.name, "type": c.type, "jsonPath": c.path} | ({"priority": 1} if c.wide else {})
            for c in columns
        ],
    }
    if "status" in schema["properties"]:
        version["subresources"] = {"status": {}}
        # The API server drops the status on create, so requiring one would refuse every object.
        if required := [name for name in schema.pop("required", ()) if name != "status"]:
            schema["required"] = required
    if has_conditions(kind) and "required" not in schema["properties"]["status"]:
        # Without it, kstatus takes an object that no operator has seen yet for a finished one.
        schema["properties"]["status"]["default"] = {"observedGeneration": -1}
    if api.scale:
        scale = _scale(kind, api.scale, schema)
        version["subresources"]["scale"] = scale
    return version


def crd(kind: type[Resource]) -> dict[str, Any]:
    api = kind.api
    names: dict[str, Any] = {"kind": api.kind, "plural": api.plural, "singular": api.kind.lower()}
    if api.short_names:
        names["shortNames"] = list(api.short_names)
    if api.categories:
        names["categories"] = list(api.categories)
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": api.qualified},
        "spec": {
            "group": api.group,
            "scope": "Namespaced" if api.namespaced else "Cluster",
            "names": names,
            "versions": [crd_version(kind)],
        },
    }
