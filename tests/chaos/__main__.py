"""`make chaos`: the campaign, the soak, the campaign with each guard taken out, or the model test."""

import argparse
import asyncio
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from chaos import scenes
from chaos.campaign import SOURCE, Campaign
from chaos.guards import GUARDS, source_without
from chaos.ledger import Violation
from model import search

_MOST_GROWTH = 1.03


def _show_round(tally):
    print(
        f"{tally.minutes:5.1f} min  {tally.faults.total():5} faults  "
        f"converged in {tally.seconds_to_converge[-1]:4.1f} s  {tally.resident_mib[-1]:5.1f} MiB",
        flush=True,
    )


def _run(campaign, is_enough):
    tally = asyncio.run(campaign.run(is_enough, _show_round))
    for name, count in (*tally.faults.most_common(), *tally.rare_actions.most_common()):
        print(f"{count:6}  {name.replace('_', ' ')}")
    for name, seconds in tally.seconds_of_scenes.items():
        print(f"{seconds:4.0f} s  the scene {name} broke no rule")
    if not (waits := tally.seconds_to_converge):
        return tally
    print(
        f"No rule was broken by {tally.faults.total()} faults in {len(waits)} rounds, with "
        f"{tally.user_actions} user actions, {tally.aws_calls} AWS calls and {tally.aws_writes} writes. "
        f"Converging took {statistics.median(waits):.1f} s in the median and {max(waits):.1f} s at most."
    )
    return tally


def campaign(options, directory):
    chosen = [scene for name, scene in scenes.ALL.items() if name in (options.scene or scenes.ALL)]
    _run(
        Campaign(directory, options.seed, scenes=chosen, shards=options.shards),
        lambda tally: tally.faults.total() >= options.faults,
    )
    return True


def soak(options, directory):
    def is_enough(tally):
        return tally.minutes >= options.minutes and len(tally.resident_mib) >= 3

    sizes = _run(Campaign(directory, options.seed, soak=True), is_enough).resident_mib
    third = len(sizes) // 3  # The first is for warming up.
    middle, last = statistics.median(sizes[third:-third]), statistics.median(sizes[-third:])
    print(f"Resident memory was {middle:.1f} MiB in the middle third and {last:.1f} MiB in the last.")
    return last <= middle * _MOST_GROWTH


def _is_caught(guard, seed, directory):
    source = source_without(guard, SOURCE, directory / "source")
    run = Campaign(directory, seed, source=source, scenes=scenes.FOR_GUARD.get(guard.name, scenes.QUICK))
    try:
        asyncio.run(run.run(lambda tally: len(tally.resident_mib) >= guard.rounds))
    except Violation as violation:
        verdict = "caught" if violation.rule.name in guard.protects.split() else "CAUGHT BY ANOTHER RULE"
        first_line = str(violation).splitlines()[0]
        print(f"{guard.name}: {verdict} after {run.tally.faults.total()} faults; {first_line}", flush=True)
        return violation.rule.name in guard.protects.split()
    print(f"{guard.name}: NOT CAUGHT in {run.tally.faults.total()} faults", flush=True)
    return False


def guards(options, directory):
    chosen = [guard for guard in GUARDS.values() if not options.guard or guard.name in options.guard]
    caught = [_is_caught(guard, options.seed, directory / guard.name) for guard in chosen]
    return all(caught)


def model(options, directory):
    """The state machine must find each fix that is taken out, and then nothing with all of them in."""
    found = {fix: search.steps_to_find(fix, options.seed) for fix in search.WITHOUT}
    for fix, steps in found.items():
        print(f"without {fix}: " + (f"found after {steps} steps" if steps else "NOT FOUND"), flush=True)
    search.search_at_length(options.steps, options.seed)
    return all(found.values())


def main():
    modes = {mode.__name__: mode for mode in (campaign, soak, guards, model)}
    parser = argparse.ArgumentParser(prog="make chaos ARGS=", description=__doc__)
    parser.add_argument("mode", nargs="?", choices=modes, default="campaign")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", type=int, default=2000, help="the campaign's length")
    parser.add_argument(
        "--shards", type=int, default=1, help="for the campaign's replicas; 3 or 4 parts its two tenants"
    )
    parser.add_argument("--minutes", type=float, default=30, help="the soak's length")
    parser.add_argument("--steps", type=int, default=1_000_000, help="the model's length")
    parser.add_argument("--guard", action="append", choices=GUARDS, help="only this one")
    parser.add_argument("--scene", action="append", choices=scenes.ALL, help="end with only this one")
    options, directory = parser.parse_args(), Path(tempfile.mkdtemp(prefix="trueup-chaos-"))
    try:
        passed = modes[options.mode](options, directory)
    except Violation as violation:
        print(violation)
        passed = False
    if not passed:
        sys.exit(f"Failed with the seed {options.seed}. The logs are in {directory}")
    shutil.rmtree(directory)


main()
