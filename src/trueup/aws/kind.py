"""What the AWS kinds have in common."""

import abc
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from typing import Annotated, Any, ClassVar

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
from trueup.aws.accounts.spec import Account
from trueup.aws.blanks import without_blanks
from trueup.aws.client.actions import Permissions
from trueup.aws.client.caller import Caller
from trueup.aws.outlook import Consequence, Outlook
from trueup.aws.settings import AwsSettings
from trueup.ext import (
    DELETION_POLICY,
    Annotation,
    Change,
    GuardSettings,
    R,
    S,
    is_trusted,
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
    # What it needs in Kubernetes, beyond what every managed kind does.
    rights: ClassVar[tuple[Right, ...]] = ()
    # They run in the background while the operator leads.
    jobs: ClassVar[tuple[Callable[[ControllerContext], Awaitable[None]], ...]] = ()
    aws: Caller
    # For a command, which has no caches: the kind's objects in the cluster.
    others: Iterable[object] = ()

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

    def may_adopt(self, ctx: Context) -> bool:
        """After `connect`. In `trueup plan`, the outlook says it."""
        namespace, home = self.obj.metadata.namespace, ctx.operator_namespace
        return self.adoption_allowed or ctx.use(GuardSettings).lets_adopt(namespace, home)

    async def check(self, plan: Plan[S], ctx: Context) -> Sequence[Objection]:
        return await self.foresee(plan)

    async def foresee(self, plan: Plan[S]) -> Sequence[Objection]:
        """The part of `check` that only reads AWS, so that `trueup plan` can run it too."""
        return ()

    async def preview(self, plan: Plan[S], outlook: Outlook) -> Sequence[Objection]:
        """For `trueup plan`: `foresee`, and as much more of `check` as the outlook allows."""
        return await self.foresee(plan)

    async def preview_delete(self, observed: Observation[S], outlook: Outlook) -> Sequence[Objection]:
        """For `trueup plan`: as much of `check_delete` as the outlook allows."""
        return ()

    def consequence(self, plan: Plan[S], change: Change) -> Consequence | None:
        """For `trueup plan`: what one change of an update does. Pure."""
        return None

    def consequence_of_deleting(self, observed: Observation[S]) -> Consequence | None:
        """For `trueup plan`: what `delete` does, also in a replacement. Pure. It raises if that would."""
        return None

    def safeguards(self) -> Mapping[str, bool]:
        """For `trueup plan`: the kind's own ways to soften a deletion, and whether the object has each on."""
        return {}

    def remarks(self) -> Sequence[str]:
        """For `trueup plan`: what the spec asks for in vain."""
        return ()

    async def survey(self) -> Observation[S] | None:
        """For `trueup adopt`: like `observe`, with what that reads only if the spec asks for it."""
        return await self.observe()

    def left_out(self, observed: Observation[S]) -> Sequence[str]:
        """For `trueup adopt`: what `survey` could not read."""
        return ()

    def export(self, observed: Observation[S]) -> S:
        """For `trueup adopt`: a spec that is valid, and whose plan against `observed` is empty."""
        return observed.state

    @abc.abstractmethod
    async def retag(self, details: Any, changes: Mapping[str, str | None]) -> None:
        """Sets tags on the resource that an observation's `details` describe. None removes one."""

    async def mark_owner(self, observed: Observation[S], owner: Owner, ctx: Context) -> None:
        await self.retag(observed.details, owner.tags)

    @classmethod
    def location(cls, obj: R) -> str | None:
        status = _status(obj)
        return f"{status.account_id}/{status.region}" if status.account_id else None

    def configure(self, use: Callable[[type[Any]], Any]) -> None:
        """Takes the settings that its objections depend on, in the operator and in `trueup plan` alike."""

    def admit(self, account: Account | None, is_trusted: bool, owner_id: str) -> None:
        """Raises if its namespace may not use the kind. In `trueup plan`, the owner id may be empty."""

    async def connect(self, ctx: Context) -> None:
        self.configure(ctx.use)
        callers = ctx.use(Callers)
        account = await account_for(ctx, self.obj.metadata.namespace, self.account_name)
        self.admit(account, is_trusted(ctx, self.obj.metadata.namespace), ctx.owner_id)
        if account is not None:
            self.adoption_allowed = account.spec.allow_adoption
            if all(scope.name != account.metadata.name for scope in ctx.health.children("account")):
                ctx.recheck()  # It has just come into use.
        aws = callers.own if account is None else callers.of(account.spec)
        await self.attach(aws.with_alarm(ctx.recheck))

    async def attach(self, aws: Caller) -> None:
        """Uses `aws`, in the account and region of the object's first write. That write saves them."""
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
