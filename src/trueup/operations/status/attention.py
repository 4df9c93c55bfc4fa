"""What in an overview needs a person, worst first, each with its next step. Pure."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from trueup import Key
from trueup.operations.status.objects import NamedObject, TroubledObject
from trueup.operations.status.overview import Overview

Urgency = Literal["critical", "decide", "look"]
_WORST_FIRST: tuple[Urgency, ...] = ("critical", "decide", "look")


@dataclass(frozen=True)
class Need:
    urgency: Urgency
    title: str
    detail: str
    # The next step, in words or as a command.
    step: str = ""
    command: str | None = None
    # What it is about, where that has a view of its own.
    hold: Key | None = None
    objects: list[NamedObject] = field(default_factory=list)
    topic: Literal["preflight", "dns", "recovery"] | None = None


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def needs_in(overview: Overview) -> list[Need]:
    needs = [*_installs(overview), *_restarts(overview), *_decisions(overview), *_objects(overview)]
    return sorted(needs, key=lambda need: _WORST_FIRST.index(need.urgency))


def _installs(overview: Overview) -> Iterator[Need]:
    if not overview.installs:
        detail = "Nothing below is known to be current until an operator reports."
        yield Need(
            "critical", "No operator's report was found", detail, "Start it, or name its namespace with -n."
        )
    for install in overview.installs:
        name, doctor = f"{install.report.health.name} in {install.namespace}", _doctor(install.namespace)
        if install.stale:
            detail = f"Its last report is from {install.report.published_at}."
            yield Need("critical", f"{name} has stopped reporting", detail, "Check its pods.", doctor)
        elif not install.report.ready and not install.unhealthy:
            yield Need("critical", f"{name} is not ready", install.report.health.cause, command=doctor)
        for scope in install.deepest_unhealthy:
            urgency: Urgency = "critical" if scope.state == "fatal" else "look"
            title = f"{' > '.join(scope.path[1:] or scope.path)} is {scope.state}"
            yield Need(urgency, title, scope.cause, command=doctor)


def _doctor(namespace: str) -> str:
    return f"trueup doctor --operator-namespace {namespace}"


def _restarts(overview: Overview) -> Iterator[Need]:
    for one in (each for each in overview.coredns if each.safety != "safe"):
        is_unsafe = one.safety == "unsafe"
        title = (
            "Cluster DNS would not survive a restart" if is_unsafe else f"CoreDNS's restart is {one.safety}"
        )
        yield Need("critical" if is_unsafe else "look", title, one.message, command=one.command)
    for safety in overview.preflight:
        if safety.problem:
            title = "It is not known whether pods would come back"
            yield Need("look", title, safety.problem, command=safety.command, topic="preflight")
        elif unsafe := safety.counts.get("unsafe"):
            names = ", ".join(f"{each.namespace}/{each.name}" for each in safety.workloads[: min(unsafe, 5)])
            title = f"{counted(unsafe, 'workload')} would not come back from a drain"
            yield Need("critical", title, names, command=safety.command, topic="preflight")
    for addon in overview.degraded_addons:
        yield Need("critical", f"The add-on {addon.name} is degraded", addon.issues, command=addon.command)


def _decisions(overview: Overview) -> Iterator[Need]:
    for hold in overview.holds:
        title = f"Approve or reject {counted(len(hold.plan), 'deletion' if hold.deletes else 'change')}"
        yield Need("decide", title, hold.summary, hold=Key(hold.namespace, hold.name))
    for one in overview.pending_deletions:
        title = f"{one.title} is going to be deleted"
        step = "To keep its resource:" if one.command else ""
        yield Need(
            "decide", title, one.message, step, one.command, topic="recovery" if one.delete_now else None
        )
    for stranded in overview.stranded:
        title = f"{stranded.title} cannot finish its deletion"
        yield Need("decide", title, stranded.cause, "To let it go and keep its resource:", stranded.command)


def _objects(overview: Overview) -> Iterator[Need]:
    """Objects with one cause share an entry, and those in a Hold have that Hold's."""
    troubled = {each.command: each for each in (*overview.stalled, *overview.drifting)}.values()
    held = [f" {hold.name} " for hold in overview.holds]
    alike: dict[tuple[str, str], list[TroubledObject]] = {}
    for obj in (each for each in troubled if not any(name in each.message for name in held)):
        alike.setdefault((obj.reason, obj.message), []).append(obj)
    for (reason, message), (first, *others) in alike.items():
        more = f" and {len(others)} more" if others else ""
        title = f"{first.title}{more}: {reason}"
        yield Need("look", title, message, command=first.command, objects=[first, *others])
    for claim in overview.refused_claims:
        title = f"DNS for {claim.title}: {claim.reason}"
        yield Need("look", title, claim.message, command=claim.command, topic="dns")
