"""EKS. Each kind of resource is a part in its own file; they share `clusters` and `tags`.

Begin with `clusters.py`.
"""

from botocore import xform_name

from trueup.sandbox.aws.calls import Call
from trueup.sandbox.aws.eks.access_entries import AccessEntries, AccessPolicies
from trueup.sandbox.aws.eks.addon_catalog import AddonCatalog
from trueup.sandbox.aws.eks.addons import Addons
from trueup.sandbox.aws.eks.clusters import Clusters
from trueup.sandbox.aws.eks.insights import Insights
from trueup.sandbox.aws.eks.nodegroups import Nodegroups, minor
from trueup.sandbox.aws.eks.tags import Tags
from trueup.sandbox.aws.eks.updates import Transitions, Updates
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
        self.transitions = Transitions(self.clock)
        updates = Updates(self.clock, self.clusters)
        self.addons = Addons(self.clock, self.clusters, self.tags, updates, self.transitions)
        self.nodegroups = Nodegroups(self.clock, self.clusters, self.tags, updates, self.transitions)
        self.catalog, self.insights = AddonCatalog(), Insights(self.clusters)
        self.parts += [updates, self.catalog, self.insights, self.addons, self.nodegroups]
        if self.is_home:
            demo = self.clusters.add("demo")
            self.addons.arrange("demo", "coredns")
            self.nodegroups.arrange("demo", "workers", version=f"1.{minor(demo.version) - 1}")

    def permission(self, call: Call) -> tuple[str, str]:
        cluster = call.params.get("clusterName") or call.params.get("name") or "*"
        return f"eks:{call.operation}", call.params.get("resourceArn") or self.clusters.arn(
            "cluster", cluster
        )

    def refusal(self, call: Call, violation: Violation) -> AwsError:
        if hasattr(self.tags, xform_name(call.operation)):
            return AwsError("BadRequestException", str(violation))
        return super().refusal(call, violation)
