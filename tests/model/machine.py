"""What people do over months, in any order."""

import collections
import dataclasses

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from model.judge import PAUSE, PROTECT, RETAIN, WINDOW, WINDOW_SECONDS, Judge, name_in
from model.world import HOME, NAMESPACES, Flags, World
from msgspec import convert
from msgspec.structs import replace
from support.vault import VaultSpec

from trueup import Observation, Owner
from trueup.errors import InputError
from trueup.guards.holds import Hold
from trueup.operations.decisions.approve import as_patch, prepare_answer

VAULTS, HOSTS = ("v0", "v1", "v2", "v3"), ("h0", "h1", "h2", "h3")
vaults, names = st.sampled_from(VAULTS), st.sampled_from(VAULTS + HOSTS)
# What people say to a Hold that an action raises. None leaves it for later.
answers = st.sampled_from([False, None, True])
ANNOTATIONS = {
    RETAIN: "retain",
    PROTECT: "true",
    PAUSE: "true",
    WINDOW: f"{WINDOW_SECONDS}s",
    "trueup.dev/adoption-policy": "adopt-or-create",
}
OTHER_FLAGS = (
    Flags(),
    Flags(limit=99),
    Flags(limit=99, domains=("h0.example.com",)),
    Flags(limit=99, namespaces=("preview",)),
    Flags(exempt=True),
    Flags(policy="retain"),
    Flags(window=WINDOW_SECONDS),
    Flags(dry_run=True),
)
_KEPT_BY_A_BACKUP = ("name", "namespace", "annotations", "labels", "finalizers")


def _place(name):
    return "vaults" if name in VAULTS else "dnsendpoints", NAMESPACES[name.endswith("3")], name


class People(RuleBasedStateMachine):
    # Over all runs: the steps, and the writes and decisions that the judge saw.
    seen = collections.Counter()
    had_two_installs = False

    def __init__(self):
        super().__init__()
        self.judge, self.flags, self.manifests = Judge(), Flags(), {}
        self.world = World(self.judge)
        self.api, self.judge.now = self.world.api, self.world.now

    def teardown(self):
        """Every history ends with the gate clear and the limits raised, to show whatever was forgotten."""
        try:
            if self.world.installs and not self.judge.violations:
                self.world.gate_is_shut = False
                self.restart(Flags(limit=99), WINDOW_SECONDS + 100)
                assert not self.judge.violations, self.judge.violations[0]
        finally:
            self.world.close()
            People.seen.update(self.judge.seen)

    @initialize(gate_is_shut=st.booleans())
    def install(self, gate_is_shut):
        self.world.gate_is_shut = gate_is_shut
        self.world.start(self.flags)
        for name in VAULTS + HOSTS:
            self.create(name)
        self.world.wait(20)

    @invariant()
    def nothing_that_should_stay_was_destroyed(self):
        self.judge.seen["step"] += 1
        assert not self.judge.violations, self.judge.violations[0]

    def _is_live(self, name):
        return (
            obj
            if (obj := self.api.get(*_place(name))) and "deletionTimestamp" not in obj["metadata"]
            else None
        )

    def _holds(self):
        holds = self.api.objects["holds"].values()
        return [hold for hold in holds if hold["spec"].get("approved") != hold["spec"]["digest"]]

    @rule(seconds=st.sampled_from([0.5, 15, 75, 330, 620]))
    def wait(self, seconds):
        self.world.wait(seconds)

    @rule(name=names)
    def create(self, name):
        plural, namespace, _ = _place(name)
        spec = {"name": name, "region": "north", "size": 1}
        if name in HOSTS:
            spec = {
                "endpoints": [{"dnsName": f"{name}.example.com", "recordType": "A", "targets": ["192.0.2.1"]}]
            }
        if not self.api.get(*_place(name)):
            self.api.create(plural, {"metadata": {"name": name, "namespace": namespace}, "spec": spec})
            self.world.wait(0.5)

    @rule(name=vaults, field=st.sampled_from(["size", "region"]), approve=answers)
    def edit(self, name, field, approve):
        """A second edit of the field reverts the first."""
        if obj := self._is_live(name):
            other = {1: 2, 2: 1, "north": "south", "south": "north"}[obj["spec"][field]]
            self.api.patch(*_place(name), {"spec": {field: other}})
            if field == "size":
                self.judge.stories[name].rejected_size = None
            self._answer_about([name], 15, approve)

    @rule(
        doomed=st.sampled_from([HOSTS, VAULTS, HOSTS[1:], *((name,) for name in VAULTS + HOSTS)]),
        then=st.sampled_from([70, 0]),
        approve=answers,
    )
    def delete(self, doomed, then, approve):
        """Protection is bypassed, as it is where the admission policy is missing."""
        for name in filter(self._is_live, doomed):
            self.manifests[name] = self.api.get(*_place(name))
            self.judge.deleted(name)
            self.api.delete(*_place(name))
        self._answer_about(doomed, then, approve)

    @precondition(lambda self: self.manifests)
    @rule()
    def revert(self):
        for name, obj in self.manifests.items():
            if not self.api.get(*_place(name)):
                meta = {key: value for key, value in obj["metadata"].items() if key in _KEPT_BY_A_BACKUP[:3]}
                self.api.create(_place(name)[0], {"metadata": meta, "spec": obj["spec"]})
        self.manifests = {}
        self.world.wait(0.5)

    @rule(name=names, key=st.sampled_from(list(ANNOTATIONS)), on=st.booleans())
    def annotate(self, name, key, on):
        """Adopt, pause, retain, protect or give a window."""
        if self.api.get(*_place(name)) and (key != WINDOW or (name in VAULTS and self._is_live(name))):
            self.api.patch(
                *_place(name), {"metadata": {"annotations": {key: ANNOTATIONS[key] if on else None}}}
            )
            # A source's annotation counts once the operator has seen it, since it goes with the object.
            if name in HOSTS:
                self._look_at_everything()

    @rule(namespace=st.sampled_from(NAMESPACES), on=st.booleans())
    def pause_a_namespace(self, namespace, on):
        self.api.patch(
            "namespaces", "", namespace, {"metadata": {"annotations": {PAUSE: "true" if on else None}}}
        )
        self.judge.paused_namespaces.discard(namespace)
        if on:
            self.world.wait(35)  # An install that has only Roles finds it by polling.
            self.judge.paused_namespaces.add(namespace)

    @precondition(lambda self: self._holds())
    @rule(which=st.integers(0, 3), approve=st.booleans(), then=st.sampled_from([3, 0]))
    def approve_or_reject(self, which, approve, then):
        self._answer((holds := self._holds())[which % len(holds)], approve)
        self.world.wait(then)

    @precondition(lambda self: self._holds())
    @rule(
        which=st.integers(0, 3), line=st.integers(0, 3), approve=st.booleans(), then=st.sampled_from([3, 0])
    )
    def decide_only_one(self, which, line, approve, then):
        """`--only`, through the command's own code. The judge hears of that one line alone."""
        hold = (holds := self._holds())[which % len(holds)]
        spec = hold["spec"]
        if spec["reason"] != "MassDeletion":
            return
        shown = spec["plan"][line % len(spec["plan"])]
        _, namespace, name = _place(name_in(shown))
        try:
            answer = prepare_answer(convert(hold, Hold), approve=approve, only=[f"{namespace}/{name}"])
        except InputError as refusal:
            assert "already" in str(refusal)
            return
        self.judge.answered_in_part(hold, shown, approve)
        self.api.patch("holds", HOME, hold["metadata"]["name"], as_patch(answer, "someone", self.world.now()))
        self.world.wait(then)

    def _answer_about(self, names, after, approve):
        self.world.wait(after)
        for hold in self._holds() if approve is not None else ():
            if any(name in str(hold["spec"]) for name in names):
                self._answer(hold, approve)
        self.world.wait(after and 3)

    def _answer(self, hold, approve):
        digest = hold["spec"]["digest"]
        self.judge.answered(hold, approve)
        answer = {"approved": digest if approve else None, "rejected": None if approve else digest}
        self.api.patch("holds", HOME, hold["metadata"]["name"], {"spec": answer})

    @precondition(lambda self: self.api.objects["pendingdeletions"])
    @rule(keep=st.booleans())
    def keep_or_delete_now(self, keep):
        record = next(iter(self.api.objects["pendingdeletions"].values()))
        story = self.judge.stories[record["spec"]["object"]["name"]]
        if keep:
            self.api.delete("pendingdeletions", HOME, record["metadata"]["name"])
            story.deleted_at = None
        else:
            self.api.patch(
                "pendingdeletions", HOME, record["metadata"]["name"], {"spec": {"windowSeconds": 0}}
            )
            story.has_window = False

    @rule()
    def shut_or_clear_the_gate(self):
        self.world.gate_is_shut = not self.world.gate_is_shut

    @rule(flags=st.sampled_from(OTHER_FLAGS), then=st.sampled_from([0.5, 70]))
    def restart(self, flags, then):
        self.world.stop()
        self.flags = flags
        self.world.start(flags)
        self.world.wait(then)

    def _look_at_everything(self):
        if self.flags.dry_run or self.flags.namespaces or self.flags.domains != Flags().domains:
            self.restart(Flags(), 0.5)
        self.world.wait(3)

    @rule()
    def second_install(self):
        if "them" in self.world.installs:
            self.world.stop("them")
        else:
            self.world.start(Flags(owner_id="them"))
            self.had_two_installs = True  # The Holds of one that has stopped stay.

    def _stop_all(self):
        self.world.stop()
        self.world.stop("them")
        self.world.wait(2)

    @rule(plural=st.sampled_from(["vaults", "dnsendpoints"]))
    def reinstall_a_crd(self, plural):
        """Its own finalizer is cleared, so objects that have a finalizer come back terminating."""
        self._stop_all()
        for namespace, name in list(self.api.objects[plural]):
            self.api.delete(plural, namespace, name)
        self.world.install_crd(plural)
        self.world.wait(2)
        self.restart(self.flags, 70)

    @rule(with_status=st.booleans())
    def restore_from_backup(self, with_status):
        """Everything gets a new UID. What was terminating, or is an approved Hold, cannot be restored."""
        self._stop_all()
        stories = {name: dataclasses.replace(story) for name, story in self.judge.stories.items()}
        for plural in ("configmaps", "holds", "pendingdeletions", "vaults", "dnsendpoints"):
            for (namespace, name), obj in list(self.api.objects[plural].items()):
                del self.api.objects[plural][namespace, name]
                if "deletionTimestamp" not in obj["metadata"] and "approved" not in obj.get("spec", ()):
                    meta = {key: value for key, value in obj["metadata"].items() if key in _KEPT_BY_A_BACKUP}
                    self.api.create(plural, obj | {"metadata": meta})
                    self.api.patch(
                        plural, namespace, name, {"status": obj.get("status") if with_status else None}
                    )
        self.judge.stories.update(stories)
        self.restart(self.flags, 5)

    @rule(name=names, what=st.sampled_from(["content", "owner", "gone"]))
    def edit_in_aws(self, name, what):
        world = self.world
        if name in HOSTS:
            for key, record in world.records.items():
                if record.type == "A" and (what == "content" or record.name.startswith(name)):
                    world.records[key] = replace(record, ttl=record.ttl + 1)
        elif what == "gone":
            world.vaults.pop(name, None)
        elif name in world.vaults and what == "content":
            found = world.vaults[name]
            world.vaults[name] = dataclasses.replace(
                found, state=replace(found.state, size=3 - found.state.size)
            )
        else:
            owner = Owner("elsewhere", "other/name", "") if name in world.vaults else None
            world.vaults[name] = Observation(VaultSpec(name=name, region="north", size=1), owner)

    @rule(name=vaults)
    def force_the_object_away(self, name):
        """Afterwards, no Hold of its own may be left for `trueup status` to fail on."""
        asking = (about["name"] for hold in self._holds() for about in hold["spec"]["objects"])
        name = next(asking, name)
        if self.api.get(*_place(name)):
            self.api.delete(*_place(name))
        if self.api.get(*_place(name)):
            self.api.patch(*_place(name), {"metadata": {"finalizers": None}})
        self._look_at_everything()
        self.world.wait(35)
        uids = {record["spec"]["object"]["uid"] for record in self.api.objects["pendingdeletions"].values()}
        for hold in self._holds():
            spec = hold["spec"]
            is_its = [about["name"] for about in spec["objects"] if about["uid"] not in uids] == [name]
            assert not is_its or "rejected" in spec or self.had_two_installs, (
                f"a Hold outlives its object: {spec}"
            )
