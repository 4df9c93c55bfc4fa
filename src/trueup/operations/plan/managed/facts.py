"""Gathers, for a plan, the facts that the operator would gather for its decision."""

import time
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import msgspec

from trueup import Key, Objection, Owner, PermanentError, Resource, Settings, TrueupError, Watch
from trueup.aws.accounts.callers import Callers
from trueup.aws.client.errors import AwsError
from trueup.aws.kind import AwsKind, KindClass
from trueup.aws.outlook import Outlook
from trueup.coredns.cluster.stored import current_verdict
from trueup.ext import (
    UNKNOWN,
    Client,
    GuardSettings,
    ReconcileError,
    is_exempt,
    read_policy,
    to_plain,
    unnamed,
)
from trueup.guards.policy import NAMESPACE_UNREAD
from trueup.kube.schema.manifests import OtherManifest
from trueup.managed.kind import read_resource
from trueup.managed.planning.facts import Facts
from trueup.managed.references.resolution import WAITING, forget_former, resolve
from trueup.operations.connection.session import Session
from trueup.operations.plan.edit import Edit, text_map
from trueup.operations.plan.managed.references import PlannedNeighbours
from trueup.operations.plan.preview import Entry
from trueup.runtime.telemetry.logs import log

T = TypeVar("T")

# How many resources are read at once.
AT_ONCE = 8


def from_base(cls: KindClass, manifest: OtherManifest, key: Key) -> Resource | None:
    """Stands in for a live object that cannot be read. None if it does not fit the kind."""
    metadata = {
        "name": key.name,
        "namespace": key.namespace,
        "annotations": text_map(manifest, "annotations"),
    }
    try:
        return msgspec.convert(
            to_plain({"metadata": metadata, "spec": manifest.data.get("spec")}), cls.resource
        )
    except msgspec.ValidationError:
        return None


async def first_facts(edit: Edit, kind: AwsKind[Any, Any]) -> Facts[Any]:
    session, obj, meta = edit.session, kind.obj, kind.obj.metadata
    settings, home = session.use(GuardSettings), session.operator_namespace
    namespace = await edit.namespace(meta.namespace)
    # What the plan's user cannot read, the operator mostly can. Its status says when it cannot.
    inherited = namespace.annotations if namespace else {}
    is_blind = (obj.status.deletion_policy_source or "").startswith(NAMESPACE_UNREAD)
    return Facts(
        kind=kind,
        owner=Owner.of(obj, session.use(Settings).owner_id or obj.status.owner_id or ""),
        policy=read_policy(
            obj.api, meta.annotations, None if is_blind else inherited, settings, kind.aliases
        ),
        settings=settings,
        resync=session.use(Settings).resync,
        now=time.time(),
        history=obj.status.history,
        operator_namespace=home or "",
        trusted=home is None or settings.trusts(meta.namespace, home),
        namespace_is_readable=not is_blind,
        exempt=is_exempt(namespace, settings),
        rejected=frozenset(obj.status.rejected or ()),
    )


async def observe(edit: Edit, entry: Entry, facts: Facts[Any], around: PlannedNeighbours) -> Facts[Any]:
    session, kind = edit.session, facts.kind
    assert isinstance(kind, AwsKind)
    objects = (await edit.live(Watch(kind.resource))).values() if kind.is_generated else ()
    setup = await session.setup(type(kind), kind.obj.metadata.namespace)
    await session.connect(kind, replace(setup, objects=objects))
    await around.load(kind.obj)
    await resolve(kind, around)
    forget_former(kind.obj)  # As it will be once the plan has been carried out.
    entry.resource = kind.identity_of(kind.obj)
    # What is named after a resource that does not exist yet cannot exist either.
    is_ahead = has_unknowns(kind) and entry.resource == unnamed(kind.obj.key)
    observed = None if is_ahead else await session.retrying(lambda: read_resource(kind))
    facts = replace(
        facts, is_observed=True, observed=observed, referrers=around.referrers(type(kind), kind.obj)
    )
    return replace(facts, owner=_likely_owner(entry, facts, edit))


def has_unknowns(kind: AwsKind[Any, Any]) -> bool:
    return UNKNOWN in (kind.obj.status.references or {}).values()


def _likely_owner(entry: Entry, facts: Facts[Any], edit: Edit) -> Owner:
    """Where neither a flag nor the status gives the install's owner id."""
    us, tagged = facts.owner, facts.observed and facts.observed.owner
    if us.id or not tagged:
        return us
    if owner_id := edit.owner_id(facts.kind.obj.metadata.namespace):
        return replace(us, id=owner_id)
    if tagged.object != us.object:
        return us
    entry.messages.append(f"taken to be this object's; its tags name the owner id {tagged.id}")
    return tagged


@dataclass(frozen=True)
class _Install:
    session: Session
    client: Client
    operator_namespace: str
    log: Any = log

    def use(self, cls: type[T], /) -> T:
        found: Any = self.session.callers if cls is Callers else self.session.use(cls)
        return found  # type: ignore[no-any-return]


async def _install(edit: Edit) -> _Install | None:
    """A verdict that the plan's user cannot read would look like a closed gate."""
    if edit.client is None or (home := edit.session.operator_namespace) is None:
        return None
    try:
        await current_verdict(edit.client, home)
    except TrueupError:
        return None
    return _Install(edit.session, edit.client, home)


async def checked(
    edit: Edit,
    facts: Facts[Any],
    check: Callable[[Outlook], Awaitable[Sequence[Objection]]],
    *,
    leaving: Collection[Key],
    declared: Collection[str] = (),
) -> Facts[Any]:
    """With what the kind's live check objects to."""
    outlook = Outlook(
        owner_id=facts.owner.id or edit.install_serving(facts.kind.obj.metadata.namespace) or "",
        exempt=facts.exempt,
        install=await _install(edit) if facts.kind.privileged else None,
        leaving=leaving,
        declared=declared,
    )
    tell = edit.doubt if facts.is_deleted else edit.note
    try:
        facts = replace(facts, checks=await edit.session.retrying(lambda: check(outlook)))
    except AwsError as error:
        tell(f"The operator may refuse or hold what a failed read would show: {error}.")
    for unknown in outlook.unknowns:
        tell(unknown)
    return facts


def report_failure(entry: Entry, error: TrueupError) -> None:
    """Either the operator would refuse the object, or a read has failed."""
    is_waiting = isinstance(error, ReconcileError) and error.reason == WAITING
    is_permanent = is_waiting or (isinstance(error, PermanentError) and not isinstance(error, AwsError))
    reason = error.reason if isinstance(error, PermanentError) else WAITING if is_waiting else None
    entry.stop("conflict" if is_permanent and reason != "AccountUnknown" else "error", str(error), reason)


def is_served(edit: Edit, entry: Entry, cls: KindClass, namespace: str) -> bool:
    """Another install may serve what this one leaves out, so the plan cannot tell."""
    if not edit.runs(cls):
        advice = ". Pass its type to --aws-type" * cls.is_generated
        entry.stop("error", f"the operator does not run the {cls.controller} controller{advice}", "NotServed")
    elif not edit.watches(namespace):
        entry.stop("error", f"the operator does not watch the namespace {namespace}", "NotServed")
    return "NotServed" not in entry.reasons
