"""The counters in a real Prometheus, through restarts and changes of leader."""

import json
import signal
import time

import pytest

from policies.core.model.times import read_time
from tests.controller.cluster import leads, running_controller, sized_namespace
from tests.harness.processes import eventually
from tests.harness.prometheus import Prometheus, scraping
from tests.harness.release import Release
from tests.support.builders import container, pod, record_of, tekton_pod
from tests.support.commands import autoscaler, flat, run
from tests.support.lifetimes import on_node, owned_by, report_life

WEB = pod(container("app", "2/2", "2Gi/4Gi"))
QUARTER = {"overcommit.cpu": "25", "overcommit.memory": "25"}
CORE_SECONDS = "podfit_reserved_cpu_core_seconds_total"
# With this interval the counters run two seconds behind.
QUICK = ("--interval=500ms", "--lease-duration=4s")
DELAY = 2


@pytest.fixture(scope="module")
def release(plane, tmp_path_factory):
    values = {"controller": {"account": {"enabled": True}}}
    with Release(plane, tmp_path_factory.mktemp("account"), values) as release:
        release.start()
        yield release


def start(kube, namespace, manifest=WEB):
    stored = kube.create(on_node(manifest), namespace).body
    return report_life(kube, stored, int(time.time()))


def finish(kube, stored):
    began = read_time(stored["status"]["startTime"])
    return report_life(kube, stored, began, max(int(time.time()), began + 1))


def written(controller, namespace):
    """Core-seconds as written."""
    return controller.metric(CORE_SECONDS, pod_namespace=namespace, size="written")


def catch_up(controller):
    """Wait until the counters have reached the present."""
    target = controller.metric("podfit_accounted_seconds_total") + DELAY + 2
    eventually(lambda: controller.metric("podfit_accounted_seconds_total") >= target)


def savings(kube, *flags):
    result = run("savings", f"--kubeconfig={kube.kubeconfig}", "-ojson", *flags)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def numbers(tree, path=""):
    """Every figure of a report's part, by its path."""
    if not isinstance(tree, dict):
        return {path: tree} if isinstance(tree, float) else {}
    return {k: v for key in tree for k, v in numbers(tree[key], f"{path}/{key}").items()}


class TestOneController:
    @pytest.fixture(scope="class")
    @classmethod
    def controller(cls, release):
        with running_controller(release, *QUICK) as controller:
            eventually(lambda: leads(controller))
            yield controller

    @pytest.fixture(scope="class")
    @classmethod
    def prometheus(cls, controller, tmp_path_factory):
        job = scraping(controller.admin_port, controller.host) | {"scrape_interval": "200ms"}
        with Prometheus(tmp_path_factory.mktemp("prometheus"), scrape=[job]) as prometheus:
            eventually(lambda: prometheus.query("podfit_accounted_seconds_total > 0"))
            yield prometheus

    def test_the_two_sources_agree_within_two_percent(self, kube, controller, prometheus):
        enforced = sized_namespace(kube, QUARTER, WEB)
        audited = kube.namespace({"mode": "audit", **QUARTER})
        eventually(lambda: record_of(kube.create(WEB, audited, dry_run=True).body, "would-change"))
        raised, scaled = (
            pod(container("app", "100m/4")),
            owned_by(WEB, "StatefulSet", "web", "v1"),
        )
        long_lived = [start(kube, enforced, each) for each in (WEB, raised, scaled, WEB)]
        target = {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "web"}
        kube.create(autoscaler(scaleTargetRef=target), enforced)
        forgery = {"metadata": {"annotations": {"podfit.io/changes": "{}"}}}
        kube.patch(kube.path(long_lived[-1]), forgery)
        long_lived.append(start(kube, audited))
        for _ in range(4):
            brief = start(kube, enforced, tekton_pod(*[("2", "1Gi")] * 4))
            time.sleep(1)
            finish(kube, brief)
        for each in long_lived:
            finish(kube, each)
        catch_up(controller)

        for namespace in (enforced, audited):
            from_pods = numbers(savings(kube, "-n", namespace)["total"])

            def agree(namespace=namespace, from_pods=from_pods):
                counted = savings(kube, "-n", namespace, f"--prometheus={prometheus.url}")
                assert numbers(counted["total"]) == pytest.approx(from_pods, rel=0.02)
                return True

            eventually(agree)
            assert from_pods["/saved/coreHours"] or from_pods["/audited/saved/coreHours"]
        unclaimed = savings(kube, "-n", enforced)["total"]["unclaimedPodHours"]
        assert unclaimed.keys() == {"misfit", "autoscaled"}

    def test_a_pod_that_is_deleted_within_seconds_is_counted(self, kube, controller, prometheus):
        namespace = sized_namespace(kube, QUARTER, WEB)
        kube.patch(f"/api/v1/namespaces/{namespace}", {"metadata": {"labels": {"team": "brief"}}})
        stored, now = kube.create(on_node(WEB), namespace).body, int(time.time())
        report_life(kube, stored, now, now + 1)
        time.sleep(max(now + 1 - time.time(), 0))
        kube.delete(kube.path(stored))

        eventually(lambda: written(controller, namespace) == pytest.approx(2))

        def saved():
            groups = savings(kube, "-A", "--by=label:team", f"--prometheus={prometheus.url}")[
                "groups"
            ]
            return [each["saved"]["coreHours"] * 3600 for each in groups if each["name"] == "brief"]

        eventually(lambda: saved() == [pytest.approx(1.5, rel=0.05)])

    def test_prometheus_alone_will_do(self, kube, prometheus, tmp_path):
        flags = (f"--kubeconfig={tmp_path / 'none'}", "-A", f"--prometheus={prometheus.url}")
        start(kube, sized_namespace(kube, QUARTER, WEB))

        eventually(lambda: "From Prometheus" in run("savings", *flags).stdout)

        assert "the saving is not given in nodes" in flat(run("savings", *flags).stdout)
        assert "kept per namespace" in flat(run("savings", *flags, "--by=workload").output)


def test_a_prometheus_without_the_counters_is_an_error_and_not_a_saving_of_zero(kube, tmp_path):
    with Prometheus(tmp_path) as empty:
        result = run("savings", f"--kubeconfig={kube.kubeconfig}", f"--prometheus={empty.url}")

    assert result.exit_code == 2
    assert "set controller.account.enabled" in flat(result.output)


def test_restarts_and_changes_of_leader_neither_count_twice_nor_jump(release, kube):
    namespace = sized_namespace(kube, QUARTER, WEB)
    old = kube.create(on_node(WEB), namespace).body
    report_life(kube, old, time.time() - 86_400)

    def has_counted(controller):
        eventually(lambda: written(controller, namespace) > 2)

    began = time.time()
    with running_controller(release, *QUICK) as first:
        has_counted(first)
        with running_controller(release, *QUICK) as second:
            assert second.metric("podfit_accounted_seconds_total") == 0
            # A pause, as under a frozen node, is the harder case: the leader comes back.
            first.process.popen.send_signal(signal.SIGSTOP)
            paused = time.time()
            try:
                has_counted(second)
            finally:
                first.process.popen.send_signal(signal.SIGCONT)
            by_second, by_first = written(second, namespace), written(first, namespace)
            assert by_first <= 2 * (paused - began + DELAY)
            assert by_first + by_second <= 2 * (time.time() - began)
            resumed = time.time()
        eventually(lambda: written(first, namespace) > by_first + 2)
        assert written(first, namespace) - by_first <= 2 * (time.time() - resumed)
    restarted = time.time()
    with running_controller(release, *QUICK) as third:
        has_counted(third)
        assert written(third, namespace) <= 2 * (time.time() - restarted)


@pytest.mark.parametrize("jobs", [["podfit"], ["podfit", "again"]])
def test_a_month_with_restarts_adds_up_and_counting_twice_is_warned_of(kube, tmp_path, jobs):
    """Two cores as written, in counters that start again from zero every week."""
    now, week = time.time(), 7 * 86_400
    ages = [*range(0, 4 * week, 3600), *range(4 * week - 900, 4 * week, 60)]
    series = {"podfit_accounted_seconds_total": ({}, 1)}
    series[CORE_SECONDS] = {"pod_namespace": "shop", "category": "regular", "size": "written"}, 2
    past = [
        (name, labels | {"job": job}, [(now - 4 * week + age, age % week * rate) for age in ages])
        for name, (labels, rate) in series.items()
        for job in jobs
    ]

    with Prometheus(tmp_path, past) as prometheus:
        found = savings(kube, "-A", f"--prometheus={prometheus.url}")

    expected = 2 * 28 * 24 * len(jobs)
    assert found["total"]["written"]["coreHours"] == pytest.approx(expected, rel=0.01)
    assert ("scrapes one controller twice" in str(found["warnings"])) == (len(jobs) > 1)


def test_a_burst_of_runs_is_not_extrapolated(kube, tmp_path):
    times = [time.time() - ago for ago in (115, 85, 55, 25)]
    labels = {"pod_namespace": "ci", "category": "regular", "size": "written"}
    past = [
        ("podfit_accounted_seconds_total", {}, list(zip(times, (0, 30, 60, 90), strict=True))),
        (CORE_SECONDS, labels, list(zip(times, (0, 3600, 3600, 3600), strict=True))),
    ]

    with Prometheus(tmp_path, past) as prometheus:
        found = savings(kube, "-A", f"--prometheus={prometheus.url}")

    assert found["total"]["written"]["coreHours"] == 1
