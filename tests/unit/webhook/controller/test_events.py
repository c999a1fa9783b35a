"""What becomes of Events while the API server fails, with a clock that the test moves."""

from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from policies.core.stored.owner import Owner
from webhook.cluster.api import ApiError
from webhook.controller import events as module
from webhook.controller.lease import LeaseLostError
from webhook.controller.objects import Ref

POD = Ref("Pod", "team", "web-1", "pod")
REPLICA_SET = Owner("apps/v1", "ReplicaSet", "web-1", "set")
DEPLOYMENT = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": "deployment"}
OWNED = {"metadata": {"ownerReferences": [DEPLOYMENT | {"controller": True}]}}


class Bench:
    def __init__(self):
        self.now = 1000
        self.api, self.lease = Mock(), Mock()
        self.api.now.return_value, self.api.get.return_value = 86_400, OWNED
        self.events = module.Events(self.api, self.lease)

    def run(self, seconds):
        for _ in range(seconds):
            self.events.write_due()
            self.now += 1

    def harm(self, once="run-1", owner=REPLICA_SET):
        return self.events.on_workload("team", owner, "Warning", "SizeRolledBack", "OOM", once=once)

    @property
    def sent(self):
        return [call.args[2] for call in self.lease.write.call_args_list]


@pytest.fixture
def bench(monkeypatch):
    bench = Bench()
    monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: bench.now))
    return bench


@pytest.mark.parametrize(
    "error", [*(ApiError("no", status) for status in (None, 429, 500)), LeaseLostError()]
)
@pytest.mark.parametrize("kind", ["note", "warn"])
def test_a_failed_write_is_repeated_under_the_same_name(bench, error, kind):
    bench.lease.write.side_effect = [error, {}]

    getattr(bench.events, kind)(POD, "Reason", "text")
    bench.run(100)

    first, second = bench.sent
    assert first == second
    assert first["metadata"]["name"]
    assert first["lastTimestamp"] == "1970-01-02T00:00:00Z"


@pytest.mark.parametrize(
    ("look_ups", "kind"),
    [
        ([ApiError("no", 429), ApiError("no", 500), OWNED], "Deployment"),
        ([ApiError("gone", 404)], "ReplicaSet"),
        ([{"metadata": {}}], "ReplicaSet"),
    ],
)
def test_the_workload_is_looked_up_until_there_is_an_answer(bench, look_ups, kind):
    bench.api.get.side_effect = look_ups

    is_new = bench.harm()
    bench.run(100)

    (event,) = bench.sent
    assert (event["involvedObject"]["kind"], event["type"]) == (kind, "Warning")
    assert is_new.result(0)


def test_a_workload_has_one_name_for_each_text_whichever_replica_set_asks(bench):
    for _ in range(3):
        bench.harm()
    bench.harm(owner=REPLICA_SET._replace(name="web-2", uid="other"))
    bench.harm("run-2")
    bench.run(1)

    first, same, other = (each["metadata"]["name"] for each in bench.sent)
    assert first == same != other


@pytest.mark.parametrize(("status", "is_new"), [(409, False), (403, True), (422, True)])
def test_a_lasting_refusal_is_not_repeated(bench, status, is_new):
    bench.lease.write.side_effect = ApiError("no", status)

    result = bench.harm()
    bench.run(100)

    assert (len(bench.sent), result.result(0)) == (1, is_new)


def test_retry_after_holds_back_every_event(bench):
    bench.lease.write.side_effect = [ApiError("busy", 429, retry_after=30), {}, {}]
    bench.harm("a")
    bench.harm("b")

    bench.run(30)
    assert len(bench.sent) == 1
    bench.run(1)
    assert len(bench.sent) == 3


def test_an_event_that_always_fails_holds_up_no_other_and_is_given_up(bench):
    def write(_method, path, _event):
        if "/team/" in path:
            raise ApiError("a webhook is down", 500)

    bench.lease.write.side_effect = write
    bench.events.warn(POD, "Broken", "text")
    bench.events.note(POD._replace(namespace="other"), "Fine", "text")
    bench.run(2000)

    reasons = [each["reason"] for each in bench.sent]
    assert reasons[:2] == ["Broken", "Fine"]
    assert len(reasons) < 20
    bench.events.warn(POD, "Broken", "text")
    bench.run(1)
    assert len(bench.sent) == len(reasons) + 1


def test_a_full_queue_drops_an_event_but_does_not_suppress_its_like(bench, monkeypatch):
    monkeypatch.setattr(module, "_MOST_WAITING", 2)
    for expected in (2, 3):
        for once in "abc":
            bench.harm(once)
        bench.run(1)

        assert len(bench.sent) == expected
