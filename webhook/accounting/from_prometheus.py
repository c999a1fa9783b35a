"""Filling a report from the counters that `podfit controller --account` exports."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from policies.core.model.quantity import CPU, MEMORY
from webhook.accounting.ledger import RESERVED_METRICS, RESIZED_METRICS, Ledger, Line
from webhook.accounting.report import NO_LABEL, Group, Savings
from webhook.cluster.prometheus import (
    PartialAnswerError,
    Prometheus,
    PrometheusError,
    Series,
    one_of,
)

# One leader accounts for one second a second.
_SEVERAL_COUNT = "sum(rate({}[10m])) > 1.5"
# Enough for tens of thousands of namespaces. A command has more memory than the controller.
_MAX_ANSWER_BYTES = 64 * 2**20


class _Asker:
    """Makes do with a partial answer, and has the report say so once."""

    def __init__(self, prometheus: Prometheus, report: Savings) -> None:
        self._prometheus, self._report = prometheus, report
        self.gap: PartialAnswerError | None = None

    def __call__(self, query: str) -> list[Series]:
        try:
            return self._prometheus.query(query, max_bytes=_MAX_ANSWER_BYTES)
        except PartialAnswerError as error:
            if not self.gap:
                self._report.warnings.append(f"the figures are incomplete: {error}")
            self.gap = error
            return error.series


def fill_from_prometheus(
    report: Savings,
    prometheus: Prometheus,
    namespaces: Collection[str] | None,
    namespace_labels: Mapping[str, Mapping[str, str]],
) -> None:
    """`namespaces` is None for all of them. Raises PrometheusError."""
    window = f"[{round(report.until - report.since)}s]"
    in_namespace = f"pod_namespace=~{one_of(namespaces)}" if namespaces else ""
    selector = f"{{{prometheus.matchers}{in_namespace}}}"
    seconds_counted = f"podfit_accounted_seconds_total{{{prometheus.matchers}}}"
    ask = _Asker(prometheus, report)

    def increases(metric: str, by: str) -> Iterator[tuple[Ledger, Mapping[str, Any], float]]:
        query = f"sum by (pod_namespace, {by}) ({_growth(metric + selector + window)}) > 0"
        for labels, points in ask(query):
            name = labels.get("pod_namespace", "")
            if key := report.grouping.label:
                name = namespace_labels.get(name, {}).get(key) or NO_LABEL
            yield report.groups[Group(name)], labels, points[0][1]

    accounted = ask(f"sum({_growth(seconds_counted + window)})")
    report.covered = min(sum(each.points[0][1] for each in accounted), report.until - report.since)
    if ask(_SEVERAL_COUNT.format(seconds_counted)):
        report.warnings.append(
            "the figures are the sum of several controllers' counters: this Prometheus holds "
            "several clusters, of which --prometheus-label picks one, or scrapes one controller "
            "twice"
        )
    if not report.covered and ask.gap:
        raise ask.gap
    if not report.covered:
        labelled = f" with {prometheus.matchers.rstrip(',')}" if prometheus.matchers else ""
        raise PrometheusError(
            f"Prometheus has no counters of podfit{labelled} for that time; set "
            "controller.account.enabled in the chart, and have Prometheus scrape the controller"
        )
    for resource in (CPU, MEMORY):
        reserved, resized = RESERVED_METRICS[resource], RESIZED_METRICS[resource]
        for ledger, of, amount in increases(reserved, "category, size"):
            ledger.lines[Line(of["category"], resource, of["size"])] += amount
        for ledger, of, amount in increases(resized, "category, direction, policy"):
            ledger.lines[Line(of["category"], resource, of["direction"], of["policy"])] += amount
    for ledger, of, seconds in increases("podfit_unclaimed_pod_seconds_total", "reason"):
        ledger.unclaimed[of["reason"]] += seconds


def _growth(samples: str) -> str:
    """How much a counter grew, whether or not it started again from zero.

    `increase` adds up to 1.1 scrape intervals at each end, which overstates a short burst. The
    distance from the lowest sample to the highest is exact, but only without a reset, and Thanos
    hides resets from `resets`. So the distance counts where extrapolation explains the difference.
    """
    distance = f"(max_over_time({samples}) - min_over_time({samples}))"
    increase = f"increase({samples})"
    least = f"{increase} * (1 - 2.2 / count_over_time({samples}))"
    return f"({distance} <= {increase} >= {least}) or {increase}"
