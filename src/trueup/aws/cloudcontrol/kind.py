"""The one managed kind behind every generated kind."""

import contextlib
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, ClassVar

from msgspec.structs import replace

from trueup import Context, Objection, Observation, Owner, PermanentError, Plan, TemporaryError
from trueup.aws import export, secrets
from trueup.aws.accounts.spec import Account
from trueup.aws.client.caller import Caller
from trueup.aws.client.errors import AwsError
from trueup.aws.cloudcontrol import adoption
from trueup.aws.cloudcontrol.api import NOT_FOUND, CloudControl, Found, Progress
from trueup.aws.cloudcontrol.compare import PREFIX, Comparison, json_patch, with_hidden
from trueup.aws.cloudcontrol.finder import ResourceFinder, Search, SearchCache
from trueup.aws.cloudcontrol.hidden import Hidden, SecretValue, read_secrets
from trueup.aws.cloudcontrol.ownership import Marks, is_of_another_kind
from trueup.aws.cloudcontrol.requests import Requests
from trueup.aws.cloudcontrol.rules import doubt_before_creating, invalid_properties, reserved_tags
from trueup.aws.cloudcontrol.schema import attributes, catalog, quirks
from trueup.aws.cloudcontrol.schema.paths import Path, is_within, without
from trueup.aws.cloudcontrol.schema.resource_type import ResourceType
from trueup.aws.cloudcontrol.schema.tags import tags_of
from trueup.aws.cloudcontrol.spec import Claim, Generated, GeneratedSpec, GeneratedStatus, Request
from trueup.aws.kind import AwsKind, refusals
from trueup.aws.outlook import Consequence, Outlook
from trueup.aws.settings import AwsSettings, is_among
from trueup.ext import (
    UNKNOWN,
    Change,
    Clock,
    GuardSettings,
    Repair,
    Started,
    has_reference,
    timestamp,
    unnamed,
)


class GeneratedKind(AwsKind[Generated, GeneratedSpec]):
    """`generate.py` makes a subclass for each type. An observation's details are a `Found`."""

    # As it was known at the start. `of` is as AWS has it now.
    resource_type: ClassVar[ResourceType]
    is_generated = True
    rights = secrets.RIGHTS + export.RIGHTS

    def __init__(self, obj: Generated) -> None:
        super().__init__(obj)
        self.of = self.resource_type
        # A backup tool keeps the finalizer, and often not the status.
        if obj.metadata.finalizers and obj.status.account_id is None:
            self.status.doubt = "the object was restored without its status"
        self._settings, self._aws_settings, self._owner_id = GuardSettings(), AwsSettings(), ""
        # One time for the pass, so that the pass which finds a failure always backs off.
        self._now = Clock().now()
        # Only the operator has these.
        self._ctx: Context | None = None
        self._secrets: Mapping[str, SecretValue] = {}
        # Why `observe` found nothing.
        self._search = Search()

    @classmethod
    def identity(cls, spec: GeneratedSpec) -> str:
        return spec.identifier or ""

    @classmethod
    def identity_of(cls, obj: Generated) -> str:
        spec = cls.spec_of(obj)
        name = cls.resource_type.name_in(spec.properties)
        declared = None if name is None or has_reference(name) or UNKNOWN in name else name
        known = obj.status.name if obj.status.ownership == "owned" else None
        return known or declared or spec.identifier or unnamed(obj.key)

    @classmethod
    def identities_of(cls, obj: Generated) -> set[str]:
        others = (obj.status.name, obj.status.identifier, obj.spec.identifier)
        return {cls.identity_of(obj), *filter(None, others)}

    @classmethod
    def attributes(cls, obj: Generated) -> Mapping[str, str]:
        blank = dict.fromkeys(attributes.names(cls.resource_type), "")
        return blank | {"Ref": obj.status.identifier or ""} | (obj.status.attributes or {})

    @classmethod
    async def probe(cls, aws: Caller, settings: AwsSettings) -> Any:
        await aws.call("cloudcontrol", "ListResourceRequests", MaxResults=1)

    @classmethod
    def discover(cls, aws: Caller, cluster: str | None, name: str | None) -> AsyncIterator[GeneratedSpec]:
        return adoption.discover(cls.resource_type, aws, cluster, name)

    def configure(self, use: Callable[[type[Any]], Any]) -> None:
        self._settings, self._aws_settings = use(GuardSettings), use(AwsSettings)

    def admit(self, account: Account | None, is_trusted: bool, owner_id: str) -> None:
        self._owner_id, name = owner_id, self.of.name
        is_allowed = account is not None and account.spec.allows_type(name)
        if not (is_trusted or is_allowed or is_among(name, self._aws_settings.tenant_aws_types)):
            raise PermanentError(
                f"{name} is acted on only in trusted namespaces, because its properties may grant anything. "
                f"An administrator can pass --tenant-aws-type {name}, which lets every namespace set any of "
                "them, or list it in the allowedTypes of this namespace's Account",
                reason="UntrustedNamespace",
            )

    async def connect(self, ctx: Context) -> None:
        self._ctx, self._now = ctx, ctx.use(Clock).now()
        await super().connect(ctx)

    async def attach(self, aws: Caller) -> None:
        await super().attach(aws)
        self.of = await catalog.described(self.of, self.of.name, self.aws) or self.of

    @property
    def status(self) -> GeneratedStatus:
        return self.obj.status

    @property
    def _marks(self) -> Marks:
        return Marks(self.of, tags_of(self.of))

    @property
    def _hidden(self) -> Hidden:
        return Hidden(self.of, self.spec, self.status.hidden, self._secrets)

    @property
    def _api(self) -> CloudControl:
        return CloudControl(self.aws, self.of.name, self._hidden.texts)

    @property
    def _requests(self) -> Requests:
        return Requests(self._api, self.of, self.obj, self._settings, self._now)

    @property
    def _finder(self) -> ResourceFinder:
        listings = self._ctx.memory(SearchCache) if self._ctx else SearchCache()
        listing = listings.at(self.location(self.obj) or "")
        wanted = self._requests.unanswered or self.spec.properties
        return ResourceFinder(self._api, self.of, wanted, self._is_ours, listing)

    def _is_ours(self, found: Found) -> bool:
        """A command may not know the owner id."""
        tagged = self._marks.tagged(found)
        if tagged is None or not Owner.of(self.obj, self._owner_id or tagged.id).is_same(tagged):
            return False
        if tagged.uid == self.obj.metadata.uid:
            return True
        # An earlier object of this name may have kept a resource that this one does not mean.
        is_named = self.of.name_in(self.spec.properties) or self.spec.identifier
        return not (is_named or self.status.ownership)

    def _siblings(self) -> Iterator[Generated]:
        """This object, and the others whose claims could be about the same resources."""
        yield self.obj
        cache = self._ctx.cache(self.resource) if self._ctx else None
        for other in map(cache.peek, cache.keys()) if cache else self.others:
            if isinstance(other, Generated) and other.key != self.obj.key:
                yield from [other] * (self.location(other) == self.location(self.obj))

    async def _read_secrets(self) -> None:
        """Before any request is followed, since AWS's account of a failure may quote one."""
        if self._ctx and self.spec.secret_properties and not self._secrets:
            # A deleted object's Secret has often gone first.
            with contextlib.suppress(*[PermanentError] * bool(self.obj.metadata.deletion_timestamp)):
                self._secrets = await read_secrets(self.obj, self._ctx)

    async def follow_update(self, record: Request) -> None:
        await self._read_secrets()
        await self._requests.follow(record)

    async def observe(self) -> Observation[GeneratedSpec] | None:
        await self._read_secrets()
        status, requests = self.status, self._requests
        await requests.follow_creation()
        request = status.request if status.request and status.request.state == "InProgress" else None
        is_running = bool(status.creation and status.creation.request_token and not status.creation.ended_at)
        if self._ctx:
            requests.back_off(is_busy=is_running or request is not None)
        # Asked before the read, or a create that ends between the two would show in neither.
        is_coming = await self._is_coming(requests)
        if (found := None if is_running else await self._find(requests)) is None:
            return self._on_its_way() if is_coming or requests.is_creating else None
        marks = self._marks
        owner = marks.tagged(found) or marks.owner(found, self._siblings())
        if (claim := status.claim) and claim.identifier == found.identifier:
            # One that is outdone must not count again when the later one has gone.
            status.claim = claim if Owner.of(self.obj, claim.owner_id).is_same(owner) else None
        if is_of_another_kind(owner) and not self.obj.metadata.deletion_timestamp:
            raise PermanentError(
                f"{found.identifier} belongs to {owner}, and one resource cannot have two kinds. "
                "To move it here, first let go of it there with trueup unadopt",
                reason="NotOwned",
            )
        is_deleting = request is not None and request.operation == "DeleteResource"
        return Observation(
            GeneratedSpec(properties=without(found.properties, self._hidden.paths)),
            owner,
            phase="deleting" if is_deleting else "available",
            incarnation=f"{found.identifier} {marks.created(found) or ''}",
            details=found,
        )

    async def _find(self, requests: Requests) -> Found | None:
        status, finder = self.status, self._finder
        is_named = self.spec.identifier or self.of.name_in(self.spec.properties)
        # A resource that is not this object's does not bind it, so that a new name means a new resource.
        known = status.identifier if status.ownership == "owned" or status.claim or not is_named else None
        if known and self.obj.metadata.deletion_timestamp and not status.creation:
            return await finder.first_of([known])  # Once it has gone, no other takes its place.
        found = await finder.first_of([known, self.spec.identifier])
        # With nothing but an identifier, every resource would look alike.
        if found is None and not requests.is_creating and (self.spec.properties or not self.spec.identifier):
            self._search = await finder.search()
            found = self._search.found
        if found and status.creation and requests.is_unanswered:
            if self._is_ours(found):
                status.hidden, status.creation = status.creation.hidden, None
            elif not self.obj.metadata.deletion_timestamp:
                return None  # Sending the create again tells whether it made this one.
            elif self._ctx and not self._marks.tagged(found):
                # Only AWS's answer tells whose it is. Its name is taken, so this makes no second one.
                await requests.create({}, self._hidden, Owner.of(self.obj, self._owner_id), self._ctx)
                return None
        return found

    async def _is_coming(self, requests: Requests) -> bool:
        """A deleted object does not create anew, so it waits for all creates that might be its own."""
        is_deleted = bool(self.obj.metadata.deletion_timestamp)
        return is_deleted and requests.is_unanswered and await self._api.is_creating()

    def _on_its_way(self) -> Observation[GeneratedSpec]:
        assert self.status.creation is not None
        owner = Owner.of(self.obj, self.status.creation.owner_id)
        # Only this phase keeps a deletion waiting, and there is nothing to delete yet.
        phase: Any = "deleting" if self.obj.metadata.deletion_timestamp else "busy"
        return Observation(GeneratedSpec(), owner, phase=phase, detail="being created")

    def show(self, observed: Observation[GeneratedSpec] | None) -> None:
        status, found = self.status, observed.details if observed else None
        if observed is None or found is None:
            status.attributes = status.arn = None
            if observed is None:
                status.claim = None
                status.identifier = status.identifier if self.obj.metadata.deletion_timestamp else None
                status.name = status.name if status.existed else None
            return
        declared, marks = self.of.name_in(self.spec.properties), self._marks
        is_so_named = Comparison(self.of).is_same(self.spec.properties, found.properties, self.of.names)
        status.name = (is_so_named and declared) or self.of.name_in(found.properties) or found.identifier
        status.identifier, status.doubt = found.identifier, None
        status.attributes = attributes.values(self.of, observed.state.properties)
        status.arn = attributes.arn(self.of, status.attributes, found.identifier)
        if marks.tagged(found):
            status.claim = None  # From now on, a resource that loses its tags is no longer ours.
        elif status.claim and status.claim.identifier == found.identifier:
            status.claim.created = status.claim.created or marks.created(found)

    def make_plan(
        self, observed: Observation[GeneratedSpec] | None, withheld: Collection[str] = ()
    ) -> Plan[GeneratedSpec]:
        hidden, found = self._hidden, observed.details if observed else None
        wanted, seen = (
            without(self.spec.properties, hidden.paths),
            observed.state.properties if observed else {},
        )
        comparison = Comparison(
            self.of,
            tags_of(self.of),
            self.status.members or {},
            withheld,
            hidden.unsent if observed else [*wanted],
        )
        target = comparison.target(wanted, seen)
        changes = [
            *comparison.changes,
            *(c for c in hidden.changes(is_new=not observed) if c.field not in withheld),
        ]
        if observed is None:
            created = tuple(Change(c.field, None, c.desired, c.member) for c in changes)
            return Plan("create", created, replace(self.spec, properties=wanted), None, comparison.members)
        action: Any = "replace" if any(c.fixed for c in changes) else "update" if changes else "none"
        after = replace(self.spec, properties=target)
        return Plan(action, tuple(changes), after, observed.state, comparison.members, found)

    def objections(self, plan: Plan[GeneratedSpec]) -> Sequence[Objection]:
        problems = [
            *reserved_tags(self.of, self.spec.properties),
            *self._hidden.problems(),
            *self._marks.problems(self.obj),
        ]
        if plan.action == "create" and not problems:
            problems += invalid_properties(self.of, self._hidden.wanted, self.spec.secret_properties or ())
            if (
                self.spec.identifier
                and self.status.ownership is None
                and not self.of.name_in(self.spec.properties)
            ):
                problems.append(
                    f"there is no {self.spec.identifier}. To create a resource, remove spec.identifier"
                )
        return refusals(problems)

    async def preview(self, plan: Plan[GeneratedSpec], outlook: Outlook) -> Sequence[Objection]:
        return await self._check(plan, may_adopt=outlook.may_adopt)

    async def _check(self, plan: Plan[GeneratedSpec], *, may_adopt: bool) -> Sequence[Objection]:
        if plan.action == "create":
            claimed = {other.status.claim.identifier for other in self._siblings() if other.status.claim}
            claimed |= {each.identifier for each in self._search.lookalikes if self._marks.tagged(each)}
            doubt = doubt_before_creating(
                self._marks.tags, self._search, claimed, self.status.doubt, may_see=may_adopt
            )
            return [Objection("MayExist", doubt)] if doubt and not self._requests.is_unanswered else []
        name = self.of.name_in(self.spec.properties)
        if plan.action != "replace" or name in (None, self.status.name):
            return ()
        finder = ResourceFinder(
            self._api, self.of, self.spec.properties, lambda _: False, SearchCache().at("")
        )
        taken = (await finder.search()).found
        is_taken = taken is not None and taken.identifier != plan.details.identifier
        return refusals([f"it is not replaced, as {name} exists already" * is_taken])

    async def check(self, plan: Plan[GeneratedSpec], ctx: Context) -> Sequence[Objection]:
        self._requests.keep_stalled(ctx)
        return await self._check(plan, may_adopt=self.may_adopt(ctx))

    async def check_delete(self, observed: Observation[GeneratedSpec], ctx: Context) -> Sequence[Objection]:
        self._requests.keep_stalled(ctx)
        return self._unproven(observed)

    async def preview_delete(
        self, observed: Observation[GeneratedSpec], outlook: Outlook
    ) -> Sequence[Objection]:
        return self._unproven(observed)

    def _unproven(self, observed: Observation[GeneratedSpec]) -> list[Objection]:
        """A name may have been used again, so without tags the resource must be as trueup last saw it."""
        claim, found = self.status.claim, observed.details
        if (
            found is None
            or claim is None
            or claim.created
            or claim.content in (None, self._marks.content(found, self._hidden.paths))
        ):
            return []
        message = (
            f"{found.identifier} has no ownership tags, and has changed since it last matched the spec. "
            "It may be another resource of the same name"
        )
        return [Objection("OwnershipUnproven", message)]

    def consequence(self, plan: Plan[GeneratedSpec], change: Change) -> Consequence | None:
        if is_within(tuple(change.field.removeprefix(PREFIX).split(".")), self.of.maybe_create_only):
            return Consequence("AWS can make only some such changes in place, and refuses the others")
        return None

    def consequence_of_deleting(self, observed: Observation[GeneratedSpec]) -> Consequence | None:
        if self.of.name in quirks.MAY_SNAPSHOT:
            return Consequence(
                "its data is lost, unless AWS's handler chooses to take a snapshot", destroys_data=True
            )
        return (
            Consequence("its data is lost: no snapshot is taken", destroys_data=True)
            if self.stateful
            else None
        )

    def remarks(self) -> Sequence[str]:
        unread = ["what comes from Secrets is not compared"] * bool(self.spec.secret_properties)
        return [*unread, *(f"the last write failed: {error}" for error in [self._requests.error()] if error)]

    def export(self, observed: Observation[GeneratedSpec]) -> GeneratedSpec:
        return adoption.exported(self.of, observed.details)

    async def create(self, plan: Plan[GeneratedSpec], owner: Owner, ctx: Context) -> None:
        marks, properties = self._marks, plan.target.properties
        if marks.tags and marks.tags.on_create:
            properties = marks.tags.changed(properties, marks.tags_for(owner))
        await self._requests.create(properties, self._hidden, owner, ctx)

    async def update(self, plan: Plan[GeneratedSpec], ctx: Context) -> Started:
        """A handler sees only what the patch gives it, so the write-only values go along every time."""
        hidden, changed = self._hidden, [change.field for change in plan.changes]
        # A map is sent whole, with the keys that once came from Secrets.
        former = hidden.paths - self.of.write_only
        target = with_hidden(plan.target.properties, plan.details.properties, former)
        sent = {path: record for path, record in hidden.records.items() if PREFIX + path in changed}
        roots = {field.removeprefix(PREFIX).partition(".")[0] for field in changed}
        sent |= {key: record for key, record in hidden.blanks.items() if key.partition(" ")[0] in roots}
        progress = await self._patch(plan.details, target, hidden.paths)
        return _started("UpdateResource", progress, hidden.baseline | sent)

    async def _tag(self, observed: Observation[GeneratedSpec], owner: Owner) -> Started:
        """Taking a resource must not overwrite its secrets, so it sends only those that AWS insists on."""
        marks = self._marks
        assert marks.tags is not None
        target = marks.tags.changed(observed.state.properties, marks.tags_for(owner))
        required = [path for path in self.of.write_only if path[0] in self.of.root["required"]]
        return _started("UpdateResource", await self._patch(observed.details, target, required))

    async def _patch(self, found: Found, target: dict[str, Any], hidden: Collection[Path]) -> Progress:
        again = [path for path in hidden if not is_within(path, self.of.create_only)]
        seen = without(found.properties, self._hidden.paths)
        patch = json_patch(self.of, seen, with_hidden(target, self._hidden.wanted, again))
        return await self._api.update(found.identifier, patch)

    async def delete(self, observed: Observation[GeneratedSpec], ctx: Context) -> Any:
        try:
            progress = await self._api.delete(observed.details.identifier)
        except AwsError as error:
            if error.code != NOT_FOUND:
                raise
            return None
        self.status.creation = None
        return _started("DeleteResource", progress)

    async def mark_owner(self, observed: Observation[GeneratedSpec], owner: Owner, ctx: Context) -> Any:
        found, marks = observed.details, self._marks
        self.status.hidden = self.status.failure = None
        if marks.tags and marks.tags.on_update:
            return await self._tag(observed, owner)
        if marks.tagged(found):
            raise PermanentError(
                f"the tags of {self.of.name} cannot change, nor its owner", reason="AdoptionNotAllowed"
            )
        now = timestamp(ctx.use(Clock).now(), precise=True)
        self.status.identifier = found.identifier
        self.status.claim = Claim(
            identifier=found.identifier,
            owner_id=owner.id,
            at=now,
            content=marks.content(found, self._hidden.paths),
        )
        return None

    async def retag(self, details: Found | None, changes: Mapping[str, str | None]) -> None:
        if details is None:
            raise TemporaryError("it is still being created")
        if (tags := tags_of(self.of)) and changes.keys() & tags.read(details.properties).keys():
            patch = json_patch(self.of, details.properties, tags.changed(details.properties, changes))
            await self._api.update(details.identifier, patch)

    async def verify(self, observed: Observation[GeneratedSpec], ctx: Context) -> Repair | None:
        status, found, marks = self.status, observed.details, self._marks
        for refusal in self.objections(self.make_plan(observed)):
            raise PermanentError(refusal.message, reason=refusal.reason)
        if self.spec.identifier not in (None, found.identifier):
            other = await self._api.get(str(self.spec.identifier))
            if other and other.identifier != found.identifier:
                message = f"its resource is {found.identifier}. For {other.identifier}, create another object"
                raise PermanentError(message, reason="Invalid")
        if (failure := self._requests.failure) and failure.operation == "CreateResource":
            raise PermanentError(
                f"{found.identifier} matches the spec, but its create failed with {failure.code}: "
                f"{failure.message}. If it works, set spec.identifier to accept it",
                reason="CreateFailed",
            )
        status.failure, status.hidden = (
            None,
            self._hidden.baseline | self._hidden.records | self._hidden.blanks,
        )
        if status.claim:
            status.claim.content = marks.content(found, self._hidden.paths)
            if marks.tags and marks.tags.on_update and (owner := observed.owner):
                return Repair(Change("(owner)", None, str(owner)), lambda: self._tag(observed, owner))
        await self.while_stalled(observed, ctx)
        return None

    async def while_stalled(self, observed: Observation[GeneratedSpec], ctx: Context) -> None:
        if where := self.spec.export:
            data = attributes.values(self.of, observed.state.properties, with_secrets=where.kind == "Secret")
            if await export.export(
                data | {"Ref": observed.details.identifier}, where, "export", self.obj, ctx
            ):
                ctx.event("Exported", f"Wrote the attributes to the {where.kind} {where.name}")


def _started(operation: str, progress: Progress, hidden: dict[str, str] | None = None) -> Started:
    return Started("request", Request(id=progress.token, operation=operation, hidden=hidden))
