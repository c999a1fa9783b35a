import pytest

from tests.support.builders import container, pod, tekton_pod
from tests.support.offline import admit
from tests.support.usage import ended, history_of, observed, oom_killed, running, stamp, status_with
from webhook.measuring.harm import HarmWatch

JOB = pod(container("app", "1", "1Gi"), restartPolicy="Never")
WEB = pod(container("app", "1", "1Gi"))
NOW = 100_000


def lowered(manifest, use=(100, 60), mode="enforce"):
    uses = {each["name"]: use for each in manifest["spec"]["containers"]}
    return admit(manifest, {"profile": "ci", "mode": mode}, history_of(manifest, uses)).pod


def causes(manifest, *states, metadata=None, **fields):
    run = observed(manifest, status_with(manifest, *states, **fields), **metadata or {})
    return [each.cause for each in HarmWatch().harm_in(run, NOW)]


@pytest.mark.parametrize(
    ("state", "fields", "expected"),
    [
        (oom_killed(10, 20), {}, ["oom-kill"]),
        (ended(10, 20, 137, reason="Error"), {}, ["oom-kill"]),
        (
            ended(10, 20, 137),
            {"reason": "Evicted", "message": "low on resource: memory"},
            ["eviction"],
        ),
        (ended(10, 20, 137), {"reason": "Evicted", "message": "low on resource: pids"}, []),
        (ended(10, 20, 137), {"reason": "DeadlineExceeded"}, []),
        (ended(10, 20, 137), {"conditions": [{"type": "DisruptionTarget", "status": "True"}]}, []),
        (ended(10, 20, 137), {"metadata": {"deletionTimestamp": stamp(21)}}, []),
        ({"terminated": {"exitCode": 137, "reason": "ContainerStatusUnknown"}}, {}, []),
        (ended(10, 20, 1), {}, []),
    ],
)
@pytest.mark.parametrize("manifest", [JOB, WEB], ids=["job", "service"])
def test_what_counts_as_harm(manifest, state, fields, expected):
    assert causes(lowered(manifest), state, **fields) == expected


@pytest.mark.parametrize("manifest", [JOB, lowered(JOB, (2000, 2000)), lowered(JOB, mode="audit")])
def test_a_container_that_was_not_lowered_comes_to_no_harm(manifest):
    assert causes(manifest, oom_killed(10, 20)) == []


@pytest.mark.parametrize(("killed_at", "expected"), [(25, []), (15, ["oom-kill"])])
def test_a_sidecar_that_is_killed_once_the_work_is_done_was_only_stopped(killed_at, expected):
    task = tekton_pod(("1", "1Gi"), restartPolicy="Never")
    task["spec"]["containers"].append(container("sidecar-db", "1", "1Gi"))

    assert causes(lowered(task), ended(10, 20), ended(10, killed_at, 137)) == expected


@pytest.mark.parametrize(
    ("restarts", "expected"),
    [
        ([(3, 3000)], [True]),
        ([(3, 4000)], [False]),
        ([(7, 9000), (8, 9100), (9, 9200)], [False, False, True]),
        ([(7, 9000), (9, 9200)], [False, True]),
        ([(7, 9000), (8, 11_000), (9, 13_000), (10, 13_100)], [False, False, False, True]),
    ],
)
def test_three_restarts_within_an_hour_are_harm(restarts, expected):
    manifest, watch, found = lowered(WEB), HarmWatch(), []
    for count, at in restarts:
        status = status_with(manifest, running(at + 1))
        status["containerStatuses"][0] |= {"restartCount": count, "lastState": ended(0, at, 1)}
        found.append([each.cause for each in watch.harm_in(observed(manifest, status), NOW)])

    assert found == [["restarts"] if each else [] for each in expected]


def restarted(manifest, count, state, last_state):
    status = status_with(manifest, state)
    status["containerStatuses"][0] |= {"restartCount": count, "lastState": last_state}
    return observed(manifest, status, created=1)


@pytest.mark.parametrize(
    "lost", [{}, {"terminated": {"exitCode": 137, "reason": "ContainerStatusUnknown"}}]
)
def test_old_restarts_whose_time_the_kubelet_has_lost_are_no_harm(lost):
    assert list(HarmWatch().harm_in(restarted(lowered(WEB), 5, running(10), lost), NOW)) == []


def test_a_crash_counts_once_though_it_is_seen_before_and_after_its_back_off():
    manifest, watch, found = lowered(WEB), HarmWatch(), []
    for count, at in enumerate((9000, 9100, 9200), 7):
        waits = restarted(manifest, count, {"waiting": {}}, ended(0, at, 1))
        runs = restarted(manifest, count + 1, running(at + 10), ended(0, at, 1))
        found += [any(watch.harm_in(each, NOW)) for each in (waits, runs)]

    assert found == [False, False, False, False, True, True]


def test_a_slow_clean_up_does_not_turn_the_kill_that_ended_a_deletion_into_harm():
    """The kubelet's last delete overwrites the time of the first."""
    manifest = lowered(WEB)
    status = status_with(manifest, ended(10, 1030, 137, reason="Error"))
    first, last = (
        observed(manifest, status, deletionTimestamp=stamp(at), deletionGracePeriodSeconds=grace)
        for at, grace in ((1030, 30), (1300, 0))
    )

    assert list(HarmWatch().harm_in(last.after(first), NOW)) == []
