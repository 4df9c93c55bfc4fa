"""The real operator on a virtual clock, between an API server and a cloud that live in memory."""

import asyncio
import contextlib
import dataclasses
import selectors
from unittest import mock

from model.api_server import CRDS, ApiServer, InMemoryTransport
from msgspec.structs import replace
from support.vault import Vault, VaultSpec

from trueup import ManagedKind, Objection, Observation, Operator, Settings, manage
from trueup.dns.model.records import RecordSet
from trueup.dns.provider import Fault, NamespaceGrant, ProviderError, Zone
from trueup.dns.registration import add_dns
from trueup.dns.settings import DnsSettings
from trueup.dns.sources import build_sources
from trueup.dns.sources.settings import SourceSettings
from trueup.dns.sync.controller import DnsOptions
from trueup.ext import Clock, GuardSettings
from trueup.runtime.process import running

EPOCH = 1_800_000_000
HOME, NAMESPACES = "home", ("shop", "preview")
ZONE = Zone("Z1", "example.com")
CRD_NAMES = {"vaults": Vault.api.qualified, "dnsendpoints": "dnsendpoints.externaldns.k8s.io"}


class VirtualLoop(asyncio.SelectorEventLoop):
    """Where a real loop would sleep, it moves its clock."""

    def __init__(loop):
        class Skipping(selectors.SelectSelector):
            def select(self, timeout=None):
                loop.seconds += timeout
                return []

        loop.seconds = 0.0
        super().__init__(Skipping())

    def time(self):
        return self.seconds


@dataclasses.dataclass(frozen=True)
class Flags:
    owner_id: str = "us"
    namespaces: tuple[str, ...] = ()
    domains: tuple[str, ...] = ("example.com",)
    policy: str = "delete"
    # How many vaults, or records, may go unasked within the brake's window.
    limit: int = 2
    exempt: bool = False
    window: float = 0.0
    dry_run: bool = False


class World:
    """Every write that reaches the cloud is first shown to `judge`."""

    def __init__(self, judge):
        self.loop, self.judge = VirtualLoop(), judge
        self.vaults, self.records = {}, {}
        self.gate_is_shut, self.installs = False, {}
        self.api = ApiServer(self.now, judge.saw)
        for plural in CRD_NAMES:
            self.install_crd(plural)
        for name in (HOME, *NAMESPACES):
            self.api.create("namespaces", {"metadata": {"name": name, "labels": {name: "true"}}})
        self.wait(2)

    def now(self):
        return EPOCH + self.loop.seconds

    def install_crd(self, plural):
        self.api.objects[CRDS].pop(("", CRD_NAMES[plural]), None)
        self.api.create(CRDS, {"metadata": {"name": CRD_NAMES[plural]}})

    def wait(self, seconds):
        self.loop.run_until_complete(asyncio.sleep(seconds))

    def start(self, flags):
        operator = Operator("model", publishes_report=False, writes_events=False)
        manage(operator, _vault_kind(self, flags))
        dns = DnsSettings(domain_filters=flags.domains, txt_owner_id=flags.owner_id)
        if flags.owner_id == "us":
            sources = build_sources(SourceSettings(sources=("crd",)))
            add_dns(operator, dns, lambda ctx: _Dns(self, flags), DnsOptions(sources=sources))
        settings = Settings(
            namespaces=flags.namespaces,
            operator_namespace=HOME,
            owner_id=flags.owner_id,
            leader_election=False,
            watch_timeout=86400.0,
        )
        guards = GuardSettings(
            trusted_namespaces=NAMESPACES,
            dry_run=flags.dry_run,
            deletion_policy=flags.policy,
            recovery_window=flags.window,
            brake_stateful=flags.limit,
            brake_count=flags.limit,
            brake_all=99,
            brake_exempt_namespaces="preview" if flags.exempt else None,
            poll_interval=30.0,
        )
        transport, stack = InMemoryTransport(self.api), contextlib.AsyncExitStack()
        stand_ins = {
            "load_connection": lambda *_: transport.connection,
            "Transport": lambda *_: transport,
            "serve": lambda *_: contextlib.nullcontext(""),
        }
        with mock.patch.multiple(running, **stand_ins):
            process = operator.running(settings, guards, dns, Clock(self.now, self.loop.time))
            self.installs[flags.owner_id] = (
                stack,
                self.loop.run_until_complete(stack.enter_async_context(process)),
            )

    def stop(self, owner_id="us"):
        if install := self.installs.pop(owner_id, None):
            self.loop.run_until_complete(install[0].aclose())

    def close(self):
        for owner_id in list(self.installs):
            self.stop(owner_id)
        self.loop.run_until_complete(self.loop.shutdown_asyncgens())
        self.loop.close()


def _vault_kind(world, flags):
    def gate(*fields):
        return [Objection("Gate", "the gate is shut", fields=fields)] if world.gate_is_shut else []

    class Vaults(ManagedKind[Vault, VaultSpec]):
        """It holds data, like a database, and has a gate, like a node group."""

        resource, stateful = Vault, True

        async def observe(self):
            found = world.vaults.get(self.spec.name)
            await asyncio.sleep(1)  # People act while a pass is under way.
            return found

        async def check(self, plan, ctx):
            return gate("size") if plan.action == "update" and plan.changes_to("size") else []

        async def check_delete(self, observed, ctx):
            return gate()

        async def create(self, plan, owner, ctx):
            if self.spec.name not in world.vaults:
                world.vaults[self.spec.name] = Observation(plan.target, owner, incarnation=str(world.now()))

        async def update(self, plan, ctx):
            if found := world.vaults.get(self.spec.name):
                world.judge.resizes(flags, self.spec.name, plan.target.size)
                world.vaults[self.spec.name] = dataclasses.replace(
                    found, state=replace(found.state, size=plan.target.size)
                )

        async def delete(self, observed, ctx):
            if self.spec.name in world.vaults:
                world.judge.deletes_vault(flags, self.spec.name, observed.owner)
                del world.vaults[self.spec.name]

        async def mark_owner(self, observed, owner, ctx):
            if found := world.vaults.get(self.spec.name):
                world.vaults[self.spec.name] = dataclasses.replace(found, owner=owner)

    return Vaults


class _Dns:
    def __init__(self, world, flags):
        self._world, self._flags = world, flags

    def accounts(self):
        return [""]

    async def grant(self, ctx, namespace):
        return NamespaceGrant("")

    def adapt(self, endpoint):
        return [RecordSet(endpoint.name, "A", tuple(endpoint.targets), 300)], []

    def batches(self, groups):
        return [list(range(len(groups)))]

    async def zones(self, account):
        return [ZONE]

    async def records(self, account, zone, name=None):
        return [record for record in self._world.records.values() if name in (None, record.name)]

    async def submit(self, account, zone, changes):
        records = dict(self._world.records)
        for change in changes:
            key, is_delete = (change.record.name, change.record.type), change.action == "DELETE"
            if records.pop(key, None) != (change.record if is_delete else None):
                raise ProviderError("it does not match the zone", Fault.INVALID, "InvalidChangeBatch")
            if not is_delete:
                records[key] = change.record
        for name, type in self._world.records.keys() - records.keys():
            if type == "A":
                self._world.judge.deletes_record(self._flags, name)
        self._world.records = records

    async def may_write(self, account, zone):
        return True
