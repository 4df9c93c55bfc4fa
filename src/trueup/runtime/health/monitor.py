"""Applies the health rules to the live process, and tells logs, metrics, Events and authors."""

import asyncio
from collections.abc import Callable, Sequence

from trueup.kube.model.builtin import ObjectReference
from trueup.runtime.health.rules import (
    ControllerHealth,
    HealthStatus,
    as_essential,
    as_part,
    assess_process,
    reasons_not_ready,
    worst,
)
from trueup.runtime.health.tree import HealthChange, Scope, State
from trueup.runtime.settings import Settings
from trueup.runtime.telemetry import metrics
from trueup.runtime.telemetry.events import EventRecorder
from trueup.runtime.telemetry.logs import describe, log

_CALM = (State.HEALTHY, State.STARTING)


class HealthMonitor:
    def __init__(
        self, name: str, settings: Settings, callbacks: Sequence[Callable[[HealthChange], None]]
    ) -> None:
        self.root = Scope("process", name, self._scope_changed, state=State.STARTING)
        self.not_ready = ["the process is starting"]
        self.any_fatal = False
        self.exit_cause: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self.controllers: list[Callable[[], ControllerHealth]] = []
        self.changed = asyncio.Event()  # which the publisher clears
        self.listeners: list[Callable[[], None]] = [self.changed.set]
        self._settings, self._callbacks = settings, callbacks
        self._essentials: dict[str, HealthStatus] = {}
        self._events: tuple[EventRecorder, ObjectReference] | None = None
        self._pending = self._closed = False
        self._exit_timer: asyncio.TimerHandle | None = None

    def send_events(self, recorder: EventRecorder, about: ObjectReference) -> None:
        self._events = recorder, about

    def set_essential(self, name: str, status: HealthStatus) -> None:
        """Reports on something that the whole process needs, such as its Lease."""
        if name == "namespace-selector" and status.state is State.SUSPENDED:
            self._watch_refused(f"{name}: {status.cause}")
        self._essentials[name] = status = as_essential(status)
        self.root.child("service", name, State.STARTING).set(
            status.state, status.cause, retry_at=status.retry_at
        )
        self.reassess()

    def reassess(self) -> None:
        if not self._pending:
            self._pending = True
            asyncio.get_running_loop().call_soon(self._assess)

    def close(self) -> None:
        self._closed, self.not_ready = True, ["the process is stopping"]
        if self._exit_timer is not None:
            self._exit_timer.cancel()

    def _assess(self) -> None:
        if self._closed:
            return
        controllers = [assess() for assess in self.controllers]
        crashed = [as_part(HealthStatus(task.state, task.cause)) for task in self.root.children("task")]
        own = worst([*self._essentials.values(), *crashed])
        status = assess_process(own, controllers)
        self.root.set(status.state, status.cause)
        self._pending = False
        before = bool(self.not_ready), self.any_fatal
        self.not_ready = reasons_not_ready(own, controllers)
        self.any_fatal = any(s.status.state is State.FATAL and not s.monitor_only for s in controllers)
        metrics.READY.set(not self.not_ready)
        for controller in controllers:
            for state in State:
                metrics.CONTROLLER_STATE.labels(controller.name, state.value).set(
                    state is controller.status.state
                )
        self._time_exit(status)
        if before != (bool(self.not_ready), self.any_fatal):
            self._notify()

    def _time_exit(self, status: HealthStatus) -> None:
        if status.state is not State.FATAL and self._exit_timer is not None:
            self._exit_timer.cancel()
            self._exit_timer = None
        elif status.state is State.FATAL and self._exit_timer is None and self._settings.on_fatal == "exit":
            loop = asyncio.get_running_loop()
            self._exit_timer = loop.call_later(
                self._settings.fatal_grace, lambda: self._exit(self.root.cause)
            )

    def _watch_refused(self, cause: str) -> None:
        if self._settings.on_watch_error == "exit":
            self._exit(cause)

    def _exit(self, cause: str) -> None:
        if not self.exit_cause.done():
            self.exit_cause.set_result(cause)

    def _scope_changed(self, change: HealthChange) -> None:
        if self._closed:
            return
        if change.state is change.previous:
            self.reassess()  # Only the cause is new, and the scopes above quote it.
            return
        if change.scope not in ("process", "controller"):
            labels = (change.controller, change.scope, change.name)
            if change.previous not in _CALM:
                metrics.UNHEALTHY.remove(*labels, change.previous.value)
            if change.state not in _CALM:
                metrics.UNHEALTHY.labels(*labels, change.state.value).set(1)
        if change.scope == "watch" and change.state is State.SUSPENDED:
            self._watch_refused(f"{change.controller}: {change.cause}")
        if change.scope != "watch" and not (change.previous in _CALM and change.state in _CALM):
            self._announce(change)
        for callback in self._callbacks:
            try:
                callback(change)
            except Exception as error:
                log.error("a health callback failed", error=describe(error))
        self.reassess()
        self._notify()

    def _notify(self) -> None:
        for listener in self.listeners:
            listener()

    def _announce(self, change: HealthChange) -> None:
        bad = change.state not in _CALM
        message = f"{change.scope} {change.name} is {change.state}" + (
            f": {change.cause}" if change.cause else ""
        )
        write = log.error if change.state is State.FATAL else log.warning if bad else log.info
        write(
            message,
            controller=change.controller,
            scope=change.scope,
            name=change.name,
            state=change.state.value,
        )
        if self._events is not None and change.scope != "process":
            recorder, about = self._events
            recorder.record(
                about, f"{change.scope.capitalize()}{change.state.capitalize()}", message, warning=bad
            )
