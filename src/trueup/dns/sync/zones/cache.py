"""A zone's records as last listed, with our own writes applied. It knows which parts to list again."""

import asyncio
from collections.abc import Iterable, Sequence

from trueup.dns.model.records import ZoneRecords
from trueup.dns.provider import Provider, ProviderError, Zone
from trueup.dns.sync.zones.listing import is_refusal

# With more names in doubt than this, listing the zone takes fewer calls than asking about each.
_MOST_NARROW_LISTINGS = 12


class ZoneCache:
    def __init__(self, zone: Zone, provider: Provider, resync: float) -> None:
        # None until the first listing.
        self.records: ZoneRecords | None = None
        # When the whole zone is listed next, by the event loop's clock.
        self.expires_at = 0.0
        # Whether the last listing that failed was refused for every account.
        self.is_refused = False
        self._zone, self._provider, self._resync = zone, provider, resync
        self._doubtful: set[str] = set()

    def doubt(self, names: Iterable[str]) -> None:
        self._doubtful.update(names)

    async def refresh(self, accounts: Sequence[str]) -> bool:
        """Lists what is due or in doubt. True if that was the whole zone."""
        now = asyncio.get_running_loop().time
        if self.records is None or now() >= self.expires_at or len(self._doubtful) > _MOST_NARROW_LISTINGS:
            self.records = await self._list(accounts)
            self.expires_at = now() + self._resync
            self._doubtful.clear()
            return True
        for name in sorted(self._doubtful):
            self.records.put(name, (await self._list(accounts, name)).at(name))
            self._doubtful.discard(name)
        return False

    async def _list(self, accounts: Sequence[str], name: str | None = None) -> ZoneRecords:
        """Any account that sees the zone will do."""
        for account in accounts:
            try:
                return ZoneRecords(await self._provider.records(account, self._zone, name))
            except ProviderError as error:
                if not is_refusal(error) or account == accounts[-1]:
                    self.is_refused = is_refusal(error)
                    raise
        raise AssertionError("a zone has an account")
