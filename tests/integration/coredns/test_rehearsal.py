import json
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dns.message
import dns.query
import dns.rcode
import pytest
from support.paths import ROOT

from trueup import binaries
from trueup.coredns.rehearsal.rewrite import ABSENT, NotLocal, PortMap, rewrite
from trueup.coredns.rehearsal.runner import binary_version, rehearse
from trueup.coredns.rehearsal.stubs import StubUpstream
from trueup.coredns.versions import CoreDnsVersion
from trueup.errors import InputError

CASES = ROOT / "tests" / "cases" / "corefiles"
VERDICTS = {case["name"]: case["verdict"] for case in json.loads((CASES / "verdicts.json").read_text())}
PLACEMENT = PortMap("127.1.2.3", 1053, 1080, 1181, 1153, "127.0.0.1:5300", api_endpoint="http://127.0.0.1:1")
HIDDEN_BY_REWRITING = [
    "duplicate-stub-spelling",
    "eks-style-default",
    "empty",
    "env-unset-upstream",
    "forward-comma-list",
    "forward-file-missing",
    "forward-loop",
    "health-in-two-blocks",
    "health-localhost-only",
    "import-file-missing",
    "minimal",
    "missing-final-brace",
    "no-outer-braces",
    "node-local-dns-pasted",
    "snippet-import",
]
both_modes = pytest.mark.parametrize("mode", ["isolated", "rewritten"])


@pytest.fixture(scope="module")
def coredns():
    return binaries.find("coredns")


def case(name):
    return (CASES / f"{name}.Corefile").read_bytes().decode()


def corefile(*lines, forward="/etc/resolv.conf"):
    body = ["health", "ready", "kubernetes cluster.local", f"forward . {forward}", *lines]
    return ".:53 {\n" + "".join(f"    {line}\n" for line in body) + "}\n"


@pytest.mark.parametrize(
    ("mode", "names"), [("isolated", list(VERDICTS)), ("rewritten", HIDDEN_BY_REWRITING)]
)
def test_agrees_with_the_recorded_verdicts(coredns, mode, names):
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda name: rehearse(case(name), coredns, mode=mode).safety, names)
    assert dict(zip(names, results, strict=True)) == {name: VERDICTS[name] for name in names}


@both_modes
def test_the_error_of_coredns_keeps_its_place(coredns, mode):
    [finding] = rehearse(corefile("cache 30 {", "ndots 5", "}"), coredns, mode=mode).findings
    assert (finding.severity, finding.line, finding.column) == ("error", 7, 5)
    assert "plugin/cache" in finding.cause


@both_modes
def test_expected_names_must_resolve(coredns, mode):
    text = corefile() + "corp.example.com {\n forward . 198.51.100.7:5353\n}\nlab.example.com {\n errors\n}\n"
    expect = ["Web.shop.svc.cluster.local.", "db-0.db.shop.svc.cluster.local", "a.corp.example.com"]
    [finding] = rehearse(text, coredns, expect=[*expect, "a.lab.example.com"], mode=mode).findings
    assert "does not resolve a.lab.example.com" in finding.cause


def template(type, zone, *lines):
    return "\n".join([f"template IN {type} {zone} {{", *lines, "}"])


ANSWER = 'answer "{{ .Name }} 60 IN A 192.0.2.9"'
API = "kubernetes.default.svc.cluster.local"
WRONG = {
    (CASES.parent / "faults/corefile-kubernetes-labels.Corefile").read_text(): f"resolve {API} (NXDOMAIN)",
    corefile().replace("cluster.local", "cluster.local {\n namespace_labels team=shop\n}"): f"resolve {API}",
    corefile(template("A", "net", "match .*", ANSWER, "fallthrough")): "wrong address for names outside",
    corefile(template("A", "com", "match .*", ANSWER, "fallthrough")): "wrong address for names under .com",
    corefile(template("A", "cluster.local", "match svc", ANSWER, "fallthrough")): f"wrong address for {API}",
    corefile(f"rewrite name regex ^web[.].* {API}"): "ordinary Services",
    corefile("rewrite name suffix .net. .org."): "about another name",
    corefile(forward="/etc/resolv.conf {\n except amazonaws.com\n}"): "resolve sts.amazonaws.com",
    corefile(template("AAAA", ".", "rcode NXDOMAIN")): "fails the AAAA query",
    corefile(template("AAAA", ".", "rcode SERVFAIL")): "fails the AAAA query",
    corefile(template("AAAA", ".", 'answer "{{ .Name }} 60 IN AAAA ::1"')): "wrong IPv6 address",
    corefile(template("A", "cluster.local", "match [.]net[.]", ANSWER, "fallthrough")): "not NXDOMAIN",
}
DELIBERATE = {
    corefile("rewrite stop type AAAA A"): [],
    corefile("dns64"): [],
    corefile().replace("cluster.local", "cluster.local {\n labels team notin (test)\n}"): [],
    corefile().replace("cluster.local", "cluster.local {\n namespaces default\n}"): [],
    corefile().replace("cluster.local", "cluster.local {\n noendpoints\n}"): ["warning"],
    corefile(template("SRV", ".", "rcode REFUSED")): ["warning"],
    corefile(f"hosts {{\n 10.100.0.1 {API}\n fallthrough\n}}"): ["unknown"],
}


def test_the_content_and_code_of_each_answer_count(coredns):
    with ThreadPoolExecutor(4) as pool:
        texts = [*WRONG, *DELIBERATE]
        found = dict(zip(texts, pool.map(lambda text: rehearse(text, coredns).findings, texts), strict=True))
    for text, cause in WRONG.items():
        assert any(each.severity == "error" and cause in each.cause for each in found[text]), (
            text,
            found[text],
        )
    assert {text: [each.severity for each in found[text]] for text in DELIBERATE} == DELIBERATE


def test_an_expected_name_may_have_any_address(coredns):
    text = corefile("hosts {\n 192.0.2.9 db.corp\n fallthrough\n}", f"rewrite name api.corp {API}")
    assert rehearse(text, coredns, expect=["db.corp", "api.corp"]).findings == []


@both_modes
def test_another_cluster_domain(coredns, mode):
    text, expect = (
        corefile().replace("cluster.local", "k8s.corp.example"),
        ["db-0.db.shop.svc.k8s.corp.example"],
    )
    assert rehearse(text, coredns, domain="k8s.corp.example", expect=expect, mode=mode).findings == []
    assert rehearse(corefile(), coredns, domain="k8s.corp.example", mode=mode).safety == "unsafe"


@both_modes
def test_a_tls_upstream_is_only_a_warning(coredns, mode):
    text = corefile(forward="tls://198.51.100.7 {\n tls_servername dns.example.com\n}")
    result = rehearse(text, coredns, mode=mode)
    assert (result.safety, [finding.severity for finding in result.findings]) == ("safe", ["warning"])


@both_modes
def test_files_and_variables_of_the_host_are_not_used(coredns, mode, tmp_path, monkeypatch):
    (tmp_path / "extra.conf").write_text("errors\n")
    monkeypatch.setenv("UPSTREAM", "198.51.100.7")
    [missing] = rehearse(corefile(f"import {tmp_path}/extra.conf"), coredns, mode=mode).findings
    [unset] = rehearse(corefile(forward="{$UPSTREAM}"), coredns, mode=mode).findings
    assert f"File to import not found: {tmp_path}/extra.conf" in missing.cause
    assert 'not an IP address or file: ""' in unset.cause


@both_modes
def test_a_resolver_of_the_host_gets_no_packet(coredns, mode):
    with socket.socket(type=socket.SOCK_DGRAM) as resolver:
        resolver.bind(("127.0.0.1", 0))
        text = corefile("loop", forward=f"/etc/resolv.conf 127.0.0.1:{resolver.getsockname()[1]}")
        text = text.replace("\n    loop", " {\n policy round_robin\n}\n    loop")
        assert rehearse(text, coredns, mode=mode).safety == "safe"
        with pytest.raises(BlockingIOError):
            resolver.recv(512, socket.MSG_DONTWAIT)


@both_modes
def test_a_command_is_never_run(coredns, mode, tmp_path):
    result = rehearse(corefile(f"on startup /bin/touch {tmp_path}/ran"), coredns, mode=mode)
    assert (result.safety, result.findings[0].line) == ("unknown", 6)
    assert not (tmp_path / "ran").exists()


def test_falls_back_to_rewriting_where_namespaces_are_refused(coredns):
    script = f"""
from pathlib import Path
from trueup.coredns.rehearsal import isolation
from trueup.coredns.rehearsal import runner
isolation.enter()
Path("/proc/sys/user/max_user_namespaces").write_text("0")
for text in {[corefile(), corefile("pprof")]!r}:
    result = runner.rehearse(text, Path({str(coredns)!r}))
    print(result.mode, result.safety)
"""
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert ran.stdout.splitlines() == ["rewritten safe", "rewritten unknown"], ran.stderr


@pytest.mark.parametrize(
    "line",
    ["on startup true", "{$UNSET}etcd", "grpc . 198.51.100.7", "kubernetes { endpoint http://127.0.0.1:1 }"],
)
def test_rewriting_refuses_what_reaches_out(line):
    with pytest.raises(NotLocal) as refusal:
        rewrite(corefile(line), PLACEMENT)
    assert refusal.value.line == 6


def test_rewriting_keeps_lines_and_moves_every_address_and_path():
    assert rewrite(corefile("hosts", "file ../../zone"), PLACEMENT).splitlines() == [
        ".:1053 { bind 127.1.2.3",
        "    health 127.1.2.3:1080",
        "    ready 127.1.2.3:1181",
        "    kubernetes cluster.local { endpoint http://127.0.0.1:1 }",
        "    forward . 127.0.0.1:5300",
        f"    hosts {ABSENT}/etc/hosts",
        f"    file {ABSENT}/zone",
        "}",
    ]


def test_a_file_that_is_not_rewritten_cannot_start(coredns, tmp_path):
    """Even on a CoreDNS that has the plugin that trueup does not know."""
    rewritten = rewrite(".:0 {\n bind 127.0.0.1\n external\n}\n", PLACEMENT).replace("external", "whoami")
    (tmp_path / "Corefile").write_text(rewritten)
    ran = subprocess.run([coredns], cwd=tmp_path, capture_output=True, text=True, timeout=20)
    assert ran.returncode == 1
    assert '"never-started:"' in ran.stdout + ran.stderr


@pytest.mark.parametrize("send", [dns.query.udp, dns.query.tcp])
def test_the_stub_upstream_knows_only_outside_names(send):
    with StubUpstream("127.0.0.1") as stub:
        outside, inside = (
            send(dns.message.make_query(name, "A", use_edns=True), "127.0.0.1", 10, stub.port)
            for name in ("example.com", "a.b.svc.cluster.local")
        )
    assert (len(outside.answer), inside.rcode()) == (1, dns.rcode.NXDOMAIN)


def test_reads_the_version_and_names_bad_input(coredns, tmp_path):
    assert binary_version(coredns) == CoreDnsVersion(1, 8, 4)
    with pytest.raises(InputError, match="cannot run"):
        binary_version(tmp_path / "coredns")
    with pytest.raises(InputError, match="is not CoreDNS"):
        binary_version(Path(sys.executable))
    with pytest.raises(InputError, match="not a DNS name"):
        rehearse(corefile(), coredns, expect=["two words"])
