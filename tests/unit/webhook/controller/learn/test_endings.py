from types import SimpleNamespace

from tests.support.builders import container, pod
from tests.support.usage import ended, observed, status_with
from webhook.controller.learn.endings import ReadingJob
from webhook.measuring.source import RunUse

JOB = pod(container("app", "1", "1Gi"), restartPolicy="Never")


def test_no_run_is_asked_about_twice_however_slow_the_source_is():
    asked, stored = [], []

    def look_back(pods, _now):
        asked.extend(each.end for each in pods)
        return map(RunUse, pods, [{}] * len(pods))

    source = SimpleNamespace(keeps_the_past=True, look_back=look_back)
    store = SimpleNamespace(
        catalogue=SimpleNamespace(forgotten_at=lambda _key: 0),
        add=lambda update, **_: stored.append(update),
    )
    # With this interval, any answer takes many of them.
    reading = ReadingJob(SimpleNamespace(now=lambda: 10_000), source, store, interval=1e-9)
    for end in range(1000, 1300):
        reading.put(observed(JOB, status_with(JOB, ended(900, end)), end), is_gone=False)

    for _ in range(3):
        reading.step()

    assert asked == list(range(1299, 999, -1))
    assert len(stored) == 300
