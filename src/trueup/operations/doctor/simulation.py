"""Asks IAM's policy simulator whether a controller may write. Nothing is written to find out."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from trueup import TrueupError
from trueup.aws.client.actions import Permissions, iam_action, is_write
from trueup.aws.client.caller import Caller
from trueup.aws.iam import OWNER_TAG, permissions_of
from trueup.operations.doctor.checks import DoctorCheck, passed, problem, unchecked

_MADE_UP = "trueup-doctor"


@dataclass(frozen=True)
class SimulatedAnswer:
    action: str
    resource: str
    decision: str
    # The policy has a condition on something that only a real request has.
    lacks_context: bool = False

    @property
    def is_write(self) -> bool:
        return is_write(self.action.partition(":")[2])


def principal_of(identity: str) -> str:
    """The simulator takes a role, and not one of its sessions."""
    return re.sub(r":sts::(\d+):assumed-role/([^/]+)/.*", r":iam::\1:role/\2", identity)


@dataclass(frozen=True)
class Simulation:
    """`aws` asks about `identity`. The rest describes the requests that the operator would make."""

    aws: Caller
    identity: str
    cluster: str | None
    owner_id: str | None
    # Whether the default deletion policy needs the action that deletes.
    deletes: bool

    async def check(self, name: str, controller: str, zone_ids: Sequence[str]) -> DoctorCheck:
        needs, principal = permissions_of(controller), principal_of(self.identity)
        try:
            answers = [
                answer
                for resource, actions in self._questions(needs, zone_ids).items()
                for answer in await self._ask(principal, resource, actions)
            ]
        except TrueupError as error:
            fix = f"Run this as someone with iam:SimulatePrincipalPolicy on {principal}, which only reads."
            return unchecked(name, f"IAM's simulator gave no answer: {error}", fix)
        optional = iam_action(*needs.delete) if needs.delete and not self.deletes else None
        return judge_writes(
            name, controller, principal, [each for each in answers if each.action != optional]
        )

    def _questions(self, needs: Permissions, zone_ids: Sequence[str]) -> dict[str, list[str]]:
        """Actions, by the resource to try them on."""
        _, partition, _, _, account, _ = self.identity.split(":", 5)
        actions = sorted(needs.called() - set(needs.anywhere))
        if zone_ids:
            writes = [action for action in actions if is_write(action.partition(":")[2])]
            return {f"arn:{partition}:route53:::hostedzone/{id}": writes for id in zone_ids}
        parts = {
            "region": self.aws.region,
            "account": account,
            "cluster": self.cluster or _MADE_UP,
            "prefix": "",
        }
        questions: dict[str, list[str]] = {}
        for action in actions:
            template = needs.parent if needs.parent and ":Create" in action else needs.resource
            arn = template.format(**parts).replace("arn:*", f"arn:{partition}").replace("*", _MADE_UP)
            questions.setdefault(arn, []).append(action)
        return questions

    async def _ask(self, principal: str, resource: str, actions: Sequence[str]) -> list[SimulatedAnswer]:
        known = {
            "aws:RequestedRegion": self.aws.region,
            "aws:ResourceAccount": principal.split(":")[4],
            f"aws:RequestTag/{OWNER_TAG}": self.owner_id,
            f"aws:ResourceTag/{OWNER_TAG}": self.owner_id,
        }
        context = [
            {"ContextKeyName": key, "ContextKeyValues": [value], "ContextKeyType": "string"}
            for key, value in known.items()
            if value
        ]
        asked = {"PolicySourceArn": principal, "ActionNames": actions, "ResourceArns": [resource]}
        pages = self.aws.pages("iam", "SimulatePrincipalPolicy", "Marker", ContextEntries=context, **asked)
        return [_answer(each, resource) async for page in pages for each in page["EvaluationResults"]]


def _answer(result: Mapping[str, Any], resource: str) -> SimulatedAnswer:
    parts = (result, *result.get("ResourceSpecificResults", ()))
    lacks_context = any(part.get("MissingContextValues") for part in parts)
    return SimulatedAnswer(result["EvalActionName"], resource, result["EvalDecision"], lacks_context)


def judge_writes(
    name: str, controller: str, principal: str, answers: Sequence[SimulatedAnswer]
) -> DoctorCheck:
    """A refusal is a problem only if a policy that is limited to other names cannot explain it."""
    refused = [each for each in answers if each.is_write and each.decision != "allowed"]
    if not refused:
        count = len({each.action for each in answers if each.is_write})
        return passed(name, f"IAM's simulator allows {principal} the controller's own writes ({count})")
    # The policy that trueup prints limits reads and writes to the same names.
    covers_made_up = any(each.decision == "allowed" and _MADE_UP in each.resource for each in answers)
    certain = [
        each
        for each in refused
        if not each.lacks_context
        and (each.decision == "explicitDeny" or covers_made_up or _MADE_UP not in each.resource)
    ]
    shown = certain or refused
    actions, resources = (
        ", ".join(sorted({getattr(a, part) for a in shown})) for part in ("action", "resource")
    )
    detail = f"IAM's simulator denies {principal} {actions} on {resources}"
    policy = f"trueup iam-policy --controllers {controller}"
    if certain:
        fix = "Attach the policy that this prints. It allows those writes on every resource:"
        return problem(name, detail, fix, policy)
    fix = f"Its policy may be limited to other names, or by a condition. Compare it with {policy}."
    return unchecked(name, detail, fix)
