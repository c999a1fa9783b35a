"""Filling a report from the counters that `podfit controller --account` exports."""

from collections.abc import Iterator, Mapping
from typing import Any

from policies.core.model.quantity import CPU, MEMORY
from webhook.accounting.ledger import RESERVED_METRICS, RESIZED_METRICS, Ledger, Line
from webhook.accounting.report import NO_LABEL, Group, Savings
from webhook.cluster.prometheus import Prometheus, PrometheusError, quote

# One leader accounts for one second a second.
_SEVERAL_COUNT = "sum(rate(podfit_accounted_seconds_total[10m])) > 1.5"


def fill_from_prometheus(
    report: Savings,
    prometheus: Prometheus,
    namespace: str | None,
    namespace_labels: Mapping[str, Mapping[str, str]],
) -> None:
    """`namespace` is None for all of them. Raises PrometheusError."""
    window = f"[{round(report.until - report.since)}s]"
    selector = f"{{pod_namespace={quote(namespace)}}}" if namespace else ""

    def increases(metric: str, by: str) -> Iterator[tuple[Ledger, Mapping[str, Any], float]]:
        query = f"sum by (pod_namespace, {by}) ({_growth(metric + selector + window)}) > 0"
        for labels, points in prometheus.query(query):
            name = labels.get("pod_namespace", "")
            if key := report.grouping.label:
                name = namespace_labels.get(name, {}).get(key) or NO_LABEL
            yield report.groups[Group(name)], labels, points[0][1]

    accounted = prometheus.query(f"sum({_growth('podfit_accounted_seconds_total' + window)})")
    report.covered = min(sum(each.points[0][1] for each in accounted), report.until - report.since)
    if prometheus.query(_SEVERAL_COUNT):
        report.warnings.append(
            "the figures are the sum of several controllers' counters: this Prometheus holds "
            "several clusters, or scrapes one controller twice"
        )
    if not report.covered:
        raise PrometheusError(
            "Prometheus has no counters of podfit for that time; set controller.account.enabled "
            "in the chart, and have Prometheus scrape the controller"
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
