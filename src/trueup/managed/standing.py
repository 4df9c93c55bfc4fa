"""How an object stands to the resource that it names. Pure; the operator and `trueup plan` share it."""

import enum
from typing import Any

from trueup.managed.directives import ADOPTION_POLICY
from trueup.managed.kinds import Observation
from trueup.managed.ownership import Owner
from trueup.managed.status import ManagedStatus


class Standing(enum.Enum):
    OURS = "ours"
    ABSENT = "absent"  # to be created
    LOST = "lost"  # it held data and has vanished; creating an empty one needs approval
    MISSING = "missing"  # to be adopted, but not there
    ADOPT = "adopt"  # nobody's, and asked for
    TRANSFER = "transfer"  # another object's in this install; needs approval
    TAKE_OVER = "take-over"  # another install's, and asked for; needs approval
    FOREIGN = "foreign"


def standing_of(
    us: Owner,
    observed: Observation[Any] | None,
    adoption: str | None,
    status: ManagedStatus,
    *,
    stateful: bool,
) -> Standing:
    if observed is None:
        if stateful and status.existed:
            return Standing.LOST
        # Once adopted it is ours like any other, so an approved replacement may create it.
        return Standing.MISSING if adoption == "adopt" and status.ownership is None else Standing.ABSENT
    if us.is_same(observed.owner):
        return Standing.OURS
    if observed.owner is None:
        return Standing.ADOPT if adoption else Standing.FOREIGN
    if observed.owner.id == us.id:
        # A former owner does not ask for it back, unless told to.
        return Standing.TRANSFER if adoption or status.ownership is None else Standing.FOREIGN
    return Standing.TAKE_OVER if adoption else Standing.FOREIGN


def explain(standing: Standing, name: str, observed: Observation[Any] | None) -> str:
    owner = observed.owner if observed else None
    whose = f"belongs to {owner}" if owner else "was not made by trueup"
    return {
        Standing.LOST: f"{name} is lost. Restore it under the same name, or approve an empty one",
        Standing.MISSING: f"{name} does not exist to be adopted. To create it, use adopt-or-create",
        Standing.ADOPT: f"{name} exists and is adopted",
        Standing.TRANSFER: f"{name} {whose}. Approving transfers it to this object",
        Standing.TAKE_OVER: f"{name} {whose}. Approving takes it over, and that owner stops writing",
        Standing.FOREIGN: (
            f"{name} exists and {whose}, so it is left alone. Use another name, or ask for it with the "
            f"annotation {ADOPTION_POLICY}: adopt"
        ),
    }.get(standing, "")
