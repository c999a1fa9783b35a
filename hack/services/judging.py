"""What the new requests give back, whether they are safe, and what holds the rest.

Each function takes one service's sizes, for all its replicas, unless it says otherwise.
"""

import math
from collections import Counter
from statistics import fmean

from policies import CPU, MEMORY

# The least share of the written requests that must be given back.
TARGETS = {CPU: 0.38, MEMORY: 0.25}
_MOST_TIME_STARVED = 0.02
# By words in the reason on the pod. The first that matches is the cause.
_CAUSES = {
    "Guaranteed": "Guaranteed pods, which stay as written",
    "HorizontalPodAutoscaler": "HPAs, which must not scale out",
    "volume claim": "volume claims, for their page cache",
    "heap": "heaps of a stated size",
    "has a probe": "starting in time for a probe",
}
_USED, _PEAKS = "mean use", "peaks, the busiest replica and margins"


def given_back(sizes, resource):
    """The share of the written requests, less the raises. `sizes` may be of several services."""
    own = [each for each in sizes if each.resource == resource]
    return 1 - sum(each.request for each in own) / sum(each.written for each in own)


def held_by_cause(sizes, resource):
    """The new requests, split. What is above a container's mean use goes to what decided it."""
    held = Counter()
    for each in sizes:
        if each.resource == resource:
            used = min(fmean(each.uses), each.request)
            cause = next((name for words, name in _CAUSES.items() if words in each.why), _PEAKS)
            held.update({_USED: used, cause: each.request - used})
    return held


def lowered_below_peak(_service, sizes):
    return any(each.request < min(peak, each.written) for each, peak in _with_peaks(sizes))


def raised_needlessly(_service, sizes):
    return any(peak <= each.written < each.request for each, peak in _with_peaks(sizes))


def starved(_service, sizes):
    lowered = (each for each in sizes if each.resource == CPU and each.request < each.written)
    return any(is_far_above(each.uses, each.request) for each in lowered)


def scales_out(service, sizes):
    """At any moment, and without the tenth that an HPA tolerates."""
    if not service.hpa_percent:
        return False
    cpu = [each for each in sizes if each.resource == CPU]
    written, request = sum(each.written for each in cpu), sum(each.request for each in cpu)

    def replicas(use, requested):
        wanted = math.ceil(service.replicas * use / requested * 100 / service.hpa_percent)
        return min(max(wanted, service.replicas), service.max_replicas)

    totals = map(sum, zip(*(each.uses for each in cpu), strict=True))
    return any(replicas(use, request) > replicas(use, written) for use in totals)


SAFETY_CHECKS = {
    "memory lowered below the peak of any replica": lowered_below_peak,
    "CPU lowered, and use above twice the request for over 2% of the time": starved,
    "an HPA that would scale out": scales_out,
    "memory raised although the written request held the peak": raised_needlessly,
}


def stays_too_small(_service, sizes):
    """It fails a check of size as it is written, and right-size has not raised it enough."""
    return any(
        max(each.uses) > each.request
        if each.resource == MEMORY
        else is_far_above(each.uses, each.request)
        for each in sizes
        if each.request >= each.written
    )


def is_far_above(uses, request):
    return sum(use > 2 * request for use in uses) > _MOST_TIME_STARVED * len(uses)


def _with_peaks(sizes):
    """Each size of memory, with that container's highest peak in any replica."""
    memory, peaks = [each for each in sizes if each.resource == MEMORY], Counter()
    for each in memory:
        peaks[each.container] = max(peaks[each.container], *each.uses)
    return [(each, peaks[each.container]) for each in memory]
