"""What the running operator says of itself. Only it makes real writes, so only it meets every denial."""

import shlex
import time
from collections.abc import Iterator

from trueup.ext import Client
from trueup.operations.doctor.checks import DoctorCheck, Target, passed, problem, unchecked
from trueup.operations.status.overview import gather_overview
from trueup.runtime.health.tree import HealthReport, State

_HEALTH, _DENIALS = "Operator's health", "Denials that the operator met"
_MOST_CAUSES = 3


def check_health(target: Target) -> DoctorCheck:
    if target.install is None or (report := target.install.report) is None:
        fix = "Start the operator, or name its namespace with --operator-namespace."
        return unchecked(_HEALTH, "no report of it was read", fix, optional=target.has_no_operator)
    if report.is_stale(time.time()):
        detail = f"its last report is from {report.published_at}"
        return problem(
            _HEALTH,
            detail,
            "See whether it runs, and read its log:",
            f"{target.kubectl} get pods -n {target.home}",
        )
    causes = list(_causes(report.health))
    if causes or not report.ready:
        more = f"; and {len(causes) - _MOST_CAUSES} more" * (len(causes) > _MOST_CAUSES)
        detail = "; ".join(causes[:_MOST_CAUSES]) + more or "it is not ready"
        return problem(_HEALTH, detail, "See all of it with:", _status(target))
    return passed(_HEALTH, f"healthy at {report.published_at}")


def _causes(scope: HealthReport) -> Iterator[str]:
    """Of the narrowest scopes, since those above repeat them."""
    below = [cause for child in scope.children for cause in _causes(child)]
    if not below and scope.state is not State.HEALTHY:
        yield f"{scope.scope} {scope.name} is {scope.state.value}: {scope.cause}"
    yield from below


def _status(target: Target) -> str:
    return shlex.join(["trueup", "status", *target.cluster_arguments, "-n", target.home])


async def check_denials(client: Client, target: Target) -> list[DoctorCheck]:
    """A denied write stalls one object, and leaves the operator healthy."""
    overview = await gather_overview(client, target.home, target.home)
    if denied := [each for each in overview.stalled if each.reason == "AccessDenied"]:
        first = denied[0]
        detail = (
            f"{len(denied)} stalled, such as {first.kind} {first.namespace}/{first.name}: {first.message}"
        )
        return [problem(_DENIALS, detail, "See all of them with:", _status(target))]
    if overview.gaps:
        return [
            unchecked(
                _DENIALS, "some objects cannot be read", "Run trueup doctor as a cluster administrator."
            )
        ]
    return [passed(_DENIALS, "no object is stalled by one")]
