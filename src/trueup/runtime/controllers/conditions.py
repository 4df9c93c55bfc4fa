"""kstatus conditions: `Ready` always, and `Reconciling` or `Stalled` while it holds."""

from typing import Literal, NamedTuple

from trueup.kube.model.objects import Condition, Status, timestamp

_OURS = ("Ready", "Reconciling", "Stalled")
LONGEST_MESSAGE = 4096
_LAST_TRY = ". The last try could not tell whether this still holds: "


class ReadyState(NamedTuple):
    state: Literal["Ready", "Reconciling", "Stalled"]
    reason: str
    message: str = ""


RECONCILED = ReadyState("Ready", "Reconciled")


def stalled_state(status: object, generation: int) -> ReadyState | None:
    """Why the present spec is stalled, without what `after_failure` added."""
    found = status.condition("Stalled") if isinstance(status, Status) else None
    if found is None or found.status != "True" or found.observed_generation != generation:
        return None
    return ReadyState("Stalled", found.reason, found.message.partition(_LAST_TRY)[0])


def after_failure(stalled: ReadyState, failure: ReadyState) -> ReadyState:
    """A retry that fails for a passing reason does not show that the cause has gone."""
    return stalled._replace(message=f"{stalled.message[: LONGEST_MESSAGE // 2]}{_LAST_TRY}{failure.message}")


def set_condition(status: Status, condition: Condition, generation: int, now: float) -> None:
    """Adds or replaces a condition. Its transition time moves only when its truth does."""
    old = status.condition(condition.type)
    unchanged = old is not None and old.status == condition.status
    condition.last_transition_time = old.last_transition_time if old and unchanged else timestamp(now)
    condition.observed_generation = generation
    condition.message = condition.message[:LONGEST_MESSAGE]
    if old is None:
        status.conditions.append(condition)
    else:
        status.conditions[status.conditions.index(old)] = condition


def set_ready_state(status: Status, ready: ReadyState, generation: int, now: float) -> None:
    status.observed_generation = generation
    status.conditions = [
        c for c in status.conditions if c.type not in _OURS or c.type in ("Ready", ready.state)
    ]
    for type in dict.fromkeys(("Ready", ready.state)):
        truth = str(type == ready.state)
        condition = Condition(type=type, status=truth, reason=ready.reason, message=ready.message)
        set_condition(status, condition, generation, now)
