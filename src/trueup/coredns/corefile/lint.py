"""Judges a Corefile without running it. An error is certain; what is in doubt is left to the rehearsal."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import replace

from trueup.coredns.corefile.lexer import Token, tokenize
from trueup.coredns.corefile.parser import MAX_WORD, Corefile, CorefileError, parse, without_variables
from trueup.coredns.corefile.plugins.catalog import EKS_VERSIONS, NEWEST_KNOWN
from trueup.coredns.corefile.plugins.dispenser import Feature, Notes
from trueup.coredns.corefile.plugins.resolution import check_serving
from trueup.coredns.corefile.plugins.startup import read_servers
from trueup.coredns.findings import LintFinding
from trueup.coredns.names import DEFAULT_DOMAIN
from trueup.coredns.versions import CoreDnsVersion
from trueup.ext import UnavailableError


def lint(text: str, version: CoreDnsVersion | None, domain: str = DEFAULT_DOMAIN) -> list[LintFinding]:
    """With no version, the file is judged for every version that EKS ships."""
    if "\r" in text.strip() and "\n" not in text.strip():
        cause = "The lines end in carriage returns alone, so CoreDNS reads them as one line"
        return [LintFinding("error", cause, "Save the file with LF or CRLF line ends")]
    try:
        corefile = parse(text)
    except CorefileError as error:
        return [error.finding]
    findings = _for_version(corefile, version, domain) if version else _for_eks(corefile, domain)
    for token in _commands(corefile):
        cause = "The on plugin runs a command, so trueup never starts this Corefile"
        findings.append(
            LintFinding("unknown", cause, "Remove it to have the file verified", token.line, token.column)
        )
    findings = _name_invisible_characters(text, findings)
    return sorted(dict.fromkeys(findings), key=lambda finding: (finding.line, finding.column))


def runs_a_command(text: str) -> bool:
    try:
        return bool(_commands(parse(text)))
    except CorefileError:
        return _may_run_a_command(text)


def imports_files(text: str) -> bool:
    try:
        return bool(parse(text).file_imports)
    except CorefileError:
        return "import" in text


def any_runs_a_command(files: Mapping[str, str]) -> bool:
    """For the files of a ConfigMap, any of which the Corefile may import into a server block."""
    corefile = files.get("Corefile", "")
    imported = [text for name, text in files.items() if name != "Corefile"] if imports_files(corefile) else []
    return runs_a_command(corefile) or any(map(_may_run_a_command, imported))


def _may_run_a_command(text: str) -> bool:
    tokens = tokenize(text)
    if any(len(token.text) > MAX_WORD for token in tokens):
        return True  # Too costly to expand, so it cannot be ruled out.
    tokens = [without_variables(token) for token in tokens]
    return any(
        token.text == "on" and (before is None or before.line != token.line or before.text in ("{", "}"))
        for before, token in zip([None, *tokens], tokens, strict=False)
    )


def for_binary(
    text: str, target: CoreDnsVersion | None, binary: CoreDnsVersion
) -> tuple[str, list[LintFinding]]:
    """The text less what the target accepts and the binary does not, and a warning for each such thing."""
    notes = Notes(target or NEWEST_KNOWN)
    try:
        read_servers(parse(text), notes)
    except CorefileError:
        return text, []
    characters = list(text)
    warnings = []
    too_new = [feature for feature in notes.features if feature.since > binary]
    # Widest first, so that nothing is reported, or stood in for, inside what is already gone.
    for feature in sorted(too_new, key=_extent, reverse=True):
        first = feature.tokens[0]
        if characters[first.start] == text[first.start]:
            _blank(characters, feature)
            cause = f"{feature.what} was not exercised: it needs CoreDNS {feature.since}, and {binary} ran"
            advice = "Pass a newer CoreDNS with --coredns-bin"
            warnings.append(LintFinding("warning", cause, advice, first.line, first.column))
    return "".join(characters), sorted(warnings, key=lambda finding: (finding.line, finding.column))


def without_retired_syntax(
    text: str, binary: CoreDnsVersion, domain: str = DEFAULT_DOMAIN
) -> tuple[str, list[LintFinding]]:
    """For a text that its target accepts: blanks the lines that a newer binary refuses, with warnings."""
    lines, warnings = text.split("\n"), []
    while error := next((f for f in lint("\n".join(lines), binary, domain) if f.severity == "error"), None):
        words = set(lines[error.line - 1].split()) if error.line else set()
        if not words or words & {"{", "}"}:
            raise UnavailableError(f"CoreDNS {binary} is stricter than the target: {error.cause}")
        lines[error.line - 1] = ""
        cause = f"This line was not exercised, because CoreDNS {binary} refuses it: {error.cause}"
        warnings.append(LintFinding("warning", cause, "Fix it before you upgrade", error.line, error.column))
    return "\n".join(lines), warnings


def _extent(feature: Feature) -> int:
    return sum(token.end - token.start for token in feature.tokens)


def _blank(characters: list[str], feature: Feature) -> None:
    for token in feature.tokens:
        span = slice(token.start, token.end)
        characters[span] = ["\n" if character == "\n" else " " for character in characters[span]]
    characters[feature.tokens[0].start] = feature.stand_in or " "


def _commands(corefile: Corefile) -> list[Token]:
    return [each.name for block in corefile.blocks for each in block.directives if each.name.text == "on"]


def _errors(findings: list[LintFinding]) -> list[LintFinding]:
    return [finding for finding in findings if finding.severity == "error"]


def _for_version(corefile: Corefile, version: CoreDnsVersion, domain: str) -> list[LintFinding]:
    notes = Notes(version, domain)
    servers = read_servers(corefile, notes)
    if all(finding.severity == "warning" for finding in notes.findings):
        notes.findings.extend(check_serving(servers, domain))
    return notes.findings


def _for_eks(corefile: Corefile, domain: str) -> list[LintFinding]:
    results = {version: _for_version(corefile, version, domain) for version in EKS_VERSIONS}
    failing = [version for version, findings in results.items() if _errors(findings)]
    if len(failing) in (0, len(results)):
        return results[NEWEST_KNOWN]
    passing = [version for version in results if version not in failing]
    error = _errors(results[failing[0]])[0]
    cause = f"The verdict depends on the version: {passing[-1]} accepts this, {failing[0]} does not"
    cause += f" ({error.cause})"
    advice = "Say which version the cluster runs with --coredns-version"
    return [*results[passing[-1]], LintFinding("unknown", cause, advice, error.line, error.column)]


def _name_invisible_characters(text: str, findings: list[LintFinding]) -> list[LintFinding]:
    """Says what a word that looks right really holds."""
    places = {(finding.line, finding.column): index for index, finding in enumerate(findings)}
    named = list(findings)
    for token in tokenize(text):
        unusual = re.findall(r"[^\t\r\n -~]", token.text)
        hidden = next((each for each in unusual if unicodedata.category(each) in ("Cf", "Cc")), None)
        if hidden is None:
            continue
        what = f"the invisible character U+{ord(hidden):04X} {unicodedata.name(hidden, '')}".rstrip()
        advice = "Delete the word and type it again"
        if (index := places.get((token.line, token.column))) is not None:
            named[index] = replace(
                named[index], cause=f"{named[index].cause}: it holds {what}", suggestion=advice
            )
        else:
            named.append(LintFinding("warning", f"This word holds {what}", advice, token.line, token.column))
    return named
