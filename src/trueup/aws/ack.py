"""What trueup knows of ACK: its annotations, and the fields and kinds that must not pass for misspellings."""

from collections.abc import Mapping

from trueup.ext import ADOPTION_POLICY, DELETION_POLICY, READ_ONLY, Annotation

ACK = "services.k8s.aws"
REGION = f"{ACK}/region"


def aliases(annotations: Mapping[str, str], service: str | None = None) -> dict[str, Annotation]:
    """With ACK's meaning: any policy but exactly `delete` retains. For a Namespace, pass the `service`."""
    found = {}
    if (key := f"{service}.{ACK}/deletion-policy" if service else f"{ACK}/deletion-policy") in annotations:
        found[DELETION_POLICY] = Annotation(key, "delete" if annotations[key] == "delete" else "retain")
    if annotations.get(key := f"{ACK}/read-only", "").lower() == "true":
        found[READ_ONLY] = Annotation(key, "true")
    if (key := f"{ACK}/adoption-policy") in annotations:
        found[ADOPTION_POLICY] = Annotation(key, annotations[key])
    return found


def keeps_resource(annotations: Mapping[str, object]) -> bool:
    """Whether it surely outlives ACK's object. Read-only is no proof: a feature gate can turn that off."""
    said = aliases({key: str(value) for key, value in annotations.items()}).get(DELETION_POLICY)
    return said is not None and said.value == "retain"


_ADVICE = {
    "clusterRef": "it is ACK's reference, so run trueup convert, or set clusterName",
    **dict.fromkeys(
        ("Ref", "Refs"),
        "it is ACK's reference, so run trueup convert, or use $(Kind/name.Attribute) in the plain field",
    ),
    "clientRequestToken": "trueup makes its own tokens, so remove it",
    **dict.fromkeys(
        ("acl", "grantFullControl", "grantRead", "grantReadACP", "grantWrite", "grantWriteACP"),
        "trueup leaves ACLs as they are, so remove it, and grant access in policy",
    ),
    **dict.fromkeys((".bucket", ".location"), "trueup manages no directory buckets"),
}
_OTHERWISE = "ACK has this field and trueup does not, so remove it"


def _fields(**by_type: str) -> tuple[tuple[str, str, str], ...]:
    return tuple(
        (
            f"spec.{name}",
            type,
            next((text for end, text in _ADVICE.items() if name.endswith(end)), _OTHERWISE),
        )
        for type, names in by_type.items()
        for name in names.split()
    )


# Every field of ACK's specs, and of those nested in them the ones that trueup lacks. A kind's own field wins.
ACK_FIELDS = {
    "AccessEntry": _fields(
        string="clusterName principalARN type username",
        array="accessPolicies kubernetesGroups",
        object="clusterRef tags",
    ),
    "Addon": _fields(
        string="""
            addonVersion clientRequestToken clusterName configurationValues name resolveConflicts
            serviceAccountRoleARN""",
        array="podIdentityAssociations",
        object="clusterRef podIdentityAssociations.roleRef serviceAccountRoleRef tags",
    ),
    "Bucket": _fields(
        string="""
            acl grantFullControl grantRead grantReadACP grantWrite grantWriteACP name namespace
            objectOwnership policy""",
        boolean="objectLockEnabledForBucket",
        array="analytics intelligentTiering inventory metrics",
        object="""
            abac accelerate cors createBucketConfiguration createBucketConfiguration.bucket
            createBucketConfiguration.location encryption lifecycle logging notification
            objectLockConfiguration ownershipControls publicAccessBlock replication replication.roleRef
            requestPayment tagging versioning website""",
    ),
    "DBInstance": _fields(
        string="""
            availabilityZone backupTarget caCertificateIdentifier characterSetName
            customIAMInstanceProfile databaseInsightsMode dbClusterIdentifier
            dbClusterSnapshotIdentifier dbInstanceClass dbInstanceIdentifier dbName dbParameterGroupName
            dbSnapshotIdentifier dbSubnetGroupName destinationRegion domain domainIAMRoleName engine
            engineVersion kmsKeyID licenseModel masterUserSecretKMSKeyID masterUsername
            monitoringRoleARN ncharCharacterSetName networkType optionGroupName
            performanceInsightsKMSKeyID preSignedURL preferredBackupWindow preferredMaintenanceWindow
            replicaMode sourceDBInstanceIdentifier sourceRegion storageType tdeCredentialARN
            tdeCredentialPassword timezone""",
        integer="""
            allocatedStorage backupRetentionPeriod iops maxAllocatedStorage monitoringInterval
            performanceInsightsRetentionPeriod port promotionTier storageThroughput""",
        boolean="""
            autoMinorVersionUpgrade copyTagsToSnapshot deletionProtection enableCustomerOwnedIP
            enableIAMDatabaseAuthentication manageMasterUserPassword multiAZ performanceInsightsEnabled
            publiclyAccessible storageEncrypted useDefaultProcessorFeatures""",
        array="""
            enableCloudwatchLogsExports processorFeatures tags vpcSecurityGroupIDs vpcSecurityGroupRefs""",
        object="""
            dbParameterGroupRef dbSubnetGroupRef kmsKeyRef masterUserPassword masterUserSecretKMSKeyRef
            monitoringRoleRef performanceInsightsKMSKeyRef""",
    ),
    "Nodegroup": _fields(
        string="""
            amiType capacityType clientRequestToken clusterName name nodeRole releaseVersion version""",
        integer="diskSize",
        array="instanceTypes remoteAccess.sourceSecurityGroupRefs subnetRefs subnets taints",
        object="""
            clusterRef labels launchTemplate nodeRoleRef remoteAccess scalingConfig tags updateConfig""",
    ),
}

# The other kinds of ACK's EKS and RDS controllers, and the best known of its other controllers.
_KINDS = """
    Capability Cluster DBCluster DBClusterEndpoint DBClusterParameterGroup DBClusterSnapshot
    DBParameterGroup DBProxy DBSnapshot DBSubnetGroup FargateProfile GlobalCluster
    IdentityProviderConfig PodIdentityAssociation Certificate Distribution Function HostedZone Key
    Policy Queue RecordSet ReplicationGroup Repository Role SecurityGroup Subnet Subscription Table
    Topic User VPC"""
ACK_KINDS = {
    name: "it is no hand-written kind, so use a generated one, and name it as KIND.SERVICE. "
    f"trueup types {name} finds its type, and trueup convert rewrites ACK's manifests of the common ones"
    for name in _KINDS.split()
}
