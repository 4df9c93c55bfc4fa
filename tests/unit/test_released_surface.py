"""Nothing that the last release made public is removed or changed. Additions pass."""

import ast

import pytest
from support.paths import CASES, ROOT
from support.surface import breaks, parse, surface

from trueup import ext

RELEASED = parse((CASES / "released" / "surface.txt").read_text())


def test_the_released_surface_is_kept():
    assert {subject.split()[0] for subject in RELEASED} == {"python", "command", "metric", "chart", "crd"}
    broken = list(breaks(RELEASED, surface()))
    assert not broken, "\n".join(broken)


def test_ext_offers_only_what_the_operator_uses():
    packages = (ROOT / "src" / "trueup" / name for name in ("aws", "dns", "coredns", "preflight"))
    nodes = (
        node for each in packages for path in each.rglob("*.py") for node in ast.parse(path.read_text()).body
    )
    imports = (node for node in nodes if isinstance(node, ast.ImportFrom) and node.module == "trueup.ext")
    assert set(ext.__all__) - {alias.name for node in imports for alias in node.names} == set()


@pytest.mark.parametrize(
    ("released", "present", "is_broken"),
    [
        ("f: (a, b=)", "", True),
        ("f: (a, b=)", "f", True),
        ("f: (a, b=)", "f: (a)", True),
        ("f: (a, b=)", "f: (a, c=)", True),
        ("f: (a, b=)", "f: (a, b)", True),
        ("f: (a, b=)", "f: (a, c=, b=)", True),
        ("f: (a, b=)", "f: (a, *, b=)", True),
        ("f: (a, b=)", "f: (a, /, b=)", True),
        ("f: (a, b=)", "f: (a, b=, *, c)", True),
        ("f: (*a)", "f: (a)", True),
        ("f: (*a)", "f: (a=)", True),
        ("f: async (a)", "f: (a)", True),
        ("f: (a)", "f: async (a)", True),
        ("f: (a)", "f: abstract (a)", True),
        ("f: abstract (a)", "f: (a)", False),
        ("f: (a, b)", "f: (a, b=, c=, *, d=)", False),
        ("f: (*, a=, b=)", "f: (b=, *, c=, a=)", False),
        ("run --x: value $X", "run --x: value $Y", True),
        ("run", "run\nrun --x: value required", True),
        ("run", "run\nrun --x: value", False),
        ("m: gauge {a}", "m: gauge {a,b}", True),
        ("K.a: string =x =y", "K.a: string =x", True),
        ("K.a: string =x", "K.a: string =x =y", False),
        ("K.a: string", "K.a: string =x", True),
        ("K.a: string", "K.a: string required", True),
        ("K.a: string required", "K.a: string", False),
        ("K: object", "K: object\nK.a: string required", True),
        ("K: object", "K: object\nK.a: object\nK.a.b: string required", False),
    ],
)
def test_what_counts_as_a_break(released, present, is_broken):
    assert any(breaks(parse(released), parse(present))) == is_broken
