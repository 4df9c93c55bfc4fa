"""A hosted zone's record sets, kept in listing order."""

from bisect import bisect_left, insort
from collections.abc import Iterator
from dataclasses import dataclass, field

from trueup.sandbox.aws.calls import Params
from trueup.sandbox.aws.route53.names import position
from trueup.sandbox.aws.route53.record_sets import Key

Sets = dict[Key, Params]
"""The record sets of one name."""

NAME_SERVERS = [f"ns-{number}.sandbox.invalid" for number in range(1, 5)]


@dataclass
class Zone:
    id: str
    name: str
    reference: str
    config: Params
    vpc: Params | None = None
    tags: dict[str, str] = field(default_factory=dict)
    count: int = 0
    changed_at: float = float("-inf")
    _sets: dict[str, Sets] = field(default_factory=dict)
    _order: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        def apex(kind: str, ttl: int, values: list[str]) -> Sets:
            records = [{"Value": value} for value in values]
            return {(kind, ""): {"Name": self.name, "Type": kind, "TTL": ttl, "ResourceRecords": records}}

        servers = [server + "." for server in NAME_SERVERS]
        authority = f"{servers[0]} hostmaster.sandbox.invalid. 1 7200 900 1209600 86400"
        self.replace(self.name, apex("NS", 172800, servers) | apex("SOA", 900, [authority]))

    def at(self, name: str) -> Sets:
        """A copy: only `replace` changes the zone."""
        return dict(self._sets.get(position(name), {}))

    def replace(self, name: str, sets: Sets) -> None:
        place = position(name)
        before = self._sets.pop(place, {})
        self.count += len(sets) - len(before)
        if sets:
            self._sets[place] = sets
        if sets and not before:
            insort(self._order, place)
        elif before and not sets:
            del self._order[bisect_left(self._order, place)]

    def listing(self, name: str | None = None, key: Key = ("", "")) -> Iterator[Params]:
        """The sets from a position on, which need not exist."""
        start = position(name) if name else ""
        for index in range(bisect_left(self._order, start), len(self._order)):
            place = self._order[index]
            sets = self._sets[place]
            yield from (sets[found] for found in sorted(sets) if (place, found) >= (start, key))

    def describe(self) -> Params:
        return {
            "Id": f"/hostedzone/{self.id}",
            "Name": self.name,
            "CallerReference": self.reference,
            "Config": self.config,
            "ResourceRecordSetCount": self.count,
        }
