"""Translates a bucket's parts between the spec's spelling and S3's. botocore's shapes say where each goes."""

import contextlib
import functools
from collections.abc import Iterator, Mapping
from typing import Any, get_args

import msgspec

from trueup import Model
from trueup.aws.fields.tags import tag_list, visible_tags
from trueup.aws.s3.meaning import without_blanks
from trueup.aws.s3.parts import LOCK, Part
from trueup.aws.s3.spec import BucketSpec, region_of
from trueup.ext import fields_of

_NO_BLOCKS = dict.fromkeys(
    ("BlockPublicAcls", "BlockPublicPolicy", "IgnorePublicAcls", "RestrictPublicBuckets"), False
)
# What S3 requires, though the spec may leave it out.
_IMPLIED = {"TargetPrefix": "", "StorageClassAnalysis": {}, "ObjectLockEnabled": "Enabled"}


def setting_in(reply: Mapping[str, Any], operation: Any) -> Any:
    """The part itself, from the reply to its read."""
    if payload := operation.output_shape.serialization.get("payload"):
        return reply.get(payload)
    for name in operation.output_shape.members:
        if name.endswith("ConfigurationList"):
            return reply.get(name, [])
    return {name: value for name, value in reply.items() if name != "ResponseMetadata"}


def tags_in(tagging: Mapping[str, Any] | None) -> dict[str, str]:
    return {tag["Key"]: tag["Value"] for tag in (tagging or {}).get("TagSet", [])}


def observed_spec(name: str, location: str | None, settings: Mapping[str, Any]) -> BucketSpec:
    """`settings` has each part that was read, in S3's spelling."""
    settings = {field: setting or None for field, setting in settings.items()} | {
        "name": name,
        "createBucketConfiguration": {"LocationConstraint": region_of(location)},
        "tagging": {"TagSet": tag_list(visible_tags(tags_in(settings["tagging"])))},
        "publicAccessBlock": _NO_BLOCKS | (settings["publicAccessBlock"] or {}),
    }
    if LOCK in settings:
        settings[LOCK] = (settings[LOCK] or {}).get("ObjectLockEnabled") == "Enabled"
    for field in ("lifecycle", "replication"):
        if found := settings.get(field):
            rules = [each if "Prefix" in each else {"Filter": {}} | each for each in found.get("Rules", [])]
            settings[field] = found | {"Rules": rules} if rules else None
    return msgspec.convert(_in_spec(settings), BucketSpec)


def put_request(part: Part, setting: Any, present: Any, operation: Any) -> dict[str, Any]:
    """The parameters that write `setting`, which is plain data from the spec, over what is `present`."""
    members, payload = operation.input_shape.members, operation.input_shape.serialization["payload"]
    body = _in_s3({} if part.field == LOCK else without_blanks(setting), members[payload])
    if isinstance(body, str):
        return {payload: body}
    if part.kept:
        with contextlib.suppress(LookupError, TypeError):  # There is nothing to keep, or to keep it in.
            ours, theirs = body, present
            for step in part.kept[:-1]:
                ours, theirs = ours[step], theirs[step]
            ours.setdefault(part.kept[-1], theirs[part.kept[-1]])
    # Some of a part travels beside its body: an id, or the smallest object that lifecycle rules move.
    beside = {name: value for name, value in {**(present or {}), **body}.items() if name in members}
    return beside | {payload: body}


def _folded(name: str) -> str:
    """The spec and S3 differ only in letter case, and in ACK's `type_`."""
    return name.lower().rstrip("_")


def _in_s3(value: Any, shape: Any) -> Any:
    if shape.type_name == "list":
        return [_in_s3(item, shape.member) for item in value]
    if shape.type_name != "structure":
        return value.lower() if shape.name == "FilterRuleName" else value
    names = {_folded(name): name for name in shape.members}
    given = {names[_folded(name)]: item for name, item in value.items()}
    implied = {name: item for name, item in _IMPLIED.items() if name in shape.members}
    return implied | {name: _in_s3(item, shape.members[name]) for name, item in given.items()}


def _in_spec(value: Any) -> Any:
    if isinstance(value, dict):
        return {_spec_names().get(_folded(name), name): _in_spec(item) for name, item in value.items()}
    return list(map(_in_spec, value)) if isinstance(value, list) else value


@functools.cache
def _spec_names() -> dict[str, str]:
    def names(annotation: Any) -> Iterator[str]:
        for inner in get_args(annotation):
            yield from names(inner)
        if isinstance(annotation, type) and issubclass(annotation, Model):
            for field in fields_of(annotation):
                yield field.name
                yield from names(field.type)

    return {_folded(name): name for name in names(BucketSpec)}
