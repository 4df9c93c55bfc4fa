"""How an operation reaches the cluster. It must not import the AWS SDK, which is slow to load."""

import contextlib
from collections.abc import AsyncIterator
from typing import Any

from trueup import ConfigMap, Settings
from trueup.ext import Client
from trueup.kube.client.connection import load_connection
from trueup.kube.client.transport import Transport
from trueup.kube.errors import NotFound


@contextlib.asynccontextmanager
async def open_cluster(settings: Settings) -> AsyncIterator[tuple[Client, str]]:
    """A client, and the context's namespace, which operations call `home`."""
    connection = load_connection(settings.kubeconfig, settings.context)
    async with Transport(connection, settings.request_timeout) as transport:
        yield Client(transport), connection.namespace


async def fetch(client: Client, path: str) -> Any:
    """None if there is no such thing."""
    try:
        return await client.transport.json("GET", path)
    except NotFound:
        return None


async def namespaces_with(client: Client, config_map: str) -> list[str]:
    found = await client.list(ConfigMap, fields=f"metadata.name={config_map}")
    return sorted(each.metadata.namespace for each in found)
