"""The default settings on a virtual clock. That allows no I/O, so the cache is filled by hand."""

import asyncio
import itertools
from types import SimpleNamespace

import pytest

from trueup import ConfigMap, Metadata, Operator, PermanentError, Requeue, Settings, TemporaryError
from trueup.kube.informer.informer import Phase
from trueup.kube.informer.store import Store
from trueup.runtime.controllers.base import run_periodic_work
from trueup.runtime.controllers.reconciler import Reconciler
from trueup.runtime.health.tree import Scope
from trueup.runtime.leadership.fence import Fence
from trueup.runtime.process.services import Environment
from trueup.runtime.process.tasks import Supervisor
from trueup.runtime.telemetry.events import EventRecorder

pytestmark = pytest.mark.looptime


async def pass_times(reconcile, seconds, objects=1, checks=()):
    """When each pass began, over so many virtual seconds."""
    loop, times = asyncio.get_running_loop(), []
    began, operator = loop.time(), Operator("scheduling")

    @operator.controller(ConfigMap, checks=checks)
    async def timed(obj, ctx):
        times.append(loop.time() - began)
        return await reconcile(len(times))

    informer = SimpleNamespace(store=Store({}), phase=Phase.CURRENT, covers=lambda namespace: True)
    metas = (Metadata(name=f"o{n}", namespace="ns", resource_version="1") for n in range(objects))
    informer.store.replace([ConfigMap(metadata=meta) for meta in metas], 1)
    settings, root = Settings(), Scope("process", "scheduling", lambda change: None)
    env = Environment(
        settings=settings,
        operator_namespace="ns",
        owner_id="test",
        client=None,
        fence=Fence(),
        events=EventRecorder(None, "scheduling", "ns", settings.event_interval),
        pool=SimpleNamespace(subscribe=lambda *_, divided: informer),
        supervisor=Supervisor(settings, root),
        reassess=lambda: None,
    )
    reconciler = Reconciler(operator._definitions[0], env, root)
    reconciler.start()
    env.supervisor.spawn("timer", lambda: run_periodic_work([reconciler], env.timer))
    reconciler.lead()
    await asyncio.sleep(seconds)
    await reconciler.stand_down(0)
    await env.supervisor.close()
    return times


def gaps(times):
    return [later - earlier for earlier, later in itertools.pairwise(times)]


@pytest.mark.parametrize(
    ("error", "first", "longest"),
    [
        (TemporaryError, 0.5, 60),
        (KeyError, 0.5, 60),
        (asyncio.CancelledError, 0.5, 60),
        (PermanentError, 5, 600),
    ],
)
async def test_failures_back_off_with_jitter_and_no_resync_cuts_that_short(error, first, longest):
    async def fail(_):
        raise error("no")

    waits = gaps(await pass_times(fail, longest * 15))
    shares = [wait / min(first * 2**number, longest) for number, wait in enumerate(waits)]
    assert len(shares) > 15
    assert all(0.699 < share < 1.001 for share in shares)
    assert max(shares) - min(shares) > 0.05


async def test_a_success_resets_the_back_off():
    async def succeed_once(number):
        if number != 8:
            raise TemporaryError("no")
        return Requeue(0.01)

    before, requeue, after = gaps(await pass_times(succeed_once, 120))[6:9]
    assert before > 20
    assert requeue <= 0.011
    assert after <= 0.501


async def test_a_healthy_object_is_checked_every_ten_minutes():
    times = await pass_times(lambda _: asyncio.sleep(0), 1801)
    assert gaps(times)[1:] == pytest.approx([600, 600])


async def test_sixteen_passes_run_at_once():
    times = await pass_times(lambda _: asyncio.sleep(1), 4, objects=40)
    assert [round(time) for time in times] == [0] * 16 + [1] * 16 + [2] * 8


async def test_a_pass_that_hangs_is_cut_off_after_two_minutes_and_retried():
    times = await pass_times(lambda _: asyncio.Event().wait(), 200)
    assert gaps(times) == [pytest.approx(120.425, abs=0.076)]


async def test_a_check_repeats_each_minute_backs_off_when_it_fails_and_can_be_hastened():
    times = []

    async def check(ctx):
        times.append(asyncio.get_running_loop().time())
        if len(times) in (2, 4):
            ctx.recheck()
        if len(times) in (3, 4):
            raise TemporaryError("no")

    await pass_times(lambda _: asyncio.sleep(0), 130, checks=[check])
    routine, hastened, failed, failed_again, recovered = gaps(times)
    assert [routine, hastened, recovered] == pytest.approx([60, 0.5, 60])
    assert 0.349 < failed < 0.501
    assert 0.699 < failed_again < 1.001
