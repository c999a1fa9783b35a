"""right-size's own estimator, as a rule that the replay can score."""

import math
import random

from policies.right_size import estimator
from policies.right_size.estimator import DEFAULT_TUNING
from policies.right_size.measurement import Measurement

POLL_SECONDS = 15
# metrics-server reports no container that is younger.
_YOUNGEST_SECONDS = 10
# The default of `right-size.min-runs`.
_MIN_RUNS = 3


class Podfit:
    """Given true peaks, as the peers are."""

    def __init__(self, service, tuning=DEFAULT_TUNING, *, cautious=False, cpu=True):
        self._service, self._tuning, self._cautious, self._with_cpu = service, tuning, cautious, cpu
        self._cpu, self._memory = [], []
        self._answer = None

    def learn(self, period, requests):
        self._answer = None
        if (peak := self._peak(period)) is None:
            return
        # A day's last second is still that day's.
        base = Measurement(int(period.end) - 1, "", round(period.seconds), math.ceil(peak))
        self._memory.append(base)
        if self._with_cpu:
            uses = ((math.ceil(use), 1) for use in period.cpu_means(POLL_SECONDS))
            used = estimator.percentile(uses, estimator.CPU_SHARE)
            wanted = estimator.cpu_wanted(used, requests[0], service=self._service)
            self._cpu.append(base._replace(used=wanted))

    def requests(self, now):
        if self._answer is None or self._service:
            self._answer = tuple(map(self._request, self._estimates(now)))
        return self._answer

    def _estimates(self, now):
        cpu = self._cpu = estimator.in_window(self._cpu, now, service=self._service)
        memory = self._memory = estimator.in_window(self._memory, now, service=self._service)
        if self._service:
            return estimator.cpu_of_days(cpu, now), estimator.memory_of_days(memory, now)
        return estimator.cpu_of_runs(cpu), estimator.memory_of_runs(memory, self._tuning)

    def _request(self, estimate):
        if estimate.measured < _MIN_RUNS:
            return None
        return (self._cautious and estimate.cautious) or estimate.request

    def _peak(self, period):
        return max(period.memory)


class PolledPodfit(Podfit):
    """Given only what polling sees."""

    def _peak(self, period):
        return polled_peak(period)


def polled_peak(period):
    """The largest sample that polls at a random phase find, or None if the run does not count."""
    time = random.Random(f"{period.start} {period.memory[0]}").uniform(0, POLL_SECONDS)
    if time < _YOUNGEST_SECONDS:
        time += POLL_SECONDS
    seen = []
    while time < period.seconds:
        seen.append(period.memory[int(time / period.seconds * len(period.memory))])
        time += POLL_SECONDS
    # The controller wants a sample from a run's second half.
    return max(seen, default=None) if time - POLL_SECONDS >= period.seconds / 2 else None
