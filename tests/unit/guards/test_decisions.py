"""What a partial decision covers, whose name a decision bears, and what the history keeps."""

import msgspec
import pytest
from msgspec.structs import replace

from trueup import Metadata
from trueup.ext import InputError
from trueup.guards import brake_rules
from trueup.guards.brake_rules import Deletion, Ledger
from trueup.guards.history import OVERFLOW, DecidedChange, decode_history, with_decisions
from trueup.guards.holds import HeldChange, Hold, HoldSpec
from trueup.kube.model.builtin import ObjectReference
from trueup.operations.decisions.approve import as_patch, prepare_answer
from trueup.operations.decisions.history import decisions_about

NOW = 1_800_000_000
CHANGES = [
    HeldChange(id=source, action="delete", reason="MassDeletion", resource=f"r{number}", source=source)
    for number, source in enumerate(["bucket/shop/a", "bucket/shop/b", "dbinstance/shop/b"])
]


def after(*steps):
    """A step is `approve` or `reject` with the words for --only, a script's patch, or `restore`."""
    spec = HoldSpec(reason="MassDeletion", summary="", digest="d", changes=CHANGES, plan=[*map(str, CHANGES)])
    hold = Hold(metadata=Metadata(name="h", uid="first", generation=1), spec=spec)
    for step in steps:
        if step == "restore":
            hold.metadata.uid, hold.metadata.generation = "second", 1
            continue
        if isinstance(patch := step, str):
            verb, *only = step.split()
            patch = as_patch(prepare_answer(hold, approve=verb == "approve", only=only), "ann", NOW)["spec"]
        hold.spec = msgspec.convert(msgspec.to_builtins(hold.spec) | patch, HoldSpec)
        hold.metadata.generation += 1
    return hold


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (["approve shop/a"], "approved held held"),
        (["reject shop/a"], "rejected held held"),
        (["approve shop/a Bucket/shop/b"], "approved approved held"),
        (["approve shop/a", "reject dbinstance/shop/b"], "approved held rejected"),
        (["approve shop/a", "reject shop/a"], "rejected held held"),
        (["reject shop/a", "approve"], "rejected approved approved"),
        (["approve", "reject shop/a"], "rejected approved approved"),
        (["approve shop/a", {"rejected": "d"}], "rejected rejected rejected"),
        (["approve", {"approved": None}], "held held held"),
        (["approve shop/a", {"digest": "other"}], "held held held"),
        (["approve shop/a", {"plan": ["something else"]}], "held held held"),
        (["approve shop/a", "reject bucket/shop/b", "restore"], "held rejected held"),
    ],
)
def test_a_decision_covers_what_it_names(steps, expected):
    deletions = [Deletion(change=change, kind="K", scope="s") for change in CHANGES]
    ledger = Ledger(states={"s": {change.id: "held" for change in CHANGES}})
    brake_rules.take_decision(ledger, after(*steps), deletions)
    assert [ledger.state_of(each) for each in deletions] == expected.split()


@pytest.mark.parametrize(
    ("steps", "refusal"),
    [
        (["approve shop/b"], "could mean bucket/shop/b or dbinstance/shop/b"),
        (["approve a"], "is not a NAMESPACE/NAME"),
        (["approve shop/a shop/z"], "is not a NAMESPACE/NAME"),
        (["approve", "approve shop/a"], "already approved as a whole"),
        (["reject shop/a", "approve shop/a"], "already rejected"),
        ([{"changes": []}, "approve shop/a"], "older operator"),
    ],
)
def test_an_only_that_would_not_do_what_it_says_is_refused(steps, refusal):
    with pytest.raises(InputError, match=refusal):
        after(*steps)


@pytest.mark.parametrize("given", [{"only": [""]}, {"reason": "a\nb"}, {"reason": "x" * 501}])
def test_an_empty_only_and_an_odd_reason_are_refused(given):
    with pytest.raises(InputError):
        prepare_answer(after(), approve=True, **given)


def test_an_objects_own_hold_is_decided_whole_and_only_by_its_name():
    about = ObjectReference(kind="Bucket", namespace="shop", name="a")
    spec = HoldSpec(reason="ReplacementNeeded", summary="", digest="d", plan=["x"], objects=[about])
    hold = Hold(metadata=Metadata(), spec=spec)
    assert as_patch(prepare_answer(hold, approve=True, only=["shop/a"]), None, NOW)["spec"]["approved"] == "d"
    with pytest.raises(InputError, match="lists bucket/shop/a"):
        prepare_answer(hold, approve=True, only=["shop/b"])


def test_the_report_says_what_is_kept():
    assert prepare_answer(after(), approve=False).covered == ["keep r0", "keep r1", "keep r2"]
    assert prepare_answer(after("reject shop/a"), approve=True).covered == [
        "keep r0",
        "delete r1",
        "delete r2",
    ]


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([], []),
        (["approve"], ["ann approved"]),
        ([{"approved": "d"}], ["None approved"]),
        (["approve", "reject shop/a"], ["ann approved", "ann rejected"]),
        ([{"approved": "d"}, "reject shop/a"], ["ann rejected", "None approved"]),
        (["approve", {"approved": None}, {"approved": "d"}], ["ann approved", "None approved"]),
        (["reject", "restore"], ["None rejected"]),
        (["reject shop/a", "approve bucket/shop/b", "restore"], ["None rejected"]),
    ],
)
def test_a_name_is_shown_only_for_its_own_decision(steps, expected):
    assert [f"{each.by} {each.answer}" for each in after(*steps).past_decisions()] == expected


def test_the_history_keeps_a_decision_once_and_for_the_set_time():
    first, second = after("reject shop/a", "approve").past_decisions()
    data = with_decisions({}, [first], NOW, 100)
    assert with_decisions(data, [first], NOW + 50, 100) == data
    assert with_decisions(data, [second], NOW + 99, 100).keys() == {first.id, second.id}
    assert with_decisions(data | {"bad": "{"}, [second], NOW + 100, 100).keys() == {second.id}


def test_a_full_history_drops_the_oldest_and_says_so():
    (decision,) = after("approve").past_decisions()
    large, data = replace(decision, changes=[DecidedChange(source="k/n/x", line="x" * 900)] * 4000), {}
    for number in range(10):
        data = with_decisions(data, [replace(large, id=str(number))], NOW + number, 100)
    assert sum(map(len, data.values())) < 700_000
    assert data.keys() == {*"56789", OVERFLOW}
    (cut,) = decisions_about("shop/a", [decode_history(data)["9"]])
    assert (cut.changes, cut.omitted) == ([], 3800)


@pytest.mark.parametrize(
    ("about", "count"),
    [("shop/b", 2), ("b", 2), ("Bucket/b", 1), ("bucket/shop/a", 1), ("r2", 1), ("h", 3), ("x/a", 0)],
)
def test_the_history_is_searched_by_object(about, count):
    assert (
        sum(len(each.changes) for each in decisions_about(about, after("approve").past_decisions())) == count
    )
