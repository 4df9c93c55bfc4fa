"""References in a running operator: waiting, following a change, and the order of deletion."""

import json

import pytest
from support.aws_operator import approve_hold, aws_operator, sdk_call
from support.clocks import StoppedDelays
from support.cluster import eventually
from support.commands import command, within
from support.generated import (
    TRUST,
    Queue,
    Role,
    Subscription,
    Topic,
    declare,
    edit,
    kind_of,
    make_unreadable,
    serving,
    writes,
)

from trueup import ConfigMap
from trueup.aws.eks.access_entry import AccessEntry
from trueup.aws.s3.spec import Bucket
from trueup.guards.holds import Hold
from trueup.kube.client.client import Client
from trueup.managed.pending import PendingDeletion
from trueup.operations.decisions.pending import keep_resource

QUEUE, TOPIC = "AWS::SQS::Queue", "AWS::SNS::Topic"
WAITING = "WaitingForReference"
# So that only a wake-up can explain a prompt answer.
NO_RETRIES = {"retry_first": 60.0, "retry_longest": 60.0}


@pytest.fixture
def cloud(aws):
    aws.transition_time = 0.1
    return aws.service("cloudcontrol")


async def display_name(cluster, cloud, name, namespace=None):
    return cloud.get(TOPIC, (await cluster.ready(Topic, name, namespace))["status"]["identifier"])[
        "DisplayName"
    ]


async def test_objects_come_up_in_any_order_and_go_in_reverse(cluster, aws, cloud):
    async with serving(cluster, Queue, Topic, Subscription, **NO_RETRIES):
        targets = {"TopicArn": "$(Topic/news.TopicArn)", "Endpoint": "$(Queue/jobs.v1.Arn)"}
        await declare(cluster, Subscription, "news", Protocol="sqs", **targets)
        assert "there is no" in await cluster.reason(Subscription, "news", WAITING)
        await declare(cluster, Topic, "news", DisplayName="$(Queue/jobs.v1.QueueName) in $(AWS::Region)")
        await declare(cluster, Queue, "jobs.v1", QueueName="jobs")
        await cluster.ready(Subscription, "news")
        assert await display_name(cluster, cloud, "news") == "jobs in us-east-1"

        await edit(cluster, Queue, "jobs.v1", QueueName="other")
        assert "Subscription" in await cluster.reason(Queue, "jobs.v1", "InUse")
        await cluster.delete(Queue, "jobs.v1")
        await cluster.delete(Topic, "news")
        assert "Remove those references" in await cluster.reason(Topic, "news", "InUse")
        await cluster.ready(Subscription, "news")
        assert len(writes(aws)) == 3
        await cluster.delete(Subscription, "news")
        await cluster.gone(Queue, "jobs.v1")
    order = ["Queue", "Topic", "Subscription"]
    assert writes(aws) == [f"Create {each}" for each in order] + [f"Delete {each}" for each in order[::-1]]


async def test_a_target_stays_until_its_former_referrer_has_let_go(cluster, aws, cloud):
    async with serving(cluster, Queue, Topic):
        await declare(cluster, Queue, "old", QueueName="old")
        await declare(cluster, Topic, "news", DisplayName="$(Queue/old.QueueName)")
        await cluster.ready(Topic, "news")
        await edit(cluster, Topic, "news", DisplayName="$(Queue/new.QueueName)")
        await cluster.delete(Queue, "old")
        await cluster.reason(Queue, "old", "InUse")
        await declare(cluster, Queue, "new", QueueName="new")
        await cluster.gone(Queue, "old")
    assert writes(aws)[2:] == ["Create Queue", "Update Topic", "Delete Queue"]


async def test_what_refers_to_held_data_waits_and_is_kept_with_it(cluster, aws, cloud):
    objects = ((Queue, "jobs"), (Topic, "direct"), (Topic, "indirect"), (Topic, "needed"))
    async with serving(cluster, Queue, Topic, brake_stateful=0):
        await declare(cluster, Topic, "needed", TopicName="needed")
        await declare(cluster, Queue, "jobs", QueueName="jobs-$(Topic/needed.TopicName)")
        await declare(cluster, Topic, "direct", DisplayName="$(Queue/jobs.QueueName)")
        await declare(cluster, Topic, "indirect", DisplayName="$(Topic/direct.TopicName)")
        await cluster.ready(Topic, "indirect")
        for each in objects:
            await cluster.delete(*each)
        await cluster.reason(Topic, "indirect", "TargetHeld")
        (hold,) = await cluster.list(Hold)
        await cluster.patch(Hold, hold["metadata"]["name"], {"spec": {"rejected": hold["spec"]["digest"]}})
        for each in objects:
            await cluster.gone(*each)
    assert writes(aws) == ["Create Topic", "Create Queue", "Create Topic", "Create Topic"]


async def test_a_partial_rejection_keeps_a_queues_neighbours_and_no_other_data(cluster, aws, cloud):
    async def undecided():
        return [hold for hold in await cluster.list(Hold) if not hold["spec"].get("decisions")]

    users = {f"user{n}": "$(Queue/jobs.QueueName) $(Queue/other.QueueName)" for n in range(2)}
    users |= {f"feed{n}": "$(Queue/jobs.QueueName)" for n in range(3)}
    queues = {"failed": "failed", "jobs": "jobs-$(Queue/failed.QueueName)", "other": "other"}
    objects = [*((Queue, name) for name in queues), *((Topic, name) for name in users)]
    delays = StoppedDelays()
    async with serving(cluster, Queue, Topic, brake_stateful=0, clock=delays.clock, deletion_delay=0.2):
        for name, text in queues.items():
            await declare(cluster, Queue, name, QueueName=text)
        for name, text in users.items():
            await declare(cluster, Topic, name, DisplayName=text)
        for each in objects:
            await cluster.ready(*each)
        for each in objects:
            await cluster.delete(*each)
        for each in objects:
            await cluster.reason(*each, "DeletionDelayed")
        delays.end()
        for name in users:
            await cluster.reason(Topic, name, "TargetHeld")
        for verb, *only in (("reject", "--only", f"{cluster.namespace}/jobs"), ("approve", "--yes")):
            (hold,) = await eventually(undecided)
            assert (await command(verb, hold["metadata"]["name"], *only, *within(cluster))).status == 0
        for each in objects:
            await cluster.gone(*each)
    assert [each for each in writes(aws) if each.startswith("Delete")] == ["Delete Queue"]
    assert sorted(each.rpartition("/")[2] for each in cloud.identifiers(QUEUE)) == ["failed", "jobs-failed"]


async def test_a_reference_that_breaks_blanks_and_replaces_nothing(cluster, aws, cloud):
    await cluster.create(ConfigMap, "names", data={"topic": "news", "title": "News"})
    async with serving(cluster, Topic, **NO_RETRIES):
        text = "$(ConfigMap/names.title) $$(Queue/jobs.Arn) $(date)"
        await declare(cluster, Topic, "news", TopicName="$(ConfigMap/names.topic)", DisplayName=text)
        assert await display_name(cluster, cloud, "news") == "News $(Queue/jobs.Arn) $(date)"
        await cluster.patch(ConfigMap, "names", {"data": {"title": "Olds"}})
        await eventually(lambda: len(writes(aws)) == 2)
        await cluster.ready(Topic, "news")
        await cluster.delete(ConfigMap, "names")
        await cluster.reason(Topic, "news", WAITING)
        await cluster.delete(Topic, "news")
        await cluster.gone(Topic, "news")
    assert writes(aws) == ["Create Topic", "Update Topic", "Delete Topic"]


async def test_mistakes_and_cycles_are_named(cluster, aws, cloud):
    async with serving(cluster, Topic):
        for name, other in (("a", "b"), ("b", "a")):
            await declare(cluster, Topic, name, DisplayName=f"$(Topic/{other}.TopicArn)")
        assert "Topic/a -> Topic/b -> Topic/a" in await cluster.reason(Topic, "a", "ReferenceCycle")
        await declare(cluster, Topic, "c")
        for text, words in (
            ("$(Topic/c.TopicARN)", "did you mean TopicArn?"),
            ("$(Queue/jobs.Arn)", "serves no such kind"),
            ("$(AWS::Account)", "did you mean AWS::AccountId?"),
        ):
            await edit(cluster, Topic, "b", DisplayName=text)
            assert words in await cluster.reason(Topic, "b", "InvalidReference")
        await cluster.ready(Topic, "c")
    assert writes(aws) == ["Create Topic"]


async def test_deleted_objects_that_refer_to_each_other_both_go(cluster, aws, cloud):
    async with serving(cluster, Topic):
        await declare(cluster, Topic, "a")
        await declare(cluster, Topic, "b", DisplayName="$(Topic/a.TopicName)")
        await cluster.ready(Topic, "b")
        await edit(cluster, Topic, "a", DisplayName="$(Topic/b.TopicName)")
        for name in "ab":
            await cluster.delete(Topic, name)
        await eventually(lambda: not cloud.identifiers(TOPIC))


async def test_another_namespace_needs_leave_to_read_or_to_block(cluster, aws, cloud):
    shop = await cluster.new_namespace("shop")
    scope = {"namespaces": (cluster.namespace, shop), "tenant_aws_types": (TOPIC,)}
    async with serving(cluster, Topic, **scope):
        for name in ("shared", "private"):
            await declare(cluster, Topic, name, TopicName=name)
            await cluster.ready(Topic, name)
            await declare(
                cluster,
                Topic,
                name,
                namespace=shop,
                DisplayName=f"$(Topic/{cluster.namespace}/{name}.TopicName)",
            )
            assert "allow-from" in await cluster.reason(Topic, name, WAITING, shop)
        await cluster.annotate(Topic, "shared", {"references.trueup.dev/allow-from": f"other, {shop}"})
        assert await display_name(cluster, cloud, "shared", shop) == "shared"
        for name in ("shared", "private"):
            await cluster.delete(Topic, name)
        await cluster.gone(Topic, "private")
        await cluster.reason(Topic, "shared", "InUse")


async def test_a_referrer_out_of_sight_or_in_its_recovery_window_still_counts(cluster, aws, cloud):
    async with serving(cluster, Queue, Topic, recovery_window=3600.0):
        await declare(cluster, Topic, "news")
        await declare(cluster, Queue, "jobs", Tags=[{"Key": "feeds", "Value": "$(Topic/news.TopicName)"}])
        await cluster.ready(Queue, "jobs")
        await cluster.until(Topic, "news", lambda obj: obj["status"].get("referredFrom"))
        await cluster.delete(Queue, "jobs")
        await eventually(lambda: cluster.list(PendingDeletion))
        await cluster.gone(Queue, "jobs")
        await cluster.delete(Topic, "news")
        assert "must go first" in await cluster.reason(Topic, "news", "InUse")
    async with serving(cluster, Topic):
        assert "queues.sqs" in await cluster.reason(Topic, "news", "ReferrersUnseen")
        assert cloud.identifiers(TOPIC)
        await approve_hold(cluster, Topic, "news")
        await cluster.gone(Topic, "news")


async def test_keeping_a_resource_keeps_what_it_refers_to(cluster, aws, cloud):
    async with serving(cluster, Queue, Topic, recovery_window=3600.0):
        await declare(cluster, Topic, "news")
        await declare(cluster, Queue, "jobs", Tags=[{"Key": "feeds", "Value": "$(Topic/news.TopicName)"}])
        await cluster.ready(Queue, "jobs")
        await cluster.delete(Topic, "news")
        await cluster.reason(Topic, "news", "InUse")
        await cluster.delete(Queue, "jobs")
        await cluster.gone(Queue, "jobs")
        (record,) = await cluster.list(PendingDeletion)
        _, remarks = await keep_resource(
            Client(cluster.transport), record["metadata"]["name"], cluster.namespace, ""
        )
        await cluster.gone(Topic, "news")
    assert "keeps its resource too" in remarks[0]
    assert writes(aws) == ["Create Topic", "Create Queue"]


async def test_keeping_a_resource_leaves_alone_what_it_may_no_longer_refer_to(cluster, aws, cloud):
    other, allow = await cluster.new_namespace("other"), "references.trueup.dev/allow-from"
    places = {"namespaces": (cluster.namespace, other), "trusted_namespaces": (other,)}
    async with serving(cluster, Queue, Topic, recovery_window=3600.0, **places):
        await declare(cluster, Topic, "news", annotations={allow: "*"}, namespace=other)
        tags = [{"Key": "feeds", "Value": f"$(Topic/{other}/news.TopicName)"}]
        await declare(cluster, Queue, "jobs", Tags=tags)
        await cluster.ready(Queue, "jobs")
        await cluster.delete(Queue, "jobs")
        await cluster.gone(Queue, "jobs")
    await cluster.annotate(Topic, "news", {allow: None}, other)
    await cluster.delete(Topic, "news", other)
    (record,) = await cluster.list(PendingDeletion)
    client, name = Client(cluster.transport), record["metadata"]["name"]
    _, (remark,) = await keep_resource(client, name, cluster.namespace, "")
    assert "is still going to be deleted" in remark and allow in remark
    assert "annotations" not in (await cluster.get(Topic, "news", other))["metadata"]


async def test_hand_written_kinds_take_references_and_keep_their_resource(cluster, aws, cloud):
    await cluster.create(ConfigMap, "names", data={"bucket": "logs"})
    async with serving(cluster, Role, controllers=["bucket", "accessentry"]):
        statement = {"Effect": "Allow", "Action": "s3:GetObject", "Principal": {"AWS": "$(Role/ci.Arn)"}}
        policy = json.dumps(
            {"Statement": [statement | {"Resource": "arn:aws:s3:::logs-$(AWS::AccountId)/*"}]}
        )
        await cluster.create(
            Bucket, "logs", {"name": "$(ConfigMap/names.bucket)-$(AWS::AccountId)", "policy": policy}
        )
        await cluster.create(AccessEntry, "ci", {"clusterName": "demo", "principalARN": "$(Role/ci.Arn)"})
        await declare(cluster, Role, "ci", RoleName="ci", AssumeRolePolicyDocument=TRUST)
        assert "/role/111122223333/ci/" in (await cluster.ready(AccessEntry, "ci"))["status"]["arn"]
        await cluster.ready(Bucket, "logs")
        stored = await sdk_call("s3", "GetBucketPolicy", Bucket="logs-111122223333")
        assert "arn:aws:iam::111122223333:role/ci" in stored["Policy"]

        before = writes(aws)
        await cluster.patch(ConfigMap, "names", {"data": {"bucket": "other"}})
        assert "its resource is logs-111122223333" in await cluster.reason(Bucket, "logs", "ReferenceChanged")
        assert writes(aws) == before
        await cluster.delete(Bucket, "logs")
        await cluster.gone(Bucket, "logs")
    assert writes(aws) == [*before, "DeleteBucket"]


async def test_a_text_that_an_earlier_release_wrote_stays_text(cluster, aws):
    def policy(key):
        statement = {"Effect": "Deny", "Action": "s3:GetObject", "Principal": "*"}
        return {"policy": json.dumps({"Statement": [statement | {"Resource": f"arn:aws:s3:::logs/{key}"}]})}

    async with aws_operator(cluster, "bucket"):
        await cluster.create(Bucket, "logs", {"name": "logs", **policy("$$(Queue/a.B)")})
        await cluster.ready(Bucket, "logs")
    # As that release left it: the policy has the text itself, and the status knows no reference.
    await cluster.patch(Bucket, "logs", {"spec": policy("$(Queue/a.B)")})
    status = {"references": None, "history": {"generation": 2}}
    await cluster.patch(Bucket, "logs", {"status": status}, status=True)
    before = writes(aws)
    async with aws_operator(cluster, "bucket"):
        await cluster.until(Bucket, "logs", lambda obj: obj["status"].get("references"))
        await cluster.patch(Bucket, "logs", {"spec": {"versioning": {"status": "Enabled"}}})
        await cluster.ready(Bucket, "logs")
    assert writes(aws) == [*before, "PutBucketVersioning"]


async def test_an_unreadable_target_neither_hides_a_referrer_nor_blocks_retain(cluster, aws):
    low = kind_of("ECS::Cluster")
    async with serving(cluster, low, Topic):
        await declare(cluster, low, "low", ClusterName="low")
        await declare(cluster, Topic, "mid", DisplayName="$(Cluster/low.Ref)")
        await cluster.ready(Topic, "mid")
        await make_unreadable(cluster, low, "low")
        await declare(cluster, Topic, "top", DisplayName="$(Topic/mid.TopicName)")
        await cluster.until(Topic, "mid", lambda obj: obj["status"].get("referredFrom"))
        await cluster.annotate(Topic, "mid", {"trueup.dev/deletion-policy": "retain"})
        await cluster.delete(Topic, "mid")
        await cluster.gone(Topic, "mid")
    assert "Delete Topic" not in writes(aws)
