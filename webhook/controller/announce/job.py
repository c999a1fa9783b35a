"""Writes one Event for each workload and distinct outcome, as new pods appear."""

import hashlib
import time
from collections.abc import Hashable
from http import HTTPStatus
from urllib.parse import quote

from policies.core.stored.pod import StoredPod
from webhook.cluster.api import ApiError
from webhook.controller import metrics
from webhook.controller.announce.limit import RateLimit
from webhook.controller.announce.notice import Notice, Owner, read_notice
from webhook.controller.events import Events
from webhook.controller.job import Job, Shared

# Older pods are not news, so a start does not announce the whole cluster.
_NEWS_SECONDS = 600
_MOST_WAITING = 5000
_MOST_ARRIVALS_PER_MINUTE = 200
_MOST_PER_PASS = 10
# The kinds that stand between a pod and its workload, and where they are read.
_GO_BETWEENS = {("apps/v1", "ReplicaSet"): "replicasets", ("batch/v1", "Job"): "jobs"}


class AnnounceJob(Job):
    """An Event is named after its object and outcome, so the API server refuses a second one.

    That holds through restarts and changes of leader, for as long as the Event lives.
    """

    interval = 1.0

    def __init__(self, shared: Shared) -> None:
        self._api = shared.api
        self._events = Events(shared.lease)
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
        if expires < time.time() or not (notice := read_notice(stored)):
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
        now = time.time()
        for key, (expires, _) in self._waiting.copy().items():
            if expires < now:
                del self._waiting[key]

    def _announce(self, notice: Notice) -> bool:
        """False if the Event was there already. One that fails counts against the limits too."""
        try:
            target = self._target(notice)
        except ApiError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                about = f"{notice.namespace}/{notice.workload}"
                metrics.note_failure("event", "cannot find a pod's workload", error, about=about)
            return True
        about_object = {
            "apiVersion": target.api_version,
            "kind": target.kind,
            "namespace": notice.namespace,
            "name": target.name,
            "uid": target.uid,
        }
        name = (
            "podfit-" + hashlib.sha256(f"{target.uid} {notice.outcome}".encode()).hexdigest()[:20]
        )
        return self._events.note_once(name, about_object, notice.reason, notice.message)

    def _target(self, notice: Notice) -> Owner:
        """`kubectl describe` finds Events by UID, and a pod holds only its direct owner's."""
        owner = notice.owner
        resource = _GO_BETWEENS.get((owner.api_version, owner.kind))
        if resource is None or notice.workload == (owner.kind, owner.name):
            return owner
        path = f"/apis/{owner.api_version}/namespaces/{notice.namespace}/{resource}"
        between = self._api.get(f"{path}/{quote(owner.name, safe='')}", timeout=5)
        return Owner.of(between["metadata"]) or owner
