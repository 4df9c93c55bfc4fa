"""The one state of each name in a zone, and the indexes that follow from it."""

from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from trueup.dns.sync.zones.names import NameStates

CHANGES = st.fixed_dictionaries(
    {},
    optional={
        "staying": st.lists(st.sampled_from(["service", "ingress", ""]), max_size=2).map(tuple),
        "deletions": st.sampled_from([[], ["a deletion"]]),
        "problems": st.sampled_from([[], ["a problem"]]),
        "spared": st.booleans(),
        "step": st.sampled_from(["done", "due", "working"]),
        "unplanned": st.sampled_from([None, "changed", "listed"]),
        "invalid": st.sampled_from([(), ("a write",)]),
    },
)


@given(st.lists(st.tuples(st.sampled_from("abc"), CHANGES), max_size=12))
def test_the_indexes_and_the_counts_follow_from_the_states(updates):
    names = NameStates()
    for name, changes in updates:
        names.update(name, **changes)
        assert all((getattr(names[name], key) or None) == (value or None) for key, value in changes.items())
    states = {name: names[name] for name in "abc"}
    assert names.unsettled == {name: state for name, state in states.items() if state.is_unsettled}
    assert names.pending == {name: state for name, state in states.items() if state.is_pending}
    due = {name for name, state in states.items() if state.step == "due"}
    assert (names.due, set(names.at("due"))) == (len(due), due)
    assert names.unplanned == sum(state.unplanned is not None for state in states.values())
    assert names.owned == sum(len(state.staying) + len(state.deletions) for state in states.values())
    assert +names.staying == Counter(kind for state in states.values() for kind in state.staying)


def test_a_name_with_an_invalid_write_is_pending_until_that_is_taken():
    names = NameStates()
    names.update("a", invalid=("a write",))
    assert names["a"].is_pending
    assert (names.take_invalid(), names.all) == (["a write"], {})
