"""Polling: the thinning out of a long run's samples, and namespaces that cannot be read."""

from types import SimpleNamespace

from tests.support.builders import container, pod, tekton_pod
from tests.support.usage import ended, observed, running, stamp, status_with
from webhook.cluster.api import ApiError
from webhook.measuring.evidence import observe_run
from webhook.measuring.polling import PollingSource

TASK = tekton_pod(*[("1", "512Mi")] * 2, restartPolicy="Never")
START = 1000


def peaks(ends, use):
    """The steps end at these times. Each is reported to use `use(time)` MiB until the pod ends."""

    def pod_at(now):
        states = (ended(START, end) if end <= now else running(START) for end in ends)
        return observed(TASK, status_with(TASK, *states))

    def get(*_, **__):
        usage = {"cpu": "100m", "memory": f"{use(now)}Mi"}
        item = {"metadata": {"name": "pod"}, "timestamp": stamp(now), "window": "15s"}
        item["containers"] = [{"name": name, "usage": usage} for name in ("step-0", "step-1")]
        return {"items": [item]}

    source = PollingSource(SimpleNamespace(get=get), None, 15, failed=lambda *_: None)
    for now in range(START + 15, ends[-1], 15):
        list(source.measure([pod_at(now)], now))
    run = pod_at(ends[-1])
    found = observe_run(next(source.look_back([run], ends[-1])), ends[-1])
    return {s.container: m.used for s, _, _, m in found if s.resource == "memory" and m.is_whole}


def test_a_sample_from_after_a_steps_end_does_not_take_its_last_peak_with_it():
    assert peaks([4020, 4100], lambda at: 900 if at == 4015 else 60)["step-0"] == 900


def test_a_step_of_minutes_is_measured_after_a_wait_of_hours():
    assert peaks([9000, 9300], lambda at: 500 if at > 9000 else 60) == {"step-0": 60, "step-1": 500}


def test_namespaces_that_always_fail_do_not_keep_the_others_from_being_polled():
    run = observed(TASK, status_with(TASK, running(START), running(START)))
    names = [f"broken-{number}" for number in range(7)] + ["healthy"]
    polled = []

    def get(path, **_):
        if "broken" in path:
            raise ApiError("the request timed out")
        polled.append(now)
        return {"items": []}

    source = PollingSource(SimpleNamespace(get=get), None, 15, failed=lambda *_: None)
    for now in (1015, 1030, 1045, 1060, 1075):
        list(source.measure([run._replace(namespace=name, id=name) for name in names], now))

    assert polled == [1045, 1060, 1075]


def test_a_container_that_waits_to_restart_keeps_the_peak_of_the_attempt_that_failed():
    job = pod(container("app", "1", "4Gi"), restartPolicy="OnFailure")

    def after_a_failure(state):
        status = status_with(job, state)
        status["containerStatuses"][0] |= {"restartCount": 1, "lastState": ended(START, 1020, 1)}
        return observed(job, status)

    def get(*_, **__):
        usage = {"cpu": "100m", "memory": "3800Mi" if now == 1015 else "200Mi"}
        item = {"metadata": {"name": "pod"}, "timestamp": stamp(now), "window": "15s"}
        return {"items": [item | {"containers": [{"name": "app", "usage": usage}]}]}

    source = PollingSource(SimpleNamespace(get=get), None, 15, failed=lambda *_: None)
    for now, seen in (
        (1015, observed(job, status_with(job, running(START)))),
        (1030, after_a_failure({"waiting": {}})),
        (1060, after_a_failure(running(1040))),
    ):
        list(source.measure([seen], now))
    use = next(source.look_back([after_a_failure(ended(1040, 1070))], 1070))

    assert observe_run(use, 1070)[0].measurement.used == 3800
