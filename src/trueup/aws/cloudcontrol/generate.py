"""Makes the Kubernetes kind and the managed kind of a type."""

import functools
import types
from collections.abc import Iterable
from typing import Any

from trueup import Column
from trueup.aws.client.actions import Grant, Permissions
from trueup.aws.cloudcontrol.api import OPERATIONS
from trueup.aws.cloudcontrol.kind import GeneratedKind
from trueup.aws.cloudcontrol.schema import catalog
from trueup.aws.cloudcontrol.schema.resource_type import ResourceType, service_of
from trueup.aws.cloudcontrol.schema.structural import properties_schema
from trueup.aws.cloudcontrol.spec import Generated
from trueup.aws.kind import GROUP, VERSION
from trueup.ext import InputError, suggestion

# One class for each type, since watches and listings are told apart by their class.
_KINDS: dict[str, type[GeneratedKind]] = {}


def generated_kinds(patterns: Iterable[str]) -> list[type[GeneratedKind]]:
    return [generated_kind(of) for of in catalog.types_matching(patterns)]


def generated_kind(of: ResourceType) -> type[GeneratedKind]:
    if of.name not in _KINDS:
        api = {
            "group": of.group,
            "version": VERSION,
            "categories": ("trueup",),
            "columns": (Column("Identifier", ".status.identifier", wide=True),),
            "referable": ("properties",),
            "refine_schema": functools.partial(_refine, of),
        }
        members = {
            "resource": types.new_class(of.kind, (Generated,), api),
            "resource_type": of,
            "service": of.service,
            "controller": f"{of.kind}.{of.service}".lower(),
            "account_name": of.name,
            "stateful": of.holds_data,
            "permissions": _permissions(of),
        }
        _KINDS[of.name] = type(of.kind, (GeneratedKind,), members)
    return _KINDS[of.name]


def generated_kind_in(api_version: str, kind: str) -> type[GeneratedKind] | None:
    """The kind of a manifest. None if its group is no generated one."""
    service, _, rest = api_version.partition("/")[0].partition(".")
    if rest != GROUP:
        return None
    in_group = {name.split("::")[2]: name for name in catalog.known_names() if service_of(name) == service}
    if not in_group:
        raise InputError(f"no type of AWS has the group {service}.{GROUP}. See trueup types")
    if kind not in in_group:
        raise InputError(f"unknown kind {kind[:80]!r}; {suggestion(kind, in_group)}")
    return generated_kind(catalog.types_matching([in_group[kind]], "kind")[0])


def generated_kind_named(word: str) -> type[GeneratedKind] | None:
    """As `AWS::SQS::Queue`, or as kubectl takes it: `queue.sqs` or `queues.sqs.aws.trueup.dev`."""
    if "::" in word:
        return generated_kind(catalog.types_matching([word], "KIND")[0]) if "*" not in word else None
    name, _, group = word.lower().partition(".")
    service = group.removesuffix(f".{GROUP}")
    near = (each for each in catalog.known_names() if service_of(each) == service)
    alike = (catalog.known_type(each) for each in near if name.startswith(each.split("::")[2].lower()[:-1]))
    kinds = (generated_kind(of) for of in alike if of and of.is_manageable)
    return next((kind for kind in kinds if kind.resource.api.is_named(name)), None)


def _refine(of: ResourceType, schema: dict[str, Any]) -> None:
    about = " ".join(str(of.schema.get("description", "")).replace("``", "`").split())
    schema["description"] = f"{of.name}, through AWS Cloud Control. {about[:1000]}".strip()
    fields = schema["properties"]["spec"]["properties"]
    fields["properties"] = properties_schema(of) | {"description": fields["properties"]["description"]}


def _permissions(of: ResourceType) -> Permissions:
    """The handlers call the service with the caller's rights."""
    usual = of.permissions("create", "read", "update", "list") | set(
        of.schema.get("tagging", {}).get("permissions", ())
    )
    return Permissions(
        {"cloudcontrol": OPERATIONS, "cloudformation": ("DescribeType",)},
        delete=("cloudcontrol", "DeleteResource"),
        to_delete=tuple(sorted(of.permissions("delete") - usual)),
        dependent=(Grant(sorted(usual)),),
    )
