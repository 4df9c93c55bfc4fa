"""Reads users' manifests into typed objects, and reports every mistake with its file and line."""

import functools
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

import msgspec

from trueup.documents import Document, excerpt, load_documents, read_text, source_name
from trueup.errors import InputError
from trueup.kube.model.objects import Resource, to_plain
from trueup.kube.schema.crd import kind_schema, unsupported_fields
from trueup.kube.schema.validation import Path, Violation, nearest, suggestion, violations

_EXTENSIONS = (".yaml", ".yml", ".json")
# Such a file need not say what it is.
_KUSTOMIZATION = re.compile(r"(^|[/:])kustomization\.ya?ml$")
_MOST_PROBLEMS = 100
_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_TEXT_MAP = {"type": "object", "additionalProperties": {"type": "string"}}
_CHECKED_METADATA = {
    "name": {"type": "string", "pattern": rf"^{_LABEL}(\.{_LABEL})*$", "maxLength": 253},
    "namespace": {"type": "string", "pattern": f"^({_LABEL})?$", "maxLength": 63},
    "labels": _TEXT_MAP,
    "annotations": _TEXT_MAP,
}
_IGNORED_METADATA = """generateName uid resourceVersion generation creationTimestamp deletionTimestamp
    selfLink deletionGracePeriodSeconds finalizers ownerReferences managedFields"""
_METADATA = {
    "type": "object",
    "properties": _CHECKED_METADATA | {name: {} for name in _IGNORED_METADATA.split()},
    "required": ["name"],
}


@dataclass(frozen=True)
class Manifest:
    """`obj` has no status, and its namespace is empty if the manifest names none."""

    obj: Resource
    place: str  # file:line


@dataclass(frozen=True)
class OtherManifest:
    """Another project's object, such as a Service, as it was written. It has an apiVersion and a kind."""

    data: Mapping[str, Any]
    place: str
    # The file and line of a field.
    place_of: Callable[[Path], str] = field(repr=False, compare=False)


@dataclass(frozen=True)
class Manifests:
    found: list[Manifest] = field(default_factory=list)
    unrelated: list[str] = field(default_factory=list)  # the place of each
    others: list[OtherManifest] = field(default_factory=list)  # those of them that are objects


def read_manifests(
    paths: Sequence[str],
    kinds: Sequence[type[Resource]],
    annotations: Callable[[str, object], str | None] = lambda key, value: None,
    unsupported: Callable[[Mapping[str, Any]], Violation | None] = lambda data: None,
    *,
    may_be_empty: bool = False,
    other_kind: Callable[[str, str], type[Resource] | None] = lambda version, name: None,
) -> Manifests:
    """Each path is a file, a directory or `-`. `annotations` says what is wrong with a key and its value.

    `unsupported` may refuse a whole manifest of our API groups, with better advice than its schema gives.
    `other_kind` is asked first, with the apiVersion and the kind. It may raise InputError.
    """
    reader = _Reader(kinds, annotations, unsupported, other_kind)
    files = {_identity(name): name for path in paths for name in files_in(path)}
    for name in files.values():
        try:
            for document in load_documents(read_text(name), source_name(name)):
                reader.read(document, document.data, ())
        except InputError as error:
            reader.problems.append(str(error))
    if len(reader.problems) >= _MOST_PROBLEMS:
        heading = f"the first {_MOST_PROBLEMS} problems in the input:"
        raise InputError("\n  ".join([heading, *reader.problems[:_MOST_PROBLEMS]]))
    if len(reader.problems) > 1:
        raise InputError("\n  ".join([f"{len(reader.problems)} problems in the input:", *reader.problems]))
    if reader.problems:
        raise InputError(reader.problems[0])
    if not (reader.documents or may_be_empty):
        # Most often the first half of a pipe has failed, which must not read as "no changes".
        raise InputError(f"{', '.join(map(source_name, paths))}: no manifests")
    return reader.result


def objects_in(text: str, source: str) -> tuple[list[OtherManifest], list[str]]:
    """Every object as it was written, whatever its kind, and the problems that may hide others."""
    reader = _Reader((), lambda key, value: None, lambda data: None)
    try:
        for document in load_documents(text, source):
            reader.read(document, document.data, ())
    except InputError as error:
        reader.problems.append(str(error))
    return reader.result.others, reader.problems


def is_read(below: str) -> bool:
    """Whether a file at this path below a directory counts as one of its manifests."""
    return below.lower().endswith(_EXTENSIONS) and not any(part.startswith(".") for part in below.split("/"))


@functools.cache
def schema_of(kind: type[Resource]) -> dict[str, Any]:
    """The schema of a whole manifest. The status is ignored, as it is by kubectl apply."""
    schema = kind_schema(kind)
    for properties, name, _, advice in unsupported_fields(kind, schema):
        properties[name] = {"unsupported": advice}
    schema["properties"] |= {"apiVersion": {}, "kind": {}, "metadata": _METADATA, "status": {}}
    schema["required"] = ["metadata", *(name for name in schema.get("required", ()) if name != "status")]
    return schema


def _identity(name: str) -> str:
    return name if name == "-" else os.path.realpath(name)


def files_in(path: str) -> Iterator[str]:
    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: cannot be read: {error.strerror}")

    if path == "-" or not os.path.isdir(path):
        yield path
        return
    for directory, below, names in os.walk(path, onerror=refuse):
        below[:] = sorted(name for name in below if not name.startswith("."))
        for name in sorted(names):
            if is_read(name):
                yield os.path.join(directory, name)


class _Reader:
    def __init__(
        self,
        kinds: Sequence[type[Resource]],
        annotations: Callable[[str, object], str | None],
        unsupported: Callable[[Mapping[str, Any]], Violation | None],
        other_kind: Callable[[str, str], type[Resource] | None] = lambda version, name: None,
    ) -> None:
        self.result, self.documents = Manifests(), 0
        self.problems: list[str] = []
        self._kinds = {kind.api.kind: kind for kind in kinds}
        self._annotations, self._unsupported, self._other_kind = annotations, unsupported, other_kind

    def read(self, document: Document, data: Any, path: Path) -> None:
        self.documents += 1
        if len(self.problems) >= _MOST_PROBLEMS:
            return
        if isinstance(data, dict) and str(data.get("kind")).endswith("List") and "items" in data:
            data, path = data["items"] or [], (*path, "items")
        if isinstance(data, list):
            for index, item in enumerate(data):
                self.read(document, item, (*path, index))
            return

        def place_of(below: Path) -> str:
            return f"{document.source}:{document.line_of((*path, *below))}"

        place = place_of(())
        if isinstance(data, dict) and not path and _KUSTOMIZATION.search(document.source):
            data = {"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization"} | data
        kind, wrong = self._recognise(data)
        if kind is not None:
            found = chain(violations(data, schema_of(kind)), self._annotation_violations(data))
            wrong += islice(found, _MOST_PROBLEMS)
        located = sorted((document.line_of((*path, *each.path)), str(each)) for each in wrong)
        self.problems += [f"{document.source}:{line}: {message}" for line, message in located]
        if wrong:
            return
        if kind is None:
            self.result.unrelated.append(place)
            if data.get("apiVersion") and data.get("kind"):
                self.result.others.append(OtherManifest(data, place, place_of))
            return
        metadata = {name: value for name, value in data["metadata"].items() if name in _CHECKED_METADATA}
        try:
            obj = msgspec.convert(to_plain(data | {"metadata": metadata, "status": None}), kind)
        except msgspec.ValidationError as error:
            self.problems.append(f"{place}: {error}")
        else:
            self.result.found.append(Manifest(obj, place))

    def _recognise(self, data: Any) -> tuple[type[Resource] | None, list[Violation]]:
        """A near miss is a mistake. Another project's kind of the same name, such as ACK's, is not."""
        if not isinstance(data, dict):
            return None, [Violation((), "not a Kubernetes object, which is a mapping with a kind")]
        # A slip of indentation can put a whole Secret under either key.
        if nested := [key for key in ("apiVersion", "kind") if isinstance(data.get(key), dict | list)]:
            return None, [Violation((key,), "must be text") for key in nested if "apiVersion" in data]
        name, version = str(data.get("kind") or ""), str(data.get("apiVersion") or "")
        groups = {kind.api.group for kind in self._kinds.values()}
        ours = nearest(version.partition("/")[0], groups, 0.85) is not None
        if not name or not version:
            is_object = ours or name in self._kinds or "metadata" in data
            missing = [key for key in ("apiVersion", "kind") if is_object and not data.get(key)]
            return None, [_missing(key, data) for key in missing]
        try:
            kind = self._other_kind(version, name)
        except InputError as error:
            return None, [Violation(("kind",), str(error))]
        # No built-in kind has the name of one of ours.
        if not (kind or ours or (name in self._kinds and "." not in version)):
            return None, []
        if kind is None and (refusal := self._unsupported(data)):
            return None, [refusal]
        if (kind := kind or self._kinds.get(name)) is None:
            return None, [
                Violation(("kind",), f"unknown kind {excerpt(name)!r}; {suggestion(name, self._kinds)}")
            ]
        if version != kind.api.api_version:
            advice = f"did you mean {kind.api.api_version}?"
            return kind, [Violation(("apiVersion",), f"{excerpt(version)!r} has no {name}; {advice}")]
        return kind, []

    def _annotation_violations(self, data: dict[str, Any]) -> Iterator[Violation]:
        metadata = data.get("metadata")
        found = metadata.get("annotations") if isinstance(metadata, dict) else None
        for key, value in found.items() if isinstance(found, dict) else ():
            if mistake := self._annotations(key, value):
                yield Violation(("metadata", "annotations", key), mistake)


def _missing(key: str, data: dict[str, Any]) -> Violation:
    if (typed := nearest(key, data, 0.7)) and typed != key:
        return Violation((typed,), f"unknown field; did you mean {key}?")
    return Violation((key,), "is required")
