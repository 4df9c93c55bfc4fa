"""Would DNS survive a restart now? A pure function of the evidence."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from trueup.coredns.cluster.canary import CanaryResult
from trueup.coredns.cluster.probes import ProbeAnswer
from trueup.coredns.findings import LintFinding, Safety


@dataclass(frozen=True, kw_only=True)
class Replica:
    name: str
    crash: str | None = None
    # Unready for longer than the grace, while running or while waiting to run.
    stuck: str | None = None
    running: bool = True
    answer: ProbeAnswer | None = None
    # It started with the present files and image, after any failed reload, so it is as good as a canary.
    fresh: bool = False
    # Since the present files appeared. The counter is never reset, so its level says nothing.
    reload_failed: bool = False
    panicked: bool = False


@dataclass(frozen=True, kw_only=True)
class Evidence:
    lint: Sequence[LintFinding] = ()
    # None while it runs, and when canaries are off. A success is dropped when a later reload fails.
    canary: CanaryResult | None = None
    replicas: Sequence[Replica] = ()
    verified_before: bool = False


class Judgement(NamedTuple):
    safety: Safety
    reason: str
    message: str


def judge(evidence: Evidence) -> Judgement:
    canary, replicas = evidence.canary, evidence.replicas
    if canary is not None and canary.safety == "unsafe":
        return Judgement("unsafe", "CanaryFailed", canary.message)
    if trouble := _trouble_now(replicas):
        return trouble
    started = canary is not None and canary.safety == "safe"
    started |= any(r.fresh and r.answer is not None and r.answer.is_good for r in replicas)
    # A pod that really started outranks the lint, which cannot know a custom build's plugins.
    if not started and (sign := _sign_of_a_bad_start(evidence)):
        return sign
    if stuck := next((r for r in replicas if r.stuck), None):
        return Judgement("unknown", "ReplicasUnready", f"{stuck.name} is not ready: {stuck.stuck}")
    if started or evidence.verified_before:
        return Judgement("safe", "Verified", "a newly started pod has answered with this Corefile and image")
    return Judgement(
        "unknown", "Unverified", canary.message if canary else "no new pod has tried this Corefile yet"
    )


def judge_stored(evidence: Evidence) -> Judgement | None:
    """Of a Corefile in the add-on's stored values that is not the ConfigMap's. None if it is safe."""
    safety, _, message = judge(evidence)
    where = "the add-on's stored values hold another Corefile, which its next update applies"
    if safety == "safe":
        return None
    reason = "AddonCorefileUnsafe" if safety == "unsafe" else "AddonCorefileUntried"
    return Judgement(safety, reason, f"{where}: {message}")


def _trouble_now(replicas: Sequence[Replica]) -> Judgement | None:
    if crashing := next((r for r in replicas if r.crash), None):
        return Judgement("unsafe", "CrashLooping", f"{crashing.name} exits at start: {crashing.crash}")
    answers = [r.answer for r in replicas if r.answer is not None and r.answer.reached]
    if answers and not any(answer.is_good for answer in answers):
        return Judgement("unsafe", "QueriesFail", f"no CoreDNS pod resolves {answers[0].problem}")
    if panicking := next((r for r in replicas if r.panicked), None):
        return Judgement("unsafe", "Panics", f"{panicking.name} has panicked; see its log")
    return None


def _sign_of_a_bad_start(evidence: Evidence) -> Judgement | None:
    if error := next((finding for finding in evidence.lint if finding.severity == "error"), None):
        return Judgement("unsafe", "CorefileInvalid", str(error))
    if refusing := next((r for r in evidence.replicas if r.reload_failed), None):
        return Judgement(
            "unsafe", "ReloadFailed", f"{refusing.name} refused the new Corefile and runs the old one"
        )
    if stuck := next((r for r in evidence.replicas if r.stuck and r.running), None):
        return Judgement("unsafe", "ReplicasUnready", f"{stuck.name} is not ready: {stuck.stuck}")
    return None
