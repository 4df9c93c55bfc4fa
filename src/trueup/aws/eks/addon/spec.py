"""The `Addon` object."""

from typing import Annotated

from msgspec import field

from trueup import Column, Compare, Identifies, Model, Resource, Schema, WriteOnly, as_set
from trueup.aws.ack import ACK_FIELDS
from trueup.aws.eks.addon.values import readable_values
from trueup.aws.eks.base import ClusterName
from trueup.aws.fields.tags import TagMap
from trueup.aws.kind import GROUP, VERSION, AwsStatus
from trueup.ext import UpdateRecord, digest

# The fields that UpdateAddon writes.
SOFTWARE_FIELDS = ("addonVersion", "configurationValues", "serviceAccountRoleARN", "podIdentityAssociations")


class PodIdentity(Model):
    role_arn: Annotated[str, Schema("The IAM role.", pattern="^arn:")] = field(name="roleARN")
    service_account: Annotated[str, "One of the add-on's service accounts."]


class AddonSpec(Model):
    cluster_name: ClusterName
    name: Annotated[
        str, Identifies("Such as coredns or vpc-cni.", pattern=r"^[0-9A-Za-z][\w.-]*$", max_length=100)
    ]
    addon_version: Annotated[str | None, "Left out, EKS picks one at creation and it is kept."] = None
    configuration_values: Annotated[
        str | None, "JSON or YAML, compared parsed and replaced as a whole. {} clears it."
    ] = None
    resolve_conflicts: Annotated[
        str | None,
        Schema(
            "What a write does to fields edited in the cluster.", enum=["", "NONE", "OVERWRITE", "PRESERVE"]
        ),
        WriteOnly(),
    ] = None
    service_account_role_arn: Annotated[str | None, Schema("The role for IRSA.", pattern="^(arn:|$)")] = (
        field(default=None, name="serviceAccountRoleARN")
    )
    pod_identity_associations: Annotated[
        list[PodIdentity] | None, "All of the add-on's associations. [] removes them.", Compare(as_set)
    ] = None
    preserve_on_delete: Annotated[
        bool | None,
        "Default: true, which leaves the software running when the add-on is deleted.",
        WriteOnly(),
    ] = None
    tags: TagMap = None

    @property
    def attempt(self) -> str:
        """Identifies what the spec asks of UpdateAddon, so that an edit to a tag is no new attempt."""
        values = self.configuration_values and readable_values(self.configuration_values)
        roles = (self.service_account_role_arn, self.pod_identity_associations)
        return digest(self.addon_version, values, self.resolve_conflicts, roles)[:16]


class AddonUpdate(UpdateRecord):
    error: str | None = field(default=None, name="errors")
    attempt: Annotated[str, "Identifies the spec that it was sent for."]


class Trial(Model):
    """A write to CoreDNS with which no new pod has answered yet."""

    attempt: str
    started_at: str
    waiting_since: Annotated[str | None, "When EKS was first seen to have finished."] = None


class Rollback(Model):
    """A spec that was taken back, and is not tried again."""

    generation: int
    attempt: str
    cause: str
    sent: bool = False


class AddonStatus(AwsStatus):
    status: Annotated[str | None, "As EKS reports it, such as ACTIVE or DEGRADED."] = None
    addon_version: Annotated[str | None, "The version that EKS reports."] = None
    issues: Annotated[list[str] | None, "The health issues that EKS reports."] = None
    update: Annotated[AddonUpdate | None, "The last update that trueup started."] = None
    trial: Trial | None = None
    rollback: Rollback | None = None


class Addon(
    Resource,
    group=GROUP,
    version=VERSION,
    categories=["trueup"],
    unsupported=ACK_FIELDS["Addon"],
    referable=["serviceAccountRoleARN", "podIdentityAssociations.roleARN"],
    columns=[
        Column("Cluster", ".spec.clusterName"),
        Column("Version", ".status.addonVersion"),
        Column("Status", ".status.status"),
    ],
):
    """An EKS add-on."""

    spec: AddonSpec
    status: AddonStatus = field(default_factory=AddonStatus)
