"""ConfigMaps and Secrets. Decoding replaces their values with digests, so no check can show one."""

import hashlib
import secrets
from typing import Any

from msgspec import field

from trueup import Metadata, Model, Resource
from trueup.ext import epoch_seconds

_SALT = secrets.token_bytes(16)
_DATA = ("f:data", "f:binaryData", "f:stringData")
_LOGIN_KEYS = {"kubernetes.io/dockerconfigjson": ".dockerconfigjson", "kubernetes.io/dockercfg": ".dockercfg"}


class ManagedFieldsEntry(Model):
    """The last write of one field manager, with all the fields that it owns."""

    time: str | None = None
    fields_v1: dict[str, Any] = field(default_factory=dict)

    def owns(self, key: str) -> bool:
        return any(f"f:{key}" in self.fields_v1.get(part, ()) for part in _DATA)


class WrittenMetadata(Metadata):
    managed_fields: tuple[ManagedFieldsEntry, ...] = ()


class Configuration(Resource):
    metadata: WrittenMetadata
    data: dict[str, str] = field(default_factory=dict)
    binary_data: dict[str, str] = field(default_factory=dict)
    immutable: bool = False

    def __post_init__(self) -> None:
        self.metadata.annotations = {}  # kubectl keeps a copy of the values there.
        self.data, self.binary_data = (
            {key: hashlib.blake2b(text.encode(), digest_size=8, key=_SALT).hexdigest() for key, text in items}
            for items in (self.data.items(), self.binary_data.items())
        )

    @property
    def digests(self) -> dict[str, str]:
        return self.data | self.binary_data

    def written_at(self, key: str) -> float:
        """The latest that this key's value can date from. A second owner wrote the same value again."""
        times = (write.time for write in self.metadata.managed_fields if write.time and write.owns(key))
        return epoch_seconds(min(times, default=self.metadata.creation_timestamp or ""))


class ConfigMap(Configuration, group="", version="v1", foreign=True): ...


class Secret(Configuration, group="", version="v1", foreign=True):
    type: str = ""
    # The one value that is kept: a pull secret's Docker configuration, in base64.
    logins: str = ""

    def __post_init__(self) -> None:
        self.logins = self.data.get(_LOGIN_KEYS.get(self.type, ""), "")
        super().__post_init__()

    def __repr__(self) -> str:
        return f"Secret({self.key})"
