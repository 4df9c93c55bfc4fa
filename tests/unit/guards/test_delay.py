"""The deletion delay, at times that the table gives."""

import pytest

from trueup.guards.delay import DeletionDelay


@pytest.mark.parametrize(("later", "left"), [(0, 10), (4, 6), (10, 0), (99, 0)])
def test_it_runs_from_the_first_sight_of_each_deletion(later, left):
    delay = DeletionDelay()
    assert delay.left("first", 10, now=100) == 10
    assert delay.left("first", 10, now=100 + later) == left
    assert delay.left("second", 10, now=100 + later) == 10


def test_a_deletion_that_was_called_off_waits_the_whole_delay_again():
    delay = DeletionDelay()
    for name in ("called off", "pending"):
        delay.left(name, 10, now=0)
    delay.keep_only({"pending"})
    assert [delay.left(name, 10, now=8) for name in ("called off", "pending")] == [10, 2]
