import json
import math
from datetime import UTC, datetime

import pytest

from policies.core.model.parsing import UnreadableError
from policies.core.stored.pod import StoredPod
from tests.support.builders import WINDOWS, container, pod, sidecar
from tests.support.offline import admit
from webhook.controller.boost.progress import StillBoosted
from webhook.controller.boost.schedule import read_boost

CREATED = 1_800_000_000


def at(seconds):
    return datetime.fromtimestamp(CREATED + seconds, UTC).isoformat()


def stored(manifest=None, labels=None, **status):
    labels = {"startup-boost": "true", "startup-boost.guaranteed": "true", **(labels or {})}
    boosted = admit(manifest or pod(container("app", "250m/500m", "1Gi/2Gi")), labels).pod
    identity = {"namespace": "team", "name": "web", "uid": "1", "resourceVersion": "7"}
    boosted["metadata"] |= identity | {"creationTimestamp": at(0)}
    return boosted | {"status": {"startTime": at(0)} | status}


def ready(seconds, status="True"):
    return {"conditions": [{"type": "Ready", "status": status, "lastTransitionTime": at(seconds)}]}


@pytest.mark.parametrize(
    ("labels", "status", "ends", "reason"),
    [
        ({}, {}, 300, "timeout"),
        ({}, {"startTime": at(400)}, 700, "timeout"),
        ({}, {"startTime": None}, math.inf, "timeout"),
        ({}, {"startTime": None, "phase": "Failed"}, 300, "timeout"),
        ({}, ready(20), 20, "ready"),
        ({}, ready(20, "False"), 300, "timeout"),
        ({"startup-boost.after-ready": "30s"}, ready(20), 50, "ready"),
        ({"startup-boost.after-ready": "30s"}, ready(290), 300, "timeout"),
        ({"startup-boost.timeout": "1m"}, {}, 60, "timeout"),
        ({"startup-boost.timeout": "999h"}, {}, 999 * 3600, "timeout"),
    ],
)
def test_when_a_boost_ends(labels, status, ends, reason):
    boost = read_boost(StoredPod(stored(labels=labels, **status)))

    assert (boost.ends_at - CREATED, boost.reason) == (ends, reason)


@pytest.mark.parametrize(
    ("memory", "spec", "ends", "first"),
    [
        ("1Gi/2Gi", {}, 300, {"requests": {"cpu": "500m"}}),
        ("1Gi/1Gi", {}, 300, {"requests": {"cpu": "500m"}, "limits": {"cpu": "500m"}}),
        ("1Gi/2Gi", {"nodeName": "a"}, math.inf, None),
        ("1Gi/2Gi", {"schedulingGates": [{"name": "wait"}]}, math.inf, None),
    ],
)
def test_a_pod_that_waits_for_room_gives_back_only_what_may_be_in_its_way(
    memory, spec, ends, first
):
    manifest = pod(container("app", "500m/500m", memory), **spec)

    boost = read_boost(
        StoredPod(stored(manifest, {"startup-boost.requests": "true"}, startTime=None))
    )

    assert boost.ends_at - CREATED == ends
    if first:
        assert (boost.requests_only or boost.resize)["containers"][0]["resources"] == first


def reporting(limit, state="running", **conditions):
    resources = {"resources": {"limits": {"cpu": limit}}} if limit else {}
    return {
        "containerStatuses": [{"name": "app", "state": {state: {}}, **resources}],
        "conditions": [
            {"type": f"PodResize{kind}", "status": "True"}
            | ({"reason": reason, "message": "no"} if reason else {})
            for kind, reason in conditions.items()
        ],
    }


@pytest.mark.parametrize(
    ("status", "on_node"),
    [
        (reporting("500m"), None),
        (reporting("1"), StillBoosted(True)),
        (reporting("1", Pending="Infeasible"), StillBoosted(True, "Infeasible: no")),
        (reporting("1", Pending="Deferred"), StillBoosted(True, "Deferred: no")),
        (reporting("1", InProgress="Error"), StillBoosted(True, "Error: no")),
        (reporting("500m", InProgress=None), StillBoosted(True)),
        (reporting("500m", InProgress="Error"), StillBoosted(True, "Error: no")),
        # Somebody else's resize, of another value.
        (reporting("500m", Pending="Deferred"), None),
        (reporting(None, "waiting"), StillBoosted(False)),
        (reporting("1", "terminated"), None),
        (reporting("1") | {"phase": "Succeeded"}, None),
    ],
)
def test_a_revert_is_done_when_the_status_shows_it(status, on_node):
    manifest = stored(**status)
    manifest["spec"]["containers"][0]["resources"]["limits"]["cpu"] = "500m"

    boost = read_boost(StoredPod(manifest))

    assert (boost.resize, boost.on_node) == (None, on_node)


def test_the_way_back_leads_to_what_the_other_policies_made():
    manifest = pod(container("app", "250m"), init=[sidecar("proxy", "100m/200m")])

    boost = read_boost(
        StoredPod(stored(manifest, {"limit-ratio.cpu": "4", "startup-boost.requests": "true"}))
    )

    def sized(name, request, limit):
        return [
            {"name": name, "resources": {"requests": {"cpu": request}, "limits": {"cpu": limit}}}
        ]

    assert boost.resize == {
        "containers": sized("app", "250m", "1"),
        "initContainers": sized("proxy", "100m", "200m"),
    }


@pytest.mark.parametrize(
    ("side", "cpu", "reason"),
    [
        ("limits", "2", "left-alone"),
        ("limits", "750m", "left-alone"),
        ("requests", "800m", "left-alone"),
        # As after a crash between the resize and the removal of the label.
        ("limits", "500m", "timeout"),
    ],
)
def test_a_pod_that_has_been_resized_is_not_resized_again(side, cpu, reason):
    manifest = stored()
    manifest["spec"]["containers"][0]["resources"][side]["cpu"] = cpu

    boost = read_boost(StoredPod(manifest))

    assert (boost.resize, boost.reason) == (None, reason)


def test_a_pod_that_going_back_would_now_make_guaranteed_is_left_alone():
    manifest = stored(pod(container("app", "500m/500m", "1Gi/2Gi")))
    manifest["spec"]["containers"][0]["resources"]["requests"]["memory"] = "2Gi"

    boost = read_boost(StoredPod(manifest))

    assert (boost.resize, boost.reason) == (None, "left-alone")


def test_a_terminating_pod_needs_nothing():
    manifest = stored()
    manifest["metadata"]["deletionTimestamp"] = at(1)

    assert read_boost(StoredPod(manifest)) is None


def forged(memo=None, **change):
    true = {"container": "app", "field": "limits.cpu", "from": "500m", "to": "1"}
    changes = [true | {"policy": "startup-boost", "why": "forged"} | change]
    memo = {"after-ready": "0s", "timeout": "0s"} if memo is None else memo
    return json.dumps({"v": 1, "changes": changes, "memo": {"startup-boost": memo}})


def with_record(record):
    manifest = stored(pod(container("app", "250m/500m", "1Gi/2Gi"), init=[container("i", "1/1")]))
    manifest["metadata"]["annotations"] = {} if record is None else {"podfit.io/changes": record}
    return manifest


@pytest.mark.parametrize(
    "record",
    [
        forged(**{"from": "64"}),
        forged(**{"from": "0"}),
        forged(**{"from": None}),
        forged(to=None),
        forged(field="requests.cpu", to="250m", **{"from": "1"}),
        forged(field="limits.memory", to="2Gi", **{"from": "1Gi"}),
        forged(container="i"),
        forged(container="other"),
        forged(container=""),
        forged(policy="limit-ratio"),
        forged(memo={}),
        forged(memo={"after-ready": "0s", "timeout": "never"}),
        "{",
        None,
    ],
)
def test_a_forged_record_resizes_nothing(record):
    boost = read_boost(StoredPod(with_record(record)))

    assert (boost.resize, boost.reason, boost.ends_at) == (None, "left-alone", 0)


RESTARTS = [{"resourceName": "cpu", "restartPolicy": "RestartContainer"}]


@pytest.mark.parametrize(
    ("manifest", "record"),
    [
        (pod(container("app", "250m/1", resizePolicy=RESTARTS)), forged()),
        (pod(container("app", "250m/1"), nodeSelector=WINDOWS), forged()),
        (pod(container("app", "250m/1"), resources={"limits": {"cpu": "4"}}), forged()),
        (pod(container("app", "1/1", "1Gi/1Gi")), forged(field="requests.cpu")),
    ],
)
def test_a_forged_record_brings_no_restart_and_no_resize_that_must_fail(manifest, record):
    manifest = stored(manifest, {"startup-boost": "false"})
    manifest["metadata"]["labels"] = {"podfit.io/boosted": "true"}
    manifest["metadata"]["annotations"] = {"podfit.io/changes": record}

    boost = read_boost(StoredPod(manifest))

    assert (boost.resize, boost.reason) == (None, "left-alone")


def test_the_record_that_those_were_forged_from_is_good():
    assert read_boost(StoredPod(with_record(forged()))).resize


def test_an_unreadable_time_makes_the_pod_unreadable_and_not_its_record_unusable():
    with pytest.raises(UnreadableError):
        read_boost(StoredPod(stored(startTime="0000-01-01T00:00:00Z")))
