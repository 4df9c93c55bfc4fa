"""One tree of scopes: process, controller, then account, namespace, zone and watch."""

import enum
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from msgspec import field

from trueup.kube.model.objects import Model, timestamp


class State(enum.StrEnum):
    """The state of a scope in the health tree."""

    HEALTHY = "healthy"
    STARTING = "starting"
    DEGRADED = "degraded"  # a part of it is broken, and the rest works
    SUSPENDED = "suspended"  # refused; it resumes by itself
    WAITING = "waiting"  # for the API server or a CRD, which a restart would not bring
    FATAL = "fatal"


class HealthReport(Model):
    """A snapshot of a scope and those under it."""

    scope: str
    name: str
    state: State
    cause: str = ""
    since: str = ""
    next_retry: str | None = None
    children: list["HealthReport"] = field(default_factory=list)


@dataclass(frozen=True)
class HealthChange:
    """A scope changed state. `controller` is empty for the process's own scopes."""

    controller: str
    scope: str
    name: str
    previous: State
    state: State
    cause: str


class Scope:
    """A node of the tree. One that is not healthy makes its controller degraded."""

    def __init__(
        self,
        scope: str,
        name: str,
        on_change: Callable[[HealthChange], None],
        controller: str = "",
        state: State = State.HEALTHY,
    ) -> None:
        self.scope, self.name = scope, name
        self.controller = name if scope == "controller" else controller
        self.state, self.cause = state, ""
        self._since = time.time()
        self._next_retry: float | None = None
        self._children: dict[tuple[str, str], Scope] = {}
        # Besides a change of state, it hears of a new cause for the same state.
        self._on_change = on_change

    def child(self, scope: str, name: str, state: State = State.HEALTHY) -> "Scope":
        """The scope of that kind and name under this one, made on first use."""
        if (scope, name) not in self._children:
            self._children[scope, name] = Scope(scope, name, self._on_change, self.controller, state)
        return self._children[scope, name]

    def children(self, scope: str | None = None) -> list["Scope"]:
        return [child for child in self._children.values() if scope in (None, child.scope)]

    def remove(self, scope: str, name: str) -> None:
        if (child := self._children.pop((scope, name), None)) is not None:
            for gone in child.walk():
                gone.set(State.HEALTHY, "removed")

    def set(self, state: State, cause: str = "", *, retry_at: float | None = None) -> None:
        """`retry_at` is in seconds since the epoch."""
        previous, is_reworded = self.state, cause != self.cause
        self.state, self.cause, self._next_retry = state, cause, retry_at
        if state is not previous:
            self._since = time.time()
        if state is not previous or is_reworded:
            self._on_change(HealthChange(self.controller, self.scope, self.name, previous, state, cause))

    def walk(self) -> Iterator["Scope"]:
        yield self
        for child in self._children.values():
            yield from child.walk()

    def report(self) -> HealthReport:
        return HealthReport(
            scope=self.scope,
            name=self.name,
            state=self.state,
            cause=self.cause,
            since=timestamp(self._since),
            next_retry=None if self._next_retry is None else timestamp(self._next_retry),
            children=[child.report() for child in self._children.values()],
        )
