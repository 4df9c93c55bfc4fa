"""Answers an AdmissionReview with an author's validating or mutating function."""

import asyncio
import base64
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeAlias, TypeVar

import msgspec

from trueup.errors import TrueupError
from trueup.kube.client.client import Client
from trueup.kube.model.decoding import Unreadable, decode_object
from trueup.kube.model.objects import Model, R
from trueup.kube.schema.zero_values import with_zero_values
from trueup.runtime.controllers.deselected import MARK_PREFIX
from trueup.runtime.controllers.threads import call_in_thread, is_plain_def
from trueup.runtime.definitions import Right
from trueup.runtime.process.services import Setup
from trueup.runtime.telemetry.logs import describe, log
from trueup.runtime.webhooks.patches import Mutation

T = TypeVar("T")
Operation = Literal["CREATE", "UPDATE", "DELETE"]
FailurePolicy = Literal["Fail", "Ignore"]

TIMEOUT_SECONDS = 10
# The API server changes these with every write.
_BOOKKEEPING = ("finalizers", "managedFields", "resourceVersion")


class Refused(TrueupError):
    """Raised by a webhook. The request fails, and its sender is shown the message."""


@dataclass(kw_only=True)
class AdmissionContext(Generic[R]):
    """The request that a validating or mutating function is asked about."""

    operation: Operation
    # The stored object. It is None on a create, and if it does not fit the type.
    old: R | None
    user: str
    groups: Sequence[str]
    dry_run: bool
    _setup: Setup
    warnings: list[str] = field(default_factory=list)

    @property
    def client(self) -> Client:
        """Live reads. It refuses to write, because the request may yet fail."""
        return self._setup.client

    def use(self, kind: type[T]) -> T:
        """The service or the settings of this type that the operator was given."""
        return self._setup.use(kind)

    def warn(self, message: str) -> None:
        """kubectl shows it, whether or not the request goes through."""
        self.warnings.append(message)


Admit: TypeAlias = Callable[[R, AdmissionContext[R]], Awaitable[None] | None]


@dataclass(frozen=True, kw_only=True)
class AdmissionWebhook(Generic[R]):
    name: str
    mutates: bool
    kind: type[R]
    function: Admit[R]
    operations: Sequence[Operation]
    labels: str
    failure_policy: FailurePolicy
    system_namespaces: bool
    rights: Sequence[Right]

    @property
    def path(self) -> str:
        return f"/{'mutate' if self.mutates else 'validate'}/{self.name}"


class _UserInfo(Model):
    username: str = ""
    groups: list[str] = msgspec.field(default_factory=list)


class AdmissionRequest(Model):
    uid: str
    operation: Operation
    user_info: _UserInfo = msgspec.field(default_factory=_UserInfo)
    dry_run: bool = False
    object: dict[str, Any] | None = None
    old_object: dict[str, Any] | None = None


@dataclass(frozen=True)
class Admission:
    result: Literal["admitted", "refused", "failed"] = "admitted"
    # Why the request does not go through. A failure has none if the webhook's policy is Ignore.
    refusal: str | None = None
    warnings: Sequence[str] = ()
    patch: Sequence[dict[str, Any]] = ()

    def as_response(self, uid: str) -> dict[str, Any]:
        response: dict[str, Any] = {"uid": uid, "allowed": self.refusal is None, "warnings": self.warnings}
        if self.refusal is not None:
            response["status"] = {"code": 500 if self.result == "failed" else 400, "message": self.refusal}
        elif self.patch:
            patch = base64.b64encode(msgspec.json.encode(self.patch)).decode()
            response |= {"patchType": "JSONPatch", "patch": patch}
        return response


async def review(webhook: AdmissionWebhook[Any], request: AdmissionRequest, setup: Setup) -> Admission:
    """Like `admit`, but a function that fails or hangs is left to the failure policy."""
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS - 1):
            return await admit(webhook, request, setup)
    except Exception as error:
        cause = type(error).__name__ if webhook.kind.api.qualified == "secrets" else describe(error)
        log.error("a webhook failed", webhook=webhook.name, error=cause)
        # Whoever sent the request may not be allowed to see what the error quotes.
        return _by_policy(webhook, "failed", f"{webhook.name} failed. The operator's log has the cause")


async def admit(webhook: AdmissionWebhook[R], request: AdmissionRequest, setup: Setup) -> Admission:
    sent, stored = request.object or request.old_object or {}, request.old_object
    if request.operation == "UPDATE" and stored and _content(sent) == _content(stored):
        # An object that an earlier rule allowed must still be able to lose its finalizers, and be migrated.
        return Admission()
    # A mutation runs before the schema is checked, and may be what supplies a required field.
    obj = _decode(webhook.kind, with_zero_values(webhook.kind, sent) if webhook.mutates else sent)
    if isinstance(obj, Unreadable):
        return _by_policy(webhook, "refused", f"{webhook.name} cannot read the object: {obj.problem}")
    old = _decode(webhook.kind, stored) if stored else None
    ctx = AdmissionContext(
        operation=request.operation,
        old=None if isinstance(old, Unreadable) else old,
        user=request.user_info.username,
        groups=request.user_info.groups,
        dry_run=request.dry_run,
        _setup=setup,
    )
    if isinstance(old, Unreadable):  # Refusing would make it impossible to repair.
        ctx.warn(f"{webhook.name} cannot read the stored object, so it did not compare the two")
    mutation = Mutation(obj, sent) if webhook.mutates else None
    try:
        returned = await _call(webhook.function, obj, ctx)
    except Refused as refusal:
        return Admission("refused", str(refusal), ctx.warnings)
    if returned is not None:  # `return False` must not admit, and a returned copy would be lost.
        raise TypeError("a webhook returns nothing: it changes the object in place, or raises Refused")
    return Admission(warnings=ctx.warnings, patch=mutation.patch() if mutation else ())


async def _call(function: Callable[..., Any], obj: R, ctx: AdmissionContext[R]) -> object:
    if is_plain_def(function):
        return await call_in_thread(function, obj, ctx)
    result = function(obj, ctx)
    return await result if isinstance(result, Awaitable) else result


def _decode(kind: type[R], manifest: dict[str, Any]) -> R | Unreadable:
    return decode_object(kind, msgspec.json.encode(manifest))


def _content(manifest: dict[str, Any]) -> dict[str, Any]:
    meta = manifest.get("metadata", {})
    annotations = {k: v for k, v in meta.get("annotations", {}).items() if not k.startswith(MARK_PREFIX)}
    return manifest | {"metadata": meta | dict.fromkeys(_BOOKKEEPING) | {"annotations": annotations}}


def _by_policy(webhook: AdmissionWebhook[Any], result: Literal["refused", "failed"], cause: str) -> Admission:
    if webhook.failure_policy == "Ignore":
        return Admission("failed", warnings=[cause])
    return Admission(result, cause)
