"""Finds the guards that a change weakens. They cause no write, but decide what the next mistake costs."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from trueup import Metadata, Resource
from trueup.aws.registry import KINDS
from trueup.durations import format_duration
from trueup.ext import Change, GuardSettings, Namespace, Policy, is_exempt, read_policy
from trueup.managed.references.resolution import allows
from trueup.operations.plan.edit import Edit
from trueup.operations.plan.preview import Entry

_OTHER_SCOPE = (
    "the objects in it that are not in the input were not planned. Their changes and deletions may stop, "
    "and deletions that were waiting may go ahead"
)


def weakened(before: Policy, after: Policy, *, stateful: bool) -> Iterator[Change]:
    if before.deletion.value == "retain" and after.deletion.value == "delete":
        yield Change("deletion policy", "retain", "delete")
    if before.protected and not after.protected:
        yield Change("deletion protection", True, False)
    if stateful and after.recovery_window < before.recovery_window:
        old, new = map(format_duration, (before.recovery_window, after.recovery_window))
        yield Change("recovery window", old, new)


def withdrawn(before: Resource, after: Any) -> Iterator[Change]:
    """A namespace that may no longer refer to an object does not keep it from being deleted."""
    for namespace in sorted({place.partition("/")[2] for place in after.status.referred_from or ()}):
        if allows(before, namespace) and not allows(after, namespace):
            yield Change(f"in use by the namespace {namespace}", True, False)


def _problem(namespace: Metadata, settings: GuardSettings) -> str | None:
    policies = (read_policy(k.resource.api, {}, namespace.annotations, settings, k.aliases) for k in KINDS)
    return next((policy.problem for policy in policies if policy.problem), None)


async def namespace_entries(edit: Edit) -> list[Entry]:
    """A Namespace's annotations guard every object in it."""
    entries, settings = [], edit.session.use(GuardSettings)
    for key, manifest in edit.now(Namespace).items():
        before, after = await edit.namespace_before(key.name), await edit.namespace(key.name)
        entry = Entry("Namespace", key.name, "every object in it", manifest.place)
        if after and (problem := _problem(after, settings)):
            entry.stop("conflict", f"the operator would stop acting there: {problem}", "InvalidAnnotation")
            entries.append(entry)
            continue
        if before is None or after is None or not (before.uid or key in edit.was(Namespace)):
            continue
        found: list[Change] = []
        for kind in edit.kinds:
            old, new = (
                read_policy(kind.resource.api, {}, each.annotations, settings, kind.aliases)
                for each in (before, after)
            )
            found += [each for each in weakened(old, new, stateful=kind.stateful) if each not in found]
        if is_exempt(after, settings) and not is_exempt(before, settings):
            found.append(Change("brake", True, False))
        if changes := await edit.changes_of_scope(key.name):
            entry.action, entry.changes = "update", changes
            entry.messages.append(_OTHER_SCOPE)
        if found or changes:
            entries.append(replace(entry, weakened=found))
    return entries
