"""The DNS controller: reads what changed, tells the zones, gates deletions and reports."""

import asyncio
import contextlib
import functools
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass

from trueup import ApiError, LoopContext, Resource, State, TrueupError
from trueup.dns import metrics
from trueup.dns.model.declarations import Source, SourceRef
from trueup.dns.model.records import is_within
from trueup.dns.planning.guarded import GuardedPlanner
from trueup.dns.provider import Provider, Zone
from trueup.dns.settings import DnsSettings
from trueup.dns.sync.crds import CrdMonitor
from trueup.dns.sync.deletions import DeletionGate, RecordDeletion
from trueup.dns.sync.events import Reporter
from trueup.dns.sync.namespaces import NamespaceReader
from trueup.dns.sync.source_reader import SourceReader
from trueup.dns.sync.state import StateStore
from trueup.dns.sync.zones.listing import AccountZones, is_refusal
from trueup.dns.sync.zones.zone import Shared, ZoneSync
from trueup.ext import Changes, GuardSettings, ReconcileError, cancel_all


@dataclass(frozen=True, kw_only=True)
class DnsOptions:
    sources: Sequence[Source]
    # False where trueup's CRDs and rights are absent: no Holds, and nothing stored.
    durable: bool = True
    # A change to an object of one of these kinds may change which account a namespace has.
    grant_kinds: Sequence[type[Resource]] = ()
    # The settings of the provider and the sources, which also decide which records are seen.
    filters: object = None
    # Called whenever nothing is left that can be done now.
    on_idle: Callable[["DnsController"], None] | None = None


class DnsController:
    """It lasts for as long as the process leads. With --shards, it keeps only the zones of its own shards."""

    def __init__(self, ctx: LoopContext, provider: Provider, options: DnsOptions) -> None:
        settings = ctx.use(DnsSettings)
        self.zones: dict[str, ZoneSync] = {}
        self.accounts: dict[str, AccountZones] = {}
        self.reader = SourceReader(ctx, options.sources, provider, settings)
        self._ctx, self._provider, self._options = ctx, provider, options
        # A dry run must not count deletions, or use up an approval, for the install that it previews.
        durable = options.durable and not ctx.use(GuardSettings).dry_run
        self._store = StateStore(ctx, durable=durable)
        self._reporter = Reporter(ctx, self.reader, self.zones)
        self._namespaces = NamespaceReader(ctx, self.reader.policies, required=options.durable)
        self._crds = CrdMonitor(
            ctx, options.sources, self._store, self.reader.policies, (settings, options.filters)
        )
        self._store.on_crd_news = self._doubt_crd
        self.gate = DeletionGate(
            ctx,
            self._store,
            self.reader.catch_up,
            confirm=self._confirm,
            on_delayed=self._reporter.delayed,
            use_holds=durable,
            approved_digest=settings.approve_deletions,
        )
        self._shared = Shared(
            ctx=ctx,
            provider=provider,
            planner=GuardedPlanner(
                self.reader.desired,
                settings,
                settings.txt_owner_id or ctx.owner_id,
                self.reader.policies,
                self._store.state.notes,
                notes_in_markers=not options.durable,
                crd_deletions=self._store.crd_deletions,
            ),
            store=self._store,
            gate=self.gate,
            on_outcome=self._note_outcome,
            on_written=self._reporter.written,
            on_retained=self._reporter.retained,
        )
        self._tasks: dict[tuple[str, str], asyncio.Task[None]] = {}
        self._accounts_known = self._is_blind = False
        self._decided: set[str] = set()
        self._unreported: set[SourceRef] = set()

    async def run(self) -> None:
        ctx, loop = self._ctx, asyncio.get_running_loop()
        try:
            await self._keep_state(self._store.load)
            stale, read_all_at = self.reader.everything(), loop.time() + ctx.settings.resync
            while True:
                wait = await self._turn(stale)
                changes = await ctx.changes(min(wait, self._namespaces.wait(), read_all_at - loop.time()))
                stale = self._affected_by(changes)
                if loop.time() >= read_all_at:
                    self._forget_the_gone(stale)
                    stale, read_all_at = self.reader.everything(), loop.time() + ctx.settings.resync
        finally:
            # The wait comes last: losing the Lease first fails a write here, and then cancels this.
            for scope in ctx.health.children():
                if scope.scope in ("zone", "account", "brake"):
                    ctx.health.remove(scope.scope, scope.name)
            ctx.set_fatal(None)
            await cancel_all(self._tasks.values())

    def _affected_by(self, changes: Changes) -> set[SourceRef]:
        if changes.watches or any(kind in self._options.grant_kinds for kind, _ in changes.objects):
            for sync in self.zones.values():
                sync.touch_waiting()
        self._namespaces.note_changes(changes)
        self._crds.doubt(self.reader.note_deleted(changes))
        if changes.watches:
            self._crds.doubt()
        stale = self.reader.affected_by(changes)
        for kind, key in changes.objects:
            if kind in self._options.grant_kinds:
                stale |= self.reader.everything(key.name if kind.api.qualified == "namespaces" else None)
        return stale

    def _forget_the_gone(self, stale: set[SourceRef]) -> None:
        if self._has_planned_everything():
            states = (state for sync in self.zones.values() for state in sync.names.unsettled.values())
            holders = (ref for state in states for ref in state.holders if ref)
            self.reader.policies.keep_only(stale.union(self.reader.desired.by_source, holders))

    async def _turn(self, stale: set[SourceRef]) -> float:
        """Gives the longest wait before the next turn."""
        caught_up_to = self.reader.caught_up_to()  # What arrives during this turn is read in the next.
        self._follow_accounts()
        desired = self.reader.desired
        was_unsure = desired.is_unsure
        await self._read_namespaces({ref.namespace for ref in stale})
        names = await self.reader.read(stale)
        if names:
            await self._record_crds()
        self._follow_zones()
        for sync in self.zones.values():
            sync.touch(name for name in names if is_within(name, sync.zone.name))
            if holders := stale if desired.is_unsure == was_unsure else {*stale, None}:
                sync.touch_waiting(holders)
        self._unreported |= stale
        await self._report()
        wait: float | None = self._ctx.settings.stalled_retry_first

        async def guard() -> None:
            nonlocal wait
            await self._remember()
            wait = await self._gate_deletions(caught_up_to)

        await self._keep_state(guard)
        self._assess()
        nothing_unread = self._ctx.inbox == Changes()
        if (
            wait is None
            and nothing_unread
            and self._options.on_idle
            and self._is_settled()
            and all(z.is_idle for z in self.zones.values())
        ):
            self._options.on_idle(self)
        return self._ctx.settings.resync if wait is None else wait

    async def _read_namespaces(self, names: set[str], *, fresh: bool = False) -> bool:
        """Says whether any has changed."""
        if changed := await self._namespaces.read(names, fresh=fresh):
            sources = self.reader.desired.by_source
            refs = [ref for ref in sources if ref.namespace in changed]
            self._unreported.update(refs)
            for sync in self.zones.values():
                sync.touch(
                    name for ref in refs for name in sources[ref].names if is_within(name, sync.zone.name)
                )
                sync.replan(changed)
        return bool(changed)

    async def _check_crds(self) -> bool:
        """Says whether a kind has come under suspicion."""
        if found := await self._crds.check():
            for sync in self.zones.values():
                sync.replan()
        return found

    def _doubt_crd(self, kind: str) -> None:
        self._crds.doubt([kind])
        self._ctx.nudge()

    async def _record_crds(self) -> None:
        """Comes before a kind's first record. A reinstall can be noticed only if the CRD was stored."""
        if self._store.was_ever_loaded and self._crds.unrecorded():
            with contextlib.suppress(TrueupError):  # Publishing goes on, and `_remember` reports it.
                await self._check_crds()
                await self._store.flush()

    async def _confirm(self, deletions: Sequence[RecordDeletion]) -> bool:
        self._crds.doubt({each.kind for each in deletions})
        names = {each.holder.namespace for each in deletions if each.holder}
        changes = await self._read_namespaces(names, fresh=True), await self._check_crds()
        if self._namespaces.error is not None:
            raise self._namespaces.error
        return not (any(changes) or self._crds.due)

    async def _remember(self) -> None:
        """Stores what records must remember, whether or not deletions can be judged yet."""
        store = self._store
        if self._reporter.has_new_refusals and store.was_ever_loaded and self._is_settled():
            store.note_refused(self._reporter.refusals())
        if not store.was_ever_loaded:
            if not (store.is_behind or self._pending()):
                return
            await store.load()
            for sync in self.zones.values():
                sync.touch(sync.names.all)
                sync.replan()
        await self._check_crds()
        if self.reader.policies.reinstalled and self._has_planned_everything():
            await self._crds.settle()
        if store.is_behind:
            await store.flush()

    def _follow_accounts(self) -> None:
        try:
            wanted, self._accounts_known = set(self._provider.accounts()), True
        except ReconcileError:
            return  # Their watch reports why, and what is known stays.
        for name in self.accounts.keys() - wanted:
            del self.accounts[name]
            self._stop("account", name, name)
        for name in wanted - self.accounts.keys():
            self.accounts[name] = AccountZones(self._ctx, self._provider, name, self._ctx.nudge)
            self._tasks["account", name] = self._ctx.spawn("account", self.accounts[name].run)

    def _listed_zones(self) -> dict[str, Sequence[Zone]]:
        return {name: each.zones for name, each in sorted(self.accounts.items()) if each.zones is not None}

    def _follow_zones(self) -> None:
        desired = self.reader.desired
        if (listed := self._listed_zones()) == desired.zones:
            return
        desired.zones = listed
        zones = {
            zone.id: zone for found in listed.values() for zone in found if self._ctx.shards.holds(zone.id)
        }
        for id in self.zones.keys() - zones.keys():
            self._stop("zone", id, str(self.zones.pop(id).zone))
        for id, zone in zones.items():
            accounts = [name for name, found in listed.items() if zone in found]
            if id not in self.zones:
                self.zones[id] = ZoneSync(zone, accounts, self._shared)
                self._tasks["zone", id] = self._ctx.spawn("zone", self.zones[id].run)
            self.zones[id].accounts = accounts
            self.zones[id].touch(name for name in desired.names if is_within(name, zone.name))
            self.zones[id].touch_waiting()
        self._unreported.update(desired.by_source)

    def _stop(self, scope: str, id: str, name: str) -> None:
        self._tasks.pop((scope, id)).cancel()
        self._ctx.health.remove(scope, name)

    def _note_outcome(self, names: Iterable[str]) -> None:
        self._decided.update(names)
        self._ctx.nudge()

    async def _report(self) -> None:
        decided, self._decided = self._decided, set()
        for name in decided:
            self._unreported.update(self.reader.desired.sources_of(name))
            self._reporter.report_orphans(name)
        done = [ref for ref in list(self._unreported) if self._reporter.report_source(ref)]
        self._unreported.difference_update(done)
        for ref in () if self._ctx.use(GuardSettings).dry_run else done:
            if self._reporter.speaks_for(ref):
                await self.reader.acknowledge(ref)

    def _is_settled(self) -> bool:
        listed = all(account.zones is not None or account.error for account in self.accounts.values())
        # A listing can arrive in the middle of a turn, and its zones have no plan until the next.
        followed = self._listed_zones() == self.reader.desired.zones
        planned = followed and all(sync.is_planned for sync in self.zones.values())
        is_read = self.reader.is_settled() and not self.reader.policies.unread
        return self._accounts_known and listed and planned and is_read

    def _has_planned_everything(self) -> bool:
        is_quiet = self._ctx.inbox == Changes() and not any(each.error for each in self.accounts.values())
        return is_quiet and self._is_settled() and all(z.is_idle and not z.error for z in self.zones.values())

    def _pending(self) -> list[RecordDeletion]:
        states = (state for sync in self.zones.values() for state in sync.names.unsettled.values())
        return [each for state in states for each in state.deletions]

    async def _gate_deletions(self, caught_up_to: float) -> float | None:
        if self._namespaces.error is not None:
            raise self._namespaces.error
        if not self._is_settled() or (self._crds.due and self._store.was_ever_loaded):
            return None
        zones, cleared, rejected = list(self.zones.values()), set(self.gate.cleared), self.gate.rejected
        for sync in zones:
            self.gate.failures |= sync.names.failed_deletions()
        survivors = sum((sync.names.staying for sync in zones), Counter[str]())
        end_test = functools.cache(lambda id: self.zones[id].end_test())

        def has_ended(zone_id: str, id: str) -> bool:
            return zone_id in self.zones and end_test(zone_id)(id)

        is_whole = not any(z.error for z in zones) and not any(a.error for a in self.accounts.values())
        is_idle = all(sync.is_idle for sync in zones)
        wait = await self.gate.review(
            self._pending(), survivors, caught_up_to, has_ended, is_idle=is_idle, is_whole=is_whole
        )
        fresh = (self.gate.cleared - cleared) | (self.gate.rejected ^ rejected)
        for sync in zones if fresh else ():
            states = sync.names.unsettled.items()
            sync.touch(name for name, state in states if any(each.key in fresh for each in state.deletions))
        return wait

    async def _keep_state(self, step: Callable[[], Awaitable[object]]) -> None:
        """Records are published without the stored state, but none is removed."""
        try:
            await step()
        except TrueupError as error:
            if self._store.is_shared and isinstance(error, ApiError) and error.status == 409:
                self._ctx.nudge()  # Another replica wrote first.
                return
            self._ctx.health.child("brake", "state").set(State.DEGRADED, f"deletions wait: {error}")
        else:
            self._ctx.health.remove("brake", "state")

    def _assess(self) -> None:
        zones, accounts = self.zones.values(), self.accounts.values()
        times = [sync.synced_at for sync in zones] + [
            account.listed_at for account in accounts if account.error
        ]
        metrics.LAST_SYNC.set(
            min(times, default=max((account.listed_at for account in accounts), default=0.0))
        )
        metrics.OWNED.set(sum(sync.names.owned for sync in zones))
        problems = [(sync, name, event) for sync in zones for name, event in sync.names.problems()]
        metrics.FAILING.set(len({(sync, name) for sync, name, _ in problems}))
        reasons = [event.reason for _, _, event in problems]
        for reason in ("NotConverging", "Contested"):
            metrics.LOOPING.labels(reason).set(reasons.count(reason))
        metrics.ALL_DENIED.set(sum(bool(sync.denied) for sync in zones))
        self._ctx.set_fatal(self._fatal_cause())
        was_blind, self._is_blind = self._is_blind, bool(zones) and all(sync.unreadable for sync in zones)
        if self._is_blind != was_blind and self._ctx.shards.count > 1:
            self._ctx.recheck()  # It tries other replicas' zones too, and is fatal if it can read none.

    def _fatal_cause(self) -> str | None:
        if self.reader.is_blind():
            return "no source can be watched. Grant list and watch on them"
        refusals = []
        for account in self.accounts.values():
            zones = [self.zones[zone.id] for zone in account.zones or () if zone.id in self.zones]
            if is_refusal(account.error):
                refusals.append(account.error)
            # Zones that other replicas keep may well be readable.
            elif zones and sum(sync.unreadable for sync in zones) == len(account.zones or ()):
                refusals.append(zones[0].error)
            elif account.zones or account.zones is None:
                return None
        return f"no zone can be read: {refusals[0]}" if refusals else None
