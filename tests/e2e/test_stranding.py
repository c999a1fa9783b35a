"""Promise 5, with the real scheduler, quota and Deployment controller as the judges."""

import secrets

import pytest

from tests.harness.processes import eventually
from tests.harness.rollouts import roll_out
from tests.harness.scheduling import is_bound
from tests.harness.tools import MINOR
from tests.support.builders import WINDOWS, container, pod, priority_class, quota, sizes
from tests.support.commands import controller

ENFORCE = {"mode": "enforce"}
BOOST = ENFORCE | {"startup-boost": "true", "startup-boost.guaranteed": "true"}
GPU = "example.com/gpu"
# What the controller offers on an idle node with 4 CPUs and 16Gi.
IDLE_OFFER = {"podfit.io/spare-cpu": "3000", "podfit.io/spare-memory": "12288"}

resizes = pytest.mark.skipif(MINOR < 33, reason="pods cannot be resized in place")


def create_when_warned(kube, manifest, namespace, words):
    """podfit hears of a new node a moment after the test has made it."""
    eventually(lambda: words in "".join(kube.create(manifest, namespace, dry_run=True).warnings))
    return kube.create(manifest, namespace).body


@pytest.fixture
def class_of(kube):
    def create(value, **fields):
        name = f"class-{secrets.token_hex(4)}"
        kube.create(priority_class(name, value, **fields))
        return name

    return create


@pytest.mark.parametrize(
    ("profile", "written", "resource", "expected"),
    [
        ("strict", ("1/1", "1Gi/32Gi"), "memory", "13107Mi/32Gi"),
        ("overcommit", ("100m/32", None), "cpu", "3200m/32"),
    ],
)
def test_a_raised_request_stops_where_a_node_still_holds_it(
    kube, node_pool, profile, written, resource, expected
):
    manifest = pod(container("app", *written), **node_pool("4", memory="16Gi"))
    namespace = kube.namespace(ENFORCE | {"profile": profile})

    stored = create_when_warned(kube, manifest, namespace, "80% of a node")

    assert sizes(stored, resource) == [expected]
    assert is_bound(kube, stored)


@pytest.mark.parametrize(
    ("app", "words"),
    [
        (container("app", "3200m"), "more spare capacity than an idle node would offer"),
        (container("app", "1", others={GPU: "1/1"}), "it uses a device"),
    ],
)
def test_a_batch_pod_that_no_offer_suits_stays_regular(kube, node_pool, class_of, app, words):
    place = node_pool("4", memory="16Gi", others=IDLE_OFFER | {GPU: "1"})
    low = class_of(-10, preemptionPolicy="Never")
    namespace = kube.namespace(ENFORCE | {"profile": "batch", "opportunistic.priority-class": low})
    small = pod(container("app", "1"), **place)
    eventually(lambda: sizes(kube.create(small, namespace, dry_run=True).body) == ["0"])

    stored = create_when_warned(kube, pod(app, **place), namespace, words)

    assert sizes(stored) == sizes(pod(app))
    assert is_bound(kube, stored)


@pytest.mark.parametrize(("labels", "completes"), [({}, True), ({"quota-share": "1"}, False)])
def test_raises_leave_room_in_a_quota_for_a_rollout(kube, labels, completes):
    labels = ENFORCE | {"profile": "burst"} | labels
    namespace = kube.namespace(labels, quota({"limits.cpu": "2250m"}))
    manifest = pod(container("app", "250m/500m"), schedulerName="none")
    deployment = kube.create(controller(manifest, replicas=3), namespace).body
    assert ["250m/750m"] in map(sizes, roll_out(kube, deployment))

    result = kube.kubectl("-n", namespace, "set", "image", "deployment/web", "app=app:2")

    assert result.returncode == 0
    assert bool(roll_out(kube, deployment)) == completes


def test_the_windows_minimum_leaves_room_in_a_quota_for_every_replica(kube, node_pool):
    manifest = pod(container("app", "100m/100m"), schedulerName="none", **node_pool("64", WINDOWS))
    namespace = kube.namespace(ENFORCE, quota({"limits.cpu": "1"}))

    pods = roll_out(kube, kube.create(controller(manifest, replicas=3), namespace).body)

    assert len(pods) == 3
    assert any(sizes(each) != ["100m/100m"] for each in pods)


def test_a_memory_request_in_thousandths_gets_no_limit_and_is_named(kube):
    namespace = kube.namespace(ENFORCE | {"limit-ratio.memory": "2"})

    created = kube.create(pod(container("app", memory="512m")), namespace, dry_run=True)

    assert sizes(created.body, "memory") == ["512m"]
    assert "512Mi" in created.warnings[0]


@resizes
@pytest.mark.parametrize(
    ("kubelet", "fields", "words"),
    [
        ("v1.32.9", {}, "kubelet"),
        ("v1.34.1", {"labels": {"kueue.x-k8s.io/queue-name": "team"}}, "Kueue"),
        pytest.param(
            "v1.34.1",
            {"resourceClaims": [{"name": "gpu", "resourceClaimName": "gpu"}]},
            "resource claims",
            marks=pytest.mark.skipif(MINOR < 34, reason="resource claims are off by default"),
        ),
    ],
)
def test_a_boost_that_could_not_be_undone_is_not_made(kube, node_pool, kubelet, fields, words):
    app = container("app", "250m/500m")
    if "resourceClaims" in fields:
        app["resources"]["claims"] = [{"name": "gpu"}]
    manifest = pod(app, **fields, **node_pool("4", kubelet=kubelet))

    stored = create_when_warned(kube, manifest, kube.namespace(BOOST), words)

    assert sizes(stored) == ["250m/500m"]


@resizes
def test_a_boost_does_not_preempt_a_neighbour(kube, node_pool, class_of):
    place, app = node_pool("4"), container("app", "1500m/1500m", "1Gi/1Gi")
    neighbour = kube.create(pod(app, **place), kube.namespace()).body
    assert is_bound(kube, neighbour)
    important = pod(app, priorityClassName=class_of(1000), **place)
    namespace = kube.namespace(BOOST)
    eventually(lambda: kube.try_create(important, namespace, dry_run=True).ok)

    stored = create_when_warned(kube, important, namespace, "preempt others")

    assert is_bound(kube, stored)
    assert "deletionTimestamp" not in kube.get(kube.path(neighbour))["metadata"]
