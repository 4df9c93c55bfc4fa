"""Parts that services keep their state with: time, lagging reads, paging and client tokens."""

import asyncio
import base64
import copy
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Generic, TypeVar

from trueup.sandbox.aws.calls import Params
from trueup.sandbox.aws.errors import AwsError

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


@dataclass
class Clock:
    read_lag: float
    transition_time: float
    token_lifetime: float = 24 * 3600.0
    _frozen_at: float | None = None

    def now(self) -> float:
        return asyncio.get_running_loop().time() if self._frozen_at is None else self._frozen_at

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Make one call a single instant, so that all its writes become visible together."""
        self._frozen_at = self.now()
        try:
            yield
        finally:
            self._frozen_at = None


@dataclass
class _Write(Generic[V]):
    value: V | None
    at: float
    lag: float


class LaggingStore(Generic[K, V]):
    """Writes decide on `latest`; reads answer from `visible`, which trails it by the clock's `read_lag`.

    Values are copied on the way in and out, so only `put` and `delete` change anything.
    """

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._history: dict[K, list[_Write[V]]] = {}

    def seed(self, key: K, value: V) -> None:
        """Store a value as if it had always been there."""
        self._history[key] = [_Write(copy.deepcopy(value), float("-inf"), 0.0)]

    def put(self, key: K, value: V) -> None:
        self._append(key, copy.deepcopy(value))

    def delete(self, key: K) -> None:
        self._append(key, None)

    def latest(self, key: K) -> V | None:
        writes = self._history.get(key)
        return copy.deepcopy(writes[-1].value) if writes else None

    def visible(self, key: K) -> V | None:
        writes = self._history.get(key, [])
        now = self._clock.now()
        for index, write in reversed(list(enumerate(writes))):
            # Lowering the lag reveals waiting writes; raising it never hides what could be read.
            if write.at + min(write.lag, self._clock.read_lag) <= now:
                write.lag = 0.0
                del writes[:index]
                return copy.deepcopy(write.value)
        return None

    def all_latest(self) -> dict[K, V]:
        return {key: value for key in self._history if (value := self.latest(key)) is not None}

    def all_visible(self) -> dict[K, V]:
        return {key: value for key in self._history if (value := self.visible(key)) is not None}

    def _append(self, key: K, value: V | None) -> None:
        self._history.setdefault(key, []).append(_Write(value, self._clock.now(), self._clock.read_lag))


_TOKEN_PREFIX = "after:"


def page(items: Mapping[str, V], token: str | None, size: int, invalid: str) -> tuple[list[V], str | None]:
    """One page in key order, and the next token. As in AWS, pages are not a snapshot.

    `invalid` is the error code for a token that no page gave out.
    """
    keys = sorted(items)
    if token:
        try:
            position = base64.urlsafe_b64decode(token).decode()
        except ValueError:
            position = ""
        if not position.startswith(_TOKEN_PREFIX):
            raise AwsError(invalid, "The pagination token is not valid.")
        keys = [key for key in keys if key > position.removeprefix(_TOKEN_PREFIX)]
    following = None
    if len(keys) > size:
        following = base64.urlsafe_b64encode((_TOKEN_PREFIX + keys[size - 1]).encode()).decode()
    return [items[key] for key in keys[:size]], following


class ClientTokens:
    """A request repeated with its token gets the first reply again and changes nothing."""

    def __init__(self, clock: Clock, mismatch: str) -> None:
        self._clock = clock
        self._mismatch = mismatch
        self._seen: dict[Hashable, tuple[float, Params, Params]] = {}

    def once(self, token: Hashable, params: Params, act: Callable[[], Params]) -> Params:
        now = self._clock.now()
        if token not in self._seen or now - self._seen[token][0] >= self._clock.token_lifetime:
            self._seen[token] = (now, copy.deepcopy(params), copy.deepcopy(act()))
        _, first_params, reply = self._seen[token]
        if params != first_params:
            raise AwsError(self._mismatch, "The client token was already used with different parameters.")
        return reply
