"""EKS access entries."""

import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime

from trueup.sandbox.aws.calls import Params
from trueup.sandbox.aws.eks.access_rules import STANDARD, check_type, kubernetes_identity
from trueup.sandbox.aws.eks.clusters import Clusters
from trueup.sandbox.aws.eks.replies import invalid, listing, not_found
from trueup.sandbox.aws.eks.tags import Tags
from trueup.sandbox.aws.errors import AwsError
from trueup.sandbox.aws.identity import Principal
from trueup.sandbox.aws.service import World
from trueup.sandbox.aws.state import LaggingStore


@dataclass
class Entry:
    cluster: str
    principal_arn: str
    principal: Principal
    principal_id: str
    arn: str
    type: str
    username: str
    groups: list[str]
    created_at: datetime
    modified_at: datetime
    policies: dict[str, Params] = field(default_factory=dict)
    """Associations by policy ARN. They go when the entry goes."""

    def describe(self, tags: dict[str, str]) -> Params:
        return {
            "accessEntry": {
                "clusterName": self.cluster,
                "principalArn": self.principal_arn,
                "accessEntryArn": self.arn,
                "type": self.type,
                "username": self.username,
                "kubernetesGroups": self.groups,
                "createdAt": self.created_at,
                "modifiedAt": self.modified_at,
                "tags": tags,
            }
        }


class AccessEntries:
    def __init__(self, world: World, clusters: Clusters, tags: Tags) -> None:
        self._iam = world.iam
        self._clusters = clusters
        self._tags = tags
        self.store: LaggingStore[tuple[str, str], Entry] = LaggingStore(world.clock)
        """By cluster name and principal ARN."""

    def can_log_in(self, cluster: str, principal_arn: str) -> bool:
        """False also for a role recreated since its entry was made, which no API call reveals."""
        entry = self.store.visible((cluster, principal_arn))
        return entry is not None and entry.principal_id == self._iam.principal_id(principal_arn)

    def latest(self, params: Params) -> Entry:
        return _found(self.store.latest(self._key(params)))

    def visible(self, params: Params) -> Entry:
        return _found(self.store.visible(self._key(params)))

    def save(self, entry: Entry) -> None:
        self.store.put((entry.cluster, entry.principal_arn), entry)

    def create_access_entry(self, params: Params) -> Params:
        cluster, principal_arn = key = self._key(params)
        principal, principal_id = Principal.parse(principal_arn), self._iam.principal_id(principal_arn)
        if principal is None or principal_id is None:
            raise invalid("The specified principalArn is invalid: invalid principal.")
        if principal.path.startswith("/aws-service-role/"):
            raise invalid("The specified principalArn is invalid: service-linked roles are not supported.")
        entry_type = params.get("type", STANDARD)
        check_type(entry_type, principal, self._clusters.account)
        username, groups = kubernetes_identity(entry_type, principal, params)
        if self.store.latest(key):
            raise AwsError(
                "ResourceInUseException",
                "The specified access entry resource is already in use on this cluster.",
            )
        arn = self._clusters.arn(
            "access-entry", cluster, principal.kind, principal.account, principal.name, str(uuid.uuid4())
        )
        now = datetime.now(UTC)
        entry = Entry(*key, principal, principal_id, arn, entry_type, username, groups, now, now)
        self._tags.create(arn, params.get("tags", {}))
        self.save(entry)
        return entry.describe(self._tags.latest(arn))

    def describe_access_entry(self, params: Params) -> Params:
        entry = self.visible(params)
        return entry.describe(self._tags.visible(entry.arn))

    def update_access_entry(self, params: Params) -> Params:
        entry = self.latest(params)
        entry.username, entry.groups = kubernetes_identity(entry.type, entry.principal, params)
        entry.modified_at = datetime.now(UTC)
        self.save(entry)
        return entry.describe(self._tags.latest(entry.arn))

    def delete_access_entry(self, params: Params) -> Params:
        self._tags.store.delete(self.latest(params).arn)
        self.store.delete(self._key(params))
        return {}

    def list_access_entries(self, params: Params) -> Params:
        cluster, policy = self._cluster_name(params), params.get("associatedPolicyArn")
        arns = {
            entry.principal_arn: entry.principal_arn
            for entry in self.store.all_visible().values()
            if entry.cluster == cluster and (policy is None or policy in entry.policies)
        }
        return listing("accessEntries", arns, params)

    def _key(self, params: Params) -> tuple[str, str]:
        return self._cluster_name(params), params["principalArn"]

    def _cluster_name(self, params: Params) -> str:
        cluster = self._clusters.get(params["clusterName"])
        if cluster.authentication_mode == "CONFIG_MAP":
            raise AwsError(
                "InvalidRequestException",
                "The cluster's authentication mode must be set to one of [API, API_AND_CONFIG_MAP] "
                "to perform this operation.",
            )
        return cluster.name


def _found(entry: Entry | None) -> Entry:
    if entry is None:
        raise not_found("The specified principalArn could not be found.")
    return entry
