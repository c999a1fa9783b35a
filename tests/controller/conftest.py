import pytest

from tests.harness.control_plane import ControlPlane


@pytest.fixture(scope="session")
def plane(tmp_path_factory):
    """A cluster with no podfit in it. Each module installs the chart with values of its own."""
    with ControlPlane(tmp_path_factory.mktemp("controller-plane")) as plane:
        yield plane


@pytest.fixture(scope="session")
def kube(plane):
    return plane.kube
