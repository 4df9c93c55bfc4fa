"""The probes and the metrics. /livez is answered by the event loop, so it fails only when that is stuck."""

import contextlib
import ssl
from collections.abc import AsyncIterator, Callable, Iterator

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from trueup.errors import UnavailableError
from trueup.kube.model.objects import to_plain
from trueup.runtime.health.monitor import HealthMonitor
from trueup.runtime.health.tree import HealthReport, State
from trueup.runtime.settings import split_address


def _outline(report: HealthReport, depth: int = 0) -> Iterator[str]:
    mark = "+" if report.state is State.HEALTHY else "-"
    line = f"{'  ' * depth}[{mark}] {report.scope} {report.name} {report.state} since {report.since}"
    if report.cause:
        line += f": {report.cause}"
    yield line + (f" (next try {report.next_retry})" if report.next_retry else "")
    for child in report.children:
        yield from _outline(child, depth + 1)


@contextlib.asynccontextmanager
async def serve(
    address: str, monitor: HealthMonitor, role: Callable[[], dict[str, object]]
) -> AsyncIterator[str]:
    """Serves until the block ends, and gives the URL. `role` says what this replica acts for."""

    async def livez(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readyz(request: web.Request) -> web.Response:
        lines = list(monitor.not_ready or ["ok"])
        if "verbose" in request.query:
            lines += _outline(monitor.root.report())
        return web.Response(status=503 if monitor.not_ready else 200, text="\n".join(lines) + "\n")

    async def healthz(_: web.Request) -> web.Response:
        # It serves as a liveness probe too, so an outage that a restart cannot cure must not fail it.
        if monitor.root.state is State.FATAL:
            return web.Response(status=503, text=f"{monitor.root.cause}\n")
        return web.Response(text="ok\n")

    async def health(_: web.Request) -> web.Response:
        tree = to_plain(monitor.root.report())
        return web.json_response({"ready": not monitor.not_ready, **role(), **tree})

    async def metrics(_: web.Request) -> web.Response:
        return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    app = web.Application()
    handlers = (livez, readyz, healthz, health, metrics)
    app.add_routes([web.get(f"/{handler.__name__}", handler) for handler in handlers])
    async with listening(app, address, "--http-address") as url:
        yield url


@contextlib.asynccontextmanager
async def listening(
    app: web.Application, address: str, flag: str, tls: ssl.SSLContext | None = None, grace: float = 0.1
) -> AsyncIterator[str]:
    """Gives the URL. Requests that are under way when the block ends have `grace` seconds to finish."""
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=grace)
    await runner.setup()
    try:
        host, port = split_address(address)
        try:
            await web.TCPSite(runner, host or None, port, ssl_context=tls).start()
        except OSError as error:
            raise UnavailableError(f"cannot listen on {address}: {error.strerror}; see {flag}") from error
        host, port = runner.addresses[0][:2]
        yield f"{'https' if tls else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"
    finally:
        await runner.cleanup()
