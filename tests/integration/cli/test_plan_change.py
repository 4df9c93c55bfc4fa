"""What a plan says of a pull request, beyond the writes and Holds that `test_plan_truth.py` compares."""

import pytest
from support.aws_operator import aws_operator, install_crds, sdk_call, written
from support.cluster import eventually
from support.commands import command, within
from support.databases import REQUEST, SPEC
from support.plans import ADOPT, PROTECTED, RESOURCES, RETAIN, bucket, manifest, preview, service, sync

from trueup import Secret
from trueup.aws.s3.spec import Bucket
from trueup.cli.render.plan import as_markdown, as_text
from trueup.documents import dump_yaml
from trueup.guards.holds import Hold
from trueup.managed.status import FINALIZER
from trueup.operations.plan.manifests import preview_to_plain


def text(plan):
    return "\n".join(line.plain for line in as_text(plan))


def expiring(**scope):
    return {"rules": [{"id": "tidy", "status": "Enabled", "filter": scope, "expiration": {"days": 7}}]}


async def test_a_pull_request(cluster, aws, tmp_path):
    aws.read_lag, home = 0, manifest("Namespace", cluster.namespace)
    base = [
        bucket("logs", lifecycle=expiring(prefix="tmp/")),
        bucket("guarded", RETAIN),
        bucket("old"),
        bucket("gone", {"trueup.dev/recovery-window": "2h"}),
        bucket("kept"),
    ]
    async with aws_operator(cluster, "bucket", settle_time=0.02):
        await sync(cluster, base)
        for one in base:
            await cluster.ready(RESOURCES["Bucket"], one["metadata"]["name"])
    await cluster.annotate(RESOURCES["Bucket"], "kept", RETAIN)
    renamed = manifest("Bucket", "new", {"name": "old-bucket"})
    after = [bucket("logs", lifecycle=expiring()), bucket("guarded"), renamed]
    plan = await preview(cluster, tmp_path, after, base, deletion_delay=60.0)
    shown, namespace = text(plan), cluster.namespace
    assert shown.splitlines()[1] == f'    ! Bucket {namespace}/guarded: deletion policy: "retain" -> "delete"'
    for part in (
        "logs: update (DESTROYS DATA)",
        '- lifecycle.rules[tidy].filter.prefix: "tmp/"',
        "objects in the whole bucket expire after 7 day(s)",
        f"old: retain (renamed to {namespace}/new)",
        f"new: adopt, needs approval (renamed from {namespace}/old)",
        "gone: delete (removed from the manifests)",
        "a recovery window of 2h and a delay of 1m",
        "kept: retain (removed from the manifests)",
        "The settings are the test's.",
    ):
        assert part in shown
    markdown, plain = as_markdown(plan), preview_to_plain(plan)
    assert markdown.index("Guards that are weakened") < markdown.index("#### Bucket")
    assert plain["settings_origin"] in markdown
    assert (plain["summary"]["weakened"], plain["summary"]["retain"], plan.exit_status(detailed=False)) == (
        1,
        2,
        0,
    )

    only_weakened = await preview(cluster, tmp_path, [bucket("guarded")], [bucket("guarded", RETAIN)])
    assert only_weakened.exit_status(detailed=True) == 2
    assert "Removals were not looked at" in text(await preview(cluster, tmp_path, base))
    unfound = await preview(cluster, tmp_path, [], [bucket("old")], found=False)
    assert (unfound.counts["delete"], unfound.exit_status(detailed=False)) == (1, 3)

    with_namespace = await preview(cluster, tmp_path, [], [home], brake_stateful=1)
    held = {
        entry.object.partition("/")[2] for entry in with_namespace.entries if "MassDeletion" in entry.reasons
    }
    assert held == {"logs", "old"}
    retaining = manifest("Namespace", namespace, annotations=RETAIN)
    await sync(cluster, [retaining])
    assert (await preview(cluster, tmp_path, [retaining], [retaining, bucket("old")])).counts["retain"] == 1
    counts = (await preview(cluster, tmp_path, [home], [retaining, bucket("old")])).counts
    assert (counts["weakened"], counts["delete"]) == (1, 1)
    await cluster.annotate(RESOURCES["Bucket"], "kept", PROTECTED)
    assert "the API server refuses to delete" in text(await preview(cluster, tmp_path, [], [bucket("kept")]))


async def test_what_the_operator_refuses_in_a_tenants_namespace(cluster, aws, tmp_path):
    aws.read_lag, tenant = 0, await cluster.new_namespace("shop")
    await install_crds(cluster)
    await sdk_call("s3", "CreateBucket", Bucket="theirs-bucket")
    await sdk_call("rds", "CreateDBInstance", **REQUEST)
    database = {"dbInstanceClass": "db.t4g.medium", "engine": "postgres"}
    origins = {"restored": {"dbSnapshotIdentifier": "any"}, "copy": {"sourceDBInstanceIdentifier": "orders"}}
    manifests = [
        bucket("theirs", ADOPT, tenant),
        manifest("Addon", "cni", {"clusterName": "demo", "name": "vpc-cni"}, namespace=tenant),
        *(
            manifest("DBInstance", name, database | {"dbInstanceIdentifier": name} | origin, namespace=tenant)
            for name, origin in origins.items()
        ),
    ]
    refusals = ["AdoptionNotAllowed", "UntrustedNamespace", "RestoreNotAllowed", "ReplicaNotAllowed"]
    plan = await preview(cluster, tmp_path, manifests, namespaces=(tenant,))
    assert [(entry.outcome, entry.reasons) for entry in plan.entries] == [("conflict", [r]) for r in refusals]
    plan = await preview(cluster, tmp_path, manifests, namespaces=(tenant,), trusted_namespaces=(tenant,))
    assert not {reason for entry in plan.entries for reason in entry.reasons} & set(refusals)
    assert {entry.outcome for entry in (await preview(cluster, tmp_path, manifests)).entries} == {"error"}


async def test_what_eks_would_refuse_and_what_a_roll_does(cluster, aws, tmp_path):
    await install_crds(cluster)
    groups = aws.service("eks").nodegroups
    version = (await sdk_call("eks", "DescribeCluster", name="demo"))["cluster"]["version"]
    (name,) = (await sdk_call("eks", "ListNodegroups", clusterName="demo"))["nodegroups"]
    groups.arrange("demo", name, version="1.30", releaseVersion="1.30.0-20250101")

    async def planned(kind, **spec):
        return text(
            await preview(cluster, tmp_path, [manifest(kind, "it", {"clusterName": "demo"} | spec, ADOPT)])
        )

    rolled = await planned("Nodegroup", name=name, version=version)
    assert all(
        part in rolled for part in ("# rolls every node", "needs approval", "not known to be restart-safe")
    )
    for spec, words in [
        ({"version": "1.40"}, f"because the cluster is at {version}"),
        ({"releaseVersion": "1.40.0-20250101"}, f"because the cluster is at {version}"),
        ({"version": "1.31", "releaseVersion": "1.32.0-20250101"}, "is not a release of"),
    ]:
        shown = await planned("Nodegroup", name=name, **spec)
        assert (words in shown, "it: conflict" in shown) == (True, True)
    assert "has no effect" in await planned(
        "Nodegroup", name=name, version="1.30", releaseVersion="1.29.0-20250101"
    )
    assert "EKS has no version v9.9.9-eksbuild.1" in await planned(
        "Addon", name="coredns", addonVersion="v9.9.9-eksbuild.1"
    )
    assert "replaces the add-on's pods" in await planned(
        "Addon", name="coredns", addonVersion="v1.11.4-eksbuild.2"
    )


async def test_a_live_ack_object_that_would_delete_the_resource(cluster, aws, tmp_path):
    aws.read_lag, group = 0, "s3.services.k8s.aws"
    await install_crds(cluster)
    await sdk_call("s3", "CreateBucket", Bucket="handed-bucket")
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": "Bucket", "plural": "buckets"},
        "versions": [{"name": "v1alpha1", "served": True, "storage": True, "schema": schema}],
    }
    crds, theirs = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", f"/apis/{group}/v1alpha1"
    await cluster.send("POST", crds, {"metadata": {"name": f"buckets.{group}"}, "spec": spec})
    try:

        async def is_served():
            return group in str(await cluster.send("GET", "/apis"))

        await eventually(is_served)
        theirs += f"/namespaces/{cluster.namespace}/buckets"
        await cluster.send("POST", theirs, acks := bucket("handed") | {"apiVersion": f"{group}/v1alpha1"})
        plan = await preview(cluster, tmp_path, [bucket("handed", ADOPT)])
        assert (plan.exit_status(detailed=True), "would delete handed-bucket" in text(plan)) == (1, True)
        # Nothing is adopted in the change that prunes ACK's object.
        watching = bucket("handed", {"trueup.dev/read-only": "true"})
        for after, status in (([watching], 1), ([], 3)):
            plan = await preview(cluster, tmp_path, after, [*after, acks])
            assert plan.exit_status(detailed=False) == status
        patch = {"metadata": {"annotations": {"services.k8s.aws/deletion-policy": "retain"}}}
        await cluster.send("PATCH", f"{theirs}/handed", patch, "application/merge-patch+json")
        assert (await preview(cluster, tmp_path, [bucket("handed", ADOPT)])).exit_status(detailed=True) == 0
        plan = await preview(cluster, tmp_path, [bucket("handed", ADOPT)], [acks])
        assert plan.exit_status(detailed=True) == 0
    finally:
        await cluster.send("DELETE", f"{crds}/buckets.{group}")


@pytest.mark.parametrize(("flags", "status"), [((), 2), (("--detailed-exitcode",), 1)])
async def test_only_ack_manifests_are_not_no_changes(aws, tmp_path, flags, status):
    (path := tmp_path / "in.yaml").write_text(
        dump_yaml([bucket("a") | {"apiVersion": "s3.services.k8s.aws/v1alpha1"}])
    )
    finished = await command("plan", "-f", path, *flags)
    assert (finished.status, "still have ACK's apiVersion" in finished.stderr) == (status, True)
    assert "trueup convert" in finished.stderr


async def test_a_changed_kustomization_may_hide_a_removal(aws, tmp_path):
    for name, listed in (("old", "[a.yaml]"), ("new", "[]")):
        (tmp_path / name).mkdir()
        (tmp_path / name / "kustomization.yaml").write_text(f"resources: {listed}")
    finished = await command("plan", "-f", tmp_path / "new", "--base", tmp_path / "old")
    assert (finished.status, "is not rendered" in finished.stdout, "No changes" in finished.stdout) == (
        3,
        True,
        False,
    )
    assert (await command("plan", "-f", tmp_path / "old", "--base", tmp_path / "old")).status == 0


async def test_a_misspelt_kind_in_the_base_is_pointed_out(aws, tmp_path):
    (tmp_path / "new").mkdir()
    (base := tmp_path / "old.yaml").write_text(dump_yaml([bucket("a") | {"kind": "bucket"}]))
    assert (
        "old.yaml:1 has a kind that" in (await command("plan", "-f", tmp_path / "new", "--base", base)).stdout
    )


@pytest.mark.parametrize("gone", [bucket("gone"), service("gone")], ids=["bucket", "service"])
async def test_a_removal_may_be_deployed_under_another_key(cluster, aws, tmp_path, gone):
    await install_crds(cluster)
    renaming = {"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization", "namespace": "shop"}
    assert (await preview(cluster, tmp_path, [renaming], [renaming, gone])).exit_status(detailed=False) == 3
    assert (await preview(cluster, tmp_path, [], [gone])).exit_status(detailed=False) == 0
    paths = ("plan", "-f", tmp_path / "new", "--base", tmp_path / "old")
    guessed = await command(*paths, "--kubeconfig", cluster.kubeconfig)
    assert (guessed.status, "Pass -n" in guessed.stdout) == (3, True)
    assert "Pass -n" not in (await command(*paths, *within(cluster))).stdout


async def owned(cluster, one):
    await install_crds(cluster)
    await sync(cluster, [one | {"metadata": one["metadata"] | {"finalizers": [FINALIZER]}}])
    return one


async def test_whether_another_namespace_keeps_a_resource_depends_on_the_settings(cluster, aws, tmp_path):
    old, other = await owned(cluster, bucket("moved")), await cluster.new_namespace("other")
    after, namespaces = [bucket("moved", namespace=other)], (cluster.namespace, other)
    for settings, retained in [({}, 0), ({"adoption_namespaces": (other,)}, 1)]:
        plan = await preview(cluster, tmp_path, after, [old], namespaces=namespaces, **settings)
        assert (plan.counts["retain"], plan.is_uncertain) == (retained, False)
    assert (await preview(cluster, tmp_path, after, [old], namespaces=namespaces, found=False)).is_uncertain


async def test_an_approved_transfer_keeps_what_its_owner_leaves(cluster, aws, tmp_path):
    aws.read_lag, tenant = 0, await cluster.new_namespace("shop")
    old, settings = bucket("moved"), {"namespaces": (cluster.namespace, tenant), "settle_time": 0.05}
    async with aws_operator(cluster, "bucket", **settings):
        await sync(cluster, [old])
        await cluster.ready(Bucket, "moved")
        await sync(cluster, [bucket("moved", namespace=tenant)])
        await cluster.reason(Bucket, "moved", "TransferNeeded", tenant)

    async def planned():
        (entry,) = (await preview(cluster, tmp_path, [], [old], **settings)).entries
        return entry.action

    assert await planned() == "delete"
    (hold,) = await cluster.list(Hold)
    assert (await command("approve", hold["metadata"]["name"], *within(cluster))).status == 0
    assert await planned() == "retain"
    await sync(cluster, [], [old])
    async with aws_operator(cluster, "bucket", **settings):
        await cluster.gone(Bucket, "moved")
        await cluster.ready(Bucket, "moved", tenant)
    assert "DeleteBucket" not in written(aws)


async def test_a_rename_that_drops_a_guard(cluster, aws, tmp_path):
    old = await owned(cluster, bucket("old", RETAIN))
    plan = await preview(cluster, tmp_path, [manifest("Bucket", "new", old["spec"])], [old])
    assert f'Bucket {cluster.namespace}/new: deletion policy: "retain" -> "delete"' in text(plan)


async def test_a_new_kustomization_may_leave_files_out(cluster, aws, tmp_path):
    listing = {"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization", "resources": []}
    staying = manifest("Namespace", cluster.namespace)
    assert (await preview(cluster, tmp_path, [listing, staying], [staying])).is_uncertain
    assert not (await preview(cluster, tmp_path, [listing, staying], [])).is_uncertain


async def test_a_removal_in_a_cluster_without_the_operator_is_not_no_changes(cluster, aws, tmp_path):
    """It is most often the wrong context."""
    plan = await preview(cluster, tmp_path, [], [bucket("elsewhere")], found=False)
    assert plan.exit_status(detailed=False) == 3


@pytest.mark.parametrize(
    ("version", "kind"),
    [("argoproj.io/v1alpha1", "Application"), ("helm.toolkit.fluxcd.io/v2", "HelmRelease")],
)
async def test_what_deploys_other_manifests_takes_them_along(cluster, aws, tmp_path, version, kind):
    app = {"apiVersion": version, "kind": kind, "metadata": {"name": "shop"}}
    assert (await preview(cluster, tmp_path, [], [app])).exit_status(detailed=False) == 3
    assert (await preview(cluster, tmp_path, [app], [app])).exit_status(detailed=False) == 0


async def test_what_changes_no_field_may_still_be_a_change(cluster, aws, tmp_path):
    aws.read_lag, other = 0, await cluster.new_namespace("other")
    owner, deleted = bucket("owner"), bucket("deleted", {"trueup.dev/recovery-window": "2h"})
    namespaces = (cluster.namespace, other)
    async with aws_operator(cluster, "bucket", settle_time=0.02):
        await sync(cluster, [owner, deleted])
        for name in ("owner", "deleted"):
            await cluster.ready(RESOURCES["Bucket"], name)
        await sync(cluster, [], [deleted])
        await cluster.gone(RESOURCES["Bucket"], "deleted")
    elsewhere = bucket("owner", namespace=other)
    typo = manifest("Namespace", cluster.namespace, None, {"trueup.dev/recovery-window": "1d"})
    for after, base, status, said in (
        ([deleted], None, 2, "calls off its deletion"),
        ([elsewhere], None, 2, "needs approval"),
        ([elsewhere], [owner], 1, "this move deletes owner-bucket"),
        ([], [elsewhere], 1, f"may be deployed as {cluster.namespace}/owner"),
        ([typo], None, 1, "would stop acting there"),
    ):
        plan = await preview(cluster, tmp_path, after, base, namespaces=namespaces)
        assert (plan.exit_status(detailed=True), said in text(plan)) == (status, True), text(plan)


async def test_naming_another_password_secret_is_a_change(cluster, aws, tmp_path):
    def database(secret):
        password = {"manageMasterUserPassword": False, "masterUserPassword": {"name": secret, "key": "key"}}
        return manifest("DBInstance", "orders", SPEC | password)

    await cluster.create(Secret, "first", stringData={"key": "long-enough"})
    async with aws_operator(cluster, "dbinstance"):
        await sync(cluster, [database("first")])
        await cluster.ready(RESOURCES["DBInstance"], "orders")
    for secret, paths in (("first", []), ("second", ["masterUserPassword"])):
        (entry,) = (await preview(cluster, tmp_path, [database(secret)])).entries
        assert ([change.path for change in entry.changes], entry.changes_something) == (paths, bool(paths))
