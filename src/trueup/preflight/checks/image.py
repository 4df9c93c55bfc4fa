"""Could a new node pull each image, and would it be the image that runs now?"""

import asyncio
import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from trueup.preflight.checks.nodes import eligible_nodes, placement_of
from trueup.preflight.findings import NO_POD, CannotTell, Finding
from trueup.preflight.images.answers import ImageGone, ImageManifest, PullRefused, runs_on
from trueup.preflight.images.logins import Login, logins_for
from trueup.preflight.images.lookup import Answer, Images
from trueup.preflight.images.names import ImageName, parse_image, parse_image_id
from trueup.preflight.images.pull_secrets import PullSecrets, pull_secrets
from trueup.preflight.model.cluster import Node
from trueup.preflight.model.pods import Pod, PodSpec
from trueup.preflight.survey import Check, Replacement, Survey

_MOST_LOGINS = 10
# EKS runs no other platform there.
_FARGATE = frozenset({"linux/amd64"})


class _Use(NamedTuple):
    image: str
    pull_policy: str
    name: str
    is_volume: bool = False


def image_check(images: Images) -> Check:
    async def run(new: Replacement, survey: Survey) -> list[Finding]:
        secrets = await pull_secrets(new, survey)
        found = await asyncio.gather(*(_judge(use, new, survey, images, secrets) for use in _uses(new.spec)))
        return [finding for findings in found for finding in findings]

    return Check("image", run)


def _uses(spec: PodSpec) -> list[_Use]:
    return [_Use(each.image, each.image_pull_policy, each.name) for each in spec.all_containers] + [
        _Use(source["reference"], source.get("pullPolicy", ""), each["name"], is_volume=True)
        for each in spec.volumes
        if (source := each.get("image")) and source.get("reference")
    ]


async def _judge(
    use: _Use, new: Replacement, survey: Survey, images: Images, secrets: PullSecrets
) -> list[Finding]:
    where = f"{'volume' if use.is_volume else 'container'} {use.name}"
    if (name := parse_image(use.image)) is None:
        return [
            Finding("unsafe", f"{use.image[:200]!r} is not a valid image name", "Correct the name", where)
        ]
    if use.pull_policy == "Never":
        return []
    keyring = (entry for each in secrets.keyrings.values() for entry in each)
    logins = [] if name.in_ecr else logins_for(name, keyring)
    tries: Sequence[Login | None] = logins[:_MOST_LOGINS] or (None,)
    failures: list[Answer] = []
    for login in tries:
        if isinstance(answer := await images.find(name, login), ImageManifest):
            break
        failures.append(answer)
    if not isinstance(answer, ImageManifest):
        found = [_failure(name, failures, secrets, len(logins), new.namespace)]
    elif use.is_volume:  # It needs no platform, and a pod's status does not say which digest it got.
        found = []
    else:
        running = _running(new.pods, use.name)
        found = []
        try:
            found += await _moved(name, answer, use, running, images)
            found += await _platform(name, login, answer, running, new, survey, images)
        except CannotTell as error:
            found.append(error.finding)
    return [dataclasses.replace(each, evidence=f"{where}{each.evidence}") for each in found]


def _failure(
    name: ImageName, answers: Sequence[Answer], secrets: PullSecrets, logins: int, namespace: str
) -> Finding:
    """Why none of the logins gave the image."""
    if unknown := next((each for each in answers if isinstance(each, Finding)), None):
        return unknown
    unread = secrets.unread
    if logins > _MOST_LOGINS:
        cause = f"only {_MOST_LOGINS} of the {logins} logins for {name.registry} were tried"
        unread = Finding("unknown", cause, "Remove the logins that are no longer valid")
    gone = next((each for each in answers if isinstance(each, ImageGone)), None)
    if gone and gone.is_archived:
        return Finding(
            "unsafe", f"the image {name} is archived", "Restore it in ECR, and wait until it is active"
        )
    # A registry may hide a whole repository from those without a login.
    if gone and (not unread or name.in_ecr or gone.code == "MANIFEST_UNKNOWN"):
        fix = "Push it again, or change the workload to an image that exists"
        return Finding("unsafe", f"the image {name} is gone from its registry", fix, f": {gone.code}")
    if unread:
        return dataclasses.replace(unread, evidence=f": {name} may need a login")
    code = next(f": {each.code}" for each in answers if isinstance(each, PullRefused))
    if logins:
        sent = ", ".join(
            f"{namespace}/{key}" for key, ring in secrets.keyrings.items() if logins_for(name, ring)
        )
        fix = "Renew the login, and check that the repository exists and that the login may pull from it"
        return Finding("unsafe", f"the image {name} is refused with the pull secret {sent}", fix, code)
    if secrets.faults:
        cause = f"{secrets.faults[0]}, and {name.registry} demands a login"
        return Finding("unsafe", cause, "Create it with kubectl create secret docker-registry", code)
    cause = f"{name.registry} demands a login, and no pull secret has one"
    return Finding(
        "unknown", cause, "Nothing, if the nodes have their own. If not, add a pull secret", f": {name}"
    )


def _running(pods: Sequence[Pod], container: str) -> list[tuple[Pod, ImageName]]:
    """The repo digest that each ready pod reports."""
    statuses = ((pod, each) for pod in pods if pod.is_ready for each in pod.containers)
    return [
        (pod, id)
        for pod, each in statuses
        if each.name == container and (id := parse_image_id(each.image_id))
    ]


async def _moved(
    name: ImageName, found: ImageManifest, use: _Use, running: Sequence[tuple[Pod, ImageName]], images: Images
) -> list[Finding]:
    digests = {id.reference for _, id in running}
    if name.is_pinned or found.digest in digests:
        return []
    # A mirror's copy may have another digest, and an outdated pod was started from another tag.
    is_comparable = any(
        id.location == name.location
        and any(c.name == use.name and parse_image(c.image) == name for c in pod.read_spec().all_containers)
        for pod, id in running
    )
    if not is_comparable or digests & (await images.read(name, found)).children:
        return []
    cause = f"the tag {name} has moved to an image that no ready pod runs"
    fix = "Pin the digest that runs now, or start one pod with the new image and watch it"
    return [
        Finding("untried", cause, fix, f" runs {min(digests)[:19]}, and the tag gives {found.digest[:19]}")
    ]


async def _platform(
    name: ImageName,
    login: Login | None,
    found: ImageManifest,
    running: Sequence[tuple[Pod, ImageName]],
    new: Replacement,
    survey: Survey,
    images: Images,
) -> list[Finding]:
    spec = new.spec
    needed = _FARGATE if spec.is_on_fargate else await survey.once(_needed_platforms, placement_of(spec))
    of_node, digests = await survey.once(_node_platforms), found.children | {found.digest}
    unproved = needed - {of_node.get(pod.node) for pod, id in running if id.reference in digests}
    if not unproved:
        return []
    offered = await images.platforms(name, login, found)
    if not (lacking := {each for each in unproved if not runs_on(offered, each)}):
        return []
    images.count_as_failure(name, login)
    cause = f"the image {name} is not built for {', '.join(sorted(lacking))}"
    fix = "Build it for that platform, or select nodes by kubernetes.io/arch and kubernetes.io/os"
    if lacking == needed:
        return [Finding("unsafe", cause, fix, ": no node that it may use could run it")]
    return [Finding("unsafe", cause, fix, ": some nodes that it may use could not run it", dooms=NO_POD)]


async def _needed_platforms(survey: Survey, placement: bytes) -> frozenset[str]:
    nodes = await survey.once(eligible_nodes, placement)
    return frozenset(platform for node in nodes.values() if (platform := node.platform))


async def _node_platforms(survey: Survey) -> dict[str, str | None]:
    """With the nodes that are leaving, whose pods are proof too."""
    return {node.metadata.name: node.platform for node in await survey.reader.all(Node)}
