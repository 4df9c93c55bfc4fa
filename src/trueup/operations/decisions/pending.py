"""Ends a recovery window early: keeps the resource, or has it deleted now."""

import json
from collections.abc import Awaitable, Callable

from trueup import TrueupError
from trueup.ext import Client
from trueup.guards.policy import DELETION_POLICY, RECOVERY_WINDOW
from trueup.kube.client.client import path_to
from trueup.kube.client.transport import MERGE_PATCH
from trueup.kube.errors import ApiError, retry_on_conflict
from trueup.managed.pending import PendingDeletion
from trueup.managed.references.resolution import ALLOW_FROM
from trueup.managed.references.syntax import references_within
from trueup.operations.decisions.approve import find_named
from trueup.operations.resources import deleted_targets
from trueup.operations.status.overview import read_objects
from trueup.operations.status.reader import ClusterReader


async def _on_record(
    client: Client,
    name: str,
    namespace: str | None,
    home: str,
    act: Callable[[PendingDeletion], Awaitable[PendingDeletion]],
) -> PendingDeletion:
    """The operator writes the record's status at any time, so it is read again after a conflict."""

    async def attempt() -> PendingDeletion:
        hint = "trueup status lists the present ones"
        return await act(await find_named(client, PendingDeletion, name, namespace, home, hint))

    return await retry_on_conflict(attempt)


async def keep_resource(
    client: Client, name: str, namespace: str | None, home: str
) -> tuple[PendingDeletion, list[str]]:
    """Deletes the record. The operator notes a delete there first, so while it is unchanged there is time."""
    remarks: list[str] = []

    async def keep(record: PendingDeletion) -> PendingDeletion:
        if record.status.delete_sent:
            raise TrueupError(f"it is too late: the operator has begun to delete {record.spec.resource}")
        remarks[:] = await _keep_targets(client, record)
        await client.delete(record, unchanged=True)
        return record

    return await _on_record(client, name, namespace, home, keep), remarks


async def _keep_targets(client: Client, record: PendingDeletion) -> list[str]:
    """Only the record holds them back, and a database that stays still needs its subnet group."""
    spec, home = json.dumps(json.loads(record.spec.manifest).get("spec")), record.spec.object.namespace
    if not references_within(spec, home):
        return []
    objects = await read_objects(ClusterReader(client), record.metadata.namespace, home)
    allowed, others = deleted_targets(spec, home, objects)
    remarks = [
        f"{row.api.kind} {row.obj.key}, which it refers to, is still going to be deleted: "
        f"its annotation {ALLOW_FROM} no longer allows that reference."
        for row in others
        if row.obj.status.deletion_policy != "retain"
    ]
    retain = json.dumps({"metadata": {"annotations": {DELETION_POLICY: "retain"}}}).encode()
    for row in allowed:
        what, path = f"{row.api.kind} {row.obj.key}, which it refers to,", path_to(row.api, *row.obj.key)
        try:
            await client.transport.request("PATCH", path, body=retain, content_type=MERGE_PATCH)
            remarks.append(f"{what} keeps its resource too.")
        except ApiError as error:
            remarks.append(f"{what} is still going to be deleted: {error}.")
    return remarks


async def delete_resource_now(client: Client, name: str, namespace: str | None, home: str) -> PendingDeletion:
    ended = {"metadata": {"annotations": {RECOVERY_WINDOW: None}}, "spec": {"windowSeconds": 0}}
    return await _on_record(client, name, namespace, home, lambda record: client.patch(record, ended))
