"""From a container's measurements to its requests. CPU is in millicores, and memory in MiB.

The constants were chosen with `make replay`; docs/design/benchmarks.md has the figures.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

DAY = 86400
RUNS_KEPT = 100
DAYS_KEPT = 14
# A day that was watched for less may have been seen only while it was quiet.
_LEAST_SECONDS_OF_A_DAY = 6 * 3600
_RECENT_RUNS = 50
_WEEK = 7
# A container that gets this share of its learned CPU request may have wanted more than it got.
_STARVED_SHARE = 0.75


class Measurement(NamedTuple):
    """One container's use of one resource, in one run or on one day."""

    # Unix time.
    end: int
    # Tells runs, or days, apart.
    id: str
    seconds: int
    # The peak of memory, or the percentile of CPU that `cpu_share` names. None if not measured.
    used: int | None
    # After an OOM kill or an eviction, the request that memory must not go below.
    floor: int = 0
    # After an OOM kill, the memory limit that the next pod should get.
    limit: int = 0


class Estimate(NamedTuple):
    request: int
    # The request under `caution=high`.
    cautious: int
    # The evidence: of `measured` runs or days, `within` used at most `used`.
    measured: int
    within: int
    used: int


class Tuning(NamedTuple):
    """The margins on the memory of runs. Only the replay tries other values."""

    # A share of the peak, divided by the number of runs.
    few_runs: float = 0.35
    extra_mib: int = 128


DEFAULT_TUNING = Tuning()


def in_window(
    measurements: Iterable[Measurement], now: float, *, service: bool
) -> list[Measurement]:
    """Those that still count, oldest first. The functions below take this list."""
    ordered = sorted(measurements, key=lambda each: (each.end, each.id))
    if service:
        return [each for each in ordered if each.end // DAY >= now // DAY - DAYS_KEPT]
    return ordered[-RUNS_KEPT:]


def memory_of_runs(runs: Sequence[Measurement], tuning: Tuning = DEFAULT_TUNING) -> Estimate | None:
    peaks = [run.used for run in runs if run.used is not None]
    if not peaks:
        return None
    count = len(peaks)
    within = math.ceil(count * 98 / 100)
    peak = sorted(peaks)[within - 1]
    expected = peak * (1 + tuning.few_runs / count)
    request = math.ceil(expected + tuning.extra_mib)
    cautious = math.ceil(max(expected, *peaks[-_RECENT_RUNS:]) * 1.05 + 256)
    return Estimate(request, cautious, count, within, peak)


def memory_of_days(days: Sequence[Measurement], now: float) -> Estimate | None:
    """Any peak counts, even today's. Only whole days count as evidence that it is the peak."""
    peaks = [day.used for day in days if day.used is not None]
    if not peaks:
        return None
    peak, count = max(peaks), len(_whole_days(days, now))
    return Estimate(math.ceil(peak * 1.05 + 128), math.ceil(peak * 1.15 + 256), count, count, peak)


def cpu_of_runs(runs: Sequence[Measurement]) -> Estimate | None:
    uses = [(run.used, run.seconds) for run in runs if run.used is not None]
    if not uses:
        return None
    used = percentile(uses[-_RECENT_RUNS:], 0.95)
    return _cpu_estimate(used, [use for use, _ in uses], service=False)


def cpu_of_days(days: Sequence[Measurement], now: float) -> Estimate | None:
    uses = _whole_days(days, now)
    if not uses:
        return None
    # The week's median keeps a pod that is created on a Monday from being sized by the Sunday.
    week = sorted(uses[-_WEEK:])
    return _cpu_estimate(max(uses[-1], week[len(week) // 2]), uses, service=True)


def cpu_share(*, service: bool) -> float:
    """A measurement of CPU is the use that was not exceeded for this share of the time."""
    return 0.85 if service else 0.95


def cpu_wanted(used: int, learned_request: int | None, *, service: bool) -> int:
    """What to record for a container that ran with a learned request.

    On a busy node a container gets about its request, however much more it wants. Such a
    measurement is no reason to lower the request, which would lower the next measurement too.
    """
    if learned_request is None or used < _STARVED_SHARE * learned_request:
        return used
    percent, extra = _cpu_margin(service=service)
    return max(used, (learned_request - extra) * 100 // percent)


def percentile(weighted: Iterable[tuple[int, float]], share: float) -> int:
    """The smallest value that, with the values below it, has this share of the weight."""
    ordered = sorted(weighted)
    left = share * sum(weight for _, weight in ordered)
    for value, weight in ordered:
        left -= weight
        if left <= 0:
            return value
    return ordered[-1][0]


def _cpu_margin(*, service: bool) -> tuple[int, int]:
    """A percentage of the use, and millicores on top."""
    return (110, 10) if service else (102, 10)


def _cpu_estimate(used: int, uses: Sequence[int], *, service: bool) -> Estimate:
    percent, extra = _cpu_margin(service=service)
    request = -(-used * percent // 100) + extra
    return Estimate(request, request, len(uses), sum(use <= used for use in uses), used)


def _whole_days(days: Sequence[Measurement], now: float) -> list[int]:
    return [
        day.used
        for day in days
        if day.used is not None
        and day.seconds >= _LEAST_SECONDS_OF_A_DAY
        and day.end // DAY < now // DAY
    ]
