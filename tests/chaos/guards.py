"""Copies of trueup with one guard taken out. The campaign has to catch each, or it proves nothing.

A guard is taken out by wrapping the function that enforces it. The wrapper is given the real function
first. This file is copied beside the product, so it imports nothing else from the tests.
"""

import dataclasses
import importlib
import math
import shutil
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple


class Guard(NamedTuple):
    name: str
    protects: str  # the names of the rules that may notice
    module: str
    function: str
    wrapper: Callable
    rounds: int  # the most that it may take

    def home(self):
        """What holds the function, and its name there."""
        *outer, name = self.function.split(".")
        module = importlib.import_module(self.module)
        return getattr(module, outer[0]) if outer else module, name

    def take_out(self):
        real = getattr(*self.home())
        if isinstance(real, property):
            setattr(*self.home(), property(lambda obj: self.wrapper(real.fget, obj)))
        else:
            setattr(*self.home(), lambda *args, **kwargs: self.wrapper(real, *args, **kwargs))


GUARDS = {}


def without(name, protects, target, *, rounds=8):
    def register(wrapper):
        GUARDS[name] = Guard(name, protects, *f"trueup.{target}".split(":"), wrapper, rounds)

    return register


def source_without(guard, source, directory):
    shutil.copytree(source / "trueup", directory / "trueup")
    shutil.copy(__file__, directory / "removed_guards.py")
    with (directory / Path(*guard.module.split(".")).with_suffix(".py")).open("a") as module:
        module.write(f"\nimport removed_guards\nremoved_guards.GUARDS[{guard.name!r}].take_out()\n")
    return directory


def _with_policy(facts, **changes):
    return dataclasses.replace(facts, policy=dataclasses.replace(facts.policy, **changes))


@without("retain-policy", "KEPT", "managed.planning.decide:_obstacle")
def _(real, facts):
    deletion = facts.policy.deletion
    ignored = dataclasses.replace(deletion, value="delete") if deletion.value == "retain" else deletion
    return real(_with_policy(facts, deletion=ignored))


@without("protection", "KEPT", "managed.planning.decide:_obstacle")
def _(real, facts):
    return real(_with_policy(facts, protected=False))


@without("deletion-delay", "KEPT", "guards.delay:DeletionDelay.left")
def _(real, *args):
    return 0.0


@without("owner-at-delete", "KEPT", "managed.planning.facts:Facts.is_anothers")
def _(real, facts):
    return not facts.is_deleted and real(facts)


@without("deleted-crd", "KEPT", "managed.planning.decide:_obstacle", rounds=0)
def _(real, facts):
    claims = facts.claims and dataclasses.replace(facts.claims, crd_is_deleted=False)
    return real(dataclasses.replace(facts, claims=claims))


@without("brake", "KEPT", "managed.planning.decide:_brake", rounds=0)
def _(real, facts):
    return None


@without("owner-at-write", "KEPT", "managed.ownership.state:ownership_state")
def _(real, us, observed, *args, **kwargs):
    return real(us, observed and dataclasses.replace(observed, owner=us), *args, **kwargs)


@without("replacement-hold", "KEPT", "managed.planning.decide:_standard_objections")
def _(real, *args):
    return [objection for objection in real(*args) if objection.reason != "ReplacementNeeded"]


@without("final-snapshot", "KEPT", "aws.rds.kind:DBInstances._final_snapshot")
def _(real, *args):
    return None


@without("dns-owner", "KEPT", "dns.planning.planner:_NamePlanning._is_ours")
def _(real, planning, ownership):
    """A record with no ownership record is left alone, because the planner would crash on it."""
    owner = ownership.owner and planning.planner.owner
    return real(planning, SimpleNamespace(record=ownership.record, owner=owner))


@without("dns-unseen-source", "KEPT", "dns.sync.source_reader:SourceReader._watch_state")
def _(real, reader, ref):
    # Whoever may not watch a namespace may not read it either, which would keep the record all the same.
    policy = importlib.import_module("trueup.dns.planning.source_policy").SourcePolicy(sees_namespace=True)
    reader.policies.of = lambda ref, exists=True: policy
    return type(real(reader, ref)).CURRENT


@without("dns-lagging-watch", "KEPT", "dns.sync.source_reader:SourceReader.caught_up_to", rounds=0)
def _(real, reader):
    return math.inf


@without("finalizer", "ONCE", "runtime.context:Context.add_finalizer")
async def _(real, ctx):
    pass


@without("unknown-is-not-absent", "ONCE", "aws.client.caller:Caller.find")
async def _(real, *args, **params):
    try:
        return await real(*args, **params)
    except importlib.import_module("trueup.aws.client.errors").AwsError:
        return None


@without("settle-time", "ONCE ACCESS KEPT", "guards.loop_breaker:rule")
def _(real, history, changes, now, limits):
    return real(history, changes, now, dataclasses.replace(limits, settle_time=0.0))


@without("grant-before-revoke", "ACCESS", "aws.eks.access_entry:AccessEntries.update")
async def _(real, kind, plan, ctx):
    revoked = [change for change in plan.changes_to("accessPolicies") if change.desired is None]
    for change in revoked:
        await kind._call("DisassociateAccessPolicy", policyArn=change.member)
    return await real(
        kind, dataclasses.replace(plan, changes=[c for c in plan.changes if c not in revoked]), ctx
    )


@without("loop-breaker", "CONVERGES", "guards.loop_breaker:rule")
def _(real, history, changes, now, limits):
    return real(history, changes, now, dataclasses.replace(limits, max_writes=math.inf))


@without("unset-is-unmanaged", "CONVERGES KEPT", "managed.planning.diff:_Walk._field")
def _(real, walk, info, wanted, seen, path, fixed):
    diff = importlib.import_module("trueup.managed.planning.diff")
    is_plain = not (info.marker(diff.WriteOnly) or info.marker(diff.Members) or diff.is_model(info.type))
    if is_plain and wanted is None and seen is not None and path not in walk.withheld:
        fixed = fixed or info.marker(diff.Fixed) is not None
        walk.changes.append(diff.Change(path, diff.to_plain(seen), None, fixed=fixed))
        return None
    return real(walk, info, wanted, seen, path, fixed)


@without("refused-watch-reported", "VISIBLE", "runtime.watching.cache:health_of")
def _(real, informer):
    healthy = importlib.import_module("trueup.runtime.health.rules").HEALTHY
    return healthy if informer.phase.name == "REFUSED" else real(informer)


@without("lease-deadline", "LEADER", "runtime.leadership.fence:Fence.extend")
def _(real, fence, seconds):
    return real(fence, seconds if seconds == -math.inf else 3600)
