"""How long `podfit report` takes for a large cluster, and how its page does in a browser."""

import time
from functools import cache
from random import Random

from hack.bench.commands import measure
from hack.bench.manifests import cloud_node, namespace, service_pod
from hack.bench.report import one_column
from hack.bench.storage import named, store
from tests.harness.browser import chromium, opened
from tests.harness.chart import render
from tests.harness.control_plane import ControlPlane
from tests.harness.processes import eventually
from tests.support.lifetimes import on_node
from tests.support.usage import history_of

PER_NAMESPACE, REPLICAS, CONTAINERS, DAYS = 25, 2, 2, 14
# Each node has 8 cores or more, which this many pods cannot fill.
WORKLOADS_PER_NODE = 2
SEARCH = """words => {
    const started = performance.now(), search = document.getElementById("search");
    search.value = words;
    search.dispatchEvent(new Event("input"));
    document.body.offsetHeight;
    return performance.now() - started;
}"""


@cache
def _workload(number):
    """A pod and its history. Every namespace has the same ones, which are slow to make."""
    random = Random(number)
    manifest = service_pod(random, CONTAINERS, f"app-{number}")
    uses = {f"app-{n}": (random.randrange(20, 400), 200) for n in range(CONTAINERS)}
    return manifest, history_of(manifest, uses, times=DAYS)


def add_workloads(plane, numbers):
    """With their namespaces, their nodes and two weeks of history."""
    random, pods, histories = Random(numbers.start), [], []
    nodes = [cloud_node(random, number) for number in numbers[::WORKLOADS_PER_NODE]]
    for number in numbers:
        name, team = f"app-{number % PER_NAMESPACE}", f"team-{number // PER_NAMESPACE}"
        manifest, history = _workload(number % PER_NAMESPACE)
        histories.append(named(history, history["metadata"]["name"], team))
        node = nodes[(number - numbers.start) // WORKLOADS_PER_NODE]["metadata"]["name"]
        pods += [on_node(named(manifest, f"{name}-{n}", team), node) for n in range(REPLICAS)]
    store(plane, nodes)
    store(plane, (namespace(f"team-{n // PER_NAMESPACE}", {}) for n in numbers[::PER_NAMESPACE]))
    # Otherwise the pods' author would seem to have chosen their nodes.
    store(plane, pods, managed_fields=False)
    store(plane, histories)


def time_browser(path, workloads):
    with chromium() as browser:
        started = time.perf_counter()
        with opened(browser, path) as page:
            assert page.inner_text("#count") == f"Showing 20 of {workloads:,}."
            seconds = time.perf_counter() - started
            search_ms = page.evaluate(SEARCH, "team-1 app")
            assert page.inner_text("#count") != f"Showing 20 of {workloads:,}."
    return seconds, search_ms


def run(directory, effort):
    many, path, runs = int(5000 * effort), directory / "report.html", []
    few = many // 10
    chart = render({"controller": {"learn": {"enabled": True}}})
    with ControlPlane(directory, controllers=False) as plane:
        plane.kube.create(chart["CustomResourceDefinition", "usagehistories.podfit.io"])
        eventually(lambda: plane.kube.request("GET", "/apis/podfit.io/v1/usagehistories").ok)
        for numbers in (range(few), range(few, many)):
            add_workloads(plane, numbers)
            timed, said = measure("report", path, "-A", "--kubeconfig", plane.kube.kubeconfig)
            assert f"of {numbers.stop // WORKLOADS_PER_NODE:,} nodes" in said, said
            runs.append(timed)
    small, large = runs
    open_seconds, search_ms = time_browser(path, many)
    what = f"`report` of {many:,} workloads"
    figures = {
        f"{what}, seconds": large.seconds,
        f"{what}, times as long as of {few:,}": (large.seconds / small.seconds, 11),
        f"{what}, peak MB": (large.megabytes, 1000),
        "Its page, MB": path.stat().st_size / 1e6,
        "Opening the page in Chromium, seconds": (open_seconds, 3),
        "Searching it, ms": (search_ms, 100),
    }
    return one_column("Report", figures)
