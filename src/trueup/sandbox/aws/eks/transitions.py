"""The slow states of EKS's resources, each a background task."""

import asyncio
import traceback
from collections.abc import Awaitable, Callable

from trueup.sandbox.aws.state import Clock

_CHECK_INTERVAL = 0.02


class Transitions:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._defects: list[str] = []

    def start(self, arn: str, work: Callable[[], Awaitable[None]]) -> None:
        """Runs `work` in place of the resource's present transition, as a delete overtakes a create."""
        self._tasks[arn] = asyncio.create_task(self._run(arn, work, self._tasks.get(arn)))

    async def linger(self) -> None:
        """Waits out the transition time. A change to that time also affects waits under way."""
        began = self._clock.now()
        while (left := began + self._clock.transition_time - self._clock.now()) > 0:
            await asyncio.sleep(min(left, _CHECK_INTERVAL))

    async def close(self) -> list[str]:
        """Ends every transition, and gives the tracebacks of those that crashed."""
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)
        return self._defects

    async def _run(
        self, arn: str, work: Callable[[], Awaitable[None]], previous: asyncio.Task[None] | None
    ) -> None:
        if previous:
            previous.cancel()
            await asyncio.gather(previous, return_exceptions=True)
        try:
            await work()
        except Exception:
            self._defects.append(f"eks {arn}: {traceback.format_exc()}")
