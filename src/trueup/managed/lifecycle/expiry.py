"""Deletes a resource whose recovery window has ended.

The deleted object is brought back in memory and gets ordinary passes, so every guard applies as it would
have. Only its status and Events go to the record.
"""

import asyncio
import contextlib
import time
from typing import Any

import msgspec

from trueup.clock import Clock
from trueup.guards.holds import Hold
from trueup.guards.namespaces import FormerNamespaces
from trueup.guards.settings import GuardSettings
from trueup.kube.errors import Forbidden
from trueup.kube.model.builtin import Namespace
from trueup.kube.model.objects import Metadata, Resource, merge_patch, to_plain
from trueup.managed.kind import Kind
from trueup.managed.lifecycle.deletions import Deletions
from trueup.managed.lifecycle.reconcile import reconcile
from trueup.managed.lifecycle.records import deleted_object
from trueup.managed.pending import PendingDeletion
from trueup.managed.planning.facts import is_delete_sent
from trueup.managed.status import FINALIZER
from trueup.runtime.context import Context, ControllerContext
from trueup.runtime.controllers.conditions import set_ready_state
from trueup.runtime.controllers.reconcile_once import run_pass
from trueup.runtime.definitions import ReconcilerDefinition
from trueup.runtime.outcomes import PermanentError, Requeue
from trueup.runtime.watching.watches import Watch

# A record that is stuck is looked at once in this many polls, or when it or a Hold changes.
_MOST_POLLS_BETWEEN = 12


class _RecordContext(Context):
    def __init__(self, ctx: ControllerContext, record: PendingDeletion, obj: Resource) -> None:
        super().__init__(ctx._state, obj, FINALIZER)
        self._record = record

    def event(self, reason: str, message: str, *, warning: bool = False) -> None:
        self.report(self._record, reason, message, warning=warning)

    async def save_status(self, *, merge: bool = False) -> None:
        """Before a write, it fails if the record was deleted or changed meanwhile."""
        record, status = self._record, self._obj.status  # type: ignore[attr-defined]
        shown = self.standing or self.verdict
        set_ready_state(status, shown, self._obj.metadata.generation, time.time())
        wanted = record.copy().status
        set_ready_state(wanted, shown, record.metadata.generation, time.time())
        if self._obj is not record:
            wanted.object_status = msgspec.json.encode(to_plain(status)).decode()
            # A delete that failed may have landed, unless it was refused outright.
            was_sent = is_delete_sent(status.history)
            wanted.delete_sent = was_sent or (wanted.delete_sent and self.verdict.state != "Stalled") or None
        if patch := merge_patch(to_plain(record.status), to_plain(wanted)):
            self._record = await self.client.patch(record, {"status": patch}, status=True)

    async def remove_finalizer(self) -> None:
        await self.client.delete(self._record)
        self.released = True


class Expiry:
    """Attends to the records of all an operator's kinds."""

    def __init__(self, deletions: Deletions, tasks: asyncio.TaskGroup) -> None:
        self._deletions, self._tasks = deletions, tasks
        # By the record's UID: what its last pass saw, and when the next is due anyway.
        self._waiting: dict[str, tuple[object, float]] = {}
        self._running: set[str] = set()

    def attend(self) -> None:
        """Each pass has its own task, so that one slow account holds up no other."""
        controllers = self._deletions.controllers.items()
        due = [(kind, ctx, record) for kind, ctx in controllers for record in _due(kind, ctx)]
        # The brake must know them all before it lets the first through.
        self._deletions.expire({record.spec.object.uid: kind for kind, _, record in due})
        uids = {record.metadata.uid for _, _, record in due}
        self._waiting = {uid: entry for uid, entry in self._waiting.items() if uid in uids}
        for kind, ctx, record in due:
            holds, meta = ctx.cache(Hold), record.metadata
            decided = [
                (h.key, h.metadata.generation) for h in map(holds.peek, holds.keys()) if isinstance(h, Hold)
            ]
            sight = (meta.generation, meta.annotations, decided)
            seen, at = self._waiting.get(meta.uid, (None, 0.0))
            if meta.uid not in self._running and (seen != sight or at <= asyncio.get_running_loop().time()):
                self._running.add(meta.uid)
                self._tasks.create_task(self._attend_to(kind, ctx, record, sight))

    async def _attend_to(
        self, kind: Kind, ctx: ControllerContext, record: PendingDeletion, sight: object
    ) -> None:
        longest = _MOST_POLLS_BETWEEN * ctx.use(GuardSettings).poll_interval
        wait = min(await self._pass(kind, ctx, record) or longest, longest)
        self._waiting[record.metadata.uid] = (sight, asyncio.get_running_loop().time() + wait)
        self._running.discard(record.metadata.uid)

    async def _pass(self, kind: Kind, ctx: ControllerContext, record: PendingDeletion) -> float | None:
        obj, problem = record, None
        try:
            obj = deleted_object(record, kind)  # type: ignore[assignment]
            former = msgspec.json.decode(record.last_namespace, type=Metadata)
            ctx.memory(FormerNamespaces)[obj.metadata.namespace] = former
        except msgspec.DecodeError as error:
            problem = f"the object in this record cannot be read: {error}"

        async def finalize(obj: Any, ctx: Context) -> Requeue | None:
            try:
                if cause := problem or await _unseen(kind, obj, ctx):
                    advice = "To keep it, delete this record"
                    raise PermanentError(
                        f"{record.spec.resource} stays, because {cause}. {advice}", reason="CannotDelete"
                    )
                return await reconcile(kind(obj), ctx)
            finally:
                self._deletions.excuse(record.spec.object.uid)

        definition = ReconcilerDefinition(
            name="", primary=Watch(kind.resource), reconcile=finalize, finalize=finalize, defer_finalizer=True
        )
        return (await run_pass(definition, obj, _RecordContext(ctx, record, obj))).after


def _due(kind: Kind, ctx: ControllerContext) -> list[PendingDeletion]:
    if not kind.stateful or ctx.use(GuardSettings).dry_run:
        return []
    records, objects = ctx.cache(PendingDeletion), ctx.cache(kind.resource)
    if not records.is_current(ctx.operator_namespace) or objects.is_pending():
        return []
    found = []
    for record in map(records.peek, records.keys()):
        if isinstance(record, PendingDeletion) and record.due <= ctx.use(Clock).now():
            about = record.spec.object
            # While the deleted object is still there, its own passes decide.
            itself = objects.peek(about.key)
            is_there = (
                itself is not None
                and itself.metadata.uid == about.uid
                and FINALIZER in itself.metadata.finalizers
            )
            is_ours = record.spec.owner_id == ctx.owner_id and about.is_of(kind.resource.api)
            if is_ours and not is_there and not record.metadata.deletion_timestamp:
                found.append(record.copy())
    return found


async def _unseen(kind: Kind, obj: Resource, ctx: Context) -> str | None:
    """Why a new declaration of the resource could go unnoticed."""
    if ctx.cache(kind.resource).is_current(namespace := obj.metadata.namespace):
        return None
    with contextlib.suppress(Forbidden):
        if namespace and await ctx.client.get(Namespace, namespace) is None:
            return None
    return f"the operator does not see whether it was declared again in the namespace {namespace}"
