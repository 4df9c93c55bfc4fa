"""What the AWS kinds have in common.

Beyond a managed kind's hooks, each says how to `probe` its service, and gives the commands what they need:
`discover`, `export` and `retag` for adopting, and `explain`, `explain_delete` and `safeguards` for plans.
"""

import abc
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from typing import Annotated, Any, ClassVar, NamedTuple

from msgspec import field

from trueup import (
    Context,
    ControllerContext,
    ManagedKind,
    ManagedStatus,
    Objection,
    Observation,
    Owner,
    PermanentError,
    Plan,
    Right,
)
from trueup.aws import ack
from trueup.aws.accounts.callers import Callers
from trueup.aws.accounts.resolver import account_for
from trueup.aws.client.actions import Permissions
from trueup.aws.client.caller import Caller
from trueup.aws.fields.blanks import without_blanks
from trueup.aws.outlook import Consequence, Outlook
from trueup.aws.settings import AwsSettings
from trueup.aws.setup import KindSetup
from trueup.ext import (
    DELETION_POLICY,
    Annotation,
    Change,
    Clock,
    R,
    S,
)

GROUP, VERSION = "aws.trueup.dev", "v1alpha1"


class AwsStatus(ManagedStatus):
    arn: Annotated[str | None, "The resource's ARN."] = None
    account_id: Annotated[str | None, "The AWS account. It is fixed from the first write."] = field(
        default=None, name="accountID"
    )
    region: Annotated[str | None, "The region that is called. It is fixed from the first write."] = None

    @property
    def is_pinned(self) -> bool:
        """Whether anything was owned, or may have been written, in that account and region."""
        written = self.history is not None and bool(self.history.fields or self.history.quiet_until)
        return self.account_id is not None and (self.ownership is not None or written)

    @property
    def location(self) -> str | None:
        return f"{self.account_id}/{self.region}" if self.account_id else None


class ExportedSpec(NamedTuple):
    """A spec that is valid, and whose plan against its resource is empty."""

    spec: Any
    # What could not be read, in words.
    left_out: Sequence[str] = ()


class AwsKind(ManagedKind[R, S]):
    """A managed kind whose resource is in AWS."""

    # botocore's name for the kind's service.
    service: ClassVar[str]
    # Its controller's name, which is the kind in lower case unless it is set.
    controller: ClassVar[str]
    # What an Account calls it, which is the kind unless it is set.
    account_name: ClassVar[str]
    permissions: ClassVar[Permissions]
    # Whether it is made from a Cloud Control schema.
    is_generated: ClassVar[bool] = False
    # The fields of its spec that name Secrets. A plan reads none, so it shows a change to the field.
    secret_fields: ClassVar[tuple[str, ...]] = ()
    # What it needs in Kubernetes, beyond what every managed kind does.
    rights: ClassVar[tuple[Right, ...]] = ()
    # They run in the background while the operator leads.
    jobs: ClassVar[tuple[Callable[[ControllerContext], Awaitable[None]], ...]] = ()
    # `attach` sets these two, and nothing else changes them.
    aws: Caller
    setup = KindSetup()

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "resource" in vars(cls):
            cls.controller = vars(cls).get("controller", cls.resource.api.kind.lower())
            cls.account_name = vars(cls).get("account_name", cls.resource.api.kind)

    def __init__(self, obj: R) -> None:
        # On the object too, so that nothing that is given the object sees a blank.
        obj.spec = without_blanks(obj.spec)  # type: ignore[attr-defined]
        super().__init__(obj)

    @classmethod
    def attributes(cls, obj: R) -> Mapping[str, str]:
        arn = _status(obj).arn
        return {"Arn": arn or "", "Name": cls.identity_of(obj).rpartition("/")[2] if arn else ""}

    @classmethod
    @abc.abstractmethod
    async def probe(cls, aws: Caller, settings: AwsSettings) -> Any:
        """One cheap listing. If that is denied, the controller can make no progress."""

    @classmethod
    @abc.abstractmethod
    def discover(cls, aws: Caller, cluster: str | None, name: str | None) -> AsyncIterator[S]:
        """For `trueup adopt`: a spec that is enough to observe the named resource, or one for each."""

    @classmethod
    def aliases(cls, annotations: Mapping[str, str], *, on_namespace: bool) -> Mapping[str, Annotation]:
        return ack.aliases(annotations, cls.service if on_namespace else None)

    async def check(self, plan: Plan[S], ctx: Context | Outlook) -> Sequence[Objection]:
        """`trueup plan` runs it too, with an Outlook. It then does only the part that reads."""
        return ()

    async def check_delete(self, observed: Observation[S], ctx: Context | Outlook) -> Sequence[Objection]:
        """`trueup plan` runs it too, with an Outlook."""
        return ()

    def explain(self, plan: Plan[S]) -> Iterable[tuple[Change | None, Consequence | None]]:
        """What each change of an update does beyond setting its field. With None, it is a remark. Pure."""
        return ()

    def explain_delete(self, observed: Observation[S]) -> Consequence | None:
        """What `delete` does, also in a replacement. Pure. It raises if that would."""
        return None

    def safeguards(self) -> Mapping[str, bool]:
        """The kind's own ways to soften a deletion, and whether the object has each on. Pure."""
        return {}

    async def export(self, observed: Observation[S]) -> ExportedSpec:
        """For `trueup adopt`. It may read what `observe` reads only if the spec asks for it."""
        return ExportedSpec(observed.state)

    @property
    def has_tags(self) -> bool:
        """It is known once the kind is attached."""
        return True

    @abc.abstractmethod
    async def retag(self, details: Any, changes: Mapping[str, str | None]) -> None:
        """Sets tags on the resource that an observation's `details` describe. None removes one."""

    async def mark_owner(self, observed: Observation[S], owner: Owner, ctx: Context) -> None:
        await self.retag(observed.details, owner.tags)

    @classmethod
    def location(cls, obj: R) -> str | None:
        return _status(obj).location

    async def connect(self, ctx: Context) -> None:
        callers, namespace = ctx.use(Callers), self.obj.metadata.namespace
        account = await account_for(ctx, namespace, self.account_name)
        if account and all(scope.name != account.metadata.name for scope in ctx.health.children("account")):
            ctx.recheck()  # It has just come into use.
        setup = KindSetup(
            use=ctx.use,
            memory=ctx.memory,
            began_at=ctx.use(Clock).now(),
            owner_id=ctx.owner_id,
            operator_namespace=ctx.operator_namespace,
            namespace=namespace,
            account=account,
            ctx=ctx,
        )
        aws = callers.own if account is None else callers.of(account.spec)
        await self.attach(aws.with_alarm(ctx.recheck), setup)

    async def attach(self, aws: Caller, setup: KindSetup) -> None:
        """Uses `aws`, in the account and region of the object's first write. That write saves them."""
        self.setup, self.adoption_allowed = setup, bool(setup.account and setup.account.spec.allow_adoption)
        status, account_id = _status(self.obj), await aws.account_id()
        if status.is_pinned:
            if account_id != status.account_id:
                raise PermanentError(
                    f"its resource is in the AWS account {status.account_id}, but the credentials for this "
                    f"namespace are now for {account_id}, so nothing is read or written. Restore them, or "
                    f"let go of the resource: set {DELETION_POLICY}: retain and delete the object",
                    reason="AccountChanged",
                )
            aws = aws.in_region(status.region)
        elif (asked := self.obj.metadata.annotations.get(ack.REGION)) and asked != aws.region:
            # Ignoring it would create a second resource beside the one that ACK made.
            raise PermanentError(
                f"the annotation {ack.REGION} asks for {asked[:40]!r}, but this namespace's region is "
                f"{aws.region}. Give the namespace an Account with that region, or remove the annotation",
                reason="InvalidAnnotation",
            )
        self.aws, status.account_id, status.region = aws, account_id, aws.region
        self.constants = {
            "AWS::AccountId": account_id,
            "AWS::Partition": (await aws.identity()).split(":")[1],
            "AWS::Region": aws.region or "",
        }


KindClass = type[AwsKind[Any, Any]]


def refusals(problems: Iterable[str | None]) -> list[Objection]:
    """Objections to a spec that AWS would refuse, which no approval overrides."""
    return [Objection("Invalid", problem, approvable=False) for problem in problems if problem]


def _status(obj: Any) -> AwsStatus:
    status: AwsStatus = obj.status
    return status
