import math

import pytest

from policies.core.model.capacity import Capacity
from policies.core.model.selectors import Selector
from policies.core.model.times import read_time
from policies.core.stored.pod import StoredPod
from tests.support.builders import WINDOWS, container, node, pod, sidecar
from tests.support.snapshots import load
from webhook.controller.spare.snapshot import read_node, read_placed_pod
from webhook.measuring.metrics_api import read_node_sample

EARLY, LATE = "2027-01-01T00:00:00Z", "2027-01-01T00:01:00Z"


def stored(manifest, **status):
    manifest["metadata"] |= {"name": "name", "uid": "1", "creationTimestamp": EARLY}
    return manifest | ({"status": status} if status else {})


def test_a_node():
    offers = {"podfit.io/spare-cpu": "2k", "podfit.io/spare-memory": "1024"}

    read = read_node(stored(node("a", "3920m", "2097152Ki", others=offers)), Selector())

    assert read[1:] == (True, load(3.92, 2048), load(2, 1024))


def test_absurd_amounts_still_fit_a_metric():
    offers = {"podfit.io/spare-cpu": "1e400", "podfit.io/spare-memory": "1e400"}

    read = read_node(stored(node("a", "1e400", "1e400", others=offers)), Selector())

    assert read.allocatable == read.offered == Capacity(2**63 - 1, 2**63 - 1)


def test_a_windows_node_is_never_selected():
    assert not read_node(stored(node("a", "4", labels=WINDOWS)), Selector()).selected


def test_a_pod_holds_what_the_scheduler_counts():
    def spare(millicores):
        return {"podfit.io/spare-cpu": f"{millicores}/{millicores}"}

    init = [sidecar("proxy", others=spare(100)), container("setup", others=spare(2000))]
    app = container("app", "0", "64Mi", others=spare(500))

    read = read_placed_pod(
        StoredPod(stored(pod(app, init=init, nodeName="a", overhead={"cpu": "250m"})))
    )

    assert (read.held, read.requests) == (load(2.1), load(0.25, 64))


def test_a_pod_too_large_to_read_counts_as_regular():
    manifest = pod(*(container(f"app-{index}") for index in range(501)), nodeName="a")

    assert not read_placed_pod(StoredPod(stored(manifest))).held


@pytest.mark.parametrize(
    ("phase", "restarts", "since"),
    [("Pending", 0, math.inf), ("Running", 0, read_time(LATE)), ("Running", 3, read_time(EARLY))],
)
def test_a_pod_runs_from_the_first_start_of_its_containers(phase, restarts, since):
    statuses = [
        {"name": "app", "restartCount": restarts, "state": {"running": {"startedAt": LATE}}}
    ]
    manifest = stored(pod(container("app"), nodeName="a"), phase=phase, containerStatuses=statuses)

    assert read_placed_pod(StoredPod(manifest)).running_since == since


def node_metrics(window="20s", **usage):
    return {"timestamp": LATE, "window": window, "usage": usage}


@pytest.mark.parametrize(("window", "seconds"), [("20.5s", 20.5), ("1m0s", 60), ("500ms", 0.5)])
def test_a_sample(window, seconds):
    sample = read_node_sample(node_metrics(window, cpu="999999001n", memory="524288Ki"))

    assert sample == (read_time(LATE), seconds, load(1, 512))


@pytest.mark.parametrize(
    ("item", "error"),
    [
        (node_metrics(memory="1Gi"), KeyError),
        (node_metrics(cpu="0", memory="0"), ValueError),
        (node_metrics(cpu="-1", memory="1Gi"), ValueError),
        (node_metrics("soon", cpu="1", memory="1Gi"), ValueError),
    ],
)
def test_a_sample_that_makes_no_sense_is_not_read_as_an_idle_node(item, error):
    with pytest.raises(error):
        read_node_sample(item)
