"""`AccessEntry`: lets an IAM principal log in to an EKS cluster."""

from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from msgspec import field
from msgspec.structs import replace

from trueup import (
    Column,
    Compare,
    Context,
    Fixed,
    Identifies,
    Members,
    Model,
    Objection,
    Observation,
    Owner,
    PermanentError,
    Plan,
    Requeue,
    Resource,
    Schema,
    TemporaryError,
    ignoring_case,
)
from trueup.aws.ack import ACK_FIELDS
from trueup.aws.client.actions import Permissions
from trueup.aws.client.caller import Caller
from trueup.aws.client.errors import AwsError
from trueup.aws.eks.base import (
    CLUSTER_ARN,
    EKS_ARN,
    EKS_PRINCIPALS,
    NOT_FOUND,
    ClusterName,
    EksDetails,
    EksKind,
)
from trueup.aws.fields.tags import TagMap, visible_tags
from trueup.aws.kind import GROUP, VERSION, AwsStatus, ExportedSpec, refusals

_TYPES = ("STANDARD", "EC2", "EC2_LINUX", "EC2_WINDOWS", "FARGATE_LINUX", "HYBRID_LINUX", "HYPERPOD_LINUX")

_RESERVED_USERS = ("system:", "eks:", "aws:", "amazon:", "iam:")

# The namespaces that a policy covers. None is the whole cluster.
_Reach = frozenset[str] | None


class AccessScope(Model):
    type: Annotated[
        str | None, Schema("Default: namespace if namespaces are listed.", enum=["", "cluster", "namespace"])
    ] = None
    namespaces: Annotated[list[str] | None, "Names, or patterns such as dev-*."] = None


class AccessPolicy(Model):
    policy_arn: Annotated[str, Schema("An EKS access policy.", pattern="^arn:")] = field(name="policyARN")
    access_scope: Annotated[
        AccessScope | None, "Left out, a new policy covers the cluster and an existing one keeps its scope."
    ] = None


def _reach(policy: AccessPolicy, existing: AccessPolicy | None = None) -> _Reach:
    """A scope that is not stated stays as it is, so that a lost line never widens access."""
    scope = policy.access_scope or AccessScope()
    if scope.type == "cluster":
        return None
    if scope.namespaces is not None:
        return frozenset(scope.namespaces)
    kept = _reach(existing) if existing else None
    return kept if scope.type is None else kept or frozenset()


def _same_policy(wanted: AccessPolicy, observed: AccessPolicy) -> bool:
    return _reach(wanted, observed) == _reach(observed)


def _check_policies(policies: list[AccessPolicy]) -> None:
    arns = [policy.policy_arn for policy in policies]
    for policy in policies:
        arn, scope = policy.policy_arn, policy.access_scope
        if arns.count(arn) > 1:
            raise PermanentError(
                f"accessPolicies lists {arn} twice, and EKS allows it once. Merge the two", reason="Invalid"
            )
        if scope and scope.type == "cluster" and scope.namespaces:
            raise PermanentError(
                f"the accessScope of {arn} lists namespaces, but its type grants the whole cluster. "
                "Set type: namespace, or remove the namespaces",
                reason="Invalid",
            )


class AccessEntrySpec(Model):
    cluster_name: ClusterName
    principal_arn: Annotated[
        str,
        Identifies(
            "The IAM role or user, with its path.", pattern=r"^arn:[a-z-]+:iam::\d{12}:\S+$", max_length=2048
        ),
    ] = field(name="principalARN")
    type: Annotated[
        str | None,
        Schema(
            "Default: STANDARD. A change replaces the entry.", enum=["", *_TYPES, *map(str.lower, _TYPES)]
        ),
        Compare(ignoring_case),
        Fixed(),
    ] = None
    username: Annotated[str | None, "The Kubernetes user name. Left out, EKS generates one."] = None
    kubernetes_groups: Annotated[list[str] | None, "All of the entry's groups.", Members(exclusive=True)] = (
        None
    )
    access_policies: Annotated[
        list[AccessPolicy] | None,
        Schema("All of the entry's access policies.", max_length=20),
        Members(lambda policy: policy.policy_arn, exclusive=True),
        Compare(_same_policy),
    ] = None
    tags: TagMap = None


class AccessEntryStatus(AwsStatus):
    type: Annotated[str | None, "The type that EKS reports."] = None
    username: Annotated[str | None, "The user name that EKS reports."] = None


class AccessEntry(
    Resource,
    group=GROUP,
    version=VERSION,
    categories=["trueup"],
    unsupported=ACK_FIELDS["AccessEntry"],
    referable=["principalARN", "accessPolicies.policyARN"],
    columns=[Column("Cluster", ".spec.clusterName"), Column("Principal", ".spec.principalARN", wide=True)],
):
    """An EKS access entry, with its access policies."""

    spec: AccessEntrySpec
    status: AccessEntryStatus = field(default_factory=AccessEntryStatus)


def _is_node(type: str | None) -> bool:
    return (type or "STANDARD").upper() != "STANDARD"


def _generated_username(principal_arn: str) -> str:
    _, partition, _, _, account, resource = principal_arn.split(":", 5)
    if not resource.startswith("role/"):
        return principal_arn
    return f"arn:{partition}:sts::{account}:assumed-role/{resource.rpartition('/')[2]}/{{{{SessionName}}}}"


def _creation_problems(spec: AccessEntrySpec, account: str | None) -> Iterator[str]:
    """What EKS's documentation forbids in a new entry."""
    type, username = (spec.type or "").upper(), spec.username or ""
    if _is_node(type):
        if account and f":{account}:role/" not in spec.principal_arn:
            yield f"an entry of type {type} needs a role in the cluster's account. Change the type"
        if spec.access_policies and type != "EC2":
            yield f"an entry of type {type} cannot have accessPolicies. Remove them"
    if username.startswith(_RESERVED_USERS):
        yield f"username cannot begin with {', '.join(_RESERVED_USERS)}. Change or remove it"
    if "{{SessionName" in username and ":" not in username.partition("{{SessionName")[0]:
        yield "username needs a colon before {{SessionName}}. Add one"
    if any(group.startswith("system:") for group in spec.kubernetes_groups or ()):
        yield "kubernetesGroups cannot begin with system:. Remove those that do"


@dataclass(frozen=True, kw_only=True)
class _Details(EksDetails):
    # Also of a node entry, whose state leaves it out.
    username: str | None


class AccessEntries(EksKind[AccessEntry, AccessEntrySpec]):
    resource = AccessEntry
    noun = "an access entry"
    list_operation, list_member = "ListAccessEntries", "accessEntries"
    permissions = Permissions(
        {
            "eks": (
                "ListAccessEntries",
                "DescribeAccessEntry",
                "ListAssociatedAccessPolicies",
                "CreateAccessEntry",
                "UpdateAccessEntry",
                "AssociateAccessPolicy",
                "DisassociateAccessPolicy",
                "TagResource",
                "UntagResource",
            )
        },
        delete=("eks", "DeleteAccessEntry"),
        resource=EKS_ARN + "access-entry/{cluster}/*",
        parent=CLUSTER_ARN,
        passes_roles_to=EKS_PRINCIPALS,
    )

    @classmethod
    def essential_role(cls, obj: AccessEntry) -> str | None:
        for policy in obj.spec.access_policies or ():
            if policy.policy_arn.endswith("/AmazonEKSClusterAdminPolicy") and _reach(policy) is None:
                return f"managed access entry that grants cluster admin on {obj.spec.cluster_name}"
        return None

    @classmethod
    def bare_spec(cls, cluster: str, name: str) -> AccessEntrySpec:
        return AccessEntrySpec(cluster_name=cluster, principal_arn=name)

    @classmethod
    async def discover(
        cls, aws: Caller, cluster: str | None, name: str | None
    ) -> AsyncIterator[AccessEntrySpec]:
        """The entries of service-linked roles are AWS's own, and cannot be changed or made again."""
        async for spec in super().discover(aws, cluster, name):
            if name is not None or ":role/aws-service-role/" not in spec.principal_arn:
                yield spec

    async def export(self, observed: Observation[AccessEntrySpec]) -> ExportedSpec:
        """Empty groups and policies stay in, because they say that the entry grants nothing more."""
        state = observed.state
        spec = replace(
            state,
            type=state.type if _is_node(state.type) else None,
            username=None if state.username == _generated_username(state.principal_arn) else state.username,
            access_policies=(state.access_policies or None)
            if _is_node(state.type)
            else state.access_policies,
            tags=state.tags or None,
        )
        return ExportedSpec(spec)

    @property
    def _entry(self) -> dict[str, str]:
        return {"clusterName": self.spec.cluster_name, "principalArn": self.spec.principal_arn}

    async def observe(self) -> Observation[AccessEntrySpec] | None:
        reply = await self.aws.find("eks", "DescribeAccessEntry", NOT_FOUND, **self._entry)
        if reply is None:
            return None
        try:
            policies = await self._policies()
        except AwsError as error:
            if error.code != NOT_FOUND:
                raise
            raise TemporaryError("the entry came or went while it was being read", reason="Busy") from error
        entry = reply["accessEntry"]
        details, tags = (
            _Details(arn=entry["accessEntryArn"], username=entry.get("username")),
            entry.get("tags", {}),
        )
        state = replace(
            self.spec,
            type=entry.get("type"),
            username=entry.get("username"),
            kubernetes_groups=entry.get("kubernetesGroups", []),
            access_policies=policies,
            tags=visible_tags(tags),
        )
        if _is_node(state.type):
            state.username = state.kubernetes_groups = None
        return Observation(
            state, Owner.from_tags(tags), incarnation=str(entry.get("createdAt")), details=details
        )

    def desired(self, observed: Observation[AccessEntrySpec] | None) -> AccessEntrySpec:
        spec = self.spec
        _check_policies(spec.access_policies or [])
        if _is_node(spec.type or (observed.state.type if observed else None)):
            # EKS sets these on node entries, and refuses its own values if they are sent back.
            return replace(spec, username=None, kubernetes_groups=None)
        return spec

    def show(self, observed: Observation[AccessEntrySpec] | None) -> None:
        status = self.obj.status
        status.arn = observed.details.arn if observed else None
        status.type = observed.state.type if observed else None
        status.username = observed.details.username if observed else None

    def objections(self, plan: Plan[AccessEntrySpec]) -> Sequence[Objection]:
        is_new = plan.action == "create"
        return refusals(_creation_problems(plan.target, self.obj.status.account_id)) if is_new else ()

    async def create(self, plan: Plan[AccessEntrySpec], owner: Owner, ctx: Context) -> None:
        target = plan.target
        await self._call(
            "CreateAccessEntry",
            type=target.type.upper() if target.type else None,
            username=target.username,
            kubernetesGroups=target.kubernetes_groups or None,
            tags=(target.tags or {}) | owner.tags,
        )

    async def update(self, plan: Plan[AccessEntrySpec], ctx: Context) -> None:
        """Grants first and revokes last, so access that moves between policies and groups never lapses."""
        assert plan.observed is not None
        before = {policy.policy_arn: policy for policy in plan.observed.access_policies or ()}
        after = {policy.policy_arn: policy for policy in plan.target.access_policies or ()}
        changed = [str(change.member) for change in plan.changes_to("accessPolicies")]
        alone = len(plan.changes_to("accessPolicies", "kubernetesGroups", "username")) == 1
        narrowing: dict[str, _Reach] = {}
        for arn in (arn for arn in changed if arn in after):
            new = _reach(after[arn], before.get(arn))
            old = _reach(before[arn]) if arn in before else frozenset()
            wide = new if alone else None if old is None or new is None else old | new
            if wide != old or arn not in before:
                await self._associate(arn, wide)
            if wide != new:
                narrowing[arn] = new
        if plan.changes_to("username", "kubernetesGroups"):
            # EKS resets whichever of the two is left out.
            groups = plan.target.kubernetes_groups or []
            await self._call(
                "UpdateAccessEntry", username=plan.target.username or None, kubernetesGroups=groups
            )
        for arn, reach in narrowing.items():
            await self._associate(arn, reach)
        for arn in (arn for arn in changed if arn not in after):
            await self._call("DisassociateAccessPolicy", policyArn=arn)
        await self.update_tags(plan)

    async def delete(self, observed: Observation[AccessEntrySpec], ctx: Context) -> None:
        await self.aws.find("eks", "DeleteAccessEntry", NOT_FOUND, **self._entry)

    async def verify(self, observed: Observation[AccessEntrySpec], ctx: Context) -> Requeue | None:
        if _is_node(observed.state.type) and (self.spec.username or self.spec.kubernetes_groups):
            ctx.ready("InSync", "username and kubernetesGroups have no effect: EKS sets them on node entries")
        return None

    async def _call(self, operation: str, **params: Any) -> None:
        await self.aws.call("eks", operation, **self._entry, **params)

    async def _associate(self, arn: str, reach: _Reach) -> None:
        scope = {"type": "cluster"} if reach is None else {"type": "namespace", "namespaces": sorted(reach)}
        await self._call("AssociateAccessPolicy", policyArn=arn, accessScope=scope)

    async def _policies(self) -> list[AccessPolicy]:
        return [
            AccessPolicy(
                policy_arn=found["policyArn"],
                access_scope=AccessScope(
                    type=found["accessScope"]["type"],
                    namespaces=found["accessScope"].get("namespaces") or None,
                ),
            )
            async for page in self.aws.pages(
                "eks", "ListAssociatedAccessPolicies", "nextToken", **self._entry
            )
            for found in page["associatedAccessPolicies"]
        ]
