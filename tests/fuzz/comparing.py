"""Puts one Corefile to trueup's parser and lint, and to a real CoreDNS in private namespaces."""

import hashlib
import json
import multiprocessing
import re
import tempfile
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from trueup.coredns.corefile.lexer import tokenize
from trueup.coredns.corefile.lint import lint
from trueup.coredns.corefile.parser import CorefileError, parse
from trueup.coredns.findings import safety_of
from trueup.coredns.rehearsal import cold_start, isolation, runner
from trueup.coredns.versions import CoreDnsVersion

AGREED_SAFE, AGREED_UNSAFE, UNDECIDED = "both safe", "both unsafe", "no verdict"
# By design: `trueup check` rehearses what lint passes.
LEFT_TO_REHEARSAL = "only CoreDNS refuses"
FALSE_ALARM, PARSED_DIFFERENTLY = "only lint refuses", "parsed differently"
FAILURES = (FALSE_ALARM, PARSED_DIFFERENTLY)

_PATIENCE = runner.Patience(answer_timeout=1.0)
# What only the parser of CoreDNS says, and none of its plugins.
_PARSER_ERROR = re.compile(r"^\S*Corefile:\d+ - (?!.*Unknown directive)", re.MULTILINE)


class Comparison(NamedTuple):
    outcome: str
    detail: str
    hashed: bool = False  # whether CoreDNS logged a digest of what it parsed


def reload_hash(text):
    """What the reload plugin of 1.8.4 logs: a digest of every parsed word and its line."""
    written, blocks = {token.start: token for token in tokenize(text)}, []
    for block in parse(text).blocks:
        plugins = {}
        for directive in sorted(block.directives, key=lambda directive: directive.name.text):
            # CoreDNS expands variables in a plugin's name to find it, but keeps the word as written.
            tokens = written[directive.name.start], *directive.tokens[1:]
            plugins.setdefault(directive.name.text, []).extend(
                {"File": "", "Line": token.line, "Text": token.text} for token in tokens
            )
        blocks.append({"Keys": [key.text for key in block.keys], "Tokens": plugins})
    dumped = json.dumps(blocks, separators=(",", ":"), ensure_ascii=False)
    as_in_go = re.sub("[<>&\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", dumped)
    return hashlib.md5(as_in_go.encode()).hexdigest()


def compare(text: str, binary: Path, version: CoreDnsVersion) -> Comparison:
    """The calling process must have no other thread."""
    ran = {"text": text, "log": ""}

    def start(order):
        ran.update(text=order["text"], **(seen := _forked(order)))
        return seen

    findings = lint(text, version)
    with mock.patch.object(runner, "_cold_start", start):
        real = runner.rehearse(text, binary, mode="isolated", patience=_PATIENCE)
    logged = re.search(r"Running configuration MD5 = (\w+)", ran["log"])
    try:
        digest = reload_hash(ran["text"])
        same = digest == logged[1] if logged else not _PARSER_ERROR.search(ran["log"])
    except CorefileError:
        same = not ran.get("started") or ran["status"] is not None
    outcomes = {
        ("safe", "safe"): AGREED_SAFE,
        ("unsafe", "unsafe"): AGREED_UNSAFE,
        ("safe", "unsafe"): LEFT_TO_REHEARSAL,
        ("unsafe", "safe"): FALSE_ALARM,
    }
    outcome = outcomes.get((safety_of(findings), real.safety), UNDECIDED) if same else PARSED_DIFFERENTLY
    said = (str(finding) for finding in [*findings, *real.findings] if finding.severity != "warning")
    return Comparison(outcome, "; ".join(said), bool(logged))


def _forked(order):
    """A rehearsal starts a new interpreter, which costs more than CoreDNS does."""
    import trustme  # noqa: F401  Loaded once, and not in every child.

    def child():
        isolation.die_with_parent()
        sender.send(cold_start.carry_out(cold_start.Order(**order, folder=folder)))

    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    with tempfile.TemporaryDirectory(prefix="trueup-fuzz-") as folder, receiver:
        process = context.Process(target=child)
        with sender:
            process.start()
        try:
            return receiver.recv()
        finally:
            process.join()
