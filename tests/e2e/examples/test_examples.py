"""The examples, run as their users would: real processes that hold only the rights `trueup rbac` prints."""

import json
import subprocess
import sys
from pathlib import Path

from support.cluster import eventually
from support.paths import EXAMPLES
from support.processes import trueup as command

import trueup
from trueup import k8s
from trueup.documents import load_documents
from trueup.runtime.loading import load_operator


def example_kind(file, name):
    load_operator(str(EXAMPLES / file))
    return getattr(sys.modules[f"trueup_file_{Path(file).stem}"], name)


def test_widget(control_plane, namespace, start_operator):
    start_operator(EXAMPLES / "widget.py")
    metadata = {"name": "one", "namespace": namespace}
    control_plane.apply(
        {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": metadata, "spec": {"size": 3}}
    )
    waited = control_plane.kubectl(
        "wait", "-n", namespace, "widgets.example.com/one", "--for=jsonpath={.status.seen}=3"
    )
    assert "condition met" in waited.stdout


async def test_website_owns_its_children_and_follows_its_config(control_plane, cluster, start_operator):
    start_operator(EXAMPLES / "website.py")
    website = example_kind("website.py", "Website")
    await cluster.create(website, "shop", {"image": "nginx", "replicas": 0, "configMap": "colours"})
    assert "colours" in await cluster.reason(website, "shop", "ConfigMissing")

    await cluster.create(trueup.ConfigMap, "colours", data={"BACKGROUND": "blue"})
    site = await cluster.ready(website, "shop")
    service = await cluster.get(k8s.Service, "shop")
    assert site["status"]["address"] == service["spec"]["clusterIP"]
    assert service["metadata"]["ownerReferences"][0]["uid"] == site["metadata"]["uid"]

    template = (await cluster.get(k8s.Deployment, "shop"))["spec"]["template"]
    await cluster.patch(trueup.ConfigMap, "colours", {"data": {"BACKGROUND": "red"}})
    await cluster.until(k8s.Deployment, "shop", lambda found: found["spec"]["template"] != template)

    await cluster.patch(k8s.Deployment, "shop", {"spec": {"replicas": 1}})
    await cluster.until(k8s.Deployment, "shop", lambda found: found["spec"]["replicas"] == 0)
    await cluster.delete(k8s.Service, "shop")
    await cluster.until(k8s.Service, "shop", lambda found: found is not None)

    def kubectl(*words):
        return control_plane.kubectl("-n", cluster.namespace, *words, check=False)

    assert site["metadata"]["labels"] == {"example.com/team": cluster.namespace}
    assert kubectl("scale", "websites.example.com/shop", "--replicas=2").returncode == 0
    await cluster.until(k8s.Deployment, "shop", lambda found: found["spec"]["replicas"] == 2)
    old = kubectl("get", "websites.v1alpha1.example.com/shop", "-o=jsonpath={.spec.size}")
    assert (old.stdout, "deprecated" in old.stderr) == ("2", True)
    edit = json.dumps({"spec": {"configMap": None, "image": "nginx:latest"}})
    refused = kubectl("patch", "websites.example.com/shop", "--type=merge", "-p", edit).stderr
    assert "Warning: spec.image" in refused and "spec.configMap cannot be removed" in refused
    # Once its webhook has stopped, the kind would keep namespaces from being deleted.
    control_plane.kubectl("delete", "crd/websites.example.com")


async def test_mailboxes_are_managed(cluster, start_operator, tmp_path):
    start_operator(
        EXAMPLES / "mailboxes.py", f"--mail-dir={tmp_path}", "--resync=200ms", "--deletion-delay=0"
    )
    mailbox, file = example_kind("mailboxes.py", "Mailbox"), tmp_path / "sales.json"
    await cluster.create(
        mailbox, "sales", {"user": "sales", "format": "mbox", "quotaMb": 10, "readers": ["audit"]}
    )
    await cluster.ready(mailbox, "sales")

    record = json.loads(file.read_text())
    record["mailbox"] |= {"quotaMb": 50, "readers": ["legal"]}
    file.write_text(json.dumps(record))
    await eventually(lambda: "audit" in file.read_text())
    repaired = {"user": "sales", "format": "MBOX", "quotaMb": 50, "readers": ["legal", "audit"]}
    assert json.loads(file.read_text())["mailbox"] == repaired

    await cluster.patch(mailbox, "sales", {"spec": {"format": "maildir"}})
    await cluster.reason(mailbox, "sales", "ReplacementNeeded")
    await cluster.delete(mailbox, "sales")
    await cluster.gone(mailbox, "sales")
    assert not file.exists()


async def test_rbac_for_named_namespaces_asks_for_nothing_cluster_wide():
    async def kinds(*flags):
        printed = await command("rbac", EXAMPLES / "mailboxes.py", *flags)
        return {document.data["kind"] for document in load_documents(printed.stdout, "output")}

    assert await kinds("--namespace=a", "--namespace=b") == {"ServiceAccount", "Role", "RoleBinding"}
    assert "ClusterRole" in await kinds()


def test_mypy_accepts_the_examples_and_finds_an_authors_mistakes(tmp_path):
    mistaken = tmp_path / "mistaken.py"
    source = (EXAMPLES / "widget.py").read_text()
    mistaken.write_text(source.replace("= widget.spec.size", "= widget.spec.note") + "trueup.Operater\n")
    files = [*map(str, EXAMPLES.glob("*.py")), str(mistaken)]
    checked = subprocess.run(
        [sys.executable, "-m", "mypy", *files], cwd=EXAMPLES.parent, capture_output=True, text=True
    )
    errors = [line for line in checked.stdout.splitlines() if ": error:" in line]
    assert len(errors) == 2, checked.stdout
    assert all("mistaken.py" in error for error in errors)


def test_every_export_resolves():
    assert all(getattr(trueup, name) is not None for name in trueup.__all__)
