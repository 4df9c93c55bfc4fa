"""EKS add-ons, and the pod identity associations that they own."""

import uuid
from functools import cached_property

from trueup.sandbox.aws.calls import Params
from trueup.sandbox.aws.eks.addon_catalog import checked_configuration, supported_version
from trueup.sandbox.aws.eks.replies import not_found
from trueup.sandbox.aws.eks.resources import Effect, Key, Resources

_NAMESPACE = "kube-system"


class Addons(Resources):
    kind = "addon"
    status_after_failed_update = "UPDATE_FAILED"

    def create_addon(self, params: Params) -> Params:
        key = self._key(params)
        fields = self._settings(key, params, {}) | {"namespaceConfig": params.get("namespaceConfig")}
        return self._create(key, fields, params.get("tags", {}), _applying(key[1], fields))

    def describe_addon(self, params: Params) -> Params:
        return self._describe(params)

    def list_addons(self, params: Params) -> Params:
        return self._list(params)

    def update_addon(self, params: Params) -> Params:
        key = self._key(params)
        fields = self._settings(key, params, self._latest(key))
        reported = ("addonVersion", "serviceAccountRoleArn", "resolveConflicts", "configurationValues")
        asked = {name[0].upper() + name[1:]: params.get(name) for name in reported}
        return self._update(key, "AddonUpdate", asked, fields, _applying(key[1], fields))

    def delete_addon(self, params: Params) -> Params:
        key = self._key(params)
        if params.get("preserve"):
            return self._delete(key)
        return self._delete(key, lambda backend: backend.remove_addon(key[1]))

    def describe_pod_identity_association(self, params: Params) -> Params:
        cluster, wanted = params["clusterName"], params["associationId"]
        arn = self._clusters.arn("podidentityassociation", cluster, wanted)
        for addon in self._store.all_visible().values():
            if arn in addon.get("podIdentityAssociations", []) and arn in self._associations:
                owner = {"ownerArn": addon["addonArn"], "namespace": addon["namespaceConfig"]["namespace"]}
                names = {"clusterName": cluster, "associationId": wanted, "associationArn": arn}
                return {"association": self._associations[arn] | owner | names}
        raise not_found(f"No pod identity association found for ID: {wanted}")

    @cached_property
    def _associations(self) -> dict[str, Params]:
        """By ARN. One exists for as long as an add-on lists it."""
        return {}

    def _defaults(self, key: Key, given: Params) -> Params:
        return {
            "addonVersion": given.get("addonVersion") or supported_version(key[1], None),
            "namespaceConfig": {"namespace": _NAMESPACE},
        }

    def _shown(self, record: Params) -> Params:
        backend = self._clusters.get(record["clusterName"]).backend
        if backend and record["status"] == "ACTIVE" and (issues := backend.addon_issues(record["addonName"])):
            return record | {"status": "DEGRADED", "health": {"issues": [dict(issue) for issue in issues]}}
        return record

    def _settings(self, key: Key, params: Params, before: Params) -> Params:
        """An omitted role is lost, while omitted values, associations and versions are kept."""
        version = before.get("addonVersion")
        supported = supported_version(key[1], params.get("addonVersion"))
        fields = {
            "addonVersion": params.get("addonVersion") or version or supported,
            "serviceAccountRoleArn": params.get("serviceAccountRoleArn"),
            "configurationValues": params.get("configurationValues") or before.get("configurationValues"),
        }
        if "podIdentityAssociations" in params:
            arns = [self._associate(key[0], wanted) for wanted in params["podIdentityAssociations"]]
            fields["podIdentityAssociations"] = arns or None
        return fields

    def _associate(self, cluster: str, association: Params) -> str:
        arn = self._clusters.arn("podidentityassociation", cluster, f"a-{uuid.uuid4().hex[:17]}")
        self._associations[arn] = association
        return arn


def _applying(name: str, fields: Params) -> Effect:
    values = checked_configuration(name, fields["configurationValues"] or "")
    return lambda backend: backend.apply_addon(name, fields["addonVersion"], values)
