"""Has a ConfigMap or a Secret changed since a pod read it?

Kubernetes records only when each field manager last wrote, and not what. That is all that a first look
knows. From then on the digests are compared, which tells a label from a value and sees a revert.
"""

import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from trueup import Key
from trueup.preflight.model.configuration import Configuration

_REMEMBERED = 16  # values of one key


@dataclass
class _History:
    seen_at: float
    version: str
    # For each key, since when it has had each digest, oldest first. An empty digest is absence.
    values: dict[str, list[tuple[float, str]]] = field(default_factory=dict)

    def digest_at(self, key: str, moment: float) -> str | None:
        return next((digest for since, digest in reversed(self.values[key]) if since <= moment), None)


class ConfigEdits:
    def __init__(self, now: Callable[[], float] = time.time) -> None:
        self._now = now
        self._histories: dict[tuple[type[Configuration], Key], _History] = {}

    def changed_since(
        self, source: Configuration, keys: Collection[str], starts: Sequence[float]
    ) -> float | None:
        """When these keys, or with none any key, last changed; None if they are as at one of the `starts`."""
        history = self._update(source)
        asked = [key for key in history.values if not keys or key in keys]
        if any(
            all(history.digest_at(key, at) == history.values[key][-1][1] for key in asked) for at in starts
        ):
            return None
        return max(history.values[key][-1][0] for key in asked)

    def first_change_after(self, source: Configuration, keys: Collection[str], moment: float) -> float:
        """Of the changes that are known. A first look knows only the last."""
        asked = (past for key, past in self._update(source).values.items() if not keys or key in keys)
        return min((since for past in asked for since, _ in past if since > moment), default=moment)

    def forget_unseen_since(self, moment: float) -> None:
        self._histories = {key: each for key, each in self._histories.items() if each.seen_at >= moment}

    def _update(self, source: Configuration) -> _History:
        now, version, digests = self._now(), source.metadata.resource_version, source.digests
        if (history := self._histories.get((type(source), source.key))) is None:
            values = {key: [(source.written_at(key), digest)] for key, digest in digests.items()}
            history = self._histories[type(source), source.key] = _History(now, version, values)
        for key in history.values.keys() | digests.keys() if version != history.version else ():
            past = history.values.setdefault(key, [(0.0, "")])
            if past[-1][1] != digests.get(key, ""):
                # The record is only to the second, and a removal leaves none.
                written = source.written_at(key) if key in digests else 0.0
                past.append(
                    (
                        max(written, history.seen_at) if written + 2 > history.seen_at else now,
                        digests.get(key, ""),
                    )
                )
                del past[:-_REMEMBERED]
        history.seen_at, history.version = now, version
        return history
