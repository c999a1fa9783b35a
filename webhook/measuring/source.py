"""What a source of measurements is asked, and what it answers. It judges nothing."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

from webhook.measuring.pods import Allotment, ObservedPod, WorkloadKey

# A service's days are handed over once in this many intervals: hourly by default.
INTERVALS_PER_REFRESH = 240

# Is told what could not be read, and why.
OnFailure = Callable[[str, Exception], None]


class Sample(NamedTuple):
    """MiB at one moment, or millicores averaged over the `window` seconds before it."""

    at: float
    window: float
    value: float


class Samples(NamedTuple):
    """One container's samples, oldest first."""

    cpu: Sequence[Sample]
    memory: Sequence[Sample]
    # The longest time that passes between two samples while the source is well.
    patience: float


class DayUse(NamedTuple):
    """One container of a service on one day in UTC, over replicas that were written alike."""

    # The newest of those replicas, and the container in it.
    pod: ObservedPod
    container: Allotment
    # It was watched for `seconds`, until this Unix time.
    end: float
    seconds: float
    # In MiB.
    peak: int
    # The millicores that it stayed within for `cpu_share` of the time.
    cpu: int | None


class Bookmarks(Protocol):
    """What a source needs to know of the histories that its answers go to."""

    def has_room(self, key: WorkloadKey) -> bool: ...

    def updated_at(self, key: WorkloadKey) -> float:
        """When the workload was last measured, or 0."""

    def forgotten_at(self, key: WorkloadKey) -> float:
        """When its history was deleted, if that was lately, or 0."""


class UsageSource(Protocol):
    """The two methods are called from different threads."""

    # How long after the end of a run its last sample may still arrive.
    settling_seconds: float

    def measure(self, pods: Sequence[ObservedPod], now: float) -> Iterator[Sequence[DayUse]]:
        """Called every interval with the pods that run. Gives the days of each service in turn."""

    def samples_of(self, runs: Sequence[ObservedPod]) -> Mapping[str, Mapping[str, Samples]]:
        """By the pod's id and the container's name. Raises PrometheusError."""
