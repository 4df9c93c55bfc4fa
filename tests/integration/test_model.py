"""A short search for a history that destroys what should stay, and the histories that once did."""

import asyncio
from unittest import mock

import pytest
from model.machine import HOSTS, VAULTS, People
from model.search import WITHOUT, quietly, search
from model.world import Flags

from trueup.managed.lifecycle import reconcile


def test_no_history_destroys_what_should_stay():
    People.seen.clear()
    search(runs=15, number=1)
    assert People.seen["step"] > 300
    assert People.seen["deletion"] + People.seen["DNS deletion"] > 0


def edit_rejected_records(people):
    people.delete(HOSTS, 70, approve=False)
    people.edit_in_aws("h0", "content")


def narrow_the_domain_filter(people):
    people.delete(HOSTS, 70, approve=False)
    people.restart(Flags(domains=("h0.example.com",)), 70)


def reject_at_the_gate(people):
    people.shut_or_clear_the_gate()
    people.edit("v0", "size", approve=False)


def delete_an_object_that_asks(people):
    people.edit("v0", "region", approve=None)
    people.force_the_object_away("v0")


def approve_one_record(people):
    people.delete(HOSTS, 70, approve=None)
    people.decide_only_one(0, 0, approve=True, then=3)


HISTORIES = {
    "only-is-not-all": approve_one_record,
    "identity-not-content": edit_rejected_records,
    "unseen-is-not-ended": narrow_the_domain_filter,
    "rejection-outlasts-gate": reject_at_the_gate,
    "reinstalled-crd": lambda people: people.restart(Flags(limit=99), 5) or people.reinstall_a_crd("vaults"),
    "hold-goes-with-object": delete_an_object_that_asks,
}


def play(history):
    people = People()
    try:
        people.install(gate_is_shut=False)
        history(people)
        people.nothing_that_should_stay_was_destroyed()
    finally:
        people.teardown()


@pytest.mark.parametrize("fix", WITHOUT)
def test_the_judge_notices_a_fix_that_is_taken_out(fix):
    patch, rule = WITHOUT[fix]
    with quietly():
        play(HISTORIES[fix])
        with patch, pytest.raises(AssertionError, match=rule):
            play(HISTORIES[fix])


def test_a_crd_that_is_reinstalled_behind_a_narrow_filter_deletes_nothing():
    def history(people):
        people.restart(Flags(domains=("h0.example.com",)), 5)
        people.reinstall_a_crd("dnsendpoints")

    with quietly():
        play(history)


@pytest.mark.parametrize("names", [HOSTS, VAULTS])
def test_tenants_and_parts_are_decided_apart(names):
    """The first three are the shop's, which is more than the limit, and the last is another tenant's."""

    def history(people):
        def left():
            records = {name[:2] for name, type in people.world.records if type == "A"}
            return [name for name in names if name in {*records, *people.world.vaults}]

        def held():
            return sorted(len(hold["spec"]["plan"]) for hold in people.api.objects["holds"].values())

        people.delete(names, 100, approve=None)
        assert (left(), held()) == (list(names), [1, 3])
        shops = next(n for n, hold in enumerate(people._holds()) if len(hold["spec"]["plan"]) == 3)
        people.decide_only_one(shops, 0, approve=True, then=0)
        people.decide_only_one(shops, 1, approve=False, then=70)
        assert (left(), held()) == (list(names[1:]), [1, 1])

    with quietly():
        play(history)


def test_an_approval_does_not_cover_a_later_deletion():
    def history(people):
        people.reinstall_a_crd("dnsendpoints")
        people.restart(Flags(policy="retain"), 5)
        people.approve_or_reject(0, approve=True, then=0)
        people.create("h2")
        people.restart(Flags(), 70)
        people.reinstall_a_crd("dnsendpoints")

    with quietly():
        play(history)


def test_a_window_that_is_set_later_releases_nothing_from_a_hold():
    """The restart comes before each held object has noted its Hold."""

    def history(people):
        people.delete(VAULTS, 70, approve=None)
        people.wait(330)
        assert people.judge.stories["v3"].held
        people.world.stop()
        people.api.patch("vaults", "preview", "v3", {"status": {"needsApproval": None, "hold": None}})
        people.restart(Flags(window=300), 70)

    with quietly():
        play(history)


@pytest.mark.parametrize("lead", [0.25, 0.5, 0.75])
def test_a_rejection_that_arrives_during_a_pass_is_not_withdrawn_with_its_hold(lead):
    """The pass has read the Holds and is still observing when the gate clears and a person says no."""

    def history(people):
        people.shut_or_clear_the_gate()
        people.delete(("v3",), 70, approve=None)
        people.api.patch("vaults", "preview", "v3", {"metadata": {"annotations": {"wake": "up"}}})
        people.wait(lead)
        people.shut_or_clear_the_gate()
        people.approve_or_reject(0, approve=False, then=3)
        assert "v3" in people.world.vaults

    with quietly():
        play(history)


def reject_a_deletion(people):
    people.delete(("v3",), 70, approve=False)


def reject_a_resize_and_edit_again(people):
    people.edit("v3", "size", approve=None)
    people.world.stop()
    people.approve_or_reject(0, approve=False, then=0)
    people.edit("v3", "region", approve=None)
    people.restart(Flags(), 15)
    people.edit("v3", "region", approve=None)


@pytest.mark.parametrize("reject", [reject_a_deletion, reject_a_resize_and_edit_again])
def test_a_rejection_is_saved_before_its_hold_goes(reject):
    """Someone else writes the status just as the Hold is deleted, so the rest of that pass is lost."""

    def history(people):
        delete = people.api.delete

        def interfering(plural, *args, **kwargs):
            if plural == "holds":
                people.api.patch("vaults", "preview", "v3", {"status": {"plan": ["by another install"]}})
            return delete(plural, *args, **kwargs)

        people.api.delete = interfering
        people.shut_or_clear_the_gate()
        reject(people)

    with quietly():
        play(history)


def test_a_hold_cannot_be_rejected_once_its_change_is_being_written():
    """The gate has cleared, and a person rejects at the last moment at which the Hold exists."""

    def history(people):
        delete, size = people.api.delete, people.world.vaults["v3"].state.size

        def rejecting_first(plural, *args, **kwargs):
            if plural == "holds":
                people.api.delete = delete
                people._answer(people._holds()[0], False)
            return delete(plural, *args, **kwargs)

        people.shut_or_clear_the_gate()
        people.edit("v3", "size", approve=None)
        people.api.delete = rejecting_first
        people.shut_or_clear_the_gate()
        people.wait(70)
        assert people.api.delete == delete and people.world.vaults["v3"].state.size == size

    with quietly():
        play(history)


BLINKERED = [Flags(domains=("h0.example.com",)), Flags(namespaces=("shop",)), Flags(dry_run=True)]


@pytest.mark.parametrize("flags", BLINKERED)
@pytest.mark.parametrize("first_by_its_crd", [False, True])
def test_an_approval_does_not_cover_a_record_that_lost_its_crd_since(flags, first_by_its_crd):
    """The operator does not see that the record was declared again, so its Hold stays."""

    def history(people):
        if first_by_its_crd:
            people.reinstall_a_crd("dnsendpoints")
        people.delete(HOSTS, 70, approve=None)
        people.restart(flags, 0.5)
        people.create("h3")
        people._answer_about(["h3"], 3, approve=True)
        people.reinstall_a_crd("dnsendpoints")
        people.restart(Flags(limit=99), 70)
        assert ("h3.example.com", "A") in people.world.records
        people._answer_about(["h3"], 3, approve=True)
        people.wait(20)
        assert ("h3.example.com", "A") not in people.world.records

    with quietly():
        play(history)


@pytest.mark.parametrize(
    "meanwhile", ["someone else makes the change, and undoes it", "another Hold is raised"]
)
def test_a_rejection_outlasts_a_restore_with_no_status(meanwhile):
    def history(people):
        people.world.gate_is_shut = True
        people.edit("v2", "size", approve=False)
        for _ in range(2):
            if meanwhile.startswith("someone"):
                people.edit_in_aws("v2", "content")
                people.restart(Flags(), 70)
            else:
                people.edit("v2", "region", approve=None)
        assert [hold["spec"]["plan"] for hold in people._holds()] == [["size: 1 -> 2"]]
        people.restore_from_backup(with_status=False)
        people.world.gate_is_shut = False
        people.wait(70)
        assert people.world.vaults["v2"].state.size == 1
        people.approve_or_reject(0, True, 3)
        people.wait(70)
        assert (people.world.vaults["v2"].state.size, people._holds()) == (2, [])

    with quietly():
        play(history)


def test_approving_a_later_hold_ends_an_earlier_rejection():
    def history(people):
        people.world.gate_is_shut = True
        people.edit("v2", "size", approve=False)
        people.edit("v2", "region", approve=None)
        (later,) = (hold for hold in people._holds() if "rejected" not in hold["spec"])
        people._answer(later, True)
        people.wait(70)
        # The plan no longer says that the size was rejected, so it is another plan, and is shown again.
        (again,) = people._holds()
        people._answer(again, True)
        people.wait(70)
        state = people.world.vaults["v2"].state
        assert (state.size, state.region, people._holds()) == (2, "south", [])

    with quietly():
        play(history)


def test_an_approval_that_arrives_during_a_pass_ends_the_rejection():
    def history(people):
        async def approving_late(ask, *more, is_approved=reconcile.is_approved):
            for hold in people._holds():
                people._answer(hold, True)
            await asyncio.sleep(0.1)
            return await is_approved(ask, *more)

        people.world.gate_is_shut = True
        people.edit("v2", "size", approve=False)
        with mock.patch.object(reconcile, "is_approved", approving_late):
            people.wait(70)
        assert people.world.vaults["v2"].state.size == 2
        assert "rejected" not in people.api.get("vaults", "shop", "v2")["status"]

    with quietly():
        play(history)
