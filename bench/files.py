"""What it costs to read a file that is just within the limits."""

import os
import subprocess
import tempfile
from pathlib import Path

from bench.rig import TRUEUP
from trueup.documents.tree import MAX_VALUES

_DEPTH = 98
_VALUES = MAX_VALUES - 1000


def _shapes():
    """Deep lists, deep mappings, and one wide mapping. `check` reads each whole, and finds no Corefile."""
    lists, mappings = "[" * _DEPTH + "]" * _DEPTH, '{"a":' * (_DEPTH - 1) + "{}" + "}" * (_DEPTH - 1)
    for nested in (lists, mappings):
        yield "YAML", "values:\n" + f"- {nested}\n" * (_VALUES // _DEPTH)
        yield "JSON", f'{{"values": [{",".join([nested] * (_VALUES // _DEPTH))}]}}'
    yield "YAML", "".join(f"k{number}: v\n" for number in range(_VALUES))
    yield "JSON", "{" + ",".join(f'"k{number}":"v"' for number in range(_VALUES)) + "}"


async def files():
    """For each format, the worst of its shapes."""
    worst = {}
    with tempfile.TemporaryDirectory(prefix="trueup-bench-") as directory:
        for form, text in _shapes():
            (path := Path(directory, f"values.{form.lower()}")).write_text(text)
            process = subprocess.Popen([*TRUEUP, "check", path], stdout=subprocess.PIPE, text=True)
            said, usage = process.stdout.read(), os.wait4(process.pid, 0)[2]
            assert "no Corefile" in said, said
            cost = {"cpu": usage.ru_utime + usage.ru_stime, "mib": usage.ru_maxrss / 1024}
            print(form, cost, flush=True)
            worst[form] = {key: max(value, worst.get(form, cost)[key]) for key, value in cost.items()}
    return worst
