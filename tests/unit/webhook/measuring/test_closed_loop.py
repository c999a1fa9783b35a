"""Each pod is sized by the real engine, runs on a simulated node, and is learned from."""

import random
import time

import pytest

from policies import DAY, is_service, parse_quantity
from policies.core.model.capacity import Capacity
from policies.core.model.parsing import read_pod
from policies.core.systems import workload_of
from policies.right_size import estimator
from policies.right_size.history import History, read_history
from tests.support.builders import container, pod, tekton_pod
from tests.support.offline import admit
from tests.support.usage import ended, observed, oom_killed, running, status_with
from webhook.measuring.evidence import observe_days, observe_run
from webhook.measuring.metrics_api import PodSample
from webhook.measuring.source import RunUse, Sample, Samples, ServiceUse
from webhook.measuring.tally import DayTally

MIB = parse_quantity("1Mi")
JOB = pod(container("app", "2", "512Mi/512Mi"), restartPolicy="Never")
TASK = tekton_pod(("2", "512Mi"), ("2", "512Mi"), restartPolicy="Never")
SERVICE = pod(container("app", "2", "512Mi"))


class Loop:
    def __init__(self, manifest, monkeypatch, **labels):
        self._manifest, self._labels = manifest, {"profile": "ci", **labels}
        self._stored = []
        self.now = 20_000 * DAY
        monkeypatch.setattr(time, "time", lambda: self.now)

    def admit(self):
        result = admit(self._manifest, self._labels, *self._stored)
        return result.pod, result.outcome.sized

    def run(self, manifest, cpu, memory):
        """Each container works for a minute, in turn. `cpu` gives each sample."""
        start, containers = self.now, read_pod(manifest).containers
        self.now += 60 * len(containers)
        killed = memory * MIB > (containers[0].limit("memory") or memory * MIB)
        memory = min(memory, (containers[0].limit("memory") or memory * MIB) // MIB)
        end = oom_killed if killed else ended
        states = (end(start, start + 60 * turn) for turn, _ in enumerate(containers, start=1))
        times = range(start + 15, self.now + 1, 15)
        samples = Samples(
            [Sample(at, 14, cpu()) for at in times], [Sample(at, 0, memory) for at in times], 62
        )
        run = observed(manifest, status_with(manifest, *states), start)
        self._learn(observe_run(RunUse(run, {each.name: samples for each in containers}), self.now))
        return not killed

    def serve_a_day(self, manifest, cpu, memory):
        replica = observed(manifest, status_with(manifest, running(self.now)), self.now)
        tally = DayTally()
        for at in range(self.now, self.now + DAY, 1800):
            sample = PodSample(at, 1800, {"app": Capacity(cpu(), memory * MIB)})
            tally.add([replica], {replica.name: sample}, 1800)
        self.now += DAY
        self._learn(observe_days(ServiceUse(replica.key, list(tally.uses()))))

    def _learn(self, observations):
        written = read_pod(self._manifest)
        history = History(str(workload_of(written)))
        for stored in self._stored:
            history = read_history(stored, self.now)
        history.add(observations, self.now)
        self._stored = [history.manifest("team", self.now)]


def cpu_requests(loop, wants, *, busy_from, rounds):
    """On a busy node a pod gets its request, less what the node's own daemons take."""
    chance, requests = random.Random(1), []
    for number in range(rounds):
        manifest, sized = loop.admit()
        requests.append(request := sized.total("requests")["cpu"])
        wanted = wants(number)

        def got(wanted=wanted, request=request, busy=number >= busy_from):
            return min(wanted, round(request * chance.uniform(0.76, 0.8))) if busy else wanted

        (loop.serve_a_day if is_service(sized) else loop.run)(manifest, got, 100)
    return requests


KINDS = pytest.mark.parametrize(
    ("manifest", "rounds"), [(JOB, 70), (TASK, 70), (SERVICE, 30)], ids=["job", "task", "service"]
)


@KINDS
def test_cpu_does_not_spiral_down_on_a_contended_node(manifest, rounds, monkeypatch):
    loop = Loop(manifest, monkeypatch)

    requests = cpu_requests(loop, lambda _: 1000, busy_from=5, rounds=rounds)

    assert 1000 <= min(requests[5:]) <= max(requests[5:]) <= 1250


@KINDS
def test_it_would_spiral_down_if_starved_pods_were_believed(manifest, rounds, monkeypatch):
    monkeypatch.setattr(estimator, "_STARVED_SHARE", 100)
    loop = Loop(manifest, monkeypatch)

    assert cpu_requests(loop, lambda _: 1000, busy_from=5, rounds=rounds)[-1] < 900


@KINDS
def test_cpu_still_follows_a_workload_that_needs_less(manifest, rounds, monkeypatch):
    loop = Loop(manifest, monkeypatch)

    def wants(number):
        return 1000 if number < 5 else 300

    assert cpu_requests(loop, wants, busy_from=0, rounds=rounds)[-1] < 400


def outcomes(loop, runs):
    """The task needs about 1,000 MiB, and was written with a limit of 512."""
    chance = random.Random(1)
    return [loop.run(loop.admit()[0], lambda: 500, chance.randint(950, 1050)) for _ in range(runs)]


def test_with_oom_limit_max_a_killed_task_succeeds_and_goes_on_succeeding(monkeypatch):
    loop = Loop(JOB, monkeypatch, **{"right-size.oom-limit-max": "2Gi"})

    # More runs than a history holds, so that the kills leave it.
    assert outcomes(loop, 130) == [False, False] + [True] * 128
    assert loop.admit()[1].containers[0].limit("memory") == 1152 * MIB


@pytest.mark.parametrize(
    ("labels", "limit"), [({}, 512), ({"right-size.oom-limit-max": "900Mi"}, 900)]
)
def test_a_limit_goes_no_higher_than_is_allowed(labels, limit, monkeypatch):
    loop = Loop(JOB, monkeypatch, **labels)

    assert not any(outcomes(loop, 6))
    assert loop.admit()[1].containers[0].limit("memory") == limit * MIB
