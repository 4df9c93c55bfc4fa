"""The objects of every kind: a list to search, and all that is known of one. A spec is never given out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

from trueup import Key
from trueup.ext import Event
from trueup.kube.errors import Forbidden
from trueup.kube.model.objects import Api, Condition
from trueup.managed.pending import PendingDeletion
from trueup.managed.references.resolution import allows, apis_named
from trueup.managed.references.syntax import Reference, references_within
from trueup.operations.decisions.history import PastWrite, writes_about
from trueup.operations.status.objects import AnyKind, Found
from trueup.operations.status.overview import read_objects, read_pending
from trueup.operations.status.reader import ClusterReader, Gap

ObjectState = Literal["stalled", "held", "deleting", "paused", "working", "unseen", "ready"]
STATES: tuple[ObjectState, ...] = get_args(ObjectState)
PAGE = 100
_MOST_EVENTS = 20


@dataclass(frozen=True, slots=True)
class Row:
    api: Api
    obj: AnyKind

    @property
    def ready(self) -> Condition | None:
        """None until the operator has seen the present spec."""
        found = self.obj.status.condition("Ready")
        return found if found and found.observed_generation == self.obj.metadata.generation else None

    @property
    def state(self) -> ObjectState:
        status, ready = self.obj.status, self.ready
        if ready and ready.reason == "Paused":
            return "paused"
        if ready and (stalled := status.condition("Stalled")) and stalled.status == "True":
            return "held" if status.hold else "stalled"
        if self.obj.metadata.deletion_timestamp:
            return "deleting"
        return "unseen" if ready is None else "ready" if ready.status == "True" else "working"

    @property
    def command(self) -> str:
        namespace, name = self.obj.key
        return f"kubectl describe {self.api.qualified} {name}" + (f" -n {namespace}" if namespace else "")


@dataclass(frozen=True, kw_only=True)
class ObjectFilter:
    text: str = ""
    kind: str = ""
    namespace: str = ""
    state: str = ""
    page: int = 1


@dataclass(frozen=True)
class Listing:
    rows: Sequence[Row]
    matching: int
    total: int
    # What there is to filter by.
    kinds: dict[str, str]
    namespaces: Sequence[str]
    states: dict[ObjectState, int]
    recovering: Sequence[PendingDeletion]
    gaps: Sequence[Gap]


async def list_resources(
    reader: ClusterReader, namespace: str | None, home: str, search: ObjectFilter
) -> Listing:
    """Those that need a person come first."""
    rows = [Row(*each) for each in await read_objects(reader, namespace, home) if _has_conditions(each[0])]
    words = search.text.lower().split()

    def matches(row: Row) -> bool:
        meta, status = row.obj.metadata, row.obj.status
        if search.kind not in ("", row.api.qualified) or search.namespace not in ("", meta.namespace):
            return False
        said = f"{row.api.kind} {row.obj.key} {status.arn} {row.ready and row.ready.reason}" if words else ""
        return all(word in said.lower() for word in words)

    found = [(row.state, row) for row in rows if matches(row)]
    counts = Counter(state for state, _ in found)
    shown = sorted(
        (each for each in found if search.state in ("", each[0])), key=lambda e: STATES.index(e[0])
    )
    apis = sorted({row.api for row in rows}, key=lambda api: (api.kind, api.group))
    shared = Counter(api.kind for api in apis)
    start = (search.page - 1) * PAGE
    return Listing(
        rows=[row for _, row in shown[start : start + PAGE]],
        matching=len(shown),
        total=len(rows),
        kinds={api.qualified: api.kind + f" ({api.group})" * (shared[api.kind] > 1) for api in apis},
        namespaces=sorted({row.obj.metadata.namespace for row in rows}),
        states={state: counts[state] for state in STATES if counts[state]},
        recovering=sorted(await read_pending(reader, namespace, home), key=lambda record: record.due),
        gaps=list({(gap.what, gap.where): gap for gap in reader.gaps}.values()),
    )


def _has_conditions(api: Api) -> bool:
    """An Account has no status, so it would look unseen for ever."""
    return api.qualified != "accounts.aws.trueup.dev"


@dataclass(frozen=True)
class Link:
    """A reference. `row` is the object at its other end, or None if that was not found."""

    kind: str
    key: Key
    attributes: Sequence[str]
    row: Row | None


@dataclass(frozen=True)
class Detail:
    row: Row
    refers_to: Sequence[Link]
    referred_by: Sequence[Link]
    # The newest first.
    events: Sequence[Event]
    writes: Sequence[PastWrite]
    gaps: Sequence[Gap]


async def read_resource(
    reader: ClusterReader, namespace: str | None, home: str, qualified: str, key: Key
) -> Detail | None:
    objects = await read_objects(reader, namespace, home)
    if (found := next((f for f in objects if f[0].qualified == qualified and f[1].key == key), None)) is None:
        return None
    row, events = Row(*found), list[Event]()
    try:
        fields = f"involvedObject.uid={row.obj.metadata.uid}"
        events = await reader.client.list(Event, key.namespace or "default", fields=fields)
    except Forbidden:
        reader.gaps.append(Gap(what="events", where=key.namespace, cause="you may not list them"))
    events.sort(key=lambda event: (event.last_timestamp or "", event.event_time or ""), reverse=True)
    writes = writes_about(None, events)[::-1]
    links = list(_targets(row, objects)), list(_referrers(row, objects))
    return Detail(row, *links, events[:_MOST_EVENTS], writes, reader.gaps)


def _references(obj: Any) -> list[Reference]:
    return references_within(bytes(obj.spec).decode(), obj.metadata.namespace)


def _meant(reference: Reference, objects: Sequence[Found]) -> Found | None:
    """Which kinds the operator serves is not known here, so it chooses among the objects that exist."""
    named = {api: obj for api, obj in objects if obj.key == reference.key}
    return next(((api, named[api]) for api in apis_named(reference, named)), None)


def deleted_targets(spec: str, namespace: str, objects: Sequence[Found]) -> tuple[list[Row], list[Row]]:
    """The deleted objects that a spec refers to, directly or not: those that allow it, and the others."""
    allowed, others = list[Row](), list[Row]()
    queue = [(each, namespace) for each in references_within(spec, namespace)]
    for reference, origin in queue:
        row = Row(*found) if (found := _meant(reference, objects)) else None
        if row is None or row in allowed or not row.obj.metadata.deletion_timestamp:
            continue
        if allows(row.obj, origin):
            allowed.append(row)
            queue += [(each, row.obj.metadata.namespace) for each in _references(row.obj)]
        elif row not in others:
            others.append(row)
    return allowed, [row for row in others if row not in allowed]


def _targets(row: Row, objects: Sequence[Found]) -> Iterator[Link]:
    by_target: dict[Reference, list[str]] = {}
    for reference in _references(row.obj):
        by_target.setdefault(reference._replace(attribute=""), []).append(reference.attribute)
    for reference, attributes in by_target.items():
        found = _meant(reference, objects)
        yield Link(reference.kind, reference.key, attributes, found and Row(*found))


def _referrers(row: Row, objects: Sequence[Found]) -> Iterator[Link]:
    namesakes = [found for found in objects if found[1].key == row.obj.key]
    for api, obj in objects:
        meant = (each for each in _references(obj) if (_meant(each, namesakes) or [None])[0] == row.api)
        if attributes := [each.attribute for each in meant]:
            yield Link(api.kind, obj.key, attributes, Row(api, obj))
