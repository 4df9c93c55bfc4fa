"""How shards are divided."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trueup.runtime.leadership.shards import Shards, assign, shard_of


@pytest.mark.parametrize(("name", "count", "shard"), [("default", 4, 1), ("team-a", 7, 3), ("", 9, 0)])
def test_a_name_keeps_its_shard_from_release_to_release(name, count, shard):
    assert shard_of(name, count) == shard


@given(st.lists(st.text(min_size=1), min_size=1, max_size=9, unique=True), st.integers(1, 40))
def test_every_replica_works_out_the_same_even_division(replicas, count):
    assigned = assign(replicas, count)
    loads = [Counter(assigned.values())[replica] for replica in replicas]
    assert sorted(assigned) == list(range(count)) and max(loads) - min(loads) <= 1
    assert assign(replicas[::-1], count) == assigned


def test_a_new_replica_moves_few_shards():
    before, after = assign("abcd", 64), assign("abcde", 64)
    assert sum(before[shard] != after[shard] for shard in before) < 22


@pytest.mark.parametrize(("held", "share"), [({0, 1, 2, 3}, 1), ({2}, 0.25), (set(), 0.25)])
def test_a_budget_follows_the_shards(held, share):
    assert Shards(4, frozenset(held)).share == share
