import time
from types import SimpleNamespace

import pytest

from policies.core.model.times import DAY
from policies.right_size.history import Observation
from policies.right_size.measurement import Measurement
from policies.right_size.naming import history_name
from policies.right_size.series import Subject
from policies.right_size.stored import Harm
from tests.unit.policies.right_size.test_history import FORMAT_1
from webhook.cluster.api import ApiError
from webhook.cluster.store import Store
from webhook.controller.learn import catalogue, store
from webhook.controller.learn.backlog import Update

NOW = 1_800_000_000


class Server:
    """The store's decisions need thousands of writes, which a real API server has no time for."""

    def __init__(self, monkeypatch):
        self.objects, self.events, self.time, self.failing = {}, [], NOW, False
        watch = self._watch = Store("histories", lambda item: catalogue.read_entry(item, self.time))
        watch.current = watch.synced = True
        monkeypatch.setattr(catalogue, "Watched", lambda *_: watch)
        clock = SimpleNamespace(time=time.time, monotonic=lambda: self.time)
        monkeypatch.setattr(store, "time", clock)
        events = SimpleNamespace(on_workload=lambda *said, **_: self.events.append(said))
        shared = SimpleNamespace(api=self, lease=self, events=events)
        self.store = store.HistoryStore(shared, catalogue.Catalogue(self))

    def now(self):
        return self.time

    def get(self, path):
        if self.failing or (name := path.rpartition("/")[2]) not in self.objects:
            raise ApiError("refused", 503 if self.failing else 404)
        return self.objects[name]

    def write(self, method, path, body):
        if method == "DELETE":
            self._watch.remove(self.objects.pop(path.rpartition("/")[2]))
        else:
            body["metadata"] |= {
                "creationTimestamp": body["spec"]["updated"],
                "resourceVersion": "1",
            }
            self.objects[body["metadata"]["name"]] = body
            self._watch.put(body)

    def run(self, workload, **more):
        self.time += 1
        measurement = Measurement(int(self.time), str(int(self.time)), 60, 100)
        run = Observation(Subject("app", "memory", False), None, 0, measurement)
        self.store.add(Update("team", history_name(workload), workload, [run], **more), urgent=True)
        self.store.step()

    def runs(self):
        return {each["spec"]["workload"]: each["spec"]["runs"] for each in self.objects.values()}


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(catalogue, "MAX_PER_NAMESPACE", 10)
    return Server(monkeypatch)


@pytest.mark.parametrize(("outage_seconds", "stored"), [(30, {"Job/report": 1}), (600, {})])
def test_a_run_outlasts_a_short_outage_but_is_not_tried_for_ever(outage_seconds, stored, server):
    server.failing = True
    server.run("Job/report")
    while server.time < NOW + outage_seconds + 2:
        server.failing = server.time < NOW + outage_seconds
        server.store.step()
        server.time += server.store.interval

    assert server.runs() == stored


def test_harm_outlasts_a_long_outage(server):
    harm = Harm(cause="oom-kill", at=NOW, pod="a", container="app")
    server.failing = True
    server.run("Job/report", harm={harm: "a"})
    while server.time < NOW + 3700:
        server.failing = server.time < NOW + 3600
        server.store.step()
        server.time += 10

    assert [each["spec"]["harm"] for each in server.objects.values()] == [[harm.as_json()]]


def test_stalled_harm_is_reported_and_then_written_ahead_of_a_full_backlog(server, caplog):
    harm = Harm(cause="oom-kill", at=NOW, pod="a", container="app")
    server.failing = True
    server.run("Job/report", harm={harm: "a"})
    day = Observation(Subject("app", "memory", True), None, 0, Measurement(NOW, "day", 60, 100))
    for workload in (f"Deployment/{number}" for number in range(2000)):
        server.store.add(Update("team", history_name(workload), workload, [day]), urgent=False)
    while server.time < NOW + 600 + 61:
        server.failing = server.time < NOW + 600
        server.store.step()
        server.time += 1

    assert server.objects[history_name("Job/report")]["spec"]["harm"] == [harm.as_json()]
    assert caplog.messages.count("cannot write a usage history") == 8


def test_names_that_occur_once_never_keep_a_cron_job_from_being_learned(server):
    for night in range(4):
        server.run("CronJob/nightly")
        for number in range(30):
            server.run(f"Pod/once-{night}-{number}")

    assert (server.runs()["CronJob/nightly"], len(server.objects)) == (3, 10)


def test_a_history_that_sizes_pods_is_dropped_only_once_it_is_out_of_use(server):
    for name in list(range(10)) * 3:
        server.run(f"CronJob/{name}")

    server.run("CronJob/refused")
    server.time += 8 * DAY
    server.run("CronJob/new")

    assert sorted(server.runs()) == [f"CronJob/{name}" for name in (*range(1, 10), "new")]


def test_harm_is_told_once_for_each_pod(server):
    for pod, at in (("a", NOW), ("a", NOW + 1), ("b", NOW), ("a", NOW)):
        harm = Harm(cause="oom-kill", at=at, pod=pod, container="app")
        server.run("Job/report", harm={harm: pod})

    assert [(owner, reason) for _, owner, _, reason, _ in server.events] == [
        ("a", "SizeRolledBack"),
        ("b", "SizeRolledBack"),
    ]


def test_a_workload_takes_over_the_history_that_went_by_its_owners_name(server):
    server.write("POST", "", FORMAT_1 | {"metadata": dict(FORMAT_1["metadata"])})

    server.run("AirflowTask/etl/build", former_workload="Task/build")

    assert server.runs()["AirflowTask/etl/build"] == 4


def test_more_workloads_than_there_is_room_for_do_not_push_each_other_out_for_ever(server):
    for _night in range(6):
        server.time += DAY
        for name in range(12):
            server.run(f"CronJob/{name}")

    assert [runs >= 3 for runs in server.runs().values()] == [True] * 10


def test_a_history_that_expires_is_not_taken_for_one_that_somebody_wants_forgotten(server):
    server.run("CronJob/rare")
    server.time += 36 * DAY

    server.store.step()

    assert server.runs() == {}
    assert not server.store.catalogue.forgotten_at(("team", "CronJob/rare"))
