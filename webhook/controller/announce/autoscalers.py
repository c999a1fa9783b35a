"""Warns of new pods that were sized before the HorizontalPodAutoscaler that counts them."""

import time
from typing import NamedTuple

from policies.core.model.autoscalers import autoscalers_key
from policies.core.model.workload import Workload, owner_of
from policies.core.stored.owner import Owner, event_target
from policies.core.stored.pod import StoredPod
from webhook.accounting.replicas import ChangedRequests, changed_requests
from webhook.cluster.optional import HPAS
from webhook.cluster.watch import Watched
from webhook.controller.announce.limit import RateLimit
from webhook.controller.job import Job, Shared

# Older pods are not news, and are left to `podfit check`.
_NEWS_SECONDS = 3600
_MOST_PER_PASS = 10


class _NewPod(NamedTuple):
    namespace: str
    workload: Workload
    owner: Owner
    created_at: float
    requests: ChangedRequests


class LateAutoscalerJob(Job):
    """A first `helm install` creates the Deployment a moment before its autoscaler."""

    def __init__(self, shared: Shared, interval: float) -> None:
        self.interval = interval
        self._api, self._events = shared.api, shared.events
        self._repeats = RateLimit(1, _NEWS_SECONDS)
        self._pods = shared.pods.view(self._read)
        self._autoscalers = HPAS.new_index()
        watch = Watched(shared.api, HPAS.path, HPAS.read, name="late-autoscalers")
        watch.on_change = self._autoscalers.update
        self.watches = (watch,)

    def _read(self, stored: StoredPod) -> _NewPod | None:
        created_at = stored.status.created_at
        if not self._is_news(created_at) or not (requests := changed_requests(stored)):
            return None
        namespace, pod = stored.metadata["namespace"], stored.pod
        return _NewPod(namespace, owner_of(pod), event_target(pod), created_at, requests)

    def _is_news(self, created_at: float) -> bool:
        return created_at + _NEWS_SECONDS > self._api.now()

    def stand_by(self) -> None:
        """Nothing waits between passes."""
        return

    def step(self) -> None:
        now, written = time.monotonic(), 0
        for pod in self._pods():
            found = self._autoscalers.find(pod.namespace, autoscalers_key(pod.workload))
            for each in pod.requests.upset(found) if self._is_news(pod.created_at) else ():
                key = pod.namespace, pod.workload, each.name
                if written < _MOST_PER_PASS and self._repeats.allows(key, now):
                    self._repeats.use(key, now)
                    written += 1
                    self._warn(pod, f"{each.kind} {each.name}")

    def _warn(self, pod: _NewPod, autoscaler: str) -> None:
        message = (
            f"Pods had their requests changed without regard to {autoscaler} as it is now, so it "
            "may want other replicas. New pods are sized for it, so replace these, as with "
            "`kubectl rollout restart`."
        )
        self._events.on_workload(
            pod.namespace, pod.owner, "Warning", "SizedBeforeAutoscaler", message, once=autoscaler
        )
