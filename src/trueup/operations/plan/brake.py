"""What the brake would say of deletions, by its own rules and a copy of its ledger."""

import time
from collections.abc import Sequence

from trueup.dns.planning.planner import HANDOVER_REJECTED
from trueup.dns.sync.deletions import RecordDeletion
from trueup.durations import format_duration
from trueup.ext import Burst, Deletion, GuardSettings, Ledger
from trueup.guards import brake_rules
from trueup.operations.plan.edit import Edit
from trueup.operations.plan.preview import Entry

_COMES_AFTER = "the deletion comes after"


def foretell(
    edit: Edit, ledger: Ledger, burst: Burst, due: Sequence[tuple[Entry | None, Deletion]], wait: float
) -> None:
    """Puts the answer in each deletion's entry. `wait` is how long it is until the brake is asked."""
    brake_rules.place(ledger, burst.deletions)
    settings = edit.session.use(GuardSettings)
    brake_rules.start(ledger, burst, [deletion for _, deletion in due], time.time() + wait, settings)
    for entry, deletion in due:
        if entry is None or "MassDeletion" in entry.reasons:
            continue
        if (state := ledger.state_of(deletion)) == "held":
            outcome = "needs-approval" if entry.outcome == "proceeds" else entry.outcome
            cause = deletion.cause or ledger.cause_of(ledger.party_of(deletion))
            entry.stop(outcome, f"the brake holds it, because {cause}", "MassDeletion")
        elif state == "rejected" and isinstance(deletion, RecordDeletion) and deletion.is_handover:
            _call_off(entry)
            if (rejected := f"the handover {HANDOVER_REJECTED}") not in entry.messages:
                entry.stop("conflict", rejected, "NameConflict")
        elif state == "rejected":
            _call_off(entry)
            entry.action, entry.changes = "retain", ()
            entry.messages.append("it is kept: its deletion was rejected")
    edit.need_settings()


def announce(entry: Entry, delay: float, window: float = 0.0) -> None:
    if entry.delay is None:
        entry.delay, entry.recovery_window = delay, window or None
        first = f"a recovery window of {format_duration(window)} and " if window else ""
        entry.messages.append(f"{_COMES_AFTER} {first}a delay of {format_duration(delay)}")


def _call_off(entry: Entry) -> None:
    entry.delay = entry.recovery_window = None
    entry.messages = [each for each in entry.messages if not each.startswith(_COMES_AFTER)]
