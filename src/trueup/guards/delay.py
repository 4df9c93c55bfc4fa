"""The deletion delay: the time in which a person can still call a deletion off."""

from collections.abc import Container, Hashable


class DeletionDelay:
    """Times each deletion from when it was first seen.

    It is kept in the leader's memory, so a new leader starts every delay again. That errs on the side of
    waiting, and needs no clock that two machines share.
    """

    def __init__(self) -> None:
        self._first_seen: dict[Hashable, float] = {}

    def left(self, deletion: Hashable, delay: float, now: float) -> float:
        """The first call starts the delay. `now` is by the guards' monotonic clock."""
        return max(0.0, self._first_seen.setdefault(deletion, now) + delay - now)

    def keep_only(self, pending: Container[object]) -> None:
        """A deletion that was called off waits the whole delay if it is asked for again."""
        self._first_seen = {key: at for key, at in self._first_seen.items() if key in pending}
