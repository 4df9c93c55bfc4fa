"""The back-off that every retry loop shares."""

import pytest

from trueup.backoff import Backoff


@pytest.mark.parametrize(("earlier", "most"), [(0, 1), (1, 2), (3, 8), (6, 60), (5000, 60)])
def test_the_wait_doubles_up_to_its_bound_and_jitter_only_shortens_it(earlier, most):
    waits = {Backoff(1, 60, failures=earlier).failed() for _ in range(50)}
    assert len(waits) > 1 and 0.7 * most <= min(waits) and max(waits) <= most


def test_failures_add_up_until_a_success():
    backoff = Backoff(1, 60)
    assert [backoff.failed() for _ in range(3)][-1] > 2
    backoff.reset()
    assert backoff.failed() <= 1
