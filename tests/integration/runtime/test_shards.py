"""Replicas that share Leases, against the real API server."""

import asyncio
import contextlib
import itertools
import math

import pytest
from support.cluster import eventually
from support.commands import command, within
from support.shards import divided, namespace_for_each_shard, sharded
from support.tenants import Plant, plant_operator, until_seen

import trueup
from trueup.kube.model.builtin import Lease
from trueup.runtime.leadership.fence import FENCE


@pytest.fixture(scope="module", autouse=True)
def plant_crd(control_plane):
    control_plane.apply(*plant_operator().manifests())


class Writers:
    """Each pass lasts a while, and notes any other replica that may write for the same object meanwhile."""

    def __init__(self, cluster, namespaces):
        self.cluster, self.namespaces = cluster, namespaces
        self.contexts, self.latest, self.overlaps, self.jobs = {}, {}, [], set()
        self._passes = {}

    def replica(self, name, count, **flags):
        async def reconcile(plant, ctx):
            if plant.metadata.namespace not in self.namespaces:
                return None  # Another test's.
            self.contexts[name] = ctx
            others = self._passes.setdefault(plant.key, {})
            others[name] = FENCE.get()
            try:
                trueup.ensure_leader()
                self.overlaps += [
                    (name, o) for o, fence in others.items() if o != name and fence.remaining() > 0
                ]
                self.latest[plant.metadata.namespace] = name
                plant.status.seen = plant.spec.size
                await asyncio.sleep(0.2)
            finally:
                del others[name]
            return trueup.Requeue(0)

        async def job(ctx):
            self.jobs.add(name)
            try:
                await asyncio.Event().wait()
            finally:
                self.jobs.discard(name)

        settings = self.cluster.settings(**sharded(count, namespaces=self.namespaces) | flags)
        return plant_operator(reconcile, jobs=[job]).running(settings)

    async def written_by(self, *names):
        await eventually(lambda: set(self.latest.values()) == set(names) and len(self.latest) == 4)


@pytest.fixture
async def writers(cluster):
    namespaces = await namespace_for_each_shard(cluster, 4)
    for namespace in namespaces:
        await cluster.create(Plant, "one", {"size": 1}, namespace=namespace)
    found = Writers(cluster, namespaces)
    yield found
    assert not found.overlaps
    for namespace in namespaces:
        await cluster.delete(Plant, "one", namespace)


async def shard_leases(cluster):
    return [lease for lease in await cluster.list(Lease) if "shard" in lease["metadata"]["name"]]


@pytest.mark.parametrize("watched", ["namespaces", "the cluster"])
async def test_replicas_divide_the_namespaces_and_keep_only_their_own(cluster, writers, watched):
    flags = {"namespaces": ()} if watched == "the cluster" else {}
    async with writers.replica("a", 4, **flags) as a:
        await writers.written_by("a")
        async with writers.replica("b", 4, **flags) as b:
            await divided([a, b], 4)
            await writers.written_by("a", "b")
            own = [writers.namespaces[shard] for shard in sorted(b.shards)]
            cache = writers.contexts["b"].cache(Plant)
            cached = cache.keys()
            assert sorted(key.namespace for key in cached if key.namespace in writers.namespaces) == sorted(
                own
            )
            for other in (writers.namespaces[min(a.shards)], None):
                with pytest.raises(trueup.StaleCacheError, match="shard_aware"):
                    cache.all(other)
            assert writers.jobs == {"a" if 0 in a.shards else "b"} and len(await shard_leases(cluster)) == 4
            await cluster.patch(Plant, "one", {"spec": {"size": 2}}, own[0])
            await until_seen(cluster, "one", 2, own[0])
        await writers.written_by("a")


async def test_a_replica_that_is_cut_off_stops_before_its_shards_pass_on_and_status_says_so(
    cluster, writers, proxy
):
    flags = {"lease_duration": 3.0}
    async with (
        writers.replica("a", 4, **flags) as a,
        writers.replica("b", 4, kubeconfig=proxy.kubeconfig, **flags) as b,
    ):
        await divided([a, b], 4)
        await writers.written_by("a", "b")

        async def shown():
            return (await command("status", *within(cluster))).stdout.count(" held by ") == 2

        await eventually(shown)
        proxy.fail(503, path="*/leases*", times=math.inf)
        await writers.written_by("a")
        assert not b.shards
        proxy.clear_faults()
        await writers.written_by("a", "b")


async def test_changing_the_number_of_shards_never_gives_an_object_two_writers(cluster, writers):
    stacks = []
    async with contextlib.AsyncExitStack() as everything:
        for number, (before, count) in enumerate(itertools.pairwise([None, 1, 4, 2, 1])):
            stacks.append(await everything.enter_async_context(contextlib.AsyncExitStack()))
            new = await stacks[-1].enter_async_context(writers.replica(number, count))
            await eventually(lambda new=new: new.is_ready)
            if before:
                writers.latest.clear()
                await writers.written_by(number - 1)
                assert not new.is_leader
                await stacks[-2].aclose()
            await writers.written_by(number)
            if count > 1:
                await eventually(lambda count=count: has_leases(cluster, count))


async def has_leases(cluster, count):
    return len(await shard_leases(cluster)) == count


async def test_a_replica_that_cannot_work_gets_no_shard_and_one_that_is_degraded_shows(cluster):
    problems = {}

    def replica(name):
        async def check(ctx):
            if name in problems:
                raise problems[name]

        operator = plant_operator(checks=[check])
        return operator.running(cluster.settings(**sharded(2, check_interval=0.1)))

    async with replica("a") as a, replica("b") as b:
        _, second = await divided([a, b], 2)
        name = "a" if second is a else "b"
        problems[name] = trueup.TemporaryError("the second is unwell")

        async def shows():
            done = await command("status", *within(cluster))
            return done.status == 1 and "the second is unwell" in done.stdout

        await eventually(shows)
        problems[name] = trueup.FatalError("no credentials")
        await eventually(lambda: not second.shards and len(a.shards | b.shards) == 2)


async def test_shards_need_leases(cluster):
    with pytest.raises(trueup.TrueupError, match="cannot be combined with --no-leader-election"):
        async with plant_operator().running(cluster.settings(shards=2)):
            pass
