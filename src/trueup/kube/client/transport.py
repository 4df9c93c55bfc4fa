"""HTTP to the API server: bytes in, bytes or a typed error out."""

import asyncio
import functools
import ssl
import tempfile
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Mapping
from contextlib import aclosing, asynccontextmanager
from typing import Any, Self, TypeVar
from urllib.parse import urlencode

import aiohttp
import msgspec
from yarl import URL

from trueup.durations import format_duration
from trueup.kube.client.connection import Connection
from trueup.kube.client.credentials import Credential, CredentialsError
from trueup.kube.client.write_pool import WritePool
from trueup.kube.errors import TooManyRequests, Unauthorized, Unreachable, error_from_response

T = TypeVar("T")
Params = Mapping[str, str | int]

JSON, MERGE_PATCH = "application/json", "application/merge-patch+json"
_NETWORK_ERRORS = (aiohttp.ClientError, OSError)  # TimeoutError is an OSError
_DROPPED_RETRIES = 2


class Transport:
    """One pool of connections. Paths are sent as given, so callers percent-encode names.

    `request_timeout` bounds each attempt. A 429 is retried `throttle_retries` times, after its Retry-After
    or else `default_retry_after`; one that asks for more than `max_retry_after` is raised at once.
    """

    _session: aiohttp.ClientSession

    def __init__(
        self,
        connection: Connection,
        request_timeout: float = 30.0,
        *,
        throttle_retries: int = 5,
        default_retry_after: float = 1.0,
        max_retry_after: float = 30.0,
    ) -> None:
        self.connection = connection
        self._request_timeout = request_timeout
        self._throttle_retries = throttle_retries
        self._default_retry_after = default_retry_after
        self._max_retry_after = max_retry_after
        self._credential: Credential | None = None
        self._headers: list[tuple[str, str]] = []
        self._tls: ssl.SSLContext | None = None
        self._writes: WritePool | None = None

    async def __aenter__(self) -> Self:
        self._session = aiohttp.ClientSession(
            # No limit: watches hold a connection each, and callers bound their own concurrency.
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=None),
            middlewares=(_report_dropped,),
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._writes is not None:
            self._writes.close()
        await self._session.close()

    async def request(
        self,
        method: str,
        path: str,
        *,
        params: Params | None = None,
        body: bytes | None = None,
        content_type: str = JSON,
        before_attempt: Callable[[], None] | None = None,
    ) -> bytes:
        """The body of a successful reply. `before_attempt` runs right before every attempt, and may raise."""
        if method == "GET" or self.connection.proxy:
            # The server compresses only replies above 128 KiB.
            headers = [("Accept-Encoding", "gzip" if self.connection.compression else "identity")]
            headers += [] if body is None else [("Content-Type", content_type)]
            attempt = functools.partial(self._attempt, method, _target(path, params), headers, body, False)
            return (await self._send(method, attempt, before_attempt))[1]
        write = functools.partial(self._write, method, _target(path, params), content_type, body or b"")
        return await self._send(method, write, before_attempt)

    async def json(self, method: str, path: str, body: object = None, *, params: Params | None = None) -> Any:
        """Like `request`, with plain data in and out. A PATCH is a merge patch."""
        sent = None if body is None else msgspec.json.encode(body)
        media = MERGE_PATCH if method == "PATCH" else JSON
        return msgspec.json.decode(
            await self.request(method, path, params=params, body=sent, content_type=media)
        )

    @asynccontextmanager
    async def stream(
        self, path: str, *, params: Params | None = None, idle_timeout: float
    ) -> AsyncIterator[AsyncIterator[bytes]]:
        """The non-empty lines of a long reply. They end when the server ends it; a cut is `Unreachable`."""
        headers = [("Accept-Encoding", "identity")]
        attempt = functools.partial(self._attempt, "GET", _target(path, params), headers, None, True)
        response, _ = await self._send("GET", attempt)
        try:
            async with aclosing(self._lines(response.content, idle_timeout)) as lines:
                yield lines
        finally:
            response.close()

    async def _send(
        self,
        method: str,
        attempt: Callable[[], Awaitable[T]],
        before_attempt: Callable[[], None] | None = None,
    ) -> T:
        source = self.connection.credentials
        throttled, dropped, refreshed = 0, 0, False
        while True:
            credential = await source.current()
            if credential is not self._credential:
                self._adopt(credential)
            if before_attempt is not None:
                before_attempt()
            try:
                return await attempt()
            except _Dropped as error:
                dropped += 1
                if method != "GET" or dropped > _DROPPED_RETRIES:
                    raise self._unreachable(error) from error
            except TooManyRequests as error:
                throttled += 1
                wait = self._default_retry_after if error.retry_after is None else error.retry_after
                if throttled > self._throttle_retries or wait > self._max_retry_after:
                    raise
                await asyncio.sleep(wait)
            except Unauthorized:
                source.reject(credential)
                if refreshed or await source.current() == credential:
                    raise
                refreshed = True

    async def _write(self, method: str, target: str, content_type: str, body: bytes) -> bytes:
        assert self._writes is not None
        try:
            async with asyncio.timeout(self._request_timeout):
                reply = await self._writes.send(method, target, content_type, body)
        except OSError as error:
            raise self._unreachable(error) from None
        if not 200 <= reply.status < 300:
            raise error_from_response(*reply)
        return reply.body

    async def _attempt(
        self, method: str, target: str, headers: list[tuple[str, str]], body: bytes | None, streaming: bool
    ) -> tuple[aiohttp.ClientResponse, bytes]:
        try:
            async with asyncio.timeout(self._request_timeout):
                response = await self._session.request(
                    method,
                    URL(self.connection.server + target, encoded=True),
                    data=body,
                    headers=self._headers + headers,
                    ssl=self._tls or True,
                    server_hostname=self.connection.tls_server_name if self._tls else None,
                    proxy=self.connection.proxy,
                    allow_redirects=False,
                )
                succeeded = 200 <= response.status < 300
                content = b"" if streaming and succeeded else await response.read()
        except _NETWORK_ERRORS as error:
            raise self._unreachable(error) from None  # aiohttp's errors can carry the request's headers
        if not succeeded:
            raise error_from_response(response.status, content, response.headers.get("Retry-After"))
        return response, content

    async def _lines(self, reader: aiohttp.StreamReader, idle_timeout: float) -> AsyncGenerator[bytes, None]:
        unfinished: list[bytes] = []
        while chunk := await self._next_chunk(reader, idle_timeout):
            *lines, rest = chunk.split(b"\n")
            if lines and unfinished:
                lines[0] = b"".join((*unfinished, lines[0]))
                unfinished.clear()
            if rest:
                unfinished.append(rest)
            for line in lines:
                if line and not line.isspace():
                    yield line
        if b"".join(unfinished).strip():
            raise Unreachable(f"a stream from {self.connection.server} ended in the middle of a line")

    async def _next_chunk(self, reader: aiohttp.StreamReader, idle_timeout: float) -> bytes:
        try:
            async with asyncio.timeout(idle_timeout):
                return await reader.readany()
        except TimeoutError:
            silence = format_duration(idle_timeout)
            raise Unreachable(f"a stream from {self.connection.server} was silent for {silence}") from None
        except _NETWORK_ERRORS as error:
            raise Unreachable(f"a stream from {self.connection.server} was cut") from error

    def _adopt(self, credential: Credential) -> None:
        pem = credential.certificate_and_key
        changed = self._credential is None or pem != self._credential.certificate_and_key
        if changed and self.connection.server.startswith("https:"):
            # The pool is keyed by TLS context, so connections made with an old certificate are not reused.
            self._tls = tls_context(self.connection, credential)
        self._headers = [("User-Agent", "trueup"), ("Accept", JSON), *self.connection.impersonation]
        if credential.token:
            self._headers.append(("Authorization", f"Bearer {credential.token}"))
        if self._writes is not None:
            self._writes.close()
        self._writes = WritePool(
            self.connection.server, self._tls, self.connection.tls_server_name, self._headers
        )
        self._credential = credential

    def _unreachable(self, error: Exception) -> Unreachable:
        if isinstance(error, TimeoutError):
            cause = f"no answer in {format_duration(self._request_timeout)}"
        elif isinstance(error, aiohttp.ClientConnectorCertificateError):
            cause = f"its certificate is not trusted: {error.certificate_error}"
        elif isinstance(error, ssl.SSLCertVerificationError):
            cause = f"its certificate is not trusted: {error}"
        elif isinstance(error, aiohttp.ClientConnectorError):
            cause = str(error.os_error) or "the connection was closed"
        elif isinstance(error, aiohttp.ClientResponseError):  # its text would show a proxy's password
            cause = f"{error.status} {error.message}"
        elif isinstance(error, aiohttp.InvalidURL):
            cause = "its address or its proxy's is not a valid URL"
        else:
            cause = str(error) or type(error).__name__
        route = " through the proxy" if self.connection.proxy else ""
        return Unreachable(f"cannot reach Kubernetes at {self.connection.server}{route}: {cause}")


def _target(path: str, params: Params | None) -> str:
    return f"{path}?{_query(*params.items())}" if params else path


@functools.lru_cache(maxsize=64)
def _query(*params: tuple[str, str | int]) -> str:
    """Every write has the same one."""
    return urlencode(params)


class _Dropped(Exception):
    """The connection closed before any reply, as a stale keep-alive connection does."""


async def _report_dropped(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """Stops aiohttp from resending a PUT or DELETE by itself, which would skip `before_attempt`."""
    try:
        return await send(request)
    except aiohttp.ClientConnectorError:
        raise
    except (
        aiohttp.ClientOSError,
        aiohttp.ServerDisconnectedError,
        aiohttp.ClientConnectionResetError,
    ) as error:
        raise _Dropped(f"the connection was closed: {error}") from None


def tls_context(connection: Connection, credential: Credential) -> ssl.SSLContext:
    # Not create_default_context: from Python 3.13 it refuses the CA certificates of older clusters.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    try:
        if not connection.verify:
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        elif connection.certificate_authority:
            context.load_verify_locations(cadata=connection.certificate_authority)
        else:
            context.load_default_certs()
        if credential.certificate_and_key:
            # ssl loads keys only from a file. This one is private to the user and removed at once.
            with tempfile.NamedTemporaryFile(buffering=0) as file:
                file.write(credential.certificate_and_key)
                context.load_cert_chain(file.name, password="")  # never prompt
    except OSError as error:
        raise CredentialsError(
            f"cannot load the certificates for {connection.server}; the client certificate and key "
            f"must be a matching, unencrypted PEM pair: {error}"
        ) from error
    return context
