"""For `trueup adopt`: which resources of a type there are, and a spec that describes one."""

from collections.abc import AsyncIterator
from typing import Any

from trueup.aws.client.caller import Caller
from trueup.aws.cloudcontrol.api import CloudControl, Found
from trueup.aws.cloudcontrol.schema.attributes import is_secret
from trueup.aws.cloudcontrol.schema.paths import without
from trueup.aws.cloudcontrol.schema.resource_type import ResourceType
from trueup.aws.cloudcontrol.schema.tags import tags_of
from trueup.aws.cloudcontrol.spec import GeneratedSpec
from trueup.aws.fields.tags import visible_tags
from trueup.ext import InputError, escape


async def discover(
    of: ResourceType, aws: Caller, cluster: str | None, name: str | None
) -> AsyncIterator[GeneratedSpec]:
    api = CloudControl(aws, of.name)
    if name is not None:
        by_name = dict(zip((path[0] for path in of.names), name.split("|"), strict=False))
        is_identifier = not of.is_assigned or len(of.names) != 1 or ":" in name
        yield GeneratedSpec(identifier=name) if is_identifier else GeneratedSpec(properties=by_name)
        return
    needed = of.handlers.get("list", {}).get("handlerSchema", {}).get("required", [])
    if "list" not in of.handlers or (needed and not (needed == ["ClusterName"] and cluster)):
        raise InputError(f"AWS cannot list every {of.name}. Give one's identifier")
    async for identifier in api.identifiers({"ClusterName": cluster} if needed else {}):
        yield GeneratedSpec(identifier=identifier)


def exported(of: ResourceType, found: Found) -> GeneratedSpec:
    properties, tags = without(found.properties, of.read_only | of.write_only), tags_of(of)
    properties = without(properties, [(name,) for name in properties if is_secret(of, (name,))])
    if tags and (present := tags.read(properties)):
        properties = tags.changed(properties, dict.fromkeys(present.keys() - visible_tags(present).keys()))
    kept = {key: value for key, value in properties.items() if value not in (None, "", [], {})}
    return GeneratedSpec(properties=_escaped(kept), identifier=found.identifier)


def _escaped(value: Any) -> Any:
    """A resource's own text may look like a reference."""
    if isinstance(value, dict):
        return {key: _escaped(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_escaped(item) for item in value]
    return escape(value) if isinstance(value, str) else value
