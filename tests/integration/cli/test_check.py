"""`trueup check` on the files that people have, with a real CoreDNS and a real API server."""

import json
import textwrap
from datetime import UTC, datetime
from pathlib import Path

import pytest
import yaml
from support.commands import command, within
from support.paths import ROOT
from support.processes import trueup

from trueup.coredns.cluster import stored
from trueup.kube.client.client import Client

CASES = ROOT / "tests/cases/corefiles"
GOOD = (CASES / "eks-style-default.Corefile").read_text()
BAD = GOOD.replace("pods insecure", "ndots 2")  # line 8, column 9
NEWER = GOOD.replace("    loop\n", "    multisocket\n")  # valid from 1.12.0
VALUES = json.dumps({"replicaCount": 2, "corefile": BAD})


def block(key, text, indent=0):
    return textwrap.indent(f"{key}: |\n" + textwrap.indent(text, "  "), " " * indent)


def config_map(corefile):
    return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: coredns}\ndata:\n" + block(
        "Corefile", corefile, 2
    )


def described(corefile, version):
    values = json.dumps({"corefile": corefile})
    return {"addon": {"addonName": "coredns", "addonVersion": version, "configurationValues": values}}


def plan(type, after, unknown=None, **rest):
    change = {"after": after, "after_unknown": unknown or {}}
    resource = {"address": f'module.a["x"].module.b.{type}.it[0]', "type": type, "change": change}
    return {"terraform_version": "1.11.4", "resource_changes": [resource], **rest}


@pytest.fixture
def check(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    async def run(content, *flags, name="input"):
        content = json.dumps(content) if isinstance(content, dict) else content
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return await command("check", name, *flags)

    return run


ADDON = {"addon_name": "coredns", "configuration_values": VALUES}
STATE = {"child_modules": [{"child_modules": [{"resources": [{"type": "aws_eks_addon", "values": ADDON}]}]}]}
FORMS = {
    "bare": (BAD, 8, 9),
    "config map": (config_map(BAD), 13, 13),
    "windows": (config_map(BAD).replace("\n", "\r\n").encode("utf-16"), 13, 13),
    "documents": ("kind: Service\n---\n" + config_map(BAD), 15, 13),
    "list": ({"kind": "List", "items": [yaml.safe_load(config_map(BAD))]}, 1, None),
    "yaml values": (block("corefile", BAD), 9, 11),
    "json values": (VALUES, 1, None),
    "queried values": (json.dumps(VALUES), 1, None),
    "addon": ("kind: Addon\nspec:\n" + block("configurationValues", block("corefile", BAD), 2), 12, 15),
    "described": (described(BAD, "v1.11.4-eksbuild.2"), 1, None),
    "plan": (plan("aws_eks_addon", ADDON), 1, None),
    "planned config map": (plan("kubernetes_config_map_v1_data", {"data": {"Corefile": BAD}}), 1, None),
    "planned manifest": (plan("kubectl_manifest", {"yaml_body": config_map(BAD)}), 1, None),
    "state": ({"terraform_version": "1.11.4", "values": {"root_module": STATE}}, 1, None),
}


@pytest.mark.parametrize("form", FORMS)
async def test_the_mistake_is_found_and_placed(check, form):
    content, line, column = FORMS[form]
    shown = await check(content, "-o", "json")
    (result,) = json.loads(shown.stdout)["results"]
    error = next(finding for finding in result["findings"] if finding["severity"] == "error")
    assert shown.status == 1 and "ndots" in error["cause"]
    assert (error["line"], error["column"], error["corefileLine"]) == (line, column, 8)


@pytest.mark.parametrize(
    "content", ["", "{\n errors\n}\n", GOOD[:90], GOOD.replace("\n", "\r"), GOOD.encode("utf-16")]
)
async def test_a_broken_corefile_is_unsafe_and_never_skipped(check, content):
    assert (await check(content, "--allow-missing", "--coredns-version", "1.8.4")).status == 1


@pytest.mark.parametrize("content", ["{}", "replicaCount: 3\n", plan("aws_eks_addon", None)])
async def test_input_without_a_corefile_says_so(check, content):
    shown = await check(content)
    assert shown.status == 2 and "no Corefile" in shown.stdout
    assert (await check(content, "--allow-missing")).status == 0


async def test_the_hook_skips_unrelated_templates_but_not_a_broken_config_map(check):
    (hook,) = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    flags = hook["entry"].split()[2:]
    assert (await check("{{- if .Values.x }}\nkind: Pod\n", *flags, name="a.yaml")).status == 0
    shown = await check(config_map(GOOD) + "\tbad: [", *flags, name="a.yaml")
    assert shown.status == 2 and shown.stdout.startswith("a.yaml:23: error: not valid YAML")


@pytest.mark.parametrize("opening", ["```json\n", "// exported\n"])
async def test_pasted_json_is_not_taken_for_a_corefile(check, opening):
    assert (await check(opening + VALUES, "--no-rehearse")).status == 2


@pytest.mark.parametrize(
    ("name", "status"),
    [("Corefile", 1), ("prod.corefile", 1), ("Corefile.prod", 1), ("Corefile.yaml", 0), ("corefiles", 0)],
)
async def test_a_file_named_as_a_corefile_is_judged_as_its_bytes(check, name, status):
    for content in (config_map(GOOD), json.dumps(GOOD), "replicaCount: 3\n"):
        assert (await check(content, "--allow-missing", "--no-rehearse", name=name)).status == status


async def test_the_cluster_domain(check):
    own = (CASES.parent / "faults/terraform-own-domain.json").read_text()
    shown = await check(own)
    assert shown.status == 1 and "--cluster-domain" in shown.stdout
    shown = await check(own, "--cluster-domain", "K8s.corp.example.")
    assert shown.status == 0 and "rehearsed on CoreDNS" in shown.stdout
    assert (await check(GOOD, "--cluster-domain", "k8s.corp.example")).status == 1
    assert (await check(GOOD, "--cluster-domain", "two words")).status == 2


IN_KUBE_SYSTEM = {"name": "coredns", "namespace": "kube-system"}
LIVE_MAP = {"kind": "ConfigMap", "metadata": IN_KUBE_SYSTEM, "data": {"Corefile": GOOD}}


@pytest.mark.parametrize(
    ("type", "actions", "before", "status"),
    [
        ("aws_eks_addon", ["delete"], {}, 1),
        ("aws_eks_addon", ["delete"], {"configuration_values": None}, 1),
        ("aws_eks_addon", ["delete", "create"], {}, 1),
        ("aws_eks_addon", ["delete"], {"preserve": True}, 0),
        ("aws_eks_addon", ["delete"], {"addon_name": "vpc-cni"}, 0),
        ("aws_eks_addon", ["forget"], {}, 0),
        ("awscc_eks_addon", ["delete"], {}, 1),
        ("awscc_eks_addon", ["delete"], {"preserve_on_delete": True}, 0),
        ("kubernetes_config_map_v1", ["delete"], LIVE_MAP | {"metadata": [IN_KUBE_SYSTEM]}, 1),
        ("kubernetes_config_map_v1", ["delete"], LIVE_MAP | {"metadata": [{"name": "coredns"}]}, 0),
        ("kubernetes_manifest", ["delete"], {"manifest": LIVE_MAP}, 1),
        ("kubectl_manifest", ["delete"], {"yaml_body": json.dumps(LIVE_MAP)}, 1),
    ],
)
async def test_a_plan_that_destroys_coredns_is_unsafe(check, type, actions, before, status):
    destroying = json.loads((CASES.parent / "faults/terraform-destroy-coredns.json").read_text())
    (resource,) = destroying["resource_changes"]
    resource["type"], resource["change"]["actions"] = type, actions
    resource["change"]["before"] |= before
    shown = await check(destroying, "--allow-missing")
    assert (shown.status, "this plan destroys" in shown.stdout) == (status, status == 1)


@pytest.mark.parametrize(("more", "status"), [({}, 1), ({"autoScaling": {"enabled": True}}, 0)])
async def test_no_replicas_are_unsafe(check, more, status):
    values = json.dumps({"replicaCount": 0} | more)
    shown = await check(
        plan("aws_eks_addon", {"addon_name": "coredns", "configuration_values": values}), "--allow-missing"
    )
    assert (shown.status, "replicaCount is 0" in shown.stdout) == (status, status == 1)


async def test_a_misspelt_key_is_unsafe(check):
    assert (await check(config_map(GOOD).replace("Corefile:", "corefile:"))).status == 1


async def test_unknown_until_apply_differs_from_left_out(check):
    arguments = "aws_eks_addon", {"addon_name": "coredns"}, {"configuration_values": True}
    shown = await check(plan(*arguments), "--allow-missing")
    assert shown.status == 3 and "unknown until apply" in shown.stdout

    module = {"resources": [{"address": "aws_eks_addon.it", "expressions": {"addon_name": {}}}]}
    for name in "ba":
        module = {"module_calls": {name: {"module": module}}}
    left_out = plan(*arguments, configuration={"root_module": module})
    assert (await check(left_out, "--allow-missing")).status == 0


async def test_a_forced_upgrade_gets_a_warning(check):
    shown = await check(plan("aws_eks_node_group", {"force_update_version": True}), "--allow-missing")
    assert shown.status == 0 and "warning" in shown.stdout and "force_update_version" in shown.stdout


async def test_the_target_comes_from_the_addon_unless_the_flag_overrides(check):
    old = described(NEWER, "v1.11.4-eksbuild.2")
    assert (await check(old)).status == 1
    assert (await check(NEWER)).status == 3
    shown = await check(old, "--coredns-version", "1.12.4")
    assert shown.status == 0 and "multisocket" in shown.stdout and "rehearsed on CoreDNS" in shown.stdout
    assert (await check(old, "--coredns-version", "1.12.4", "--strict")).status == 3


async def test_only_a_rehearsal_sees_an_expected_name_fail(check):
    text = GOOD + "corp.example:53 {\n template ANY ANY {\n  rcode NXDOMAIN\n }\n}\n"
    assert (await check(text, "--expect", "db.corp.example")).status == 1
    shown = await check(text, "--no-rehearse")
    assert shown.status == 0 and "not rehearsed" in shown.stdout


async def test_the_gravest_file_decides(check):
    Path("bad").write_text(BAD)
    assert (await check(NEWER, "absent", "bad")).status == 1
    assert (await check(NEWER, "absent")).status == 2


async def test_users_text_forges_no_line(check):
    name = "a,b:%\n::error::\x1b[2J"
    annotated = (await check(BAD, "-o", "github", name=name)).stdout
    assert annotated.startswith("::error file=a%2Cb%3A%25%0A%3A%3Aerror%3A%3A\\x1b[2J,line=8,col=9,")
    for shown in (annotated, (await check(BAD, name=name)).stdout):
        assert "\x1b" not in shown and "\n::error::" not in shown


async def test_standard_input_is_rehearsed_without_loading_a_cluster_or_aws_client():
    shown = await trueup("check", "-", input=config_map(GOOD).encode(), env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert shown.status == 0 and "rehearsed on CoreDNS" in shown.stdout
    assert "trueup.operations.coredns.checker" in shown.stderr
    assert "aiohttp" not in shown.stderr and "botocore" not in shown.stderr


@pytest.fixture
def running_coredns(control_plane):
    """The fingerprint of a CoreDNS in kube-system."""
    metadata, labels = {"name": "coredns", "namespace": "kube-system"}, {"k8s-app": "kube-dns"}
    pod = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "coredns", "image": "dns:1"}]}}
    spec = {"replicas": 0, "selector": {"matchLabels": labels}, "template": pod}
    control_plane.apply(
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"Corefile": GOOD}},
        {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec},
    )
    yield stored.fingerprint(GOOD, "dns:1")
    control_plane.kubectl("delete", "-n", "kube-system", "configmap/coredns", "deployment/coredns")


async def test_live_follows_the_stored_verdict(cluster, running_coredns, control_plane):
    async def live(safety, fingerprint=running_coredns, flags=within(cluster)):  # noqa: B008
        verdict = stored.RestartVerdict(
            safety=safety,
            reason="Canary",
            message="as seen",
            fingerprint=fingerprint,
            checked_at=datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
            interval_seconds=60,
            degraded_addons={"vpc-cni": "no replicas"},
        )
        await stored.save(Client(cluster.transport), stored.VERDICT, cluster.namespace, verdict)
        return await command("check", "--live", *flags)

    assert (await command("check", "--live", *within(cluster))).status == 3
    assert (await live("unsafe")).status == 1
    assert (await live("safe", "of another Corefile")).status == 3

    control_plane.kubectl("delete", "configmap", "-A", f"--field-selector=metadata.name={stored.VERDICT}")
    searched = await live("safe", flags=("--kubeconfig", cluster.kubeconfig))
    assert searched.status == 0 and "vpc-cni is DEGRADED" in searched.stdout

    other = await cluster.new_namespace("other")
    control_plane.kubectl("create", "configmap", stored.VERDICT, "-n", other)
    ambiguous = await command("check", "--live", "--kubeconfig", cluster.kubeconfig)
    assert ambiguous.status == 3 and other in ambiguous.stderr
