"""Finds an object's resource, also when the status does not say which it is."""

import asyncio
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from trueup import PermanentError
from trueup.aws.client.errors import AwsError, ErrorClass
from trueup.aws.cloudcontrol.api import NOT_FOUND, CloudControl, Found
from trueup.aws.cloudcontrol.compare import Comparison
from trueup.aws.cloudcontrol.schema import quirks
from trueup.aws.cloudcontrol.schema.paths import Properties, value_at, without
from trueup.aws.cloudcontrol.schema.resource_type import ResourceType, as_text

_REMEMBERED_FOR = 600.0
_CANNOT_LIST = ("UnsupportedActionException", "InvalidRequestException")


@dataclass
class _Listing:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    since: float = field(default_factory=time.monotonic)
    read: dict[str, Found] = field(default_factory=dict)


class SearchCache(dict[str, _Listing]):
    """What searches have read, by account and region, so that the next need not read it all again."""

    def at(self, location: str) -> _Listing:
        if location not in self or time.monotonic() - self[location].since > _REMEMBERED_FOR:
            self[location] = _Listing()
        return self[location]


class Search(NamedTuple):
    found: Found | None = None
    # Those that may be the resource, of a type whose tags cannot tell.
    lookalikes: tuple[Found, ...] = ()
    # Whether every resource of the type was looked at.
    is_complete: bool = True
    # The ones that are listed, but may not be read.
    denied: tuple[str, ...] = ()


@dataclass(frozen=True)
class ResourceFinder:
    api: CloudControl
    of: ResourceType
    wanted: Properties
    # Whether a resource's tags name the object.
    is_ours: Callable[[Found], bool]
    listing: _Listing

    @property
    def goes_by_name(self) -> bool:
        """Whether the name is the identifier, so that one read is a whole search."""
        return self.of.name_in(self.wanted) is not None and not self.of.is_assigned

    async def first_of(self, identifiers: Iterable[str | None]) -> Found | None:
        for identifier in dict.fromkeys(filter(None, identifiers)):
            if found := await self.api.get(identifier):
                return found
        return None

    async def search(self) -> Search:
        name = self.of.name_in(self.wanted)
        if name is not None and self.goes_by_name:
            is_respelt = any(path in self.of.transforms for path in self.of.identifier)
            return Search(await self.first_of([name, name.lower() if is_respelt else None]))
        async with self.listing.lock:
            if (identifiers := await self._list(name)) is None:
                return Search(is_complete=False)
            denied = [each for each in identifiers if not await self._read(each)]
        everything = [self.listing.read[each] for each in identifiers if each in self.listing.read]
        ours = await self._still(self.is_ours, everything)
        if len(ours) > 1:
            raise PermanentError(
                f"{', '.join(each.identifier for each in ours)} all have this object's ownership tags. "
                "Set spec.identifier to the right one",
                reason="Duplicate",
            )
        if matches := ours or await self._still(self._has_the_name, everything):
            return Search(matches[0])
        return Search(None, tuple(await self._still(self._looks_alike, everything)), denied=tuple(denied))

    async def _list(self, name: str | None) -> list[str] | None:
        """None if the type cannot be listed, or only within a parent that the spec does not give."""
        if (handler := self.of.handlers.get("list")) is None:
            return None
        asks = handler.get("handlerSchema", {})
        parent = {key: self.wanted[key] for key in asks.get("properties", ()) if key in self.wanted}
        if not parent.keys() >= set(asks.get("required", ())):
            return None
        # An optional filter could hide the resource, if that property has been edited since.
        parent = {k: v for k, v in parent.items() if k in asks.get("required", parent)}
        try:
            identifiers = [each async for each in self.api.identifiers(parent)]
        except AwsError as error:
            if error.code in (NOT_FOUND, *_CANNOT_LIST):
                return [] if error.code == NOT_FOUND else None
            raise
        if name is not None and quirks.NAMES[self.of.name].in_identifier:
            part = as_text(value_at(self.wanted, self.of.names[0])).lower()
            return [each for each in identifiers if part in each.lower()]
        return identifiers

    async def _read(self, identifier: str) -> bool:
        """False if that is denied, as it is for many a key of KMS."""
        try:
            if identifier not in self.listing.read and (found := await self.api.get(identifier)):
                self.listing.read[identifier] = found
        except AwsError as error:
            if error.error_class is not ErrorClass.DENIED:
                raise
            return False
        return True

    async def _still(self, test: Callable[[Found], bool], among: list[Found]) -> list[Found]:
        """What is remembered only says where to look."""
        again = [await self.api.get(each.identifier) for each in among if test(each)]
        return [each for each in again if each and test(each)]

    def _has_the_name(self, found: Found) -> bool:
        is_named = self.of.name_in(self.wanted) is not None
        return is_named and Comparison(self.of).is_same(self.wanted, found.properties, self.of.names)

    def _looks_alike(self, found: Found) -> bool:
        """By what cannot change, or else by all that the spec says."""
        readable = without(self.wanted, self.of.write_only)
        lasting = [p for p in self.of.create_only if "*" not in p and value_at(readable, p) is not None]
        return Comparison(self.of).is_same(
            readable, found.properties, lasting or [(key,) for key in readable]
        )
