"""What the chart renders and refuses, with no cluster."""

import json
import re
import runpy
from fnmatch import fnmatchcase

import pytest
import yaml
from support.commands import command
from support.helm import CHART, EVERY_CONTROLLER, ROOT, HelmFailed, helm, only, render

from trueup.aws.cloudcontrol.generate import generated_kinds
from trueup.aws.registry import KINDS
from trueup.operations.doctor.rbac import accesses_in
from trueup.preflight.monitor.eviction_gate import gate_policies

GITOPS = ROOT / "gitops"
PLURALS = {kind.resource.api.kind.lower(): kind.resource.api.plural for kind in KINDS}
# Resources that only these controllers have a use for.
EXCLUSIVE = {name: {plural} for name, plural in PLURALS.items()} | {
    "dbinstance": {"dbinstances", "secrets"},
    "dns": {"services", "ingresses", "nodes", "endpointslices"},
    "nodegroup": {"nodegroups", "nodes"},
    "coredns": set(),
}


def rules(manifests):
    return [rule for manifest in manifests for rule in manifest.get("rules", ())]


def arguments(manifests):
    return only(manifests, "Deployment")["spec"]["template"]["spec"]["containers"][0]["args"]


def test_the_chart_passes_lint():
    preflight = {"controllers": {"preflight": True}, "preflight": {"evictionGate": "deny"}}
    for values in (EVERY_CONTROLLER, preflight):
        assert "0 chart(s) failed" in helm("lint", "--strict", CHART, values=values)


def test_the_generated_files_are_current():
    files = runpy.run_path(str(ROOT / "scripts" / "generate_chart.py"))["generated_files"]()
    assert set(files) == {
        *(CHART / "generated").iterdir(),
        CHART / "values.yaml",
        CHART / "values.schema.json",
        ROOT / "gitops" / "argocd-health.yaml",
    }
    assert [path.name for path, text in files.items() if path.read_text() != text] == [], "run make generate"


@pytest.mark.parametrize("controller", EVERY_CONTROLLER["controllers"])
def test_a_controller_gets_no_right_of_a_disabled_one(controller):
    manifests = render(EVERY_CONTROLLER | {"controllers": {controller: True}})
    own = [m for m in manifests if "canary" not in m["metadata"]["name"]]
    granted = {resource for rule in rules(own) for resource in rule["resources"]}
    assert granted & set().union({"accounts"}, *EXCLUSIVE.values()) == EXCLUSIVE[controller]
    runs_canaries = controller in ("addon", "coredns")
    assert any("pods" in r["resources"] and "create" in r["verbs"] for r in rules(own)) == runs_canaries
    assert (own != manifests) == runs_canaries
    assert "*" not in json.dumps(rules(manifests))


def grants(manifests):
    """Each single right, with where it holds. The CoreDNS canary has an account of its own."""
    return {
        (m["metadata"].get("namespace"), access)
        for m in manifests
        if "canary" not in m["metadata"]["name"]
        for access in accesses_in(m.get("rules", ()))
    }


def policies(manifests):
    return {(m["kind"], m["metadata"]["name"]): m["spec"] for m in manifests if "Admission" in m["kind"]}


@pytest.mark.parametrize(
    ("others", "namespaces", "preflight"),
    [
        ([], [], {}),
        ([], [], None),  # As after `helm upgrade --reuse-values` from a release without these values.
        (["coredns", "nodegroup"], [], {"evictionGate": "warn"}),
        (["addon"], [], {"evictionGate": "deny", "secrets": True, "canaryNamespaces": ["b", "a"]}),
        (["bucket"], ["a", "b"], {}),
        ([], ["a", "kube-system"], {"evictionGate": "deny", "secrets": True, "canaryNamespaces": ["a"]}),
    ],
)
async def test_preflight_gets_what_the_commands_print(others, namespaces, preflight):
    values = {"controllers": dict.fromkeys([*others, "preflight"], True), "preflight": preflight}
    manifests = render(
        values | {"namespaces": namespaces, "ownerId": "team" * bool(namespaces), "clusterName": "demo"}
    )
    flags, asked = arguments(manifests)[1:], preflight or {}
    assert ("--preflight-secrets" in flags) == asked.get("secrets", False)
    canaries = [each.partition("=")[2] for each in flags if each.startswith("--preflight-canary-namespace")]
    assert canaries == asked.get("canaryNamespaces", [])
    gate = [each for each in flags if each.startswith("--eviction-gate") and not each.endswith("=off")]
    assert gate == [f"--eviction-gate={asked[key]}" for key in asked.keys() & {"evictionGate"}]

    printed = list(yaml.safe_load_all((await command("rbac", *flags)).stdout))
    assert grants(manifests) == grants(printed) != set()
    gated = gate_policies(asked.get("evictionGate", "off"), "trueup-system")
    assert policies(manifests) == policies([*printed, *gated]) != {}


# Each way to form a plural.
TYPES = ["AWS::IAM::ManagedPolicy", "AWS::EC2::NatGateway", "AWS::KMS::Alias", "AWS::SNS::Topic"]
TYPES += ["AWS::Kendra::Index", "AWS::Amplify::Branch", "AWS::SQS::Queue"]


@pytest.mark.parametrize(
    "values",
    [
        {"awsTypes": TYPES, "tenantAwsTypes": TYPES[-1:]},
        {"awsTypes": TYPES[:1], "controllers": {"bucket": True}, "namespaces": ["a"], "accounts": True},
    ],
)
async def test_generated_kinds_get_what_the_command_prints(values):
    manifests = render(values | {"ownerId": "team" * ("namespaces" in values), "recoveryWindow": "1h"})
    flags = arguments(manifests)[1:]
    assert {f"--aws-type={name}" for name in values["awsTypes"]} | {"--recovery-window=1h"} <= set(flags)
    assert ("--tenant-aws-type=AWS::SQS::Queue" in flags) == ("tenantAwsTypes" in values)
    printed = list(yaml.safe_load_all((await command("rbac", *flags)).stdout))
    assert grants(manifests) == grants(printed) != set()
    assert "dbinstances" not in json.dumps(printed)


async def test_the_notes_name_commands_that_work_for_generated_kinds(aws):
    install = ("install", "trueup", CHART, "--dry-run=client", "--set=crds.install=false")
    notes = helm(*install, values={"awsTypes": ["AWS::SQS::Queue"]}).partition("NOTES:")[2]
    for name, printed in (("crds", "queues.sqs.aws.trueup.dev"), ("iam-policy", "sqs:CreateQueue")):
        (line,) = re.findall(rf"trueup ({name} .*?)(?:  | \|)", notes)
        assert printed.lower() in (await command(*line.split())).stdout.lower()


def test_types_that_hold_no_data_get_no_recovery_window_which_the_operator_would_refuse():
    assert "--recovery-window=1h" not in arguments(render({"awsTypes": TYPES[:1], "recoveryWindow": "1h"}))


def test_without_preflight_there_is_no_policy_of_it():
    assert policies(render(EVERY_CONTROLLER)) == {}


def test_adoption_is_allowed_without_trust():
    given = arguments(render(EVERY_CONTROLLER | {"adoptionNamespaces": ["shop"]}))
    assert [each for each in given if "shop" in each] == ["--adoption-namespace=shop"]


def test_with_namespaces_only_the_canary_has_a_cluster_role():
    manifests = render(EVERY_CONTROLLER | {"namespaces": ["a", "b"], "ownerId": "team"})
    assert "canary" in only(manifests, "ClusterRole")["metadata"]["name"]
    places = {m["metadata"]["namespace"] for m in manifests if m["kind"] == "Role"}
    assert places == {"a", "b", "trueup-system", "kube-system"}


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"clustername": "demo"}, "clustername"),
        ({"controllers": {"bucket": True, "buckets": True}}, "buckets"),
        ({"dns": {"domainFilter": ["example.com"]}}, "domainFilter'"),
        ({"controllers": {}}, "at least one controller"),
        ({"awsTypes": ["AWS::SQS::*"]}, "cannot expand globs"),
        ({"tenantAwsTypes": ["AWS::SQS::Queue"]}, "must be in awsTypes too"),
        ({"dns": {}}, "needs dns.domainFilters"),
        ({"namespaces": ["a"]}, "needs ownerId"),
        ({"clusterName": ""}, "need clusterName"),
        ({"preflight": {"evictionGate": "deny"}}, "need controllers.preflight"),
        ({"preflight": {"secrets": True}}, "need controllers.preflight"),
        ({"preflight": {"evictionGate": "block"}}, "evictionGate"),
    ],
)
def test_wrong_values_are_refused_by_name(values, named):
    with pytest.raises(HelmFailed, match=named):
        render(EVERY_CONTROLLER | values)


def test_the_gitops_examples_render_the_same_install():
    application = yaml.safe_load((GITOPS / "argocd-application.yaml").read_text())
    release = only(yaml.safe_load_all((GITOPS / "flux.yaml").read_text()), "HelmRelease")
    source = application["spec"]["source"]
    assert ROOT / source["path"] == ROOT / release["spec"]["chart"]["spec"]["chart"] == CHART
    manifests = render(source["helm"]["valuesObject"])
    assert manifests == render(release["spec"]["values"])
    assert {"--controllers=coredns,dns", "--domain-filter=example.com"} <= set(arguments(manifests))


def test_a_dns_source_brings_its_rights_and_a_template_stays_whole():
    template = '{{ range $k, $v := .Labels }}{{ $v }}.example.com{{ printf "," }}{{ end }}'
    dns = {"sources": ["istio-virtualservice", "gateway-udproute"], "fqdnTemplates": [template]}
    manifests = render(EVERY_CONTROLLER | {"dns": dns | {"domainFilters": ["example.com"]}})
    assert f"--fqdn-template={template}" in arguments(manifests)
    rules = [rule for each in manifests for rule in each.get("rules", ()) if "watch" in rule["verbs"]]
    watched = {(rule["apiGroups"][0], resource) for rule in rules for resource in rule["resources"]}
    istio = {
        ("networking.istio.io", "virtualservices"),
        ("networking.istio.io", "gateways"),
        ("", "services"),
    }
    assert watched >= istio | {("gateway.networking.k8s.io", "udproutes")}


def test_argo_cd_has_a_health_check_for_every_kind():
    checks = yaml.safe_load((GITOPS / "argocd-health.yaml").read_text())["data"]
    ((pattern, wildcard),) = yaml.safe_load(checks.pop("resource.customizations")).items()
    apis = [kind.resource.api for kind in KINDS]
    assert set(checks) == {f"resource.customizations.health.{api.group}_{api.kind}" for api in apis}
    assert set(checks.values()) == {wildcard["health.lua"]}
    generated = (kind.resource.api for kind in generated_kinds(TYPES))
    assert all(fnmatchcase(f"{api.group}/{api.kind}", pattern) for api in generated)
    assert not fnmatchcase("aws.trueup.dev/Account", pattern)


def test_monitoring_carries_the_rules_and_the_dashboard_unchanged():
    url = "https://docs.example.com/alerts"
    wanted = {"podMonitor": True, "prometheusRule": True, "dashboard": True, "labels": {"release": "metrics"}}
    manifests = render(EVERY_CONTROLLER | {"monitoring": wanted | {"runbookUrl": url}})
    monitor, rule, dashboard = (only(manifests, k) for k in ("PodMonitor", "PrometheusRule", "ConfigMap"))
    assert {m["metadata"]["labels"]["release"] for m in (monitor, rule, dashboard)} == {"metrics"}
    alerts = (CHART / "files" / "alerts.yaml").read_text()
    assert rule["spec"] == yaml.safe_load(alerts.replace("docs/guides/alerts.md", url))
    assert url in json.dumps(rule)
    assert dashboard["data"]["trueup.json"] == (CHART / "files" / "dashboard.json").read_text()
    deployment = only(manifests, "Deployment")["spec"]
    assert monitor["spec"]["selector"] == deployment["selector"]
    (port,) = deployment["template"]["spec"]["containers"][0]["ports"]
    assert monitor["spec"]["podMetricsEndpoints"] == [{"port": port["name"]}]


def test_the_pods_get_their_role_outlive_cluster_dns_and_never_block_a_drain():
    role = "arn:aws:iam::111122223333:role/trueup"
    manifests = render({"controllers": {"bucket": True}, "serviceAccount": {"roleArn": role}})
    assert only(manifests, "ServiceAccount")["metadata"]["annotations"] == {
        "eks.amazonaws.com/role-arn": role
    }
    assert only(manifests, "Deployment")["spec"]["template"]["spec"]["dnsPolicy"] == "Default"
    assert only(manifests, "PodDisruptionBudget")["spec"]["unhealthyPodEvictionPolicy"] == "AlwaysAllow"
