"""The result of a preflight."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from trueup.preflight.examine import Result
from trueup.preflight.findings import WORST_FIRST, Finding, Verdict, worst
from trueup.preflight.inventory import CLUSTER
from trueup.preflight.workloads import WorkloadKey


@dataclass(frozen=True)
class SharedFinding:
    """A finding, and each workload that has it, with its evidence."""

    finding: Finding
    evidence: dict[WorkloadKey, list[str]]


@dataclass(frozen=True)
class PreflightReport:
    results: list[Result]
    # The nodes that are taken to be drained.
    nodes: list[str]
    # The nodes of each workload's pods, also of those that were not asked about.
    placement: Mapping[WorkloadKey, Collection[str]] = field(default_factory=dict)

    @property
    def verdict(self) -> Verdict:
        return worst(result.verdict for result in self.results)

    @property
    def counts(self) -> dict[Verdict, int]:
        found = Counter(result.verdict for result in self.results if result.key != CLUSTER)
        return {verdict: found[verdict] for verdict in WORST_FIRST}

    def fails(self, *, strict: bool, is_selection: bool) -> bool:
        """A mistyped selector must not keep a strict pipeline green."""
        is_unproved = self.verdict != "safe" or (is_selection and not self.results)
        return self.verdict == "unsafe" or (strict and is_unproved)

    def in_order(self) -> list[Result]:
        return sorted(self.results, key=lambda result: (WORST_FIRST.index(result.verdict), result.key))

    def matching(self, namespace: str, node: str) -> list[Result]:
        """In order. An empty word matches all."""
        found = (each for each in self.in_order() if namespace in ("", each.key.namespace))
        return [each for each in found if not node or node in self.placement.get(each.key, ())]

    @property
    def namespaces(self) -> list[str]:
        return sorted({key.namespace for key in self.placement})

    @property
    def used_nodes(self) -> list[str]:
        return sorted({node for nodes in self.placement.values() for node in nodes})

    def causes(self) -> list[SharedFinding]:
        """The worst first, and of those the one that most workloads share."""
        found: dict[tuple[str, ...], SharedFinding] = {}
        for result in self.in_order():
            for each in result.findings:
                cause = found.setdefault(
                    (each.verdict, each.check, each.cause, each.fix), SharedFinding(each, {})
                )
                cause.evidence.setdefault(result.key, []).extend(filter(None, [each.evidence]))
        return sorted(found.values(), key=lambda c: (WORST_FIRST.index(c.finding.verdict), -len(c.evidence)))

    def to_plain(self) -> dict[str, Any]:
        workloads = [
            {
                "kind": result.key.kind,
                "namespace": result.key.namespace,
                "name": result.key.name,
                "verdict": result.verdict,
                "findings": [
                    {"check": each.check, "verdict": each.verdict, "message": each.message, "fix": each.fix}
                    for each in result.findings
                ],
                "silenced": [{"check": check, "reason": reason} for check, reason in result.silenced.items()],
            }
            for result in self.in_order()
        ]
        return {"verdict": self.verdict, "counts": self.counts, "nodes": self.nodes, "workloads": workloads}
