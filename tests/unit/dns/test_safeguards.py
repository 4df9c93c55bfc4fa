"""Records, approvals and accounts that must outlast someone else's trouble."""

import asyncio
import contextlib
import math
from functools import partial
from types import SimpleNamespace
from unittest.mock import AsyncMock, MagicMock

from support.cluster import eventually

from trueup import Metadata
from trueup.clock import Clock
from trueup.digests import digest
from trueup.dns.model.declarations import SourceRef
from trueup.dns.model.ownership_txt import marker_record
from trueup.dns.model.records import RecordSet, ZoneRecords
from trueup.dns.planning.desired import DesiredIndex, DesiredRecords, NameClaim, WatchState
from trueup.dns.planning.guarded import GuardedPlanner
from trueup.dns.planning.planner import Loss
from trueup.dns.planning.source_policy import SourcePolicies
from trueup.dns.provider import Fault, NamespaceGrant, ProviderError, Zone
from trueup.dns.settings import DnsSettings
from trueup.dns.sync.deletions import DeletionGate, as_deletion
from trueup.dns.sync.state import StateStore
from trueup.dns.sync.zones.zone import Shared, ZoneSync
from trueup.guards.settings import GuardSettings
from trueup.runtime.leadership.shards import Shards
from trueup.runtime.settings import Settings

ZONE = Zone("Z1", "example.com")
ONE, TWO = SourceRef("service", "a", "one"), SourceRef("service", "b", "two")
SHOP = RecordSet("shop.example.com", "A", ("192.0.2.1",), 300)


def owned(record, source, owner="us"):
    name = f"{record.type.lower()}-{record.name}"
    return [record, marker_record(name, record, {"owner": owner, "resource": str(source)})]


def planner_for(*claims, stale=(), **settings):
    desired = DesiredIndex(lambda source: WatchState.STALE if source in stale else WatchState.CURRENT)
    desired.zones = {"": [ZONE], "first": [ZONE], "second": [ZONE]}
    for claim in claims:
        desired.put(claim.source, DesiredRecords([claim]))
    policies = SourcePolicies(GuardSettings())
    for source in (ONE, TWO):
        policies.see_namespace(source.namespace, Metadata(uid="live"))
    return GuardedPlanner(desired, DnsSettings(**settings), "us", policies, {})


def test_a_mistyped_zone_id_deletes_nothing():
    plan = planner_for(NameClaim(ONE, SHOP, zone_id="TYPO")).plan(
        ZONE, ZoneRecords(owned(SHOP, ONE)), SHOP.name
    )
    assert (plan.removals, len(plan.spared)) == ([], 1)


def test_a_shared_record_stays_while_its_other_claimant_cannot_be_seen():
    plan = planner_for(NameClaim(TWO, SHOP), stale=[TWO]).plan(ZONE, ZoneRecords(owned(SHOP, ONE)), SHOP.name)
    assert (plan.removals, len(plan.spared)) == ([], 1)


def test_a_marker_cannot_be_declared():
    forged = owned(SHOP, ONE)[1]
    plan = planner_for(NameClaim(ONE, forged)).plan(ZONE, ZoneRecords([SHOP]), forged.name)
    assert (plan.writes, [event.reason for _, event in plan.refusals]) == ([], ["InvalidRecord"])


def test_migration_leaves_an_excluded_type_alone():
    mail = RecordSet(SHOP.name, "MX", ("1 mail.example.net",), 300)
    wanted = NameClaim(ONE, RecordSet(SHOP.name, "CNAME", ("shop.example.net",)))
    planner = planner_for(wanted, migrate_from_txt_owner="old", exclude_record_types=("MX",))
    assert planner.plan(ZONE, ZoneRecords(owned(mail, ONE, "old")), SHOP.name).writes == []


def test_a_marker_makes_way_for_a_wanted_name():
    first, second = (RecordSet(f"{x}.example.com", "CNAME", ("example.net",)) for x in ("x", "cname-x"))
    (write,) = (
        planner_for(NameClaim(ONE, first), NameClaim(TWO, second))
        .plan(ZONE, ZoneRecords(), first.name)
        .writes
    )
    assert second.name not in [change.record.name for change in write.changes]


def test_no_marker_is_left_to_claim_a_foreign_record():
    untyped = marker_record(SHOP.name, SHOP, {"owner": "us", "resource": str(ONE)})
    foreign = RecordSet(f"a-{SHOP.name}", "A", ("192.0.2.9",), 300)
    zone, planner = ZoneRecords([*owned(SHOP, ONE), untyped, foreign]), planner_for()
    (removal,) = planner.plan(ZONE, zone, SHOP.name).removals
    zone.apply(removal.changes)
    assert planner.plan(ZONE, zone, foreign.name).removals == []


def context():
    ctx = MagicMock(settings=Settings(), shards=Shards(), owner_id="us", operator_namespace="home")
    ctx.use = {GuardSettings: GuardSettings(deletion_delay=0.0), Clock: Clock()}.get
    return ctx


async def test_an_approval_outlasts_a_restart_and_is_used_once():
    records = [RecordSet(f"n{number}.example.com", "A", ("192.0.2.1",)) for number in range(20)]
    ctx, pending = context(), [as_deletion(ZONE, Loss(r, ONE)) for r in records]
    store, approved = (
        StateStore(ctx, durable=False),
        digest(sorted(str(each.change) for each in pending))[:16],
    )

    async def review(gate, deletions):
        await gate.review(deletions, {}, math.inf, lambda zone, id: True)

    new_gate = partial(
        DeletionGate, ctx, store, MagicMock(), confirm=AsyncMock(), on_delayed=MagicMock(), use_holds=False
    )
    gate = new_gate(approved_digest=approved)
    await review(gate, pending)
    restarted = new_gate(approved_digest=None)
    await review(restarted, pending)
    assert restarted.cleared == gate.cleared == {each.key for each in pending}

    await review(gate, [])
    await review(gate, pending)
    assert (gate.cleared, len(gate.held)) == (set(), 20)


class TwoAccounts:
    """Both see the zone. The namespace `a` has the first, whose credentials have expired."""

    def __init__(self, records):
        self.held, self.accepted = records, []

    async def grant(self, ctx, namespace):
        return NamespaceGrant("first" if namespace == "a" else "second")

    def batches(self, groups):
        return [list(range(len(groups)))]

    async def records(self, account, zone, name=None):
        return self.held

    async def submit(self, account, zone, changes):
        if account == "first":
            raise ProviderError("expired", Fault.CREDENTIALS, "NoCredentials")
        self.accepted.append((changes[0].action, changes[0].record.name))


class Everything:
    def __contains__(self, line):
        return True


async def run_until_idle(planner, provider):
    ctx, outcome = context(), asyncio.Event()
    shared = Shared(
        ctx=ctx,
        provider=provider,
        planner=planner,
        store=StateStore(ctx, durable=False),
        gate=SimpleNamespace(cleared=Everything()),
        on_outcome=lambda names: outcome.set(),
        on_written=lambda zone, batch: None,
        on_retained=lambda zone, record: None,
    )
    sync = ZoneSync(ZONE, ["first", "second"], shared)
    task = asyncio.create_task(sync.run())
    try:
        await eventually(lambda: outcome.is_set() and sync.is_idle)
    finally:
        task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await task
    return sync


async def test_each_account_writes_and_removes_its_own_and_fails_alone():
    api, blog = (RecordSet(f"{label}.example.com", "A", ("192.0.2.1",)) for label in ("api", "blog"))
    planner = planner_for(NameClaim(ONE, api, account="first"), NameClaim(TWO, blog, account="second"))
    provider = TwoAccounts(owned(SHOP, SourceRef("service", "b", "gone")))
    sync = await run_until_idle(planner, provider)
    assert provider.accepted == [("CREATE", blog.name)]  # The removal shares this batch.
    assert (list(sync.names.unsettled), list(sync.denied)) == ([api.name], ["first"])
    assert (len(sync.names[api.name].problems), sync.names[api.name].deletions) == (1, [])


async def test_a_spared_record_is_planned_again_before_the_brake_judges():
    sync = await run_until_idle(planner_for(stale=[TWO]), TwoAccounts(owned(SHOP, TWO)))
    sync.touch_waiting({ONE})
    assert sync.is_planned
    assert not sync.is_pending(SHOP.name)
    sync.touch_waiting()
    assert not sync.is_planned
