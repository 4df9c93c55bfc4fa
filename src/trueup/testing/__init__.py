"""Tests for an author's operator.

The fixtures here run it against a real API server, and installing trueup registers them with pytest.
`no_cluster.py` calls its functions with given objects, and `round_trips.py` checks its conversions.
"""

import importlib
import os
import sys
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from trueup.sandbox.control_plane import ControlPlane
    from trueup.testing.no_cluster import admit as admit
    from trueup.testing.no_cluster import reconcile_once as reconcile_once
    from trueup.testing.round_trips import assert_round_trips as assert_round_trips

_HELPERS = {"admit": "no_cluster", "reconcile_once": "no_cluster", "assert_round_trips": "round_trips"}


def __getattr__(name: str) -> object:
    """Imported late: pytest loads this plugin in every project that has trueup installed."""
    if name not in _HELPERS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HELPERS[name]}"), name)


@pytest.fixture(scope="session")
def control_plane(tmp_path_factory: pytest.TempPathFactory) -> Iterator["ControlPlane"]:
    """A real control plane, shared by every test in the process."""
    from trueup.sandbox.control_plane import ControlPlane

    with ControlPlane(tmp_path_factory.mktemp("trueup")) as running:
        yield running


@pytest.fixture
def namespace(control_plane: "ControlPlane") -> str:
    """The name of a fresh namespace. It is left in place: with no operator running, finalizers block it."""
    name = f"test-{uuid.uuid4().hex[:10]}"
    control_plane.kubectl("create", "namespace", name)
    return name


@pytest.fixture
def start_operator(
    control_plane: "ControlPlane", namespace: str, tmp_path: Path
) -> Iterator[Callable[..., str]]:
    """`start_operator("operator.py", *flags)` runs that file on the test's namespace, and gives its URL.

    It installs the CRDs, grants only what `trueup rbac` prints, and returns once the operator is ready.
    """
    from trueup.runtime.loading import load_operator
    from trueup.runtime.settings import Settings
    from trueup.sandbox.processes import ProcessGroup, free_port

    logs: list[Path] = []
    configurations: set[str] = set()

    def start(file: str | Path, *flags: str) -> str:
        operator = load_operator(str(file))
        webhooks, home = f"127.0.0.1:{free_port()}", namespace
        admission = operator._declared.webhooks.admission.values()
        if any(each.kind.api.foreign for each in admission):
            # Such a webhook leaves out the operator's own namespace.
            home = f"{namespace}-operator"
            control_plane.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": home}})
        if admission:
            configurations.add(operator._declared.webhooks.configuration_name(home))
        settings = Settings(
            namespaces=(namespace,),
            operator_namespace=home,
            owner_id=namespace,
            webhook_url=f"https://{webhooks}",
        )
        control_plane.apply(*operator.manifests(settings), *operator.rbac(settings))
        kubeconfig = control_plane.service_account_kubeconfig(home, operator.name)
        address = f"127.0.0.1:{free_port()}"
        scope = [f"--namespace={namespace}", f"--operator-namespace={home}", f"--owner-id={namespace}"]
        command = [
            sys.executable,
            "-m",
            "trueup",
            "run",
            str(file),
            f"--http-address={address}",
            f"--webhook-address={webhooks}",
            *scope,
            *flags,
        ]
        logs.append(tmp_path / f"operator-{len(logs)}.log")
        child = group.start(command, logs[-1], os.environ | {"KUBECONFIG": str(kubeconfig)})
        child.wait_until(lambda: _answers(address, "/readyz"), timeout=60)
        return f"http://{address}"

    with ProcessGroup() as group:
        yield start
    for name in configurations:  # They would refuse the next test's requests.
        kinds = "validatingwebhookconfigurations,mutatingwebhookconfigurations"
        control_plane.kubectl("delete", kinds, name, "--ignore-not-found")
    for log in logs:
        print(log.read_text())  # pytest shows it when the test fails


def _answers(address: str, path: str) -> bool:
    import http.client

    connection = http.client.HTTPConnection(address, timeout=5)
    try:
        connection.request("GET", path)
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()
