"""Judges a Corefile without running it."""

from trueup.coredns.findings import Finding
from trueup.coredns.lexer import tokenize
from trueup.coredns.parser import CorefileError, parse, without_variables
from trueup.coredns.versions import Version

_KUBERNETES = "endpoint tls kubeconfig namespaces labels namespace_labels pods endpoint_pod_names ttl"
_KUBERNETES += " noendpoints fallthrough ignore multicluster startup_timeout"


def lint(text: str, version: Version | None) -> list[Finding]:
    try:
        corefile = parse(text)
    except CorefileError as error:
        return [error.finding]
    return [
        Finding("error", f"kubernetes has no property {token.text!r}", "", token.line, token.column)
        for block in corefile.blocks
        for directive in block.directives
        if directive.name.text == "kubernetes"
        for before, token in zip([directive.name, *directive.body], directive.body, strict=False)
        if before.line != token.line and token.text not in _KUBERNETES.split()
    ]


def runs_a_command(text: str) -> bool:
    try:
        return any(each.name.text == "on" for block in parse(text).blocks for each in block.directives)
    except CorefileError:
        return any(without_variables(token).text == "on" for token in tokenize(text))


def for_binary(text: str, target: Version | None, binary: Version) -> tuple[str, list[Finding]]:
    return text, []
