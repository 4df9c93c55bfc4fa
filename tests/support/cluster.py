"""Talks to the test control plane in plain dicts, as a user's kubectl would, without blocking the loop."""

import asyncio
import inspect
import json

from trueup.kube.client.client import Client, path_to
from trueup.kube.errors import NotFound
from trueup.kube.model.objects import to_plain
from trueup.runtime.settings import Settings


async def eventually(probe, timeout=30):
    """Waits until `probe`, plain or async, returns something true, and returns that."""
    deadline = asyncio.get_running_loop().time() + timeout
    pause = 0.02
    while True:
        result = probe()
        if is_request := inspect.isawaitable(result):
            result = await result
        if result:
            return result
        assert asyncio.get_running_loop().time() < deadline, f"never true: {inspect.getsource(probe)}"
        await asyncio.sleep(pause)
        # Most async probes cost the API server a request.
        pause = min(pause * 1.6, 0.2) if is_request else min(pause * 1.25, 0.05)


def condition(obj, type="Ready"):
    """The condition, if it describes the object's present generation, or else {}."""
    conditions = ((obj or {}).get("status") or {}).get("conditions") or []
    current = (c for c in conditions if c.get("observedGeneration") == obj["metadata"]["generation"])
    return next((c for c in current if c["type"] == type), {})


def record_reasons(monkeypatch):
    """A list that gets the reason of each condition that an operator in this process writes from now on."""
    reasons, patch = [], Client.patch

    async def recording(self, obj, body, *, status=False):
        reasons.extend(c["reason"] for c in to_plain(body).get("status", {}).get("conditions") or ())
        return await patch(self, obj, body, status=status)

    monkeypatch.setattr(Client, "patch", recording)
    return reasons


class Cluster:
    """Kinds are Resource classes. The namespace defaults to the test's own."""

    def __init__(self, transport, namespace, kubeconfig):
        self.transport, self.namespace, self.kubeconfig = transport, namespace, str(kubeconfig)

    def settings(self, **overrides):
        """Operator settings for this namespace, with short waits."""
        quick = {
            "kubeconfig": self.kubeconfig,
            "namespaces": (self.namespace,),
            "operator_namespace": self.namespace,
            "owner_id": "test",
            "leader_election": False,
            "retry_first": 0.05,
            "retry_longest": 0.5,
            "stalled_retry_first": 0.2,
            "stalled_retry_longest": 1.0,
            "watch_retry_longest": 0.5,
            "event_interval": 0.1,
        }
        return Settings(**quick | overrides)

    async def send(self, method, path, body=None, content_type="application/json"):
        encoded = None if body is None else json.dumps(body).encode()
        return json.loads(await self.transport.request(method, path, body=encoded, content_type=content_type))

    async def create(self, kind, name, spec=None, *, namespace=None, annotations=None, labels=None, **rest):
        metadata = {"name": name, "annotations": annotations or {}, "labels": labels or {}}
        body = {"apiVersion": kind.api.api_version, "kind": kind.api.kind, "metadata": metadata, **rest}
        body |= {} if spec is None else {"spec": spec}
        return await self.send("POST", path_to(kind.api, namespace or self.namespace), body)

    async def get(self, kind, name, namespace=None):
        try:
            return await self.send("GET", path_to(kind.api, namespace or self.namespace, name))
        except NotFound:
            return None

    async def list(self, kind, namespace=None):
        return (await self.send("GET", path_to(kind.api, namespace or self.namespace)))["items"]

    async def patch(self, kind, name, patch, namespace=None, *, status=False):
        path = path_to(kind.api, namespace or self.namespace, name) + ("/status" if status else "")
        return await self.send("PATCH", path, patch, "application/merge-patch+json")

    async def annotate(self, kind, name, annotations, namespace=None):
        return await self.patch(kind, name, {"metadata": {"annotations": annotations}}, namespace)

    async def delete(self, kind, name, namespace=None):
        return await self.send("DELETE", path_to(kind.api, namespace or self.namespace, name))

    async def restore(self, kind, obj):
        """Creates it as a backup tool does: with a new UID, its status and no owner references."""
        kept = ("name", "labels", "annotations", "finalizers")
        metadata = {key: value for key, value in obj["metadata"].items() if key in kept}
        body = obj | {"apiVersion": kind.api.api_version, "kind": kind.api.kind, "metadata": metadata}
        await self.send("POST", path_to(kind.api, self.namespace), body)
        if "status" in obj:
            await self.patch(kind, metadata["name"], {"status": obj["status"]}, status=True)

    async def back_up_and_lose(self, *kinds):
        """Removes the objects of these kinds behind the operator's back, and returns them for `restore`."""
        saved = [(kind, obj) for kind in kinds for obj in await self.list(kind)]
        saved = [(kind, obj) for kind, obj in saved if obj["metadata"]["name"] != "kube-root-ca.crt"]
        for kind, obj in saved:
            await self.patch(kind, obj["metadata"]["name"], {"metadata": {"finalizers": None}})
            await self.delete(kind, obj["metadata"]["name"])
            await self.gone(kind, obj["metadata"]["name"])
        return saved

    async def new_namespace(self, suffix, **metadata):
        name = f"{self.namespace}-{suffix}"
        await self.send("POST", "/api/v1/namespaces", {"metadata": {"name": name, **metadata}})
        return name

    async def events(self, reason=None, *, about=None, namespace=None):
        listing = await self.send("GET", f"/api/v1/namespaces/{namespace or self.namespace}/events")
        return [
            event
            for event in listing["items"]
            if reason in (None, event["reason"]) and about in (None, event["involvedObject"]["name"])
        ]

    async def until(self, kind, name, test, namespace=None, timeout=30):
        """Waits until `test(object or None)` holds, and returns the object."""
        seen = []

        async def probe():
            seen[:] = [await self.get(kind, name, namespace)]
            return test(seen[0])

        try:
            await eventually(probe, timeout)
        except AssertionError:
            raise AssertionError(
                f"{kind.api.kind} {name} stayed as {json.dumps(seen[0], indent=1)}"
            ) from None
        return seen[0]

    async def ready(self, kind, name, namespace=None, timeout=30):
        return await self.until(
            kind, name, lambda o: condition(o).get("status") == "True", namespace, timeout
        )

    async def reason(self, kind, name, reason, namespace=None, timeout=30):
        """Waits until Ready has this reason, and returns its message."""
        obj = await self.until(kind, name, lambda o: condition(o).get("reason") == reason, namespace, timeout)
        return condition(obj)["message"]

    async def gone(self, kind, name, namespace=None, timeout=30):
        await self.until(kind, name, lambda obj: obj is None, namespace, timeout)
