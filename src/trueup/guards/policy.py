"""What annotations and flags say about an object. Pure, and unknown values always take the safe side."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from trueup.documents import excerpt
from trueup.durations import parse_duration
from trueup.guards.settings import GuardSettings
from trueup.kube.model.objects import Api
from trueup.kube.schema.validation import nearest, suggestion

DELETION_POLICY = "trueup.dev/deletion-policy"
DELETION_PROTECTION = "trueup.dev/deletion-protection"
ADOPTION_POLICY = "trueup.dev/adoption-policy"
READ_ONLY = "trueup.dev/read-only"
PAUSED = "trueup.dev/paused"
RECOVERY_WINDOW = "trueup.dev/recovery-window"
# The values that each takes. A duration is checked where it is parsed.
_VALUES = {
    DELETION_POLICY: ("delete", "retain"),
    DELETION_PROTECTION: ("true", "false"),
    ADOPTION_POLICY: ("adopt", "adopt-or-create"),
    READ_ONLY: ("true", "false"),
    PAUSED: ("true", "false"),
    RECOVERY_WINDOW: (),
}
_KEYS = tuple(_VALUES)
POLICY_PREFIX = "trueup.dev/"
# With the one that `ctx.apply` puts on a child.
KNOWN_KEYS = (*_KEYS, "trueup.dev/applied")

NAMESPACE_UNREAD = "the namespace's annotations cannot be read"
# A tenant can put tens of thousands of annotations on an object, and comparing is slow.
_MOST_COMPARED = 200
_SETTLE = f"Set the annotation {DELETION_POLICY} on the object to retain or delete"

Place = Literal["object", "namespace"]


class Annotation(NamedTuple):
    """Another controller's annotation, with the value that trueup's own would have."""

    key: str
    value: str


class Aliases(Protocol):
    """Another controller's annotations, by the trueup key that each stands for, with trueup's values."""

    def __call__(self, annotations: Mapping[str, str], *, on_namespace: bool) -> Mapping[str, Annotation]: ...


@dataclass(frozen=True)
class DeletionPolicy:
    """For `unknown`, `source` says what is wrong and how to settle it."""

    value: Literal["delete", "retain", "unknown"]
    source: str
    # Where it is stated. None for a flag, or a Namespace that cannot be read.
    place: Place | None = None

    @property
    def is_on_object(self) -> bool:
        return self.place == "object"


@dataclass(frozen=True)
class Policy:
    """What `read_policy` finds."""

    deletion: DeletionPolicy
    protected: bool
    adoption: str | None
    read_only: bool
    paused_by: str | None
    # An annotation whose value cannot be understood. Nothing is written while there is one.
    problem: str | None
    # An annotation whose key is not known. It may be a misspelt retain, so nothing is deleted.
    unknown_key: str | None = None
    recovery_window: float = 0.0

    @property
    def obstacle(self) -> tuple[str, str] | None:
        """The reason and the cause of the first thing that makes any deletion wait."""
        causes = {
            "Paused": self.paused_by and f"it is paused by {self.paused_by}",
            "InvalidAnnotation": self.problem,
            "UnknownAnnotation": self.unknown_key,
            "DeletionProtected": self.protected and f"its source or Namespace has {DELETION_PROTECTION}",
            "DeletionPolicyUnknown": self.deletion.value == "unknown" and self.deletion.source,
        }
        return next(((reason, cause) for reason, cause in causes.items() if cause), None)


@dataclass(frozen=True)
class _Found:
    annotation: Annotation
    place: Place

    @property
    def value(self) -> str:
        return self.annotation.value.strip().lower()

    def __str__(self) -> str:
        return f"the {self.place}'s annotation {self.annotation.key}"


def _find(annotations: Mapping[str, str], place: Place, aliases: Aliases | None) -> dict[str, list[_Found]]:
    """The policy annotations on an object or a namespace, by trueup's key."""
    found = {
        key: [_Found(Annotation(key, annotations[key]), place)] if key in annotations else [] for key in _KEYS
    }
    for key, alias in aliases(annotations, on_namespace=place == "namespace").items() if aliases else ():
        found.setdefault(key, []).append(_Found(alias, place))
    return found


def _stated_policy(found: list[_Found]) -> DeletionPolicy | None:
    """Where two annotations on one object disagree, the safer wins."""
    if retaining := next((one for one in found if one.value == "retain"), None):
        return DeletionPolicy("retain", str(retaining), retaining.place)
    if odd := next((one for one in found if one.value != "delete"), None):
        return DeletionPolicy("unknown", f"{odd} is {odd.annotation.value[:100]!r}. {_SETTLE}", odd.place)
    return DeletionPolicy("delete", str(found[0]), found[0].place) if found else None


def _deletion_policy(
    api: Api, on_object: list[_Found], on_namespace: list[_Found] | None, settings: GuardSettings
) -> DeletionPolicy:
    if policy := _stated_policy(on_object):
        return policy
    if on_namespace is None:
        advice = f"{_SETTLE}, or grant the operator get on the Namespace"
        return DeletionPolicy("unknown", f"{NAMESPACE_UNREAD}. {advice}")
    if policy := _stated_policy(on_namespace):
        return policy
    return policy_by_flags(api, settings)


def policy_by_flags(api: Api | None, settings: GuardSettings) -> DeletionPolicy:
    value, source = settings.deletion_policy, "--deletion-policy"
    for name, stated in settings.resource_deletion_policies:
        if api and api.is_named(name):
            value, source = stated, "--resource-deletion-policy"
    return DeletionPolicy("delete" if value == "delete" else "retain", source)


def policy_annotations(annotations: Mapping[str, str]) -> dict[str, str]:
    """Those that are trueup's, or were probably meant to be."""
    return {
        key: value
        for count, (key, value) in enumerate(annotations.items())
        if key.startswith(POLICY_PREFIX) or (count < _MOST_COMPARED and _looks_like_ours(key))
    }


@functools.lru_cache(4096)
def _looks_like_ours(key: str) -> bool:
    prefix, name = key.partition("/")[0], key.rpartition("/")[2]
    return bool(
        nearest(prefix, [POLICY_PREFIX[:-1]], 0.85)  # truup.dev/paused
        or nearest(key, _KEYS, 0.92)  # trueup.dev.paused
        or ("trueup" in key.lower() and nearest(POLICY_PREFIX + name, _KEYS, 0.9))  # aws.trueup.dev/paused
    )


def _unknown_key(annotations: Mapping[str, str], place: Place) -> str | None:
    key = next((key for key in policy_annotations(annotations) if key not in KNOWN_KEYS), None)
    return key and f"the {place}'s annotation {key} is not one of trueup's; {suggestion(key, _KEYS)}"


def mistake_in(key: str, value: object) -> str | None:
    """What is wrong with an annotation in a manifest."""
    if key not in KNOWN_KEYS and _looks_like_ours(key):
        return f"unknown annotation; {suggestion(key, _KEYS)}"
    if (values := _VALUES.get(key)) and isinstance(value, str) and value.strip().lower() not in values:
        return f"{excerpt(value)!r} is not allowed; {suggestion(value, values)}"
    return None


def _recovery_window(found: list[_Found], default: float) -> float | str:
    """The seconds, or what is wrong."""
    try:
        return parse_duration(found[0].value) if found else default
    except ValueError as error:
        return f"{found[0]} is wrong: {str(error)[:200]}"


def read_policy(
    api: Api,
    on_object: Mapping[str, str],
    on_namespace: Mapping[str, str] | None,
    settings: GuardSettings,
    aliases: Aliases | None = None,
) -> Policy:
    """`on_namespace` is None when the namespace cannot be read."""
    own, inherited = _find(on_object, "object", aliases), _find(on_namespace or {}, "namespace", aliases)
    stated = own | {PAUSED: own[PAUSED] + inherited[PAUSED]}
    adoption, read_only, paused = stated[ADOPTION_POLICY], stated[READ_ONLY], stated[PAUSED]
    allowed = [(one, _VALUES[key]) for key in (READ_ONLY, PAUSED, ADOPTION_POLICY) for one in stated[key]]
    problems = (
        f"{one} is {one.annotation.value[:100]!r}. Set it to {' or '.join(values)}, or remove it"
        for one, values in allowed
        if one.value not in values
    )
    from_namespace = None if on_namespace is None else inherited[DELETION_POLICY]
    deletion = _deletion_policy(api, own[DELETION_POLICY], from_namespace, settings)
    if looking := next((one for one in read_only if one.value == "true"), None):
        deletion = DeletionPolicy("retain", str(looking), looking.place)
    protection = own[DELETION_PROTECTION] + inherited[DELETION_PROTECTION]
    window = _recovery_window(own[RECOVERY_WINDOW] + inherited[RECOVERY_WINDOW], settings.recovery_window)
    return Policy(
        deletion=deletion,
        protected=bool(protection) and protection[0].annotation.value.lower() != "false",
        adoption=adoption[0].value if adoption else None,
        read_only=looking is not None,
        paused_by=next((str(one) for one in paused if one.value == "true"), None),
        problem=next(problems, window if isinstance(window, str) else None),
        unknown_key=_unknown_key(on_object, "object") or _unknown_key(on_namespace or {}, "namespace"),
        recovery_window=0.0 if isinstance(window, str) else window,
    )
