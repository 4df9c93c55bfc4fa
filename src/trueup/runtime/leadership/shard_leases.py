"""Shares N Leases among the live replicas.

Replicas with the same N hold the install's ordinary Lease together, and list themselves on it. That keeps out
a replica with another N, or from a release without shards, until the last of them has gone. Each works out
from that list which shards it should hold. It may write for a shard only while it has renewed both Leases.
"""

import asyncio
import contextlib
import math
import re
import time
from collections.abc import Callable, Mapping
from typing import Literal

import msgspec

from trueup.kube.client.client import Client
from trueup.kube.errors import Conflict, KubeError
from trueup.kube.model.builtin import Lease
from trueup.kube.model.objects import Key, Metadata, Model, timestamp
from trueup.runtime.health.monitor import HealthMonitor
from trueup.runtime.health.published import ShardReport
from trueup.runtime.health.rules import HEALTHY, HealthStatus
from trueup.runtime.health.tree import State
from trueup.runtime.leadership.fence import Fence, JointFence
from trueup.runtime.leadership.lease import LeaseTiming, Silences, assign_lease, health_after, new_identity
from trueup.runtime.leadership.shards import Shards, assign
from trueup.runtime.process.tasks import wait_for
from trueup.runtime.telemetry.logs import log

_MEMBERS = "trueup.dev/members"


class Member(Model):
    # Those that start together share the shards at once, so that none has to load them all.
    fitness: Literal["ready", "founding", "unfit"]
    state: State
    cause: str
    renewed: str
    duration: float


def candidates(members: Mapping[str, Member]) -> list[str]:
    """A replica that cannot work gets no shard, unless none can."""
    return [name for name, each in members.items() if each.fitness != "unfit"] or list(members)


class ShardElector:
    """The operator works in terms. One lasts for as long as this replica's shards stay the same."""

    def __init__(
        self,
        client: Client,
        key: Key,
        count: int,
        duration: float,
        monitor: HealthMonitor,
        on_change: Callable[[], None],
    ) -> None:
        self.identity = new_identity()
        self.health = HealthStatus(State.STARTING, "reading the Leases")
        self.report: list[ShardReport] = []
        self._client, self._key, self._count, self._monitor = client, key, count, monitor
        self._timing, self._on_change = LeaseTiming(duration), on_change
        self._group = f"{count} shards"
        self._silences, self._wake = Silences(), asyncio.Event()
        self._assigned: frozenset[int] = frozenset()
        # A shard that is lost and won again has a new fence, so that the old term stays over.
        self._held: dict[int, Fence] = {}
        self._term: dict[int, Fence] = {}
        self._renewed_at = -math.inf
        self._was_ready = False
        self._is_founder: bool | None = None
        self._waits_for: str | None = None

    @property
    def leading(self) -> bool:
        """Whether the present term goes on, or a new one can begin."""
        usable = self._usable()
        return bool(usable) and self._term in ({}, usable)

    @property
    def cached(self) -> Shards:
        """Those whose objects it needs. It lists a shard's while it waits for the Lease."""
        return Shards(self._count, self._assigned.union(self._term))

    def begin_term(self) -> tuple[Shards, Fence]:
        self._term = self._usable()
        return Shards(self._count, frozenset(self._term)), JointFence(*self._term.values())

    def end_term(self) -> None:
        """Call it only after all work has stopped, since it lets other replicas have the shards."""
        self._term = {}
        self._on_change()
        self.nudge()

    def nudge(self) -> None:
        self._wake.set()

    async def run(self) -> None:
        while True:
            self._wake.clear()
            self._drop_the_lapsed()
            health = HEALTHY
            try:
                async with asyncio.timeout(self._timing.trusted_for / 2):
                    await self._step()
            except Conflict:
                pass  # Another replica wrote first; the next step sees what.
            except (KubeError, TimeoutError) as error:
                health = health_after(error, self._key, "list, create, update and delete")
            self.health = health
            self._drop_the_lapsed()
            self._on_change()
            await wait_for(self._wake, self._timing.poll_every)

    async def release(self) -> None:
        """Lets the others take over at once. Call it only after all work has stopped."""
        for fence in self._held.values():
            fence.close()
        with contextlib.suppress(KubeError, TimeoutError):
            async with asyncio.timeout(self._timing.renew_every):
                while not await self._leave():
                    pass

    async def _leave(self) -> bool:
        with contextlib.suppress(Conflict):
            joint, shards = await self._read()
            await asyncio.gather(*map(self._give_up, shards.values()))
            if joint is not None and self.identity in (members := self._members(joint)):
                del members[self.identity]
                joint.spec.holder_identity = self._group if members else None
                joint.metadata.annotations[_MEMBERS] = msgspec.json.encode(members).decode()
                await self._client.replace(joint)
            return True
        return False

    def _usable(self) -> dict[int, Fence]:
        return {shard: fence for shard, fence in self._held.items() if shard in self._assigned}

    def _drop_the_lapsed(self) -> None:
        self._drop([shard for shard, fence in self._held.items() if fence.remaining() <= 0])

    def _drop(self, shards: list[int]) -> None:
        for shard in shards:
            self._held.pop(shard).close()
        if shards:
            self._on_change()

    def _name(self, shard: int) -> str:
        return f"{self._key.name}-shard-{shard}"

    async def _read(self) -> tuple[Lease | None, dict[int, Lease]]:
        leases = {each.metadata.name: each for each in await self._client.list(Lease, self._key.namespace)}
        numbered = (re.fullmatch(rf"{re.escape(self._key.name)}-shard-(0|[1-9]\d*)", name) for name in leases)
        return leases.get(self._key.name), {int(found[1]): leases[found[0]] for found in numbered if found}

    def _members(self, joint: Lease | None) -> dict[str, Member]:
        """If the list is damaged, each adds itself again. The shards' own Leases keep writers apart."""
        with contextlib.suppress(msgspec.DecodeError):
            if joint is not None and joint.spec.holder_identity == self._group:
                return msgspec.json.decode(
                    joint.metadata.annotations.get(_MEMBERS, ""), type=dict[str, Member]
                )
        return {}

    async def _step(self) -> None:
        joint, shards = await self._read()
        holders = {n: self._live_holder(self._name(n), shards.get(n)) for n in range(self._count)}
        self._drop([shard for shard in self._held if holders[shard] not in (None, self.identity)])
        if (other := self._live_holder(self._key.name, joint)) not in (None, self._group):
            self._stand_by(other)
            await asyncio.gather(*map(self._give_up, shards.values()))
            return
        listed = self._members(joint)
        self._silences.keep_only({self._key.name, *map(self._name, holders), *listed})
        members = {n: m for n, m in listed.items() if self._silences.of(n, m.renewed) < m.duration}
        before, members[self.identity] = listed.get(self.identity), self._as_member(members)
        assigned = assign(candidates(members), self._count)
        self._assigned = frozenset(shard for shard, replica in assigned.items() if replica == self.identity)
        since = {(each.shard, each.holder, each.state): each.since for each in self.report}
        self.report = [_report(shard, holder, members) for shard, holder in holders.items()]
        for each in self.report:
            each.since = since.get((each.shard, each.holder, each.state)) or timestamp(time.time())
        self._on_change()
        wanted = {s for s in self._assigned.union(self._term) if holders[s] in (None, self.identity)}
        self._drop([shard for shard in self._held if shard not in wanted])
        await asyncio.gather(
            *(self._give_up(lease) for shard, lease in shards.items() if shard not in wanted)
        )
        now = members[self.identity]
        is_news = before is None or (before.fitness, before.state) != (now.fitness, now.state)
        is_due = asyncio.get_running_loop().time() - self._renewed_at >= self._timing.renew_every
        if is_news or is_due or wanted != self._held.keys():
            await self._renew(joint, members, {shard: shards.get(shard) for shard in wanted})
        for shard, lease in shards.items() if 0 in self._held else ():
            if shard >= self._count:  # Left by replicas with a larger N.
                await self._client.delete(lease, unchanged=True)

    def _live_holder(self, name: str, lease: Lease | None) -> str | None:
        return self._silences.live_holder(name, lease, self._timing.duration)

    def _stand_by(self, holder: str | None) -> None:
        self._assigned, self.report = frozenset(), []
        self._drop(list(self._held))
        if holder != self._waits_for:
            log.info("standing by until the replicas with another --shards have stopped", holder=holder)
        self._waits_for = holder

    def _as_member(self, others: Mapping[str, Member]) -> Member:
        root = self._monitor.root
        self._was_ready |= not self._monitor.not_ready
        if self._is_founder is None:
            self._is_founder = all(each.fitness != "ready" for each in others.values())
        is_founding = self._is_founder and root.state is State.STARTING
        return Member(
            fitness="unfit"
            if self._monitor.any_fatal or not (self._was_ready or is_founding)
            else ("ready" if self._was_ready else "founding"),
            state=root.state,
            cause=root.cause[:600],
            renewed=timestamp(time.time(), precise=True),
            duration=self._timing.duration,
        )

    async def _renew(
        self, joint: Lease | None, members: dict[str, Member], shards: Mapping[int, Lease | None]
    ) -> None:
        sent_at, loop_time = time.monotonic(), asyncio.get_running_loop().time()
        longest = max(each.duration for each in members.values())
        notes = {_MEMBERS: msgspec.json.encode(members).decode()}
        await self._write(self._key.name, joint, self._group, longest, notes)

        async def hold(shard: int, lease: Lease | None) -> None:
            await self._write(self._name(shard), lease, self.identity, self._timing.duration, {})
            self._drop_the_lapsed()
            # From when the joint Lease was sent, so that the fence closes before either can pass on.
            self._held.setdefault(shard, Fence()).extend(
                self._timing.trusted_for - (time.monotonic() - sent_at)
            )

        # One that fails must not cut the others short.
        for outcome in await asyncio.gather(*map(hold, shards, shards.values()), return_exceptions=True):
            if isinstance(outcome, BaseException):
                raise outcome
        self._renewed_at = loop_time

    async def _write(
        self, name: str, lease: Lease | None, holder: str, duration: float, notes: dict[str, str]
    ) -> None:
        wanted = lease or Lease(metadata=Metadata(name=name, namespace=self._key.namespace))
        assign_lease(wanted, holder, duration)
        wanted.metadata.annotations |= notes
        await (self._client.replace(wanted) if lease else self._client.create(wanted))

    async def _give_up(self, lease: Lease) -> None:
        if lease.spec.holder_identity == self.identity:
            lease.spec.holder_identity = None
            await self._client.replace(lease)


def _report(shard: int, holder: str | None, members: Mapping[str, Member]) -> ShardReport:
    if holder is None or holder not in members:
        return ShardReport(shard=shard, holder=None, state=State.WAITING, cause="no replica holds it")
    return ShardReport(shard=shard, holder=holder, state=members[holder].state, cause=members[holder].cause)
