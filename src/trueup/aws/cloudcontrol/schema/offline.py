"""AWS's resource schemas, from the copies in cfn-lint's package. None of its code is imported."""

import json
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from trueup.ext import UnavailableError

# It has nearly every type, so it stands in for a region that is newer than the package.
_FALLBACK_REGION = "us-east-1"


def is_installed() -> bool:
    return _find() is not None


def type_names(region: str) -> list[str]:
    """Sorted. Some of these types lack the handlers that Cloud Control needs."""
    return sorted(_files(region))


def schema_of(type_name: str, region: str) -> dict[str, Any] | None:
    """A new copy, which the caller may change. None if the region has no such type."""
    file = _files(region).get(type_name)
    return _read(f"schemas/resources/{file}.json") if file else None


@cache
def stateful_types() -> frozenset[str]:
    """The types that hold data."""
    return frozenset(_read("AdditionalSpecs/StatefulResources.json")["ResourceTypes"])


@cache
def _files(region: str) -> dict[str, str]:
    known = {path.stem for path in (_data() / "schemas" / "providers").glob("*-*.json")}
    files = _read(f"schemas/providers/{region if region in known else _FALLBACK_REGION}.json")
    # cfn-lint adds stand-ins for modules and CDK's metadata, which AWS's registry does not have.
    return {name: file for name, file in files.items() if name.count("::") == 2 and "::CDK::" not in name}


def _read(path: str) -> dict[str, Any]:
    document: dict[str, Any] = json.loads((_data() / path).read_bytes())
    return document


def _data() -> Path:
    if (found := _find()) is None:
        raise UnavailableError(
            "AWS's resource schemas are not installed. Run `pip install 'trueup[schemas]'`, "
            "or `make setup` in a checkout"
        )
    return found


@cache
def _find() -> Path | None:
    installed = find_spec("cfnlint")
    packages = [Path(sys.prefix, "schemas", "cfnlint")]
    packages += map(Path, (installed and installed.submodule_search_locations) or ())
    # Older releases keep their schemas in another layout.
    index = f"data/schemas/providers/{_FALLBACK_REGION}.json"
    return next((package / "data" for package in packages if (package / index).is_file()), None)
