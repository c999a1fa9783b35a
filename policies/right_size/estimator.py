"""From a container's measurements to what it needs. CPU is in millicores, and memory in MiB.

The constants were chosen with `make replay`; docs/design/benchmarks.md has the figures.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from policies import DAY
from policies.right_size.measurement import BRIEF_SECONDS, Measurement, Quality

RUNS_KEPT = 100
DAYS_KEPT = 14
# Lower bounds are kept beside the window, so that they never push a whole measurement out of it.
LOWER_BOUNDS_KEPT = 20
# A measurement of CPU is the use that was not exceeded for this share of the time.
CPU_SHARE = 0.95
# A day that was watched for less may have been seen only while it was quiet.
_LEAST_SECONDS_OF_A_DAY = 6 * 3600
_RECENT_RUNS = 50
_RECENT_DAYS = 8
# A container that gets this share of its learned CPU request may have wanted more than it got.
_STARVED_SHARE = 0.75


class Need(NamedTuple):
    """What one container needs of one resource. A 0 stands for not known."""

    # The evidence: of `measured` whole runs or days, `within` used at most `used`.
    measured: int = 0
    within: int = 0
    used: int = 0
    # How `used` was found. It is `partial` if it comes from a lower bound.
    quality: Quality = "sampled"
    request: int = 0
    # The request under `caution=high`, if that differs.
    cautious: int = 0
    # The memory that a service needed on two days, which is all that it may be raised for.
    repeated: int = 0
    # The runs that were too brief to sample, unless there was a longer one that was not seen whole.
    brief: int = 0
    # The highest of each in the measurements.
    floor: int = 0
    limit: int = 0
    start: int = 0
    total: int = 0


class Tuning(NamedTuple):
    """The margin on the memory of runs. Only the replay tries other values."""

    # A share of the peak, divided by the number of runs.
    few_runs: float = 0.5
    # On top of that, three quarters of the peak up to this, and more while there are few runs.
    extra_mib: int = 56


DEFAULT_TUNING = Tuning()


def in_window(
    measurements: Iterable[Measurement], now: float, *, service: bool
) -> list[Measurement]:
    """Those that still count, oldest first. The functions below take this list."""
    ordered = sorted(measurements, key=in_time)
    counted = [each for each in ordered if each.quality != "partial"]
    if service:
        # The window waits while days cannot be read, or an old peak would leave it unanswered.
        today = min(now, counted[-1].end + DAY) if counted else now
        since = (today // DAY - DAYS_KEPT) * DAY
        counted = [each for each in counted if each.end >= since]
    else:
        counted = counted[-RUNS_KEPT:]
        since = counted[0].end if len(counted) == RUNS_KEPT else 0
    bounds = [each for each in ordered if each.quality == "partial" and each.end >= since]
    bounds.sort(key=lambda each: max(each.floor, each.used or 0))
    return sorted(counted + bounds[-LOWER_BOUNDS_KEPT:], key=in_time)


def memory_of_runs(runs: Sequence[Measurement], tuning: Tuning = DEFAULT_TUNING) -> Need:
    count, need = sum(run.is_whole for run in runs), _peak_of(runs)
    request = with_run_margin(need.used, count, tuning)
    cautious = math.ceil(request * 1.05) + 192 if request else 0
    return need._replace(measured=count, within=count, request=request, cautious=cautious)


def memory_of_days(days: Sequence[Measurement], now: float) -> Need:
    """Any peak counts, even today's. Only whole days count as evidence that it is the peak."""
    whole, need = _whole_days(days, now), _peak_of(days)
    by_date: dict[int, int] = {}
    for day in days:
        # The working set holds page cache, which a full node takes back before it evicts.
        by_date[day.end // DAY] = max(by_date.get(day.end // DAY, 0), day.resident or day.used or 0)
    return need._replace(
        measured=len(whole),
        within=len(whole),
        request=with_service_margin(need.used),
        cautious=math.ceil(need.used * 1.15) + 256 if need.used else 0,
        repeated=sorted([0, 0, *by_date.values()])[-2],
        total=_total(days, whole),
    )


def cpu_of_runs(runs: Sequence[Measurement]) -> Need:
    uses = [(run.used or 0, run.seconds) for run in runs if run.is_whole]
    used = percentile(uses[-_RECENT_RUNS:], 0.95) if uses else 0
    return _cpu_need(used, [use for use, _ in uses], service=False)._replace(brief=_brief(runs))


def cpu_of_days(days: Sequence[Measurement], now: float) -> Need:
    """One odd day is left out, but only once a whole week has been seen."""
    whole = _whole_days(days, now)
    uses = [day.used or 0 for day in whole[-_RECENT_DAYS:]]
    used = sorted([0, *uses])[-2 if len(uses) >= 7 else -1]
    need = _cpu_need(used, [day.used or 0 for day in whole], service=True)
    start = max((day.start for day in days), default=0)
    return need._replace(start=start, total=_total(days, whole))


def with_run_margin(peak: int, runs: int, tuning: Tuning = DEFAULT_TUNING) -> int:
    """The fewer the runs, the less their peak says of the next one."""
    doubt = 1 / max(runs, 1)
    extra = min(0.75 * peak, tuning.extra_mib) * (1 + 4 * doubt)
    return math.ceil(peak * (1 + tuning.few_runs * doubt) + extra)


def with_service_margin(peak: int) -> int:
    return math.ceil(peak * 106 / 100 + min(max(peak / 2, 16), 128)) if peak else 0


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


def is_whole_day(day: Measurement, now: float) -> bool:
    """Whether it is over, and was watched for long enough to count as evidence."""
    return day.is_whole and day.seconds >= _LEAST_SECONDS_OF_A_DAY and day.end // DAY < now // DAY


def in_time(measurement: Measurement) -> tuple[int, str]:
    return measurement.end, measurement.id


def _peak_of(measurements: Sequence[Measurement]) -> Need:
    """The highest peak, whether or not its run was whole, and what shortages call for."""
    peak = max((each.used or 0 for each in measurements), default=0)
    whole = [each for each in measurements if each.is_whole]
    quality: Quality = "exact" if all(each.quality == "exact" for each in whole) else "sampled"
    return Need(
        used=peak,
        quality=quality if any(each.used == peak for each in whole) else "partial",
        brief=_brief(measurements),
        floor=max((each.floor for each in measurements), default=0),
        limit=max((each.limit for each in measurements), default=0),
    )


def _brief(runs: Sequence[Measurement]) -> int:
    """A run that failed at once says nothing of how long the work takes."""
    lower_bounds = (run for run in runs if run.quality == "partial")
    if any(run.seconds >= BRIEF_SECONDS or run.floor for run in lower_bounds):
        return 0
    return sum(run.quality == "brief" for run in runs)


def _total(days: Sequence[Measurement], whole: Sequence[Measurement]) -> int:
    """It is known only if every day that counts as evidence has it."""
    return max(day.total for day in days) if whole and all(day.total for day in whole) else 0


def _cpu_margin(*, service: bool) -> tuple[int, int]:
    """A percentage of the use, and millicores on top."""
    return (105, 10) if service else (102, 10)


def _cpu_need(used: int, uses: Sequence[int], *, service: bool) -> Need:
    percent, extra = _cpu_margin(service=service)
    request = -(-used * percent // 100) + extra if uses else 0
    return Need(len(uses), sum(use <= used for use in uses), used, request=request)


def _whole_days(days: Sequence[Measurement], now: float) -> list[Measurement]:
    """One for each date, though replicas with different written requests each give one."""
    whole = {
        day.end // DAY: day
        for day in sorted(days, key=lambda day: day.used or 0)
        if is_whole_day(day, now)
    }
    return [whole[date] for date in sorted(whole)]
