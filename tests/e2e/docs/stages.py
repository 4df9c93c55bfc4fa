"""What each page takes for granted, beyond the sandbox and the operator that the README leaves running."""

import json
import urllib.request
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from e2e.docs.pages import blocks

KOPF_FINALIZER = "kopf.zalando.org/KopfFinalizerMarker"
# Other pages leave Holds and unfinished objects meanwhile, which is exit status 1.
ANY_VERDICT = {"trueup status": (0, 1)}


@dataclass(frozen=True)
class Stage:
    """Commands are named by how they begin. A step is a shell command, or a function of the Shell."""

    swaps: Mapping[str, str] = field(default_factory=dict)
    before: Mapping[str, str | Callable] = field(default_factory=dict)
    exits: Mapping[str, tuple[int, ...]] = field(default_factory=dict)
    # Checks an outcome that no exit status shows.
    finally_: str | Callable | None = None
    # It would disturb other pages, or builds on them, so it runs after them.
    late: bool = False


def apply(shell, api_version, kind, name, spec, **metadata):
    manifest = {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **metadata}, "spec": spec}
    shell.run("kubectl apply -f -", input=json.dumps(manifest))


def stand_in_crd(shell, group, version, kind):
    plural, schema = f"{kind.lower()}s", {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    served = {"name": version, "served": True, "storage": True, "subresources": {"status": {}}}
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural},
        "versions": [served | {"schema": {"openAPIV3Schema": schema}}],
    }
    apply(shell, "apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural}.{group}", spec)
    shell.until(f"kubectl get {plural}.{group}")


def bucket(name):
    def create(shell):
        s3 = shell.aws("s3")
        s3.create_bucket(Bucket=name)
        s3.put_bucket_versioning(Bucket=name, VersioningConfiguration={"Status": "Enabled"})
        s3.get_waiter("bucket_exists").wait(Bucket=name, WaiterConfig={"Delay": 0.1, "MaxAttempts": 300})

    return create


def access_entry(shell, name):
    spec = {"clusterName": "demo", "principalARN": f"arn:aws:iam::111122223333:role/{name}"}
    apply(shell, "aws.trueup.dev/v1alpha1", "AccessEntry", name, spec)
    shell.run(f"kubectl wait --for=condition=Ready accessentry/{name}")


def pending_deletion(name):
    def delete(shell):
        annotations = {"trueup.dev/recovery-window": "24h"}
        apply(shell, "aws.trueup.dev/v1alpha1", "Bucket", name, {"name": name}, annotations=annotations)
        shell.run(f"kubectl wait --for=condition=Ready bucket/{name} && kubectl delete bucket/{name}")
        shell.swaps["NAME"] = shell.run(f"kubectl get pendingdeletions -o name | grep {name}").strip()

    return delete


def held_replacement(name):
    def hold(shell):
        access_entry(shell, name)
        shell.run(f"""kubectl patch accessentry/{name} --type=merge -p '{{"spec": {{"type": "EC2"}}}}'""")
        shell.swaps["NAME"] = shell.until(
            f"kubectl get accessentry/{name} -o jsonpath={{.status.hold}} | grep ."
        ).strip()

    return hold


def ack_bucket(shell):
    bucket("example-com-reports")(shell)
    stand_in_crd(shell, "s3.services.k8s.aws", "v1alpha1", "Bucket")
    apply(shell, "s3.services.k8s.aws/v1alpha1", "Bucket", "reports", {"name": "example-com-reports"})


def prometheus_operator_crds(shell):
    for kind in ("PodMonitor", "PrometheusRule"):
        stand_in_crd(shell, "monitoring.coreos.com", "v1", kind)


def kopf_object(shell):
    stand_in_crd(shell, "example.com", "v1", "Backup")
    apply(shell, "example.com/v1", "Backup", "nightly", {"volume": "data"}, finalizers=[KOPF_FINALIZER])


def published_service(shell):
    (service,) = (block for block in blocks("docs/reference/dns-sources.md") if block.language == "yaml")
    shell.run("kubectl apply --server-side -f -", input=service.text)
    shell.until("kubectl get events --field-selector=reason=RecordsInSync | grep service/shop")


def fault_is_set(shell):
    eks = shell.aws("eks")
    try:
        eks.create_access_entry(clusterName="demo", principalArn="arn:aws:iam::111122223333:role/denied")
    except eks.exceptions.ClientError as error:
        assert "AccessDeniedException" in str(error)
    else:
        raise AssertionError("the call was not denied")
    faults = urllib.request.Request(f"{shell.env['AWS_ENDPOINT_URL']}/_sandbox/faults", method="DELETE")
    urllib.request.urlopen(faults).close()


# The README's operator plays the external-dns that is being replaced.
OWNER_ID = "$(kubectl get namespace kube-system -o jsonpath={.metadata.uid})"
COREFILE = "kubectl get configmap coredns -n kube-system -o jsonpath={.data.Corefile} > Corefile"
# A real cluster has none of the chart's CRDs and policies yet. The CRDs are in use, so Helm is given them.
MAKE_WAY_FOR_HELM = """kubectl delete validatingadmissionpolicies,validatingadmissionpolicybindings --all
kubectl label crds --all app.kubernetes.io/managed-by=Helm
kubectl annotate crds --all meta.helm.sh/release-name=trueup meta.helm.sh/release-namespace=trueup-system"""
MANIFESTS = """mkdir manifests
sed 's/assets/planned/' examples/bucket.yaml > manifests/bucket.yaml
echo 'resources: [bucket.yaml]' > manifests/kustomization.yaml"""
REPOSITORY = """mkdir deploy
sed 's/assets/reviewed/' examples/bucket.yaml > deploy/bucket.yaml
git -C deploy init -q && git -C deploy add .
git -C deploy -c user.name=a -c user.email=a@example.com commit -qm base
git -C deploy update-ref refs/remotes/origin/main HEAD"""
INGRESS = "kubectl create ingress web --rule=web.example.com/=web:80 --dry-run=client -o yaml > ingress.yaml"

STAGES = {
    # It comes before the sandbox, so there is no cluster.
    "README.md": Stage(exits={".venv/bin/trueup preflight": (2,)}),
    "docs/guides/adoption.md": Stage(
        swaps={"prod": "demo"},
        before={
            "trueup adopt": bucket("my-assets"),
            "trueup unadopt": "kubectl wait --for=condition=Ready -f bucket.yaml",
        },
    ),
    "docs/guides/alerts.md": Stage(before={"helm upgrade": prometheus_operator_crds}, late=True),
    "docs/concepts/coredns.md": Stage(swaps={"trueup-system": "default"}),
    "docs/concepts/failure-behaviour.md": Stage(exits=ANY_VERDICT),
    "docs/guides/high-availability.md": Stage(swaps={"trueup-system": "default"}),
    "docs/guides/check.md": Stage(
        swaps={"trueup-system": "default"}, before={"trueup check Corefile": COREFILE}
    ),
    "docs/concepts/deletion.md": Stage(
        before={
            "kubectl annotate": lambda shell: access_entry(shell, "ci"),
            "trueup keep": pending_deletion("kept-bucket"),
            "trueup delete-now": pending_deletion("ended-bucket"),
            "trueup approve": held_replacement("approved"),
            "trueup reject": held_replacement("rejected"),
            "trueup unadopt": lambda shell: shell.swaps.update(NAME="ci"),
        },
        swaps={"KIND": "accessentry", "NAMESPACE": "default"},
        exits=ANY_VERDICT,
    ),
    "docs/concepts/dns.md": Stage(before={"trueup explain": published_service}),
    "docs/guides/doctor.md": Stage(late=True),
    "docs/guides/eviction-gate.md": Stage(
        swaps={"trueup-system": "default"},
        before={"kubectl annotate": "kubectl create configmap trueup-eviction-gate"},
        late=True,
    ),
    "docs/guides/preflight.md": Stage(
        before={"kubectl annotate": "kubectl create deployment web --image=127.0.0.1:1/web --replicas=0"},
        # Other pages deploy images of real registries, which no test may ask.
        swaps={"trueup preflight": "trueup preflight -n kube-system"},
        exits={"trueup preflight": (0, 1)},
    ),
    "docs/guides/gitops.md": Stage(
        before={"kubectl": "kubectl create namespace argocd; kubectl -n argocd create configmap argocd-cm"}
    ),
    "docs/guides/install.md": Stage(before={"helm install": MAKE_WAY_FOR_HELM}, exits=ANY_VERDICT),
    "docs/reference/kinds/addon.md": Stage(
        swaps={"prod": "demo"}, before={"trueup rollback": COREFILE}, late=True
    ),
    "docs/reference/kinds/hold.md": Stage(
        before={"kubectl get holds": held_replacement("replaced")},
        finally_="kubectl wait --for=condition=Ready accessentry/replaced",
    ),
    "docs/guides/plan.md": Stage(
        swaps={"platform": "default"},
        before={
            "trueup plan -f manifests/": MANIFESTS,
            "trueup plan -f deploy/": REPOSITORY,
            "trueup plan -f ingress.yaml": INGRESS,
            "trueup explain": published_service,
        },
    ),
    "docs/reference/simulated-aws.md": Stage(finally_=fault_is_set, late=True),
    "docs/guides/versions.md": Stage(late=True),  # It needs the CRD that the page on webhooks installs.
    # Nobody answers its question.
    "docs/guides/trying-aws.md": Stage(swaps={"scratch": "demo"}, exits={"trueup demo": (1,)}),
    "docs/guides/status.md": Stage(swaps={"trueup-system": "default"}, exits=ANY_VERDICT),
    "docs/guides/switching-from-ack.md": Stage(before={"kubectl annotate": ack_bucket}),
    "docs/guides/switching-from-external-dns.md": Stage(swaps={"7979": "0", "prod": OWNER_ID}),
    "docs/guides/switching-from-kopf.md": Stage(
        before={"trueup rbac": kopf_object}, finally_="kubectl delete backup/nightly --timeout=60s"
    ),
}
