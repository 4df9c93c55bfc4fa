"""What the framework keeps on a managed object."""

from typing import Annotated

from trueup.kube.objects import Status
from trueup.managed.convergence import History


class ManagedStatus(Status):
    """The status of a managed kind. Subclass it to add what the resource reports."""

    hold: Annotated[str | None, "The Hold, in the operator's namespace, that this object waits for."] = None
    plan: Annotated[list[str] | None, "Differences that are not being written."] = None
    members: Annotated[
        dict[str, list[str]] | None, "Grants and tags that trueup made, and revokes when they leave the spec."
    ] = None
    history: History | None = None
