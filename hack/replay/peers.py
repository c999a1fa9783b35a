"""The rules that podfit is compared with, reimplemented with their default settings.

A rule sees one workload. `learn` is given each period once it has ended, with the CPU request that
it ended with. `requests` answers with CPU and memory for a period that is about to start, or None
where it has no opinion, and may read only its start and its declared requests.
"""

import math
from collections import Counter, deque

from hack.replay.traces import DAY


class Declared:
    def __init__(self, service):
        pass

    def learn(self, period, cpu_request):
        pass

    def requests(self, period):
        return None, None


class _Histogram:
    """Each bucket is 5 % wider than the last, and weights halve every day."""

    def __init__(self, first_bucket):
        self._first = first_bucket
        self._weights = Counter()
        self._origin = None

    def add(self, value, weight, time):
        self._origin = time if self._origin is None else self._origin
        bucket = int(math.log(value * 0.05 / self._first + 1, 1.05))
        self._weights[bucket] += weight * 2 ** ((time - self._origin) / DAY)

    def upper_edge(self, share):
        left = share * sum(self._weights.values())
        for bucket in sorted(self._weights):
            left -= self._weights[bucket]
            if left <= 0:
                break
        return self._first * (1.05 ** (bucket + 1) - 1) / 0.05


class Vpa:
    """The 90th percentile and 15 %, of CPU samples and of each container's daily memory peak."""

    def __init__(self, service):
        self._cpu, self._memory = _Histogram(10), _Histogram(1e7 / 2**20)

    def learn(self, period, cpu_request):
        uses = period.cpu_means(60)
        step = period.seconds / len(uses)
        for index, use in enumerate(uses):
            self._cpu.add(use, step, period.end - period.seconds + (index + 1) * step)
        self._memory.add(max(period.memory), 1, period.end)

    def requests(self, period):
        cpu, memory = (each.upper_edge(0.9) * 1.15 for each in (self._cpu, self._memory))
        return max(cpu, 25), max(memory, 250)


class Krr:
    """Over 14 days, the busiest pod's 95th percentile of CPU, and the memory peak and 15 %."""

    def __init__(self, service):
        self._service = service
        self._window = deque()

    def learn(self, period, cpu_request):
        cpu = period.cpu if self._service else _p95(period.cpu_means(75))
        self._window.append((period.end, cpu, max(period.memory)))

    def requests(self, period):
        while self._window and self._window[0][0] <= period.start - 14 * DAY:
            self._window.popleft()
        if not self._window:
            return None, None
        _, cpus, peaks = zip(*self._window, strict=True)
        # A service's days are those of one pod.
        cpu = _p95([use for day in cpus for use in day]) if self._service else max(cpus)
        return max(cpu, 10), max(max(peaks) * 1.15, 100)


def _p95(values):
    """Interpolated, as Prometheus does."""
    ordered, rank = sorted(values), 0.95 * (len(values) - 1)
    low = ordered[math.floor(rank)]
    return low + (ordered[math.ceil(rank)] - low) * (rank % 1)
