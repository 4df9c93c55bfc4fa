"""What stands behind a simulated EKS cluster. A cluster without one only keeps EKS's records."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol


class ClusterBackend(Protocol):
    async def apply_addon(self, name: str, version: str, configuration: Mapping[str, Any]) -> None:
        """Creates or updates the add-on's objects, and returns without waiting for its pods."""

    async def remove_addon(self, name: str) -> None: ...

    def addon_issues(self, name: str) -> Sequence[Mapping[str, Any]]:
        """Its health issues now, as DescribeAddon lists them. With any, it is DEGRADED."""

    async def replace_nodes(self, nodegroup: str, *, force: bool) -> str | None:
        """Replaces the group's nodes and the pods on them. It gives an error code if it could not."""
