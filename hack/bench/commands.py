"""How long `podfit explain` and `podfit audit` take, from the start of the process to its end."""

import json
import statistics
import subprocess
import sys
from random import Random
from typing import NamedTuple

import yaml

from hack.bench.manifests import namespace, service_pod
from hack.bench.report import one_column
from hack.bench.storage import named, store
from tests.harness.control_plane import ControlPlane
from tests.harness.podfit import PODFIT
from tests.harness.tools import ROOT
from tests.support.builders import container, limit_range, node, pod
from tests.support.commands import autoscaler, controller

EXAMPLE = ROOT / "manifests" / "examples" / "ci-pod.yaml"
EXPLAIN_RUNS = 5
PODS_PER_NAMESPACE, REPLICAS = 100, 5
# A child's peak memory starts at its parent's, so a small process has to be the parent.
STOPWATCH = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, used.ru_maxrss * 1024 / 1e6)
"""


class Run(NamedTuple):
    seconds: float
    megabytes: float


def measure(*arguments):
    command = [sys.executable, "-c", STOPWATCH, *PODFIT, *map(str, arguments)]
    output, _, figures = subprocess.check_output(command, text=True).rstrip().rpartition("\n")
    return Run(*map(float, figures.split())), output


def time_explain():
    runs, outputs = zip(*(measure("explain", EXAMPLE) for _ in range(EXPLAIN_RUNS)), strict=True)
    assert all("cpu 2 -> 1" in output for output in outputs)
    return Run(*map(statistics.median, zip(*runs, strict=True)))


def _autoscaled_deployments(count):
    for index in range(count):
        yield controller(pod(container("app", f"{100 + index}m", "1Gi")), name=f"web-{index}")
        yield autoscaler(f"web-{index}")


def _nodes_and_workloads(count):
    """No two nodes are alike, which is the most work."""
    yield from (node(f"node-{index}", "16", f"{2**24 + index}Ki") for index in range(count))
    for index, kind in enumerate(["Deployment"] * 20 + ["DaemonSet"] * 5):
        yield controller(pod(container("app", f"{100 + index}m")), kind, f"web-{index}")


def explain_growth(directory, objects, count):
    """How many times as long `explain` takes for ten times the objects."""
    seconds = []
    for size in (count, 10 * count):
        (path := directory / "input.yaml").write_text(yaml.safe_dump_all(objects(size)))
        timed, output = measure("explain", path, "--profile=burst", "-ojson")
        assert all(each["changed"] for each in json.loads(output)["workloads"])
        seconds.append(timed.seconds)
    return seconds[1] / seconds[0]


def _pods(name):
    for index in range(PODS_PER_NAMESPACE // REPLICAS):
        manifest = service_pod(Random(f"{name}-{index}"), deployment=f"app-{index}")
        yield from (named(manifest, f"app-{index}-{n}", name) for n in range(REPLICAS))


def time_audit(directory, pods):
    """Every pod changes under the trial profile, which is the most work."""
    with ControlPlane(directory, controllers=False) as plane:
        names = [f"team-{index}" for index in range(pods // PODS_PER_NAMESPACE)]
        store(plane, (namespace(name, {}) for name in names))
        store(plane, (named(limit_range(min={"cpu": "1m"}), "limits", name) for name in names))
        store(plane, (each for name in names for each in _pods(name)))
        flags = "--kubeconfig", plane.kube.kubeconfig, "-A", "--profile=burst", "-ojson"
        audit, output = measure("audit", *flags)
    assert json.loads(output)["total"]["changingPods"] == pods
    return audit


def run(directory, effort):
    pods = int(10_000 * effort)
    explain, audit = time_explain(), time_audit(directory, pods)
    figures = {
        # Within a second, a command does not feel like a wait. Most of it goes on imports.
        f"`explain` of one file, seconds, median of {EXPLAIN_RUNS}": (explain.seconds, 1),
        f"`audit` of {pods:,} pods, seconds": (audit.seconds, 15),
        f"`audit` of {pods:,} pods, peak MB": (audit.megabytes, 200),
    }
    for what, objects, count in (
        ("Deployments with HPAs", _autoscaled_deployments, int(400 * effort)),
        ("Nodes", _nodes_and_workloads, int(200 * effort)),
    ):
        name = f"`explain` of {10 * count:,} {what}, times as long as of {count:,}"
        figures[name] = explain_growth(directory, objects, count), 10
    return one_column("Commands", figures)
