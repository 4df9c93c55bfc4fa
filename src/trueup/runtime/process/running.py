"""A running operator: starts its parts in order, leads or stands by, and stops cleanly."""

import asyncio
import contextlib
import functools
import os
import socket
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from trueup.clock import Clock
from trueup.errors import UnavailableError
from trueup.kube.client.client import Client
from trueup.kube.client.connection import load_connection
from trueup.kube.client.transport import Transport
from trueup.kube.informer.informer import WatchTiming
from trueup.kube.model.builtin import ObjectReference
from trueup.kube.model.objects import Key
from trueup.runtime.controllers.base import Controller, run_periodic_work
from trueup.runtime.health.monitor import HealthMonitor
from trueup.runtime.health.published import keep_publishing, report_name
from trueup.runtime.health.rules import HEALTHY, HealthStatus
from trueup.runtime.health.tree import HealthChange, HealthReport, Scope, State
from trueup.runtime.leadership.election import Election
from trueup.runtime.leadership.fence import FENCE
from trueup.runtime.leadership.owner_id import find_owner_id, install_name
from trueup.runtime.process.http import serve
from trueup.runtime.process.services import Environment
from trueup.runtime.process.tasks import Supervisor, cancel_all
from trueup.runtime.settings import DryRunSwitch, Settings
from trueup.runtime.telemetry import metrics
from trueup.runtime.telemetry.events import EventRecorder
from trueup.runtime.telemetry.logs import log
from trueup.runtime.watching.namespaces import NamespaceSelection
from trueup.runtime.watching.watches import InformerPool
from trueup.runtime.webhooks.configuration import Webhooks

_EVENT_WRITERS = 4


@dataclass(kw_only=True)
class OperatorDefinition:
    """Everything that an operator declares and a process needs."""

    name: str
    webhooks: Webhooks
    controllers: dict[str, Callable[[Environment, Scope], Controller]] = field(default_factory=dict)
    services: dict[type, Callable[[Environment], AbstractAsyncContextManager[Any]]] = field(
        default_factory=dict
    )
    health_callbacks: list[Callable[[HealthChange], None]] = field(default_factory=list)
    # The controllers that need an owner id.
    marking: set[str] = field(default_factory=set)
    publishes_report: bool = True
    writes_events: bool = True


class RunningOperator:
    """A handle on an operator that runs in this process."""

    def __init__(
        self, declared: OperatorDefinition, settings: Settings, extra_settings: Mapping[type, object]
    ) -> None:
        self.url = ""
        self._declared, self._settings, self._extra_settings = declared, settings, extra_settings
        self._is_dry_run = any(isinstance(s, DryRunSwitch) and s.dry_run for s in extra_settings.values())
        self._monitor = HealthMonitor(declared.name, settings, declared.health_callbacks)
        self._supervisor = Supervisor(settings, self._monitor.root)
        self._election = Election(settings, self._monitor)
        self._controllers: Sequence[Controller] = ()
        self._selection: NamespaceSelection | None = None
        self._on_lead: Callable[[], None] = lambda: None
        self._stop = asyncio.Event()
        self._started = asyncio.Event()

    @property
    def is_ready(self) -> bool:
        return not self._monitor.not_ready

    @property
    def is_leader(self) -> bool:
        return self._election.is_leader

    @property
    def shards(self) -> frozenset[int]:
        """Those that it acts for now."""
        return self._election.shards.held if self.is_leader else frozenset()

    def health(self) -> HealthReport:
        return self._monitor.root.report()

    def add_namespace(self, namespace: str) -> None:
        self._require_selection().set_named(namespace, watched=True)

    def remove_namespace(self, namespace: str) -> None:
        """Frees the namespace's watches and caches, unless the selector matches it."""
        self._require_selection().set_named(namespace, watched=False)

    def stop(self) -> None:
        self._stop.set()

    async def started(self) -> None:
        """Waits until the watches have been started."""
        await self._started.wait()

    async def run(self) -> None:
        """Runs until `stop`. It raises UnavailableError when the health rules say to exit."""
        connection = load_connection(self._settings.kubeconfig, self._settings.context)
        address = self._settings.http_address or (":8080" if connection.in_cluster else "127.0.0.1:0")
        self._monitor.set_essential("kubernetes", HealthStatus(State.STARTING, "connecting"))
        async with (
            serve(address, self._monitor, self._role) as self.url,
            Transport(connection, self._settings.request_timeout) as transport,
        ):
            log.info("starting", operator=self._declared.name, http=self.url, server=connection.server)
            operating = asyncio.create_task(self._operate(transport))
            stopped = asyncio.create_task(self._stop.wait())
            ends: list[asyncio.Future[Any]] = [operating, stopped, self._monitor.exit_cause]
            try:
                await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
            finally:
                self._monitor.close()
                self._stop.set()
                await cancel_all([operating, stopped], patience=2 * self._settings.shutdown_grace + 20)
        if not operating.cancelled():
            operating.result()
        if self._monitor.exit_cause.done():
            self._exit_with(self._monitor.exit_cause.result())
        log.info("stopped")

    async def _operate(self, transport: Transport) -> None:
        async with contextlib.AsyncExitStack() as stack:
            env = await self._connect(transport)
            for kind, factory in self._declared.services.items():
                env.provided[kind] = await stack.enter_async_context(factory(env))
            stack.push_async_callback(self._supervisor.close)
            if self._declared.writes_events:
                stack.push_async_callback(self._flush_events, env)
            name = install_name(self._declared.name, env.owner_id)
            # A dry run stands beside the real install, and must neither stop it nor speak for it.
            name += ".dry-run" if self._is_dry_run else ""
            if self._declared.webhooks and not self._is_dry_run:
                await self._serve_webhooks(env, stack)
            self._start_controllers(env)
            self._election.start(env, Key(env.operator_namespace, name), stack)
            env.itself = _self_reference(env, name, transport.connection.in_cluster)
            self._monitor.send_events(env.events, env.itself)
            self._monitor.set_essential("kubernetes", HEALTHY)
            self._started.set()
            while True:
                await self._election.wait(leading=True)
                await self._lead(env, Key(env.operator_namespace, report_name(name)))

    async def _connect(self, transport: Transport) -> Environment:
        settings, name = self._settings, self._declared.name
        report = functools.partial(self._monitor.set_essential, "kubernetes")
        reader = Client(transport, manager=name)
        required = not self._declared.marking.isdisjoint(self._declared.controllers)
        owner_id = await find_owner_id(reader, settings, required=required, report=report)
        home = settings.operator_namespace or transport.connection.namespace
        timing = WatchTiming(settings.watch_timeout, settings.retry_first, settings.watch_retry_longest)
        shards = self._election.shards
        metrics.SHARDS.set(shards.count)
        pool = InformerPool(reader, timing, self._supervisor, shards)
        events = EventRecorder(reader, name, home, settings.event_interval)
        in_cluster = transport.connection.in_cluster
        FENCE.set(self._election.fence)
        return Environment(
            settings=settings,
            operator_namespace=home,
            owner_id=owner_id,
            client=Client(transport, manager=name, before_write=self._election.check_fence, observer=pool),
            fence=self._election.fence,
            shards=shards,
            events=events,
            pool=pool,
            supervisor=self._supervisor,
            reassess=self._monitor.reassess,
            converted=frozenset(self._declared.webhooks.versioned),
            pod_name=os.environ.get("POD_NAME") or (socket.gethostname() if in_cluster else None),
            provided={Clock: Clock(), **self._extra_settings},
        )

    async def _serve_webhooks(self, env: Environment, stack: contextlib.AsyncExitStack) -> None:
        # Only here, so that other operators do not load the library for certificates.
        from trueup.runtime.webhooks.server import serve_webhooks

        report = functools.partial(self._monitor.set_essential, "webhooks")
        serving = serve_webhooks(
            self._declared.webhooks, env, lambda: self.is_leader and env.shards.has_first, report
        )
        self._on_lead = (await stack.enter_async_context(serving)).wake.set

    def _start_controllers(self, env: Environment) -> None:
        for _ in range(_EVENT_WRITERS if self._declared.writes_events else 0):
            self._supervisor.spawn("events", env.events.run)
        report = functools.partial(self._monitor.set_essential, "namespace-selector")
        self._selection = NamespaceSelection(env, self._follow_namespaces, report)
        self._controllers = [build(env, self._monitor.root) for build in self._declared.controllers.values()]
        for controller in self._controllers:
            controller.start()
            self._monitor.controllers.append(controller.assess)
        self._follow_namespaces()
        self._supervisor.spawn("timer", lambda: run_periodic_work(self._controllers, env.timer))

    def _follow_namespaces(self) -> None:
        for controller in self._controllers:
            controller.follow_namespaces()
        self._monitor.reassess()

    def _role(self) -> dict[str, object]:
        if (count := self._settings.shards) == 1:
            return {"leader": self.is_leader}
        return {"leader": self.is_leader, "shards": {"count": count, "held": sorted(self.shards)}}

    async def _lead(self, env: Environment, report_key: Key) -> None:
        identity = self._election.identity
        with self._election.term(env):
            shards = {"shards": sorted(env.shards.held)} if env.shards.count > 1 else {}
            log.info("leading", identity=identity, owner_id=env.owner_id, **shards)
            metrics.LEADER.set(1)
            metrics.SHARDS_HELD.set(len(env.shards.held))
            self._on_lead()
            for controller in self._controllers:
                controller.lead()
            report = functools.partial(
                keep_publishing, env, report_key, self._monitor, identity, self._election.shard_report
            )
            publishes = self._declared.publishes_report and not self._is_dry_run and env.shards.has_first
            reporting = [self._supervisor.spawn("report", report)] if publishes else []
            try:
                await self._election.wait(leading=False)
                if self.is_leader:
                    log.info("the shards are being divided anew")
                else:
                    log.warning("no longer the leader; standing by")
            finally:
                grace = self._settings.shutdown_grace if self._stop.is_set() or self.is_leader else 0
                await asyncio.gather(cancel_all(reporting), *(c.stand_down(grace) for c in self._controllers))
                metrics.stand_down()

    async def _flush_events(self, env: Environment) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self._settings.shutdown_grace):
                await env.events.flush()

    def _require_selection(self) -> NamespaceSelection:
        if self._selection is None:
            raise RuntimeError("the operator has not started yet")
        return self._selection

    def _exit_with(self, cause: str) -> None:
        log.error("exiting", cause=cause)
        path = Path(self._settings.termination_log)
        if path.exists() or self._settings.termination_log != Settings.termination_log:
            with contextlib.suppress(OSError):
                path.write_text(cause[:4000])
        raise UnavailableError(cause)


def _self_reference(env: Environment, lease: str, in_cluster: bool) -> ObjectReference:
    """What Events about the operator itself are attached to."""
    if in_cluster and (name := env.pod_name):
        uid = os.environ.get("POD_UID", "")
        return ObjectReference(
            api_version="v1", kind="Pod", namespace=env.operator_namespace, name=name, uid=uid
        )
    return ObjectReference(
        api_version="coordination.k8s.io/v1", kind="Lease", namespace=env.operator_namespace, name=lease
    )
