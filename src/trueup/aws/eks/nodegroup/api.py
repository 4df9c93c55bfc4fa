"""Translates between a node group's spec and EKS's requests and replies."""

from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from trueup import Plan
from trueup.aws.eks.nodegroup.rules import has_custom_ami, outgrew_release
from trueup.aws.eks.nodegroup.spec import LaunchTemplate, NodegroupSpec, ScalingConfig
from trueup.aws.fields.tags import visible_tags
from trueup.ext import to_plain

_NOT_SENT = ("clusterName", "name", "force", "clientRequestToken", "tags")


def state_of(group: Mapping[str, Any]) -> NodegroupSpec:
    """EKS's names are the spec's, but for the group's own."""
    named = {"name": group["nodegroupName"], "tags": visible_tags(group.get("tags", {}))}
    return msgspec.convert({"labels": {}, "taints": [], **group, **named}, NodegroupSpec)


def create_request(spec: NodegroupSpec) -> dict[str, Any]:
    request = {key: value for key, value in to_plain(spec).items() if key not in _NOT_SENT and value}
    if spec.scaling_config:
        request["scalingConfig"] = _all_sizes(spec.scaling_config)
    if spec.launch_template:
        request["launchTemplate"] = _template(spec.launch_template)
    if "updateConfig" in request:
        request["updateConfig"] = _with_limit(request["updateConfig"])
    return request


def _with_limit(pace: dict[str, Any]) -> dict[str, Any]:
    """EKS takes a strategy only beside a limit, so its own default is spelt out."""
    return pace if "maxUnavailablePercentage" in pace else {"maxUnavailable": 1} | pace


def _all_sizes(scaling: ScalingConfig) -> dict[str, int]:
    """EKS wants all three sizes at creation, or none."""
    least = scaling.min_size if scaling.min_size is not None else int(scaling.desired_size != 0)
    size = least if scaling.desired_size is None else scaling.desired_size
    return {"minSize": least, "desiredSize": size, "maxSize": scaling.max_size or max(size, 1)}


def _template(template: LaunchTemplate) -> Any:
    """EKS reports both the ID and the name, but accepts only one."""
    return to_plain(replace(template, name=None) if template.id else template)


def config_request(plan: Plan[NodegroupSpec]) -> dict[str, Any]:
    """Only the sizes that change are sent, so an autoscaler's latest decision is not overwritten."""
    labels, taints = plan.changes_to("labels"), plan.changes_to("taints")
    request = {
        "scalingConfig": {c.field.partition(".")[2]: c.desired for c in plan.changes_to("scalingConfig")},
        "labels": _filled(
            addOrUpdateLabels={c.member: c.desired for c in labels if c.desired is not None},
            removeLabels=[c.member for c in labels if c.desired is None],
        ),
        "taints": _filled(
            addOrUpdateTaints=[c.desired for c in taints if c.desired is not None],
            removeTaints=[c.observed for c in taints if c.desired is None],
        ),
    }
    if plan.changes_to("updateConfig"):
        request["updateConfig"] = pace = _with_limit(to_plain(plan.target.update_config))
        if plan.changes_to("updateConfig.maxUnavailable"):
            pace.pop("maxUnavailablePercentage", None)
        elif "maxUnavailablePercentage" in pace:
            pace.pop("maxUnavailable", None)
    return _filled(**request)


def roll_request(plan: Plan[NodegroupSpec], spec: NodegroupSpec, *, force: bool) -> dict[str, Any]:
    """Left out, the version may move to the cluster's and the release to the newest. So both are sent."""
    target, request = plan.target, _filled(force=force)
    if target.launch_template and plan.changes_to("launchTemplate"):
        request["launchTemplate"] = _template(target.launch_template)
    if has_custom_ami(target):
        return request
    release = target.release_version
    if plan.changes_to("version"):
        release = None if outgrew_release(spec) else spec.release_version
    return request | _filled(version=target.version, releaseVersion=release)


def _filled(**parts: Any) -> dict[str, Any]:
    return {name: part for name, part in parts.items() if part}
