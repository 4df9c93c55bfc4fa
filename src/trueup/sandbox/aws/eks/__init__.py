"""EKS. Each kind of resource is a part in its own file; they share `clusters` and `tags`."""

from botocore import xform_name

from trueup.sandbox.aws.calls import Call
from trueup.sandbox.aws.eks.access_entries import AccessEntries
from trueup.sandbox.aws.eks.access_policies import AccessPolicies
from trueup.sandbox.aws.eks.clusters import Clusters
from trueup.sandbox.aws.eks.tags import Tags
from trueup.sandbox.aws.errors import AwsError
from trueup.sandbox.aws.service import Service, World
from trueup.sandbox.aws.wire import Violation


class Eks(Service):
    name = "eks"

    def __init__(self, world: World, account: str, region: str) -> None:
        super().__init__(world, account, region)
        self.tags = Tags(self.clock)
        self.clusters = Clusters(account, region, self.tags)
        self.access_entries = AccessEntries(world, self.clusters, self.tags)
        self.parts += [self.tags, self.clusters, self.access_entries, AccessPolicies(self.access_entries)]
        if self.is_home:
            self.clusters.add("demo")

    def permission(self, call: Call) -> tuple[str, str]:
        cluster = call.params.get("clusterName") or call.params.get("name") or "*"
        return f"eks:{call.operation}", call.params.get("resourceArn") or self.clusters.arn(
            "cluster", cluster
        )

    def refusal(self, call: Call, violation: Violation) -> AwsError:
        if hasattr(self.tags, xform_name(call.operation)):
            return AwsError("BadRequestException", str(violation))
        return super().refusal(call, violation)
