"""Works out which resource is a generated object's, whose it is, and whether a request on it is running."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from trueup import Observation, Owner, PermanentError
from trueup.aws.client.caller import Caller
from trueup.aws.cloudcontrol.api import CloudControl, Found
from trueup.aws.cloudcontrol.finder import ResourceFinder, SearchCache
from trueup.aws.cloudcontrol.hidden import Hidden
from trueup.aws.cloudcontrol.ownership import Marks, is_of_another_kind
from trueup.aws.cloudcontrol.requests import Requests
from trueup.aws.cloudcontrol.schema.paths import without
from trueup.aws.cloudcontrol.schema.resource_type import ResourceType
from trueup.aws.cloudcontrol.spec import Generated, GeneratedSpec
from trueup.aws.setup import KindSetup
from trueup.ext import Change, GuardSettings, Repair

_ANSWER = Change("its create", "unanswered", "answered")


@dataclass(frozen=True)
class Tracker:
    """It only reads from AWS. All that it has to remember is in the object's status."""

    aws: Caller
    of: ResourceType
    obj: Generated
    spec: GeneratedSpec
    marks: Marks
    # It follows the status, which changes while a request is followed.
    hidden: Callable[[], Hidden]
    setup: KindSetup

    @property
    def requests(self) -> Requests:
        api = CloudControl(self.aws, self.of.name, self.hidden().texts)
        # One time for the pass, so that the pass which finds a failure always backs off.
        return Requests(api, self.of, self.obj, self.setup.use(GuardSettings), self.setup.began_at)

    @property
    def finder(self) -> ResourceFinder:
        requests, listing = self.requests, self.setup.memory(SearchCache).at(self.obj.status.location or "")
        wanted = requests.unanswered or self.spec.properties
        return ResourceFinder(requests.api, self.of, wanted, self._is_ours, listing)

    @property
    def searches(self) -> bool:
        """With nothing but an identifier, every resource would look alike."""
        return not self.requests.is_creating and bool(self.spec.properties or not self.spec.identifier)

    @property
    def _is_deleted(self) -> bool:
        return self.obj.metadata.deletion_timestamp is not None

    def siblings(self) -> Iterator[Generated]:
        """This object, and the others whose claims could be about the same resources."""
        yield self.obj
        cache = self.setup.ctx.cache(type(self.obj)) if self.setup.ctx else None
        for other in map(cache.peek, cache.keys()) if cache else self.setup.objects:
            if isinstance(other, Generated) and other.key != self.obj.key:
                yield from [other] * (other.status.location == self.obj.status.location)

    async def observe(self) -> Observation[GeneratedSpec] | None:
        status, requests = self.obj.status, self.requests
        await requests.follow_creation()
        request = status.request if status.request and status.request.state == "InProgress" else None
        is_running = bool(status.creation and status.creation.request_token and not status.creation.ended_at)
        if self.setup.ctx:
            requests.back_off(is_busy=is_running or request is not None)
        # A deleted object does not create anew, so it waits for all creates that might be its own.
        # That is asked before the read, or a create that ends between the two would show in neither.
        is_coming = self._is_deleted and requests.is_unanswered and await requests.api.is_creating()
        if (found := None if is_running else await self._find()) is None:
            return self._on_its_way() if is_coming or requests.is_creating else None
        marks = self.marks
        if requests.is_unanswered and not marks.tagged(found) and (resend := self._resend()):
            return self._on_its_way(resend)
        owner = marks.tagged(found) or marks.owner(found, self.siblings())
        if (claim := status.claim) and claim.identifier == found.identifier:
            # One that is outdone must not count again when the later one has gone.
            status.claim = claim if Owner.of(self.obj, claim.owner_id).is_same(owner) else None
        if is_of_another_kind(owner) and not self._is_deleted:
            raise PermanentError(
                f"{found.identifier} belongs to {owner}, and one resource cannot have two kinds. "
                "To move it here, first let go of it there with trueup unadopt",
                reason="NotOwned",
            )
        is_deleting = request is not None and request.operation == "DeleteResource"
        return Observation(
            GeneratedSpec(properties=without(found.properties, self.hidden().paths)),
            owner,
            phase="deleting" if is_deleting else "available",
            incarnation=f"{found.identifier} {marks.created(found) or ''}",
            details=found,
        )

    def left_behind(self) -> str | None:
        """For an object whose resource was not found: why one may exist all the same, and outlive it."""
        creation, is_tagged = self.obj.status.creation, bool(self.marks.tags and self.marks.tags.on_create)
        if not (creation and self._is_deleted and self.requests.is_unanswered):
            return None
        if self.finder.would_find_own(is_tagged=is_tagged):
            return None
        return (
            f"AWS never answered this object's create, and trueup cannot tell whether it made an "
            f"{self.of.name}. Look for the client token {creation.client_token} in CloudTrail, and delete "
            "any resource that the call made"
        )

    async def _find(self) -> Found | None:
        status, finder = self.obj.status, self.finder
        is_named = self.spec.identifier or self.of.name_in(self.spec.properties)
        # A resource that is not this object's does not bind it, so that a new name means a new resource.
        known = status.identifier if status.ownership == "owned" or status.claim or not is_named else None
        if known and self._is_deleted and not status.creation:
            return await finder.first_of([known])  # Once it has gone, no other takes its place.
        found = await finder.first_of([known, self.spec.identifier])
        if found is None and self.searches:
            found = (await finder.search()).found
        if found and status.creation and self.requests.is_unanswered:
            if self._is_ours(found):
                status.hidden, status.creation = status.creation.hidden, None
            elif not self._is_deleted:
                return None  # Sending the create again tells whether it made this one.
        return found

    def _is_ours(self, found: Found) -> bool:
        tagged = self.marks.tagged(found)
        if tagged is None or not Owner.of(self.obj, self.setup.owner_id or tagged.id).is_same(tagged):
            return False
        if tagged.uid == self.obj.metadata.uid:
            return True
        # An earlier object of this name may have kept a resource that this one does not mean.
        is_named = self.of.name_in(self.spec.properties) or self.spec.identifier
        return not (is_named or self.obj.status.ownership)

    def _resend(self) -> Repair | None:
        """Only AWS's answer tells whose an untagged resource is. Its name is taken, so none is made."""
        if (ctx := self.setup.ctx) is None:
            return None
        owner = Owner.of(self.obj, ctx.owner_id)
        return Repair(_ANSWER, lambda: self.requests.create({}, self.hidden(), owner, ctx), "resend")

    def _on_its_way(self, repair: Repair | None = None) -> Observation[GeneratedSpec]:
        assert self.obj.status.creation is not None
        owner = Owner.of(self.obj, self.obj.status.creation.owner_id)
        # Only this phase keeps a deletion waiting, and there is nothing to delete yet.
        phase: Any = "deleting" if self._is_deleted else "busy"
        return Observation(GeneratedSpec(), owner, phase=phase, detail="being created", repair=repair)
