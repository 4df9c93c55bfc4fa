"""Starts one CoreDNS among stubs and reports what a kubelet and a client would see.

It is a process of its own, because namespaces cannot be left again. The order comes on standard input.
"""

import contextlib
import json
import operator
import os
import random
import socket
import ssl
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from trueup.coredns.rehearsal import dns_wire, isolation, world
from trueup.coredns.rehearsal.stubs import StubApi, StubUpstream

COREFILE = "/etc/coredns/Corefile"
_SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"
# From a block that is reserved for benchmarks, so that no Corefile means them.
_POD_ADDRESS, _NODE_RESOLVER = "198.18.0.10", "198.18.0.2"
_LOOPBACK = "127.0.0.1"
_POLL = 0.01
_CHECKS_AT_ONCE = 16
_LOG_LIMIT = 1 << 16
_SILENT = "no reply"


@dataclass(frozen=True)
class Order:
    text: str
    binary: str
    folder: str
    isolated: bool
    domain: str
    names: list[str]
    questions: list[tuple[str, int]]
    upstreams: list[tuple[str, int]]
    start_timeout: float
    answer_timeout: float
    settle_time: float


@dataclass(frozen=True)
class _Pod:
    process: subprocess.Popen[bytes]
    address: str
    dns_port: int = 53
    health_port: int = 8080
    ready_port: int = 8181


def main() -> None:
    isolation.die_with_parent()
    json.dump(carry_out(Order(**json.load(sys.stdin))), sys.stdout)


def carry_out(order: Order) -> dict[str, object]:
    with ExitStack() as stack:
        try:
            pod = _start_isolated(order, stack) if order.isolated else _start_rewritten(order, stack)
        except OSError as error:
            return {"refused": str(error)}
        return _observe(pod, order)


def _start_isolated(order: Order, stack: ExitStack) -> _Pod:
    # Before entering: the namespaces take away root's right to read another user's files.
    certificate, tls = _api_certificate()
    isolation.enter()
    isolation.add_address(_POD_ADDRESS, isolation.add_pod_interface() if "eth0" in order.text else "lo")
    for address, port in {(_NODE_RESOLVER, 53), *((host, port) for host, port in order.upstreams)}:
        isolation.add_address(address)
        stack.enter_context(StubUpstream(address, port, order.domain))
    api = stack.enter_context(StubApi(_LOOPBACK, world.objects(order.names, order.domain), tls))
    root = Path(order.folder, "root")
    root.mkdir(exist_ok=True)
    files = {
        COREFILE: order.text.encode(errors="replace"),
        "/etc/resolv.conf": f"nameserver {_NODE_RESOLVER}\n".encode(),
        f"{_SERVICE_ACCOUNT}/token": b"rehearsal",
        f"{_SERVICE_ACCOUNT}/ca.crt": certificate,
    }
    isolation.furnish(root, Path(order.binary), files)
    variables = {"KUBERNETES_SERVICE_HOST": _LOOPBACK, "KUBERNETES_SERVICE_PORT": str(api.port)}
    return _Pod(_launch([isolation.BINARY, "-conf", COREFILE], variables, order, stack, root), _POD_ADDRESS)


def _start_rewritten(order: Order, stack: ExitStack) -> _Pod:
    from trueup.coredns.rehearsal.rewrite import PortMap, rewrite

    # An address of its own keeps rehearsals that run at once apart. Only Linux has all of 127/8.
    address = socket.inet_ntoa(bytes([127, *random.sample(range(1, 128), 3)]))
    address = address if sys.platform == "linux" else _LOOPBACK
    upstream = stack.enter_context(StubUpstream(address, domain=order.domain))
    api = stack.enter_context(StubApi(address, world.objects(order.names, order.domain)))
    with ExitStack() as held:
        dns, health, ready, metrics = (held.enter_context(StubUpstream(address)).port for _ in range(4))
    placement = PortMap(
        address,
        dns,
        health,
        ready,
        metrics,
        f"{address}:{upstream.port}",
        None,
        f"http://{address}:{api.port}",
    )
    Path(order.folder, "Corefile").write_bytes(rewrite(order.text, placement).encode(errors="replace"))
    return _Pod(_launch([order.binary, "-conf", "Corefile"], {}, order, stack), address, dns, health, ready)


def _launch(
    command: list[str], variables: dict[str, str], order: Order, stack: ExitStack, root: Path | None = None
) -> subprocess.Popen[bytes]:
    def prepare() -> None:
        isolation.die_with_parent()
        if root:
            os.chroot(root)
            os.chdir("/")

    with Path(order.folder, "log").open("wb") as log:
        process = subprocess.Popen(
            command,
            env=variables,
            cwd=order.folder,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            preexec_fn=prepare,
        )
    stack.enter_context(process)
    stack.callback(process.kill)  # SIGTERM would wait out `lameduck`.
    return process


def _observe(pod: _Pod, order: Order) -> dict[str, object]:
    def log() -> str:
        with Path(order.folder, "log").open(errors="replace") as file:
            return file.read(_LOG_LIMIT)

    def exited() -> bool:
        return pod.process.poll() is not None

    started = _wait(lambda: exited() or "\nCoreDNS-" in f"\n{log()}", order.start_timeout)
    settled = time.monotonic() + order.settle_time
    problems: dict[str, str | None] = {}
    replies: list[dns_wire.Reply] = []
    if started and not exited():
        checks = {
            "/ready": partial(_probe, pod.address, pod.ready_port, "/ready", order.answer_timeout),
            "/health": partial(_probe, pod.address, pod.health_port, "/health", order.answer_timeout),
        }
        # The API's lists may still be on their way.
        _wait(lambda: exited() or checks["/ready"]() != "HTTP 503", order.answer_timeout)
        with ThreadPoolExecutor(_CHECKS_AT_ONCE) as pool:
            probed = pool.map(operator.call, checks.values())
            replies = list(pool.map(partial(_resolve, pod, order.answer_timeout), order.questions))
            problems = dict(zip(checks, probed, strict=True))
        # `loop` ends the process only after the banner.
        _wait(exited, settled - time.monotonic())
    failed = {subject: problem for subject, problem in problems.items() if problem}
    return {
        "started": started,
        "status": pod.process.poll(),
        "log": log(),
        "problems": failed,
        "replies": replies,
    }


def _wait(condition: Callable[[], bool], timeout: float) -> bool:
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() >= deadline:
            return False
        time.sleep(_POLL)
    return True


def _probe(address: str, port: int, path: str, timeout: float) -> str | None:
    try:
        with socket.socket() as connection:
            connection.settimeout(timeout)
            connection.connect((address, port))
            connection.sendall(f"GET {path} HTTP/1.0\r\n\r\n".encode())
            status = connection.recv(1024)[len("HTTP/1.0 ") :][:3].decode("latin-1")
    except ConnectionRefusedError:
        return "nothing listens"
    except OSError:
        return _SILENT
    return None if status == "200" else f"HTTP {status}"


def _resolve(pod: _Pod, timeout: float, question: tuple[str, int]) -> dns_wire.Reply:
    with socket.socket(type=socket.SOCK_DGRAM) as client:
        client.settimeout(_POLL)
        deadline = time.monotonic() + timeout
        try:
            client.connect((pod.address, pod.dns_port))
            client.send(dns_wire.query(*question))
            while pod.process.poll() is None and time.monotonic() < deadline:
                with contextlib.suppress(TimeoutError):
                    return dns_wire.read_reply(client.recv(4096), *question)
        except ConnectionRefusedError:
            return dns_wire.Reply("nothing listens")
    return dns_wire.Reply(_SILENT)


def _api_certificate() -> tuple[bytes, ssl.SSLContext]:
    """The authority for the pod, and the stub's side. In a pod, CoreDNS reaches the API over TLS only."""
    import trustme

    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(_LOOPBACK).configure_cert(context)
    return authority.cert_pem.bytes(), context
