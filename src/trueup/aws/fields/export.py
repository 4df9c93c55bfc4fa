"""Writes what a resource reports, such as a database's address, to a ConfigMap or a Secret."""

import base64
from collections.abc import Mapping
from typing import Annotated, Literal

from trueup import ConfigMap, Context, Metadata, Model, PermanentError, Resource, Right, Schema, Secret
from trueup.ext import as_child, is_child_of, reattachment

RIGHTS = (Right(Secret, ("get", "create", "patch")), Right(ConfigMap, ("get", "create", "patch")))


class Export(Model):
    kind: Literal["ConfigMap", "Secret"]
    name: Annotated[str, Schema(pattern=r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$", max_length=253)]


async def export(data: Mapping[str, str], where: Export, field: str, obj: Resource, ctx: Context) -> bool:
    """`field` is where the spec has `where`. It says whether it wrote."""
    metadata = Metadata(name=where.name)
    wanted: ConfigMap | Secret = ConfigMap(metadata=metadata, data=dict(data))
    if where.kind == "Secret":
        wanted = Secret(metadata=metadata, data={key: value.encode() for key, value in data.items()})
        data = {key: base64.b64encode(value.encode()).decode() for key, value in data.items()}
    wanted = as_child(wanted, obj)
    if (live := await ctx.client.get(type(wanted), where.name, obj.metadata.namespace)) is None:
        await ctx.client.create(wanted)
        return True
    is_current = all(live.data.get(key) == value for key, value in wanted.data.items())
    if not is_child_of(live, obj):
        # It may be a restored export of release 0.1.0, which had no mark. It needs no write, so it stays.
        if is_current:
            return False
        raise PermanentError(
            f"the {where.kind} {where.name} is not this object's, so nothing is written to it. "
            f"Choose another name in {field}, or delete it",
            reason="ExportConflict",
        )
    if patch := reattachment(live, wanted):
        live = await ctx.client.patch(live, patch)
    if not is_current:
        await ctx.client.patch(live, {"data": data})
    return not is_current
