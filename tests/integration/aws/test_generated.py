"""Generated kinds in a running operator: their life, and that nothing is created twice or deleted wrongly."""

import base64
import json

import pytest
from support.aws_operator import approve_hold, count_calls, further_passes, install_crds, sdk_call
from support.clocks import StoppedClock
from support.cluster import condition, eventually, record_reasons
from support.generated import (
    TRUST,
    ManagedPolicy,
    Queue,
    Role,
    Topic,
    another_pass,
    declare,
    edit,
    kind_of,
    serving,
    type_of,
    writes,
)

from trueup import ConfigMap, Secret
from trueup.aws.accounts import Account
from trueup.aws.s3.spec import Bucket
from trueup.kube.client.client import Client
from trueup.kube.errors import Invalid
from trueup.managed.pending import PendingDeletion
from trueup.operations.status.overview import gather_overview

QUEUE, ROLE, POLICY = "AWS::SQS::Queue", "AWS::IAM::Role", "AWS::IAM::ManagedPolicy"
URL = "https://sqs.us-east-1.amazonaws.com/111122223333/jobs"
ADOPT = {"trueup.dev/adoption-policy": "adopt"}
RETAIN = {"trueup.dev/deletion-policy": "retain"}
InlinePolicy, Parameter = kind_of("SQS::QueueInlinePolicy"), kind_of("SSM::Parameter")
StoredSecret, TwinBucket = kind_of("SecretsManager::Secret"), kind_of("S3::Bucket")
# AWS assigns its identifier, and it has neither tags nor a listing.
Untraceable = kind_of("ACMPCA::Certificate")
CERTIFICATE = {
    "CertificateAuthorityArn": "arn:aws:acm-pca:us-east-1:111122223333:certificate-authority/a",
    "CertificateSigningRequest": "request",
    "SigningAlgorithm": "SHA256WITHRSA",
    "Validity": {"Type": "DAYS", "Value": 7},
}


@pytest.fixture
def cloud(aws):
    aws.transition_time = 0.1
    return aws.service("cloudcontrol")


def tags_of(properties):
    return {tag["Key"]: tag["Value"] for tag in properties["Tags"]}


async def lose_status(cluster, kind):
    for _, saved in await cluster.back_up_and_lose(kind):
        await cluster.restore(kind, {key: value for key, value in saved.items() if key != "status"})


async def accept(cluster, kind, name):
    assert "NotStabilized" in await cluster.reason(kind, name, "CreateFailed")
    identifier = (await cluster.get(kind, name))["status"]["identifier"]
    await cluster.patch(kind, name, {"spec": {"identifier": identifier}})


async def test_a_queue_is_created_repaired_replaced_and_deleted(cluster, aws, cloud):
    async with serving(cluster, Queue):
        tags, export = [{"Key": "team", "Value": "shop"}], {"export": {"kind": "ConfigMap", "name": "jobs"}}
        await declare(cluster, Queue, "jobs", spec=export, QueueName="jobs", DelaySeconds=5, Tags=tags)
        status = (await cluster.ready(Queue, "jobs"))["status"]
        assert (status["identifier"], status["arn"]) == (URL, "arn:aws:sqs:us-east-1:111122223333:jobs")
        assert (await cluster.get(ConfigMap, "jobs"))["data"]["QueueUrl"] == URL
        assert tags_of(cloud.get(QUEUE, URL))["trueup.dev/object"] == f"queue.sqs/{cluster.namespace}/jobs"

        theirs = [*cloud.get(QUEUE, URL)["Tags"], {"Key": "cost", "Value": "1"}]
        cloud.edit(QUEUE, URL, VisibilityTimeout=99, Tags=theirs)
        await another_pass(cluster, aws, Queue, "jobs")
        assert writes(aws) == ["Create Queue"]

        await edit(cluster, Queue, "jobs", DelaySeconds=6, Tags=None)
        await cluster.ready(Queue, "jobs")
        now = cloud.get(QUEUE, URL)
        assert (now["DelaySeconds"], now["VisibilityTimeout"]) == (6, 99)
        assert {"cost", "trueup.dev/owner"} <= tags_of(now).keys() and "team" not in tags_of(now)

        cloud.put(QUEUE, {"QueueName": "taken"})
        await edit(cluster, Queue, "jobs", QueueName="taken")
        assert "taken exists already" in await cluster.reason(Queue, "jobs", "Invalid")
        await edit(cluster, Queue, "jobs", QueueName="tasks")
        assert "deletes Queue jobs" in await cluster.reason(Queue, "jobs", "ReplacementNeeded")
        assert writes(aws) == ["Create Queue", "Update Queue"]
        await approve_hold(cluster, Queue, "jobs")
        assert (await cluster.ready(Queue, "jobs"))["status"]["identifier"].endswith("/tasks")

        await cluster.delete(Queue, "jobs")
        await cluster.gone(Queue, "jobs")
    assert writes(aws)[2:] == ["Delete Queue", "Create Queue", "Delete Queue"]
    assert [each.rpartition("/")[2] for each in cloud.identifiers(QUEUE)] == ["taken"]


async def test_the_api_server_checks_properties_but_lets_references_pass(cluster, aws, cloud):
    async with serving(cluster, Queue, Role):
        for kind, properties in (
            (Queue, {"DelaySeconds": "soon"}),
            (Queue, {"DelaySeconds": 9999}),
            (Role, {"RoleName": "ci"}),
            (Role, {"RoleName": "not a name", "AssumeRolePolicyDocument": TRUST}),
        ):
            with pytest.raises(Invalid):
                await declare(cluster, kind, "wrong", **properties)
        await cluster.create(ConfigMap, "names", data={"role": "not a name"})
        await declare(cluster, Role, "ci", RoleName="$(ConfigMap/names.role)", AssumeRolePolicyDocument=TRUST)
        assert "properties.RoleName: must match" in await cluster.reason(Role, "ci", "Invalid")
        await declare(cluster, Queue, "forged", Tags=[{"Key": "trueup.dev/owner", "Value": "other"}])
        assert "reserved" in await cluster.reason(Queue, "forged", "Invalid")
    assert writes(aws) == []


@pytest.mark.parametrize(
    ("kind", "type_name", "properties"),
    [
        (Topic, "AWS::SNS::Topic", {}),
        (ManagedPolicy, POLICY, {"PolicyDocument": TRUST}),
        (InlinePolicy, "AWS::SQS::QueueInlinePolicy", {"Queue": URL, "PolicyDocument": TRUST}),
        (Untraceable, "AWS::ACMPCA::Certificate", CERTIFICATE),
    ],
)
async def test_a_create_whose_reply_is_lost_is_made_once_across_a_restart(
    cluster, aws, cloud, kind, type_name, properties
):
    aws.inject("cloudcontrol", "CreateResource", "NetworkFailureException", after=True)
    async with serving(cluster, kind):
        await declare(cluster, kind, "one", **properties)
        await eventually(lambda: writes(aws))
    assert (await cluster.get(kind, "one"))["status"]["creation"]["clientToken"]
    aws.clear_faults()
    async with serving(cluster, kind):
        assert [(await cluster.ready(kind, "one"))["status"]["identifier"]] == cloud.identifiers(type_name)
        await cluster.delete(kind, "one")
        await cluster.gone(kind, "one")
    assert cloud.identifiers(type_name) == []


@pytest.mark.parametrize("is_answered", [False, True])
async def test_an_object_that_is_deleted_during_its_create_leaves_nothing(
    cluster, aws, cloud, capfd, is_answered
):
    name, cloud.request_time = "AWS::SQS::QueueInlinePolicy", 60
    if not is_answered:
        aws.inject("cloudcontrol", "CreateResource", "NetworkFailureException", after=True)
    async with serving(cluster, InlinePolicy):
        await declare(cluster, InlinePolicy, "one", Queue="q", PolicyDocument=TRUST)
        await eventually(lambda: writes(aws))
        await cluster.delete(InlinePolicy, "one")
        polls = len(aws.calls) + 6
        await eventually(lambda: len(aws.calls) > polls)
        aws.clear_faults()
        cloud.request_time = None
        cloud.age(60)
        await cluster.gone(InlinePolicy, "one")
    assert cloud.identifiers(name) == [] and "AttributeError" not in str(capfd.readouterr())


async def test_an_unanswered_create_that_ends_while_it_is_asked_about_leaves_nothing(cluster, aws, cloud):
    name, cloud.request_time, listing = "AWS::SQS::QueueInlinePolicy", 60, cloud.list_resource_requests

    def end_the_create_first(params):
        aws.clear_faults()
        cloud.request_time = None
        cloud.age(60)
        cloud.requests.advance()
        return listing(params)

    aws.inject("cloudcontrol", "CreateResource", "NetworkFailureException", after=True)
    async with serving(cluster, InlinePolicy, settle_time=0):
        await declare(cluster, InlinePolicy, "one", Queue="q", PolicyDocument=TRUST)
        await eventually(lambda: writes(aws))
        await cluster.delete(InlinePolicy, "one")
        await eventually(lambda: sum(call.operation == "ListResourceRequests" for call in aws.calls) > 2)
        cloud.list_resource_requests = end_the_create_first
        await cluster.gone(InlinePolicy, "one")
    assert cloud.identifiers(name) == [] and "Delete QueueInlinePolicy" in writes(aws)


@pytest.mark.parametrize("made_by", ["the create", "someone else"])
async def test_a_deleted_object_asks_whether_its_unanswered_create_made_an_untagged_resource(
    cluster, aws, cloud, made_by
):
    name, group, is_ours = "AWS::IAM::Group", kind_of("IAM::Group"), made_by == "the create"
    aws.inject("cloudcontrol", "CreateResource", "NetworkFailureException", after=is_ours)
    async with serving(cluster, group):
        await declare(cluster, group, "one", GroupName="staff")
        await eventually(lambda: count_calls(aws, "CreateResource"))
        if not is_ours:
            cloud.put(name, {"GroupName": "staff"})
        await eventually(lambda: cloud.identifiers(name))
        await cluster.delete(group, "one")
        # Like any other write, it is reported.
        await eventually(lambda: cluster.events("ResendFailed"))
        aws.clear_faults()
        await cluster.gone(group, "one")
        await eventually(lambda: cluster.events("Deleted" if is_ours else "Retained"))
    assert cloud.identifiers(name) == ([] if is_ours else ["staff"])
    assert count_calls(aws, "DeleteResource") == is_ours
    assert len({call.params["ClientToken"] for call in aws.calls if call.operation == "CreateResource"}) == 1


@pytest.mark.parametrize(
    ("kind", "fault", "is_expired", "warning"),
    [
        (Untraceable, None, False, "got no answer, and AWS cannot list this type"),
        (Untraceable, None, True, "its token has expired"),
        (Topic, ("ListResources", "UnsupportedActionException"), False, "AWS cannot list this type"),
        (Topic, ("GetResource", "AccessDeniedException"), False, "cannot be read"),
        (Topic, None, False, None),
    ],
)
async def test_a_deleted_object_warns_of_what_its_unanswered_create_may_have_left(
    cluster, aws, cloud, kind, fault, is_expired, warning
):
    aws.read_lag = aws.transition_time = 0
    aws.inject("cloudcontrol", "CreateResource", "NetworkFailureException", after=bool(warning))
    if fault:
        aws.inject("cloudcontrol", *fault)
    async with serving(cluster, kind):
        await declare(cluster, kind, "one", **(CERTIFICATE if kind is Untraceable else {}))
        await cluster.reason(kind, "one", "AwsUnavailable")
    await cluster.delete(kind, "one")
    if is_expired:
        long_ago = {"creation": {"at": "2020-01-01T00:00:00Z"}}
        await cluster.patch(kind, "one", {"status": long_ago}, status=True)
    async with serving(cluster, kind, settle_time=0):
        await cluster.gone(kind, "one")
    assert len(cloud.identifiers(type_of(kind))) == bool(warning)
    told = [each["message"] for each in await cluster.events("MayBeLeftBehind")]
    assert [warning in each for each in told] == [True] * bool(warning)


async def test_a_resource_that_appears_just_before_the_create_is_not_made_twice(cluster, aws, cloud):
    name, listing = "AWS::SNS::Topic", cloud.list_resources
    ours = {"owner": "test", "object": f"topic.sns/{cluster.namespace}/one"}

    def miss_it_once(params):
        cloud.list_resources, reply = listing, listing(params)
        cloud.put(name, {"Tags": [{"Key": f"trueup.dev/{key}", "Value": text} for key, text in ours.items()]})
        return reply

    cloud.list_resources = miss_it_once
    async with serving(cluster, Topic):
        await declare(cluster, Topic, "one")
        assert [(await cluster.ready(Topic, "one"))["status"]["identifier"]] == cloud.identifiers(name)
    assert "Create Topic" not in writes(aws)


@pytest.mark.parametrize("cause", ["expired token", "restore", "failed create"])
async def test_a_lost_resource_is_found_by_its_tags_or_asked_about(cluster, aws, cloud, cause):
    kinds = {Topic: {}, ManagedPolicy: {"PolicyDocument": TRUST}, Untraceable: CERTIFICATE}
    types = ("AWS::SNS::Topic", POLICY, "AWS::ACMPCA::Certificate")
    for name in types if cause == "failed create" else ():
        cloud.fail_next(name, "create", "NotStabilized", applied=True, identified=False)
    if cause == "expired token":
        aws.inject("cloudcontrol", "CreateResource", "NetworkFailureException", after=True)
        aws.inject("cloudcontrol", "GetResource", "ResourceNotFoundException")  # Or the tags would tell now.
    async with serving(cluster, *kinds):
        for kind, properties in kinds.items():
            await declare(cluster, kind, "one", **properties)
        await eventually(lambda: all(map(cloud.identifiers, types)))
        for kind in kinds if cause == "restore" else ():
            await cluster.ready(kind, "one")
    aws.clear_faults()
    for kind in kinds:
        if cause == "expired token":
            cloud.age(40 * 3600)
            old = {"status": {"creation": {"at": "2020-01-01T00:00:00Z"}}}
            await cluster.patch(kind, "one", old, status=True)
        elif cause == "restore":
            await lose_status(cluster, kind)
    async with serving(cluster, *kinds):
        if cause == "failed create":
            await accept(cluster, Topic, "one")
        await cluster.ready(Topic, "one")
        (policy,) = cloud.identifiers(POLICY)
        assert policy in await cluster.reason(ManagedPolicy, "one", "MayExist")
        assert "cannot list this type" in await cluster.reason(Untraceable, "one", "MayExist")
        assert [len(cloud.identifiers(name)) for name in types] == [1, 1, 1]

        await cluster.patch(
            ManagedPolicy, "one", {"metadata": {"annotations": ADOPT}, "spec": {"identifier": policy}}
        )
        await cluster.ready(ManagedPolicy, "one")
        await approve_hold(cluster, Untraceable, "one")
        await cluster.ready(Untraceable, "one")
    assert [len(cloud.identifiers(name)) for name in types] == [1, 1, 2]


async def test_a_lookalike_is_named_only_where_it_could_be_adopted(cluster, aws, cloud):
    aws.read_lag = 0
    tenant, adopter = await cluster.new_namespace("tenant"), await cluster.new_namespace("adopter")
    flags = {"tenant_aws_types": (POLICY,), "adoption_namespaces": (adopter,)}
    properties = {"PolicyDocument": TRUST, "Description": "one"}
    await sdk_call("cloudcontrol", "CreateResource", TypeName=POLICY, DesiredState=json.dumps(properties))
    (policy,) = await eventually(lambda: cloud.identifiers(POLICY))
    async with serving(cluster, ManagedPolicy, namespaces=(tenant, adopter), **flags):
        for namespace in (tenant, adopter):
            await declare(cluster, ManagedPolicy, "one", namespace=namespace, **properties)
            said = await cluster.reason(ManagedPolicy, "one", "MayExist", namespace, timeout=10)
            assert (policy in said) == (namespace == adopter)


async def test_a_failed_create_keeps_what_it_left_but_not_what_was_in_its_way(cluster, aws, cloud):
    name = "AWS::SQS::QueueInlinePolicy"
    async with serving(cluster, InlinePolicy):
        cloud.fail_next(name, "create", "NotStabilized", applied=True)
        await declare(cluster, InlinePolicy, "left", Queue="left", PolicyDocument=TRUST)
        await accept(cluster, InlinePolicy, "left")
        await cluster.ready(InlinePolicy, "left")

        cloud.request_time = 60
        await declare(cluster, InlinePolicy, "raced", Queue="raced", PolicyDocument=TRUST)
        await eventually(lambda: len(writes(aws)) == 2)
        cloud.put(name, {"Queue": "raced", "PolicyDocument": TRUST})
        cloud.age(60)
        await cluster.reason(InlinePolicy, "raced", "NotOwned")
        await cluster.delete(InlinePolicy, "raced")
        await cluster.gone(InlinePolicy, "raced")
    assert writes(aws) == ["Create QueueInlinePolicy"] * 2


async def test_a_refused_create_does_not_take_what_someone_else_made(cluster, aws, cloud):
    cloud.request_time = 60
    cloud.fail_next(ROLE, "create", "AccessDenied")
    async with serving(cluster, Role):
        await declare(cluster, Role, "ci", RoleName="ci", AssumeRolePolicyDocument=TRUST)
        await eventually(lambda: writes(aws))
        cloud.put(ROLE, {"RoleName": "ci", "AssumeRolePolicyDocument": TRUST})
        cloud.age(60)
        await cluster.reason(Role, "ci", "NotOwned")
    assert writes(aws) == ["Create Role"]


async def test_an_unanswered_create_that_is_invalid_gives_way_to_an_edit(cluster, aws, cloud):
    aws.inject("cloudcontrol", "CreateResource", "ServiceInternalErrorException")
    async with serving(cluster, Topic):
        await declare(cluster, Topic, "news", DisplayName="wrong")
        await cluster.reason(Topic, "news", "AwsUnavailable")
        aws.inject("cloudcontrol", "CreateResource", "InvalidRequestException", contains="wrong")
        del aws.faults[0]
        await edit(cluster, Topic, "news", DisplayName="right")
        arn = (await cluster.ready(Topic, "news"))["status"]["identifier"]
    assert cloud.get("AWS::SNS::Topic", arn)["DisplayName"] == "right"


async def test_an_object_that_is_deleted_in_mid_create_waits_for_it(cluster, aws, cloud):
    cloud.request_time = 60
    async with serving(cluster, Topic):
        await declare(cluster, Topic, "news")
        await cluster.reason(Topic, "news", "InProgress")
        await cluster.delete(Topic, "news")
        assert "being created" in await cluster.reason(Topic, "news", "Deleting")
        cloud.request_time = 0.1
        cloud.age(60)
        await cluster.gone(Topic, "news")
    assert writes(aws) == ["Create Topic", "Delete Topic"]


@pytest.mark.parametrize("is_adopted", [False, True])
async def test_what_an_earlier_object_of_the_same_name_retained_stays(cluster, aws, cloud, is_adopted):
    async with serving(cluster, Queue):
        await declare(cluster, Queue, "jobs", annotations=RETAIN, QueueName="jobs-old")
        await cluster.ready(Queue, "jobs")
        await cluster.delete(Queue, "jobs")
        await cluster.gone(Queue, "jobs")
        if is_adopted:
            cloud.put(QUEUE, {"QueueName": "jobs"})
        adopting = {"annotations": ADOPT, "spec": {"identifier": URL}} if is_adopted else {}
        await declare(cluster, Queue, "jobs", QueueName="jobs", **adopting)
        await cluster.ready(Queue, "jobs")
        await cluster.delete(Queue, "jobs")
        await cluster.gone(Queue, "jobs")
    assert cloud.identifiers(QUEUE) == [f"{URL}-old"]


@pytest.mark.parametrize("window", [0.0, 3600.0])
async def test_an_object_that_names_a_resource_by_its_identifier_keeps_it(cluster, aws, cloud, window):
    async with serving(cluster, Queue, recovery_window=window):
        await declare(cluster, Queue, "old")
        url = (await cluster.ready(Queue, "old"))["status"]["identifier"]
        for step in ("delete", "declare")[:: 1 if window else -1]:
            if step == "delete":
                await cluster.delete(Queue, "old")
                await cluster.gone(Queue, "old")
            else:
                await declare(cluster, Queue, "new", annotations=ADOPT, spec={"identifier": url})
                await cluster.reason(Queue, "new", "TransferNeeded")
        for record in await cluster.list(PendingDeletion):
            await cluster.patch(PendingDeletion, record["metadata"]["name"], {"spec": {"windowSeconds": 0}})
            await cluster.gone(PendingDeletion, record["metadata"]["name"])
    assert writes(aws) == ["Create Queue"]


async def test_a_secret_is_neither_overwritten_by_adoption_nor_lost_when_it_leaves_the_spec(
    cluster, aws, cloud
):
    function = kind_of("Lambda::Function")
    await cluster.create(Secret, "source", data={"value": base64.b64encode(b"declared").decode()})
    source, path = {"name": "source", "key": "value"}, "Environment.Variables.PASSWORD"
    cloud.put("AWS::SecretsManager::Secret", {"Name": "db", "SecretString": "rotated"})
    async with serving(cluster, StoredSecret, function):
        spec = {"secretProperties": {"SecretString": source}}
        await declare(cluster, StoredSecret, "db", annotations=ADOPT, spec=spec, Name="db")
        await cluster.ready(StoredSecret, "db")
        await another_pass(cluster, aws, StoredSecret, "db")
        assert "declared" not in str([call.params for call in aws.writes()])

        code = {"Code": {"ZipFile": "pass"}, "Role": "arn:aws:iam::111122223333:role/f", "FunctionName": "f"}
        await declare(cluster, function, "f", spec={"secretProperties": {path: source}}, **code)
        await cluster.ready(function, "f")
        edited = {"secretProperties": None, "properties": {"Environment": {"Variables": {"MODE": "2"}}}}
        await cluster.patch(function, "f", {"spec": edited})
        await cluster.ready(function, "f")
    assert cloud.get("AWS::Lambda::Function", "f")["Environment"]["Variables"] == {
        "MODE": "2",
        "PASSWORD": "declared",
    }


@pytest.mark.parametrize("stopped_by", ["SecretMissing", "Paused"])
async def test_a_referrer_is_noted_by_a_pass_that_ends_early(cluster, aws, cloud, stopped_by):
    await cluster.create(Secret, "source", data={"value": base64.b64encode(b"declared").decode()})
    spec = {"secretProperties": {"SecretString": {"name": "source", "key": "value"}}}
    async with serving(cluster, Queue, StoredSecret):
        await declare(cluster, StoredSecret, "db", spec=spec, Name="db")
        await cluster.ready(StoredSecret, "db")
        await cluster.delete(Secret, "source")
        await cluster.annotate(StoredSecret, "db", {"trueup.dev/paused": str(stopped_by == "Paused").lower()})
        await cluster.reason(StoredSecret, "db", stopped_by)
        await declare(
            cluster, Queue, "jobs", Tags=[{"Key": "uses", "Value": "$(Secret.secretsmanager/db.Ref)"}]
        )
        await cluster.until(StoredSecret, "db", lambda obj: obj["status"].get("referredFrom"))
    await cluster.annotate(StoredSecret, "db", {"trueup.dev/paused": None})
    async with serving(cluster, StoredSecret, recovery_window=0.0):
        await cluster.delete(StoredSecret, "db")
        await cluster.reason(StoredSecret, "db", "ReferrersUnseen")
    assert "Delete Secret" not in writes(aws)


async def test_a_deleted_object_reads_no_secret_of_a_tenant_who_names_its_resource(
    cluster, cloud, monkeypatch
):
    tenant, read, get = await cluster.new_namespace("shop"), set(), Client.get

    async def recording(self, kind, name, namespace=""):
        read.update([namespace] * (kind is Secret))
        return await get(self, kind, name, namespace)

    monkeypatch.setattr(Client, "get", recording)
    await cluster.create(Secret, "source", data={"value": base64.b64encode(b"declared").decode()})
    spec = {"secretProperties": {"Value": {"name": "source", "key": "value"}}}
    flags = {"namespaces": (cluster.namespace, tenant), "tenant_aws_types": ("AWS::SSM::Parameter",)}
    async with serving(cluster, Parameter, recovery_window=0.0, **flags):
        await declare(cluster, Parameter, "db", spec=spec, Name="db", Type="String")
        await cluster.ready(Parameter, "db")
        await declare(cluster, Parameter, "db", namespace=tenant, Name="db", Type="String", Value="theirs")
        await cluster.reason(Parameter, "db", "TransferNeeded", tenant)
        await cluster.delete(Parameter, "db")
        await cluster.gone(Parameter, "db")
    assert read == {cluster.namespace}


async def test_a_late_denial_stays_stalled_backs_off_and_recovers(cluster, aws, cloud):
    async with serving(cluster, Queue, poll_interval=0.02):
        await declare(cluster, Queue, "jobs", QueueName="jobs")
        await cluster.ready(Queue, "jobs")
        for _ in range(4):
            cloud.fail_next(QUEUE, "update", "AccessDenied", message="no sqs:SetQueueAttributes")
        await edit(cluster, Queue, "jobs", DelaySeconds=1)
        assert "no sqs:SetQueueAttributes" in await cluster.reason(Queue, "jobs", "AccessDenied")
        since = set()

        def is_done(obj):
            since.add(condition(obj, "Stalled").get("lastTransitionTime") if len(writes(aws)) < 6 else "")
            return condition(obj).get("status") == "True"

        await cluster.until(Queue, "jobs", is_done)
    assert len(since - {""}) == 1 and None not in since
    assert writes(aws) == ["Create Queue", *["Update Queue"] * 5]


@pytest.mark.parametrize(
    ("write", "code"),
    [
        ("create", "Throttling"),
        ("update", "ServiceInternalError"),
        ("adoption", "AccessDenied"),
        ("late tags", "AccessDenied"),
    ],
)
async def test_a_request_that_keeps_failing_late_never_looks_like_progress(
    cluster, aws, cloud, monkeypatch, write, code
):
    kind, name = (kind_of("Cases::Domain"), "Name") if write == "late tags" else (Queue, "QueueName")
    aws.read_lag, aws.transition_time = 0, 0.1
    if write == "adoption":
        cloud.put(QUEUE, {"QueueName": "jobs"})
    for _ in range(4):
        cloud.fail_next(type_of(kind), "create" if write == "create" else "update", code)
    async with serving(cluster, kind, poll_interval=0.02, settle_time=0.1):
        await declare(
            cluster, kind, "jobs", annotations=ADOPT if write == "adoption" else {}, **{name: "jobs"}
        )
        if write == "update":
            await cluster.ready(Queue, "jobs")
            await edit(cluster, Queue, "jobs", DelaySeconds=1)
        failed = await cluster.until(kind, "jobs", lambda obj: obj.get("status", {}).get("failure"))
        saved = record_reasons(monkeypatch)
        await cluster.until(kind, "jobs", lambda obj: obj["status"].get("failure", {}).get("count") == 4)
        assert set(saved) <= {condition(failed)["reason"]}
        assert "failure" not in (await cluster.ready(kind, "jobs"))["status"]


async def test_a_denied_search_creates_nothing(cluster, aws, cloud):
    aws.inject("cloudcontrol", "ListResources", "AccessDeniedException")
    async with serving(cluster, Topic):
        await declare(cluster, Topic, "news")
        await cluster.reason(Topic, "news", "AccessDenied")
    assert writes(aws) == []


async def test_a_resource_without_tags_is_not_deleted_on_its_name_alone(cluster, aws, cloud):
    name = "AWS::SQS::QueueInlinePolicy"
    async with serving(cluster, InlinePolicy):
        await declare(cluster, InlinePolicy, "one", Queue="q", PolicyDocument=TRUST)
        await cluster.ready(InlinePolicy, "one")
    cloud.put(name, {"Queue": "q", "PolicyDocument": {"Statement": []}})
    await cluster.delete(InlinePolicy, "one")
    async with serving(cluster, InlinePolicy):
        await cluster.reason(InlinePolicy, "one", "OwnershipUnproven")
        assert cloud.identifiers(name) == ["q"]
        await approve_hold(cluster, InlinePolicy, "one")
        await cluster.gone(InlinePolicy, "one")
    assert cloud.identifiers(name) == []


@pytest.mark.parametrize("is_retained", [False, True])
async def test_a_resource_without_tags_changes_hands_only_through_a_hold(cluster, aws, cloud, is_retained):
    async with serving(cluster, InlinePolicy):
        for name in ("first", "second"):
            await declare(cluster, InlinePolicy, name, Queue="q", PolicyDocument=TRUST)
            await cluster.ready(InlinePolicy, "first")
        await cluster.reason(InlinePolicy, "second", "TransferNeeded")
        await approve_hold(cluster, InlinePolicy, "second")
        await cluster.ready(InlinePolicy, "second")
        await cluster.reason(InlinePolicy, "first", "NotOwned")
        if is_retained:
            await cluster.annotate(InlinePolicy, "second", RETAIN)
            await cluster.delete(InlinePolicy, "second")
            await cluster.gone(InlinePolicy, "second")
        await cluster.delete(InlinePolicy, "first")
        await cluster.gone(InlinePolicy, "first")
    assert writes(aws) == ["Create QueueInlinePolicy"]


async def test_adoption_writes_only_tags_and_needs_asking(cluster, aws, cloud):
    cloud.put(ROLE, {"RoleName": "ci", "AssumeRolePolicyDocument": TRUST, "Description": "theirs"})
    async with serving(cluster, Role):
        await declare(cluster, Role, "ci", RoleName="ci", AssumeRolePolicyDocument=json.dumps(TRUST))
        await cluster.reason(Role, "ci", "NotOwned")
        await cluster.annotate(Role, "ci", ADOPT)
        await cluster.ready(Role, "ci")
    (call,) = aws.writes()
    assert [step["path"] for step in json.loads(call.params["PatchDocument"])] == ["/Tags"]


async def test_a_secret_reaches_only_aws(cluster, aws, cloud, capfd):
    def holding(text):
        return {"data": {"value": base64.b64encode(text.encode()).decode()}}

    source = {"name": "source", "key": "value"}
    await cluster.create(Secret, "source", **holding("first-s3cret"))
    cloud.fail_next("AWS::SSM::Parameter", "create", "InvalidRequest", message="first-s3cret is weak")
    async with serving(cluster, StoredSecret, Parameter):
        await declare(
            cluster, StoredSecret, "db", spec={"secretProperties": {"SecretString": source}}, Name="db"
        )
        await declare(
            cluster, Parameter, "db", spec={"secretProperties": {"Value": source}}, Name="db", Type="String"
        )
        arn = (await cluster.ready(StoredSecret, "db"))["status"]["identifier"]
        await cluster.ready(Parameter, "db")
        await edit(cluster, StoredSecret, "db", Description="new")
        await cluster.ready(StoredSecret, "db")
        assert cloud.hidden("AWS::SecretsManager::Secret", arn) == {"SecretString": "first-s3cret"}

        await cluster.patch(Secret, "source", holding("second-s3cret"))
        await cluster.annotate(Parameter, "db", {"poke": "1"})
        await eventually(lambda: cloud.get("AWS::SSM::Parameter", "db")["Value"] == "second-s3cret")
        await cluster.ready(Parameter, "db")
        await another_pass(cluster, aws, Parameter, "db")
        await eventually(lambda: cluster.events("Invalid"))
    assert writes(aws).count("Update Parameter") == 1
    seen = [await cluster.list(StoredSecret), await cluster.list(Parameter), await cluster.events()]
    assert "(hidden) is weak" in json.dumps(seen) and "s3cret" not in json.dumps([seen, capfd.readouterr()])


async def test_an_unnamed_queue_is_taken_back_from_its_recovery_window(cluster, aws, cloud):
    async with serving(cluster, Queue, recovery_window=3600.0):
        await declare(cluster, Queue, "jobs")
        first = (await cluster.ready(Queue, "jobs"))["status"]["identifier"]
        await cluster.delete(Queue, "jobs")
        await cluster.gone(Queue, "jobs")
        await declare(cluster, Queue, "jobs")
        assert (await cluster.ready(Queue, "jobs"))["status"]["identifier"] == first
        assert await cluster.list(PendingDeletion) == [] and writes(aws) == ["Create Queue"]

        await cluster.delete(Queue, "jobs")
        await cluster.gone(Queue, "jobs")
        (record,) = await cluster.list(PendingDeletion)
        await cluster.patch(PendingDeletion, record["metadata"]["name"], {"spec": {"windowSeconds": 0}})
        await cluster.gone(PendingDeletion, record["metadata"]["name"])
    assert cloud.identifiers(QUEUE) == []


async def test_a_tenant_needs_a_flag_or_an_account(cluster, aws, cloud):
    await install_crds(cluster)
    shop = await cluster.new_namespace("shop")
    scope = {"namespaces": (cluster.namespace, shop)}
    async with serving(cluster, Queue, Role, tenant_aws_types=("AWS::SQS::*",), **scope):
        await declare(cluster, Queue, "jobs", namespace=shop)
        await declare(cluster, Role, "admin", namespace=shop, AssumeRolePolicyDocument=TRUST)
        await cluster.ready(Queue, "jobs", shop)
        assert "--tenant-aws-type AWS::IAM::Role" in await cluster.reason(
            Role, "admin", "UntrustedNamespace", shop
        )
    assert writes(aws) == ["Create Queue"]
    aws.iam.create_role(arn := "arn:aws:iam::111122223333:role/shop")
    spec = {"roleARN": arn, "namespaces": [shop], "allowedKinds": ["Bucket"], "allowedTypes": [ROLE]}
    await cluster.create(Account, shop, spec)
    try:
        async with serving(cluster, Queue, Role, accounts=True, **scope):
            await cluster.ready(Role, "admin", shop)
            await cluster.reason(Queue, "jobs", "KindNotAllowed", shop)
    finally:
        await cluster.delete(Account, shop)


async def test_a_hand_written_kinds_resource_is_refused_to_its_twin(cluster, aws, cloud):
    async with serving(cluster, TwinBucket, controllers=["bucket"]):
        await cluster.create(Bucket, "logs", {"name": "logs"})
        await cluster.ready(Bucket, "logs")
        before = writes(aws)
        await declare(cluster, TwinBucket, "logs", annotations=ADOPT, BucketName="logs")
        assert "two kinds" in await cluster.reason(TwinBucket, "logs", "NotOwned")
        await cluster.delete(TwinBucket, "logs")
        await cluster.gone(TwinBucket, "logs")
    assert writes(aws) == before


async def test_it_works_while_describe_type_is_down_and_asks_seldom(cluster, aws, cloud, monkeypatch):
    monkeypatch.setattr("trueup.aws.cloudcontrol.schema.catalog._ask_at", {})
    monkeypatch.setattr("trueup.aws.cloudcontrol.schema.catalog._described", {})
    aws.inject("cloudformation", "DescribeType", "ServiceUnavailable")
    async with serving(cluster, Topic):
        await declare(cluster, Topic, "news")
        await cluster.ready(Topic, "news")
    assert count_calls(aws, "DescribeType") == 1


async def test_status_says_that_a_type_is_no_longer_served(cluster, aws, cloud):
    async def unserved():
        overview = await gather_overview(Client(cluster.transport), cluster.namespace, "")
        return overview.verdict != "healthy" and [
            g.what for g in overview.gaps if "their controller" in g.cause
        ]

    async with serving(cluster, Topic):
        await declare(cluster, Topic, "news")
        await cluster.ready(Topic, "news")
        assert not await unserved()
    async with serving(cluster, Queue):
        assert await eventually(unserved) == ["topics.sns.aws.trueup.dev"]


async def test_nothing_is_said_to_be_left_behind_while_the_object_stays(cluster, aws, cloud):
    aws.read_lag = aws.transition_time = 0
    aws.inject("cloudcontrol", "CreateResource", "NetworkFailureException", after=True)
    aws.inject("cloudcontrol", "GetResource", "AccessDeniedException")
    time = StoppedClock()
    async with serving(cluster, Topic, clock=time.clock):
        await declare(cluster, Topic, "one")
        await cluster.reason(Topic, "one", "AwsUnavailable")
        await cluster.delete(Topic, "one")
        await further_passes(aws, "ListResourceRequests", 3)
        aws.clear_faults()
        time.advance(60)
        await cluster.gone(Topic, "one")
    assert not cloud.identifiers("AWS::SNS::Topic") and not await cluster.events("MayBeLeftBehind")
