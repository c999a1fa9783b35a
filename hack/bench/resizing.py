"""The controller with learning and resizing on, just after 10,000 running pods got the label."""

import itertools
import json
import time
from collections import Counter
from random import Random

from hack.bench.audit_log import audit_flags
from hack.bench.learning import NamespaceMetrics
from hack.bench.manifests import namespace, service_pod
from hack.bench.report import cpu_seconds, one_column
from hack.bench.storage import named, store
from policies.right_size.estimator import DAYS_KEPT
from tests.harness.chart import render
from tests.harness.control_plane import ControlPlane
from tests.harness.podfit import PODFIT
from tests.harness.processes import Process, eventually, free_port, memory_mib
from tests.support.builders import node
from tests.support.lifetimes import on_node, status_of
from tests.support.running import report_sizes
from tests.support.usage import history_of

_NAMESPACES, _WORKLOADS, _REPLICAS = 100, 20, 5
_MEASURED_SECONDS = 60


def run(directory, effort):
    resizes = {"verbs": ["patch"], "resources": [{"group": "", "resources": ["pods/resize"]}]}
    flags, audit_log = audit_flags(directory, **resizes)
    with (
        ControlPlane(directory, controllers=False, apiserver_flags=flags) as plane,
        NamespaceMetrics(plane.kube, directory) as metrics,
    ):
        _fill(plane, metrics, [f"team-{n}" for n in range(max(int(_NAMESPACES * effort), 1))])
        command = [*PODFIT, "controller", "--learn", "--resize", "--host=127.0.0.1"]
        command += [f"--kubeconfig={plane.kube.kubeconfig}", f"--admin-port={free_port()}"]
        controller = Process(command, directory / "controller.log")
        try:
            eventually(lambda: controller.check_running() or audit_log.read_text(), 900, pause=0.5)
            starting, polls = cpu_seconds(controller), metrics.polls.total()
            time.sleep(seconds := _MEASURED_SECONDS * effort)
            spent, polls = cpu_seconds(controller) - starting, metrics.polls.total() - polls
            peak = memory_mib(controller)["peak"]
        finally:
            controller.kill()
    calls = [json.loads(line) for line in audit_log.read_text().splitlines()]
    assert "ResizeFailed" not in controller.output(), controller.output()
    by_second = Counter(call["requestReceivedTimestamp"].partition(".")[0] for call in calls)
    figures = {
        "Peak MiB of the controller": (peak, 200),
        "Seconds of CPU until the first resize": starting,
        "Cores that it uses from then on": spent / seconds,
        "Resizes a second": len(calls) / seconds,
        "Resizes in the busiest second": (max(by_second.values()), 10),
        "Reads of the metrics API a second": polls / seconds,
    }
    return one_column("Resizing 10,000 running pods", figures)


def _fill(plane, metrics, names):
    chart, random = render({"controller": {"learn": {"enabled": True}}}), Random(0)
    plane.kube.create(chart["CustomResourceDefinition", "usagehistories.podfit.io"])
    eventually(lambda: plane.kube.request("GET", "/apis/podfit.io/v1/usagehistories").ok)
    plane.kube.add_node(node("worker", "100000", "1000Ti"))
    workloads = [_workload(random, f"app-{index}") for index in range(_WORKLOADS)]
    pods, histories = [], []
    for name, (started, history) in itertools.product(names, workloads):
        histories.append(named(history, history["metadata"]["name"], name))
        replicas = [f"{started['metadata']['generateName']}{n}" for n in range(_REPLICAS)]
        pods += (named(started, each, name) for each in replicas)
        metrics.pods.setdefault(name, []).extend(replicas)
    store(plane, (namespace(name, {"mode": "enforce", "right-size": "true"}) for name in names))
    store(plane, histories)
    store(plane, pods, managed_fields=False)


def _workload(random, name):
    manifest, since = on_node(service_pod(random, deployment=name)), time.time() - 3600
    started = manifest | {"status": status_of(manifest, since, ready=since)}
    report_sizes(started)
    uses = {each["name"]: (100, 100) for each in manifest["spec"]["containers"]}
    return started, history_of(manifest, uses, times=DAYS_KEPT)
