"""Workloads as a user would write them, and ways to break them, ask about them and evict their pods."""

import asyncio
import json
import time

from support.cluster import eventually

from trueup.k8s import Deployment, Pod
from trueup.kube.client.client import Client, path_to
from trueup.kube.errors import ApiError
from trueup.operations.preflight.run import PreflightRequest, run_preflight


def env_from(kind, name, **more):
    return {"envFrom": [{f"{kind}Ref": {"name": name, **more}}]}


def env_key(kind, name, key, **more):
    return {"env": [{"name": "X", "valueFrom": {f"{kind}KeyRef": {"name": name, "key": key, **more}}}]}


def requests(**amounts):
    return {"resources": {"requests": amounts}}


def template(name, image, container=None, volume=None, **pod):
    container = {"name": "app", "image": image, **(container or {})}
    if volume:
        container["volumeMounts"] = [{"name": "v", "mountPath": "/v"}]
        pod["volumes"] = [{"name": "v", **volume}]
    return {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container], **pod}}


def pod_owner(name, image, replicas=1, **parts):
    """The spec of a Deployment, a StatefulSet or, without replicas, a DaemonSet."""
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template(name, image, **parts)}
    return spec if replicas is None else spec | {"replicas": replicas}


def is_ready(pod):
    return any(c["type"] == "Ready" and c["status"] == "True" for c in pod["status"].get("conditions", ()))


async def next_second():
    """Kubernetes records times to the second."""
    await asyncio.sleep(1.02 - time.time() % 1)


class Apps:
    """The workloads of one namespace on a cluster whose nodes start pods."""

    def __init__(self, cluster, nodes):
        self.cluster, self.nodes, self.namespace = cluster, nodes, cluster.namespace
        self.image = nodes.registry.push(f"{cluster.namespace}/app:v1")

    async def deploy(
        self, name, replicas=1, *, kind=Deployment, image=None, annotations=None, more=(), **parts
    ):
        spec = pod_owner(name, image or self.image, replicas, **parts) | dict(more)
        await self.cluster.create(kind, name, spec, annotations=annotations, labels={"app": name})

    async def pods(self, name):
        path = path_to(Pod.api, self.namespace)
        found = await self.cluster.transport.json("GET", path, params={"labelSelector": f"app={name}"})
        return [pod for pod in found["items"] if "deletionTimestamp" not in pod["metadata"]]

    async def running(self, name, count=1):
        async def probe():
            pods = await self.pods(name)
            return len(pods) == count and all(map(is_ready, pods)) and pods

        return await eventually(probe)

    async def ask(self, **question):
        """What `trueup preflight -o json` gives, by name."""
        question = PreflightRequest(**{"namespaces": [self.namespace]} | question)
        report = await run_preflight(Client(self.cluster.transport), self.namespace, question)
        return {each["name"]: each for each in report.to_plain()["workloads"]}

    async def until(self, name, verdict, **question):
        """For what the API server enforces only after a moment."""

        async def probe():
            found = (await self.ask(**question))[name]
            return found["verdict"] == verdict and found

        return await eventually(probe)

    async def evict(self, pod, *, dry_run=False):
        """The API server's refusal, or None."""
        name = pod["metadata"]["name"]
        body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        try:
            await self.cluster.transport.request(
                "POST",
                f"{path_to(Pod.api, self.namespace, name)}/eviction",
                params={"dryRun": "All"} if dry_run else None,
                body=json.dumps(body).encode(),
            )
        except ApiError as error:
            return error.message
        return None

    async def comes_back(self, name):
        """Evicts the workload's one pod, and waits until a new one is ready or has shown that it is not."""
        (old,) = await self.pods(name)
        assert await self.evict(old) is None

        async def outcome():
            new = [pod for pod in await self.pods(name) if pod["metadata"]["uid"] != old["metadata"]["uid"]]
            if any(map(is_ready, new)):
                return "ready"
            failures = ("FailedCreate", "FailedMount", "FailedScheduling")
            about = (
                e["involvedObject"]["name"] for e in await self.cluster.events() if e["reason"] in failures
            )
            reasons = ("CreateContainerConfigError", "ImagePullBackOff", "CrashLoopBackOff")
            is_stuck = any(reason in json.dumps(new) for reason in reasons)
            return (is_stuck or any(each.startswith(f"{name}-") for each in about)) and "failed"

        return await eventually(outcome) == "ready"
