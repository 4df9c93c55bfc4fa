"""The weighted records of one name and type must share a TTL, or the whole batch is refused. Pure."""

from collections.abc import Sequence

from trueup.dns.model.records import DEFAULT_TTL, RecordSet
from trueup.dns.planning.desired import NameClaim


def is_weighted(record: RecordSet) -> bool:
    """An alias has no TTL, so it takes no part."""
    return bool(record.set_id) and record.alias is None and "weight" in record.policy


def shared_ttl(members: Sequence[NameClaim], existing: Sequence[RecordSet], *, may_change: bool) -> int:
    """A group keeps its TTL until all of it can be rewritten, and all who set a TTL agree on another."""
    asked = {claim.record.ttl for claim in members if claim.record.ttl is not None}
    present = next((record.ttl for record in existing), None)
    if present is None:
        return min(asked, default=DEFAULT_TTL)
    holders = {claim.record.slot: claim.source.namespace for claim in members}
    asking = {claim.source.namespace for claim in members if claim.record.ttl is not None}
    # No tenant sets the TTL of another's record.
    agreed = len(asked) == 1 and all(holders.get(record.slot) in asking for record in existing)
    return min(asked) if may_change and agreed else present
