"""`trueup plan` shares the operator's decision, so it must also gather the same facts for it."""

import json
import time

import msgspec
import pytest
from support.aws_operator import aws_operator, install_crds, written
from support.cluster import eventually
from support.commands import command, within
from support.dns import marker, record
from support.generated import TRUST, Queue, Role, Topic, declare, install, kind_of, serving, writes
from support.plans import bucket, manifest, preview, service, sync
from support.rbac import ServiceAccount

from trueup import ConfigMap
from trueup.aws.accounts import Account
from trueup.aws.s3.spec import Bucket
from trueup.cli.render.plan import as_markdown
from trueup.documents import dump_yaml
from trueup.ext import Change, Client, Namespace, timestamp
from trueup.kube.model.objects import LAST_APPLIED
from trueup.managed.references.resolution import ALLOW_FROM
from trueup.operations.connection.lookup import ClusterLookup
from trueup.operations.status.overview import gather_overview
from trueup.runtime.health.published import REPORT_LABEL, PublishedReport
from trueup.runtime.health.tree import HealthReport, State

GeneratedBucket = kind_of("S3::Bucket")
ROLE = "arn:aws:iam::111122223333:role/shop"
PAUSED = {"trueup.dev/paused": "true"}
WINDOW = {"trueup.dev/recovery-window": "2h"}


@pytest.fixture(autouse=True)
def quick(aws):
    aws.read_lag, aws.transition_time = 0, 0.05


async def publish(cluster, home, operator, owner_id, namespaces):
    report = PublishedReport(
        published_at=timestamp(time.time()),
        interval_seconds=30,
        owner_id=owner_id,
        leader="pod",
        ready=True,
        namespaces=namespaces,
        health=HealthReport(scope="process", name=operator, state=State.HEALTHY),
    )
    data = {"report.json": msgspec.json.encode(report).decode()}
    await cluster.create(ConfigMap, "report", labels={REPORT_LABEL: "true"}, data=data, namespace=home)


async def test_two_kinds_of_one_name_are_counted_and_recovered_apart(cluster, aws, tmp_path):
    base, limits = [bucket("a"), bucket("b")], {"brake_all": 2}
    flags = {"aws_types": ("AWS::S3::Bucket",), "controllers": ("bucket", "bucket.s3"), **limits}
    async with serving(cluster, GeneratedBucket, controllers=["bucket"], settle_time=0.05, **limits):
        await sync(cluster, base)
        await declare(cluster, GeneratedBucket, "stays", BucketName="stays-bucket")
        await declare(cluster, GeneratedBucket, "logs", BucketName="logs-bucket", annotations=WINDOW)
        for each in ((Bucket, "a"), (Bucket, "b"), (GeneratedBucket, "stays"), (GeneratedBucket, "logs")):
            await cluster.ready(*each)
        await cluster.delete(GeneratedBucket, "logs")
        await cluster.gone(GeneratedBucket, "logs")

        (other_kind,) = (await preview(cluster, tmp_path, [bucket("logs")], **flags)).entries
        again = manifest("Bucket", "logs", {"properties": {"BucketName": "logs-bucket"}})
        again["apiVersion"] = GeneratedBucket.api.api_version
        recovery = await preview(cluster, tmp_path, [again], **flags)
        assert "Plan: 1 to take back." in as_markdown(recovery)
        (same_kind,) = recovery.entries
        (other_install,) = (await preview(cluster, tmp_path, [again], **flags, owner_id="other")).entries
        assert [each.recovers for each in (same_kind, other_kind, other_install)] == [True, False, False]

        plan = await preview(cluster, tmp_path, [], base, **flags)
        assert [entry.reasons for entry in plan.entries] == [["MassDeletion"]] * 2
        await sync(cluster, [], base)
        for name in "ab":
            cause = await cluster.reason(Bucket, name, "MassDeletion")
        assert plan.entries[0].messages[-1].partition("because ")[2] in cause
    assert "DeleteBucket" not in written(aws)


@pytest.mark.parametrize(("name", "reasons"), [("logs-bucket", ["Duplicate"]), ("another-bucket", [])])
async def test_two_kinds_cannot_declare_one_bucket(cluster, aws, tmp_path, name, reasons):
    await install(cluster, GeneratedBucket)
    twin = manifest("Bucket", "logs", {"properties": {"BucketName": name}})
    twin["apiVersion"] = GeneratedBucket.api.api_version
    flags = {"aws_types": ("AWS::S3::Bucket",), "controllers": ("bucket", "bucket.s3")}
    plan = await preview(cluster, tmp_path, [bucket("logs"), twin], **flags)
    assert [entry.reasons for entry in plan.entries] == [reasons] * 2
    assert "#### Bucket.s3 " in as_markdown(plan) and "#### Bucket `" in as_markdown(plan)


async def test_status_tells_two_kinds_of_one_name_apart(cluster, aws):
    async with serving(cluster, GeneratedBucket, controllers=["bucket"]):
        await sync(cluster, [bucket("logs", PAUSED)])
        await declare(cluster, GeneratedBucket, "logs", annotations=PAUSED)
        for kind in (Bucket, GeneratedBucket):
            await cluster.reason(kind, "logs", "Paused")
        paused = json.loads((await command("status", *within(cluster), "-o", "json")).stdout)["paused"]
        text = (await command("status", *within(cluster), "--all")).stdout
    ours = [(each["kind"], each["group"]) for each in paused if each["namespace"] == cluster.namespace]
    assert sorted(ours) == [("Bucket", "aws.trueup.dev"), ("Bucket", "s3.aws.trueup.dev")]
    assert f"Bucket {cluster.namespace}/logs" in text and f"Bucket.s3 {cluster.namespace}/logs" in text


async def test_a_resource_in_its_recovery_window_still_uses_what_it_refers_to(cluster, aws, tmp_path):
    tags = [{"Key": "feeds", "Value": "$(Topic/news.TopicName)"}]
    topic = manifest("Topic", "news", {"properties": {"TopicName": "news"}})
    async with serving(cluster, Queue, Topic, settle_time=0.05):
        await sync(cluster, [topic])
        await declare(cluster, Queue, "jobs", annotations=WINDOW, Tags=tags)
        await cluster.ready(Queue, "jobs")
        await cluster.until(Topic, "news", lambda obj: obj["status"].get("referredFrom"))
        await cluster.delete(Queue, "jobs")
        await cluster.gone(Queue, "jobs")
        (entry,) = (await preview(cluster, tmp_path, [], [topic])).entries
        assert f"it goes after Queue {cluster.namespace}/jobs" in entry.messages
        await sync(cluster, [], [topic])
        assert "must go first" in await cluster.reason(Topic, "news", "InUse")
    assert writes(aws) == ["Create Topic", "Create Queue"]


@pytest.mark.parametrize(
    ("exists", "label"), [(True, "team"), (False, "team"), (False, "kubernetes.io/metadata.name")]
)
async def test_the_account_follows_the_namespace_in_the_manifests(cluster, aws, tmp_path, exists, label):
    await install_crds(cluster)
    name = await cluster.new_namespace("shop") if exists else f"{cluster.namespace}-shop"
    spec = {"region": "eu-west-1", "namespaceSelector": {"matchLabels": {label: name}}}
    await cluster.create(Account, name, spec | {"roleARN": ROLE})
    labelled = manifest("Namespace", name)
    labelled["metadata"]["labels"] = {"team": name}
    after = [labelled, bucket("logs", namespace=name)]
    try:
        plan = await preview(cluster, tmp_path, after, accounts=True, namespaces=(name,))
    finally:
        await cluster.delete(Account, name)
    assert [entry.action for entry in plan.entries] == [*["update"] * exists, "create"]
    assert {entry.outcome for entry in plan.entries} == {"proceeds"}
    assert {call.region for call in aws.calls if call.service == "s3"} == {"eu-west-1"}


@pytest.mark.parametrize(
    ("operator", "watches", "serves"),
    [("trueup", True, True), ("trueup", False, False), ("widgets", True, False)],
)
async def test_the_owner_id_comes_only_from_an_install_that_serves_the_namespace(
    cluster, operator, watches, serves
):
    await publish(cluster, cluster.namespace, operator, "theirs", None if watches else [])
    lookup = await ClusterLookup(Client(cluster.transport)).start()
    assert (lookup.install_serving("shop") == "theirs") == serves


async def test_a_relabelled_namespace_hides_no_dns_deletion(cluster, aws, tmp_path):
    await install_crds(cluster)
    name = await cluster.new_namespace("shop", labels={"team": cluster.namespace})
    selector = {"matchLabels": {"team": cluster.namespace}}
    await cluster.create(
        Account, name, {"roleARN": ROLE, "region": "us-east-1", "namespaceSelector": selector}
    )
    await sync(cluster, [old := service("web", namespace=name)])
    aws.service("route53").put(record("web.example.com"), marker("a-web.example.com", f"service/{name}/web"))
    relabelled = manifest("Namespace", name)
    relabelled["metadata"]["labels"] = {"team": "another"}
    try:
        plan = await preview(cluster, tmp_path, [relabelled], [old], accounts=True, namespaces=(name,))
        alone = await preview(cluster, tmp_path, [relabelled], accounts=True, namespaces=(name,))
    finally:
        await cluster.delete(Account, name)
    assert [entry.action for entry in plan.entries] == ["update", "delete"]
    assert plan.entries[0].changes == [Change("Account", name, None)]
    for each in (plan, alone):
        assert each.is_uncertain and any("DNS records may be deleted" in text for text in each.unknowns)


async def test_an_unchanged_namespace_that_cannot_be_read_weakens_nothing(aws, tmp_path):
    (path := tmp_path / "namespace.yaml").write_text(dump_yaml([manifest("Namespace", "preview")]))
    exempt = "--brake-exempt-namespaces=kubernetes.io/metadata.name=preview"
    done = await command("plan", "-f", str(path), "--base", str(path), exempt, "-o", "json")
    assert json.loads(done.stdout)["summary"]["weakened"] == 0


async def test_a_namespace_that_leaves_the_selector_strands_what_is_deleted_there(cluster, aws, tmp_path):
    name = await cluster.new_namespace("shop", labels={"install": cluster.namespace})
    flags = {"namespace_selector": f"install={cluster.namespace}", "settle_time": 0.05}
    moved = manifest("Namespace", name)
    moved["metadata"]["labels"] = {"install": "another"}

    async def overview():
        return await gather_overview(Client(cluster.transport), cluster.namespace, cluster.namespace)

    async def is_dropped():
        return name not in (await overview()).installs[0].report.namespaces

    async def stranded():
        return [each.name for each in (await overview()).stranded if each.namespace == name]

    async with aws_operator(cluster, "bucket", report_interval=0.3, deletion_delay=600.0, **flags):
        await sync(cluster, [bucket(each, namespace=name) for each in ("early", "late", "theirs")])
        for each in ("early", "late", "theirs"):
            await cluster.ready(Bucket, each, name)
        await cluster.delete(Bucket, "early", name)
        await cluster.reason(Bucket, "early", "DeletionDelayed", name)
        plan = await preview(cluster, tmp_path, [moved], **flags)
        assert [entry.changes for entry in plan.entries] == [[Change("watched", True, False)]]
        assert plan.exit_status(detailed=True) == 2
        await sync(cluster, [moved])
        await eventually(is_dropped)
        await cluster.patch(Bucket, "theirs", {"status": {"ownerId": "another"}}, name, status=True)
        for each in ("late", "theirs"):
            await cluster.delete(Bucket, each, name)
        assert await stranded() == ["early", "late"]
        await publish(cluster, name, "trueup", "test", [name])
        assert await stranded() == []
    for each in ("early", "late", "theirs"):
        await cluster.patch(Bucket, each, {"metadata": {"finalizers": None}}, name)


async def test_a_label_that_the_last_apply_set_is_known_to_go(cluster, aws, tmp_path):
    labels = {"install": cluster.namespace}
    applied = {LAST_APPLIED: json.dumps({"metadata": {"labels": labels}})}
    name = await cluster.new_namespace("shop", labels=labels, annotations=applied)
    selector = f"install={cluster.namespace}"
    plan = await preview(cluster, tmp_path, [manifest("Namespace", name)], namespace_selector=selector)
    assert [entry.changes for entry in plan.entries] == [[Change("watched", True, False)]]


async def test_a_relabel_is_planned_without_the_right_to_read_accounts(cluster, control_plane, aws, tmp_path):
    await install_crds(cluster)
    user = await ServiceAccount.create(control_plane, cluster)
    await user.grant(None, Namespace)
    relabelled = manifest("Namespace", cluster.namespace)
    relabelled["metadata"]["labels"] = {"team": "another"}
    plan = await preview(cluster, tmp_path, [relabelled], accounts=True, kubeconfig=str(user.kubeconfig))
    assert plan.is_uncertain and any("The Accounts were not read" in each for each in plan.unknowns)


async def test_withdrawing_leave_to_refer_weakens_a_guard(cluster, aws, tmp_path):
    other = await cluster.new_namespace("other")
    flags = {"namespaces": (cluster.namespace, other), "trusted_namespaces": (other,), "settle_time": 0.05}

    def topic(allowed):
        return manifest("Topic", "news", {"properties": {"TopicName": "news"}}, {ALLOW_FROM: allowed})

    async with serving(cluster, Topic, **flags):
        await sync(cluster, [topic("*")])
        await declare(
            cluster,
            Topic,
            "user",
            namespace=other,
            DisplayName=f"$(Topic/{cluster.namespace}/news.TopicName)",
        )
        await cluster.until(Topic, "news", lambda obj: obj.get("status", {}).get("referredFrom"))
    for allowed, weakened in ((other, 0), ("someone-else", 1)):
        assert (await preview(cluster, tmp_path, [topic(allowed)], **flags)).counts["weakened"] == weakened


async def test_two_kinds_whose_resources_have_no_names_yet_are_no_duplicates(cluster, aws, tmp_path):
    twin = kind_of("EKS::AccessEntry")
    await install(cluster, Role)  # Other tests share the cluster, and expect one kind of access entries.
    roles = [manifest("Role", name, {"properties": {"AssumeRolePolicyDocument": TRUST}}) for name in "rs"]
    ours = manifest("AccessEntry", "x", {"clusterName": "demo", "principalARN": "$(Role/r.Arn)"})
    properties = {"ClusterName": "demo", "PrincipalArn": "$(Role/s.Arn)"}
    generated = manifest("AccessEntry", "x", {"properties": properties}) | {
        "apiVersion": twin.api.api_version
    }
    types = ("AWS::EKS::AccessEntry", "AWS::IAM::Role")
    plan = await preview(
        cluster, tmp_path, [*roles, ours, generated], aws_types=types, controllers=("accessentry",)
    )
    assert [(entry.action, entry.outcome) for entry in plan.entries] == [("create", "proceeds")] * 4
