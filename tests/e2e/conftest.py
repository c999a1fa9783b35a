import os
import secrets

import pytest

from tests.harness.control_plane import ControlPlane
from tests.harness.kube import BorrowedKube
from tests.harness.podfit import Podfit
from tests.harness.processes import eventually
from tests.support.builders import node

# A cluster that already has podfit, in place of the loopback one. See `make cluster-test`.
BORROWED_CLUSTER = os.environ.get("E2E_KUBECONFIG")
# The files whose tests make sense in such a cluster, but for those that need these fixtures.
PORTABLE_FILES = (
    "test_cgroups.py",
    "test_limits.py",
    "test_modes.py",
    "test_right_size.py",
    "test_running_pods.py",
    "test_step_fold.py",
)
LOOPBACK_FIXTURES = {"control_plane", "node_pool", "tekton"}

TASK_RUN_CRD = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "taskruns.tekton.dev"},
    "spec": {
        "group": "tekton.dev",
        "scope": "Namespaced",
        "names": {"kind": "TaskRun", "plural": "taskruns"},
        "versions": [
            {
                "name": "v1",
                "served": True,
                "storage": True,
                "schema": {
                    "openAPIV3Schema": {
                        "type": "object",
                        "x-kubernetes-preserve-unknown-fields": True,
                    }
                },
            }
        ],
    },
}


def pytest_ignore_collect(collection_path):
    return True if BORROWED_CLUSTER and collection_path.name not in PORTABLE_FILES else None


def pytest_runtest_setup(item):
    if BORROWED_CLUSTER and LOOPBACK_FIXTURES.intersection(item.fixturenames):
        pytest.skip("needs the loopback cluster")


@pytest.fixture(scope="session")
def control_plane(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("control-plane")) as plane:
        yield plane


@pytest.fixture(scope="session")
def podfit(control_plane, tmp_path_factory):
    """The podfit that the shared cluster calls."""
    kube = control_plane.kube
    with Podfit(tmp_path_factory.mktemp("podfit"), f"--kubeconfig={kube.kubeconfig}") as server:
        server.register(kube)
        yield server


@pytest.fixture(scope="session")
def kube(request):
    """A cluster with podfit in it, shared by all tests. Each works in namespaces of its own."""
    if BORROWED_CLUSTER:
        borrowed = BorrowedKube(BORROWED_CLUSTER)
        yield borrowed
        borrowed.clean_up()
    else:
        request.getfixturevalue("podfit")
        yield request.getfixturevalue("control_plane").kube


@pytest.fixture(scope="session")
def kubelet():
    """Skips the test unless a real node can run its pods. A fake one has no container runtime."""
    nodes = BorrowedKube(BORROWED_CLUSTER).get("/api/v1/nodes")["items"] if BORROWED_CLUSTER else []
    if not any(each["status"]["nodeInfo"]["containerRuntimeVersion"] for each in nodes):
        pytest.skip("needs a kubelet")


@pytest.fixture(scope="session")
def tekton(kube):
    kube.create(TASK_RUN_CRD)
    eventually(lambda: kube.request("GET", "/apis/tekton.dev/v1/taskruns").ok)


@pytest.fixture
def node_pool(kube):
    """Makes a fake node that is tainted against other tests, and returns the spec that picks it."""
    made = []

    def add(cpu, labels=None, **fields):
        name = f"node-{secrets.token_hex(4)}"
        labels = {"pool": name, **(labels or {})}
        taint = {"key": "pool", "value": name, "effect": "NoSchedule"}
        made.append(kube.add_node(node(name, cpu, labels=labels, taints=[taint], **fields)))
        return {"nodeSelector": labels, "tolerations": [taint]}

    yield add
    for stored in made:
        kube.delete(kube.path(stored))
