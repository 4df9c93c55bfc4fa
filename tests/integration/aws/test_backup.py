"""Everything that trueup creates in the cluster can be restored with new UIDs and no owner references."""

import pytest
from support.aws_operator import aws_operator, further_passes, written
from support.commands import command, within
from support.databases import READ, change, declare_ready

from trueup.aws.fields.secrets import KEY_SECRET
from trueup.aws.rds.spec import DBInstance
from trueup.coredns.cluster.workload import Pod
from trueup.kube.model.builtin import ConfigMap, Lease, Secret

FLAGS = {"leader_election": True, "lease_duration": 3.0, "resync": 0.15, "settle_time": 0.1}
CANARY = {"name": "trueup-coredns-canary-0", "labels": {"trueup.dev/coredns-canary": "true"}}


@pytest.mark.parametrize(("export", "with_key"), [(ConfigMap, True), (Secret, False)])
async def test_a_restore_needs_no_step(cluster, aws, export, with_key):
    aws.read_lag, aws.transition_time = 0, 0.02
    await cluster.create(Secret, "login", stringData={"password": "correct-horse"})
    async with aws_operator(cluster, "dbinstance", **FLAGS):
        await declare_ready(
            cluster,
            manageMasterUserPassword=None,
            masterUserPassword={"name": "login", "key": "password"},
            exportEndpoint={"kind": export.api.kind, "name": "db"},
        )
        (lease,) = await cluster.list(Lease)
    saved = await cluster.back_up_and_lose(ConfigMap, Secret, Lease, DBInstance)
    for kind, obj in saved:
        if with_key or obj["metadata"]["name"] != KEY_SECRET:
            await cluster.restore(kind, lease if kind is Lease else obj)

    async with aws_operator(cluster, "dbinstance", **FLAGS):
        await further_passes(aws, READ, 3)
        assert written(aws) == ["CreateDBInstance"]
        before = await cluster.get(export, "db")
        (reference,) = before["metadata"]["ownerReferences"]
        assert reference["uid"] == (await change(cluster, port=5433))["metadata"]["uid"]
        assert (await cluster.get(export, "db"))["data"]["port"] != before["data"]["port"]
        assert "Healthy" in (await command("status", *within(cluster))).stdout


async def test_a_restored_canary_is_deleted(cluster, aws):
    await cluster.restore(ConfigMap, {"metadata": CANARY})
    await cluster.restore(Pod, {"metadata": CANARY, "spec": {"containers": [{"name": "c", "image": "i"}]}})
    async with aws_operator(cluster, "coredns", coredns_interval=0.1, canary_timeout=0.5):
        for kind in (Pod, ConfigMap):
            await cluster.gone(kind, CANARY["name"])
