"""Checks each part of a bucket's spec, and completes it where S3 would reset what is left out."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from trueup import Objection, Plan
from trueup.aws.fields.tags import RESERVED_TAGS, visible_tags
from trueup.aws.s3.meaning import without_blanks
from trueup.aws.s3.parts import LOCK, PARTS, RETENTION
from trueup.aws.s3.policy import parse_policy
from trueup.aws.s3.spec import BucketSpec, DefaultEncryption, Encryption, EncryptionRule
from trueup.ext import digest, to_plain


def declared(spec: BucketSpec) -> dict[str, Any]:
    """The fields that the spec sets, as plain data. An empty string never removes anything."""
    plain = to_plain(spec)
    fields: dict[str, Any] = without_blanks(plain)
    for part in PARTS.values():
        if part.off and plain.get(part.field) == {part.off: {}}:
            fields[part.field] = plain[part.field]
    for name in ("encryption", "ownershipControls"):
        if not any(fields.get(name, {}).get("rules", [])):
            fields.pop(name, None)
    if ownership := fields.pop("objectOwnership", None):
        fields.setdefault("ownershipControls", {"rules": [{"objectOwnership": ownership}]})
    if fields.get("replication", {}).get("rules") == []:
        fields["replication"] = {"rules": []}  # The role goes with the rules.
    # `policy: |` whose lines were lost is blank, and must not remove the policy.
    if not fields.get("policy", "").strip():
        fields.pop("policy", None)
    return fields


def desired_state(spec: BucketSpec, observed: BucketSpec | None) -> BucketSpec:
    fields = declared(spec)
    # A part that lacks something without its blanks is planned as it was written, and is then refused.
    fields |= {name: to_plain(spec)[name] for name, value in fields.items() if _incomplete(name, value)}
    spec = msgspec.convert(fields, BucketSpec)
    rule = _rule(spec)
    present = (_rule(observed) if observed else None) or EncryptionRule()
    return replace(spec, encryption=Encryption(rules=[_completed(rule, present)]) if rule else None)


def _rule(spec: BucketSpec) -> EncryptionRule | None:
    return spec.encryption.rules[0] if spec.encryption and spec.encryption.rules else None


def _completed(rule: EncryptionRule, present: EncryptionRule) -> EncryptionRule:
    wanted = rule.apply_server_side_encryption_by_default or DefaultEncryption()
    kept = present.apply_server_side_encryption_by_default or DefaultEncryption()
    algorithm, key = wanted.sse_algorithm or kept.sse_algorithm or "AES256", wanted.kms_master_key_id
    if algorithm.startswith("aws:kms"):
        key = key or kept.kms_master_key_id
    bucket_key = present.bucket_key_enabled if rule.bucket_key_enabled is None else rule.bucket_key_enabled
    return EncryptionRule(
        apply_server_side_encryption_by_default=DefaultEncryption(
            sse_algorithm=algorithm, kms_master_key_id=key
        ),
        bucket_key_enabled=bucket_key,
    )


def problems(spec: BucketSpec, observed: BucketSpec | None) -> dict[str, str]:
    """Why S3 would refuse a part, or trueup does, by the part's field."""
    found = {}
    wanted, seen = to_plain(desired_state(spec, observed)), to_plain(observed)
    for name, value in declared(spec).items():
        if name in PARTS:
            lacks = _incomplete(name, value)
            messages = [lacks] if lacks else [*_problems(name, wanted[name]), *_conflicts(name, wanted, seen)]
            if messages:
                found[name] = ". ".join(messages)
    for part in PARTS.values():
        if part.field in wanted and (awaited := next((name for name in part.needs if name in found), None)):
            found.setdefault(part.field, f"{part.field} waits for {awaited}")
    return found


def _incomplete(name: str, value: Any) -> str | None:
    try:
        msgspec.convert({"name": "", name: value}, BucketSpec)
    except msgspec.ValidationError as error:
        return f"{name} has an empty value where one is required ({str(error).replace('`$.', '`')})"
    return None


def _problems(name: str, value: Any) -> Iterator[str]:
    """Those that the part has by itself."""
    if PARTS[name].by_id:
        yield from _repeats(name, (each["id"] for each in value))
        for index, each in enumerate(value):
            yield from _two_predicates(f"{name}[{index}]", each)
    match name, value:
        case "lifecycle" | "replication", {"rules": rules}:
            yield from _repeats(f"{name}.rules", (rule["id"] for rule in rules if "id" in rule))
            for index, rule in enumerate(rules):
                place = f"{name}.rules[{index}]"
                # Guessing "all objects" would let a lost line expire the whole bucket, or copy it.
                if ("filter" in rule) == ("prefix" in rule):
                    yield f"{place} needs either filter or prefix. For all objects, write filter: {{}}"
                yield from _two_predicates(place, rule)
        case "tagging", {"tagSet": tags}:
            yield from _repeats("tagging.tagSet", keys := [tag["key"] for tag in tags])
            yield from (
                f"tagging.tagSet has {k}, but {RESERVED_TAGS}" for k in keys if not visible_tags({k: ""})
            )
        case "encryption", {"rules": [{"applyServerSideEncryptionByDefault": default}]}:
            if "kmsMasterKeyID" in default and not default["sseAlgorithm"].startswith("aws:kms"):
                yield "encryption has a kmsMasterKeyID, which needs sseAlgorithm: aws:kms"
        case "logging", {"loggingEnabled": enabled} if enabled and "targetBucket" not in enabled:
            yield "logging.loggingEnabled needs a targetBucket"
        case "objectLockConfiguration", {"rule": {"defaultRetention": retention}}:
            if retention.keys() not in ({"mode", "days"}, {"mode", "years"}):
                yield f"{name}.rule.defaultRetention needs a mode, and either days or years"
        case "policy", _:
            try:
                parse_policy(value)
            except ValueError as error:
                yield f"policy is not a valid policy: {error}"


def _conflicts(name: str, wanted: dict[str, Any], observed: dict[str, Any] | None) -> Iterator[str]:
    """Those that a part has with the others, or with the bucket as it is."""
    seen = observed or {}
    after, replication = seen | wanted, seen.get("replication", {}) | wanted.get("replication", {})
    # A bucket that is created with object lock is versioned from the start.
    unset = "Enabled" if observed is None and wanted.get(LOCK) else None
    is_versioned = after.get("versioning", {}).get("status", unset) == "Enabled"
    if name == LOCK and seen.get(LOCK) and not wanted[LOCK]:
        yield f"S3 cannot turn object lock off. Remove {LOCK}, or set it to true"
    if name == LOCK and wanted[LOCK] and not is_versioned:
        yield f"{LOCK} needs versioning.status: Enabled"
    if name == RETENTION and not after.get(LOCK) and wanted[name]["rule"]:
        yield f"{RETENTION} needs {LOCK}: true"
    if name == "replication" and replication.get("rules") != []:
        if not is_versioned:
            yield "replication needs versioning.status: Enabled"
        if not {"role", "rules"} <= replication.keys():
            yield "replication needs both a role and rules"


def _two_predicates(place: str, rule: dict[str, Any]) -> Iterator[str]:
    if len(predicates := rule.get("filter", {})) > 1:
        yield (
            f"{place}.filter has {', '.join(predicates)}, but S3 takes only one there. "
            "Put them all under filter.and, with any tag in its list of tags"
        )


def _repeats(place: str, names: Iterable[str]) -> Iterator[str]:
    return (f"{place} lists {name} more than once. Keep one" for name, n in Counter(names).items() if n > 1)


def retention_digest(plan: Plan[BucketSpec]) -> str:
    return digest(to_plain(plan.target.object_lock_configuration))[:16]


def lasting_changes(plan: Plan[BucketSpec], created_with: str | None) -> Iterator[Objection]:
    """Changes that nobody can take back. A retention that the bucket was `created_with` is no change."""
    if plan.action != "update":
        return
    if plan.changes_to(LOCK) and plan.target.object_lock_enabled_for_bucket:
        message = "Object lock can never be turned off again, nor versioning suspended"
        yield Objection("Irreversible", message, fields=[LOCK, RETENTION])
    for change in plan.changes_to(RETENTION) if created_with != retention_digest(plan) else ():
        if change.desired.get("defaultRetention", {}).get("mode") == "COMPLIANCE":
            message = "In COMPLIANCE mode nobody can delete a new object before its retention ends"
            yield Objection("Irreversible", message, fields=[RETENTION])
