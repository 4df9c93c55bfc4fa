"""What a Bucket's settings mean, with the kind driven directly."""

import json

import pytest
from support.aws_operator import written
from support.buckets import NAME, OWNER, apply, caller, kind_for, plan_for, stored, tagging

from trueup.aws.client.errors import AwsError
from trueup.aws.s3.kind import Buckets
from trueup.aws.s3.policy import same_policy
from trueup.kube.model.objects import to_plain

READ = {"Effect": "Allow", "Principal": "*", "Action": "s3:GetObject", "Resource": f"arn:aws:s3:::{NAME}/*"}
RULE = {"status": "Enabled", "filter": {"prefix": "logs/"}, "expiration": {"days": 30}}


def policy(**changes):
    return json.dumps({"Version": "2012-10-17", "Statement": [READ | changes]})


def encryption(bucket_key=None, **default):
    return {"rules": [{"applyServerSideEncryptionByDefault": default, "bucketKeyEnabled": bucket_key}]}


FULL = {
    "tagging": tagging(team="web"),
    "versioning": {"status": "Enabled"},
    "encryption": encryption(sseAlgorithm="aws:kms", kmsMasterKeyID="alias/assets"),
    "publicAccessBlock": {"blockPublicPolicy": False},
    "ownershipControls": {"rules": [{"objectOwnership": "BucketOwnerPreferred"}]},
    "policy": policy(),
    "lifecycle": {"rules": [RULE]},
}


@pytest.fixture
async def s3(aws):
    aws.read_lag = 0
    async with caller() as aws_caller:
        yield aws_caller


async def test_a_public_policy_follows_the_lifted_block(aws, s3):
    with pytest.raises(AwsError, match="BlockPublicPolicy"):
        await apply(s3, {"policy": policy()})
    assert (await apply(s3, FULL)).action == "none"
    calls = [call for call in aws.calls if call.service == "s3"]
    assert {call.operation for call in calls} <= set(Buckets.permissions.operations["s3"])
    assert [call.operation for call in calls if "ExpectedBucketOwner" not in call.params] == ["CreateBucket"]


async def test_lost_lines_weaken_nothing(aws, s3):
    await apply(s3, FULL)
    expected = stored(aws)
    expected.encryption["BucketKeyEnabled"] = True
    expected.public_access_block["IgnorePublicAcls"] = False
    spec = {"encryption": encryption(True), "publicAccessBlock": {"ignorePublicACLs": False}, "policy": ""}
    assert (await apply(s3, spec)).action == "none"
    assert stored(aws) == expected
    assert expected.encryption["BlockedEncryptionTypes"] == {"EncryptionType": ["SSE-C"]}


async def test_a_policy_and_rules_are_removed_when_the_spec_says_so(aws, s3):
    await apply(s3, FULL)
    assert (await apply(s3, {"policy": '{"Statement": []}', "lifecycle": {"rules": []}})).action == "none"
    assert (stored(aws).policy, stored(aws).lifecycle) == (None, None)


async def test_a_bucket_in_another_region(aws, s3):
    spec = {"createBucketConfiguration": {"locationConstraint": "EU"}, "versioning": {"status": "Enabled"}}
    async with caller("us-west-2") as oregon:
        assert (await apply(oregon, spec)).action == "none"
    assert (stored(aws).region, stored(aws).versioning) == ("eu-west-1", "Enabled")
    assert (await apply(s3, {})).action == "none"
    moved = {"createBucketConfiguration": {"locationConstraint": "us-east-1"}}
    assert (await plan_for(kind_for(s3, moved))).action == "replace"


async def test_claim_export_and_disown(aws, s3):
    aws.service("s3").buckets.add(NAME, public_access_block=None, ownership=None)
    assert [spec.name async for spec in Buckets.discover(s3, None, None)] == [NAME]
    kind = kind_for(s3, {})
    exported = to_plain((await kind.export(await kind.observe())).spec)
    assert (await plan_for(kind_for(s3, exported))).action == "none"
    await kind.mark_owner(await kind.observe(), OWNER, None)
    observed = await kind.observe()
    assert observed.owner == OWNER
    await kind.retag(observed.details, dict.fromkeys(OWNER.tags))
    assert stored(aws).tags == {}


async def test_a_denied_read_is_not_an_unset_setting(aws, s3):
    await apply(s3, {})
    aws.inject("s3", "GetBucketPolicy", "AccessDenied")
    with pytest.raises(AwsError, match="s3:GetBucketPolicy"):
        await apply(s3, FULL)
    assert written(aws) == ["CreateBucket"]


@pytest.mark.parametrize(
    ("changes", "same"),
    [
        ({"Action": ["S3:getobject"], "Sid": ""}, True),
        ({"Action": ["s3:GetObject", "s3:PutObject"]}, False),
        ({"Effect": "Deny"}, False),
        ({"Resource": READ["Resource"].upper()}, False),
        ({"Principal": {"AWS": "111122223333"}}, False),
        ({"Condition": {"Bool": {"aws:SecureTransport": True}}}, False),
    ],
)
def test_policies_compare_by_meaning(changes, same):
    assert same_policy(policy(**changes), policy()) is same


async def test_lifecycle_against_ministack(on_ministack):
    async with caller("us-east-1") as s3:
        assert (await apply(s3, FULL)).changes == ()
        changed = FULL | {"tagging": tagging(team="ops"), "versioning": {"status": "Suspended"}}
        kind = kind_for(s3, changed)
        assert len((await plan_for(kind)).changes) == 2
        assert (await apply(s3, changed)).changes == ()
        observed = await kind.observe()
        assert observed.owner == OWNER
        await kind.delete(observed, None)
        assert await kind.observe() is None
