"""Measurements from `metrics.k8s.io`, which keeps no past and so has to be polled."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from policies.core.model.capacity import in_mib
from policies.right_size.estimator import DAY
from webhook.cluster.api import Api, ApiError
from webhook.measuring.metrics_api import PodSample, pod_samples
from webhook.measuring.pods import ObservedPod, WorkloadKey
from webhook.measuring.source import INTERVALS_PER_REFRESH, Bookmarks, DayUse, OnFailure, Samples
from webhook.measuring.tally import DayTally
from webhook.measuring.track import Track, patience

# A sample that is further from now than this is stale, or comes from a wrong clock.
_FRESH_SECONDS = 300
# The share of its polls that may fail before a run counts as not measured.
_FAILED_SHARE = 0.1
# The samples of a run are kept this long after its last poll, for its end to be noticed.
_KEPT_SECONDS = 600
# After this many failures in a row the API is down, and each further try would cost a timeout.
_FAILURES_PER_PASS = 3


@dataclass(slots=True)
class _Run:
    polled_at: float = 0
    polls: int = 0
    failed_polls: int = 0
    tracks: dict[str, Track] = field(default_factory=dict)


@dataclass(slots=True)
class _Service:
    since: float
    stored_at: float = -math.inf
    # By the container's name and its written requests.
    tallies: dict[tuple[str, int | None, int | None], DayTally] = field(default_factory=dict)


class PollingSource:
    """Asks namespace by namespace, since the API has no pages and one answer could be huge."""

    settling_seconds = 0.0

    def __init__(self, api: Api, store: Bookmarks, interval: float, failed: OnFailure) -> None:
        self._api, self._store, self._interval, self._failed = api, store, interval, failed
        self._runs: dict[str, _Run] = {}
        self._services: dict[WorkloadKey, _Service] = {}
        # By namespace, when its last poll failed, or 0 if that one worked.
        self._failed_at: dict[str, float] = {}

    def measure(self, pods: Sequence[ObservedPod], now: float) -> Iterator[Sequence[DayUse]]:
        by_namespace = defaultdict(list)
        for pod in pods:
            by_namespace[pod.namespace].append(pod)
        failures = 0
        self._failed_at = {name: self._failed_at.get(name, 0) for name in by_namespace}
        # Those that failed go last, so that a few which always fail cannot end every pass early.
        for namespace in sorted(by_namespace, key=self._failed_at.__getitem__):
            samples = None
            if failures < _FAILURES_PER_PASS:
                samples = self._poll(namespace)
                failures = failures + 1 if samples is None else 0
                self._failed_at[namespace] = now if failures else 0
            for pod in by_namespace[namespace]:
                sample = samples.get(pod.name) if samples else None
                if sample and abs(sample.at - now) > _FRESH_SECONDS:
                    sample = None
                if not pod.service:
                    self._add_to_run(pod, sample, now, failed=samples is None)
                elif sample:
                    yield from self._add_to_day(pod, sample, now)
        yield from self._due_days(now)
        for identity, run in list(self._runs.items()):
            if run.polled_at < now - _KEPT_SECONDS:
                self._runs.pop(identity, None)

    def samples_of(self, runs: Sequence[ObservedPod]) -> Mapping[str, Mapping[str, Samples]]:
        found = {}
        for pod in runs:
            run = self._runs.pop(pod.id, None)
            if run and run.failed_polls <= _FAILED_SHARE * run.polls:
                tracks = list(run.tracks.items())
                found[pod.id] = {name: track.samples(self._interval) for name, track in tracks}
        return found

    def _poll(self, namespace: str) -> Mapping[str, PodSample] | None:
        try:
            return pod_samples(self._api, namespace)
        except ApiError as error:
            self._failed(f"cannot read the pod metrics of the namespace {namespace}", error)
            return None

    def _add_to_run(
        self, pod: ObservedPod, sample: PodSample | None, now: float, *, failed: bool
    ) -> None:
        run = self._runs.get(pod.id) or self._runs.setdefault(pod.id, _Run())
        run.polled_at = now
        run.polls += 1
        run.failed_polls += failed
        if sample is None:
            return
        for container, life in pod.containers:
            use = sample.containers.get(container.name)
            # A track merges neighbouring samples, so a late one would take the last peak with it.
            if use is None or (life.end and sample.at > life.end + 1):
                continue
            # A step that waits keeps only its latest sample, or the wait would thin out its work.
            track = (run.tracks.get(container.name) if life.start else None) or Track(sample.at)
            track.add(sample.at, sample.window, use.cpu, in_mib(use.memory))
            run.tracks[container.name] = track

    def _add_to_day(
        self, pod: ObservedPod, sample: PodSample, now: float
    ) -> Iterator[Sequence[DayUse]]:
        """Gives the days that midnight has ended."""
        if (service := self._services.get(pod.key)) is None:
            if not self._store.has_room(pod.key):
                return
            service = self._services[pod.key] = _Service(since=now)
        at, longest_gap = sample.at, patience(sample.window, self._interval)
        for container in pod.allotments:
            if use := sample.containers.get(container.name):
                tally = service.tallies.get(written := container[:3])
                if tally and tally.last_at < at // DAY * DAY:
                    yield [tally.use()]
                    tally, service.stored_at = None, now
                if tally is None:
                    tally = service.tallies[written] = DayTally(pod, container, at)
                tally.add(pod, container, at, use.cpu, in_mib(use.memory), longest_gap)

    def _due_days(self, now: float) -> Iterator[Sequence[DayUse]]:
        period = INTERVALS_PER_REFRESH * self._interval
        for key, service in list(self._services.items()):
            if self._store.forgotten_at(key) >= service.since:
                service.tallies.clear()
            elif service.stored_at < now - period:
                service.stored_at = now
                yield [tally.use() for tally in service.tallies.values()]
                service.tallies = {
                    written: tally
                    for written, tally in service.tallies.items()
                    if tally.last_at > now - max(period, _FRESH_SECONDS)
                }
            if not service.tallies:
                del self._services[key]
