"""Limits the requests to each server, and stops waiting for one that is down."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TypeVar

from trueup.preflight.findings import CannotTell

T = TypeVar("T")

PER_SERVER, _IN_ALL = 8, 64
# More than one, so that one tenant's slow image does not make a shared registry count as down.
_FAILURES = 3
_PAUSE_SECONDS = 30


class RegistryUnreachable(CannotTell):
    """A failure that the next request to the same server would meet too."""


@dataclass
class _Server:
    turns: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(PER_SERVER))
    users: int = 0
    # In a row, with the time and the words of the last.
    failures: int = 0
    failed_at: float = 0.0
    why: tuple[str, str] = ("", "")


class Turns:
    def __init__(self, timeout: float) -> None:
        self._timeout, self._all = timeout, asyncio.Semaphore(_IN_ALL)
        self._servers: dict[str, _Server] = {}

    async def take(self, key: str, label: str, request: Callable[[], Awaitable[T]]) -> T:
        """The time limit starts with the turn. `label` is the server in a finding."""
        server = self._servers.setdefault(key, _Server())
        server.users += 1
        try:
            async with server.turns, self._all:
                if server.failures < _FAILURES or time.monotonic() > server.failed_at + _PAUSE_SECONDS:
                    try:
                        async with asyncio.timeout(self._timeout):
                            answer = await request()
                    except TimeoutError:
                        cause = f"{label} did not answer within {self._timeout:g} s"
                        server.why = cause, "Check the network between trueup and the registry"
                    except RegistryUnreachable as error:
                        server.why = error.finding.cause, error.finding.fix
                    else:
                        server.failures = 0
                        return answer
                    server.failures, server.failed_at = server.failures + 1, time.monotonic()
                raise CannotTell(*server.why)
        finally:
            server.users -= 1
            if not server.users and not server.failures:
                del self._servers[key]

    def forget_failures(self) -> None:
        self._servers = {key: server for key, server in self._servers.items() if server.users}
        for server in self._servers.values():
            server.failures = 0
