"""What all the controllers of one process share."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from trueup.kube.client.client import Client
from trueup.kube.model.builtin import ObjectReference
from trueup.runtime.leadership.fence import Fence
from trueup.runtime.leadership.shards import Shards
from trueup.runtime.process.tasks import Supervisor
from trueup.runtime.settings import Settings
from trueup.runtime.telemetry.events import EventRecorder
from trueup.runtime.watching.watches import InformerPool

T = TypeVar("T")


class Setup(Protocol):
    """What a service's factory is given."""

    settings: Settings
    operator_namespace: str
    owner_id: str
    client: Client
    # It changes while the operator runs.
    shards: Shards

    def use(self, kind: type[T]) -> T: ...


@dataclass(kw_only=True)
class Environment:
    settings: Settings
    operator_namespace: str
    owner_id: str
    client: Client
    fence: Fence
    events: EventRecorder
    pool: InformerPool
    supervisor: Supervisor
    # Asks for the health rules to be applied again.
    reassess: Callable[[], None]
    # Set it when periodic work has a new time, so that the operator's one timer looks again.
    timer: asyncio.Event = field(default_factory=asyncio.Event)
    shards: Shards = field(default_factory=Shards)
    # None means the whole cluster.
    namespaces: frozenset[str] | None = None
    # False until the namespace selector's first listing.
    namespaces_known: bool = True
    # The CRDs whose objects this process converts between versions.
    converted: frozenset[str] = frozenset()
    pod_name: str | None = None
    # What Events about the operator are attached to.
    itself: ObjectReference | None = None
    provided: dict[type, Any] = field(default_factory=dict)

    def use(self, kind: type[T]) -> T:
        if kind not in self.provided:
            raise LookupError(
                f"nothing provides {kind.__name__}; see Operator.provide and Operator.configure"
            )
        found: T = self.provided[kind]
        return found
