"""From a pod's status and its samples to measurements."""

import json

import pytest

from policies.right_size.history import History
from tests.support.builders import container, pod, priority_class, tekton_pod
from tests.support.offline import admit
from tests.support.usage import (
    ended,
    history_of,
    observed,
    oom_killed,
    running,
    series_of,
    stamp,
    status_with,
)
from webhook.measuring.evidence import is_under_sized, observe_run
from webhook.measuring.source import RunUse, Sample, Samples

JOB = pod(container("app", "1", "1Gi/2Gi"), restartPolicy="Never")
TASK = tekton_pod(*[("1", "512Mi")] * 3, restartPolicy="Never")
NOW = 10_000


def sampled(use, times=range(1005, 1300, 15)):
    """`use` gives `(millicores, MiB)` for a time."""
    cpu = [Sample(at, 15, use(at)[0]) for at in times]
    return Samples(cpu, [Sample(at, 0, use(at)[1]) for at in times], patience=62)


def steady(_at):
    return 200, 60


def measure(run, use=steady, **options):
    samples = {each.name: sampled(use, **options) for each in run.allotments}
    return observe_run(RunUse(run, samples), NOW)


def whole(run):
    return [each for each in measure(run) if each.measurement.is_whole]


def uses(manifest, *states, use=steady, **options):
    found = measure(observed(manifest, status_with(manifest, *states)), use, **options)
    return {subject[:2]: each.used for subject, _, _, each in found if each.is_whole}


def results(**values):
    return json.dumps([{"key": key, "value": value, "type": 3} for key, value in values.items()])


def test_a_run_gives_its_peak_and_its_95th_percentile():
    def use(at):
        return (3000, 900) if at == 1110 else (200, 60)

    assert uses(JOB, ended(990, 1300), use=use) == {("app", "memory"): 900, ("app", "cpu"): 200}


@pytest.mark.parametrize(
    "times",
    [(), range(1105, 1300, 15), range(1005, 1200, 15), (1005, 1020, 1270, 1285)],
    ids=["never", "not at first", "not at last", "not in between"],
)
def test_a_run_that_was_not_watched_throughout_has_no_measurement(times):
    assert uses(JOB, ended(1000, 1300), times=times) == {}


@pytest.mark.parametrize(("at", "expected"), [(1002, None), (1019, None), (1020, 60), (1039, 60)])
def test_a_short_run_needs_a_sample_from_its_second_half(at, expected):
    assert uses(JOB, ended(1000, 1040), times=[at]).get(("app", "memory")) == expected


def test_a_run_that_failed_says_nothing_of_what_a_whole_one_needs():
    assert uses(JOB, ended(1000, 1300, exit_code=1)) == {}


def test_a_step_is_measured_only_in_its_turn_and_a_short_one_not_at_all():
    states = ended(1000, 1140), ended(1000, 1145), ended(1000, 1300)

    found = uses(TASK, *states, use=lambda at: (100, 10) if at <= 1140 else (900, 90))

    assert {key: used for key, used in found.items() if key[1] == "memory"} == {
        ("step-0", "memory"): 10,
        ("step-2", "memory"): 90,
    }
    assert ("step-1", "cpu") not in found


def test_the_entrypoints_own_report_says_when_a_step_began_or_that_it_was_skipped():
    late = ended(1000, 1200, message=results(StartedAt=stamp(1150)))
    skipped = ended(1000, 1300, message=results(Reason="Skipped"))

    found = uses(TASK, ended(1000, 1100), late, skipped, use=lambda at: (2000 - at, 1))

    assert found["step-1", "cpu"] == 2000 - 1170
    assert ("step-2", "memory") not in found


@pytest.mark.parametrize("message", [results(StartedAt=stamp(1)), results(StartedAt=7), "[1]", "{"])
def test_a_step_cannot_move_its_start_to_before_its_container(message):
    run = observed(TASK, status_with(TASK, *[ended(1000, 1100, message=message)] * 3))

    assert run.lives[0].start == 1000


def test_steps_after_a_failure_never_had_their_turn():
    found = uses(TASK, ended(1000, 1100), ended(1000, 1200, 1), ended(1000, 1300, message="tknz:"))

    assert {name for name, _ in found} == {"step-0"}


def argo_set(**dependencies):
    nodes = [{"name": name, "dependencies": on} for name, on in dependencies.items()]
    variable = {
        "name": "ARGO_TEMPLATE",
        "value": json.dumps({"containerSet": {"containers": nodes}}),
    }
    return pod(
        *(container(name, "1", "1Gi", env=[variable]) for name in dependencies),
        labels={"workflows.argoproj.io/workflow": "train"},
        restartPolicy="Never",
    )


NAMED = pod(
    *(container(name, "1", "1Gi") for name in "ab"),
    annotations={"podfit.io/steps": "a,b"},
    restartPolicy="Never",
)


@pytest.mark.parametrize("manifest", [argo_set(a=[], b=["a"]), NAMED], ids=["argo", "annotation"])
def test_every_kind_of_step_that_folds_is_measured_in_its_turn(manifest):
    """It waits for an hour, and then uses four cores for two minutes."""

    def use(at):
        return (4000, 500) if at > 4600 else (1, 5)

    states = ended(1000, 4600), ended(1000, 4720)

    assert uses(manifest, *states, use=use, times=range(1015, 4721, 15))["b", "cpu"] >= 4000


def test_named_steps_that_stay_until_their_pod_goes_are_measured_over_its_life():
    status = status_with(NAMED, ended(1000, 1280), ended(1000, 1300, 137))

    run = observed(NAMED, status, deletionTimestamp=stamp(1280))

    assert [life.start for life in run.lives] == [1000, 1000]


def test_cpu_is_averaged_over_the_part_of_a_window_in_which_a_step_worked():
    states = ended(1000, 1009), ended(1000, 1030), ended(1000, 1031)

    assert uses(TASK, *states, use=lambda _at: (1000, 1))["step-1", "cpu"] == 1500


def test_deletion_ends_a_bare_pods_work_but_cancels_a_jobs():
    owner = {"ownerReferences": [{"kind": "Job", "name": "report", "controller": True}]}
    status = status_with(JOB, running(1000))

    assert len(whole(observed(JOB, status).gone_at(1300))) == 2
    assert whole(observed(JOB, status, **owner).gone_at(1300)) == []


@pytest.mark.parametrize(("exit_code", "counts"), [(137, True), (143, True), (1, False)])
def test_deleting_a_bare_pod_excuses_the_signal_but_no_failure(exit_code, counts):
    status = status_with(JOB, ended(1000, 1300, exit_code))

    assert bool(whole(observed(JOB, status, deletionTimestamp=stamp(1300)))) is counts


@pytest.mark.parametrize(
    ("deadline", "grace", "counts"),
    [(1329, 30, False), (1300, 0, False), (1301, 0, False), (1331, 30, True)],
)
def test_a_job_that_exits_with_0_once_it_is_deleted_was_cancelled(deadline, grace, counts):
    metadata = {
        "ownerReferences": [{"kind": "Job", "name": "report", "controller": True}],
        "deletionTimestamp": stamp(deadline),
        "deletionGracePeriodSeconds": grace,
    }

    assert bool(whole(observed(JOB, status_with(JOB, ended(1000, 1300)), **metadata))) is counts


def disrupted(at):
    return [{"type": "DisruptionTarget", "status": "True", "lastTransitionTime": stamp(at)}]


@pytest.mark.parametrize("state", [running(1000), ended(1000, 1300), ended(1000, 1300, 143)])
def test_a_run_that_was_preempted_or_drained_is_not_a_whole_one(state):
    status = status_with(JOB, state, conditions=disrupted(1299))

    assert whole(observed(JOB, status, deletionTimestamp=stamp(1300)).gone_at(1300)) == []


def test_a_step_that_failed_with_on_error_continue_only_passes_on_its_turn():
    failed = ended(1000, 1100, message=results(ExitCode="1"))

    found = uses(TASK, failed, ended(1000, 1200), ended(1000, 1300))

    assert {name for name, _ in found} == {"step-1", "step-2"}


def test_the_cpu_of_an_opportunistic_pod_is_not_learned():
    spare = admit(JOB, {"profile": "batch"}, priority_class("podfit-opportunistic", -10)).pod

    assert uses(spare, ended(1000, 1300)) == {("app", "memory"): 60}


EVICTED = "The node was low on resource: {}. Container app was using {}, request is 1Gi, has larger"


@pytest.mark.parametrize(
    ("state", "peak", "message", "expected"),
    [
        (oom_killed(1000, 1100), 1900, None, (2048, 3072)),
        (oom_killed(1000, 1100), None, None, (2048, 3072)),
        (ended(1000, 1100, 137, reason="Error"), 1900, None, (2048, 3072)),
        # Far below its limit, it was the node that ran out.
        (oom_killed(1000, 1100), 1000, None, (1188, 0)),
        (oom_killed(1000, 1100), 60, None, (1024, 0)),
        # A probe's kill looks the same, so it takes samples to blame the limit.
        (ended(1000, 1100, 137, reason="Error"), None, None, (1024, 0)),
        (ended(1000, 1100, 137), 60, EVICTED.format("memory", "1536000Ki"), (1718, 0)),
        (ended(1000, 1100, 137), 60, "The node was low on resource: memory.", (1024, 0)),
        (ended(1000, 1100, 137), 60, EVICTED.format("ephemeral-storage", "9Gi"), (0, 0)),
        (ended(1000, 1100, 1), 1900, None, (0, 0)),
    ],
)
def test_running_out_of_memory_gives_a_floor_and_any_failure_a_lower_bound(
    state, peak, message, expected
):
    eviction = {"reason": "Evicted", "message": message} if message else {}
    run = observed(JOB, status_with(JOB, state, **eviction))

    ((*_, found),) = measure(run, lambda _at: (1, peak), times=[1050] if peak else [])

    assert (found.quality, found.used, (found.floor, found.limit)) == ("partial", peak, expected)


def test_a_kill_that_could_not_be_read_yet_does_not_blame_the_limit():
    run = observed(JOB, status_with(JOB, oom_killed(1000, 1100)))

    ((*_, found),) = observe_run(RunUse(run, None, is_whole=False), NOW)

    assert (found.floor, found.limit) == (1024, 0)


def test_a_step_that_is_killed_counts_while_its_pod_lingers():
    states = oom_killed(1000, 1100), running(1000), running(1000)

    ((subject, *_, found),) = measure(observed(TASK, status_with(TASK, *states)))

    assert (subject.container, found.floor) == ("step-0", 1536)


def test_a_job_that_exits_with_0_at_its_deadline_was_cancelled():
    status = status_with(JOB, ended(1000, 1300), phase="Failed", reason="DeadlineExceeded")

    assert whole(observed(JOB, status)) == []


def test_a_run_that_was_seen_to_finish_is_not_cancelled_by_its_deletion():
    owner = {"ownerReferences": [{"kind": "Job", "name": "report", "controller": True}]}
    status = status_with(JOB, ended(1000, 1300))
    deleted = observed(JOB, status, deletionTimestamp=stamp(1301), **owner)

    assert whole(deleted) == []
    assert len(whole(deleted.after(observed(JOB, status, **owner)))) == 2


@pytest.mark.parametrize("earlier", [{}, ended(1000, 1295, 137, reason="Error")])
def test_a_sidecar_that_tekton_has_swapped_for_nop_is_measured_over_the_pods_life(earlier):
    task = tekton_pod(("1", "512Mi"), restartPolicy="Never")
    task["spec"]["containers"].append(container("sidecar-db", "1", "8Gi"))
    status = status_with(task, ended(1000, 1290), ended(1297, 1297))
    status["containerStatuses"][1] |= {"restartCount": 1, "lastState": earlier}
    run = observed(task, status)

    found = {s[:2]: m for s, _, _, m in measure(run, lambda at: (1, 6000 if at < 1200 else 9))}

    assert found["sidecar-db", "memory"][3:6] == (6000, "sampled", 0)
    assert not any(life.shortage or life.restarts for life in run.lives)


@pytest.mark.parametrize(("seconds", "quality"), [(2, "brief"), (19, "brief"), (25, "partial")])
def test_a_step_with_no_sample_is_brief_only_by_its_own_times(seconds, quality):
    states = ended(1000, 1100), ended(1000, 1101 + seconds), ended(1000, 1300)

    found = measure(observed(TASK, status_with(TASK, *states)), times=[])

    assert {m.quality for s, _, _, m in found if s.container == "step-1"} == {quality}


def test_the_kernels_mark_covers_a_spike_between_samples():
    run = observed(JOB, status_with(JOB, ended(1000, 1300)))

    found = observe_run(RunUse(run, {"app": sampled(steady)._replace(mark=900)}), NOW)

    assert found[0].measurement[3:5] == (900, "exact")


def test_a_run_that_a_wrong_clock_has_dated_in_the_future_is_left_out():
    assert measure(observed(JOB, status_with(JOB, ended(1000, NOW + 40 * 86400)))) == []


def test_an_eviction_is_dated_even_if_the_kubelet_has_lost_the_container():
    """A run that seems to have ended long ago is taken to be in its history already."""
    lost = {"terminated": {"exitCode": 137, "reason": "ContainerStatusUnknown", "finishedAt": None}}
    eviction = {"reason": "Evicted", "message": EVICTED.format("memory", "2Gi")}

    assert observed(JOB, status_with(JOB, lost, conditions=disrupted(5000), **eviction)).end == 5000


def test_the_step_that_an_eviction_names_gets_its_floor_though_the_turns_are_lost():
    lost = {"terminated": {"exitCode": 137, "reason": "ContainerStatusUnknown"}}
    message = EVICTED.format("memory", "4Gi").replace("app", "step-1")

    found = measure(
        observed(TASK, status_with(TASK, *[lost] * 3, reason="Evicted", message=message))
    )

    assert {each.subject.container: each.measurement.floor for each in found}["step-1"] == 4470


@pytest.mark.parametrize(("peak", "verdict"), [(500, False), (900, True)])
def test_a_folded_step_has_what_its_pod_reserves_and_keeps_its_written_request(peak, verdict):
    learned = {"step-0": (100, 500), "step-1": (100, 30), "step-2": (100, 30)}
    sized = admit(TASK, {"profile": "ci"}, history_of(TASK, learned)).pod
    states = ended(1000, 1100), ended(1000, 1200), ended(1000, 1300)
    run = observed(sized, status_with(sized, *states))

    found = measure(run, lambda _at: (100, peak))

    assert {each.written for each in found} == {1000, 512 * 2**20 * 1000}
    assert is_under_sized(run, found) is verdict


def test_a_run_that_right_size_did_not_size_gets_no_verdict():
    run = observed(JOB, status_with(JOB, oom_killed(1000, 1100)))

    assert is_under_sized(run, measure(run)) is None


def test_a_cancelled_run_stays_cancelled_however_late_the_kubelets_last_delete_comes():
    owner = {"ownerReferences": [{"kind": "Job", "name": "report", "controller": True}]}
    status = status_with(JOB, ended(1000, 1300))
    first, last = (
        observed(
            JOB, status, deletionTimestamp=stamp(at), deletionGracePeriodSeconds=grace, **owner
        )
        for at, grace in ((1329, 30), (1600, 0))
    )

    assert whole(last.after(first)) == []


@pytest.mark.parametrize(
    ("endings", "brief"),
    [
        ([(2, 1)] * 3, 0),
        ([(2, 0), (2, 1), (2, 0)], 2),
        ([(2, 0), (60, 1), (2, 0)], 0),
        ([(2, 0), (2, 137), (2, 0)], 0),
    ],
    ids=["always fails at once", "failed at once", "failed late", "was killed"],
)
def test_a_step_is_not_brief_for_having_failed_at_once(endings, brief):
    history = History("Task/run")
    for created, (seconds, code) in enumerate(endings):
        states = ended(1000, 1100), ended(1000, 1200), ended(1000, 1201 + seconds, code)
        history.add(measure(observed(TASK, status_with(TASK, *states), created)), NOW)

    series = series_of(history.manifest("team", NOW)["spec"], container="step-2")
    assert series.get("brief", 0) == brief


@pytest.mark.parametrize(
    ("work", "stand_in", "counts"),
    [(0, 0, True), (1, 0, False), (0, 128, True)],
    ids=["succeeded", "the step failed", "nop lacks the sidecar's command"],
)
def test_a_swapped_sidecar_had_a_whole_run_only_if_the_steps_had(work, stand_in, counts):
    task = tekton_pod(("1", "512Mi"), restartPolicy="Never")
    task["spec"]["containers"].append(container("sidecar-db", "1", "8Gi"))
    status = status_with(task, ended(1000, 1290, work), ended(1297, 1297, stand_in))
    status["containerStatuses"][1]["restartCount"] = 1

    measured = {each.subject.container for each in whole(observed(task, status))}

    assert ("sidecar-db" in measured) is counts


@pytest.mark.parametrize(
    ("states", "expected"),
    [
        ((ended(1000, 1290, 1), ended(1000, 1291)), set()),
        ((oom_killed(1000, 1290), ended(1000, 1291)), set()),
        ((ended(1000, 1290), ended(1000, 1291, 143)), {"a"}),
        ((ended(1000, 1290), ended(1000, 1290, 143)), {"a"}),
        ((ended(1000, 1290), ended(1000, 1291, 1)), {"a"}),
    ],
)
def test_a_container_that_ends_after_another_has_failed_did_not_do_all_its_work(states, expected):
    both = pod(*(container(name, "1", "1Gi") for name in "ab"), restartPolicy="Never")

    found = whole(observed(both, status_with(both, *states)))

    assert {each.subject.container for each in found} == expected


def test_a_kill_does_not_blame_the_limit_for_samples_that_may_yet_come():
    run = observed(JOB, status_with(JOB, oom_killed(1000, 1100)))

    ((*_, found),) = observe_run(RunUse(run, {}, is_whole=False), NOW)

    assert (found.floor, found.limit) == (1024, 0)
