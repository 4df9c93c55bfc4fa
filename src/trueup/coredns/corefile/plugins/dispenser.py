"""Hands a plugin's words to its rules, with the same notion of lines and braces as CoreDNS's dispenser."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches

from trueup.coredns.corefile.lexer import Token
from trueup.coredns.corefile.parser import CorefileError, refusal
from trueup.coredns.corefile.plugins.catalog import ADVICE, NEWEST_KNOWN, OLDEST_KNOWN
from trueup.coredns.findings import LintFinding
from trueup.coredns.names import DEFAULT_DOMAIN
from trueup.coredns.versions import CoreDnsVersion

Rule = Callable[["Dispenser"], object]


@dataclass(frozen=True)
class Feature:
    """Syntax that an older CoreDNS refuses. `stand_in` replaces the first token where a gap would not do."""

    since: CoreDnsVersion
    what: str
    tokens: Sequence[Token]
    stand_in: str = ""


@dataclass
class Stanza:
    """One use of a plugin, as the plugin understood it."""

    name: Token
    args: list[str]
    properties: dict[str, list[str]] = field(default_factory=dict)


@dataclass
class Notes:
    """What reading a file for one version turned up."""

    version: CoreDnsVersion
    cluster_domain: str = DEFAULT_DOMAIN
    findings: list[LintFinding] = field(default_factory=list)
    features: list[Feature] = field(default_factory=list)

    def warn(self, token: Token, cause: str, suggestion: str = "") -> None:
        self.findings.append(LintFinding("warning", cause, suggestion, token.line, token.column))

    def needs(self, since: CoreDnsVersion, what: str, tokens: Sequence[Token], stand_in: str = "") -> None:
        if self.version < since:
            cause = f"{what} needs CoreDNS {since} or later, and this is {self.version}"
            raise refusal(tokens[0], cause, "Remove it, or upgrade CoreDNS first")
        self.features.append(Feature(since, what, tokens, stand_in))

    def unknown_name(self, token: Token, cause: str, known: Collection[str], hint: str = "") -> CorefileError:
        nearest = get_close_matches(token.text[:40].lower(), known, 1, 0.7)
        advice = ADVICE.get(token.text) or (f"Did you mean {nearest[0]!r}?" if nearest else hint)
        if OLDEST_KNOWN <= self.version <= NEWEST_KNOWN:
            return refusal(token, cause, advice)
        cause += f" in {OLDEST_KNOWN} to {NEWEST_KNOWN}, and trueup has no rules for {self.version}"
        return CorefileError(LintFinding("unknown", cause, advice, token.line, token.column))


class Dispenser:
    """A cursor over every use of one plugin in a server block, joined end to end."""

    def __init__(self, tokens: Sequence[Token], zones: list[str], notes: Notes) -> None:
        self.tokens = tokens
        self.plugin = tokens[0].text
        self.zones = zones
        self.notes = notes
        self.stanzas: list[Stanza] = []
        self.position = -1
        self._in_block = False

    @property
    def current(self) -> Token:
        return self.tokens[self.position]

    def next(self) -> bool:
        if self.position + 1 >= len(self.tokens):
            return False
        self.position += 1
        return True

    def finish(self) -> None:
        self.position = len(self.tokens) - 1

    def peek_arg(self) -> Token | None:
        following = self.tokens[self.position + 1 : self.position + 2]
        return following[0] if following and following[0].line == self.current.last_line else None

    def next_arg(self) -> bool:
        return self.peek_arg() is not None and self.next()

    def remaining(self) -> list[Token]:
        """The rest of the line up to a {. A } counts as an argument, which breaks many one-line blocks."""
        args = []
        while (token := self.peek_arg()) and token.text != "{":
            self.next()
            args.append(token)
        return args

    def begin_stanza(self) -> None:
        start = self.position
        self.stanzas.append(Stanza(self.current, [token.text for token in self.remaining()]))
        self.position = start

    def next_in_block(self) -> bool:
        if not self._in_block:
            opening = self.peek_arg()
            if not opening or opening.text != "{":
                return False
            self.next()
        self._in_block = self.next() and self.current.text != "}"
        return self._in_block

    def block(self, rules: Mapping[str, Rule], otherwise: Rule | None = None) -> None:
        while self.next_in_block():
            name, start = self.current, self.position
            rule = rules.get(name.text, otherwise)
            if rule is None:
                raise self._unknown_property(rules)
            rule(self)
            args = self.tokens[start + 1 : self.position + 1]
            self.stanzas[-1].properties.setdefault(name.text, []).extend(token.text for token in args)

    def _unknown_property(self, known: Collection[str]) -> CorefileError:
        token, before = self.current, self.tokens[self.position - 1]
        if before.line == token.line and before.text != "{":
            return refusal(token, f"{self.plugin} does not expect {token.text!r} after {before.text!r}")
        cause = f"{self.plugin} has no property {token.text!r}"
        hint = f"Check for a missing }} above, or use one of: {', '.join(sorted(known))}"
        return self.notes.unknown_name(token, cause, known, hint)
