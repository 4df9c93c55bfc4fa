"""Preflight's decisions, from tables."""

import msgspec
import pytest
from support.workloads import template

from trueup import Key
from trueup.ext import LabelSelector, timestamp
from trueup.kube.errors import Unreachable, error_from_status
from trueup.preflight.checks.admission import judge_refusal
from trueup.preflight.checks.drain import never_allows
from trueup.preflight.checks.untried import is_crashing
from trueup.preflight.edits import ConfigEdits
from trueup.preflight.model import owners
from trueup.preflight.model.cluster import BudgetSpec
from trueup.preflight.model.configuration import ConfigMap, Secret
from trueup.preflight.model.pods import Pod, thousandths
from trueup.preflight.monitor.canary import canary_spec, judge_canary, unselected
from trueup.preflight.monitor.eviction_gate import gate_data
from trueup.preflight.workloads import CANARY_LABEL, find_workloads


def made(kind, name="a", by=None, labels=None, metadata=(), **rest):
    meta = {"name": name, "namespace": "shop", "uid": name, "labels": labels or {}, **dict(metadata)}
    meta.setdefault("creationTimestamp", timestamp(0))
    if by:
        meta["ownerReferences"] = [{"apiVersion": "v1", "kind": by[0], "name": by[1], "uid": by[1]}]
    return msgspec.json.decode(msgspec.json.encode({"metadata": meta, **rest}), type=kind)


def quota(asked, used, limit):
    return f'pods "a-1" is forbidden: exceeded quota: q, requested: {asked}, used: {used}, limited: {limit}'


RUNNING = made(Pod, spec=template("a", "x", {"resources": {"limits": {"cpu": "1"}}})["spec"])


@pytest.mark.parametrize(
    ("status", "message", "replaced", "verdict"),
    [
        (
            403,
            'pods is forbidden: User "x" cannot create resource "pods" in API group ""',
            RUNNING,
            "unknown",
        ),
        (403, 'pods "a-1" is forbidden: violates PodSecurity "baseline:latest"', RUNNING, "unsafe"),
        (400, 'admission webhook "w" denied the request: no', RUNNING, "unsafe"),
        (500, 'admission webhook "w" denied the request: no', RUNNING, "unsafe"),
        (500, 'Internal error occurred: failed calling webhook "w": failed to call webhook', None, "unsafe"),
        (400, 'admission webhook "w" does not support dry run', RUNNING, "unknown"),
        (403, "unable to create new content in namespace a because it is being terminated", None, "unknown"),
        (403, 'pods "a-1" is forbidden: status unknown for quota: q, resources: pods', RUNNING, "unknown"),
        (403, 'pods "a-1" is forbidden: failed quota: q: must specify limits.cpu', RUNNING, "unsafe"),
        (500, "etcdserver: request timed out", RUNNING, "unknown"),
        (429, "too many requests", RUNNING, "unknown"),
        (403, quota("pods=1", "pods=3", "pods=3"), RUNNING, None),
        (403, quota("pods=1", "pods=4", "pods=3"), RUNNING, "unsafe"),
        (403, quota("limits.cpu=1,pods=1", "limits.cpu=2,pods=2", "limits.cpu=2500m,pods=2"), RUNNING, None),
        # The replacement asks for more than its predecessor frees.
        (403, quota("requests.cpu=2", "requests.cpu=2", "requests.cpu=2500m"), RUNNING, "unsafe"),
        (403, quota("pods=1", "pods=3", "pods=3"), None, "unknown"),
        (403, quota("cpu=4", "cpu=0", "cpu=3"), None, "unsafe"),
    ],
)
def test_what_a_refused_dry_run_means(status, message, replaced, verdict):
    found = judge_refusal(error_from_status({"code": status, "message": message}), replaced)
    assert (found and found.verdict) == verdict
    assert found is None or "a-1" not in found.cause


def test_a_dry_run_with_no_answer_is_unknown():
    assert judge_refusal(Unreachable("no route"), None).verdict == "unknown"


@pytest.mark.parametrize(
    ("budget", "pods", "never"),
    [
        ({"max_unavailable": "0%"}, 9, True),
        ({"max_unavailable": "1%"}, 1, False),
        ({"min_available": "100%"}, 9, True),
        ({"min_available": "90%"}, 9, True),
        ({"min_available": "90%"}, 10, False),
        ({"min_available": 0}, 1, False),
        ({"min_available": 3}, 2, True),
    ],
)
def test_budgets(budget, pods, never):
    assert never_allows(BudgetSpec(**budget), pods) == never


@pytest.mark.parametrize(
    ("quantity", "expected"),
    [("250m", 250), ("1Ki", 1_024_000), ("1500u", 2), ("1n", 1), ("1e3", 10**6), ("1e40", 2**63 * 1000)],
)
def test_quantities(quantity, expected):
    assert thousandths(quantity) == expected


@pytest.mark.parametrize(
    ("status", "is_idle"),
    [
        ({"observedGeneration": 2}, True),
        ({"observedGeneration": 1}, False),
        ({"observedGeneration": 2, "desiredNumberScheduled": 1}, False),
        ({"observedGeneration": 2, "numberMisscheduled": 1}, False),
    ],
)
def test_a_daemon_set_that_matches_no_node_is_scaled_to_zero(status, is_idle):
    assert made(owners.DaemonSet, metadata={"generation": 2}, spec={}, status=status).is_idle == is_idle


def config(at, **data):
    write = {"time": timestamp(at), "fieldsV1": {"f:data": {f"f:{key}": {} for key in data}}}
    return made(ConfigMap, metadata={"resourceVersion": str(at), "managedFields": [write]}, data=data)


@pytest.mark.parametrize(
    ("versions", "keys", "starts", "changed"),
    [
        ([config(10, a="1")], (), [20], None),
        ([config(30, a="1")], (), [20], 30),
        ([config(30, a="1")], (), [20, 40], None),
        # The same manager wrote a label.
        ([config(10, a="1"), config(30, a="1")], (), [20], None),
        ([config(10, a="1"), config(30, a="2")], (), [20], 30),
        ([config(10, a="1", b="1"), config(30, a="1", b="2")], ("a",), [20], None),
        ([config(10, a="1", b="1"), config(30, a="1")], (), [20], 30),
        ([config(10, a="1"), config(30, a="1", b="1")], (), [20], 30),
        # A revert, with a pod from before the edit and with one from after it.
        ([config(10, a="1"), config(30, a="2"), config(50, a="1")], (), [20], None),
        ([config(10, a="1"), config(30, a="2"), config(50, a="1")], (), [40], 50),
    ],
)
def test_when_configuration_changed(versions, keys, starts, changed):
    edits = ConfigEdits(lambda: float(version.metadata.resource_version))
    for version in versions:
        found = edits.changed_since(version, keys, starts)
    assert found == changed


def test_the_first_change_since_a_pod_started():
    edits = ConfigEdits(lambda: float(version.metadata.resource_version))
    for version in (config(10, a="1", b="1"), config(30, a="2", b="1"), config(50, a="2", b="2")):
        found = [edits.first_change_after(version, keys, 20) for keys in ((), ("b",))]
    assert found == [30, 50]


@pytest.mark.parametrize("order", [1, -1])
def test_a_bare_pod_that_owns_pods_is_bare(order):
    pods = [made(Pod, "driver", spec={}), made(Pod, "executor", ("Pod", "driver"), spec={})]
    (workload,) = find_workloads([], pods[::order])
    assert workload.is_bare


@pytest.mark.parametrize(
    ("restarts", "exit_code", "lasted", "running_for", "expected"),
    [
        (3, 1, 20, 19, True),
        (3, 1, 20, 41, False),
        # It waited for its database at the start.
        (2, 1, 1, 5, False),
        (1, 1, 20, 5, False),
        (3, 0, 20, 5, False),
        # It runs out of memory now and then.
        (9, 137, 86_400, 5, False),
    ],
)
def test_a_ready_pod_may_be_between_crashes(restarts, exit_code, lasted, running_for, expected):
    last = {"exitCode": exit_code, "startedAt": timestamp(0), "finishedAt": timestamp(lasted)}
    container = {"restartCount": restarts, "lastState": {"terminated": last}}
    container["state"] = {"running": {"startedAt": timestamp(lasted)}}
    pod = made(Pod, spec={}, status={"containerStatuses": [container]})
    assert is_crashing(pod, lasted + running_for) == expected


def test_a_secret_keeps_no_value():
    annotations = {"kubectl.kubernetes.io/last-applied-configuration": "c2VzYW1l"}
    secret = made(Secret, metadata={"annotations": annotations}, data={"a": "c2VzYW1l"})
    assert b"c2VzYW1l" not in msgspec.json.encode(secret) and list(secret.data) == ["a"]


def test_what_replaces_each_pod():
    def owner(kind, name, image, by=None, status=(), **spec):
        return made(kind, name, by, spec={"template": template(name, image), **spec}, status=dict(status))

    def pod(name, by, **more):
        return made(
            Pod, name, by, spec=template(name, "as-it-runs", nodeName="n", priority=5)["spec"], **more
        )

    partition = {"updateStrategy": {"rollingUpdate": {"partition": 1}}, "status": {"updateRevision": "2"}}
    workloads = find_workloads(
        [
            owner(owners.Deployment, "paused", "edited"),
            owner(owners.ReplicaSet, "paused-1", "first", ("Deployment", "paused")),
            owner(owners.ReplicaSet, "paused-0", "retired", ("Deployment", "paused"), replicas=0),
            owner(owners.Deployment, "new", "only"),
            owner(owners.ReplicaSet, "argo-1", "rolled", ("Rollout", "argo")),
            owner(owners.StatefulSet, "db", "next", **partition),
            owner(owners.Job, "done", "x", status={"conditions": [{"type": "Complete", "status": "True"}]}),
        ],
        [
            pod("paused-1-a", ("ReplicaSet", "paused-1")),
            *(
                pod(f"db-{n}", ("StatefulSet", "db"), labels={"controller-revision-hash": "1"})
                for n in (0, 1)
            ),
            pod("static", ("Node", "n")),
            pod("ended", None, status={"phase": "Succeeded"}),
            pod("canary", None, labels={CANARY_LABEL: "x"}),
        ],
    )
    found = {
        str(each.key): {
            r.manifest()["spec"]["containers"][0]["image"]: [p.key.name for p in r.pods]
            for r in each.revisions
        }
        for each in workloads
    }
    assert found == {
        "Deployment shop/paused": {"first": ["paused-1-a"]},
        "Deployment shop/new": {"only": []},
        "Rollout shop/argo": {"rolled": []},
        "StatefulSet shop/db": {"next": ["db-1"], "as-it-runs": ["db-0"]},
    }
    assert all(list(r.manifest()["spec"]) == ["containers"] for each in workloads for r in each.revisions)


def test_an_unknown_owner_has_the_annotations_of_all_its_pods():
    pods = [
        made(Pod, name, ("Cluster", "db"), metadata={"annotations": {name: "x"}}, spec={}) for name in "ab"
    ]
    (workload,) = find_workloads([], pods)
    assert (workload.metadata.annotations, pods[0].metadata.annotations) == ({"a": "x", "b": "x"}, {"a": "x"})


def test_a_canary_displaces_no_pod():
    affinity = {"nodeAffinity": {}, "podAntiAffinity": {}}
    spec = canary_spec({"priorityClassName": "critical", "affinity": affinity}, 60)
    assert "priorityClassName" not in spec and list(spec["affinity"]) == ["nodeAffinity"]


def selector(**plain):
    return msgspec.convert(plain, LabelSelector)


@pytest.mark.parametrize(
    ("selectors", "kept"),
    [
        ([selector(matchLabels={"app": "other"})], {"app", "team"}),
        ([selector(matchLabels={"app": "web"})], {"team"}),
        ([selector(matchExpressions=[{"key": "tier", "operator": "DoesNotExist"}])], None),
        (
            [
                selector(matchExpressions=[{"key": "app", "operator": "NotIn", "values": ["web"]}]),
                selector(matchLabels={"app": "web"}),
            ],
            None,
        ),
        ([selector(matchLabels={CANARY_LABEL: "x"})], None),
    ],
)
def test_nothing_selects_a_canary(selectors, kept):
    found = unselected({"app": "web", "team": "shop", CANARY_LABEL: "x"}, selectors)
    assert (found and found.keys() - {CANARY_LABEL}) == kept


@pytest.mark.parametrize(
    ("state", "now", "verdict"),
    [
        ({"waiting": {"reason": "ContainerCreating"}}, 50, None),
        ({"waiting": {"reason": "ImagePullBackOff"}}, 70, "untried"),
        ({"waiting": {"reason": "CreateContainerConfigError"}}, 1, "unsafe"),
        ({"running": {"startedAt": timestamp(30)}}, 80, None),
        ({"running": {"startedAt": timestamp(30)}}, 91, "unsafe"),
        ({"terminated": {"exitCode": 1}}, 1, "unsafe"),
        ({"terminated": {"exitCode": 137, "reason": "OOMKilled"}}, 1, "unsafe"),
        ({"terminated": {"exitCode": 143}}, 70, "untried"),
    ],
)
def test_what_a_canary_shows(state, now, verdict):
    found = judge_canary(made(Pod, spec={}, status={"containerStatuses": [{"state": state}]}), now, 60)
    assert (found and found.verdict) == verdict


def test_the_gate_fits_in_a_config_map():
    held = {Key("shop", f"{'p' * 50}-{number}"): f"cause\n{number} {'é' * 900}" for number in range(20_000)}
    data, listed = gate_data("deny", held)
    assert 10_000 < listed == data["pods"].count("\n") < len(held)
    assert len(msgspec.json.encode(data)) < 2**20
    assert all("\n" not in data[f"cause-{line[-4:]}"] for line in data["pods"].split("\n")[1:])
