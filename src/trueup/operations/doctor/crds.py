"""Checks that what `trueup crds` prints is installed."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from trueup.ext import Client
from trueup.operations.connection.cluster import fetch
from trueup.operations.doctor.checks import DoctorCheck, passed, problem, unchecked

Manifest = Mapping[str, Any]

_POLICY_PLURALS = {
    "ValidatingAdmissionPolicy": "validatingadmissionpolicies",
    "ValidatingAdmissionPolicyBinding": "validatingadmissionpolicybindings",
}


def in_use(manifests: Sequence[Manifest], used: Collection[str]) -> tuple[list[Manifest], list[Manifest]]:
    """The CRDs and the policies, less those for kinds that no enabled controller has in `used`."""
    crds = [one for one in manifests if one["kind"] == "CustomResourceDefinition"]
    idle = {_name(crd) for crd in crds}.difference(used)
    policies = [one for one in manifests if one["kind"] in _POLICY_PLURALS]
    idle_policies = {_name(one) for one in policies if (on := _guarded_by(one)) and on <= idle}
    needed = [one for one in policies if one["spec"].get("policyName", _name(one)) not in idle_policies]
    return [crd for crd in crds if _name(crd) not in idle], needed


def _name(manifest: Manifest) -> str:
    return str(manifest["metadata"]["name"])


def _guarded_by(policy: Manifest) -> set[str]:
    rules = policy["spec"].get("matchConstraints", {}).get("resourceRules", ())
    return {f"{plural}.{group}" for r in rules for group in r["apiGroups"] for plural in r["resources"]}


def missing_fields(wanted: Manifest, served: Manifest, path: str = "") -> Iterator[str]:
    for name, schema in wanted.get("properties", {}).items():
        if name not in served.get("properties", {}):
            yield f"{path}{name}"
        elif path or name != "metadata":
            yield from missing_fields(schema, served["properties"][name], f"{path}{name}.")
    for key in ("items", "additionalProperties"):
        if isinstance(wanted.get(key), dict) and isinstance(served.get(key), dict):
            yield from missing_fields(wanted[key], served[key], path)


async def check_crd(client: Client, crd: Manifest, install: str) -> list[DoctorCheck]:
    """By discovery and OpenAPI, which need no rights, unlike reading the CRD."""
    name, spec = f"CRD {_name(crd)}", crd["spec"]
    version = spec["versions"][0]
    root = f"/apis/{spec['group']}/{version['name']}"
    listed = (await fetch(client, root) or {}).get("resources", ())
    entry = next((one for one in listed if one["name"] == spec["names"]["plural"]), None)
    if entry is None:
        return [problem(name, f"{version['name']} is not installed", "Install the CRDs:", install)]
    if "create" not in entry["verbs"]:
        return [problem(name, "it is being deleted", "Once it has gone, install it again:", install)]
    kind = {"group": spec["group"], "version": version["name"], "kind": spec["names"]["kind"]}
    schemas = (await fetch(client, f"/openapi/v3{root}") or {}).get("components", {}).get("schemas", {})
    served = next((s for s in schemas.values() if kind in s.get("x-kubernetes-group-version-kind", ())), None)
    if served is None:
        return [unchecked(name, "installed, but its schema is not published yet", "Try again shortly.")]
    if missing := list(missing_fields(version["schema"]["openAPIV3Schema"], served)):
        detail = f"older than this version, so Kubernetes drops {', '.join(missing)}"
        return [problem(name, detail, "Upgrade the CRDs:", install)]
    return [passed(name, "installed, with every field")]


async def check_policies(
    client: Client, manifests: Sequence[Manifest], install: str, name: str = "Admission policies"
) -> list[DoctorCheck]:
    policies, missing = [one for one in manifests if one["kind"] in _POLICY_PLURALS], []
    for policy in policies:
        kind, called = policy["kind"], _name(policy)
        if await fetch(client, f"/apis/{policy['apiVersion']}/{_POLICY_PLURALS[kind]}/{called}") is None:
            missing.append(f"{kind} {called}")
    if missing:
        return [problem(name, f"not installed: {', '.join(missing)}", "Install them:", install)]
    return [passed(name, "installed and bound")] if policies else []
