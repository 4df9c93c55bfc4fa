"""What ACK still has: manifests that are not converted, and live objects that would delete a resource."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import msgspec

from trueup import Key, Model
from trueup.aws.ack import ACK, keeps_resource
from trueup.aws.cloudcontrol.kind import GeneratedKind
from trueup.aws.cloudcontrol.spec import GeneratedSpec
from trueup.aws.kind import AwsKind, KindClass
from trueup.ext import Client, fields_of
from trueup.kube.errors import Forbidden, KubeError
from trueup.kube.model.objects import Api
from trueup.kube.schema.manifests import OtherManifest
from trueup.managed.planning.fields import Identifies
from trueup.operations.convert.kinds import BY_TYPE, AckKind
from trueup.operations.convert.source import text_at
from trueup.operations.plan.edit import Edit, api_group
from trueup.operations.plan.preview import Entry


def unconverted(manifests: Sequence[OtherManifest]) -> list[OtherManifest]:
    return [each for each in manifests if api_group(each).endswith(f".{ACK}")]


async def check_handovers(edit: Edit, subjects: Sequence[tuple[Entry, AwsKind[Any, Any]]]) -> None:
    """Deleting ACK's object is the next step of a handover, and ACK then deletes the resource."""
    pruned = {each: place for each, place in edit.pruned().items() if each[0].endswith(f".{ACK}")}
    for cls in dict.fromkeys(type(kind) for _, kind in subjects):
        own = [(entry, kind) for entry, kind in subjects if type(kind) is cls]
        api = replace(cls.resource.api, group=f"{cls.service}.{ACK}", version="v1alpha1")
        if (was := _ack_kind(cls)) and was.kind == "Policy":
            api = replace(api, kind=was.kind, plural="policies")
        adopting = {kind.obj.metadata.namespace for entry, kind in own if entry.adopts}
        objects, is_whole = await _list(edit.client, api, adopting) if edit.client else ([], False)
        if adopting and not is_whole:
            edit.note(f"Not all {api.qualified} could be listed, so ACK may still delete what is adopted.")
        leaving = {key for group, name, key in pruned if (group, name) == (api.group, api.kind)}
        for key in leaving.intersection(_key(each) for each in objects if _keeps(each)):
            del pruned[api.group, api.kind, key]
        for entry, kind in own:
            for key in (_key(each) for each in objects if _would_delete(cls, each, kind.spec)):
                message = (
                    f"ACK's {api.kind} {key} names it too, and lacks the "
                    f"annotation {ACK}/deletion-policy: retain. Deleting it would delete {entry.resource}"
                )
                entry.messages.append(message)
                if (entry.adopts or key in leaving) and entry.outcome != "error":
                    entry.outcome, entry.going_ahead = "conflict", ()
                    entry.reasons.append("AckWouldDelete")
    for (_, name, key), place in pruned.items():
        edit.doubt(f"ACK's {name} {key} ({place}) leaves the manifests, and ACK may delete its resource.")


def _key(theirs: dict[str, Any]) -> Key:
    return Key(theirs["metadata"]["namespace"], theirs["metadata"]["name"])


async def _list(client: Client, api: Api, fallback: set[str]) -> tuple[list[dict[str, Any]], bool]:
    """The objects, and whether those are all."""

    async def within(namespace: str | None) -> list[dict[str, Any]]:
        pages = client.pages(api, namespace)
        return [msgspec.json.decode(raw) async for page in pages for raw in page.items or ()]

    try:
        try:
            return await within(None) if await client.verbs(api) else [], True
        except Forbidden:
            return [each for namespace in sorted(fallback) for each in await within(namespace)], False
    except KubeError:
        return [], False


def _ack_kind(cls: KindClass) -> AckKind | None:
    return BY_TYPE.get(cls.resource_type.name) if issubclass(cls, GeneratedKind) else None


def _would_delete(cls: KindClass, theirs: dict[str, Any], spec: Any) -> bool:
    """A field that it leaves out may be given by a reference."""
    named = theirs.get("spec") or {}
    if was := _ack_kind(cls):
        pairs = _generated_names(was, theirs, spec)
    else:
        model: type[Model] = type(spec)
        identifying = (field for field in fields_of(model) if field.marker(Identifies))
        pairs = [(named.get(field.name), getattr(spec, field.attribute)) for field in identifying]
    same = [str(one).lower() == str(other).lower() for one, other in pairs if one]
    return bool(same) and all(same) and not _keeps(theirs)


def _generated_names(was: AckKind, theirs: dict[str, Any], spec: GeneratedSpec) -> list[tuple[Any, Any]]:
    """What ACK's object and ours each call the resource."""
    if spec.identifier and was.identifier and (known := text_at(theirs, was.identifier[0])):
        return [(known, spec.identifier)]
    return [
        (text_at(theirs, f"spec.{name}"), spec.properties.get(was.fields[name].name)) for name in was.names
    ]


def _keeps(theirs: dict[str, Any]) -> bool:
    return keeps_resource(theirs["metadata"].get("annotations") or {})
