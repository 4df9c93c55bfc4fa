"""Asks ECR about images for the preflight checks, as trueup's own identity."""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

from botocore.loaders import Loader

from trueup.aws.accounts.callers import Callers
from trueup.aws.client.actions import Permissions
from trueup.aws.client.errors import AwsError, ErrorClass
from trueup.preflight.findings import CannotTell
from trueup.preflight.images.answers import MEDIA_TYPES, ImageGone, ImageManifest, read_manifest
from trueup.preflight.images.names import ImageName
from trueup.preflight.images.turns import RegistryUnreachable

_RULES = "DescribePullThroughCacheRules"
PERMISSIONS = Permissions(
    {"ecr": ("DescribeImages", "BatchGetImage", "GetDownloadUrlForLayer", _RULES)},
    resource="arn:*:ecr:{region}:{account}:repository/*",
    anywhere=(f"ecr:{_RULES}",),
)
ACTIONS = tuple(sorted(PERMISSIONS.called()))
_ABSENT = ("ImageNotFoundException", "RepositoryNotFoundException")


class EcrImages:
    def __init__(self, callers: Callers) -> None:
        self._callers = callers

    async def find(self, name: ImageName) -> ImageManifest | ImageGone:
        # DescribeImages comes first: BatchGetImage counts as a pull, and fills a pull-through cache.
        with _explained(name, "DescribeImages"):
            try:
                found = await self._describe(name)
            except AwsError as error:
                if error.error_class is not ErrorClass.DENIED:
                    raise
                found = None
        if found is None:  # Another account's repository often allows only what a pull needs.
            body = await self._get(name)
            found = body if isinstance(body, ImageGone) else read_manifest(name, body)
        if isinstance(found, ImageGone) and await self._is_cache(name):
            cause = f"the image {name} is not in its pull-through cache, which may fetch it again"
            raise CannotTell(cause, "Pull it once, to learn whether the upstream registry still has it")
        return found

    async def manifest(self, name: ImageName) -> bytes:
        if isinstance(body := await self._get(name), ImageGone):
            raise CannotTell(f"ECR lists the image {name}, but does not give it", "Try again")
        return body

    async def blob_url(self, name: ImageName, digest: str) -> str:
        with _explained(name, operation := "GetDownloadUrlForLayer"):
            reply = await self._call(name, operation, repositoryName=name.repository, layerDigest=digest)
        return str(reply["downloadUrl"])

    async def _describe(self, name: ImageName) -> ImageManifest | ImageGone:
        try:
            reply = await self._call(name, "DescribeImages", **_image(name))
        except AwsError as error:
            if error.code not in _ABSENT:
                raise
            try:  # An archived image may show only to those who ask for one.
                reply = await self._call(
                    name, "DescribeImages", **_image(name), filter={"imageStatus": "ANY"}
                )
            except AwsError:
                return ImageGone(error.code)
        if not reply.get("imageDetails"):
            return ImageGone(_ABSENT[0])
        image = reply["imageDetails"][0]
        status = image.get("imageStatus", "ACTIVE")
        return (
            ImageManifest(image["imageDigest"]) if status == "ACTIVE" else ImageGone(status, is_archived=True)
        )

    async def _get(self, name: ImageName) -> bytes | ImageGone:
        with _explained(name, operation := "BatchGetImage"):
            try:
                reply = await self._call(name, operation, **_image(name), acceptedMediaTypes=MEDIA_TYPES)
            except AwsError as error:
                if error.code not in _ABSENT:
                    raise
                return ImageGone(error.code)
        if reply.get("images"):
            return str(reply["images"][0]["imageManifest"]).encode()
        code = next((each.get("failureCode") for each in reply.get("failures", ())), "no reason")
        if code != "ImageNotFound":
            raise CannotTell(f"ECR does not give the image {name} ({code})", "Pull the image by hand")
        return ImageGone(code)

    async def _is_cache(self, name: ImageName) -> bool:
        token = None
        with _explained(
            name, _RULES, f"the image {name} is not in ECR, but that may be a pull-through cache: "
        ):
            while True:
                page = await self._call(name, _RULES, nextToken=token)
                prefixes = (rule["ecrRepositoryPrefix"] for rule in page.get("pullThroughCacheRules", ()))
                if any(
                    each == "ROOT" or name.repository.startswith(f"{each.rstrip('/')}/") for each in prefixes
                ):
                    return True
                if not (token := page.get("nextToken")):
                    return False

    async def _call(self, name: ImageName, operation: str, **params: Any) -> dict[str, Any]:
        account, region = name.in_ecr or ("", "")
        # Each region costs a client, so a tenant must not be able to make them up.
        if region not in _regions():
            raise CannotTell(
                f"{region} is no AWS region that trueup knows", "Correct the name, or update trueup"
            )
        return await self._callers.own.in_region(region).call("ecr", operation, registryId=account, **params)


@functools.cache
def _regions() -> frozenset[str]:
    partitions = Loader().load_data("partitions")["partitions"]
    return frozenset(region for partition in partitions for region in partition["regions"])


def _image(name: ImageName) -> dict[str, Any]:
    key = "imageDigest" if name.is_pinned else "imageTag"
    return {"repositoryName": name.repository, "imageIds": [{key: name.reference}]}


@contextlib.contextmanager
def _explained(name: ImageName, operation: str, lead: str = "") -> Iterator[None]:
    """Tenants read findings, so AWS's own words, which name the operator's role, are left out."""
    try:
        yield
    except AwsError as error:
        if error.error_class is ErrorClass.CREDENTIALS:
            fix = f"Give trueup AWS credentials that allow {', '.join(ACTIONS)}"
            raise RegistryUnreachable(
                f"ECR cannot be asked without valid AWS credentials ({error.code})", fix
            ) from None
        if error.error_class is ErrorClass.DENIED:
            fix = f"Allow ecr:{operation} there. trueup iam-policy --controllers preflight prints the policy"
            raise CannotTell(f"{lead}ecr:{operation} is denied on {name.registry}", fix) from None
        failure = RegistryUnreachable if error.error_class is ErrorClass.TRANSIENT else CannotTell
        raise failure(
            f"ecr:{operation} failed ({error.code})", f"Try again when ecr:{operation} works"
        ) from None
