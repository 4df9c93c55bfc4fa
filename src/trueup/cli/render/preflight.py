"""A preflight's report as text or Markdown. A cause that several workloads share is shown once."""

from collections.abc import Iterator

from trueup.cli.render.lines import Line
from trueup.cli.render.markdown import block, code
from trueup.operations.preflight.report import PreflightReport, SharedFinding
from trueup.preflight.inventory import CLUSTER

_STYLES = {"unsafe": "bold red", "untried": "bold yellow", "unknown": "bold magenta", "safe": "bold green"}
# Of the workloads that share a doubt. All that are unsafe or untried are named.
_MOST_UNKNOWN = 5


def _summary(report: PreflightReport) -> str:
    total = sum(report.counts.values())
    where = f" on {len(report.nodes)} node(s)" if report.nodes else ""
    counts = ", ".join(f"{count} {verdict}" for verdict, count in report.counts.items() if count)
    text = f"{total} workload(s){where}: {counts}." if total else f"No workload was found{where}."
    whole = next((result for result in report.results if result.key == CLUSTER), None)
    return f"{text} The cluster as a whole: {whole.verdict}." if whole else text


def _affected(cause: SharedFinding) -> list[str]:
    lines = [
        str(key) + (f": {'; '.join(evidence)}" if evidence else "")
        for key, evidence in cause.evidence.items()
        if key != CLUSTER or evidence
    ]
    if cause.finding.verdict == "unknown" and len(lines) > _MOST_UNKNOWN + 1:
        return [*lines[:_MOST_UNKNOWN], f"and {len(lines) - _MOST_UNKNOWN} more, which -o json lists"]
    return lines


def _silenced(report: PreflightReport) -> list[str]:
    return [
        f"{each.key}, {check}: {why}" for each in report.in_order() for check, why in each.silenced.items()
    ]


def as_lines(report: PreflightReport) -> Iterator[Line]:
    for cause in report.causes():
        finding = cause.finding
        yield 0, f"{finding.verdict} ({finding.check}): {finding.cause}", _STYLES[finding.verdict]
        yield from ((1, line, "") for line in _affected(cause))
        yield 1, f"Fix: {finding.fix}", "dim"
        yield 0, "", ""
    if silenced := _silenced(report):
        yield 0, "Silenced by an annotation:", "bold"
        yield from ((1, line, "") for line in silenced)
        yield 0, "", ""
    yield 0, _summary(report), _STYLES[report.verdict]


def as_markdown(report: PreflightReport) -> str:
    blocks = ["### trueup preflight", f"**{_summary(report)}**"]
    for cause in report.causes():
        finding, affected = cause.finding, _affected(cause)
        blocks.append(f"#### {finding.verdict} ({finding.check}): {code(finding.cause)}")
        blocks += [block(affected, "text")] * bool(affected) + [f"Fix: {code(finding.fix)}"]
    if silenced := _silenced(report):
        blocks += ["#### Silenced by an annotation", block(silenced, "text")]
    return "\n\n".join(blocks)
