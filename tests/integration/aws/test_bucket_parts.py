"""A Bucket's parts are written one by one, with the kind driven directly."""

import json

import pytest
from support.aws_operator import sdk_call, written
from support.buckets import (
    ARCHIVE,
    CONTEXT,
    NAME,
    OPTIONAL,
    OWNER,
    apply,
    caller,
    kind_for,
    plan_for,
    stored,
    tagging,
)

from trueup.aws.client.errors import AwsError
from trueup.aws.s3.kind import Buckets
from trueup.aws.s3.spec import Bucket
from trueup.kube.model.objects import to_plain
from trueup.kube.schema.openapi import model_schema
from trueup.kube.schema.validation import violations

VERSIONED = {"versioning": {"status": "Enabled"}}
EXPIRING = {"lifecycle": {"rules": [{"status": "Enabled", "filter": {}, "expiration": {"days": 2}}]}}


def denying(**statement):
    denial = {"Effect": "Deny", "Principal": "*", "Action": "s3:*", "Resource": f"arn:aws:s3:::{NAME}"}
    return json.dumps({"Statement": [denial | statement]})


TLS_ONLY = denying(Condition={"Bool": {"aws:SecureTransport": "false"}})


@pytest.fixture
async def s3(aws):
    aws.read_lag = 0
    aws.service("s3").buckets.add(ARCHIVE, versioning="Enabled")
    async with caller() as aws_caller:
        yield aws_caller


async def test_every_part_converges_is_exported_as_written_and_outlives_its_lines(aws, s3):
    spec = OPTIONAL | VERSIONED | EXPIRING
    assert (await apply(s3, spec)).changes == ()
    called = {call.operation for call in aws.calls if call.service == "s3"}
    assert called <= set(Buckets.permissions.operations["s3"])

    kind = kind_for(s3, {})
    exported = to_plain((await kind.export(await kind.observe())).spec)
    located = {"name": NAME, "createBucketConfiguration": {"locationConstraint": "us-east-1"}}
    assert json.loads(json.dumps(exported).replace('"Suffix"', '"suffix"')) == spec | located
    assert not list(violations(exported, model_schema(Bucket)["properties"]["spec"]))

    before = stored(aws)
    assert (await apply(s3, {})).changes == ()
    assert stored(aws) == before


async def test_a_plain_bucket_needs_no_other_read_and_exports_no_default(aws, s3):
    await apply(s3, {"cors": {}, "metrics": [], "website": {"indexDocument": {"suffix": ""}}})
    aws.calls.clear()
    kind = kind_for(s3, {"cors": {}, "metrics": []})
    await kind.observe()
    assert len(aws.calls) == 9
    aws.inject("s3", "GetBucketWebsite", "AccessDenied")
    spec, left_out = await kind.export(await kind.observe())
    assert to_plain(spec).keys() == {"name", "createBucketConfiguration"}
    assert ["s3:GetBucketWebsite" in note for note in left_out] == [True]


async def test_removal_is_asked_for_and_spares_what_others_added(aws, s3):
    made = (await apply(s3, OPTIONAL)).members
    await sdk_call(
        "s3", "PutBucketMetricsConfiguration", Bucket=NAME, Id="x", MetricsConfiguration={"Id": "x"}
    )
    removals = {
        "cors": {"corsRules": []},
        "logging": {"loggingEnabled": {}},
        "notification": {"topicConfigurations": []},
        "objectLockConfiguration": {"rule": {}},
        "replication": {"role": "another", "rules": []},
        "website": {"indexDocument": {}},
        "metrics": [{"id": "all"}],
    }
    assert (await apply(s3, removals, made)).changes == ()
    left = stored(aws).configurations
    assert not {name for name, _ in left} & {"BucketCors", "BucketReplication", "BucketWebsite"}
    assert {id for name, id in left if name == "BucketMetricsConfiguration"} == {"all", "x"}
    assert left["BucketLogging", ""] == {}
    assert left["ObjectLockConfiguration", ""] == {"ObjectLockEnabled": "Enabled"}
    notified = left["BucketNotificationConfiguration", ""]
    assert notified.keys() == {"QueueConfigurations", "LambdaFunctionConfigurations"}

    kind = kind_for(s3, {})
    kind.obj.status.members = {"inventory": ["daily"]}
    (change,) = (await plan_for(kind, kind.obj.status.members)).changes
    assert (change.path, change.desired) == ("inventory[daily]", None)


async def test_what_the_spec_cannot_say_survives_a_write(aws, s3):
    await apply(s3, {"inventory": OPTIONAL["inventory"]})
    bucket, partitioned = stored(aws), {"TargetObjectKeyFormat": {"PartitionedPrefix": {}}}
    reports = ("BucketInventoryConfiguration", "daily")
    bucket.configurations[reports]["Destination"]["S3BucketDestination"]["Encryption"] = {"SSES3": {}}
    bucket.configurations |= {
        ("BucketNotificationConfiguration", ""): {"EventBridgeConfiguration": {}},
        ("BucketLogging", ""): {"LoggingEnabled": {"TargetBucket": NAME, "TargetPrefix": ""} | partitioned},
    }
    aws.service("s3").buckets.store.seed(NAME, bucket)
    plain = {"s3BucketDestination": {"bucket": f"arn:aws:s3:::{ARCHIVE}", "format": "ORC"}}
    spec = {name: OPTIONAL[name] for name in ("notification", "logging")}
    assert (
        await apply(s3, spec | {"inventory": [OPTIONAL["inventory"][0] | {"destination": plain}]})
    ).changes == ()
    after = stored(aws).configurations
    assert "EventBridgeConfiguration" in after["BucketNotificationConfiguration", ""]
    assert after["BucketLogging", ""]["LoggingEnabled"].items() >= partitioned.items()
    assert after[reports]["Destination"]["S3BucketDestination"]["Encryption"] == {"SSES3": {}}


async def test_a_list_is_read_to_its_last_page(aws, s3):
    many = {("BucketMetricsConfiguration", f"m{n:03}"): {"Id": f"m{n:03}"} for n in range(101)}
    aws.service("s3").buckets.add(NAME, configurations=many)
    assert (await plan_for(kind_for(s3, {"metrics": [{"id": "m100"}]}))).changes == ()


async def test_each_refused_part_is_reported_and_stops_only_what_needs_it(aws, s3):
    aws.inject("s3", "PutBucketVersioning", "AccessDenied")
    spec = {"logging": {"loggingEnabled": {"targetBucket": "missing"}}, "cors": OPTIONAL["cors"]}
    with pytest.raises(
        AwsError, match=r"^versioning: .*denied.* logging: .*InvalidTarget.*lifecycle waits for"
    ):
        await apply(s3, spec | VERSIONED | EXPIRING | {"policy": TLS_ONLY})
    assert written(aws)[1:] == ["PutBucketPolicy", "PutBucketVersioning", "PutBucketLogging", "PutBucketCors"]
    reason, message = CONTEXT.event.call_args.args
    assert reason == "Updated" and "cors.corsRules" in message and "versioning" not in message


async def test_a_policy_that_may_deny_other_writes_comes_last_and_replication_ends_first(aws, s3):
    await apply(s3, VERSIONED | {"replication": OPTIONAL["replication"]})
    aws.calls.clear()
    await apply(
        s3, {"policy": denying(), "versioning": {"status": "Suspended"}, "replication": {"rules": []}}
    )
    assert written(aws) == ["DeleteBucketReplication", "PutBucketVersioning", "PutBucketPolicy"]


async def test_tags_are_written_on_a_bucket_with_abac_in_another_region(aws, s3):
    aws.service("s3").buckets.add(
        NAME, abac="Enabled", location="eu-west-1", tags={"old": "1", "theirs": "2"}
    )
    kind = kind_for(s3, {})
    await kind.mark_owner(await kind.observe(), OWNER, None)
    assert (await apply(s3, {"tagging": tagging(team="web")}, {"tagging.tagSet": ["old"]})).changes == ()
    assert stored(aws).tags == OWNER.tags | {"team": "web", "theirs": "2"}
    await kind.retag((await kind.observe()).details, dict.fromkeys(OWNER.tags))
    assert stored(aws).tags == {"team": "web", "theirs": "2"}


async def test_refused_tags_are_not_sent_another_way_without_abac(aws, s3):
    await apply(s3, {})
    aws.inject("s3", "PutBucketTagging", "AccessDenied")
    with pytest.raises(AwsError, match="s3:PutBucketTagging"):
        await apply(s3, {"tagging": tagging(team="web")})
    assert aws.writes("s3control") == []


@pytest.mark.parametrize("code", ["ExpiredToken", "InvalidAccessKeyId"])
async def test_a_bare_refusal_of_head_is_traced_to_the_credentials(aws, s3, code):
    aws.inject("s3", "*", code)
    alarms = []
    with pytest.raises(AwsError, match=code) as caught:
        await kind_for(s3.with_alarm(lambda: alarms.append(1)), {}).observe()
    assert (caught.value.reason, alarms) == ("CredentialsInvalid", [1])


async def test_a_bucket_is_not_created_where_a_deleted_one_was(aws, s3):
    aws.transition_time = 0
    aws.service("s3").buckets.add(NAME, location="eu-west-1")
    kind = kind_for(s3, {})
    await kind.delete(await kind.observe(), None)
    assert (await apply(s3, {})).changes == ()
    assert stored(aws).region == "us-east-1"


async def test_a_bucket_in_the_accounts_own_namespace(aws, s3):
    spec = {"name": "logs-111122223333-us-east-1-an", "namespace": "account-regional"}
    assert (await apply(s3, spec | {"objectOwnership": "ObjectWriter"})).action == "none"
    assert stored(aws, spec["name"]).ownership == "ObjectWriter"
