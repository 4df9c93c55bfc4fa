"""May nodes be replaced or removed now? Whatever cannot be read counts as no.

The messages become part of a Hold, so they carry no times, counts or pod names.
"""

from collections.abc import Sequence

from trueup import (
    OPERATOR_NAMESPACE,
    Context,
    Model,
    Objection,
    Resource,
    Right,
    Settings,
    TrueupError,
)
from trueup.aws.accounts.callers import Callers
from trueup.aws.client.caller import Caller
from trueup.aws.client.errors import AwsError
from trueup.aws.eks.base import NOT_FOUND
from trueup.aws.outlook import InstallContext, Outlook
from trueup.aws.settings import AwsSettings
from trueup.coredns.cluster.stored import current_verdict, rollback_command
from trueup.ext import Clock, KubeError
from trueup.preflight.monitor.store import ANY_GROUP, VERDICTS, load_verdicts
from trueup.preflight.settings import CONTROLLER as PREFLIGHT

_CRITICAL_ADDONS = ("coredns", "vpc-cni", "kube-proxy")

_GROUP_LABEL = "eks.amazonaws.com/nodegroup"


class Node(Resource, group="", version="v1", namespaced=False, foreign=True):
    """A Node, with its metadata only."""


class Placement(Model):
    node_name: str = ""


class PlacedPod(Resource, kind="Pod", group="", version="v1", foreign=True):
    spec: Placement


PLACEMENT_RIGHTS = (
    Right(PlacedPod, ["get"], namespace=OPERATOR_NAMESPACE),
    Right(Node, ["get"], optional=True),
)

# A reason, and its cause in words.
_Doubt = tuple[str, str]


async def gate(
    aws: Caller, cluster: str, group: str, ctx: Context | Outlook, action: str, fields: Sequence[str] = ()
) -> list[Objection]:
    """Why `action`, which disrupts the nodes of `group`, must wait.

    A plan only notes what its user cannot read, because the operator mostly can.
    """
    install: InstallContext
    if isinstance(ctx, Context):
        install, unknowns = ctx, None
    elif ctx.install is not None:
        install, unknowns = ctx.install, ctx.unknowns
    else:
        ctx.unknowns.append(
            "The node gate could not be read. If it is closed, disrupting nodes needs approval."
        )
        return []
    elsewhere = await _other_cluster(aws, cluster, install)
    doubts = [elsewhere] if elsewhere else [await _dns(install), await _workloads(group, install, unknowns)]
    doubts += [await _addon(aws, cluster, name) for name in _CRITICAL_ADDONS]
    return [
        Objection(reason, f"{action} waits: {cause}", fields=fields) for reason, cause in filter(None, doubts)
    ]


async def own_nodes(aws: Caller, cluster: str, group: str, ctx: Context | Outlook) -> list[Objection]:
    """An operator that deletes the group it runs on may never be there to create it again."""
    if isinstance(ctx, Outlook):
        ctx.unknowns.append("The operator refuses to replace a node group that it runs on.")
        return []
    home = ctx.use(AwsSettings).cluster_name
    if ctx.pod_name is None or home not in (None, cluster) or not await ctx.use(Callers).is_home(aws):
        return []
    try:
        pod = await ctx.client.get(PlacedPod, ctx.pod_name, ctx.operator_namespace)
        node = await ctx.client.get(Node, pod.spec.node_name) if pod and pod.spec.node_name else None
    except TrueupError as error:
        ctx.log.warning("the operator's node cannot be read", error=str(error))
        node = None
    if node is None:
        message = "The operator cannot read its own Pod and Node, so check that it does not run in this group"
        return [Objection("OperatorNodeUnknown", message)]
    if node.metadata.labels.get(_GROUP_LABEL) != group:
        return []
    message = (
        "the node group is not replaced, as the operator runs on it and could not create it again. "
        "Move the operator to other nodes, or create a group with another name"
    )
    return [Objection("OperatorRunsHere", message, approvable=False)]


async def _other_cluster(aws: Caller, cluster: str, ctx: InstallContext) -> _Doubt | None:
    home = ctx.use(AwsSettings).cluster_name
    if home is None:
        cause = "--cluster-name is not set"
    elif cluster != home:
        cause = f"the operator runs in {home}"
    elif not await ctx.use(Callers).is_home(aws):
        cause = "it is not in the operator's own account and region"
    else:
        return None
    return "ClusterUnverified", f"CoreDNS in the cluster {cluster} cannot be checked, because {cause}"


async def _dns(ctx: InstallContext) -> _Doubt | None:
    try:
        verdict = await current_verdict(ctx.client, ctx.operator_namespace)
    except TrueupError as error:
        ctx.log.warning("the CoreDNS verdict cannot be read", error=str(error))
        return "CoreDnsUnverified", (
            "CoreDNS is not known to be restart-safe, because its verdict, ConfigMap or Deployment "
            "cannot be read. See the operator's log, and grant it get on them"
        )
    if verdict.safety == "safe":
        return None
    if verdict.safety == "unsafe":
        rollback = rollback_command(ctx.operator_namespace, ctx.use(AwsSettings).cluster_name)
        return "CoreDnsUnsafe", (
            f"CoreDNS would not survive a restart ({verdict.reason}). "
            f"See trueup check --live, then fix the cause or run {rollback}"
        )
    return "CoreDnsUnverified", (
        f"CoreDNS is not known to be restart-safe ({verdict.reason}). "
        "See trueup check --live, and make sure that the coredns controller runs"
    )


async def _workloads(group: str, ctx: InstallContext, unknowns: list[str] | None) -> _Doubt | None:
    if PREFLIGHT not in ctx.use(Settings).controllers:
        return None
    try:
        verdicts = await load_verdicts(ctx.client, ctx.operator_namespace)
    except TrueupError as error:
        if unknowns is not None and isinstance(error, KubeError):
            unknowns.append(
                "The workloads on the nodes were not checked, because you cannot read the ConfigMap "
                f"{ctx.operator_namespace}/{VERDICTS}. If one is unsafe, disrupting nodes needs approval."
            )
            return None
        ctx.log.warning("the preflight verdicts cannot be read", error=str(error))
        verdicts = None
    if verdicts is None or verdicts.is_stale(ctx.use(Clock).now()):
        return "WorkloadsUnverified", "the preflight controller has no present verdicts. See trueup status"
    if unsafe := verdicts.unsafe_on.get(group) or verdicts.unsafe_on.get(ANY_GROUP):
        return "WorkloadsUnsafe", f"pods on its nodes would not come back: {unsafe}. See trueup preflight"
    return None


async def _addon(aws: Caller, cluster: str, name: str) -> _Doubt | None:
    try:
        reply = await aws.find("eks", "DescribeAddon", NOT_FOUND, clusterName=cluster, addonName=name)
    except AwsError as error:
        return "AddonUnreadable", f"eks:DescribeAddon fails for the add-on {name} ({error.reason})"
    if reply is None or reply["addon"]["status"] != "DEGRADED":
        return None
    codes = sorted({issue.get("code", "") for issue in reply["addon"].get("health", {}).get("issues", ())})
    return "AddonDegraded", f"the add-on {name} is DEGRADED ({', '.join(codes) or 'EKS lists no issue'})"
