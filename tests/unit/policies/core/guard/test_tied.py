import pytest

from policies.core.engine.review import Engine
from policies.core.model.parsing import read_pod
from tests.support.builders import container, pod, quota
from tests.support.lifetimes import on_node, owned_by
from tests.support.offline import admit, registry, surroundings
from tests.support.usage import history_of

RIGHT_SIZE = {"right-size": "true"}


def daemon(*containers, **fields):
    return owned_by(pod(*containers, **fields), "DaemonSet", "agent")


@pytest.mark.parametrize("tie", [on_node, lambda manifest: owned_by(manifest, "DaemonSet", "a")])
@pytest.mark.parametrize(
    ("app", "labels"),
    [
        (container("app"), {"defaults": "true"}),
        (container("app", "100m/4"), {"profile": "overcommit"}),
        (container("app", "1/1", "1Gi/4Gi"), {"profile": "strict"}),
        (container("app", "1/4"), {"startup-boost.requests": "true"}),
    ],
)
def test_no_policy_raises_the_request_of_a_tied_pod(tie, app, labels):
    free, tied = admit(pod(app), labels), admit(tie(pod(app)), labels)

    written = free.outcome.written.charged("requests")
    assert free.outcome.sized.charged("requests") != written
    assert tied.outcome.sized.charged("requests") == written
    assert "tied to one node" in tied.warnings


def test_a_tied_pod_is_cut_and_is_raised_only_once_it_runs():
    manifest = daemon(container("app", "2", "256Mi"))
    history = history_of(manifest, {"app": (200, 5000)})

    admitted = admit(manifest, RIGHT_SIZE, history)
    around = surroundings(RIGHT_SIZE, history)
    running = Engine(registry()).review_running(read_pod(manifest), around)

    assert (admitted.cpu, admitted.memory) == (["220m"], ["256Mi"])
    assert running.sized.containers[0].request("memory") > 5000 * 2**20 * 1000


def test_a_tied_pod_gets_back_what_an_earlier_policy_took_and_no_more():
    manifest = daemon(container("app", "1/2"))
    history = history_of(manifest, {"app": (1800, 50)})

    assert admit(manifest, RIGHT_SIZE | {"overcommit.cpu": "10"}, history).cpu == ["1/2"]


def test_a_tied_pod_gets_what_a_quota_demands_and_no_more():
    manifest = daemon(container("app"))
    history = history_of(manifest, {"app": (900, 900)})
    labels = RIGHT_SIZE | {"defaults": "true"}

    result = admit(manifest, labels, quota({"requests.cpu": "10"}), history)

    assert (result.cpu, result.memory) == (["100m"], [""])


def test_a_tied_pod_gets_the_windows_floor():
    app, windows = container("app", "10m/10m", "32Mi/32Mi"), {"os": {"name": "windows"}}

    assert admit(daemon(app, **windows)).cpu == admit(pod(app, **windows)).cpu != ["10m/10m"]
