"""The chart's learning job with `metrics.k8s.io`, and the webhook that reads what it stores."""

import time

import pytest

from policies.core.model.times import DAY
from tests.controller.cluster import leads, running_controller
from tests.controller.histories import QUICKLY, Team, ago, job, learning_release
from tests.controller.metrics_api import MetricsApi
from tests.harness.chart import succeeded
from tests.harness.processes import eventually
from tests.support.builders import container, node, pod, record_of, sizes, tekton_pod
from tests.support.commands import autoscaler
from tests.support.usage import ended, history_of, oom_killed, running, series_of, stamp

USE = {"app": ("200m", "60Mi")}


@pytest.fixture(scope="module")
def release(plane, tmp_path_factory):
    with learning_release(plane, tmp_path_factory.mktemp("learn")) as release:
        yield release


@pytest.fixture(scope="module")
def metrics(kube, tmp_path_factory):
    with MetricsApi(kube, tmp_path_factory.mktemp("metrics")) as api:
        yield api


@pytest.fixture
def team(kube, release):
    return Team(kube)


def run(team, metrics, *manifests, uses=USE, age=0):
    """Pods that began one window of the metrics ago, are polled a few times, and succeed."""
    pods, start = [team.create(each) for each in manifests], ago(15)
    for stored in pods:
        team.report(stored, running(start))
        metrics.keep_using(stored, uses, age)
    metrics.wait_for_polls(pods[0], 5)
    for stored in pods:
        team.report(stored, ended(start, time.time()))
    return pods


class TestWithOneController:
    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def controller(cls, release, metrics):
        with running_controller(release, *QUICKLY) as controller:
            eventually(lambda: leads(controller))
            yield controller

    def test_runs_size_the_next_pod_and_deleting_the_history_forgets(self, team, metrics):
        run(team, metrics, *[job()] * 4)

        sized = team.wait_until_sized(job(), ["158Mi/2Gi"]).body
        assert sizes(sized) == ["214m"]
        assert "4 runs peaked at 60Mi or less" in str(record_of(sized))
        table = succeeded(team.kube.kubectl("get", "usagehistories", "-n", team.namespace))
        assert table.split()[:6] == ["NAME", "WORKLOAD", "RUNS", "DAYS", "MEASURED", "ROLLED"]
        assert table.split()[9:11] == ["Pod/report", "4"]
        assert table.endswith("app 214m 158Mi\n")

        succeeded(team.kube.kubectl("delete", "usagehistories", "--all", "-n", team.namespace))
        team.wait_until_sized(job(), ["1Gi/2Gi"])
        team.settle()
        assert team.histories() == {}

    def test_it_measures_in_audit_mode_and_not_where_podfit_is_off(self, kube, team, metrics):
        off = Team(kube)
        for each, mode in ((team, "audit"), (off, "off")):
            labels = {"metadata": {"labels": {"podfit.io/mode": mode}}}
            kube.patch(f"/api/v1/namespaces/{each.namespace}", labels)

        run(team, metrics, job())
        team.wait_for("Pod/report", runs=1)
        off.report(off.create(job()), oom_killed(ago(1), ago(0)))
        team.settle()

        assert off.histories() == {}

    @pytest.mark.parametrize("fault", ["down", "stale", "empty", "zero"])
    def test_a_source_that_fails_teaches_nothing(self, team, metrics, controller, fault):
        uses = {"empty": {}, "zero": {"app": ("0", "0")}}.get(fault, USE)
        unmeasured = controller.metric("podfit_learn_unmeasured_runs_total")
        metrics.failing = f"{team.namespace}/pods" if fault == "down" else None

        run(team, metrics, job(), uses=uses, age=600 if fault == "stale" else 0)
        team.settle()

        assert team.histories() == {}
        assert controller.metric("podfit_learn_unmeasured_runs_total") == unmeasured + 1

    def test_a_run_that_outgrows_its_request_is_counted(self, team, metrics, controller):
        def counted():
            kinds = ("sized", "under_sized")
            return [controller.metric(f"podfit_learn_{kind}_runs_total") for kind in kinds]

        team.create(history_of(job(), {"app": (200, 60)}, namespace=team.namespace))
        team.wait_until_sized(job(), ["158Mi/2Gi"])
        sized, under_sized = counted()

        run(team, metrics, job())
        run(team, metrics, job(), uses={"app": ("200m", "300Mi")})

        eventually(lambda: counted() == [sized + 2, under_sized + 1])

    def test_an_oom_kill_raises_the_next_limit_though_the_pod_is_deleted_at_once(self, kube):
        team = Team(kube, **{"right-size.oom-limit-max": "4Gi"})
        stored = team.create(job())

        team.report(stored, oom_killed(ago(5), ago(0)))
        kube.delete(kube.path(stored))

        team.wait_until_sized(job(), ["2Gi/3Gi"])

    def test_harm_gives_the_next_pod_its_written_requests_and_is_told(self, team, controller):
        task = tekton_pod(("1", "1Gi"), ("1", "1Gi"), restartPolicy="Never")
        uses = {"step-0": (200, 60), "step-1": (200, 60)}
        team.create(history_of(task, uses, namespace=team.namespace))
        team.wait_until_sized(task, ["158Mi", "0"])
        before = controller.metric("podfit_harm_total", cause="oom-kill")

        # The second step goes on waiting for the first, so the pod never ends.
        team.report(team.create(task), oom_killed(ago(5), ago(0)), running(ago(5)))

        reply = team.wait_until_sized(task, ["1Gi", "0"])
        assert "step-0 was OOM-killed" in str(record_of(reply.body))
        (event,) = eventually(lambda: team.events("SizeRolledBack"))
        assert (event["type"], "Task/run gets at least its written" in event["message"]) == (
            "Warning",
            True,
        )
        assert controller.metric("podfit_harm_total", cause="oom-kill") == before + 1
        table = succeeded(team.kube.kubectl("get", "usagehistories", "-n", team.namespace))
        assert "step-0 was OOM-killed" in table

    def test_a_history_in_format_1_is_stored_whole_and_goes_on(self, team, metrics):
        lines = "".join(f"{ago(100 + n)} run{n} 60 400\n" for n in range(3))
        memory = {"written": "1Gi", "writtenAt": stamp(ago(200)), "measurements": lines}
        memory |= {"measured": 3, "within": 3, "used": "400Mi", "request": "575Mi"}
        spec = {"format": 1, "workload": "Pod/report", "service": False, "updated": stamp(ago(100))}
        spec["containers"] = [{"name": "app", "memory": memory}]
        team.create(history_of(job(), {"app": (1, 1)}, namespace=team.namespace) | {"spec": spec})
        team.wait_until_sized(job(), ["575Mi/2Gi"])

        run(team, metrics, job())

        assert series_of(team.wait_for("Pod/report", format=2, runs=4))["used"] == "400Mi"

    def test_a_service_is_measured_by_the_day(self, team, metrics):
        stored = team.create(pod(container("app", "1", "1Gi")))
        team.report(stored, running(ago(0)))
        metrics.keep_using(stored, USE)

        spec = team.wait_for("Pod/pod", days=1)

        assert series_of(spec)["used"] == "60Mi"
        assert sizes(team.next_pod(pod(container("app", "1", "1Gi"))).body, "memory") == ["1Gi"]

    def test_a_bad_history_harms_only_its_workload_and_is_replaced(self, team, metrics):
        def history(name, **options):
            return history_of(job(name), {"app": (200, 60)}, namespace=team.namespace, **options)

        broken, newer, huge = history("broken"), history("newer"), history("huge")
        broken["spec"]["series"][0] |= {"request": "lots", "measurements": "junk"}
        newer["spec"]["format"] = 3
        huge["spec"]["series"] *= 129
        assert not team.kube.try_create(huge).ok
        for each in (broken, newer, history("future", ago=-DAY), history("sound")):
            team.create(each)

        team.wait_until_sized(job("sound"), ["158Mi/2Gi"])
        for name in ("broken", "newer", "future"):
            reply = team.next_pod(job(name))
            assert sizes(reply.body, "memory") == ["1Gi/2Gi"]
            assert "its usage history" in reply.warnings[0]

        run(team, metrics, job("newer"), job("broken"), job("future"))
        for name in ("broken", "future"):
            team.wait_for(f"Pod/{name}", runs=1)
        team.settle()
        assert team.histories()["Pod/newer"] == newer["spec"]


def test_a_change_of_leader_and_a_restart_lose_nothing_and_count_no_run_twice(
    release, team, metrics
):
    with running_controller(release, *QUICKLY) as first:
        eventually(lambda: leads(first))
        run(team, metrics, job(), job())
        team.report(team.create(job()), oom_killed(ago(1), ago(0)))
        before = team.wait_for("Pod/report", runs=3)
        with running_controller(release, *QUICKLY) as second:
            first.process.kill()
            eventually(lambda: leads(second))
            team.settle()
            assert team.histories() == {"Pod/report": before}
            run(team, metrics, job())
            team.wait_for("Pod/report", runs=4)


def test_a_second_call_for_a_pod_uses_the_history_that_the_first_did(team):
    def history(peak):
        return history_of(job(), {"app": (200, peak)}, namespace=team.namespace)

    before_any = team.next_pod(job()).body
    stored = team.create(history(60))
    first = team.wait_until_sized(job(), ["158Mi/2Gi"]).body
    team.kube.patch(team.kube.path(stored), {"spec": history(400)["spec"]})
    team.wait_until_sized(job(), ["562Mi/2Gi"])

    # A second call brings the pod as the first call left it.
    assert sizes(team.next_pod(first).body, "memory") == ["158Mi/2Gi"]
    assert sizes(team.next_pod(before_any).body, "memory") == ["1Gi/2Gi"]


def test_a_history_raises_no_pod_past_its_nodes_and_leaves_an_hpa_its_request(kube, team):
    web = pod(container("app", "1", "1Gi"), labels={"pod-template-hash": "abc"})
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-abc", "uid": "1"}
    web["metadata"]["ownerReferences"] = [owner | {"controller": True}]
    web["spec"]["nodeSelector"] = {"pool": team.namespace}
    small = kube.add_node(node(team.namespace, "4", "10Gi", web["spec"]["nodeSelector"]))
    team.create(autoscaler())
    team.create(history_of(web, {"app": (100, 900_000)}, namespace=team.namespace))

    team.wait_until_sized(web, ["8Gi"])
    eventually(lambda: sizes(team.next_pod(web).body) == ["1"])
    kube.delete(kube.path(small))


def test_an_idle_history_expires(release, team):
    for name, days in (("idle", 36), ("recent", 34)):
        uses = {"app": (200, 60)}
        team.create(history_of(job(name), uses, namespace=team.namespace, ago=days * DAY))

    with running_controller(release, *QUICKLY):
        eventually(lambda: list(team.histories()) == ["Pod/recent"])


@pytest.mark.parametrize(
    ("role", "verbs"),
    [("view", {"get", "list", "watch"}), ("edit", {"get", "list", "watch", "delete"})],
)
def test_teams_may_look_and_forget_but_not_forge(release, team, role, verbs):
    binding = ("create", "rolebinding", role, f"--clusterrole={role}", "--user=ann")
    succeeded(team.kube.kubectl(*binding, "-n", team.namespace))

    def may(verb):
        access = {"namespace": team.namespace, "group": "podfit.io", "resource": "usagehistories"}
        spec = {"user": "ann", "resourceAttributes": access | {"verb": verb}}
        review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview"}
        return team.kube.create(review | {"spec": spec}).body["status"]["allowed"]

    every = ("get", "list", "watch", "delete", "create", "update", "patch")
    eventually(lambda: set(filter(may, every)) == verbs)


def test_a_full_namespace_drops_its_least_useful_history(release, team, metrics):
    for number in range(1000):
        uses, times = {"app": (1, 1)}, 1 if number == 500 else 3
        team.create(history_of(job(f"n{number}"), uses, namespace=team.namespace, times=times))

    with running_controller(release, *QUICKLY) as controller:
        eventually(lambda: leads(controller))
        run(team, metrics, job("nightly"))

        team.wait_for("Pod/nightly", runs=1)
        histories = team.histories()
        assert (len(histories), "Pod/n500" in histories) == (1000, False)
