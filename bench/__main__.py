"""Runs the named scenarios, or all, and rewrites the figures in docs/reference/performance.md."""

import json
import os
import statistics
import sys

import uvloop

from bench import aws, files, preflight, report, ui, widgets
from bench.rig import ROOT

_RESULTS = ROOT / "bench" / "results.json"
_ROUNDS = int(os.environ.get("BENCH_ROUNDS", "3"))


async def compare():
    """The peers take turns, so that a slow minute of the machine does not fall on one."""
    runs = {peer: [] for peer in widgets.COMMANDS}
    for _ in range(_ROUNDS):
        for peer, results in runs.items():
            results.append(await widgets.compare(peer))
            print(peer, results[-1], flush=True)
    return {
        peer: {key: statistics.median(run[key] for run in done) for key in done[0]}
        for peer, done in runs.items()
    }


SCENARIOS = {
    scenario.__name__: scenario
    for scenario in (compare, widgets.scale, widgets.namespaces, aws.dns, aws.denied, aws.idle, aws.command)
} | {"types": aws.types, "ui": ui.ui, "preflight": preflight.preflight, "files": files.files}
SCENARIOS |= {each.__name__: each for each in (widgets.webhook, widgets.shards, aws.headless, aws.held)}


def main(names):
    if unknown := set(names) - SCENARIOS.keys():
        sys.exit(f"there is no scenario {unknown.pop()!r}; choose from {', '.join(SCENARIOS)}")
    results = json.loads(_RESULTS.read_text()) if _RESULTS.exists() else {}
    for name in names or SCENARIOS:
        results[name] = uvloop.run(SCENARIOS[name]())
        print(name, results[name], flush=True)
        _RESULTS.write_text(json.dumps(results, indent=2) + "\n")
    if results.keys() >= SCENARIOS.keys():
        report.write(results, ROOT / "docs" / "reference")


main(sys.argv[1:])
