"""Events on workloads, with only that job of the chart on."""

import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.controller.cluster import events, running_controller, sized_namespace
from tests.harness.processes import eventually
from tests.harness.release import Release
from tests.support.builders import container, pod, record_of, tekton_pod
from tests.support.commands import autoscaler, flat
from tests.support.commands import controller as workload
from tests.support.lifetimes import labelled, on_node, owned_by

WEB = pod(container("app", "2/2", "2Gi/4Gi"))
QUARTER = {"overcommit.cpu": "25"}
BURST_PODS = int(os.environ.get("BURST_PODS", "200"))


@pytest.fixture(scope="module")
def release(plane, tmp_path_factory):
    values = {"controller": {"events": {"enabled": True}}}
    with Release(plane, tmp_path_factory.mktemp("announce"), values) as release:
        release.start()
        yield release


def all_events(kube, namespace):
    path = f"/api/v1/namespaces/{namespace}/events"
    return kube.get(path, fieldSelector="source=podfit-controller")["items"]


def settle(kube):
    """Pods are announced in order, so once a new one has its Event, the earlier ones are done."""
    last = kube.create(WEB, sized_namespace(kube, QUARTER, WEB)).body
    eventually(lambda: events(kube, last), seconds=120)


class TestOneController:
    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def controller(cls, release):
        with running_controller(release) as controller:
            yield controller
            assert controller.metric("podfit_controller_failures_total", action="event") == 0

    def test_describe_shows_one_event_for_each_outcome_of_a_deployment(self, kube):
        namespace = sized_namespace(kube, QUARTER, WEB)
        stored = kube.create(workload(WEB, replicas=3), namespace).body
        eventually(lambda: events(kube, stored))

        described = kube.kubectl("describe", "deployment", "web", "-n", namespace).stdout
        assert "podfit-controller Each pod requests 500m CPU instead of 2." in flat(described)

        kube.kubectl("set", "env", "deployment/web", "-n", namespace, "SAME=size")
        kube.kubectl("set", "resources", "deployment/web", "-n", namespace, "--limits=cpu=4")
        eventually(lambda: len(events(kube, stored)["Resized"]) > 1)
        settle(kube)
        assert len(all_events(kube, namespace)) == 2

    def test_a_deployment_is_warned_if_its_pods_came_before_its_hpa(self, kube):
        namespace = sized_namespace(kube, QUARTER, WEB)
        stored = kube.create(workload(WEB, replicas=2), namespace).body
        assert list(eventually(lambda: events(kube, stored))) == ["Resized"]

        kube.create(autoscaler(), namespace)

        warned = eventually(lambda: events(kube, stored).get("SizedBeforeAutoscaler"))
        assert "HorizontalPodAutoscaler web" in str(warned)

    def test_a_cron_job_is_told_what_would_change(self, kube):
        namespace = kube.namespace({"mode": "audit", **QUARTER})
        eventually(
            lambda: record_of(kube.create(WEB, namespace, dry_run=True).body, "would-change")
        )
        task = WEB | {"spec": WEB["spec"] | {"restartPolicy": "Never"}}
        stored = kube.create(workload(task, "CronJob", "nightly"), namespace).body

        kube.kubectl("create", "job", "nightly-29970000", "--from=cronjob/nightly", "-n", namespace)

        assert list(eventually(lambda: events(kube, stored))) == ["WouldResize"]

    def test_a_pod_that_is_gone_at_once_is_announced_on_its_task_run(self, kube):
        namespace = sized_namespace(kube, {}, tekton_pod("1", "1"))
        run = owned_by(tekton_pod("1", "1"), "TaskRun", "run", "tekton.dev/v1")

        kube.delete(kube.path(kube.create(run, namespace).body))

        (event,) = eventually(lambda: all_events(kube, namespace))
        assert [event["involvedObject"][key] for key in ("kind", "name")] == ["TaskRun", "run"]

    def test_a_burst_of_pods_makes_a_handful(self, kube):
        namespace = sized_namespace(kube, QUARTER, WEB)

        def create(number):
            name, manifest = f"run-{number}", on_node(WEB)
            if number % 2:
                labels = {"tekton.dev/task": "build", "tekton.dev/taskRun": name}
                manifest = owned_by(labelled(manifest, labels), "Run", name, "a.example/v1", name)
            kube.create(manifest, namespace)

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(create, range(BURST_PODS)))
        settle(kube)

        kinds = Counter(each["involvedObject"]["kind"] for each in all_events(kube, namespace))
        assert kinds == {"Pod": 1, "Run": 5}

    def test_one_namespace_cannot_crowd_out_the_others(self, kube):
        namespace = sized_namespace(kube, QUARTER, WEB)
        for number in range(30):
            kube.create(WEB | {"metadata": {"name": f"pod-{number}"}}, namespace)

        settle(kube)

        assert len(all_events(kube, namespace)) == 10


def test_a_restart_repeats_no_event(release, kube):
    namespace = sized_namespace(kube, QUARTER, WEB)
    kube.create(workload(WEB), namespace)

    for _ in range(2):
        with running_controller(release) as controller:
            eventually(lambda: all_events(kube, namespace))
            settle(kube)
            assert controller.metric("podfit_controller_failures_total", action="event") == 0

    assert len(all_events(kube, namespace)) == 1
