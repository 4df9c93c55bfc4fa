"""Whether a kube context and an EKS cluster are one cluster. A name proves nothing: accounts reuse names."""

import base64
import contextlib
from collections.abc import Mapping
from typing import Any

from trueup import ConfigMap
from trueup.ext import Client
from trueup.kube.errors import KubeError


def _certificates(pem: str | None) -> set[str]:
    return {"".join(each.split()) for each in (pem or "").split("-----END CERTIFICATE-----")} - {""}


async def is_same_cluster(client: Client, described: Mapping[str, Any]) -> bool:
    """`described` is EKS's description. Each EKS cluster has an address and an authority of its own."""
    connection = client.transport.connection
    if connection.server.lower().removesuffix(":443") == described.get("endpoint", "").lower():
        return True
    data = described.get("certificateAuthority", {}).get("data") or ""
    authority = _certificates(base64.b64decode(data).decode(errors="replace"))
    # A bundle of authorities does not say which one the server used.
    if authority and authority == _certificates(connection.certificate_authority):
        return True
    # Behind a proxy, only the cluster itself can say.
    with contextlib.suppress(KubeError):
        root = await client.get(ConfigMap, "kube-root-ca.crt", "kube-system")
        return bool(root and authority & _certificates(root.data.get("ca.crt")))
    return False
