"""Carries over an object's metadata, and reads ACK's annotations."""

import json
from typing import Any

from trueup.aws.ack import ACK
from trueup.ext import ADOPTION_POLICY, DELETION_POLICY, READ_ONLY
from trueup.kube.model.objects import LAST_APPLIED
from trueup.managed.references.resolution import ALLOW_FROM
from trueup.operations.convert.kinds import AckKind
from trueup.operations.convert.source import InputManifest, mapping_at, text_at

_ANNOTATIONS = ("metadata", "annotations")
_ADOPTION_FIELDS = f"{ACK}/adoption-fields"
_FROM_THE_SERVER = ("creationTimestamp", "generation", "managedFields", "resourceVersion", "selfLink", "uid")
_ACKS_RECORDS = (f"{ACK}/adopted", f"rds.{ACK}/last-applied-secret-reference")
_USE_AN_ACCOUNT = "trueup does not read it. Give the namespace an Account"
_PLACES = [f"{ACK}/{name}" for name in ("default-region", "endpoint-url", "owner-account-id", "team-id")]


def new_metadata(source: InputManifest, kind: AckKind) -> dict[str, Any]:
    old = mapping_at(source.data, "metadata")
    for key, value in old.items():
        path = ("metadata", key)
        if not value or key in ("name", "namespace", "labels", *_FROM_THE_SERVER):
            continue
        if key == "deletionTimestamp":
            source.give_up(path, "the object is being deleted")
        elif key == "ownerReferences":
            source.lose(path, "the owner may create ACK's object again, so change the owner instead")
        elif key == "finalizers" and isinstance(value, list):
            if not all(f".{ACK}/" in str(each) for each in value):
                source.lose(path, "has another controller's finalizer, which is left out")
        elif key != "annotations" or not isinstance(value, dict):
            source.lose(path, "is left out")
    annotations = _annotations(source, kind) | {ADOPTION_POLICY: "adopt", DELETION_POLICY: "retain"}
    namespace = old.get("namespace") or source.default_namespace
    new = {"name": old.get("name"), "namespace": namespace, "labels": old.get("labels")}
    return {key: value for key, value in new.items() if value} | {"annotations": annotations}


def _annotations(source: InputManifest, kind: AckKind) -> dict[str, Any]:
    kept: dict[str, Any] = {}
    for key, value in mapping_at(source.data, "metadata.annotations").items():
        path = (*_ANNOTATIONS, key)
        if key in (f"{ACK}/deletion-policy", DELETION_POLICY):
            if value == "delete":
                source.note(path, "is now retain. Change that back when the move is done")
        elif key == f"{ACK}/adoption-policy":
            if value == "adopt" and source.data.get("spec") and not source.data.get("status"):
                source.note(path, "ACK replaced this spec with what it found, but trueup enforces it")
        elif key == f"{ACK}/read-only":
            kept |= {READ_ONLY: "true"} if str(value).lower() == "true" else {}
        elif key == f"{ACK}/region":
            kept[key] = value
            source.note(path, "is only checked. If it is not the operator's region, add an Account")
        elif key in _ACKS_RECORDS:
            source.note(path, "is ACK's own record, and is left out")
        elif key in kind.annotations or f"{ACK}/" not in key:
            kept |= {key: value} if key != LAST_APPLIED else {}
        elif key != _ADOPTION_FIELDS:
            source.lose(path, _USE_AN_ACCOUNT if key in _PLACES else "trueup has nothing like it")
    return kept


def allow_referrers(source: InputManifest, metadata: dict[str, Any]) -> None:
    if source.referring:
        annotations = metadata["annotations"]
        allowed = source.referring | {each.strip() for each in annotations.get(ALLOW_FROM, "").split(",")}
        annotations[ALLOW_FROM] = ",".join(sorted(allowed - {""}))
        source.note((), f"{ALLOW_FROM} now lets {', '.join(sorted(source.referring))} refer to it")


def identify(source: InputManifest, kind: AckKind, spec: dict[str, Any]) -> str | None:
    """Puts `adoption-fields` into `spec`, and returns Cloud Control's identifier if the object tells it."""
    path, (place, key) = (*_ANNOTATIONS, _ADOPTION_FIELDS), kind.identifier or ("", "")
    try:
        fields = json.loads(mapping_at(source.data, "metadata.annotations").get(_ADOPTION_FIELDS) or "{}")
    except (ValueError, TypeError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        source.give_up(path, "must be a JSON object, as text")
        return None
    # A subscription's ARN may read "pending confirmation".
    candidates = (text_at(source.data, place), text_at(fields, key))
    identifier = next((each for each in candidates if each.startswith(("arn:", "https://"))), None)
    for name, value in fields.items():
        if name not in kind.names:
            if name != key or identifier is None:
                source.lose(path, f"trueup cannot find the resource by {name[:40]}, and goes by the spec")
        elif spec.setdefault(name, value) != value:
            source.give_up(path, f"names another resource than spec.{name} does. Make them agree")
    return identifier


def passed_through(source: InputManifest) -> dict[str, Any]:
    """Without what the API server set, so that it can be applied again."""
    for key in mapping_at(source.data, "metadata.annotations") if source.id.kind == "Namespace" else ():
        if key in _PLACES:
            source.lose((*_ANNOTATIONS, key), _USE_AN_ACCOUNT)
    data, metadata = source.data, mapping_at(source.data, "metadata")
    if "uid" not in metadata:
        return data
    data.pop("status", None)
    return data | {"metadata": {key: value for key, value in metadata.items() if key not in _FROM_THE_SERVER}}
