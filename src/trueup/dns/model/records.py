"""Record sets, and what it means for two to be the same."""

import ipaddress
import re
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import idna
import msgspec

RECORD_TYPES = ("A", "AAAA", "CNAME", "TXT", "MX", "SRV", "NS", "CAA")
ADDRESS_TYPES = ("A", "AAAA", "CNAME")
DEFAULT_TTL = 300

_TXT_STRING = re.compile(r'"((?:[^"\\]|\\.)*)"', re.DOTALL)
_TXT_VALUE = re.compile(rf"\s*(?:{_TXT_STRING.pattern}\s*)+", re.DOTALL)
_ESCAPE = re.compile(rb"\\([0-3][0-7]{2}|.)", re.DOTALL)
_LONGEST_STRING = 255

# A record's place under its name: the type and the set identifier.
Slot = tuple[str, str]


class Alias(msgspec.Struct, frozen=True):
    name: str
    # None stands for the record's own zone, until the zone is known.
    zone_id: str | None
    evaluate_health: bool


class RecordSet(msgspec.Struct, frozen=True, gc=False):
    """Names are lower case, with no escapes and no final dot. Values are as the provider holds them."""

    name: str
    type: str
    values: tuple[str, ...] = ()
    # None on an alias. On a wanted record it means unset: written as the default and never compared.
    ttl: int | None = None
    alias: Alias | None = None
    set_id: str = ""
    # Sorted pairs named as in the aws- annotations, such as ("weight", "10") or ("health-check-id", ...).
    routing: tuple[tuple[str, str], ...] = ()

    @property
    def slot(self) -> Slot:
        return self.type, self.set_id

    @property
    def policy(self) -> frozenset[str]:
        """The kind of routing, such as weight or geolocation."""
        return frozenset(key.partition("-")[0] for key, _ in self.routing if key != "health-check-id")

    def __str__(self) -> str:
        parts = [self.name, self.type]
        parts += [f"[{self.set_id}]"] if self.set_id else []
        parts += ["alias", self.alias.name] if self.alias else [", ".join(self.values)]
        notes = [f"ttl={self.ttl}"] if self.ttl is not None else []
        notes += [f"{key}={value}" for key, value in self.routing]
        notes += [f"evaluate-target-health={str(self.alias.evaluate_health).lower()}"] if self.alias else []
        return " ".join(parts) + (f" ({', '.join(notes)})" if notes else "")


class RecordChange(NamedTuple):
    """There is no upsert: a DELETE of what was read and a CREATE, in one batch, are a compare-and-swap."""

    action: Literal["CREATE", "DELETE"]
    record: RecordSet


def is_within(name: str, domain: str) -> bool:
    return name == domain or name.endswith(f".{domain}")


def to_ascii(text: str) -> str:
    """Lower case, with each label in Punycode if it needs that. It raises ValueError."""
    mapped = text if text.isascii() else idna.uts46_remap(text, std3_rules=False)
    labels = mapped.strip().lower().split(".")
    return ".".join(label if label.isascii() else idna.alabel(label).decode() for label in labels)


def is_valid_length(name: str) -> bool:
    return len(name) <= 253 and all(0 < len(label) <= 63 for label in name.split("."))


def txt_bytes(value: str) -> bytes:
    """The text of a TXT value, whether it is quoted strings or bare."""
    if not _TXT_VALUE.fullmatch(value):
        return value.encode(errors="replace")
    quoted = "".join(_TXT_STRING.findall(value)).encode(errors="replace")
    return _ESCAPE.sub(lambda found: bytes([int(found[1], 8)]) if len(found[1]) == 3 else found[1], quoted)


def txt_value(text: bytes) -> str:
    """One value made of quoted strings of at most 255 bytes."""

    def escaped(byte: int) -> str:
        if byte in b'"\\':
            return f"\\{chr(byte)}"
        return chr(byte) if 32 <= byte < 127 else f"\\{byte:03o}"

    chunks = [text[start : start + _LONGEST_STRING] for start in range(0, len(text) or 1, _LONGEST_STRING)]
    return " ".join('"' + "".join(map(escaped, chunk)) + '"' for chunk in chunks)


def _meaning(type: str, value: str) -> object:
    if type == "TXT":
        return txt_bytes(value)
    if type == "AAAA":
        try:
            return ipaddress.IPv6Address(value)
        except ValueError:
            return value
    if type == "CAA":
        return tuple(part.strip('"') for part in value.split(maxsplit=2))
    return " ".join(value.lower().split()).removesuffix(".")


def satisfies(existing: RecordSet, wanted: RecordSet) -> bool:
    """Whether nothing has to be written. Order, case, a final dot and TXT chunking are not differences."""
    if (existing.slot, existing.alias, existing.routing) != (wanted.slot, wanted.alias, wanted.routing):
        return False
    if wanted.ttl not in (None, existing.ttl):
        return False
    return existing.values == wanted.values or (
        {_meaning(wanted.type, v) for v in existing.values}
        == {_meaning(wanted.type, v) for v in wanted.values}
    )


def can_coexist(one: RecordSet, other: RecordSet) -> bool:
    """Whether a zone can hold both under one name."""
    if one.type != other.type:
        return "CNAME" not in (one.type, other.type)
    return one.set_id != other.set_id and bool(one.set_id and other.set_id) and one.policy == other.policy


class ZoneRecords:
    """A zone's record sets by name."""

    def __init__(self, records: Iterable[RecordSet] = ()) -> None:
        self._by_name: dict[str, tuple[RecordSet, ...]] = {}
        self.apply(RecordChange("CREATE", record) for record in records)

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_name)

    def at(self, name: str) -> tuple[RecordSet, ...]:
        return self._by_name.get(name, ())

    def get(self, name: str, slot: Slot) -> RecordSet | None:
        return next((record for record in self.at(name) if record.slot == slot), None)

    def put(self, name: str, records: Iterable[RecordSet]) -> None:
        if held := tuple(records):
            self._by_name[name] = held
        else:
            self._by_name.pop(name, None)

    def apply(self, changes: Iterable[RecordChange]) -> None:
        for action, record in changes:
            others = [held for held in self.at(record.name) if held.slot != record.slot]
            self.put(record.name, [*others, record] if action == "CREATE" else others)
