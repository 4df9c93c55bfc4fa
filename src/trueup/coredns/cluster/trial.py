"""The lint and the canary for one set of files and one image."""

import asyncio
from collections.abc import Sequence

from trueup import LoopContext
from trueup.coredns.cluster import metrics
from trueup.coredns.cluster.canary import NOT_TRIED, CanaryResult, run_canary
from trueup.coredns.cluster.workload import Workload
from trueup.coredns.corefile.lint import any_runs_a_command, lint
from trueup.coredns.findings import LintFinding
from trueup.coredns.settings import CoreDnsSettings
from trueup.coredns.versions import parse_version
from trueup.ext import Backoff, cancel_all

_INTERVALS_BETWEEN_RETRIES = 4


class CorefileTrial:
    def __init__(self, ctx: LoopContext, task_name: str) -> None:
        self._ctx, self._settings, self._task_name = ctx, ctx.use(CoreDnsSettings), task_name
        self._tasks: list[asyncio.Task[None]] = []
        self.about = ""  # a fingerprint
        self.lint: Sequence[LintFinding] = ()
        self.canary: CanaryResult | None = None

    @property
    def is_running(self) -> bool:
        return self.canary is None and bool(self._tasks)

    async def stop(self) -> None:
        await cancel_all(self._tasks)
        self.about, self.lint, self.canary, self._tasks = "", (), None, []

    async def start_over(self, workload: Workload) -> None:
        await self.stop()
        self.about = workload.fingerprint
        self.lint = lint(
            workload.config.corefile, parse_version(workload.image), self._settings.cluster_domain
        )
        if any_runs_a_command(workload.config.data):
            self.canary = NOT_TRIED
        elif self._settings.canary:
            self._tasks = [self._ctx.spawn(self._task_name, lambda: self._try(workload))]

    async def _try(self, workload: Workload) -> None:
        """A failure is tried again, since an upstream's outage looks the same as a bad forward."""
        first = self._settings.coredns_interval * _INTERVALS_BETWEEN_RETRIES
        backoff = Backoff(first, 16 * first)
        while True:
            self.canary = await run_canary(self._ctx, workload.config.data, workload.template, workload.image)
            metrics.CANARIES.labels(self.canary.safety).inc()
            self._ctx.nudge()
            if self.canary.safety == "safe":
                return
            await asyncio.sleep(backoff.failed())
