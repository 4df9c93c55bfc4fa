"""EKS managed node groups."""

import hashlib

from trueup.sandbox.aws.calls import Params
from trueup.sandbox.aws.eks import nodegroup_rules as rules
from trueup.sandbox.aws.eks.resources import Key, Resources


class Nodegroups(Resources):
    kind = "nodegroup"
    # There is no UPDATE_FAILED: only the update's own record tells.
    status_after_failed_update = "ACTIVE"

    def create_nodegroup(self, params: Params) -> Params:
        key = self._key(params)
        fields = {name: value for name, value in params.items() if name not in ("tags", "clientRequestToken")}
        rules.check_settings(fields)
        custom = params.get("amiType") == "CUSTOM"
        fields |= rules.image(params, self._clusters.get(key[0]).version, custom=custom)
        if "launchTemplate" in params:
            fields["launchTemplate"] = _identified(params["launchTemplate"])
        return self._create(key, fields, params.get("tags", {}))

    def describe_nodegroup(self, params: Params) -> Params:
        return self._describe(params)

    def list_nodegroups(self, params: Params) -> Params:
        return self._list(params)

    def update_nodegroup_config(self, params: Params) -> Params:
        key = self._key(params)
        fields = rules.reconfigured(self._latest(key), params)
        sizes = params.get("scalingConfig", {}) | params.get("updateConfig", {})
        asked = {name[0].upper() + name[1:]: value for name, value in sizes.items()}
        for part in ("Labels", "Taints"):
            edits = params.get(part.lower(), {})
            asked[f"{part}ToAdd"] = edits.get(f"addOrUpdate{part}")
            asked[f"{part}ToRemove"] = edits.get(f"remove{part}")
        return self._update(key, "ConfigUpdate", asked, fields)

    def update_nodegroup_version(self, params: Params) -> Params:
        key, force = self._key(params), params.get("force", False)
        fields = rules.upgraded(self._latest(key), params, self._clusters.get(key[0]).version)
        asked = {
            "Version": fields.get("version"),
            "ReleaseVersion": fields.get("releaseVersion"),
            "LaunchTemplateVersion": fields.get("launchTemplate", {}).get("version"),
        }
        return self._update(
            key, "VersionUpdate", asked, fields, lambda backend: backend.replace_nodes(key[1], force=force)
        )

    def delete_nodegroup(self, params: Params) -> Params:
        return self._delete(self._key(params))

    def _defaults(self, key: Key, given: Params) -> Params:
        version = given.get("version") or self._clusters.get(key[0]).version
        custom = given.get("amiType") == "CUSTOM"
        machine = {} if given.get("launchTemplate") else {"instanceTypes": ["t3.medium"], "diskSize": 20}
        return machine | {
            "version": version,
            "releaseVersion": rules.CUSTOM_AMI if custom else rules.newest_release(version),
            "amiType": "AL2023_x86_64_STANDARD",
            "capacityType": "ON_DEMAND",
            "nodeRole": f"arn:aws:iam::{self._clusters.account}:role/eks-node",
            "subnets": ["subnet-0a", "subnet-0b"],
            "scalingConfig": {"minSize": 1, "maxSize": 2, "desiredSize": 2},
            "updateConfig": {"maxUnavailable": 1},
            "labels": {},
        }


def _identified(template: Params) -> Params:
    """EKS reads back both the name and the id. With no EC2 here, the missing one is made up."""
    given = template[rules.template_key(template)]
    made_up = {"id": f"lt-{hashlib.sha256(given.encode()).hexdigest()[:17]}", "name": f"template-{given}"}
    return made_up | {"version": "1"} | template
