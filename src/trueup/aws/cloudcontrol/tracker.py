"""Works out which resource is a generated object's, whose it is, and whether a request on it is running."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from trueup import Context, Observation, Owner, PermanentError
from trueup.aws.client.caller import Caller
from trueup.aws.cloudcontrol.api import CloudControl, Found
from trueup.aws.cloudcontrol.finder import ResourceFinder, Search, SearchCache
from trueup.aws.cloudcontrol.hidden import Hidden
from trueup.aws.cloudcontrol.ownership import Marks, is_of_another_kind
from trueup.aws.cloudcontrol.requests import Requests
from trueup.aws.cloudcontrol.rules import doubt_after_search
from trueup.aws.cloudcontrol.schema.paths import without
from trueup.aws.cloudcontrol.schema.resource_type import ResourceType
from trueup.aws.cloudcontrol.spec import Generated, GeneratedSpec
from trueup.aws.setup import KindSetup
from trueup.ext import Change, Clock, GuardSettings, Repair, loop_breaker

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
        search = Search() if is_running else await self._find()
        if (found := search.found) is None:
            if is_coming or requests.is_creating:
                return self._on_its_way()
            if self._is_deleted and self.setup.ctx:
                self._warn_of_leftover(search, self.setup.ctx)
            return None
        marks = self.marks
        if requests.is_unanswered and not marks.tagged(found):
            return self._on_its_way(Repair(_ANSWER, self._resend, "resend"))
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

    def why_it_may_exist(self, search: Search, doubt: str | None) -> str | None:
        claimed = {other.status.claim.identifier for other in self.siblings() if other.status.claim}
        claimed |= {each.identifier for each in search.lookalikes if self.marks.tagged(each)}
        return doubt_after_search(self.marks.tags, search, claimed, doubt, may_see=self.setup.may_adopt)

    def _warn_of_leftover(self, search: Search, ctx: Context) -> None:
        """A deleted object goes, as nothing would end the doubt. A person can still look."""
        creation, doubt = self.obj.status.creation, self.obj.status.doubt
        if creation:
            doubt = f"the create with the client token {creation.client_token} got no answer"
        if doubt and not self._is_settling(ctx) and (cause := self.why_it_may_exist(search, doubt)):
            advice = f"Look for the {self.of.name} in AWS, and delete it if this object made it"
            ctx.event("MayBeLeftBehind", f"nothing is deleted, but {cause}. {advice}", warning=True)

    def _is_settling(self, ctx: Context) -> bool:
        """Until reads must show the last write, the object stays and a later search may still find it."""
        now = ctx.use(Clock).now()
        limits = loop_breaker.Limits(0, ctx.use(GuardSettings).settle_time, ctx.settings.resync)
        history = loop_breaker.for_generation(
            self.obj.status.history, self.obj.metadata.generation, now, limits
        )
        return loop_breaker.settling_time(history, now, limits) > 0

    async def _find(self) -> Search:
        status, finder = self.obj.status, self.finder
        is_named = self.spec.identifier or self.of.name_in(self.spec.properties)
        # A resource that is not this object's does not bind it, so that a new name means a new resource.
        known = status.identifier if status.ownership == "owned" or status.claim or not is_named else None
        if known and self._is_deleted and not status.creation:
            return Search(await finder.first_of([known]))  # Once it has gone, no other takes its place.
        search = Search(await finder.first_of([known, self.spec.identifier]))
        if search.found is None and self.searches:
            search = await finder.search()
        if search.found and status.creation and self.requests.is_unanswered:
            if self._is_ours(search.found):
                status.hidden, status.creation = status.creation.hidden, None
            elif not self._is_deleted:
                return Search()  # Sending the create again tells whether it made this one.
        return search

    def _is_ours(self, found: Found) -> bool:
        tagged = self.marks.tagged(found)
        if tagged is None or not Owner.of(self.obj, self.setup.owner_id or tagged.id).is_same(tagged):
            return False
        if tagged.uid == self.obj.metadata.uid:
            return True
        # An earlier object of this name may have kept a resource that this one does not mean.
        is_named = self.of.name_in(self.spec.properties) or self.spec.identifier
        return not (is_named or self.obj.status.ownership)

    async def _resend(self) -> None:
        """Only AWS's answer tells whose an untagged resource is. Its name is taken, so none is made."""
        ctx = self.setup.ctx
        assert ctx is not None  # A plan makes no repair.
        await self.requests.create({}, self.hidden(), Owner.of(self.obj, ctx.owner_id), ctx)

    def _on_its_way(self, repair: Repair | None = None) -> Observation[GeneratedSpec]:
        assert self.obj.status.creation is not None
        owner = Owner.of(self.obj, self.obj.status.creation.owner_id)
        # Only this phase keeps a deletion waiting, and there is nothing to delete yet.
        phase: Any = "deleting" if self._is_deleted else "busy"
        return Observation(GeneratedSpec(), owner, phase=phase, detail="being created", repair=repair)
