"""Reads for a caller that asks again and again: each listing becomes a watch, and is answered from memory."""

import asyncio
import functools
import time
import types
from collections.abc import Callable
from typing import Any

from trueup.ext import Client, R, Unreadable, cancel_all
from trueup.kube.errors import ServerError, Unreachable
from trueup.kube.informer.informer import Informer, Phase, WatchTiming
from trueup.kube.model.objects import Api, Resource
from trueup.operations.status.reader import ClusterReader, Gap

_TIMING = WatchTiming(reopen_after=20.0, longest_retry=5.0)
# A CRD that is installed later shows after this long.
_KINDS_LAST = 20.0
_PATIENCE = 30.0


class Watches:
    """`on_change` is called after every change of an object, or of a watch's health."""

    def __init__(self, client: Client, on_change: Callable[[], None]) -> None:
        self.client, self._on_change = client, on_change
        self.kinds: dict[str, tuple[float, list[Api]]] = {}
        self._informers: dict[tuple[object, ...], tuple[Informer[Any], asyncio.Event]] = {}
        self._tasks: list[asyncio.Task[None]] = []

    def reader(self) -> ClusterReader:
        """One for each reading, since it collects the gaps."""
        return _WatchedReader(self)

    async def close(self) -> None:
        await cancel_all(self._tasks)

    async def informer(self, kind: type[R], namespace: str | None, labels: str) -> Informer[R]:
        """It is past its first listing, or knows why it cannot list."""
        if (slot := (kind, namespace, labels)) not in self._informers:
            started = asyncio.Event()

            def on_phase(_: Informer[R]) -> None:
                started.set()
                self._on_change()

            informer = Informer(
                self.client,
                kind,
                namespace,
                labels=labels,
                timing=_TIMING,
                on_change=lambda *_: self._on_change(),
                on_phase=on_phase,
            )
            self._informers[slot] = informer, started
            self._tasks.append(asyncio.create_task(informer.run()))
        informer, started = self._informers[slot]
        try:
            async with asyncio.timeout(_PATIENCE):
                await started.wait()
        except TimeoutError:
            raise Unreachable(f"{kind.api.qualified} are still being listed") from None
        return informer


@functools.cache
def _read_as(kind: type[Resource], api: Api) -> Any:
    names = {name: getattr(api, name) for name in ("kind", "group", "version", "plural", "namespaced")}
    return types.new_class(api.kind, (kind,), names)


class _WatchedReader(ClusterReader):
    def __init__(self, watches: Watches) -> None:
        super().__init__(watches.client)
        self._watches = watches

    async def kinds_in(self, category: str) -> list[Api]:
        until, kinds = self._watches.kinds.get(category, (0.0, []))
        if time.monotonic() >= until:
            gaps, kinds = len(self.gaps), await super().kinds_in(category)
            if len(self.gaps) == gaps:
                self._watches.kinds[category] = time.monotonic() + _KINDS_LAST, kinds
        return kinds

    async def _list(
        self, kind: type[R], api: Api | None, namespace: str | None, labels: str, *, optional: bool = False
    ) -> list[R] | None:
        informer = await self._watches.informer(_read_as(kind, api) if api else kind, namespace, labels)
        if informer.phase is Phase.UNREACHABLE:
            try:  # One kind can fail alone, as with a broken conversion webhook.
                await self.client.transport.request("GET", "/version")
            except ServerError as error:
                raise Unreachable(str(error)) from error
        if informer.phase is not Phase.CURRENT:
            # A listing tells which it is: no right, a right to list but not to watch, or a missing CRD.
            return await super()._list(kind, api, namespace, labels, optional=optional)
        objects = [informer.store.objects[key] for key in sorted(informer.store.objects)]
        what = informer.kind.api.qualified
        self.gaps += [
            Gap(what=what, where=str(o.key), cause=o.problem) for o in objects if isinstance(o, Unreadable)
        ]
        return [obj for obj in objects if not isinstance(obj, Unreadable)]
