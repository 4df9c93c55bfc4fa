"""What every scenario needs: a fresh control plane, measured processes, and objects in bulk."""

import asyncio
import contextlib
import os
import sys
import tempfile
import time
from pathlib import Path

import aiohttp
import msgspec
from prometheus_client.parser import text_string_to_metric_families

from trueup.kube.client.connection import load_connection
from trueup.kube.client.transport import Transport
from trueup.sandbox.control_plane import ControlPlane
from trueup.sandbox.processes import ProcessGroup, free_port

ROOT = Path(__file__).parents[1]
TRUEUP = [sys.executable, "-m", "trueup"]
_PATIENCE = 1800


class Process:
    """An operator, measured through /proc."""

    def __init__(self, child, address):
        self.child, self.address, self.started = child, address, time.monotonic()

    @property
    def cpu_seconds(self):
        fields = Path(f"/proc/{self.child.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    @property
    def peak_mib(self):
        status = Path(f"/proc/{self.child.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024

    async def cpu_percent(self, seconds):
        before = self.cpu_seconds
        await asyncio.sleep(seconds)
        return (self.cpu_seconds - before) / seconds * 100

    async def quiet(self):
        while await self.cpu_percent(1) >= 5:
            self.child.check()

    async def ready(self):
        """The seconds from its start until /readyz answers 200."""

        async def answers():
            with contextlib.suppress(aiohttp.ClientError):
                async with aiohttp.request("GET", f"http://{self.address}/readyz") as reply:
                    return reply.status == 200

        await self.until(answers)
        return time.monotonic() - self.started

    async def metrics(self, *names):
        """The sum of each. They are 0 while it does not answer."""
        text = ""
        with contextlib.suppress(aiohttp.ClientError):
            async with aiohttp.request("GET", f"http://{self.address}/metrics") as reply:
                text = await reply.text()
        samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
        return [sum(each.value for each in samples if each.name == name) for name in names]

    async def until(self, probe, every=0.02):
        async with asyncio.timeout(_PATIENCE):
            while not (await result if asyncio.iscoroutine(result := probe()) else result):
                self.child.check()
                await asyncio.sleep(every)

    async def stop(self):
        self.child.process.terminate()
        await asyncio.to_thread(self.child.process.wait)


class Rig:
    def __init__(self, plane, transport, group, directory):
        self.plane, self.transport, self._group, self.directory = plane, transport, group, directory

    def start(self, command, kubeconfig=None, **env):
        """`command` takes the address on which the process should serve its probes."""
        address = f"127.0.0.1:{free_port()}"
        env |= {"KUBECONFIG": str(kubeconfig or self.plane.kubeconfig), "HOME": str(self.directory)}
        env |= {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
        return Process(self._group.start(command(address), self.directory / f"{address}.log", env), address)

    async def send(self, method, path, body):
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        return await self.transport.request(
            method, path, body=msgspec.json.encode(body), content_type=content_type
        )

    async def create_all(self, paths_and_bodies):
        pending = iter(paths_and_bodies)

        async def work():
            for path, body in pending:
                await self.send("POST", path, body)

        await asyncio.gather(*(work() for _ in range(16)))

    async def writes_to(self, plural):
        """As the API server counts them."""
        text = (await self.transport.request("GET", "/metrics")).decode()
        return sum(
            float(line.rpartition(" ")[2])
            for line in text.splitlines()
            if line.startswith("apiserver_request_total{")
            and f'resource="{plural}"' in line
            and any(f'verb="{verb}"' in line for verb in ("PATCH", "PUT", "APPLY"))
        )


@contextlib.asynccontextmanager
async def fresh_rig(manifests):
    with (
        tempfile.TemporaryDirectory(prefix="trueup-bench-") as directory,
        ControlPlane(Path(directory), controller_manager=False) as plane,
        ProcessGroup() as group,
    ):
        plane.apply(*manifests)
        async with Transport(load_connection(str(plane.kubeconfig))) as transport:
            yield Rig(plane, transport, group, Path(directory))


def percentile(values, share):
    return sorted(values)[min(len(values) - 1, int(len(values) * share))]
