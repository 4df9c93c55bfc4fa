"""The loop breaker with the default durations, on a clock that the test moves."""

import msgspec
import pytest

from trueup.guards import loop_breaker
from trueup.guards.changes import Change
from trueup.guards.loop_breaker import History, Limits
from trueup.guards.settings import GuardSettings
from trueup.managed.kind import ManagedKind
from trueup.runtime.settings import Settings

LIMITS = Limits(ManagedKind.max_writes, GuardSettings().settle_time, Settings().resync)
SIZE, TIER = Change("size", 1, 2), Change("tier", "a", "b")


class Loop:
    """Every pass starts from the stored JSON, as it would after a restart."""

    def __init__(self):
        self.now, self.generation, self.stored, self.writes = 1_800_000_000.0, 1, b"null", 0

    @property
    def contested(self):
        return loop_breaker.contested_fields(msgspec.json.decode(self.stored, type=History))

    def read(self, *changes, after=1.0, counts=True):
        self.now += after
        history = msgspec.json.decode(self.stored, type=History | None)
        history = loop_breaker.for_generation(history, self.generation, self.now, LIMITS)
        history = loop_breaker.note_read(history, changes, self.now, LIMITS)
        ruling = loop_breaker.rule(history, changes, self.now, LIMITS)
        if changes and not ruling:
            history = loop_breaker.note_write(history, changes, self.now, counts=counts)
            self.writes += 1
        self.stored = msgspec.json.encode(history)
        return ruling.kind if ruling else "wrote" if changes else "in-sync"


@pytest.fixture
def loop():
    return Loop()


def fight(loop):
    loop.read()
    for _ in range(3):
        assert (loop.read(SIZE, after=LIMITS.resync), loop.read()) == ("wrote", "in-sync")
    assert loop.read(SIZE, after=LIMITS.resync) == "contested"


@pytest.mark.parametrize("lag", [0, 9, 25])
def test_lagging_reads_and_occasional_drift_never_trip(loop, lag):
    for _ in range(20):
        assert loop.read(SIZE, after=LIMITS.resync) == "wrote"
        assert {loop.read(SIZE) for _ in range(lag)} <= {"settling", "wrote"}
        assert {loop.read(), *(loop.read(after=LIMITS.resync) for _ in range(5))} == {"in-sync"}
        assert not loop.contested
    assert loop.writes == 20 * (1 + lag // LIMITS.settle_time)


def test_an_ignored_write_stops_until_the_spec_changes(loop):
    assert [loop.read(SIZE, after=11) for _ in range(4)] == ["wrote"] * 3 + ["not-converging"]
    assert loop.read(SIZE, after=1e7) == "not-converging"
    loop.generation += 1
    assert loop.read(SIZE) == "wrote"


def test_a_spec_change_still_waits_for_the_last_write(loop):
    loop.read(SIZE)
    loop.generation += 1
    assert (loop.read(), loop.read(after=LIMITS.settle_time)) == ("settling", "in-sync")


def test_failed_writes_do_not_count(loop):
    assert {loop.read(SIZE, after=11, counts=False) for _ in range(10)} == {"wrote"}


def test_contested_repairs_slow_down_but_go_on(loop):
    fight(loop)
    for _ in range(144):
        if loop.read(SIZE, after=LIMITS.resync) == "wrote":
            loop.read()
        assert loop.contested == ["size"]
    assert 144 / 8 < loop.writes - 3 < 144 / 4


def test_a_contest_clears_on_a_spec_change(loop):
    fight(loop)
    loop.generation += 1
    assert (loop.read(SIZE), loop.contested) == ("wrote", [])


def test_a_contest_clears_when_the_other_writer_stops(loop):
    fight(loop)
    for _ in range(5):
        loop.read(after=LIMITS.resync)
    assert not loop.contested


def test_a_contest_does_not_delay_another_fields_repair(loop):
    fight(loop)
    assert loop.read(SIZE, TIER) == "wrote"


def test_two_fields_that_undo_each_other_are_stopped(loop):
    differing, other = SIZE, TIER
    for _ in range(100):
        if loop.read(differing) == "wrote":
            differing, other = other, differing
    assert loop.contested
    assert loop.writes <= 8


def test_a_write_that_fails_late_is_not_counted_and_ends_no_fight(loop):
    fight(loop)
    assert loop.read(SIZE, TIER) == "wrote"
    history = loop_breaker.without_writes(msgspec.json.decode(loop.stored, type=History))
    assert (loop_breaker.writes_so_far(history), loop_breaker.contested_fields(history)) == (0, ["size"])
    assert [entry.field for entry in history.fields] == ["size"]
    assert loop_breaker.rule(history, [TIER], loop.now, LIMITS) is None


@pytest.mark.parametrize(
    ("changes", "after", "is_kept"), [([SIZE], 3600, True), ([], 1, True), ([], 3600, False)]
)
def test_a_failure_is_kept_until_nothing_is_left_to_write(changes, after, is_kept):
    """A repair is found only after a read that shows no difference, so its failure outlasts that read."""
    failed = History(failure=loop_breaker.WriteFailure(reason="Down", message="it is down"))
    history = loop_breaker.note_read(loop_breaker.note_failure(failed, 0.0, LIMITS), changes, after, LIMITS)
    assert (history.failure is not None) == is_kept


def test_an_edit_does_not_hide_that_writes_fail():
    failed = History(generation=1, failure=loop_breaker.WriteFailure(reason="Down", message="it is down"))
    assert loop_breaker.for_generation(failed, 2, 0.0, LIMITS).failure == failed.failure
