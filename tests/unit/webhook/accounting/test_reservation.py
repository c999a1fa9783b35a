import math

import pytest

from policies.core.model.autoscalers import read_autoscaler
from policies.core.model.parsing import UnreadableError
from policies.core.stored.pod import StoredPod
from policies.right_size.learned import NO_HISTORY
from tests.support.builders import container, pod
from tests.support.commands import autoscaler
from tests.support.lifetimes import labelled, on_node, owned_by, stamp, status_of
from tests.support.offline import admit
from tests.support.usage import history_of
from webhook.accounting.ledger import Ledger, Line
from webhook.accounting.reservation import read_reservation
from webhook.preview.autoscalers import shifts
from webhook.preview.tally import tally_of

WEB = pod(container("app", "2/2", "2Gi/4Gi"), container("proxy", "100m"))
OVERCOMMIT = {"overcommit.cpu": "25", "overcommit.memory": "25"}


def held(manifest, status):
    metadata = {"namespace": "team", "uid": "1", "creationTimestamp": stamp(50)}
    stored = on_node(manifest) | {"metadata": manifest["metadata"] | metadata, "status": status}
    return read_reservation(StoredPod(stored))


def entered(reservation, since=0, until=1000, *autoscalers):
    ledger = Ledger()
    reservation.enter(ledger, since, until, map(read_autoscaler, autoscalers))
    return ledger


def saved(ledger, resource="cpu"):
    written, sized = (ledger.lines[Line("regular", resource, m)] for m in ("written", "sized"))
    return written - sized


def condition(kind, status, since):
    return {"type": kind, "status": status, "lastTransitionTime": stamp(since)}


@pytest.mark.parametrize(
    ("status", "span"),
    [
        ({}, (50, math.inf)),
        ({"conditions": [condition("PodScheduled", "True", 90)]}, (90, math.inf)),
        (status_of(WEB, 100) | {"startTime": stamp(103)}, (100, math.inf)),
        (status_of(WEB, 100, 160), (100, 160)),
        (status_of(WEB, 100, 160) | {"phase": "Running"}, (100, math.inf)),
        (status_of(WEB, 100, 0), (100, 100)),
        ({"phase": "Failed", "startTime": stamp(100)}, (100, 100)),
        ({"phase": "Failed", "conditions": [condition("Ready", "False", 70)]}, (50, 70)),
    ],
)
def test_a_pod_holds_its_requests_from_binding_to_its_end(status, span):
    reservation = held(WEB, status)

    assert (reservation.start, reservation.end) == span


def test_an_evicted_pod_held_its_requests_until_it_was_evicted():
    """The kubelet loses the containers of such a pod, and keeps the times of its init container."""
    evicted_at = 100 + 10 * 86400
    (init,) = status_of(pod(container("setup")), 100, 105)["containerStatuses"]
    lost = {"terminated": {"exitCode": 137, "reason": "ContainerStatusUnknown", "finishedAt": None}}
    status = {
        "phase": "Failed",
        "startTime": stamp(100),
        "conditions": [condition("DisruptionTarget", "True", evicted_at)],
        "initContainerStatuses": [init],
        "containerStatuses": [{"name": name, "state": lost} for name in ("app", "proxy")],
    }

    assert held(WEB, status).end == evicted_at


@pytest.mark.parametrize(
    "manifest",
    [
        pod(container("app", "1e400")),
        pod(container("app", "1", "1/1e400")),
        pod(container("app", "1"), overhead={"memory": "1e400"}),
        pod(container("app"), resources={"requests": {"cpu": "1e400"}}),
    ],
)
def test_a_pod_that_is_too_large_to_count_is_refused_with_the_cause(manifest):
    with pytest.raises(UnreadableError, match="than can be counted"):
        held(manifest, {})


def test_a_pod_without_a_node_holds_nothing():
    assert read_reservation(StoredPod(WEB)) is None


@pytest.mark.parametrize(
    ("since", "until", "seconds"), [(0, 999, 60), (130, 140, 10), (200, 300, 0)]
)
def test_only_the_time_asked_about_counts(since, until, seconds):
    reservation = held(admit(WEB, OVERCOMMIT).pod, status_of(WEB, 100, 160))

    assert saved(entered(reservation, since, until)) == pytest.approx(1.5 * seconds)


def metric(resource, target_type="Utilization", container=None):
    amount = {"averageUtilization": 70} if target_type == "Utilization" else {"averageValue": "1"}
    source = {"name": resource, "target": {"type": target_type, **amount}}
    if container:
        return {"type": "ContainerResource", "containerResource": source | {"container": container}}
    return {"type": "Resource", "resource": source}


@pytest.mark.parametrize(
    ("aim", "claimed"),
    [
        (metric("cpu"), False),
        (metric("memory"), False),
        (metric("cpu", container="app"), False),
        (metric("cpu", container="proxy"), True),
        (metric("cpu", "AverageValue"), True),
    ],
)
def test_nothing_is_claimed_where_an_hpa_answers_with_more_replicas(aim, claimed):
    reservation = held(admit(WEB, OVERCOMMIT).pod, status_of(WEB, 100, 160))

    ledger = entered(reservation, 0, 1000, autoscaler(metrics=[aim]))

    assert (saved(ledger) > 0, saved(ledger, "memory") > 0) == (claimed, claimed)
    assert ledger.unclaimed == ({} if claimed else {"autoscaled": 60})


@pytest.mark.parametrize(
    ("size", "ready", "seconds"), [("2/4", 120, 900), ("1/2", 120, 30), ("1/2", None, 300)]
)
def test_a_boost_counts_against_while_it_lasts(size, ready, seconds):
    labels = {"startup-boost.requests": "true", "startup-boost.after-ready": "10s"}
    boosted = admit(pod(container("app", "1/2")), labels).pod
    boosted["spec"]["containers"] = [container("app", size)]

    ledger = entered(held(boosted, status_of(boosted, 100, ready=ready)))

    assert saved(ledger) == -seconds
    assert ledger.lines[Line("regular", "cpu", "raised", "startup-boost")] == seconds


def test_a_boost_counts_until_the_kubelet_has_given_it_back():
    boosted = admit(pod(container("app", "1/2")), {"startup-boost.requests": "true"}).pod
    status = status_of(boosted, 100, ready=120)
    status["containerStatuses"][0]["resources"] = boosted["spec"]["containers"][0]["resources"]
    boosted["spec"]["containers"] = [container("app", "1/2")]

    assert saved(entered(held(boosted, status))) == -900


@pytest.mark.parametrize(
    ("labels", "fewest_now", "claimed"),
    [
        ({}, 3, True),
        ({}, 5, True),
        # The peak of 600m no longer fits the replicas of 315m at 70%.
        ({}, 2, False),
        ({"keep-autoscaled": "false"}, 3, False),
    ],
)
def test_a_cut_counts_while_the_hpa_keeps_its_replicas(labels, fewest_now, claimed):
    manifest = labelled(pod(container("app", "2")), {"pod-template-hash": "5d9c"})
    manifest = owned_by(manifest, "ReplicaSet", "web-5d9c")
    then, now = (autoscaler(minReplicas=n, metrics=[metric("cpu")]) for n in (3, fewest_now))
    history = history_of(manifest, {"app": (200, 200)}, replicas=3)
    result = admit(manifest, {"right-size": "true"} | labels, history, then)
    preview = result.outcome.sized, result.outcome.record, [read_autoscaler(now)]

    ledger = entered(held(result.pod, status_of(manifest, 100, 160)), 0, 1000, now)

    assert saved(ledger) == pytest.approx(1.685 * 60 * claimed)
    assert tally_of(StoredPod(manifest), *preview, NO_HISTORY).would_save.cpu == 1685 * claimed
    assert any(shifts(result.outcome.written, *preview)) != claimed
