"""Measurements from `metrics.k8s.io`, which keeps no past and so has to be polled."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from policies.core.model.capacity import in_mib
from policies.core.model.times import DAY
from webhook.cluster.api import Api, ApiError
from webhook.measuring.metrics_api import PodSample, pod_samples
from webhook.measuring.pods import ObservedPod, WorkloadKey
from webhook.measuring.source import (
    INTERVALS_PER_REFRESH,
    Bookmarks,
    OnFailure,
    RunUse,
    Sample,
    Samples,
    ServiceUse,
)
from webhook.measuring.tally import DayTally
from webhook.measuring.track import Track

# A sample that is further from now than this is stale, or comes from a wrong clock.
_FRESH_SECONDS = 300
# The samples of a run are kept this long after its last poll, for its end to be noticed.
_KEPT_SECONDS = 600
# After this many failures in a row the API is down, and each further try would cost a timeout.
_FAILURES_PER_PASS = 3


@dataclass(slots=True)
class _Run:
    polled_at: float = 0
    tracks: dict[str, Track] = field(default_factory=dict)


@dataclass(slots=True)
class _Service:
    since: float
    stored_at: float = -math.inf
    tally: DayTally = field(default_factory=DayTally)


class PollingSource:
    """Asks namespace by namespace, since the API has no pages and one answer could be huge."""

    keeps_the_past = False

    def __init__(self, api: Api, store: Bookmarks, interval: float, failed: OnFailure) -> None:
        self._api, self._store, self._interval, self._failed = api, store, interval, failed
        self._runs: dict[str, _Run] = {}
        self._services: dict[WorkloadKey, _Service] = {}
        # By namespace, when its last poll failed, or 0 if that one worked.
        self._failed_at: dict[str, float] = {}

    def measure(self, pods: Sequence[ObservedPod], now: float) -> Iterator[ServiceUse]:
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
            fresh = {k: v for k, v in (samples or {}).items() if abs(v.at - now) <= _FRESH_SECONDS}
            services = defaultdict(list)
            for pod in by_namespace[namespace]:
                if pod.service:
                    services[pod.key].append(pod)
                else:
                    self._add_to_run(pod, fresh.get(pod.name), now)
            for key, replicas in services.items():
                yield from self._add_to_day(key, replicas, fresh, now)
        yield from self._due_days(now)
        for identity, run in list(self._runs.items()):
            if run.polled_at < now - _KEPT_SECONDS:
                self._runs.pop(identity, None)

    def look_back(self, pods: Sequence[ObservedPod], now: float) -> Iterator[RunUse]:
        for pod in pods:
            samples = {}
            if (
                run := self._runs.pop(pod.id, None)
                if pod.phase == "ended"
                else self._runs.get(pod.id)
            ):
                tracks = list(run.tracks.items())
                samples = {name: track.samples(self._interval) for name, track in tracks}
            elif service := self._services.get(pod.key):
                for container, life in pod.containers:
                    at = life.shortage.at if life.shortage else 0
                    if peak := service.tally.peak(pod, container.name, at):
                        samples[container.name] = Samples((), [Sample(at, 0, peak)], 0)
            yield RunUse(pod, samples)

    def _poll(self, namespace: str) -> Mapping[str, PodSample] | None:
        try:
            return pod_samples(self._api, namespace)
        except ApiError as error:
            self._failed(f"cannot read the pod metrics of the namespace {namespace}", error)
            return None

    def _add_to_run(self, pod: ObservedPod, sample: PodSample | None, now: float) -> None:
        run = self._runs.get(pod.id) or self._runs.setdefault(pod.id, _Run())
        run.polled_at = now
        if sample is None:
            return
        for container, life in pod.containers:
            use = sample.containers.get(container.name)
            # A track merges neighbouring samples, so a late one would take the last peak with it.
            if use is None or (life.end and sample.at > life.end + 1):
                continue
            # A step that waits keeps only its latest sample, or the wait would thin out its work.
            earlier = run.tracks.get(container.name) if life.start or life.restarts else None
            track = earlier or Track(sample.at)
            track.add(sample.at, sample.window, use.cpu, in_mib(use.memory))
            run.tracks[container.name] = track

    def _add_to_day(
        self,
        key: WorkloadKey,
        pods: Sequence[ObservedPod],
        samples: Mapping[str, PodSample],
        now: float,
    ) -> Iterator[ServiceUse]:
        """Gives the day that midnight has ended."""
        times = {pod.name: samples[pod.name].at for pod in pods if pod.name in samples}
        service = self._services.get(key)
        if not times or (service is None and not self._store.has_room(key)):
            return
        service = service or self._services.setdefault(key, _Service(since=now))
        midnight = max(*times.values(), service.tally.last_at) // DAY * DAY
        if 0 < service.tally.last_at < midnight:
            ended, service.tally, service.stored_at = service.tally, DayTally(), now
            yield ServiceUse(key, list(ended.uses()))
        todays = {name: samples[name] for name, at in times.items() if at >= midnight}
        service.tally.add(pods, todays, self._interval)

    def _due_days(self, now: float) -> Iterator[ServiceUse]:
        period = INTERVALS_PER_REFRESH * self._interval
        for key, service in list(self._services.items()):
            if self._store.forgotten_at(key) >= service.since:
                del self._services[key]
            elif service.stored_at < now - period:
                service.stored_at = now
                if service.tally.last_at < now - max(period, _FRESH_SECONDS):
                    del self._services[key]
                yield ServiceUse(key, list(service.tally.uses()))
