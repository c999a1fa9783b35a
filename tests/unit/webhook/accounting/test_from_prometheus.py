"""Which counters `podfit savings --prometheus` asks for."""

import re

import pytest

from webhook.accounting.arguments import Grouping
from webhook.accounting.from_prometheus import fill_from_prometheus
from webhook.accounting.report import Savings
from webhook.cluster.prometheus import Prometheus, Series


@pytest.mark.parametrize(
    ("namespaces", "labels", "selector"),
    [
        (None, {}, ""),
        (("shop",), {}, 'pod_namespace=~"shop"'),
        (("shop", "ci", "shop"), {}, 'pod_namespace=~"ci|shop"'),
        (("shop", "ci"), {"cluster": "eu"}, 'cluster="eu",pod_namespace=~"ci|shop"'),
    ],
)
def test_each_namespace_is_asked_for_but_the_time_counted_is_the_clusters(
    monkeypatch, namespaces, labels, selector
):
    asked = set()

    def answer(query, **_):
        asked.update(re.findall(r"(podfit_\w+)\{(.*?)\}", query))
        return [Series({}, [(0, 3600)])] if query.startswith("sum((") else []

    prometheus = Prometheus("http://prometheus.invalid", labels=labels)
    monkeypatch.setattr(prometheus, "query", answer)

    report = Savings("prometheus", Grouping("namespace"), 0, 3600)
    fill_from_prometheus(report, prometheus, namespaces, {})

    asked.remove(("podfit_accounted_seconds_total", prometheus.matchers))
    assert [each for _, each in asked] == [selector] * 5
