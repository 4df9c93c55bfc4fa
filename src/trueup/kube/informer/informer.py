"""Keeps one store current: list, then watch, and say honestly when that is not working."""

import asyncio
import contextlib
import enum
import math
import random
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from dataclasses import dataclass
from typing import Generic

import msgspec

from trueup.backoff import Backoff
from trueup.kube import errors
from trueup.kube.client.client import Client, path_to, selector_params
from trueup.kube.informer.store import Delta, Indexer, Store
from trueup.kube.model.decoding import Page, Unreadable, decode_event, decode_metadata, decode_object
from trueup.kube.model.objects import Key, R, Resource
from trueup.kube.model.selectors import Selector


class Phase(enum.Enum):
    STARTING = "starting"
    CATCHING_UP = "catching-up"  # filled from the API server's cache, which may be behind
    CURRENT = "current"
    RELISTING = "relisting"  # routine: the server no longer has our position
    REFUSED = "refused"
    MISSING = "missing"  # the server does not serve the kind
    UNREACHABLE = "unreachable"


@dataclass(frozen=True)
class WatchTiming:
    # An open watch outlives its RBAC rights, and a dead connection looks like a quiet one.
    # Reopening it this often finds both, for one small request.
    reopen_after: float = 45.0
    first_retry: float = 0.5
    longest_retry: float = 30.0


class Informer(Generic[R]):
    """One (kind, namespace) watch. `on_change` also learns whether the change is from the first listing."""

    def __init__(
        self,
        client: Client,
        kind: type[R],
        namespace: str | None,
        *,
        labels: str = "",
        fields: str = "",
        indexers: Mapping[str, Indexer[R]] | None = None,
        timing: WatchTiming,
        on_change: Callable[[Delta[R], bool], None],
        on_phase: Callable[["Informer[R]"], None],
        keeps: Callable[[str], bool] | None = None,
    ) -> None:
        """`keeps` says of a namespace whether to store its objects. Without it, all are stored."""
        self.keeps = keeps
        # Set it only if nobody remembers, or acts on, what the store has while it is catching up.
        self.starts_from_cache = False
        self.kind = kind
        self.namespace = namespace
        self.store: Store[R] = Store(indexers or {})
        self.phase = Phase.STARTING
        self.cause = ""
        self.retry_at: float | None = None
        # On the loop's clock. Every earlier change has arrived, or the server would not give it.
        self.caught_up_to = -math.inf
        self._client = client
        self._labels, self._fields = labels, fields
        self._selector = Selector(labels)
        self._timing = timing
        self._on_change, self._on_phase = on_change, on_phase
        self._backoff = Backoff(timing.first_retry, timing.longest_retry)
        self._deadline: asyncio.Timeout | None = None
        self._opened_at = self._asked_at = 0.0
        self._retry_now = asyncio.Event()
        self._last_outage = -math.inf

    async def run(self) -> None:
        while True:
            try:
                await self._list()
                while True:
                    await self._watch()
            except errors.Gone:
                wait = self._backoff.failed()
                wait = wait if self._backoff.failures > 1 else 0.0
                self._enter(Phase.RELISTING if self.phase is Phase.CURRENT else self.phase, self.cause)
            except Exception as error:
                asked = (error.retry_after or 0) if isinstance(error, errors.ApiError) else 0
                wait = min(max(self._backoff.failed(), asked), self._backoff.longest)
                expected = isinstance(error, errors.KubeError)
                cause = str(error) if expected else f"{type(error).__name__}: {error}"
                self._enter(await self._diagnose(error), cause, time.time() + wait)
                self._note_caught_up()
            self._retry_now.clear()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(wait):
                    await self._retry_now.wait()

    def recheck(self) -> None:
        """Reopens the watch now, so that the server authorises it again."""
        if self._deadline is not None and not self._deadline.expired():
            self._deadline.reschedule(self._opened_at + self._timing.first_retry)

    def catch_up(self, moment: float) -> None:
        """Brings `caught_up_to` past `moment` soon. That takes a new request: a dead watch is quiet too."""
        if self._asked_at < moment:
            self.recheck()
            if self.phase in (Phase.REFUSED, Phase.MISSING):
                self._retry_now.set()

    def covers(self, namespace: str) -> bool:
        return self.keeps is None or not namespace or self.keeps(namespace)

    def narrow(self) -> None:
        """Call it when `keeps` has ceased to accept some namespaces."""
        for key in [key for key in self.store.objects if not self.covers(key.namespace)]:
            self._announce(self.store.drop(key))

    def interrupt(self) -> None:
        """Call it when `run` has been cancelled, to be run again."""
        if self.phase in (Phase.CURRENT, Phase.CATCHING_UP):
            self._enter(Phase.RELISTING)

    def written(self, obj: Resource, raw: bytes) -> None:
        if not self.covers(obj.metadata.namespace):
            return
        # Only the server can tell whether a new object matches a field selector.
        if not self._selector.matches(obj.metadata.labels) or (
            self._fields and obj.key not in self.store.objects
        ):
            return
        if int(obj.metadata.resource_version) > self.store.revision:  # Often the watch was first.
            self._announce(self.store.written(decode_object(self.kind, raw)))

    def deleted(self, key: Key, uid: str) -> None:
        self._announce(self.store.deleted(key, uid))

    async def _diagnose(self, error: Exception) -> Phase:
        """An API server that has just restarted refuses everyone until it has loaded the Roles."""
        phase, now = _phase_after(error), asyncio.get_running_loop().time()
        if phase is Phase.UNREACHABLE:
            self._last_outage = now
        elif self.phase is Phase.UNREACHABLE and now - self._last_outage < self._timing.reopen_after:
            try:
                await self._client.transport.request("GET", "/readyz")
            except errors.KubeError:
                return Phase.UNREACHABLE
            # It may have become ready after it refused, so the next try decides.
            self._last_outage = -math.inf
            return Phase.UNREACHABLE
        return phase

    def _note_caught_up(self) -> None:
        self.caught_up_to = self._asked_at

    async def _list(self) -> None:
        """It returns once the store has every change from before the call.

        Only a consistent list is sure to have them, and an old etcd makes a long one slow. So the first page
        gives the revision to reach, and the objects come from the API server's cache if that has reached it.
        """
        self._asked_at, is_first = asyncio.get_running_loop().time(), self.store.revision == 0
        async with contextlib.aclosing(self._pages(consistent=True)) as pages:
            page = await anext(pages)
            is_long = page.metadata.next_page and is_first
            if is_long and self.starts_from_cache and (cached := await self._list_cached()):
                self._replace(*cached, is_first=True)
                if self.store.revision < int(page.metadata.resource_version):
                    await self._catch_up(page, pages)
            else:
                self._replace(*await self._decode(page, pages), is_first=is_first)

    async def _list_cached(self) -> tuple[list[R | Unreadable], int] | None:
        with contextlib.suppress(errors.Gone, errors.Invalid, errors.ServerError):
            pages = self._pages(consistent=False)
            return await self._decode(await anext(pages), pages)
        return None

    async def _catch_up(self, page: Page, pages: AsyncIterator[Page]) -> None:
        """The cache is behind, or the kind has just been quiet. Either the watch or the list shows which."""
        self._enter(Phase.CATCHING_UP)
        wanted = int(page.metadata.resource_version)
        listing = asyncio.create_task(self._decode(page, pages))
        watching = asyncio.create_task(self._watch_until(wanted))
        try:
            await asyncio.wait([listing, watching], return_when=asyncio.FIRST_COMPLETED)
            if self.store.revision < wanted:
                watching.cancel()
                self._replace(*await listing, is_first=True)
        finally:
            listing.cancel()
            watching.cancel()
            await asyncio.gather(listing, watching, return_exceptions=True)

    async def _watch_until(self, revision: int) -> None:
        path, params = path_to(self.kind.api, self.namespace), self._watch_params(self._timing.reopen_after)
        async with self._client.transport.stream(
            path, params=params, idle_timeout=self._timing.reopen_after
        ) as lines:
            async for line in lines:
                self._handle(line)
                if self.store.revision >= revision:
                    return

    def _pages(self, *, consistent: bool) -> AsyncGenerator[Page, None]:
        selectors = {"labels": self._labels, "fields": self._fields}
        return self._client.pages(self.kind.api, self.namespace, consistent=consistent, **selectors)

    async def _decode(self, page: Page | None, rest: AsyncIterator[Page]) -> tuple[list[R | Unreadable], int]:
        listed, revision = list[R | Unreadable](), ""
        while page is not None:
            found = (decode_object(self.kind, raw) for raw in page.items or ())
            listed += [self.store.known_or(obj) for obj in found if self.covers(obj.metadata.namespace)]
            revision, page = page.metadata.resource_version, await anext(rest, None)
        return listed, int(revision)

    def _replace(self, listed: list[R | Unreadable], revision: int, *, is_first: bool) -> None:
        for change in self.store.replace((o for o in listed if self.covers(o.metadata.namespace)), revision):
            self._on_change(change, is_first)

    def _watch_params(self, seconds: float) -> dict[str, str]:
        return selector_params(self._labels, self._fields) | {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": str(self.store.revision),
            "timeoutSeconds": str(math.ceil(seconds)),
        }

    async def _watch(self) -> None:
        """Follows one watch request. It returns on a routine end, and raises on a refusal."""
        seconds = math.ceil(self._timing.reopen_after * random.uniform(0.8, 1.0))
        patience = seconds + min(seconds, 10)
        params = self._watch_params(seconds)
        loop = asyncio.get_running_loop()
        path, self._asked_at = path_to(self.kind.api, self.namespace), loop.time()
        async with self._client.transport.stream(path, params=params, idle_timeout=patience + 1) as lines:
            self._opened_at = loop.time()
            self._enter(Phase.CURRENT)
            # The server sends what was missed at once, but does not mark the end of it.
            backlog_read = loop.call_later(self._timing.first_retry / 2, self._note_caught_up)
            try:
                async with asyncio.timeout(patience) as self._deadline:
                    async for line in lines:
                        self._handle(line)
            except (TimeoutError, errors.Unreachable):
                pass  # Reopening tells a dropped connection from an outage.
            finally:
                self._deadline = None
                backlog_read.cancel()
        self._backoff.reset()
        await asyncio.sleep(self._opened_at + self._timing.first_retry - loop.time())

    def _handle(self, line: bytes) -> None:
        event = decode_event(line)
        if event.type == "ERROR":
            raise errors.error_from_status(msgspec.json.decode(event.object))
        if event.type == "BOOKMARK":
            self.store.revision = int(decode_metadata(event.object).resource_version)
        else:
            obj = decode_object(self.kind, event.object)
            if self.covers(obj.metadata.namespace):
                self._announce(self.store.watched(obj, deleted=event.type == "DELETED"))
            else:
                self.store.revision = int(obj.metadata.resource_version)

    def _announce(self, change: Delta[R] | None) -> None:
        if change is not None:
            self._on_change(change, False)

    def _enter(self, phase: Phase, cause: str = "", retry_at: float | None = None) -> None:
        if (phase, cause, retry_at) != (self.phase, self.cause, self.retry_at):
            self.phase, self.cause, self.retry_at = phase, cause, retry_at
            self._on_phase(self)


def _phase_after(error: Exception) -> Phase:
    if isinstance(error, errors.Forbidden | errors.Unauthorized | errors.Invalid):
        return Phase.REFUSED
    return Phase.MISSING if isinstance(error, errors.NotFound) else Phase.UNREACHABLE
