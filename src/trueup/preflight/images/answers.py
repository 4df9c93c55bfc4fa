"""What a registry can say about an image, and how its documents are read. Pure."""

import hashlib
import re
from dataclasses import dataclass
from typing import TypeVar

import msgspec

from trueup.preflight.findings import CannotTell
from trueup.preflight.images.names import DIGEST, ImageName

T = TypeVar("T")

MEDIA_TYPES = (
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.docker.distribution.manifest.v2+json",
)
ANY_PLATFORM = "any"
_ALIASES = {"x86_64": "amd64", "x86-64": "amd64", "aarch64": "arm64", "i386": "386", "armhf": "arm"}
# containerd falls back to these.
_ALSO_RUNS = {"amd64": "386", "arm64": "arm"}


@dataclass(frozen=True, slots=True)
class ImageManifest:
    """With only a digest, the image exists and its manifest has not been read."""

    digest: str
    # Of an index.
    children: frozenset[str] = frozenset()
    platforms: frozenset[str] | None = None
    # Of a plain manifest: the blob that names its platform.
    config: str = ""

    @property
    def is_read(self) -> bool:
        return self.platforms is not None or bool(self.config)


@dataclass(frozen=True, slots=True)
class ImageGone:
    code: str
    is_archived: bool = False


@dataclass(frozen=True, slots=True)
class PullRefused:
    code: str


class _Platform(msgspec.Struct):
    os: str = ""
    architecture: str = ""

    def __str__(self) -> str:
        text = f"{self.os}/{_ALIASES.get(self.architecture.lower(), self.architecture)}".lower()
        return text if re.fullmatch("[a-z0-9]{1,16}/[a-z0-9]{1,16}", text) else ANY_PLATFORM


class _Descriptor(msgspec.Struct):
    digest: str
    platform: _Platform | None = None


class _Document(msgspec.Struct, rename="camel"):
    schema_version: int
    manifests: list[_Descriptor] | None = None
    config: _Descriptor | None = None


def nonsense(registry: str) -> CannotTell:
    cause = f"the registry {registry} gave a reply that makes no sense"
    return CannotTell(cause, "Check that this is a registry, and that no proxy answers in its place")


def decode(body: bytes, kind: type[T]) -> T | None:
    """The decoder's error is dropped, because it may quote the reply."""
    try:
        return msgspec.json.decode(body, type=kind)
    except (msgspec.DecodeError, ValueError, RecursionError):
        return None


def read_manifest(name: ImageName, body: bytes) -> ImageManifest:
    document, digest = decode(body, _Document), _digest(body, name.reference if name.is_pinned else "sha256")
    if document and document.schema_version == 2 and (digest == name.reference or not name.is_pinned):
        if entries := document.manifests:
            platforms = frozenset(str(each.platform or ANY_PLATFORM) for each in entries)
            return ImageManifest(digest, frozenset(each.digest for each in entries), platforms)
        if document.config and DIGEST.fullmatch(document.config.digest):
            return ImageManifest(digest, config=document.config.digest)
    raise nonsense(name.registry)


def read_platform(name: ImageName, digest: str, body: bytes) -> frozenset[str]:
    if _digest(body, digest) != digest or (platform := decode(body, _Platform)) is None:
        raise nonsense(name.registry)
    return frozenset([str(platform)])


def runs_on(platforms: frozenset[str], node: str) -> bool:
    system, _, architecture = node.partition("/")
    return not platforms.isdisjoint((ANY_PLATFORM, node, f"{system}/{_ALSO_RUNS.get(architecture)}"))


def _digest(body: bytes, like: str) -> str:
    algorithm = like.partition(":")[0]
    return f"{algorithm}:{hashlib.new(algorithm, body).hexdigest()}"
