"""What replicas that each review their own zones tell one another through the ledger."""

import pytest

from trueup.guards.brake_rules import Burst, Deletion, Ledger, keep_for_others, start
from trueup.guards.holds import HeldChange, Hold, HoldSpec
from trueup.guards.settings import GuardSettings
from trueup.kube.model.objects import Metadata

RECORD = Deletion(change=HeldChange(id="a", action="delete", reason="MassDeletion"), kind="crd", scope="zone")


def review(ledger, deletions, *, held="1/2", is_whole=True):
    shards = ["0/2", "1/2"]
    foreign = [each for each in shards if each != held]
    burst = Burst(
        deletions=deletions, survivors={"crd": 99}, shards=shards, foreign_shards=foreign, is_whole=is_whole
    )
    start(ledger, burst, deletions, 0.0, GuardSettings())


@pytest.mark.parametrize(
    ("told", "before", "state"),
    [
        ("0/2", None, "counted"),
        ("1/2", None, "held"),
        ("1/2", {}, "counted"),
        ("1/2", {"is_whole": False}, "held"),
        ("1/2", {"held": "0/2"}, "held"),
        ("2/3", {"held": "0/2"}, "held"),
    ],
)
def test_a_shard_holds_its_part_of_a_burst_once_it_has_seen_all_of_it(told, before, state):
    """`before` describes an earlier review, which saw no deletion."""
    ledger = Ledger(must_hold={told: "30 records are deleted"})
    if before is not None:
        review(ledger, [], **before)
    review(ledger, [RECORD])
    assert ledger.state_of(RECORD) == state


def test_a_rejection_that_the_ledger_lacks_is_kept_only_once():
    spec = HoldSpec(reason="MassDeletion", summary="", changes=[RECORD.change], digest="d", rejected="d")
    hold, ledger = Hold(metadata=Metadata(uid="one"), spec=spec), Ledger()
    keep_for_others(ledger, hold)
    assert ledger.states == {"": {"a": "rejected"}}
    ledger.states = {}
    keep_for_others(ledger := ledger.copy(), hold)
    assert ledger.states == {}
