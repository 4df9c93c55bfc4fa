"""The commands, with generated kinds and references."""

import json

import pytest
import yaml
from support.aws_operator import count_calls, kubectl
from support.cluster import eventually
from support.commands import command, within
from support.generated import (
    TRUST,
    Queue,
    Role,
    Subscription,
    Topic,
    declare,
    install,
    kind_of,
    make_unreadable,
    serving,
    writes,
)
from support.plans import bucket, manifest, preview, sync

from trueup import Secret
from trueup.errors import InputError

QUEUE = "AWS::SQS::Queue"
SERVED = {"aws_types": (QUEUE, "AWS::SNS::Topic", "AWS::SNS::Subscription")}


@pytest.fixture
def cloud(aws):
    aws.transition_time, aws.read_lag = 0.05, 0
    return aws.service("cloudcontrol")


def generated(kind, name, **properties):
    return manifest(kind, name, {"properties": properties})


def manifest_of(kind, name, spec):
    return {
        "apiVersion": kind.api.api_version,
        "kind": kind.api.kind,
        "metadata": {"name": name},
        "spec": spec,
    }


QUEUE_JOBS, NEWS = generated("Queue", "jobs", QueueName="jobs"), generated("Topic", "news", TopicName="news")
FEED = generated(
    "Subscription", "feed", Protocol="sqs", TopicArn="$(Topic/news.TopicArn)", Endpoint="$(Queue/jobs.Arn)"
)


async def test_a_plan_follows_references(cluster, aws, cloud, tmp_path):
    async def planned(manifests, base=None):
        return {
            each.kind: each for each in (await preview(cluster, tmp_path, manifests, base, **SERVED)).entries
        }

    everything = [FEED, NEWS, QUEUE_JOBS]
    async with serving(cluster, Queue, Topic, Subscription, controllers=["bucket"]):
        notifying = {
            "topicConfigurations": [{"events": ["s3:ObjectCreated:*"], "topicARN": "$(Topic/news.TopicArn)"}]
        }
        plan = await planned([bucket("logs", notification=notifying), *everything])
        assert [(kind, each.action, each.outcome) for kind, each in plan.items()] == [
            (kind, "create", "proceeds") for kind in ("Topic", "Queue", "Bucket", "Subscription")
        ]
        assert 'properties.Endpoint: (unset) -> "(known after apply)"' in map(
            str, plan["Subscription"].changes
        )
        assert (await planned([FEED]))["Subscription"].reasons == ["WaitingForReference"]
        await sync(cluster, everything)
        await cluster.ready(Subscription, "feed")
        await cluster.until(Queue, "jobs", lambda obj: obj["status"].get("referredFrom"))
    before = writes(aws)
    assert {each.action for each in (await planned(everything)).values()} == {"none"}

    renamed = (await planned([generated("Queue", "jobs", QueueName="tasks")]))["Queue"]
    assert (renamed.action, renamed.outcome) == ("replace", "conflict") and "InUse" in renamed.reasons
    assert f"replacing it would drag along Subscription {cluster.namespace}/feed" in renamed.messages

    assert (await planned([FEED, NEWS], everything))["Queue"].reasons == ["InUse"]
    removed = (await planned([NEWS], everything))["Queue"]
    assert (removed.action, removed.outcome, removed.destroys_data) == ("delete", "proceeds", True)
    assert f"it goes after Subscription {cluster.namespace}/feed" in removed.messages
    assert writes(aws) == before


async def test_a_plan_refuses_what_the_operator_would(cluster, aws, cloud, tmp_path):
    await install(cluster, Queue, Role)
    shop = await cluster.new_namespace("shop")
    tenants = manifest("Queue", "jobs", {"properties": {}}, namespace=shop)
    role = generated("Role", "ci", AssumeRolePolicyDocument=TRUST)
    plan = await preview(cluster, tmp_path, [tenants, role], namespaces=(cluster.namespace, shop), **SERVED)
    assert [each.reasons for each in plan.entries] == [["UntrustedNamespace"], ["NotServed"]]
    for wrong, words in (
        (
            generated("Queue", "jobs", QueueNam="jobs"),
            r"all.yaml:\d+: spec.properties.QueueNam: .* QueueName\?",
        ),
        (generated("Role", "ci", AssumeRolePolicyDocument={}, RoleName="a b"), "RoleName: must match"),
        (QUEUE_JOBS | {"kind": "Queu"}, r"did you mean Queue\?"),
    ):
        with pytest.raises(InputError, match=words):
            await preview(cluster, tmp_path, [wrong])


async def test_what_adopt_prints_changes_only_tags_and_unadopt_takes_them_off(cluster, aws, cloud):
    url = cloud.put(QUEUE, {"QueueName": "Legacy_Jobs", "Tags": [{"Key": "note", "Value": "$(Queue/a.Arn)"}]})
    before, by_name = cloud.get(QUEUE, url), await command("adopt", QUEUE, "Legacy_Jobs", *within(cluster))
    assert by_name.stdout == (await command("adopt", "queues.sqs", "--all", *within(cluster))).stdout
    name = yaml.safe_load(by_name.stdout)["metadata"]["name"]
    async with serving(cluster, Queue):
        await kubectl(cluster, "apply", "-f", "-", input=by_name.stdout)
        await cluster.ready(Queue, name)
        assert writes(aws) == ["Update Queue"]
        await declare(cluster, Queue, "waiting", QueueName="$(Queue/absent.Arn)", DelaySeconds=1)
        await declare(cluster, Queue, "stuck", QueueName="Legacy_Jobs")
        await cluster.reason(Queue, "stuck", "TransferNeeded")
        assert "stuck" in (await command("status", *within(cluster))).stdout
        checks = json.loads(
            (await command("doctor", "--kubeconfig", cluster.kubeconfig, "-o", "json")).stdout
        )["checks"]
        results = {each["name"]: each["result"] for each in checks}
        assert {results[each] for each in ("CRD queues.sqs.aws.trueup.dev", "IAM for queue.sqs")} == {"ok"}
    assert (
        "Removed the ownership tags"
        in (await command("unadopt", f"queue.sqs/{name}", *within(cluster))).stdout
    )
    cloud.age(1)
    assert cloud.get(QUEUE, url) == before


@pytest.mark.parametrize("is_answered", [True, False])
async def test_unadopt_claims_to_remove_no_tags_from_a_type_that_has_none(cluster, aws, cloud, is_answered):
    group = kind_of("IAM::Group")
    if not is_answered:
        aws.read_lag = aws.transition_time = 0
        aws.inject("cloudcontrol", "CreateResource", "NetworkFailureException", after=True)
    async with serving(cluster, group):
        await declare(cluster, group, "one", GroupName="staff")
        await (cluster.ready(group, "one") if is_answered else cluster.reason(group, "one", "AwsUnavailable"))
    shown = await command("unadopt", "group.iam/one", *within(cluster))
    assert shown.stdout.splitlines()[-1] == "Group staff has no ownership tags."
    assert (shown.stderr, cloud.identifiers("AWS::IAM::Group")) == ("", ["staff"])


async def test_unadopt_says_that_tags_remain_on_what_reads_do_not_show_yet(cluster, aws, cloud):
    aws.inject("cloudcontrol", "GetResource", "ResourceNotFoundException")
    async with serving(cluster, Queue, settle_time=600):
        await declare(cluster, Queue, "one", QueueName="jobs")
        await cluster.until(Queue, "one", lambda obj: obj.get("status", {}).get("claim"))
    shown = await command("unadopt", "queue.sqs/one", *within(cluster))
    assert "the ownership tags remain" in shown.stderr and "has no ownership tags" not in shown.stdout


async def test_a_plan_says_that_what_an_unanswered_create_made_is_deleted(cluster, aws, cloud, tmp_path):
    group, spec = kind_of("IAM::Group"), {"properties": {"GroupName": "staff"}}
    aws.inject("cloudcontrol", "CreateResource", "NetworkFailureException", after=True)
    async with serving(cluster, group):
        await cluster.create(group, "one", spec)
        await eventually(lambda: cloud.identifiers("AWS::IAM::Group"))
        base = [manifest_of(group, "one", spec)]
        (entry,) = (await preview(cluster, tmp_path, [], base, aws_types=("AWS::IAM::Group",))).entries
        await cluster.delete(group, "one")
        await eventually(lambda: cluster.events("ResendFailed"))
        aws.clear_faults()
        await cluster.gone(group, "one")
    assert (entry.action, cloud.identifiers("AWS::IAM::Group")) == ("delete", [])
    assert "Whatever that create made is deleted" in entry.messages[-1]


async def test_the_printed_policy_is_enough_for_a_life(cluster, aws, cloud):
    flags = "iam-policy", "--controllers", "queue.sqs", "--aws-type", QUEUE
    assert "DeleteResource" not in (await command(*flags, "--no-delete")).stdout
    aws.iam.attach_policy("sandbox", json.loads((await command(*flags)).stdout))
    async with serving(cluster, Queue):
        await declare(cluster, Queue, "jobs")
        await cluster.ready(Queue, "jobs")
        await cluster.delete(Queue, "jobs")
        await cluster.gone(Queue, "jobs")
    assert [call for call in aws.calls if "Denied" in str(call.error)] == []


async def test_only_the_types_asked_for_are_printed():
    printed = (await command("crds", "--aws-type", "aws::sqs::*")).stdout
    assert (
        "name: queues.sqs.aws.trueup.dev" in printed
        and "queuepolicies" not in printed
        and "sns." not in printed
    )
    assert (
        "sqs.aws.trueup.dev" in (await command("rbac", "--controllers", "bucket", "--aws-type", QUEUE)).stdout
    )
    for flags, words in (
        (["--aws-type", "AWS::SQS::Queu"], "did you mean AWS::SQS::Queue?"),
        (["--aws-type", "AWS::SQS::QueuePolicy"], "cannot create, read and delete"),
        (["--aws-type", "Queue"], "is not a type such as"),
        (["--tenant-aws-type", QUEUE], "is not served"),
    ):
        refused = await command("rbac", *flags)
        assert (refused.status, words in refused.stderr) == (2, True)
    found = json.loads((await command("types", "sqs", "-o", "json")).stdout)["types"]
    assert [(each["kind"], each["owned_by"], each["holds_data"]) for each in found] == [
        ("Queue", "tags", True),
        ("QueueInlinePolicy", "status", False),
    ]


async def test_common_types_live_on_ministack(cluster, on_ministack):
    async with serving(cluster, Queue, Topic, Role):
        for kind, first, second in (
            (Queue, {"QueueName": cluster.namespace, "VisibilityTimeout": 40}, {"VisibilityTimeout": 50}),
            (Topic, {"TopicName": cluster.namespace, "DisplayName": "a"}, {"DisplayName": "b"}),
            (Role, {"RoleName": cluster.namespace, "AssumeRolePolicyDocument": TRUST}, {"Description": "b"}),
        ):
            await declare(cluster, kind, "one", **first)
            await cluster.ready(kind, "one", timeout=10)
            await cluster.patch(kind, "one", {"spec": {"properties": second}})
            await cluster.ready(kind, "one", timeout=10)
            await cluster.delete(kind, "one")
            await cluster.gone(kind, "one", timeout=10)
        assert len(await cluster.events("Deleted")) >= 2


async def test_a_plan_reads_each_resource_once_before_a_create(cluster, aws, tmp_path):
    for _ in range(3):
        aws.service("cloudcontrol").put("AWS::SNS::Topic", {})
    topic = generated("Topic", "new", DisplayName="new")
    await install(cluster, Topic)
    plan = await preview(cluster, tmp_path, [topic], aws_types=("AWS::SNS::Topic",))
    assert (plan.counts["create"], count_calls(aws, "GetResource")) == (1, 3)


async def test_adopt_passes_over_a_resource_that_an_object_claims(cluster, cloud):
    group = kind_of("IAM::Group")
    cloud.put("AWS::IAM::Group", {"GroupName": "free"})
    async with serving(cluster, group):
        await declare(cluster, group, "staff", GroupName="staff")
        await cluster.ready(group, "staff")
    shown = await command("adopt", "AWS::IAM::Group", "--all", *within(cluster))
    assert [each["metadata"]["name"] for each in yaml.safe_load_all(shown.stdout)] == ["free"]
    assert f"Group staff already belongs to {cluster.namespace}/staff" in shown.stderr


async def test_naming_another_secret_is_a_change(cluster, cloud, tmp_path):
    def holding(secret):
        source = {"SecretString": {"name": secret, "key": "value"}}
        spec = {"properties": {"Name": "db"}, "secretProperties": source}
        return manifest_of(stored, "db", spec)

    stored = kind_of("SecretsManager::Secret")
    await cluster.create(Secret, "first", stringData={"value": "s3cret"})
    async with serving(cluster, stored):
        await cluster.create(stored, "db", holding("first")["spec"])
        await cluster.ready(stored, "db")
    for secret, paths in (("first", []), ("second", ["secretProperties.SecretString"])):
        plan = await preview(cluster, tmp_path, [holding(secret)], aws_types=("AWS::SecretsManager::Secret",))
        (entry,) = plan.entries
        assert ([change.path for change in entry.changes], entry.changes_something) == (paths, bool(paths))


async def test_a_plan_says_when_another_secret_would_replace_the_resource(cluster, cloud, tmp_path):
    kind, name = kind_of("IAM::ServerCertificate"), "AWS::IAM::ServerCertificate"
    await cluster.create(Secret, "first", stringData={"value": "s3cret"})
    source = {"name": "first", "key": "value"}
    spec = {"properties": {"ServerCertificateName": "web"}, "secretProperties": {"PrivateKey": source}}
    async with serving(cluster, kind):
        await cluster.create(kind, "web", spec)
        await cluster.ready(kind, "web")
    source["name"] = "second"
    edited = manifest_of(kind, "web", spec)
    (entry,) = (await preview(cluster, tmp_path, [edited], aws_types=(name,))).entries
    assert "deletes the resource" in entry.consequences["secretProperties.PrivateKey"].text


@pytest.mark.parametrize(("named", "action"), [({}, "retain"), ({"identifier": "another"}, "delete")])
async def test_an_unreadable_object_that_may_name_the_resource_keeps_it(
    cluster, aws, cloud, tmp_path, named, action
):
    kind, spec = kind_of("Events::EventBus"), {"properties": {"Name": "shared"}}
    old = manifest_of(kind, "old", spec)
    async with serving(cluster, kind):
        await cluster.create(kind, "old", spec)
        await cluster.ready(kind, "old")
    await cluster.create(kind, "odd", named or spec)
    await make_unreadable(cluster, kind, "odd")
    (entry,) = (await preview(cluster, tmp_path, [], [old], aws_types=("AWS::Events::EventBus",))).entries
    await cluster.delete(kind, "old")
    async with serving(cluster, kind):
        await cluster.gone(kind, "old")
    assert (entry.action, "Delete EventBus" in writes(aws)) == (action, action == "delete")
