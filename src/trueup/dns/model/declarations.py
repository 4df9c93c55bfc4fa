"""What a source object asks for, and the interface between sources and the controller."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from trueup import Resource, Right, Watch
from trueup.ext import R

# The property for the annotation `alias: A` or `AAAA`, which says less than a DNSEndpoint's `alias` does.
ALIAS_TYPE = "alias-type"


class SourceRef(NamedTuple):
    """A source object, as a marker's `resource` label names it."""

    kind: str  # service, ingress, crd, httproute, ...
    namespace: str
    name: str

    def __str__(self) -> str:
        return "/".join(self)

    @classmethod
    def parse(cls, label: str) -> "SourceRef | None":
        parts = label.split("/")
        return cls(parts[0].lower(), parts[1], parts[2]) if len(parts) == 3 and all(parts) else None


class SourceEvent(NamedTuple):
    """Something that a source object is told in an Event. `reason` is one word from a fixed set."""

    reason: str
    message: str
    # False for a remark about a record that is published all the same.
    blocking: bool = True
    # A remark that deserves a Warning.
    alarming: bool = False

    @classmethod
    def warning(cls, reason: str, message: str) -> "SourceEvent":
        return cls(reason, message, blocking=False, alarming=True)


@dataclass(frozen=True, slots=True)
class Endpoint:
    """One wanted record, before the provider adapts it. Its name is lower-case ASCII, with no final dot.

    Targets are valid for the type, and TXT ones may be bare text. `properties` has external-dns's
    provider-specific names, such as `alias` and `aws/weight`.
    """

    name: str
    type: str
    targets: tuple[str, ...]
    ttl: int | None = None
    set_id: str = ""
    properties: Mapping[str, str] = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)
    # On a host name, the types for which the object has IP addresses too. Those win.
    yields_to: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Declaration:
    endpoints: Sequence[Endpoint] = ()
    # Names that it still wants but cannot give records for, as when its address is gone. Theirs are kept.
    kept: frozenset[str] = frozenset()
    # It cannot even tell which names it wants, so every record that it has is kept.
    keeps_all: bool = False
    events: Sequence[SourceEvent] = ()


SERVICE_LABEL, SERVICE_INDEX = "kubernetes.io/service-name", "service"


class Lookup(Protocol):
    """Other objects that a source reads. They must not be changed. Each raises if the answer is unknown."""

    def get(self, kind: type[R], name: str, namespace: str = "") -> R | None: ...
    def all(self, kind: type[R], namespace: str | None = None) -> Sequence[R]: ...

    def of_service(self, kind: type[R], service: str, namespace: str) -> Sequence[R]:
        """Those whose SERVICE_LABEL names it."""


class Source(Protocol):
    """Reads one kind. It is read again whenever something that it looked up changes."""

    @property
    def marker_kind(self) -> str: ...

    @property
    def has_crd(self) -> bool: ...

    @property
    def watch(self) -> Watch[Any]:
        """The watch on its kind, in `independent` mode."""

    @property
    def lookups(self) -> Sequence[Watch[Any]]:
        """The watches on what it may look up: `independent`, or `optional` if it may be unavailable."""

    def declare(self, obj: Any, lookup: Lookup) -> Declaration:
        """Pure."""

    def status_patch(self, obj: Resource) -> Mapping[str, Any] | None:
        """A merge patch for the status of an object that has been read, if its kind has one and it is due."""

    @property
    def rights(self) -> Sequence[Right]:
        """What `status_patch` needs."""
