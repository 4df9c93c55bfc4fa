"""What the controller needs from a DNS service."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from trueup import ControllerContext
from trueup.dns.model.declarations import Endpoint, SourceEvent
from trueup.dns.model.records import RecordChange, RecordSet
from trueup.ext import UnavailableError


class Fault(enum.Enum):
    CREDENTIALS = enum.auto()
    DENIED = enum.auto()
    INVALID = enum.auto()  # also a change that does not match the zone
    THROTTLED = enum.auto()  # also busy: it was certainly not applied
    OUTAGE = enum.auto()  # a write may have been applied


class ProviderError(UnavailableError):
    def __init__(self, message: str, fault: Fault, reason: str) -> None:
        super().__init__(message)
        self.fault, self.reason = fault, reason


@dataclass(frozen=True)
class Zone:
    id: str
    name: str
    private: bool = False

    def __str__(self) -> str:
        return f"{self.name} ({self.id}{', private' if self.private else ''})"


@dataclass(frozen=True)
class NamespaceGrant:
    """What a namespace may use. `domains` confines it, unless it is None."""

    account: str
    domains: tuple[str, ...] | None = None


class Provider(Protocol):
    """Its calls raise ProviderError."""

    def accounts(self) -> Sequence[str]:
        """The accounts whose zones are managed. It raises ReconcileError while they are unknown."""

    async def grant(self, ctx: ControllerContext, namespace: str) -> NamespaceGrant:
        """It raises ReconcileError, with the reason, for a namespace that may use no account."""

    def adapt(self, endpoint: Endpoint) -> tuple[Sequence[RecordSet], Sequence[SourceEvent]]:
        """The record sets for an endpoint, such as two aliases for a load balancer. Pure."""

    def batches(self, groups: Sequence[Sequence[RecordChange]]) -> list[list[int]]:
        """Packs the groups, by index, into as few batches as the limits allow. Pure."""

    async def zones(self, account: str) -> Sequence[Zone]:
        """The zones that pass the provider's own filters."""

    async def records(self, account: str, zone: Zone, name: str | None = None) -> Sequence[RecordSet]:
        """The whole zone, or only what is at exactly `name`."""

    async def submit(self, account: str, zone: Zone, changes: Sequence[RecordChange]) -> None:
        """All or nothing."""

    async def may_write(self, account: str, zone: Zone) -> bool:
        """Whether writes are allowed at all, found without changing anything."""
