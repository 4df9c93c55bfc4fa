"""What a type's schema does not say. Each table names the source of its rows."""

from typing import NamedTuple

# From cfn-lint's StatefulResources.json. It is here so that a guard does not depend on what is installed.
_STATEFUL = """
    Backup::BackupVault CloudFormation::Stack Cognito::UserPool DocDB::DBCluster DocDB::DBInstance
    DynamoDB::GlobalTable DynamoDB::Table EC2::Volume EFS::FileSystem EMR::Cluster ElastiCache::CacheCluster
    ElastiCache::ReplicationGroup Elasticsearch::Domain FSx::FileSystem KMS::Key Kinesis::Stream
    Logs::LogGroup Neptune::DBCluster Neptune::DBInstance OpenSearchService::Domain Organizations::Account
    QLDB::Ledger RDS::DBCluster RDS::DBInstance Redshift::Cluster S3::Bucket SDB::Domain SQS::Queue
    SecretsManager::Secret"""
# From each service's own description: these keep what users put there too.
_ALSO_STATEFUL = """
    CodeArtifact::Repository CodeCommit::Repository ECR::Repository ElastiCache::ServerlessCache MSK::Cluster
    MemoryDB::Cluster RedshiftServerless::Namespace Route53::HostedZone S3Express::DirectoryBucket
    S3Tables::Table S3Tables::TableBucket Timestream::Table"""
STATEFUL = frozenset(f"AWS::{name}" for name in (*_STATEFUL.split(), *_ALSO_STATEFUL.split()))

# The handler chooses whether to take a final snapshot (aws-cloudformation-resource-providers-rds#550).
MAY_SNAPSHOT = frozenset(("AWS::RDS::DBCluster", "AWS::RDS::DBInstance"))


class Name(NamedTuple):
    """Properties that no two resources of an account and region share, where AWS assigns the identifier."""

    properties: tuple[str, ...]
    # The identifier contains the first of them, so a search need not read the other resources.
    in_identifier: bool = False


# From the Create operation of each service's API reference.
NAMES = {
    "AWS::EC2::SecurityGroup": Name(("GroupName", "VpcId")),
    "AWS::EKS::PodIdentityAssociation": Name(("ClusterName", "Namespace", "ServiceAccount")),
    "AWS::ElasticLoadBalancingV2::LoadBalancer": Name(("Name",)),
    "AWS::ElasticLoadBalancingV2::TargetGroup": Name(("Name",)),
    "AWS::IAM::ManagedPolicy": Name(("ManagedPolicyName",), in_identifier=True),
    "AWS::SNS::Subscription": Name(("TopicArn", "Protocol", "Endpoint"), in_identifier=True),
    "AWS::SNS::Topic": Name(("TopicName",), in_identifier=True),
    "AWS::SQS::Queue": Name(("QueueName",), in_identifier=True),
    "AWS::SecretsManager::Secret": Name(("Name",)),
    "AWS::StepFunctions::StateMachine": Name(("StateMachineName",)),
}

# Lists of grants, and the property that names an item that is no plain text. From IAM's API reference.
_OF_AN_IDENTITY = {"ManagedPolicyArns": "", "Policies": "PolicyName"}
GRANTS = {
    "AWS::IAM::Group": _OF_AN_IDENTITY,
    "AWS::IAM::ManagedPolicy": {"Groups": "", "Roles": "", "Users": ""},
    "AWS::IAM::Role": _OF_AN_IDENTITY,
    "AWS::IAM::User": _OF_AN_IDENTITY | {"Groups": ""},
}

# JSON in which a key that is left out changes the meaning, so it is compared whole. From AWS's guides.
DOCUMENTS = {
    "AWS::Events::Archive": ("EventPattern",),
    "AWS::Events::Rule": ("EventPattern",),
    "AWS::SNS::Subscription": ("FilterPolicy",),
    "AWS::SNS::Topic": ("DataProtectionPolicy",),
    "AWS::SQS::Queue": ("RedriveAllowPolicy",),
    "AWS::StepFunctions::StateMachine": ("Definition",),
}

# Required and readable, but often secret, so `secretProperties` may stand in. From the type's documentation.
MAY_BE_SECRET = {"AWS::SSM::Parameter": ("Value",)}

# Credentials that AWS reports under a name that does not say so. From the type's documentation.
SECRET = {
    "AWS::ApiGateway::ApiKey": ("Value",),
    "AWS::IVS::StreamKey": ("Value",),
    "AWS::Route53GlobalResolver::AccessToken": ("Value",),
}

# Keys of a list's items of which only one may be set. From the Target page of EventBridge's API reference.
EXCLUSIVE = {"AWS::Events::Rule": {"Targets": ("Input", "InputPath", "InputTransformer")}}
