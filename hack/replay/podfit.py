"""right-size's own history, estimator and bounds, as a rule that the replay can score."""

import math
import random
from functools import cache

from policies import CPU, MEMORY, Context
from policies.core.apiserver.surroundings import Surroundings
from policies.core.model.parsing import read_pod
from policies.right_size import estimator
from policies.right_size.learned import Learned
from policies.right_size.measurement import Measurement
from policies.right_size.series import Measurements, Subject
from policies.right_size.settings import RightSizeSettings
from policies.right_size.sizing import Sizer
from policies.right_size.stored import UNITS

POLL_SECONDS = 15
# metrics-server reports no container that is younger.
_YOUNGEST_SECONDS = 10
_CONTAINER = "app"
_SURROUNDINGS = Surroundings()


class Podfit:
    """Given true peaks, as the peers are. `tuning` is another margin for the memory of runs."""

    def __init__(self, service, tuning=None, *, caution="normal", cpu=True):
        self._service, self._tuning = service, tuning
        self._settings = RightSizeSettings(caution=caution)
        self._subjects = {each: Subject(_CONTAINER, each, service) for each in (CPU, MEMORY)}
        measured = (CPU, MEMORY) if cpu else (MEMORY,)
        self._measured = {each: Measurements(self._subjects[each]) for each in measured}
        self._count, self._answers = 0, {}

    def learn(self, period, cpu_request):
        self._count, self._answers = self._count + 1, {}
        if (peak := self._peak(period)) is None:
            return
        used = {MEMORY: math.ceil(peak)}
        if CPU in self._measured:
            uses = ((math.ceil(use), 1) for use in period.cpu_means(POLL_SECONDS))
            learned = None if cpu_request == period.cpu_request else cpu_request
            busy = estimator.percentile(uses, estimator.CPU_SHARE)
            used[CPU] = estimator.cpu_wanted(busy, learned, service=self._service)
        # A day's last second is still that day's.
        base = Measurement(int(period.end) - 1, str(self._count), round(period.seconds), None)
        for resource, measurements in self._measured.items():
            request, created = self._pod(period).containers[0].request(resource), int(period.start)
            written = measurements.written(request, created, created)
            measurements.add(written, base._replace(used=used[resource]))

    def requests(self, period):
        key = period.cpu_request, period.memory_request, self._service and period.start
        if key not in self._answers:
            self._answers[key] = tuple(self._request(each, period) for each in (CPU, MEMORY))
        return self._answers[key]

    def _request(self, resource, period):
        if (measurements := self._measured.get(resource)) is None:
            return None
        measurements.trim(period.start)
        needs = tuple(
            (request, self._tuned(resource, measurements.need(written, period.start)))
            for request, written in measurements.by_request.items()
        )
        pod, learned = self._pod(period), Learned("", needs={self._subjects[resource]: needs})
        sizer = Sizer(pod, resource, learned, self._settings, Context(pod, _SURROUNDINGS))
        amount = sizer.choices()[_CONTAINER].amount
        return amount and amount // UNITS[resource]

    def _tuned(self, resource, need):
        if self._tuning is None or resource == CPU:
            return need
        return need._replace(
            request=estimator.with_run_margin(need.used, need.measured, self._tuning)
        )

    def _pod(self, period):
        return _pod(period.cpu_request, period.memory_request, self._service)

    def _peak(self, period):
        return max(period.memory)


@cache
def _pod(cpu, memory, service):
    """It has no limit, probe, volume or autoscaler, since the traces have none."""
    requests = {CPU: cpu and f"{math.ceil(cpu)}m", MEMORY: memory and f"{math.ceil(memory)}Mi"}
    resources = {"requests": {name: size for name, size in requests.items() if size}}
    spec = {
        "containers": [{"name": _CONTAINER, "resources": resources}],
        "restartPolicy": "Always" if service else "Never",
    }
    return read_pod({"metadata": {}, "spec": spec})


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
