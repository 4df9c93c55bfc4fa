"""How commands reach the cluster."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar

import click

from trueup.cli.flags import with_flags
from trueup.kube.client import Client
from trueup.kube.config import load_connection
from trueup.kube.transport import Transport
from trueup.runtime.settings import Settings

T = TypeVar("T")

cluster_flags = with_flags(Settings, "kubeconfig", "context")

operator_namespace_option = click.option(
    "-n",
    "--namespace",
    "--operator-namespace",
    "namespace",
    metavar="NS",
    envvar="TRUEUP_OPERATOR_NAMESPACE",
    help="The operator's namespace. Default: it is searched for.",
)


def with_client(flags: Mapping[str, Any], job: Callable[[Client, str], Awaitable[T]]) -> T:
    """Runs `job` with a client and the context's namespace."""

    async def run() -> T:
        connection = load_connection(flags.get("kubeconfig"), flags.get("context"))
        async with Transport(connection) as transport:
            return await job(Client(transport), connection.namespace)

    return asyncio.run(run())
