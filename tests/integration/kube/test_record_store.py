"""The record store's compare and swap, against the real API server."""

import pytest

from trueup import ConfigMap, Key, Metadata, Model
from trueup.ext import Client, RecordStore, UnreadableRecord
from trueup.kube.errors import Conflict


class Count(Model):
    value: int


def store(cluster, entry="count"):
    return RecordStore(Client(cluster.transport), Key(cluster.namespace, "records"), entry, Count)


@pytest.mark.parametrize("stored", [None, Count(value=0)])
async def test_the_second_of_two_writers_must_read_again(cluster, stored):
    if stored:
        await store(cluster).save(stored)
    first, second = store(cluster), store(cluster)
    assert await first.load() == await second.load() == stored
    await first.save(Count(value=1))
    with pytest.raises(Conflict):
        await second.save(Count(value=2))
    assert await second.load() == Count(value=1)
    await second.save(Count(value=2))
    assert await first.load() == Count(value=2)


async def test_a_damaged_record_is_not_a_missing_one_and_outlasts_its_neighbours_writes(cluster):
    metadata = Metadata(name="records", namespace=cluster.namespace)
    await Client(cluster.transport).create(ConfigMap(metadata=metadata, data={"count": '{"value": "one"}'}))
    neighbour = store(cluster, "other")
    assert await neighbour.load() is None
    await neighbour.save(Count(value=1))
    with pytest.raises(UnreadableRecord, match=f"count in the ConfigMap {cluster.namespace}/records"):
        await store(cluster).load()
