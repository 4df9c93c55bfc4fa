"""Who decided what, and what trueup wrote lately."""

import time
from collections.abc import Sequence

from msgspec.structs import replace

from trueup import ConfigMap, Model
from trueup.ext import Client, Event, timestamp
from trueup.guards.history import HISTORY_LABEL, OVERFLOW, PastDecision, decode_history
from trueup.guards.holds import Hold, is_named, source_of
from trueup.kube.errors import Forbidden
from trueup.operations.status.reader import ClusterReader, Gap

_WRITES = frozenset(
    (
        *("Created", "Updated", "Deleted", "Adopted"),
        *("CreateFailed", "UpdateFailed", "DeleteFailed", "AdoptFailed"),
        *("RecordCreated", "RecordUpdated", "RecordDeleted"),
    )
)
# An operator may have any name, so this only leaves out the bulk of a cluster's Events.
_FROM_OPERATORS = ",".join(f"reportingComponent!={name}" for name in ("", "kubelet", "default-scheduler"))


class PastWrite(Model):
    at: str
    # What the Event is about, as KIND/NAMESPACE/NAME.
    source: str
    reason: str
    message: str
    count: int


class AuditTrail(Model):
    # Both have the oldest first.
    decisions: list[PastDecision]
    writes: list[PastWrite]
    # Some decisions were dropped early, for lack of room.
    overflowed: bool
    gaps: list[Gap]


async def read_history(client: Client, about: str | None, namespace: str | None, home: str) -> AuditTrail:
    reader = ClusterReader(client)
    past = await read_decisions(reader, namespace, home)
    writes = writes_about(about, await _events(reader, about, namespace or home))
    return replace(past, decisions=decisions_about(about, past.decisions), writes=writes)


async def read_decisions(reader: ClusterReader, namespace: str | None, home: str) -> AuditTrail:
    """A history without its writes."""
    now = timestamp(time.time())
    if namespace:
        holds = await reader.within(Hold, [namespace])
        stored = await reader.within(ConfigMap, [namespace], labels=HISTORY_LABEL)
    else:
        holds = await reader.everywhere(Hold, [home], enough=False)
        stored = await reader.everywhere(ConfigMap, [home], enough=False, labels=HISTORY_LABEL)
    decisions = {(each.namespace, each.id): each for hold in holds for each in hold.past_decisions()}
    for config_map in stored:
        for id, each in decode_history(config_map.data).items():
            if each is None:
                cause = "it cannot be read"
                reader.gaps.append(Gap(what=f"the decision {id}", where=str(config_map.key), cause=cause))
            elif each.kept_until > now:
                # A tenant can store a history too. It must not pass for the operator's.
                place = config_map.metadata.namespace
                decisions[place, id] = replace(each, namespace=place)
    return AuditTrail(
        decisions=sorted(decisions.values(), key=lambda each: each.at or now),
        writes=[],
        overflowed=any(each.data.get(OVERFLOW, "") > now for each in stored),
        gaps=reader.gaps,
    )


async def _events(reader: ClusterReader, about: str | None, home: str) -> list[Event]:
    """Events are in their object's namespace, or in the operator's once that is gone."""
    try:
        return await reader.client.list(Event, fields=_FROM_OPERATORS)
    except Forbidden:
        its_own = (about or "").split("/")[-2:-1]
        if not its_own:
            reader.gaps.append(Gap(what="events", where="the whole cluster", cause="you may not list them"))
        return await reader.within(Event, sorted({home, *its_own}))


def _matches(source: str | None, about: str) -> bool:
    """A search may also leave out the namespace."""
    if source is None:
        return False
    kind, name = source.partition("/")[0], source.rpartition("/")[2]
    return is_named(source, about) or about.lower() in (name, f"{kind}/{name}")


def _mentions(text: str, about: str) -> bool:
    """A DNS name or a resource's name is known only from the text."""
    return about.removesuffix(".") in (word.strip("():;,") for word in text.split())


def decisions_about(about: str | None, decisions: Sequence[PastDecision]) -> list[PastDecision]:
    """One whose list was cut short may be about anything, so it stays."""
    found = []
    for each in decisions:
        if about is None or about == each.hold:
            found.append(each)
            continue
        changes = [c for c in each.changes if _matches(c.source, about) or _mentions(c.line, about)]
        if changes or each.omitted:
            found.append(replace(each, changes=changes))
    return found


def writes_about(about: str | None, events: Sequence[Event]) -> list[PastWrite]:
    writes = (
        PastWrite(
            at=event.last_timestamp or "",
            source=source_of(event.involved_object.kind, event.involved_object.key),
            reason=event.reason,
            message=event.message,
            count=event.count,
        )
        for event in sorted(events, key=lambda event: (event.last_timestamp or "", event.event_time or ""))
        if event.reason in _WRITES and event.action == event.reason
    )
    return [w for w in writes if about is None or _matches(w.source, about) or _mentions(w.message, about)]
