"""AWS as the user of the command. The SDK is slow to load, so that waits until AWS is needed."""

import contextlib
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING

from trueup.preflight.images.answers import ImageGone, ImageManifest
from trueup.preflight.images.names import ImageName

if TYPE_CHECKING:
    from trueup.aws.accounts.callers import Callers
    from trueup.preflight.images.lookup import Ecr


@contextlib.asynccontextmanager
async def own_callers() -> AsyncIterator["Callers"]:
    from trueup.aws.accounts.callers import Callers
    from trueup.aws.client.sdk import Sdk
    from trueup.aws.settings import AwsSettings

    settings = AwsSettings()
    async with Sdk(settings.aws_timeout) as sdk:
        yield Callers(sdk, settings)


class LazyEcr(contextlib.AsyncExitStack):
    """An `Ecr` for the length of an `async with` block."""

    _ecr: "Ecr | None" = None

    async def find(self, name: ImageName) -> ImageManifest | ImageGone:
        return await (await self._open()).find(name)

    async def manifest(self, name: ImageName) -> bytes:
        return await (await self._open()).manifest(name)

    async def blob_url(self, name: ImageName, digest: str) -> str:
        return await (await self._open()).blob_url(name, digest)

    async def _open(self) -> "Ecr":
        if self._ecr is None:
            from trueup.aws.ecr import EcrImages

            self._ecr = EcrImages(await self.enter_async_context(own_callers()))
        return self._ecr
