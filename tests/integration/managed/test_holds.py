"""Nothing is replaced until someone who may update Holds approves that exact plan."""

import pytest
from support.cluster import eventually
from support.processes import trueup
from support.vault import Vault, vault_operator

from trueup.errors import InputError
from trueup.guards.holds import Hold
from trueup.kube.client.client import Client
from trueup.kube.errors import Invalid
from trueup.managed.kind import Objection
from trueup.operations.decisions.approve import answer_hold


async def next_hold(cluster, *earlier):
    async def probe():
        known = [hold["metadata"]["uid"] for hold in earlier]
        return [hold for hold in await cluster.list(Hold) if hold["metadata"]["uid"] not in known]

    (hold,) = await eventually(probe, 10)
    return hold


def name_of(hold):
    return hold["metadata"]["name"]


async def approve(cluster, hold):
    await answer_hold(Client(cluster.transport), name_of(hold), cluster.namespace, "default", approve=True)


@pytest.fixture
async def hold(cluster, bank):
    """The Hold for moving a vault south, with the operator stopped."""
    await cluster.create(Vault, "a", {"name": "a"})
    async with vault_operator(cluster, bank):
        await cluster.ready(Vault, "a")
        await cluster.patch(Vault, "a", {"spec": {"region": "south"}})
        message = await cluster.reason(Vault, "a", "ReplacementNeeded")
    hold = await next_hold(cluster)
    assert f"trueup approve {name_of(hold)}" in message
    return hold


async def test_a_replacement_waits_for_the_command_and_uses_it_once(cluster, bank, hold):
    assert hold["spec"]["plan"] == ['region: "north" -> "south" (forces replacement)']
    async with vault_operator(cluster, bank):
        await bank.passes()
        assert bank.writes == ["create"]
        done = await trueup("approve", name_of(hold), kubeconfig=cluster.kubeconfig)
        assert (done.status, hold["spec"]["plan"][0] in done.stdout) == (0, True), done
        await cluster.ready(Vault, "a")
        assert (bank["a"].region, await cluster.list(Hold)) == ("south", [])
        bank.drift("a", region="north")
        await next_hold(cluster, hold)
        await bank.passes()
    assert bank.writes == ["create", "delete", "create"]


@pytest.mark.parametrize("change", ["spec", "drift", "incarnation", "text"])
async def test_an_approval_is_checked_against_a_fresh_plan(cluster, bank, hold, change):
    if change == "text":  # The admission policy refuses this once someone has decided.
        await cluster.patch(Hold, name_of(hold), {"spec": {"plan": ["nothing much"]}})
    await approve(cluster, hold)
    if change == "spec":
        await cluster.patch(Vault, "a", {"spec": {"region": "east"}})
    elif change == "drift":
        bank.drift("a", region="west")
    elif change == "incarnation":
        bank.put(bank["a"], bank.vaults["a"].owner)
    async with vault_operator(cluster, bank):
        fresh = await next_hold(cluster, hold)
        await bank.passes(2)
    assert (bank.writes, await cluster.list(Hold)) == (["create"], [fresh])


async def test_deleting_a_hold_approves_nothing(cluster, bank, hold):
    async with vault_operator(cluster, bank):
        await cluster.delete(Hold, name_of(hold))
        assert (await next_hold(cluster, hold))["spec"] == hold["spec"]
        await bank.passes(2)
    assert bank.writes == ["create"]


async def test_a_deleted_approval_is_void_while_a_finalizer_keeps_it(cluster, bank, hold):
    await approve(cluster, hold)
    await cluster.patch(Hold, name_of(hold), {"metadata": {"finalizers": ["example.com/keep"]}})
    await cluster.delete(Hold, name_of(hold))
    async with vault_operator(cluster, bank):
        await bank.passes()
    assert bank.writes == ["create"]
    with pytest.raises(InputError, match="being deleted"):
        await approve(cluster, hold)


async def test_a_hold_that_the_cache_misses_is_no_error(cluster, bank, hold):
    await cluster.patch(Hold, name_of(hold), {"metadata": {"labels": None}})
    async with vault_operator(cluster, bank):
        assert (await next_hold(cluster, hold))["metadata"]["labels"] == hold["metadata"]["labels"]
        await bank.passes(2)
    assert (bank.writes, await cluster.events("Error")) == (["create"], [])


async def test_a_hold_cannot_be_created_approved(cluster, bank):
    with pytest.raises(Invalid, match="already decided"):
        await cluster.create(Hold, "h", {"reason": "R", "summary": "s", "digest": "d", "approved": "d"})


async def test_approving_needs_the_right_to_update_holds(cluster, control_plane, hold):
    kubeconfig = control_plane.service_account_kubeconfig(cluster.namespace, "tenant")
    create = ("-n", cluster.namespace, "create")
    control_plane.kubectl(
        *create, "role", "r", "--verb=get,list,create,delete", "--resource=holds.trueup.dev"
    )
    control_plane.kubectl(
        *create, "rolebinding", "r", "--role=r", f"--serviceaccount={cluster.namespace}:tenant"
    )
    done = await trueup("approve", name_of(hold), "-n", cluster.namespace, kubeconfig=kubeconfig)
    assert (done.status, "cannot patch" in done.stderr, "Traceback" in done.stderr) == (3, True, False)
    assert await cluster.list(Hold) == [hold]


@pytest.mark.parametrize("name", ["missing", ""])
async def test_an_unknown_hold_is_bad_input(cluster, bank, name):
    with pytest.raises(InputError, match="there is no Hold"):
        await answer_hold(Client(cluster.transport), name, None, cluster.namespace, approve=True)


@pytest.mark.parametrize("approvable", [True, False])
async def test_a_partial_objection_lets_other_fields_through(cluster, bank, approvable):
    await cluster.create(Vault, "a", {"name": "a"})
    async with vault_operator(cluster, bank):
        await cluster.ready(Vault, "a")
        objection = Objection("Downtime", "Resizing restarts it", fields=["size"], approvable=approvable)
        bank.objections = lambda plan: [objection] if plan.changes_to("size") else []
        await cluster.patch(Vault, "a", {"spec": {"size": 2, "tier": "gold"}})
        await cluster.reason(Vault, "a", "Downtime")
        assert (bank["a"].size, bank["a"].tier) == (1, "gold")
        holds = await cluster.list(Hold)
        assert [hold["spec"]["plan"] for hold in holds] == [["size: 1 -> 2"]] * approvable
        if approvable:
            await approve(cluster, holds[0])
            await cluster.ready(Vault, "a")
            assert bank["a"].size == 2
