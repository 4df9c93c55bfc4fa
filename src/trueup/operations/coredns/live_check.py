"""Whether the cluster's DNS would survive a restart of CoreDNS, according to the operator."""

import contextlib
from dataclasses import dataclass
from typing import Any

from trueup import ConfigMap
from trueup.coredns.cluster import stored
from trueup.coredns.cluster.stored import current_verdict
from trueup.ext import Client, UnavailableError, to_plain
from trueup.kube.errors import Forbidden
from trueup.operations.connection.cluster import namespaces_with


@dataclass(frozen=True)
class LiveCheck:
    namespace: str
    verdict: stored.RestartVerdict

    def to_plain(self) -> dict[str, Any]:
        return {"verdict": self.verdict.safety, "namespace": self.namespace, **to_plain(self.verdict)}


async def check_live(client: Client, namespace: str | None, home: str) -> LiveCheck:
    namespace = namespace or await find_verdict_namespace(client, home)
    return LiveCheck(namespace, await current_verdict(client, namespace))


async def find_verdict_namespace(client: Client, home: str) -> str:
    """`home` if the verdict is there or cannot be found elsewhere."""
    with contextlib.suppress(Forbidden):
        if await client.get(ConfigMap, stored.VERDICT, home):
            return home
    found = []
    with contextlib.suppress(Forbidden):
        found = await namespaces_with(client, stored.VERDICT)
    if len(found) > 1:
        # Anyone who may write a ConfigMap can publish one, so none is preferred.
        raise UnavailableError(f"there are verdicts in {', '.join(found)}; name the operator's with -n")
    return found[0] if found else home
