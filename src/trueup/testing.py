"""pytest fixtures for testing an operator against a real API server. Installing trueup registers them."""

import uuid
from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from trueup.sandbox.control_plane import ControlPlane


@pytest.fixture(scope="session")
def control_plane(tmp_path_factory: pytest.TempPathFactory) -> Iterator["ControlPlane"]:
    """A real control plane, shared by every test in the process."""
    # Imported late: pytest loads this plugin in every project that has trueup installed.
    from trueup.sandbox.control_plane import ControlPlane

    with ControlPlane(tmp_path_factory.mktemp("trueup")) as running:
        yield running


@pytest.fixture
def namespace(control_plane: "ControlPlane") -> str:
    """The name of a fresh namespace. It is left in place: with no operator running, finalizers block it."""
    name = f"test-{uuid.uuid4().hex[:10]}"
    control_plane.kubectl("create", "namespace", name)
    return name
