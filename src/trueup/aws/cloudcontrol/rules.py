"""What a generated kind refuses, or asks about, before it writes. Pure."""

from collections.abc import Collection
from typing import Any

from trueup.aws.cloudcontrol.finder import Search
from trueup.aws.cloudcontrol.schema.paths import Properties
from trueup.aws.cloudcontrol.schema.resource_type import ResourceType
from trueup.aws.cloudcontrol.schema.structural import properties_schema
from trueup.aws.cloudcontrol.schema.tags import Tags, tags_of
from trueup.aws.fields.tags import RESERVED_TAGS, visible_tags
from trueup.aws.settings import AwsSettings, is_among
from trueup.aws.setup import KindSetup
from trueup.ext import UNKNOWN, violations


def why_not_allowed(type_name: str, setup: KindSetup) -> str | None:
    is_listed = setup.account is not None and setup.account.spec.allows_type(type_name)
    if setup.is_trusted or is_listed or is_among(type_name, setup.use(AwsSettings).tenant_aws_types):
        return None
    return (
        f"{type_name} is acted on only in trusted namespaces, because its properties may grant anything. "
        f"An administrator can pass --tenant-aws-type {type_name}, which lets every namespace set any of "
        "them, or list it in the allowedTypes of this namespace's Account"
    )


def reserved_tags(of: ResourceType, properties: Properties) -> list[str]:
    declared = tags.read(properties) if (tags := tags_of(of)) else {}
    return [RESERVED_TAGS] * (declared != visible_tags(declared))


def invalid_properties(of: ResourceType, properties: Properties, secret: Collection[str] = ()) -> list[str]:
    """The API server could not check the values of references and Secrets. `secret` has dotted paths."""

    def is_known(path: tuple[Any, ...]) -> bool:
        value: Any = properties
        for step in path:
            value = value[step] if isinstance(value, list) else value.get(step)
        return not (isinstance(value, str) and UNKNOWN in value)

    found = violations(properties, properties_schema(of, for_create=True))
    said = [(".".join(map(str, each.path)), f"properties.{each}") for each in found if is_known(each.path)]
    return [
        f"properties.{path}: the Secret's value does not fit this property" if path in secret else text
        for path, text in said
    ]


def doubt_after_search(
    tags: Tags | None, search: Search, claimed: Collection[str], doubt: str | None, *, may_see: bool
) -> str | None:
    """Why the resource may exist though the search did not find it. Other objects have those `claimed`."""

    def some(identifiers: Collection[str]) -> str:
        first, *others = sorted(identifiers) if may_see else ["a resource of this type"]
        return f"{first} (or one of {len(others)} more)" if others else first

    if search.denied:
        return f"the resource may exist, because {some(search.denied)} cannot be read"
    if doubt and not search.is_complete:
        return f"the resource may exist, because {doubt}, and AWS cannot list this type"
    alike = [each.identifier for each in search.lookalikes if each.identifier not in claimed]
    if alike and (doubt or not (tags and tags.on_create)):
        return f"{some(alike)} may be this object's resource, and has no tags to tell"
    return None
