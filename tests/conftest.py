import os

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.harness")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _no_ambient_cluster(tmp_path_factory):
    """Nothing that a test starts may find the developer's own cluster or settings."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [*os.environ]:
            if name.startswith(("PODFIT_", "KUBERNETES_SERVICE_")):
                patch.delenv(name)
        patch.setenv("KUBECONFIG", str(tmp_path_factory.mktemp("home") / "no-kubeconfig"))
        yield
