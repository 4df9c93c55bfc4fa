"""Workers start on demand and periodic work shares one timer, so an idle kind costs only its watch."""

import asyncio
import contextlib
from collections import Counter

from support.cluster import eventually

import trueup
from trueup.runtime.outcomes import NotLeaderError


async def idle_tasks(cluster, kinds):
    """The tasks, by name, of an operator whose controllers have each run a check and a pass."""
    operator, done = trueup.Operator("idle", publishes_report=False), []

    async def note(*_):
        done.append(True)

    for number in range(kinds):
        # A selector of its own keeps each controller from sharing a watch.
        operator.controller(
            trueup.ConfigMap,
            name=f"kind{number}",
            labels=f"!not{number}",
            fields="metadata.name=one",
            checks=[note],
        )(note)
    before = asyncio.all_tasks()

    def tasks():
        return Counter(task.get_name().partition("-")[0] for task in asyncio.all_tasks() - before)

    async with operator.running(cluster.settings()):
        await eventually(lambda: len(done) >= 2 * kinds and not {"worker", "check"} & tasks().keys())
        return tasks()


async def test_an_idle_kind_has_no_task_but_its_watch(cluster):
    await cluster.create(trueup.ConfigMap, "one")
    one, many = await idle_tasks(cluster, 1), await idle_tasks(cluster, 30)
    assert (one.pop("watch"), many.pop("watch")) == (1, 30)
    assert many == one


async def test_a_worker_has_the_fence_when_its_key_comes_from_outside_the_operator(cluster):
    operator, fenced = trueup.Operator("idle", publishes_report=False), []

    @operator.controller(trueup.ConfigMap, fields="metadata.name=one")
    async def write_after_losing_the_lease(obj, ctx):
        running._election.fence.close()
        with contextlib.suppress(NotLeaderError):
            trueup.ensure_leader()
            return fenced.append(False)
        return fenced.append(True)

    await cluster.create(trueup.ConfigMap, "one")
    async with operator.running(cluster.settings(namespaces=("default",))) as running:
        await eventually(lambda: running.is_ready and running.is_leader)
        running.add_namespace(cluster.namespace)
        await eventually(lambda: fenced)
    assert fenced[0]
