"""Has the API server store a kind's objects again, so that an old version can leave its CRD."""

import asyncio
import base64
import hashlib
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import msgspec

from trueup import Key, Model, TrueupError
from trueup.ext import Client, InputError, UnavailableError
from trueup.kube.client.client import path_to
from trueup.kube.errors import ApiError, NotFound, retry_on_conflict
from trueup.kube.model.objects import Api
from trueup.operations.connection.cluster import fetch
from trueup.runtime.webhooks.configuration import CRD

_AT_ONCE, _PATIENCE = 8, 30


class _Metadata(Model):
    name: str
    resource_version: str
    namespace: str = ""
    managed_fields: list[dict[str, Any]] = msgspec.field(default_factory=list)

    def patch(self, api: Api, staying: Collection[str]) -> dict[str, Any]:
        """A server-side apply fails on an object whose managedFields name a version that has been removed."""
        entries: dict[tuple[Any, ...], dict[str, Any]] = {}
        for each in self.managed_fields:
            moved = each if each.get("apiVersion") in staying else each | {"apiVersion": api.api_version}
            # Of two with one identity, the API server would keep only the last.
            identity = tuple(moved.get(key) for key in ("manager", "operation", "subresource", "apiVersion"))
            entries[identity] = _united(entries.get(identity, {}), moved)
        changed = {"resourceVersion": self.resource_version, "managedFields": list(entries.values())}
        return {"metadata": changed} if changed["managedFields"] != self.managed_fields else {}


def _united(one: dict[str, Any], other: dict[str, Any]) -> dict[str, Any]:
    return one | {k: _united(one.get(k, {}), v) if isinstance(v, dict) else v for k, v in other.items()}


class _Object(Model):
    metadata: _Metadata


_decode = msgspec.json.Decoder(_Object).decode


@dataclass
class Migration:
    crd: str
    storage_version: str
    # The versions in which objects may be stored, before and after.
    stored_before: list[str]
    stored_after: list[str]
    objects: int = 0
    failures: dict[str, str] = field(default_factory=dict)


async def migrate_objects(client: Client, name: str, *, dry_run: bool = False) -> Migration:
    """`status.storedVersions` is narrowed only if every object was written. It is safe to run again."""
    if (crd := await client.get(CRD, name)) is None:
        raise InputError(f"there is no CRD {name}. Name it as kubectl get crds does")
    storage = next(each["name"] for each in crd.spec["versions"] if each["storage"])
    stored = crd.status.get("storedVersions", [])
    result = Migration(name, storage, stored, stored)
    api = _served_api(crd.spec, storage)
    lasting = (each["name"] for each in crd.spec["versions"] if each["served"] and not each.get("deprecated"))
    staying = {f"{api.group}/{name}" for name in lasting if name not in stored}
    await _until_it_stores(client, api, storage)
    # All the names first: a listing expires if its pages are read slowly.
    listed = [_decode(raw).metadata async for page in client.pages(api) for raw in page.items or ()]
    due = [each for each in listed if stored != [storage] or each.patch(api, staying)]
    result.objects, turns = len(due), iter(due)
    if dry_run:
        return result

    async def rewrite() -> None:
        for each in turns:
            try:
                await _rewrite(client, api, each, staying)
            except NotFound:
                pass
            except ApiError as error:
                result.failures[str(Key(each.namespace, each.name))] = str(error)

    await asyncio.gather(*(rewrite() for _ in range(_AT_ONCE)))
    if not result.failures and stored != [storage]:
        latest = await client.get(CRD, name)
        if latest is None or latest.metadata.uid != crd.metadata.uid or _versions(latest) != _versions(crd):
            raise TrueupError(f"the versions of {name} changed meanwhile. Run the command again")
        await client.patch(latest, {"status": {"storedVersions": [storage]}}, status=True)
        result.stored_after = [storage]
    return result


async def _rewrite(client: Client, api: Api, meta: _Metadata, staying: Collection[str]) -> None:
    """Even an empty patch has the object stored again."""
    path, listed = path_to(api, meta.namespace, meta.name), [meta]

    async def attempt() -> None:
        latest = listed.pop() if listed else _decode(await client.transport.request("GET", path)).metadata
        await client.transport.json("PATCH", path, latest.patch(api, staying))

    await retry_on_conflict(attempt)


def _versions(crd: Any) -> object:
    return crd.spec["versions"], crd.status.get("storedVersions")


def _served_api(spec: dict[str, Any], storage: str) -> Api:
    """Through the storage version if it can, since a trip through another may lose fields."""
    if not (served := [each["name"] for each in spec["versions"] if each["served"]]):
        raise InputError(f"the CRD serves no version of {spec['names']['kind']}")
    return Api(
        kind=spec["names"]["kind"],
        group=spec["group"],
        version=storage if storage in served else served[0],
        plural=spec["names"]["plural"],
        namespaced=spec["scope"] == "Namespaced",
    )


async def _until_it_stores(client: Client, api: Api, storage: str) -> None:
    """Right after a change of the CRD, the API server still writes the former version."""
    wanted = base64.b64encode(
        hashlib.sha256(f"{api.group}/{storage}/{api.kind}".encode()).digest()[:8]
    ).decode()
    for _ in range(_PATIENCE * 5):
        listing = await fetch(client, api.root) or {"resources": []}
        if any(
            (r["name"], r.get("storageVersionHash")) == (api.plural, wanted) for r in listing["resources"]
        ):
            return
        await asyncio.sleep(0.2)
    raise UnavailableError(f"the API server does not store {api.qualified} as {storage} yet. Try again")
