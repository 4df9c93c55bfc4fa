"""Declares one access entry, and reads it from AWS."""

from support.aws_operator import sdk_call

from trueup.aws.eks.access_entry import AccessEntry

ROLE = "arn:aws:iam::111122223333:role/deployer"
ENTRY = {"clusterName": "demo", "principalArn": ROLE}
READ = "DescribeAccessEntry"
VIEW, EDIT, ADMIN = (
    f"arn:aws:eks::aws:cluster-access-policy/AmazonEKS{name}Policy" for name in ("View", "Edit", "Admin")
)


def policy(arn, *namespaces):
    scope = {"type": "namespace", "namespaces": list(namespaces)} if namespaces else {"type": "cluster"}
    return {"policyARN": arn, "accessScope": scope}


async def declare(cluster, namespace=None, **spec):
    spec = {"clusterName": "demo", "principalARN": ROLE} | spec
    return await cluster.create(AccessEntry, "entry", spec, namespace=namespace)


async def declare_ready(cluster, **spec):
    await declare(cluster, **spec)
    return await cluster.ready(AccessEntry, "entry")


async def change(cluster, **spec):
    await cluster.patch(AccessEntry, "entry", {"spec": spec})
    return await cluster.ready(AccessEntry, "entry")


async def entry_in_aws(principal=ROLE):
    return (await sdk_call("eks", READ, clusterName="demo", principalArn=principal))["accessEntry"]


async def policies_in_aws():
    """Each policy's namespaces. No namespaces means the whole cluster."""
    found = (await sdk_call("eks", "ListAssociatedAccessPolicies", **ENTRY))["associatedAccessPolicies"]
    return {each["policyArn"]: each["accessScope"].get("namespaces", []) for each in found}
