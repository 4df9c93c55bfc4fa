"""Deleting a CRD deletes all of its objects, and bypasses admission. Nobody asked for those deletions."""

import contextlib

from trueup.kube.client.client import Client
from trueup.kube.errors import Forbidden
from trueup.kube.model.objects import Api, Metadata, Resource
from trueup.runtime.definitions import Right


class Crd(
    Resource,
    group="apiextensions.k8s.io",
    version="v1",
    kind="CustomResourceDefinition",
    namespaced=False,
    foreign=True,
):
    """A CustomResourceDefinition, with only its metadata."""


def crd_right(api: Api) -> Right:
    """The right to read one kind's CRD, for an install that reaches the whole cluster."""
    return Right(Crd, ["get"], names=[api.qualified], optional=True)


async def installed_crd(client: Client, api: Api, *, may_read: bool = True) -> Metadata | None:
    """A kind's CRD. It is None while that is missing or being deleted, and empty if it cannot be read."""
    if "create" not in await client.verbs(api):  # Discovery drops it at once, and needs no rights.
        return None
    with contextlib.suppress(Forbidden):
        if may_read:
            crd = await client.get(Crd, api.qualified)
            return None if crd is None or crd.metadata.deletion_timestamp else crd.metadata
    return Metadata()
