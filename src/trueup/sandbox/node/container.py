"""A pod's CoreDNS process, with its files, its own loopback address and its probes, and its host."""

import asyncio
import json
import random
import re
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import aiohttp
import yaml
from yarl import URL

from trueup import TrueupError
from trueup.coredns.cluster.workload import Pod, PodSpec
from trueup.coredns.rehearsal.rewrite import NotLocal, PortMap, rewrite
from trueup.sandbox.node import addon
from trueup.sandbox.processes import Child, ProcessGroup

_MESSAGE_CHARACTERS = 2048
# Only well-formed lines are sped up, so a mistake in one still shows. 2s is CoreDNS's shortest interval.
_SHORTER_WAITS = (
    (re.compile(r"^([ \t]*reload)(?:[ \t]+[1-9]\d+s){0,2}(?=[ \t]*(?:#.*)?\r?$)", re.M), r"\1 2s 1s"),
    (re.compile(r"^([ \t]*lameduck)[ \t]+\d+s(?=\s)", re.M), r"\1 100ms"),
)


@dataclass(frozen=True)
class Timing:
    """Seconds. A real node takes tens of seconds, or minutes, for each."""

    busy_check: float = 0.1
    idle_check: float = 0.5
    api_retry: float = 0.5
    first_restart: float = 0.5
    longest_restart: float = 4.0
    scaled_down: float = 0.5
    unready_grace: float = 10.0
    eviction: float = 5.0
    drain: float = 10.0
    start: float = 60.0


@dataclass(frozen=True)
class Host:
    directory: Path
    coredns: Path
    admin_kubeconfig: Path
    upstream: str
    processes: ProcessGroup
    timing: Timing


@dataclass(frozen=True)
class Exit:
    code: int
    message: str
    started_at: float
    finished_at: float


def loopback_address() -> str:
    # SystemRandom, because test workers that seed `random` alike would all choose the same addresses.
    return "127." + ".".join(str(random.SystemRandom().randint(1, 254)) for _ in range(3))


class Container:
    def __init__(self, host: Host, pod: Pod) -> None:
        self._host, spec = host, pod.spec
        self.address = loopback_address()
        self.directory = (
            host.directory / f"{pod.metadata.namespace}_{pod.metadata.name}_{pod.metadata.uid[:8]}"
        )
        self.started_at = 0.0
        self._corefile, self._kubeconfig = self.directory / "Corefile", self.directory / "kubeconfig"
        self._placement = PortMap(
            address=self.address,
            dns_port=spec.port("dns", addon.DNS_PORT),
            health_port=spec.probed_port(spec.coredns.liveness_probe, addon.HEALTH_PORT),
            ready_port=spec.probed_port(spec.coredns.readiness_probe, addon.READY_PORT),
            metrics_port=spec.port("metrics", addon.METRICS_PORT),
            upstream=host.upstream,
            kubeconfig=self._kubeconfig,
        )
        self._refusal: str | None = "the pod mounts no ConfigMap with a Corefile"
        self._child: Child | None = None

    def mount(self, corefile: str | None) -> None:
        """A file that may not run here is withheld from the running process, and fails the next start."""
        if corefile is None:
            self._refusal = "the pod's ConfigMap has no key Corefile"
            return
        try:
            text = rewrite(corefile, self._placement)
        except NotLocal as error:
            self._refusal = f"the sandbox does not run this Corefile: {error}"
            return
        for pattern, shorter in _SHORTER_WAITS:
            text = pattern.sub(shorter, text)
        self._write(self._corefile, text)
        self._refusal = None

    def start(self, token: str) -> Exit | None:
        """An Exit, if it could not be started."""
        self.started_at = time.time()
        if self._refusal:
            return Exit(1, self._refusal, self.started_at, self.started_at)
        config = yaml.safe_load(self._host.admin_kubeconfig.read_text())
        config["users"][0]["user"] = {"token": token}
        self._write(self._kubeconfig, json.dumps(config))
        command: list[str | Path] = [self._host.coredns, "-conf", self._corefile]
        try:
            self._child = self._host.processes.start(command, self.directory / "coredns.log")
        except TrueupError as error:
            return Exit(128, str(error), self.started_at, self.started_at)
        return None

    def exit(self) -> Exit | None:
        if self._child is None or (status := self._child.process.poll()) is None:
            return None
        log = self._child.log.read_text(errors="replace")[-_MESSAGE_CHARACTERS:]
        message = log.replace(str(self._corefile), "/etc/coredns/Corefile")
        return Exit(status if status >= 0 else 128 - status, message, self.started_at, time.time())

    def kill(self) -> None:
        if self._child is not None:
            self._child.kill()

    def _write(self, path: Path, text: str) -> None:
        """At once, so that a reload never reads half a file."""
        self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        unfinished = path.with_suffix(".partial")
        unfinished.write_text(text, encoding="utf-8")
        unfinished.replace(path)


class Probe:
    """For one run of the process. A probe that is absent, or not HTTP, always passes."""

    def __init__(self, spec: PodSpec, probe: dict[str, Any] | None, address: str, *, passing: bool) -> None:
        self._probe = probe or {}
        self._origin = URL.build(scheme="http", host=address, port=spec.probed_port(probe, 80))
        self._passing, self._failures = passing, 0
        self._due = asyncio.get_running_loop().time() + self._probe.get("initialDelaySeconds", 0)

    async def passes(self) -> bool:
        if "httpGet" not in self._probe:
            return True
        now = asyncio.get_running_loop().time()
        if now >= self._due:
            self._failures = 0 if await self._succeeds() else self._failures + 1
            tolerated = self._passing and self._failures < self._probe["failureThreshold"]
            self._passing = self._failures == 0 or tolerated
            # A failing one is asked again at once, so that pods are ready sooner than on a real node.
            self._due = now + self._probe["periodSeconds"] if self._passing else now
        return self._passing

    async def _succeeds(self) -> bool:
        url = self._origin.with_path(self._probe["httpGet"].get("path", "/"))
        timeout = aiohttp.ClientTimeout(self._probe["timeoutSeconds"])
        try:
            async with aiohttp.request("GET", url, timeout=timeout, allow_redirects=False) as reply:
                return reply.status < 400
        except (aiohttp.ClientError, OSError):
            return False
