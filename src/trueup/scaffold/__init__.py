"""Writes the first files of an author's own operator."""

import keyword
import re
from importlib import resources
from pathlib import Path
from string import Template

from trueup.errors import InputError

# Template: the file that it becomes.
_FILES = {
    "operator.py.in": "$module.py",
    "test.py.in": "test_$module.py",
    "Dockerfile.in": "Dockerfile",
    "deployment.yaml.in": "deployment.yaml",
    "README.md.in": "README.md",
}


def write_operator(name: str, group: str, parent: Path) -> list[Path]:
    if not re.fullmatch(r"[a-z](-?[a-z0-9]){0,29}", name):
        raise InputError(
            f"{name!r} must be up to 30 lower-case letters, digits and dashes, such as web-cache"
        )
    if not re.fullmatch(r"[a-z0-9](-*[a-z0-9])*(\.[a-z0-9](-*[a-z0-9])*)+", group):
        raise InputError(f"--group: {group!r} must be a domain that you own, such as example.com")
    folder, kind = parent / name, name.title().replace("-", "")
    if keyword.iskeyword(kind):
        raise InputError(f"{kind} cannot be the name of a Python class; choose another name")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} already exists; choose another name")
    values = {
        "name": name,
        "kind": kind,
        "lower": kind.lower(),
        "group": group,
        "module": f"{name.replace('-', '_')}_operator",
    }
    written = []
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for template, file in _FILES.items():
            written.append(folder / Template(file).substitute(values))
            written[-1].write_text(
                Template(resources.files(__name__).joinpath(template).read_text()).substitute(values)
            )
    except OSError as error:
        raise InputError(f"cannot write {error.filename}: {error.strerror}") from error
    return written
