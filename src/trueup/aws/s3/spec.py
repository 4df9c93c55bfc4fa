"""The `Bucket` resource. Its field names are ACK's."""

import operator
from datetime import datetime
from typing import Annotated

from msgspec import field

from trueup import Column, Compare, Fixed, Identifies, Members, Model, Resource, Rule, Schema, WriteOnly
from trueup.aws.ack import ACK_FIELDS
from trueup.aws.fields.tags import MOST_TAGS, RESERVED_TAGS
from trueup.aws.kind import GROUP, VERSION, AwsStatus
from trueup.aws.s3 import optional
from trueup.aws.s3.meaning import same, same_inventory, same_rules
from trueup.aws.s3.optional import Tag, one_of
from trueup.aws.s3.policy import same_policy
from trueup.ext import TAG_PREFIX

_StorageClass = Annotated[
    str,
    Schema(
        enum=["STANDARD_IA", "ONEZONE_IA", "INTELLIGENT_TIERING", "GLACIER_IR", "GLACIER", "DEEP_ARCHIVE"]
    ),
]
DEFAULT_REGION = "us-east-1"
_OWNERSHIPS = ("BucketOwnerEnforced", "BucketOwnerPreferred", "ObjectWriter")
_BY_ID = Members(lambda each: each.id)
_OTHERS_KEPT = "One that leaves the spec is removed, and those that others added are kept."


class _Predicates(Model):
    prefix: str | None = None
    object_size_greater_than: int | None = None
    object_size_less_than: int | None = None


class AllOf(_Predicates):
    tags: list[Tag] | None = None


class Filter(_Predicates):
    tag: Tag | None = None
    all_of: AllOf | None = field(default=None, name="and")


class Expiration(Model):
    date: datetime | None = None
    days: int | None = None
    expired_object_delete_marker: bool | None = None


class Transition(Model):
    storage_class: _StorageClass
    date: datetime | None = None
    days: int | None = None


class NoncurrentExpiration(Model):
    noncurrent_days: int | None = None
    newer_noncurrent_versions: int | None = None


class NoncurrentTransition(NoncurrentExpiration):
    storage_class: _StorageClass


class AbortUpload(Model):
    days_after_initiation: int | None = None


class LifecycleRule(Model):
    status: Annotated[str, Schema(enum=["Enabled", "Disabled"])]
    id: Annotated[str | None, Schema("Left out, S3 generates one.", max_length=255)] = None
    filter: Annotated[Filter | None, "The objects that the rule covers. {} is all of them."] = None
    prefix: Annotated[str | None, "The older spelling of filter.prefix."] = None
    expiration: Expiration | None = None
    transitions: list[Transition] | None = None
    noncurrent_version_expiration: NoncurrentExpiration | None = None
    noncurrent_version_transitions: list[NoncurrentTransition] | None = None
    abort_incomplete_multipart_upload: AbortUpload | None = None


class Lifecycle(Model):
    rules: Annotated[
        list[LifecycleRule] | None,
        Schema("All of the bucket's rules. Left out, they are kept; [] removes them.", max_length=1000),
        Compare(same_rules),
    ] = None


def region_of(location: str | None) -> str:
    """S3 has older spellings for two regions."""
    return "eu-west-1" if location == "EU" else location or DEFAULT_REGION


class CreateBucketConfiguration(Model):
    location_constraint: Annotated[
        str | None,
        Schema(
            "The region. Default: the operator's, or the Account's. A change replaces the bucket.",
            pattern=r"^(EU|[a-z]+(-[a-z]+)+-\d+)?$",
        ),
        Compare(lambda wanted, observed: region_of(wanted) == region_of(observed)),
        Fixed(),
    ] = None


class Tagging(Model):
    tag_set: Annotated[
        list[Tag] | None,
        Schema(
            "Tags to set. Tags that others added are kept.",
            max_length=MOST_TAGS,
            rules=[
                Rule(
                    f"self.all(tag, !tag.key.startsWith('{TAG_PREFIX}') && !tag.key.startsWith('aws:'))",
                    RESERVED_TAGS,
                )
            ],
        ),
        Members(lambda tag: tag.key),
        Compare(operator.eq),
    ] = None


class Versioning(Model):
    status: Annotated[str | None, one_of("Enabled", "Suspended"), "It cannot be turned off again."] = None


class DefaultEncryption(Model):
    sse_algorithm: Annotated[str | None, one_of("AES256", "aws:kms", "aws:kms:dsse")] = None
    kms_master_key_id: Annotated[str | None, "A KMS key. Left out, the present one is kept."] = field(
        default=None, name="kmsMasterKeyID"
    )


class EncryptionRule(Model):
    apply_server_side_encryption_by_default: DefaultEncryption | None = None
    bucket_key_enabled: bool | None = None


class Encryption(Model):
    rules: Annotated[list[EncryptionRule] | None, Schema("S3 takes one rule.", max_length=1)] = None


class PublicAccessBlock(Model):
    block_public_acls: bool | None = field(default=None, name="blockPublicACLs")
    block_public_policy: bool | None = None
    ignore_public_acls: bool | None = field(default=None, name="ignorePublicACLs")
    restrict_public_buckets: bool | None = None


class OwnershipRule(Model):
    object_ownership: Annotated[str | None, one_of(*_OWNERSHIPS)] = None


class OwnershipControls(Model):
    rules: Annotated[list[OwnershipRule] | None, Schema("S3 takes one rule.", max_length=1)] = None


class BucketSpec(Model):
    name: Annotated[
        str,
        Identifies(
            "The bucket's name, unique among all AWS accounts.",
            pattern=r"^[a-z0-9][a-z0-9.-]+[a-z0-9]$",
            max_length=63,
        ),
    ]
    namespace: Annotated[
        str | None, one_of("global", "account-regional"), "Used only to create the bucket.", WriteOnly()
    ] = None
    create_bucket_configuration: CreateBucketConfiguration | None = None
    tagging: Tagging | None = None
    versioning: Versioning | None = None
    encryption: Encryption | None = None
    public_access_block: Annotated[PublicAccessBlock | None, "A line that is left out keeps its value."] = (
        None
    )
    ownership_controls: OwnershipControls | None = None
    object_ownership: Annotated[
        str | None, one_of(*_OWNERSHIPS), "Short for ownershipControls, which wins if both are set."
    ] = None
    policy: Annotated[
        str | None,
        'The bucket policy, as JSON. Left out, it is kept; {"Statement": []} removes it.',
        Compare(same_policy),
    ] = None
    lifecycle: Lifecycle | None = None

    abac: Annotated[optional.Switch | None, "Whether the bucket's tags count in access control."] = None
    accelerate: optional.Accelerate | None = None
    cors: optional.Cors | None = None
    logging: optional.Logging | None = None
    notification: optional.Notification | None = None
    object_lock_enabled_for_bucket: Annotated[
        bool | None, "It cannot be turned off. Turning it on for a bucket that exists needs approval."
    ] = None
    object_lock_configuration: optional.ObjectLock | None = None
    replication: optional.Replication | None = None
    request_payment: optional.RequestPayment | None = None
    website: Annotated[
        optional.Website | None, "Replaced as a whole. {indexDocument: {}} removes it.", Compare(same)
    ] = None
    analytics: Annotated[list[optional.Analytics] | None, _OTHERS_KEPT, _BY_ID, Compare(same)] = None
    intelligent_tiering: Annotated[
        list[optional.IntelligentTiering] | None, _OTHERS_KEPT, _BY_ID, Compare(same)
    ] = None
    inventory: Annotated[list[optional.Inventory] | None, _OTHERS_KEPT, _BY_ID, Compare(same_inventory)] = (
        None
    )
    metrics: Annotated[list[optional.Metrics] | None, _OTHERS_KEPT, _BY_ID, Compare(same)] = None


class SentValue(Model):
    digest: Annotated[str, "Identifies what was sent."]
    lags_until: Annotated[str, "Until then, a read may be from before the write."]
    read_as: Annotated[str | None, "Identifies what S3 made of it."] = None


class BucketStatus(AwsStatus):
    bucket_region: Annotated[str | None, "The region that S3 reports."] = None
    created_with_retention: Annotated[
        str | None, "Until a new bucket is in sync, a digest of its first default retention."
    ] = None
    lifecycle_sent: Annotated[SentValue | None, "The last write of lifecycle rules."] = None
    policy_sent: Annotated[SentValue | None, "The last write of a policy that has a CanonicalUser."] = None


class Bucket(
    Resource,
    group=GROUP,
    version=VERSION,
    categories=["trueup"],
    unsupported=ACK_FIELDS["Bucket"],
    referable=[
        "name",
        "policy",
        "encryption.rules.applyServerSideEncryptionByDefault.kmsMasterKeyID",
        "logging.loggingEnabled.targetBucket",
        "notification.lambdaFunctionConfigurations.lambdaFunctionARN",
        "notification.queueConfigurations.queueARN",
        "notification.topicConfigurations.topicARN",
        "replication.role",
        "replication.rules.destination",
        "inventory.destination.s3BucketDestination.bucket",
        "analytics.storageClassAnalysis.dataExport.destination.s3BucketDestination.bucket",
    ],
    columns=[Column("Bucket", ".spec.name"), Column("Region", ".status.bucketRegion", wide=True)],
):
    """An S3 bucket."""

    spec: BucketSpec
    status: BucketStatus = field(default_factory=BucketStatus)
