"""Tells whether a secret value has changed, without showing what it is."""

import asyncio
import hmac
from secrets import token_bytes

from trueup import OPERATOR_NAMESPACE, Context, Metadata, PermanentError, Resource, Right, Secret

KEY_SECRET = "trueup-password-key"
RIGHTS = (
    Right(Secret, ["get"]),
    Right(Secret, ["get"], namespace=OPERATOR_NAMESPACE, names=[KEY_SECRET]),
    Right(Secret, ["create"], namespace=OPERATOR_NAMESPACE),
)


class _KeyLock(asyncio.Lock):
    """One for each controller."""


async def read_key(ctx: Context, namespace: str, name: str, key: str, what: str) -> tuple[Secret, str]:
    """The Secret, in which the key has a value, and what a message calls that key."""
    place = f"the key {key} of the Secret {namespace}/{name}"
    secret = await ctx.client.get(Secret, name, namespace)
    if secret is None or not secret.data.get(key):
        raise PermanentError(f"{place} is missing or empty. Put {what} there", reason="SecretMissing")
    return secret, place


async def record_of(value: str, obj: Resource, ctx: Context) -> str:
    """For the status. Without the operator's key, it allows no guess and no comparison between objects."""
    key = await _key(ctx)
    key_id, mark = (hmac.digest(key, text.encode(), "sha256").hex() for text in ("", f"{obj.key}\n{value}"))
    return f"hmac:{key_id[:8]}:{mark[:32]}"


def has_same_key(one: str, other: str) -> bool:
    """Two records under different keys prove nothing."""
    return one.rpartition(":")[0] == other.rpartition(":")[0]


async def _key(ctx: Context) -> bytes:
    meta = Metadata(name=KEY_SECRET, namespace=ctx.operator_namespace)
    async with ctx.memory(_KeyLock):  # Several passes may find it missing at once.
        secret = await ctx.client.get(Secret, meta.name, meta.namespace) or await ctx.client.create(
            Secret(metadata=meta, data={"key": token_bytes(32)})
        )
    if len(key := secret.data.get("key", b"")) < 32:
        raise PermanentError(
            f"the Secret {secret.key} has no key of 32 bytes. Delete it, and trueup makes a new one",
            reason="InvalidPasswordKey",
        )
    return key
