"""Rounds of faults, each followed by a calm in which the end state is checked."""

import asyncio
import collections
import random
import time
from dataclasses import dataclass, field
from pathlib import Path

from chaos import calm, faults
from chaos.kinds import AccessEntries
from chaos.scenes import QUICK, broken_coredns
from chaos.stage import repeating, set_stage

import trueup

SOURCE = Path(trueup.__file__).parents[1]


@dataclass
class Tally:
    faults: collections.Counter = field(default_factory=collections.Counter)
    user_actions: int = 0
    rare_actions: collections.Counter = field(default_factory=collections.Counter)
    seconds_of_scenes: dict = field(default_factory=dict)
    aws_calls: int = 0
    aws_writes: int = 0
    # One for each round.
    seconds_to_converge: list = field(default_factory=list)
    resident_mib: list = field(default_factory=list)
    began: float = field(default_factory=time.monotonic)

    @property
    def minutes(self):
        return (time.monotonic() - self.began) / 60


class Campaign:
    """With `soak`, one process lives through every fault that does not end it, and uses no Accounts."""

    def __init__(self, directory, seed, *, soak=False, source=SOURCE, scenes=QUICK, shards=1):
        self.tally = Tally()
        self._directory, self._seed, self._source = Path(directory), seed, source
        self._soak, self._scenes, self._shards = soak, scenes, shards
        self._to_processes = (*faults.TO_PROCESSES, *[faults.shard_count_changed] * (shards > 1))
        self._slow_lanes = [(*faults.LASTING, faults.rollout_with_rights_revoked), self._to_processes]
        if soak:
            self._slow_lanes = [faults.LASTING]
        lanes = [*faults.QUICK_LANES, *self._slow_lanes]
        self._chance = {lane: random.Random(f"{seed} {number}") for number, lane in enumerate(lanes)}

    async def run(self, is_enough, on_round=lambda tally: None):
        """Raises the first Violation."""
        async with set_stage(
            self._directory,
            self._seed,
            self._source,
            replicas=1 if self._soak else 2,
            accounts=not self._soak,
            shards=self._shards,
            runs_pods=broken_coredns in self._scenes,
        ) as self._stage:
            broken, play = self._stage.ledger.broken, asyncio.create_task(self._play(is_enough, on_round))
            try:
                await asyncio.wait([play, broken], return_when=asyncio.FIRST_COMPLETED)
            finally:
                play.cancel()
                (error,) = await asyncio.gather(play, return_exceptions=True)
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            if broken.done() or error:
                raise broken.result() if broken.done() else error
        return self.tally

    async def _play(self, is_enough, on_round):
        stage, users = self._stage, self._stage.users
        await stage.fleet.leader()
        await users.declare(users.kinds[AccessEntries], stubborn=True)
        async with repeating(users.approve):
            while not is_enough(self.tally):
                await self._storm()
                self.tally.seconds_to_converge.append(await calm.converge(stage))
                await calm.fall_silent(stage)
                self._take_stock()
                on_round(self.tally)
        for scene in self._scenes:
            began = time.monotonic()
            await scene(stage, random.Random(f"{self._seed} {scene.__name__}"))
            self.tally.seconds_of_scenes[scene.__name__] = time.monotonic() - began
        for replica in stage.fleet.replicas:
            replica.check_log()

    async def _storm(self):
        quick = [lambda lane=lane: self._strike_one_of(lane) for lane in faults.QUICK_LANES]
        async with repeating(self._stage.users.work, *quick), asyncio.TaskGroup() as group:
            for lane in self._slow_lanes:
                group.create_task(self._strike_all_of(lane))

    async def _strike_one_of(self, lane):
        await self._strike(self._chance[lane].choice(lane), lane, faults.QUICK_LANES[lane])

    async def _strike_all_of(self, lane):
        for fault in self._chance[lane].sample(lane, len(lane)):
            await self._strike(fault, lane, pause=3.0 if lane is self._to_processes else 1.5)

    async def _strike(self, fault, lane, pause):
        await asyncio.sleep(self._chance[lane].uniform(0, 2 * pause))
        if await fault(self._stage, self._chance[lane]):
            self.tally.faults[fault.__name__] += 1

    def _take_stock(self):
        stage, tally = self._stage, self.tally
        tally.user_actions, tally.rare_actions = stage.users.actions, stage.users.done.copy()
        tally.aws_calls += len(stage.aws.calls)
        tally.aws_writes += len(stage.aws.writes())
        tally.resident_mib.append(max(replica.resident_mib for replica in stage.fleet.replicas))
        stage.aws.calls.clear()
        for replica in stage.fleet.replicas:
            replica.proxy.requests.clear()
