"""The rules of the plugins that cluster Corefiles commonly use. Each reads one use of its plugin."""

import re
from collections.abc import Mapping

from trueup.coredns.corefile.lexer import Token
from trueup.coredns.corefile.parser import refusal
from trueup.coredns.corefile.plugins import arguments as v
from trueup.coredns.corefile.plugins.dispenser import Dispenser, Rule
from trueup.coredns.versions import CoreDnsVersion

_HOST_NAMES = CoreDnsVersion(1, 14, 4)
_MOST_UPSTREAMS = 15
_STAND_IN = "/etc/resolv.conf"
_LATER_FIELDS = {"cname": CoreDnsVersion(1, 11, 0), "rcode": CoreDnsVersion(1, 11, 3)}
_ONE_RULE = "One rewrite holds one rule: start another rewrite for the next"
_LONGEST_INTERFACE_NAME = 15
_RESPONSE_CODES = """NOERROR FORMERR SERVFAIL NXDOMAIN NOTIMP NOTIMPL REFUSED YXDOMAIN YXRRSET NXRRSET NOTAUTH
    NOTZONE DSOTYPENI BADSIG BADVERS BADKEY BADTIME BADMODE BADNAME BADALG BADTRUNC BADCOOKIE"""


def _forward(reader: Dispenser) -> None:
    name, args = reader.current, reader.remaining()
    if len(args) < 2:
        raise refusal(name, "forward needs a zone and an upstream", "For example: forward . /etc/resolv.conf")
    if len(args) - 1 > _MOST_UPSTREAMS:
        raise refusal(args[-1], f"forward takes at most {_MOST_UPSTREAMS} upstreams")
    reader.block(_FORWARD)
    if [target.text for target in args[1:]] == ["/etc/hosts"]:
        raise refusal(args[1], "/etc/hosts names no name server", "Use /etc/resolv.conf")
    for target in args[1:]:
        _upstream(reader, target)


def _upstream(reader: Dispenser, token: Token) -> None:
    text, notes = token.text, reader.notes
    scheme, host, _ = v.split_upstream(text)
    if scheme == "https":
        notes.needs(CoreDnsVersion(1, 14, 5), "Forwarding over HTTPS", [token], _STAND_IN)
    elif scheme not in ("dns", "tls"):
        raise refusal(token, f"forward cannot use {scheme}://", "Use dns:// or tls://")
    elif v.ip_address(host) or text == _STAND_IN:
        return
    elif not text:
        raise refusal(token, "This upstream is empty: the pod has no such variable", "Write the address here")
    elif "/" in host:
        v.pod_file(token)
    elif not re.fullmatch(r"[\w.-]+", host.partition("%")[0], re.ASCII) or re.fullmatch(r"[0-9.]+", host):
        cause = f"The upstream {text!r} is neither an IP address nor a file"
        raise refusal(token, cause, "Separate addresses with spaces only" if "," in text else "")
    elif (
        v.covers([notes.cluster_domain], v.zone_of(host)) and "resolver" not in reader.stanzas[-1].properties
    ):
        cause = f"CoreDNS cannot look up the cluster name {host!r} while it starts"
        raise refusal(token, cause, "Use the Service's cluster IP")
    elif notes.version < _HOST_NAMES:
        cause = f"The upstream {text!r} is not an IP address, and host names need CoreDNS {_HOST_NAMES}"
        raise refusal(token, cause, "Use its IP address")
    else:
        notes.needs(_HOST_NAMES, f"Forwarding to the host name {host!r}", [token], _STAND_IN)
        notes.warn(token, f"CoreDNS will not start whenever {host!r} fails to resolve", "Use its IP address")


def _health_check(reader: Dispenser) -> None:
    v.one(v.duration(0))(reader)
    while reader.next_arg():
        option = reader.current
        v.choice("no_rec", "domain")(option)
        if option.text == "domain":
            v.one()(reader)
            reader.notes.needs(CoreDnsVersion(1, 9, 2), "'domain' in health_check", [option, reader.current])


_FORWARD: dict[str, Rule] = {
    "except": v.line(least=1),
    "max_fails": v.one(v.integer(0)),
    "health_check": _health_check,
    "force_tcp": v.flag,
    "prefer_udp": v.flag,
    "tls": v.line(most=3, others=v.pod_file),
    "tls_servername": v.one(),
    "expire": v.one(v.duration(0)),
    "policy": v.one(v.choice("random", "round_robin", "sequential")),
    "max_concurrent": v.one(v.integer(0)),
    "next": v.since(1, 11, 4, v.line(least=1)),
    "failfast_all_unhealthy_upstreams": v.since(1, 12, 1, v.flag),
    "failover": v.since(1, 13, 0, v.line(least=1)),
    "max_connect_attempts": v.since(1, 13, 2, v.one(v.integer(0))),
    "max_idle_conns": v.since(1, 14, 1, v.one(v.integer(0))),
    "max_age": v.since(1, 14, 3, v.one(v.duration(0))),
    "resolver": v.since(1, 14, 4),
    "next_on_nodata": v.since(1, 14, 4),
    "doh_method": v.since(1, 14, 5),
    "read_timeout": v.since(1, 14, 5, v.one(v.duration(0))),
    "source_address": v.since(1, 14, 6),
}


def _rewrite(reader: Dispenser) -> None:
    """It reads a block as one long list of arguments."""
    name, start, args = reader.current, reader.position, reader.remaining()
    if len(args) < 2:
        while reader.next_in_block():
            args.append(reader.current)
    reader.stanzas[-1].args = [token.text for token in args]
    if args and args[0].text.lower() in ("stop", "continue"):
        del args[0]
    v.count(name, args, 2, v.ANY_NUMBER)
    field, *rest = args
    v.choice("name", "class", "type", "edns0", "ttl", *_LATER_FIELDS, any_case=True)(field)
    whole = reader.tokens[start : reader.position + 1]
    match field.text.lower():
        case "name":
            _rewrite_name(field, rest)
        case "class" | "type":
            v.count(field, rest, 2, 2)
        case "ttl" if "-" in rest[-1].text:
            reader.notes.needs(CoreDnsVersion(1, 9, 4), "A range in rewrite ttl", whole)
        case "ttl":
            v.integer(0, 2**32 - 1)(rest[-1])
        case "edns0" if len(rest) > 1 and rest[1].text.lower() == "unset":
            reader.notes.needs(CoreDnsVersion(1, 12, 3), "rewrite edns0 unset", whole)
        case "edns0" if rest[-1].text == "revert":
            reader.notes.needs(CoreDnsVersion(1, 11, 4), "'revert' in rewrite edns0", rest[-1:])
        case kind if kind in _LATER_FIELDS:
            reader.notes.needs(_LATER_FIELDS[kind], f"rewrite {kind}", whole)


def _rewrite_name(field: Token, args: list[Token]) -> None:
    v.count(field, args, 2, v.ANY_NUMBER)
    if len(args) == 2:
        return
    v.choice("exact", "prefix", "suffix", "substring", "regex", any_case=True)(args[0])
    if args[0].text.lower() == "regex":
        v.regex(args[1])
    position = 3
    while position < len(args):
        introduced = args[position].text.lower() == "answer"
        if introduced and position + 1 < len(args):
            position += 1
        kind = args[position]
        size = {"auto": 0, "name": 2, "value": 2}.get(kind.text.lower())
        if size is None or position == 3:
            cause = f"After a name rule comes only answer auto, name or value, not {kind.text!r}"
            raise refusal(kind, cause, _ONE_RULE)
        v.count(kind, args[position + 1 : position + 1 + size], size, size)
        position += 1 + size


def _plugin(arguments: Rule, properties: Mapping[str, Rule]) -> Rule:
    def read(reader: Dispenser) -> None:
        arguments(reader)
        reader.block(properties)

    return read


def _later_block(
    reader: Dispenser, since: CoreDnsVersion, rules: Mapping[str, Rule], otherwise: Rule | None
) -> None:
    """A block that older versions refuse even when it is empty."""
    start = reader.position + 1
    reader.block(rules, otherwise)
    if braced := reader.tokens[start : reader.position + 1]:
        reader.notes.needs(since, f"A block after {reader.plugin}", braced)


def _kubernetes(reader: Dispenser) -> None:
    name = reader.current
    zones = [token.text for token in reader.remaining()] or reader.zones
    if all(v.covers(["in-addr.arpa", "ip6.arpa"], v.zone_of(zone)) for zone in zones):
        raise refusal(name, "kubernetes has only reverse zones", f"Add {reader.notes.cluster_domain}")
    reader.block(_KUBERNETES)
    if {"namespaces", "namespace_labels"} <= reader.stanzas[-1].properties.keys():
        raise refusal(name, "kubernetes cannot have both namespaces and namespace_labels", "Remove one")


_KUBERNETES: dict[str, Rule] = {
    "endpoint_pod_names": v.line(most=0),
    "pods": v.line(v.choice("disabled", "insecure", "verified"), least=1, most=1),
    "namespaces": v.line(least=1),
    "endpoint": v.line(least=1),
    "tls": v.line(least=3, most=3),
    "labels": v.line(least=1),
    "namespace_labels": v.line(least=1),
    "fallthrough": v.line(),
    "ttl": v.line(v.integer(0, 3600), least=1),
    "noendpoints": v.line(most=0),
    "ignore": v.line(v.choice("empty_service")),
    "kubeconfig": v.line(v.pod_file, least=1, most=2),
    "multicluster": v.since(1, 12, 2),
    "startup_timeout": v.since(1, 12, 3, v.line(v.duration(), least=1)),
    "apiserver_qps": v.since(1, 14, 0),
    "apiserver_burst": v.since(1, 14, 0),
    "apiserver_max_inflight": v.since(1, 14, 0),
    "zonal": v.since(1, 14, 7),
}


def _cache_arguments(reader: Dispenser) -> None:
    for first in reader.remaining()[:1]:
        if (ttl := v.whole_number(first.text)) is not None and ttl <= 0:
            raise refusal(first, "The cache TTL must be positive", "To cache nothing, remove cache")
        if re.fullmatch(r"[0-9]+[smh]", first.text):
            cause = f"cache reads {first.text!r} as a zone, so nothing is cached"
            reader.notes.warn(first, cause, "Give the TTL in seconds, with no unit")


def _serve_stale(reader: Dispenser) -> None:
    args = reader.remaining()
    for token in args[:1]:
        v.duration(0)(token)
    if args[1:]:
        v.choice("immediate", "verify", any_case=True)(args[1])
        reader.notes.needs(CoreDnsVersion(1, 9, 2), "A refresh mode for serve_stale", args[1:2])
    if args[2:]:
        only_timeout = len(args) == 3 and args[1].text.lower() == "verify"
        first = CoreDnsVersion(1, 14, 4 if only_timeout else 7)
        reader.notes.needs(first, f"{args[2].text!r} after serve_stale's mode", args[2:])


def _percentage(token: Token) -> None:
    if not token.text.endswith("%") or not 10 <= (v.whole_number(token.text[:-1]) or 0) <= 90:
        raise refusal(token, f"{token.text!r} is not a percentage from 10% to 90%")


_CACHE_SIZE = v.line(v.integer(), v.integer(1), v.integer(0), least=1)
_CACHE: dict[str, Rule] = {
    "success": _CACHE_SIZE,
    "denial": _CACHE_SIZE,
    "prefetch": v.line(v.integer(0), v.duration(), _percentage, least=1, most=3),
    "serve_stale": _serve_stale,
    "disable": v.since(1, 9, 4, v.line(v.choice("success", "denial"), least=1)),
    "servfail": v.since(1, 9, 4, v.line(v.duration(0), least=1, most=1)),
    "keepttl": v.since(1, 10, 1, v.line(most=0)),
    "serve_stale_policy": v.since(1, 14, 7),
}


def _hosts(reader: Dispenser) -> None:
    for path in reader.remaining()[:1]:
        if not v.in_pod(path.text):
            cause = f"hosts reads {path.text!r} as a file, which the CoreDNS pod does not have"
            reader.notes.warn(path, cause, "Write the entries inline; zones come after the file's name")
    reader.block(_HOSTS, _hosts_entry)


def _hosts_entry(reader: Dispenser) -> None:
    first = reader.current
    if "fallthrough" in reader.stanzas[-1].properties:
        advice = "Move entries above fallthrough, and check for a missing }"
        raise refusal(first, f"hosts refuses the entry {first.text!r} after fallthrough", advice)
    if not v.ip_address(first.text):
        reader.notes.warn(first, f"hosts ignores this line, as {first.text!r} is not an IP address")
    reader.remaining()


_HOSTS: dict[str, Rule] = {
    "fallthrough": v.line(),
    "no_reverse": lambda reader: None,
    "ttl": v.line(v.integer(1, 65535), least=1),
    "reload": v.line(v.duration(0), least=1, most=1),
    "fallthrough_unsupported": v.since(1, 14, 7),
}


def _capitals(token: Token) -> None:
    if not re.fullmatch(r"[A-Z][A-Z0-9-]*|None|Reserved", token.text):
        raise refusal(token, f"{token.text!r} is not a record type", "Types are in capitals")


def _template_answer(reader: Dispenser) -> None:
    name, args = reader.current, reader.remaining()
    v.count(name, args, 1, v.ANY_NUMBER)
    if any(re.search(r"\{\{.*\bparseInt\b", token.text[:1000]) for token in args):
        reader.notes.needs(CoreDnsVersion(1, 10, 0), "parseInt in template", [name, *args])


_TEMPLATE: dict[str, Rule] = {
    "match": v.line(least=1, others=v.regex),
    **dict.fromkeys(("answer", "additional", "authority"), _template_answer),
    "rcode": v.one(v.choice(*_RESPONSE_CODES.split())),
    "fallthrough": v.line(),
    "upstream": v.line(),
    "ederror": v.since(1, 10, 1, v.line(least=1, most=2)),
}


def _consolidate(reader: Dispenser) -> None:
    name, args = reader.current, reader.remaining()
    v.count(name, args, 2, 4)
    v.duration()(args[0])
    v.regex(args[1])
    for option in args[2:]:
        v.choice("warning", "error", "info", "debug", "show_first")(option)
        first = CoreDnsVersion(1, 14, 0) if option.text == "show_first" else CoreDnsVersion(1, 8, 5)
        reader.notes.needs(first, f"{option.text!r} in consolidate", [option])


def _ready(reader: Dispenser) -> None:
    v.line(v.listen_address, most=1)(reader)
    monitor = v.line(v.choice("until-ready", "continuously"), least=1, most=1)
    lenient = reader.notes.version < CoreDnsVersion(1, 14, 4)
    _later_block(reader, CoreDnsVersion(1, 12, 2), {"monitor": monitor}, v.line() if lenient else None)


def _prometheus(reader: Dispenser) -> None:
    v.line(v.listen_address, most=1)(reader)
    _later_block(reader, CoreDnsVersion(1, 14, 3), {"tls": v.line(), "runtime_metrics": v.line()}, None)


def _reload(reader: Dispenser) -> None:
    v.line(v.duration(2), v.duration(1), most=2)(reader)
    reader.finish()


def _loadbalance(reader: Dispenser) -> None:
    name, args = reader.current, reader.remaining()
    if args and args[0].text == "weighted":
        v.count(name, args, 2, 2)
        reader.notes.needs(CoreDnsVersion(1, 10, 1), "loadbalance weighted", reader.tokens)
    elif args:
        v.choice("round_robin", "weighted")(args[0])
        v.count(name, args, 1, 1)
    if reader.notes.version >= CoreDnsVersion(1, 12, 4):
        reader.block({"prefer": v.since(1, 12, 4), "reload": v.line()})
    elif reader.next_in_block() and reader.current.text != "reload":
        reader.notes.warn(reader.current, "loadbalance ignores this before CoreDNS 1.12.4, which checks it")
    reader.finish()


def _interface(token: Token) -> None:
    if not v.ip_address(token.text) and not 0 < len(token.text) <= _LONGEST_INTERFACE_NAME:
        advice = "Fill in the placeholder" if token.text.startswith("__") else ""
        raise refusal(token, f"{token.text!r} is neither an IP address nor an interface's name", advice)


def _bind(reader: Dispenser) -> None:
    v.line(least=1, others=_interface)(reader)
    reader.block({"except": v.since(1, 8, 4, v.line(least=1, others=_interface))})


def _autopath(reader: Dispenser) -> None:
    v.line(least=1)(reader)
    if not reader.current.text.startswith("@"):
        v.pod_file(reader.current)
    reader.finish()


RULES: dict[str, Rule] = {
    "autopath": _autopath,
    "bind": _bind,
    "bufsize": v.line(v.integer(512, 4096), most=1),
    "cache": _plugin(_cache_arguments, _CACHE),
    "debug": v.flag,
    "errors": _plugin(
        v.line(v.choice("stdout"), most=1), {"consolidate": _consolidate, "stacktrace": v.since(1, 9, 3)}
    ),
    "forward": _forward,
    "health": _plugin(v.line(v.listen_address, most=1), {"lameduck": v.line(v.duration(), least=1, most=1)}),
    "hosts": _hosts,
    "kubernetes": _kubernetes,
    "loadbalance": _loadbalance,
    "log": _plugin(
        v.line(), {"class": v.line(least=1, others=v.choice("all", "success", "denial", "error"))}
    ),
    "loop": v.flag,
    "multisocket": v.line(v.integer(1), most=1),
    "prometheus": _prometheus,
    "ready": _ready,
    "reload": _reload,
    "rewrite": _rewrite,
    "template": _plugin(
        v.line(v.choice("IN", "ANY", "CH", "HS", "CS", "NONE"), _capitals, least=2), _TEMPLATE
    ),
}
