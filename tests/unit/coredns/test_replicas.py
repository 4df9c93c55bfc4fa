"""A failed reload outranks every start that came before it."""

import hashlib
import time

import msgspec
import pytest

from trueup.coredns.cluster import replicas
from trueup.coredns.cluster.evidence import Evidence, judge
from trueup.coredns.cluster.probes import Counters, ProbeAnswer
from trueup.coredns.cluster.workload import CoreDnsConfig, Deployment, Pod, Workload
from trueup.coredns.settings import CoreDnsSettings
from trueup.kube.model.objects import timestamp

SPEC = {"containers": [{"name": "coredns", "image": "dns:1"}]}
WORKLOAD = Workload(
    msgspec.convert(
        {"metadata": {"managedFields": [{"time": timestamp(0)}]}, "data": {"Corefile": ".:53"}}, CoreDnsConfig
    ),
    msgspec.convert({"metadata": {}, "spec": {"template": {"spec": SPEC}}}, Deployment),
)


def pod(name, started):
    container = {"name": "coredns", "ready": True, "state": {"running": {"startedAt": timestamp(started)}}}
    status = {"podIP": "127.0.0.1", "containerStatuses": [container]}
    return msgspec.convert({"metadata": {"name": name, "uid": name}, "spec": SPEC, "status": status}, Pod)


@pytest.mark.parametrize("watched_before", [True, False])
async def test_only_a_pod_that_starts_after_a_failed_reload_clears_it(monkeypatch, watched_before):
    failures, watcher = {}, replicas.ReplicaWatcher(CoreDnsSettings())

    async def read_counters(pod, settings):
        return Counters(failures.get(pod.metadata.name, 0))

    async def ask(pod, settings):
        return ProbeAnswer(True)

    async def reason(*pods):
        return judge(Evidence(replicas=await watcher.examine(pods, WORKLOAD), verified_before=True)).reason

    monkeypatch.setattr(replicas, "read_counters", read_counters)
    monkeypatch.setattr(replicas, "ask", ask)
    old = pod("a", 100), pod("b", 100)
    if watched_before:
        assert await reason(*old) == "Verified"
    failures["b"] = 1
    assert await reason(*old) == "ReloadFailed"
    assert await reason(*old, pod("c", time.time() + 2)) == "Verified"


def test_the_fingerprint_of_a_lone_corefile_is_the_one_that_was_released():
    assert WORKLOAD.fingerprint == hashlib.sha256(b"dns:1\n.:53").hexdigest()
