"""The call budget, on a virtual clock."""

import asyncio

import pytest

from trueup.aws.client.rate_limit import Budget

pytestmark = pytest.mark.looptime


async def seconds_for(budget, calls):
    loop = asyncio.get_running_loop()
    start = loop.time()
    await asyncio.gather(*(budget.spend() for _ in range(calls)))
    return pytest.approx(loop.time() - start, abs=0.05)


async def test_idle_time_saves_up_only_one_second_of_calls():
    budget = Budget(20)
    await asyncio.sleep(600)
    assert await seconds_for(budget, 20) == 0
    assert await seconds_for(budget, 100) == 5


async def test_throttling_halves_the_rate_and_success_restores_it():
    budget = Budget(20)
    budget.throttled()
    assert await seconds_for(budget, 100) == 10
    for _ in range(50):
        budget.succeeded()
    assert await seconds_for(budget, 100) == 5


async def test_lasting_throttling_never_stops_calls():
    budget = Budget(20)
    for _ in range(100):
        budget.throttled()
    assert await seconds_for(budget, 2) == 10


async def test_a_costly_call_is_paid_for_by_the_next():
    budget = Budget(10)
    await budget.spend(29)
    assert await seconds_for(budget, 1) == 2


async def test_a_cost_within_the_burst_waits_until_all_of_it_is_there():
    budget, loop = Budget(100, burst_seconds=15), asyncio.get_running_loop()
    start, times = loop.time(), []
    for _ in range(3):
        await budget.spend(1000)
        times.append(loop.time() - start)
    assert times == pytest.approx([0, 5, 15], abs=0.05)


async def test_a_large_batch_after_lasting_throttling_does_not_stall_the_rest():
    budget, loop = Budget(100, burst_seconds=15), asyncio.get_running_loop()
    for _ in range(100):
        budget.throttled()
    await budget.spend(1000)
    start = loop.time()
    await budget.spend(2)
    assert loop.time() - start == pytest.approx(10.2, abs=0.1)


async def test_a_replica_spends_only_the_part_of_its_shards():
    share = [0.25]
    budget = Budget(20, share=lambda: share[0])
    assert await seconds_for(budget, 55) == 10
    share[0] = 1.0
    assert await seconds_for(budget, 100) == 5
