import msgspec
import pytest

from trueup.aws.eks.upgrade import Installed, judge_addons
from trueup.preflight.model.cluster import Node
from trueup.preflight.upgrade import (
    KubernetesVersion,
    control_plane_step,
    kube_proxy_skew,
    kubelet_skew,
    parse_target,
)


def verdicts(findings):
    return " ".join(each.verdict for each in findings)


def test_the_target():
    assert {parse_target(each) for each in ("1.35", "v1.35", "1.35.2")} == {"1.35"}
    for bad in ("", "1", "35", "2.0", "1.x", "1.035", "latest", "1.35\n"):
        with pytest.raises(ValueError, match="is not a Kubernetes version"):
            parse_target(bad)


@pytest.mark.parametrize(("target", "expected"), [(33, "unsafe"), (34, ""), (35, ""), (36, "unsafe")])
def test_the_control_plane_moves_one_step_up(target, expected):
    assert verdicts(control_plane_step(KubernetesVersion(1, 34), KubernetesVersion(1, target))) == expected


@pytest.mark.parametrize(
    ("version", "target", "expected"),
    [
        ("v1.32.9-eks-113cf36", 35, ""),
        ("v1.31.9-minimal-eksbuild.2", 35, "unsafe"),
        ("v1.36.0", 35, "unsafe"),
        ("v1.24.0", 26, ""),
        ("v1.24.0", 27, "unsafe"),
        ("latest", 35, "unknown"),
    ],
)
def test_skew(version, target, expected):
    status = {"nodeInfo": {"kubeletVersion": version}}
    nodes = [msgspec.convert({"metadata": {"name": name}, "status": status}, Node) for name in "ab"]
    assert verdicts(kubelet_skew(nodes, KubernetesVersion(1, target))) == expected
    image = f"r.test:5000/kube-proxy:{version}@sha256:{'a' * 64}"
    assert verdicts(kube_proxy_skew([image, image], KubernetesVersion(1, target))) == expected


def test_unreadable_nodes_are_not_safe():
    assert verdicts(kubelet_skew(None, KubernetesVersion(1, 35))) == "unknown"


@pytest.mark.parametrize(
    ("others", "fix"),
    [
        ({"v1.9": {"1.34", "1.35"}, "v1.10": {"1.34", "1.35"}, "v2": {"1.35"}}, "First update it to v1.10"),
        ({"v2": {"1.35"}}, "Update it to v2 right after"),
        ({}, "Wait for a version"),
    ],
)
def test_an_add_on_is_given_a_version_that_would_do(others, fix):
    addons = [Installed("old", "v1", {"v1": {"1.34"}} | others), Installed("fit", "v1", {"v1": {"1.35"}})]
    [finding] = judge_addons(addons, "1.34", "1.35")
    assert finding.verdict == "unsafe" and finding.fix.startswith(fix)
