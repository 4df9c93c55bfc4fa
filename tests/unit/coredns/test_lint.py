import json

import pytest
from support.paths import ROOT

from trueup.coredns.corefile.lint import for_binary, lint, runs_a_command, without_retired_syntax
from trueup.coredns.findings import safety_of
from trueup.coredns.versions import CoreDnsVersion, parse_version

CASES = ROOT / "tests" / "cases" / "corefiles"
VERDICTS = {case["name"]: case["verdict"] for case in json.loads((CASES / "verdicts.json").read_text())}
OLD, NEW = CoreDnsVersion(1, 8, 4), CoreDnsVersion(1, 14, 7)

# From newer_versions_differ: the version in which the verdict flips.
FLIPS = {
    "cache-disable": CoreDnsVersion(1, 9, 4),
    "cache-serve-stale-verify": CoreDnsVersion(1, 9, 2),
    "forward-twice": CoreDnsVersion(1, 9, 4),
    "loadbalance-junk-block": CoreDnsVersion(1, 12, 4),
    "multisocket": CoreDnsVersion(1, 12, 0),
    "ready-monitor": CoreDnsVersion(1, 12, 2),
}


def case(name):
    return (CASES / f"{name}.Corefile").read_bytes().decode()


def edited(old, new):
    text = case("eks-style-default")
    assert old in text
    return text.replace(old, new, 1)


def verdict(text, version):
    return safety_of(lint(text, version))


@pytest.mark.parametrize("release", ["1.8.4", "1.10.1", "1.11.4", "1.12.4", "1.14.7"])
def test_agrees_with_the_recorded_verdicts(release):
    version = parse_version(release)
    flipped = {name for name, since in FLIPS.items() if version >= since}
    assert {name for name in VERDICTS if verdict(case(name), version) != VERDICTS[name]} == flipped


@pytest.mark.parametrize("name", ["multisocket", "ready-monitor", "loadbalance-junk-block"])
def test_asks_for_a_version_when_it_matters(name):
    [finding] = [finding for finding in lint(case(name), None) if finding.severity != "warning"]
    assert finding.severity == "unknown"
    assert "--coredns-version" in finding.suggestion


def test_needs_no_version_when_all_of_eks_agrees():
    assert lint(case("cache-disable"), None) == []
    assert verdict(case("cache-zero"), None) == "unsafe"


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("pods insecure", "ndots 2", 8, "dnsConfig"),
        ("forward", "foward", 12, "Did you mean 'forward'?"),
        ("ready", "\u200bready", 6, "U+200B ZERO WIDTH SPACE"),
        ("lameduck 5s", "lameduck 5", 4, "Give a unit"),
        ("cache 30", "cache 30\n{\n}", 14, "plugin's own line"),
        ("loop", "hosts {\nfallthrough\n192.0.2.1 a.example\n}", 16, "above fallthrough"),
        ("kubernetes cluster.local in-addr.arpa ip6.arpa", "kubernetes", 7, "outside names"),
    ],
)
def test_errors_say_where_and_what_to_do(old, new, line, words):
    [finding] = lint(edited(old, new), NEW)
    assert (finding.severity, finding.line) == ("error", line)
    assert words in str(finding)


def test_a_zone_that_coredns_accepts_but_no_query_matches_is_a_warning():
    text = case("eks-style-default") + ".corp.example {\n forward . 192.0.2.1\n}"
    assert [finding.severity for finding in lint(text, OLD)] == ["warning"]


def test_an_unknown_name_is_not_an_error_in_a_version_without_rules():
    assert verdict(edited("pods insecure", "novelty"), CoreDnsVersion(1, 99)) == "unknown"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (". {\n on startup true\n}", True),
        ('(s) {\n "o{$X}n" startup true\n}\n. {\n import s\n}', True),
        (". { on startup true", True),
        (". {\n log on\n # on startup\n}", False),
        (". {\n log on", False),
    ],
)
def test_finds_commands(text, expected):
    assert runs_a_command(text) is expected


def test_a_command_leaves_the_file_unverified():
    assert verdict(edited("loop", "on startup true"), NEW) == "unknown"


@pytest.mark.parametrize(
    "text",
    [
        *(case(name) for name in FLIPS if VERDICTS[name] == "unsafe"),
        edited("/etc/resolv.conf", "resolver.example.com"),
        edited("loop", "rewrite stop {\n cname exact a.example b.example\n}"),
        edited(".:53 {", ".:53 {\n view v {\n  expr true\n }\n forward . 192.0.2.1\n}\n.:53 {"),
    ],
    ids=lambda text: str(len(text)),
)
def test_an_older_binary_gets_what_it_accepts(text):
    assert (verdict(text, NEW), verdict(text, OLD)) == ("safe", "unsafe")
    reduced, warnings = for_binary(text, NEW, OLD)
    assert verdict(reduced, OLD) == "safe"
    assert reduced.count("\n") == text.count("\n")
    assert {warning.severity for warning in warnings} == {"warning"}
    assert for_binary(text, OLD, OLD) == for_binary(text, NEW, NEW) == (text, [])


def test_a_newer_binary_is_spared_what_only_the_target_accepts():
    text = case("loadbalance-junk-block")
    rest, (warning,) = without_retired_syntax(text, NEW)
    assert "policy" in warning.cause and "policy" not in rest and "loadbalance" in rest
