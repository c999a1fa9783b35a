"""right-size in a large cluster, and in one a tenth of the size: the webhook and the controller."""

import itertools
import json
import re
import time
from collections import Counter
from datetime import UTC, datetime
from random import Random

from hack.bench.audit_log import audit_flags
from hack.bench.contenders import LEARNED, NULL, Arena
from hack.bench.manifests import namespace, service_pod
from hack.bench.report import MOST_TIMES_NULL, Table, cpu_seconds
from hack.bench.storage import named, store
from policies.right_size.estimator import DAYS_KEPT, RUNS_KEPT
from tests.controller.metrics_api import MetricsApi
from tests.harness.chart import render
from tests.harness.control_plane import ControlPlane
from tests.harness.podfit import PODFIT, Podfit
from tests.harness.processes import Process, eventually, free_port, memory_mib
from tests.support.usage import history_of, status_with

_WORKLOADS_PER_NAMESPACE, _REPLICAS = 20, 5
# A history takes milliseconds to make, so the namespaces share this many sets of workloads.
_DISTINCT_NAMESPACES = 25
_CONTAINERS = ("app-0", "app-1", "app-2")
_PASSES = 2
_TARGETS = {
    f"Time added by a review that uses history, x {NULL}": MOST_TIMES_NULL,
    "MiB that the histories add to the webhook": 40,
    "Seconds of CPU for a learning pass": 5,
    "Peak MiB of the controller": 300,
    "Writes in the busiest second": 9,
}


async def run(directory, effort):
    """The cluster is measured, then grown, then measured again by new processes."""
    writes = {"verbs": ["create", "update", "patch"], "resources": [{"group": "podfit.io"}]}
    flags, audit_log = audit_flags(directory, **writes)
    rows, names = {name: {} for name in _TARGETS}, []
    with (
        ControlPlane(directory, controllers=False, apiserver_flags=flags) as plane,
        NamespaceMetrics(plane.kube, directory) as metrics,
    ):
        chart = render({"controller": {"learn": {"enabled": True}}})
        plane.kube.create(chart["CustomResourceDefinition", "usagehistories.podfit.io"])
        eventually(lambda: plane.kube.request("GET", "/apis/podfit.io/v1/usagehistories").ok)
        with Podfit(directory, f"--kubeconfig={plane.kube.kubeconfig}") as podfit:
            without_histories = memory_mib(podfit.process)["peak"]
        sets = [_workloads(Random(seed)) for seed in range(int(_DISTINCT_NAMESPACES * effort))]
        for size in (int(50 * effort), int(500 * effort)):
            added = [f"team-{index}" for index in range(len(names), size)]
            _fill(plane, metrics, dict(zip(added, itertools.cycle(sets))))
            names += added
            ratio, peak = await _webhook(plane, names[0], sets[0], 10 * effort)
            figures = ratio, peak - without_histories, *_controller(plane, metrics, audit_log)
            column = f"{size * _WORKLOADS_PER_NAMESPACE:,} histories"
            for row, figure in zip(rows.values(), figures, strict=True):
                row[column] = figure
    return Table("right-size", rows, _TARGETS)


def _workloads(random):
    """Pods, each with a full history. One in ten is of a run that ends, and not of a service."""
    workloads = []
    for index in range(_WORKLOADS_PER_NAMESPACE):
        is_run, name = index % 10 == 9, f"app-{random.getrandbits(32):x}"
        fields = {"restartPolicy": "Never", "annotations": {"workload": name}} if is_run else {}
        manifest = service_pod(random, deployment=name, **fields)
        uses = {each: (random.randrange(5, 50), random.randrange(20, 100)) for each in _CONTAINERS}
        history = history_of(manifest, uses, times=RUNS_KEPT if is_run else DAYS_KEPT)
        workloads.append((manifest, history))
    return workloads


def _fill(plane, metrics, workloads_by_namespace):
    running = {"running": {"startedAt": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")}}
    pods, histories = [], []
    for name, workloads in workloads_by_namespace.items():
        for manifest, history in workloads:
            histories.append(named(history, history["metadata"]["name"], name))
            started = manifest | {"status": status_with(manifest, *[running] * len(_CONTAINERS))}
            started["spec"] = manifest["spec"] | {"nodeName": "node"}
            replicas = [f"{manifest['metadata']['generateName']}{n}" for n in range(_REPLICAS)]
            pods += (named(started, each, name) for each in replicas)
            metrics.pods.setdefault(name, []).extend(replicas)
    labels = {"mode": "enforce", "right-size": "true"}
    store(plane, (namespace(name, labels) for name in workloads_by_namespace))
    store(plane, histories)
    store(plane, pods, managed_fields=False)  # They would double the time that this takes.


async def _webhook(plane, name, workloads, seconds):
    pods = itertools.cycle(manifest for manifest, _ in workloads)
    with (
        Podfit(plane.directory, f"--kubeconfig={plane.kube.kubeconfig}", ready=False) as podfit,
        Arena(plane) as arena,
    ):
        eventually(lambda: podfit.admin("/readyz").is_success, seconds=600, pause=0.5)
        podfit.register(plane.kube)
        arena.add(LEARNED, name, probe=next(pods))
        added = await arena.added_ms(lambda: next(pods), seconds)
        return added[LEARNED] / added[NULL], memory_mib(podfit.process)["peak"]


def _controller(plane, metrics, audit_log):
    """A pass counts from its first poll to the next one's, so it includes the writes between.

    Every service's history is due for a write in the first pass, which is the most work.
    """
    command = [*PODFIT, "controller", "--learn", f"--kubeconfig={plane.kube.kubeconfig}"]
    command += ["--host=127.0.0.1", f"--admin-port={free_port()}"]
    command += [f"--lease=default/of-{len(metrics.pods)}-namespaces"]
    metrics.polls.clear()
    seen, spent = len(audit_log.read_text()), []
    controller = Process(command, plane.directory / "controller.log")

    def passes_begun():
        controller.check_running()
        return max(metrics.polls.copy().values(), default=0)

    try:
        while len(spent) <= _PASSES:
            eventually(lambda: passes_begun() > len(spent), seconds=900, pause=0.02)
            spent.append(cpu_seconds(controller))
        peak = memory_mib(controller)["peak"]
    finally:
        controller.kill()
    assert all(metrics.polls[name] >= _PASSES for name in metrics.pods), controller.output()
    calls = map(json.loads, audit_log.read_text()[seen:].splitlines())
    by_second = Counter(call["requestReceivedTimestamp"].partition(".")[0] for call in calls)
    slowest = max(later - earlier for earlier, later in itertools.pairwise(spent))
    return slowest, peak, max(by_second.values())


class NamespaceMetrics(MetricsApi):
    """Answers for a whole namespace at once, with amounts that differ as real ones do."""

    def __init__(self, kube, directory):
        super().__init__(kube, directory)
        self.pods, self.polls, self._random = {}, Counter(), Random(8)

    def _answer(self, path):
        if not (asked := re.search("/namespaces/([^/]+)/pods$", path)):
            return super()._answer(path)
        self.polls[asked[1]] += 1
        now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        return 200, {"items": [self._sample(name, now) for name in self.pods[asked[1]]]}

    def _sample(self, name, now):
        amount = self._random.randrange
        containers = [
            {"name": each, "usage": {"cpu": f"{amount(10**8)}n", "memory": f"{amount(1, 10**5)}Ki"}}
            for each in _CONTAINERS
        ]
        sample = {"timestamp": now, "window": "15.02s", "containers": containers}
        return {"metadata": {"name": name}} | sample
