"""Compares engine versions by number, so that 16.10 follows 16.9."""

import re


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)))


def version_reached(wanted: str, observed: str | None) -> bool:
    """RDS completes 8.0 to 8.0.45, upgrades by itself and never downgrades, so a version is a floor."""
    return observed is not None and _numbers(observed) >= _numbers(wanted)


def _major_length(engine: str, version: str) -> int:
    one_number = engine.lower().endswith("postgres") and _numbers(version) >= (10,)
    one_number |= any(name in engine.lower() for name in ("aurora-postgresql", "oracle", "sqlserver"))
    return 1 if one_number else 2


def is_major_upgrade(engine: str, running: str, wanted: str) -> bool:
    length = _major_length(engine, running)
    return _numbers(wanted)[:length] > _numbers(running)[:length]


def major_of(engine: str, version: str) -> str:
    """As a request spells it, such as 16, 8.0 or, for SQL Server, 16.00. RDS Custom needs the whole name."""
    if engine.startswith("custom-"):
        return version
    return ".".join(version.split(".")[: 2 if "sqlserver" in engine else _major_length(engine, version)])
