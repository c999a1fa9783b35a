"""The chart's learning job with a real Prometheus, whose past has been filled in."""

import json

import pytest

from policies.core.model.times import DAY
from tests.controller.cluster import leads, running_controller
from tests.controller.histories import QUICKLY, Team, ago, job, learning_release
from tests.harness.processes import eventually
from tests.harness.prometheus import Prometheus
from tests.support.builders import container, pod, record_of, sizes, tekton_pod
from tests.support.usage import (
    ended,
    history_of,
    oom_killed,
    running,
    scraped,
    series_of,
    stamp,
    status_with,
)

TOKEN = "s3cret-token"
# Prometheus refuses samples from before the end of its past, and runs are added minutes back.
START = ago(3000)


def replica(deployment):
    manifest = pod(container("app", "2", "4Gi"), labels={"pod-template-hash": "7d9c6b5f48"})
    owner = {
        "apiVersion": "v1",
        "kind": "ReplicaSet",
        "name": f"{deployment}-7d9c6b5f48",
        "uid": "1",
    }
    # The garbage collector leaves a pod whose owner is of a kind that it does not know.
    manifest["metadata"]["ownerReferences"] = [owner | {"controller": True}]
    manifest["metadata"]["generateName"] = f"{owner['name']}-"
    return manifest


@pytest.fixture(scope="module")
def release(plane, tmp_path_factory):
    settings = {"tokenSecret": "token", "caConfigMap": "ca", "headers": {"X-Scope-OrgID": "a"}}
    settings["url"] = "https://127.0.0.1:1"
    with learning_release(plane, tmp_path_factory.mktemp("learn"), prometheus=settings) as release:
        yield release


@pytest.fixture(scope="module")
def shop(kube, release):
    return Team(kube)


@pytest.fixture(scope="module")
def prometheus(shop, tmp_path_factory):
    def past(name, first_day, last_day, use, namespace=shop.namespace):
        span = START - first_day * DAY, START - last_day * DAY
        return scraped(namespace, name, "app", *span, lambda _at: use, step=120)

    series = [
        # Two generations of web's pods, both gone, and pods that only look like them.
        *past("web-5f6d8c7b9-bcdfg", 6, 3, (500, 1000)),
        *past("web-7d9c6b5f48-hjklm", 3, 0, (500, 800)),
        *past("web-admin-5f6d8c7b9-bcdfg", 2, 1, (9000, 9000)),
        *past("web-5f6d8c7b9-zzzzz", 2, 1, (9000, 9000), namespace="other"),
        *past("cart-5f6d8c7b9-bcdfg", 7, 6, (100, 6000)),
        *past("old-5f6d8c7b9-bcdfg", 20, 16, (1, 1)),
    ]
    with Prometheus(tmp_path_factory.mktemp("prometheus"), series, tls=True) as server:
        yield server


@pytest.fixture(scope="module")
def controller(kube, release, prometheus):
    for kind, name, content in (
        ("Secret", "token", {"stringData": {"token": TOKEN}}),
        ("ConfigMap", "ca", {"data": {"ca.crt": prometheus.certificate.read_text()}}),
    ):
        manifest = {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, **content}
        kube.create(manifest, release.namespace)
    with running_controller(release, *QUICKLY, f"--prometheus={prometheus.url}") as controller:
        eventually(lambda: leads(controller))
        yield controller
        assert TOKEN not in controller.process.output()


def finished_run(team, prometheus, manifest, *turns):
    """Each container works for a minute in turn, and uses `(millicores, MiB)`."""
    stored, states = team.create(manifest), []
    start = ago(70 + 60 * len(turns))
    for index, (each, use) in enumerate(zip(stored["spec"]["containers"], turns, strict=True)):
        turn, where = start + 60 * index, (team.namespace, stored["metadata"]["name"], each["name"])
        if use:
            prometheus.add(scraped(*where, start, turn + 60, idle_until(turn, use)))
        message = json.dumps([{"key": "StartedAt", "value": stamp(turn), "type": 3}])
        states.append(ended(start, turn + 60, message=message))
    return stored, states


def idle_until(turn, use):
    return lambda at: use if at > turn else (0, 3)


def test_a_new_leader_stores_the_older_runs_that_its_predecessor_had_left(
    kube, prometheus, request
):
    team, newest = Team(kube), history_of(job(), {"app": (100, 500)}, times=1, ago=700)
    team.create(newest | {"metadata": newest["metadata"] | {"namespace": team.namespace}})
    for number in range(5):
        stored, end = team.create(job()), ago(1000 + 100 * number)
        where = team.namespace, stored["metadata"]["name"], "app"
        prometheus.add(scraped(*where, end - 60, end, lambda _at: (100, 6000)))
        created = {"status": status_with(stored, ended(end - 60, end))}
        kube.patch(f"{kube.path(stored)}/status", created)

    request.getfixturevalue("controller")

    assert series_of(team.wait_for("Pod/report", runs=6))["used"] == "6000Mi"


@pytest.mark.usefixtures("controller")
def test_a_service_has_its_history_from_the_first_day_and_stale_data_gives_none(shop):
    for name in ("old", "unknown", "web"):
        shop.report(shop.create(replica(name)), running(ago(0)))

    sized = shop.wait_until_sized(replica("web"), ["1188Mi"]).body

    assert sizes(sized) == ["535m"]
    assert "days, its busiest replica peaked at 1000Mi or less" in str(record_of(sized))
    shop.settle()
    assert list(shop.histories()) == ["Deployment/web"]


@pytest.mark.usefixtures("controller")
def test_each_step_of_a_task_is_learned_from_its_own_turn(kube, prometheus):
    team, task = Team(kube), tekton_pod(("1", "512Mi"), ("1", "512Mi"), restartPolicy="Never")
    for _ in range(4):
        stored, states = finished_run(team, prometheus, task, (100, 60), (500, 30))
        team.report(stored, *states)

    spec = team.wait_for("Task/run", runs=4)

    assert spec["sizes"] == "step-0 112m 158Mi, step-1 520m 79Mi"
    team.wait_until_sized(task, ["158Mi", "0"])


@pytest.mark.usefixtures("controller")
def test_a_run_of_which_prometheus_has_nothing_teaches_nothing(kube, prometheus):
    team = Team(kube)
    stored, states = finished_run(team, prometheus, job(), None)

    team.report(stored, *states)
    team.settle()

    assert team.histories() == {}


@pytest.mark.usefixtures("controller")
def test_a_kill_that_is_stored_first_does_not_hide_the_days_before_it(shop):
    manifest = replica("cart")
    manifest["spec"]["containers"].append(container("proxy", "100m", "64Mi/64Mi"))
    killed = oom_killed(ago(5 * DAY), ago(4 * DAY))
    shop.report(shop.create(manifest), killed, killed)
    shop.wait_for("Deployment/cart")

    shop.report(shop.create(manifest), running(ago(0)), running(ago(0)))

    eventually(lambda: series_of(shop.histories()["Deployment/cart"]).get("used") == "6000Mi")


@pytest.mark.usefixtures("controller")
def test_a_peak_that_reaches_prometheus_after_the_pod_has_ended_counts(kube, prometheus):
    team, end = Team(kube), ago(0)
    stored = team.create(job())
    stored_at = team.namespace, stored["metadata"]["name"], "app"
    prometheus.add(scraped(*stored_at, end - 1, end, lambda _at: (200, 60)))
    team.report(stored, ended(end - 30, end + 2))
    assert "measured" not in series_of(team.wait_for("Pod/report", runs=1))

    prometheus.add(scraped(*stored_at, end + 1, end + 2, lambda _at: (200, 6000)))

    eventually(lambda: series_of(team.histories()["Pod/report"])["used"] == "6000Mi")


def test_while_prometheus_is_down_runs_wait_and_nothing_is_lost(kube, prometheus, controller):
    def failures():
        return controller.metric("podfit_controller_failures_total", action="measure")

    team, before = Team(kube), failures()
    stored, states = finished_run(team, prometheus, job(), (200, 60))
    prometheus.process.popen.terminate()
    prometheus.process.popen.wait()

    team.report(stored, *states)
    kube.delete(kube.path(stored))
    eventually(lambda: "finished runs" in controller.process.output() and failures() > before)
    assert team.histories() == {}

    prometheus.process.start()
    prometheus.wait_until_ready()
    assert team.wait_for("Pod/report", runs=1)["sizes"] == "app 214m 315Mi"
