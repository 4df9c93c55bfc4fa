"""Runs the manual's Python blocks."""

import asyncio
import inspect
import re
import runpy

import pytest
from e2e.docs.pages import ROOT, every_block

import trueup


def run(block, names):
    exec(compile("\n" * block.line + block.text, block.page, "exec"), names)
    return names


def excerpted(block):
    is_excerpt = not (block.file_name or "def test_" in block.text)
    return is_excerpt and re.findall(r"examples/\w+\.py", block.above)[-1]


def declared(operator):
    return sorted(map(str, operator.manifests())), operator.rbac(trueup.Settings())


@pytest.mark.parametrize("block", every_block("python"), ids=str)
def test_a_python_block_runs(block, request, monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.syspath_prepend(ROOT)
    if tests := re.findall(r"def (test_\w+)", block.text):
        names = run(block, {})
        for test in map(names.get, tests):
            result = test(*map(request.getfixturevalue, inspect.signature(test).parameters))
            if inspect.iscoroutine(result):
                asyncio.run(result)
    elif block.file_name:
        assert run(block, {"__name__": __name__})["operator"].enabled(trueup.Settings())
    else:
        # Together, the excerpts of an example declare all that it does.
        example = runpy.run_path(excerpted(block), run_name=__name__)
        names = example | {"operator": trueup.Operator(example["operator"].name)}
        for excerpt in (each for each in every_block("python") if excerpted(each) == excerpted(block)):
            run(excerpt, names)
        assert declared(names["operator"]) == declared(example["operator"])
