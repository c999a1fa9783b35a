"""What a source of measurements is asked, and what it answers. It judges nothing."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

from webhook.measuring.pods import Allotment, ObservedPod, WorkloadKey

# A service's days are handed over once in this many intervals: hourly by default.
INTERVALS_PER_REFRESH = 240
# For this long after it has started, a container counts as starting.
START_SECONDS = 300

# Is told what could not be read, and why.
OnFailure = Callable[[str, Exception], None]


class Sample(NamedTuple):
    """The most MiB, or the average millicores, in the `window` seconds up to a moment."""

    at: float
    window: float
    value: float


class Samples(NamedTuple):
    """One container's samples, oldest first."""

    cpu: Sequence[Sample]
    memory: Sequence[Sample]
    # The longest time that passes between two samples while the source is well.
    patience: float
    # The kernel's own high-water mark less the most page cache, in MiB, if the source has it.
    mark: float | None = None
    # Whether the source knows of a gap that the windows of its samples hide.
    has_gap: bool = False


class RunUse(NamedTuple):
    """What a source saw of a pod in which something has ended."""

    pod: ObservedPod
    # By container. None if the source could not be read.
    samples: Mapping[str, Samples] | None
    # False if the source says that a part is missing, or if samples may still be on their way.
    is_whole: bool = True
    # Unless it is 0, the pod is worth reading again from this time on.
    again_at: float = 0


class ReplicaUse(NamedTuple):
    """One container of one pod on one day. CPU is in millicores, and memory in MiB."""

    # For how long it was seen while it was ready and not crash-looping.
    seconds: float
    peak: int
    # The 95th percentile over that time.
    cpu: int | None
    # Its peak without page cache, and its most CPU while it started. 0 if not seen.
    resident: int = 0
    start: int = 0


class DayUse(NamedTuple):
    """One container of a service on one day in UTC, over replicas that were written alike."""

    # The newest of those replicas, and the container in it.
    pod: ObservedPod
    container: Allotment
    end: float
    replicas: Sequence[ReplicaUse]
    # How many replicas the service has now.
    present: int
    # The highest millicores and MiB of all its replicas together.
    total: tuple[int, int]


class ServiceUse(NamedTuple):
    """What a source saw of a service since it was last asked."""

    key: WorkloadKey
    days: Sequence[DayUse]
    # False if the source says that a part is missing.
    is_whole: bool = True
    # Of a source that keeps the past: the time up to which that need not be read again.
    read_until: float = 0


class Bookmarks(Protocol):
    """What a source needs to know of the histories that its answers go to."""

    def has_room(self, key: WorkloadKey) -> bool: ...

    def read_until(self, key: WorkloadKey) -> float:
        """The time up to which the service's past has been read whole, or 0."""

    def forgotten_at(self, key: WorkloadKey) -> float:
        """When somebody deleted its history, if that was lately, or 0."""


class UsageSource(Protocol):
    """The two methods are called from different threads, and may be abandoned midway."""

    # Whether it can tell of a time at which this instance was not looking.
    keeps_the_past: bool

    def measure(self, pods: Sequence[ObservedPod], now: float) -> Iterator[ServiceUse]:
        """Called every interval with the pods that run. Gives the services that are due."""

    def look_back(self, pods: Sequence[ObservedPod], now: float) -> Iterator[RunUse]:
        """The samples of the containers that have ended, or were killed, in these pods."""
