"""The report of `checker.py` as plain data, for JSON."""

from typing import Any

from trueup.coredns.findings import LintFinding
from trueup.coredns.inputs.found import WHOLE_FILE, Place
from trueup.operations.coredns.checker import CheckReport, CorefileResult


def report_to_plain(report: CheckReport) -> dict[str, Any]:
    warnings = [{"file": source} | _plain_finding(each, WHOLE_FILE) for source, each in report.warnings]
    return {"verdict": report.verdict, "results": [*map(_plain_result, report.results)], "warnings": warnings}


def _plain_finding(finding: LintFinding, place: Place) -> dict[str, Any]:
    line, column = place.locate(finding.line, finding.column)
    return {
        "severity": finding.severity,
        "cause": finding.cause,
        "suggestion": finding.suggestion,
        "line": line or None,
        "column": column or None,
    }


def _plain_result(result: CorefileResult) -> dict[str, Any]:
    ran, in_corefile = result.rehearsed, result.verdict != "unreadable"
    return {
        "file": result.source,
        "name": result.name,
        "verdict": result.verdict,
        "targetVersion": str(result.target) if result.target else None,
        "rehearsal": ran and {"binary": str(ran.binary), "version": str(ran.version), "mode": ran.mode},
        "findings": [
            _plain_finding(finding, result.place) | {"corefileLine": (in_corefile and finding.line) or None}
            for finding in result.findings
        ],
    }
