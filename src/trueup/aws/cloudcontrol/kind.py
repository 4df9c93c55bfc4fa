"""The one managed kind behind every generated kind."""

import contextlib
from collections.abc import AsyncIterator, Collection, Iterator, Mapping, Sequence
from typing import Any, ClassVar

from msgspec.structs import replace

from trueup import Context, Objection, Observation, Owner, PermanentError, Plan, TemporaryError
from trueup.aws.client.caller import Caller
from trueup.aws.client.errors import AwsError
from trueup.aws.cloudcontrol import adoption
from trueup.aws.cloudcontrol.api import NOT_FOUND, CloudControl, Found, Progress
from trueup.aws.cloudcontrol.compare import PREFIX, Comparison, json_patch, with_hidden
from trueup.aws.cloudcontrol.finder import ResourceFinder, SearchCache
from trueup.aws.cloudcontrol.hidden import Hidden, SecretValue, read_secrets
from trueup.aws.cloudcontrol.ownership import Marks
from trueup.aws.cloudcontrol.requests import Requests
from trueup.aws.cloudcontrol.rules import (
    invalid_properties,
    reserved_tags,
    why_not_allowed,
)
from trueup.aws.cloudcontrol.schema import attributes, catalog, quirks
from trueup.aws.cloudcontrol.schema.paths import Path, is_within, without
from trueup.aws.cloudcontrol.schema.resource_type import ResourceType
from trueup.aws.cloudcontrol.schema.tags import tags_of
from trueup.aws.cloudcontrol.spec import Generated, GeneratedSpec, GeneratedStatus, OwnershipClaim, Request
from trueup.aws.cloudcontrol.tracker import Tracker
from trueup.aws.fields import export, secrets
from trueup.aws.kind import AwsKind, ExportedSpec, refusals
from trueup.aws.outlook import Consequence, Outlook
from trueup.aws.settings import AwsSettings
from trueup.aws.setup import KindSetup
from trueup.ext import (
    UNKNOWN,
    Change,
    Clock,
    Repair,
    Started,
    has_reference,
    resolved_spec,
    timestamp,
    unnamed,
)

_WHAT_TO_DO = "To take one that exists, set spec.identifier and adopt it. Approving creates a new one"


class GeneratedKind(AwsKind[Generated, GeneratedSpec]):
    """`generate.py` makes a subclass for each type. An observation's details are a `Found`."""

    # As it was known at the start.
    resource_type: ClassVar[ResourceType]
    is_generated = True
    secret_fields = ("secretProperties",)
    rights = secrets.RIGHTS + export.RIGHTS

    # `attach` loads these two: the type as AWS has it now, and the values of `secretProperties`.
    of: ResourceType
    _secrets: Mapping[str, SecretValue] = {}

    def __init__(self, obj: Generated) -> None:
        super().__init__(obj)
        self.of = self.resource_type
        # A backup tool keeps the finalizer, and often not the status.
        if obj.metadata.finalizers and obj.status.account_id is None:
            self.status.doubt = "the object was restored without its status"

    @classmethod
    def identity(cls, spec: GeneratedSpec) -> str:
        return spec.identifier or ""

    @classmethod
    def identity_of(cls, obj: Generated) -> str:
        spec = resolved_spec(obj)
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

    async def attach(self, aws: Caller, setup: KindSetup) -> None:
        if refusal := why_not_allowed(self.of.name, setup):
            raise PermanentError(refusal, reason="UntrustedNamespace")
        await super().attach(aws, setup)
        self.of = await catalog.described(self.of, self.of.name, self.aws) or self.of
        meta = self.obj.metadata
        # Before any request is followed, since AWS's account of a failure may quote one.
        # An object with no UID only stands in for another tenant's, whose Secrets are not its own.
        if setup.ctx and meta.uid:
            # A deleted object's Secret has often gone first.
            with contextlib.suppress(*[PermanentError] * bool(meta.deletion_timestamp)):
                self._secrets = await read_secrets(self.obj, setup.ctx)

    @property
    def status(self) -> GeneratedStatus:
        return self.obj.status

    @property
    def has_tags(self) -> bool:
        return self._marks.tags is not None

    @property
    def _marks(self) -> Marks:
        return Marks(self.of, tags_of(self.of))

    @property
    def _hidden(self) -> Hidden:
        return Hidden(self.of, self.spec, self.status.hidden, self._secrets)

    @property
    def _tracker(self) -> Tracker:
        return Tracker(self.aws, self.of, self.obj, self.spec, self._marks, lambda: self._hidden, self.setup)

    @property
    def _requests(self) -> Requests:
        return self._tracker.requests

    @property
    def _api(self) -> CloudControl:
        return self._requests.api

    async def follow_update(self, record: Request) -> None:
        await self._requests.follow(record)

    async def observe(self) -> Observation[GeneratedSpec] | None:
        return await self._tracker.observe()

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

    async def check(self, plan: Plan[GeneratedSpec], ctx: Context | Outlook) -> Sequence[Objection]:
        if isinstance(ctx, Context):
            self._requests.show_failure(ctx)
        if plan.action == "create":
            return await self._may_exist()
        name = self.of.name_in(self.spec.properties)
        if plan.action != "replace" or name in (None, self.status.name):
            return ()
        finder = ResourceFinder(
            self._api, self.of, self.spec.properties, lambda _: False, SearchCache().at("")
        )
        taken = (await finder.search()).found
        is_taken = taken is not None and taken.identifier != plan.details.identifier
        return refusals([f"it is not replaced, as {name} exists already" * is_taken])

    async def _may_exist(self) -> list[Objection]:
        """Only a search can leave a doubt, and a create that is sent again under its token has none."""
        tracker = self._tracker
        if tracker.requests.is_unanswered or not tracker.searches or tracker.finder.goes_by_name:
            return []
        if (search := await tracker.finder.search()).found:
            raise TemporaryError("the resource has appeared since it was looked for", reason="Busy")
        doubt = tracker.why_it_may_exist(search, self.status.doubt)
        return [Objection("MayExist", f"{doubt}. {_WHAT_TO_DO}")] if doubt else []

    async def check_delete(
        self, observed: Observation[GeneratedSpec], ctx: Context | Outlook
    ) -> Sequence[Objection]:
        """A name may have been used again, so without tags the resource must be as trueup last saw it."""
        if isinstance(ctx, Context):
            self._requests.show_failure(ctx)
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

    def explain(self, plan: Plan[GeneratedSpec]) -> Iterator[tuple[Change | None, Consequence]]:
        if self.spec.secret_properties:
            yield None, Consequence("what comes from Secrets is not compared")
        if error := self._requests.error():
            yield None, Consequence(f"the last write failed: {error}")
        for change in plan.changes:
            field, *path = change.field.split(".")
            if field in self.secret_fields and self.of.is_fixed(tuple(path)):
                text = "another value deletes the resource and creates it again, which needs approval"
                yield change, Consequence(text, destroys_data=self.stateful)
            elif is_within(tuple(change.field.removeprefix(PREFIX).split(".")), self.of.maybe_create_only):
                yield (
                    change,
                    Consequence("AWS can make only some such changes in place, and refuses the others"),
                )

    def explain_delete(self, observed: Observation[GeneratedSpec]) -> Consequence | None:
        if observed.details is None:
            text = "its create has not been seen to end. Whatever that create made is deleted"
            return Consequence(text, destroys_data=self.stateful)
        if self.of.name in quirks.MAY_SNAPSHOT:
            return Consequence(
                "its data is lost, unless AWS's handler chooses to take a snapshot", destroys_data=True
            )
        return (
            Consequence("its data is lost: no snapshot is taken", destroys_data=True)
            if self.stateful
            else None
        )

    async def export(self, observed: Observation[GeneratedSpec]) -> ExportedSpec:
        return ExportedSpec(adoption.exported(self.of, observed.details))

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
        return self._started("UpdateResource", progress, ctx, hidden.baseline | sent)

    async def _tag(self, observed: Observation[GeneratedSpec], owner: Owner, ctx: Context) -> Started:
        """Taking a resource must not overwrite its secrets, so it sends only those that AWS insists on."""
        marks = self._marks
        assert marks.tags is not None
        target = marks.tags.changed(observed.state.properties, marks.tags_for(owner))
        required = [path for path in self.of.write_only if path[0] in self.of.root["required"]]
        return self._started("UpdateResource", await self._patch(observed.details, target, required), ctx)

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
        return self._started("DeleteResource", progress, ctx)

    async def mark_owner(self, observed: Observation[GeneratedSpec], owner: Owner, ctx: Context) -> Any:
        found, marks = observed.details, self._marks
        self.status.hidden = None
        if self.status.failure and self.status.failure.operation != "UpdateResource":
            self.status.failure = None  # That of an earlier try to tag it stands.
        if marks.tags and marks.tags.on_update:
            return await self._tag(observed, owner, ctx)
        if marks.tagged(found):
            raise PermanentError(
                f"the tags of {self.of.name} cannot change, nor its owner", reason="AdoptionNotAllowed"
            )
        now = timestamp(ctx.use(Clock).now(), precise=True)
        self.status.identifier = found.identifier
        self.status.claim = OwnershipClaim(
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
        status.hidden = self._hidden.baseline | self._hidden.records | self._hidden.blanks
        if status.claim:
            status.claim.content = marks.content(found, self._hidden.paths)
            if marks.tags and marks.tags.on_update and (owner := observed.owner):
                return Repair(Change("(owner)", None, str(owner)), lambda: self._tag(observed, owner, ctx))
        status.failure = None
        await self.while_stalled(observed, ctx)
        return None

    async def while_stalled(self, observed: Observation[GeneratedSpec], ctx: Context) -> None:
        if where := self.spec.export:
            data = attributes.values(self.of, observed.state.properties, with_secrets=where.kind == "Secret")
            if await export.export(
                data | {"Ref": observed.details.identifier}, where, "export", self.obj, ctx
            ):
                ctx.event("Exported", f"Wrote the attributes to the {where.kind} {where.name}")

    def _started(
        self, operation: str, progress: Progress, ctx: Context, hidden: dict[str, str] | None = None
    ) -> Started:
        self._requests.show_failure(ctx)
        return Started("request", Request(id=progress.token, operation=operation, hidden=hidden))
