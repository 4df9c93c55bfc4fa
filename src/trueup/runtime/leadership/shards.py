"""Which shard a namespace or a zone belongs to, and which replica should hold each shard. Pure."""

import functools
import hashlib
from collections.abc import Collection
from dataclasses import dataclass


@functools.lru_cache(maxsize=8192)
def _hash(text: str) -> int:
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8])


def shard_of(name: str, count: int) -> int:
    """Every release must agree on this. What has no namespace is the first shard's."""
    return _hash(name) % count if name else 0


@dataclass(frozen=True)
class Shards:
    """The shards that this replica works on, out of `count`. Without --shards, there is one."""

    count: int = 1
    held: frozenset[int] = frozenset({0})

    def holds(self, name: str) -> bool:
        """Whether a namespace, or anything else with a lasting name, is this replica's to write."""
        return self.count == 1 or shard_of(name, self.count) in self.held

    @property
    def has_first(self) -> bool:
        """The first shard's holder also does all the work that cannot be divided."""
        return 0 in self.held

    @property
    def share(self) -> float:
        """Its part of a budget. A replica that holds nothing still needs a little, for its checks."""
        return max(len(self.held), 1) / self.count


def assign(replicas: Collection[str], count: int) -> dict[int, str]:
    """Rendezvous hashing with even loads. All replicas get the same answer, and a change moves few shards."""
    if not replicas:
        return {}
    each, extra = divmod(count, len(replicas))
    loads, assigned = dict.fromkeys(replicas, 0), dict[int, str]()
    pairs = ((shard, replica) for shard in range(count) for replica in replicas)
    for shard, replica in sorted(pairs, key=lambda pair: _hash(f"{pair[0]}/{pair[1]}")):
        if shard not in assigned and loads[replica] < each + bool(extra):
            assigned[shard] = replica
            loads[replica] += 1
            extra -= loads[replica] > each
    return assigned
