"""Follows Cloud Control's requests, which end long after they are sent and may fail late.

A create is never made twice. Its client token is saved first, and it is sent again only under that token.
Once the token is too old, trueup searches for the resource, or asks a person.
"""

import json
import uuid
from dataclasses import dataclass

from trueup import Context, Owner, PermanentError
from trueup.aws.client.actions import iam_action
from trueup.aws.client.errors import AwsError, ErrorClass, aws_error, classify
from trueup.aws.cloudcontrol.api import CloudControl, Progress
from trueup.aws.cloudcontrol.compare import with_hidden
from trueup.aws.cloudcontrol.hidden import Hidden
from trueup.aws.cloudcontrol.schema.paths import Properties, without
from trueup.aws.cloudcontrol.schema.resource_type import ResourceType
from trueup.aws.cloudcontrol.spec import Creation, Failure, Generated, OwnershipClaim, Request
from trueup.ext import Backoff, GuardSettings, epoch_seconds, loop_breaker, timestamp

# AWS honours a token for 36 hours.
_TOKEN_LASTS = 35 * 3600.0
# After these, the handler has made nothing.
_REFUSALS = (
    "AccessDenied",
    "AlreadyExists",
    "InvalidCredentials",
    "InvalidRequest",
    "NotFound",
    "Throttling",
)
_OUTAGES = ("InternalFailure", "NetworkFailure", "ServiceInternalError", "ServiceTimeout")
_LONGEST_WAIT = 120  # polls


@dataclass(frozen=True)
class Requests:
    """It keeps all that it knows in the object's status."""

    api: CloudControl
    of: ResourceType
    obj: Generated
    settings: GuardSettings
    now: float

    @property
    def is_unanswered(self) -> bool:
        """Whether a create may have been sent, and can safely be sent again."""
        return (creation := self.obj.status.creation) is not None and creation.request_token is None

    @property
    def unanswered(self) -> Properties | None:
        """The properties of such a create. The spec may have changed since."""
        creation = self.obj.status.creation
        return json.loads(creation.properties) if creation and creation.properties else None

    @property
    def is_creating(self) -> bool:
        """Until reads must show it."""
        return (creation := self.obj.status.creation) is not None and creation.request_token is not None

    async def create(self, properties: Properties, hidden: Hidden, owner: Owner, ctx: Context) -> None:
        status, is_repeated = self.obj.status, self.is_unanswered
        if not is_repeated:
            status.creation = Creation(
                client_token=str(uuid.uuid4()),
                owner_id=owner.id,
                at=timestamp(self.now),
                properties=json.dumps(without(properties, hidden.paths)),
                hidden=hidden.records | hidden.blanks,
            )
            status.doubt = status.claim = status.hidden = None
            await ctx.save_status()
        creation = status.creation
        assert creation is not None
        request = with_hidden(self.unanswered or {}, hidden.wanted, hidden.paths)
        try:
            progress = await self.api.create(request, creation.client_token)
        except AwsError as error:
            if error.code == "ClientTokenConflictException":
                self._give_up("an earlier create reached AWS, and its answer was lost")
            elif is_repeated and error.error_class is ErrorClass.INVALID:
                self._give_up("a create got no answer, and was refused when it was sent again")
            elif not is_repeated and error.error_class is not ErrorClass.TRANSIENT:
                status.creation = None
            raise
        creation.request_token, creation.properties = progress.token, None
        self.show_failure(ctx)

    async def follow_creation(self) -> None:
        status = self.obj.status
        if (creation := status.creation) is None:
            return
        if creation.request_token is None:
            if self.now - epoch_seconds(creation.at) > _TOKEN_LASTS:
                self._give_up("a create got no answer, and its token has expired")
        elif creation.ended_at is None:
            if (progress := await self.api.progress(creation.request_token)) is None:
                self._give_up("AWS has forgotten how a create ended")
            elif not progress.is_running:
                await self._end_creation(creation, progress)
        elif self.now - epoch_seconds(creation.ended_at) > self.settings.settle_time:
            status.creation = None

    async def _end_creation(self, creation: Creation, progress: Progress) -> None:
        status, identifier = self.obj.status, progress.identifier
        if progress.code and not (identifier and self._has_made(progress) and await self.api.get(identifier)):
            identifier = None
        if identifier:
            status.identifier = creation.identifier = identifier
            status.claim = OwnershipClaim(
                identifier=identifier, owner_id=creation.owner_id, at=timestamp(self.now, precise=True)
            )
            status.hidden = creation.hidden
        creation.ended_at, status.failure = (
            timestamp(self.now, precise=True),
            (progress.code and status.failure) or None,
        )
        if progress.code:
            self._fail("CreateResource", progress)
            status.creation = None
            # Whatever it left may lack the values that cannot be read back.
            status.hidden = {
                path: record
                for path, record in creation.hidden.items()
                if self.of.is_fixed(tuple(path.split(".")))
            }
            if not identifier and progress.code not in _REFUSALS:
                status.doubt = f"a create failed with {progress.code}, and may have left something behind"

    def _has_made(self, failed: Progress) -> bool:
        """An identifier that comes from a name may be that of someone else's resource."""
        is_new = self.of.is_assigned and not self.of.names
        return failed.code == "NotStabilized" or (is_new and failed.code != "AlreadyExists")

    def _give_up(self, doubt: str) -> None:
        self.obj.status.creation, self.obj.status.doubt = None, doubt

    async def follow(self, request: Request) -> None:
        if (progress := await self.api.progress(request.id)) is None:
            request.state = "Forgotten"
        elif progress.code and (request.operation, progress.code) != ("DeleteResource", "NotFound"):
            request.state, request.error = "Failed", progress.message
            self._fail(request.operation, progress)
        elif not progress.is_running:
            request.state, self.obj.status.failure = "Successful", None
            self.obj.status.hidden = request.hidden or self.obj.status.hidden

    def _fail(self, operation: str, progress: Progress) -> None:
        status = self.obj.status
        count = failure.count + 1 if (failure := self.failure) else 1
        poll = self.settings.poll_interval
        wait = Backoff(2 * poll, _LONGEST_WAIT * poll, failures=count - 1).failed()
        status.failure = Failure(
            code=progress.code,
            operation=operation,
            message=progress.message[:2000],
            generation=self.obj.metadata.generation,
            count=count,
            retry_at=timestamp(self.now + wait, precise=True),
        )
        # A write that failed is no sign of a loop, and a right that is granted later must get its chance.
        if status.history and (error := self.error()):
            shown = loop_breaker.WriteFailure(reason=error.reason, message=str(error))
            status.history = loop_breaker.without_writes(status.history, shown)

    @property
    def failure(self) -> Failure | None:
        """An edit of the spec ends it."""
        failure = self.obj.status.failure
        return failure if failure and failure.generation == self.obj.metadata.generation else None

    def error(self) -> AwsError | None:
        if (failure := self.failure) is None:
            return None
        error_class = classify(f"{failure.code}Exception", 500 if failure.code in _OUTAGES else 400)
        action = iam_action("cloudcontrol", failure.operation)
        return aws_error(error_class, failure.code, failure.message, action=action, identity="the handler")

    def back_off(self, *, is_busy: bool) -> None:
        """Raises the last failure until it is time to try again, and until that try has ended."""
        if (failure := self.failure) and (error := self.error()):
            wait = epoch_seconds(failure.retry_at) - self.now
            if wait > 0 or is_busy:
                error.retry_after = wait if wait > 0 else self.settings.poll_interval
                raise error

    def show_failure(self, ctx: Context) -> None:
        """It stands until a request has succeeded, and one that is merely accepted has not."""
        if error := self.error():
            (ctx.stalled if isinstance(error, PermanentError) else ctx.reconciling)(error.reason, str(error))
