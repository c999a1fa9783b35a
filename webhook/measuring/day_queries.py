"""What Prometheus has of services, day by day. It needs cAdvisor's series and nothing else."""

import math
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial

from policies.core.model.times import DAY
from policies.right_size.estimator import CPU_SHARE
from webhook.cluster.prometheus import Prometheus, RefusedError, escape, quote
from webhook.measuring import promql
from webhook.measuring.pods import ObservedPod, WorkloadKey
from webhook.measuring.promql import BY_CONTAINER, CPU_SERIES, MEMORY_SERIES, ContainerKey, Reader
from webhook.measuring.source import START_SECONDS, DayUse, OnFailure, ReplicaUse, ServiceUse

_RESIDENT_SERIES = "container_memory_rss"
_STEP_SECONDS = 60
# The last samples of a day may still be on their way, so they are read once more.
_ARRIVAL_SECONDS = 300
# Each restart makes a new series. A crash loop makes one every five minutes.
_MOST_SERIES_IN_A_DAY = 24
# What a container had used by its first sample, it is taken to have used in this time.
_BEFORE_THE_FIRST_SAMPLE_SECONDS = 30
_MOST_NAMES = 8
# A pod's name less what tells it from the other replicas. Prometheus adds those up by this.
_STEM = "(.+?)(?:(?:-[4-9bcdf]{6,10})?-[a-z0-9]{5}|-[0-9]+)?"


class ServicePods:
    """A workload that is measured by the day, with its present pods."""

    def __init__(self, pods: Sequence[ObservedPod], since: float) -> None:
        """Its use is wanted from the Unix time `since`."""
        self.newest = max(pods, key=lambda pod: pod.created)
        self.key, self.since = self.newest.key, since
        self.by_name = {pod.name: pod for pod in pods}

    def may_have_had(self, pod: str) -> bool:
        return bool(self.newest.siblings and re.fullmatch(self.newest.siblings, pod))

    @cached_property
    def pattern(self) -> str:
        """For the names of its pods. It finds those that have gone, without kube-state-metrics."""
        odd = [name for name in self.by_name if not self.may_have_had(name)]
        named = list(map(escape, odd))
        if len(odd) > _MOST_NAMES:
            # So many would make the query too long. The pods of others that this finds are ignored.
            named = [escape(os.path.commonprefix(odd)) + ".*"]  # noqa: RUF071
        return "|".join(filter(None, (self.newest.siblings, *named)))


def read_services(
    prometheus: Prometheus, services: Iterable[ServicePods], now: float, failed: OnFailure
) -> Iterator[ServiceUse]:
    """Up to nine queries a day for 100 services. Raises PrometheusError if the server fails."""

    def refused(service: ServicePods, error: RefusedError) -> ServiceUse:
        failed("cannot read the use of {}/{}".format(*service.key), error)
        return ServiceUse(service.key, (), is_whole=False)

    batches = promql.batches(services, lambda each: each.key[0] + each.pattern)
    return promql.halving(((each, partial(_read, prometheus, now)) for each in batches), refused)


def _read(prometheus: Prometheus, now: float, batch: Sequence[ServicePods]) -> Iterator[ServiceUse]:
    found: dict[WorkloadKey, list[DayUse]] = {each.key: [] for each in batch}
    is_whole = True
    for day in range(int(min(each.since for each in batch) // DAY), int(now // DAY) + 1):
        end = min((day + 1) * DAY - 1, now)
        by_start = defaultdict(list)
        for service in batch:
            by_start[max(service.since, day * DAY)].append(service)
        for start, group in by_start.items():
            if end - start >= 1:
                reader = Reader(prometheus, (s.key[0] for s in group), (s.pattern for s in group))
                for use in _Day(reader, int(end - start), end).uses(group, now):
                    found[use.pod.key].append(use)
                is_whole &= reader.is_whole
    for key, days in found.items():
        yield ServiceUse(key, days, is_whole, now - _ARRIVAL_SECONDS if is_whole else 0)


class _Day:
    """The answers about one day. Where nothing ran, one query is enough."""

    def __init__(self, reader: Reader, seconds: int, end: float) -> None:
        self._reader, self._seconds, self._end = reader, seconds, end
        self._peaks = {k: v for k, v in reader.peaks(MEMORY_SERIES, seconds, end).items() if v > 0}

    def uses(self, services: Sequence[ServicePods], now: float) -> Iterator[DayUse]:
        """Pods that have gone are taken to have been written like the newest one."""
        if not self._peaks:
            return
        replicas, (cpu, memory) = self._replicas(), self._totals()
        present = {(each.key[0], name) for each in services for name in each.by_name}
        names = defaultdict(set)
        for namespace, pod, _ in replicas:
            names[namespace].add(pod)
        for service in services:
            namespace, newest = service.key[0], service.newest
            gone = (pod for pod in names[namespace] if (namespace, pod) not in present)
            pods = [*service.by_name, *filter(service.may_have_had, gone)]
            for container in newest.allotments:
                keys = [key for p in pods if (key := (namespace, p, container.name)) in replicas]
                if not keys or container.role == "init":
                    continue
                uses = [self._while_well(replicas[key], key, service, now) for key in keys]
                stems = {(namespace, re.sub(f"^{_STEM}$", r"\1", k[1]), k[2]) for k in keys}
                cores, size = (sum(each.get(stem, 0) for stem in stems) for each in (cpu, memory))
                total = math.ceil(round(cores * 1000, 3)) or 1, math.ceil(size / promql.MIB_BYTES)
                yield DayUse(newest, container, self._end, uses, len(service.by_name), total)

    def _while_well(
        self, use: ReplicaUse, key: ContainerKey, service: ServicePods, now: float
    ) -> ReplicaUse:
        """Prometheus may not know when a container was ready, so its present status must tell."""
        pod = service.by_name.get(key[1])
        lives = (life for each, life in (pod.containers if pod else ()) if each.name == key[2])
        is_unwell = any(life.unwell_since(now) < self._end for life in lives)
        return use._replace(seconds=0, cpu=None) if is_unwell else use

    def _replicas(self) -> dict[ContainerKey, ReplicaUse]:
        reader, window = self._reader, f"[{self._seconds}s]"
        memory = MEMORY_SERIES + reader.selector
        resident = reader.peaks(_RESIDENT_SERIES, self._seconds, self._end)
        steps = self._ask(f"count_over_time(({BY_CONTAINER} ({memory})){self._steps})")
        cores = self._ask(f"quantile_over_time({CPU_SHARE}, ({reader.cores}){self._steps})")
        lives = self._ask(f"count by (namespace, pod, container) (max_over_time({memory}{window}))")
        starts, found = self._starts(), {}
        for key, peak in self._peaks.items():
            is_well = lives.get(key, 0) <= _MOST_SERIES_IN_A_DAY
            found[key] = ReplicaUse(
                seconds=steps.get(key, 0) * _STEP_SECONDS if is_well else 0,
                peak=math.ceil(peak),
                cpu=round(cores[key] * 1000) if is_well and key in cores else None,
                resident=math.ceil(resident.get(key, 0)),
                start=max(round(starts[key] * 1000), 1) if key in starts else 0,
            )
        return found

    def _starts(self) -> dict[ContainerKey, float]:
        """The most cores in the first minutes of each series that began on this day.

        One that only seems new, after a gap in scraping, has a high first value, which is safe.
        """
        counter, window = CPU_SERIES + self._reader.selector, f"{self._seconds}s"
        new = f"min_over_time({counter}[{window}]) unless {counter} offset {window}"
        if not (firsts := self._ask(f"{BY_CONTAINER} ({new})")):
            return {}
        young = f"irate({counter}[5m]) unless {counter} offset {START_SECONDS}s"
        rates = self._ask(f"{BY_CONTAINER} (max_over_time(({young})[{window}:30s]))")
        return {
            key: min(
                max(used / _BEFORE_THE_FIRST_SAMPLE_SECONDS, rates.get(key, 0)), promql.MOST_CORES
            )
            for key, used in firsts.items()
        }

    def _totals(self) -> Iterator[dict[ContainerKey, float]]:
        """The most cores, and then bytes, of the pods whose names have one stem."""
        held = f"{BY_CONTAINER} ({MEMORY_SERIES}{self._reader.selector} < {promql.MOST_BYTES})"
        for use in (self._reader.cores, held):
            stemmed = f'label_replace({use}, "stem", "$1", "pod", {quote(_STEM)})'
            summed = f"sum by (namespace, stem, container) ({stemmed})"
            highest = f"max_over_time(({summed}){self._steps})"
            yield self._ask(f'label_replace({highest}, "pod", "$1", "stem", "(.*)")')

    @property
    def _steps(self) -> str:
        return f"[{self._seconds}s:{_STEP_SECONDS}s]"

    def _ask(self, expression: str) -> dict[ContainerKey, float]:
        return self._reader.values(expression, self._end)
