"""Measurements from Prometheus, which keeps the past and so is asked only when they are due."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from policies.right_size.estimator import DAY, DAYS_KEPT
from webhook.cluster.prometheus import Prometheus, PrometheusError
from webhook.measuring import queries
from webhook.measuring.pods import ObservedPod, WorkloadKey
from webhook.measuring.source import INTERVALS_PER_REFRESH, Bookmarks, DayUse, OnFailure, Samples

# A service of which Prometheus has nothing may just not have been scraped yet.
_INTERVALS_PER_RETRY = 20


class PrometheusSource:
    """Gives a service that has no history its last two weeks, and then keeps its day current."""

    settling_seconds = 5.0

    def __init__(
        self, prometheus: Prometheus, store: Bookmarks, interval: float, failed: OnFailure
    ) -> None:
        self._prometheus, self._store, self._interval = prometheus, store, interval
        self._failed = failed
        # When to ask next.
        self._due: dict[WorkloadKey, float] = {}

    def measure(self, pods: Sequence[ObservedPod], now: float) -> Iterator[Sequence[DayUse]]:
        services = defaultdict(list)
        for pod in pods:
            if pod.service:
                services[pod.key].append(pod)
        self._due = {key: self._due.get(key, now) for key in services}
        # Longest overdue first, so that a stream of new workloads cannot hold up the others.
        due = sorted((at, key) for key, at in self._due.items() if at <= now)
        wanted = [
            queries.ServicePods(key, services[key], self._since(key, now))
            for _, key in due
            if self._store.has_room(key)
        ]
        deadline = time.monotonic() + self._interval
        for batch in queries.batches(wanted):
            try:
                found = queries.service_days(self._prometheus, batch, now)
            except PrometheusError as error:
                self._failed("cannot read past use", error)
                # To the back of the queue, in case it is this batch that Prometheus refuses.
                self._due |= {each.key: now + self._interval / 2 for each in batch}
                return
            for key, days in found.items():
                intervals = INTERVALS_PER_REFRESH if days else _INTERVALS_PER_RETRY
                self._due[key] = now + intervals * self._interval
                yield days
            if time.monotonic() > deadline:
                return

    def samples_of(self, runs: Sequence[ObservedPod]) -> Mapping[str, Mapping[str, Samples]]:
        return queries.run_samples(self._prometheus, runs)

    def _since(self, key: WorkloadKey, now: float) -> float:
        day = max(self._store.updated_at(key) // DAY, now // DAY - DAYS_KEPT)
        return max(day * DAY, self._store.forgotten_at(key))
