"""Puts a change's DNS deletions to the brake, which judges them against all the records that it owns."""

from collections import Counter
from collections.abc import Mapping

from trueup import TrueupError
from trueup.dns.model.filters import is_managed_name
from trueup.dns.sync.deletions import as_deletion
from trueup.dns.sync.zones.zone import staying_kinds
from trueup.ext import Burst, Deletion, GuardSettings, Ledger
from trueup.operations.dns.snapshot import DnsAccess, SourceClaims, Zones
from trueup.operations.plan.brake import foretell
from trueup.operations.plan.edit import Edit
from trueup.operations.plan.preview import Entry


async def ask_brake(
    edit: Edit,
    access: DnsAccess,
    after: SourceClaims,
    entries: Mapping[tuple[str, str], Entry],
    namespace: str,
) -> None:
    """`entries` are by the key of each deletion. `namespace` is one that the install serves."""
    try:
        burst = await _burst(access, after, namespace)
    except TrueupError as error:
        edit.doubt(f"Not every zone could be read ({error}), so the brake may hold these DNS deletions.")
        return
    for gap in after.unlisted() if edit.client else ["The cluster was not read"]:
        edit.doubt(f"{gap}, so the brake may differ.")
    due = [(entries.get(each.key), each) for each in burst.deletions]
    delay = edit.session.use(GuardSettings).delay_before_deleting()
    if isinstance(state := await access.state(namespace), str):
        edit.doubt(
            f"The DNS controller's state was not read ({state}), so retention and the brake may differ."
        )
    foretell(edit, Ledger() if isinstance(state, str) else state.ledger, burst, due, delay)


async def _burst(access: DnsAccess, after: SourceClaims, namespace: str) -> Burst:
    zones = await Zones(access, None).read(access.provider.accounts(), after)
    for failure in zones.failures.values():
        raise TrueupError(failure)
    deletions, survivors = list[Deletion](), Counter[str]()
    for zone in dict.fromkeys(zone for found in zones.by_account.values() for zone in found):
        for name in {*await zones.names_in(zone), *after.desired.names}:
            if is_managed_name(name, access.settings):
                plan = await zones.plan(after, zone, name, namespace)
                deletions += [as_deletion(zone, loss) for losses in plan.losses.values() for loss in losses]
                survivors.update(staying_kinds(plan, name, after.desired))
                # New records are written at once, and so are there when the delay ends.
                for write in (each for each in plan.writes if each.source and not each.before):
                    survivors.update(write.source.kind for _ in write.after if write.source)
    return Burst(deletions=deletions, survivors=survivors, noun="records", whole="DNS")
