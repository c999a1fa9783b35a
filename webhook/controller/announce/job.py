"""Writes one Event for each workload and distinct outcome, as new pods appear."""

import time
from collections.abc import Hashable

from policies.core.stored.pod import StoredPod
from webhook.controller.announce.limit import RateLimit
from webhook.controller.announce.notice import Notice, read_notice
from webhook.controller.job import Job, Shared

# Older pods are not news, so a start does not announce the whole cluster.
_NEWS_SECONDS = 600
_MOST_WAITING = 5000
_MOST_ARRIVALS_PER_MINUTE = 200
_MOST_PER_PASS = 10
_WRITE_SECONDS = 1


class AnnounceJob(Job):
    """An Event is named after its object and outcome, so the API server refuses a second one.

    That holds through restarts and changes of leader, for as long as the Event lives.
    """

    interval = 1.0

    def __init__(self, shared: Shared) -> None:
        self._api = shared.api
        self._events = shared.events
        self._per_workload = RateLimit(5, 600)
        self._per_namespace = RateLimit(10, 60)
        # The watch's thread uses these two and adds to `_waiting`, from which `step` takes.
        self._repeats = RateLimit(1, _NEWS_SECONDS)
        self._arrivals = RateLimit(_MOST_ARRIVALS_PER_MINUTE, 60)
        # Each with the time at which it stops being news.
        self._waiting: dict[Hashable, tuple[float, Notice]] = {}
        # The cache keeps nothing for this job, since a pod may be gone before the next pass.
        shared.pods.view(self._take_note)

    def _take_note(self, stored: StoredPod) -> None:
        expires = stored.status.created_at + _NEWS_SECONDS
        if expires < self._api.now() or not (notice := read_notice(stored)):
            return
        now, namespace, owner = time.monotonic(), notice.namespace, notice.owner
        # Bare pods with one `generateName` are one workload, and its first pod stands for all.
        key = (namespace, notice.workload if owner.kind == "Pod" else owner.uid, notice.outcome)
        has_room = len(self._waiting) < _MOST_WAITING and self._arrivals.allows(namespace, now)
        if has_room and self._repeats.allows(key, now):
            self._repeats.use(key, now)
            self._arrivals.use(namespace, now)
            self._waiting[key] = expires, notice

    def stand_by(self) -> None:
        self._drop_old_news()

    def step(self) -> None:
        self._drop_old_news()
        tried = 0
        for key, (_, notice) in self._waiting.copy().items():
            now, workload = time.monotonic(), (notice.namespace, notice.workload)
            if not self._per_workload.allows(workload, now):
                del self._waiting[key]
            elif tried < _MOST_PER_PASS and self._per_namespace.allows(notice.namespace, now):
                tried += 1
                if self._announce(notice):
                    self._per_workload.use(workload, now)
                    self._per_namespace.use(notice.namespace, now)
                del self._waiting[key]

    def _drop_old_news(self) -> None:
        now = self._api.now()
        for key, (expires, _) in self._waiting.copy().items():
            if expires < now:
                del self._waiting[key]

    def _announce(self, notice: Notice) -> bool:
        """False if the Event was there already. One that is held up counts against the limits."""
        namespace, _, owner, outcome, reason, message = notice
        is_new = self._events.on_workload(namespace, owner, "Normal", reason, message, once=outcome)
        try:
            return is_new.result(_WRITE_SECONDS)
        except TimeoutError:
            return True
