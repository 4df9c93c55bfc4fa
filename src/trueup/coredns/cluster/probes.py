"""Asks one CoreDNS pod, at its own address and declared ports."""

import asyncio
import contextlib
from dataclasses import dataclass

import aiohttp
import dns.asyncquery
import dns.exception
import dns.message
import dns.rcode
from prometheus_client.parser import text_string_to_metric_families
from yarl import URL

from trueup.coredns.cluster.workload import Pod
from trueup.coredns.settings import CoreDnsSettings

_TRIES = 2  # UDP loses packets
_SILENT = "no reply"


@dataclass(frozen=True)
class ProbeAnswer:
    # Not `reached` means that the network, and not CoreDNS, may be at fault.
    reached: bool
    problem: str | None = None

    @property
    def is_good(self) -> bool:
        return self.problem is None


@dataclass(frozen=True)
class Counters:
    failed_reloads: float = 0.0
    panics: float = 0.0


async def ask(pod: Pod, settings: CoreDnsSettings) -> ProbeAnswer:
    """Whether it resolves a cluster name and an outside name."""
    if (address := pod.address) is None:
        return ProbeAnswer(False, "it has no address")
    port, timeout = pod.spec.port("dns", 53), settings.coredns_query_timeout
    # An IPv6 cluster has no A record for its own names.
    names = {f"kubernetes.default.svc.{settings.cluster_domain}": "AAAA" if ":" in address else "A"}
    names[settings.outside_name] = "A"
    results = await asyncio.gather(
        *(_resolve(address, port, name, type, timeout) for name, type in names.items())
    )
    problems = [f"{name}: {problem}" for name, problem in zip(names, results, strict=True) if problem]
    if not problems:
        return ProbeAnswer(True)
    silent = all(problem == _SILENT for problem in results)
    return ProbeAnswer(not silent or await _is_reachable(address, port, timeout), "; ".join(problems))


async def _resolve(address: str, port: int, name: str, type: str, timeout: float) -> str | None:
    for _ in range(_TRIES):
        with contextlib.suppress(dns.exception.DNSException, OSError):
            reply = await dns.asyncquery.udp(dns.message.make_query(name, type), address, timeout, port)
            if reply.rcode() != dns.rcode.NOERROR:
                return dns.rcode.to_text(reply.rcode())
            return None if reply.answer else "an empty answer"
    return _SILENT


async def _is_reachable(address: str, port: int, timeout: float) -> bool:
    try:
        async with asyncio.timeout(timeout):
            _, writer = await asyncio.open_connection(address, port)
    except ConnectionRefusedError:
        return True
    except OSError:
        return False
    writer.close()
    return True


async def read_counters(pod: Pod, settings: CoreDnsSettings) -> Counters | None:
    """None where the Corefile serves no metrics on the declared port."""
    url = URL.build(
        scheme="http", host=pod.address or "", port=pod.spec.port("metrics", 9153), path="/metrics"
    )
    timeout = aiohttp.ClientTimeout(total=settings.coredns_query_timeout)
    try:
        async with aiohttp.request(
            "GET", url, timeout=timeout, raise_for_status=True, allow_redirects=False
        ) as reply:
            wanted = ("coredns_reload_failed_total", "coredns_panics_total")
            lines = [line for line in (await reply.text()).splitlines() if line.startswith(wanted)]
        totals = {
            s.name: s.value
            for family in text_string_to_metric_families("\n".join(lines))
            for s in family.samples
        }
    except (aiohttp.ClientError, OSError, ValueError):
        return None
    return Counters(*(totals.get(name, 0.0) for name in wanted))


async def fails_liveness(pod: Pod, settings: CoreDnsSettings) -> bool:
    """Only on a refusal or a bad status. Silence may be a network policy that the kubelet is exempt from."""
    if (get := (pod.spec.coredns.liveness_probe or {}).get("httpGet")) is None:
        return False
    port = pod.spec.probed_port(pod.spec.coredns.liveness_probe, 8080)
    url = URL.build(scheme="http", host=pod.address or "", port=port, path=get.get("path", "/"))
    try:
        async with aiohttp.request(
            "GET", url, timeout=aiohttp.ClientTimeout(settings.coredns_query_timeout), allow_redirects=False
        ) as reply:
            return reply.status >= 400
    except aiohttp.ClientConnectorError as error:
        return isinstance(error.os_error, ConnectionRefusedError)
    except (aiohttp.ClientError, OSError):
        return False
