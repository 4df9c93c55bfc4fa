"""When this process acts, and for what: always, while it holds the Lease, or for the shards that it holds."""

import asyncio
import contextlib
import math
import socket
from collections.abc import Iterator

from trueup.kube.client.client import Client
from trueup.kube.model.objects import Key
from trueup.runtime.health.monitor import HealthMonitor
from trueup.runtime.health.published import ShardReport
from trueup.runtime.leadership.fence import FENCE, Fence, ensure_leader
from trueup.runtime.leadership.lease import Elector
from trueup.runtime.leadership.shard_leases import ShardElector
from trueup.runtime.leadership.shards import Shards
from trueup.runtime.process.services import Environment
from trueup.runtime.process.tasks import cancel_all
from trueup.runtime.settings import Settings


class Election:
    def __init__(self, settings: Settings, monitor: HealthMonitor) -> None:
        self._settings, self._monitor = settings, monitor
        self._idle = Shards() if settings.shards == 1 else Shards(settings.shards, frozenset())
        self.fence, self.shards = Fence(), self._idle
        self._elector: Elector | ShardElector | None = None
        self._changed = asyncio.Event()

    @property
    def is_leader(self) -> bool:
        return self.fence.remaining() > 0

    @property
    def identity(self) -> str:
        return self._elector.identity if self._elector else socket.gethostname()

    def shard_report(self) -> list[ShardReport]:
        return self._elector.report if isinstance(self._elector, ShardElector) else []

    def check_fence(self) -> None:
        self.fence.check()
        ensure_leader()  # The caller may be left over from an earlier term.

    def start(self, env: Environment, key: Key, stack: contextlib.AsyncExitStack) -> None:
        """The Leases are released as the stack unwinds."""
        client, settings, monitor = Client(env.client.transport), self._settings, self._monitor
        if not settings.leader_election:
            self.fence.extend(math.inf)
            return
        shown: list[object] = []

        def changed() -> None:
            if isinstance(elector, ShardElector):
                env.pool.keep_shards(elector.cached)
            if shown != (latest := [elector.health, self.shard_report()]):
                shown[:] = latest
                monitor.set_essential("lease", elector.health)
                monitor.changed.set()
            self._changed.set()

        elector: Elector | ShardElector
        if settings.shards > 1:
            elector = ShardElector(client, key, settings.shards, settings.lease_duration, monitor, changed)
        else:
            elector = Elector(
                client,
                key,
                settings.lease_duration,
                self.fence,
                is_ready=lambda: not monitor.not_ready,
                is_fatal=lambda: monitor.any_fatal,
                on_change=changed,
            )
        self._elector = elector
        monitor.listeners.append(elector.nudge)
        changed()
        stack.push_async_callback(elector.release)
        stack.push_async_callback(cancel_all, [env.supervisor.spawn("lease", elector.run)])

    async def wait(self, *, leading: bool) -> None:
        while (self._elector is None or self._elector.leading) != leading:
            self._changed.clear()
            await self._changed.wait()

    @contextlib.contextmanager
    def term(self, env: Environment) -> Iterator[None]:
        """With shards, each set of them has a fence of its own, which all that is started for it inherits."""
        if not isinstance(elector := self._elector, ShardElector):
            yield
            return
        env.shards, env.fence = self.shards, self.fence = elector.begin_term()
        FENCE.set(self.fence)
        try:
            yield
        finally:
            self.fence.close()
            env.shards = self.shards = self._idle
            elector.end_term()
