"""What one watch knows: its objects and their indexes. No I/O."""

from collections.abc import Callable, Iterable, Mapping
from typing import Generic, NamedTuple, TypeAlias

from trueup.kube.model.decoding import Unreadable
from trueup.kube.model.objects import Key, R

Indexer: TypeAlias = Callable[[R], Iterable[str]]
Delta: TypeAlias = tuple[R | Unreadable | None, R | Unreadable | None]


def _revision(obj: R | Unreadable) -> int:
    return int(obj.metadata.resource_version)


class _Tombstone(NamedTuple):
    uid: str
    revision: int  # the last one seen before the delete


class Store(Generic[R]):
    """Merges a watch with the replies to this process's own writes, which may arrive in either order."""

    def __init__(self, indexers: Mapping[str, Indexer[R]]) -> None:
        self.objects: dict[Key, R | Unreadable] = {}
        self.unreadable: set[Key] = set()
        self.revision = 0
        self._indexers = indexers
        self._index: dict[tuple[str, str], set[Key]] = {}
        self._filed: dict[Key, tuple[tuple[str, str], ...]] = {}
        # Deleted by this process, and not yet reported by the watch.
        self._tombstones: dict[Key, _Tombstone] = {}

    def lookup(self, index: str, value: str) -> set[Key]:
        return self._index.get((index, value), set())

    def known_or(self, obj: R | Unreadable) -> R | Unreadable:
        """The stored object if it is the same, so that a listing does not hold a second copy of each."""
        known = self.objects.get(obj.key)
        is_same = known is not None and known.metadata.resource_version == obj.metadata.resource_version
        return known if known is not None and is_same else obj

    def drop(self, key: Key) -> Delta[R]:
        return self._set(key, None)

    def replace(self, listed: Iterable[R | Unreadable], revision: int) -> list[Delta[R]]:
        """Swaps in a full listing and returns what changed or vanished."""
        fresh = {obj.key: obj for obj in listed}
        self._tombstones = {
            key: tombstone
            for key, tombstone in self._tombstones.items()
            if tombstone.revision > max(revision, self.revision)
            or (key in fresh and fresh[key].metadata.uid == tombstone.uid)
        }
        fresh = {key: obj for key, obj in fresh.items() if key not in self._tombstones}
        # A write made while the listing ran is newer than it.
        fresh |= {k: obj for k, obj in self.objects.items() if _revision(obj) > max(revision, self.revision)}
        changes = [self._set(key, None) for key in self.objects.keys() - fresh.keys()]
        for key, obj in fresh.items():
            known = self.objects.get(key)
            if known is None or _revision(known) != _revision(obj):
                changes.append(self._set(key, obj))
        self.revision = revision
        return changes

    def watched(self, obj: R | Unreadable, *, deleted: bool) -> Delta[R] | None:
        key, self.revision = obj.key, _revision(obj)
        if self._is_buried(obj):
            if deleted and self._tombstones[key].uid == obj.metadata.uid:
                del self._tombstones[key]
            return None
        known = self.objects.get(key)
        if deleted:
            return self._set(key, None) if known is not None and _revision(known) <= self.revision else None
        return self._set(key, obj) if known is None or _revision(known) < self.revision else None

    def written(self, obj: R | Unreadable) -> Delta[R] | None:
        known = self.objects.get(obj.key)
        if _revision(obj) <= max(self.revision, _revision(known) if known is not None else 0):
            return None
        return None if self._is_buried(obj) else self._set(obj.key, obj)

    def deleted(self, key: Key, uid: str) -> Delta[R] | None:
        known = self.objects.get(key)
        if known is None or known.metadata.uid != uid:
            return None
        self._tombstones[key] = _Tombstone(uid, _revision(known))
        return self._set(key, None)

    def _is_buried(self, obj: R | Unreadable) -> bool:
        """Whether this is an object that this process deleted, or an earlier one of the same name."""
        tombstone = self._tombstones.get(obj.key)
        return tombstone is not None and (
            obj.metadata.uid == tombstone.uid or _revision(obj) <= tombstone.revision
        )

    def _set(self, key: Key, new: R | Unreadable | None) -> Delta[R]:
        old = self.objects.get(key)
        for entry in self._filed.pop(key, ()):
            self._index[entry].discard(key)
            if not self._index[entry]:
                del self._index[entry]
        if new is None:
            del self.objects[key]
        else:
            new = self.objects[key] = new if isinstance(new, Unreadable) else self._file(new)
        (self.unreadable.add if isinstance(new, Unreadable) else self.unreadable.discard)(key)
        return old, new

    def _file(self, obj: R) -> R | Unreadable:
        """Indexes the object. One that an indexer cannot handle is unreadable, and fails alone."""
        entries: set[tuple[str, str]] = set()
        for name, indexer in self._indexers.items():
            try:
                entries.update((name, value) for value in indexer(obj))
            except Exception as error:
                # Only the error's type: its text may quote a Secret.
                return Unreadable(obj.api, obj.metadata, f"the index {name!r} raised {type(error).__name__}")
        if entries:
            self._filed[obj.key] = tuple(entries)
        for entry in entries:
            self._index.setdefault(entry, set()).add(obj.key)
        return obj
