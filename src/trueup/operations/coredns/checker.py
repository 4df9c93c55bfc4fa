"""Checks users' files: finds each Corefile, lints it, and rehearses it on a real CoreDNS."""

import re
import shutil
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from trueup import binaries
from trueup.coredns.corefile import lint
from trueup.coredns.findings import LintFinding, safety_of
from trueup.coredns.inputs.found import WHOLE_FILE, Candidate, Contents, Place
from trueup.coredns.inputs.manifests import Cursor, in_document, read_cursors
from trueup.coredns.inputs.terraform import in_terraform, is_terraform
from trueup.coredns.names import DEFAULT_DOMAIN
from trueup.coredns.rehearsal import runner
from trueup.coredns.versions import CoreDnsVersion
from trueup.documents import decode, encoding_of, read_bytes, source_name
from trueup.ext import InputError, UnavailableError

CheckResult = Literal["unsafe", "unreadable", "unknown", "safe", "skipped"]

# The gravest first: with several files, it decides.
EXIT_STATUS: dict[CheckResult, int] = {"unsafe": 1, "unreadable": 2, "unknown": 3, "safe": 0, "skipped": 0}

_MISSING = LintFinding(
    "error",
    "no Corefile was found in this input",
    "Expected a Corefile, a ConfigMap, add-on values, an Addon, describe-addon output or a Terraform plan; "
    "--allow-missing accepts input without one",
)
_COMMENTS = re.compile(r"(?:\s++|#.*+)*+")
_PASTED_OPENING = re.compile(r"\A(?:\s*+(?:```|//).*+)++")  # a Markdown fence, or comments above JSON
_DATA_OPENING = re.compile(
    r"""---|%YAML|-\s|null\s*\Z|"\{?.*"\s*\Z"""
    r"""|\[\s*[\[\]{"]|\{\s*(?:["'}]|\w+:\s)"""
    r"""|["']?[A-Za-z_][\w-]*["']?[ ]*:(?:\s|\Z)"""
)
_SERVER_OPENING = re.compile(r"[\w.(][^\n]*(?<!:)[ \t]\{[ \t]*\n")
# Corefile, prod.Corefile and Corefile.prod, but not corefile.yaml or Corefile.json.bak.
_COREFILE_NAME = re.compile(
    r"(^|[._-])corefile\Z|^corefile(?!.*\.(json|ya?ml|tf|tfvars|tfplan)\b)[._-]", re.IGNORECASE
)
_PLAN_ADVICE = "give the output of `terraform show -json PLAN`"
_MAX_COREFILES = 1000  # Each takes a rehearsal, and aliases can repeat one cheaply.


@dataclass(frozen=True)
class Rehearsed:
    binary: Path
    version: CoreDnsVersion
    mode: str


@dataclass(frozen=True)
class CorefileResult:
    """About one Corefile, or about a file that gave none."""

    source: str
    verdict: CheckResult
    # Their lines are the Corefile's; `place` turns them into the file's.
    findings: tuple[LintFinding, ...] = ()
    name: str = ""
    place: Place = WHOLE_FILE
    target: CoreDnsVersion | None = None
    rehearsed: Rehearsed | None = None


@dataclass(frozen=True)
class CheckReport:
    results: list[CorefileResult]
    warnings: list[tuple[str, LintFinding]]  # with their file; not about a Corefile

    @property
    def verdict(self) -> CheckResult:
        return min((result.verdict for result in self.results), key=list(EXIT_STATUS).index)


@dataclass(frozen=True)
class Checker:
    target: CoreDnsVersion | None = None  # overrides an add-on's version
    binary: Path | None = None
    rehearse: bool = True
    expect: tuple[str, ...] = ()
    strict: bool = False
    allow_missing: bool = False
    cluster_domain: str = DEFAULT_DOMAIN

    def check_files(self, paths: tuple[str, ...]) -> CheckReport:
        report = CheckReport([], [])
        for path in dict.fromkeys(paths):
            source = source_name(path)
            try:
                contents = read_contents(path, skip_unrelated=self.allow_missing)
            except InputError as error:
                report.results.append(_unreadable(source, error))
                continue
            report.warnings.extend((source, warning) for warning in contents.warnings)
            report.results.extend(self._check(source, found) for found in contents.candidates)
            if not contents.candidates:
                missing = CorefileResult(source, "unreadable", (_MISSING,))
                report.results.append(CorefileResult(source, "skipped") if self.allow_missing else missing)
        return report

    def _check(self, source: str, found: Candidate) -> CorefileResult:
        target, rehearsed = self.target or found.version, None
        findings = [found.obstacle] if found.obstacle else lint.lint(found.text, target, self.cluster_domain)
        verdict = safety_of(findings)
        # Without a target, a doubt may mean that the verdict depends on one; then no binary can settle it.
        if self.rehearse and (verdict == "safe" or (verdict == "unknown" and target and not found.obstacle)):
            try:
                rehearsed, seen = self._rehearse(found.text, target)
            except UnavailableError as error:
                seen = [LintFinding("unknown", f"not rehearsed: {error}")]
            findings += seen
        unique = tuple(dict.fromkeys(findings))
        return CorefileResult(source, safety_of(findings), unique, found.name, found.place, target, rehearsed)

    def _rehearse(
        self, text: str, target: CoreDnsVersion | None
    ) -> tuple[Rehearsed | None, list[LintFinding]]:
        binary, version = self._coredns
        text, not_exercised = lint.for_binary(text, target, version)
        if target and version > target:
            text, refused = lint.without_retired_syntax(text, version, self.cluster_domain)
            not_exercised = [*not_exercised, *refused]
        outcome = runner.rehearse(text, binary, expect=self.expect, domain=self.cluster_domain)
        gaps = [replace(gap, severity="unknown") if self.strict else gap for gap in not_exercised]
        ran = None if outcome.safety == "unknown" else Rehearsed(binary, version, outcome.mode)
        return ran, [*gaps, *outcome.findings]

    @cached_property
    def _coredns(self) -> tuple[Path, CoreDnsVersion]:
        binary = Path(self.binary or shutil.which("coredns") or binaries.find("coredns")).absolute()
        return binary, runner.binary_version(binary)


def _unreadable(source: str, error: InputError) -> CorefileResult:
    """Takes the place back out of the message, so that an annotation can point at it."""
    cause = str(error).removeprefix(f"{source}:")
    number, _, rest = cause.partition(":")
    line = int(number) if number.isdecimal() else 0
    return CorefileResult(
        source, "unreadable", (LintFinding("error", (rest if line else cause).strip(), line=line),)
    )


def read_contents(path: str, *, skip_unrelated: bool = False) -> Contents:
    """`skip_unrelated` passes over YAML or JSON that is not valid, if it never mentions a Corefile."""
    source, raw = source_name(path), read_bytes(path)
    if raw.startswith(b"PK\x03\x04") or path.endswith((".tf", ".tfvars")):
        raise InputError(f"{source}: Terraform's own files cannot be read; {_PLAN_ADVICE}")
    text = decode(raw, source, lenient=True)
    if _COREFILE_NAME.search(Path(path).name) or not _is_data(text, path):
        return Contents((_bare(raw),))
    try:
        documents = read_cursors(decode(raw, source), source)
    except InputError:
        if skip_unrelated and not re.search("corefile|terraform_version", text, re.IGNORECASE):
            return Contents()
        raise
    parts = [_in_document(document) for document in documents]
    candidates = tuple(candidate for part in parts for candidate in part.candidates)
    if len(candidates) > _MAX_COREFILES:
        raise InputError(f"{source}: holds more than {_MAX_COREFILES:,} Corefiles; split it")
    return Contents(candidates, tuple(warning for part in parts for warning in part.warnings))


def _is_data(text: str, path: str) -> bool:
    """By its opening and not by whether it parses: a broken Corefile is unsafe, broken YAML unreadable."""
    body = _COMMENTS.sub("", _PASTED_OPENING.sub("", text), count=1)
    if _DATA_OPENING.match(body):
        return True
    return Path(path).suffix.lower() in (".json", ".yaml", ".yml") and not _SERVER_OPENING.match(body)


def _bare(raw: bytes) -> Candidate:
    """Line ends and the encoding are not repaired, since CoreDNS does not repair them."""
    if (encoding := encoding_of(raw)) == "utf-8":
        return Candidate(raw.decode("utf-8", "replace"))
    cause = f"the file is {encoding.upper()}, and CoreDNS reads only UTF-8"
    return Candidate("", obstacle=LintFinding("error", cause, "Save it as UTF-8"))


def _in_document(at: Cursor) -> Contents:
    if is_terraform(at):
        return in_terraform(at)
    # `aws --query` and jq print a lone value as a JSON string.
    if _SERVER_OPENING.match(_COMMENTS.sub("", at.text, count=1)):
        return Contents((Candidate(at.text, place=at.place),))
    return Contents(tuple(found for document in at.parsed() for found in in_document(document)))
