"""Lays out `trueup status` as lines that fit a screen."""

from collections.abc import Callable, Iterator, Sequence

from trueup import Key
from trueup.cli.render.lines import COMMAND, Line
from trueup.durations import format_duration
from trueup.operations.status.objects import TroubledObject
from trueup.operations.status.overview import ENOUGH_TO_TELL, Overview
from trueup.operations.status.workloads import WorkloadSafety
from trueup.preflight.findings import WORST_FIRST

_LAST_LINES = {
    "healthy": ("Healthy.", "bold green"),
    "attention": ("Something needs attention.", "bold yellow"),
    "unknown": ("Health is unknown: there is no fresh report.", "bold red"),
}
_MOST_ENTRIES = 10
_MOST_STEPS = 3
_STEP = 3  # the depth of a plan's steps
# What approving and rejecting do, by whether the Hold lists deletions.
_ANSWERS = {
    True: ("deletes these from AWS", "keeps them in AWS, no longer managed"),
    False: ("makes these changes", "leaves the resource as it is"),
}
_GATES = {
    "deny": "The eviction gate is set to deny, and lists {} pod(s) to hold.",
    "warn": "The eviction gate is set to warn. It lists {} pod(s), and holds none.",
    "off": "The eviction gate is off.",
}

# The lines about one thing. It is shown whole or not at all.
Entry = list[Line]


def _last_line(overview: Overview) -> tuple[str, str]:
    unsure = sum(one.counts.get("untried", 0) + one.counts.get("unknown", 0) for one in overview.preflight)
    if overview.verdict == "healthy" and unsure:
        return f"The operator is healthy, but {unsure} workload(s) are not known to be safe.", "bold yellow"
    return _LAST_LINES[overview.verdict]


def _installs(overview: Overview) -> Iterator[Entry]:
    if not overview.installs:
        advice = "Is the operator running, and may it create and patch ConfigMaps in its namespace?"
        yield [(1, f"No health report was found. {advice} Name that namespace with -n.", "red")]
    for install in overview.installs:
        report, age = install.report, format_duration(round(install.age_seconds))
        state = report.health.state + ("" if report.ready else ", not ready")
        state = f"STALE, last {state}" if install.stale else state
        style = "red" if install.stale else "yellow" if install.unhealthy else "green"
        entry = [
            (1, f"{report.health.name} in {install.namespace}: {state}", style),
            (2, f"reported {age} ago by {report.leader}; owner id {report.owner_id or 'none'}", ""),
        ]
        by_holder: dict[str, list[str]] = {}
        for each in report.shards or ():
            by_holder.setdefault(each.holder or "nobody", []).append(str(each.shard))
        entry += [(2, f"shard {', '.join(held)} held by {holder}", "") for holder, held in by_holder.items()]
        if install.command:
            every = format_duration(report.interval_seconds)
            entry += [
                (2, f"A report is due every {every}. Check the operator's pods. If it was uninstalled:", ""),
                (2, install.command, COMMAND),
            ]
        yield entry


def _unhealthy(overview: Overview) -> Iterator[Entry]:
    for install in overview.installs:
        where = f"{install.namespace}: " if len(overview.installs) > 1 else ""
        by_cause: dict[str, list[Line]] = {}
        for scope in install.deepest_unhealthy:
            retry = f", next retry {scope.next_retry}" if scope.next_retry else ""
            name = " > ".join(scope.path[1:] or scope.path)
            title = (1, f"{where}{name}: {scope.state} since {scope.since}{retry}", "yellow")
            by_cause.setdefault(scope.cause, []).append(title)
        for cause, titles in by_cause.items():
            yield [*titles, (2, cause, "")] if cause else titles


def _holds(overview: Overview) -> Iterator[Entry]:
    for hold in overview.holds:
        approving, rejecting = _ANSWERS[hold.deletes]
        yield [
            (1, f"{hold.namespace}/{hold.name} ({hold.reason}): {hold.summary}", "yellow"),
            *((_STEP, step, "") for step in hold.plan),
            # Not as comments after the commands, which zsh would pass on as arguments.
            (2, f"Approving {approving}. Rejecting {rejecting}.", ""),
            (2, hold.command, COMMAND),
            (2, hold.reject, COMMAND),
        ]


def _coredns(overview: Overview) -> Iterator[Entry]:
    for one in sorted(overview.coredns, key=lambda one: one.safety == "safe"):
        style = {"safe": "green", "unsafe": "red"}.get(one.safety, "yellow")
        title = (1, f"Restart safety is {one.safety} ({one.reason}): {one.message}", style)
        yield [title, (2, one.command, COMMAND)] if one.command else [title]


def _workloads(overview: Overview) -> Iterator[Entry]:
    for one in overview.preflight:
        where = f"{one.namespace}: " if len(overview.installs) > 1 else ""
        yield _workload_summary(one, where)
        yield from _workload_causes(one, where)
        if one.unknown_causes:
            causes = [(2, f"{each.workloads} workload(s): {each.cause}", "") for each in one.unknown_causes]
            yield [(1, f"{where}The commonest causes of unknown:", "yellow"), *causes]


def _workload_summary(one: WorkloadSafety, where: str) -> Entry:
    counts = {verdict: count for verdict in WORST_FIRST if (count := one.counts.get(verdict))}
    text = ", ".join(f"{count} {verdict}" for verdict, count in counts.items()) or "No workload was found"
    if one.problem:
        entry = [(1, f"{where}It is not known whether pods would come back: {one.problem}", "red")]
        entry += [(2, f"STALE, last: {text}", "")] * (one.record == "stale")
    else:
        style = "red" if "unsafe" in counts else "green" if counts.keys() == {"safe"} else "yellow"
        entry = [(1, where + text, style)]
    if gate := _GATES.get(one.eviction_gate or ""):
        entry.append((2, gate.format(one.held_pods), ""))
    if one.silenced:
        entry.append((2, f"{one.silenced} workload(s) have a check silenced.", ""))
    if one.unlisted:
        more = f"{one.unlisted} more are unsafe or untried"
        entry.append((2, f"The record lists only {len(one.workloads)} workloads, and {more}.", ""))
    return [*entry, (2, one.command, COMMAND)] if one.command else entry


def _workload_causes(one: WorkloadSafety, where: str) -> Iterator[Entry]:
    alike: dict[tuple[str, str, str, str], list[Line]] = {}
    for workload in one.workloads:
        name = f"{workload.kind} {Key(workload.namespace, workload.name)}"
        for each in workload.findings:
            line = (_STEP, f"{name}: {each.evidence}" if each.evidence else name, "")
            alike.setdefault((workload.verdict, each.check, each.cause, each.fix), []).append(line)
    for (verdict, check, cause, fix), names in alike.items():
        title = (1, f"{where}{verdict} ({check}): {cause}", "red" if verdict == "unsafe" else "yellow")
        yield [title, *names, (2, f"Fix: {fix}", "")]


def _addons(overview: Overview) -> Iterator[Entry]:
    for addon in overview.degraded_addons:
        yield [(1, f"{addon.name}: {addon.issues}", "yellow"), (2, addon.command, COMMAND)]


def _troubled(objects: Sequence[TroubledObject], overview: Overview) -> Iterator[Entry]:
    """Objects with one cause share an entry, and a cause that another section gives is not repeated."""
    alike: dict[tuple[str, ...], list[TroubledObject]] = {}
    for obj in objects:
        steps = [step for step in obj.plan if step not in obj.message]
        if elsewhere := _said_elsewhere(obj, overview):
            steps = []
        alike.setdefault((elsewhere or obj.message, *steps), []).append(obj)
    for (message, *steps), group in alike.items():
        first = group[0]
        since = f" since {first.since}" if first.since else ""
        entry = [(1, f"{first.title}: {first.reason}{since}", "yellow")]
        others = [(_STEP, f"also {obj.title}", "yellow") for obj in group[1:]]
        yield [
            *entry,
            (2, message, ""),
            *((_STEP, s, "") for s in steps),
            *others,
            (2, first.command, COMMAND),
        ]


def _said_elsewhere(obj: TroubledObject, overview: Overview) -> str | None:
    if hold := next((hold for hold in overview.holds if f" {hold.name} " in obj.message), None):
        return f"It waits in the Hold {hold.name}."
    causes = (scope.cause for install in overview.installs for scope in install.unhealthy)
    return (
        "See the cause under Unhealthy." if any(obj.message[:ENOUGH_TO_TELL] in c for c in causes) else None
    )


def _stalled(overview: Overview) -> Iterator[Entry]:
    drifting = {obj.command for obj in overview.drifting}
    return _troubled([obj for obj in overview.stalled if obj.command not in drifting], overview)


def _paused(overview: Overview) -> Iterator[Entry]:
    for obj in overview.paused:
        yield [(1, obj.title, ""), (2, obj.command, COMMAND)]


def _stranded(overview: Overview) -> Iterator[Entry]:
    for obj in overview.stranded:
        yield [
            (1, f"{obj.title} is being deleted, but {obj.cause}", "yellow"),
            (2, "To release the object and keep its resource:", ""),
            (2, obj.command, COMMAND),
        ]


def _pending(overview: Overview) -> Iterator[Entry]:
    for one in overview.pending_deletions:
        title = (1, f"{one.title}: {one.message}", "yellow")
        yield [title, *((2, command, COMMAND) for command in (one.command, one.delete_now) if command)]


def _gaps(overview: Overview) -> Iterator[Entry]:
    grouped: dict[tuple[str, str], list[str]] = {}
    for gap in overview.gaps:
        grouped.setdefault((gap.where, gap.cause), []).append(gap.what)
    for (where, cause), whats in grouped.items():
        yield [(1, f"{', '.join(whats)} in {where}: {cause}", "yellow")]


_SECTIONS: dict[str, Callable[[Overview], Iterator[Entry]]] = {
    "Installs": _installs,
    "CoreDNS": _coredns,
    "Workloads": _workloads,
    "Unhealthy": _unhealthy,
    "DEGRADED add-ons": _addons,
    "Waiting for approval": _holds,
    "Pending deletions": _pending,
    "Stalled": _stalled,
    "Drifting": lambda overview: _troubled(overview.drifting, overview),
    "Refused DNS claims": lambda overview: _troubled(overview.refused_claims, overview),
    "Stranded": _stranded,
    "Paused": _paused,
    "Could not read": _gaps,
}


def _shortened(entry: Entry) -> Entry:
    steps = [index for index, line in enumerate(entry) if line[0] == _STEP]
    if len(steps) <= _MOST_STEPS + 1:
        return entry
    rest = (_STEP, f"and {len(steps) - _MOST_STEPS} more; --all shows them", "dim")
    return [*entry[: steps[_MOST_STEPS]], rest, *entry[steps[-1] + 1 :]]


def status_lines(overview: Overview, fits: Callable[[Sequence[Line]], bool] | None) -> list[Line]:
    """Without `fits`, everything. With it, the longest lists shrink until it holds, at worst to a count."""
    sections = {title: entries for title, gather in _SECTIONS.items() if (entries := list(gather(overview)))}
    shown = {
        title: entries if fits is None else [*map(_shortened, entries[:_MOST_ENTRIES])]
        for title, entries in sections.items()
    }
    while True:
        lines: list[Line] = []
        for title, entries in shown.items():
            total = len(sections[title])
            count = f" ({total - len(entries)} of {total} not shown; --all shows them)"
            lines += [
                (0, title + count * (len(entries) < total), "bold"),
                *(line for e in entries for line in e),
            ]
        lines += [(0, "", ""), (0, *_last_line(overview))]
        # Of equals, the section that is lowest on the screen gives way.
        longest = max(reversed(shown.values()), key=len)
        if fits is None or not longest or fits(lines):
            return lines
        longest.pop()
