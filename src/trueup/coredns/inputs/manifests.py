"""Corefiles in Kubernetes objects, add-on descriptions and add-on configuration values."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from trueup.coredns.findings import LintFinding
from trueup.coredns.inputs.found import WHOLE_FILE, Candidate, Place
from trueup.coredns.versions import parse_version
from trueup.ext import Document, InputError, load_documents

# Lists, describe-addon, eksctl's ClusterConfig, and the Addon of trueup, ACK and Crossplane.
_WRAPPERS = ("items", "addon", "addons", "spec", "forProvider")


@dataclass(frozen=True)
class Cursor:
    """A value in a document, which may itself be a string inside another."""

    value: Any
    document: Document
    lines: list[str]  # of the text that the document was read from
    outer: Place = WHOLE_FILE  # of that text
    path: tuple[str | int, ...] = ()

    def __truediv__(self, key: str) -> "Cursor":
        value = self.value.get(key) if isinstance(self.value, dict) else None
        return replace(self, value=value, path=(*self.path, key))

    def items(self) -> list["Cursor"]:
        values = self.value if isinstance(self.value, list) else []
        return [replace(self, value=value, path=(*self.path, i)) for i, value in enumerate(values)]

    @property
    def text(self) -> str:
        return self.value if isinstance(self.value, str) else ""

    @property
    def line(self) -> int:
        return self.outer.locate(self.document.line_of(self.path))[0]

    @property
    def place(self) -> Place:
        start, own = self.document.line_of(self.path), self.text.rstrip("\n").split("\n")
        pairs = list(zip(own, self.lines[start : start + len(own)], strict=False))
        indents = {len(held) - len(line) for line, held in pairs if line}
        literal = len(pairs) == len(own) and len(indents) == 1 and all(b.endswith(a) for a, b in pairs)
        if self.outer.indent is None or not literal:
            return Place(self.line, None)
        return Place(self.line, self.outer.indent + indents.pop())

    def parsed(self) -> list["Cursor"]:
        """The documents in a string of YAML or JSON. Any other value is its own document."""
        if not isinstance(self.value, str):
            return [self]
        key = self.path[-1] if self.path else "string"
        return read_cursors(self.value, f"{self.document.source}:{self.line}: {key}", self)


def read_cursors(text: str, source: str, holder: Cursor | None = None) -> list[Cursor]:
    """`holder` is the string that `text` is, if it is not a whole file."""
    documents = load_documents(text, source, holder.document if holder else None)
    lines, outer = text.split("\n"), holder.place if holder else WHOLE_FILE
    return [Cursor(document.data, document, lines, outer) for document in documents]


def in_document(at: Cursor) -> Iterator[Candidate]:
    if isinstance(at.value, list):
        for item in at.items():
            yield from in_document(item)
    elif not isinstance(at.value, dict):
        return
    elif (at / "kind").text == "ConfigMap" or (at / "data" / "Corefile").value is not None:
        name = (at / "metadata" / "name").text
        yield from in_config_map(at / "data", name, f"ConfigMap {name}".strip())
    elif "configurationValues" in at.value:
        addon = (at / "addonName").text or (at / "name").text or "coredns"
        version = (at / "addonVersion").text or (at / "version").text
        if addon.strip() == "coredns":
            yield from in_addon_values(at / "configurationValues", version, "add-on coredns")
    else:
        yield from _corefile(at / "corefile", "add-on values")
        yield from _corefile(at / "Corefile", "ConfigMap data")
        for wrapper in _WRAPPERS:
            yield from in_document(at / wrapper)


def in_config_map(data: Cursor, config_map: str, name: str) -> Iterator[Candidate]:
    keys = data.value if isinstance(data.value, dict) else {}
    misspelt = next((key for key in keys if key.lower() == "corefile"), None)
    if config_map == "coredns" and misspelt and "Corefile" not in keys:
        cause = f"the key is {misspelt!r}, so a new pod finds no Corefile"
        yield Candidate(
            "", name, (data / misspelt).place, None, LintFinding("error", cause, "Name it Corefile")
        )
    yield from _corefile(data / "Corefile", name)


def in_addon_values(values: Cursor, addon_version: str, name: str) -> Iterator[Candidate]:
    for document in values.parsed():
        if document.value is not None and not isinstance(document.value, dict):
            place = f"{values.document.source}:{values.line}"
            raise InputError(f"{place}: configuration values must be a mapping, with the key corefile")
        replicas = document / "replicaCount"
        if replicas.value == 0 and (document / "autoScaling" / "enabled").value is not True:
            finding = LintFinding("error", "replicaCount is 0, so no CoreDNS pod runs", "Raise or remove it")
            yield Candidate("", name, Place(replicas.line, None), obstacle=finding)
        for candidate in _corefile(document / "corefile", name):
            yield replace(candidate, version=parse_version(addon_version))


def _corefile(at: Cursor, name: str) -> Iterator[Candidate]:
    if isinstance(at.value, str):
        yield Candidate(at.value, name, at.place)
    elif at.value is not None:
        place = f"{at.document.source}:{at.document.line_of(at.path)}"
        raise InputError(f"{place}: {at.path[-1]} must be text; in YAML, write `{at.path[-1]}: |` above it")
