"""Replicas with shards, in the test's own process."""

import contextlib
import itertools

from support.cluster import eventually

from trueup.runtime.leadership.shards import shard_of


def sharded(count, **more):
    """Settings for a replica."""
    return {"shards": count, "leader_election": True, "lease_duration": 4.0} | more


async def namespace_for_each_shard(cluster, count):
    found = []
    for shard in range(count):
        suffix = next(n for n in itertools.count() if shard_of(f"{cluster.namespace}-{n}", count) == shard)
        found.append(await cluster.new_namespace(suffix))
    return tuple(found)


async def divided(replicas, count):
    """Waits until each holds its part, and gives them in the order of their lowest shards."""

    def is_even():
        sizes = [len(each.shards) for each in replicas]
        return (
            sum(sizes) == count and max(sizes) - min(sizes) <= 1 and all(each.is_ready for each in replicas)
        )

    await eventually(is_even)
    return sorted(replicas, key=lambda each: min(each.shards, default=count))


@contextlib.asynccontextmanager
async def two_replicas(start):
    """`start` gives the context manager of a replica with two shards."""
    async with start() as one, start() as other:
        yield await divided([one, other], 2)
