"""The runtime's scenarios, on the Widget operator."""

import asyncio
import contextlib
import itertools
import json
import time

import msgspec
import trustme

from bench.rig import ROOT, TRUEUP, fresh_rig, percentile
from trueup.kube.client.client import Client
from trueup.kube.errors import Forbidden, Invalid
from trueup.kube.model.objects import Api
from trueup.runtime.loading import load_operator
from trueup.runtime.settings import Settings
from trueup.sandbox.processes import free_port

_API = "/apis/example.com/v1"
_WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
_FILE = ROOT / "examples" / "widget.py"
_IDLE = ROOT / "bench" / "peers" / "trueup_idle.py"
_OPERATOR = load_operator(str(_FILE))
_WIDGETS = Api(kind="Widget", group="example.com", version="v1", plural="widgets")
_PEERS = ROOT / ".venv" / "bench"


def _trueup(*flags, file=_FILE):
    return lambda address: [*TRUEUP, "run", file, f"--http-address={address}", *flags]


def _kopf(file):
    command = [_PEERS / "kopf" / "bin" / "kopf", "run", "--standalone", "--all-namespaces", "--quiet"]
    return lambda _: [*command, ROOT / "bench" / "peers" / file]


COMMANDS = {
    "trueup": _trueup(),
    "controller-runtime": lambda address: [_PEERS / "go-widget", address],
    "kopf, on.event": _kopf("kopf_events.py"),
    "kopf, on.create": _kopf("kopf_changes.py"),
}


class _Metadata(msgspec.Struct):
    name: str  # An ERROR event has none, and so ends the run.
    version: str = msgspec.field(name="resourceVersion")


class _Status(msgspec.Struct):
    seen: int | None = None


class _Widget(msgspec.Struct):
    metadata: _Metadata
    status: _Status = msgspec.field(default_factory=_Status)


class _Event(msgspec.Struct):
    object: _Widget


class Observer:
    """One watch, which notes when each status shows the size that was asked for."""

    def __init__(self, rig):
        self._rig, self._sizes = rig, itertools.count(2)
        self._waiting, self._latencies = {}, []

    @contextlib.asynccontextmanager
    async def watching(self):
        listing = await self._rig.transport.request("GET", f"{_API}/widgets", params={"limit": 1})
        async with asyncio.TaskGroup() as group:
            task = group.create_task(self._watch(msgspec.json.decode(listing)["metadata"]["resourceVersion"]))
            yield self
            task.cancel()

    async def cold(self, process, count):
        self._waiting = dict.fromkeys(((f"w{number}", 1) for number in range(count)), process.started)
        await process.until(lambda: not self._waiting)

    async def edit(self, process, targets, per_second):
        """The milliseconds from sending each edit to seeing its status."""
        self._latencies, began, requests = [], time.monotonic(), []
        for number, (namespace, name) in enumerate(targets):
            await asyncio.sleep(began + number / per_second - time.monotonic())
            size = next(self._sizes)
            self._waiting[name, size] = time.monotonic()
            path = f"{_API}/namespaces/{namespace}/widgets/{name}"
            requests.append(asyncio.create_task(self._rig.send("PATCH", path, {"spec": {"size": size}})))
        await asyncio.gather(*requests)
        await process.until(lambda: not self._waiting)
        return self._latencies

    async def _watch(self, version):
        decode, stream = msgspec.json.Decoder(_Event).decode, self._rig.transport.stream
        while True:  # The server ends a watch that falls behind.
            params = {"watch": "true", "resourceVersion": version}
            async with stream(f"{_API}/widgets", params=params, idle_timeout=1800) as lines:
                async for line in lines:
                    widget = decode(line).object
                    version = widget.metadata.version
                    if since := self._waiting.pop((widget.metadata.name, widget.status.seen), None):
                        self._latencies.append((time.monotonic() - since) * 1000)


async def _seed(rig, namespaces):
    spec = {"size": 1, "note": "n" * 400}
    await rig.create_all(
        (
            f"{_API}/namespaces/{namespace}/widgets",
            {
                "apiVersion": "example.com/v1",
                "kind": "Widget",
                "metadata": {"name": f"w{number}"},
                "spec": spec,
            },
        )
        for number, namespace in enumerate(namespaces)
    )


def _some(count, start=0):
    return [("default", f"w{number}") for number in range(start, start + count)]


async def _converge(rig, observer, peer, count):
    process = rig.start(COMMANDS[peer])
    await observer.cold(process, count)
    wall = time.monotonic() - process.started
    # Work that trails the last status, such as a backlog of watch events, belongs to this phase.
    await process.quiet()
    result = {"wall": wall, "cpu": process.cpu_seconds, "mib": process.peak_mib}
    return process, result | {"writes": await rig.writes_to("widgets")}


async def compare(peer, count=10_000):
    """From cold, then edits at 50 a second, then a restart. For trueup, also edits during a resync."""
    async with fresh_rig(_OPERATOR.manifests()) as rig:
        await _seed(rig, ["default"] * count)
        async with Observer(rig).watching() as observer:
            process, result = await _converge(rig, observer, peer, count)
            result["p99"] = percentile(await observer.edit(process, _some(400), 50), 0.99)
            if peer.startswith("kopf"):  # It has no readiness probe.
                return result
            if peer == "trueup":
                result["idle_edit"] = percentile(await observer.edit(process, _some(20, 400), 10), 0.5)
            await process.stop()
            before, process = await rig.writes_to("widgets"), rig.start(COMMANDS[peer])
            result["restart"] = await process.ready()
            await observer.edit(process, _some(1, count - 4), 1)
            result["restart_edit"], before = time.monotonic() - process.started, before + 2
            if peer == "trueup":
                # A new leader queues every object, which is the only time that all are resynced at once.
                result["resync_edit"] = max(await observer.edit(process, _some(3, count - 3), 20))
                before += 6
            await asyncio.sleep(2)
            result["restart_writes"] = await rig.writes_to("widgets") - before
            return result | (await _listing_seconds(rig) if peer == "trueup" else {})


async def _listing_seconds(rig):
    """The consistent list, which a quiet kind's restart waits for before a resync, and the cached one."""
    began = time.monotonic()
    async for _ in Client(rig.transport).pages(_WIDGETS):
        pass
    between = time.monotonic()
    await rig.transport.request("GET", f"{_API}/widgets", params={"resourceVersion": 0})
    return {"consistent_list": between - began, "cached_list": time.monotonic() - between}


async def scale(count=100_000):
    async with fresh_rig(_OPERATOR.manifests()) as rig:
        empty = rig.start(COMMANDS["trueup"])
        await empty.ready()
        base = empty.peak_mib
        await empty.stop()
        await _seed(rig, ["default"] * count)
        async with Observer(rig).watching() as observer:
            result = (await _converge(rig, observer, "trueup", count))[1]
        return result | {"count": count, "kib_each": (result["mib"] - base) * 1024 / count}


async def shards(count=100_000, replicas=4):
    """The operator changes nothing, so that the run need not wait for 100,000 writes."""
    names = [f"n{number}" for number in range(200)]
    async with fresh_rig(_OPERATOR.manifests()) as rig:
        await rig.create_all(("/api/v1/namespaces", {"metadata": {"name": name}}) for name in names)

        async def largest(how_many, total):
            started = [rig.start(_trueup(f"--shards={how_many}", file=_IDLE)) for _ in range(how_many)]

            async def has_all():
                held = [await each.metrics("trueup_objects", "trueup_shards_held") for each in started]
                return sum(objects for objects, _ in held) == total and all(n == 1 for _, n in held)

            await started[0].until(has_all, every=1)
            await asyncio.gather(*(each.quiet() for each in started))
            peak = max(each.peak_mib for each in started)
            await asyncio.gather(*(each.stop() for each in started))
            return peak

        base = await largest(1, 0)
        await _seed(rig, [names[number % len(names)] for number in range(count)])
        return {"divided": await largest(replicas, count) - base, "whole": await largest(1, count) - base}


async def webhook(requests=3000, rounds=5):
    """Both serve at once, each for a namespace of its own, and the requests take turns."""
    async with fresh_rig(_OPERATOR.manifests()) as rig:
        authority, ports = trustme.CA(), {"trueup": free_port(), "controller-runtime": free_port()}
        leaf = authority.issue_cert("127.0.0.1")
        files = {
            "ca.crt": authority.cert_pem,
            "tls.crt": leaf.cert_chain_pems[0],
            "tls.key": leaf.private_key_pem,
        }
        for name, content in files.items():
            content.write_to_path(rig.directory / name)
        await rig.create_all(("/api/v1/namespaces", {"metadata": {"name": peer}}) for peer in ports)
        flags = [f"--webhook-address=127.0.0.1:{ports['trueup']}", f"--webhook-cert-dir={rig.directory}"]
        await rig.start(_trueup("--namespace=trueup", *flags, file=_IDLE)).ready()
        await rig.start(
            lambda address: [_PEERS / "go-widget", address, str(ports["controller-runtime"]), rig.directory]
        ).ready()
        (configuration,) = (await rig.transport.json("GET", _WEBHOOKS))["items"]
        theirs = (
            msgspec.json.encode(configuration["webhooks"])
            .decode()
            .replace('["trueup"]', '["controller-runtime"]')
        )
        theirs = json.loads(theirs.replace(f":{ports['trueup']}/", f":{ports['controller-runtime']}/"))
        await rig.send("POST", _WEBHOOKS, {"metadata": {"name": "peer"}, "webhooks": theirs})

        async def milliseconds(peer, size=1):
            body = {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "w"}}
            path, began = f"{_API}/namespaces/{peer}/widgets?dryRun=All", time.monotonic()
            await rig.send("POST", path, body | {"spec": {"size": size, "note": "n" * 400}})
            return (time.monotonic() - began) * 1000

        for peer in ports:
            with contextlib.suppress(Invalid, Forbidden):
                while await milliseconds(peer, -1):  # Until the webhook refuses it.
                    await asyncio.sleep(0.1)
        p99s = {peer: [] for peer in ports}
        for _ in range(rounds):
            taken = [[await milliseconds(peer) for peer in ports] for _ in range(requests)]
            for peer, times in zip(ports, zip(*taken, strict=True), strict=True):
                p99s[peer].append(percentile(times, 0.99))
        return {peer: percentile(each, 0.5) for peer, each in p99s.items()}


async def namespaces(count=500, revoked=50):
    names = [f"n{number}" for number in range(count)]
    async with fresh_rig(_OPERATOR.manifests()) as rig:
        await rig.create_all(("/api/v1/namespaces", {"metadata": {"name": name}}) for name in names)
        rights = _OPERATOR.rbac(Settings(namespaces=tuple(names), owner_id="bench"))[1:]
        rbac = "/apis/rbac.authorization.k8s.io/v1/namespaces"
        await rig.create_all((f"{rbac}/{m['metadata']['namespace']}/{m['kind'].lower()}s", m) for m in rights)
        await _seed(rig, names)
        command = _trueup(
            "--owner-id=bench", "--operator-namespace=default", *(f"--namespace={n}" for n in names)
        )
        process = rig.start(command, rig.plane.service_account_kubeconfig("default", "widget"))
        others = [(name, f"w{number}") for number, name in enumerate(names)][revoked:] * 2
        async with Observer(rig).watching() as observer:
            await observer.cold(process, count)
            healthy = percentile(await observer.edit(process, others, 50), 0.99)
            for name in names[:revoked]:
                await rig.send("DELETE", f"{rbac}/{name}/rolebindings/widget.default", {})
            # Within one period every watch is reopened, and the revoked ones are found.
            finding = await process.cpu_percent(Settings.watch_timeout)
            idle = await process.cpu_percent(Settings.watch_timeout)
            broken = percentile(await observer.edit(process, others, 50), 0.99)
        return {
            "healthy_p99": healthy,
            "revoked_p99": broken,
            "finding_percent": finding,
            "idle_percent": idle,
        }
