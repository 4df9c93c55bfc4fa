"""Shows the brake all the deletions of an operator's managed kinds, which are reconciled one by one.

With --shards, each object also leaves its nomination in its status, where every replica sees it. Only the
first shard's holder reviews, so the ledger and the Holds keep one writer. The others follow what it decided.
"""

import asyncio
import contextlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from trueup.clock import Clock
from trueup.errors import TrueupError
from trueup.guards.brake import Brake, BrakeReview
from trueup.guards.brake_rules import Deletion, DeletionState, Ledger, place
from trueup.guards.delay import DeletionDelay
from trueup.guards.holds import Hold
from trueup.kube.client.client import Client
from trueup.kube.errors import Conflict, Forbidden
from trueup.kube.informer.store import Indexer
from trueup.kube.model.builtin import ConfigMap
from trueup.kube.model.objects import Key, Resource
from trueup.kube.record_store import RecordStore, UnreadableRecord
from trueup.managed.kind import Kind, ManagedKind
from trueup.managed.pending import PendingDeletion
from trueup.managed.planning.burst import (
    EXPIRED,
    as_if_deleting,
    burst_of,
    deletion_of,
    group_of,
    nomination_of,
)
from trueup.managed.planning.facts import BrakeAnswer, Facts
from trueup.managed.status import is_terminating
from trueup.runtime.context import Context, ControllerContext
from trueup.runtime.definitions import Right
from trueup.runtime.health.tree import State
from trueup.runtime.leadership.owner_id import install_name
from trueup.runtime.leadership.shards import Shards
from trueup.runtime.outcomes import PermanentError
from trueup.runtime.watching.watches import OPERATOR_NAMESPACE

HELD_BEFORE = "they were held before"
LEDGER_RIGHTS = Right(ConfigMap, ["get", "create", "patch"], namespace=OPERATOR_NAMESPACE)


def _terminating(obj: Resource) -> Iterable[str]:
    return ["yes"] if is_terminating(obj.metadata) else []


TERMINATING_INDEX: dict[str, Indexer[Resource]] = {"terminating": _terminating}


class Deletions:
    """Shared by an operator's managed kinds."""

    def __init__(self) -> None:
        self.controllers: dict[Kind, ControllerContext] = {}
        # By UID. None for a terminating object that is not going to delete anything.
        self._nominated: dict[str, Deletion | None] = {}
        # By UID, the deleted objects whose recovery window has ended.
        self.expired: dict[str, Kind] = {}
        # By UID, the Hold that the last review gave. While that is unchanged, another would say the same.
        self._held: dict[str, Hold] = {}
        self._lock = asyncio.Lock()

    @property
    def _shards(self) -> Shards:
        return next((ctx.shards for ctx in self.controllers.values()), Shards())

    def nominate(self, facts: Facts[Any]) -> None:
        """Says whether a deleted object takes its resource along. The brake waits until each has said."""
        kind, status, uid = type(facts.kind), facts.status, facts.kind.obj.metadata.uid
        nomination = nomination_of(facts)
        deletion = deletion_of(kind, facts.kind.obj, nomination, self.controllers)
        before = self._nominated.get(uid)
        self._nominated[uid] = deletion
        if (deletion and deletion.change) != (before and before.change):
            self._held.clear()
        if nomination.resource and status.nomination:
            nomination.asks = status.nomination.asks
        status.nomination = nomination if self._shards.count > 1 else None

    async def recall_hold(self, facts: Facts[Any], ctx: ControllerContext) -> None:
        """A recovery window bypasses the brake, which may have held the object before it could note that."""
        if not facts.kind.stateful or not facts.policy.recovery_window or facts.status.needs_approval:
            return
        deletion = deletion_of(type(facts.kind), facts.kind.obj, as_if_deleting(facts), self.controllers)
        if deletion and await _state_of(deletion, type(facts.kind), ctx) in ("held", "rejected"):
            facts.status.needs_approval = HELD_BEFORE

    def expire(self, due: dict[str, Kind]) -> None:
        """What such an object said before its window no longer holds."""
        for uid in due.keys() - self.expired.keys():
            self._nominated.pop(uid, None)
        self.expired = due

    def excuse(self, uid: str) -> None:
        """The brake stops waiting to hear of an object whose pass ended before it could say."""
        self._nominated.setdefault(uid, None)

    def delay_left(self, facts: Facts[Any], ctx: ControllerContext) -> float | None:
        if not self._sees_everything(type(facts.kind)):
            return None
        delay = facts.settings.delay_before_deleting(stateful=facts.kind.stateful)
        return ctx.memory(DeletionDelay).left(facts.kind.obj.metadata.uid, delay, ctx.use(Clock).monotonic())

    async def ask(self, kind: ManagedKind[Any, Any], ctx: Context) -> BrakeAnswer:
        """`go` has already been counted."""
        uid = kind.obj.metadata.uid
        await _publish(kind.obj, [uid], ctx)
        async with self._lock:
            if (hold := self._held.get(uid)) and _is_unchanged(hold, ctx):
                return hold
            deletion = self._nominated.get(uid)
            if deletion is not None and deletion.exempt and not await _state_of(deletion, type(kind), ctx):
                return "go"
            if deletion is None or (review := await self._review(type(kind), ctx, [uid])) is None:
                return "wait"
        if (state := review.ledger.state_of(deletion)) == "held":
            return review.hold_of(deletion) or "wait"
        return "rejected" if state == "rejected" else "go"

    async def ask_about(self, targets: Iterable[Resource], obj: Resource, ctx: Context) -> BrakeAnswer:
        """For an object that goes before these. A service would otherwise be down before anyone is asked."""
        stateful = [kind for kind in self.controllers if kind.stateful]
        uids = {each.metadata.uid for each in targets}
        if not (uids and (uids := uids & self._terminating(stateful).keys())):
            return "go"
        await _publish(obj, uids, ctx)
        async with self._lock:
            if (review := await self._review(stateful[0], self.controllers[stateful[0]], uids)) is None:
                return "wait"
            said = self._said(stateful)
        states = {review.ledger.state_of(found) for uid in uids if (found := said.get(uid))}
        return "target held" if "held" in states else "rejected" if "rejected" in states else "go"

    async def review_for_others(self) -> None:
        """The first shard's holder calls it now and then, for the objects of the other shards."""
        others = (obj.status.nomination for _, obj in self._elsewhere(self.controllers))
        asked = {uid for nomination in others if nomination for uid in nomination.asks or ()}
        for group, kind in {group_of(kind): kind for kind in self.controllers}.items():
            ctx = self.controllers[kind]
            try:
                if due := asked and asked & self._terminating(self._peers(kind)).keys():
                    async with self._lock:
                        await self._review(kind, ctx, due)
            except Conflict:
                pass  # The next poll sees what was written first.
            except TrueupError as error:
                # Those objects can say only that they wait.
                ctx.health.child("brake", group).set(State.DEGRADED, f"other shards' deletions wait: {error}")
            else:
                ctx.health.remove("brake", group)

    def stand_down(self) -> None:
        self._held.clear()
        for kind, ctx in self.controllers.items():
            ctx.health.remove("brake", group_of(kind))

    async def tidy(self) -> None:
        """Forgets objects that have gone, and keeps each Hold to the deletions that still wait."""
        async with self._lock:
            known = {uid for kind in self.controllers for uid in self._terminating([kind])}
            self._nominated = {uid: found for uid, found in self._nominated.items() if uid in known}
            self._held = {uid: hold for uid, hold in self._held.items() if uid in known}
            for ctx in self.controllers.values():
                ctx.memory(DeletionDelay).keep_only(known)
            for group, kind in {
                group_of(kind): kind for kind in self.controllers if self._shards.has_first
            }.items():
                ctx = self.controllers[kind]
                holds = Brake(ctx, group, _LedgerStore(ctx, group)).holds
                waiting = holds.current() if holds and holds.is_watched else ()
                if any(about.uid not in known for hold in waiting for about in hold.spec.objects):
                    await self._review(kind, ctx, [])

    async def _review(self, kind: Kind, ctx: ControllerContext, asked: Collection[str]) -> BrakeReview | None:
        """None while the burst is not all known, or the first shard has yet to judge those `asked` about."""
        terminating, said = self._terminating(self._peers(kind)), self._said(self._peers(kind))
        unheard = any(is_current and uid not in said for uid, is_current in terminating.items())
        if unheard or not self._sees_everything(kind):
            return None
        caches = {other: self.controllers[other].cache(other.resource) for other in self._peers(kind)}
        objects = {other: map(cache.peek, cache.keys()) for other, cache in caches.items()}
        burst = burst_of(filter(None, map(said.get, terminating)), objects, self.controllers)
        due = [found for uid in sorted(asked) if (found := said.get(uid))]
        brake = Brake(ctx, group_of(kind), _LedgerStore(ctx, group_of(kind)))
        review: BrakeReview | None
        if ctx.shards.has_first:
            review = await brake.review(burst, due, has_ended=self._is_watched, asked=terminating)
        else:
            review = await brake.follow(burst, due)
        if review is not None:
            self._held |= {each.change.id: hold for each in review.held if (hold := review.hold_of(each))}
        return review

    def _said(self, kinds: Collection[Kind]) -> Mapping[str, Deletion | None]:
        """The nominations that count, by UID: this replica's own, and those in other shards' statuses."""
        if self._shards.count == 1:
            return self._nominated
        said = dict(self._nominated)
        for kind, obj in self._elsewhere(kinds):
            said.pop(uid := obj.metadata.uid, None)
            if obj.status.owner_id not in (None, self.controllers[kind].owner_id):
                said[uid] = None  # Another install writes its status, and deletes its resource.
            elif obj.status.nomination is not None:
                said[uid] = deletion_of(kind, obj, obj.status.nomination, self.controllers)
        return said

    def _elsewhere(self, kinds: Collection[Kind]) -> Iterator[tuple[Kind, Any]]:
        """The terminating objects of the shards that other replicas hold."""
        shards = self._shards
        for kind in kinds if shards.count > 1 else ():
            cache = self.controllers[kind].cache(kind.resource)
            keys = (key for key in cache.lookup("terminating", "yes") if not shards.holds(key.namespace))
            yield from ((kind, cache.peek(key)) for key in keys)

    def _peers(self, kind: Kind) -> list[Kind]:
        return [other for other in self.controllers if group_of(other) == group_of(kind)]

    def _sees_everything(self, kind: Kind) -> bool:
        """Whether every namespace is listed or suspended, so that a burst is seen whole."""
        peers = ((self.controllers[other], other.resource) for other in self._peers(kind))
        return all(ctx.namespaces_known and ctx.cache(resource).is_settled() for ctx, resource in peers)

    def _is_watched(self, scope: str, uid: str) -> bool:
        """Whether an object that is not seen in this scope is really gone."""
        qualified, _, namespace = scope.partition("/")
        for kind, ctx in self.controllers.items():
            if kind.resource.api.qualified != qualified:
                continue
            if namespace != EXPIRED:
                return ctx.cache(kind.resource).is_current(namespace)
            cache = ctx.cache(PendingDeletion)
            records = (
                record for record in map(cache.peek, cache.keys()) if isinstance(record, PendingDeletion)
            )
            return cache.is_current(ctx.operator_namespace) and all(r.spec.object.uid != uid for r in records)
        return False

    def _terminating(self, kinds: Collection[Kind]) -> dict[str, bool]:
        """The UIDs of the terminating objects, and whether each one's watch is current."""
        found = {uid: True for uid, kind in self.expired.items() if kind in kinds}
        for kind in kinds:
            cache = self.controllers[kind].cache(kind.resource)
            for key in cache.lookup("terminating", "yes"):
                if (obj := cache.peek(key)) is not None:
                    found[obj.metadata.uid] = cache.is_current(key.namespace)
        return found


def _is_unchanged(hold: Hold, ctx: ControllerContext) -> bool:
    cache = ctx.cache(Hold)
    cached = cache.peek(hold.key) if cache.is_current(hold.metadata.namespace) else None
    return cached is not None and cached.metadata.resource_version == hold.metadata.resource_version


async def _publish(obj: Any, asks: Iterable[str], ctx: Context) -> None:
    """Notes what the object waits for. Its pass saves that, and the first shard's holder then reviews it."""
    if obj.status.nomination is None or obj.status.recovery_window_ended:
        return
    obj.status.nomination.asks = sorted({*(obj.status.nomination.asks or ()), *asks})

    def is_stored() -> bool:
        stored: Any = ctx.cache(type(obj)).peek(obj.key)
        return not isinstance(stored, Resource) or stored.status.nomination is not None  # type: ignore[attr-defined]

    if not (is_stored() or ctx.is_outranked):
        await ctx.save_status()
        if not is_stored():
            raise PermanentError(
                f"deletions wait, because the CRD of {obj.api.kind} is too old for --shards. "
                "Apply what trueup crds prints",
                reason="BrakeUnavailable",
            )


def ledger_record(client: Client, namespace: str, owner_id: str, group: str) -> RecordStore[Ledger]:
    return RecordStore(client, Key(namespace, install_name("trueup-deletions", owner_id)), group, Ledger)


async def _state_of(deletion: Deletion, kind: Kind, ctx: ControllerContext) -> DeletionState | None:
    """For a deletion that does not depend on the ledger. Its object remembers a Hold too."""
    try:
        ledger = await _LedgerStore(ctx, group_of(kind)).load()
    except PermanentError:
        return None
    place(ledger, [deletion])
    return ledger.state_of(deletion)


class _LedgerStore:
    """One ConfigMap, with an entry for each group of kinds."""

    def __init__(self, ctx: ControllerContext, group: str) -> None:
        self._store = ledger_record(ctx.client, ctx.operator_namespace, ctx.owner_id, group)

    async def load(self) -> Ledger:
        with self._explained():
            return await self._store.load() or Ledger()

    async def save(self, ledger: Ledger) -> None:
        with self._explained():
            if self._store.exists or ledger != Ledger():
                await self._store.save(ledger)

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except UnreadableRecord as error:
            message = f"deletions wait because {error}. Delete that ConfigMap to count afresh"
            raise PermanentError(message, reason="BrakeUnavailable") from error
        except Forbidden as error:
            raise PermanentError(
                f"deletions wait because they cannot be counted in the ConfigMap {self._store.key}. "
                f"Grant get, create and patch on it ({error})",
                reason="BrakeUnavailable",
            ) from error
