"""The polled samples of one service over one day, in bounded memory."""

import math
from array import array
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import compress

from policies.core.model.capacity import Capacity, in_mib
from policies.right_size.estimator import CPU_SHARE, percentile
from webhook.measuring.metrics_api import PodSample
from webhook.measuring.pods import Allotment, ObservedPod
from webhook.measuring.source import START_SECONDS, DayUse, ReplicaUse
from webhook.measuring.track import patience

# Samples of CPU are counted in buckets. Each is this much wider than the last, up to 500 cores.
_BUCKET_GROWTH = 1.08
_BUCKETS = 172
_LARGEST_COUNT = 2**16 - 1


class _Replica:
    """One container of one pod."""

    __slots__ = ("container", "counts", "first_at", "last_at", "peak", "pod", "seconds", "start")

    def __init__(self, pod: ObservedPod, container: Allotment, at: float) -> None:
        self.pod, self.container, self.last_at = pod, container, at
        self.peak = self.start = 0
        self.seconds, self.first_at = 0.0, at
        self.counts = array("H", bytes(2 * _BUCKETS))

    def add(self, at: float, use: Capacity, age: float, is_well: bool, longest_gap: float) -> None:
        self.peak = max(self.peak, in_mib(use.memory))
        # The busiest part of a start comes first, so one that was joined late is not known.
        if age <= longest_gap or (self.start and age <= START_SECONDS):
            self.start = max(self.start, use.cpu, 1)
        if is_well:
            self.seconds += min(max(at - self.last_at, 0), longest_gap)
            if self.counts[bucket := _bucket(use.cpu)] == _LARGEST_COUNT:
                self.counts = array("H", (-(-count // 2) for count in self.counts))
            self.counts[bucket] += 1
        self.last_at = max(self.last_at, at)

    def use(self) -> ReplicaUse:
        counted = [(each, self.counts[each]) for each in compress(range(_BUCKETS), self.counts)]
        cpu = math.ceil(_BUCKET_GROWTH ** percentile(counted, CPU_SHARE)) if counted else None
        return ReplicaUse(self.seconds, self.peak, cpu, start=self.start)


class DayTally:
    __slots__ = ("_present", "_replicas", "_totals", "last_at")

    def __init__(self) -> None:
        self.last_at = 0.0
        self._present = 1
        # By pod id and container.
        self._replicas: dict[tuple[str, str], _Replica] = {}
        # By container, the highest use of all replicas together.
        self._totals: dict[str, Capacity] = {}

    def add(
        self, pods: Sequence[ObservedPod], samples: Mapping[str, PodSample], interval: float
    ) -> None:
        """One poll of all the service's running pods. `samples` are by the pod's name."""
        self._present, uses = len(pods), defaultdict(list)
        for pod in pods:
            if (sample := samples.get(pod.name)) is None:
                continue
            at, longest_gap = sample.at, patience(sample.window, interval)
            self.last_at = max(self.last_at, at)
            for container, life in pod.containers:
                if container.role != "init" and (use := sample.containers.get(container.name)):
                    if (replica := self._replicas.get(key := (pod.id, container.name))) is None:
                        replica = self._replicas[key] = _Replica(pod, container, at)
                    replica.container = container
                    is_well = at < life.unwell_since(at)
                    replica.add(at, use, at - (life.start or 0), is_well, longest_gap)
                    uses[container.name].append(use)
        for name, seen in uses.items():
            # A replica with no sample is taken to be like the others.
            cpu, memory = (sum(each) * len(pods) // len(seen) for each in zip(*seen, strict=True))
            self._totals[name] = Capacity(cpu, memory).at_least(self._totals.get(name, Capacity(1)))

    def uses(self) -> Iterator[DayUse]:
        alike = defaultdict(list)
        for each in self._replicas.values():
            alike[each.container[:3]].append(each)
        for replicas in alike.values():
            newest = max(replicas, key=lambda each: each.pod.created)
            cpu, memory = self._totals[newest.container.name]
            end, uses = max(each.last_at for each in replicas), [each.use() for each in replicas]
            yield DayUse(
                newest.pod, newest.container, end, uses, self._present, (cpu, in_mib(memory))
            )

    def peak(self, pod: ObservedPod, container: str, at: float) -> int:
        """The MiB that the container has reached today, if it was seen before `at`."""
        replica = self._replicas.get((pod.id, container))
        return replica.peak if replica and replica.first_at <= at else 0


@lru_cache(maxsize=4096)
def _bucket(millicores: int) -> int:
    return min(math.ceil(math.log(millicores or 1, _BUCKET_GROWTH)), _BUCKETS - 1)
