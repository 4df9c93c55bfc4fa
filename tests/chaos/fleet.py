"""Replicas of `trueup run`. Each reaches Kubernetes through its own proxy, and AWS as its own session."""

import asyncio
import contextlib
import itertools
import json
import os
import signal
import sys
from pathlib import Path

import aiohttp
from chaos.kinds import AWS_TYPES
from chaos.ledger import DELETION_DELAY, Rule, Violation
from chaos.users import TENANTS

from trueup.sandbox.processes import free_port

HOME, SECOND_HOME = "operator", "second-operator"
CONTROLLERS = ("dns", "accessentry", "addon", "nodegroup", "bucket", "dbinstance")
SOURCES = ("service", "ingress", "crd", "gateway-httproute")
AWS_TIMEOUT, RESYNC, SETTLE_TIME = 2.0, 3.0, 2.0
_SECONDS = {
    "aws-timeout": AWS_TIMEOUT,
    "resync": RESYNC,
    "settle-time": SETTLE_TIME,
    "deletion-delay": DELETION_DELAY,
    "poll-interval": 0.5,
    "brake-window": 5,
    "lease-duration": 3,
    "watch-timeout": 4,
    "check-interval": 3,
    "retry-first": 0.2,
    "retry-longest": 1,
    "stalled-retry-first": 0.3,
    "stalled-retry-longest": 2,
    "watch-retry-longest": 2,
    "role-retry-first": 0.3,
    "role-retry-longest": 2,
    "dns-batch-window": 0.05,
}
_FLAGS = [
    *(f"--{name}={round(seconds * 1000)}ms" for name, seconds in _SECONDS.items()),
    *(f"--{flag}={tenant}" for flag in ("namespace", "trusted-namespace") for tenant in TENANTS),
    *(f"--source={source}" for source in SOURCES),
    *(f"--aws-type={name}" for name in AWS_TYPES),
    f"--controllers={','.join(CONTROLLERS)}",
    f"--operator-namespace={HOME}",
    "--owner-id=chaos",
    "--cluster-name=demo",
    "--domain-filter=example.com",
    "--aws-calls-per-second=200",
]
_PROFILE = """\
[default]
role_arn = arn:aws:iam::111122223333:role/trueup
role_session_name = {name}
source_profile = base
[profile base]
aws_access_key_id = sandbox
aws_secret_access_key = sandbox
"""


class Replica:
    def __init__(self, name, proxy, token, aws, sessions, group, directory, source, flags):
        self.name, self.proxy = name, proxy
        self._sessions, self._group, self._directory, self._flags = sessions, group, directory, flags
        self._child, self._starts = None, 0
        profile = directory / f"{name}.aws-config"
        profile.write_text(_PROFILE.format(name=name))
        self._env = {name: value for name, value in aws.env.items() if "ACCESS_KEY" not in name} | {
            "AWS_CONFIG_FILE": str(profile),
            "KUBECONFIG": proxy.kubeconfig_for(name, {"token": token}),
            "HOME": str(directory),
            "PATH": os.environ["PATH"],
            "PYTHONPATH": str(source),
        }
        # The test suite shortens both lists of authorities, which every start would parse.
        self._env |= {key: os.environ[key] for key in ("AWS_CA_BUNDLE", "SSL_CERT_FILE") if key in os.environ}

    def start(self, *other_flags):
        self._starts += 1
        self._address = f"127.0.0.1:{free_port()}"
        flags = [*_FLAGS, *self._flags, *other_flags, f"--http-address={self._address}"]
        command = [sys.executable, "-m", "trueup", "run", *flags]
        self._child = self._group.start(
            command, self._directory / f"{self.name}.{self._starts}.log", self._env
        )
        self._is_doomed = False

    def signal(self, number):
        self._is_doomed |= number in (signal.SIGKILL, signal.SIGTERM)
        self._child.process.send_signal(number)

    async def ended(self):
        """After a signal that ends it."""
        await asyncio.to_thread(self._child.process.wait, 60)
        self.check_log()

    async def restart(self, *other_flags):
        await self.ended()
        self.start(*other_flags)

    def made(self, call):
        return self._sessions.is_from(self.name, call)

    async def health(self):
        """Empty while it does not answer."""
        if not self._is_doomed and (status := self._child.process.poll()) is not None:
            raise Violation(Rule.ALIVE, f"It ended with {status}; see {self._child.log}")
        with contextlib.suppress(aiohttp.ClientError, TimeoutError):
            async with asyncio.timeout(1), aiohttp.request("GET", f"http://{self._address}/health") as reply:
                return json.loads(await reply.read())
        return {}

    def check_log(self):
        with self._child.log.open(errors="replace") as lines:
            for line in lines:
                if "Traceback" in line or "crashed" in line:
                    raise Violation(Rule.ALIVE, f"{self._child.log}: {line}")

    @property
    def leases_lost(self):
        return self._child.log.read_text(errors="replace").count("no longer the leader")

    @property
    def resident_mib(self):
        status = Path(f"/proc/{self._child.process.pid}/status").read_text()
        return int(status.partition("VmRSS:")[2].split()[0]) / 1024


class Fleet:
    def __init__(self, replicas):
        self.replicas, self._turns = replicas, itertools.count()
        self.turn = asyncio.Lock()  # One fault at a time has the processes.

    async def health(self):
        return await asyncio.gather(*(replica.health() for replica in self.replicas))

    async def stop(self):
        for replica in self.replicas:
            replica.signal(signal.SIGTERM)
        for replica in self.replicas:
            await replica.ended()

    async def start(self, *other_flags):
        """For a scene. It has no use for a standby, or for a Lease that a busy machine loses."""
        del self.replicas[1:]
        self.replicas[0].start("--lease-duration=30s", *other_flags)
        await self.leader()

    async def leader(self, other_than=None):
        """Waits until the replicas answer and lead for every shard. `other_than` is not asked.

        Of several that hold shards, each is given in turn.
        """
        asked = [replica for replica in self.replicas if replica is not other_than]
        deadline = asyncio.get_running_loop().time() + 120
        while asyncio.get_running_loop().time() < deadline:
            reports = {replica: await replica.health() for replica in asked}
            leaders = [replica for replica, report in reports.items() if report.get("leader")]
            shards = [reports[each].get("shards", {"count": 1, "held": [0]}) for each in leaders]
            held = [number for each in shards for number in each["held"]]
            if leaders and all(reports.values()) and len(set(held)) == shards[0]["count"]:
                return leaders[next(self._turns) % len(leaders)]
            await asyncio.sleep(0.2)
        raise Violation(Rule.CONVERGES, "No replica leads")


def complaints(report):
    """Each scope of a health report that is not healthy, as a line."""
    if report.get("state", "healthy") != "healthy":
        yield f"{report['scope']} {report['name']} {report['state']}: {report.get('cause', '')}"
    for child in report.get("children", ()):
        yield from complaints(child)
