"""What a pod holds from sample to sample, given what a rule offers at the start of each period.

`hold` answers with a `Held`. A change of the declared requests is a rollout, and replaces the pod.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from hack.replay.traces import DAY
from policies.right_size.estimator import with_service_margin

_LEAST_CHANGE = 0.1
_SHORT_OF_CPU_SECONDS = 900
_RAISED_SECONDS = 3600


class Held(NamedTuple):
    """One request for each sample, or None throughout where there is none."""

    cpu: Sequence[float | None]
    memory: Sequence[float | None]
    resizes: int = 0


class Replaced:
    """Pods that keep their size until they are replaced. By default each period has a new one."""

    def __init__(self, seconds=0):
        self._seconds, self._created, self._declared = seconds, -math.inf, None

    def hold(self, period, offered):
        self._replace_if_due(period, offered)
        return Held(*([each] * len(period.cpu) for each in self._requests))

    def _replace_if_due(self, period, offered):
        declared = period.cpu_request, period.memory_request
        if declared != self._declared or period.start >= self._created + self._seconds:
            self._created, self._declared = period.start, declared
            self._requests = offered


class Followed(Replaced):
    """A pod that stays, and is resized in place: up at once, and down once a day.

    A resize takes effect with the sample after the one that called for it, and the node has room.
    """

    def __init__(self):
        super().__init__(math.inf)
        self._created = self._seconds_above = 0
        self._cut_at = self._raised_at = -math.inf

    def hold(self, period, offered):
        self._replace_if_due(period, offered)
        step, held, resizes = period.seconds / len(period.cpu), [], 0
        for index, use in enumerate(zip(period.cpu, period.memory, strict=True), start=1):
            held.append(self._requests)
            if None not in (*self._requests, *offered):
                self._seconds_above += step if use[0] > self._requests[0] else -self._seconds_above
                self._requests = self._resized(offered, *use, period.start + index * step)
                resizes += self._requests != held[-1]
        return Held(*zip(*held, strict=True), resizes)

    def _resized(self, offered, cpu_use, memory_use, now):
        cpu, memory = self._requests
        memory_needed = with_service_margin(math.ceil(memory_use))
        outgrown = (
            cpu_use * 1.05 + 10 if self._seconds_above >= _SHORT_OF_CPU_SECONDS else 0,
            memory_needed if memory_use > memory else 0,
        )
        raised = tuple(map(max, self._requests, outgrown, self._worth_a_resize(offered)))
        if raised != self._requests:
            self._raised_at = now
            return raised
        if now < max(self._cut_at + DAY, self._raised_at + _RAISED_SECONDS):
            return self._requests
        # The present use must fit too.
        fitting = offered[0] if cpu_use <= offered[0] else cpu, max(offered[1], memory_needed)
        cut = tuple(map(min, self._requests, self._worth_a_resize(fitting)))
        self._cut_at = self._cut_at if cut == self._requests else now
        return cut

    def _worth_a_resize(self, wanted):
        pairs = zip(self._requests, wanted, strict=True)
        return [new if abs(new - old) >= _LEAST_CHANGE * old else old for old, new in pairs]
