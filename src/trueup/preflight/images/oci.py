"""The OCI distribution API: manifests, blobs and the logins that they ask for."""

import re
from typing import NamedTuple

import msgspec
from yarl import URL

from trueup.preflight.findings import CannotTell
from trueup.preflight.images.answers import (
    ImageGone,
    ImageManifest,
    PullRefused,
    decode,
    nonsense,
    read_manifest,
)
from trueup.preflight.images.logins import Login
from trueup.preflight.images.names import ImageName
from trueup.preflight.images.web import Reply, Web, base_url

# Only these are ever shown. NOT_FOUND is Harbor's.
_GONE, _DENIED = ("MANIFEST_UNKNOWN", "NAME_UNKNOWN", "NOT_FOUND"), ("UNAUTHORIZED", "DENIED")
_PARAMETER = re.compile(r'\b(realm|service)=(?:"([^"]*)"|([^\s,]*))', re.IGNORECASE)


class _Challenge(NamedTuple):
    scheme: str
    realm: str
    service: str


class _Error(msgspec.Struct):
    code: str = ""


class _Errors(msgspec.Struct):
    errors: list[_Error]


class _Token(msgspec.Struct):
    token: str | None = None
    access_token: str | None = None


class Oci:
    def __init__(self, web: Web) -> None:
        self._web = web
        # For each login, so that what one tenant was told never directs another's secret.
        self._challenges: dict[tuple[str, Login | None], _Challenge] = {}
        self._asked: set[tuple[str, Login | None]] = set()

    def forget_unasked(self) -> None:
        self._challenges = {key: each for key, each in self._challenges.items() if key in self._asked}
        self._asked = set()

    async def find(
        self, name: ImageName, login: Login | None, known: ImageManifest | None
    ) -> ImageManifest | ImageGone | PullRefused:
        path = f"manifests/{name.reference}"
        if known:  # Docker Hub counts a GET as a pull.
            reply = await self._request(name, login, "HEAD", path)
            if isinstance(reply, PullRefused):
                return reply
            digest = known.digest if name.is_pinned else reply.headers.get("Docker-Content-Digest")
            if reply.status == 200 and digest == known.digest:
                return known
            if reply.status == 429 or reply.status >= 500:
                raise unexpected(name, reply)
        reply = await self._request(name, login, "GET", path)
        if isinstance(reply, PullRefused):
            return reply
        if reply.status == 200:
            return read_manifest(name, reply.body)
        # Any web server can say 404, and one that the login did not reach may hide the image.
        if reply.status == 404 and (code := _code(reply, _GONE)) and not (login and reply.is_redirected):
            return ImageGone(code)
        raise unexpected(name, reply)

    async def blob(self, name: ImageName, login: Login | None, digest: str) -> bytes:
        reply = await self._request(name, login, "GET", f"blobs/{digest}")
        if isinstance(reply, PullRefused):
            raise nonsense(name.registry)
        if reply.status != 200:
            raise unexpected(name, reply)
        return reply.body

    async def _request(
        self, name: ImageName, login: Login | None, method: str, path: str
    ) -> Reply | PullRefused:
        url = base_url(name.registry).with_path(f"/v2/{name.repository}/{path}")
        self._asked.add(key := (name.registry, login))
        first: Reply | PullRefused | CannotTell | None = None
        if remembered := self._challenges.get(key):
            try:
                first = await self._answer(remembered, name, login, method, url)
            except CannotTell as error:
                first = error
            if isinstance(first, Reply) and first.status not in (401, 403):
                return first
        # A failure counts only if this repository makes that challenge too. It may have another, or none.
        reply = await self._web.request(name.registry, method, url)
        if (challenge := _challenge(reply)) is None:
            return reply
        if challenge.scheme == "basic" and login is None:
            return PullRefused("HTTP 401")
        if challenge != remembered or first is None:
            self._challenges[key] = challenge
            return await self._answer(challenge, name, login, method, url)
        if isinstance(first, CannotTell):
            raise first
        return first

    async def _answer(
        self, challenge: _Challenge, name: ImageName, login: Login | None, method: str, url: URL
    ) -> Reply | PullRefused:
        authorization = f"Basic {login.basic}" if login else None
        if challenge.scheme == "bearer":
            # The scope is ours, and never more than a pull.
            query = {"service": challenge.service, "scope": f"repository:{name.repository}:pull"}
            try:
                realm = URL(challenge.realm).update_query(query)
            except ValueError:
                raise nonsense(name.registry) from None
            if login and not is_own_token_service(url.host or "", realm.host or ""):
                cause = f"the registry {name.registry} wants its login sent to another host"
                raise CannotTell(cause, "Pull the image by hand")
            reply = await self._web.request(name.registry, "GET", realm, authorization)
            if refused := _refusal(reply):
                return refused
            if reply.status != 200:
                raise unexpected(name, reply)
            given = decode(reply.body, _Token) or _Token()
            if not re.fullmatch("[!-~]{1,16384}", token := given.token or given.access_token or ""):
                raise nonsense(name.registry)
            authorization = f"Bearer {token}"
        reply = await self._web.request(name.registry, method, url, authorization)
        return _refusal(reply) or reply


def is_own_token_service(registry: str, realm: str) -> bool:
    """Both are host names. GitLab's service is on the parent domain, and Docker Hub's is auth.docker.io."""
    parent = registry.partition(".")[2]
    has_parent = "." in parent and not parent[-1].isdigit()
    return realm == registry or (has_parent and realm in (parent, f"auth.{parent}"))


def unexpected(name: ImageName, reply: Reply) -> CannotTell:
    if reply.status == 429:
        return CannotTell(f"the registry {name.registry} is throttling requests", "Try again later")
    where = " after a redirect, which no login follows" if reply.is_redirected else ""
    cause = f"the registry {name.registry} answered HTTP {reply.status}{where}"
    return CannotTell(cause, "Try again, or pull the image by hand")


def _challenge(reply: Reply) -> _Challenge | None:
    if reply.status != 401 or reply.is_redirected:
        return None
    scheme, _, rest = reply.headers.get("WWW-Authenticate", "").partition(" ")
    given = {key.lower(): quoted or bare for key, quoted, bare in _PARAMETER.findall(rest)}
    challenge = _Challenge(scheme.lower(), given.get("realm", ""), given.get("service", ""))
    return challenge if challenge.scheme in ("basic", "bearer") else None


def _refusal(reply: Reply) -> PullRefused | None:
    """A bare 403 may be a firewall's, which would let the nodes through."""
    code = _code(reply, _DENIED)
    is_refusal = reply.status == 401 or (reply.status == 403 and code)
    return PullRefused(code or "HTTP 401") if is_refusal and not reply.is_redirected else None


def _code(reply: Reply, known: tuple[str, ...]) -> str | None:
    found = decode(reply.body, _Errors) if reply.status >= 400 else None
    return next((each.code for each in found.errors if each.code in known), None) if found else None
