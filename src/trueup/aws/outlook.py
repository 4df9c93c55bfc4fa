"""What `trueup plan` gives a kind in place of a Context, and what the kind tells it of a change."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypeVar

from trueup import Key
from trueup.ext import Client

T = TypeVar("T")


class Consequence(NamedTuple):
    """What a change does beyond setting its field."""

    text: str
    destroys_data: bool = False
    weakens_guard: bool = False


class InstallContext(Protocol):
    """The part of a Context that a command can supply too."""

    @property
    def client(self) -> Client: ...
    @property
    def operator_namespace(self) -> str: ...
    @property
    def log(self) -> Any: ...
    def use(self, cls: type[T], /) -> T: ...


@dataclass(frozen=True, kw_only=True)
class Outlook:
    owner_id: str
    # Whether --brake-exempt-namespaces selects the object's namespace.
    exempt: bool
    # None if the operator was not found, or its verdict on CoreDNS cannot be read.
    install: InstallContext | None
    # The objects of this kind that leave the manifests.
    leaving: Collection[Key] = ()
    # The resources of this kind that the manifests declare in the object's namespace.
    declared: Collection[str] = ()
    # The kind adds the checks that it could not make.
    unknowns: list[str] = field(default_factory=list)
