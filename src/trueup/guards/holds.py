"""Holds: plans that wait for a person. Only someone who may update Holds can approve one."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import Annotated, Literal, NamedTuple, Self

from msgspec import field
from msgspec.structs import replace

from trueup.digests import digest
from trueup.guards import history, metrics
from trueup.guards.changes import Change, change_line, show_value
from trueup.guards.history import DecidedChange, PastDecision
from trueup.kube.errors import AlreadyExists, Conflict
from trueup.kube.model.builtin import ObjectReference
from trueup.kube.model.objects import Api, Column, Key, Metadata, Model, Resource
from trueup.kube.schema.openapi import Rule, Schema
from trueup.runtime.context import ControllerContext
from trueup.runtime.definitions import Right
from trueup.runtime.watching.watches import OPERATOR_NAMESPACE, Finder, Watch

_TOPIC, _FOR = "trueup.dev/topic", "trueup.dev/for"
LONGEST_REASON = 500

HoldAnswer = Literal["pending", "approved", "rejected"]


class HeldChange(Model):
    """One thing that waits: a change to a field, or the deletion of a resource."""

    id: Annotated[str, "The same in every Hold that lists this change."]
    action: Literal["change", "delete", "retain"]
    reason: Annotated[str | None, "Why it waits. Unset for a change that only waits for the others."] = None
    path: Annotated[str | None, "The field that changes."] = None
    before: Annotated[str | None, "Its present value, as JSON that may be cut short."] = None
    after: Annotated[str | None, "Its new value, as JSON that may be cut short."] = None
    replaces: Annotated[bool | None, "The change deletes the resource and creates it again."] = None
    resource: Annotated[str | None, "The resource that is deleted."] = None
    object: Annotated[str | None, "The namespace and name of its object."] = None
    content: Annotated[str | None, "A digest of what it holds now."] = None
    source: Annotated[str | None, "What declared the resource, as KIND/NAMESPACE/NAME."] = None

    @classmethod
    def of(cls, change: Change, reason: str | None, id: str | None = None) -> Self:
        return cls(
            id=id or change.id,
            action="change",
            reason=reason,
            path=change.path,
            before=show_value(change.observed),
            after=show_value(change.desired),
            replaces=change.fixed or None,
        )

    def __str__(self) -> str:
        if self.action == "change":
            return change_line(
                str(self.path), str(self.before), str(self.after), replaces=bool(self.replaces)
            )
        details = (self.object and f"({self.object})", self.content and f"#{self.content}")
        return " ".join(filter(None, (self.action, self.resource, *details)))

    @property
    def line_id(self) -> str:
        """Stands in for `id` where the change was stored as a line of text alone."""
        return _line_id(str(self))


class ListedChange(NamedTuple):
    """One line of a Hold's plan. Only this class reads a line's text, where that is all that was stored."""

    line: str
    # As KIND/NAMESPACE/NAME, if it is known.
    source: str | None
    # None in a Hold of release 0.1.0.
    change: HeldChange | None

    @property
    def deleted(self) -> str | None:
        """The resource that it deletes."""
        if self.change:
            return self.change.resource if self.change.action == "delete" else None
        return self.line.removeprefix("delete ") if self.line.startswith("delete ") else None

    @property
    def destroys(self) -> bool:
        replaces = self.change.replaces if self.change else self.line.endswith("(forces replacement)")
        return bool(self.deleted or replaces)


def _line_id(line: str) -> str:
    return digest(line)[:10]


def source_of(kind: str, key: Key) -> str:
    return f"{kind.lower()}/{key}"


def namespace_of(source: str | None) -> str:
    return "".join((source or "").split("/")[1:-1])


def is_named(source: str, word: str) -> bool:
    """By NAMESPACE/NAME, with or without the kind before it."""
    return word.lower() in (source.lower(), source.lower().partition("/")[2])


class HoldDecision(Model):
    """One use of `trueup approve` or `trueup reject`."""

    answer: Literal["approved", "rejected"]
    only: Annotated[
        list[str] | None, "The sources that it decides. Without it, this only records a whole decision."
    ] = None
    by: Annotated[str | None, "Who decided. An admission policy refuses any name but the user's own."] = None
    at: Annotated[str, Schema("When, by that user's clock.", pattern=r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$")]
    reason: Annotated[str | None, Schema("Why, in that user's words.", max_length=LONGEST_REASON)] = None
    digest: Annotated[str, "The digest of the plan that was decided."]
    hold_uid: Annotated[str, "The UID of the Hold. In a copy of it, no name and no approval counts."]
    generation: Annotated[int, "The generation that this decision gave the Hold."]


class HoldSpec(Model):
    reason: Annotated[str, "Why approval is needed, as one word."]
    summary: Annotated[str, "What approving does."]
    objects: Annotated[list[ObjectReference], "The objects that wait."] = field(default_factory=list)
    changes: Annotated[list[HeldChange], "Everything that an approval covers."] = field(default_factory=list)
    plan: Annotated[list[str], "The changes, a line for each."] = field(default_factory=list)
    digest: Annotated[str, "Identifies the exact plan."]
    approved: Annotated[str | None, "The digest that was approved. `trueup approve` sets it."] = None
    rejected: Annotated[str | None, "The digest that was rejected. `trueup reject` sets it."] = None
    decisions: Annotated[list[HoldDecision] | None, "Who decided what. Entries can only be added."] = None


class Hold(
    Resource,
    group="trueup.dev",
    version="v1alpha1",
    categories=["trueup"],
    columns=[
        Column("Reason", ".spec.reason"),
        Column("For", r".metadata.annotations.trueup\.dev/for"),
        Column("Answer", ".spec.decisions[-1:].answer"),
        Column("Summary", ".spec.summary"),
        Column("Plan", ".spec.plan", wide=True),
        Column("Approved", ".spec.approved", wide=True),
        Column("Rejected", ".spec.rejected", wide=True),
    ],
):
    """A plan that waits for approval. Deleting a Hold approves nothing."""

    spec: Annotated[
        HoldSpec,
        Schema(
            rules=[
                Rule(
                    "oldSelf.hasValue() || !has(self.approved)",
                    "a Hold cannot be created already decided, unless it is rejected",
                    on_create=True,
                )
            ]
        ),
    ]

    @property
    def decision(self) -> HoldAnswer:
        """About the whole plan."""
        if self.metadata.deletion_timestamp:
            return "pending"
        if self.spec.rejected == self.spec.digest:
            return "rejected"
        return "approved" if self.spec.approved == self.spec.digest else "pending"

    @property
    def is_divisible(self) -> bool:
        """Only the brake's Holds list changes that do not depend on each other."""
        return self.spec.reason == "MassDeletion"

    @property
    def listed(self) -> list[ListedChange]:
        """By the lines of the plan, because those are what an approver is shown."""
        spec, by_line = self.spec, {str(change): change for change in self.spec.changes}
        sources = {line: change.source for line, change in by_line.items()}
        if len(spec.objects) == 1:
            its_own = source_of(spec.objects[0].kind, spec.objects[0].key)
            sources = dict.fromkeys(spec.plan, next(iter(sources.values()), None) or its_own)
        return [ListedChange(line, sources.get(line), by_line.get(line)) for line in spec.plan]

    @property
    def sources(self) -> set[str]:
        return {each.source for each in self.listed if each.source}

    @property
    def decisions(self) -> list[HoldDecision]:
        """Those that count. Of a restored Hold's, only partial rejections do, and nobody vouches for them."""
        found = [each for each in self.spec.decisions or () if each.digest == self.spec.digest]
        restored = [
            replace(each, by=None, reason=None, generation=0)
            for each in found
            if each.hold_uid != self.metadata.uid and each.answer == "rejected" and each.only
        ]
        own = (each for each in found if each.hold_uid == self.metadata.uid)
        return restored + sorted(own, key=lambda each: each.generation)

    def named_as(self, answer: HoldAnswer) -> set[str]:
        """The sources that partial decisions gave this answer."""
        return {source for each in self.decisions if each.answer == answer for source in each.only or ()}

    def narrowed(self, sources: Collection[str] | None) -> Self:
        """As if it listed nothing but the changes of these sources."""
        if sources is None:
            return self
        shown, wanted = set(self.spec.plan), set(sources)
        changes = [each for each in self.spec.changes if each.source in wanted and str(each) in shown]
        ids = {each.id for each in changes}
        objects = [about for about in self.spec.objects if about.uid in ids]
        plan = [str(each) for each in changes]
        return replace(self, spec=replace(self.spec, changes=changes, plan=plan, objects=objects))

    def parts(self) -> list[Self]:
        """What was decided, as Holds that are each decided whole. Rejections come last, and so prevail."""
        parts = [self] if self.decision != "pending" else []
        for answer in ("approved", "rejected"):
            if (sources := self.named_as(answer)) and not self.metadata.deletion_timestamp:
                part = self.narrowed(sources)
                whole = {"approved": None, "rejected": None, answer: self.spec.digest}
                parts.append(replace(part, spec=replace(part.spec, **whole)))
        return sorted(parts, key=lambda part: part.decision == "rejected")

    def past_decisions(self) -> list[PastDecision]:
        """For the history. A script that sets only `approved` or `rejected` leaves no name."""
        meta, decisions = self.metadata, self.decisions
        found = [
            replace(
                self.narrowed(each.only)._as_past(each.answer, each),
                partial=each.only is not None,
                by=each.by,
                at=each.at,
                reason=each.reason,
            )
            for each in decisions
        ]
        # The spec's last change that no partial decision accounts for.
        generation, partial = meta.generation, {each.generation for each in decisions if each.only}
        while generation in partial:
            generation -= 1
        answer = self.decision
        if answer != "pending" and not any(
            (d.answer, d.generation) == (answer, generation) for d in decisions
        ):
            found.append(self._as_past(answer, generation))
        return found

    def _as_past(self, answer: Literal["approved", "rejected"], unique: object) -> PastDecision:
        return PastDecision(
            id=digest(self.metadata.uid, answer, unique)[:20],
            hold=self.metadata.name,
            namespace=self.metadata.namespace,
            summary=self.spec.summary,
            answer=answer,
            changes=[DecidedChange(source=each.source, line=each.line) for each in self.listed],
        )

    @property
    def held_ids(self) -> set[str]:
        """The changes that a decision is about.

        A Hold has no `changes` if release 0.1.0 raised it, or if that release's CRD is still installed.
        Its changes are then known by `line_id`.
        """
        if not self.spec.changes:
            return set(map(_line_id, self.spec.plan))
        return {change.id for change in self.spec.changes if change.reason}

    @property
    def listed_ids(self) -> set[str]:
        """The changes that an approval covers, by either sort of id."""
        return {*map(_line_id, self.spec.plan), *(change.id for change in self.spec.changes)}

    def is_on(self, owner_id: str, topic: str) -> bool:
        return self.metadata.labels.get(_TOPIC) == _topic_label(owner_id, topic)

    def is_about(self, api: Api) -> list[ObjectReference]:
        return [about for about in self.spec.objects if about.is_of(api)]


HOLD_RIGHTS = Right(Hold, ["get", "create", "delete"], namespace=OPERATOR_NAMESPACE)


def _topic_label(owner_id: str, topic: str) -> str:
    return digest(owner_id, topic)[:40]


def _by_topic(hold: Hold) -> Iterable[str]:
    return [hold.metadata.labels.get(_TOPIC, "")]


def hold_watch(kind: type[Resource] | None = None) -> Watch[Hold]:
    """Independent, so that an operator without rights to Holds still does all that needs none."""

    def waiting(hold: Hold, _: Finder) -> list[Key]:
        return [Key(ref.namespace, ref.name) for ref in hold.is_about(kind.api)] if kind else []

    return Watch(
        Hold, waiting, namespace=OPERATOR_NAMESPACE, indexes={"topic": _by_topic}, mode="independent"
    )


def object_name(topic: str, unique: str) -> str:
    """A name that the API server accepts and a person recognises."""
    return f"{re.sub(r'[^a-z0-9]+', '-', topic.lower())[:200].strip('-')}-{unique[:8]}"


class HoldManager:
    """The Holds of one topic, such as one object. A new plan replaces its Hold under a new name."""

    def __init__(self, ctx: ControllerContext, topic: str, api: Api | None = None) -> None:
        """`api` keeps apart the topics of two kinds that share a name."""
        self._ctx, self._api = ctx, api
        self._topic = topic
        self._label = _topic_label(ctx.owner_id, topic)

    @property
    def is_watched(self) -> bool:
        return self._ctx.cache(Hold).is_current(self._ctx.operator_namespace)

    def current(self) -> list[Hold]:
        """It raises unless `is_watched`."""
        found = self._ctx.cache(Hold).find("topic", self._label, self._ctx.operator_namespace)
        return [hold for hold in found if self.is_its(hold)]

    def is_its(self, hold: Hold) -> bool:
        return hold.metadata.labels.get(_TOPIC) == self._label and (
            self._api is None or bool(hold.is_about(self._api))
        )

    def rejection_of(self, changes: Sequence[HeldChange]) -> Hold | None:
        """A Hold that rejects just this plan. It stays, so that nobody is asked the same thing again."""
        plan = [str(change) for change in changes]
        return next((h for h in self.current() if h.decision == "rejected" and h.spec.plan == plan), None)

    def draft(
        self,
        reason: str,
        summary: str,
        changes: Sequence[HeldChange],
        objects: Sequence[ObjectReference],
        *facts: object,
    ) -> Hold:
        """The Hold for exactly this plan. An approval counts only while `facts` are unchanged too."""
        plan = [str(change) for change in changes]
        spec = HoldSpec(
            reason=reason,
            summary=summary,
            changes=list(changes),
            plan=plan,
            objects=list(objects),
            digest=digest(self._label, reason, plan, objects, *facts),
        )
        # With the digest in the name, `trueup approve NAME` cannot approve a plan that changed meanwhile.
        name, namespace = object_name(self._topic, spec.digest), self._ctx.operator_namespace
        meta = Metadata(name=name, namespace=namespace, labels={_TOPIC: self._label})
        hold = Hold(metadata=meta, spec=spec)
        meta.annotations = {_FOR: _whom_for(hold)}
        return hold

    async def keep_only(
        self, drafts: Sequence[Hold], heard: Collection[str], spared: Collection[str] = ()
    ) -> list[Hold]:
        """The Hold for each draft. The topic's others go, unless their UID is `spared`.

        `heard` is `rejections_in` the Holds as the caller read them. A later rejection raises Conflict,
        because it would be lost with its Hold.
        """
        by_digest, found = {draft.spec.digest: draft for draft in drafts}, dict[str, Hold]()
        for hold in self.current():
            draft = by_digest.get(hold.spec.digest)
            if draft and hold.spec.digest not in found and self._asks(hold, draft.spec):
                found[hold.spec.digest] = hold
            elif hold.metadata.uid not in spared:
                if rejections_in([hold]).difference(heard):
                    raise Conflict(409, "Conflict", f"the Hold {hold.metadata.name} has just been rejected")
                await retire(self._ctx, hold)
        return [found.get(draft.spec.digest) or await self._create(draft) for draft in drafts]

    def _asks(self, hold: Hold, spec: HoldSpec) -> bool:
        # The whole spec must match, so that an approver never read a text other than ours.
        undecided = replace(
            hold.spec, approved=None, rejected=None, decisions=None, changes=hold.spec.changes or spec.changes
        )
        return undecided == spec and hold.metadata.labels.get(_TOPIC) == self._label

    async def _create(self, wanted: Hold) -> Hold:
        client = self._ctx.client
        try:
            hold = await client.create(wanted)
        except AlreadyExists:
            # The cache has not seen it yet, or someone removed its label.
            if live := await client.get(Hold, wanted.metadata.name, wanted.metadata.namespace):
                if self._asks(live, wanted.spec):
                    return live
                await retire(self._ctx, live)
            hold = await client.create(wanted)
        metrics.HOLDS_RAISED.labels(wanted.spec.reason).inc()
        return hold


def rejections_in(holds: Iterable[Hold]) -> frozenset[str]:
    return frozenset(each.id for hold in holds for each in hold.past_decisions() if each.answer == "rejected")


def _whom_for(hold: Hold) -> str:
    """A few words for `kubectl get holds`."""
    if len(sources := hold.sources) < 2:
        return "".join(sources)
    first, *others = {namespace_of(source) or "the cluster" for source in sources}
    return f"{len(sources)} objects in {f'{len(others) + 1} namespaces' if others else first}"


async def retire(ctx: ControllerContext, hold: Hold) -> None:
    """Moves a Hold's decisions to the history, and deletes it. It raises Conflict if it was just decided."""
    await history.record(ctx, hold.past_decisions())
    await ctx.client.delete(hold, unchanged=True)


def count_waiting(ctx: ControllerContext) -> None:
    """Keeps the metric current. Call it now and then while leading."""
    if (cache := ctx.cache(Hold)).is_current(ctx.operator_namespace):
        holds = map(cache.peek, cache.keys())
        metrics.HOLDS_WAITING.set(
            sum(isinstance(hold, Hold) and hold.decision == "pending" for hold in holds)
        )


def how_to_decide(hold: Hold) -> str:
    which = f"{hold.metadata.name} -n {hold.metadata.namespace}"
    first = f"To refuse: trueup reject {which}"
    if hold.decision == "rejected":
        first = f"The Hold {hold.metadata.name} was rejected; change the spec"
    return f"{first}. To go ahead: trueup approve {which}"
