"""A controller's check, such as of its credentials. It has a task only while it runs."""

import asyncio
import math
import time

from trueup.backoff import Backoff
from trueup.runtime.context import ControllerContext, ControllerState
from trueup.runtime.definitions import Job
from trueup.runtime.health.rules import HEALTHY, HealthStatus
from trueup.runtime.health.tree import State
from trueup.runtime.outcomes import FatalError
from trueup.runtime.telemetry.logs import describe


class ControllerCheck:
    def __init__(self, job: Job, state: ControllerState) -> None:
        self.status = HealthStatus(State.STARTING, "running its checks")
        self._job, self._state, self._env = job, state, state.env
        self._backoff = Backoff(state.env.settings.retry_first, state.env.settings.watch_retry_longest)
        self._due = self._earliest = -math.inf
        self._hastened = False

    def hasten(self) -> None:
        """Runs it soon, though never during its back-off."""
        self._hastened = True
        self._env.timer.set()

    def run_if_due(self, now: float) -> float:
        """Gives the time at which to ask again."""
        if (due := self._earliest if self._hastened else self._due) > now:
            return due
        self._due = self._earliest = math.inf
        self._env.supervisor.spawn("check", self._run, self._state.health)
        return math.inf

    async def _run(self) -> None:
        settings, self._hastened = self._env.settings, False
        try:
            async with asyncio.timeout(settings.reconcile_timeout):
                await self._job(ControllerContext(self._state))
            self._backoff.reset()
            self.status, wait = HEALTHY, settings.check_interval
            least = min(wait, settings.retry_first)
        except Exception as error:
            wait = least = self._backoff.failed()
            state = State.FATAL if isinstance(error, FatalError) else State.DEGRADED
            self.status = HealthStatus(state, describe(error), time.time() + wait)
        now = asyncio.get_running_loop().time()
        self._due, self._earliest = now + wait, now + least
        self._env.timer.set()
        self._env.reassess()
