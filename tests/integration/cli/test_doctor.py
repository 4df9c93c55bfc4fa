"""`trueup doctor` against real RBAC and CRDs. Where a fix is a command, running it must cure the problem."""

import asyncio
import json
import os
import re
import shlex

import pytest
import yaml
from support.aws_operator import aws_operator, install_crds, sdk_call
from support.cluster import eventually
from support.commands import command
from support.proxy import write_kubeconfig
from support.suggested import run_as_printed

from trueup import Settings, binaries
from trueup.aws.accounts import Account
from trueup.aws.iam import PolicyScope, iam_policy
from trueup.aws.s3.spec import Bucket
from trueup.aws.settings import AwsSettings
from trueup.ext import GuardSettings
from trueup.kube.model.builtin import ConfigMap
from trueup.operations.connection.session import open_session
from trueup.sandbox.processes import free_port

GADGETS = """
from trueup.kube.model.objects import Model, Resource
from trueup.runtime.operator import Operator

class Spec(Model):
    size: int = 0
    {more}

class Gadget(Resource, group="doctor.example.com", version="v1"):
    spec: Spec

operator = Operator("gadgets")

@operator.controller(Gadget)
async def reconcile(gadget, ctx): ...
"""


@pytest.fixture(autouse=True)
async def crds(cluster):
    await install_crds(cluster)


async def doctor(cluster, *flags, kubeconfig=None):
    here = cluster.namespace
    where = (
        "--kubeconfig",
        kubeconfig or cluster.kubeconfig,
        "--namespace",
        here,
        "--operator-namespace",
        here,
    )
    done = await command("doctor", *flags, *where, "-o", "json")
    assert done.stdout, done.stderr
    checks = {check["name"]: check for check in json.loads(done.stdout)["checks"]}
    problems = {name: check for name, check in checks.items() if check["result"] == "problem"}
    assert done.status == (1 if problems else 3 if unverified(checks) else 0)
    return problems, checks


def unverified(checks):
    return {
        name for name, each in checks.items() if each["result"] == "unchecked" and not each.get("optional")
    }


async def apply_fix(control_plane, tmp_path, check):
    printed = await command(*shlex.split(check["command"].partition(" | ")[0])[1:])
    assert list(yaml.safe_load_all(printed.stdout)), printed.stderr
    (path := tmp_path / "fix.yaml").write_text(printed.stdout)
    await asyncio.to_thread(control_plane.kubectl, "apply", "-f", str(path))


async def test_rbac_is_checked_for_an_account_and_as_it(cluster, control_plane, aws, tmp_path):
    flags = "--controllers", "bucket", "--service-account", "op", "--allow-unchecked"
    problems, _ = await doctor(cluster, *flags)
    rbac = f"RBAC in {cluster.namespace}"
    assert set(problems) == {"Service account", rbac, "Owner id"}
    assert "patch buckets.aws.trueup.dev/status" in problems[rbac]["detail"]

    kubeconfig = control_plane.service_account_kubeconfig(cluster.namespace, "op")
    itself = "--controllers", "bucket", "--owner-id", "test"
    assert (await doctor(cluster, *itself, kubeconfig=kubeconfig))[0].keys() == {rbac}

    await apply_fix(control_plane, tmp_path, problems[rbac])
    assert (await doctor(cluster, *flags))[0].keys() == {"Owner id"}
    problems, checks = await doctor(cluster, *itself, kubeconfig=kubeconfig)
    assert not problems and checks["CRD buckets.aws.trueup.dev"]["detail"].startswith("installed")
    # It may not list reports, so it cannot tell that there is no operator.
    assert unverified(checks) == {"Admission policies", "Operator's health"}


async def test_only_a_check_that_someone_could_make_changes_the_exit_status(cluster, aws):
    flags = "--controllers=bucket,coredns", "--no-canary"
    problems, checks = await doctor(cluster, *flags)
    assert (problems, unverified(checks)) == ({}, set())
    assert {name for name, each in checks.items() if each["result"] == "unchecked"} == {
        "Operator's health",
        "IAM for coredns",
        "IAM beyond the simulator",
    }

    aws.inject("iam", "SimulatePrincipalPolicy", "AccessDenied")
    flags += "--kubeconfig", cluster.kubeconfig, "--operator-namespace", cluster.namespace
    shown = await command("doctor", *flags)
    assert (shown.status, "--allow-unchecked" in shown.stdout) == (3, True)
    allowed = await command("doctor", *flags, "--allow-unchecked", "-o", "json")
    assert (allowed.status, json.loads(allowed.stdout)["verdict"]) == (0, "unverified")


async def test_a_crd_that_is_missing_and_then_older(cluster, control_plane, tmp_path):
    old, new, name = tmp_path / "old.py", tmp_path / "new.py", "CRD gadgets.doctor.example.com"
    old.write_text(GADGETS.format(more=""))
    new.write_text(GADGETS.format(more="colour: str = ''"))

    async def says(file, text):
        return text in (await doctor(cluster, file))[1][name]["detail"]

    problems, _ = await doctor(cluster, old)
    assert "is not installed" in problems[name]["detail"]
    await apply_fix(control_plane, tmp_path, problems[name])
    await eventually(lambda: says(old, "with every field"))
    assert await says(new, "drops spec.colour")


async def test_each_denial_is_named_and_nothing_is_written(cluster, aws):
    aws.inject("s3", "*", "AccessDenied")
    aws.inject("route53", "ListResourceRecordSets", "AccessDenied")
    problems, checks = await doctor(cluster, "--domain-filter", "example.com", "--cluster-name", "demo")
    assert set(problems) == {"IAM for bucket", "IAM for dns", "Canary's service account"}
    assert problems["IAM for bucket"]["command"] == "trueup iam-policy --controllers bucket"
    policy = await command(*shlex.split(problems["IAM for bucket"]["command"])[1:])
    assert "s3:ListAllMyBuckets" in policy.stdout
    assert "route53:ListResourceRecordSets" in problems["IAM for dns"]["detail"]
    assert checks["IAM for dbinstance"]["result"] == checks["Admission policies"]["result"] == "ok"
    assert not aws.writes()


async def test_the_command_for_the_canarys_account_works_in_a_shell(cluster, aws):
    flags = "--controllers=coredns", f"--canary-service-account={cluster.namespace}"
    problems, _ = await doctor(cluster, *flags)
    path = f"{os.path.dirname(binaries.find('kubectl'))}:{os.environ['PATH']}"
    line = problems["Canary's service account"]["command"]
    assert await (await asyncio.create_subprocess_shell(line, env=os.environ | {"PATH": path})).wait() == 0

    async def is_cured():
        return not (await doctor(cluster, *flags))[0]

    await eventually(is_cured)


async def test_an_account_whose_role_cannot_be_assumed(cluster, aws):
    good, bad = f"{cluster.namespace}-good", f"{cluster.namespace}-bad"
    aws.inject("sts", "AssumeRole", "AccessDenied", contains=bad)
    try:
        for name in (good, bad):
            await cluster.create(Account, name, {"roleARN": f"arn:aws:iam::111122223333:role/{name}"})
        problems, checks = await doctor(cluster, "--controllers", "bucket", "--accounts")
    finally:
        for name in (good, bad):
            await cluster.delete(Account, name)
    assert "cannot assume" in problems[f"Account {bad}"]["detail"]
    assert checks[f"IAM for bucket in Account {good}"]["result"] == "ok"


async def test_without_a_cluster_aws_is_still_checked(aws, tmp_path):
    aws.inject("sts", "GetCallerIdentity", "ExpiredToken")
    kubeconfig = write_kubeconfig(tmp_path / "config", {"server": f"http://127.0.0.1:{free_port()}"})
    done = await command("doctor", "--kubeconfig", kubeconfig)
    assert done.status == 3
    assert "FAIL  Kubernetes" in done.stdout and "FAIL  AWS identity" in done.stdout


def allowing(*actions):
    return {"Statement": [{"Effect": "Allow", "Action": list(actions), "Resource": "*"}]}


async def test_writes_are_simulated_or_count_as_not_checked(cluster, aws):
    async def writes(*statements):
        aws.iam.attach_policy("sandbox", {"Statement": [s for each in statements for s in each["Statement"]]})
        flags = "--domain-filter=example.com", "--cluster-name=demo", "--owner-id=test", "--no-canary"
        _, checks = await doctor(cluster, *flags)
        found = {name.split()[-1]: each["result"] for name, each in checks.items() if "IAM writes" in name}
        assert len(found) == 6 and checks["IAM beyond the simulator"]["result"] == "unchecked"
        assert bool(unverified(checks)) == ("unchecked" in found.values())
        for each in checks.values():
            if each.get("command") and "IAM writes" in each["name"]:
                assert await run_as_printed(each["command"]) == 0
        return found

    reads = allowing("*:List*", "*:Get*", "*:Describe*")
    simulate = allowing("iam:SimulatePrincipalPolicy")
    assert set((await writes(reads)).values()) == {"unchecked"}
    denied = await writes(reads, simulate)
    # No read of RDS is limited by name, so none shows whether the policy is.
    assert (denied.pop("dbinstance"), set(denied.values())) == ("unchecked", {"problem"})
    scope = PolicyScope(region=("us-east-1",), cluster=("demo",), owned_by=("test",), prefix=("acme-",))
    assert await writes(iam_policy((), scope=scope), simulate) == {
        **dict.fromkeys(("dns", "accessentry", "addon"), "ok"),
        **dict.fromkeys(("bucket", "dbinstance", "nodegroup"), "unchecked"),
    }
    assert not aws.writes()


async def test_a_running_operator_is_checked_with_its_own_settings(cluster, aws, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(cluster.kubeconfig))

    async def checks(*flags):
        shown = json.loads((await command("doctor", "--service-account=op", "-o", "json", *flags)).stdout)
        assert f"the operator in {cluster.namespace}" in shown["settingsOrigin"]
        return {each["name"]: each for each in shown["checks"]}

    async def is_published():
        reports = [each["data"].get("report.json", "") for each in await cluster.list(ConfigMap)]
        return any('"ready":true' in each and "user/sandbox" in each for each in reports)

    aws.inject("s3", "CreateBucket", "AccessDenied")
    async with aws_operator(cluster, "bucket"):
        await cluster.create(Bucket, "assets", {"name": "assets"})
        await cluster.reason(Bucket, "assets", "AccessDenied")
        await eventually(is_published)
    searched, named = await checks(), await checks("--operator-namespace", cluster.namespace)
    denials = named["Denials that the operator met"]
    assert (denials["result"], "s3:CreateBucket" in denials["detail"]) == ("problem", True)
    assert "assets" in (await command(*shlex.split(denials["command"])[1:])).stdout
    assert named["IAM writes for bucket"]["result"] == "ok"  # A fault is not in the policy.
    assert named["Operator's health"]["result"] == "ok" and "IAM for addon" not in named
    # A namespace that only a report names is granted nothing.
    assert "command" not in searched["Service account"]
    printed = await command(*shlex.split(named["Service account"]["command"].partition(" | ")[0])[1:])
    assert (
        "buckets" in printed.stdout and "addons" not in printed.stdout and "ClusterRole" not in printed.stdout
    )


async def test_other_commands_get_the_published_settings_too(cluster, control_plane, aws, monkeypatch):
    async def reports():
        return [each for each in await cluster.list(ConfigMap) if "report.json" in each["data"]]

    monkeypatch.setenv("KUBECONFIG", str(cluster.kubeconfig))
    aws.read_lag = 0
    await sdk_call("s3", "CreateBucket", Bucket="assets")
    async with aws_operator(cluster, "bucket", adoption_namespaces=("shop",), report_interval=0.01):
        await eventually(reports)
    for name in ("AWS_REGION", "AWS_DEFAULT_REGION"):
        monkeypatch.delenv(name)
    async with open_session(Settings(), AwsSettings()) as session:
        assert (session.operator_namespace, session.callers.own.region) == (cluster.namespace, "us-east-1")
        assert (session.use(GuardSettings).adoption_namespaces, session.use(Settings).owner_id) == (
            ("shop",),
            "test",
        )
    allowed, refused = [await command("adopt", "bucket", "assets", "-n", each) for each in ("shop", "blog")]
    assert (allowed.status, cluster.namespace in allowed.stderr, "refuse" in allowed.stderr) == (
        0,
        True,
        False,
    )
    assert "--adoption-namespace blog" in refused.stderr

    async def stale():
        health = (await doctor(cluster))[0].get("Operator's health")
        return health and "last report" in health["detail"] and health

    words = shlex.split((await eventually(stale))["command"])
    assert words[0] == "kubectl"
    await asyncio.to_thread(control_plane.kubectl, *words[1:])


async def test_preflights_rights_in_ecr_are_optional(cluster, aws):
    async def result():
        return (await doctor(cluster, "--controllers", "preflight"))[1]["IAM for preflight"]

    aws.iam.attach_policy("sandbox", iam_policy(["bucket"]))
    denied = await result()
    assert denied["result"] == "unchecked" and denied["optional"]
    printed = await command(*re.search(r"as trueup (.*) does", denied["fix"])[1].split())
    assert "ecr:DescribeImages" in denied["fix"] and "ecr:DescribeImages" in printed.stdout
    aws.iam.attach_policy("sandbox", iam_policy(["preflight"]))
    assert (await result())["detail"] == "a listing in ECR is allowed"
