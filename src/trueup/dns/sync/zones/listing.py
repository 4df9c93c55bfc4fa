"""Lists each account's zones, at start and at each resync."""

import asyncio
import time
from collections.abc import Callable, Sequence

from trueup import ControllerContext, State
from trueup.dns import metrics
from trueup.dns.model.filters import is_managed_zone
from trueup.dns.provider import Fault, Provider, ProviderError, Zone
from trueup.dns.settings import DnsSettings
from trueup.ext import Backoff


def is_refusal(error: ProviderError | None) -> bool:
    return error is not None and error.fault in (Fault.CREDENTIALS, Fault.DENIED)


async def managed_zones(provider: Provider, account: str, settings: DnsSettings) -> Sequence[Zone]:
    return [zone for zone in await provider.zones(account) if is_managed_zone(zone, settings)]


class AccountZones:
    """A failed listing keeps the zones already known."""

    def __init__(
        self, ctx: ControllerContext, provider: Provider, account: str, on_change: Callable[[], None]
    ) -> None:
        self.zones: Sequence[Zone] | None = None
        self.error: ProviderError | None = None
        self.listed_at = 0.0
        self._ctx, self._provider, self._account, self._on_change = ctx, provider, account, on_change

    async def run(self) -> None:
        settings = self._ctx.settings
        backoff = Backoff(settings.retry_first, settings.watch_retry_longest)
        while True:
            scope = self._ctx.health.child("account", self._account)
            try:
                self.zones = await managed_zones(self._provider, self._account, self._ctx.use(DnsSettings))
                self.error, self.listed_at, wait = None, time.time(), settings.resync
                backoff.reset()
                if self.zones:
                    scope.set(State.HEALTHY)
                else:
                    scope.set(
                        State.DEGRADED, "no hosted zone matches the filters", retry_at=time.time() + wait
                    )
            except ProviderError as error:
                self.error = error
                metrics.ERRORS.labels(error.reason).inc()
                wait = backoff.failed()
                state = State.SUSPENDED if is_refusal(error) else State.WAITING
                scope.set(state, str(error), retry_at=time.time() + wait)
            self._on_change()
            await asyncio.sleep(wait)
