"""Would this version of CoreDNS start? Reads each server block as its plugins would."""

import re
from dataclasses import dataclass
from itertools import groupby

from trueup.coredns.corefile.lexer import Token
from trueup.coredns.corefile.parser import Block, Corefile, CorefileError, Directive, refusal
from trueup.coredns.corefile.plugins import arguments as v
from trueup.coredns.corefile.plugins.catalog import FIRST_VERSION, LATER_PROPERTIES, ONCE_PER_BLOCK
from trueup.coredns.corefile.plugins.dispenser import Dispenser, Feature, Notes, Stanza
from trueup.coredns.corefile.plugins.rules import RULES
from trueup.coredns.versions import CoreDnsVersion

_DEFAULT_PORTS = {"dns": 53, "tls": 853, "quic": 853, "grpc": 443, "https": 443, "https3": 443}
_REPEATED_FORWARD = CoreDnsVersion(1, 9, 4)


@dataclass(frozen=True)
class Address:
    scheme: str
    zone: str
    port: int


@dataclass(frozen=True)
class Server:
    block: Block
    addresses: list[Address]
    plugins: dict[str, list[Stanza]]


def read_servers(corefile: Corefile, notes: Notes) -> list[Server]:
    """Adds to the notes the first refusal of each plugin in each block."""
    for pattern in corefile.file_imports:
        notes.warn(pattern, f"No file in the CoreDNS pod matches {pattern.text!r}, so nothing is imported")
    servers = [_server(block, notes) for block in corefile.blocks]
    _check_duplicates(servers, notes)
    return servers


def _server(block: Block, notes: Notes) -> Server:
    server = Server(block, [_address(key, notes) for key in block.keys], {})
    uses: dict[str, list[Directive]] = {}
    for directive in block.directives:
        uses.setdefault(directive.name.text, []).append(directive)
    zones = [address.zone for address in server.addresses]
    for name, directives in uses.items():
        reader = Dispenser([token for each in directives for token in each.tokens], zones, notes)
        try:
            _read_plugin(reader, directives)
        except CorefileError as error:
            notes.findings.append(error.finding)
            if name not in FIRST_VERSION and len(notes.findings) > 100:
                break
        server.plugins[name] = reader.stanzas
    return server


def _address(key: Token, notes: Notes) -> Address:
    scheme = key.text.rpartition("://")[0] or "dns"
    port = re.search(r":([0-9]{1,9})$", key.text)
    zone = v.zone_of(key.text)
    if key.text.endswith(":") or re.search(r"\w\.\.", key.text):
        advice = "Write ZONE or ZONE:PORT, with no empty label"
        notes.findings.append(refusal(key, f"{key.text!r} is not a zone to serve", advice).finding)
    elif zone != "." and "\\" not in zone and not all(0 < len(label) < 64 for label in zone[:-1].split(".")):
        advice = "Put a space before the {" if "{" in zone else "No label may be empty or over 63 characters"
        notes.warn(key, f"No query can match the zone {key.text!r}", advice)
    elif key.text == "}":
        notes.warn(key, "This } closes nothing, and is read as a zone", "Remove it")
    return Address(scheme, zone, int(port[1]) if port else _DEFAULT_PORTS.get(scheme, 53))


def _read_plugin(reader: Dispenser, directives: list[Directive]) -> None:
    name, notes = reader.plugin, reader.notes
    if name not in FIRST_VERSION:
        token = directives[0].name
        hint = "Only built-in plugins exist on EKS. If this is a property, check the braces above it"
        if re.search(r"[.:{]", name):
            hint = "If this starts a server block, check the braces above it: blocks cannot nest"
        raise notes.unknown_name(token, f"There is no plugin {name!r}", FIRST_VERSION, hint)
    notes.needs(FIRST_VERSION[name], f"The plugin {name}", reader.tokens)
    if name in ONCE_PER_BLOCK and len(directives) > 1:
        cause = f"{name} may be used only once in a server block"
        raise refusal(directives[1].name, cause, f"Merge it with the one on line {directives[0].name.line}")
    if name == "forward":
        _check_repeated_forward(directives, notes)
    if name in RULES:
        _follow_rules(reader, {directive.name for directive in directives})
        return
    for directive in directives:
        reader.stanzas.append(Stanza(directive.name, [token.text for token in directive.args]))
        _check_later_properties(directive, notes)


def _follow_rules(reader: Dispenser, names: set[Token]) -> None:
    """CoreDNS takes whatever a plugin left unread for the start of its next use, which seldom ends well."""
    while reader.next():
        first = reader.current
        advice = "A block's { must end the plugin's own line, and this plugin may take no block there"
        left_over = refusal(first, f"{reader.plugin} does not expect {first.text!r} here", advice)
        if first not in names and reader.plugin in ONCE_PER_BLOCK:
            raise left_over
        reader.begin_stanza()
        try:
            RULES[reader.plugin](reader)
        except CorefileError:
            if first in names:
                raise
            raise left_over from None


def _check_repeated_forward(directives: list[Directive], notes: Notes) -> None:
    # An older binary gets the forward for the widest zone, so that outside names still resolve.
    kept = min(directives, key=lambda each: len(each.args[0].text) if each.args else 0)
    for directive in directives:
        if directive is not kept:
            notes.needs(_REPEATED_FORWARD, "More than one forward in a server block", directive.tokens)


def _check_later_properties(directive: Directive, notes: Notes) -> None:
    plugin = directive.name.text
    for _, line in groupby(directive.body, key=lambda token: token.line):
        name = next(line)
        if since := LATER_PROPERTIES.get(plugin, {}).get(name.text):
            # The whole use goes: without its fallthrough, say, the plugin would do something else.
            what = f"{plugin} with {name.text!r}"
            notes.needs(since, what, [name, *directive.tokens])
        elif (
            plugin == "header" and name.text in ("set", "clear") and notes.version >= CoreDnsVersion(1, 12, 4)
        ):
            raise refusal(name, f"header no longer takes a bare {name.text}", f"Write response {name.text}")


def _check_duplicates(servers: list[Server], notes: Notes) -> None:
    served: dict[tuple[Address, str], Token] = {}
    # Blocks without a view claim their zones first; within each group, the last block does.
    for server in reversed(sorted(servers, key=lambda server: "view" not in server.plugins)):  # noqa: C413
        bound = [arg for stanza in server.plugins.get("bind", []) for arg in stanza.args] or [""]
        for key, address in zip(server.block.keys, server.addresses, strict=True):
            later = next((served[address, host] for host in bound if (address, host) in served), None)
            served.update({(address, host): key for host in bound})
            if later and "view" in server.plugins:
                if notes.version < FIRST_VERSION["view"]:
                    continue
                # With only its view blanked out, the block would be a duplicate.
                whole = Token("", key.line, key.column, server.block.keys[0].start, server.block.end)
                notes.features.append(Feature(FIRST_VERSION["view"], "A server block with a view", [whole]))
            elif later:
                cause = f"The zone {address.zone!r} is already served on port {address.port}"
                notes.findings.append(refusal(later, cause, f"Merge this with line {key.line}").finding)
