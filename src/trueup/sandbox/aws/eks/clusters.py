"""EKS clusters. They are added from Python, not through the API."""

from dataclasses import dataclass, field
from datetime import UTC, datetime

from trueup.sandbox.aws.calls import Params
from trueup.sandbox.aws.eks.backend import ClusterBackend
from trueup.sandbox.aws.eks.replies import listing, not_found
from trueup.sandbox.aws.eks.tags import Tags


@dataclass
class Cluster:
    name: str
    arn: str
    authentication_mode: str
    version: str
    endpoint: str
    certificate_authority: str | None = None
    """Base64 of the PEM, as in a kubeconfig."""
    status: str = "ACTIVE"
    backend: ClusterBackend | None = None
    created_at: datetime = field(default_factory=lambda: datetime.now(UTC))


class Clusters:
    def __init__(self, account: str, region: str, tags: Tags) -> None:
        self.account = account
        self._region = region
        self._tags = tags
        self._by_name: dict[str, Cluster] = {}

    def arn(self, *resource: str) -> str:
        return f"arn:aws:eks:{self._region}:{self.account}:{'/'.join(resource)}"

    def add(self, name: str, *, authentication_mode: str = "API", version: str = "1.34") -> Cluster:
        arn = self.arn("cluster", name)
        self._by_name[name] = Cluster(name, arn, authentication_mode, version, f"https://{name}.eks.invalid")
        self._tags.store.seed(arn, {})
        return self._by_name[name]

    def get(self, name: str) -> Cluster:
        """The cluster itself: a change to its fields shows at once."""
        if name not in self._by_name:
            raise not_found(f"No cluster found for name: {name}.")
        return self._by_name[name]

    def describe_cluster(self, params: Params) -> Params:
        cluster = self.get(params["name"])
        return {
            "cluster": {
                "name": cluster.name,
                "arn": cluster.arn,
                "createdAt": cluster.created_at,
                "version": cluster.version,
                "endpoint": cluster.endpoint,
                "roleArn": f"arn:aws:iam::{self.account}:role/eks-cluster",
                "status": cluster.status,
                "certificateAuthority": {"data": cluster.certificate_authority},
                "accessConfig": {"authenticationMode": cluster.authentication_mode},
                "tags": self._tags.visible(cluster.arn),
            }
        }

    def list_clusters(self, params: Params) -> Params:
        return listing("clusters", {name: name for name in self._by_name}, params)
