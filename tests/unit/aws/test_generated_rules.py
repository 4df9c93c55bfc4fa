"""How a generated kind compares, patches and reads references, from tables."""

import json
from types import SimpleNamespace

import msgspec
import pytest
from support.generated import TRUST, Queue

from trueup import Metadata
from trueup.aws.cloudcontrol.api import Found, Progress
from trueup.aws.cloudcontrol.compare import Comparison, json_patch
from trueup.aws.cloudcontrol.finder import Search
from trueup.aws.cloudcontrol.generate import generated_kinds
from trueup.aws.cloudcontrol.hidden import Hidden
from trueup.aws.cloudcontrol.requests import Requests
from trueup.aws.cloudcontrol.rules import doubt_after_search, invalid_properties
from trueup.aws.cloudcontrol.schema import attributes, catalog, offline, quirks
from trueup.aws.cloudcontrol.schema.tags import tags_of
from trueup.aws.cloudcontrol.spec import GeneratedSpec, Request, SecretKey
from trueup.aws.registry import KINDS
from trueup.aws.s3.spec import Bucket
from trueup.ext import GuardSettings
from trueup.guards.loop_breaker import FieldHistory, History
from trueup.kube.model.objects import Key
from trueup.kube.schema.crd import crd
from trueup.managed.references.resolution import kinds_named
from trueup.managed.references.syntax import Reference, escape, filled_in, parse, texts_in

STORED = {
    "Statement": [
        {"Effect": "Allow", "Action": "sts:assumerole", "Principal": {"AWS": f"arn:aws:iam::{'4' * 12}:root"}}
    ]
}
WIDER = {"Statement": [STORED["Statement"][0] | {"Action": "*"}]}
KEY = "arn:aws:kms:us-east-1:111122223333:key/abc"
RULE = {"Id": "a", "Status": "Enabled", "ExpirationInDays": 1}


def sse(key):
    return {"SSESpecification": {"KMSMasterKeyId": key}}


def rules(*items):
    return {"LifecycleConfiguration": {"Rules": list(items)}}


def compare(type_name, wanted, seen, **options):
    of = catalog.known_type(f"AWS::{type_name}")
    comparison = Comparison(of, tags_of(of), **options)
    target = comparison.target(wanted, seen)
    return [
        change.path.removeprefix("properties.") + "!" * change.fixed for change in comparison.changes
    ], target


# Each loosened comparison, with a real change beside it. `!` marks a replacement.
@pytest.mark.parametrize(
    ("type_name", "wanted", "same", "other", "changes"),
    [
        (
            "SQS::Queue",
            {"DelaySeconds": 5},
            {"DelaySeconds": "5", "VisibilityTimeout": 9},
            {},
            ["DelaySeconds"],
        ),
        ("SQS::Queue", {"FifoQueue": False}, {}, {"FifoQueue": True}, ["FifoQueue!"]),
        ("IAM::Role", {"Path": "/"}, {}, {"Path": "/a/"}, ["Path!"]),
        (
            "SQS::Queue",
            {"RedrivePolicy": {"maxReceiveCount": 3}},
            {"RedrivePolicy": '{"maxReceiveCount": "3", "other": 1}'},
            {"RedrivePolicy": {"maxReceiveCount": 4}},
            ["RedrivePolicy.maxReceiveCount"],
        ),
        (
            "SNS::Subscription",
            {"FilterPolicy": {"a": [1]}},
            {"FilterPolicy": '{"a": [1]}'},
            {"FilterPolicy": {"a": [1], "b": [2]}},
            ["FilterPolicy"],
        ),
        *(
            ("IAM::Role", {name: policy}, {name: STORED}, {name: WIDER}, [name])
            for name in ["AssumeRolePolicyDocument"]
            for policy in (TRUST, json.dumps(TRUST))
        ),
        (
            "IAM::Role",
            {"ManagedPolicyArns": ["a", "b"]},
            {"ManagedPolicyArns": ["b", "a"]},
            {"ManagedPolicyArns": ["a", "b", "admin"]},
            ["ManagedPolicyArns[admin]"],
        ),
        (
            "RDS::DBSubnetGroup",
            {"DBSubnetGroupName": "Main", "SubnetIds": ["a", "b"]},
            {"DBSubnetGroupName": "main", "SubnetIds": ["b", "a"]},
            {"DBSubnetGroupName": "other", "SubnetIds": ["a", "c"]},
            ["DBSubnetGroupName!", "SubnetIds"],
        ),
        ("DynamoDB::Table", sse("abc"), sse(KEY), sse(KEY + "d"), ["SSESpecification.KMSMasterKeyId"]),
        (
            "DynamoDB::Table",
            sse("a.c"),
            sse(KEY.replace("abc", "a.c")),
            sse(KEY),
            ["SSESpecification.KMSMasterKeyId"],
        ),
        (
            "S3::Bucket",
            rules(RULE, RULE | {"Id": "b"}),
            rules(RULE | {"Prefix": "x"}, RULE | {"Id": "b"}),
            rules(RULE | {"Id": "b"}, RULE),
            ["LifecycleConfiguration.Rules"],
        ),
        (
            "SNS::Subscription",
            {"FilterPolicy": {"price": [100]}},
            {"FilterPolicy": '{"price": [100]}'},
            {"FilterPolicy": {"price": ["100"]}},
            ["FilterPolicy"],
        ),
        ("Lambda::Permission", {"Principal": "a"}, {"Principal": "a"}, {"Principal": "b"}, ["Principal!"]),
    ],
)
def test_meanings_are_compared(type_name, wanted, same, other, changes):
    assert compare(type_name, wanted, same)[0] == []
    assert compare(type_name, wanted, other)[0] == changes


def test_a_false_that_aws_leaves_out_is_sent_once():
    wanted = {"FifoQueue": False, "SqsManagedSseEnabled": False}
    assert compare("SQS::Queue", wanted, {}, unsent=list(wanted))[0] == ["SqsManagedSseEnabled"]
    assert compare("SQS::Queue", wanted, {})[0] == []


def test_only_the_grants_that_trueup_made_go_with_their_list():
    made = {"properties.ManagedPolicyArns": ["ours"]}
    changes, target = compare("IAM::Role", {}, {"ManagedPolicyArns": ["ours", "theirs"]}, made=made)
    assert (changes, target) == (["ManagedPolicyArns[ours]"], {"ManagedPolicyArns": ["theirs"]})


def test_a_patch_sends_a_list_whole_and_keeps_what_its_items_leave_unset():
    seen = rules(RULE | {"Id": "b", "Prefix": "b/"}, RULE | {"Prefix": "a/"})
    _, target = compare("S3::Bucket", rules(RULE | {"ExpirationInDays": 2}), seen)
    (step,) = json_patch(catalog.known_type("AWS::S3::Bucket"), seen, target)
    kept = RULE | {"ExpirationInDays": 2, "Prefix": "a/"}
    assert step == {"op": "add", "path": "/LifecycleConfiguration/Rules", "value": [kept]}


def test_an_item_loses_the_key_that_its_new_one_excludes():
    target = {"Id": "a", "Arn": "arn"}
    wanted, seen = target | {"InputPath": "$"}, target | {"Input": "{}", "RoleArn": "role"}
    _, after = compare("Events::Rule", {"Targets": [wanted]}, {"Targets": [seen]})
    assert after == {"Targets": [wanted | {"RoleArn": "role"}]}


@pytest.mark.parametrize(
    ("type_name", "name"),
    [("ApiGateway::ApiKey", "Value"), ("Amplify::Webhook", "WebhookUrl"), ("AppSync::ApiKey", "ApiKey")],
)
def test_a_credential_is_exported_only_to_a_secret(type_name, name):
    of = catalog.known_type(f"AWS::{type_name}")
    assert attributes.values(of, {name: "s3cret"}) == {}
    assert attributes.values(of, {name: "s3cret"}, with_secrets=True) == {name: "s3cret"}


@pytest.mark.parametrize("path", ["Tier", "Type"])
def test_a_secrets_value_that_does_not_fit_is_not_quoted(path):
    properties = {"Type": "String", "Value": "x", path: "s3cret"}
    (problem,) = invalid_properties(catalog.known_type("AWS::SSM::Parameter"), properties, [path])
    assert problem == f"properties.{path}: the Secret's value does not fit this property"


def test_a_secret_cannot_lie_in_a_list():
    spec = GeneratedSpec(secret_properties={"ContainerDefinitions.Image": SecretKey(name="a", key="b")})
    (problem,) = Hidden(catalog.known_type("AWS::ECS::TaskDefinition"), spec, None, {}).problems()
    assert "ContainerDefinitions.Image" in problem


@pytest.mark.parametrize(
    ("doubt", "may_see", "said"),
    [(None, True, None), ("it failed", True, "theirs may be"), ("it failed", False, "a resource of this")],
)
def test_an_untagged_lookalike_counts_after_a_failed_create(doubt, may_see, said):
    tags, search = tags_of(catalog.known_type("AWS::SNS::Topic")), Search(None, (Found("theirs", {}),))
    found = doubt_after_search(tags, search, (), doubt, may_see=may_see)
    assert found.startswith(said) if said else found is None


def test_the_rows_of_data_fit_the_schemas():
    assert offline.stateful_types() <= quirks.STATEFUL
    named = {name: row.properties for name, row in quirks.NAMES.items()}
    for table in (
        named,
        quirks.GRANTS,
        quirks.DOCUMENTS,
        quirks.MAY_BE_SECRET,
        quirks.SECRET,
        quirks.EXCLUSIVE,
    ):
        for name, properties in table.items():
            assert set(properties) <= catalog.known_type(name).root["properties"].keys(), name


def test_the_largest_crds_fit_kubectls_annotation():
    for kind in generated_kinds(
        ["AWS::QuickSight::Dashboard", "AWS::WAFv2::WebACL", "AWS::MediaLive::Multiplex"]
    ):
        assert len(json.dumps(crd(kind.resource), separators=(",", ":"))) < 250_000


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("$(Queue/jobs.Arn)", ("Queue", "", ("here", "jobs"), "Arn")),
        ("$(Cluster.eks/other/a.b.Endpoint.Port)", ("Cluster", "eks", ("other", "a.b"), "Endpoint.Port")),
        ("$(ConfigMap/names.app.Name)", ("ConfigMap", "", ("here", "names"), "app.Name")),
        ("$(AWS::Region)", None),
        ("$$(Queue/jobs.Arn)", None),
    ],
)
def test_a_reference_is_parsed(text, meant):
    assert parse(text, "here") == meant


@pytest.mark.parametrize(
    "text", ["$(date)", "$$", "${aws:username}", "$(cat a/b.txt)", "$(Queue/jobs)", "$(HOME)/a.b"]
)
def test_other_text_is_no_reference(text):
    assert texts_in(queue(QueueName=text)) == [] and escape(text) == text


def queue(**properties):
    return msgspec.convert({"metadata": {}, "spec": {"properties": properties}}, Queue)


def test_a_hand_written_kind_takes_references_only_in_some_fields():
    text = "$(Queue/jobs.Arn)"
    spec = {"name": text, "tagging": {"tagSet": [{"key": "a", "value": text}]}}
    filled = filled_in(msgspec.convert({"metadata": {}, "spec": spec}, Bucket), {text: "jobs"})
    assert (filled.name, filled.tagging.tag_set[0].value) == ("jobs", text)


@pytest.mark.parametrize(
    ("kind", "group", "meant"),
    [
        ("Bucket", "", ["bucket"]),
        ("Bucket", "s3", ["bucket.s3"]),
        ("Cluster", "", ["cluster.ecs", "cluster.eks"]),
    ],
)
def test_a_kinds_name_may_need_its_group(kind, group, meant):
    kinds = [*KINDS, *generated_kinds(["AWS::S3::Bucket", "AWS::ECS::Cluster", "AWS::EKS::Cluster"])]
    assert [each.controller for each in kinds_named(Reference(kind, group, Key("", ""), ""), kinds)] == meant


async def test_a_late_failure_takes_back_its_write_and_not_a_fight():
    async def failed(token):
        return Progress(token, False, None, "AccessDenied", "no")

    (kind,) = generated_kinds(["AWS::SQS::Queue"])
    obj = Queue(metadata=Metadata(name="jobs"), spec=GeneratedSpec())
    fought, written = (
        FieldHistory(field="a", digest="", undone=3),
        FieldHistory(field="b", digest="", writes=1),
    )
    obj.status.history = History(fields=[fought, written])
    requests = Requests(SimpleNamespace(progress=failed), kind.resource_type, obj, GuardSettings(), 0.0)
    await requests.follow(Request(id="token", operation="UpdateResource"))
    assert (obj.status.failure.code, obj.status.history.fields) == ("AccessDenied", [fought])
