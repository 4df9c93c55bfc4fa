"""What a check is given: one replacement pod, and the cluster as it is now."""

from collections.abc import Awaitable, Callable, Coroutine, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from trueup.ext import Client, KubeError
from trueup.preflight.dry_runs import DryRuns
from trueup.preflight.edits import ConfigEdits
from trueup.preflight.findings import Finding
from trueup.preflight.memo import Memo
from trueup.preflight.model.pods import Pod, PodSpec
from trueup.preflight.reader import Reader
from trueup.preflight.workloads import Revision, Workload

T = TypeVar("T")


@dataclass
class Replacement:
    """The pod that would take the place of each of `pods`."""

    workload: Workload
    revision: Revision
    labels: Mapping[str, str]
    # As its controller would send it.
    template: PodSpec
    # What the dry run gave.
    admitted: Pod | KubeError
    # The newest pod of the present template, a ready one if there is any.
    sample: Pod | None
    # As admission would leave it. Without a dry run, as it left the sample.
    spec: PodSpec
    # A check sets it if it read something outside the namespace that changes often, such as free capacity.
    is_volatile: bool = False
    # What the earlier checks found.
    findings: list[Finding] = field(default_factory=list)

    def mark_tried(self, *checks: str) -> None:
        """A new pod has started, which ends what these checks found untried."""
        self.findings = [f for f in self.findings if f.verdict != "untried" or f.check not in checks]

    @property
    def namespace(self) -> str:
        return self.workload.metadata.namespace

    @property
    def pods(self) -> list[Pod]:
        return self.revision.pods


@dataclass(kw_only=True)
class Survey:
    """One look at the cluster, shared by all the workloads that are examined together."""

    reader: Reader
    # For what `reader` does not keep.
    client: Client
    dry_runs: DryRuns
    # The nodes that are taken to be drained.
    leaving: frozenset[str] = frozenset()
    edits: ConfigEdits = field(default_factory=ConfigEdits)
    _derived: Memo[Hashable, Any] = field(default_factory=Memo)

    async def once(self, derive: Callable[..., Coroutine[Any, Any, T]], *args: Hashable) -> T:
        """`derive(survey, *args)`, worked out once for all workloads."""
        found: T = await self._derived.get((derive, args), lambda: derive(self, *args))
        return found


class Check(NamedTuple):
    """`run` raises CannotTell, or gives an `unknown` finding, for what it cannot read."""

    name: str
    run: Callable[[Replacement, Survey], Awaitable[Sequence[Finding]]]
