"""`--once`: decides when the run is over, and how it went."""

import asyncio
import signal
from collections.abc import Iterator, Sequence

import uvloop

from trueup import Operator, TrueupError
from trueup.dns.planning.desired import WatchState
from trueup.dns.provider import ProviderError
from trueup.dns.sync.controller import DnsController
from trueup.dns.sync.zones.listing import AccountZones, is_refusal
from trueup.dns.sync.zones.zone import ZoneSync
from trueup.durations import format_duration
from trueup.ext import UnavailableError, log
from trueup.runtime.health.tree import HealthChange, HealthReport, State
from trueup.runtime.process.running import RunningOperator

_MOST_NAMED = 10


class SingleRun:
    def __init__(self, *, retries: int, timeout: float, watch_patience: float) -> None:
        self._retries, self._timeout, self._watch_patience = retries, timeout, watch_patience
        self._over = asyncio.Event()
        self._failure: TrueupError | None = None
        self._process: RunningOperator | None = None
        self._errors: dict[ZoneSync | AccountZones, list[ProviderError]] = {}
        self._unreachable: asyncio.TimerHandle | None = None

    def run(self, operator: Operator, settings: Sequence[object]) -> None:
        """Returns if everything is in step, and otherwise raises with the cause."""
        operator.on_health_change(self._note_health)
        uvloop.run(self._run(operator, settings))
        if self._failure is not None:
            raise self._failure

    def note_idle(self, controller: DnsController) -> None:
        if self._process is None or self._over.is_set():
            return
        starting = any(watch.state is State.STARTING for watch in _watches(self._process.health()))
        if not self._has_retries_left(controller) and not starting and _has_seen_all(controller):
            self._end(_verdict(controller))

    async def _run(self, operator: Operator, settings: Sequence[object]) -> None:
        loop = asyncio.get_running_loop()
        for signum in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(signum, self._end, UnavailableError("stopped before the run was over"))
        late = f"not finished after --once-timeout={format_duration(self._timeout)}"
        loop.call_later(self._timeout, self._end, UnavailableError(late))
        async with operator.running(*settings) as self._process:
            await self._over.wait()

    def _end(self, failure: TrueupError | None) -> None:
        if not self._over.is_set():
            self._failure = failure
            self._over.set()

    def _note_health(self, change: HealthChange) -> None:
        if change.state is State.FATAL:
            self._end(UnavailableError(change.cause))
        elif change.scope == "watch" and change.state is State.WAITING and self._unreachable is None:
            self._unreachable = asyncio.get_running_loop().call_later(
                self._watch_patience, self._end_if_unreachable
            )

    def _end_if_unreachable(self) -> None:
        self._unreachable = None
        for watch in _watches(self._process.health()) if self._process else ():
            if watch.state is State.WAITING:
                self._end(UnavailableError(f"cannot list {watch.name}: {watch.cause}"))

    def _has_retries_left(self, controller: DnsController) -> bool:
        waiting = False
        for part in _parts(controller):
            if part.error is not None and not is_refusal(part.error):
                errors = self._errors.setdefault(part, [])
                if part.error not in errors:
                    errors.append(part.error)
                waiting |= len(errors) <= self._retries
        return waiting


def _watches(report: HealthReport) -> Iterator[HealthReport]:
    if report.scope == "watch":
        yield report
    for child in report.children:
        yield from _watches(child)


def _parts(controller: DnsController) -> list[ZoneSync | AccountZones]:
    return [*controller.accounts.values(), *controller.zones.values()]


def _has_seen_all(controller: DnsController) -> bool:
    """A listing may have arrived during the turn that has just ended."""
    listed = {zone.id for account in controller.accounts.values() for zone in account.zones or ()}
    reader = controller.reader
    return listed <= controller.zones.keys() and reader.everything() <= reader.desired.by_source.keys()


def _verdict(controller: DnsController) -> TrueupError | None:
    zones, desired = controller.zones.values(), controller.reader.desired
    causes = [str(part.error) for part in _parts(controller) if part.error]
    if controller.reader.is_blind():
        return UnavailableError("no source can be listed. Grant list and watch on them")
    if all(sync.error for sync in zones):
        return UnavailableError(causes[0] if causes else "no hosted zone matches the filters")
    problems = [problem for sync in zones for problem in sync.names.problems()]
    failed = {name for name, event in problems if event.blocking and event.reason != "DryRun"}
    failed |= {
        str(ref) for ref, wanted in desired.by_source.items() if any(n.blocking for n in wanted.events)
    }
    if failed:
        causes.append(f"{len(failed)} not published ({', '.join(sorted(failed)[:_MOST_NAMED])})")
    if controller.gate.held:
        causes.append(f"{len(controller.gate.held)} deletions wait for --approve-deletions")
    if desired.watch_state(None) is not WatchState.CURRENT:
        causes.append("a source cannot be listed")
    differences = sum(event.reason == "DryRun" for _, event in problems) + len(controller.gate.held)
    log.info("the run is over", zones=len(zones), differences_left=differences, failed=len(failed))
    return TrueupError(f"{'; '.join(causes)}. The log above has the details") if causes else None
