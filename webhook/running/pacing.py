"""Whether a pod may be resized now. It goes by the pods' records, so a restart forgets nothing."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from policies.core.model.times import DAY
from policies.core.record.annotation import Direction
from webhook.running.pods import RunningPod

_DEFAULT_INTERVAL_SECONDS = 15
# A kubelet is no quicker for a short interval.
_LEAST_PATIENCE_SECONDS = 30
# One pod in this many is cut at a time in a workload, and cut or raised in an hour in the cluster.
_ONE_IN = 5
# So that a small cluster does not take hours over a few pods.
_LEAST_IN_AN_HOUR = 20
_CLOCK_SLACK_SECONDS = 3600


class Times(NamedTuple):
    """In seconds, for the default interval."""

    # From a container's start to its first cut, and from one fifth of a workload to the next.
    settling: float = 600
    between_cuts: float = DAY
    # For how long a raise holds, and over which the cluster's resizes are counted.
    hour: float = 3600
    # For how long CPU use must be above the request.
    cpu_above: float = 900
    # How long the kubelet has to carry out a resize, and the pause after a raise has failed.
    patience: float = 300
    after_failure: float = 1800

    @classmethod
    def at_interval(cls, interval: float) -> "Times":
        scaled = cls(*(each * interval / _DEFAULT_INTERVAL_SECONDS for each in cls()))
        return scaled._replace(patience=max(scaled.patience, _LEAST_PATIENCE_SECONDS))


class Pacer:
    """For one pass over the resizable pods."""

    def __init__(self, pods: Sequence[RunningPod], now: float, times: Times) -> None:
        self._now, self._times = now, times
        self._replicas = Counter((pod.namespace, pod.workload) for pod in pods)
        self._most_in_an_hour = max(len(pods) // _ONE_IN, _LEAST_IN_AN_HOUR)
        self._in_this_hour: Counter[Direction] = Counter()
        self._just_cut: Counter[tuple[str, str]] = Counter()
        self._unwell: set[tuple[str, str]] = set()
        for pod in pods:
            if any(pod.resizes):
                self._count(pod)

    def allows(self, pod: RunningPod, direction: Direction) -> bool:
        times, key = self._times, (pod.namespace, pod.workload)
        if pod.resizes.open or pod.is_being_resized:
            return False
        if self._is_within(pod.resizes.failed.get(direction, 0), times.after_failure):
            return False
        if direction == "restore":
            return True
        has_budget = self._in_this_hour[direction] < self._most_in_an_hour
        if direction == "raise":
            return has_budget or self._is_within(pod.moved_at("raise"), times.hour)
        return (
            has_budget
            and pod.is_ready
            and key not in self._unwell
            and self._just_cut[key] < max(self._replicas[key] // _ONE_IN, 1)
            and not self._is_within(pod.started_at, times.settling)
            and not self._is_within(pod.moved_at("cut"), times.between_cuts)
            and not self._is_within(max(pod.moved_at("raise"), pod.moved_at("restore")), times.hour)
        )

    def note(self, pod: RunningPod, direction: Direction) -> None:
        """Count a resize that begins in this pass."""
        if not self._is_within(pod.moved_at(direction), self._times.hour):
            self._in_this_hour[direction] += 1
        if direction == "cut":
            self._just_cut[pod.namespace, pod.workload] += 1

    def _count(self, pod: RunningPod) -> None:
        times, key = self._times, (pod.namespace, pod.workload)
        cut, raised = pod.moved_at("cut"), pod.moved_at("raise")
        outgrew_it = self._is_within(raised, times.hour)
        self._in_this_hour["raise"] += outgrew_it
        self._in_this_hour["cut"] += self._is_within(cut, times.hour)
        self._just_cut[key] += self._is_within(cut, times.settling)
        if self._is_within(cut, times.between_cuts) and (
            outgrew_it or not pod.is_ready or pod.started_at > cut
        ):
            self._unwell.add(key)

    def _is_within(self, then: float, seconds: float) -> bool:
        # Recorded times are rounded down to whole seconds. One far ahead is forged.
        return then - _CLOCK_SLACK_SECONDS < self._now < then + seconds + 1
