"""For random edits and removals, a plan names exactly the writes, Holds and refusals that then follow.

PLAN_SEEDS=0:200 runs those seeds in place of the one here, each with several changes in a row.
"""

import asyncio
import contextlib
import copy
import json
import os
import random
import re
from dataclasses import dataclass, field

import pytest
from support.aws_operator import aws_operator, operator_writes
from support.clocks import StoppedDelays
from support.cluster import condition, eventually
from support.dns import relistings
from support.plans import ADOPT, DNS, PROTECTED, RESOURCES, RETAIN, bucket, manifest, preview, service, sync

from trueup.guards.holds import Hold
from trueup.managed.pending import PendingDeletion

SEEDS = range(*map(int, os.environ["PLAN_SEEDS"].split(":"))) if "PLAN_SEEDS" in os.environ else (4,)
ROUNDS = 3 if "PLAN_SEEDS" in os.environ else 1
CONTROLLERS = ("bucket", "accessentry", "nodegroup", "dbinstance", "dns")
MANAGED = ("Bucket", "AccessEntry", "Nodegroup", "DBInstance")
ROLE = "arn:aws:iam::111122223333:role/"
ADMIN = {
    "policyARN": "arn:aws:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy",
    "accessScope": {"type": "cluster"},
}
GUARDS = [RETAIN, PROTECTED, {"trueup.dev/recovery-window": "1h"}, {}, {}, {}, {}, {}, {}]
EDITS = {
    "Bucket": [
        {"versioning": {"status": "Enabled"}},
        {"tagging": {"tagSet": [{"key": "team", "value": "a"}]}},
        {"versioning": {"status": "Enabled"}, "objectLockEnabledForBucket": True},
        {"lifecycle": {"rules": [{"status": "Enabled", "expiration": {"days": 1}}]}},
        {"createBucketConfiguration": {"locationConstraint": "eu-west-1"}},
    ],
    "AccessEntry": [{"username": "dev"}, {"tags": {"team": "a"}}, {"accessPolicies": [ADMIN]}],
    "Nodegroup": [
        {"labels": {"team": "a"}},
        {"version": "1.40"},
        {"version": "1.20", "tags": {"team": "a"}},
        {"scalingConfig": {"minSize": 1, "desiredSize": 1, "maxSize": 3}},
        {"diskSize": 80},
    ],
    "DBInstance": [
        {"deletionProtection": True},
        {"engineVersion": "17.5"},
        {"dbInstanceClass": "db.t4g.large"},
    ],
}
# The fields of a spec that each call writes, where the call's parameters do not say.
CALLS = {
    "PutBucketVersioning": "versioning",
    "PutBucketTagging": "tags",
    "TagResource": "tags",
    "UntagResource": "tags",
    "UpdateAccessEntry": "username",
    "AssociateAccessPolicy": "accessPolicies",
    "UpdateNodegroupConfig": "labels",
}
PARAMETERS = {"DeletionProtection": "deletionProtection", "DBInstanceClass": "dbInstanceClass"}


def new_object(rng, kind, name):
    guards = rng.choice(GUARDS)
    if kind in ("Bucket", "Service"):
        return (bucket if kind == "Bucket" else service)(name, guards)
    spec = {
        "AccessEntry": {"clusterName": "demo", "principalARN": ROLE + name}
        | rng.choice([{}, {}, {"accessPolicies": [ADMIN]}]),
        "Nodegroup": {
            "clusterName": "demo",
            "name": name,
            "nodeRole": ROLE + "nodes",
            "subnets": ["subnet-1"],
            "scalingConfig": {"minSize": 1, "desiredSize": 2, "maxSize": 3},
        },
        "DBInstance": {
            "dbInstanceIdentifier": name,
            "dbInstanceClass": "db.t4g.medium",
            "engine": "postgres",
            "engineVersion": "16.9",
            "allocatedStorage": 50,
            "masterUsername": "app",
            "manageMasterUserPassword": True,
        },
    }[kind]
    return manifest(kind, name, spec, guards)


def placed(rng, manifests, places):
    """Those without a namespace get the operator's or, where their kind is allowed there, the tenant's."""
    for one in manifests:
        allowed = places[:1] if one["kind"] in ("AccessEntry", "Nodegroup") else places
        one["metadata"].setdefault("namespace", rng.choice(allowed))
    return manifests


def edited(rng, base, names, home):
    """Each name is `x` and three digits, by which a call, a record or a Hold is traced to its resource."""
    removal, result = rng.choice([0.1, 0.3, 0.8]), []
    for one in copy.deepcopy(base):
        kind, metadata, luck = one["kind"], one["metadata"], rng.random()
        if rng.random() < removal:
            continue
        if luck < 0.08:
            metadata["name"] += "-renamed"
            metadata["namespace"] = home if luck < 0.04 else metadata["namespace"]
        elif luck < 0.2:
            kept = {key: value for key, value in metadata["annotations"].items() if "trueup" not in key}
            metadata["annotations"] = kept | rng.choice(GUARDS)
        elif luck < 0.6 and kind == "Service":
            host = rng.choice([None, next(names)])
            one = service(metadata["name"], (), metadata["namespace"], host=host, target="192.0.2.99")
        elif luck < 0.5:
            one["spec"] |= rng.choice(EDITS[kind])
        result.append(one)
    result += [new_object(rng, kind, next(names)) for kind in ("Bucket", "Service") if rng.random() < 0.3]
    if (
        staying := [one for one in result if one["kind"] == "Service" and one in base]
    ) and rng.random() < 0.3:
        result.append(service(next(names), host=traced(host_of(staying[0])), target="192.0.2.77"))
    return result + [bucket(next(names), ADOPT)] * (rng.random() < 0.1)


def host_of(one):
    return next((value for key, value in one["metadata"]["annotations"].items() if "hostname" in key), None)


def traced(text):
    return re.search(r"x\d{3}", text)[0]


@dataclass
class Effects:
    writes: set = field(default_factory=set)
    holds: set = field(default_factory=set)
    refusals: set = field(default_factory=set)
    deferred: set = field(default_factory=set)


def foretold(plan):
    effects = Effects()
    for entry in (each for each in plan.entries if each.resource != "its DNS records"):
        name = traced(entry.resource)
        assert entry.outcome != "error", entry
        if entry.recovery_window:
            effects.deferred.add(name)
        elif entry.outcome == "proceeds" or entry.going_ahead:
            fields = {change.field.partition(".")[0] for change in entry.going_ahead or entry.changes}
            if entry.action in ("create", "delete") or (entry.kind, entry.action) == ("Service", "update"):
                effects.writes.add((name, entry.action))
            elif entry.action == "update":
                effects.writes |= {(name, field.replace("tagging", "tags")) for field in fields}
        if entry.outcome != "proceeds" and not entry.recovery_window:
            # A kind's own Hold comes before the brake's, and both come before AWS's refusal.
            is_held = entry.outcome == "needs-approval" or entry.reasons[-1] == "MassDeletion"
            reason = next(r for r in entry.reasons if not is_held or r != "DeletionProtected")
            (effects.holds if is_held else effects.refusals).add((name, reason))
    return effects


def records(aws):
    listed = aws.service("route53").records(None)
    return {
        (each["Name"], each["Type"]): str(each) for each in listed if each["Name"].startswith(("x", "a-x"))
    }


async def objects(cluster, places):
    listings = (cluster.list(RESOURCES[kind], place) for kind in MANAGED for place in places)
    return [each for listing in await asyncio.gather(*listings) for each in listing]


async def happened(cluster, places, aws, first_call, records_before, refused):
    effects, now = Effects(), records(aws)
    for call in (each for each in operator_writes(aws)[first_call:] if each.service != "route53"):
        name = traced(json.dumps(call.params, default=str))
        if call.operation.startswith(("Create", "Delete")):
            effects.writes.add((name, call.operation[:6].lower()))
        elif (name, "create") not in effects.writes:
            fields = [field for key, field in PARAMETERS.items() if key in call.params]
            effects.writes |= {(name, each) for each in fields or [CALLS.get(call.operation, call.operation)]}
    for key in now | records_before:
        if now.get(key) != records_before.get(key):
            action = "create" if key not in records_before else "update" if key in now else "delete"
            effects.writes.add((traced(key[0]), action))
    for spec in (hold["spec"] for hold in await cluster.list(Hold)):
        about = spec["plan"] if spec["reason"] == "MassDeletion" else [spec["objects"][0]["name"]]
        effects.holds |= {(traced(each), spec["reason"]) for each in about}
    for obj in await objects(cluster, places):
        if (
            (stalled := condition(obj, "Stalled"))
            and stalled["status"] == "True"
            and not obj["status"].get("hold")
        ):
            effects.refusals.add((traced(obj["metadata"]["name"]), stalled["reason"]))
    effects.refusals |= {(traced(path.rpartition("/")[2]), "DeletionProtected") for path in refused}
    for place in places:
        conflicts = await cluster.events("NameConflict", namespace=place)
        effects.refusals |= {(traced(each["message"]), "NameConflict") for each in conflicts}
    effects.deferred = {traced(each["spec"]["resource"]) for each in await cluster.list(PendingDeletion)}
    return effects


async def settled(cluster, places, *, delayed=False):
    """Every object has had its say on its present generation."""

    def is_done(obj):
        ready, stalled = condition(obj), condition(obj, "Stalled")
        if not ready:
            return False
        is_waiting = delayed and ready["reason"] == "DeletionDelayed"
        return is_waiting or ready["status"] == "True" or (stalled and stalled["status"] == "True")

    async def all_done():
        return all(map(is_done, await objects(cluster, places)))

    await eventually(all_done, 60)


async def published(aws, manifests):
    hosts = list(filter(None, map(host_of, manifests)))
    await eventually(lambda: all((f"{host}.", "A") in records(aws) for host in hosts))


@pytest.mark.parametrize("seed", SEEDS)
async def test_a_plan_names_what_the_operator_then_does(cluster, aws, tmp_path, seed):
    rng, names = random.Random(seed), (f"x{number:03}" for number in range(1000))
    aws.read_lag = 0
    settings = {
        "brake_stateful": rng.choice([1, 3]),
        "brake_count": rng.choice([1, 2, 10]),
        "settle_time": 0.1,
    }
    places = (cluster.namespace, await cluster.new_namespace("tenant"))
    settings["namespaces"], placing = places, random.Random(f"places {seed}")
    sizes = {"Bucket": 4, "AccessEntry": 3, "Service": 4, "Nodegroup": 1, "DBInstance": 1}
    manifests = [new_object(rng, kind, next(names)) for kind, size in sizes.items() for _ in range(size)]
    deferred = set()
    for _ in range(ROUNDS):
        # The long delay stands for one that outlasts the applying of the change, however busy the machine.
        async with aws_operator(cluster, *CONTROLLERS, **DNS, **settings, deletion_delay=3600.0):
            await sync(cluster, base := placed(placing, manifests, places))
            await settled(cluster, places)
            await published(aws, base)
            manifests = placed(placing, edited(rng, base, names, cluster.namespace), places)
            before = len(operator_writes(aws)), records(aws)
            expected = foretold(
                await preview(cluster, tmp_path, manifests, base, controllers=CONTROLLERS, **settings)
            )
            expected.deferred = deferred = deferred | expected.deferred
            assert len(operator_writes(aws)) == before[0]
            refused = await sync(cluster, manifests, base)
            await settled(cluster, places, delayed=True)
            await published(aws, manifests)
        # Objects are not Ready for a moment after a start, which the rule about the last admin would notice.
        quick = {"resync": 0.5, "deletion_delay": 0.2, "clock": (delays := StoppedDelays()).clock}
        async with aws_operator(cluster, *CONTROLLERS, **DNS, **settings, **quick):
            await relistings(aws, 1)
            await settled(cluster, places, delayed=True)
            delays.end()
            await settled(cluster, places)

            async def agrees(expected=expected, before=before, refused=refused):
                return await happened(cluster, places, aws, *before, refused) == expected

            with contextlib.suppress(AssertionError):
                await eventually(agrees, 20)
            await relistings(aws, 1)  # for anything more that it may do
            assert await happened(cluster, places, aws, *before, refused) == expected
        if expected.holds or expected.refusals:
            break
