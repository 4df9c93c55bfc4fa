"""What the AWS kinds have in common."""

import abc
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

from trueup.aws.caller import Caller
from trueup.aws.settings import AwsSettings
from trueup.kube.objects import R
from trueup.kube.schema import Rule, Schema
from trueup.managed.fields import Members
from trueup.managed.kinds import ManagedKind
from trueup.managed.ownership import TAG_PREFIX, user_tags
from trueup.managed.plans import S
from trueup.managed.status import ManagedStatus
from trueup.runtime.context import Context

GROUP, VERSION = "aws.trueup.dev", "v1alpha1"

TagMap = Annotated[
    dict[str, str] | None,
    Schema(
        "Tags to set. Tags that others added are kept.",
        max_length=47,  # AWS allows 50, and three mark the owner
        rules=[
            Rule(
                f"self.all(key, !key.startsWith('{TAG_PREFIX}') && !key.startsWith('aws:'))",
                f"tags that begin with {TAG_PREFIX} or aws: are reserved",
            )
        ],
    ),
    Members(),
]


def visible_tags(tags: Mapping[str, str]) -> dict[str, str]:
    """The tags that a spec may hold."""
    return {key: value for key, value in user_tags(tags).items() if not key.startswith("aws:")}


class AwsStatus(ManagedStatus):
    arn: Annotated[str | None, "The resource's ARN."] = None


class AwsKind(ManagedKind[R, S]):
    """A managed kind whose resource is in AWS."""

    # Every operation that the kind calls, by service.
    operations: ClassVar[Mapping[str, tuple[str, ...]]]
    aws: Caller

    @classmethod
    @abc.abstractmethod
    async def probe(cls, aws: Caller, settings: AwsSettings) -> Any:
        """One cheap listing. If that is denied, the controller can make no progress."""

    async def connect(self, ctx: Context) -> None:
        self.aws = ctx.use(Caller)
