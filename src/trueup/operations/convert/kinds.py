"""What each of ACK's kinds and fields becomes. The rows follow ACK's CRDs of August 2026."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from trueup.aws.ack import ACK
from trueup.operations.convert.values import (
    boolean,
    inline_policies,
    number,
    tag_list,
    tag_map,
    text_map,
    unchanged,
)

_ARN = "status.ackResourceMetadata.arn"


class To(NamedTuple):
    """A property of CloudFormation."""

    name: str
    spell: Callable[[Any], Any] = unchanged
    # For a member of the item that has this `Protocol` in a topic's `DeliveryStatusLogging`.
    protocol: str | None = None


class RefTarget(NamedTuple):
    """What a `*Ref` field stands for: an attribute of the converted object, or a copy of a field of ACK's."""

    service: str
    kind: str
    attribute: str | None = None
    copied: str | None = None


class InlinePolicy(NamedTuple):
    """The type that holds `spec.policy`, and its property that takes an attribute of the resource."""

    type_name: str
    property: str
    attribute: str


@dataclass(frozen=True)
class AckKind:
    """One without a `type_name` becomes the hand-written kind, which has the same field names."""

    service: str
    kind: str
    type_name: str | None = None
    fields: Mapping[str, To] = field(default_factory=dict)
    # By the dotted path of each `*Ref` field: the field beside it that it fills, and with what.
    links: Mapping[str, tuple[str, RefTarget]] = field(default_factory=dict)
    # Why a field is not carried over, where the kind's schema does not say.
    lost: Mapping[str, str] = field(default_factory=dict)
    # The fields that tell which resource it is.
    names: tuple[str, ...] = ("name",)
    # Where AWS assigns the identifier: its place in a live object, and its key in `adoption-fields`.
    identifier: tuple[str, str] | None = None
    policy: InlinePolicy | None = None
    # ACK's annotations that the kind reads as they are.
    annotations: tuple[str, ...] = ()

    @property
    def api_version(self) -> str:
        return f"{self.service}.{ACK}/v1alpha1"

    @property
    def new_kind(self) -> str:
        return (self.type_name or self.kind).rpartition(":")[2]


_ROLE = RefTarget("iam", "Role", "Arn")
_POLICY = RefTarget("iam", "Policy", "PolicyArn")
_DOCUMENT = RefTarget("iam", "Policy", copied="spec.policyDocument")
_CLUSTER = RefTarget("eks", "Cluster", copied="spec.name")
_SUBNET = RefTarget("ec2", "Subnet", copied="status.subnetID")
_SECURITY_GROUP = RefTarget("ec2", "SecurityGroup", copied="status.id")
_KEY_ARN = RefTarget("kms", "Key", copied=_ARN)
_KEY_ID = RefTarget("kms", "Key", copied="status.keyID")

_IN_CLUSTER = {"clusterRef": ("clusterName", _CLUSTER)}
_KEY_AND_POLICY = {"kmsMasterKeyRef": ("kmsMasterKeyID", _KEY_ID), "policyRef": ("policy", _DOCUMENT)}
_TOKEN = {"clientRequestToken": "trueup makes its own tokens"}
_PROTOCOLS = {"http": "http/s"} | {name: name for name in ("application", "firehose", "lambda", "sqs")}
_FEEDBACK = {
    "SuccessFeedbackRoleARN": "SuccessFeedbackRoleArn",
    "SuccessFeedbackSampleRate": "SuccessFeedbackSampleRate",
    "FailureFeedbackRoleARN": "FailureFeedbackRoleArn",
}


def _capitalised(names: str, spell: Callable[[Any], Any] = unchanged) -> dict[str, To]:
    """Fields whose property differs only in its first letter."""
    return {name: To(name[0].upper() + name[1:], spell) for name in names.split()}


ACK_KINDS = (
    AckKind("eks", "AccessEntry", links=_IN_CLUSTER, names=("clusterName", "principalARN")),
    AckKind(
        "eks",
        "Addon",
        links={
            **_IN_CLUSTER,
            "serviceAccountRoleRef": ("serviceAccountRoleARN", _ROLE),
            "podIdentityAssociations.roleRef": ("roleARN", _ROLE),
        },
        lost=_TOKEN,
        names=("clusterName", "name"),
    ),
    AckKind(
        "eks",
        "Nodegroup",
        links={
            **_IN_CLUSTER,
            "nodeRoleRef": ("nodeRole", _ROLE),
            "subnetRefs": ("subnets", _SUBNET),
            "remoteAccess.sourceSecurityGroupRefs": ("sourceSecurityGroups", _SECURITY_GROUP),
        },
        names=("clusterName", "name"),
        annotations=(f"eks.{ACK}/desired-size-managed-by", f"eks.{ACK}/force-update-version"),
    ),
    AckKind("s3", "Bucket", links={"replication.roleRef": ("role", _ROLE)}),
    AckKind(
        "rds",
        "DBInstance",
        links={
            "dbParameterGroupRef": (
                "dbParameterGroupName",
                RefTarget("rds", "DBParameterGroup", "DBParameterGroupName"),
            ),
            "dbSubnetGroupRef": ("dbSubnetGroupName", RefTarget("rds", "DBSubnetGroup", "DBSubnetGroupName")),
            "kmsKeyRef": ("kmsKeyID", _KEY_ARN),
            "masterUserSecretKMSKeyRef": ("masterUserSecretKMSKeyID", _KEY_ARN),
            "monitoringRoleRef": ("monitoringRoleARN", _ROLE),
            "performanceInsightsKMSKeyRef": ("performanceInsightsKMSKeyID", _KEY_ARN),
            "vpcSecurityGroupRefs": ("vpcSecurityGroupIDs", _SECURITY_GROUP),
        },
        lost={
            "dbClusterSnapshotIdentifier": "trueup cannot restore from a cluster's snapshot",
            **dict.fromkeys(("destinationRegion", "preSignedURL"), "sourceRegion is enough for trueup"),
            "tdeCredentialPassword": "trueup reads it from a Secret, so give that Secret's name and key",
        },
        names=("dbInstanceIdentifier",),
        annotations=(f"rds.{ACK}/skip-final-snapshot",),
    ),
    AckKind(
        "iam",
        "Role",
        "AWS::IAM::Role",
        {
            "name": To("RoleName"),
            **_capitalised("assumeRolePolicyDocument description path permissionsBoundary"),
            "maxSessionDuration": To("MaxSessionDuration", number),
            "policies": To("ManagedPolicyArns"),
            "inlinePolicies": To("Policies", inline_policies),
            "tags": To("Tags", tag_list),
        },
        {"policyRefs": ("policies", _POLICY), "permissionsBoundaryRef": ("permissionsBoundary", _POLICY)},
    ),
    AckKind(
        "iam",
        "Policy",
        "AWS::IAM::ManagedPolicy",
        {"name": To("ManagedPolicyName"), **_capitalised("description path policyDocument")},
        lost={"tags": "AWS::IAM::ManagedPolicy has no tags. Those in AWS stay as they are"},
        identifier=(_ARN, "arn"),
    ),
    AckKind(
        "sqs",
        "Queue",
        "AWS::SQS::Queue",
        {
            **_capitalised("queueName deduplicationScope fifoThroughputLimit"),
            **_capitalised("redriveAllowPolicy redrivePolicy"),
            **_capitalised("contentBasedDeduplication fifoQueue", boolean),
            **_capitalised("delaySeconds kmsDataKeyReusePeriodSeconds maximumMessageSize", number),
            **_capitalised("messageRetentionPeriod receiveMessageWaitTimeSeconds visibilityTimeout", number),
            "kmsMasterKeyID": To("KmsMasterKeyId"),
            "sqsManagedSSEEnabled": To("SqsManagedSseEnabled", boolean),
            "tags": To("Tags", tag_map),
        },
        _KEY_AND_POLICY,
        names=("queueName",),
        identifier=("status.queueURL", "queueURL"),
        policy=InlinePolicy("AWS::SQS::QueueInlinePolicy", "Queue", "QueueUrl"),
    ),
    AckKind(
        "sns",
        "Topic",
        "AWS::SNS::Topic",
        {
            "name": To("TopicName"),
            **_capitalised("dataProtectionPolicy displayName fifoThroughputScope"),
            **_capitalised("signatureVersion tracingConfig"),
            **_capitalised("contentBasedDeduplication fifoTopic", boolean),
            "kmsMasterKeyID": To("KmsMasterKeyId"),
            "tags": To("Tags", tag_list),
            **{
                start + end: To(member, protocol=protocol)
                for start, protocol in _PROTOCOLS.items()
                for end, member in _FEEDBACK.items()
            },
        },
        _KEY_AND_POLICY
        | {
            f"{start}{outcome}FeedbackRoleRef": (f"{start}{outcome}FeedbackRoleARN", _ROLE)
            for start in _PROTOCOLS
            for outcome in ("Success", "Failure")
        },
        lost={"deliveryPolicy": "AWS::SNS::Topic has no such property. The one in AWS stays as it is"},
        identifier=(_ARN, "arn"),
        policy=InlinePolicy("AWS::SNS::TopicInlinePolicy", "TopicArn", "TopicArn"),
    ),
    AckKind(
        "sns",
        "Subscription",
        "AWS::SNS::Subscription",
        {
            **_capitalised("deliveryPolicy endpoint filterPolicy filterPolicyScope protocol redrivePolicy"),
            "rawMessageDelivery": To("RawMessageDelivery", boolean),
            "subscriptionRoleARN": To("SubscriptionRoleArn"),
            "topicARN": To("TopicArn"),
        },
        {
            "subscriptionRoleRef": ("subscriptionRoleARN", _ROLE),
            "topicRef": ("topicARN", RefTarget("sns", "Topic", "TopicArn")),
        },
        names=("topicARN", "protocol", "endpoint"),
        identifier=(_ARN, "arn"),
    ),
    AckKind(
        "rds",
        "DBSubnetGroup",
        "AWS::RDS::DBSubnetGroup",
        {
            "name": To("DBSubnetGroupName"),
            "description": To("DBSubnetGroupDescription"),
            "subnetIDs": To("SubnetIds"),
            "tags": To("Tags", tag_list),
        },
        {"subnetRefs": ("subnetIDs", _SUBNET)},
    ),
    AckKind(
        "rds",
        "DBParameterGroup",
        "AWS::RDS::DBParameterGroup",
        {
            "name": To("DBParameterGroupName"),
            **_capitalised("description family"),
            "parameterOverrides": To("Parameters", text_map),
            "tags": To("Tags", tag_list),
        },
    ),
    AckKind(
        "eks",
        "PodIdentityAssociation",
        "AWS::EKS::PodIdentityAssociation",
        {
            **_capitalised("clusterName namespace policy serviceAccount"),
            "disableSessionTags": To("DisableSessionTags", boolean),
            "roleARN": To("RoleArn"),
            "targetRoleARN": To("TargetRoleArn"),
            "tags": To("Tags", tag_map),
        },
        {**_IN_CLUSTER, "roleRef": ("roleARN", _ROLE), "targetRoleRef": ("targetRoleARN", _ROLE)},
        lost=_TOKEN,
        names=("clusterName", "namespace", "serviceAccount"),
        identifier=("status.associationARN", "associationID"),
    ),
)
BY_NAME = {(each.service, each.kind): each for each in ACK_KINDS}
BY_TYPE = {each.type_name: each for each in ACK_KINDS if each.type_name}
