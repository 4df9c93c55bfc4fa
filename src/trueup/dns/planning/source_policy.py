"""What the policy annotations of a source and of its Namespace mean for its records. No I/O."""

import enum
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from trueup import Metadata
from trueup.dns.model.declarations import SourceEvent, SourceRef
from trueup.ext import GuardSettings, Namespace, Policy, is_exempt, policy_annotations, read_policy


class Note(enum.StrEnum):
    """What is remembered of a record, since annotations go with their object. The values are stored."""

    RETAIN = "retain"
    NAMESPACE_RETAIN = "namespace-retain"
    # Paused, protected or wrongly annotated.
    GUARDED = "guarded"
    NAMESPACE_GUARDED = "namespace-guarded"
    # It would have been deleted, but for a policy of retain.
    RETAINED = "retained"
    # Its source's CRD was deleted.
    CRD = "crd"


@dataclass(frozen=True, slots=True)
class SourcePolicy:
    # Why none of its records is written, and why none is deleted for now.
    frozen: SourceEvent | None = None
    waits: SourceEvent | None = None
    warning: SourceEvent | None = None
    retains: bool = False
    notes: frozenset[str] = frozenset()
    exempt: bool = False
    # Whether its Namespace exists and has been read.
    sees_namespace: bool = False


UNREAD = SourceEvent("NamespaceUnreadable", "its Namespace, which may be paused, has not been read yet")


class SourcePolicies:
    def __init__(self, settings: GuardSettings) -> None:
        self._settings = replace(settings, resource_deletion_policies=())
        # None for one that may not be read. One that is gone has no UID.
        self.namespaces: dict[str, Metadata | None] = {}
        # The namespaces that a plan has asked about in vain.
        self.unread: set[str] = set()
        # The kinds of source whose CRD may have been deleted.
        self.reinstalled: set[str] = set()
        # The UID and annotations of each source that has had any. They outlast it.
        self._annotated: dict[SourceRef, tuple[str, Mapping[str, str]]] = {}
        self._by_namespace: dict[str, SourcePolicy] = {}

    def see(self, ref: SourceRef, metadata: Metadata) -> None:
        own = policy_annotations(metadata.annotations)
        earlier = self._annotated.pop(ref, None)
        if own or (earlier and earlier[0] == metadata.uid):
            self._annotated[ref] = metadata.uid, own

    def see_namespace(self, name: str, found: Metadata | None) -> bool:
        """Says whether a plan may differ now."""
        if found is not None:
            found = Metadata(uid=found.uid, labels=found.labels, annotations=found.annotations)
        has_changed = name in self.unread or self.namespaces.get(name, found) != found
        self.namespaces[name] = found
        self.unread.discard(name)
        if has_changed:
            self._by_namespace.pop(name, None)
        return has_changed

    def is_first_hand(self, ref: SourceRef) -> bool:
        """Whether this process followed the source's annotations to the last."""
        return ref in self._annotated

    def keep_only(self, refs: Collection[SourceRef]) -> None:
        self._annotated = {ref: seen for ref, seen in self._annotated.items() if ref in refs}
        for name in self.namespaces.keys() - {ref.namespace for ref in refs}:
            del self.namespaces[name]
            self._by_namespace.pop(name, None)

    def of(self, ref: SourceRef | None, *, exists: bool = True) -> SourcePolicy:
        if ref is None:
            return self._read({}, Metadata(), exists)
        if (name := ref.namespace) not in self.namespaces:
            self.unread.add(name)
            return SourcePolicy(frozen=UNREAD, waits=UNREAD)
        if ref in self._annotated:
            return self._read(self._annotated[ref][1], self.namespaces[name], exists)
        if name not in self._by_namespace:
            self._by_namespace[name] = self._read({}, self.namespaces[name], exists)
        return self._by_namespace[name]

    def _read(self, own: Mapping[str, str], namespace: Metadata | None, exists: bool) -> SourcePolicy:
        inherited = None if namespace is None else namespace.annotations
        policy, alone = self._policy(own, inherited), self._policy(own, {})
        waits, notes, retains = _why_it_waits(policy), set[str](), policy.deletion.value == "retain"
        if _why_it_waits(alone):
            notes.add(Note.GUARDED)
            # Nobody can remove the annotation of an object that is gone, so a Hold takes its place.
            waits = waits if exists else _why_it_waits(self._policy({}, inherited))
        elif waits and namespace is not None:
            notes.add(Note.NAMESPACE_GUARDED)
        if retains and policy.deletion.place:
            notes.add(Note.RETAIN if policy.deletion.is_on_object else Note.NAMESPACE_RETAIN)
        unknown = policy.unknown_key and f"none of its records is deleted while {policy.unknown_key}"
        return SourcePolicy(
            frozen=_why_it_is_frozen(policy),
            waits=waits,
            warning=SourceEvent.warning("UnknownAnnotation", unknown) if unknown else None,
            retains=retains,
            notes=frozenset(notes),
            exempt=is_exempt(namespace, self._settings),
            sees_namespace=bool(namespace and namespace.uid),
        )

    def _policy(self, own: Mapping[str, str], inherited: Mapping[str, str] | None) -> Policy:
        # The kind matters only to --resource-deletion-policy, which does not govern DNS.
        return read_policy(Namespace.api, own, inherited, self._settings)


def _why_it_waits(policy: Policy) -> SourceEvent | None:
    return SourceEvent(*obstacle) if (obstacle := policy.obstacle) else None


def _why_it_is_frozen(policy: Policy) -> SourceEvent | None:
    if policy.paused_by or policy.problem:
        return _why_it_waits(policy)
    return SourceEvent("ReadOnly", f"{policy.deletion.source} is true") if policy.read_only else None
