"""The one place that decides what samples and statuses say of a container's needs."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from policies import CPU, MEMORY
from policies.core.model.times import format_time
from policies.core.stored.lives import Life, Shortage
from policies.right_size.estimator import DAY, Measurement, cpu_share, cpu_wanted, percentile
from policies.right_size.history import Observation
from webhook.measuring.pods import Allotment, ObservedPod
from webhook.measuring.source import DayUse, Sample, Samples

# A long run is still measured if no more than this share of it went by without a sample.
_LONGEST_GAP_SHARE = 0.1
# A raised limit is kept while runs use this share of the limit that they would have had.
_NEAR_THE_LIMIT = 0.8


def observe_run(pod: ObservedPod, samples: Mapping[str, Samples], now: float) -> list[Observation]:
    """Nothing is said of a container that was not watched from the start of its work to the end."""
    return [
        observation
        for container, life in pod.containers
        for observation in _observe(pod, container, life, samples.get(container.name), now)
    ]


def observe_days(uses: Sequence[DayUse]) -> Iterator[Observation]:
    for pod, container, end, seconds, peak, cpu in uses:
        day = _day(end, seconds)
        memory = day._replace(used=peak, limit=_limit_to_keep(container, peak))
        yield _observation(pod, container, MEMORY, memory)
        if cpu is not None and not pod.opportunistic:
            wanted = cpu_wanted(cpu, container.learned_cpu, service=True)
            yield _observation(pod, container, CPU, day._replace(used=wanted))


def observe_shortages(pod: ObservedPod, now: float) -> Iterator[Observation]:
    """The OOM kills and the eviction that the status of a service's pod shows."""
    for container, life in pod.containers:
        if life.shortage:
            floor, limit = _after_shortage(container, life.shortage)
            day = _day(min(life.shortage.at or now, now), 0)._replace(floor=floor, limit=limit)
            yield _observation(pod, container, MEMORY, day)


def is_under_sized(pod: ObservedPod, observations: Sequence[Observation]) -> bool | None:
    """Whether a container outgrew the memory that right-size gave it. None if it gave none."""
    given = {each.name: each.reserved for each in pod.allotments if each.memory_was_learned}
    outgrew = [
        each.measurement.used is None or each.measurement.used > given[each.container]
        for each in observations
        if each.resource == MEMORY and each.container in given
    ]
    return any(outgrew) if outgrew else None


def _observation(
    pod: ObservedPod, container: Allotment, resource: str, measurement: Measurement
) -> Observation:
    written = container.written_cpu if resource == CPU else container.written_memory
    return Observation(container.name, resource, written, pod.created, measurement)


def _day(end: float, seconds: float) -> Measurement:
    return Measurement(int(end), format_time(end)[:10], min(round(seconds), DAY), None)


def _after_shortage(container: Allotment, shortage: Shortage) -> tuple[int, int]:
    """The floor and the limit for later pods. A container that was killed had used its limit."""
    limit = container.limit if shortage.cause == "killed" else 0
    return max(container.reserved, shortage.using, limit), -(-limit * 3 // 2)


def _limit_to_keep(container: Allotment, peak: int) -> int:
    """Without this, the raise would lapse with the OOM kill's record, and the kill come again."""
    return (
        container.limit
        if container.raised_from and peak >= _NEAR_THE_LIMIT * container.raised_from
        else 0
    )


def _observe(
    pod: ObservedPod, container: Allotment, life: Life, samples: Samples | None, now: float
) -> Iterator[Observation]:
    observation = partial(_observation, pod, container)
    if life.shortage:
        end = int(min(life.shortage.at or now, now))
        floor, limit = _after_shortage(container, life.shortage)
        yield observation(MEMORY, Measurement(end, pod.id, 0, None, floor, limit))
        return
    if samples is None or life.start is None or life.end is None:
        return
    # The kubelet cuts the fraction off the time at which a container ended.
    start, stop = life.start, life.end + 1
    base = Measurement(int(min(life.end, now)), pod.id, max(round(life.end - start), 1), None)
    memory = [each for each in samples.memory if start < each.at <= stop and each.value > 0]
    if _covers(memory, start, life.end, samples.patience):
        peak = math.ceil(max(each.value for each in memory))
        yield observation(MEMORY, base._replace(used=peak, limit=_limit_to_keep(container, peak)))
    cpu = list(_while_working(samples.cpu, start, stop))
    if _covers(cpu, start, life.end, samples.patience) and not pod.opportunistic:
        used = percentile(((math.ceil(each.value), 1) for each in cpu), cpu_share(service=False))
        wanted = cpu_wanted(used, container.learned_cpu, service=False)
        yield observation(CPU, base._replace(used=wanted))


def _while_working(samples: Sequence[Sample], start: float, stop: float) -> Iterator[Sample]:
    """A step uses no CPU while it waits, so an average that began before its turn is too low."""
    for each in samples:
        worked = min(each.at - start, each.window)
        if each.at <= stop and worked > 0 and worked >= each.window / 2:
            yield each._replace(value=each.value * each.window / worked)


def _covers(samples: Sequence[Sample], start: float, end: float, patience: float) -> bool:
    # A sample of CPU speaks for its whole window.
    spans = [(start, start), *((each.at - each.window, each.at) for each in samples), (end, end)]
    longest = max(later[0] - earlier[1] for earlier, later in itertools.pairwise(spans))
    # A run shorter than the patience has no gap, but may have been seen only as it started up.
    seen_late = bool(samples) and samples[-1].at >= (start + end) / 2
    return seen_late and longest <= max(patience, _LONGEST_GAP_SHARE * (end - start))
