"""HTTP for servers that a tenant chose. No error's text is passed on, since it may quote a reply."""

import functools
import socket
from collections.abc import Mapping
from typing import Any, NamedTuple

import aiohttp
from yarl import URL

from trueup.preflight.findings import CannotTell
from trueup.preflight.images.addresses import is_loopback, may_connect, may_request
from trueup.preflight.images.answers import MEDIA_TYPES, nonsense
from trueup.preflight.images.names import DOCKER_HUB
from trueup.preflight.images.turns import RegistryUnreachable, Turns

# The size of manifest that the OCI specification asks registries to take.
MOST_BYTES = 4 * 1024 * 1024
_MOST_REDIRECTS = 3
_HEADERS = {
    "Accept": ", ".join((*MEDIA_TYPES, "*/*")),
    "Accept-Encoding": "identity",
    "User-Agent": "trueup",
}


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes
    is_redirected: bool = False


class ForbiddenAddress(OSError):
    pass


def guarded_socket(info: tuple[Any, ...], *, from_loopback: bool) -> socket.socket:
    """Every connection starts here, after DNS, so no spelling or second answer gets round the rule."""
    family, kind, protocol, _, address = info
    if not may_connect(address[0], from_loopback=from_loopback):
        raise ForbiddenAddress
    return socket.socket(family, kind, protocol)


def base_url(registry: str) -> URL:
    try:
        url = URL(f"https://{'registry-1.docker.io' if registry == DOCKER_HUB else registry}")
    except ValueError:
        raise _forbidden(registry) from None
    return url.with_scheme("http") if is_loopback(url.host) else url


class Web:
    def __init__(self, turns: Turns) -> None:
        self._turns = turns
        # By whether loopback is allowed, so that the others never reuse such a connection.
        self._sessions: dict[bool, aiohttp.ClientSession] = {}

    async def aclose(self) -> None:
        while self._sessions:
            await self._sessions.popitem()[1].close()

    async def request(self, registry: str, method: str, url: URL, authorization: str | None = None) -> Reply:
        """A request on behalf of `registry`. Redirects are followed without `authorization`."""
        from_loopback = is_loopback(base_url(registry).host)
        for hop in range(_MOST_REDIRECTS + 1):
            if not may_request(url, from_loopback=from_loopback):
                raise _forbidden(registry)
            send = functools.partial(self._send, registry, from_loopback, method, url, authorization)
            reply = await self._turns.take(f"{registry} {url.origin()}", f"the registry {registry}", send)
            if reply.status not in (301, 302, 303, 307, 308):
                return reply._replace(is_redirected=hop > 0)
            try:
                url, authorization = url.join(URL(reply.headers["Location"], encoded=True)), None
                _ = url.host, url.port, url.origin()  # yarl parses these only now.
            except (KeyError, ValueError):
                break
        raise nonsense(registry)

    async def _send(
        self, registry: str, from_loopback: bool, method: str, url: URL, authorization: str | None
    ) -> Reply:
        headers, body = {"Authorization": authorization} if authorization else {}, bytearray()
        session = self._session(from_loopback)
        try:
            if (url.host or "").endswith(".invalid"):  # No resolver is to be asked about these.
                raise ConnectionError
            async with session.request(method, url, headers=headers, allow_redirects=False) as response:
                async for chunk in response.content.iter_any():
                    body += chunk
                    if len(body) > MOST_BYTES:
                        raise nonsense(registry)
                return Reply(response.status, response.headers, bytes(body))
        except aiohttp.ClientSSLError:
            fix = "Check its certificate. To trust a private authority, set SSL_CERT_FILE"
            raise RegistryUnreachable(f"TLS with the registry {registry} failed", fix) from None
        except aiohttp.InvalidURL:
            raise _forbidden(registry) from None
        except (aiohttp.ClientConnectionError, OSError) as error:
            if isinstance(error.__cause__, ForbiddenAddress):
                raise _forbidden(registry) from None
            fix = "Check the network between trueup and the registry"
            raise RegistryUnreachable(f"the registry {registry} cannot be reached", fix) from None
        except (aiohttp.ClientError, ValueError):
            raise nonsense(registry) from None

    def _session(self, from_loopback: bool) -> aiohttp.ClientSession:
        if from_loopback not in self._sessions:
            factory = functools.partial(guarded_socket, from_loopback=from_loopback)
            self._sessions[from_loopback] = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0, socket_factory=factory),
                headers=_HEADERS,
                # A cookie would carry one tenant's login into another's request.
                cookie_jar=aiohttp.DummyCookieJar(),
                auto_decompress=False,
                timeout=aiohttp.ClientTimeout(),
            )
        return self._sessions[from_loopback]


def _forbidden(registry: str) -> CannotTell:
    cause = f"the registry {registry} is at, or points to, an address that trueup refuses to contact"
    return CannotTell(cause, "Serve it over HTTPS, from an address that is neither link-local nor loopback")
