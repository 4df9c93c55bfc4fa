"""Runs the state machine, with all of trueup's fixes or with one taken out."""

import collections
import contextlib
import gc
import itertools
import os
import re
from concurrent.futures import ProcessPoolExecutor
from unittest import mock

import structlog
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test
from model.machine import People

from trueup.dns.sync.zones import zone
from trueup.guards import brake_rules, holds
from trueup.managed.lifecycle import claims, facts, poller

_as_deletion, _forget, _read_rejections = zone.as_deletion, brake_rules.forget, facts.read_rejections


def _known_by_content(*args, **kwargs):
    deletion = _as_deletion(*args, **kwargs)
    deletion.change.id += deletion.change.content
    return deletion


async def _hears_and_forgets(*args, **kwargs):
    return await _read_rejections(*args, **kwargs) | {"rejected": frozenset()}


def _returning(value):
    return mock.AsyncMock(return_value=value)


# What release 0.1.0 did instead, and the rule that it must be found to break.
WITHOUT = {
    "identity-not-content": (
        mock.patch.object(zone, "as_deletion", _known_by_content),
        "not_held|not_rejected",
    ),
    "unseen-is-not-ended": (
        mock.patch.object(
            brake_rules, "forget", lambda ledger, asked, _: _forget(ledger, asked, lambda *_: True)
        ),
        "not_held|not_rejected",
    ),
    "rejection-outlasts-gate": (
        mock.patch.object(facts, "read_rejections", _hears_and_forgets),
        "not_rejected",
    ),
    "reinstalled-crd": (
        mock.patch.object(claims, "_outlived_its_crd", lambda *_: False),
        "a_person_deleted_it",
    ),
    # That release had no --only.
    "only-is-not-all": (mock.patch.object(holds.Hold, "narrowed", lambda hold, _: hold), "not_held"),
    "hold-goes-with-object": (
        mock.patch.object(poller, "sweep_holds", _returning(None)),
        "outlives its object",
    ),
}


def search(runs, number, *, steps=50, without=None, shrink=True):
    """It raises AssertionError for the first history that breaks a rule."""
    chosen = settings(
        max_examples=runs,
        stateful_step_count=steps,
        derandomize=False,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
        report_multiple_bugs=False,
        phases=[Phase.generate, *[Phase.shrink] * shrink],
    )
    with quietly(), WITHOUT[without][0] if without else contextlib.nullcontext():
        run_state_machine_as_test(seed(number)(lambda: People()), settings=chosen)


@contextlib.contextmanager
def quietly():
    before = structlog.get_config()
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger("critical"))
    try:
        yield
    finally:
        structlog.configure(**before)


def _steps_taken(number):
    People.seen.clear()
    gc.set_threshold(50_000)
    search(runs=40, number=number, steps=150)
    return People.seen


def search_at_length(steps, first_seed):
    """Each seed is a search of its own, and they share the machine's cores."""
    seen, workers = collections.Counter(), os.cpu_count()
    seeds = itertools.count(first_seed)
    with ProcessPoolExecutor(workers) as pool:
        running = collections.deque(pool.submit(_steps_taken, next(seeds)) for _ in range(workers))
        while running:
            seen += running.popleft().result()
            print(", ".join(f"{what}: {count}" for what, count in seen.most_common()), flush=True)
            if seen["step"] < steps:
                running.append(pool.submit(_steps_taken, next(seeds)))


def steps_to_find(fix, first_seed):
    """None if the search does not find that the fix is missing."""
    People.seen.clear()
    for number in range(first_seed, first_seed + 30):
        try:
            search(runs=30, number=number, without=fix, shrink=False)
        except AssertionError as error:
            return People.seen["step"] if re.search(WITHOUT[fix][1], str(error)) else None
    return None
