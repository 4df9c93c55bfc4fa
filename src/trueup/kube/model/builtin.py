"""The few built-in kinds that the framework itself reads and writes."""

from msgspec import field

from trueup.kube.model.decoding import Unreadable
from trueup.kube.model.objects import Api, Key, Model, Resource


class Namespace(Resource, group="", version="v1", namespaced=False, foreign=True):
    """A Namespace, with its metadata only."""


class ConfigMap(Resource, group="", version="v1", foreign=True):
    """The built-in kind."""

    data: dict[str, str] = field(default_factory=dict)


class Secret(Resource, group="", version="v1", foreign=True):
    """The built-in kind. Its data is bytes."""

    type: str | None = None
    data: dict[str, bytes] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"Secret({self.key}, keys={sorted(self.data)})"


class LeaseSpec(Model):
    holder_identity: str | None = None
    lease_duration_seconds: int | None = None
    acquire_time: str | None = None
    renew_time: str | None = None
    lease_transitions: int = 0


class Lease(Resource, group="coordination.k8s.io", version="v1", foreign=True):
    spec: LeaseSpec = field(default_factory=LeaseSpec)


class ObjectReference(Model):
    api_version: str = ""
    kind: str = ""
    namespace: str = ""
    name: str = ""
    uid: str = ""

    @property
    def key(self) -> Key:
        return Key(self.namespace, self.name)

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    def is_of(self, api: Api) -> bool:
        """Another API group may have a kind of the same name."""
        return (self.kind, self.group) == (api.kind, api.group)


class Event(Resource, group="", version="v1", foreign=True):
    """A Kubernetes Event."""

    involved_object: ObjectReference
    type: str = "Normal"
    reason: str = ""
    message: str = ""
    action: str = ""
    count: int = 1
    event_time: str | None = None
    first_timestamp: str | None = None
    last_timestamp: str | None = None
    reporting_component: str = ""
    reporting_instance: str = ""


def reference_to(obj: Resource | Unreadable) -> ObjectReference:
    meta = obj.metadata
    return ObjectReference(
        api_version=obj.api.api_version,
        kind=obj.api.kind,
        namespace=meta.namespace,
        name=meta.name,
        uid=meta.uid,
    )
