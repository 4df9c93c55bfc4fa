"""Serves the pages on loopback, and tells open ones when something has changed."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import replace
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from trueup import Settings, TrueupError
from trueup.ext import UnavailableError, describe, log, wait_for
from trueup.operations.connection.cluster import open_cluster
from trueup.operations.status.overview import gather_overview
from trueup.operations.status.watched import Watches
from trueup.ui.guard import Guard, add_headers
from trueup.ui.pages import Pages
from trueup.ui.readings import Readings

# A page is refreshed at most this often, and at least this often, since a report goes stale by itself.
_QUIET, _HEARTBEAT = 0.4, 5.0


class _Changes:
    def __init__(self) -> None:
        self._listeners: set[asyncio.Event] = set()

    def announce(self) -> None:
        for changed in self._listeners:
            changed.set()

    async def stream(self, request: web.Request) -> web.StreamResponse:
        response, changed = web.StreamResponse(headers={"Content-Type": "text/event-stream"}), asyncio.Event()
        await response.prepare(request)
        self._listeners.add(changed)
        try:
            with contextlib.suppress(ConnectionError):
                while True:
                    changed.clear()
                    await response.write(b"retry: 1000\ndata: refresh\n\n")
                    await asyncio.sleep(_QUIET)
                    await wait_for(changed, _HEARTBEAT)
        finally:
            self._listeners.discard(changed)
        return response


@contextlib.asynccontextmanager
async def serving(settings: Settings, port: int = 0, *, read_only: bool = False) -> AsyncIterator[str]:
    """Serves until the block ends, and gives the address with its token."""
    async with contextlib.AsyncExitStack() as stack:
        client, home = await stack.enter_async_context(open_cluster(settings))
        # A later `kubectl config use-context` must move neither the readings nor the commands that are shown.
        settings = replace(settings, context=next(reversed(client.transport.connection.names), None))
        changes, guard = _Changes(), Guard(read_only)
        watches, readings = Watches(client, changes.announce), Readings(changes.announce)
        stack.push_async_callback(watches.close)
        stack.push_async_callback(readings.close)
        pages = Pages(watches, readings, settings, home, read_only)

        @web.middleware
        async def explained(request: web.Request, handler: Handler) -> web.StreamResponse:
            try:
                return await handler(request)
            except web.HTTPException:
                raise
            except TrueupError as error:
                return pages.failure(request, error)
            except Exception as error:
                log.error("a page failed", path=request.path, error=describe(error))
                return pages.failure(
                    request, TrueupError(f"unexpected {type(error).__name__}. This is a bug in trueup")
                )

        app = web.Application(middlewares=[guard.middleware(), explained], client_max_size=4 * 1024**2)
        app.on_response_prepare.append(add_headers)
        app.add_routes([*pages.routes(), web.get("/changes", changes.stream)])
        app.router.add_static("/static", Path(__file__).with_name("static"))
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1, handler_cancellation=False)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        try:
            await web.TCPSite(runner, "127.0.0.1", port).start()
        except OSError as error:
            raise UnavailableError(f"cannot listen on port {port}: {error.strerror}; see --port") from error
        guard.port = runner.addresses[0][1]
        # This starts the watches, and fails now if the cluster cannot be reached.
        await gather_overview(client, settings.operator_namespace, home, reader=watches.reader())
        yield f"http://127.0.0.1:{guard.port}/?token={guard.token}"
