"""Reads a file, and tells a bare Corefile from the YAML or JSON that may hold one."""

import json
import re
import sys
from pathlib import Path

from trueup.coredns.findings import Finding
from trueup.coredns.inputs.candidates import WHOLE_FILE, Candidate, Contents
from trueup.coredns.inputs.manifests import Cursor, in_document, read_cursors
from trueup.coredns.inputs.terraform import in_terraform, is_terraform
from trueup.documents import MAX_BYTES
from trueup.errors import InputError

_COMMENTS = re.compile(r"(?:\s++|#.*+)*+")
_PASTED_OPENING = re.compile(r"\A(?:\s*+(?:```|//).*+)++")  # a Markdown fence, or comments above JSON
_DATA_OPENING = re.compile(
    r"""---|%YAML|-\s|null\s*\Z|"\{?.*"\s*\Z"""
    r"""|\[\s*[\[\]{"]|\{\s*(?:["'}]|\w+:\s)"""
    r"""|["']?[A-Za-z_][\w-]*["']?[ ]*:(?:\s|\Z)"""
)
_SERVER_OPENING = re.compile(r"[\w.(][^\n]*(?<!:)[ \t]\{[ \t]*\n")
_PLAN_ADVICE = "give the output of `terraform show -json PLAN`"


def source_name(path: str) -> str:
    return "standard input" if path == "-" else path


def read_contents(path: str, *, skip_unrelated: bool = False) -> Contents:
    """`skip_unrelated` passes over YAML or JSON that is not valid, if it never mentions a Corefile."""
    source, raw = source_name(path), _read_bytes(path)
    encoding = json.detect_encoding(raw)
    text = re.sub(r"\r\r?\n|\r", "\n", raw.decode(encoding, "replace").lstrip("\ufeff"))
    if raw.startswith(b"PK\x03\x04") or path.endswith((".tf", ".tfvars")):
        raise InputError(f"{source}: Terraform's own files cannot be read; {_PLAN_ADVICE}")
    if "\0" in text:
        raise InputError(f"{source}: is a binary file, not text")
    if not _is_data(text, path):
        return Contents((_bare(raw, encoding),))
    try:
        documents = read_cursors(text, source, WHOLE_FILE)
    except InputError:
        if skip_unrelated and not re.search("corefile|terraform_version", text, re.IGNORECASE):
            return Contents()
        raise
    parts = [_in_document(document) for document in documents]
    return Contents(
        tuple(candidate for part in parts for candidate in part.candidates),
        tuple(warning for part in parts for warning in part.warnings),
    )


def _read_bytes(path: str) -> bytes:
    # Not documents.read_text: it repairs line ends and encodings, which CoreDNS does not.
    try:
        with open(sys.stdin.fileno() if path == "-" else path, "rb", closefd=path != "-") as file:
            raw = file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(f"{source_name(path)}: cannot be read: {cause}") from error
    if len(raw) > MAX_BYTES:
        raise InputError(f"{source_name(path)}: larger than {MAX_BYTES >> 20} MiB")
    return raw


def _is_data(text: str, path: str) -> bool:
    """By its opening and not by whether it parses: a broken Corefile is unsafe, broken YAML unreadable."""
    body = _COMMENTS.sub("", _PASTED_OPENING.sub("", text), count=1)
    if _DATA_OPENING.match(body):
        return True
    return Path(path).suffix.lower() in (".json", ".yaml", ".yml") and not _SERVER_OPENING.match(body)


def _bare(raw: bytes, encoding: str) -> Candidate:
    if encoding.startswith("utf-8"):
        return Candidate(raw.decode("utf-8", "replace"))
    cause = f"the file is {encoding.upper()}, and CoreDNS reads only UTF-8"
    return Candidate("", obstacle=Finding("error", cause, "Save it as UTF-8"))


def _in_document(at: Cursor) -> Contents:
    if is_terraform(at):
        return in_terraform(at)
    # `aws --query` and jq print a lone value as a JSON string.
    if _SERVER_OPENING.match(_COMMENTS.sub("", at.text, count=1)):
        return Contents((Candidate(at.text, place=at.place),))
    return Contents(tuple(found for document in at.parsed() for found in in_document(document)))
