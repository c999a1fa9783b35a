"""The one place that decides what samples and statuses say of a container's needs.

A cut needs evidence. Whatever failed, or was not seen from its start to its end, is only a lower
bound: it can raise a size, and does not count as a run or a day.
"""

import itertools
import math
from collections.abc import Iterator, Sequence

from policies import CPU, DAY, MEMORY
from policies.core.model.times import format_time
from policies.core.stored.lives import Life, Shortage
from policies.right_size import estimator
from policies.right_size.estimator import CPU_SHARE, cpu_wanted, percentile
from policies.right_size.history import Observation
from policies.right_size.measurement import BRIEF_SECONDS, Measurement, Quality
from policies.right_size.series import Subject
from policies.right_size.stored import CLOCK_SLACK_SECONDS
from webhook.measuring.pods import Allotment, ObservedPod
from webhook.measuring.source import DayUse, RunUse, Sample, Samples, ServiceUse

# An OOM kill below this share of the limit was probably the node's, and not the limit's.
_KILLED_BY_THE_LIMIT = 0.5
# A raised limit is kept while runs use this share of the limit that they would have had.
_NEAR_THE_LIMIT = 0.8
# A replica that was seen for less has a percentile that is mostly its start.
_LEAST_SECONDS_OF_A_REPLICA = 3600
_NO_SAMPLES = Samples((), (), 0)


def concluded(pod: ObservedPod) -> Iterator[tuple[Allotment, Life]]:
    """The containers that can be judged as runs. A shortage does not wait for the pod to end."""
    for container, life in pod.containers:
        is_over = container.role == "init" if pod.service else pod.phase == "ended"
        if life.shortage or (is_over and life.start and life.end):
            yield container, life


def measurement_id(pod: ObservedPod, life: Life) -> str:
    """A service's container can be killed again and again, and each kill is judged once."""
    if pod.service and life.shortage:
        return f"{pod.id[:6]}{int(life.shortage.at) % 16**6:06x}"
    return pod.id


def observe_run(use: RunUse, now: float) -> list[Observation]:
    """What a node with a wrong clock has dated in the future is left out."""
    return [
        observation
        for container, life in concluded(use.pod)
        if (life.end or 0) <= now + CLOCK_SLACK_SECONDS
        for observation in _observe_life(use, container, life, now)
    ]


def observe_days(use: ServiceUse) -> Iterator[Observation]:
    for day in use.days:
        pod, container, (total_cpu, total_memory) = day.pod, day.container, day.total
        # An unread day counts as long, so that it replaces an earlier look at its first hours.
        seconds = _seconds_watched(day) if use.is_whole else DAY
        quality: Quality = "sampled" if use.is_whole else "partial"
        base = Measurement(int(day.end), format_time(day.end)[:10], seconds, None, quality)
        peak = max(each.peak for each in day.replicas)
        # One replica without the figure would make the others' look like the highest.
        resident = max(each.resident or each.peak for each in day.replicas)
        memory = base._replace(
            used=peak,
            limit=_limit_to_keep(container, peak),
            resident=resident if resident < peak else 0,
            total=total_memory,
        )
        yield _observation(pod, container, MEMORY, memory)
        if not pod.opportunistic and (busiest := _busiest(day)) is not None:
            wanted = cpu_wanted(busiest, container.learned_cpu, service=True)
            start = max(each.start for each in day.replicas)
            cpu = base._replace(used=wanted, start=start, total=total_cpu)
            yield _observation(pod, container, CPU, cpu)


def is_under_sized(pod: ObservedPod, observations: Sequence[Observation]) -> bool | None:
    """Whether a container outgrew the memory that right-size gave it. None if it gave none."""
    given = {each.name: each.reserved for each in pod.allotments if each.memory_was_learned}
    outgrew = [
        bool(measurement.floor) or (measurement.used or 0) > given[subject.container]
        for subject, _, _, measurement in observations
        if subject.resource == MEMORY and subject.container in given and not pod.service
    ]
    return any(outgrew) if outgrew else None


def _observe_life(
    use: RunUse, container: Allotment, life: Life, now: float
) -> Iterator[Observation]:
    pod, samples = use.pod, (use.samples or {}).get(container.name, _NO_SAMPLES)
    end = min((life.shortage.at if life.shortage else life.end) or now, now)
    # The kubelet cuts the fraction off the time at which a container ended.
    start, stop = life.start or end, (life.end or end) + 1
    # An earlier pod may have had the same name.
    since = min(pod.created, start)
    memory = [each for each in samples.memory if each.at > since and each.value > 0]
    # A step uses little while it waits, so its peak need not be looked for in its turn alone.
    peaks = [*(each.value for each in memory if each.at <= stop), samples.mark or 0]
    peak = math.ceil(max(peaks)) or None
    base = Measurement(int(end), measurement_id(pod, life), max(round(end - start), 1), peak)
    if life.shortage:
        floor, limit = _after_shortage(container, life.shortage, peak, use.is_whole)
        lower_bound = base._replace(seconds=0, quality="partial", floor=floor, limit=limit)
        yield _observation(pod, container, MEMORY, lower_bound)
        return
    cpu = list(_while_working(samples.cpu, start, stop))
    used = percentile(((math.ceil(each.value), 1) for each in cpu), CPU_SHARE) if cpu else 0
    in_its_turn = [each for each in memory if start < each.at <= stop]
    is_whole = use.is_whole and not life.incomplete and _covers(in_its_turn, start, end, samples)
    for resource in (MEMORY,) if pod.opportunistic else (MEMORY, CPU):
        quality: Quality = "partial"
        if container.role != "other" and end - start < BRIEF_SECONDS:
            quality = "partial" if life.incomplete else "brief"
        elif is_whole and resource == MEMORY:
            quality = "sampled" if samples.mark is None else "exact"
        elif is_whole and cpu and cpu[-1].at >= (start + end) / 2:
            quality = "sampled"
        measurement = base._replace(quality=quality, used=None)
        if resource == MEMORY:
            measurement = measurement._replace(
                used=peak, limit=_limit_to_keep(container, peak or 0)
            )
        elif quality == "sampled":
            wanted = cpu_wanted(used, container.learned_cpu, service=False)
            measurement = measurement._replace(used=wanted)
        # That a step ran unseen matters too: it must not pass for one that is always brief.
        if measurement.used is not None or container.role != "other":
            yield _observation(pod, container, resource, measurement)


def _after_shortage(
    container: Allotment, shortage: Shortage, peak: int | None, was_read: bool
) -> tuple[int, int]:
    """The floor and the limit for later pods."""
    if peak is None:
        at_the_limit = was_read and shortage.cause == "oom-killed"
    else:
        at_the_limit = (
            shortage.cause != "evicted" and peak >= _KILLED_BY_THE_LIMIT * container.limit
        )
    limit = container.limit if at_the_limit else 0
    needed = estimator.with_service_margin(max(peak or 0, shortage.using))
    return max(container.reserved, limit or needed, 1), -(-limit * 3 // 2)


def _limit_to_keep(container: Allotment, peak: int) -> int:
    """Without this, the raise would lapse with the OOM kill's record, and the kill come again."""
    is_needed = container.raised_from and peak >= _NEAR_THE_LIMIT * container.raised_from
    return container.limit if is_needed else 0


def _observation(
    pod: ObservedPod, container: Allotment, resource: str, measurement: Measurement
) -> Observation:
    written = container.written_cpu if resource == CPU else container.written_memory
    subject = Subject(container.name, resource, pod.service and container.role != "init")
    return Observation(subject, written, pod.created, measurement)


def _seconds_watched(day: DayUse) -> int:
    """Pods that replace each other add up to a day, and replicas side by side do not."""
    lengths = [each.seconds for each in day.replicas]
    return round(min(max(*lengths, sum(lengths) / day.present), day.end % DAY + 1))


def _busiest(day: DayUse) -> int | None:
    """Any follower may become the leader, so every replica needs what the busiest one does."""
    least = min(_LEAST_SECONDS_OF_A_REPLICA, max(each.seconds for each in day.replicas))
    uses = (each.cpu for each in day.replicas if each.seconds >= least and each.cpu is not None)
    return max(uses, default=None)


def _while_working(samples: Sequence[Sample], start: float, stop: float) -> Iterator[Sample]:
    """A step uses no CPU while it waits, so an average that began before its turn is too low."""
    for each in samples:
        worked = min(each.at - start, each.window)
        if each.at <= stop and worked > 0 and worked >= each.window / 2:
            yield each._replace(value=each.value * each.window / worked)


def _covers(seen: Sequence[Sample], start: float, end: float, samples: Samples) -> bool:
    if samples.has_gap:
        return False
    spans = [(start, start), *((each.at - each.window, each.at) for each in seen), (end, end)]
    longest = max(later[0] - earlier[1] for earlier, later in itertools.pairwise(spans))
    # A run shorter than the patience has no gap, but may have been seen only as it started up.
    return bool(seen) and seen[-1].at >= (start + end) / 2 and longest <= samples.patience
