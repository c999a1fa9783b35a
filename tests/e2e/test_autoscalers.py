"""Promise 6, beside the real HPA controller and a webhook that writes what a VPA's would."""

import pytest

from tests.e2e.test_optional_kinds import VPA_CRD, vertical
from tests.harness.autoscaling import Autoscaling
from tests.harness.chart import render
from tests.harness.control_plane import ControlPlane
from tests.harness.injector import injectors, with_added
from tests.harness.podfit import Podfit
from tests.harness.processes import eventually
from tests.harness.rollouts import ready_pods, roll_out
from tests.harness.tools import MINOR
from tests.support.builders import container, pod, record_of, resources, sizes
from tests.support.commands import autoscaler, controller
from tests.support.usage import history_of

# Three replicas that request 1 CPU each are then at 70%.
LOAD_MILLICORES = 2100


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    new_directory = tmp_path_factory.mktemp
    with ControlPlane(new_directory("plane")) as plane:
        kube = plane.kube
        chart = render({"controller": {"learn": {"enabled": True}}})
        kube.create(chart["CustomResourceDefinition", "usagehistories.podfit.io"])
        kube.create(VPA_CRD)
        eventually(
            lambda: kube.request("GET", "/apis/autoscaling.k8s.io/v1/verticalpodautoscalers").ok
        )
        eventually(lambda: kube.request("GET", "/apis/podfit.io/v1/usagehistories").ok)
        with (
            injectors(kube, new_directory("injectors")),
            Podfit(new_directory("podfit"), f"--kubeconfig={kube.kubeconfig}") as podfit,
        ):
            podfit.register(kube)
            yield plane


@pytest.fixture(scope="module")
def kube(plane):
    return plane.kube


@pytest.fixture(scope="module")
def autoscaling(plane, tmp_path_factory):
    with Autoscaling(plane, tmp_path_factory.mktemp("metrics")) as running:
        yield running


def replica(manifest):
    """A pod of the Deployment `web`."""
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-abc", "uid": "1"}
    metadata = manifest["metadata"] | {
        "labels": {"app": "web", "pod-template-hash": "abc"},
        "ownerReferences": [owner | {"controller": True}],
    }
    return manifest | {"metadata": metadata}


def namespace_with(kube, labels, scaler):
    """Returns once podfit has heard of the autoscaler."""
    namespace = kube.namespace({"mode": "enforce", "profile": "overcommit"}, scaler)
    probe = replica(pod(container("app", "1/1")))
    eventually(lambda: kube.create(probe, namespace, dry_run=True).warnings)
    labels = {f"podfit.io/{key}": value for key, value in labels.items()}
    kube.patch(f"/api/v1/namespaces/{namespace}", {"metadata": {"labels": labels}})
    # A second namespace comes through the same watch, so podfit has then seen the labels too.
    later = kube.namespace({"mode": "audit", "limit-ratio": "true", "limit-ratio.cpu-min": "2"})
    eventually(lambda: kube.create(probe, later, dry_run=True).warnings)
    return namespace


@pytest.mark.parametrize(
    ("labels", "cpu", "replicas"), [({}, "1/1", 3), ({"keep-autoscaled": "false"}, "250m/1", 12)]
)
def test_the_request_that_an_hpa_divides_by_stays_and_so_do_the_replicas(
    kube, autoscaling, labels, cpu, replicas
):
    namespace = namespace_with(kube, labels, autoscaler(minReplicas=3, maxReplicas=20))
    manifest = pod(container("app", "1/1", "1Gi/1Gi"), schedulerName="none")
    autoscaling.set_load(namespace, LOAD_MILLICORES)

    kube.create(controller(manifest, replicas=3), namespace)

    assert autoscaling.settled_replicas(namespace) == replicas
    assert {(*sizes(each), *sizes(each, "memory")) for each in ready_pods(kube, namespace)} == {
        (cpu, "512Mi/1Gi")
    }


@pytest.mark.parametrize(
    "labels",
    [
        {},
        pytest.param(
            {"profile": "default", "startup-boost": "true"},
            marks=pytest.mark.skipif(MINOR < 33, reason="pods cannot be resized in place"),
        ),
    ],
)
def test_what_a_vpa_writes_after_podfit_stands(kube, labels):
    namespace = namespace_with(kube, labels, vertical("web"))
    written = pod(container("app", "200m/1"), schedulerName="none")
    path, recommended = "/spec/containers/0/resources", resources("400m/2")
    manifest = with_added(written, "subsequent", path, recommended)

    (stored,) = roll_out(kube, kube.create(controller(manifest), namespace).body)

    assert sizes(stored) == ["400m/2"]
    assert record_of(stored)["changes"] == []
    assert "VerticalPodAutoscaler web controls" in record_of(stored)["withheld"][0]["why"]
    assert "podfit.io/boosted" not in stored["metadata"]["labels"]


def test_a_sized_workload_has_the_same_replicas_up_to_its_peak_and_scales_beyond(kube, autoscaling):
    manifest = pod(container("app", "2"), schedulerName="none")
    scaler = autoscaler(minReplicas=3, maxReplicas=20)
    sized = kube.namespace({"mode": "enforce", "right-size": "true"}, scaler)
    unsized = kube.namespace({}, scaler)
    probe = replica(manifest)
    kube.create(history_of(probe, {"app": (200, 50)}, replicas=3, namespace=sized), sized)
    eventually(lambda: sizes(kube.create(probe, sized, dry_run=True).body) == ["315m"])
    for namespace in (sized, unsized):
        kube.create(controller(manifest, replicas=3), namespace)

    def replicas_at(millicores):
        for namespace in (sized, unsized):
            autoscaling.set_load(namespace, millicores)
        return [autoscaling.settled_replicas(namespace) for namespace in (sized, unsized)]

    assert replicas_at(90) == [3, 3]
    assert replicas_at(600) == [3, 3]
    assert replicas_at(1200) == [6, 3]
    assert [sizes(each) for each in ready_pods(kube, sized)] == [["315m"]] * 6


def test_a_pod_stays_while_another_workloads_hpa_counts_it(kube):
    namespace = namespace_with(kube, {}, autoscaler())
    stray = pod(container("app", "1/1"), labels={"app": "web"})

    def cpu():
        return sizes(kube.create(stray, namespace, dry_run=True).body)

    assert cpu() == ["250m/1"]
    web = kube.create(controller(stray, replicas=0), namespace).body
    eventually(lambda: cpu() == ["1/1"])
    kube.delete(kube.path(web))
    eventually(lambda: cpu() == ["250m/1"])
