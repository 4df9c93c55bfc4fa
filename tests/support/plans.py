"""Plans manifests with the settings of the operator under test, and applies them as a GitOps tool does."""

from support.aws_operator import aws_settings
from support.generated import Queue, Role, Subscription, Topic

from trueup.aws.accounts import Account
from trueup.aws.registry import KINDS
from trueup.dns.sources.kinds import Ingress, Service
from trueup.documents import dump_yaml
from trueup.ext import Namespace
from trueup.kube.client.client import path_to
from trueup.kube.errors import Forbidden
from trueup.operations.connection.session import open_session
from trueup.operations.plan.manifests import plan_manifests, read_change

RESOURCES = {
    kind.api.kind: kind
    for kind in (
        *(k.resource for k in KINDS),
        Account,
        Ingress,
        Service,
        Namespace,
        Queue,
        Role,
        Subscription,
        Topic,
    )
}
DNS = {
    "sources": ("service", "ingress"),
    "domain_filters": ("example.com",),
    "dns_batch_window": 0.02,
    "route53_calls_per_second": 1000,
    "route53_changes_per_second": 100_000,
}
RETAIN = {"trueup.dev/deletion-policy": "retain"}
PROTECTED = {"trueup.dev/deletion-protection": "true"}
ADOPT = {"trueup.dev/adoption-policy": "adopt"}


def manifest(kind, name, spec=None, annotations=(), namespace=None):
    metadata = {"name": name, "annotations": dict(annotations)} | (
        {"namespace": namespace} if namespace else {}
    )
    body = {"apiVersion": RESOURCES[kind].api.api_version, "kind": kind, "metadata": metadata}
    return body | ({"spec": spec} if spec else {})


def bucket(name, annotations=(), namespace=None, **spec):
    return manifest("Bucket", name, {"name": f"{name}-bucket"} | spec, annotations, namespace)


def service(name, annotations=(), namespace=None, *, host=None, target="192.0.2.10"):
    prefix = "external-dns.alpha.kubernetes.io/"
    wishes = {f"{prefix}hostname": f"{host or name}.example.com", f"{prefix}target": target}
    spec = {"type": "ExternalName", "externalName": "unused.example.net"}
    return manifest("Service", name, spec, wishes | dict(annotations), namespace)


def _path(cluster, one):
    api, metadata = RESOURCES[one["kind"]].api, one["metadata"]
    return path_to(
        api, metadata.get("namespace", cluster.namespace) if api.namespaced else "", metadata["name"]
    )


async def sync(cluster, manifests, base=()):
    """A server-side apply, and then a prune. Gives the paths that the API server refuses to delete."""
    for one in manifests:
        path = f"{_path(cluster, one)}?fieldManager=gitops&force=true"
        await cluster.send("PATCH", path, one, "application/apply-patch+yaml")
    staying = {_path(cluster, one) for one in manifests}
    refused = []
    for path in sorted({_path(cluster, one) for one in base} - staying):
        try:
            await cluster.send("DELETE", path)
        except Forbidden:
            refused.append(path)
    return refused


async def preview(cluster, folder, manifests, base=None, *, controllers=(), found=True, **settings):
    """With `found`, the settings count as those that the operator published."""
    for name, listed in (("new", manifests), ("old", base)):
        (folder / name).mkdir(exist_ok=True)
        (folder / name / "all.yaml").write_text(dump_yaml(listed) if listed else "")
    read, was = read_change([str(folder / "new")], [] if base is None else [str(folder / "old")])
    general, *others = aws_settings(cluster, *controllers, **DNS | settings)
    others.sort(key=lambda each: type(each).__name__ != "AwsSettings")
    async with open_session(general, *others) as session:
        session.operator_namespace = cluster.namespace if found else None
        session.settings_origin = "The settings are the test's."
        return await plan_manifests(session, read, cluster.namespace, was)
