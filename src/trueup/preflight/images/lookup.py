"""What the registries say, asked once for each image and login."""

import functools
from collections.abc import Awaitable, Callable
from typing import Protocol, Self, TypeVar

from yarl import URL

from trueup.preflight.findings import CannotTell, Finding
from trueup.preflight.images.answers import (
    ImageGone,
    ImageManifest,
    PullRefused,
    read_manifest,
    read_platform,
)
from trueup.preflight.images.logins import Login
from trueup.preflight.images.names import ImageName
from trueup.preflight.images.oci import Oci, unexpected
from trueup.preflight.images.turns import Turns
from trueup.preflight.images.web import Web
from trueup.preflight.memo import Memo

T = TypeVar("T")
# A Finding is an unknown one.
Answer = ImageManifest | ImageGone | PullRefused | Finding


class Ecr(Protocol):
    """Failures are CannotTell, and RegistryUnreachable if the region's other images would fail too."""

    async def find(self, name: ImageName) -> ImageManifest | ImageGone: ...

    async def manifest(self, name: ImageName) -> bytes:
        """ECR counts it as a pull."""

    async def blob_url(self, name: ImageName, digest: str) -> str: ...


class Images:
    """Answers are kept until `refresh`. `timeout` limits each request."""

    def __init__(self, *, timeout: float = 10, ecr: Ecr | None = None) -> None:
        self._turns, self._ecr = Turns(timeout), ecr
        self._web = Web(self._turns)
        self._oci = Oci(self._web)
        self._answers = Memo[tuple[ImageName, Login | None], Answer]()
        self._unfit: set[tuple[ImageName, Login | None]] = set()
        # These two are by digest, so only their failures can change.
        self._manifests = Memo[ImageName, ImageManifest | Finding]()
        self._platforms = Memo[tuple[ImageName, Login | None], frozenset[str] | Finding]()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for memo in (self._answers, self._manifests, self._platforms):
            memo.close()
        await self._web.aclose()

    async def refresh(self, *, only_failures: bool = False) -> None:
        """Asks again. Until it returns, the old answers are given."""
        self._turns.forget_failures()
        unfit, self._unfit = self._unfit, set()
        await self._answers.refresh(
            lambda key, answer: not only_failures or not isinstance(answer, ImageManifest) or key in unfit
        )
        for memo in (self._manifests, self._platforms):
            await memo.refresh(lambda _, answer: isinstance(answer, Finding))

    def count_as_failure(self, name: ImageName, login: Login | None) -> None:
        """For an image that was found but does not fit, so that the next `refresh` sees a repair."""
        self._unfit.add((name, login))

    def forget_unasked(self) -> None:
        """Drops the images and logins that no check has asked about since the last call."""
        for memo in (self._answers, self._manifests, self._platforms, self._oci):
            memo.forget_unasked()

    async def find(self, name: ImageName, login: Login | None) -> Answer:
        known: ImageManifest | None = None

        async def fetch() -> Answer:
            nonlocal known
            if name.in_ecr:
                return await self._ask_ecr(name, lambda ecr: ecr.find(name))
            answer = await self._oci.find(name, login, known)
            known = answer if isinstance(answer, ImageManifest) else None
            return answer

        return await self._answers.get((name, login), functools.partial(_or_finding, fetch))

    async def read(self, name: ImageName, found: ImageManifest) -> ImageManifest:
        """ECR tells of an image without giving its manifest."""
        pinned = name._replace(reference=found.digest)

        async def fetch() -> ImageManifest:
            return read_manifest(pinned, await self._ask_ecr(pinned, lambda ecr: ecr.manifest(pinned)))

        if found.is_read:
            return found
        return _or_raise(await self._manifests.get(pinned, functools.partial(_or_finding, fetch)))

    async def platforms(self, name: ImageName, login: Login | None, found: ImageManifest) -> frozenset[str]:
        manifest = await self.read(name, found)

        async def fetch() -> frozenset[str]:
            return read_platform(name, manifest.config, await self._blob(name, login, manifest.config))

        if manifest.platforms is not None:
            return manifest.platforms
        key = name._replace(reference=manifest.config), login
        return _or_raise(await self._platforms.get(key, functools.partial(_or_finding, fetch)))

    async def _blob(self, name: ImageName, login: Login | None, digest: str) -> bytes:
        if not name.in_ecr:
            return await self._oci.blob(name, login, digest)
        url = await self._ask_ecr(name, lambda ecr: ecr.blob_url(name, digest))
        reply = await self._web.request(name.registry, "GET", URL(url, encoded=True))
        if reply.status != 200:
            raise unexpected(name, reply)
        return reply.body

    async def _ask_ecr(self, name: ImageName, ask: Callable[[Ecr], Awaitable[T]]) -> T:
        if self._ecr is None or name.in_ecr is None:
            raise CannotTell("ECR is not asked without access to AWS", "Give trueup AWS credentials")
        label = f"ECR in {name.in_ecr[1]}"
        return await self._turns.take(label, label, functools.partial(ask, self._ecr))


async def _or_finding(fetch: Callable[[], Awaitable[T]]) -> T | Finding:
    """An error that is kept would hold on to the frames of everyone whom it is raised to."""
    try:
        return await fetch()
    except CannotTell as error:
        return error.finding


def _or_raise(answer: T | Finding) -> T:
    if isinstance(answer, Finding):
        raise CannotTell(answer.cause, answer.fix)
    return answer
