"""A small managed kind over an in-memory external system, run in-process on the real control plane."""

import asyncio
import contextlib
import dataclasses
import inspect
import itertools
import time
from typing import Annotated

from msgspec import field
from msgspec.structs import replace
from support.cluster import eventually

from trueup.clock import Clock
from trueup.guards.holds import Hold
from trueup.guards.settings import GuardSettings
from trueup.kube.client.client import Client
from trueup.kube.model.objects import Model, Resource
from trueup.kube.schema.crd import crd
from trueup.managed.kind import ManagedKind, Observation
from trueup.managed.pending import PendingDeletion
from trueup.managed.planning.fields import Fixed, Identifies, Members
from trueup.managed.registration import manage
from trueup.managed.status import ManagedStatus
from trueup.operations.decisions.approve import answer_hold
from trueup.runtime.operator import Operator
from trueup.runtime.outcomes import PermanentError


class VaultSpec(Model):
    name: Annotated[str, Identifies()]
    region: Annotated[str | None, Fixed()] = None
    size: int | None = None
    tier: str | None = None
    colour: Annotated[str | None, "Accepted and silently ignored: every vault is grey."] = None
    tags: Annotated[dict[str, str] | None, Members()] = None
    grants: Annotated[list[str] | None, Members(exclusive=True)] = None


class Vault(Resource, group="managed.test.trueup.dev", version="v1"):
    spec: VaultSpec
    status: ManagedStatus = field(default_factory=ManagedStatus)


class Bank:
    """The external system. `put`, `drift` and `remove` act as someone else would: at once and unlogged."""

    def __init__(self):
        self.vaults = {}  # name -> Observation
        self.calls = []  # (operation, name), failed ones too
        self.lag = 0.0  # seconds until the operator's write shows in reads
        self.now = time.monotonic  # what the lag goes by
        self.before = {}  # operation -> function of the name, plain or async, run as the call arrives
        self.objections = lambda plan: ()
        self._faults = {}
        self._stale = {}
        self._serials = itertools.count(1)

    def __getitem__(self, name):
        return self.vaults[name].state

    @property
    def writes(self):
        return [operation for operation, _ in self.calls if operation != "observe"]

    def put(self, spec, owner=None):
        state = replace(spec, region=spec.region or "north", size=spec.size or 1, colour="grey")
        self.vaults[spec.name] = Observation(state, owner, incarnation=str(next(self._serials)))

    def drift(self, name, **fields):
        self.vaults[name] = dataclasses.replace(self.vaults[name], state=replace(self[name], **fields))

    def remove(self, name):
        del self.vaults[name]

    def fail(self, operation, error, *, times=None, landed=False):
        """Fails the next `times` calls, or all until `heal`. With `landed`, only the reply is lost."""
        errors = itertools.repeat(error) if times is None else itertools.repeat(error, times)
        self._faults[operation] = (errors, landed)

    def heal(self):
        self._faults.clear()

    async def passes(self, count=3):
        """Waits for more reads. The operator needs a short `resync`, unless it is retrying."""
        wanted = len(self.calls) - len(self.writes) + count
        await eventually(lambda: len(self.calls) - len(self.writes) >= wanted)

    async def call(self, operation, name, effect=None):
        """One request by the operator. It returns what a read shows."""
        self.calls.append((operation, name))
        if operation in self.before and inspect.isawaitable(waited := self.before[operation](name)):
            await waited
        await asyncio.sleep(0)
        errors, landed = self._faults.get(operation, (iter(()), False))
        error = next(errors, None)
        if effect and (error is None or landed):
            shown = self._read(name)
            effect()
            self._stale[name] = (self.now() + self.lag, shown)
        if error is not None:
            raise error
        return self._read(name)

    def _read(self, name):
        until, shown = self._stale.get(name, (0.0, None))
        return shown if self.now() < until else self.vaults.get(name)


def vault_kind(bank):
    class VaultKind(ManagedKind[Vault, VaultSpec]):
        resource = Vault

        async def observe(self):
            return await bank.call("observe", self.spec.name)

        async def check(self, plan, ctx):
            return bank.objections(plan)

        async def create(self, plan, owner, ctx):
            def effect():
                if self.spec.name in bank.vaults:
                    raise PermanentError("the name is taken", reason="Taken")
                bank.put(plan.target, owner)

            await bank.call("create", self.spec.name, effect)

        async def update(self, plan, ctx):
            sent = {name: getattr(plan.target, name) for name in ("size", "tier", "tags", "grants")}
            await bank.call("update", self.spec.name, lambda: bank.drift(self.spec.name, **sent))

        async def delete(self, observed, ctx):
            await bank.call("delete", self.spec.name, lambda: bank.vaults.pop(self.spec.name, None))

        async def claim(self, owner, ctx):
            def effect():
                bank.vaults[self.spec.name] = dataclasses.replace(bank.vaults[self.spec.name], owner=owner)

            await bank.call("claim", self.spec.name, effect)

    return VaultKind


def stateful(bank):
    return type("Stateful", (vault_kind(bank),), {"stateful": True})


async def answer(cluster, hold, *, approve):
    await answer_hold(Client(cluster.transport), hold, cluster.namespace, "default", approve=approve)


def install_vaults(control_plane):
    control_plane.apply(crd(Vault), crd(Hold), crd(PendingDeletion))


@contextlib.asynccontextmanager
async def vault_operator(cluster, bank, *, kind=None, clock=None, **overrides):
    """Each override goes to Settings or GuardSettings. `kind` is a subclass of `vault_kind(bank)`."""
    names = {setting.name for setting in dataclasses.fields(GuardSettings)}
    chosen = {"deletion_delay": 0.0, "settle_time": 0.15, "poll_interval": 0.2, "resync": 0.15} | overrides
    managed = GuardSettings(**{name: chosen.pop(name) for name in names & chosen.keys()})
    operator = Operator("vaults")
    manage(operator, kind or vault_kind(bank))
    async with operator.running(
        cluster.settings(**chosen), managed, clock.clock if clock else Clock()
    ) as running:
        yield running
