"""The `Nodegroup` object. Its field names are ACK's."""

from typing import Annotated

from msgspec import field

from trueup import Column, Compare, Fixed, Identifies, Members, Model, Resource, Schema, WriteOnly, as_set
from trueup.aws.ack import ACK_FIELDS
from trueup.aws.eks.base import ClusterName
from trueup.aws.fields.blanks import BlankIsUnset
from trueup.aws.fields.tags import TagMap
from trueup.aws.kind import GROUP, VERSION, AwsStatus
from trueup.ext import UpdateRecord, UpdateState

# The fields of UpdateNodegroupConfig, and those of UpdateNodegroupVersion, which replaces every node.
CONFIG_FIELDS = ("scalingConfig", "labels", "taints", "updateConfig")
ROLL_FIELDS = ("version", "releaseVersion", "launchTemplate")


class ScalingConfig(Model):
    min_size: Annotated[int | None, Schema("The fewest nodes.", minimum=0)] = None
    max_size: Annotated[int | None, Schema("The most nodes.", minimum=0), BlankIsUnset()] = None
    desired_size: Annotated[int | None, Schema("Leave it out if an autoscaler sets it.", minimum=0)] = None


class Taint(Model):
    key: str
    effect: Annotated[
        str, Schema("NO_EXECUTE evicts pods.", enum=["NO_SCHEDULE", "NO_EXECUTE", "PREFER_NO_SCHEDULE"])
    ]
    value: str | None = None


def taint_name(taint: Taint) -> str:
    return f"{taint.key}:{taint.effect}"


def _same_value(wanted: Taint, observed: Taint) -> bool:
    return (wanted.value or "") == (observed.value or "")


class UpdateConfig(Model):
    max_unavailable: Annotated[
        int | None, Schema("Nodes replaced at once.", minimum=0, maximum=100), BlankIsUnset()
    ] = None
    max_unavailable_percentage: Annotated[
        int | None, Schema("The same as a share. Set one of the two.", minimum=0, maximum=100), BlankIsUnset()
    ] = None
    update_strategy: Annotated[
        str | None,
        Schema("MINIMAL removes old nodes before it adds new ones.", enum=["", "DEFAULT", "MINIMAL"]),
    ] = None


class LaunchTemplate(Model):
    id: Annotated[str | None, "A change replaces the group.", Fixed()] = None
    name: Annotated[str | None, "Instead of id. A change replaces the group.", Fixed()] = None
    # EKS reads $Latest and $Default back as numbers, so they would never match.
    version: Annotated[
        str | None, Schema("A number. A change rolls the nodes.", pattern=r"^([1-9]\d*)?$")
    ] = None


class RemoteAccess(Model):
    ec2_ssh_key: str | None = field(default=None, name="ec2SshKey")
    source_security_groups: Annotated[list[str] | None, Compare(as_set)] = None


class NodegroupSpec(Model):
    cluster_name: ClusterName
    name: Annotated[str, Identifies("The node group.", pattern=r"^[0-9A-Za-z][A-Za-z0-9_-]*$", max_length=63)]
    node_role: Annotated[str | None, "The ARN of the nodes' IAM role. Needed to create.", Fixed()] = None
    subnets: Annotated[list[str] | None, "Subnet IDs. Needed to create.", Compare(as_set), Fixed()] = None
    instance_types: Annotated[list[str] | None, "A change replaces the group.", Compare(as_set), Fixed()] = (
        None
    )
    ami_type: Annotated[str | None, "Such as AL2023_x86_64_STANDARD.", Fixed()] = None
    capacity_type: Annotated[str | None, "ON_DEMAND, SPOT or CAPACITY_BLOCK.", Fixed()] = None
    disk_size: Annotated[int | None, Schema("The root disk, in GiB.", minimum=0), Fixed()] = None
    remote_access: Annotated[RemoteAccess | None, "SSH access. A change replaces the group.", Fixed()] = None
    scaling_config: ScalingConfig | None = None
    labels: Annotated[dict[str, str] | None, "Node labels. Those that others added are kept.", Members()] = (
        None
    )
    taints: Annotated[
        list[Taint] | None,
        Schema("Node taints. Those that others added are kept.", max_length=50),
        Members(taint_name),
        Compare(_same_value),
    ] = None
    update_config: UpdateConfig | None = None
    version: Annotated[
        str | None, Schema("The Kubernetes version. A change rolls the nodes.", pattern=r"^(\d+\.\d+)?$")
    ] = None
    release_version: Annotated[str | None, "The AMI release. A change rolls the nodes."] = None
    launch_template: LaunchTemplate | None = None
    force: Annotated[
        bool | None, "Roll even against PodDisruptionBudgets. Each such roll needs a Hold.", WriteOnly()
    ] = None
    client_request_token: Annotated[
        str | None, "Any text. Change it to try a failed update again.", WriteOnly()
    ] = None
    tags: TagMap = None


class NodegroupUpdate(UpdateRecord):
    """An update that trueup started."""

    state: UpdateState = field(default="InProgress", name="status")
    generation: Annotated[int, "The generation of the spec that it was for."]
    forced: bool = False
    converged: Annotated[bool, "Whether its result was read back."] = False
    error_code: str | None = None


class NodegroupStatus(AwsStatus):
    status: Annotated[str | None, "The status that EKS reports."] = None
    version: Annotated[str | None, "The Kubernetes version that EKS reports."] = None
    release_version: Annotated[str | None, "The AMI release that EKS reports."] = None
    desired_size: Annotated[int | None, "The size that EKS reports."] = None
    replaced_sizes: Annotated[ScalingConfig | None, "During a replacement, the sizes of the old group."] = (
        None
    )
    last_config_update: NodegroupUpdate | None = None
    last_roll: NodegroupUpdate | None = None


class Nodegroup(
    Resource,
    group=GROUP,
    version=VERSION,
    categories=["trueup"],
    unsupported=ACK_FIELDS["Nodegroup"],
    referable=["nodeRole", "subnets", "remoteAccess", "launchTemplate"],
    columns=[
        Column("Cluster", ".spec.clusterName"),
        Column("Version", ".status.version"),
        Column("Release", ".status.releaseVersion", wide=True),
    ],
):
    """An EKS managed node group."""

    spec: NodegroupSpec
    status: NodegroupStatus = field(default_factory=NodegroupStatus)
