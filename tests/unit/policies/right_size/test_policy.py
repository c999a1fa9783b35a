import pytest

from policies.core.model.times import DAY
from tests.support.builders import container, limit_range, node, pod, quota, tekton_pod
from tests.support.offline import admit
from tests.support.usage import history_of

ON = {"right-size": "true"}
CI = {"profile": "ci"}


def job(cpu="1/2", memory="1Gi/2Gi", **fields):
    return pod(container("app", cpu, memory, **fields), restartPolicy="Never")


def settings(**values):
    return ON | {f"right-size.{key.replace('_', '-')}": value for key, value in values.items()}


def web(cpu="1/2", memory="1Gi/2Gi"):
    manifest = pod(container("app", cpu, memory), labels={"pod-template-hash": "5d9c"})
    owner = {"kind": "ReplicaSet", "name": "web-5d9c", "controller": True}
    manifest["metadata"]["ownerReferences"] = [owner]
    return manifest


def sized(manifest, labels=ON, *objects, use=(200, 60), **history):
    return admit(manifest, labels, history_of(manifest, {"app": use}, **history), *objects)


def reasons(result):
    return [change.why for change in result.outcome.record.changes]


def test_requests_follow_use_limits_stay_and_the_reason_gives_the_evidence():
    result = sized(job())

    assert (result.cpu, result.memory) == (["214m/2"], ["158Mi/2Gi"])
    assert reasons(result) == [
        "4 runs needed 200m or less for 95% of the time",
        "4 runs peaked at 60Mi or less, as far as samples show",
    ]


def test_a_service_is_sized_by_its_days():
    result = sized(web())

    assert (result.cpu, result.memory) == (["220m/2"], ["94Mi/2Gi"])
    why = "on 4 days, its busiest replica peaked at 60Mi or less, as far as samples show"
    assert why in reasons(result)


def test_an_idle_container_gets_the_least_cpu():
    result = sized(job(), use=(0, 60))

    assert result.cpu == ["10m/2"]
    assert reasons(result)[0] == "4 runs needed 1m or less for 95% of the time"


def test_it_is_off_by_default():
    assert sized(job(), {}).patch == []


@pytest.mark.parametrize(
    ("labels", "use", "cpu", "memory"),
    [
        (settings(cpu="false"), (200, 60), "1/2", "158Mi/2Gi"),
        (settings(memory="false"), (200, 60), "214m/2", "1Gi/2Gi"),
        (settings(caution="high"), (200, 60), "214m/2", "358Mi/2Gi"),
        (settings(min_runs="5"), (200, 60), "1/2", "1Gi/2Gi"),
        (settings(cpu_min="500m", memory_min="256Mi"), (200, 60), "500m/2", "256Mi/2Gi"),
        (settings(cpu_max="100m", memory_max="128Mi"), (200, 60), "100m/2", "128Mi/2Gi"),
        (ON, (1500, 1200), "1540m/2", "1462Mi/2Gi"),
        (ON, (3000, 2000), "2/2", "2Gi/2Gi"),
        (settings(**{"raise": "false"}), (1500, 60), "1/2", "158Mi/2Gi"),
    ],
)
def test_settings(labels, use, cpu, memory):
    result = sized(job(), labels, use=use)

    assert (result.cpu, result.memory) == ([cpu], [memory])


def test_a_missing_request_is_added_unless_raising_is_off():
    assert sized(job(None, None)).memory == ["158Mi"]
    assert sized(job(None, None), settings(**{"raise": "false"})).memory == [""]


def test_the_ci_profile_folds_a_guaranteed_task_to_its_heaviest_measured_step():
    manifest = tekton_pod(*[("1/1", "512Mi/512Mi")] * 2, restartPolicy="Never")
    history = history_of(manifest, {"step-0": (100, 60), "step-1": (500, 30)})

    result = admit(manifest, CI, history)

    assert result.outcome.sized.total("requests") == {"cpu": 520, "memory": 158 * 2**20 * 1000}
    assert result.outcome.sized.total("limits") == result.outcome.written.total("limits")
    assert admit(manifest, ON, history).memory == ["512Mi/512Mi"] * 2


def test_a_step_that_was_not_measured_keeps_its_request():
    manifest = tekton_pod(*[("1", "512Mi")] * 2, restartPolicy="Never")

    result = admit(manifest, CI, history_of(manifest, {"step-0": (100, 60)}))

    assert result.memory == ["0", "512Mi"]
    assert "it has not been measured while it worked" in result.withheld


def test_steps_that_hold_tektons_shares_come_to_the_heaviest_together():
    defaults = limit_range(defaultRequest={"cpu": "2", "memory": "4Gi"})
    manifest = tekton_pod(*[("1", "2Gi")] * 2, restartPolicy="Never")
    history = history_of(manifest, {"step-0": (100, 60), "step-1": (500, 30)})

    result = admit(manifest, CI, history, defaults)

    assert result.outcome.sized.total("requests") == {"cpu": 520, "memory": 158 * 2**20 * 1000}


def test_no_limit_derives_from_a_learned_request():
    assert sized(job("1", "1Gi"), ON | {"limit-ratio.memory": "2"}).memory == ["158Mi/2Gi"]


def damaged(**spec):
    history = history_of(job(), {"app": (200, 60)})
    return history | {"spec": history["spec"] | spec}


@pytest.mark.parametrize(
    ("history", "why", "warns"),
    [
        (history_of(web(), {"app": (1, 1)}), "has no usage history yet", False),
        (history_of(job(), {"app": (1, 1)}, namespace="other"), "no usage history yet", False),
        (history_of(job(), {"app": (1, 1)}, times=2), "in 2 of the 3 runs needed", False),
        (history_of(job(), {"app": (1, 1)}, ago=36 * DAY), "over 35 days ago", False),
        (history_of(job(), {"app": (1, 1)}, ago=-DAY), "dated in the future", True),
        (history_of(job("500m", "512Mi"), {"app": (1, 1)}), "measured afresh", False),
        (history_of(pod(container("app")), {"app": (1, 1)}), "has not been measured", False),
        (damaged(format=3), "its format is newer", True),
        (damaged(series="none"), "spec.series: Input should be a valid list", True),
        (damaged(series=[{}] * 257), "should have at most 256 items", True),
    ],
)
def test_without_a_sound_history_requests_stay_and_the_record_says_why(history, why, warns):
    result = admit(job(), ON, history)

    assert (result.cpu, result.memory) == (["1/2"], ["1Gi/2Gi"])
    assert why in result.withheld
    assert bool(result.warnings) == warns


def test_a_request_that_the_program_reads_stays():
    reads = {"name": "HEAP", "valueFrom": {"resourceFieldRef": {"resource": "requests.memory"}}}

    result = sized(job(env=[reads]))

    assert (result.cpu, result.memory) == (["214m/2"], ["1Gi/2Gi"])


def test_pods_with_one_annotation_share_a_history():
    first, second = (job(), job())
    for manifest, name in ((first, "one"), (second, "two")):
        manifest["metadata"] = {"name": name, "annotations": {"podfit.io/workload": "nightly"}}

    result = admit(second, ON, history_of(first, {"app": (200, 60)}))

    assert result.memory == ["158Mi/2Gi"]
    assert "podfit.io/workload" not in result.warnings


@pytest.mark.parametrize(
    ("written", "labels", "expected"),
    [
        ("1Gi/2Gi", ON, "2Gi/2Gi"),
        ("1Gi/2Gi", settings(memory_max="128Mi"), "1Gi/2Gi"),
        ("1Gi/2Gi", settings(oom_limit_max="8Gi"), "2Gi/3Gi"),
        ("1Gi/2Gi", settings(oom_limit_max="2500Mi"), "2Gi/2500Mi"),
        ("1Gi/2Gi", settings(oom_limit_max="1Gi"), "2Gi/2Gi"),
        ("1Gi", settings(oom_limit_max="8Gi"), "2Gi"),
        ("2Gi/2Gi", settings(oom_limit_max="8Gi"), "3Gi/3Gi"),
    ],
)
def test_after_an_oom_kill(written, labels, expected):
    assert sized(job("1/1", written), labels, floor=2048, limit=3072).memory == [expected]


def test_an_oom_kill_counts_before_there_are_enough_runs():
    result = sized(job(), settings(oom_limit_max="8Gi"), use=(None, None), floor=2048, limit=3072)

    assert result.memory == ["2Gi/3Gi"]


WEB = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}


@pytest.mark.parametrize(
    ("kind", "spec", "memory"),
    [
        ("HorizontalPodAutoscaler", {"scaleTargetRef": WEB}, "94Mi/2Gi"),
        ("VerticalPodAutoscaler", {"targetRef": WEB}, "1Gi/2Gi"),
    ],
)
def test_what_an_autoscaler_owns_stays(kind, spec, memory):
    result = sized(web(), ON, {"kind": kind, "metadata": {"name": "scaler"}, "spec": spec})

    assert (result.cpu, result.memory) == (["1/2"], [memory])
    assert f"{kind} scaler" in result.withheld


def test_a_raise_stops_short_of_the_nodes_and_of_the_quota():
    huge, use = job("1", "1Gi"), (64_000, 500_000)

    on_nodes = sized(huge, ON, node("small", "4", "10Gi"), use=use)
    in_quota = sized(huge, ON, quota({"requests.cpu": "10"}, {"requests.cpu": "0"}), use=use)

    assert (on_nodes.cpu, on_nodes.memory) == (["3200m"], ["8Gi"])
    assert in_quota.cpu == ["5"]


def test_a_limit_range_is_kept():
    result = sized(job(), ON, limit_range(min={"cpu": "300m"}, maxLimitRequestRatio={"memory": 4}))

    assert (result.cpu, result.memory) == (["300m/2"], ["512Mi/2Gi"])


def test_a_second_call_changes_nothing():
    history = history_of(job(), {"app": (200, 60)})

    assert admit(admit(job(), ON, history).pod, ON, history).patch == []
