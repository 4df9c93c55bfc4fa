"""A call budget that halves on throttling and recovers as calls succeed."""

import asyncio
from collections.abc import Callable

_SLOWEST = 0.2  # calls a second


class Budget:
    def __init__(
        self, calls_per_second: float, burst_seconds: float = 1.0, share: Callable[[], float] = lambda: 1.0
    ) -> None:
        """`share` gives this replica's part of it, which changes with its shards."""
        self._share = share
        self.rate = self._limit = calls_per_second
        self._burst_seconds = burst_seconds
        self._tokens = calls_per_second * burst_seconds
        self._filled_at = asyncio.get_running_loop().time()
        self._lock = asyncio.Lock()

    async def spend(self, cost: float = 1.0) -> None:
        """Waits for its turn. What a cost has above the burst is borrowed from the callers after it."""
        loop = asyncio.get_running_loop()
        async with self._lock:
            while True:
                now, rate = loop.time(), self.rate * self._share()
                burst = max(rate * self._burst_seconds, 1.0)
                self._tokens = min(burst, self._tokens + (now - self._filled_at) * rate)
                self._filled_at = now
                if (lacking := min(cost, burst) - self._tokens) <= 0.001:
                    # Throttling does not stretch the debt, or one large batch could stall all for minutes.
                    self._tokens -= min(cost, burst) + max(cost - burst, 0.0) * self.rate / self._limit
                    return
                await asyncio.sleep(max(lacking / rate, 0.001))

    def throttled(self) -> None:
        self.rate = max(self.rate / 2, min(_SLOWEST * self._burst_seconds, self._limit))
        self._tokens = min(self._tokens, 0.0)

    def succeeded(self) -> None:
        self.rate = min(self.rate + self._limit / 20, self._limit)
