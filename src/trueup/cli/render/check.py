"""A check's report as text, JSON and GitHub annotations."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from trueup.cli.render.output import echo_json, echo_lines
from trueup.coredns.findings import LintFinding
from trueup.coredns.inputs.found import WHOLE_FILE, Place
from trueup.operations.coredns.check import report_to_plain
from trueup.operations.coredns.checker import CheckReport, CorefileResult
from trueup.text import printable

if TYPE_CHECKING:
    from trueup.operations.coredns.live_check import LiveCheck

_HEADLINES = {
    "safe": "safe: DNS would survive a restart of CoreDNS",
    "unsafe": "unsafe: DNS would not survive a restart of CoreDNS",
    "unknown": "unknown: it could not be verified that DNS would survive a restart of CoreDNS",
}
_WORDS = {"unknown": "could not be verified", "skipped": "no Corefile, skipped"}


def _message(finding: LintFinding, place: Place) -> str:
    within = ""
    if place.indent is None and finding.line:
        column = f", column {finding.column}" if finding.column else ""
        within = f"Corefile line {finding.line}{column}: "
    return within + finding.cause


def _summary(result: CorefileResult) -> str:
    subject = f"{result.source} ({result.name})" if result.name else result.source
    summary = f"{subject}: {_WORDS.get(result.verdict, result.verdict)}"
    if result.verdict in ("unreadable", "skipped"):
        return summary
    target = f"target CoreDNS {result.target}" if result.target else "no target version"
    ran = result.rehearsed
    how = f"rehearsed on CoreDNS {ran.version} in {ran.mode} mode" if ran else "not rehearsed"
    return f"{summary} ({target}; {how})"


def _text(source: str, finding: LintFinding, place: Place) -> Iterator[str]:
    where = "".join(f":{number}" for number in place.locate(finding.line, finding.column) if number)
    yield f"{source}{where}: {finding.severity}: {_message(finding, place)}"
    if finding.suggestion:
        yield f"    {finding.suggestion}"


def _annotation(level: str, message: str, **properties: str | int) -> str:
    """A workflow command. Users' text can neither end it nor start another."""

    def escape(text: str) -> str:
        return printable(text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A"))

    listed = ",".join(
        f"{name}={escape(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in (properties | {"title": "trueup check"}).items()
        if value
    )
    return f"::{level} {listed}::{escape(message)}"


def _github(source: str, finding: LintFinding, place: Place) -> Iterator[str]:
    line, column = place.locate(finding.line, finding.column)
    message = f"{_message(finding, place)}\n{finding.suggestion}".strip()
    level = "warning" if finding.severity == "warning" else "error"
    yield _annotation(level, message, file=source, line=line, col=column)


def print_report(report: CheckReport, output: str) -> None:
    if output == "json":
        echo_json(report_to_plain(report))
        return
    show = _text if output == "text" else _github
    lines = [line for source, warning in report.warnings for line in show(source, warning, WHOLE_FILE)]
    for result in report.results:
        lines += [line for finding in result.findings for line in show(result.source, finding, result.place)]
        if output == "text":
            lines.append(_summary(result))
        elif result.verdict != "skipped":
            lines.append(_annotation("notice", _summary(result)))
    echo_lines(lines or [""])


def print_live(live: "LiveCheck", output: str, *, searched: bool) -> None:
    verdict = live.verdict
    headline, detail = _HEADLINES[verdict.safety], f"{verdict.reason}: {verdict.message}"
    if verdict.checked_at:
        detail += f" (namespace {live.namespace}, checked at {verdict.checked_at})"
    elif searched:
        detail += ", or name its namespace with -n"
    degraded = [f"add-on {name} is DEGRADED: {why}" for name, why in (verdict.degraded_addons or {}).items()]
    if output == "json":
        echo_json(live.to_plain())
    elif output == "github":
        first = _annotation("notice" if verdict.safety == "safe" else "error", f"{headline}\n{detail}")
        echo_lines([first, *(_annotation("warning", line) for line in degraded)])
    else:
        echo_lines([headline, f"    {detail}", *(f"warning: {line}" for line in degraded)])
