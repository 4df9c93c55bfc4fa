"""What references stand for, and which objects depend on which. All that it reads comes from `Neighbours`."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from trueup.kube.model.builtin import ConfigMap
from trueup.kube.model.objects import Api, Key, Resource
from trueup.kube.schema.validation import suggestion
from trueup.managed.kind import Kind, ManagedKind, is_name_open, resolved_spec
from trueup.managed.references.syntax import CONFIG_MAP, Reference, parse, references_in, texts_in
from trueup.runtime.outcomes import PermanentError, TemporaryError

# On a target: the other namespaces that may refer to it, or `*`.
ALLOW_FROM = "references.trueup.dev/allow-from"
WAITING = "WaitingForReference"


class Offer(NamedTuple):
    """All of an object that those who refer to it depend on."""

    attributes: Mapping[str, str]
    is_ready: bool
    is_deleted: bool
    allowed: str


class Neighbours(Protocol):
    """The managed objects. A read that cannot tell raises, and never answers None."""

    @property
    def kinds(self) -> Sequence[Kind]: ...
    def get(self, kind: Kind, key: Key) -> Resource | None: ...
    def offer(self, kind: Kind, obj: Resource) -> Offer: ...
    async def config_map(self, key: Key) -> ConfigMap | None: ...


class Referrer(NamedTuple):
    obj: Resource

    @property
    def is_leaving(self) -> bool:
        return self.obj.metadata.deletion_timestamp is not None

    def __str__(self) -> str:
        return f"{self.obj.api.kind} {self.obj.key}"


def offer_of(kind: Kind, obj: Any) -> Offer:
    ready, meta = obj.status.condition("Ready"), obj.metadata
    return Offer(
        # A resource that is another's now is not what its referrers meant.
        {} if obj.status.ownership == "taken" else kind.attributes(obj),
        is_ready=ready is not None and (ready.status, ready.observed_generation) == ("True", meta.generation),
        is_deleted=meta.deletion_timestamp is not None,
        allowed=meta.annotations.get(ALLOW_FROM, ""),
    )


def apis_named(reference: Reference, apis: Iterable[Api]) -> list[Api]:
    """Of `Bucket.aws.trueup.dev` and `Bucket.s3.aws.trueup.dev`, a bare `Bucket` is the first."""
    start = f"{reference.group}." if reference.group else ""
    found = {
        api.group: api for api in apis if api.kind == reference.kind and f"{api.group}.".startswith(start)
    }
    return [api for group, api in found.items() if group.partition(".")[2] not in found]


def kinds_named(reference: Reference, kinds: Iterable[Kind]) -> list[Kind]:
    by_group = {api.group: kind for kind in kinds if (api := kind.resource.api).kind == reference.kind}
    return [by_group[api.group] for api in apis_named(reference, (k.resource.api for k in by_group.values()))]


def allows(target: Resource, namespace: str) -> bool:
    allowed = {each.strip() for each in target.metadata.annotations.get(ALLOW_FROM, "").split(",")}
    return namespace == target.metadata.namespace or not allowed.isdisjoint((namespace, "*"))


async def resolve(kind: ManagedKind[Any, Any], around: Neighbours) -> bool:
    """Brings `status.references` and the kind's spec up to date, or raises. It says whether they changed."""
    obj, status = kind.obj, kind.obj.status
    if not obj.api.referable:
        return False
    last, values = status.references or {}, {}
    is_deleted = obj.metadata.deletion_timestamp is not None
    # Only a release without references reaches a spec and leaves its texts without a value.
    reached = status.history.generation if status.history and status.history.converged else None
    is_older = not last and reached == obj.metadata.generation
    for text in texts_in(obj):
        if is_older or last.get(text) == text:
            values[text] = text
        elif is_deleted and text in last:
            values[text] = last[text]
        else:
            try:
                values[text] = await _value(text, kind, around, is_new=text not in last)
            except (PermanentError, TemporaryError):
                # A deletion needs only the resource's name.
                if not is_deleted or is_name_open(kind.spec):
                    raise
    # The resource still has the values of those that left the spec, until `forget_former`.
    before, status.references = kind.identity(kind.spec), last | values or None
    after = kind.identity(resolved_spec(obj))
    if before != after and (obj.metadata.finalizers or status.ownership) and not is_name_open(kind.spec):
        status.references = last
        raise PermanentError(
            f"its references now name {after}, but its resource is {before}, so nothing is written. "
            "Undo that change, or create another object",
            reason="ReferenceChanged",
        )
    kind.spec = resolved_spec(obj)
    return last | values != last


def forget_former(obj: Any) -> None:
    """Lets go of the references that left the spec, once the resource has lost their values."""
    if known := obj.status.references:
        obj.status.references = {text: known[text] for text in texts_in(obj) if text in known} or None


def references_in_use(obj: Any) -> list[Reference]:
    """With the former ones. A deleted object's do not count, since no cycle through them is noticed."""
    former = () if obj.metadata.deletion_timestamp else obj.status.references or ()
    return [*references_in(obj), *filter(None, (parse(text, obj.metadata.namespace) for text in former))]


async def _value(text: str, kind: ManagedKind[Any, Any], around: Neighbours, *, is_new: bool) -> str:
    obj = kind.obj
    if text.startswith("$$"):
        return text[1:]
    if (reference := parse(text, obj.metadata.namespace)) is None:
        if (name := text[2:-1]) not in kind.constants:
            raise _invalid(text, f"there is no such value; {suggestion(name, kind.constants)}")
        return kind.constants[name]
    if reference.kind == CONFIG_MAP:
        return await _from_config_map(text, reference, obj, around)
    of = _only_kind(text, reference, around)
    if path := cycle_through(obj, around):
        names = " -> ".join(f"{each.api.kind}/{each.metadata.name}" for each in (*path, obj))
        raise PermanentError(f"its references form a cycle: {names}. Remove one", reason="ReferenceCycle")
    target = _visible(text, reference, around.get(of, reference.key), obj)
    offer = around.offer(of, target)
    if is_new and offer.is_deleted:
        raise _waiting(text, "it is being deleted")
    value = offer.attributes.get(reference.attribute)
    if value is None and offer.attributes:
        advice = suggestion(reference.attribute, offer.attributes)
        raise _invalid(text, f"a {reference.kind} has no such attribute; {advice}")
    if not offer.is_ready and (is_new or not value):
        raise _waiting(text, "it is not Ready")
    if not value:
        raise _invalid(text, f"{reference.kind} {reference.key} has no value for that attribute")
    return value


def _only_kind(text: str, reference: Reference, around: Neighbours) -> Kind:
    match kinds_named(reference, around.kinds):
        case [only]:
            return only
        case []:
            raise _invalid(text, f"the operator serves no such kind. To mean this very text, write ${text}")
        case several:
            names = (f"{reference.kind}.{each.resource.api.group.partition('.')[0]}" for each in several)
            raise _invalid(text, f"several kinds have that name. Write {' or '.join(names)}")


def _visible(text: str, reference: Reference, target: Any, referrer: Resource) -> Any:
    """Another namespace does not learn whether the object exists."""
    namespace = referrer.metadata.namespace
    if target is not None and allows(target, namespace):
        return target
    if reference.key.namespace == namespace:
        raise _waiting(text, f"there is no {reference.kind} {reference.key}")
    raise _waiting(text, f"it does not exist, or its annotation {ALLOW_FROM} does not name {namespace}")


async def _from_config_map(text: str, reference: Reference, obj: Resource, around: Neighbours) -> str:
    found: ConfigMap = _visible(text, reference, await around.config_map(reference.key), obj)
    if not (value := found.data.get(reference.attribute)):
        raise _waiting(text, f"the key {reference.attribute} is missing or empty")
    return value


def _waiting(text: str, cause: str) -> TemporaryError:
    return TemporaryError(f"nothing is written until {text} has a value: {cause}", reason=WAITING)


def _invalid(text: str, cause: str) -> PermanentError:
    return PermanentError(f"{text} cannot be resolved: {cause}", reason="InvalidReference")


def targets_of(obj: Resource, around: Neighbours) -> list[Resource]:
    """The objects that it refers to, and may."""
    named = ((kind, each.key) for each in references_in(obj) for kind in kinds_named(each, around.kinds))
    found = (around.get(kind, key) for kind, key in dict.fromkeys(named))
    return [target for target in found if target is not None and allows(target, obj.metadata.namespace)]


def cycle_through(obj: Resource, around: Neighbours) -> list[Resource]:
    """The shortest chain of references that leads back to the object, beginning with it."""
    paths, seen = [[obj]], set[tuple[type, Key]]()
    for path in paths:
        for target in targets_of(path[-1], around):
            if (slot := (type(target), target.key)) == (type(obj), obj.key):
                return path
            if slot not in seen:
                seen.add(slot)
                paths.append([*path, target])
    return []


def referrers_of(kind: Kind, obj: Resource, among: Iterable[Resource], around: Neighbours) -> list[Referrer]:
    """The objects among these that refer to it."""

    def refers(other: Resource) -> bool:
        named = (each for each in references_in_use(other) if each.key == obj.key)
        return any(kind in kinds_named(each, around.kinds) for each in named)

    return [
        Referrer(other)
        for other in among
        if (type(other), other.key) != (type(obj), obj.key)
        and refers(other)
        and allows(obj, other.metadata.namespace)
    ]


def in_the_way(obj: Resource, found: Sequence[Referrer], around: Neighbours) -> list[Referrer]:
    """Those that must go, or let go, first. Deleted objects that refer to each other would wait for ever."""
    circle = {(type(each), each.key) for each in (cycle_through(obj, around) if found else ())}
    return [each for each in found if not (each.is_leaving and (type(each.obj), each.obj.key) in circle)]
