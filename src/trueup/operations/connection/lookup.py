"""What an operation can learn from the cluster about objects that are not applied yet. It stores nothing."""

import contextlib
import json
from typing import Any, Self

from trueup import ConfigMap, Metadata
from trueup.ext import InputError, Namespace
from trueup.kube.client.client import Client, path_to
from trueup.kube.errors import Conflict, Forbidden, Invalid, KubeError, NotFound
from trueup.kube.model.objects import LAST_APPLIED, R, Resource, to_manifest
from trueup.operations.connection.install import AWS_OPERATOR
from trueup.runtime.health.published import REPORT_LABEL, PublishedReport, read_report

_WITHOUT_OBJECTS = (
    "grants and tags that would be revoked, lost resources and refused changes may be missing from the plan"
)


class ClusterLookup:
    """A missing cluster or a denied read goes into `unknowns`. Any other failure is raised."""

    def __init__(self, cluster: Client | InputError) -> None:
        self.client = cluster if isinstance(cluster, Client) else None
        self.unknowns: dict[str, None] = {}  # an ordered set
        self._cluster_uid: str | None = None
        self._reports: list[tuple[str, PublishedReport]] = []
        self._namespaces: dict[str, Metadata | None] = {}
        self._forbidden: set[tuple[type, str]] = set()
        if self.client is None:
            self._do_without_cluster(cluster)

    def _do_without_cluster(self, cause: object) -> None:
        self.client = None
        self.unknowns[f"The cluster was not read ({cause}), so pauses, {_WITHOUT_OBJECTS}."] = None

    async def start(self) -> Self:
        if self.client is None:
            return self
        try:
            with contextlib.suppress(Forbidden):
                system = await self.client.get(Namespace, "kube-system")
                self._cluster_uid = system.metadata.uid if system else None
            with contextlib.suppress(Forbidden):
                stored = await self.client.list(ConfigMap, labels=REPORT_LABEL)
                self._reports = [(each.metadata.namespace, r) for each in stored if (r := read_report(each))]
        except KubeError as error:
            self._do_without_cluster(error)
        return self

    def install_serving(self, namespace: str) -> str | None:
        """The owner id of the install which reports that it serves the namespace, or else the default."""
        serving = {
            r.owner_id: home
            for home, r in self._reports
            if r.owner_id and r.health.name == AWS_OPERATOR and r.watches(namespace)
        }
        if len(serving) != 1:
            return None if serving else self._cluster_uid
        ((owner_id, home),) = serving.items()
        if owner_id != self._cluster_uid:  # Anyone can write a report, so its source is named.
            self.unknowns[f"The owner id {owner_id} is from a report in the namespace {home}."] = None
        return owner_id

    def owner_id(self, namespace: str) -> str | None:
        if (found := self.install_serving(namespace)) is None:
            self.unknowns[
                "The owner id is unknown, so ownership is judged by object name. Pass --owner-id."
            ] = None
        return found

    async def stored(self, obj: R) -> R | None:
        if self.client is None:
            return None
        try:
            return await self.client.get(type(obj), obj.metadata.name, obj.metadata.namespace)
        except Forbidden:
            self._forbidden.add((type(obj), obj.metadata.namespace))
            what = f"{obj.api.plural} in {obj.metadata.namespace}"
            self.unknowns[f"Reading {what} is forbidden, so {_WITHOUT_OBJECTS}."] = None
            return None

    def sees(self, obj: Resource) -> bool:
        """Whether None from `stored` meant that there is no such object."""
        return self.client is not None and (type(obj), obj.metadata.namespace) not in self._forbidden

    async def namespace(self, name: str) -> Metadata | None:
        """None if it cannot be read. One that does not exist is empty."""
        if self.client is not None and name not in self._namespaces:
            try:
                found = await self.client.get(Namespace, name)
                self._namespaces[name] = found.metadata if found else Metadata()
            except Forbidden:
                self._namespaces[name] = None
                self.unknowns[f"Reading the namespace {name} is forbidden, so it may be paused."] = None
        return self._namespaces.get(name)

    async def refusal(self, obj: Resource, stored: Resource | None) -> str | None:
        """Why the API server would refuse `obj`. Only it can run the CRD's CEL rules, in a dry run."""
        if self.client is None:
            return None
        body, path = to_manifest(obj), path_to(obj.api, obj.metadata.namespace)
        body.pop("status", None)
        if stored is not None:
            path = path_to(obj.api, *obj.key)
            body["metadata"]["resourceVersion"] = stored.metadata.resource_version
        try:
            await self.client.transport.json(
                "PUT" if stored else "POST", path, body, params={"dryRun": "All"}
            )
        except Invalid as error:
            return f"the API server refuses it: {error.message}"
        except (Forbidden, NotFound, Conflict):
            self.unknowns["The API server allowed no dry run, so its own rules were not checked."] = None
        return None


def surviving(stored: Resource, name: str) -> dict[str, str]:
    """The `labels` or `annotations` that an apply leaves in place, such as a pause that was set by hand."""
    try:
        applied: Any = set(json.loads(stored.metadata.annotations[LAST_APPLIED])["metadata"][name])
    except (KeyError, TypeError, ValueError):
        applied = ()
    present: dict[str, str] = getattr(stored.metadata, name)
    return {key: value for key, value in present.items() if key not in applied and key != LAST_APPLIED}
