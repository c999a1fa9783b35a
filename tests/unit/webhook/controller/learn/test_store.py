import time
from types import SimpleNamespace

import pytest

from policies.right_size.estimator import Measurement
from policies.right_size.history import Observation
from tests.support.builders import container, pod
from tests.support.usage import observed
from webhook.cluster.api import ApiError
from webhook.controller.learn import store as store_module
from webhook.controller.learn.store import HistoryStore


@pytest.mark.parametrize(("outage_seconds", "writes"), [(30, ["POST"]), (600, [])])
def test_a_run_outlasts_a_short_outage_but_is_not_tried_for_ever(
    outage_seconds, writes, monkeypatch
):
    def get(_path):
        raise ApiError("refused", 503 if now < outage_seconds else 404)

    now, written = 0, []
    watch = SimpleNamespace(current=True, synced=True, get=lambda *_: None, by_name=lambda _: {})
    clock = SimpleNamespace(time=time.time, monotonic=lambda: now)
    monkeypatch.setattr(store_module, "Watched", lambda *_: watch)
    monkeypatch.setattr(store_module, "time", clock)
    lease = SimpleNamespace(write=lambda method, *_: written.append(method))
    store = HistoryStore(SimpleNamespace(api=SimpleNamespace(get=get), lease=lease))
    run = Observation("app", "memory", None, 0, Measurement(int(time.time()), "run", 60, 100))

    store.add(observed(pod(container("app"), restartPolicy="Never"), {}), [run])
    while now < outage_seconds + 1:
        store.step()
        now += store.interval

    assert written == writes
