"""Derives the Roles that an operator needs from what it declares."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from trueup.kube.model.builtin import ConfigMap, Event, Lease, Namespace
from trueup.kube.model.objects import Resource
from trueup.kube.schema.admission import admission_policy
from trueup.kube.schema.openapi import fields_of
from trueup.runtime.definitions import ControllerDefinition, ReconcilerDefinition, Right
from trueup.runtime.settings import Settings
from trueup.runtime.watching.watches import OPERATOR_NAMESPACE

_GROUP = "rbac.authorization.k8s.io"
_WATCH = ("list", "watch")


def needed_rights(definitions: Sequence[ControllerDefinition], settings: Settings) -> Iterator[Right]:
    for definition in definitions:
        yield from (right for right in definition.rights if settings.reaches_cluster or not right.optional)
        for watch in definition.watches:
            if (
                watch.mode != "optional"
                or watch.namespace
                or watch.kind.api.namespaced
                or settings.reaches_cluster
            ):
                yield Right(watch.kind, _WATCH, namespace=watch.namespace)
        if isinstance(definition, ReconcilerDefinition):
            kind: type[Resource] = definition.primary.kind
            yield Right(kind, ("get", *_WATCH, *(("patch",) if definition.finalize else ())))
            if any(field.name == "status" for field in fields_of(kind)):
                yield Right(kind, ["patch"], subresource="status")
            if not kind.api.namespaced:
                yield Right(Event, ["create", "patch"], namespace="default")
            for child in definition.owns:
                yield Right(child.kind, (*_WATCH, "create", "patch", "delete"), namespace=child.namespace)
    yield Right(Event, ["create", "patch"])
    yield Right(Event, ["create", "patch"], namespace=OPERATOR_NAMESPACE)
    yield Right(ConfigMap, ["create", "patch"], namespace=OPERATOR_NAMESPACE)
    if settings.leader_election:
        yield Right(Lease, ["get", "create", "update"], namespace=OPERATOR_NAMESPACE)
    if settings.shards > 1:
        yield Right(Lease, ["list", "delete"], namespace=OPERATOR_NAMESPACE)
    if settings.namespace_selector is not None:
        yield Right(Namespace, _WATCH)
    if not settings.namespaces and not settings.owner_id:
        yield Right(Namespace, ["get"], names=["kube-system"])


def _places(right: Right, settings: Settings, home: str) -> Sequence[str | None]:
    """The namespaces whose Role gets the right. None is the ClusterRole."""
    # A Role can grant `get` on its own Namespace.
    own_namespace = (
        right.kind.api.qualified == "namespaces" and set(right.verbs) == {"get"} and not right.names
    )
    if not right.kind.api.namespaced and not own_namespace:
        return [None]
    if right.namespace is not None:
        return [home if right.namespace == OPERATOR_NAMESPACE else right.namespace]
    return [None] if settings.reaches_cluster else settings.namespaces


def rules_by_place(
    definitions: Sequence[ControllerDefinition], settings: Settings, home: str
) -> dict[str | None, list[dict[str, Any]]]:
    verbs: dict[str | None, dict[tuple[str, str, tuple[str, ...]], set[str]]] = {}
    for right in needed_rights(definitions, settings):
        resource = right.kind.api.plural + (f"/{right.subresource}" if right.subresource else "")
        for place in _places(right, settings, home):
            slot = (right.kind.api.group, resource, tuple(right.names))
            verbs.setdefault(place, {}).setdefault(slot, set()).update(right.verbs)
    return {
        place: [
            {"apiGroups": [group], "resources": [resource], "verbs": sorted(granted)}
            | ({"resourceNames": list(names)} if names else {})
            for (group, resource, names), granted in sorted(slots.items())
        ]
        for place, slots in verbs.items()
    }


def _confinements(rights: Sequence[Right], account: dict[str, str]) -> Iterator[dict[str, Any]]:
    """Policies that keep a right to dry runs, but for the namespaces where another right allows more."""
    name, home = account["name"], account["namespace"]
    for api in {right.kind.api.qualified: right.kind.api for right in rights if right.dry_run_only}.values():
        real = {
            home if right.namespace == OPERATOR_NAMESPACE else right.namespace
            for right in rights
            if right.kind.api.qualified == api.qualified
            and "create" in right.verbs
            and not right.dry_run_only
        }
        if None in real:
            continue
        allowed = f" || request.namespace in {sorted(filter(None, real))}" if real else ""
        validation = {
            "expression": f"request.?dryRun.orValue(false){allowed}",
            "message": f"this service account may create {api.plural} only as a dry run",
            "reason": "Forbidden",
        }
        policy, binding = admission_policy(
            f"dry-run-only.{api.plural}.{name}.{home}", api, ["CREATE"], validation, "Deny"
        )
        is_it = f"request.userInfo.username == {json.dumps(f'system:serviceaccount:{home}:{name}')}"
        policy["spec"]["matchConditions"] = [{"name": "operator", "expression": is_it}]
        yield from (policy, binding)


def rbac_manifests(
    definitions: Sequence[ControllerDefinition], settings: Settings, service_account: str, home: str
) -> list[dict[str, Any]]:
    """A ServiceAccount in the namespace `home`, with its roles and their bindings."""
    account = {"name": service_account, "namespace": home}
    manifests: list[dict[str, Any]] = [{"apiVersion": "v1", "kind": "ServiceAccount", "metadata": account}]
    manifests += _confinements(list(needed_rights(definitions, settings)), account)
    for place, rules in rules_by_place(definitions, settings, home).items():
        kind = "Role" if place else "ClusterRole"
        # Outside its home, the name says whose it is, so that several installs do not share a role.
        name = service_account if place == home else f"{service_account}.{home}"
        common = {"apiVersion": f"{_GROUP}/v1", "kind": kind, "metadata": {"name": name}}
        if place:
            common["metadata"] = {"name": name, "namespace": place}
        manifests.append(common | {"rules": rules})
        manifests.append(
            common
            | {
                "kind": f"{kind}Binding",
                "roleRef": {"apiGroup": _GROUP, "kind": kind, "name": name},
                "subjects": [{"kind": "ServiceAccount", **account}],
            }
        )
    return manifests
