"""Hands out a Caller for each Account, and keeps the keys of assumed roles fresh."""

import asyncio
from collections.abc import Callable

from trueup import PermanentError, TemporaryError
from trueup.aws.accounts.spec import AccountSpec
from trueup.aws.client.caller import Budgets, Caller, Credentials
from trueup.aws.client.errors import AwsError, ErrorClass
from trueup.aws.client.sdk import Keys, Sdk
from trueup.aws.settings import ROLE_SESSION_SECONDS, AwsSettings
from trueup.ext import Backoff


class _RoleError(AwsError, PermanentError):
    """Not a denial to those who catch it: it says nothing about the resource that they asked for."""

    error_class = ErrorClass.CREDENTIALS
    reason = "RoleNotAssumed"
    exit_status = TemporaryError.exit_status

    def __init__(self, role_arn: str, refusal: AwsError) -> None:
        self.code, self.detail = refusal.code, refusal.detail
        super().__init__(
            f"cannot assume {role_arn} ({self.code}: {self.detail.rstrip('.')}). Check the role's trust "
            "policy, the Account's externalID, and that the operator is allowed sts:AssumeRole. With Pod "
            "Identity, both policies must also allow sts:TagSession"
        )


class _AssumedRole(Credentials):
    """All who use a role share one AssumeRole: its keys, or its failure until the back-off ends."""

    def __init__(self, own: Caller, settings: AwsSettings, role_arn: str, external_id: str | None) -> None:
        super().__init__(f"{role_arn} {external_id or ''}")
        self.account_id = role_arn.split(":")[4]
        self._own, self._settings = own, settings
        self._role_arn, self._external_id = role_arn, external_id
        self._lock = asyncio.Lock()
        self._latest: Keys | AwsError | None = None
        self._assumed_at = self._ask_at = self._expires_at = 0.0
        self._backoff = Backoff(settings.role_retry_first, settings.role_retry_longest)

    async def keys(self) -> Keys:
        async with self._lock:
            if self._latest is None or _now() >= self._ask_at:
                self._latest = await self._renew()
            if isinstance(self._latest, AwsError):
                raise self._latest.with_traceback(None)
            return self._latest

    def forget(self) -> None:
        # Not at once, or a service that rejects every key would cause one AssumeRole for each object.
        if not self._backoff.failures:
            self._ask_at = min(self._ask_at, self._assumed_at + self._settings.role_retry_first)

    async def _renew(self) -> Keys | AwsError:
        asked_at = _now()
        try:
            reply = await self._own.call(
                "sts",
                "AssumeRole",
                RoleArn=self._role_arn,
                RoleSessionName="trueup",
                ExternalId=self._external_id,
                DurationSeconds=ROLE_SESSION_SECONDS,
            )
        except AwsError as error:
            return self._back_off(error)
        self._backoff.reset()
        self._assumed_at = asked_at
        self._ask_at = asked_at + self._settings.role_renewal
        self._expires_at = asked_at + ROLE_SESSION_SECONDS
        given = reply["Credentials"]
        return Keys(given["AccessKeyId"], given["SecretAccessKey"], given["SessionToken"])

    def _back_off(self, error: AwsError) -> Keys | AwsError:
        self._ask_at = _now() + self._backoff.failed()
        if isinstance(error, TemporaryError):
            # Keys that are still valid outlast an outage of STS.
            still_valid = self._ask_at + self._settings.aws_timeout < self._expires_at
            return self._latest if isinstance(self._latest, Keys) and still_valid else error
        own_fault = error.error_class is ErrorClass.CREDENTIALS
        return error if own_fault else _RoleError(self._role_arn, error)


def _now() -> float:
    return asyncio.get_running_loop().time()


class Callers:
    """Every identity that this process calls AWS as. It needs neither Kubernetes nor an object."""

    def __init__(self, sdk: Sdk, settings: AwsSettings, share: Callable[[], float] = lambda: 1.0) -> None:
        self._sdk, self._settings = sdk, settings
        self._budgets = Budgets(share)
        self._roles: dict[tuple[str, str | None], _AssumedRole] = {}
        self.own = Caller(sdk, settings, budgets=self._budgets)

    def of(self, account: AccountSpec) -> Caller:
        """Calls as the Account's role, in its region. The role is assumed at the first call."""
        slot = account.role_arn, account.external_id
        if slot not in self._roles:
            self._roles[slot] = _AssumedRole(self.own, self._settings, *slot)
        return Caller(
            self._sdk, self._settings, account.region, credentials=self._roles[slot], budgets=self._budgets
        )

    def published_settings(self) -> dict[str, str | None]:
        return {"aws_region": self.own.region, "aws_identity": self.own.known_identity}

    async def is_home(self, aws: Caller) -> bool:
        """Whether it calls the operator's own account and region, where --cluster-name is."""
        return aws.region == self.own.region and await aws.account_id() == await self.own.account_id()
