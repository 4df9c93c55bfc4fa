"""Reads a database's password, and tells whether it has changed without showing what it is."""

from dataclasses import dataclass, field
from typing import Literal

from trueup import Context, PermanentError
from trueup.aws.rds.spec import DBInstance, SecretKey
from trueup.aws.secrets import has_same_key, read_key

# The record of a database whose password did not come from a Secret.
NO_SECRET = "none"


@dataclass(frozen=True)
class Password:
    text: str = field(repr=False)
    # The Secret and its version, which is what release 0.1.0 recorded.
    version: str


async def read_password(obj: DBInstance, reference: SecretKey, ctx: Context) -> Password:
    secret, place = await read_key(ctx, obj.metadata.namespace, reference.name, reference.key, "the password")
    value = secret.data[reference.key]
    if not (value.isascii() and value.decode().isprintable()):
        raise PermanentError(f"{place} must be printable ASCII. Look for a final newline", reason="Invalid")
    meta = secret.metadata
    return Password(value.decode(), f"{meta.name}/{reference.key}@{meta.uid}/{meta.resource_version}")


def compare(recorded: str | None, record: str, password: Password) -> Literal["same", "changed", "unknown"]:
    """With no record the instance was adopted. One under another key, or from 0.1.0, may prove nothing."""
    if recorded is None or recorded in (record, password.version):
        return "same"
    return "changed" if has_same_key(recorded, record) or recorded == NO_SECRET else "unknown"
