"""What Prometheus has of containers that have ended."""

import itertools
import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from policies.core.model.times import DAY
from policies.core.stored.lives import Life
from policies.right_size.measurement import BRIEF_SECONDS
from webhook.cluster.prometheus import Prometheus, RefusedError, escape
from webhook.measuring import promql
from webhook.measuring.evidence import concluded
from webhook.measuring.pods import ObservedPod
from webhook.measuring.promql import CPU_SERIES, MEMORY_SERIES, MIB_BYTES, ContainerKey, Reader
from webhook.measuring.source import OnFailure, RunUse, Sample, Samples

_MARK_SERIES = "container_memory_max_usage_bytes"
_CACHE_SERIES = "container_memory_cache"
# A sample goes from a node through an agent and a queue to the server. That seldom takes longer
# than the first of these, and a run is read once more after the second.
_ARRIVAL_SECONDS, _SLOW_ARRIVAL_SECONDS = 60, 600
# How far apart samples are taken to be, if there is only one.
_LONGEST_SCRAPE_SECONDS = 120
# A longer run is summed up by Prometheus, in this many steps at most, to bound the answer.
_LONGEST_RAW_SECONDS = 3600
_MOST_STEPS = 400
_MOST_CONTAINERS = 200
# Servers may refuse a longer range, so an older part of a run counts as not seen.
_LONGEST_RANGE_SECONDS = 30 * DAY
# Of a service that was killed, only what led up to that is read.
_BEFORE_A_KILL_SECONDS = 900

_Found = defaultdict[ContainerKey, list[Sample]]


def read_runs(
    prometheus: Prometheus, pods: Iterable[ObservedPod], now: float, failed: OnFailure
) -> Iterator[RunUse]:
    """Four queries for up to 100 pods. Raises PrometheusError if the server is at fault."""

    def refused(pod: ObservedPod, error: RefusedError) -> RunUse:
        failed(f"cannot read the use of the pod {pod.namespace}/{pod.name}", error)
        return RunUse(pod, None, is_whole=False, again_at=now)

    # One query spans all its runs, so they must be close in time and alike in length.
    alike = defaultdict(list)
    for pod in pods:
        start, end = _span(pod, now)
        step = _step(end - start)
        alike[step, end // (step * _MOST_STEPS or DAY)].append(pod)
    reads = (
        (batch, partial(_read, prometheus, step, now))
        for (step, _), group in alike.items()
        for batch in promql.batches(group, lambda p: escape(p.namespace + p.name), _most(group))
    )
    return promql.halving(reads, refused)


def _most(pods: Sequence[ObservedPod]) -> int:
    return max(_MOST_CONTAINERS // max(2, *(len(pod.allotments) for pod in pods)), 1)


def _span(pod: ObservedPod, now: float) -> tuple[float, float]:
    ends = [min(_end(life) or now, now) for _, life in concluded(pod)] or [now]
    start = min([life.start or math.inf for _, life in concluded(pod)] + ends)
    if kills := [life.shortage.at or now for life in pod.lives if life.shortage]:
        start = min(start, max(pod.created, min(kills) - _BEFORE_A_KILL_SECONDS))
    if not pod.service and any(life.restarts for life in pod.lives):
        # An attempt that failed may have had the peak.
        start = min(start, pod.created)
    return max(start, max(ends) - _LONGEST_RANGE_SECONDS), max(ends)


def _end(life: Life) -> float | None:
    """A container that was killed may have started again, and ended later."""
    return life.end or (life.shortage.at if life.shortage else None)


def _step(seconds: float) -> int:
    """0 for raw samples. Doubling steps let runs of about one length share a query."""
    if seconds <= _LONGEST_RAW_SECONDS:
        return 0
    return 30 << max(math.ceil(math.log2(seconds / _MOST_STEPS / 30)), 0)


def _read(
    prometheus: Prometheus, step: int, now: float, pods: Sequence[ObservedPod]
) -> Iterator[RunUse]:
    reader = Reader(prometheus, (p.namespace for p in pods), (escape(p.name) for p in pods))
    starts, ends = zip(*(_span(pod, now) for pod in pods), strict=True)
    until = max(ends) + 1 + step
    seconds = math.ceil(until - min(starts)) + _LONGEST_SCRAPE_SECONDS
    cpu, memory = _stepped(reader, seconds, step, until) if step else _raw(reader, seconds, until)
    marks = reader.peaks(_MARK_SERIES, seconds, until)
    caches = reader.peaks(_CACHE_SERIES, seconds, until) if any(marks.values()) else {}
    for pod in pods:
        samples, awaited = {}, 0.0
        for container, life in concluded(pod):
            key, end = (pod.namespace, pod.name, container.name), _end(life) or now
            # A step of a subquery is dated by its end, which may be after the container's.
            used, held = (_until(found[key], end, step) for found in (cpu, memory))
            spacing = _LONGEST_SCRAPE_SECONDS / 2 if step else _spacing(held)
            # A kernel that keeps no mark reports 0.
            mark = max(marks[key] - caches.get(key, 0), 0) if marks.get(key) else None
            samples[container.name] = Samples(used, held, 2 * spacing + 30, mark)
            has_last = len(held) > 1 and not step and held[-1].at + spacing > end + 1
            is_brief = container.role != "other" and end - (life.start or end) < BRIEF_SECONDS
            if not has_last and not is_brief:
                awaited = max(awaited, end)
        if not reader.is_whole or now < awaited + _ARRIVAL_SECONDS:
            yield RunUse(pod, samples, is_whole=False, again_at=now)
        else:
            last_look = awaited + _SLOW_ARRIVAL_SECONDS
            yield RunUse(pod, samples, again_at=last_look if now < last_look else 0)


def _raw(reader: Reader, seconds: int, until: float) -> tuple[_Found, _Found]:
    cpu, memory = _Found(list), _Found(list)
    for labels, points in reader.series(f"{MEMORY_SERIES}{reader.selector}[{seconds}s]", until):
        possible = (each for each in points if each[1] < promql.MOST_BYTES)
        memory[promql.key_of(labels)] += (Sample(at, 0, use / MIB_BYTES) for at, use in possible)
    for labels, points in reader.series(f"{CPU_SERIES}{reader.selector}[{seconds}s]", until):
        cpu[promql.key_of(labels)] += _rates(points)
    return cpu, memory


def _stepped(reader: Reader, seconds: int, step: int, until: float) -> tuple[_Found, _Found]:
    """The highest memory of each step, and the CPU at its end, which keeps the percentiles."""
    cpu, memory = _Found(list), _Found(list)
    steps = f"[{seconds}s:{step}s]"
    for labels, points in reader.highest(MEMORY_SERIES, step, until, steps):
        memory[promql.key_of(labels)] += (Sample(at, step, use / MIB_BYTES) for at, use in points)
    for labels, points in reader.series(f"({reader.cores}){steps}", until):
        cpu[promql.key_of(labels)] += (Sample(at, 1, cores * 1000) for at, cores in points)
    return cpu, memory


def _rates(counter: Sequence[tuple[float, float]]) -> Iterator[Sample]:
    """A counter never falls, so a sample that is out of line with its neighbours is dropped."""
    values = [value for _, value in counter]
    neighbours = zip([0.0, *values], counter, [*values[1:], math.inf], strict=False)
    sound = (point for low, point, high in neighbours if low > high or low <= point[1] <= high)
    for (before, earlier), (at, total) in itertools.pairwise(sound):
        window = at - before
        if 0 < window <= 3 * _LONGEST_SCRAPE_SECONDS:
            cores = (total - earlier) / window
            if 0 <= cores < promql.MOST_CORES:
                yield Sample(at, window, cores * 1000)


def _until(samples: Iterable[Sample], end: float, step: int) -> list[Sample]:
    return sorted(
        each._replace(at=min(each.at, end)) if step else each
        for each in samples
        if each.at <= end + 1 + step
    )


def _spacing(samples: Sequence[Sample]) -> float:
    """The usual time between samples. A container that is scraped twice has each time twice."""
    times = sorted({each.at for each in samples})
    gaps = [later - earlier for earlier, later in itertools.pairwise(times)]
    return statistics.median_low(gaps) if gaps else _LONGEST_SCRAPE_SECONDS / 2
