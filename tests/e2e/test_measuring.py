"""What the queries find in a real Prometheus, whose past holds the awkward cases."""

import math
import random
import time
from types import SimpleNamespace

import pytest

from policies.core.model.capacity import Capacity
from policies.core.model.quantity import MIB
from policies.core.model.times import DAY
from policies.right_size.series import Subject
from tests.harness.prometheus import Prometheus as Server
from tests.support.builders import container, pod
from tests.support.lifetimes import labelled, owned_by
from tests.support.usage import ended, observed, oom_killed, running, scraped, status_with
from webhook.cluster.prometheus import (
    MAX_QUERY_BYTES,
    PartialAnswerError,
    Prometheus,
    PrometheusError,
    RefusedError,
)
from webhook.measuring import evidence
from webhook.measuring.metrics_api import PodSample
from webhook.measuring.past import PastUse
from webhook.measuring.querying import PrometheusSource
from webhook.measuring.run_queries import read_runs
from webhook.measuring.source import ServiceUse
from webhook.measuring.tally import DayTally

NOW = int(time.time()) // DAY * DAY - DAY // 2
BORN = NOW - 4 * DAY
JOB = pod(container("app", "2", "4Gi"), restartPolicy="Never")
HASH, LONG_NAME = "7d9c6b5f48", "w" * 52
RUN = NOW - 3600, NOW - 3000


def replica(deployment, suffix="bcdfg", **status):
    manifest = labelled(pod(container("app", "2", "4Gi")), {"pod-template-hash": HASH})
    manifest = owned_by(manifest, "ReplicaSet", f"{deployment}-{HASH}")
    reported = status_with(manifest, running(BORN))
    reported["containerStatuses"][0] |= status
    name = f"{deployment}-{HASH}-"[:58] + suffix
    return observed(manifest, reported, BORN, name=name, uid=name)


def run(name, start=RUN[0], end=RUN[1]):
    return observed(JOB, status_with(JOB, ended(start, end)), start, name=name, uid=name)


def past(name, use, start=BORN, end=NOW, step=120, **labels):
    use = use if callable(use) else lambda _at, steady=use: steady
    series = scraped("team", name, "app", start, end, use, step)
    return [(metric, own | labels, points) for metric, own, points in series]


def gauge(metric, name, mib, start=BORN, end=NOW):
    labels = {"namespace": "team", "pod": name, "container": "app"}
    return metric, labels, [(at, mib * 2**20) for at in range(start, end, 120)]


def spoilt(series, index, cpu=None, memory=None):
    for (_, _, points), value in zip(series, (cpu, memory), strict=True):
        if value is not None:
            points[index] = points[index][0], value
    return series


def bursty(at):
    """Busy for a fifth of the time, in spells of four minutes."""
    return (1500, 700) if random.Random(at // 240).random() < 0.2 else (100, 300)


def starting(at):
    return (900 if at < BORN + 120 else 5), 100


def one_peak(moment, mib):
    return lambda at: (100, mib if moment <= at < moment + 120 else 200)


SCRAPES = (10, 30, 120)
SERIES = [
    *past(f"lunch-{HASH}-bcdfg", lambda at: (1700 if 11 <= at % DAY // 3600 < 14 else 60, 400)),
    *past(f"broker-{HASH}-bcdfg", (1800, 400)),
    *(s for n in "cdfghjk" for s in past(f"broker-{HASH}-bcdf{n}"[:-2] + f"z{n}", (20, 400))),
    *past(f"{LONG_NAME}-{HASH[:5]}bcdfg", (100, 300)),
    *past(f"{LONG_NAME}-5f6d8zzzzz", (100, 3000), BORN, BORN + 3600),
    *past(f"web-{HASH}-bcdfg", (100, 300)),
    *past("web-29974565-x7k2p", (100, 12_000), BORN, BORN + 3600),
    *past(f"cached-{HASH}-bcdfg", (100, 12_000)),
    gauge("container_memory_rss", f"cached-{HASH}-bcdfg", 300),
    *past(f"java-{HASH}-bcdfg", starting, step=30),
    *(
        series
        for at in range(NOW - 2 * DAY, NOW, 1200)
        for series in past(f"looped-{HASH}-zzzzz", (5, 30), at, at + 900, id=str(at))
    ),
    *spoilt(past(f"huge-{HASH}-bcdfg", one_peak(BORN + 2400, 900)), 50, memory=2.0**64),
    *spoilt(past(f"infinite-{HASH}-bcdfg", one_peak(BORN + 2400, 900)), 50, 0, math.inf),
    *(s for n in SCRAPES for s in past(f"every{n}-{HASH}-bcdfg", bursty, NOW - 2 * DAY, step=n)),
    *past("plain", (100, 200), *RUN, 15),
    *past("spiky", (100, 200), *RUN, 15),
    gauge("container_memory_max_usage_bytes", "spiky", 1000, *RUN),
    gauge("container_memory_cache", "spiky", 100, *RUN),
    *spoilt(past("glitch", (100, 200), *RUN, 15), 20, 0, 2.0**64),
    *past("holed", (100, 200), RUN[0], RUN[0] + 200, 15),
    *past("holed", (100, 200), RUN[0] + 320, RUN[1], 15, id="later"),
    *past("fortnight", one_peak(NOW - 3 * DAY, 900), NOW - 14 * DAY, NOW - 3600),
]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("measuring"), SERIES) as server:
        yield server


class Watched(Prometheus):
    """Notes each query, and lets a test spoil the answer as another server would."""

    def __init__(self, server, spoil=lambda _query, _at, found: found):
        super().__init__(server.url)
        self.queries, self.samples, self._spoil = [], 0, spoil

    def require_one_cluster(self, _metric):
        """It has tests of its own, and its query would be counted."""

    def query(self, expression, at=None):
        self.queries.append(expression)
        found = self._spoil(expression, at, super().query(expression, at))
        self.samples += sum(len(each.points) for each in found)
        return found


def needs(prometheus, *pods):
    """By workload, the CPU and the memory that `app` needs."""
    use = PastUse(pods, NOW)
    use.read(prometheus, lambda *_: None)
    return {
        workload.partition("/")[2]: [
            learned.need(Subject("app", resource, service=True), written)
            for resource, written in (("cpu", 2000), ("memory", 4096 * MIB))
        ]
        for (_, workload), learned in zip(use.histories, use.learned().values(), strict=True)
    }


@pytest.fixture(scope="module")
def services(server):
    names = ("lunch", "broker", LONG_NAME, "web", "cached", "java", "looped", "huge", "infinite")
    followers = (replica("broker", f"bcdz{n}") for n in "cdfghjk")
    every = (replica(f"every{n}") for n in SCRAPES)
    return needs(Watched(server), *map(replica, names), *followers, *every, replica("odd\ufffd"))


def test_cpu_covers_a_daily_peak_and_the_busiest_replica(services):
    assert (services["lunch"][0].request, services["broker"][0].request) == (1795, 1900)


def test_the_use_of_all_replicas_is_added_up(services):
    assert [each.total for each in services["broker"]] == [1800 + 7 * 20, 8 * 400]


def test_earlier_pods_are_found_by_a_cut_name_and_a_cron_jobs_are_not(services):
    assert (services[LONG_NAME][1].used, services["web"][1].used) == (3000, 300)


def test_page_cache_is_told_from_what_a_service_needs(services):
    assert (services["cached"][1].used, services["cached"][1].repeated) == (12_000, 300)


def test_a_start_is_measured_apart(services):
    assert (services["java"][0].start, services["java"][0].request) == (900, 16)


@pytest.mark.parametrize("name", ["huge", "infinite"])
def test_an_impossible_sample_takes_neither_its_day_nor_the_real_peak_with_it(services, name):
    cpu, memory = services[name]

    assert (cpu.used, memory.used, memory.measured) == (100, 900, 4)


def test_a_crash_loop_is_no_evidence_whether_its_pod_is_there_or_gone(server, services):
    status = {"restartCount": 900, "lastState": ended(NOW - 100, NOW - 90, 1)}

    (present,) = needs(Watched(server), replica("web", **status)).values()

    for cpu, memory in (present, services["looped"]):
        assert (cpu, memory.measured) == (None, 0)


@pytest.mark.parametrize("seconds", SCRAPES)
def test_both_sources_agree_within_a_fifth(services, seconds):
    tally, polled, midnight = DayTally(), replica("polled"), NOW // DAY * DAY
    for at in range(midnight - DAY, midnight, 15):
        cpu, mib = bursty(at)
        tally.add([polled], {polled.name: PodSample(at, 15, {"app": Capacity(cpu, mib * MIB)})}, 15)

    memory, cpu = evidence.observe_days(ServiceUse(polled.key, list(tally.uses())))

    for queried, (*_, day) in zip(services[f"every{seconds}"], (cpu, memory), strict=True):
        assert (queried.used, queried.total) == pytest.approx((day.used, day.total), rel=0.2)


def test_an_answer_with_warnings_lowers_nothing(server):
    def without_the_old_half(_query, at, found):
        if at < NOW - 2 * DAY:
            raise PartialAnswerError("a store did not answer", [])
        return found

    ((_, memory),) = needs(Watched(server, without_the_old_half), replica("web")).values()

    assert (memory.measured, memory.used) == (0, 300)


def test_one_workload_that_is_refused_spoils_no_other(server):
    def refusing(query, _at, found):
        if "lunch" in query:
            raise RefusedError("too many samples")
        return found

    assert list(needs(Watched(server, refusing), replica("lunch"), replica("web"))) == ["web"]


def test_a_server_that_refuses_everything_is_not_asked_about_each_workload(server):
    def refusing(*_):
        raise RefusedError("unknown function")

    with pytest.raises(PrometheusError, match="unknown function"):
        needs(prometheus := Watched(server, refusing), *(replica(f"n{n}") for n in range(500)))

    assert len(prometheus.queries) < 20


def test_queries_stay_short_for_many_workloads_and_for_one_of_many_pods(server):
    named = {"annotations": {"podfit.io/workload": "workers"}}
    bare = pod(container("app"))
    status, prometheus = status_with(bare, running(BORN)), Watched(server)
    workers = [observed(bare, status, name=f"{n:03}{'x' * 60}", **named) for n in range(250)]

    needs(prometheus, replica("java"), *workers, *(replica(f"{'n' * 44}{n}") for n in range(200)))

    assert max(len(each.encode()) for each in prometheus.queries) <= MAX_QUERY_BYTES


def test_services_whose_histories_were_deleted_one_by_one_are_still_read_together(server):
    pods, prometheus = [replica(f"n{n}") for n in range(40)], Watched(server)
    deleted = {pod.key: NOW - 7000 + number for number, pod in enumerate(pods)}
    store = SimpleNamespace(has_room=bool, read_until=lambda _: 0, forgotten_at=deleted.get)

    list(PrometheusSource(prometheus, store, 15, None).measure(pods, NOW))

    assert len(prometheus.queries) == 1


def measured(prometheus, *runs, now=NOW):
    return {
        use.pod.name: [(m.used, m.quality) for *_, m in evidence.observe_run(use, now)]
        for use in read_runs(prometheus, runs, now, None)
    }


def test_what_runs_used(server):
    runs = [run(name) for name in ("plain", "spiky", "glitch", "holed")]

    found = measured(Watched(server), *runs, run("ahead", NOW, NOW + 40 * DAY))

    assert found == {
        "plain": [(200, "sampled"), (pytest.approx(100, abs=1), "sampled")],
        "spiky": [(900, "exact"), (pytest.approx(100, abs=1), "sampled")],
        "glitch": [(200, "sampled"), (pytest.approx(100, abs=1), "sampled")],
        "holed": [(200, "partial")],
        "ahead": [],
    }


def test_a_run_is_not_whole_while_its_last_samples_may_be_on_their_way(server):
    late = run("plain", RUN[0], RUN[1] + 30)

    assert measured(Watched(server), late, now=RUN[1] + 40)["plain"] == [(200, "partial")]


def test_prometheus_sums_up_a_long_run(server):
    found = measured(prometheus := Watched(server), run("fortnight", NOW - 14 * DAY, NOW - 3600))

    assert found["fortnight"] == [(900, "sampled"), (pytest.approx(100, abs=1), "sampled")]
    assert prometheus.samples < 1000


@pytest.mark.parametrize(
    ("failure", "start"),
    [(ended(RUN[0], RUN[1], 1), RUN[1] + 300), (oom_killed(RUN[0] - 60, RUN[0] - 30), RUN[0])],
    ids=["in the attempt that failed", "in the attempt after a kill"],
)
def test_the_peak_of_a_run_that_restarted_is_that_of_all_its_attempts(server, failure, start):
    status = status_with(JOB, ended(start, start + 600))
    status["containerStatuses"][0] |= {"restartCount": 1, "lastState": failure}
    retried = observed(JOB, status, RUN[0] - 60, name="plain")

    assert measured(Watched(server), retried)["plain"][0] == (200, "partial")
