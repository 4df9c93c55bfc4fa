"""Keeps one zone in step. Each zone has its own task, cache and back-off, so its faults stay its own."""

import asyncio
import functools
import time
from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import dataclass

from trueup import ControllerContext, StaleCacheError, State, TrueupError
from trueup.dns import metrics
from trueup.dns.model.declarations import SourceEvent, SourceRef
from trueup.dns.model.filters import is_managed_name
from trueup.dns.model.records import RecordSet, ZoneRecords, is_within
from trueup.dns.planning.desired import DesiredIndex
from trueup.dns.planning.guarded import GuardedPlanner, record_id
from trueup.dns.planning.planner import HANDOVER_REJECTED, NamePlan, RecordWrite
from trueup.dns.provider import Fault, Provider, ProviderError, Zone
from trueup.dns.sync.deletions import NO_KIND, DeletionGate, as_deletion
from trueup.dns.sync.state import StateStore
from trueup.dns.sync.zones.batches import Sender
from trueup.dns.sync.zones.breaker import Breaker
from trueup.dns.sync.zones.cache import ZoneCache
from trueup.dns.sync.zones.names import NameStates
from trueup.dns.sync.zones.retry_queue import RetryQueue
from trueup.ext import Backoff, Clock, GuardSettings, ReconcileError, wait_for

_NAMES_BETWEEN_YIELDS = 200


@dataclass(frozen=True, kw_only=True)
class Shared:
    """What the zones of one controller share."""

    ctx: ControllerContext
    provider: Provider
    planner: GuardedPlanner
    store: StateStore
    gate: DeletionGate
    # Told which names have a new outcome, and what was written.
    on_outcome: Callable[[Iterable[str]], None]
    on_written: Callable[[Zone, Sequence[RecordWrite]], None]
    on_retained: Callable[[Zone, RecordSet], None]


class ZoneSync:
    def __init__(self, zone: Zone, accounts: Sequence[str], shared: Shared) -> None:
        self.zone, self.accounts = zone, accounts
        self.error: ProviderError | None = None
        self.denied: dict[str, ProviderError] = {}  # by account, where every write is
        self.synced_at = 0.0
        self.names = NameStates()
        self._shared, self._settings = shared, shared.ctx.settings
        self._cache = ZoneCache(zone, shared.provider, self._settings.resync)
        # By id, the records that a hold or a rejection is about.
        self._decided: dict[str, RecordSet] = {}
        self._busy = True
        self._wake = asyncio.Event()
        self._breaker = Breaker(zone.id, shared.store, self._settings.resync, shared.ctx.use(Clock))
        self._retries = RetryQueue(self._settings)
        # By account, while a rejected batch is searched.
        self._senders: dict[str, Sender] = {}

    @property
    def unreadable(self) -> bool:
        return self._cache.is_refused

    @property
    def is_idle(self) -> bool:
        return self.error is not None or not (self._busy or self.names.due or self._senders)

    @property
    def is_planned(self) -> bool:
        """Whether its removals are all known, or it is known that they cannot be."""
        return self.error is not None or not (self._cache.records is None or self.names.unplanned)

    def is_pending(self, name: str) -> bool:
        if self._cache.records is None or self.names[name].is_pending:
            return True
        return any(name in sender.suspects for sender in self._senders.values())

    def touch(self, names: Iterable[str]) -> None:
        for name in names:
            self.names.update(name, step="due")
        if self.names.due:
            self._wake.set()

    def touch_waiting(self, holders: Set[SourceRef | None] | None = None) -> None:
        """What was spared, refused or to be deleted may differ now. `holders` limits it to their records."""
        for name, state in self.names.unsettled.items():
            if holders is None or not holders.isdisjoint(state.holders):
                self.touch([name])
                if state.spared:
                    self.names.update(name, unplanned=state.unplanned or "changed")

    def replan(self, namespaces: Set[str] | None = None) -> None:
        """Deletions wait until the unsettled names, or those held in `namespaces`, are planned again."""
        for name, state in self.names.unsettled.items():
            if namespaces is None or any(ref and ref.namespace in namespaces for ref in state.holders):
                self.touch([name])
                self.names.update(name, unplanned=state.unplanned or "changed")

    def end_test(self) -> Callable[[str], bool]:
        """For one review: whether the record with an id is seen to be gone, or is declared again."""
        by_id, planner = functools.cache(self._by_id), self._shared.planner

        def has_ended(id: str) -> bool:
            if (records := self._cache.records) is None or self.error is not None:
                return False
            record = self._decided.pop(id, None) or by_id().get(id)
            if record is None or records.get(name := record.name, record.slot) is None:
                return True
            is_claimed = planner.desired.sources_of(name) and self._covers(name)
            if is_claimed and record.slot in planner.plan(self.zone, records, name).declared:
                return True
            self._decided[id] = record
            return False

        return has_ended

    def _by_id(self) -> dict[str, RecordSet]:
        records = self._cache.records or ZoneRecords()
        return {record_id(self.zone, record): record for name in records for record in records.at(name)}

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        backoff = Backoff(self._settings.retry_first, self._settings.watch_retry_longest)
        while True:
            self._wake.clear()
            self._busy = True
            try:
                await self._step()
                self.error, self._cache.is_refused, self.synced_at, pause = None, False, time.time(), 0.0
                backoff.reset()
            except ProviderError as error:
                self.error, pause = error, backoff.failed()
                metrics.ERRORS.labels(error.reason).inc()
            finally:
                # Planning them again against the updated cache gives their outcome.
                self.touch(self.names.at("working"))
            self._busy = False
            self._report_health(pause)
            self._shared.on_outcome(())
            if self.error is not None:
                await asyncio.sleep(pause)
            elif not (self.names.due or self._senders):
                due = min(self._cache.expires_at, self._retries.next_retry())
                if await wait_for(self._wake, due - loop.time()):
                    await asyncio.sleep(self._shared.planner.settings.dns_batch_window)

    async def _step(self) -> None:
        records = await self._read()
        for name in self._retries.due_names():
            self.names.update(name, step="due")
        names = self.names.at("due")
        by_account: dict[str, list[RecordWrite]] = {}
        granted: dict[str, str | None] = {}
        for count, name in enumerate(sorted(names), 1):
            for write in self._plan(records, name):
                if (account := await self._account_for(write, granted)) is not None:
                    by_account.setdefault(account, []).append(write)
                else:
                    event = SourceEvent(
                        "AccountUnknown", f"cannot {write} until its account's zones are known"
                    )
                    self.names.update(name, problems=[*self.names[name].problems, (write.source, event)])
            if count % _NAMES_BETWEEN_YIELDS == 0:
                await asyncio.sleep(0)
        planned = set(names) - {write.name for writes in by_account.values() for write in writes}
        for name in planned.intersection(self.names.at("working")):
            self.names.update(name, step="done")
        self._shared.on_outcome(planned)
        for account in list(by_account | self._senders):
            await self._send(account, by_account.get(account, ()))
        if not self._senders:
            self._doubt(self.names.take_invalid())
        if not self._retries:
            self.denied.clear()

    async def _read(self) -> ZoneRecords:
        is_whole = await self._cache.refresh(self.accounts)
        records = self._cache.records
        assert records is not None
        if is_whole:
            if noted := self._shared.store.state.notes.get(self.zone.id):
                self._forget_notes(noted.keys() - self._by_id().keys())
            wanted, remembered = self._shared.planner.desired.names, self._breaker.remembered_names()
            for name in filter(self._covers, {*records, *wanted, *self.names.all, *remembered}):
                self.names.update(name, step="due", unplanned="listed")
        return records

    def _forget_notes(self, ids: Set[str]) -> None:
        if ids:
            self._shared.store.note(self.zone.id, dict.fromkeys(ids, ""))

    def _covers(self, name: str) -> bool:
        return is_within(name, self.zone.name) and is_managed_name(name, self._shared.planner.settings)

    async def _account_for(self, write: RecordWrite, granted: dict[str, str | None]) -> str | None:
        """A removal has no claim, so it takes the account of the namespace in its marker. None is unknown."""
        if write.account is not None:
            return write.account
        if write.source is None:
            return self.accounts[0]
        if (namespace := write.source.namespace) not in granted:
            granted[namespace] = await self._account_of(namespace)
        return granted[namespace]

    async def _account_of(self, namespace: str) -> str | None:
        """What a namespace leaves behind once it has no account here is cleared up by the first."""
        desired = self._shared.planner.desired
        try:
            account = (await self._shared.provider.grant(self._shared.ctx, namespace)).account
            if account not in desired.zones:
                return None
        except (TrueupError, ValueError) as error:
            if isinstance(error, StaleCacheError) or not isinstance(error, ReconcileError):
                return None
            account = desired.last_account.get(namespace, "")
        return account if account in self.accounts else self.accounts[0]

    def _plan(self, records: ZoneRecords, name: str) -> list[RecordWrite]:
        """Notes the name's outcome, and gives what may be sent now."""
        plan = self._shared.planner.plan(self.zone, records, name) if self._covers(name) else NamePlan()
        if self.names[name].unplanned == "listed":
            self._breaker.note_listing(name, [*plan.writes, *plan.removals, *plan.labels])
        if plan.notes:
            self._shared.store.note(self.zone.id, plan.notes)
        for record in plan.newly_retained:
            self._shared.on_retained(self.zone, record)
        problems: list[tuple[SourceRef | None, SourceEvent]] = [*plan.refusals, *plan.remarks]
        wanted, deletions = [*plan.writes, *plan.removals], []
        for write, losses in plan.losses.items():
            its_own = [as_deletion(self.zone, loss) for loss in losses]
            deletions += its_own
            if not all(each.key in self._shared.gate.cleared for each in its_own):
                wanted.remove(write)
                if write.after and write.before != write.after:
                    is_rejected = any(each.key in self._shared.gate.rejected for each in its_own)
                    wait = HANDOVER_REJECTED if is_rejected else losses[0].wait
                    message = f"{name} is still {losses[0].holder}'s. The handover {wait}"
                    problems.append((write.source, SourceEvent("NameConflict", message)))
        wanted = wanted or plan.labels
        self._retries.keep_only(name, wanted)
        for sender in self._senders.values():
            sender.keep_only(name, wanted)
            wanted = [write for write in wanted if not sender.is_suspect(write)]
        sendable, failures = [], list[tuple[tuple[str, str], str]]()
        for write in wanted:
            event = self._breaker.objection(write) or self._retries.objection(write)
            if event is None and self._shared.ctx.use(GuardSettings).dry_run:
                event = SourceEvent("DryRun", f"--dry-run: would {write} in {self.zone}")
            if event is None:
                sendable.append(write)
            else:
                problems.append((write.source, event))
                lost = (as_deletion(self.zone, loss) for loss in plan.losses.get(write, ()) if not loss.heir)
                failures += [(each.key, event.message) for each in lost]
        self.names.update(
            name,
            staying=staying_kinds(plan, name, self._shared.planner.desired),
            deletions=deletions,
            problems=problems,
            failures=failures,
            spared=bool(plan.spared),
            holders=[each.holder for each in plan.ownerships if each.markers],
            step="working" if sendable else "done",
            unplanned=None,
        )
        return sendable

    async def _send(self, account: str, writes: Sequence[RecordWrite]) -> None:
        sender = self._senders[account] = self._senders.get(account) or Sender(
            self._shared.provider,
            account,
            self.zone,
            is_current=self._is_current,
            on_applied=functools.partial(self._note_applied, account),
            on_rejected=self._note_rejected,
            shared_zone=len(self.accounts) > 1,
        )
        retries = [write for write in writes if write in self._retries]
        try:
            await sender.send([write for write in writes if write not in self._retries], retries)
        except ProviderError as error:
            if error.fault is not Fault.THROTTLED:
                self._doubt(sender.in_flight)
            raise
        finally:
            if not sender.suspects:
                del self._senders[account]
        if sender.all_denied is not None:
            self.denied[account] = sender.all_denied
            self._retries.mark_blanket(sender.rejected)
            self._cache.doubt([self.zone.name])  # One small listing tells whether reading is denied too.
        elif sender.rejected and not sender.suspects:
            self.denied.pop(account, None)

    def _is_current(self, write: RecordWrite) -> bool:
        if self.names[write.name].step != "due" and write.after:
            return True
        assert self._cache.records is not None
        plan = self._shared.planner.plan(self.zone, self._cache.records, write.name)
        if is_stale := write not in (*plan.writes, *plan.removals, *plan.labels):
            self.touch([write.name])
        return not is_stale

    def _note_applied(self, account: str, batch: Sequence[RecordWrite]) -> None:
        assert self._cache.records is not None
        if self.denied.pop(account, None) is not None:
            self.touch(self._retries.release_blanket())
        for write in batch:
            self._cache.records.apply(write.changes)
            self.touch({write.name, *self._neighbours(write)})
            self._breaker.note_written(write)
            metrics.WRITES.labels(write.action, "ok").inc()
        self._shared.on_written(self.zone, batch)

    def _neighbours(self, write: RecordWrite) -> set[str]:
        """Other wanted names that these records or markers may have stood in the way of, and aliases."""
        planner, changed = self._shared.planner, {change.record.name for change in write.changes}
        hosts = changed.union(*map(planner.names.hosts_for, changed), planner.desired.aliases_to(changed))
        return {host for host in hosts - {write.name} if planner.desired.sources_of(host)}

    def _note_rejected(self, write: RecordWrite, error: ProviderError) -> None:
        metrics.WRITES.labels(write.action, error.reason).inc()
        self._retries.add(write, SourceEvent(error.reason, f"cannot {write} in {self.zone}: {error}"))
        self.touch([write.name])
        if error.fault is Fault.INVALID:
            # The zone may have changed under us. If so, the next plan differs and is not held back.
            self.names.update(write.name, invalid=(*self.names[write.name].invalid, write))

    def _doubt(self, writes: Iterable[RecordWrite]) -> None:
        for write in writes:
            self._cache.doubt(change.record.name for change in write.changes)
            self.touch([write.name])

    def _report_health(self, pause: float) -> None:
        scope = self._shared.ctx.health.child("zone", str(self.zone))
        if self.error is not None:
            state = State.SUSPENDED if self.unreadable else State.WAITING
            scope.set(state, str(self.error), retry_at=time.time() + pause)
        elif self.denied:
            scope.set(State.DEGRADED, f"every write is denied: {next(iter(self.denied.values()))}")
        elif denial := next(filter(None, (s.widespread_denial for s in self._senders.values())), None):
            scope.set(
                State.DEGRADED, f"many changes are denied, and the others are being picked out: {denial}"
            )
        else:
            scope.set(State.HEALTHY)


def staying_kinds(plan: NamePlan, name: str, desired: DesiredIndex) -> tuple[str, ...]:
    """A leftover must not hide that all of a kind's wanted records go."""
    lost, kinds = [loss.record for losses in plan.losses.values() for loss in losses], []
    for each in plan.ours:
        if each.record not in lost:
            is_wanted = plan.claimants or desired.keeps(each.holder, name)
            kinds.append((each.holder.kind if each.holder else NO_KIND) if is_wanted else "")
    return tuple(kinds)
