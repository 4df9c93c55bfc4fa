"""Sets up a control plane, the simulated AWS, the replicas and the users."""

import asyncio
import contextlib
import functools
import random
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from chaos.fleet import CONTROLLERS, HOME, SOURCES, Fleet, Replica
from chaos.kinds import AWS_TYPES, Routes
from chaos.ledger import Ledger
from chaos.traps import Sessions, Traps
from chaos.users import TENANTS, Users
from support.cluster import Cluster
from support.proxy import FaultProxy

from trueup.aws.operator import build_operator
from trueup.aws.settings import AwsSettings
from trueup.dns.settings import DnsSettings
from trueup.dns.sources.settings import SourceSettings
from trueup.kube.client.client import path_to
from trueup.kube.client.connection import load_connection
from trueup.kube.client.transport import Transport
from trueup.runtime.settings import Settings
from trueup.sandbox import dns_crds
from trueup.sandbox.aws import SimulatedAws
from trueup.sandbox.control_plane import ControlPlane
from trueup.sandbox.processes import ProcessGroup


@dataclass
class Stage:
    plane: ControlPlane
    cluster: Cluster
    aws: SimulatedAws
    ledger: Ledger
    traps: Traps
    users: Users
    fleet: Fleet
    directory: Path
    new_replica: Callable  # async, from a name
    install: Callable  # grants the operator the rights of the controllers that it is given

    async def objects(self, kind):
        listing = await self.cluster.send("GET", path_to(kind.resource.api, None))
        return {obj["metadata"]["name"]: obj for obj in listing["items"]}

    @contextlib.asynccontextmanager
    async def without_rights_in(self, namespace):
        bindings = f"/apis/rbac.authorization.k8s.io/v1/namespaces/{namespace}/rolebindings"
        (binding,) = (await self.cluster.send("GET", bindings))["items"]
        name = binding["metadata"]["name"]
        await self.cluster.send("DELETE", f"{bindings}/{name}")
        yield
        await self.cluster.send("POST", bindings, binding | {"metadata": {"name": name}})


@contextlib.asynccontextmanager
async def repeating(*steps):
    """Repeats each step until the block ends, and lets those under way finish."""
    going = True

    async def repeat(step):
        while going:
            await step()

    async with asyncio.TaskGroup() as group:
        for step in steps:
            group.create_task(repeat(step))
        yield
        going = False


def _account(tenant):
    spec = {"roleARN": f"arn:aws:iam::111122223333:role/{tenant}", "namespaces": [tenant]}
    return {
        "apiVersion": "aws.trueup.dev/v1alpha1",
        "kind": "Account",
        "metadata": {"name": tenant},
        "spec": spec,
    }


def _install(plane, accounts, shards, controllers=CONTROLLERS):
    """For the tenants' namespaces only, with the rights that the operator prints. Gives its token."""
    settings = Settings(
        controllers=controllers, namespaces=TENANTS, operator_namespace=HOME, owner_id="chaos", shards=shards
    )
    dns = (DnsSettings(domain_filters=("example.com",)), SourceSettings(sources=SOURCES))
    operator = build_operator(settings, *dns, AwsSettings(accounts=accounts, aws_types=AWS_TYPES))
    plane.apply(
        *(each for each in operator.manifests() if each["kind"] == "CustomResourceDefinition"),
        *dns_crds.manifests(),
        *({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": n}} for n in (HOME, *TENANTS)),
        *operator.rbac(settings),
        *(gateway for tenant in TENANTS for gateway in Routes.gateways(tenant)),
        *(_account(tenant) for tenant in TENANTS if accounts),
    )
    return plane.kubectl("create", "token", operator.name, "-n", HOME, "--duration=24h").stdout.strip()


@contextlib.asynccontextmanager
async def set_stage(directory, seed, source, replicas, *, accounts, runs_pods, shards=1):
    """`source` is the folder from which the replicas import trueup."""
    async with contextlib.AsyncExitStack() as stack:
        enter = stack.enter_async_context
        plane = stack.enter_context(ControlPlane(directory, controller_manager=runs_pods))
        install = functools.partial(asyncio.to_thread, _install, plane, accounts, shards)
        token = await install()
        cluster = Cluster(
            await enter(Transport(load_connection(str(plane.kubeconfig)))), HOME, plane.kubeconfig
        )
        aws = await enter(SimulatedAws(read_lag=0.05, transition_time=0.4))
        group, sessions = ProcessGroup(), Sessions(aws)
        ledger, flags = Ledger(sessions.role_of if accounts else None), ["--accounts"] * accounts
        flags += [f"--shards={shards}"]

        async def new_replica(name):
            proxy = await enter(FaultProxy(plane.kubeconfig, directory))
            return Replica(name, proxy, token, aws, sessions, group, directory, source, flags)

        fleet = Fleet([await new_replica(f"replica-{n}") for n in range(replicas)])
        stack.enter_context(group)
        for replica in fleet.replicas:
            replica.start()
        users = Users(cluster, aws, ledger, random.Random(f"{seed} users"))
        traps = Traps(aws, ledger)
        yield Stage(plane, cluster, aws, ledger, traps, users, fleet, directory, new_replica, install)
