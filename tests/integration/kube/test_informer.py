import asyncio
import contextlib

from support.cluster import eventually

from trueup import ConfigMap, Resource
from trueup.kube.client.client import Client
from trueup.kube.client.connection import load_connection
from trueup.kube.client.transport import Transport
from trueup.kube.informer.informer import Informer, Phase, WatchTiming
from trueup.kube.model.decoding import Unreadable

LABELS = {"informer": "test"}


@contextlib.asynccontextmanager
async def informing(proxy, namespace, kind=ConfigMap, reopen_after=45):
    changes, phases = [], []
    async with Transport(load_connection(proxy.kubeconfig)) as transport:
        informer = Informer(
            Client(transport),
            kind,
            namespace,
            labels="informer=test",
            timing=WatchTiming(reopen_after, 0.02, 0.1),
            on_change=lambda change, _: changes.append(tuple(obj and obj.key.name for obj in change)),
            on_phase=lambda informer: phases.append(informer.phase),
        )
        informer.starts_from_cache = True
        task = asyncio.create_task(informer.run())
        try:
            await eventually(lambda: informer.phase is Phase.CURRENT)
            yield informer, changes, phases
        finally:
            task.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await task


async def create(cluster, *names):
    for name in names:
        await cluster.create(ConfigMap, name, labels=LABELS)


def listings(proxy):
    return [request for request in proxy.requests if not request.is_watch]


async def test_a_listing_is_paged_and_starts_again_when_its_page_expires(cluster, proxy):
    names = [f"item-{number:03}" for number in range(501)]
    await asyncio.gather(*(create(cluster, *names[start::20]) for start in range(20)))
    proxy.fail(410, query={"resourceVersionMatch": "*"}, reason="Expired")
    proxy.fail(410, query={"continue": "*"}, reason="Expired")
    async with informing(proxy, cluster.namespace) as (_, changes, _):
        assert sorted(changes) == [(None, name) for name in names]
    sorts = ("continue", "resourceVersionMatch")
    pages = [(next((s for s in sorts if s in each.query), "first"), each.status) for each in listings(proxy)]
    # Without the cached list it goes on with the consistent one, and when that expires it starts again.
    assert pages[:3] == [("first", 200), ("resourceVersionMatch", 410), ("continue", 410)]
    assert pages[3:6] == [("first", 200), ("resourceVersionMatch", 200), ("continue", 200)]


async def test_after_a_410_only_what_was_missed_is_announced(cluster, proxy):
    await create(cluster, "same", "edited", "removed")
    async with informing(proxy, cluster.namespace) as (_, changes, phases):
        changes.clear()
        proxy.hold_events()
        await cluster.annotate(ConfigMap, "edited", {"a": "b"})
        await cluster.delete(ConfigMap, "removed")
        await create(cluster, "added")
        proxy.expire_watches()
        await eventually(lambda: len(phases) == 3)
        assert phases == [Phase.CURRENT, Phase.RELISTING, Phase.CURRENT]
        assert sorted(changes, key=str) == [("edited", "edited"), ("removed", None), (None, "added")]


async def test_a_dropped_watch_resumes_without_listing(cluster, proxy):
    async with informing(proxy, cluster.namespace) as (_, changes, phases):
        proxy.hold_events()
        await create(cluster, "missed")
        proxy.cut_watches()
        proxy.release_events()
        await eventually(lambda: changes)
        assert (changes, phases, len(listings(proxy))) == ([(None, "missed")], [Phase.CURRENT], 1)


async def test_a_bookmark_moves_the_position_of_a_quiet_watch(cluster, proxy):
    # The API server sends a bookmark two seconds before a watch times out.
    async with informing(proxy, cluster.namespace, reopen_after=4) as (_, changes, _):
        unwatched = int((await cluster.create(ConfigMap, "unlabelled"))["metadata"]["resourceVersion"])
        await eventually(lambda: int(proxy.requests[-1].query["resourceVersion"]) >= unwatched)
        assert (changes, len(listings(proxy))) == ([], 1)


async def test_a_malformed_object_does_not_spoil_the_others(cluster, proxy):
    class Strict(Resource, group="", version="v1", kind="ConfigMap", foreign=True):
        data: dict[str, int] | None = None

    await cluster.create(ConfigMap, "bad", labels=LABELS, data={"a": "text"})
    await create(cluster, "good")
    async with informing(proxy, cluster.namespace, Strict) as (informer, _, _):
        found = {key.name: type(obj) for key, obj in informer.store.objects.items()}
        assert found == {"bad": Unreadable, "good": Strict}
