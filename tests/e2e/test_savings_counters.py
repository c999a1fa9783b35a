"""How `savings --prometheus` adds up counters that start again, on Prometheus and on Thanos."""

import json
import re
import time

import pytest

from tests.harness.prometheus import Prometheus
from tests.harness.prometheus_stand_in import StandIn, success
from tests.support.commands import flat, run
from webhook.cluster import prometheus as client

HOUR, DAY = 3600, 86_400
CORE_SECONDS = "podfit_reserved_cpu_core_seconds_total"


def batch(ago, core_hours):
    """A series is there from zero, grows for an hour, and is dropped an hour later."""
    return [(ago - age, core_hours * min(age, HOUR)) for age in range(0, 2 * HOUR, 60)]


# By namespace: the samples as seconds ago and core-seconds, and the core-hours that they amount to.
COUNTERS = {
    "nightly": (
        [each for night in range(30) for each in batch((29.5 - night) * DAY, 1 + night % 3)],
        60,
    ),
    "large-then-small": (batch(2 * DAY, 20) + batch(DAY, 1), 21),
    # The counter was high when the time in question began, and the controller then restarted.
    "restarted": ([(ago, value + 900 * HOUR) for ago, value in batch(DAY, 1)] + batch(9000, 1), 2),
    "burst": ([(115, 0), (85, HOUR), (55, HOUR), (25, HOUR)], 1),
    "two-samples": ([(55, HOUR), (25, 2 * HOUR)], 1),
}


def without_resets(samples):
    carried = previous = 0
    for at, value in samples:
        carried += previous if value < previous else 0
        previous = value
        yield at, carried + value


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    now = time.time()
    past = [("podfit_accounted_seconds_total", {}, [(now - 3600, 0), (now - 30, 3570)])]
    for namespace, (samples, _) in COUNTERS.items():
        labels = {"pod_namespace": namespace, "category": "regular", "size": "written"}
        past.append((CORE_SECONDS, labels, [(now - ago, value) for ago, value in samples]))
    past += [(f"adjusted_{name}", labels, [*without_resets(each)]) for name, labels, each in past]
    with Prometheus(tmp_path_factory.mktemp("counters"), past) as server:
        yield server


@pytest.fixture(params=["Prometheus", "Thanos"])
def url(request, server, monkeypatch):
    """Thanos takes the resets out of the samples that it gives to four functions, and no other."""
    query = client.Prometheus.query

    def as_thanos(self, expression, **options):
        adjusted = re.sub(r"\b(increase|i?rate|resets)\(", r"\1(adjusted_", expression)
        return query(self, adjusted, **options)

    if request.param == "Thanos":
        monkeypatch.setattr(client.Prometheus, "query", as_thanos)
    return server.url


@pytest.mark.parametrize("namespace", COUNTERS)
def test_every_batch_counts_once(url, namespace, tmp_path):
    flags = (f"--kubeconfig={tmp_path / 'none'}", f"--prometheus={url}", "--since=30d", "-ojson")

    result = run("savings", "-n", namespace, *flags)

    assert result.exit_code == 0, result.output
    found = json.loads(result.stdout)["total"]["written"]["coreHours"]
    assert found == pytest.approx(COUNTERS[namespace][1], rel=0.01)


def savings(url, tmp_path, *flags):
    return run("savings", "-A", f"--kubeconfig={tmp_path / 'none'}", f"--prometheus={url}", *flags)


def test_a_label_picks_one_cluster(tmp_path):
    now, past = time.time(), []
    for cluster, cores in (("here", 1), ("there", 30)):
        labels = {"cluster": cluster, "pod_namespace": "ci", "category": "regular"}
        for name, rate in (("podfit_accounted_seconds_total", 1), (CORE_SECONDS, cores)):
            samples = [(now - HOUR + age, rate * age) for age in range(0, HOUR + 1, 60)]
            past.append((name, labels | {"size": "written"}, samples))

    with Prometheus(tmp_path, past) as server:
        both, one, neither = (
            savings(server.url, tmp_path, "-ojson", *flags)
            for flags in ([], ["--prometheus-label=cluster=here"], ["--prometheus-label=cluster=x"])
        )

    assert "--prometheus-label picks one" in both.stdout
    assert "several clusters" not in one.stdout
    assert json.loads(one.stdout)["total"]["written"]["coreHours"] == pytest.approx(1, rel=0.01)
    assert 'no counters of podfit with cluster="x"' in flat(neither.output)


@pytest.mark.parametrize("output", ["table", "json", "csv"])
def test_a_partial_answer_is_used_and_said_to_be_so(server, tmp_path, output):
    def lacking_a_store(form):
        return success(server.query(form["query"]), warnings=["store-1 is down"])

    with StandIn(lacking_a_store) as thanos:
        result = savings(thanos.url, tmp_path, "-o", output)

    assert result.exit_code == 0, result.output
    assert output == "table" or "nightly" in result.stdout
    assert flat(result.output).count("only part of the data: store-1 is down") == 1


def test_an_empty_partial_answer_is_not_blamed_on_the_chart(tmp_path):
    with StandIn(lambda _: success(isPartial=True)) as server:
        result = savings(server.url, tmp_path)

    assert result.exit_code == 2
    assert "only part of the data" in flat(result.output)
