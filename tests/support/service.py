"""Stands in for a Service, which the control plane cannot route: one address in front of several replicas."""

import asyncio
import contextlib

from trueup.sandbox.processes import free_port


class LoopbackService:
    """Each new connection goes to the next of `endpoints`, which are ports."""

    def __init__(self):
        self.port, self.endpoints, self.connections = free_port(), [], 0
        self.url = f"https://127.0.0.1:{self.port}"
        self._open = set()

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._forward, "127.0.0.1", self.port)
        return self

    async def __aexit__(self, *_):
        self._server.close()
        await self.hang_up()

    async def hang_up(self):
        """So that the next request needs a handshake, and the certificate is checked again."""
        tasks = list(self._open)
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _forward(self, reader, writer):
        self._open.add(asyncio.current_task())
        self.connections += 1
        with contextlib.closing(writer), contextlib.suppress(OSError, asyncio.CancelledError):
            port = self.endpoints[self.connections % len(self.endpoints)]
            from_replica, to_replica = await asyncio.open_connection("127.0.0.1", port)
            await asyncio.gather(_pump(reader, to_replica), _pump(from_replica, writer))
        self._open.discard(asyncio.current_task())


async def _pump(reader, writer):
    with contextlib.closing(writer):
        while data := await reader.read(65536):
            writer.write(data)
