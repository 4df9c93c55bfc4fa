"""What the EKS kinds have in common: a cluster, tags, and a reach beyond their namespace."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

from trueup.aws.caller import Caller
from trueup.aws.kinds import AwsKind
from trueup.aws.settings import AwsSettings
from trueup.kube.objects import R
from trueup.managed.fields import Identifies
from trueup.managed.ownership import OWNER_TAGS, Owner
from trueup.managed.plans import Plan, S
from trueup.runtime.context import Context

NOT_FOUND = "ResourceNotFoundException"

ClusterName = Annotated[
    str, Identifies("The EKS cluster.", pattern=r"^[0-9A-Za-z][A-Za-z0-9_-]*$", max_length=100)
]


class EksKind(AwsKind[R, S]):
    service = "eks"
    privileged = True
    list_operation: ClassVar[str]
    # Set by `observe`.
    arn = ""

    @classmethod
    async def probe(cls, aws: Caller, settings: AwsSettings) -> Any:
        if settings.cluster_name:
            await aws.call("eks", cls.list_operation, clusterName=settings.cluster_name, maxResults=1)

    async def claim(self, owner: Owner, ctx: Context) -> None:
        await self.tag(owner.tags)

    async def disown(self) -> None:
        await self.untag(list(OWNER_TAGS))

    async def update_tags(self, plan: Plan[S]) -> None:
        changes = plan.changes_to("tags")
        # Removals go first, to make room under AWS's limit on tags.
        await self.untag([str(c.member) for c in changes if c.desired is None])
        await self.tag({str(c.member): c.desired for c in changes if c.desired is not None})

    async def tag(self, tags: Mapping[str, str]) -> None:
        if tags:
            await self.aws.call("eks", "TagResource", resourceArn=self.arn, tags=dict(tags))

    async def untag(self, keys: list[str]) -> None:
        if keys:
            await self.aws.call("eks", "UntagResource", resourceArn=self.arn, tagKeys=keys)
