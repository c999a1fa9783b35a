import json

import pytest

from policies import parse_quantity
from policies.core.model.autoscalers import read_autoscaler
from policies.core.model.capacity import Capacity
from policies.core.stored.pod import StoredPod
from policies.right_size.stored import Harm
from tests.support.builders import container, limit_range, quota, record_of, sizes
from tests.support.lifetimes import labelled, owned_by, stamp
from tests.support.offline import admit
from tests.support.running import RIGHT_SIZE, FakeCluster, service, using
from tests.support.usage import ended, history_of, oom_killed
from webhook.accounting.ledger import Ledger, Line
from webhook.accounting.replicas import unheeded_autoscalers
from webhook.accounting.reservation import read_reservation
from webhook.measuring.harm import HarmWatch
from webhook.measuring.pods import read_observed_pod

WEB, USE = service(), {"app": (100, 200)}
HISTORY = history_of(WEB, USE, replicas=3)
WRITTEN, SIZED = ("1", "1Gi"), ("115m", "312Mi")
TARGET = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
HPA = {
    "apiVersion": "autoscaling/v2",
    "kind": "HorizontalPodAutoscaler",
    "metadata": {"name": "web"},
    "spec": {"scaleTargetRef": TARGET, "minReplicas": 1, "maxReplicas": 9},
}
VPA = HPA | {"kind": "VerticalPodAutoscaler", "spec": {"targetRef": TARGET}}


def lowered(*objects):
    """A cluster with one pod, which right-size lowered at admission."""
    cluster = FakeCluster(HISTORY, *objects)
    (name,) = cluster.start(cluster.admitted(WEB))
    return cluster, name


def test_a_fifth_is_cut_every_ten_minutes_to_what_a_new_pod_gets():
    cluster = FakeCluster(HISTORY)
    names, counts = cluster.start(WEB, 10), []
    for _ in range(5):
        cluster.run(615)
        counts.append(sum(cluster.requests(name) == SIZED for name in names))

    assert counts == [2, 4, 6, 8, 10]
    assert (
        record_of(cluster.pods[names[0]])["changes"] == record_of(cluster.admitted(WEB))["changes"]
    )


@pytest.mark.parametrize("trouble", ["unready", "restarted", "outgrown"])
def test_the_next_fifth_waits_while_the_last_is_unwell(trouble):
    cluster = FakeCluster(HISTORY)
    first, second = cluster.start(WEB, 2)
    cluster.run()
    status = cluster.edit(first)["status"]
    if trouble == "unready":
        status["conditions"].pop()
    elif trouble == "restarted":
        status["containerStatuses"][0]["state"]["running"]["startedAt"] = stamp(cluster.clock)
    else:
        cluster.uses[first] = using("50m", "400Mi")
    cluster.run(1800)

    assert cluster.requests(second) == WRITTEN


@pytest.mark.parametrize(
    ("start", "expected"),
    [
        ({"age": 0}, WRITTEN),
        ({"use": None}, WRITTEN),
        ({"use": ("500m", "400Mi")}, ("1", "552Mi")),
        ({"use": ("50m", "800Mi")}, ("115m", "1Gi")),
    ],
)
def test_a_cut_needs_a_settled_pod_whose_present_use_fits(start, expected):
    cluster = FakeCluster(HISTORY)
    (name,) = cluster.start(WEB, **start)
    cluster.run(570)

    assert cluster.requests(name) == expected


def test_the_start_up_floor_goes_once_the_pod_runs():
    probed = service("web", container("app", "1/4", "1Gi/4Gi", livenessProbe={"exec": {}}))
    cluster = FakeCluster(HISTORY)
    (name,) = cluster.start(cluster.admitted(probed))
    assert cluster.requests(name) == ("1", "312Mi")
    cluster.run()

    assert cluster.requests(name) == SIZED


def test_memory_is_raised_at_once_and_cpu_after_fifteen_minutes_and_both_hold_an_hour():
    cluster, name = lowered()
    cluster.uses[name] = using("2", "3900Mi")
    cluster.run(15)
    assert cluster.requests(name) == ("115m", "4Gi")
    cluster.run(885)
    assert cluster.requests(name)[0] == "115m"
    cluster.run(15)
    cluster.uses[name] = using("50m", "100Mi")
    cluster.run(3585)
    assert cluster.requests(name) == ("2110m", "4Gi")
    cluster.run()
    assert cluster.requests(name) == SIZED


@pytest.mark.parametrize(
    ("labels", "objects", "resident", "expected"),
    [
        ({}, [HISTORY], None, "2248Mi"),
        ({}, [HISTORY], "100Mi", "1Gi"),
        ({}, [HISTORY], "1500Mi", "1718Mi"),
        ({}, [], None, "1Gi"),
        ({"right-size.raise": "false"}, [HISTORY], None, "1Gi"),
        ({"right-size.memory-max": "1500Mi"}, [HISTORY], None, "1500Mi"),
        ({"right-size.running": "false"}, [HISTORY], None, "312Mi"),
        (
            {},
            [HISTORY, quota({"requests.memory": "1Gi"}, {"requests.memory": "824Mi"})],
            None,
            "512Mi",
        ),
    ],
)
def test_how_far_a_raise_goes(labels, objects, resident, expected):
    cluster, name = lowered()
    cluster.configure(RIGHT_SIZE | labels, *objects)
    cluster.uses[name] = using("50m", "2000Mi", resident)
    cluster.run(15)

    assert cluster.requests(name)[1] == expected


def test_two_pods_do_not_get_the_same_room_on_a_node():
    cluster = FakeCluster(HISTORY)
    names = cluster.start(cluster.admitted(WEB), 2, use=("50m", "400Mi"))
    cluster.node = Capacity(cluster.node.cpu, parse_quantity("902Mi"))
    cluster.run(15)

    assert [cluster.requests(name)[1] for name in names] == ["552Mi", "350Mi"]


def test_a_deferred_raise_is_taken_back_after_five_minutes_and_not_tried_again_at_once():
    cluster, name = lowered()
    cluster.uses[name], cluster.kubelet_says = using("50m", "400Mi"), "Deferred"
    cluster.run(285)
    assert cluster.requests(name)[1] == "552Mi"
    cluster.run(1500)

    assert cluster.requests(name) == SIZED
    assert cluster.told("ResizeFailed") == ["Pod pod-0: A raise was taken back: Deferred: no room"]


def test_under_an_hpa_a_raise_ends_at_the_written_request_and_is_never_left_deferred():
    cluster, name = lowered(HPA)
    cluster.uses[name] = using("3", "100Mi")
    bound, cluster.kubelet_says = cluster.requests(name), "Deferred"
    cluster.run(930)
    assert [sizes(after) for *_, after in cluster.resizes] == [["1/4"], [f"{bound[0]}/4"]]
    cluster.kubelet_says = None
    cluster.run(2000)

    assert cluster.requests(name)[0] == "1"


@pytest.mark.parametrize(
    ("before", "now", "history", "expected"),
    [
        (RIGHT_SIZE, RIGHT_SIZE, [HISTORY], "413m"),
        (RIGHT_SIZE, RIGHT_SIZE, [], "1"),
        ({"overcommit.cpu": "25"}, {"overcommit.cpu": "25"}, [], "1"),
        ({"overcommit.cpu": "25"}, {"overcommit.cpu": "25", **RIGHT_SIZE}, [], "1"),
        ({"overcommit.cpu": "25"}, {"overcommit.cpu": "25", "keep-autoscaled": "false"}, [], None),
    ],
)
def test_a_pod_sized_before_its_hpa_is_brought_within_its_bounds(before, now, history, expected):
    manifest = service("web", container("app", "1/1", "1Gi/4Gi"))
    cluster = FakeCluster(HPA, *history, labels=now)
    (name,) = cluster.start(admit(manifest, before, HISTORY).pod)
    held = cluster.requests(name)[0]
    cluster.run()

    assert held in ("115m", "250m")
    assert cluster.requests(name)[0] == (expected or held)
    if expected:
        assert not unheeded_autoscalers(StoredPod(cluster.pods[name]), [read_autoscaler(HPA)])


@pytest.mark.parametrize("stray", [{}, {"no-such-setting": "1"}])
def test_harm_restores_every_replica_in_one_pass(stray):
    cluster = FakeCluster(HISTORY)
    names = cluster.start(cluster.admitted(WEB), 10, use=None)
    harm = Harm(cause="oom-kill", at=int(cluster.clock), pod="p", container="app", service=True)
    cluster.configure(RIGHT_SIZE | stray, history_of(WEB, USE, harm=[harm]))
    cluster.run(15)

    assert {cluster.requests(name) for name in names} == {WRITTEN}


@pytest.mark.parametrize(
    ("labels", "objects", "expected"),
    [
        ({"mode": "off"}, [HISTORY], WRITTEN),
        ({"mode": "off", "no-such-setting": "1"}, [HISTORY], WRITTEN),
        ({"mode": "audit", **RIGHT_SIZE}, [HISTORY], WRITTEN),
        ({"right-size": "false"}, [HISTORY], WRITTEN),
        ({"right-size.cpu": "false", **RIGHT_SIZE}, [HISTORY], ("1", "312Mi")),
        ({"right-size": "ture"}, [HISTORY], SIZED),
        ({"mode": "enforced", **RIGHT_SIZE}, [HISTORY], SIZED),
        ({"rightsize.running": "false", **RIGHT_SIZE}, [history_of(WEB, {"app": (9, 9)})], SIZED),
        (RIGHT_SIZE, [], SIZED),
        (RIGHT_SIZE, [history_of(WEB, USE, ago=20 * 86400)], SIZED),
    ],
)
def test_off_means_back_but_what_cannot_be_read_moves_nothing(labels, objects, expected):
    cluster, name = lowered()
    cluster.configure(labels, *objects)
    cluster.run()

    assert cluster.requests(name) == expected


def test_another_policy_does_not_cut_a_running_pod():
    manifest = service("web", container("app", "1/1", "1Gi/4Gi"))
    cluster = FakeCluster(
        history_of(WEB, USE, times=1), labels=RIGHT_SIZE | {"overcommit.cpu": "25"}
    )
    cluster.start(manifest)
    cluster.run()

    assert sizes(cluster.admitted(manifest)) == ["250m/1"]
    assert not cluster.resizes


def with_metadata(**metadata):
    return WEB | {"metadata": WEB["metadata"] | metadata}


RESTARTS = [{"resourceName": r, "restartPolicy": "RestartContainer"} for r in ("cpu", "memory")]


@pytest.mark.parametrize(
    ("manifest", "objects", "why"),
    [
        (service("web", container("app", "1/1", "1Gi/1Gi")), [], "no longer be Guaranteed"),
        (service("web", container("app")), [], "could never be removed"),
        (service("web", container("app", "1", "1Gi", resizePolicy=RESTARTS)), [], "would restart"),
        (service(os={"name": "windows"}), [], "a Windows pod cannot be resized"),
        (service(priority=2_000_000_000), [], "would evict other pods"),
        (labelled(WEB, {"kueue.x-k8s.io/managed": "true"}), [], "Kueue manages"),
        (with_metadata(managedFields=[{"manager": "x", "subresource": "resize"}]), [], "somebody"),
        (with_metadata(annotations={"podfit.io/changes": "{"}), [], "record cannot be used"),
        (
            service("web", container("app", "1", "1Gi")),
            [limit_range(default={"cpu": "2"})],
            "LimitRange",
        ),
        (WEB, [VPA], None),
        (owned_by(WEB, "StrimziPodSet", "web", "core.strimzi.io/v1"), [], None),
        (service(annotations={"skip-containers": "app"}), [], None),
        (service(restartPolicy="Never"), [], None),
        (labelled(WEB, {"podfit.io/boosted": "true"}), [], None),
    ],
)
def test_pods_that_are_left(manifest, objects, why):
    labels = RIGHT_SIZE | {"keep-guaranteed": "false"}
    cluster = FakeCluster(history_of(manifest, USE), *objects, labels=labels)
    cluster.start(manifest)
    cluster.start(manifest, use=("50m", "2Gi"))
    cluster.run()

    assert not cluster.resizes
    assert why is None or why in cluster.told("ResizeAwaitsRestart")[0]


def test_a_pod_whose_boost_has_ended_is_resized_and_keeps_its_limit():
    cluster = FakeCluster(HISTORY)
    boosted = admit(WEB, {"startup-boost": "true", "startup-boost.requests": "true"}).pod
    del boosted["metadata"]["labels"]["podfit.io/boosted"]
    (name,) = cluster.start(boosted | {"spec": WEB["spec"]})
    cluster.run()

    assert sizes(cluster.pods[name]) == ["115m/4"]
    assert StoredPod(cluster.pods[name]).written.containers[0].request("cpu") == 1000


def test_a_fifth_of_the_cluster_is_cut_in_an_hour_with_namespaces_in_turn_and_raises_first():
    manifests = [service(f"web{index}") for index in range(30)]
    cluster = FakeCluster(*(history_of(each, USE) for each in manifests))
    for index, manifest in enumerate(manifests):
        cluster.start(manifest, 5, namespace="small" if index > 27 else "large")
    (last,) = cluster.start(manifests[0], namespace="large", use=("50m", "2Gi"))
    for _ in range(6):
        cluster.run(600, step=300)
        cluster.restart()

    moved = [after["metadata"] for *_, after in cluster.resizes]
    assert moved[0]["name"] == last
    assert [each["namespace"] for each in moved[1:5]].count("small") == 2
    assert len(moved) == 1 + 151 // 5


def test_a_dry_run_writes_nothing():
    cluster = FakeCluster(HISTORY, dry_run=True)
    (name,) = cluster.start(WEB)
    cluster.run()

    assert cluster.pods[name]["metadata"]["resourceVersion"] == "1"
    assert not cluster.events.method_calls


def test_savings_count_each_size_for_as_long_as_it_was_held():
    cluster = FakeCluster(HISTORY)
    cluster.clock = start = int(cluster.clock)
    (name,) = cluster.start(WEB)
    for _ in range(6):
        cluster.configure(RIGHT_SIZE, HISTORY)
        cluster.run(7200, step=1800)
        cluster.configure({"mode": "off"})
        cluster.run(86400, step=43200)
    stored, ledger = StoredPod(cluster.pods[name]), Ledger()
    read_reservation(stored).enter(ledger, 0, cluster.clock, [])

    assert len(cluster.resizes) == 12
    assert len(json.dumps(record_of(cluster.pods[name]))) < 500
    written, sized = (ledger.lines[Line("regular", "cpu", each)] for each in ("written", "sized"))
    assert written == cluster.clock - start + 3600
    assert written - sized == pytest.approx(6 * 7200 * 0.885, rel=0.02)


@pytest.mark.parametrize(("killed_after", "causes"), [(-2000, []), (20, ["oom-kill"])])
def test_only_a_kill_after_the_cut_is_harm(killed_after, causes):
    cluster = FakeCluster(HISTORY)
    (name,), at = cluster.start(WEB), cluster.clock + killed_after
    cluster.run()
    status = cluster.edit(name)["status"]["containerStatuses"][0]
    status |= {"lastState": oom_killed(at - 9, at), "restartCount": 1}
    observed = read_observed_pod(StoredPod(cluster.pods[name]))

    assert [each.cause for each in HarmWatch().harm_in(observed, cluster.clock)] == causes
    assert (observed.allotments[0].written_cpu, observed.allotments[0].learned_cpu) == (1000, 115)


def harm_after(cluster, name, last_state, restarts=1, watch=None):
    status = cluster.edit(name)["status"]["containerStatuses"][0]
    status |= {"lastState": last_state, "restartCount": restarts}
    observed = read_observed_pod(StoredPod(cluster.pods[name]))
    found = [each.cause for each in (watch or HarmWatch()).harm_in(observed, cluster.clock)]
    assert observed.owner or not found
    return found


@pytest.mark.parametrize(
    ("at_admission", "kubelet_says", "killed_after", "causes"),
    [
        (False, None, -100, []),
        (True, None, -100, ["oom-kill"]),
        (False, None, 20, ["oom-kill"]),
        (False, None, 50, []),
        (False, "Deferred", 50, ["oom-kill"]),
    ],
)
def test_a_kill_is_harm_if_the_pod_was_lowered_then_though_it_is_raised_now(
    at_admission, kubelet_says, killed_after, causes
):
    cluster = FakeCluster(HISTORY)
    (name,) = cluster.start(cluster.admitted(WEB) if at_admission else WEB)
    at = cluster.clock + killed_after
    cluster.run(30)
    cluster.configure({"mode": "off"})
    cluster.kubelet_says = kubelet_says
    cluster.run(30)

    assert cluster.requests(name) == WRITTEN
    assert harm_after(cluster, name, oom_killed(at - 9, at)) == causes


def test_a_second_cut_does_not_excuse_a_kill_after_the_first():
    cluster, name = lowered()
    at = cluster.clock - 5
    cluster.configure(RIGHT_SIZE, history_of(WEB, {"app": (50, 200)}))
    cluster.run()

    assert len(cluster.resizes) == 1
    assert harm_after(cluster, name, oom_killed(at - 9, at)) == ["oom-kill"]


def test_only_restarts_after_the_cut_count_towards_three():
    cluster, watch = FakeCluster(HISTORY), HarmWatch()
    (name,), cut_at = cluster.start(WEB, age=1800), cluster.clock
    cluster.run(300)
    crashes = [ended(0, cut_at + after, 1) for after in (-900, 50, 100, 150)]

    found = [harm_after(cluster, name, each, n, watch) for n, each in enumerate(crashes, 3)]
    assert found == [[], [], [], ["restarts"]]


@pytest.mark.parametrize("labels", [{"mode": "off"}, RIGHT_SIZE])
def test_an_operators_pod_goes_back_once_no_rule_in_force_names_its_owner(labels):
    cluster = FakeCluster(labels=labels)
    sized = owned_by(admit(WEB, RIGHT_SIZE, HISTORY).pod, "StrimziPodSet", "web", "strimzi.io/v1")
    (name,) = cluster.start(sized, use=("50m", "2Gi"))
    assert cluster.requests(name) == SIZED
    cluster.run(60)

    assert cluster.requests(name) == WRITTEN


def test_the_hourly_limit_does_not_leave_pods_too_small_for_an_hpa_that_has_come():
    cluster = FakeCluster(HISTORY)
    names = cluster.start(cluster.admitted(WEB), 22)
    cluster.configure(RIGHT_SIZE, HISTORY, HPA)
    cluster.run(15)

    assert {cluster.requests(name)[0] for name in names} == {"413m"}


def test_a_busy_pod_above_its_written_request_comes_down_to_it_when_an_hpa_comes():
    busy = history_of(WEB, {"app": (2500, 200)})
    cluster = FakeCluster(busy)
    (name,) = cluster.start(cluster.admitted(WEB), use=("2", "100Mi"))
    assert parse_quantity(cluster.requests(name)[0]) > 2500
    cluster.configure(RIGHT_SIZE, busy, HPA)
    cluster.run(1800, step=300)

    assert cluster.requests(name)[0] == "1"
    assert len(cluster.resizes) == 1


def test_records_dated_in_the_future_do_not_use_up_the_raises_of_others():
    cluster, name = lowered()
    forged = {"v": 1, "changes": [], "resizes": {"made": {"raise": 2**39}}}
    cluster.start(service("other", annotations={"changes": json.dumps(forged)}), 20)
    cluster.uses[name] = using("50m", "400Mi")
    cluster.run(15)

    assert cluster.requests(name)[1] == "552Mi"


def test_a_cut_counts_towards_its_fifth_though_its_pod_has_been_taken_over():
    cluster = FakeCluster(HISTORY)
    first, second = cluster.start(WEB, 2)
    cluster.run()
    cluster.edit(first)["metadata"]["managedFields"] = [{"manager": "x", "subresource": "resize"}]
    cluster.run()

    assert cluster.requests(second) == WRITTEN


def test_a_roll_back_does_not_wait_for_the_targets_of_all_other_pods(monkeypatch):
    monkeypatch.setattr("webhook.controller.resize.passes._MOST_JUDGED_IN_A_PASS", 2)
    others = [service(f"other{index}") for index in range(4)]
    cluster = FakeCluster(HISTORY)
    names = [cluster.start(each)[0] for each in (*others, cluster.admitted(WEB))]
    harm = Harm(cause="oom-kill", at=int(cluster.clock), pod="p", container="app", service=True)
    histories = [history_of(WEB, USE, harm=[harm]), *(history_of(each, USE) for each in others)]
    cluster.configure(RIGHT_SIZE, *histories)
    cluster.run(15)
    assert [after["metadata"]["name"] for *_, after in cluster.resizes] == [names[4], names[0]]
    for _ in range(8):
        cluster.configure(RIGHT_SIZE, *histories)
        cluster.run(15)

    assert [cluster.requests(name) for name in names] == [SIZED] * 4 + [WRITTEN]


def test_a_raise_that_was_taken_back_rests_though_the_record_could_not_say_so_at_once(monkeypatch):
    cluster, name = lowered(HPA)
    cluster.uses[name], cluster.kubelet_says = using("3", "100Mi"), "Deferred"
    resize = cluster.resize

    def answered_at_once(*arguments):
        stored = resize(*arguments)
        cluster.be_the_kubelet()
        return stored

    monkeypatch.setattr(cluster, "resize", answered_at_once)
    cluster.run(2400)

    assert len(cluster.resizes) == 2
