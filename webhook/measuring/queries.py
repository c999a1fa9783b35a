"""Past use, from cAdvisor's two series in Prometheus. The controller and `audit` both read it."""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

from policies.right_size.estimator import DAY, cpu_share, percentile
from webhook.cluster.prometheus import Prometheus, escape, one_of, quote
from webhook.measuring.pods import ObservedPod, WorkloadKey
from webhook.measuring.source import DayUse, Sample, Samples

T = TypeVar("T")

MEMORY_SERIES = "container_memory_working_set_bytes"
CPU_SERIES = "container_cpu_usage_seconds_total"
# How many services or runs one query asks about.
BATCH_SIZE = 100
# Two missed scrapes, where they are a minute apart.
_PATIENCE_SECONDS = 150
_STEP_SECONDS = 300
# Servers may refuse a longer one, and one very long run must not hold up the rest of its batch.
_LONGEST_RANGE_SECONDS = 30 * DAY
_BY_CONTAINER = "max by (namespace, pod, container)"
_MIB = 2**20


class ServicePods(NamedTuple):
    """A workload that is measured by the day, with its present pods."""

    key: WorkloadKey
    pods: Sequence[ObservedPod]
    # The Unix time from which its use is wanted.
    since: float

    @property
    def pod_names(self) -> str:
        """A regular expression. It finds pods that have gone too, without kube-state-metrics."""
        usual = self.pods[0].siblings
        odd = (pod.name for pod in self.pods if not (usual and re.fullmatch(usual, pod.name)))
        return "|".join(filter(None, (usual, *map(escape, odd))))


class _PodDay(NamedTuple):
    peak: float
    cpu: float | None
    seconds: float


def batches(items: Sequence[T], size: int = BATCH_SIZE) -> Iterator[Sequence[T]]:
    return (items[first : first + size] for first in range(0, len(items), size))


def run_samples(
    prometheus: Prometheus, runs: Sequence[ObservedPod]
) -> dict[str, dict[str, Samples]]:
    """The samples of a batch of runs that have ended, by pod id and container. Two queries."""
    spans = [
        (life.start, life.end) for pod in runs for life in pod.lives if life.start and life.end
    ]
    if not spans:
        return {}
    end = max(end for _, end in spans) + 1
    seconds = max(math.ceil(end - min(start for start, _ in spans)), 0) + _PATIENCE_SECONDS
    seconds = min(seconds, _LONGEST_RANGE_SECONDS)
    selector = _selector([pod.namespace for pod in runs], one_of(pod.name for pod in runs))
    cpu: dict[tuple[str, ...], list[Sample]] = defaultdict(list)
    memory: dict[tuple[str, ...], list[Sample]] = defaultdict(list)
    for labels, points in prometheus.query(f"{MEMORY_SERIES}{selector}[{seconds}s]", end):
        memory[_container(labels)] += (Sample(at, 0, use / _MIB) for at, use in points)
    for labels, points in prometheus.query(f"{CPU_SERIES}{selector}[{seconds}s]", end):
        cpu[_container(labels)] += (
            Sample(at, at - before, (total - earlier) / (at - before) * 1000)
            for (before, earlier), (at, total) in itertools.pairwise(points)
            if total >= earlier and 0 < at - before <= 2 * _PATIENCE_SECONDS
        )

    def samples(*key: str) -> Samples:
        return Samples(sorted(cpu[key]), sorted(memory[key]), _PATIENCE_SECONDS)

    return {
        pod.id: {each.name: samples(pod.namespace, pod.name, each.name) for each in pod.allotments}
        for pod in runs
    }


def service_days(
    prometheus: Prometheus, services: Sequence[ServicePods], now: float
) -> dict[WorkloadKey, list[DayUse]]:
    """The days of a batch of services. Three queries for each day."""
    found: dict[WorkloadKey, list[DayUse]] = {each.key: [] for each in services}
    for day in range(int(min(each.since for each in services) // DAY), int(now // DAY) + 1):
        end = min((day + 1) * DAY - 1, now)
        by_start = defaultdict(list)
        for service in services:
            by_start[max(service.since, day * DAY)].append(service)
        for start, group in by_start.items():
            if end - start >= 1:
                uses = _read_day(prometheus, group, start, end)
                for service in group:
                    found[service.key] += _day_uses(service, uses[service.key], end)
    return found


def _read_day(
    prometheus: Prometheus, services: Sequence[ServicePods], start: float, end: float
) -> Mapping[WorkloadKey, Mapping[str, list[_PodDay]]]:
    """By workload and then by container, what each pod used."""
    names = {each.key: re.compile(each.pod_names) for each in services}
    pattern = "|".join(sorted({each.pattern for each in names.values()}))
    selector = _selector([namespace for namespace, _ in names], quote(pattern))
    window, share = f"{int(end - start)}s", cpu_share(service=True)
    stepped = f"[{window}:{_STEP_SECONDS}s]"

    def ask(expression: str) -> dict[tuple[str, ...], float]:
        answer = prometheus.query(f"{_BY_CONTAINER} ({expression})", end)
        return {_container(labels): points[0][1] for labels, points in answer if points}

    uses: dict[WorkloadKey, dict[str, list[_PodDay]]] = defaultdict(lambda: defaultdict(list))
    if not (peaks := ask(f"max_over_time({MEMORY_SERIES}{selector}[{window}])")):
        return uses
    steps = ask(f"count_over_time(({_BY_CONTAINER} ({MEMORY_SERIES}{selector})){stepped})")
    rates = f"({_BY_CONTAINER} (rate({CPU_SERIES}{selector}[10m])))"
    cores = ask(f"quantile_over_time({share}, {rates}{stepped})")
    owners = {(pod.namespace, pod.name): each.key for each in services for pod in each.pods}
    for key, peak in peaks.items():
        namespace, pod, container = key
        by_name = (k for k, name in names.items() if k[0] == namespace and name.fullmatch(pod))
        if (owner := owners.get((namespace, pod)) or next(by_name, None)) and peak > 0:
            use = _PodDay(peak / _MIB, cores.get(key), steps.get(key, 0) * _STEP_SECONDS)
            uses[owner][container].append(use)
    return uses


def _day_uses(
    service: ServicePods, uses: Mapping[str, list[_PodDay]], end: float
) -> Iterator[DayUse]:
    """Pods that have gone are taken to have been written like the newest one."""
    newest = max(service.pods, key=lambda pod: pod.created)
    for container in newest.allotments:
        if pods := uses.get(container.name):
            # Pods that replace each other add up to a day, and replicas side by side do not.
            lengths = [each.seconds for each in pods]
            seconds = max(*lengths, sum(lengths) / len(service.pods))
            rates = [(round(e.cpu * 1000), e.seconds) for e in pods if e.cpu is not None]
            cpu = percentile(rates, cpu_share(service=True)) if rates else None
            yield DayUse(newest, container, end, seconds, math.ceil(max(e.peak for e in pods)), cpu)


def _selector(namespaces: Sequence[str], pods: str) -> str:
    return f'{{namespace=~{one_of(namespaces)},pod=~{pods},container!="",container!="POD"}}'


def _container(labels: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(labels.get(name, "") for name in ("namespace", "pod", "container"))
