"""Cold-starts a real CoreDNS with a Corefile, and judges whether a new pod would serve."""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from trueup.coredns.corefile.lexer import Edits, Token, tokenize
from trueup.coredns.corefile.lint import runs_a_command
from trueup.coredns.corefile.parser import CorefileError, Directive, parse
from trueup.coredns.findings import LintFinding, Safety, safety_of
from trueup.coredns.names import DEFAULT_DOMAIN, api_name, dns_name
from trueup.coredns.rehearsal import rewrite
from trueup.coredns.rehearsal.dns_wire import Reply
from trueup.coredns.rehearsal.lookups import Intent, Lookups
from trueup.coredns.rehearsal.rewrite import ForwardTarget, read_target
from trueup.coredns.versions import CoreDnsVersion, parse_version
from trueup.ext import InputError, UnavailableError

Mode = Literal["auto", "isolated", "rewritten"]

_CHILD = (
    "import sys; sys.path[:] = sys.argv[1:]; from trueup.coredns.rehearsal.cold_start import main; main()"
)
_PLACE = re.compile(r"\S*Corefile:(\d+) - (?:Error during parsing|Syntax error|Parse error): ")
_NOISE = re.compile(r"\[(INFO|WARNING|DEBUG)\]|maxprocs:|[IW]\d{4} ")
_ANY_PLACEMENT = rewrite.PortMap("127.0.0.1", 1, 2, 3, 4, "127.0.0.1:5", None, "http://127.0.0.1:6")
_PROBES = {
    "/health": ("health", "liveness probe on port 8080", "the pod would be restarted without end"),
    "/ready": ("ready", "readiness probe on port 8181", "the pod would never get traffic"),
}


@dataclass(frozen=True)
class Patience:
    """Seconds. A good file waits only for `settle_time`, in which CoreDNS must stay up after starting."""

    start_timeout: float = 15.0
    answer_timeout: float = 2.0
    settle_time: float = 0.1


_USUAL_PATIENCE = Patience()


@dataclass(frozen=True)
class Rehearsal:
    """`mode` is the one that ran, or the one asked for if CoreDNS was never started."""

    findings: list[LintFinding]
    mode: Mode

    @property
    def safety(self) -> Safety:
        return safety_of(self.findings)


def binary_version(binary: Path, patience: Patience = _USUAL_PATIENCE) -> CoreDnsVersion:
    try:
        command = [str(binary.absolute()), "-version"]
        said = subprocess.run(
            command, env={}, stdin=subprocess.DEVNULL, capture_output=True, timeout=patience.start_timeout
        ).stdout
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InputError(f"cannot run {binary}: {error}") from error
    found = re.search(r"CoreDNS-(\S+)", said.decode(errors="replace"))
    if version := found and parse_version(found[1]):
        return version
    raise InputError(f"{binary} is not CoreDNS: `-version` does not print a CoreDNS version")


def rehearse(
    text: str,
    binary: Path,
    *,
    expect: Sequence[str] = (),
    domain: str = DEFAULT_DOMAIN,
    mode: Mode = "auto",
    patience: Patience = _USUAL_PATIENCE,
) -> Rehearsal:
    lookups = Lookups(domain, [*map(_checked_name, expect)])
    if runs_a_command(text):
        cause = "The plugin 'on' runs a command, so CoreDNS was not started with this file"
        return Rehearsal([_at(_plugin(text, "on"), LintFinding("unknown", cause, "Remove it"))], mode)
    order = {"binary": str(binary.resolve()), "domain": domain, **vars(patience)}
    order |= {"names": lookups.existing, "questions": lookups.questions}
    if mode != "rewritten":
        plain, upstreams = _with_plain_upstreams(text)
        seen = _cold_start({**order, "text": plain, "isolated": True, "upstreams": upstreams})
        if "refused" not in seen:
            return Rehearsal(_judge(text, seen, lookups), "isolated")
        if mode == "isolated":
            cause = f"CoreDNS cannot be started in private namespaces here: {seen['refused']}"
            return Rehearsal([LintFinding("unknown", cause)], mode)
    try:
        rewrite.rewrite(text, _ANY_PLACEMENT)
    except rewrite.NotLocal as error:
        cause = f"Not rehearsed without private namespaces: {error.cause}"
        advice = "Run the check on Linux with user namespaces allowed"
        return Rehearsal([LintFinding("unknown", cause, advice, error.line, error.column)], "rewritten")
    seen = _cold_start({**order, "text": text, "isolated": False, "upstreams": []})
    if "refused" in seen:
        raise UnavailableError(f"cannot start {binary}: {seen['refused']}")
    return Rehearsal(_judge(text, seen, lookups), "rewritten")


def _checked_name(name: str) -> str:
    try:
        return dns_name(name)
    except ValueError as error:
        raise InputError(f"the expected name {error}") from error


def _cold_start(order: dict[str, Any]) -> dict[str, Any]:
    limit = 2 * order["start_timeout"] + (len(order["questions"]) + 4) * order["answer_timeout"]
    try:
        with tempfile.TemporaryDirectory(prefix="trueup-rehearsal-") as folder:
            child = subprocess.run(
                [sys.executable, "-I", "-c", _CHILD, *filter(None, sys.path)],
                input=json.dumps({**order, "folder": folder}),
                capture_output=True,
                text=True,
                timeout=limit,
            )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise UnavailableError(f"the rehearsal could not be run: {error}") from error
    if child.returncode:
        last_words = child.stderr.strip().rpartition("\n")[2] or f"status {child.returncode}"
        raise UnavailableError(f"the rehearsal broke off: {last_words}")
    seen: dict[str, Any] = json.loads(child.stdout)
    return seen


def _directives(text: str, name: str) -> list[Directive]:
    try:
        return [each for block in parse(text).blocks for each in block.directives if each.name.text == name]
    except CorefileError:
        return []


def _targets(text: str) -> list[tuple[Token, ForwardTarget]]:
    return [
        (token, target)
        for forward in _directives(text, "forward")
        for token in forward.args[1:]
        if (target := read_target(token.text)) and not target.is_the_pod
    ]


def _with_plain_upstreams(text: str) -> tuple[str, list[tuple[str, int]]]:
    """The addresses that the stub must answer at. No stub can prove a TLS upstream's name, so tls:// goes."""
    edits, targets = Edits(text), _targets(text)
    for token, target in targets:
        if target.scheme == "tls":
            host = f"[{target.address}]" if target.address.version == 6 else target.address
            edits.replace(token, f"{host}:{target.port}")
    return edits.applied(), [(str(target.address), target.port) for _, target in targets]


def _judge(text: str, seen: dict[str, Any], lookups: Lookups) -> list[LintFinding]:
    if not seen["started"]:
        return [LintFinding("unknown", "CoreDNS neither started nor exited in time")]
    if seen["status"] is not None:
        return [_exit_finding(text, seen["log"], seen["status"])]
    findings = [_probe_finding(text, path, problem) for path, problem in seen["problems"].items()]
    replies = {asked: Reply(*reply) for asked, reply in zip(lookups.questions, seen["replies"], strict=True)}
    findings += lookups.judge(replies, _intent(text, lookups.domain))
    untried = LintFinding("warning", "TLS to this upstream was not exercised: a plain stub answered for it")
    return findings + [_at(token, untried) for token, target in _targets(text) if target.scheme == "tls"]


def _exit_finding(text: str, log: str, status: int) -> LintFinding:
    lines = [line for line in log.replace(rewrite.ABSENT, "").splitlines() if line and not _NOISE.match(line)]
    if rewrite.STOPPER_ERROR in log:
        return LintFinding(
            "unknown", "Not rehearsed without private namespaces: it has a plugin unknown to trueup"
        )
    if status < 0 or not lines:
        return LintFinding("unknown", f"CoreDNS ended with status {status} and gave no reason")
    said = next((line for line in lines if line.startswith(("[FATAL]", "panic:"))), lines[-1])
    finding = LintFinding(
        "error", f"CoreDNS exits: {_PLACE.sub('', said).removeprefix('[FATAL] ').rstrip('.')}"
    )
    if place := _PLACE.search(said):
        on_line = [token for token in tokenize(text) if token.line == int(place[1])]
        named = [token for token in on_line if f"'{token.text}'" in said]
        return _at(next(iter(named + on_line), None), finding)
    plugin = re.search(r"plugin/(\w+):", said)
    uses = _directives(text, plugin[1]) if plugin else []
    named = [token for use in uses for token in use.tokens if f'"{token.text}"' in said]
    if "only be used once" in said:
        uses = uses[1:] or uses
    return _at(next(iter(named + [use.name for use in uses]), None), finding)


def _probe_finding(text: str, path: str, problem: str) -> LintFinding:
    plugin, probe, consequence = _PROBES[path]
    cause = f"CoreDNS starts but fails the {probe} ({problem}), so {consequence}"
    return _at(_plugin(text, plugin), LintFinding("error", cause, f"Use `{plugin}` with no address"))


def _intent(text: str, domain: str) -> Intent:
    properties = {token.text for each in _directives(text, "kubernetes") for token in each.body}
    answering = (each for name in ("hosts", "rewrite", "template") for each in _directives(text, name))
    words = {token.text.lower().replace("\\", "").strip("^$.") for each in answering for token in each.tokens}
    return Intent(
        spells_out_api=api_name(domain) in words,
        hides_services=bool(properties & {"namespaces", "namespace_labels", "labels"}),
        makes_up_aaaa=bool(_directives(text, "dns64")),
    )


def _plugin(text: str, name: str) -> Token | None:
    return next((directive.name for directive in _directives(text, name)), None)


def _at(token: Token | None, finding: LintFinding) -> LintFinding:
    return replace(finding, line=token.line, column=token.column) if token else finding
