"""Measurements from Prometheus, which keeps the past and so is asked only when they are due."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from policies.core.model.times import DAY
from policies.right_size.estimator import DAYS_KEPT
from webhook.cluster.prometheus import Prometheus, PrometheusError
from webhook.measuring.day_queries import ServicePods, read_services
from webhook.measuring.pods import ObservedPod, WorkloadKey
from webhook.measuring.run_queries import read_runs
from webhook.measuring.source import (
    INTERVALS_PER_REFRESH,
    Bookmarks,
    OnFailure,
    RunUse,
    ServiceUse,
)

# After an answer that was partial, or empty: the service may just not have been scraped yet.
_INTERVALS_PER_RETRY = 20


class PrometheusSource:
    """Gives a service its last two weeks, and then keeps its day current."""

    keeps_the_past = True

    def __init__(
        self, prometheus: Prometheus, store: Bookmarks, interval: float, failed: OnFailure
    ) -> None:
        self._prometheus, self._store, self._interval = prometheus, store, interval
        self._failed = failed
        # When to ask next.
        self._due: dict[WorkloadKey, float] = {}

    def measure(self, pods: Sequence[ObservedPod], now: float) -> Iterator[ServiceUse]:
        services = defaultdict(list)
        for pod in pods:
            if pod.service:
                services[pod.key].append(pod)
        self._due = {key: self._due.get(key, now) for key in services}
        # Longest overdue first, so that a stream of new workloads cannot hold up the others.
        due = sorted((at, key) for key, at in self._due.items() if at <= now)
        wanted = (
            ServicePods(services[key], self._since(key, now))
            for _, key in due
            if self._store.has_room(key)
        )
        try:
            for use in read_services(self._prometheus, wanted, now, self._failed):
                is_done = use.days and use.is_whole
                intervals = INTERVALS_PER_REFRESH if is_done else _INTERVALS_PER_RETRY
                self._due[use.key] = now + intervals * self._interval
                yield use
        except PrometheusError as error:
            self._failed("cannot read the past use of services", error)
            # The first go to the back of the queue, in case it is they that the server fails on.
            waiting = [key for _, key in due if self._due[key] <= now]
            self._due |= dict.fromkeys(waiting[: -(-len(waiting) // 2)], now + self._interval / 2)

    def look_back(self, pods: Sequence[ObservedPod], now: float) -> Iterator[RunUse]:
        unread = {pod.id: pod for pod in pods}
        try:
            for use in read_runs(self._prometheus, pods, now, self._failed):
                del unread[use.pod.id]
                yield use
        except PrometheusError as error:
            self._failed("cannot read the use of finished runs", error)
            yield from (RunUse(pod, None, is_whole=False, again_at=now) for pod in unread.values())

    def _since(self, key: WorkloadKey, now: float) -> float:
        day = max(self._store.read_until(key) // DAY, now // DAY - DAYS_KEPT)
        # Rounded up, so that histories which were deleted together are still read together.
        period = INTERVALS_PER_REFRESH * self._interval
        return max(day * DAY, math.ceil(self._store.forgotten_at(key) / period) * period)
