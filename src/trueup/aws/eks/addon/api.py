"""EKS's calls for one add-on, as the operator and `trueup rollback` both make them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from trueup.aws.client.caller import Caller
from trueup.aws.eks.addon.spec import AddonSpec, PodIdentity
from trueup.aws.eks.base import NOT_FOUND, UpdateOutcome, describe_update
from trueup.aws.fields.tags import visible_tags


def software_params(state: AddonSpec) -> dict[str, Any]:
    """The whole state, because EKS drops some fields that an update leaves out and keeps others."""
    associations = state.pod_identity_associations
    values = state.configuration_values
    return {
        "addonVersion": state.addon_version,
        "configurationValues": values if values is None or values.strip() else "{}",
        "resolveConflicts": state.resolve_conflicts,
        "serviceAccountRoleArn": state.service_account_role_arn,
        "podIdentityAssociations": None
        if associations is None
        else [{"serviceAccount": each.service_account, "roleArn": each.role_arn} for each in associations],
    }


@dataclass(frozen=True)
class AddonApi:
    aws: Caller
    cluster: str
    name: str

    async def call(self, operation: str, **params: Any) -> dict[str, Any]:
        return await self.aws.call("eks", operation, clusterName=self.cluster, addonName=self.name, **params)

    async def find(self, operation: str, **params: Any) -> dict[str, Any] | None:
        return await self.aws.find(
            "eks", operation, NOT_FOUND, clusterName=self.cluster, addonName=self.name, **params
        )

    async def describe(self) -> dict[str, Any] | None:
        reply = await self.find("DescribeAddon")
        return reply["addon"] if reply else None

    async def state_of(self, addon: Mapping[str, Any]) -> AddonSpec:
        associations = [await self._association(arn) for arn in addon.get("podIdentityAssociations") or ()]
        return AddonSpec(
            cluster_name=self.cluster,
            name=self.name,
            addon_version=addon.get("addonVersion"),
            configuration_values=addon.get("configurationValues") or None,
            service_account_role_arn=addon.get("serviceAccountRoleArn") or None,
            pod_identity_associations=associations or None,
            tags=visible_tags(addon.get("tags", {})),
        )

    async def _association(self, arn: str) -> PodIdentity:
        reply = await self.aws.call(
            "eks",
            "DescribePodIdentityAssociation",
            clusterName=self.cluster,
            associationId=arn.split("/")[-1],
        )
        found = reply["association"]
        return PodIdentity(role_arn=found["roleArn"], service_account=found["serviceAccount"])

    async def update(self, state: AddonSpec, token: str | None = None) -> tuple[str, bool]:
        """Gives the update's ID, and whether it has already succeeded."""
        reply = await self.call("UpdateAddon", clientRequestToken=token, **software_params(state))
        return reply["update"]["id"], reply["update"]["status"] == "Successful"

    async def outcome(self, update_id: str) -> UpdateOutcome:
        return await describe_update(self.aws, self.cluster, update_id, addonName=self.name)

    async def offered(self) -> dict[str, bool]:
        """The versions that suit the cluster, and whether each is the default."""
        kubernetes = (await self.aws.call("eks", "DescribeCluster", name=self.cluster))["cluster"]["version"]
        return {
            version["addonVersion"]: any(
                each.get("defaultVersion") for each in version.get("compatibilities", ())
            )
            async for page in self.aws.pages(
                "eks", "DescribeAddonVersions", "nextToken", addonName=self.name, kubernetesVersion=kubernetes
            )
            for addon in page["addons"]
            for version in addon["addonVersions"]
        }

    async def default_version(self) -> str | None:
        return next((version for version, is_default in (await self.offered()).items() if is_default), None)

    async def schema(self, version: str) -> str:
        reply = await self.aws.call(
            "eks", "DescribeAddonConfiguration", addonName=self.name, addonVersion=version
        )
        return str(reply.get("configurationSchema") or "{}")
