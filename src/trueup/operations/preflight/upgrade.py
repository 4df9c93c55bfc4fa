"""Would the cluster survive an upgrade of its control plane? The AWS SDK loads only if EKS is asked."""

import dataclasses
import re
from collections.abc import Sequence

from trueup.ext import Client, KubeError
from trueup.operations.connection.same_cluster import is_same_cluster
from trueup.preflight.findings import Finding
from trueup.preflight.model.cluster import Node
from trueup.preflight.upgrade import (
    KubernetesVersion,
    control_plane_step,
    kube_proxy_skew,
    kubelet_skew,
    parse_target,
    version_in,
)

_ARN = re.compile(r"arn:aws[a-z-]*:eks:([a-z0-9]+(?:-[a-z0-9]+)+):\d{12}:cluster/([\w-]+)", re.ASCII)
_EKS_PARTS = "add-ons and upgrade insights"


async def check_upgrade(
    client: Client,
    nodes: Sequence[Node] | None,
    kube_proxy_images: Sequence[str],
    to_version: str,
    cluster_name: str | None,
) -> list[Finding]:
    """Nothing found means safe. `nodes` is None if they cannot be read."""
    target = KubernetesVersion(*map(int, parse_target(to_version).split(".")))
    found = [
        *await _control_plane(client, target),
        *kubelet_skew(nodes, target),
        *kube_proxy_skew(kube_proxy_images, target),
        *await _ask_eks(client, cluster_name, str(target)),
    ]
    return [dataclasses.replace(finding, check="upgrade") for finding in found]


async def _control_plane(client: Client, target: KubernetesVersion) -> list[Finding]:
    try:
        reported = str((await client.transport.json("GET", "/version")).get("gitVersion"))
    except KubeError as error:
        reported = str(error)
    if (current := version_in(reported)) is None:
        return [Finding("unknown", "the control plane's version is not known", "Try again", reported)]
    return [*control_plane_step(current, target)]


async def _ask_eks(client: Client, name: str | None, target: str) -> list[Finding]:
    arn = next(filter(None, map(_ARN.fullmatch, client.transport.connection.names)), None)
    if not (name := name or (arn[2] if arn else None)):
        return [Finding("unknown", f"EKS was not asked about {_EKS_PARTS}", "On EKS, pass --cluster-name")]

    from trueup.aws.client.errors import AwsError
    from trueup.aws.eks.upgrade import addon_findings, cannot_ask, insight_findings
    from trueup.operations.preflight.own_aws import own_callers

    async with own_callers() as callers:
        aws = callers.own.in_region(arn[1] if arn and arn[2] == name else None)
        try:
            described = (await aws.call("eks", "DescribeCluster", name=name))["cluster"]
        except AwsError as error:
            return [cannot_ask(_EKS_PARTS, error)]
        if not await is_same_cluster(client, described):
            cause = f"{described['arn']} is not this cluster, so its {_EKS_PARTS} were not read"
            return [Finding("unknown", cause, "Check --cluster-name, AWS_PROFILE and AWS_REGION")]
        addons = await addon_findings(aws, name, described["version"], target)
        return addons + await insight_findings(aws, name, target)
