"""The polled samples of one container of a service over one day, in bounded memory."""

import math
from array import array
from functools import lru_cache

from policies.right_size.estimator import cpu_share, percentile
from webhook.measuring.pods import Allotment, ObservedPod
from webhook.measuring.source import DayUse

# Samples of CPU are counted in buckets. Each is this much wider than the last, up to 500 cores.
_BUCKET_GROWTH = 1.08
_BUCKETS = 172


class DayTally:
    """Over all the replicas that have the same written requests."""

    __slots__ = ("_counts", "_newest", "_peak", "_seconds", "last_at")

    def __init__(self, pod: ObservedPod, container: Allotment, at: float) -> None:
        self.last_at = at
        self._newest = pod, container
        self._peak, self._seconds = 0, 0.0
        self._counts = array("I", bytes(4 * _BUCKETS))

    def add(
        self, pod: ObservedPod, container: Allotment, at: float, cpu: int, mib: int, patience: float
    ) -> None:
        if at > self.last_at:
            self._seconds += min(at - self.last_at, patience)
            self.last_at = at
        # This runs for every container in every pass, where calls of `max` would be most of it.
        if pod.created > self._newest[0].created:
            self._newest = pod, container
        if mib > self._peak:
            self._peak = mib
        self._counts[_bucket(cpu)] += 1

    def use(self) -> DayUse:
        bucket = percentile((e for e in enumerate(self._counts) if e[1]), cpu_share(service=True))
        cpu = math.ceil(_BUCKET_GROWTH**bucket)
        return DayUse(*self._newest, self.last_at, self._seconds, self._peak, cpu)


@lru_cache(maxsize=4096)
def _bucket(millicores: int) -> int:
    return min(math.ceil(math.log(millicores or 1, _BUCKET_GROWTH)), _BUCKETS - 1)
