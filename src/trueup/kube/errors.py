"""What can go wrong between trueup and the API server, as types that callers can catch."""

import contextlib
import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, TypeVar

from trueup.errors import UnavailableError

T = TypeVar("T")
_RETRIES = 4


class KubeError(UnavailableError):
    """A request to Kubernetes did not succeed."""


class Unreachable(KubeError):
    """No whole answer came: a connection, TLS or time-out failure. A write may still have been made."""


class ApiError(KubeError):
    """The API server answered with a failure."""

    def __init__(
        self,
        status: int,
        reason: str = "",
        message: str = "",
        retry_after: float | None = None,
        causes: Sequence[str] = (),
    ) -> None:
        super().__init__(status, reason, message)
        self.status = status
        self.reason = reason
        self.message = message
        self.retry_after = retry_after
        self.causes = list(causes)

    def __str__(self) -> str:
        answer = f"Kubernetes answered {self.status} {self.reason}".rstrip()
        return answer if self.message in ("", self.reason) else f"{answer}: {self.message}"


class Unauthorized(ApiError):
    """401: the credentials are missing, wrong or expired."""

    def __str__(self) -> str:
        return f"{super().__str__()}; the credentials are missing, expired or for another cluster"


class Forbidden(ApiError):
    """403: RBAC or admission refused it."""


class NotFound(ApiError):
    """404: no such object, or no such kind."""


class Conflict(ApiError):
    """409: the object changed since it was read."""


class AlreadyExists(Conflict):
    """409 on a create."""


class Gone(ApiError):
    """410: the resource version or continue token is too old; list again."""


class Invalid(ApiError):
    """400 or 422: sending the same again will not help."""


class TooManyRequests(ApiError):
    """429, still, after the transport's own retries."""


class ServerError(ApiError):
    """5xx."""


_BY_STATUS: dict[int, type[ApiError]] = {
    400: Invalid,
    401: Unauthorized,
    403: Forbidden,
    404: NotFound,
    409: Conflict,
    410: Gone,
    422: Invalid,
    429: TooManyRequests,
}


def error_from_status(status: Mapping[str, Any]) -> ApiError:
    """The error that a `Status` object describes, such as the object of a watch's ERROR event."""
    code = status["code"] if isinstance(status.get("code"), int) else 500
    reason = str(status.get("reason") or "")
    details = status["details"] if isinstance(status.get("details"), dict) else {}
    listed = details["causes"] if isinstance(details.get("causes"), list) else []
    causes = [str(cause["reason"]) for cause in listed if isinstance(cause, dict) and "reason" in cause]
    kind = _BY_STATUS.get(code, ServerError if code >= 500 else ApiError)
    if kind is Conflict and reason == "AlreadyExists":
        kind = AlreadyExists
    message = str(status.get("message") or "")
    return kind(code, reason, message, _seconds(details.get("retryAfterSeconds")), causes)


def error_from_response(code: int, body: bytes, retry_after: str | None) -> ApiError:
    """The error for an HTTP reply. Load balancers, and the server when it sheds load, send no `Status`."""
    try:
        status = json.loads(body)
    except (ValueError, RecursionError):
        status = None
    if not isinstance(status, dict) or status.get("kind") != "Status":
        status = {"message": " ".join(body[:300].decode(errors="replace").split())}
    error = error_from_status({**status, "code": code})
    if (seconds := _seconds(retry_after)) is not None:
        error.retry_after = seconds
    return error


def _seconds(value: object) -> float | None:
    return float(str(value)) if str(value).isdecimal() else None


async def retry_on_conflict(attempt: Callable[[], Awaitable[T]]) -> T:
    """For a command, which has no queue to come back through. Each attempt must read the object anew."""
    for _ in range(_RETRIES):
        with contextlib.suppress(Conflict):
            return await attempt()
    return await attempt()
