"""Calls AWS as one identity in one region. Every call passes the budget, and every write the Lease check."""

import abc
import copy
from collections.abc import AsyncIterator, Callable
from typing import Any, Self

import aiohttp
from botocore import exceptions, xform_name
from prometheus_client import Counter

from trueup import ensure_leader
from trueup.aws.client.actions import iam_action, is_write
from trueup.aws.client.errors import AwsError, ErrorClass, aws_error, classify
from trueup.aws.client.rate_limit import Budget
from trueup.aws.client.sdk import Keys, Sdk
from trueup.aws.settings import AwsSettings
from trueup.ext import log

CALLS = Counter("trueup_aws_calls", "Calls to AWS, by error class.", ["service", "operation", "result"])

_NETWORK_ERRORS = (exceptions.ConnectionError, exceptions.HTTPClientError, aiohttp.ClientError, TimeoutError)
_SDK_ERRORS = (exceptions.ClientError, exceptions.BotoCoreError, *_NETWORK_ERRORS)


class Budgets(dict[tuple[str | None, str], Budget]):
    """By account and service. `share` is this replica's part of each."""

    def __init__(self, share: Callable[[], float] = lambda: 1.0) -> None:
        self.share = share


class Credentials(abc.ABC):
    """A source of keys, and what is known of the identity behind them."""

    def __init__(self, holder: str) -> None:
        self.holder = holder
        self.arn: str | None = None
        self.account_id: str | None = None

    @abc.abstractmethod
    async def keys(self) -> Keys: ...

    @abc.abstractmethod
    def forget(self) -> None:
        """AWS rejected the keys, so new ones are needed."""


class _OwnCredentials(Credentials):
    def __init__(self, sdk: Sdk) -> None:
        super().__init__("own")
        self._sdk = sdk
        self._last: Keys | None = None

    async def keys(self) -> Keys:
        if (keys := await self._sdk.own_keys()) is None:
            raise exceptions.NoCredentialsError
        if keys != self._last:  # New keys may be another account's.
            self._last, self.arn = keys, None
        return keys

    def forget(self) -> None:
        self._sdk.forget_own_keys()
        self.arn = None


class Caller:
    """It uses the operator's own credentials unless it is given others."""

    def __init__(
        self,
        sdk: Sdk,
        settings: AwsSettings,
        region: str | None = None,
        *,
        credentials: Credentials | None = None,
        budgets: Budgets | None = None,
    ) -> None:
        self._sdk, self._settings, self._region = sdk, settings, region
        self._credentials = credentials or _OwnCredentials(sdk)
        self._budgets = Budgets() if budgets is None else budgets
        self._rate: float = settings.aws_calls_per_second
        self._alarm: Callable[[], None] = lambda: None

    @property
    def region(self) -> str | None:
        return self._region or self._sdk.default_region

    @property
    def known_identity(self) -> str | None:
        """What `identity` last found."""
        return self._credentials.arn

    def in_region(self, region: str | None) -> Self:
        """The same identity and budgets in another region. None keeps this one."""
        other = copy.copy(self)
        other._region = region or self._region
        return other

    def with_rate(self, calls_per_second: float) -> Self:
        """The same caller, for a service that has a call budget of its own."""
        other = copy.copy(self)
        other._rate = calls_per_second
        return other

    def with_alarm(self, alarm: Callable[[], None]) -> Self:
        """The same caller, which also calls `alarm` whenever its credentials fail."""
        other = copy.copy(self)
        other._alarm = alarm
        return other

    async def identity(self, *, fresh: bool = False) -> str:
        """The ARN that AWS knows this caller by."""
        await self._keys("sts:GetCallerIdentity")
        if (arn := self._credentials.arn) is None or fresh:
            arn = str((await self.call("sts", "GetCallerIdentity"))["Arn"])
            self._credentials.arn, self._credentials.account_id = arn, arn.split(":")[4]
        return arn

    async def account_id(self) -> str:
        return (await self.identity()).split(":")[4]

    async def call(self, service: str, operation: str, /, **params: Any) -> dict[str, Any]:
        """One attempt. Parameters that are None are left out. Failures are AwsError."""
        budget = self._budget(service)
        keys = await self._keys(iam_action(service, operation))
        try:
            client = await self._sdk.client(self._credentials.holder, service, self.region, keys)
            await budget.spend()
            if is_write(operation):
                ensure_leader()
            given = {name: value for name, value in params.items() if value is not None}
            reply: dict[str, Any] = await getattr(client, xform_name(operation))(**given)
        except _SDK_ERRORS as error:
            failure = await self._translate(error, service, operation)
            CALLS.labels(service, operation, failure.reason).inc()
            raise failure from error
        budget.succeeded()
        CALLS.labels(service, operation, "ok").inc()
        if is_write(operation):
            log.info("AWS write", service=service, operation=operation, region=self.region)
        return reply

    async def model(self, service: str, operation: str) -> Any:
        """botocore's description of an operation. The client has it loaded already."""
        keys = await self._keys(iam_action(service, operation))
        try:
            client = await self._sdk.client(self._credentials.holder, service, self.region, keys)
        except _SDK_ERRORS as error:
            raise await self._translate(error, service, operation) from error
        return client.meta.service_model.operation_model(operation)

    async def find(
        self, service: str, operation: str, absent: str, /, **params: Any
    ) -> dict[str, Any] | None:
        """Like `call`, but None for the one error code that means "does not exist"."""
        try:
            return await self.call(service, operation, **params)
        except AwsError as error:
            if error.code == absent:
                return None
            raise

    async def pages(
        self, service: str, operation: str, token: str, /, **params: Any
    ) -> AsyncIterator[dict[str, Any]]:
        """Each page of a listing whose requests and replies call the position `token`."""
        while True:
            yield (page := await self.call(service, operation, **params))
            if not page.get(token):
                return
            params[token] = page[token]

    async def _keys(self, action: str) -> Keys:
        try:
            return await self._credentials.keys()
        except AwsError as error:
            if error.error_class is ErrorClass.CREDENTIALS:
                self._alarm()
            raise
        except (*_SDK_ERRORS, OSError, RuntimeError) as error:
            raise self._credentials_error(error, action) from error

    def _forget_keys(self) -> None:
        self._credentials.forget()
        self._alarm()

    def _budget(self, service: str) -> Budget:
        if (slot := (self._credentials.account_id, service)) not in self._budgets:
            self._budgets[slot] = Budget(self._rate, share=self._budgets.share)
        return self._budgets[slot]

    def _credentials_error(self, error: Exception, action: str) -> AwsError:
        """Getting keys can itself be a call to AWS, whose outage is no fault of the credentials."""
        error_class, code, detail = _describe(error)
        if error_class not in (ErrorClass.THROTTLED, ErrorClass.TRANSIENT):
            error_class = ErrorClass.CREDENTIALS
            self._forget_keys()
        return aws_error(error_class, code, detail, action=action)

    async def _translate(self, error: Exception, service: str, operation: str) -> AwsError:
        error_class, code, detail = _describe(error)
        identity = ""
        if error_class is ErrorClass.THROTTLED:
            self._budget(service).throttled()
        elif error_class is ErrorClass.CREDENTIALS:
            self._forget_keys()
        elif error_class is ErrorClass.DENIED:
            try:
                identity = await self.identity() if operation != "GetCallerIdentity" else "the operator"
            except AwsError:
                identity = "the operator's identity"
        return aws_error(error_class, code, detail, action=iam_action(service, operation), identity=identity)


def _describe(error: Exception) -> tuple[ErrorClass, str, str]:
    if isinstance(error, exceptions.ClientError):
        body = error.response.get("Error", {})
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 500)
        code = str(body.get("Code") or status)
        # A signature error quotes the signed request, session token included.
        detail = str(body.get("Message") or "no detail").partition("The Canonical String")[0].strip()
        return classify(code, status, detail), code, detail
    name = type(error).__name__
    if isinstance(error, _NETWORK_ERRORS):
        return ErrorClass.TRANSIENT, name, str(error) or "no answer"
    if isinstance(error, exceptions.ParamValidationError):
        # The SDK quotes the values, which may be secret.
        lines = (line.partition(", value:")[0] for line in str(error).splitlines()[1:])
        return ErrorClass.INVALID, name, "; ".join(lines)
    if isinstance(error, exceptions.NoRegionError):
        return ErrorClass.CREDENTIALS, name, "no region is set; set AWS_REGION"
    return ErrorClass.CREDENTIALS, name, str(error)
