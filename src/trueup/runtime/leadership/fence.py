"""The deadline that every write checks, so that a replica that has lost its Lease writes nothing."""

import asyncio
import contextvars
import math
import time

from trueup.runtime.outcomes import NotLeaderError


class Fence:
    """Says whether this process may write. Any thread may ask."""

    def __init__(self) -> None:
        self._deadline = self._real_deadline = -math.inf
        self._now = time.monotonic

    def extend(self, seconds: float) -> None:
        self._now = asyncio.get_running_loop().time
        self._deadline = self._now() + seconds
        # The loop's clock is read once a turn, so it misses a pause (SIGSTOP) in the middle of one.
        self._real_deadline = time.monotonic() + seconds

    def close(self) -> None:
        self._deadline = -math.inf

    def remaining(self) -> float:
        return min(self._deadline - self._now(), self._real_deadline - time.monotonic())

    def check(self) -> None:
        if self.remaining() <= 0:
            raise NotLeaderError("the write was not sent: this process no longer holds the Lease")


class JointFence(Fence):
    """Open while all of its parts are, until it is closed for good."""

    def __init__(self, *parts: Fence) -> None:
        super().__init__()
        self._parts, self._is_closed = parts, False

    def close(self) -> None:
        self._is_closed = True

    def remaining(self) -> float:
        return -math.inf if self._is_closed else min((p.remaining() for p in self._parts), default=math.inf)


FENCE: contextvars.ContextVar[Fence | None] = contextvars.ContextVar("fence", default=None)


def ensure_leader() -> None:
    """Call this right before each write to an external system. It raises if the Lease may have passed on."""
    if (fence := FENCE.get()) is not None:
        fence.check()
