"""After an apply the plan is empty, and a change to any one managed field shows in it."""

import asyncio
import itertools

import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st
from support.buckets import caller
from support.databases import SPEC

from trueup.aws.rds.db_instance import DBInstances
from trueup.aws.rds.spec import DBInstance
from trueup.managed.ownership import Owner
from trueup.managed.plans import make_plan

# Each field's values. Where a field only grows, they are in rising order and the last is never generated.
GROWING = {"engineVersion": ["16.3", "16.9", "16.10"], "allocatedStorage": [50, 100, 200]}
FIXED = {"dbName": ["Shop", "blog"], "masterUsername": ["app", "admin"], "storageEncrypted": [True, False]}
MUTABLE = {
    "dbInstanceClass": ["db.t4g.medium", "db.m6g.large"],
    "dbParameterGroupName": ["Tuned", "plain"],
    "maxAllocatedStorage": [500, 900],
    "storageType": ["GP3", "gp2"],
    "port": [5432, 6543],
    "vpcSecurityGroupIDs": [["sg-2", "sg-1"], ["sg-1"]],
    "preferredMaintenanceWindow": ["Sun:03:00-Sun:04:00", "mon:03:00-mon:04:00"],
    "preferredBackupWindow": ["01:00-02:00", "05:00-06:00"],
    "backupRetentionPeriod": [0, 7, 35],
    "tags": [
        [{"key": "team", "value": "web"}],
        [{"key": "team", "value": "ops"}, {"key": "empty", "value": ""}],
    ],
} | dict.fromkeys(
    (
        "multiAZ",
        "publiclyAccessible",
        "deletionProtection",
        "enableIAMDatabaseAuthentication",
        "autoMinorVersionUpgrade",
        "copyTagsToSnapshot",
    ),
    (True, False),
)


def specs(choices):
    return st.fixed_dictionaries(
        {}, optional={name: st.sampled_from(values) for name, values in choices.items()}
    )


mutable = (
    MUTABLE | {name: values[:-1] for name, values in GROWING.items()} | {"applyImmediately": [True, False]}
)


async def plan_for(rds, spec, made):
    kind = DBInstances(msgspec.convert({"metadata": {"name": "db"}, "spec": spec}, DBInstance))
    kind.aws = rds
    observed = await kind.observe()
    return kind, observed, make_plan(kind.desired(observed), observed.state if observed else None, made)


async def test_an_apply_converges_and_every_change_shows(aws):
    aws.read_lag = aws.transition_time = 0
    loop, numbers = asyncio.get_running_loop(), itertools.count()

    async def check(rds, fixed, first, second):
        base, made = (
            SPEC | {"dbInstanceIdentifier": f"Orders-{next(numbers)}", "engineVersion": "16.3"} | fixed,
            {},
        )
        for spec in (base | first, base | second):
            kind, observed, plan = await plan_for(rds, spec, made)
            if observed is None:
                await kind.create(plan, Owner("test", "ns/db", "uid"), None)
            elif plan.changes:
                await kind.update(plan, None)
            kind, observed, plan = await plan_for(rds, spec, made)
            assert (plan.action, plan.changes) == ("none", ())
            made = plan.members
            for name in spec.keys() & (MUTABLE | FIXED | GROWING).keys():
                other = (
                    GROWING[name][-1]
                    if name in GROWING
                    else next(v for v in (MUTABLE | FIXED)[name] if v != spec[name])
                )
                changed = DBInstances(
                    msgspec.convert({"metadata": {}, "spec": spec | {name: other}}, DBInstance)
                )
                assert make_plan(changed.desired(observed), observed.state, made).changes_to(name), name

    async with caller() as rds:

        @settings(max_examples=25)
        @given(specs(FIXED), specs(mutable), specs(mutable))
        def holds(fixed, first, second):
            asyncio.run_coroutine_threadsafe(check(rds, fixed, first, second), loop).result()

        await asyncio.to_thread(holds)
