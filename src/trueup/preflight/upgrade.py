"""Kubernetes's rules on version skew, applied to an upgrade of the control plane. Pure."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from trueup.ext import first_few
from trueup.preflight.findings import Finding
from trueup.preflight.images.names import parse_image
from trueup.preflight.model.cluster import Node


class KubernetesVersion(NamedTuple):
    major: int
    minor: int

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}"


def parse_target(text: str) -> str:
    """Such as 1.35. A leading v and a patch number are dropped."""
    if not (match := re.fullmatch(r"v?(1\.(?:0|[1-9]\d{0,2}))(?:\.\d+)?", text, re.ASCII)):
        raise ValueError(f"{text!r} is not a Kubernetes version; write it as in 1.35")
    return match[1]


def version_in(text: str) -> KubernetesVersion | None:
    """Of what a component reports, such as v1.33.5-eks-113cf36."""
    match = re.match(r"v?(1)\.(\d{1,3})(?!\d)", text, re.ASCII)
    return KubernetesVersion(int(match[1]), int(match[2])) if match else None


def control_plane_step(current: KubernetesVersion, target: KubernetesVersion) -> Iterator[Finding]:
    if target < current:
        yield Finding(
            "unsafe", f"{target} is older than the control plane's {current}", "Name a later version"
        )
    elif target.minor > current.minor + 1:
        cause = f"the control plane cannot go from {current} to {target} in one step"
        yield Finding("unsafe", cause, f"Upgrade to 1.{current.minor + 1} first")


def kubelet_skew(nodes: Sequence[Node] | None, target: KubernetesVersion) -> Iterator[Finding]:
    if nodes is None:
        yield Finding("unknown", "the kubelets' versions cannot be read", "Grant list on nodes")
    by_version: dict[KubernetesVersion | None, list[str]] = defaultdict(list)
    for node in nodes or ():
        by_version[version_in(node.status.node_info.kubelet_version)].append(node.metadata.name)
    for version, names in by_version.items():
        yield from _skew("kubelet", version, target, f"on {first_few(sorted(names), 3)}")


def kube_proxy_skew(images: Sequence[str], target: KubernetesVersion) -> Iterator[Finding]:
    for image in dict.fromkeys(images):
        name = parse_image(image.partition("@")[0])
        yield from _skew("kube-proxy", name and version_in(name.reference), target, image)


def _skew(
    component: str, version: KubernetesVersion | None, target: KubernetesVersion, evidence: str
) -> Iterator[Finding]:
    if version is None:
        yield Finding("unknown", f"the version of a {component} is not known", "Check it by hand", evidence)
    elif version > target:
        cause = f"{component} {version} would be newer than a control plane at {target}"
        yield Finding("unsafe", cause, f"Run {component} {target} or older", evidence)
    elif target.minor - version.minor > (most := 3 if version.minor >= 25 else 2):
        cause = f"{component} {version} would be more than {most} minor versions behind {target}"
        oldest = target.minor - (3 if target.minor >= 28 else 2)
        yield Finding("unsafe", cause, f"First upgrade {component} to 1.{oldest} or later", evidence)
