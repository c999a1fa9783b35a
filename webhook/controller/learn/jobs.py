"""The learning job, which is three loops: measuring, noticing that runs end, and writing."""

import math
import time
from collections import defaultdict, deque
from collections.abc import Collection, Iterator, Sequence
from functools import partial

from policies.core.settings.registry import MODE
from policies.core.settings.selection import PREFIX
from policies.right_size.estimator import DAY
from policies.right_size.stored import EXPIRY_DAYS
from webhook.cluster.api import Object
from webhook.cluster.prometheus import Prometheus, PrometheusError
from webhook.cluster.watch import Watched
from webhook.controller import metrics
from webhook.controller.job import Job, Shared
from webhook.controller.learn.store import HistoryStore
from webhook.measuring.evidence import is_under_sized, observe_days, observe_run, observe_shortages
from webhook.measuring.pods import ObservedPod, read_observed_pod
from webhook.measuring.polling import PollingSource
from webhook.measuring.queries import BATCH_SIZE, batches
from webhook.measuring.querying import PrometheusSource
from webhook.measuring.source import UsageSource

# Deleted pods that wait to be measured. A standby never measures them, so there is a bound.
_MOST_DELETED = 5000
_RETRY_SECONDS = 5
# Each look goes through every pod, so this is as long as a prompt history allows.
_NOTICE_SECONDS = 3
# A run that ended this recently may have been overtaken by a later one on its way to the history.
_RECENT_SECONDS = 600


def learning_jobs(
    shared: Shared,
    prometheus: Prometheus | None,
    *,
    interval: float,
    unlabelled: bool,
    left_out: Collection[str],
) -> list[Job]:
    """`unlabelled` measures namespaces with no mode label too, except those in `left_out`."""

    def opted_in(namespace: Object) -> bool:
        default = unlabelled and namespace["metadata"]["name"] not in left_out
        mode = (namespace["metadata"].get("labels") or {}).get(PREFIX + MODE)
        return default if mode is None else mode.lower() in ("audit", "enforce")

    namespaces = Watched(shared.api, "/api/v1/namespaces", opted_in, name="learning-namespaces")
    pods = _LearnedPods(shared, namespaces)
    store = HistoryStore(shared)
    store.start()
    failed = partial(metrics.note_failure, "measure")
    source: UsageSource = (
        PrometheusSource(prometheus, store, interval, failed)
        if prometheus
        else PollingSource(shared.api, store, interval, failed)
    )
    return [store, *(job(pods, source, store, interval) for job in (MeasureJob, EndingsJob))]


class _LearnedPods:
    """The pods of the namespaces that have opted in."""

    def __init__(self, shared: Shared, namespaces: Watched[bool]) -> None:
        self.namespaces = namespaces
        self.deleted: deque[ObservedPod] = deque(maxlen=_MOST_DELETED)
        self._all = shared.pods.view(read_observed_pod, on_remove=self._note_deletion)

    def present(self) -> list[ObservedPod]:
        opted_in = self.namespaces.by_name()
        return [pod for pod in self._all() if opted_in.get(pod.namespace)]

    def _note_deletion(self, pod: ObservedPod) -> None:
        if self.namespaces.get(pod.namespace) and pod.phase != "waiting":
            self.deleted.append(pod.ended_at(time.time()))


class MeasureJob(Job):
    """Lets the source look at the running pods, every interval."""

    def __init__(
        self, pods: _LearnedPods, source: UsageSource, store: HistoryStore, interval: float
    ) -> None:
        self._pods, self._source, self._store = pods, source, store
        self.interval = interval
        self.watches = [pods.namespaces]

    def step(self) -> None:
        running = [pod for pod in self._pods.present() if pod.phase == "running"]
        for days in filter(None, self._source.measure(running, time.time())):
            self._store.add(days[0].pod, list(observe_days(days)))

    def stand_by(self) -> None:
        """Samples are kept, since a gap in them is noticed when the run ends."""


class EndingsJob(Job):
    """Puts runs that have ended, and services that ran out of memory, into their histories."""

    def __init__(
        self, pods: _LearnedPods, source: UsageSource, store: HistoryStore, interval: float
    ) -> None:
        self.interval = min(interval, _NOTICE_SECONDS)
        self._pods, self._source, self._store = pods, source, store
        # By id, the pods in the cluster that have been dealt with, as they were then.
        self._noticed: dict[str, ObservedPod] = {}
        # By id, the runs that have yet to be measured.
        self._ended: dict[str, ObservedPod] = {}
        # By id, how many queries for each of those have failed.
        self._failures: dict[str, int] = {}
        self._retry_at = -math.inf
        self._started_at = time.time()

    def step(self) -> None:
        if not self._store.ready:
            return
        now = time.time()
        eventful = {pod.id: pod for pod in self._pods.present() if _is_eventful(pod)}
        # After the list of pods, so that a pod that is deleted in between is still known.
        deleted = [self._pods.deleted.popleft() for _ in range(len(self._pods.deleted))]
        for pod in (*eventful.values(), *deleted):
            earlier = self._noticed.get(pod.id)
            if not pod.service and earlier is None and self._is_news(pod, now):
                self._ended.setdefault(pod.id, pod)
            elif pod.service and (earlier is None or earlier.lives != pod.lives):
                self._store.add(pod, list(observe_shortages(pod, now)))
        self._noticed = eventful
        deadline = time.monotonic() + self.interval
        for batch in self._batches(self._due(now)):
            if not self._retry_at <= time.monotonic() <= deadline:
                break
            self._measure(batch, now)

    def stand_by(self) -> None:
        """What waits is kept, since storing a run that another leader has stored is harmless."""

    def _is_news(self, run: ObservedPod, now: float) -> bool:
        """A new leader finds many finished pods, of which its predecessor has stored most."""
        is_stored = run.end <= self._store.updated_at(run.key)
        return run.end > now - (_RECENT_SECONDS if is_stored else EXPIRY_DAYS * DAY)

    def _due(self, now: float) -> list[ObservedPod]:
        """The latest first, so that a backlog after a restart holds up no new run."""
        latest = sorted(self._ended.values(), key=lambda run: run.end, reverse=True)
        for dropped in [run for run in latest if run.id not in self._noticed][_MOST_DELETED:]:
            del self._ended[dropped.id]
        settled = (run for run in latest if abs(now - run.end) >= self._source.settling_seconds)
        return [run for run in settled if run.id in self._ended]

    def _batches(self, runs: Sequence[ObservedPod]) -> Iterator[Sequence[ObservedPod]]:
        """A batch that fails goes last and is halved, in case one run is too large to ask for."""
        self._failures = {run.id: self._failures.get(run.id, 0) for run in runs}
        by_failures = defaultdict(list)
        for run in runs:
            by_failures[self._failures[run.id]].append(run)
        for failures, group in sorted(by_failures.items()):
            yield from batches(group, max(BATCH_SIZE >> failures, 1))

    def _measure(self, runs: Sequence[ObservedPod], now: float) -> None:
        try:
            samples = self._source.samples_of(runs)
        except PrometheusError as error:
            metrics.note_failure("measure", "cannot read the use of finished runs", error)
            self._retry_at = time.monotonic() + _RETRY_SECONDS
            for pod in runs:
                self._failures[pod.id] += 1
            return
        for pod in runs:
            del self._ended[pod.id]
            if pod.end < self._store.forgotten_at(pod.key) - 1:
                continue
            observations = observe_run(pod, samples.get(pod.id, {}), now)
            if not observations and pod.end > self._started_at:
                metrics.LEARN_UNMEASURED.inc()
            self._store.add(pod, observations, is_under_sized(pod, observations))


def _is_eventful(pod: ObservedPod) -> bool:
    if pod.service:
        return any(life.shortage for life in pod.lives)
    return pod.phase == "ended"
