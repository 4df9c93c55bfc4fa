"""The faults. Each takes the stage and a source of chance, and says whether it struck."""

import asyncio
import itertools
import math
import signal
import time

from chaos.fleet import AWS_TIMEOUT, SETTLE_TIME, complaints
from chaos.kinds import Managed, Vpcs
from chaos.ledger import Rule, Violation
from chaos.users import TENANTS
from support.cluster import condition

from trueup.kube.errors import KubeError
from trueup.sandbox.aws.errors import AwsError, common_codes

_SERVICES = ("eks", "s3", "rds", "route53", "cloudcontrol")
_THROTTLED = {"eks": "TooManyRequestsException", "s3": "SlowDown", "cloudcontrol": "ThrottlingException"}
_TIME_TO_SHOW = 40
_marks = (f"fault-{number:05}" for number in itertools.count())


def _throttle(service):
    return _THROTTLED.get(service, "Throttling")


def _internal(service):
    return common_codes(service).internal


def _denial(service):
    return "AccessDeniedException" if service in ("eks", "cloudcontrol") else "AccessDenied"


def _fail(code_for, message="injected"):
    async def act(call):
        raise AwsError(code_for(call.service), message)

    return act


def _is_write(call):
    return call.is_write


def _some_call(stage, random):
    """Most calls are idle reads, so the choice leans to writes and to resources that are being changed."""
    if (roll := random.random()) < 0.4:
        return _is_write
    if roll < 0.8:
        return lambda call: any(time.monotonic() < x.since + 3 for x in stage.ledger.named_in(call))
    service = random.choice(_SERVICES)
    return lambda call: call.service == service


# One call fails.


async def throttled_call(stage, random):
    return await stage.traps.spring_once(_some_call(stage, random), _fail(_throttle))


async def server_error(stage, random):
    return await stage.traps.spring_once(_some_call(stage, random), _fail(_internal))


async def denied_call(stage, random):
    return await stage.traps.spring_once(_some_call(stage, random), _fail(_denial))


async def lost_reply(stage, random):
    async def say_nothing(call):
        await asyncio.sleep(AWS_TIMEOUT + 0.1)

    act = say_nothing if random.random() < 0.25 else _fail(_internal)
    return await stage.traps.spring_once(_is_write, act, after=True)


async def late_failure(stage, random):
    """Cloud Control accepts a request and reports later that it failed, at times with the work done."""
    code = random.choice(("AccessDenied", "Throttling", "NotStabilized", "ServiceInternalError"))
    applied, hides = (
        code not in ("AccessDenied", "Throttling") and random.random() < 0.7,
        random.random() < 0.5,
    )

    async def act(call):
        name, verb = call.params["TypeName"], call.operation.removesuffix("Resource").lower()
        # Without tags, what a create left rightly counts as another's, unless AWS says that it made it.
        has_tags = name == stage.users.kinds[Vpcs].type_name
        is_done = applied and (has_tags or verb != "create" or code == "NotStabilized")
        cloud = stage.aws.service("cloudcontrol")
        cloud.fail_next(name, verb, code, applied=is_done, identified=not (hides and has_tags))

    return await stage.traps.spring_once(lambda call: call.is_write and call.service == "cloudcontrol", act)


# Reads and watches fall behind.


async def lagging_reads(stage, random):
    usual, writes = stage.aws.read_lag, len(stage.aws.writes())
    stage.aws.read_lag = SETTLE_TIME * random.uniform(0.3, 0.6)
    await asyncio.sleep(2.5)
    stage.aws.read_lag = usual
    return len(stage.aws.writes()) > writes


def _disturb_watches(stage, random, how):
    plural = random.choice([kind.resource.api.plural for kind in stage.users.kinds.values()] + ["holds", "*"])
    struck = sum(replica.proxy.open_watches(f"*/{plural}") for replica in stage.fleet.replicas)
    for replica in stage.fleet.replicas:
        getattr(replica.proxy, how)(f"*/{plural}")
    return bool(struck)


async def stalled_watch(stage, random):
    return _disturb_watches(stage, random, "stall_watches")


async def cut_watch(stage, random):
    return _disturb_watches(stage, random, "cut_watches")


async def expired_watch(stage, random):
    return _disturb_watches(stage, random, "expire_watches")


# The leader changes.


async def _kill_at_a_write(stage, *, after):
    killed = []

    async def kill(call):
        killed.extend(replica for replica in stage.fleet.replicas if replica.made(call))
        killed[0].signal(signal.SIGKILL)
        raise AwsError("RequestTimeout", "nobody is left to read this")

    async with stage.fleet.turn:
        await stage.fleet.leader()
        if await stage.traps.spring_once(_is_write, kill, after=after, patience=20):
            await killed[0].restart()
    return bool(killed)


async def kill_before_a_write(stage, random):
    return await _kill_at_a_write(stage, after=False)


async def kill_after_a_write(stage, random):
    return await _kill_at_a_write(stage, after=True)


async def leader_terminated(stage, random):
    async with stage.fleet.turn:
        (leader := await stage.fleet.leader()).signal(signal.SIGTERM)
        await leader.restart()
    return True


async def leader_frozen(stage, random):
    async with stage.fleet.turn:
        (leader := await stage.fleet.leader()).signal(signal.SIGSTOP)
        await stage.fleet.leader(other_than=leader)
        leader.signal(signal.SIGCONT)
    return True


async def leader_cut_off(stage, random):
    """It loses only its Lease, so nothing but its own deadline keeps it from writing."""
    async with stage.fleet.turn:
        (former := await stage.fleet.leader()).proxy.fail(503, path="*/leases/*", times=math.inf)
        await stage.fleet.leader(other_than=former)
        with stage.traps.forbid(former.made, Rule.LEADER, f"by {former.name}, which had no Lease"):
            await asyncio.sleep(2)
        former.proxy.clear_faults()
    return True


async def shard_count_changed(stage, random):
    """One replica restarts with another --shards, and keeps it until it is next restarted."""
    async with stage.fleet.turn:
        (holder := await stage.fleet.leader()).signal(signal.SIGTERM)
        await holder.restart(f"--shards={random.choice((1, 2, 3))}")
    return True


# A fault lasts, and has to show.


async def _in_health(stage, *words):
    lines = [line for report in await stage.fleet.health() for line in complaints(report)]
    return any(all(word in line for word in words) for line in lines)


async def _in_conditions(stage, service, mark):
    for kind in stage.users.kinds.values():
        if isinstance(kind, Managed) and kind.service == service:
            objects = await stage.objects(kind)
            if any(mark in condition(obj).get("message", "") for obj in objects.values()):
                return True
    return False


async def _until_shown(what, is_shown, still_bites=lambda: True):
    """False if the fault met nothing more to fail before it could show."""
    began = time.monotonic()
    while not await is_shown():
        if not still_bites():
            return False
        if time.monotonic() > began + _TIME_TO_SHOW:
            raise Violation(Rule.VISIBLE, f"{what} lasted {_TIME_TO_SHOW}s and did not show")
        await asyncio.sleep(0.4)
    await asyncio.sleep(1)
    return True


async def _fail_until_shown(stage, service, code_for, matches=lambda call: True):
    mark = next(_marks)

    async def is_shown():
        return await _in_health(stage, mark) or await _in_conditions(stage, service, mark)

    with stage.traps.set(
        lambda call: call.service == service and matches(call), _fail(code_for, mark)
    ) as trap:
        what = f"{code_for(service)} from {service}"
        return await _until_shown(what, is_shown, lambda: time.monotonic() < trap.last_hit + 8)


async def service_denied(stage, random):
    return await _fail_until_shown(stage, random.choice(_SERVICES), _denial)


async def writes_denied(stage, random):
    return await _fail_until_shown(stage, random.choice(_SERVICES), _denial, _is_write)


async def service_down(stage, random):
    return await _fail_until_shown(stage, random.choice(_SERVICES), _internal)


async def service_throttled(stage, random):
    return await _fail_until_shown(stage, random.choice(_SERVICES), _throttle)


async def credentials_expired(stage, random):
    """The sessions end early, and for a while no new one is granted."""
    stage.aws.iam.expire_sessions()
    return await _fail_until_shown(stage, "sts", _denial, lambda call: call.operation == "AssumeRole")


async def rights_revoked(stage, random, meanwhile=None):
    tenant = random.choice(TENANTS)
    async with stage.without_rights_in(tenant):
        shown = ("namespace", tenant, "suspended")
        await _until_shown(f"The loss of {tenant}", lambda: _in_health(stage, *shown))
        if meanwhile:
            await meanwhile()
    return True


async def rollout_with_rights_revoked(stage, random):
    """The new processes have never seen that namespace's objects."""

    async def roll_out():
        async with stage.fleet.turn:
            for replica in stage.fleet.replicas:
                replica.signal(signal.SIGTERM)
                await replica.restart()
            await stage.fleet.leader()
            await asyncio.sleep(4)

    return await rights_revoked(stage, random, roll_out)


async def api_server_restarted(stage, random):
    async with stage.users.turn:
        stage.plane.stop_apiserver()
        await _until_shown("The API server's outage", lambda: _in_health(stage, "watch", "waiting"))
        await asyncio.to_thread(stage.plane.start_apiserver)
        for kind in stage.users.kinds.values():
            await _until_served(stage, kind)
    return True


async def _until_served(stage, kind):
    async with asyncio.timeout(60):
        while True:
            try:
                return await stage.objects(kind)
            except KubeError:
                await asyncio.sleep(0.2)


# Lanes run side by side. A round lasts until each slow lane has played its faults once, in a seeded order.
QUICK_LANES = {
    (throttled_call, server_error, denied_call, late_failure): 0.5,
    (lost_reply,): 1.0,
    (lagging_reads,): 1.0,
    (stalled_watch, stalled_watch, cut_watch, expired_watch): 2.0,
}
"""With the mean pause between two faults, in seconds."""
LASTING = (
    service_denied,
    writes_denied,
    service_down,
    service_throttled,
    credentials_expired,
    rights_revoked,
    api_server_restarted,
)
TO_PROCESSES = (kill_before_a_write, kill_after_a_write) * 2 + (
    leader_terminated,
    leader_frozen,
    leader_cut_off,
)
