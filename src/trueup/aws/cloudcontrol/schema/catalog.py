"""Where schemas come from: DescribeType, else cfn-lint's copies, else what an earlier DescribeType said."""

import asyncio
import contextlib
import functools
import json
import os
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

import platformdirs

from trueup.aws.client.caller import Caller
from trueup.aws.client.errors import AwsError
from trueup.aws.cloudcontrol.schema import offline
from trueup.aws.cloudcontrol.schema.resource_type import ResourceType
from trueup.aws.settings import is_among
from trueup.ext import InputError, UnavailableError, log, suggestion

_FRESH_FOR, _RETRY_AFTER = 86400.0, 600.0

# What DescribeType has said in this process, by region and name, and when to ask again.
_described: dict[tuple[str, str], ResourceType] = {}
_ask_at: dict[tuple[str, str], float] = {}


def _home_region() -> str:
    return os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or "us-east-1"


def _folder() -> Path:
    return platformdirs.user_cache_path("trueup") / "schemas" / _home_region()


def known_names() -> list[str]:
    """Without a call to AWS. Some lack the handlers that Cloud Control needs."""
    saved = (file.stem.replace("-", "::") for file in _folder().glob("*.json"))
    fetched = (name for region, name in _described if region == _home_region())
    return sorted({*saved, *fetched, *(offline.type_names(_home_region()) if offline.is_installed() else ())})


def known_type(name: str) -> ResourceType | None:
    """Without a call to AWS."""
    return _described.get((_home_region(), name)) or _stored(name, _home_region())


@functools.lru_cache(maxsize=256)
def _stored(name: str, region: str) -> ResourceType | None:
    if offline.is_installed() and (schema := offline.schema_of(name, region)):
        return ResourceType(schema)
    with contextlib.suppress(OSError, ValueError, KeyError):
        return ResourceType(json.loads((_folder() / f"{name.replace('::', '-')}.json").read_bytes()))
    return None


def types_matching(patterns: Iterable[str], flag: str = "--aws-type") -> list[ResourceType]:
    """A glob leaves out the types that cannot be managed. Naming one of those is an error."""
    found: dict[str, ResourceType] = {}
    names: list[str] = []
    for pattern in patterns:
        names = names or known_names()
        near = [pattern] if pattern in names else names
        matching = filter(None, (known_type(name) for name in near if is_among(name, [pattern])))
        if usable := {each.name: each for each in matching if each.is_manageable}:
            found |= usable
        elif not names:
            raise UnavailableError(
                f"{flag} {pattern}: no schema is at hand. Allow cloudformation:DescribeType and ListTypes, "
                "or run pip install 'trueup[schemas]'"
            )
        elif any(is_among(name, [pattern]) for name in names):
            raise InputError(f"{flag}: Cloud Control cannot create, read and delete {pattern}")
        else:
            advice = suggestion(pattern, names).partition(", of:")[0]
            raise InputError(f"{flag}: there is no type {pattern}; {advice} See trueup types")
    return list(found.values())


async def described(known: ResourceType | None, name: str, aws: Caller) -> ResourceType | None:
    """The type as AWS has it in the caller's region. While that cannot be asked, `known` serves."""
    slot = (aws.region or "", name)
    if time.monotonic() >= _ask_at.get(slot, 0.0):
        _ask_at[slot] = time.monotonic() + _RETRY_AFTER
        try:
            reply = await aws.call("cloudformation", "DescribeType", Type="RESOURCE", TypeName=name)
            _described[slot] = ResourceType(json.loads(reply["Schema"]))
        except (AwsError, ValueError, KeyError) as error:
            log.warning("using the schema that is at hand", type=name, error=str(error))
        else:
            _ask_at[slot] = time.monotonic() + _FRESH_FOR
            if slot[0] == _home_region() and not (
                offline.is_installed() and offline.schema_of(name, slot[0])
            ):
                await asyncio.to_thread(_save, name, reply["Schema"])
    return _described.get(slot, known)


def _save(name: str, text: str) -> None:
    with contextlib.suppress(OSError):  # A pod's file system may be read-only.
        _folder().mkdir(parents=True, exist_ok=True)
        (_folder() / f"{name.replace('::', '-')}.json").write_text(text)


async def fetch_types(patterns: Sequence[str], aws: Caller) -> None:
    """Asks AWS for these types, for `known_type` to give afterwards."""
    names = {name for name in known_names() if is_among(name, patterns)}
    unmatched = [each for each in patterns if not any(is_among(name, [each]) for name in names)]
    names.update(each for each in unmatched if "*" not in each)
    if globs := [each for each in unmatched if "*" in each]:
        pages = aws.pages("cloudformation", "ListTypes", "NextToken", Visibility="PUBLIC", Type="RESOURCE")
        listed = [each["TypeName"] async for page in pages for each in page["TypeSummaries"]]
        names.update(name for name in listed if is_among(name, globs))
    for name in sorted(names):
        # One that fails would fail for the rest too, each after its own time-out.
        if await described(None, name, aws) is None and known_type(name):
            return
