"""Rewrites a Corefile so that CoreDNS can run it on this machine, unprivileged, and reach nothing else.

A mistake stays a mistake: what would fail in a pod fails here too. Lines keep their numbers, except after a
server or `kubernetes` block that goes on after its {, or a `kubernetes` with no block that gets a kubeconfig.
"""

import ipaddress
import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from trueup.coredns.corefile.lexer import Edits, Token, quoted, tokenize
from trueup.coredns.corefile.parser import Block, CorefileError, Directive, parse, without_variables
from trueup.ext import UnavailableError

_HOST_PORT = re.compile(r"(?:\[(?P<bracketed>.*)\]|(?P<host>[^:]*)):(?P<port>\d{1,5})", re.ASCII)

Address = ipaddress.IPv4Address | ipaddress.IPv6Address
_RESOLV_CONF = "/etc/resolv.conf"
# Put before every path. Too long for a DNS label, so it cannot be looked up as a host name either.
ABSENT = "/not-in-the-pod-" + "0" * 50
# A server block whose address is invalid. CoreDNS rejects it after parsing and before setting anything up.
_STOPPER = "never-started: { } "
STOPPER_ERROR = '"never-started:"'
_UNASSIGNED_ADDRESS = "192.0.2.1"

# But for the properties below, these open no connection and no file.
_SELF_CONTAINED_NAMES = """
    acl any autopath bufsize cache cancel chaos debug dns64 erratic errors header k8s_external loadbalance
    local log loop metadata minimal multisocket nsid reload rewrite shed template timeouts view whoami
"""
_REACHING_NAMES = """
    auto azure clouddns dnssec dnstap etcd geoip grpc grpc_server https https3 nomad pprof proxyproto quic
    route53 secondary sign tls trace transfer tsig
"""
_SELF_CONTAINED = frozenset(_SELF_CONTAINED_NAMES.split())
_REACH_OUT = frozenset(_REACHING_NAMES.split())
_PROPERTIES_THAT_REACH_OUT = {
    "bind": {"except"},
    "forward": {"resolver", "source_address"},
    "kubernetes": {"endpoint", "kubeconfig", "tls"},
    "loadbalance": {"weighted"},
    "prometheus": {"tls"},
}
_DEFAULT_LISTENERS = {"health": ":8080", "ready": ":8181", "prometheus": "localhost:9153"}


@dataclass(frozen=True)
class ForwardTarget:
    """An upstream of `forward` that is given by its address."""

    scheme: str
    address: Address
    port: int

    @property
    def is_the_pod(self) -> bool:
        return self.address.is_loopback or self.address.is_unspecified


def read_target(text: str) -> ForwardTarget | None:
    scheme, _, rest = text.rpartition("://")
    host, port = split_address(rest) or (rest, 853 if scheme == "tls" else 53)
    if scheme not in ("", "dns", "tls") or (address := read_address(host)) is None or port > 65535:
        return None
    return ForwardTarget(scheme, address, port)


def split_address(text: str) -> tuple[str, int] | None:
    found = _HOST_PORT.fullmatch(text)
    return (found["bracketed"] or found["host"] or "", int(found["port"])) if found else None


def read_address(text: str) -> Address | None:
    try:
        return ipaddress.ip_address(text)
    except ValueError:
        return None


class NotLocal(UnavailableError):
    """The Corefile cannot be made to stay on this machine."""

    def __init__(self, cause: str, line: int = 0, column: int = 0) -> None:
        super().__init__(cause)
        self.cause, self.line, self.column = cause, line, column


@dataclass(frozen=True)
class PortMap:
    """Where a pod's ports 53, 8080, 8181 and 9153 go, and what stands in for its resolver and its API."""

    address: str
    dns_port: int
    health_port: int
    ready_port: int
    metrics_port: int
    upstream: str
    kubeconfig: Path | None = None
    api_endpoint: str | None = None

    def port_for(self, port: int) -> int:
        declared = {53: self.dns_port, 8080: self.health_port, 8181: self.ready_port, 9153: self.metrics_port}
        return declared.get(port, 20000 + port % 10000) if 0 < port < 65536 else port


def rewrite(text: str, placement: PortMap) -> str:
    text = _without_variables(text.removeprefix("\ufeff"))
    try:
        corefile = parse(text)
    except CorefileError:
        return _STOPPER + _with_absent_imports(text)
    directives = [directive for block in corefile.blocks for directive in block.directives]
    rewriter = _Rewriter(text, placement)
    known = _SELF_CONTAINED | _REACH_OUT | rewriter.handlers.keys()
    for directive in directives:
        if directive.name.text == "on":
            raise _not_local(directive.name, "the plugin 'on' runs a command")
    if any(directive.name.text not in known for directive in directives):
        return _STOPPER + _with_absent_imports(text)
    for directive in directives:
        rewriter.directive(directive)
    for block in corefile.blocks:
        rewriter.block(block)
    rewritten = _with_absent_imports(rewriter.edits.applied())
    if not corefile.blocks:  # CoreDNS would start its built-in server, on every address.
        rewritten += f"\n.:{placement.dns_port} {{\nbind {placement.address}\nwhoami\n}}\n"
    _ensure_bound(rewritten)
    return rewritten


class _Rewriter:
    def __init__(self, text: str, placement: PortMap) -> None:
        self.edits = Edits(text)
        self._text, self._placement = text, placement
        tokens = tokenize(text)
        self._following = {token.start: after for token, after in pairwise(tokens)}
        self.handlers: dict[str, Callable[[Directive], None]] = {
            "bind": self._bind,
            "forward": self._forward,
            "kubernetes": self._kubernetes,
            **dict.fromkeys(_DEFAULT_LISTENERS, self._listener),
            **dict.fromkeys(("file", "hosts", "root"), self._reader),
        }

    def block(self, block: Block) -> None:
        for key in block.keys:
            self._key(key)
        if any(directive.name.text == "bind" for directive in block.directives):
            return
        bind = f"bind {self._placement.address}"
        brace = self._following.get(block.keys[-1].start)
        if brace is None or brace.text != "{":
            self.edits.insert(len(self._text), f"\n{bind}\n")
            return
        first = self._following.get(brace.start)
        self.edits.insert(brace.end, f" {bind}" + ("\n" if first and first.line == brace.line else ""))

    def _key(self, key: Token) -> None:
        if key.text.rpartition("://")[0].lower() not in ("", "dns"):
            raise _not_local(key, f"the server {key.text!r} is not plain DNS")
        if key.text.endswith(":"):
            return
        found = re.fullmatch(r"(.*):([0-9]{1,5})", key.text)
        zone, port = found.groups() if found else (key.text, "53")
        comma = "," if re.search(r',("?$|#)', self._text[key.start : key.end]) else ""
        self.edits.replace(key, f"{zone}:{self._placement.port_for(int(port))}{comma}")

    def directive(self, directive: Directive) -> None:
        name = directive.name.text
        if name in _REACH_OUT:
            raise _not_local(directive.name, f"the plugin {name!r} is not known to stay on this machine")
        for token in directive.tokens[1:]:
            if token.text in _PROPERTIES_THAT_REACH_OUT.get(name, ()):
                raise _not_local(token, f"{token.text!r} in {name} is not known to stay on this machine")
        if handler := self.handlers.get(name):
            # A plugin may read what follows its block as another use of itself, with addresses of its own.
            for token in directive.tokens[len(directive.args) + 2 : -1]:
                if token.text in ("{", "}"):
                    raise _not_local(token, f"{name} has more than one pair of braces")
            handler(directive)

    def _bind(self, directive: Directive) -> None:
        seen = set()
        for token in directive.args:
            address = read_address(token.text)
            if token.text == "eth0" or (address and address.is_unspecified):
                word = self._placement.address
            elif token.text == "lo" or (address and address.is_loopback):
                word = self._private_address()
            else:
                word = _UNASSIGNED_ADDRESS if address else ABSENT + token.text
            if word in seen:
                self.edits.remove(token)
            else:
                self.edits.replace(token, word)
            seen.add(word)

    def _private_address(self) -> str:
        """Stands for the pod's own loopback, where nobody outside the pod looks."""
        return str(ipaddress.IPv4Address(int(ipaddress.IPv4Address(self._placement.address)) ^ 1 << 23))

    def _listener(self, directive: Directive) -> None:
        if not directive.args:
            moved = self._moved_listener(_DEFAULT_LISTENERS[directive.name.text])
            self.edits.insert(directive.name.end, f" {moved}")
        for token in directive.args:
            self.edits.replace(token, self._moved_listener(token.text))

    def _moved_listener(self, text: str) -> str:
        if ":" not in text:
            return text
        if (split := split_address(text)) is None:
            return f"{self._placement.address}:invalid"
        host, port = split
        address = read_address(host)
        if not host or (address and address.is_unspecified):
            return f"{self._placement.address}:{self._placement.port_for(port)}"
        if host == "localhost" or (address and address.is_loopback):
            return f"{self._placement.address}:0"  # It starts, and no probe finds it.
        return f"{_UNASSIGNED_ADDRESS}:{port}"

    def _forward(self, directive: Directive) -> None:
        for token in directive.args[1:]:
            target = read_target(token.text)
            if token.text.startswith("https://"):
                raise _not_local(token, "an upstream over HTTPS cannot be replaced by a stub")
            if target and target.is_the_pod:
                word = f"{self._placement.address}:{self._placement.port_for(target.port)}"
            elif target or posixpath.normpath(posixpath.join("/", token.text)) == _RESOLV_CONF:
                word = self._placement.upstream
            else:
                word = _absent(token.text)
            self.edits.replace(token, word)
        tls_line = 0
        for token in directive.body:
            if token.line == tls_line:
                self.edits.replace(token, _absent(token.text))
            elif token.text == "tls":
                tls_line = token.last_line

    def _kubernetes(self, directive: Directive) -> None:
        placement = self._placement
        if placement.kubeconfig:
            source = f"kubeconfig {quoted(str(placement.kubeconfig))}"
        elif placement.api_endpoint:
            source = f"endpoint {placement.api_endpoint}"
        else:
            raise _not_local(directive.name, "there is no API on this machine for the plugin 'kubernetes'")
        last, *block = directive.tokens[len(directive.args) :]
        if block:
            self.edits.insert(block[0].end, f" {source}" + ("\n" if block[1].line == block[0].line else ""))
        else:
            # On one line the closing brace is one more argument, which only `endpoint` ignores.
            self.edits.insert(last.end, f" {{ {source}" + ("\n}" if placement.kubeconfig else " }"))

    def _reader(self, directive: Directive) -> None:
        if directive.args:
            self.edits.replace(directive.args[0], _absent(directive.args[0].text))
        elif directive.name.text == "hosts":
            self.edits.insert(directive.name.end, f" {_absent('/etc/hosts')}")


def _ensure_bound(text: str) -> None:
    try:
        blocks = parse(text).blocks
    except CorefileError as error:
        raise NotLocal("its layout does not survive rewriting", error.finding.line) from error
    for block in blocks:
        if not any(directive.name.text == "bind" for directive in block.directives):
            raise _not_local(block.keys[0], "this server cannot be bound to one address")


def _without_variables(text: str) -> str:
    edits = Edits(text)
    for token in tokenize(text):
        plain = token
        while (plainer := without_variables(plain)) is not plain:
            plain = plainer
        if plain is not token:
            edits.replace(token, plain.text)
    return edits.applied()


def _with_absent_imports(text: str) -> str:
    edits, tokens = Edits(text), tokenize(text)
    snippets = {token.text[1:-1] for token in tokens if re.fullmatch(r"\(\w[\w.-]*\)", token.text)}
    for keyword, pattern in pairwise(tokens):
        if keyword.text == "import" and keyword.last_line == pattern.line and pattern.text not in snippets:
            edits.replace(pattern, _absent(pattern.text))
    return edits.applied()


def _absent(path: str) -> str:
    return path and ABSENT + (posixpath.normpath(f"/{path}") if ".." in path else path)


def _not_local(token: Token, cause: str) -> NotLocal:
    return NotLocal(cause, token.line, token.column)
