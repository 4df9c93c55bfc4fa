"""The planner: each marker, and each loosened comparison beside a real change."""

from typing import Annotated

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trueup.kube.model.objects import Model
from trueup.managed.planning import fields
from trueup.managed.planning.diff import identity_parts, make_plan
from trueup.managed.planning.fields import Compare, Fixed, Identifies, Members, WriteOnly


class Grant(Model):
    role: str
    scope: str | None = None


class Disk(Model):
    size: int | None = None
    kind: Annotated[str | None, Fixed()] = None


class Spec(Model):
    name: Annotated[str, Identifies()] = "a"
    size: int | None = None
    options: dict[str, str] | None = None
    zone: Annotated[str | None, Fixed()] = None
    password: Annotated[str | None, WriteOnly()] = None
    engine: Annotated[str | None, Compare(fields.ignoring_case)] = None
    ports: Annotated[list[int] | None, Compare(fields.as_set)] = None
    policy: Annotated[str | None, Compare(fields.as_json)] = None
    storage: Annotated[int | None, Compare(fields.at_least)] = None
    disk: Disk | None = None
    tags: Annotated[dict[str, str] | None, Members()] = None
    grants: Annotated[list[Grant] | None, Members(lambda grant: grant.role, exclusive=True)] = None
    subnets: Annotated[list[str] | None, Members(), Fixed()] = None


def paths(plan):
    return [change.path for change in plan.changes]


def test_unset_fields_are_not_compared_and_keep_their_values():
    seen = Spec(size=3, zone="z", disk=Disk(size=1, kind="k"), tags={"x": "1"}, grants=[Grant(role="r")])
    plan = make_plan(Spec(), seen, {})
    assert (plan.action, plan.target) == ("none", seen)


def test_a_falsy_value_is_set():
    assert make_plan(Spec(size=0), Spec(size=3), {}).describe() == "size: 3 -> 0"


def test_a_create_lists_what_is_set_but_no_secret():
    plan = make_plan(Spec(zone="z", password="hunter2"), None, {})
    assert (plan.action, plan.target.password) == ("create", "hunter2")
    assert plan.describe() == 'name: (unset) -> "a"; zone: (unset) -> "z"'


def test_identifying_and_write_only_fields_are_never_compared():
    assert make_plan(Spec(name="path/a", password="p"), Spec(), {}).action == "none"
    assert identity_parts(Spec(size=1)) == ("a",)


@pytest.mark.parametrize("wanted", [Spec(zone="y"), Spec(disk=Disk(kind="y")), Spec(subnets=["y"])])
def test_a_fixed_field_forces_replacement(wanted):
    plan = make_plan(wanted, Spec(zone="x", disk=Disk(kind="x"), subnets=["x"]), {})
    assert plan.action == "replace"
    assert plan.describe().endswith("(forces replacement)")


@pytest.mark.parametrize(
    ("name", "seen", "same", "different"),
    [
        ("engine", "STANDARD", "standard", "standards"),
        ("ports", [1, 2], [2, 1, 1], [1]),
        ("ports", None, [], [1]),
        ("policy", '{"a": 1, "b": [1, 2]}', '{"b":[1,2],"a":1}', '{"a": 1, "b": [2, 1]}'),
        ("policy", '{"a": 1}', '{"a":1}', '{"a": true}'),
        ("policy", "not json", "not json", "not  json"),
        ("storage", 20, 10, 21),
        ("options", {"a": "1", "b": "2"}, {"a": "1"}, {"a": "2"}),
    ],
)
def test_a_loosened_comparison_still_writes_a_real_change(name, seen, same, different):
    observed = Spec(**{name: seen})
    assert make_plan(Spec(**{name: same}), observed, {}).action == "none"
    plan = make_plan(Spec(**{name: different}), observed, {})
    assert (plan.action, paths(plan), plan.changes[0].desired) == ("update", [name], different)


def test_the_target_keeps_what_the_spec_is_silent_about():
    seen = Spec(storage=20, disk=Disk(size=1, kind="k"), options={"a": "1", "b": "2"})
    plan = make_plan(Spec(storage=10, disk=Disk(size=2), options={"a": "3"}), seen, {})
    assert plan.target == Spec(storage=20, disk=Disk(size=2, kind="k"), options={"a": "3", "b": "2"})
    assert [change.path for change in plan.changes_to("disk")] == ["disk.size"]


@pytest.mark.parametrize("tags", [None, {}])
def test_only_members_that_trueup_made_are_revoked(tags):
    plan = make_plan(Spec(tags=tags), Spec(tags={"ours": "1", "theirs": "2"}), {"tags": ["ours", "gone"]})
    assert (paths(plan), plan.target.tags) == (["tags[ours]"], {"theirs": "2"})


def test_an_exclusive_field_removes_strangers_only_while_it_is_set():
    seen, made = Spec(grants=[Grant(role="ours"), Grant(role="theirs")]), {"grants": ["ours"]}
    assert paths(make_plan(Spec(grants=[]), seen, made)) == ["grants[ours]", "grants[theirs]"]
    assert paths(make_plan(Spec(), seen, made)) == ["grants[ours]"]


def test_a_withheld_field_is_left_as_it_is():
    plan = make_plan(Spec(size=2, disk=Disk(size=2)), Spec(size=1, disk=Disk(size=1)), {}, ["disk.size"])
    assert (paths(plan), plan.target.disk.size) == (["size"], 1)


words, numbers = st.sampled_from(["a", "A", "b"]), st.integers(0, 2)
maps = st.dictionaries(words, words)
optional = {
    "size": numbers,
    "options": maps,
    "zone": words,
    "engine": words,
    "ports": st.lists(numbers, max_size=3),
    "policy": st.sampled_from(["{}", "{ }", "[1]", "{"]),
    "storage": numbers,
    "disk": st.builds(Disk, size=st.none() | numbers, kind=st.none() | words),
    "tags": maps,
    "grants": st.lists(st.builds(Grant, role=words, scope=st.none() | words), unique_by=lambda g: g.role),
}
specs = st.fixed_dictionaries({name: st.none() | s for name, s in optional.items()}).map(lambda v: Spec(**v))


@given(specs, st.none() | specs, st.dictionaries(st.sampled_from(["tags", "grants"]), st.lists(words)))
def test_nothing_is_left_to_plan_once_the_target_is_applied(desired, observed, made):
    target = make_plan(desired, observed, made).target
    again = make_plan(desired, target, made)
    assert (again.action, again.changes, again.target) == ("none", (), target)
