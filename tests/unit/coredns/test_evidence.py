import pytest

from trueup.coredns.cluster.canary import CanaryResult
from trueup.coredns.cluster.evidence import Evidence, Replica, judge, judge_stored
from trueup.coredns.cluster.probes import ProbeAnswer
from trueup.coredns.findings import LintFinding

SAFE, UNSAFE, UNKNOWN = (CanaryResult(safety, "") for safety in ("safe", "unsafe", "unknown"))
BAD_LINT = [LintFinding("error", "unknown plugin")]


def pod(**evidence):
    return [Replica(**{"name": "coredns-1", "answer": ProbeAnswer(True)} | evidence)]


@pytest.mark.parametrize(
    ("evidence", "safety", "reason"),
    [
        (Evidence(replicas=pod()), "unknown", "Unverified"),  # An old pod that answers proves nothing.
        (Evidence(replicas=pod(), canary=UNKNOWN), "unknown", "Unverified"),
        (Evidence(replicas=pod(), canary=SAFE), "safe", "Verified"),
        (Evidence(replicas=pod(fresh=True)), "safe", "Verified"),
        (Evidence(replicas=pod(), verified_before=True), "safe", "Verified"),
        (Evidence(replicas=pod(), verified_before=True, canary=UNSAFE), "unsafe", "CanaryFailed"),
        (Evidence(replicas=pod(), lint=BAD_LINT), "unsafe", "CorefileInvalid"),
        (Evidence(replicas=pod(), lint=BAD_LINT, canary=SAFE), "safe", "Verified"),
        (Evidence(replicas=pod(reload_failed=True)), "unsafe", "ReloadFailed"),
        (Evidence(replicas=pod(reload_failed=True), canary=SAFE), "safe", "Verified"),
        (Evidence(replicas=pod(crash="boom", answer=None), canary=SAFE), "unsafe", "CrashLooping"),
        (Evidence(replicas=pod(panicked=True), canary=SAFE), "unsafe", "Panics"),
        (Evidence(replicas=pod(answer=ProbeAnswer(True, "SERVFAIL")), canary=SAFE), "unsafe", "QueriesFail"),
        (Evidence(replicas=pod(answer=ProbeAnswer(False, "no reply")), canary=SAFE), "safe", "Verified"),
        (Evidence(replicas=pod(stuck="probe", answer=None)), "unsafe", "ReplicasUnready"),
        (
            Evidence(replicas=pod(stuck="no node", running=False, answer=None), canary=SAFE),
            "unknown",
            "ReplicasUnready",
        ),
    ],
)
def test_the_verdict(evidence, safety, reason):
    assert judge(evidence)[:2] == (safety, reason)


@pytest.mark.parametrize(
    ("evidence", "expected"),
    [
        (Evidence(lint=BAD_LINT), ("unsafe", "AddonCorefileUnsafe")),
        (Evidence(canary=UNSAFE), ("unsafe", "AddonCorefileUnsafe")),
        (Evidence(), ("unknown", "AddonCorefileUntried")),
        (Evidence(canary=UNKNOWN), ("unknown", "AddonCorefileUntried")),
        (Evidence(canary=SAFE), None),
    ],
)
def test_the_corefile_that_the_addon_has_stored(evidence, expected):
    judgement = judge_stored(evidence)
    assert (judgement and judgement[:2]) == expected
