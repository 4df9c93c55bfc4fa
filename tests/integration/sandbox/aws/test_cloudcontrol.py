"""The simulated Cloud Control has Cloud Control's traps."""

import json
import random

import pytest
from support.aws_errors import error_code, refusal
from support.cloud_lifecycle import live_through
from support.cloud_properties import CannotGenerateError, changed_properties, valid_properties
from support.databases import REQUEST

from trueup.aws.cloudcontrol.schema import offline

QUEUE, ROLE, SECRET = "AWS::SQS::Queue", "AWS::IAM::Role", "AWS::SecretsManager::Secret"
POD_IDENTITY = "AWS::EKS::PodIdentityAssociation"
URL = "https://sqs.us-east-1.amazonaws.com/111122223333/jobs"
TAGS = [{"Key": "a", "Value": "1"}, {"Key": "b", "Value": "2"}]
TRUST = {"Statement": [{"Effect": "Allow", "Action": ["sts:AssumeRole"], "Principal": {"AWS": ["4" * 12]}}]}
INVALID, HOUR = "ValidationException", 3600


class Api:
    def __init__(self, client):
        self.client = client

    async def outcome(self, reply):
        token = reply["ProgressEvent"]["RequestToken"]
        return (await self.client.get_resource_request_status(RequestToken=token))["ProgressEvent"]

    async def create(self, type_name, token=None, **properties):
        request = {"TypeName": type_name, "DesiredState": json.dumps(properties)}
        request |= {"ClientToken": token} if token else {}
        return await self.outcome(await self.client.create_resource(**request))

    async def update(self, type_name, identifier, op, path, value):
        patch = json.dumps([{"op": op, "path": path, "value": value}])
        request = {"TypeName": type_name, "Identifier": identifier, "PatchDocument": patch}
        return await self.outcome(await self.client.update_resource(**request))

    async def delete(self, type_name, identifier):
        return await self.outcome(
            await self.client.delete_resource(TypeName=type_name, Identifier=identifier)
        )

    async def read(self, type_name, identifier):
        reply = await self.client.get_resource(TypeName=type_name, Identifier=identifier)
        return json.loads(reply["ResourceDescription"]["Properties"])


@pytest.fixture
async def api(aws, connect):
    aws.transition_time = 0
    return Api(await connect(aws, "cloudcontrol"))


@pytest.fixture
def cloud(aws):
    return aws.service("cloudcontrol")


async def test_a_request_takes_time_and_keeps_its_resource_busy(api, cloud):
    cloud.request_time = 100
    started = await api.create(QUEUE, QueueName="jobs")
    assert started["OperationStatus"] == "IN_PROGRESS" and "Identifier" not in started
    assert started["RetryAfter"] > started["EventTime"]
    assert await error_code(api.read(QUEUE, URL)) == "ResourceNotFoundException"
    cloud.age(60)
    assert (await api.read(QUEUE, URL))["Arn"] == "arn:aws:sqs:us-east-1:111122223333:jobs"
    assert await error_code(api.delete(QUEUE, URL)) == "ConcurrentOperationException"
    cloud.age(60)
    done = await api.client.list_resource_requests(
        ResourceRequestStatusFilter={"OperationStatuses": ["SUCCESS"]}
    )
    assert [each["Identifier"] for each in done["ResourceRequestStatusSummaries"]] == [URL]
    cloud.age(7 * 24 * HOUR)
    assert await error_code(api.outcome({"ProgressEvent": started})) == "RequestTokenNotFoundException"


async def test_a_client_token_covers_a_lost_reply_for_36_hours(aws, api, cloud):
    aws.inject("cloudcontrol", "CreateResource", "NetworkFailureException", times=1, after=True)
    assert await error_code(api.create(QUEUE, "once")) == "NetworkFailureException"
    cloud.age(35 * HOUR)
    assert [(await api.create(QUEUE, "once"))["Identifier"]] == cloud.identifiers(QUEUE)
    assert await error_code(api.create(QUEUE, "once", DelaySeconds=1)) == "ClientTokenConflictException"
    cloud.age(HOUR)
    await api.create(QUEUE, "once")
    assert len(cloud.identifiers(QUEUE)) == 2
    assert {(call.service, call.operation) for call in aws.writes()} == {("cloudcontrol", "CreateResource")}


@pytest.mark.parametrize(
    ("type_name", "properties", "words"),
    [
        (QUEUE, {"Colour": "red"}, "extraneous key [Colour]"),
        (QUEUE, {"DelaySeconds": "5"}, "#/DelaySeconds: expected type"),
        (QUEUE, {"Arn": "arn"}, "readOnlyProperties"),
        (QUEUE, {"Tags": [{"Key": "a,b", "Value": ""}]}, "[pattern]"),
        (QUEUE, {"QueueName": "q" * 262144}, "at most 262144"),
        (ROLE, {}, "required key [AssumeRolePolicyDocument]"),
    ],
)
async def test_properties_must_fit_the_schema(api, type_name, properties, words):
    code, _, message = await refusal(api.create(type_name, **properties))
    assert code == INVALID and words in message


async def test_a_taken_name_fails_late_in_any_region_if_it_is_global(aws, connect, api):
    role = {"RoleName": "ci", "AssumeRolePolicyDocument": TRUST}
    await api.create(ROLE, **role)
    await api.create(QUEUE, QueueName="jobs")
    assert (await api.create(QUEUE, QueueName="jobs"))["ErrorCode"] == "AlreadyExists"
    elsewhere = Api(await connect(aws, "cloudcontrol", "eu-west-1"))
    assert (await elsewhere.create(QUEUE, QueueName="jobs"))["OperationStatus"] == "SUCCESS"
    failed = await elsewhere.create(ROLE, **role)
    assert (failed["ErrorCode"], failed["Identifier"]) == ("AlreadyExists", "ci")


async def test_what_is_read_is_spelled_otherwise(api):
    name = (await api.create(ROLE, AssumeRolePolicyDocument=json.dumps(TRUST), Tags=TAGS))["Identifier"]
    role = await api.read(ROLE, name)
    assert (role["Path"], role["MaxSessionDuration"], role["Tags"]) == ("/", 3600, TAGS[::-1])
    assert role["AssumeRolePolicyDocument"]["Statement"] == [
        {"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"AWS": f"arn:aws:iam::{'4' * 12}:root"}}
    ]
    group = {"DBSubnetGroupName": "Main", "DBSubnetGroupDescription": "d", "SubnetIds": ["a", "b"]}
    assert (await api.create("AWS::RDS::DBSubnetGroup", **group))["Identifier"] == "main"


async def test_a_patch_applies_to_what_a_read_gives(api, cloud):
    await api.create(QUEUE, QueueName="jobs", Tags=TAGS)
    await api.update(QUEUE, URL, "replace", "/Tags/0/Value", "new")
    assert {"Key": "b", "Value": "new"} in cloud.get(QUEUE, URL)["Tags"]
    assert await error_code(api.update(QUEUE, URL, "add", "/QueueName", "jobs")) == "NotUpdatableException"
    for step in (
        ("add", "/Arn", "a"),
        ("replace", "/RedrivePolicy", {}),
        ("add", "/DelaySeconds", -1),
        (1, "/a", 1),
    ):
        assert await error_code(api.update(QUEUE, URL, *step)) == INVALID
    immutable = api.update("AWS::Lambda::Permission", "f|id", "add", "/Action", "a")
    assert await error_code(immutable) == "UnsupportedActionException"


async def test_a_write_only_value_is_hidden_and_must_be_added_again(api, cloud):
    arn = (await api.create(SECRET, SecretString="one"))["Identifier"]
    assert "SecretString" not in await api.read(SECRET, arn)
    assert await error_code(api.update(SECRET, arn, "replace", "/SecretString", "two")) == INVALID
    await api.update(SECRET, arn, "add", "/SecretString", "two")
    assert cloud.hidden(SECRET, arn) == {"SecretString": "two"}
    await api.update(SECRET, arn, "add", "/Description", "d")
    assert cloud.hidden(SECRET, arn) == {}


async def test_some_types_take_tags_only_after_creation(api):
    hook = "AWS::Amplify::Webhook"
    properties = valid_properties(offline.schema_of(hook, "us-east-1"), 0) | {"Tags": TAGS[:1]}
    identifier = (await api.create(hook, **properties))["Identifier"]
    assert "Tags" not in await api.read(hook, identifier)
    await api.update(hook, identifier, "add", "/Tags", TAGS[:1])
    assert (await api.read(hook, identifier))["Tags"] == TAGS[:1]


async def test_a_compound_identifier_is_text_or_json(api):
    key = {"PolicyName": "read", "RoleName": "ci"}
    assert (await api.create("AWS::IAM::RolePolicy", **key))["Identifier"] == "read|ci"
    assert await api.read("AWS::IAM::RolePolicy", json.dumps(key)) == key
    assert await error_code(api.read("AWS::IAM::RolePolicy", "read")) == INVALID


async def test_a_listing_is_paged_needs_its_parent_and_has_no_tags(api, cloud):
    for number in range(26):
        cloud.put(POD_IDENTITY, {"ClusterName": "demo" if number else "other", "Tags": TAGS})
    assert await error_code(api.client.list_resources(TypeName=POD_IDENTITY)) == "InvalidRequestException"
    pages = api.client.get_paginator("list_resources").paginate(
        TypeName=POD_IDENTITY, ResourceModel='{"ClusterName": "demo"}'
    )
    found = [page["ResourceDescriptions"] async for page in pages]
    assert list(map(len, found)) == [20, 5] and "Tags" not in found[0][0]["Properties"]


@pytest.mark.parametrize(("applied", "identified"), [(False, False), (True, False), (True, True)])
async def test_a_failed_create_can_leave_a_resource(api, cloud, applied, identified):
    cloud.fail_next(QUEUE, "create", "NotStabilized", applied=applied, identified=identified)
    failed = await api.create(QUEUE, QueueName="jobs")
    assert (failed["OperationStatus"], failed["ErrorCode"]) == ("FAILED", "NotStabilized")
    assert ("Identifier" in failed, bool(cloud.identifiers(QUEUE))) == (identified, applied)


async def test_changes_behind_the_back_show(api, cloud):
    cloud.edit(QUEUE, cloud.put(QUEUE, {"QueueName": "jobs"}), DelaySeconds=7)
    assert (await api.read(QUEUE, URL))["DelaySeconds"] == 7
    cloud.remove(QUEUE, URL)
    assert (await api.delete(QUEUE, URL))["ErrorCode"] == "NotFound"


async def test_a_handlers_missing_right_fails_late(aws, api, cloud):
    def allow(*actions):
        statement = {"Effect": "Allow", "Action": list(actions), "Resource": "*"}
        aws.iam.attach_policy("sandbox", {"Statement": [statement]})

    allow("sqs:*")
    assert await error_code(api.create(QUEUE)) == "AccessDeniedException"
    allow("cloudformation:*")
    assert (await api.create(QUEUE))["ErrorCode"] == "AccessDenied" and not cloud.identifiers(QUEUE)
    assert await error_code(api.read(QUEUE, URL)) == "AccessDeniedException"
    allow("cloudformation:*", "sqs:*")
    assert (await api.create(QUEUE))["OperationStatus"] == "SUCCESS"


async def test_buckets_and_databases_of_the_other_services_can_be_read(aws, connect, api):
    s3, rds = await connect(aws, "s3"), await connect(aws, "rds")
    await s3.create_bucket(Bucket="logs", CreateBucketConfiguration={"Tags": TAGS[:1]})
    await rds.create_db_instance(**REQUEST | {"DBInstanceIdentifier": "orders", "Tags": TAGS[:1]})
    assert (await api.read("AWS::S3::Bucket", "logs"))["Tags"] == TAGS[:1]
    assert (await api.read("AWS::RDS::DBInstance", "Orders"))["Tags"] == TAGS[:1]
    assert (await api.create("AWS::S3::Bucket", BucketName="logs"))["ErrorCode"] == "AlreadyExists"
    assert await error_code(api.delete("AWS::S3::Bucket", "logs")) == "NotSimulated"


async def test_the_registry_gives_schemas(aws, connect):
    registry = await connect(aws, "cloudformation")
    described = await registry.describe_type(Type="RESOURCE", TypeName=QUEUE)
    assert json.loads(described["Schema"]) == offline.schema_of(QUEUE, "us-east-1")
    unknown = registry.describe_type(Type="RESOURCE", TypeName="AWS::No::Such")
    assert await error_code(unknown) == "TypeNotFoundException"
    assert (await registry.list_types())["TypeSummaries"] == []
    pages = registry.get_paginator("list_types").paginate(Visibility="PUBLIC")
    listed = [each["TypeName"] async for page in pages for each in page["TypeSummaries"]]
    assert listed == offline.type_names("us-east-1")


async def test_a_sample_of_types_lives_from_create_to_delete(cloud):
    for name in random.Random(0).sample(offline.type_names("us-east-1"), 40):
        if offline.schema_of(name, "us-east-1").get("handlers", {}).keys() >= {"create", "read", "delete"}:
            live_through(cloud, name, seed=0)


def test_generated_properties_follow_their_seed_or_say_why_there_are_none():
    schema = offline.schema_of(ROLE, "us-east-1")
    properties = valid_properties(schema, 1)
    assert valid_properties(schema, 1) == properties != valid_properties(schema, 2)
    changed = changed_properties(schema, properties, 1)
    assert len([name for name in changed if changed[name] != properties.get(name)]) == 1
    schema["properties"]["AssumeRolePolicyDocument"] = {"type": "string", "pattern": "^a$", "minLength": 2}
    with pytest.raises(CannotGenerateError, match="Role /AssumeRolePolicyDocument: no text"):
        valid_properties(schema, 1)
