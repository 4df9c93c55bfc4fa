"""Every shipped alert fires in a real Prometheus for a real fault, and none for a healthy operator."""

import asyncio
import contextlib
import json
import os
import re
import sys
import time

import dns.asyncquery
import dns.exception
import dns.message
import pytest
from support.paths import ROOT
from support.prometheus import CHART_FILES, running_prometheus, shipped_groups

from trueup.sandbox.demo.stage import IncidentStage
from trueup.sandbox.environment import Sandbox
from trueup.sandbox.node.addon import DNS_PORT, STOCK_COREFILE
from trueup.sandbox.processes import ProcessGroup, free_port

HOME, TENANT = "trueup", "tenant"
RULES = [rule for group in shipped_groups() for rule in group["rules"]]
FLAGS = f"""
    --operator-namespace={HOME} --namespace={HOME} --namespace={TENANT} --owner-id=monitored
    --domain-filter=example.com --source=crd --route53-calls-per-second=50 --on-fatal=stay
    --resync=2s --retry-first=100ms --stalled-retry-first=500ms --stalled-retry-longest=2s
    --watch-timeout=3s --watch-retry-longest=2s --poll-interval=500ms --settle-time=500ms
    --deletion-delay=2s --coredns-interval=500ms
""".split()
SHOP = "shop"
PREFLIGHT_FLAGS = f"""
    --controllers=preflight --operator-namespace={SHOP} --namespace={SHOP} --owner-id=shop --shards=2
    --eviction-gate=deny --preflight-interval=500ms --preflight-recheck=500ms
""".split()
MORE = [f"more-{number}" for number in range(12)]
# A template that renders to nothing puts a nil record in the answer, on which CoreDNS 1.8.4 panics.
PANICKY_COREFILE = STOCK_COREFILE.replace(
    "    errors\n",
    '    errors\n    template IN A empty.test {\n        answer "{{ if false }}x{{ end }}"\n    }\n',
)
# What a standby still sees for itself, and what counts past events.
TRUE_OF_A_STANDBY = {
    "TrueupNoLeader",
    "TrueupNamespaceSuspended",
    "TrueupCoreDnsReloadFailed",
    "TrueupCoreDnsPanics",
    "TrueupCoreDnsRestarting",
}


class Scene(IncidentStage):
    """A stage that Prometheus watches."""

    def __init__(self, sandbox, prometheus):
        super().__init__(sandbox, HOME, narrator=None)
        self.prometheus, self.fired = prometheus, set()

    async def fires(self, name, /, meanwhile=None, **labels):
        """Waits for an alert with these labels, where None means absent. `meanwhile` repeats the fault."""
        wanted = {"alertname": name, **labels}

        async def probe():
            if meanwhile:
                await meanwhile()
            firing = await self.prometheus.alerts("firing")
            return any(all(alert.get(key) == value for key, value in wanted.items()) for alert in firing)

        await self.until(f"{wanted} fires", probe)
        self.fired.add(name)

    async def until_alerts_are_among(self, allowed):
        """A failed scrape also silences alerts, so they must stay away over several good ones."""
        since = time.time()

        async def probe():
            nonlocal since
            active = {alert["alertname"] for alert in await self.prometheus.alerts("pending", "firing")}
            if active - allowed:
                since = time.time()
                print("still active:", sorted(active - allowed))
            window = int((time.time() - since) * 1000) + 1
            return await self.prometheus.query(f"sum_over_time(up[{window}ms]) >= 6")

        await self.until(f"no alert is active but {sorted(allowed)}", probe)

    async def series(self):
        fresh = f'{{__name__=~"trueup.*", job="quick"}} and on (job) timestamp(trueup_leader) > {time.time()}'
        found = await self.until("a scrape", lambda: self.prometheus.query(fresh))
        return {json.dumps(each["metric"], sort_keys=True) for each in found}

    async def declare(self, *manifests):
        listed = {"apiVersion": "v1", "kind": "List", "items": manifests}
        await self.kubectl("apply", "-f", "-", input=json.dumps(listed))

    async def set_corefile(self, text):
        patch = json.dumps({"data": {"Corefile": text}})
        await self.kubectl("patch", "configmap/coredns", "--namespace=kube-system", "--patch", patch)


def manifest(kind, name, spec, group="aws.trueup.dev", **metadata):
    return {
        "apiVersion": f"{group}/v1alpha1",
        "kind": kind,
        "metadata": {"name": name, **metadata},
        "spec": spec,
    }


def record(name):
    endpoint = {"dnsName": f"{name}.example.com", "recordType": "A", "targets": ["192.0.2.1"]}
    return manifest("DNSEndpoint", name, {"endpoints": [endpoint]}, "externaldns.k8s.io")


def addon(name):
    return manifest("Addon", name, {"clusterName": "demo", "name": name})


async def populate(scene, names, addon_name):
    buckets = [manifest("Bucket", name, {"name": f"example-com-{name}"}) for name in names]
    await scene.declare(*buckets, *map(record, names), addon(addon_name))

    async def settled():
        objects = (await scene.get("buckets,addons"))["items"]
        conditions = [c for each in objects for c in each.get("status", {}).get("conditions", ())]
        ready = sum((c["type"], c["status"]) == ("Ready", "True") for c in conditions)
        published = {each["Name"] for each in scene.aws.service("route53").records()}
        return ready == len(objects) and published >= {f"{name}.example.com." for name in names}

    await scene.until("everything is in step", settled)


async def start_operator(scene, processes, address):
    """With a RoleBinding in each namespace, so that one can be revoked."""
    sandbox = scene.sandbox
    for namespace in (HOME, TENANT):
        await scene.kubectl("create", "namespace", namespace)
    binding = ("create", "rolebinding", "trueup", "--clusterrole=cluster-admin")
    for namespace in (HOME, TENANT, "kube-system"):
        await scene.kubectl(*binding, f"--serviceaccount={HOME}:trueup", f"--namespace={namespace}")
    await sandbox.install_canary_account(HOME)
    kubeconfig = await asyncio.to_thread(sandbox.control_plane.service_account_kubeconfig, HOME, "trueup")
    command = [sys.executable, "-m", "trueup", "run", f"--http-address={address}", *FLAGS]
    env = {**os.environ, **sandbox.env, "KUBECONFIG": str(kubeconfig), "no_proxy": "*"}
    return processes.start(command, sandbox.directory / "operator.log", env)


async def break_coredns(scene):
    async def query_each_pod():
        for pod in scene.sandbox.backend.ready_pods():
            with contextlib.suppress(dns.exception.Timeout, OSError):
                await dns.asyncquery.udp(dns.message.make_query("empty.test", "A"), pod.address, 1, DNS_PORT)

    await scene.kubectl("delete", "serviceaccount/trueup-coredns-canary")
    await scene.set_corefile(PANICKY_COREFILE)
    await scene.fires("TrueupCoreDnsRestartUnknown")
    await scene.fires("TrueupCoreDnsPanics", meanwhile=query_each_pod)
    await scene.set_corefile(STOCK_COREFILE.replace("pods insecure", "pods insecure\n        ndots 2"))
    victim = scene.sandbox.backend.pods()[0].metadata.name
    await scene.kubectl("delete", f"pod/{victim}", "--namespace=kube-system", "--wait=false")
    for symptom in ("ReloadFailed", "RestartUnsafe", "Unready", "Restarting"):
        await scene.fires(f"TrueupCoreDns{symptom}")
    await scene.fires("TrueupAddonDegraded", addon="coredns", cluster=None)


async def break_route53(scene):
    async def overwrite():
        rival = {"Name": "first.example.com", "Type": "A", "TTL": 300}
        scene.aws.service("route53").put(rival | {"ResourceRecords": [{"Value": "192.0.2.99"}]})

    await scene.kubectl("delete", "dnsendpoints", *MORE, "--wait=false")
    await scene.fires("TrueupWriteLoop", meanwhile=overwrite, controller="dns")
    await scene.until(
        "DNS deletions are held", lambda: scene.prometheus.query("trueup_dns_held_deletions > 0")
    )
    scene.aws.inject("route53", "ChangeResourceRecordSets", "AccessDenied")
    await scene.declare(*map(record, ("denied-a", "denied-b", "denied-c")))
    await scene.fires("TrueupDnsWritesDenied")
    await scene.fires("TrueupDnsNamesFailing")
    scene.aws.inject("route53", "ListResourceRecordSets", "AccessDenied")
    await scene.fires("TrueupControllerFatal", controller="dns")
    await scene.fires("TrueupDnsStale")


async def break_buckets(scene):
    await scene.sdk("s3", "DeleteBucket", Bucket="example-com-first")
    await scene.kubectl("delete", "buckets", *MORE, "--wait=false")
    held = 'trueup_stalled_objects{controller="bucket", reason="MassDeletion"} > 0'
    await scene.until("bucket deletions are held", lambda: scene.prometheus.query(held))
    await scene.fires("TrueupMassDeletionHeld")
    await scene.fires("TrueupResourceLost", controller="bucket")
    await scene.fires("TrueupHoldWaiting")
    # Last, since the brake wants to see every namespace.
    await scene.kubectl("delete", "rolebinding/trueup", f"--namespace={TENANT}")
    await scene.fires("TrueupNamespaceSuspended")


async def break_eks(scene):
    eks = scene.aws.service("eks")
    issue = {"code": "InsufficientNumberOfReplicas", "message": "No pod can be scheduled."}
    eks.addons.arrange("demo", "kube-proxy", status="DEGRADED", health={"issues": [issue]})
    eks.nodegroups.ignore_next_updates(100)
    group = eks.nodegroups.get("demo", "workers")
    spec = {"clusterName": "demo", "name": "workers", "labels": {"team": "web"}}
    spec |= {"nodeRole": group["nodeRole"], "subnets": group["subnets"]}
    await scene.apply("Nodegroup", "workers", spec, annotations={"trueup.dev/adoption-policy": "adopt"})
    await scene.fires("TrueupAddonDegraded", addon="kube-proxy", cluster="demo")
    await scene.fires("TrueupWriteLoop", controller="nodegroup", reason="NotConverging")


async def take_the_lease(scene):
    (lease,) = (await scene.get("leases"))["items"]
    patch = json.dumps({"spec": {"holderIdentity": "unscraped", "leaseDurationSeconds": 3600}})
    await scene.kubectl("patch", "lease", lease["metadata"]["name"], "--type=merge", "--patch", patch)
    stood_down = 'trueup_leader == 0 and on () ALERTS{alertname="TrueupNoLeader"}'
    await scene.until("the operator stands by", lambda: scene.prometheus.query(stood_down))
    await scene.fires("TrueupNoLeader")


async def expire_an_image(scene, processes, address):
    """With an operator for one namespace, so that no image is looked up but the sandbox's own."""
    sandbox, registry = scene.sandbox, scene.sandbox.registry
    await scene.kubectl("create", "namespace", SHOP)
    await scene.kubectl("create", "deployment", "web", f"--image={registry.push('shop/web:v1')}", "-n", SHOP)
    await scene.kubectl("rollout", "status", "deployment/web", "-n", SHOP, "--timeout=90s")
    command = [sys.executable, "-m", "trueup", "run", f"--http-address={address}", *PREFLIGHT_FLAGS]
    processes.start(
        command, sandbox.directory / "preflight.log", {**os.environ, **sandbox.env, "no_proxy": "*"}
    )
    judged = 'sum(trueup_preflight_workloads{verdict!="unsafe"}) > 0'
    await scene.until("the workload is judged", lambda: scene.prometheus.query(judged))
    await scene.until_alerts_are_among(TRUE_OF_A_STANDBY)
    registry.delete("shop/web:v1")
    await scene.fires("TrueupWorkloadUnsafe", workload_namespace=SHOP, kind="Deployment", name="web")
    await scene.fires("TrueupEvictionsHeld")
    registry.push("shop/web:v1")
    await scene.until_alerts_are_among(TRUE_OF_A_STANDBY)
    taken = {"spec": {"holderIdentity": "gone", "leaseDurationSeconds": 3600}}
    await scene.kubectl("patch", "lease/trueup-shop-shard-1", "-n", SHOP, "-p", json.dumps(taken))
    await scene.fires("TrueupShardUnheld")


async def check_dashboard_and_names(prometheus, since):
    panels = json.loads((CHART_FILES / "dashboard.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    assert [query for query in queries if not await prometheus.history(query, since)] == []
    named = set(re.findall(r"trueup_\w+", " ".join([*queries, *(rule["expr"] for rule in RULES)])))
    assert named - set(await prometheus.api("label/__name__/values")) == set()


def check_runbook():
    manual = (ROOT / "docs" / "guides" / "alerts.md").read_text()
    assert sorted(re.findall(r"^## (\w+)$", manual, re.M)) == sorted(rule["alert"] for rule in RULES)
    for rule in RULES:
        assert rule["annotations"]["runbook_url"].endswith(f"docs/guides/alerts.md#{rule['alert'].lower()}")


@pytest.mark.timeout(400)
async def test_each_alert_fires_for_a_real_fault_and_none_without(tmp_path):
    check_runbook()
    address, started = f"127.0.0.1:{free_port()}", time.time()
    async with contextlib.AsyncExitStack() as stack:
        # It comes first, since it takes five seconds to notice its target.
        prometheus = stack.enter_context(running_prometheus(tmp_path / "prometheus", address))
        scene = Scene(await stack.enter_async_context(Sandbox(tmp_path / "sandbox")), prometheus)
        scene.aws.transition_time = scene.aws.read_lag = 0.1
        operator = await start_operator(scene, stack.enter_context(ProcessGroup()), address)
        await scene.until("Prometheus is ready", prometheus.is_ready)
        healthy = "trueup_ready == 1 and trueup_coredns_restart_safe == 1"
        await scene.until("the operator is healthy", lambda: operator.check() or prometheus.query(healthy))
        running = "count by (controller) (trueup_controller_state)"
        assert len(await scene.until("controllers report", lambda: prometheus.query(running))) >= 7

        await populate(scene, ["first"], "kube-proxy")
        few = await scene.series()
        await populate(scene, MORE, "vpc-cni")
        # A counter gains a series at the first of each outcome, such as a conflict.
        added = await scene.series() - few
        assert len(added) < len(MORE) and not any("more-" in each for each in added), added
        assert await prometheus.query("trueup_managed_addon_degraded") == []
        await scene.until_alerts_are_among(set())

        async with asyncio.TaskGroup() as faults:
            for cause in (break_coredns, break_route53, break_buckets, break_eks):
                faults.create_task(cause(scene))
        await take_the_lease(scene)

        scene.aws.clear_faults()
        await scene.until_alerts_are_among(TRUE_OF_A_STANDBY)

        operator.kill()
        await expire_an_image(scene, stack.enter_context(ProcessGroup()), address)
        assert scene.fired == {rule["alert"] for rule in RULES}
        await check_dashboard_and_names(prometheus, started)
