"""EKS access policies, and their associations with access entries."""

from datetime import UTC, datetime

from trueup.sandbox.aws.calls import Params
from trueup.sandbox.aws.eks.access_entries import AccessEntries
from trueup.sandbox.aws.eks.access_rules import STANDARD
from trueup.sandbox.aws.eks.replies import invalid, listing, not_found

_PREFIX = "arn:aws:eks::aws:cluster-access-policy/"
_NODE_POLICY = "AmazonEKSAutoNodePolicy"
_NAMES = (
    "AmazonEKSAdminPolicy",
    "AmazonEKSAdminViewPolicy",
    _NODE_POLICY,
    "AmazonEKSClusterAdminPolicy",
    "AmazonEKSEditPolicy",
    "AmazonEKSViewPolicy",
)
_POLICIES = {_PREFIX + name: {"name": name, "arn": _PREFIX + name} for name in _NAMES}


class AccessPolicies:
    def __init__(self, entries: AccessEntries) -> None:
        self._entries = entries

    def list_access_policies(self, params: Params) -> Params:
        return listing("accessPolicies", _POLICIES, params)

    def associate_access_policy(self, params: Params) -> Params:
        entry, arn = self._entries.latest(params), params["policyArn"]
        if arn not in _POLICIES:
            raise not_found("The specified policyArn could not be found.")
        if entry.type != STANDARD and (entry.type, arn) != ("EC2", _PREFIX + _NODE_POLICY):
            raise invalid(f"This policy cannot be associated with an access entry of type {entry.type}.")
        now = datetime.now(UTC)
        entry.policies[arn] = {
            "policyArn": arn,
            "accessScope": _scope(params["accessScope"]),
            "associatedAt": entry.policies.get(arn, {}).get("associatedAt", now),
            "modifiedAt": now,
        }
        self._entries.save(entry)
        return _subject(params) | {"associatedAccessPolicy": entry.policies[arn]}

    def disassociate_access_policy(self, params: Params) -> Params:
        entry = self._entries.latest(params)
        if entry.policies.pop(params["policyArn"], None) is None:
            raise not_found("The specified policyArn is not associated with this access entry.")
        self._entries.save(entry)
        return {}

    def list_associated_access_policies(self, params: Params) -> Params:
        return _subject(params) | listing(
            "associatedAccessPolicies", self._entries.visible(params).policies, params
        )


def _subject(params: Params) -> Params:
    return {"clusterName": params["clusterName"], "principalArn": params["principalArn"]}


def _scope(scope: Params) -> Params:
    kind, namespaces = scope.get("type"), scope.get("namespaces", [])
    if kind is None:
        raise invalid("The access scope needs a type.")
    if kind == "namespace" and not namespaces:
        raise invalid("An access scope of type namespace needs at least one namespace.")
    if kind == "cluster" and namespaces:
        raise invalid("An access scope of type cluster cannot list namespaces.")
    return {"type": kind, "namespaces": namespaces}
