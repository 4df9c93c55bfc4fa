"""CloudFormation's registry of types, which is all of CloudFormation that is served."""

import json

from trueup.aws.cloudcontrol.schema import offline
from trueup.sandbox.aws.calls import Params
from trueup.sandbox.aws.cloudcontrol.schema import load_type
from trueup.sandbox.aws.errors import AwsError
from trueup.sandbox.aws.service import Service
from trueup.sandbox.aws.state import page


class CloudFormation(Service):
    name = "cloudformation"

    def describe_type(self, params: Params) -> Params:
        if "Arn" not in params and not params.keys() >= {"Type", "TypeName"}:
            raise AwsError("CFNRegistryException", "Either Arn, or Type and TypeName, must be specified.")
        name = params.get("TypeName") or params["Arn"].rpartition("/")[2].replace("-", "::")
        if params.get("Type", "RESOURCE") != "RESOURCE":
            raise AwsError("TypeNotFoundException", f"The type '{name}' cannot be found.")
        schema = load_type(name, self.region).schema
        return {
            "Arn": self._arn(name),
            "Type": "RESOURCE",
            "TypeName": name,
            "Description": schema.get("description", "")[:1024] or None,
            "Schema": json.dumps(schema),
            "ProvisioningType": _provisioning(schema),
            "DeprecatedStatus": "LIVE",
            "Visibility": "PUBLIC",
            "IsDefaultVersion": True,
        }

    def list_types(self, params: Params) -> Params:
        """AWS's own types are public, and the default is to list the private ones."""
        filters = params.get("Filters", {})
        asked = (
            params.get("Visibility"),
            params.get("Type", "RESOURCE"),
            params.get("DeprecatedStatus", "LIVE"),
        )
        if asked != ("PUBLIC", "RESOURCE", "LIVE") or filters.get("Category", "AWS_TYPES") != "AWS_TYPES":
            return {"TypeSummaries": []}
        names = {
            n: n for n in offline.type_names(self.region) if n.startswith(filters.get("TypeNamePrefix", ""))
        }
        found, token = page(
            names, params.get("NextToken"), params.get("MaxResults", 100), "CFNRegistryException"
        )
        if wanted := params.get("ProvisioningType"):
            found = [name for name in found if _provisioning(load_type(name, self.region).schema) == wanted]
        summaries = [{"Type": "RESOURCE", "TypeName": name, "TypeArn": self._arn(name)} for name in found]
        return {"TypeSummaries": summaries, "NextToken": token}

    def _arn(self, name: str) -> str:
        return f"arn:aws:cloudformation:{self.region}::type/resource/{name.replace('::', '-')}"


def _provisioning(schema: Params) -> str:
    handlers = schema.get("handlers", {}).keys()
    if not handlers >= {"create", "read", "delete"}:
        return "NON_PROVISIONABLE"
    return "FULLY_MUTABLE" if "update" in handlers else "IMMUTABLE"
