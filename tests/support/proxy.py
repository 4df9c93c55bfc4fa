"""A loopback proxy in front of the real API server, for faults that the server will not stage on demand."""

import asyncio
import json
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

import aiohttp
from aiohttp import web
from yarl import URL

from trueup.documents import dump_yaml
from trueup.kube.client.connection import load_connection
from trueup.kube.client.credentials import Credential
from trueup.kube.client.transport import tls_context

_FORWARDED = ("accept", "authorization", "content-type", "impersonate-", "user-agent")
_CUT, _END, _HANG = object(), object(), 0


def write_kubeconfig(path, cluster, user=None, **context):
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "test",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": user or {}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", **context}}],
    }
    Path(path).write_text(dump_yaml([config]))
    return str(path)


@dataclass
class Request:
    method: str
    path: str
    query: dict[str, str]
    status: int | None = None  # None until it is answered

    @property
    def is_watch(self):
        return self.query.get("watch") in ("1", "true")


@dataclass
class Fault:
    status: int
    method: str
    path: str
    query: dict[str, str]
    watch: bool | None
    times: float
    retry_after: int | None
    reason: str

    def matches(self, request):
        return (
            self.times > 0
            and fnmatchcase(request.method, self.method)
            and fnmatchcase(request.path, self.path)
            and self.watch in (None, request.is_watch)
            and all(k in request.query and fnmatchcase(request.query[k], v) for k, v in self.query.items())
        )


@dataclass(eq=False)
class _Watch:
    path: str
    outbox: asyncio.Queue = field(default_factory=asyncio.Queue)
    held: list = field(default_factory=list)
    stalled: bool = False


class FaultProxy:
    """`async with FaultProxy(control_plane.kubeconfig, tmp_path) as proxy`, then use `proxy.kubeconfig`.

    It runs on the test's event loop. A caller with no token acts as the upstream kubeconfig's user.
    Every `path` argument is a glob.
    """

    def __init__(self, upstream_kubeconfig, directory):
        self._upstream = load_connection(str(upstream_kubeconfig))
        self._directory = Path(directory)
        self.requests: list[Request] = []
        self._faults: list[Fault] = []
        self._watches: list[_Watch] = []
        self._holding: str | None = None
        # The answer to a list that allows a cached one, and an event that later pages wait for.
        self.stale_list, self.rest_of_list = None, asyncio.Event()
        self.rest_of_list.set()

    async def __aenter__(self):
        self._admin = await self._upstream.credentials.current()
        self._admin_tls = tls_context(self._upstream, self._admin)
        self._anonymous_tls = tls_context(self._upstream, Credential())
        self._cleanup = AsyncExitStack()
        self._session = await self._cleanup.enter_async_context(
            aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), timeout=aiohttp.ClientTimeout())
        )
        app = web.Application(client_max_size=1 << 24)
        app.router.add_route("*", "/{path:.*}", self._handle)
        runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1, access_log=None)
        await runner.setup()
        self._cleanup.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        self._port = runner.addresses[0][1]
        self.server = f"http://127.0.0.1:{self._port}"
        self.kubeconfig = self.kubeconfig_for("admin")
        return self

    async def __aexit__(self, *_):
        self.cut_watches()
        await self._cleanup.aclose()

    def kubeconfig_for(self, name, user=None, **context):
        """Another kubeconfig for this proxy, such as `kubeconfig_for("tenant", {"token": token})`."""
        path = self._directory / f"proxy-{self._port}-{name}.kubeconfig"
        return write_kubeconfig(path, {"server": self.server}, user, **context)

    def fail(
        self, status, *, method="*", path="*", query=None, watch=None, times=1, retry_after=None, reason=""
    ):
        """Answer the next matching requests with `status`. `query` values are globs; `times` may be inf."""
        self._faults.append(Fault(status, method, path, query or {}, watch, times, retry_after, reason))

    def hang(self, *, method="*", path="*"):
        """The next matching request is never answered."""
        self.fail(_HANG, method=method, path=path)

    def clear_faults(self):
        self._faults.clear()

    def open_watches(self, path="*"):
        return len(self._matching(path))

    async def until(self, condition, timeout=20):
        async with asyncio.timeout(timeout):
            while not condition():
                await asyncio.sleep(0.01)

    def expire_watches(self, path="*"):
        """End open watches with a 410 ERROR event. Events that were held back are lost."""
        event = {"type": "ERROR", "object": _status(410, "Expired", "too old resource version")}
        self._finish(path, json.dumps(event).encode() + b"\n", _END)

    def cut_watches(self, path="*"):
        """Drop the connections of open watches. Events that were held back are lost."""
        self._finish(path, _CUT)

    def stall_watches(self, path="*"):
        """Open watches stay open and deliver nothing more. New ones work."""
        for watch in self._matching(path):
            watch.stalled = True

    def hold_events(self, path="*"):
        """Keep back the events of open and new watches until `release_events`."""
        self._holding = path

    def release_events(self):
        self._holding = None
        for watch in self._watches:
            while watch.held and not watch.stalled:
                watch.outbox.put_nowait(watch.held.pop(0))

    def _matching(self, path):
        return [watch for watch in self._watches if fnmatchcase(watch.path, path)]

    def _finish(self, path, *last):
        for watch in self._matching(path):
            self._watches.remove(watch)
            for item in last:
                watch.outbox.put_nowait(item)

    async def _handle(self, incoming):
        request = Request(incoming.method, incoming.path, dict(incoming.query))
        self.requests.append(request)
        body = await incoming.read()
        if fault := next((fault for fault in self._faults if fault.matches(request)), None):
            fault.times -= 1
            if fault.status == _HANG:
                await asyncio.Event().wait()
            request.status = fault.status
            headers = {} if fault.retry_after is None else {"Retry-After": str(fault.retry_after)}
            status = _status(fault.status, fault.reason, "injected by the proxy")
            return web.json_response(status, status=fault.status, headers=headers)
        if self.stale_list and "resourceVersionMatch" in request.query:
            return web.json_response(self.stale_list)
        if "continue" in request.query:
            await self.rest_of_list.wait()
        try:
            async with self._forward(incoming, body) as upstream:
                request.status = upstream.status
                headers = {
                    k: upstream.headers[k] for k in ("Content-Type", "Retry-After") if k in upstream.headers
                }
                if request.is_watch and upstream.status == 200:
                    return await self._relay(incoming, upstream, web.StreamResponse(headers=headers))
                return web.Response(status=upstream.status, body=await upstream.read(), headers=headers)
        except aiohttp.ClientError as error:
            request.status = 502
            return web.Response(status=502, text=str(error))

    def _forward(self, incoming, body):
        headers = [
            (name, value)
            for name, value in incoming.headers.items()
            if name.lower().startswith(_FORWARDED) and name.lower() != "accept-encoding"
        ]
        as_admin = "Authorization" not in incoming.headers
        if as_admin and self._admin.token:
            headers.append(("Authorization", f"Bearer {self._admin.token}"))
        return self._session.request(
            incoming.method,
            URL(self._upstream.server + incoming.raw_path, encoded=True),
            data=body or None,
            headers=headers,
            ssl=self._admin_tls if as_admin else self._anonymous_tls,
            allow_redirects=False,
        )

    async def _relay(self, incoming, upstream, response):
        watch = _Watch(incoming.path)
        self._watches.append(watch)
        pump = asyncio.create_task(self._pump(upstream, watch))
        try:
            with suppress(ConnectionError):
                await response.prepare(incoming)
                while isinstance(item := await watch.outbox.get(), bytes):
                    await response.write(item)
                if item is _CUT and incoming.transport:
                    incoming.transport.close()
            return response
        finally:
            pump.cancel()
            if watch in self._watches:
                self._watches.remove(watch)

    async def _pump(self, upstream, watch):
        rest = b""
        try:
            async for chunk in upstream.content.iter_any():
                *lines, rest = (rest + chunk).split(b"\n")
                for line in lines:
                    self._deliver(watch, line + b"\n")
        except aiohttp.ClientError:
            self._deliver(watch, _CUT)
        else:
            self._deliver(watch, _END)

    def _deliver(self, watch, item):
        if watch.stalled or watch.held or (self._holding and fnmatchcase(watch.path, self._holding)):
            watch.held.append(item)
        else:
            watch.outbox.put_nowait(item)


def _status(code, reason, message):
    failure = {"kind": "Status", "apiVersion": "v1", "status": "Failure"}
    return {**failure, "code": code, "reason": reason, "message": message}
