"""Two loops: one notices ends and harm, and the other waits for the source to be read."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass

from policies.core.model.times import DAY
from policies.right_size.history import Observation
from policies.right_size.naming import history_name
from policies.right_size.stored import EXPIRY_DAYS
from webhook.controller import metrics
from webhook.controller.job import Job
from webhook.controller.learn.backlog import Update
from webhook.controller.learn.pods import MOST_DELETED, LearnedPods
from webhook.controller.learn.store import HistoryStore
from webhook.measuring.evidence import concluded, is_under_sized, measurement_id, observe_run
from webhook.measuring.harm import HarmWatch
from webhook.measuring.pods import ObservedPod
from webhook.measuring.source import RunUse, UsageSource

# Each look goes through every pod, so this is as long as acting on harm within 15 s allows.
_NOTICE_SECONDS = 3
# A predecessor may have stored such a run before its last samples had arrived.
_RECENT_SECONDS = 600
_LONGEST_RETRY_INTERVALS = 20
_GIVE_UP_SECONDS = DAY
# A pass is never cut short, which would waste what was read. So new runs wait for this many.
_MOST_PER_PASS = 200


def update_of(pod: ObservedPod, observations: Iterable[Observation] = ()) -> Update:
    update = Update(pod.namespace, history_name(pod.workload), pod.workload, list(observations))
    update.former_workload = pod.former_workload
    return update


@dataclass(slots=True)
class _Unread:
    pod: ObservedPod
    noticed_at: float
    due_at: float = 0
    tries: int = 0


class ReadingJob(Job):
    """Reads what containers that have ended used, and again for as long as more may arrive."""

    def __init__(
        self, pods: LearnedPods, source: UsageSource, store: HistoryStore, interval: float
    ) -> None:
        self.interval = min(interval, 1)
        self._now, self._source, self._store, self._retry_unit = pods.now, source, store, interval
        self.keeps_the_past, self._started_at = source.keeps_the_past, pods.now()
        # By id, oldest first.
        self._unread: dict[str, _Unread] = {}
        self._lock = threading.Lock()

    def put(self, pod: ObservedPod, *, is_gone: bool) -> None:
        """A pod that is still there costs no memory here, since the cache holds it anyway."""
        with self._lock:
            if not is_gone or len(self._unread) < 4 * MOST_DELETED:
                self._unread[pod.id] = _Unread(pod, self._now())

    def stand_by(self) -> None:
        """What waits is kept, since storing a run that another leader has stored is harmless."""

    def step(self) -> None:
        now = self._now()
        with self._lock:
            due = [each for each in self._unread.values() if each.due_at <= now]
        # The latest first, so that a backlog after a restart holds up no new run.
        due.sort(key=lambda each: (each.tries, -each.pod.end))
        by_id = {each.pod.id: each for each in due[:_MOST_PER_PASS]}
        for use in self._source.look_back([each.pod for each in by_id.values()], now):
            self._store_run(use, now)
            unread = by_id[use.pod.id]
            unread.tries += 1
            pause = self._retry_unit * min(unread.tries, _LONGEST_RETRY_INTERVALS)
            unread.due_at = max(now + pause, use.again_at)
            with self._lock:
                is_done = not use.again_at or now > unread.noticed_at + _GIVE_UP_SECONDS
                if is_done and self._unread.get(use.pod.id) is unread:
                    del self._unread[use.pod.id]

    def _store_run(self, use: RunUse, now: float) -> None:
        pod, update = use.pod, update_of(use.pod, observe_run(use, now))
        is_short = any(life.shortage for life in pod.lives)
        counts = is_short or any(each.measurement.is_whole for each in update.observations)
        if not (use.again_at or counts or pod.service) and pod.end > self._started_at:
            metrics.LEARN_UNMEASURED.inc()
        if (verdict := is_under_sized(pod, update.observations)) is not None:
            update.under_sized[pod.id] = verdict
        if pod.end >= self._store.catalogue.forgotten_at(pod.key) - 1:
            self._store.add(update, urgent=is_short or not pod.service)


class NoticeJob(Job):
    """Makes no call, so that no slow source can keep it from acting on harm."""

    def __init__(
        self, pods: LearnedPods, reading: ReadingJob, store: HistoryStore, interval: float
    ) -> None:
        self.interval = min(interval, _NOTICE_SECONDS)
        self.watches = [pods.namespaces]
        self._pods, self._reading, self._store = pods, reading, store
        self._harm = HarmWatch()
        # By id, the pods in the cluster in which something has happened, as they were last seen.
        self._noticed: dict[str, ObservedPod] = {}

    def stand_by(self) -> None:
        """Deleted pods go on waiting, since the leader may not have stored them."""

    def step(self) -> None:
        if not self._store.catalogue.watch.current:
            return
        now, deleted = self._pods.now(), self._pods.deleted
        present = {pod.id: pod for pod in self._pods.present() if pod.is_eventful}
        # After the list of pods, so that a pod that is deleted in between is still known.
        gone = {pod.id: pod for pod in (deleted.popleft() for _ in range(len(deleted)))}
        for pod in (present | gone).values():
            if (earlier := self._noticed.get(pod.id)) is not pod:
                self._notice(pod, earlier, now, is_gone=pod.id in gone)
        self._noticed = present | gone
        self._harm.keep_only(present)

    def _notice(
        self, pod: ObservedPod, earlier: ObservedPod | None, now: float, *, is_gone: bool
    ) -> None:
        forgotten_at = self._store.catalogue.forgotten_at(pod.key)
        if pod.owner and (earlier is None or earlier.lives != pod.lives):
            update = update_of(pod)
            oldest = max(forgotten_at - 1, now - EXPIRY_DAYS * DAY)
            update.harm = {h: pod.owner for h in self._harm.harm_in(pod, now) if h.at >= oldest}
            self._store.add(update, urgent=True)
        ends = _ends(pod)
        if ends and (ends != _ends(earlier) if earlier else self._is_news(pod, now)):
            self._reading.put(pod, is_gone=is_gone)

    def _is_news(self, pod: ObservedPod, now: float) -> bool:
        """A new leader finds many finished pods, of which its predecessor has stored most."""
        stored = self._store.catalogue.entry(pod.key).runs
        if all(measurement_id(pod, life) in stored for _, life in concluded(pod)):
            return self._reading.keeps_the_past and pod.end > now - _RECENT_SECONDS
        return pod.service or pod.end > now - EXPIRY_DAYS * DAY


def _ends(pod: ObservedPod) -> list[tuple[str, float | None]]:
    ends = [(c.name, life.shortage.at if life.shortage else life.end) for c, life in concluded(pod)]
    return [*ends, (pod.phase, None)] if ends and not pod.service else ends
