"""`audit` and `explain --live` with a cluster's usage histories, and with a real Prometheus."""

import contextlib
import json
import os
import pty
import subprocess
import time
from datetime import datetime

import pytest

from policies.core.model.times import DAY
from tests.harness.chart import render
from tests.harness.podfit import PODFIT
from tests.harness.processes import eventually
from tests.harness.prometheus import Prometheus
from tests.support.builders import container, pod
from tests.support.commands import autoscaler, controller, flat, report, run
from tests.support.usage import ended, history_of, scraped, status_with

RIGHT_SIZE = ("--set", "right-size=true")
WEB = pod(container("app", "2", "4Gi"))
JOB = pod(container("app", "1", "2Gi"), labels={"job": "report"}, restartPolicy="Never")
MIB = 2**20


def audit(kube, namespace, *flags):
    return run("audit", "--kubeconfig", kube.kubeconfig, "-n", namespace, *flags)


def figures(kube, namespace, *flags):
    return json.loads(audit(kube, namespace, "-ojson", *flags).stdout)


def after(found, kind):
    (tally,) = (each for each in found["namespaces"][0]["workloads"] if each["kind"] == kind)
    return tally["after"]["millicores"], tally["after"]["memoryBytes"] // MIB


def replica_in(kube, namespace):
    return eventually(lambda: kube.get(f"/api/v1/namespaces/{namespace}/pods")["items"])[0]


@pytest.fixture(scope="module")
def histories(kube):
    chart = render({"controller": {"learn": {"enabled": True}}})
    kube.try_create(chart["CustomResourceDefinition", "usagehistories.podfit.io"])
    eventually(lambda: kube.request("GET", "/apis/podfit.io/v1/usagehistories").ok)


@pytest.mark.usefixtures("histories")
def test_the_clusters_histories_are_used(kube):
    namespace = kube.namespace({"mode": "enforce", "right-size": "true"}, controller(WEB))
    replica = replica_in(kube, namespace)
    assert "nothing has measured these pods" in flat(audit(kube, namespace).stdout)
    history = history_of(replica, {"app": (100, 200)}, namespace=namespace)
    kube.create(history, namespace)
    learned = {each["resource"]: each for each in history["spec"]["series"]}

    found = figures(kube, namespace)
    flags = "--live", "--kubeconfig", kube.kubeconfig, "-n", namespace
    (explained,) = report(controller(WEB), flags=flags)["workloads"]

    expected = {each: learned[each]["request"] for each in ("cpu", "memory")}
    assert explained["podRequests"]["after"] == expected
    assert "{}m {}Mi".format(*after(found, "Deployment")) == " ".join(expected.values())


@pytest.mark.usefixtures("histories")
def test_a_pod_that_is_older_than_its_history_is_not_missed(kube):
    namespace = kube.namespace({})
    older = kube.create(WEB, namespace).body
    history = kube.create(history_of(older, {"app": (100, 200)}, namespace=namespace), namespace)
    created = datetime.fromisoformat(history.body["metadata"]["creationTimestamp"])
    eventually(lambda: time.time() > created.timestamp() + 1)
    kube.create(WEB, namespace)
    labels = {"podfit.io/mode": "enforce", "podfit.io/right-size": "true"}
    kube.patch(f"/api/v1/namespaces/{namespace}", {"metadata": {"labels": labels}})

    total = figures(kube, namespace)["total"]

    assert (total["changingPods"], total["missedPods"]) == (2, 1)


@pytest.fixture(scope="module")
def team(kube, tmp_path_factory):
    """A namespace without podfit, and a Prometheus that has watched its service and its jobs."""
    namespace, now = kube.namespace({}, controller(WEB)), int(time.time())
    name = replica_in(kube, namespace)["metadata"]["name"]
    gone = "web-7d9c6b5f4-x7k2p"
    past = [
        *scraped(namespace, gone, "app", now - 5 * DAY, now - 2 * DAY, lambda _: (200, 1000), 120),
        *scraped(namespace, name, "app", now - 2 * DAY, now, lambda _: (200, 400), 120),
    ]
    for start in range(now - 4000, now, 1000):
        job = kube.create(JOB, namespace).body
        kube.patch(
            f"{kube.path(job)}/status", {"status": status_with(job, ended(start, start + 300))}
        )
        past += scraped(
            namespace, job["metadata"]["name"], "app", start, start + 300, lambda _: (500, 80)
        )
    kube.create(JOB, namespace)
    past.sort(key=lambda series: series[0])
    with Prometheus(tmp_path_factory.mktemp("prometheus"), past) as prometheus:
        yield namespace, "--prometheus", prometheus.url


def test_past_use_shows_what_right_size_would_save(kube, team):
    found = figures(kube, *team, *RIGHT_SIZE)

    service, job = after(found, "Deployment"), after(found, "Pod")
    # The peak of a pod that has gone counts, and each size has a margin above the use.
    assert 200 < service[0] < 300
    assert 1000 < service[1] < 1300
    assert 500 < job[0] < 600
    assert 80 < job[1] < 256
    assert found["total"]["wouldSave"]["millicores"] == 3000 - service[0] - job[0]
    assert (found["total"]["missedPods"], found["warnings"]) == (0, [])


def test_past_use_is_grouped_by_rules_that_are_newer_than_the_pods(kube, team, tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text("rules: [{name: ci, groupBy: {labels: [job]}}]")

    found = figures(kube, *team, *RIGHT_SIZE, "--config", str(config))

    assert 500 < after(found, "Group")[0] < 600


def test_past_use_lowers_what_an_autoscaler_divides_by_within_its_bounds(kube, team):
    stored = kube.create(autoscaler(), team[0]).body

    cpu, memory = after(figures(kube, *team, *RIGHT_SIZE), "Deployment")

    kube.delete(kube.path(stored))
    assert cpu == 315
    assert memory < 1300


def test_a_saving_of_nothing_is_explained(kube, team):
    unwatched = kube.namespace({}, WEB)

    unused = figures(kube, *team, "--profile", "default")
    empty = figures(kube, unwatched, *team[1:], *RIGHT_SIZE)

    assert "add --set right-size=true" in unused["warnings"][0]
    assert "has no measurements of these pods" in empty["warnings"][0]
    assert unused["total"]["changingPods"] == empty["total"]["changingPods"] == 0


def test_a_url_that_is_not_that_of_prometheus_is_an_error(kube, team):
    namespace, flag, url = team

    result = audit(kube, namespace, flag, f"{url}/absent", *RIGHT_SIZE)

    assert (result.exit_code, result.stdout) == (2, "")
    assert "HTTP 404" in result.stderr
    assert "comes before /api/v1 or /graph" in flat(result.stderr)


def test_a_terminal_gets_a_progress_bar_and_a_pipe_only_the_report(kube, team):
    ours, theirs = pty.openpty()
    command = [*PODFIT, "audit", "--kubeconfig", kube.kubeconfig, "-ojson", "-n", *team]
    env = os.environ | {"TERM": "xterm"}

    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs, env=env) as process:
        os.close(theirs)
        screen = b""
        # On Linux, reading a terminal that has been closed is an error.
        with os.fdopen(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
            while shown := terminal.read(4096):
                screen += shown
        printed = process.stdout.read()

    assert b"Reading past use" in screen
    assert json.loads(printed)["total"]["pods"] == 2


def test_prometheus_alone_turns_right_size_on_in_audit_and_explain(kube, team):
    found = figures(kube, *team)
    explained = report(controller(WEB), controller(WEB, name="new"), flags=("-n", *team))

    web, new = explained["workloads"]
    assert "{}m {}Mi".format(*after(found, "Deployment")) == " ".join(
        web["podRequests"]["after"].values()
    )
    assert "peaked at 1000Mi" in json.dumps(web["changes"])
    assert not new["changed"]
    assert f"no past of Deployment/new in {team[0]}" in explained["warnings"][0]
    assert found["total"]["used"]["millicores"] == 200 + 500


@pytest.mark.parametrize("step", [120, 300])
def test_cpu_that_is_scraped_too_seldom_is_not_shown_as_idle(kube, tmp_path, step):
    namespace, now = kube.namespace({}, controller(WEB)), time.time()
    name = replica_in(kube, namespace)["metadata"]["name"]
    past = scraped(namespace, name, "app", now - 4 * DAY, now, lambda _: (100, 512), step)

    with Prometheus(tmp_path, past) as server:
        said = flat(audit(kube, namespace, "--prometheus", server.url).stdout)

    assert ("Used: 0.50 GiB, by" in said) == ("but not their CPU" in said) == (step == 300)
    assert ("Used: 0.10 cores and 0.50 GiB" in said) == (step == 120)
