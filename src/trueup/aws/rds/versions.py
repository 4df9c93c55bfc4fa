"""Compares engine versions by number, so that 16.10 follows 16.9."""

import re


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)))


def version_reached(wanted: str, observed: str | None) -> bool:
    """RDS completes 8.0 to 8.0.45, upgrades by itself and never downgrades, so a version is a floor."""
    return observed is not None and _numbers(observed) >= _numbers(wanted)


def is_major_upgrade(engine: str, running: str, wanted: str) -> bool:
    old, new = _numbers(running), _numbers(wanted)
    one_number = engine.lower().endswith("postgres") and old >= (10,)
    one_number |= any(name in engine.lower() for name in ("aurora-postgresql", "oracle", "sqlserver"))
    length = 1 if one_number else 2
    return new[:length] > old[:length]
