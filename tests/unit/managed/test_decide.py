"""The order of the guards, from tables. The time is a number, so nothing waits."""

from dataclasses import replace

import pytest
from msgspec.structs import replace as respec
from support.vault import Bank, Vault, VaultSpec, vault_kind

from trueup import Metadata, Objection, Observation, Owner
from trueup.guards import loop_breaker
from trueup.guards.changes import Change
from trueup.guards.holds import Hold, HoldSpec
from trueup.guards.policy import read_policy
from trueup.guards.settings import GuardSettings
from trueup.kube.model.objects import Key
from trueup.managed.kind import Repair
from trueup.managed.planning.decide import decide, deletes_resource, forecast, may_tend, repair_while_stalled
from trueup.managed.planning.decisions import Ask, Read, Retain, Wait, Write
from trueup.managed.planning.facts import ABSENCE, Claims, Facts
from trueup.managed.status import ManagedStatus

NOW = 1_800_000_000.0
US, NEIGHBOUR, STRANGER = Owner("us", "a/v", "1"), Owner("us", "b/v", "2"), Owner("them", "a/v", "3")
LIVE = VaultSpec(name="v", region="north", size=1, tier="cold")
RETAIN, PROTECTED = {"deletion-policy": "retain"}, {"deletion-protection": "true"}
PAUSED, ADOPT, READ_ONLY = {"paused": "true"}, {"adoption-policy": "adopt"}, {"read-only": "true"}
MISSPELT, WINDOW, STATEFUL = {"deletion-polcy": "retain"}, {"recovery-window": "24h"}, {"stateful": True}
DRY = GuardSettings(dry_run=True)
ADOPTS = GuardSettings(adoption_namespaces=("a",))
RISKY_SIZE = Objection("Risky", "the size is risky", fields=["size"])
BAD_SIZE = Objection("Bad", "the size is bad", fields=["size"], approvable=False)
BRAKE_HOLD = Hold(metadata=Metadata(name="h"), spec=HoldSpec(reason="MassDeletion", summary="", digest="d"))
OUTAGE = loop_breaker.WriteFailure(reason="Down", message="it is down")
REPAIR = Repair(Change("password", "old", "new"), None)


def seen(owner=US, **more):
    return Observation(LIVE, owner, **more)


def written(times, ago, change=Change("size", 1, 2)):  # noqa: B008
    history = loop_breaker.History(generation=1)
    for _ in range(times):
        history = loop_breaker.note_write(history, [change], NOW - ago)
    return history


def facts(spec=None, policy=None, *, deleted=False, status=None, traits=None, objections=(), **known):
    """By default everything has been read, and nothing stands in the way."""
    annotations = {f"trueup.dev/{key}": value for key, value in (policy or {}).items()}
    meta = Metadata(name="v", namespace="a", generation=1, annotations=annotations)
    meta.deletion_timestamp = "2027-01-01T00:00:00Z" if deleted else None
    obj = Vault(metadata=meta, spec=respec(LIVE, **(spec or {})), status=ManagedStatus(**(status or {})))
    hooks = {"objections": lambda self, plan: objections, **(traits or {})}
    settings = known.pop("settings", GuardSettings())
    read = {"is_observed": True, "observed": seen(), "checks": (), "claims": Claims(), "delay_left": 0.0}
    return Facts(
        kind=type("Kind", (vault_kind(Bank()),), hooks)(obj),
        owner=US,
        policy=read_policy(Vault.api, annotations, {}, settings),
        settings=settings,
        resync=600.0,
        now=NOW,
        **read | {"brake": "go", "confirmed": True} | known,
    )


def gone(policy=None, **known):
    return facts(None, policy, deleted=True, **known)


def gist(decision):
    word = {Read: "need", Wait: "reason", Ask: "reason", Write: "action"}.get(type(decision))
    return " ".join(filter(None, (type(decision).__name__.lower(), word and getattr(decision, word))))


LIVE_CASES = {
    "in sync": (facts(), "verify"),
    "not read yet": (facts(is_observed=False), "read resource"),
    "paused comes before any read": (facts(policy=PAUSED, is_observed=False), "wait Paused"),
    "so does a bad annotation": (
        facts(policy={"paused": "yes"}, is_observed=False),
        "wait InvalidAnnotation",
    ),
    "privileged and untrusted": (
        facts(traits={"privileged": True}, trusted=False, is_observed=False),
        "wait UntrustedNamespace",
    ),
    "absent": (facts(observed=None), "write create"),
    "absent, to be adopted": (facts(policy=ADOPT, observed=None), "wait NothingToAdopt"),
    "lost": (facts(observed=None, traits={"stateful": True}, status={"existed": True}), "ask Lost"),
    "nobody's": (facts(observed=seen(None)), "wait NotOwned"),
    "nobody's, asked for": (facts(policy=ADOPT, observed=seen(None)), "write adopt"),
    "asked for where adoption alone is allowed": (
        facts(policy=ADOPT, observed=seen(None), trusted=False, settings=ADOPTS),
        "write adopt",
    ),
    "privileged where adoption alone is allowed": (
        facts(traits={"privileged": True}, trusted=False, is_observed=False, settings=ADOPTS),
        "wait UntrustedNamespace",
    ),
    "asked for by a tenant": (
        facts(policy=ADOPT, observed=seen(None), trusted=False),
        "wait AdoptionNotAllowed",
    ),
    "another object's": (facts(observed=seen(NEIGHBOUR), trusted=False), "ask TransferNeeded"),
    "another install's": (facts(observed=seen(STRANGER)), "wait NotOwned"),
    "another install's, asked for": (facts(policy=ADOPT, observed=seen(STRANGER)), "ask TakeOverNeeded"),
    "and approved": (facts(policy=ADOPT, observed=seen(STRANGER), approved=True), "write adopt"),
    "busy": (facts({"size": 2}, observed=seen(phase="busy")), "wait InProgress"),
    "a change is checked first": (facts({"size": 2}, checks=None), "read checks"),
    "a change": (facts({"size": 2}), "write update"),
    "just written": (facts({"size": 2}, history=written(1, ago=9)), "wait Verifying"),
    "just failed": (facts({"size": 2}, history=respec(written(1, ago=9), failure=OUTAGE)), "wait Down"),
    "written, to no effect": (facts({"size": 2}, history=written(2, ago=10)), "write update"),
    "written three times": (facts({"size": 2}, history=written(3, ago=10)), "wait NotConverging"),
    "an objection": (facts({"size": 2}, checks=[RISKY_SIZE]), "ask Risky"),
    "approved": (facts({"size": 2}, checks=[RISKY_SIZE], approved=True), "write update"),
    "no approval overrides a firm one": (
        facts({"size": 2}, objections=[BAD_SIZE], approved=True),
        "wait Bad",
    ),
    "a replacement": (facts({"region": "south"}), "ask ReplacementNeeded"),
    "it reads the policy again": (
        facts({"region": "south"}, confirmed=False, approved=True),
        "read confirmation",
    ),
    "an approved replacement": (facts({"region": "south"}, approved=True), "write replace"),
    "a protected one": (facts({"region": "south"}, PROTECTED, approved=True), "wait DeletionProtected"),
    "in an unreadable namespace": (
        facts({"region": "south"}, approved=True, namespace_is_readable=False),
        "wait NamespaceUnreadable",
    ),
    "rejected, and its gate has cleared": (
        facts({"size": 2}, rejected={Change("size", 9, 2).id}),
        "ask Rejected",
    ),
    "another value was rejected": (facts({"size": 3}, rejected={Change("size", 1, 2).id}), "write update"),
    "a Hold is read again first": (
        facts({"size": 2}, status={"hold": "h"}, confirmed=False),
        "read confirmation",
    ),
    "a misspelt key stops no update": (facts({"size": 2}, MISSPELT), "write update"),
    "but stops a replacement": (
        facts({"region": "south"}, MISSPELT, approved=True),
        "wait UnknownAnnotation",
    ),
    "a bad window": (facts(policy={"recovery-window": "1d"}), "wait InvalidAnnotation"),
    "absent, and another install's": (facts(observed=None, is_outranked=True), "wait OtherInstall"),
    "a repair": (facts(repair=REPAIR), "write repair"),
    "a repair that loops": (
        facts(repair=REPAIR, history=written(3, 10, REPAIR.change)),
        "wait NotConverging",
    ),
    "a repair that a busy resource needs": (
        facts(observed=seen(phase="busy", repair=REPAIR)),
        "write repair",
    ),
    "which is not made for another's": (
        facts(observed=seen(None, phase="busy", repair=REPAIR)),
        "wait NotOwned",
    ),
    "nor in a dry run": (facts(observed=seen(phase="busy", repair=REPAIR), settings=DRY), "wait DryRun"),
    "read-only": (facts({"size": 2}, READ_ONLY), "wait ReadOnly"),
    "a tenant may not look": (
        facts(None, READ_ONLY, observed=seen(None), trusted=False),
        "wait AdoptionNotAllowed",
    ),
    "a dry run": (facts({"size": 2}, settings=DRY), "wait DryRun"),
    "a dry run is refused like a real one": (facts(observed=seen(None), settings=DRY), "wait NotOwned"),
}
DELETION_CASES = {
    "nothing in the way": (gone(), "write delete"),
    "retain needs no read": (gone(RETAIN, claims=None, is_observed=False), "retain"),
    "retain outranks a pause": (gone(RETAIN | PAUSED), "retain"),
    "read-only": (gone(READ_ONLY), "retain"),
    "claims come first": (gone(claims=None, is_observed=False), "read claims"),
    "its CRD is deleted": (gone(PROTECTED, claims=Claims(crd_is_deleted=True)), "retain"),
    "another object names it": (gone(claims=Claims(duplicate=Key("b", "v"))), "retain"),
    "unless it is protected": (
        gone(PROTECTED, claims=Claims(duplicate=Key("b", "v"))),
        "wait DeletionProtected",
    ),
    "paused": (gone(PAUSED), "wait Paused"),
    "an unknown policy": (gone({"deletion-policy": "keep"}), "wait DeletionPolicyUnknown"),
    "not read yet": (gone(is_observed=False, observed=None), "read resource"),
    "not ours": (gone(observed=seen(STRANGER)), "retain"),
    "already gone": (gone(observed=None), "release"),
    "absent just after a create": (
        gone(observed=None, history=respec(written(1, ago=1), generation=0)),
        "wait Deleting",
    ),
    "being deleted": (gone(observed=seen(phase="deleting")), "wait Deleting"),
    "a repair must come first": (gone(observed=seen(phase="deleting", repair=REPAIR)), "write repair"),
    "also while it is only busy": (gone(observed=seen(phase="busy", repair=REPAIR)), "write repair"),
    "the loop breaker stops it": (
        gone(observed=seen(phase="deleting", repair=REPAIR), history=written(3, 10, REPAIR.change)),
        "wait NotConverging",
    ),
    "so does a pause": (gone(PAUSED, observed=seen(phase="deleting", repair=REPAIR)), "wait Paused"),
    "a repair is no delete, so the window stays": (
        gone(WINDOW, traits=STATEFUL, history=written(1, 10, REPAIR.change)),
        "defer",
    ),
    "a delete that was sent ends it": (
        gone(WINDOW, traits=STATEFUL, history=written(1, 10, ABSENCE)),
        "write delete",
    ),
    "a misspelt key": (gone(MISSPELT), "wait UnknownAnnotation"),
    "a window needs no read": (gone(WINDOW, traits=STATEFUL, is_observed=False), "defer"),
    "a window is only for data": (gone(WINDOW), "write delete"),
    "protection outranks a window": (gone(WINDOW | PROTECTED, traits=STATEFUL), "wait DeletionProtected"),
    "the window has ended": (
        gone(WINDOW, traits=STATEFUL, status={"recovery_window_ended": True}),
        "write delete",
    ),
    "a held deletion is not put off": (
        gone(WINDOW, traits=STATEFUL, status={"needs_approval": "unseen"}, brake="wait"),
        "wait DeletionDelayed",
    ),
    "nor does approving it skip the window": (
        gone(WINDOW, traits=STATEFUL, status={"needs_approval": "unseen"}),
        "defer",
    ),
    "no window for what is another's": (
        gone(WINDOW, traits=STATEFUL, status={"ownership": "taken"}, observed=seen(STRANGER)),
        "retain",
    ),
    "another install's object": (
        gone(status={"owner_id": "them"}, is_observed=False, observed=None),
        "wait OtherInstall",
    ),
    "as the tags show": (gone(observed=seen(Owner("them", "a/v", US.uid))), "wait OtherInstall"),
    "unless the object says retain": (gone(RETAIN, status={"owner_id": "them"}), "retain"),
    "the delay": (gone(delay_left=3.0), "wait DeletionDelayed"),
    "the delay has not begun": (gone(delay_left=None), "wait DeletionDelayed"),
    "a check objects": (gone(checks=[RISKY_SIZE], brake=None), "ask Risky"),
    "then the brake": (gone(checks=[RISKY_SIZE], approved=True, brake=None), "read brake"),
    "the brake holds": (gone(brake=BRAKE_HOLD, approved=True), "wait MassDeletion"),
    "the brake cannot see": (gone(brake="wait"), "wait DeletionDelayed"),
    "rejected": (gone(brake="rejected"), "retain"),
    "the last word is read again": (gone(confirmed=False), "read confirmation"),
    "a dry run": (gone(settings=DRY), "wait DryRun"),
    "a dry run does not retain either": (gone(RETAIN, settings=DRY), "wait DryRun"),
}


@pytest.mark.parametrize(("given", "expected"), LIVE_CASES.values(), ids=LIVE_CASES)
def test_a_live_object(given, expected):
    assert gist(decide(given)) == expected


@pytest.mark.parametrize(("given", "expected"), DELETION_CASES.values(), ids=DELETION_CASES)
def test_a_deleted_object(given, expected):
    decision = decide(given)
    assert gist(decision) == expected
    if isinstance(decision, Wait | Ask):
        assert decision.after  # Without it, the object would be released.
    if isinstance(decision, Retain | Write) and given.brake == "go":
        assert deletes_resource(given) is isinstance(decision, Write)


@pytest.mark.parametrize("objection", [RISKY_SIZE, BAD_SIZE])
def test_changes_that_nothing_objects_to_go_ahead(objection):
    decision = decide(facts({"size": 2, "tier": "hot"}, objections=[objection]))
    assert ([c.path for c in decision.changes], [c.path for c in decision.withheld]) == (["tier"], ["size"])
    assert (decision.plan.target.size, decision.ends_hold) == (1, False)


def test_a_hold_says_which_changes_need_it():
    ask = decide(facts({"region": "south", "size": 2}))
    assert [(held.path, held.reason) for held in ask.held] == [
        ("region", "ReplacementNeeded"),
        ("size", None),
    ]
    drifted = replace(seen(), state=respec(LIVE, region="west"))
    assert decide(facts({"region": "south"}, observed=drifted)).held[0].id == ask.held[0].id


def test_a_tenant_does_not_see_the_resource_that_it_asks_for():
    ask = decide(facts({"size": 2}, observed=seen(NEIGHBOUR), trusted=False))
    assert (len(ask.held), [held.path for held in ask.withheld]) == (2, ["(owner)"])


def test_a_forecast_goes_on_past_each_approval():
    given = facts(
        {"region": "south"}, ADOPT, observed=seen(STRANGER, phase="busy"), checks=None, confirmed=False
    )
    steps = ["ask TakeOverNeeded", "write adopt", "ask ReplacementNeeded", "write replace"]
    assert [gist(step) for step in forecast(given)] == steps


def test_a_dry_run_names_what_would_wait():
    partly = decide(facts({"size": 2, "tier": "hot"}, objections=[BAD_SIZE], settings=DRY))
    assert "tier would be written, and the rest would wait" in partly.message
    assert "the size is bad" in decide(facts({"size": 2}, objections=[BAD_SIZE], settings=DRY)).message
    assert "is protected" in decide(gone(PROTECTED, settings=DRY)).message
    assert "no live checks" in partly.message
    assert "which would keep Vault v" in decide(gone(RETAIN, settings=DRY)).message


def test_a_refusal_also_names_what_holds_back_the_other_changes():
    closed = Objection("GateClosed", "the gate is closed", fields=["tier"])
    stalled = decide(facts({"size": 2, "tier": "hot"}, objections=[BAD_SIZE, RISKY_SIZE], checks=[closed]))
    assert (stalled.reason, stalled.message) == ("Bad", "the size is bad. Also: the gate is closed")


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (facts({"size": 2}), True),
        (facts(policy=PAUSED), False),
        (facts(policy=READ_ONLY), False),
        (facts(settings=DRY), False),
        (facts(observed=seen(STRANGER)), False),
        (facts(observed=seen(phase="busy")), False),
        (facts(observed=None), False),
        (facts(repair=REPAIR), False),
        (gone(), False),
    ],
)
def test_what_is_tended_while_a_change_is_stalled(given, expected):
    assert may_tend(given) is expected


def test_a_repair_passes_a_stalled_change_and_leaves_its_count():
    stuck = facts({"size": 2}, status={"history": written(3, ago=10)})
    write = repair_while_stalled(stuck, REPAIR)
    assert (gist(write), write.history.fields) == ("write repair", stuck.status.history.fields)
    looping = facts(status={"history": written(3, 10, REPAIR.change)})
    assert repair_while_stalled(looping, REPAIR) is None


@pytest.mark.parametrize("stateful", [True, False])
def test_a_replacements_hold_warns_of_the_data(stateful):
    ask = decide(facts({"region": "south"}, traits={"stateful": stateful}))
    assert ("Its data is not copied" in ask.summary) == stateful
