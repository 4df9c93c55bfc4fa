"""Whatever the text, a parser gives a sound result or its own error. FUZZ_EXAMPLES sets how many to try."""

import json
import math
import os
import re

import msgspec
from fuzz.corefiles import corefile
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from support.paths import ROOT

from trueup.aws.eks.addon.values import difference, readable_values
from trueup.aws.route53.record_sets import adapt
from trueup.aws.route53.settings import Route53Settings
from trueup.aws.s3.kind import Buckets
from trueup.coredns.corefile.lint import for_binary, lint
from trueup.coredns.rehearsal.rewrite import NotLocal, PortMap, rewrite
from trueup.coredns.versions import CoreDnsVersion
from trueup.dns.model.ownership_txt import MarkerNames, marker_record, parse_marker
from trueup.dns.model.records import RECORD_TYPES, RecordSet
from trueup.dns.settings import DnsSettings
from trueup.dns.sources import build_sources
from trueup.dns.sources.parsing import dns_name
from trueup.dns.sources.settings import SourceSettings
from trueup.documents import dump_yaml, load_documents
from trueup.durations import parse_duration
from trueup.errors import InputError
from trueup.guards import policy
from trueup.guards.settings import GuardSettings
from trueup.kube.model.selectors import Selector
from trueup.operations.coredns.checker import read_contents
from trueup.operations.external_dns.flags import describe_flags, translate
from trueup.operations.plan.manifests import read_input

fuzzed = settings(
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", "60")), suppress_health_check=list(HealthCheck)
)
ODD = [*" \t\n\r\xa0\u200b\ufeff\u0663\u00b2\u00df\u0130\u3002\0", "9" * 5000, "a" * 64]


def texts(words, most=8):
    """Mostly the syntax's own words, since random characters seldom get past the first check."""
    word = st.sampled_from(words.split("|"))
    return st.lists(word | word | word | st.sampled_from(ODD) | st.text(max_size=2), max_size=most).map(
        "".join
    )


def attempt(refusal, parser, *arguments):
    """None if it refuses, which it must do with a reason."""
    try:
        return parser(*arguments)
    except refusal as error:
        assert type(error) is refusal and str(error)
        return None


VALUES = texts(
    'a.example.com|b|.|,|*|-|_|xn--|\u00fc|192.0.2.1|::1|%|0|10|255|s|m|true|A|primary|"|\\|0 issue |10 '
    "|annotation-only|x.us-east-1.elb.amazonaws.com",
    4,
)
ANNOTATIONS = """hostname internal-hostname target ttl alias set-identifier record-type controller access
    ingress-hostname-source aws-weight aws-failover aws-region aws-geolocation-country-code
    aws-multi-value-answer aws-health-check-id aws-evaluate-target-health aws-target-hosted-zone"""
SOURCES = {name: build_sources(SourceSettings(sources=(name,)))[0] for name in ("service", "ingress", "crd")}


def assert_sound(source, body):
    declared = source.declare(msgspec.convert(body, source.watch.kind), None)
    assert declared.events or not (declared.kept or declared.keeps_all)
    for endpoint in declared.endpoints:
        assert dns_name(endpoint.name) == endpoint.name and endpoint.targets
        records, events = adapt(endpoint, Route53Settings())
        assert records or events
        assert all(value.isascii() and value.isprintable() for record in records for value in record.values)
    return declared


@fuzzed
@given(
    st.sampled_from(["service", "ingress"]),
    st.dictionaries(st.sampled_from(ANNOTATIONS.split()), VALUES, max_size=3),
)
@example("service", {"hostname": "a.example.com\nb.example.com"})
def test_dns_annotations(source, asked):
    asked = {"hostname": "a.example.com", **asked}
    annotations = {f"external-dns.kubernetes.io/{key}": value for key, value in asked.items()}
    body = {
        "metadata": {"name": "web", "annotations": annotations},
        "spec": {"type": "LoadBalancer", "clusterIP": "10.0.0.9"},
        "status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}},
    }
    written = re.split(r"[\s,]", f"{asked['hostname']},{asked.get('internal-hostname', '')}")
    names = {attempt(ValueError, dns_name, word) for word in written}
    assert {endpoint.name for endpoint in assert_sound(SOURCES[source], body).endpoints} <= names


@fuzzed
@given(
    st.just("a.example.com") | VALUES,
    st.sampled_from(["", *RECORD_TYPES]),
    st.lists(VALUES, max_size=2),
    st.integers(),
)
def test_dns_endpoints(name, type, targets, ttl):
    entry = {"dnsName": name, "recordType": type, "targets": targets, "recordTTL": ttl}
    declared = assert_sound(SOURCES["crd"], {"metadata": {"name": "web"}, "spec": {"endpoints": [entry]}})
    assert declared.endpoints or declared.events


OWN = [policy.DELETION_POLICY, policy.DELETION_PROTECTION, policy.ADOPTION_POLICY]
OWN += [policy.READ_ONLY, policy.PAUSED]
OWN_ANNOTATIONS = st.dictionaries(
    st.sampled_from([*OWN, *(key.replace("trueup.dev", "services.k8s.aws") for key in OWN)]),
    texts("true|false|False|delete|Delete|retain|adopt|-or-create", 2),
)


@fuzzed
@given(OWN_ANNOTATIONS, st.none() | OWN_ANNOTATIONS)
def test_trueups_annotations_take_the_safe_side(on_object, on_namespace):
    read = policy.read_policy(Buckets, on_object, on_namespace, GuardSettings())
    said = {key: value.strip().lower() for key, value in on_object.items()}
    assert said.get(policy.DELETION_POLICY, "delete") == "delete" or read.deletion.value != "delete"
    assert said.get(policy.DELETION_PROTECTION, "false") == "false" or read.protected
    assert said.get(policy.PAUSED, "false") == "false" or read.paused_by or read.problem
    assert said.get(policy.READ_ONLY, "false") == "false" or read.read_only or read.problem


@fuzzed
@given(texts('"|" "|\\|\\054|\\377|\\9|,|=|heritage=external-dns|heritage=x|external-dns/|owner=a', 12))
def test_txt_values(text):
    covered = RecordSet("x", "A")
    for value in (text, f'"heritage=external-dns,{text}"'):
        if marker := parse_marker(RecordSet("x", "TXT", (value,))):
            assert parse_marker(marker_record("x", covered, marker.labels)).labels == marker.labels
    assert parse_marker(RecordSet("x", "TXT", (text.replace("heritage", ""),))) is None


AFFIXES = st.lists(st.sampled_from(["txt", "-", ".", "_", "A", "%{record_type}"]), max_size=3).map("".join)


@fuzzed
@given(
    st.builds(MarkerNames, AFFIXES, AFFIXES, st.sampled_from(["", "Star"])),
    st.sampled_from(["*", "a", "a-x", "txt", "x-", "_a", "star"]),
    st.sampled_from([None, *RECORD_TYPES]),
)
def test_a_markers_name_leads_back_to_its_host(names, label, type):
    host = f"{label}.a.example.com"
    assert host in names.hosts_for(names.name_for(host, type))


FLAGS = [re.sub(r"\[no-\]|=.*", "", flag) for flag, _ in describe_flags()]
FLAG_VALUES = texts("0|1|5|.|s|h|-|=|,|:|(|[|{|*|?|\\|%|true|aws|A|service|a.example|a=b|{99999999999}", 4)


@fuzzed
@given(st.sampled_from(FLAGS), FLAG_VALUES, st.sampled_from(["joined", "apart", "variable"]))
def test_external_dns_flags(flag, value, form):
    environ = {"EXTERNAL_DNS_PROVIDER": "aws", "EXTERNAL_DNS_SOURCE": "service"}
    if form == "variable":
        environ["EXTERNAL_DNS" + flag[1:].upper().replace("-", "_")] = value
    arguments = {"joined": [f"{flag}={value}"], "apart": [flag, value.lstrip("@")], "variable": []}[form]
    translated = attempt(InputError, translate, arguments, environ)
    assert translated is None or translated[DnsSettings].txt_owner_id


@fuzzed
@given(texts("0|1|30|.|ns|\u03bcs|ms|s|m|h|d|-|e9|inf", 5))
@example("999999999999h")
def test_durations(text):
    seconds = attempt(ValueError, parse_duration, text)
    assert seconds is None or (math.isfinite(seconds) and 0 <= seconds < 1e10)


@fuzzed
@given(texts("a|b.c/d|1|=|!=|!|<|>|,| in | notin |(|)", 6), texts("a|1|-", 2))
@example("a>1", "9" * 5000)
def test_selectors(text, value):
    if (selector := attempt(ValueError, Selector, text)) and text.strip():
        assert selector.matches({"a": value}) == Selector(f"{text},{text}").matches({"a": value})


YAML = texts(
    "a|b: |- |\n|\n  |[|]|{|}|,|\"|'|&x |*x|<<: |? |!!int |!|%ff|%YAML 1.1|%TAG ! |\n---\n|\n...\n|#|>|0x|1e9"
    '|"\\ud800"|"\\x|{"a":|null',
    10,
)


@fuzzed
@given(YAML)
@example('{"a":"\\ud800"}')
@example("!%ed%a0%80 a")
def test_yaml_and_json(text):
    if documents := attempt(InputError, load_documents, text, "f"):
        data = [document.data for document in documents]
        assert msgspec.json.decode(msgspec.json.encode(data)) == data
    assert readable_values(text) is None or difference(text, text) == ""


def damaged(data, draw):
    """With one value, at any depth, replaced."""
    if isinstance(data, dict | list) and data and draw(st.integers(0, 5)):
        key = draw(st.sampled_from(list(data) if isinstance(data, dict) else range(len(data))))
        copy = data.copy()
        copy[key] = damaged(data[key], draw)
        return copy
    return draw(st.sampled_from([None, True, -1, 2**70, 1.5, "", [], {}, [None], [data], {"a": data}]) | YAML)


MANIFESTS = [
    document.data
    for path in sorted((ROOT / "examples").glob("*.yaml"))
    for document in load_documents(path.read_text(), path.name)
]
ADDON = {"addon_name": "coredns", "configuration_values": json.dumps({"corefile": ". {\n}"})}
CONFIG_MAP = {"kind": "ConfigMap", "metadata": {"name": "coredns"}, "data": {"Corefile": ". {\n}"}}
PLANS = [
    {
        "resource_changes": [{"address": "a", "type": type, "change": {"after": after, "after_unknown": {}}}],
        "configuration": {"root_module": {"resources": [{"address": "a"}], "module_calls": {"m": {}}}},
    }
    for type, after in {
        "aws_eks_addon": ADDON,
        "kubernetes_config_map": {"metadata": [{"name": "coredns"}], "data": CONFIG_MAP["data"]},
        "kubernetes_manifest": {"manifest": CONFIG_MAP},
        "kubectl_manifest": {"yaml_body": dump_yaml([CONFIG_MAP])},
    }.items()
]


@fuzzed
@given(st.sampled_from([*MANIFESTS, CONFIG_MAP, *PLANS]), st.data())
def test_manifests_and_plans_of_any_shape(tmp_path, sample, data):
    (path := tmp_path / "f.json").write_text(json.dumps(damaged(sample, data.draw), indent=1))
    if contents := attempt(InputError, read_contents, str(path)):
        assert all(isinstance(candidate.text, str) for candidate in contents.candidates)
    if manifests := attempt(InputError, read_input, [str(path)]):
        assert all(manifest.obj.metadata.name for manifest in manifests.found)


@fuzzed
@given(st.integers(0, 1 << 32).map(corefile))
def test_corefiles(text):
    lines = text.count("\n")
    assert all(0 <= finding.line <= lines + 1 for finding in lint(text, CoreDnsVersion(1, 14, 7)))
    assert for_binary(text, None, CoreDnsVersion(1, 8, 4))[0].count("\n") == lines
    placement = PortMap("127.1.2.3", 1, 2, 3, 4, "127.0.0.1:5", None, "http://127.0.0.1:6")
    rewritten = attempt(NotLocal, rewrite, text, placement)
    assert rewritten is None or "bind" in rewritten or rewritten.startswith("never-started")
