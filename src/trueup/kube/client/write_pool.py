"""A lean HTTP/1.1 path for writes. Through aiohttp, they would be a quarter of a busy operator's CPU.

It knows no proxy, compression or streaming, and never sends a request again.
"""

import asyncio
import socket
import ssl
from collections.abc import Sequence
from typing import NamedTuple, cast

import aiohappyeyeballs
import httptools
from yarl import URL

# A load balancer may forget an idle connection without closing it.
_LONGEST_IDLE = 15.0


class Reply(NamedTuple):
    status: int
    body: bytes
    retry_after: str | None


class _Connection(asyncio.Protocol):
    """One request at a time. The `on_` methods are the parser's callbacks."""

    transport: asyncio.Transport

    def __init__(self) -> None:
        self.is_reusable, self.idle_since = False, 0.0
        self._parser = httptools.HttpResponseParser(self)
        self._reply: asyncio.Future[Reply] | None = None
        self._body: list[bytes] = []
        self._status, self._has_length = 0, False
        self._retry_after: str | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def send(self, request: bytes) -> asyncio.Future[Reply]:
        self.is_reusable, self._body, self._status, self._retry_after = False, [], 0, None
        self._has_length, self._reply = False, asyncio.get_running_loop().create_future()
        if self.transport.is_closing():  # uvloop would raise RuntimeError.
            raise ConnectionResetError("the connection was closed")
        self.transport.write(request)
        return self._reply

    def data_received(self, data: bytes) -> None:
        if self._reply is None or self._reply.done():
            self.connection_lost(None)  # Nothing was asked, so it would be taken for the next reply.
            return
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self._status = 0
            self.connection_lost(ConnectionError("the answer is not HTTP"))

    def connection_lost(self, error: Exception | None) -> None:
        if self._status >= 300 or (error is None and not self._has_length):  # It ends with the connection.
            self.on_message_complete()
        if self._reply is not None and not self._reply.done():
            self._reply.set_exception(error or ConnectionResetError("the connection was closed"))
        self.is_reusable = False
        self.transport.abort()

    def on_message_begin(self) -> None:
        self.is_reusable = False  # If the reply is already complete, this is one that nobody asked for.

    def on_header(self, name: bytes, value: bytes) -> None:
        self._has_length |= name.lower() in (b"content-length", b"transfer-encoding")
        if name.lower() == b"retry-after":
            self._retry_after = value.decode("latin-1")

    def on_headers_complete(self) -> None:
        self._status = self._parser.get_status_code()

    def on_body(self, body: bytes) -> None:
        self._body.append(body)

    def on_message_complete(self) -> None:
        if self._status >= 200 and self._reply is not None and not self._reply.done():
            self.is_reusable = self._parser.should_keep_alive()
            self._reply.set_result(Reply(self._status, b"".join(self._body), self._retry_after))


class WritePool:
    """The connections of one credential. `send` raises OSError."""

    def __init__(
        self,
        server: str,
        tls: ssl.SSLContext | None,
        tls_name: str | None,
        headers: Sequence[tuple[str, str]],
    ) -> None:
        url = URL(server, encoded=True)
        self._address, self._prefix = (url.raw_host or "", url.port or 0), url.raw_path.rstrip("/")
        self._tls, self._tls_name = tls, (tls_name or self._address[0]).rstrip(".") if tls else None
        lines = (("Host", url.host_port_subcomponent), *headers)
        self._headers = "".join(f"{name}: {value}\r\n" for name, value in lines)
        self._idle: list[_Connection] | None = []

    async def send(self, method: str, target: str, content_type: str, body: bytes) -> Reply:
        loop = asyncio.get_running_loop()
        connection = self._take(loop.time()) or await self._connect(loop)
        head = (
            f"{method} {self._prefix}{target} HTTP/1.1\r\n{self._headers}"
            f"Content-Type: {content_type}\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        try:
            return await connection.send(head.encode() + body)
        finally:
            if connection.is_reusable and self._idle is not None:
                connection.idle_since = loop.time()
                self._idle.append(connection)
            else:
                connection.transport.abort()

    def close(self) -> None:
        """Requests that are under way go on, and close their connections as they end."""
        for connection in self._idle or ():
            connection.transport.abort()
        self._idle = None

    async def _connect(self, loop: asyncio.AbstractEventLoop) -> _Connection:
        # A managed cluster has several addresses, and one may be silent.
        addresses = await loop.getaddrinfo(*self._address, type=socket.SOCK_STREAM)
        sock = await aiohappyeyeballs.start_connection(addresses, happy_eyeballs_delay=0.25)
        connecting = loop.create_connection(
            _Connection, sock=sock, ssl=self._tls, server_hostname=self._tls_name
        )
        return (await connecting)[1]

    def _take(self, now: float) -> _Connection | None:
        while self._idle and now - self._idle[0].idle_since >= _LONGEST_IDLE:
            self._idle.pop(0).transport.abort()
        while self._idle:
            if (connection := self._idle.pop()).is_reusable and not connection.transport.is_closing():
                return connection
            connection.transport.abort()
        return None
