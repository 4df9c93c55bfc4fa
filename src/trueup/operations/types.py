"""The types that `--aws-type` can serve."""

import asyncio
import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

from trueup.aws import iam
from trueup.aws.client.caller import Caller
from trueup.aws.client.errors import AwsError
from trueup.aws.client.sdk import Sdk
from trueup.aws.cloudcontrol.schema import catalog
from trueup.aws.cloudcontrol.schema.resource_type import ResourceType
from trueup.aws.cloudcontrol.schema.tags import tags_of
from trueup.aws.kind import VERSION
from trueup.aws.registry import served_kinds
from trueup.aws.settings import AwsSettings, is_among
from trueup.ext import UnavailableError

_PATIENCE = 5.0


@dataclass(frozen=True)
class TypeSummary:
    type: str
    api_version: str
    kind: str
    # `tags`, `tags after creation` or `status`.
    owned_by: str
    holds_data: bool
    updates: bool
    description: str


def fetch_schemas(settings: AwsSettings, *, only_if_missing: bool = False) -> None:
    """Asks DescribeType about the served types, if there is a region. Those at hand serve otherwise."""

    async def fetch(patterns: Sequence[str]) -> None:
        async with Sdk(min(settings.aws_timeout, _PATIENCE)) as sdk:
            with contextlib.suppress(AwsError):
                if sdk.default_region:
                    await catalog.fetch_types(patterns, Caller(sdk, settings))

    names = catalog.known_names() if only_if_missing and settings.aws_types else ()
    if patterns := [each for each in settings.aws_types if not any(is_among(n, [each]) for n in names)]:
        asyncio.run(fetch(patterns))


def with_generated(controllers: Sequence[str], settings: AwsSettings) -> Sequence[str]:
    """For an IAM policy: these controllers or the default ones, and those of the served types."""
    if not settings.aws_types:
        return controllers
    fetch_schemas(settings)
    generated = (kind.controller for kind in served_kinds(settings) if kind.is_generated)
    return list(dict.fromkeys((*(controllers or iam.permissions()), *generated)))


def list_types(word: str | None) -> list[TypeSummary]:
    """Those whose name has the word, or else those whose description has it."""
    known = filter(None, map(catalog.known_type, catalog.known_names()))
    summaries, word = [_summary(each) for each in known if each.is_manageable], (word or "").lower()
    if not summaries:
        raise UnavailableError("no schema is at hand. Run pip install 'trueup[schemas]'")
    by_name = [each for each in summaries if word in each.type.lower() or is_among(each.type, [word])]
    return by_name or [each for each in summaries if word in each.description.lower()]


def _summary(of: ResourceType) -> TypeSummary:
    tags = tags_of(of)
    owned_by = (
        "tags" if tags and tags.on_create else "tags after creation" if tags and tags.on_update else "status"
    )
    about = " ".join(str(of.schema.get("description", "")).replace("``", "").split()).partition(". ")[0]
    return TypeSummary(
        of.name, f"{of.group}/{VERSION}", of.kind, owned_by, of.holds_data, "update" in of.handlers, about
    )
