"""What an AWS kind is told before it reads. The operator and the commands fill it in alike."""

import functools
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from trueup import Context
from trueup.aws.accounts.spec import Account
from trueup.ext import GuardSettings


def _default(cls: type[Any]) -> Any:
    return cls()


@dataclass(frozen=True, kw_only=True)
class KindSetup:
    """It is the same for a whole pass. The defaults are for a person, whom no namespace limits."""

    # Gives the settings and the Clock, by their class.
    use: Callable[[type[Any]], Any] = _default
    # Gives a cache, by its class. The operator's outlasts the pass.
    memory: Callable[[Any], Any] = field(default_factory=lambda: functools.cache(_default))
    began_at: float = field(default_factory=time.time)
    # A command may not know these two.
    owner_id: str = ""
    operator_namespace: str | None = None
    # The object's namespace, and its Account.
    namespace: str = ""
    account: Account | None = None
    # Only the operator has a Context. A command has no caches, so it lists the kind's `objects`.
    ctx: Context | None = None
    objects: Iterable[object] = ()

    @property
    def is_trusted(self) -> bool:
        home = self.operator_namespace
        return home is None or bool(self.use(GuardSettings).trusts(self.namespace, home))

    @property
    def may_adopt(self) -> bool:
        home = self.operator_namespace
        if home is None or self.use(GuardSettings).lets_adopt(self.namespace, home):
            return True
        return self.account is not None and self.account.spec.allow_adoption
