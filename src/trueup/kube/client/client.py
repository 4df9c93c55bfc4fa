"""Typed requests to the API server. These are live; caches are fed by informers."""

from collections.abc import AsyncGenerator, Callable, Mapping
from typing import Any, Literal, Protocol
from urllib.parse import quote

import msgspec

from trueup.kube.client.transport import JSON, MERGE_PATCH, Transport
from trueup.kube.errors import Forbidden, NotFound
from trueup.kube.model.decoding import Page, Unreadable, decode_object, decode_page, readable
from trueup.kube.model.objects import Api, Key, R, Resource, to_manifest

_PAGE_SIZE = "500"
_APPLY_PATCH = "application/apply-patch+yaml"


class WriteObserver(Protocol):
    """Lets caches see this process's writes before the watch reports them."""

    def written(self, obj: Resource, raw: bytes) -> None: ...
    def deleted(self, api: Api, key: Key, uid: str) -> None: ...
    def refused(self, namespace: str) -> None: ...


def path_to(api: Api, namespace: str | None, name: str = "") -> str:
    scope = f"/namespaces/{quote(namespace, safe='')}" if api.namespaced and namespace else ""
    return f"{api.root}{scope}/{api.plural}" + (f"/{quote(name, safe='')}" if name else "")


def selector_params(labels: str, fields: str) -> dict[str, str]:
    return {name: value for name, value in (("labelSelector", labels), ("fieldSelector", fields)) if value}


class Client:
    """Typed requests to the API server. `ctx.client` is one."""

    def __init__(
        self,
        transport: Transport,
        *,
        manager: str = "trueup",
        before_write: Callable[[], None] | None = None,
        observer: WriteObserver | None = None,
    ) -> None:
        self.transport = transport
        self._write_params = {"fieldManager": manager}
        self._before_write = before_write
        self._observer = observer

    async def get(self, kind: type[R], name: str, namespace: str = "") -> R | None:
        """The object, or None if the API server says that it does not exist."""
        try:
            raw = await self._request("GET", path_to(kind.api, namespace, name), namespace)
        except NotFound:
            return None
        return readable(decode_object(kind, raw))

    async def pages(
        self,
        api: Api,
        namespace: str | None = None,
        *,
        labels: str = "",
        fields: str = "",
        consistent: bool = True,
    ) -> AsyncGenerator[Page, None]:
        """Unless it is `consistent`, the listing comes from the API server's cache, and may be old."""
        common = {"limit": _PAGE_SIZE, **selector_params(labels, fields)}
        # With version 0, the server would ignore the limit.
        params = (
            common
            if consistent
            else common | {"resourceVersion": "1", "resourceVersionMatch": "NotOlderThan"}
        )
        while True:
            page = decode_page(await self._request("GET", path_to(api, namespace), namespace or "", params))
            yield page
            if not page.metadata.next_page:
                return
            params = common | {"continue": page.metadata.next_page}

    async def list_with_unreadable(
        self, kind: type[R], namespace: str | None = None, *, labels: str = "", fields: str = ""
    ) -> list[R | Unreadable]:
        """For a caller that must not take an object that does not fit the type for an absent one."""
        pages = self.pages(kind.api, namespace, labels=labels, fields=fields)
        return [decode_object(kind, raw) async for page in pages for raw in page.items or ()]

    async def list(
        self, kind: type[R], namespace: str | None = None, *, labels: str = "", fields: str = ""
    ) -> list[R]:
        """The objects of one namespace, or of all. Those that do not fit the type are left out."""
        found = await self.list_with_unreadable(kind, namespace, labels=labels, fields=fields)
        return [obj for obj in found if not isinstance(obj, Unreadable)]

    async def create(self, obj: R) -> R:
        namespace = obj.metadata.namespace
        return await self._write(type(obj), "POST", path_to(obj.api, namespace), namespace, to_manifest(obj))

    async def try_create(self, kind: type[R], manifest: Mapping[str, Any]) -> R:
        """A server-side dry run: the object as admission would store it. It needs the right to create."""
        path, body = path_to(kind.api, manifest["metadata"].get("namespace")), msgspec.json.encode(manifest)
        raw = await self.transport.request("POST", path, params={"dryRun": "All"}, body=body)
        return readable(decode_object(kind, raw))

    async def try_patch(self, obj: Resource, patch: Mapping[str, Any]) -> None:
        """A server-side dry run of a JSON merge patch, which raises what the real one would."""
        path, body = path_to(obj.api, *obj.key), msgspec.json.encode(patch)
        await self.transport.request(
            "PATCH", path, params={"dryRun": "All"}, body=body, content_type=MERGE_PATCH
        )

    async def replace(self, obj: R) -> R:
        """Raises Conflict if the object changed since it was read. Fields that the type lacks are lost."""
        path = path_to(obj.api, *obj.key)
        return await self._write(type(obj), "PUT", path, obj.metadata.namespace, to_manifest(obj))

    async def apply(self, obj: R) -> R:
        """Server-side apply. It takes over the fields that `obj` sets."""
        manifest = to_manifest(obj)
        manifest.pop("status", None)
        path = path_to(obj.api, *obj.key)
        return await self._write(type(obj), "PATCH", path, obj.metadata.namespace, manifest, _APPLY_PATCH)

    async def patch(self, obj: R, patch: Mapping[str, Any], *, status: bool = False) -> R:
        """A JSON merge patch. Raises Conflict if `obj` was read from the server and has changed since."""
        if version := obj.metadata.resource_version:
            patch = {**patch, "metadata": {**patch.get("metadata", {}), "resourceVersion": version}}
        path = path_to(obj.api, *obj.key) + ("/status" if status else "")
        return await self._write(type(obj), "PATCH", path, obj.metadata.namespace, patch, MERGE_PATCH)

    async def delete(
        self,
        obj: Resource,
        *,
        unchanged: bool = False,
        propagation: Literal["Background", "Foreground", "Orphan"] | None = None,
    ) -> None:
        """Deletes this object, never a later one of the same name. One that is already gone is no error.

        With `unchanged`, it raises Conflict if the object has changed since it was read. `propagation` says
        what becomes of its children. The default is the kind's own, which for a Job leaves its pods.
        """
        meta = obj.metadata
        options: dict[str, object] = {"propagationPolicy": propagation} if propagation else {}
        if meta.uid:
            version = meta.resource_version if unchanged else None
            options["preconditions"] = {"uid": meta.uid, "resourceVersion": version}
        body = msgspec.json.encode(options)
        try:
            raw = await self._request("DELETE", path_to(obj.api, *obj.key), meta.namespace, body=body)
        except NotFound:
            raw = b"{}"
        if self._observer is None:
            return
        reply = msgspec.json.decode(raw)
        left = reply.get("metadata", {})
        if left.get("finalizers") or left.get("deletionGracePeriodSeconds"):
            self._observer.written(readable(decode_object(type(obj), raw)), raw)
        else:
            self._observer.deleted(obj.api, obj.key, meta.uid or reply.get("details", {}).get("uid", ""))

    async def verbs(self, api: Api) -> frozenset[str]:
        """What discovery says can be done with the kind now. It needs no rights."""
        try:
            listing = await self.transport.json("GET", api.root)
        except NotFound:
            return frozenset()
        return frozenset(
            v for entry in listing["resources"] if entry["name"] == api.plural for v in entry["verbs"]
        )

    async def _write(
        self, kind: type[R], method: str, path: str, namespace: str, body: object, content_type: str = JSON
    ) -> R:
        params = (
            self._write_params | {"force": "true"} if content_type == _APPLY_PATCH else self._write_params
        )
        raw = await self._request(method, path, namespace, params, msgspec.json.encode(body), content_type)
        obj = readable(decode_object(kind, raw))
        if self._observer is not None:
            if obj.metadata.deletion_timestamp and not obj.metadata.finalizers and not obj.api.foreign:
                self._observer.deleted(obj.api, obj.key, obj.metadata.uid)
            else:
                self._observer.written(obj, raw)
        return obj

    async def _request(
        self,
        method: str,
        path: str,
        namespace: str,
        params: dict[str, str] | None = None,
        body: bytes | None = None,
        content_type: str = JSON,
    ) -> bytes:
        guard = None if method == "GET" else self._before_write
        try:
            return await self.transport.request(
                method, path, params=params, body=body, content_type=content_type, before_attempt=guard
            )
        except Forbidden:
            if self._observer is not None:
                self._observer.refused(namespace)
            raise
