"""Leader election on a Lease. The leader keeps its fence open by renewing it."""

import asyncio
import contextlib
import math
import secrets
import socket
import time
from collections.abc import Awaitable, Callable, Collection
from typing import TypeVar

from trueup.kube.client.client import Client
from trueup.kube.errors import Conflict, Forbidden, KubeError, NotFound, Unauthorized
from trueup.kube.model.builtin import Lease, LeaseSpec
from trueup.kube.model.objects import Key, Metadata, timestamp
from trueup.runtime.health.rules import HEALTHY, HealthStatus
from trueup.runtime.health.tree import State
from trueup.runtime.leadership.fence import Fence
from trueup.runtime.process.tasks import wait_for

T = TypeVar("T")

# A fatal leader asks for a successor, and a ready standby answers with its identity.
_WANTS_SUCCESSOR = "trueup.dev/wants-successor"
_SUCCESSOR = "trueup.dev/successor"


def new_identity() -> str:
    return f"{socket.gethostname()}_{secrets.token_hex(4)}"


class LeaseTiming:
    """A holder trusts its Lease for two thirds of the time that the others wait for it."""

    def __init__(self, duration: float) -> None:
        self.duration, self.trusted_for = duration, duration * 2 / 3
        self.renew_every, self.poll_every = duration / 7.5, duration / 30


class Silences:
    """How long things have gone unchanged. It goes by our own clock, so clock skew does not matter."""

    def __init__(self) -> None:
        self._seen: dict[str, tuple[object, float]] = {}
        self._holders: dict[str, str | None] = {}

    def of(self, name: str, stamp: object) -> float:
        now = asyncio.get_running_loop().time()
        if name not in self._seen or self._seen[name][0] != stamp:
            self._seen[name] = stamp, now
        return now - self._seen[name][1]

    def vacant_for(self, name: str, lease: Lease | None, duration: float) -> float:
        """It is negative while the Lease is held."""
        if lease is not None:
            self._holders[name] = lease.spec.holder_identity
        # Deleting a Lease does not stop its holder, so it is waited out like a silent one.
        holder, spec = self._holders.get(name), lease.spec if lease else LeaseSpec()
        silence = self.of(name, (holder, spec.renew_time))
        return silence - ((spec.lease_duration_seconds or duration) if holder else 0.0)

    def live_holder(self, name: str, lease: Lease | None, duration: float) -> str | None:
        return self._holders[name] if self.vacant_for(name, lease, duration) < 0 else None

    def keep_only(self, names: Collection[str]) -> None:
        self._seen = {name: seen for name, seen in self._seen.items() if name in names}


def assign_lease(lease: Lease, holder: str, duration: float) -> None:
    spec, now = lease.spec, timestamp(time.time(), precise=True)
    if spec.holder_identity != holder:
        spec.lease_transitions += spec.acquire_time is not None
        spec.holder_identity, spec.acquire_time = holder, now
    spec.renew_time, spec.lease_duration_seconds = now, math.ceil(duration)
    for note in (_WANTS_SUCCESSOR, _SUCCESSOR):
        lease.metadata.annotations.pop(note, None)


def health_after(error: Exception, key: Key, verbs: str, otherwise: str = "") -> HealthStatus:
    if isinstance(error, Forbidden | Unauthorized | NotFound):
        advice = f"Grant {verbs} on leases there{otherwise}"
        return HealthStatus(State.FATAL, f"cannot use the Lease {key}: {error}. {advice}")
    return HealthStatus(State.WAITING, f"cannot reach the Lease {key}: {str(error) or 'no answer in time'}")


class Elector:
    """Holds the one Lease of an install that has no shards."""

    def __init__(
        self,
        client: Client,
        key: Key,
        duration: float,
        fence: Fence,
        *,
        is_ready: Callable[[], bool],
        is_fatal: Callable[[], bool],
        on_change: Callable[[], None],
    ) -> None:
        self.identity = new_identity()
        self.leading = False
        self.health = HealthStatus(State.STARTING, "reading the Lease")
        self._client, self._key, self._fence = client, key, fence
        self._timing, self._silences = LeaseTiming(duration), Silences()
        self._is_ready, self._is_fatal, self._on_change = is_ready, is_fatal, on_change
        self._wake = asyncio.Event()

    def nudge(self) -> None:
        """Health changed, which may change what to do about the Lease."""
        self._wake.set()

    async def run(self) -> None:
        while True:
            self._wake.clear()
            self._step_down_if_late()
            health = HEALTHY
            try:
                async with asyncio.timeout(
                    self._fence.remaining() if self.leading else self._timing.trusted_for
                ):
                    await self._step()
            except Conflict:
                pass  # Another replica wrote first; the next step sees what.
            except (KubeError, TimeoutError) as error:
                health = health_after(
                    error, self._key, "get, create and update", ", or pass --no-leader-election"
                )
            self._step_down_if_late()
            if health != self.health:
                self.health = health
                self._on_change()
            calm = self.leading and health == HEALTHY and not self._is_fatal()
            await wait_for(self._wake, self._timing.renew_every if calm else self._timing.poll_every)

    async def release(self) -> None:
        """Lets a standby take over at once. Call it only after all work has stopped."""
        self._fence.close()
        with contextlib.suppress(KubeError, TimeoutError):
            async with asyncio.timeout(self._timing.renew_every):
                while lease := await self._client.get(Lease, self._key.name, self._key.namespace):
                    if lease.spec.holder_identity != self.identity:
                        return
                    lease.spec.holder_identity = None
                    # A volunteer's note, or our own last renewal, can land in between.
                    with contextlib.suppress(Conflict):
                        await self._client.replace(lease)
                        return

    async def _ask(self, request: Awaitable[T]) -> T:
        """One request that hangs must leave time for another, as in client-go."""
        async with asyncio.timeout(self._timing.trusted_for / 2):
            return await request

    async def _step(self) -> None:
        lease = await self._ask(self._client.get(Lease, self._key.name, self._key.namespace))
        spec = lease.spec if lease else LeaseSpec()
        vacant_for = self._silences.vacant_for(self._key.name, lease, self._timing.duration)
        if lease is not None and spec.holder_identity == self.identity:
            successor = lease.metadata.annotations.get(_SUCCESSOR)
            await (self._hand_over(lease, successor) if successor and self._is_fatal() else self._hold(lease))
        elif lease is None and self.leading:
            await self._hold(None)
        else:
            self._set_leading(False)
            # Ready replicas go first, but any leader is better than none.
            if vacant_for >= (0 if self._is_ready() else 3 * self._timing.poll_every):
                await self._hold(lease)
            elif lease is not None and self._is_ready():
                await self._volunteer(lease)

    async def _hold(self, lease: Lease | None) -> None:
        held = lease or Lease(metadata=Metadata(name=self._key.name, namespace=self._key.namespace))
        assign_lease(held, self.identity, self._timing.duration)
        if self._is_fatal():
            held.metadata.annotations[_WANTS_SUCCESSOR] = "true"
        sent_at = time.monotonic()
        await self._ask(self._client.replace(held) if lease else self._client.create(held))
        self._fence.extend(self._timing.trusted_for - (time.monotonic() - sent_at))
        self._set_leading(self._fence.remaining() > 0)

    async def _hand_over(self, lease: Lease, successor: str) -> None:
        self._set_leading(False)
        assign_lease(lease, successor, self._timing.duration)
        await self._client.replace(lease)

    async def _volunteer(self, lease: Lease) -> None:
        notes = lease.metadata.annotations
        if _WANTS_SUCCESSOR in notes and _SUCCESSOR not in notes:
            notes[_SUCCESSOR] = self.identity
            await self._client.replace(lease)

    def _step_down_if_late(self) -> None:
        if self._fence.remaining() <= 0:
            self._set_leading(False)

    def _set_leading(self, leading: bool) -> None:
        if not leading:
            self._fence.close()
        if leading != self.leading:
            self.leading = leading
            self._on_change()
