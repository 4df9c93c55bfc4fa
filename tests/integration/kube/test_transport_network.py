"""What load balancers and networks do, which the API server itself cannot show."""

import asyncio
import socket
from contextlib import asynccontextmanager, closing, suppress

import pytest

from trueup.kube.client.connection import Connection
from trueup.kube.client.transport import Transport
from trueup.kube.errors import ApiError, Unreachable

DROP, SILENCE = None, b""


def reply(body, status="200 OK"):
    return f"HTTP/1.1 {status}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()


@asynccontextmanager
async def answering(*replies, request_timeout=30):
    seen = []

    async def serve(reader, writer):
        with closing(writer), suppress(asyncio.IncompleteReadError):
            while head := await reader.readuntil(b"\r\n\r\n"):
                seen.append(head.split(b" HTTP")[0].decode())
                if (answer := replies[len(seen) - 1]) is DROP:
                    return
                writer.write(answer)

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        connection = Connection(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/prefix")
        async with Transport(connection, request_timeout) as transport:
            yield transport, seen


async def test_a_get_on_a_stale_connection_is_retried():
    async with answering(reply("1"), DROP, reply("2")) as (transport, seen):
        assert [await transport.request("GET", "/a%2Fb") for _ in range(2)] == [b"1", b"2"]
    assert seen == ["GET /prefix/a%2Fb"] * 3


@pytest.mark.parametrize(("method", "sent"), [("GET", 3), ("POST", 1), ("PUT", 1), ("DELETE", 1)])
async def test_only_reads_are_resent(method, sent):
    async with answering(reply(""), *[DROP] * 9) as (transport, seen):
        await transport.request("GET", "/")
        with pytest.raises(Unreachable, match="connection was closed"):
            await transport.request(method, "/")
    assert len(seen[1:]) == sent


@pytest.mark.parametrize("answer", [SILENCE, reply("unfinished")[:-3]])
@pytest.mark.parametrize("method", ["GET", "POST"])
async def test_a_request_times_out(answer, method):
    async with answering(answer, request_timeout=0.1) as (transport, _):
        with pytest.raises(Unreachable, match="no answer in 100ms"):
            await transport.request(method, "/")


@pytest.mark.parametrize("status", ["502 Bad Gateway", "302 Found\r\nLocation: /login"])
@pytest.mark.parametrize("method", ["GET", "POST"])
async def test_a_gateway_page_is_an_error_and_is_not_followed(status, method):
    async with answering(reply("<p>\ngateway</p>", status)) as (transport, _):
        with pytest.raises(ApiError, match=f"answered {status[:3]}: <p> gateway"):
            await transport.request(method, "/")


CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n1\r\nb\r\n0\r\n\r\n"


async def test_a_write_never_gets_the_answer_to_another():
    replies = (
        CHUNKED,
        reply("1") + reply("unasked"),
        reply("2"),
        b"nonsense\r\n\r\n",
        reply("cut")[:-1],
        reply("3"),
    )
    async with answering(*replies, request_timeout=0.5) as (transport, seen):
        assert [await transport.request("PUT", "/a%2Fb") for _ in range(3)] == [b"ab", b"1", b"2"]
        for cause in ("not HTTP", "no answer"):
            with pytest.raises(Unreachable, match=cause):
                await transport.request("PUT", "/a%2Fb")
        assert await transport.request("PUT", "/a%2Fb") == b"3"
    assert seen == ["PUT /prefix/a%2Fb"] * 6


async def test_blank_lines_are_skipped_and_half_a_line_is_never_delivered():
    async with (
        answering(reply("a\n\n \nb\nhal")) as (transport, _),
        transport.stream("/", idle_timeout=20) as lines,
    ):
        assert [await anext(lines), await anext(lines)] == [b"a", b"b"]
        with pytest.raises(Unreachable, match="middle of a line"):
            await anext(lines)


async def test_a_write_tries_the_next_address_and_takes_a_reply_that_ends_with_the_connection(monkeypatch):
    async def serve(reader, writer):
        with closing(writer):
            await reader.readuntil(b"\r\n\r\n")
            writer.write(b"HTTP/1.1 200 OK\r\n\r\nwhole")

    loop, connect = asyncio.get_running_loop(), asyncio.get_running_loop().sock_connect
    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        silent, good = ("127.0.0.1", 1), server.sockets[0].getsockname()

        async def resolve(*_, **__):
            return [(socket.AF_INET, socket.SOCK_STREAM, 0, "", each) for each in (silent, good)]

        monkeypatch.setattr(loop, "getaddrinfo", resolve)
        monkeypatch.setattr(
            loop, "sock_connect", lambda sock, to: loop.create_future() if to == silent else connect(sock, to)
        )
        async with Transport(Connection("http://localhost"), 5) as transport:
            assert await transport.request("POST", "/") == b"whole"
