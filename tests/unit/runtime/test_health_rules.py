"""The health rules and the supervisor, without a cluster."""

import asyncio

import pytest

from trueup import Settings
from trueup.runtime.health.monitor import HealthMonitor
from trueup.runtime.health.rules import (
    HEALTHY,
    ControllerHealth,
    HealthStatus,
    across,
    assess_process,
    reasons_not_ready,
)
from trueup.runtime.health.tree import Scope, State
from trueup.runtime.process.tasks import Supervisor


@pytest.mark.parametrize(
    ("states", "expected"),
    [
        ("", "healthy"),
        ("suspended", "fatal"),
        ("suspended suspended", "fatal"),
        ("suspended healthy", "degraded"),
        ("suspended starting", "starting"),
        ("suspended waiting", "waiting"),
        ("waiting healthy", "degraded"),
    ],
)
def test_what_namespaces_come_to(states, expected):
    parts = {str(number): HealthStatus(State(state)) for number, state in enumerate(states.split())}
    assert across(parts, "namespace").state == expected


@pytest.mark.parametrize(
    ("controllers", "exits", "ready"),
    [
        ("fatal:busy", True, False),
        ("fatal:idle", False, False),
        ("fatal:busy healthy:idle", True, False),
        ("fatal:busy healthy:busy", False, False),
        ("fatal:busy healthy:monitor", True, False),
        ("fatal:monitor healthy:idle", False, True),
        ("waiting:busy", False, False),
        ("degraded:busy", False, True),
    ],
)
def test_what_controllers_come_to(controllers, exits, ready):
    pairs = [each.split(":") for each in controllers.split()]
    controllers = [
        ControllerHealth("c", HealthStatus(State(s)), role != "idle", role == "monitor") for s, role in pairs
    ]
    assert (assess_process(HEALTHY, controllers).state is State.FATAL) == exits
    assert (not reasons_not_ready(HEALTHY, controllers)) == ready


@pytest.mark.looptime
@pytest.mark.parametrize("on_fatal", ["exit", "stay"])
async def test_the_grace_starts_again_after_a_recovery(on_fatal):
    monitor = HealthMonitor("test", Settings(on_fatal=on_fatal), [])
    for state in (State.FATAL, State.HEALTHY, State.FATAL):
        monitor.set_essential("lease", HealthStatus(state, "refused"))
        await asyncio.sleep(59)
        assert not monitor.exit_cause.done()
    await asyncio.sleep(2)
    assert monitor.exit_cause.done() == (on_fatal == "exit")


async def test_the_process_quotes_the_present_cause_of_a_scope_and_callbacks_hear_only_of_states():
    heard = []
    monitor = HealthMonitor("test", Settings(), [heard.append])
    for cause in ("first", "second"):
        monitor.root.child("task", "job").set(State.DEGRADED, cause)
        await asyncio.sleep(0)
        assert monitor.root.cause == cause
    assert [change.cause for change in heard] == ["first", "first"]


@pytest.mark.looptime
@pytest.mark.parametrize("crash", [RuntimeError, asyncio.CancelledError])
@pytest.mark.parametrize("then_runs_for", [0, 1000])
async def test_a_crashed_task_is_restarted_and_its_scope_clears(crash, then_runs_for):
    changes, starts = [], []
    supervisor = Supervisor(Settings(), Scope("process", "test", changes.append))

    async def job():
        starts.append(None)
        if len(starts) == 1:
            raise crash()
        await asyncio.sleep(then_runs_for)

    supervisor.spawn("job", job)
    await asyncio.sleep(60)
    assert (len(starts), [change.state for change in changes]) == (2, ["degraded", "healthy"])
    await supervisor.close()
