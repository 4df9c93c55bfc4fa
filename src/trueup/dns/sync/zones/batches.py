"""Sends writes in batches. A rejected batch is bisected, so that a bad write fails alone."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from trueup.dns.planning.planner import RecordWrite
from trueup.dns.provider import Fault, Provider, ProviderError, Zone

# After this many denials, ask whether anything is allowed before bisecting on.
_MANY_DENIALS = 16


def _tenant(write: RecordWrite) -> str:
    return write.source.namespace if write.source else ""


@dataclass(eq=False)
class _Half:
    """Of a batch that was rejected with `error`."""

    writes: Sequence[RecordWrite]
    error: ProviderError
    other: "_Half | None" = None
    # The other half was applied, so the bad write is in this one.
    is_bad: bool = False

    def __post_init__(self) -> None:
        self.tenants = set(map(_tenant, self.writes))


class Sender:
    """Writes to one zone as one account, and lasts until its search for bad writes is over.

    The search advances one call at a time, so that new writes can go ahead of it. Throttling, outages and
    bad credentials raise. With `shared_zone`, bad credentials only reject this account's writes.
    """

    def __init__(
        self,
        provider: Provider,
        account: str,
        zone: Zone,
        *,
        is_current: Callable[[RecordWrite], bool],
        on_applied: Callable[[Sequence[RecordWrite]], None],
        on_rejected: Callable[[RecordWrite, ProviderError], None],
        shared_zone: bool = False,
    ) -> None:
        # By name, the writes of rejected batches that may or may not be bad.
        self.suspects: dict[str, list[RecordWrite]] = {}
        self.rejected: list[RecordWrite] = []
        self.in_flight: Sequence[RecordWrite] = ()
        self.all_denied: ProviderError | None = None
        self._provider, self._account, self._zone, self._shared_zone = provider, account, zone, shared_zone
        self._is_current, self._on_applied, self._on_rejected = is_current, on_applied, on_rejected
        self._halves: list[_Half] = []
        self._failures = Counter[str]()  # by tenant
        self._denials: list[ProviderError] = []
        self._may_write = False

    @property
    def widespread_denial(self) -> ProviderError | None:
        return self._denials[0] if len(self._denials) >= _MANY_DENIALS else None

    def keep_only(self, name: str, wanted: Sequence[RecordWrite]) -> None:
        if kept := [write for write in self.suspects.pop(name, ()) if write in wanted]:
            self.suspects[name] = kept

    def is_suspect(self, write: RecordWrite) -> bool:
        return write in self.suspects.get(write.name, ())

    async def send(self, writes: Sequence[RecordWrite], alone: Sequence[RecordWrite] = ()) -> None:
        """Tries each of these once, and then takes the search one step further."""
        for batch in self._provider.batches([write.changes for write in writes]):
            await self._try([writes[index] for index in batch])
        for write in alone:
            await self._try([write])
        if self._halves:
            await self._search()
        if self.widespread_denial or (self._denials and not self.suspects):
            await self._ask_if_all_denied()
        while self.all_denied and self._halves:
            await self._search()

    async def _search(self) -> None:
        # One tenant's many bad writes must not keep another's good ones waiting.
        half = min(reversed(self._halves), key=lambda each: min(self._failures[t] for t in each.tenants))
        writes = [write for write in half.writes if self.is_suspect(write)]
        if await self._try(writes, half.error if half.is_bad else None) and half.other:
            half.other.is_bad = True
        self._halves.remove(half)

    async def _try(self, given: Sequence[RecordWrite], known_bad: ProviderError | None = None) -> bool:
        """Says whether they were applied."""
        # What was planned some calls ago may no longer be wanted.
        writes = [write for write in given if self._is_current(write)]
        error = self.all_denied or (known_bad if len(writes) > 1 else None)
        if writes and error is None:
            error = await self._submit(writes)
        for write in given if self.suspects else ():
            self.keep_only(write.name, [each for each in self.suspects.get(write.name, ()) if each != write])
        if error is None:
            return bool(writes)
        if len(writes) > 1 and not self.all_denied:
            self._split(writes, error)
            return False
        for write in writes:
            self.rejected.append(write)
            self._on_rejected(write, error)
        return False

    def _split(self, writes: Sequence[RecordWrite], error: ProviderError) -> None:
        """Between tenants, if there are several."""
        for write in writes:
            self.suspects.setdefault(write.name, []).append(write)
        if len(tenants := list(dict.fromkeys(map(_tenant, writes)))) > 1:
            early = set(tenants[: len(tenants) // 2])
            first, second = ([w for w in writes if (_tenant(w) in early) is side] for side in (True, False))
        else:
            self._failures[tenants[0]] += 1
            first, second = list(writes[: len(writes) // 2]), list(writes[len(writes) // 2 :])
        later = _Half(second, error)
        self._halves += [later, _Half(first, error, later)]

    async def _submit(self, writes: Sequence[RecordWrite]) -> ProviderError | None:
        self.in_flight = writes
        try:
            await self._provider.submit(
                self._account, self._zone, [c for write in writes for c in write.changes]
            )
        except ProviderError as error:
            if error.fault is Fault.CREDENTIALS and self._shared_zone:
                self.all_denied = error
            elif error.fault is Fault.DENIED:
                self._denials.append(error)
            elif error.fault is not Fault.INVALID:
                raise
            self.in_flight = ()
            return error
        self.in_flight, self._may_write = (), True
        self._on_applied(writes)
        return None

    async def _ask_if_all_denied(self) -> None:
        """One tenant's forbidden record must not look like a controller that has lost its rights."""
        if not self._may_write and not self.all_denied:
            self._may_write = await self._provider.may_write(self._account, self._zone)
            self.all_denied = None if self._may_write else self._denials[0]
