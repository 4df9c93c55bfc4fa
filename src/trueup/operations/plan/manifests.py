"""Plans a change to the manifests: those of the AWS kinds, what leaves them, and then DNS."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, get_args

from trueup import Resource
from trueup.aws.accounts import Account
from trueup.aws.ack import ACK_KINDS
from trueup.aws.cloudcontrol.generate import generated_kind_in
from trueup.aws.kind import GROUP
from trueup.aws.registry import KINDS
from trueup.ext import Change, InputError
from trueup.guards.holds import Hold
from trueup.guards.policy import mistake_in
from trueup.kube.schema.manifests import Manifests, read_manifests
from trueup.kube.schema.validation import Violation
from trueup.operations.connection.session import Session
from trueup.operations.plan.base import Base, base_from_git, base_from_paths
from trueup.operations.plan.dns import preview_dns
from trueup.operations.plan.edit import Edit
from trueup.operations.plan.fields import by_field
from trueup.operations.plan.managed.ack import check_handovers, unconverted
from trueup.operations.plan.managed.applied import plan_applied
from trueup.operations.plan.managed.references import PlannedNeighbours
from trueup.operations.plan.managed.removed import plan_removed
from trueup.operations.plan.preview import Entry, Outcome, Preview
from trueup.operations.plan.weakening import namespace_entries

_OURS: list[type[Resource]] = [*(kind.resource for kind in KINDS), Account, Hold]
_ACTIONS = ("create", "update", "replace", "delete", "adopt", "none")
_COUNTED = (*_ACTIONS, *(each for each in get_args(Outcome) if each != "proceeds"), "retain", "weakened")
# Deleting one of these may delete all that it has deployed.
_DEPLOYERS = {
    ("argoproj.io", "Application"),
    ("argoproj.io", "ApplicationSet"),
    ("helm.toolkit.fluxcd.io", "HelmRelease"),
    ("kustomize.toolkit.fluxcd.io", "Kustomization"),
}
_NO_BASE = (
    "Removals were not looked at. To see what leaving the manifests deletes, pass --base or --base-ref."
)


async def plan_manifests(
    session: Session, manifests: Manifests, namespace: str | None = None, base: Base | None = None
) -> Preview:
    """`namespace` is for manifests that name none."""
    edit = await Edit(session, manifests, base, namespace).open()
    around = PlannedNeighbours(edit)
    applied = await plan_applied(edit, around)
    removed = await plan_removed(edit, applied, around)
    await check_handovers(edit, applied)
    namespaces, dns = await namespace_entries(edit), await preview_dns(edit)
    entries = [*namespaces, *(entry for entry, _ in applied), *removed, *dns.entries]
    if ack := unconverted(manifests.others):
        message = f"{len(ack)} manifest(s) still have ACK's apiVersion, and were not checked"
        if not entries:
            raise InputError(f"{ack[0].place}: {message}. trueup convert rewrites them")
        edit.note(f"{message}. The first is at {ack[0].place}.")
    _note_limits(edit)
    planned = len(applied) + len(namespaces) + dns.planned
    return Preview(
        entries,
        [*edit.unknowns],
        skipped=len(manifests.unrelated) + len(manifests.found) - planned,
        base=base.name if base else None,
        settings_origin=session.settings_origin,
        is_uncertain=edit.is_uncertain,
    )


def _note_limits(edit: Edit) -> None:
    if edit.base is None:
        edit.note(_NO_BASE)
        return
    for problem in edit.base.problems[:10]:
        edit.doubt(f"A part of the base was not read, so removals may be missing: {problem}.")
    known = {kind.api.kind for kind in _OURS}
    for manifest in edit.base.objects:
        if str(manifest.data["apiVersion"]).startswith(f"{GROUP}/") and manifest.data["kind"] not in known:
            edit.note(
                f"{manifest.place} has a kind that trueup lacks, so it is taken never to have been applied."
            )
    for manifest in edit.dropped(Account).values():
        edit.doubt(f"The Account at {manifest.place} leaves. The plan was made with the live Accounts.")
    for (group, kind, key), place in edit.pruned().items():
        if (group, kind) in _DEPLOYERS:
            edit.doubt(f"The {kind} {key.name} at {place} leaves. What it has deployed was not looked at.")
    for manifest in edit.changed_kustomizations():
        advice = "Pass what kustomize builds as -f and --base"
        edit.doubt(f"{manifest.place} changes, but is not rendered, so removals may be missing. {advice}.")


def preview_to_plain(preview: Preview) -> dict[str, Any]:
    def values(each: Change) -> dict[str, object]:
        return {"path": each.path, "before": each.observed, "after": each.desired}

    def change(each: Change, entry: Entry) -> dict[str, object]:
        consequence = entry.consequences.get(each.path)
        return values(each) | {
            "replaces": each.fixed,
            "fields": [*map(values, by_field(each))],
            "consequence": consequence.text if consequence else None,
            "destroys_data": bool(consequence and consequence.destroys_data),
        }

    def entry(each: Entry) -> dict[str, object]:
        plain = {
            key: value for key, value in vars(each).items() if key not in ("going_ahead", "consequences")
        }
        return plain | {
            "changes": [change(one, each) for one in each.changes],
            "withheld": [one.path for one in each.withheld],
            "weakened": [*map(values, each.weakened)],
            "destroys_data": each.destroys_data,
        }

    return {
        "changed": any(entry.changes_something for entry in preview.entries),
        "summary": {key: preview.counts[key] for key in _COUNTED},
        "entries": [entry(each) for each in preview.entries],
        "unknowns": preview.unknowns,
        "skipped": preview.skipped,
        "base": preview.base,
        "uncertain": preview.is_uncertain,
    } | ({"settings_origin": preview.settings_origin} if preview.settings_origin else {})


def read_change(
    paths: Sequence[str], base_paths: Sequence[str] = (), base_ref: str | None = None
) -> tuple[Manifests, Base | None]:
    if base_ref is None and not base_paths:
        return read_input(paths), None
    if base_ref is not None and base_paths:
        raise InputError("pass --base or --base-ref, not both")
    if "-" in paths and "-" in base_paths:
        raise InputError("-f and --base cannot both read standard input")
    base = base_from_paths(base_paths) if base_ref is None else base_from_git(base_ref, paths)
    # Git keeps no empty directory, so removing the last manifest removes the path.
    present = [path for path in paths if os.path.lexists(path) or path not in base.paths]
    # An empty pipe is more often a failed command than a wish to delete everything.
    may_be_empty = bool(base.objects) and all(os.path.isdir(path) or path in base.paths for path in present)
    return read_input(present, may_be_empty=may_be_empty), base


def read_input(paths: Sequence[str], *, may_be_empty: bool = False) -> Manifests:
    return read_manifests(
        paths, _OURS, mistake_in, _only_in_ack, may_be_empty=may_be_empty, other_kind=_generated
    )


def _generated(api_version: str, name: str) -> type[Resource] | None:
    return kind.resource if (kind := generated_kind_in(api_version, name)) else None


def _only_in_ack(data: Mapping[str, Any]) -> Violation | None:
    if advice := ACK_KINDS.get(str(data["kind"])):
        return Violation(("kind",), f"{data['kind']} is not supported: {advice}")
    match data:
        case {"metadata": {"annotations": {"services.k8s.aws/adoption-fields": _}}} if not data.get("spec"):
            advice = "let trueup convert or trueup adopt write the manifest"
            return Violation(("spec",), f"is required, as ACK's adoption-fields is not supported: {advice}")
    return None
