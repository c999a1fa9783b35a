"""Ledgers as Prometheus counters. Their number is bounded for each namespace."""

from collections.abc import Collection, Mapping

from prometheus_client import Counter

from webhook.accounting.ledger import RESERVED_METRICS, RESIZED_METRICS, Ledger

# Not `namespace`, which a scrape would overwrite with the controller's own.
_NAMESPACE = "pod_namespace"
_BY_POLICY = (_NAMESPACE, "category", "direction", "policy")
# Long enough for the last value of a namespace that has emptied to be scraped.
_KEPT_SECONDS = 3600

ACCOUNTED = Counter("podfit_accounted_seconds_total", "Time that this instance has accounted for.")
_UNCLAIMED = Counter(
    "podfit_unclaimed_pod_seconds_total",
    "Time of pods that count as saving nothing, because an autoscaler adds replicas (autoscaled) "
    "or because podfit cannot have written their record (misfit).",
    (_NAMESPACE, "reason"),
)
_RESERVED = {
    resource: Counter(
        name, "Requests over time, as written and as sized.", (_NAMESPACE, "category", "size")
    )
    for resource, name in RESERVED_METRICS.items()
}
_RESIZED = {
    resource: Counter(name, "How far each policy changed requests, over time.", _BY_POLICY)
    for resource, name in RESIZED_METRICS.items()
}


class Counters:
    def __init__(self, policies: Collection[str]) -> None:
        """Anyone can name a policy in a record, so all but these are counted as `other`."""
        self._policies = policies
        self._last_seen: dict[str, float] = {}

    def add(self, ledgers: Mapping[str, Ledger], now: float) -> None:
        """`ledgers` are by namespace. A line with nothing in it still makes its series appear."""
        for namespace, ledger in ledgers.items():
            self._last_seen[namespace] = now
            for (category, resource, measure, policy), amount in ledger.lines.items():
                if policy:
                    name = policy if policy in self._policies else "other"
                    _RESIZED[resource].labels(namespace, category, measure, name).inc(amount)
                else:
                    _RESERVED[resource].labels(namespace, category, measure).inc(amount)
            for doubt, seconds in ledger.unclaimed.items():
                _UNCLAIMED.labels(namespace, doubt).inc(seconds)

    def drop_idle(self, now: float) -> None:
        """Namespaces come and go, and their series must not pile up."""
        for namespace in [n for n, at in self._last_seen.items() if now - at > _KEPT_SECONDS]:
            del self._last_seen[namespace]
            for counter in (_UNCLAIMED, *_RESERVED.values(), *_RESIZED.values()):
                counter.remove_by_labels({_NAMESPACE: namespace})
