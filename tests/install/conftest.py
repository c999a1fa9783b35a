import pytest

from tests.harness.control_plane import ControlPlane


@pytest.fixture(scope="session")
def plane(tmp_path_factory):
    """A cluster with no podfit in it. Each test removes the one that it installs."""
    with ControlPlane(tmp_path_factory.mktemp("install-plane")) as plane:
        yield plane
