"""Typed Kubernetes objects. Only declared fields are decoded, which keeps caches small."""

import functools
import types
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any, ClassVar, NamedTuple, Self, TypeVar, dataclass_transform

import msgspec
from msgspec import field

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


@dataclass(frozen=True)
class Column:
    """A column of `kubectl get`. A `wide` one shows only with `-o wide`."""

    name: str
    path: str
    type: str = "string"
    wide: bool = False


@dataclass(frozen=True)
class Scale:
    """Lets `kubectl scale` and autoscalers work on a kind. `selector` is a label selector, as text."""

    replicas: str = ".spec.replicas"
    observed: str = ".status.replicas"
    selector: str | None = None


@dataclass(frozen=True, kw_only=True)
class Api:
    """Where the API server keeps a kind."""

    kind: str
    group: str
    version: str
    plural: str
    namespaced: bool = True
    # Defined by someone else, such as Kubernetes itself, so no CRD is generated for it.
    foreign: bool = False
    columns: tuple[Column, ...] = ()
    short_names: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    scale: Scale | None = None
    # Fields that people know from elsewhere: a dotted path, an OpenAPI type and advice. Unless the kind has
    # one, it is refused as not supported, and so is neither dropped nor taken for a misspelling.
    unsupported: tuple[tuple[str, str, str], ...] = ()
    # The dotted paths in the spec at and below which a string may refer to another object.
    referable: tuple[str, ...] = ()
    # Edits the schema that the annotations give, for a kind whose fields are known only at run time.
    refine_schema: Callable[[dict[str, Any]], None] | None = None

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    @property
    def qualified(self) -> str:
        return f"{self.plural}.{self.group}" if self.group else self.plural

    def is_named(self, word: str) -> bool:
        """By its kind, its plural or a short name, in any case, with or without `.group` after it."""
        return word.lower().removesuffix(f".{self.group}") in (
            self.kind.lower(),
            self.plural,
            *self.short_names,
        )

    @property
    def root(self) -> str:
        return f"/apis/{self.group}/{self.version}" if self.group else f"/api/{self.version}"


def _plural(kind: str) -> str:
    word = kind.lower()
    if word.endswith("y") and word[-2:-1] not in "aeiou":
        return word[:-1] + "ies"
    return word + ("es" if word.endswith(("s", "x", "ch", "sh")) else "s")


class _ModelMeta(msgspec.StructMeta):
    def __new__(cls, name: str, bases: tuple[type, ...], namespace: dict[str, Any], **options: Any) -> Any:
        api = {key: options.pop(key) for key in Api.__dataclass_fields__ if key in options}
        model: Any = super().__new__(cls, name, bases, namespace, **{"kw_only": True, **options})
        if api:
            if "group" not in api or "version" not in api:
                raise TypeError(f"class {name} needs both group= and version=")
            api.setdefault("kind", name)
            api.setdefault("plural", _plural(api["kind"]))
            api |= {key: tuple(value) for key, value in api.items() if isinstance(value, list)}
            model.api = Api(**api)
        return model


@dataclass_transform(kw_only_default=True, field_specifiers=(field,))
class Model(msgspec.Struct, metaclass=_ModelMeta, rename="camel"):
    """A spec, a status or a part of one. Fields are snake_case in Python and camelCase in Kubernetes."""


class Key(NamedTuple):
    """Names an object. The namespace is empty for a cluster-scoped one."""

    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name


@functools.lru_cache(maxsize=4096)
def _shared(text: str) -> str:
    """One copy of a word that many cached objects repeat. Unlike sys.intern, it is bounded."""
    return text


class OwnerReference(Model, omit_defaults=True):
    """One of an object's `ownerReferences`."""

    api_version: str
    kind: str
    name: str
    uid: str
    controller: bool = False
    block_owner_deletion: bool = False


class Metadata(Model, omit_defaults=True, gc=False):
    """An object's metadata."""

    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    creation_timestamp: str | None = None
    deletion_timestamp: str | None = None
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    finalizers: list[str] = field(default_factory=list)
    owner_references: list[OwnerReference] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.namespace = _shared(self.namespace)


class Condition(Model, gc=False):
    type: str
    status: Annotated[str, "True, False or Unknown."]
    reason: Annotated[str, "The cause, as one CamelCase word."] = ""
    message: Annotated[str, "The cause, and what to do next."] = ""
    observed_generation: int | None = None
    last_transition_time: str | None = None

    def __post_init__(self) -> None:
        self.type, self.status, self.reason = _shared(self.type), _shared(self.status), _shared(self.reason)


class Status(Model):
    """A status whose kstatus conditions (Ready, Reconciling, Stalled) the framework maintains."""

    observed_generation: Annotated[int | None, "The generation that this status describes."] = None
    conditions: Annotated[list[Condition], "Ready, and Reconciling or Stalled while they hold."] = field(
        default_factory=list
    )

    def condition(self, type: str) -> Condition | None:
        return next((c for c in self.conditions if c.type == type), None)


class Resource(Model):
    """A kind of Kubernetes object: `class Widget(Resource, group="example.com", version="v1")`.

    The other class keywords are `kind`, `plural`, `namespaced`, `foreign`, `columns`, `short_names`,
    `categories` and `scale`.
    """

    api: ClassVar[Api]
    metadata: Metadata

    @property
    def key(self) -> Key:
        return Key(self.metadata.namespace, self.metadata.name)

    def copy(self) -> Self:
        return msgspec.json.decode(msgspec.json.encode(self), type=type(self))


class Unstructured(Resource):
    """An object of a kind that has no model. `rest` has its other top-level fields, such as `data`."""

    spec: dict[str, Any] = field(default_factory=dict)
    status: dict[str, Any] = field(default_factory=dict)
    rest: dict[str, Any] = field(default_factory=dict)

    @staticmethod
    def of(
        api_version: str, kind: str, *, plural: str | None = None, namespaced: bool = True
    ) -> type["Unstructured"]:
        """The class for someone else's kind, such as `Unstructured.of("example.com/v1", "Backup")`."""
        group, _, version = api_version.rpartition("/")
        found: type[Unstructured] = _unstructured(group, version, kind, plural or _plural(kind), namespaced)
        return found


@functools.cache
def _unstructured(group: str, version: str, kind: str, plural: str, namespaced: bool) -> Any:
    """Cached, because a controller finds its caches by class."""
    api = {"group": group, "version": version, "plural": plural, "namespaced": namespaced, "foreign": True}
    return types.new_class(kind, (Unstructured,), api)


R = TypeVar("R", bound=Resource)
_LEAVES = frozenset((str, int, bool))


def to_plain(value: object) -> Any:
    """JSON-ready data in Kubernetes spelling, without unset fields."""
    return _without_nulls(msgspec.to_builtins(value))


def _without_nulls(value: Any) -> Any:
    if type(value) is dict:
        return {
            key: item if type(item) in _LEAVES else _without_nulls(item)
            for key, item in value.items()
            if item is not None
        }
    if type(value) in (list, tuple):
        return [_without_nulls(item) for item in value]
    return value


def to_manifest(obj: Resource) -> dict[str, Any]:
    fields = to_plain(obj)
    if isinstance(obj, Unstructured):  # Its kind may have no spec or no status.
        fields = fields.pop("rest") | {name: value for name, value in fields.items() if value}
    return {"apiVersion": obj.api.api_version, "kind": obj.api.kind, **fields}


def merge_patch(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    """The JSON merge patch that turns `old` into `new`."""
    patch: dict[str, Any] = {key: None for key in old if key not in new}
    for key, value in new.items():
        before = old.get(key)
        if before != value:
            nested = type(value) is dict and type(before) is dict
            patch[key] = merge_patch(old[key], value) if nested else value
    return patch


def timestamp(seconds: float, *, precise: bool = False) -> str:
    """Seconds since the epoch as a Kubernetes Time, or as a MicroTime if `precise`."""
    moment = datetime.fromtimestamp(seconds, UTC).isoformat(timespec="microseconds" if precise else "seconds")
    return moment.removesuffix("+00:00") + "Z"


def epoch_seconds(stamp: str) -> float:
    """The reverse of `timestamp`."""
    return datetime.fromisoformat(stamp).timestamp()
