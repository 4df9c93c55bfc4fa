"""The `DBInstance` object. Its spec has ACK's field names."""

from typing import Annotated, Any

from msgspec import field

from trueup import (
    Column,
    Compare,
    Fixed,
    Identifies,
    Members,
    Model,
    Resource,
    Rule,
    Schema,
    WriteOnly,
    as_set,
    at_least,
    ignoring_case,
)
from trueup.aws.ack import ACK_FIELDS
from trueup.aws.fields.blanks import BlankIsUnset, OnlyRemovable
from trueup.aws.fields.export import Export
from trueup.aws.fields.tags import MOST_TAGS, RESERVED_TAGS
from trueup.aws.kind import GROUP, VERSION, AwsStatus
from trueup.aws.rds.planning.versions import version_reached
from trueup.ext import TAG_PREFIX


class UnsupportedField(Schema):
    """An ACK field that trueup lacks. Were it pruned, the database would not be the one that was meant."""


def _refused(advice: str, unless: str = "false") -> UnsupportedField:
    return UnsupportedField(f"Not supported: {advice}.", rules=[Rule(unless, f"not supported: {advice}")])


def _reference(instead: str) -> UnsupportedField:
    return _refused(f"it is ACK's reference, so run trueup convert, or set {instead}")


def _same_key(wanted: str, observed: str | None) -> bool:
    """RDS reports a key's ARN. Only KMS could resolve an alias, so one matches any key."""
    is_alias = wanted.startswith("alias/") or ":alias/" in wanted
    return observed is not None and (is_alias or wanted == observed or observed.endswith(f"/{wanted}"))


def is_default_group(name: str | None) -> bool:
    """No group that a person makes can have a dot or a colon in its name."""
    return (name or "").lower().startswith(("default.", "default:"))


def _same_group(wanted: str, observed: str | None) -> bool:
    """A default group is named after the major version, and RDS swaps it during an upgrade."""
    return ignoring_case(wanted, observed) or (is_default_group(wanted) and is_default_group(observed))


_BLANK = "self == ''"
_NO_RESTORE = _refused("restore it with AWS's tools, then run trueup adopt", _BLANK)
_NO_SIGNING = _refused("set sourceRegion, and the request is signed for you", _BLANK)
_NAME = r"[A-Za-z](-?[A-Za-z0-9])*"
_ANY_CASE = Compare(ignoring_case)
_Object = dict[str, Any] | None


class Tag(Model):
    key: Annotated[
        str,
        Schema(
            min_length=1,
            max_length=128,
            rules=[Rule(f"!self.startsWith('{TAG_PREFIX}') && !self.startsWith('aws:')", RESERVED_TAGS)],
        ),
    ]
    value: Annotated[str, Schema(max_length=256)] = ""


class ProcessorFeature(Model):
    name: str
    value: str


class SecretKey(Model):
    name: Annotated[str, Schema(min_length=1)]
    key: Annotated[str, Schema(min_length=1)]
    namespace: Annotated[str | None, "If given, it must be the object's own."] = None


class DBInstanceSpec(Model):
    db_instance_identifier: Annotated[
        str,
        Identifies("The instance's name, in any case.", pattern=f"^{_NAME}$", max_length=63),
    ]
    db_instance_class: Annotated[str, "Such as db.t4g.medium."]
    engine: Annotated[str, "Such as postgres.", _ANY_CASE, Fixed()]
    engine_version: Annotated[
        str | None,
        Schema("The lowest version. A major upgrade waits for approval.", pattern=r"^(\d|$)"),
        Compare(version_reached),
    ] = None
    db_name: Annotated[str | None, "The first database.", _ANY_CASE, Fixed()] = None
    db_snapshot_identifier: Annotated[
        str | None,
        "The snapshot that a new instance is restored from. It has no effect on one that exists.",
        # Unlike WriteOnly, this shows it in the plan of a create.
        Compare(lambda wanted, observed: True),
    ] = None
    db_cluster_identifier: Annotated[str | None, "The cluster to join.", _ANY_CASE, Fixed()] = None
    promotion_tier: Annotated[
        int | None, Schema("A member's place in the order of failover.", minimum=0, maximum=15)
    ] = None
    source_db_instance_identifier: Annotated[
        str | None,
        Schema(
            "Makes it a read replica of this instance. One in another region is named by its ARN.",
            pattern=rf"^((arn:[a-z-]+:rds:[a-z0-9-]+:\d{{12}}:db:)?{_NAME})?$",
        ),
        _ANY_CASE,
        Fixed(),
    ] = field(default=None, name="sourceDBInstanceIdentifier")
    source_region: Annotated[
        str | None,
        Schema("The source's region. Only GovCloud and China need it.", pattern=r"^[a-z0-9-]*$"),
        WriteOnly(),
    ] = None
    replica_mode: Annotated[str | None, "open-read-only or mounted, for Oracle and Db2."] = None
    license_model: str | None = None
    character_set_name: Annotated[str | None, Fixed()] = None
    nchar_character_set_name: Annotated[str | None, Fixed()] = None
    timezone: Annotated[str | None, Fixed()] = None
    option_group_name: Annotated[str | None, Compare(_same_group)] = None
    db_parameter_group_name: Annotated[
        str | None, "Static parameters need a reboot.", Compare(_same_group)
    ] = None
    processor_features: Annotated[list[ProcessorFeature] | None, BlankIsUnset(), Compare(as_set)] = None
    use_default_processor_features: Annotated[bool | None, "True undoes processorFeatures."] = None
    custom_iam_instance_profile: Annotated[str | None, Fixed()] = field(
        default=None, name="customIAMInstanceProfile"
    )
    deletion_protection: Annotated[bool | None, "AWS's own. A deletion never switches it off."] = None
    tags: Annotated[
        list[Tag] | None,
        Schema("Tags to set. Tags that others added are kept.", max_length=MOST_TAGS),
        Members(lambda tag: tag.key),
    ] = None

    allocated_storage: Annotated[
        int | None, Schema("The least size, in GiB.", minimum=0), BlankIsUnset(), Compare(at_least)
    ] = None
    max_allocated_storage: Annotated[
        int | None, "The limit of autoscaling. The present size turns it off.", BlankIsUnset()
    ] = None
    storage_type: Annotated[str | None, "A new instance gets gp3, or io1 if iops is set.", _ANY_CASE] = None
    iops: Annotated[int | None, "Raised to gp3's baseline, if it is below that.", BlankIsUnset()] = None
    storage_throughput: Annotated[
        int | None, "MiB/s, for gp3. Raised to the baseline too.", BlankIsUnset()
    ] = None
    storage_encrypted: Annotated[bool | None, "True for a new instance, unless set.", Fixed()] = None
    kms_key_id: Annotated[str | None, "A key's id, ARN or alias.", Compare(_same_key), Fixed()] = field(
        default=None, name="kmsKeyID"
    )

    availability_zone: Annotated[
        str | None,
        "Used at creation only, since a failover moves it. It can only be removed.",
        OnlyRemovable(),
        WriteOnly(),
    ] = None
    multi_az: bool | None = field(default=None, name="multiAZ")
    port: Annotated[
        int | None,
        Schema(
            "A change restarts the database at once.",
            maximum=65535,
            rules=[Rule("self == 0 || self >= 1150", "must be at least 1150")],
        ),
        BlankIsUnset(),
    ] = None
    network_type: Annotated[str | None, "IPV4 or DUAL.", _ANY_CASE] = None
    publicly_accessible: Annotated[bool | None, "False for a new instance, unless set."] = None
    enable_customer_owned_ip: bool | None = field(default=None, name="enableCustomerOwnedIP")
    db_subnet_group_name: Annotated[str | None, _ANY_CASE] = None
    vpc_security_group_ids: Annotated[
        list[str] | None, "All of its groups.", BlankIsUnset(), Compare(as_set)
    ] = field(default=None, name="vpcSecurityGroupIDs")
    ca_certificate_identifier: str | None = None

    master_username: Annotated[str | None, Fixed()] = None
    master_user_password: Annotated[
        SecretKey | None, "Written again when its value changes.", WriteOnly()
    ] = None
    manage_master_user_password: Annotated[bool | None, "RDS keeps the password in Secrets Manager."] = None
    master_user_secret_kms_key_id: Annotated[str | None, Compare(_same_key)] = field(
        default=None, name="masterUserSecretKMSKeyID"
    )
    enable_iam_database_authentication: bool | None = field(
        default=None, name="enableIAMDatabaseAuthentication"
    )
    domain: str | None = None
    domain_iam_role_name: str | None = field(default=None, name="domainIAMRoleName")
    tde_credential_arn: str | None = field(default=None, name="tdeCredentialARN")
    tde_credential_password: Annotated[SecretKey | None, "Sent with tdeCredentialARN.", WriteOnly()] = None

    auto_minor_version_upgrade: bool | None = None
    preferred_maintenance_window: Annotated[str | None, "Such as sun:03:00-sun:04:00, in UTC.", _ANY_CASE] = (
        None
    )
    preferred_backup_window: Annotated[str | None, "Such as 01:00-02:00, in UTC."] = None
    backup_retention_period: Annotated[
        int | None, Schema("Days. A new instance gets 7.", minimum=0, maximum=35)
    ] = None
    backup_target: Annotated[str | None, Fixed()] = None
    copy_tags_to_snapshot: bool | None = None

    monitoring_interval: Annotated[
        int | None,
        Schema("Seconds between Enhanced Monitoring's samples. 0 turns it off.", minimum=0, maximum=60),
    ] = None
    monitoring_role_arn: Annotated[str | None, "The role that Enhanced Monitoring writes with."] = field(
        default=None, name="monitoringRoleARN"
    )
    performance_insights_enabled: bool | None = None
    performance_insights_kms_key_id: Annotated[
        str | None, "It cannot change once it is in use.", Compare(_same_key)
    ] = field(default=None, name="performanceInsightsKMSKeyID")
    performance_insights_retention_period: Annotated[
        int | None, "Days: 7, a multiple of 31, or 731.", BlankIsUnset()
    ] = None
    database_insights_mode: Annotated[str | None, Schema(enum=["", "standard", "advanced"])] = None
    enable_cloudwatch_logs_exports: Annotated[
        list[str] | None, "All of the logs to export. [] exports none.", Compare(as_set)
    ] = None

    apply_immediately: Annotated[bool | None, "Do not wait for the maintenance window.", WriteOnly()] = None
    export_endpoint: Annotated[Export | None, "Where to write host and port.", WriteOnly()] = None

    db_parameter_group_ref: Annotated[_Object, _reference("dbParameterGroupName")] = None
    db_subnet_group_ref: Annotated[_Object, _reference("dbSubnetGroupName")] = None
    kms_key_ref: Annotated[_Object, _reference("kmsKeyID")] = None
    master_user_secret_kms_key_ref: Annotated[_Object, _reference("masterUserSecretKMSKeyID")] = field(
        default=None, name="masterUserSecretKMSKeyRef"
    )
    monitoring_role_ref: Annotated[_Object, _reference("monitoringRoleARN")] = None
    performance_insights_kms_key_ref: Annotated[_Object, _reference("performanceInsightsKMSKeyID")] = field(
        default=None, name="performanceInsightsKMSKeyRef"
    )
    vpc_security_group_refs: Annotated[list[dict[str, Any]] | None, _reference("vpcSecurityGroupIDs")] = None
    db_cluster_snapshot_identifier: Annotated[str | None, _NO_RESTORE] = None
    destination_region: Annotated[str | None, _NO_SIGNING] = None
    pre_signed_url: Annotated[str | None, _NO_SIGNING] = field(default=None, name="preSignedURL")


class Endpoint(Model):
    address: str
    port: int


class Modification(Model):
    """A change that RDS has accepted, and that its status may not show yet."""

    before: Annotated[dict[str, str], "A digest of each field's old value."]
    available_since: str | None = None


class DBInstanceStatus(AwsStatus):
    db_instance_status: Annotated[str | None, "RDS's word for its state."] = None
    dbi_resource_id: Annotated[str | None, "Survives a rename."] = field(default=None, name="dbiResourceID")
    endpoint: Endpoint | None = None
    engine_version: Annotated[str | None, "The version that is running."] = None
    allocated_storage: Annotated[int | None, "The present size, in GiB."] = None
    pending: Annotated[list[str] | None, "Changes that RDS has accepted and not yet made."] = None
    master_user_secret_arn: Annotated[str | None, "Where RDS keeps the password."] = field(
        default=None, name="masterUserSecretARN"
    )
    password_source: Annotated[str | None, "A keyed hash of the password that needs no writing."] = None
    final_snapshot: Annotated[str | None, "The snapshot that the last deletion asked for."] = None
    modification: Modification | None = None
    rounded_iops: Annotated[int | None, "The IOPS that were asked for, if RDS rounded them up."] = field(
        default=None, name="roundedIOPS"
    )


class DBInstance(
    Resource,
    group=GROUP,
    version=VERSION,
    categories=["trueup"],
    unsupported=ACK_FIELDS["DBInstance"],
    referable=[
        "dbInstanceIdentifier",
        "dbClusterIdentifier",
        "sourceDBInstanceIdentifier",
        "dbSubnetGroupName",
        "dbParameterGroupName",
        "optionGroupName",
        "vpcSecurityGroupIDs",
        "kmsKeyID",
        "masterUserSecretKMSKeyID",
        "performanceInsightsKMSKeyID",
        "monitoringRoleARN",
        "domainIAMRoleName",
        "customIAMInstanceProfile",
    ],
    columns=[
        Column("State", ".status.dbInstanceStatus"),
        Column("Version", ".status.engineVersion"),
        Column("Endpoint", ".status.endpoint.address", wide=True),
    ],
):
    """An RDS database instance."""

    spec: Annotated[DBInstanceSpec, Schema(rules=[OnlyRemovable.rule("availabilityZone")])]
    status: DBInstanceStatus = field(default_factory=DBInstanceStatus)
