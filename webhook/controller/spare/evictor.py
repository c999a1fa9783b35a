"""Evicts opportunistic pods from a busy node, through the Eviction API."""

import logging
import time
from http import HTTPStatus

from policies.core.model.capacity import Capacity
from webhook.cluster.api import Api, ApiError
from webhook.controller import metrics
from webhook.controller.events import Events
from webhook.controller.lease import Lease
from webhook.controller.objects import CONFLICT, NOT_FOUND
from webhook.controller.spare.reclaim import EvictedPod, Reclaim, shortfall, use_of, victims
from webhook.controller.spare.snapshot import PlacedPod
from webhook.measuring.metrics_api import pod_use
from webhook.runtime.logs import fields

log = logging.getLogger(__name__)


class Evictor:
    """Measures a node's opportunistic pods, and evicts as few of them as will relieve it."""

    def __init__(self, api: Api, lease: Lease, events: Events, *, dry_run: bool) -> None:
        self._api = api
        self._lease = lease
        self._events = events
        self._dry_run = dry_run

    def reclaim(self, reclaim: Reclaim) -> dict[str, EvictedPod]:
        """Returns, by UID, the pods that are now leaving."""
        try:
            measured = {
                pod.ref.uid: use
                for pod in (*reclaim.leaving, *reclaim.candidates)
                if _is_fresh(reclaim) and (use := pod_use(self._api, *pod.ref[1:3])) is not None
            }
        except ApiError as error:
            metrics.note_failure("measure", "cannot read pod metrics; evicting nothing", error)
            return {}
        needed = shortfall(reclaim, measured)
        if not self._dry_run:
            return self._evict_enough(reclaim, needed, measured)
        for pod in victims(needed, reclaim.candidates, measured):
            metrics.EVICTIONS.labels("dry-run").inc()
            log.info("would evict", extra=_about(pod, reclaim))
        return {}

    def _evict_enough(
        self, reclaim: Reclaim, needed: Capacity, measured: dict[str, Capacity]
    ) -> dict[str, EvictedPod]:
        tried: set[PlacedPod] = set()
        evicted_pods = {}
        while _is_fresh(reclaim) and (
            chosen := victims(needed, reclaim.candidates, measured, tried)
        ):
            pod = chosen[0]
            tried.add(pod)
            if self._evict(pod, reclaim):
                evicted_pods[pod.ref.uid] = EvictedPod(use_of(pod, measured))
                needed -= use_of(pod, measured)
        if evicted_pods:
            message = f"Opportunistic pods evicted to free {reclaim.excess}: {len(evicted_pods)}"
            self._events.note(reclaim.node.ref, "SpareCapacityReclaimed", message)
        if needed and len(tried) > len(evicted_pods):
            message = "The node is too busy, and evictions of opportunistic pods were refused"
            self._events.warn(reclaim.node.ref, "ReclaimBlocked", message)
        return evicted_pods

    def _evict(self, pod: PlacedPod, reclaim: Reclaim) -> bool:
        """Whether the pod is leaving or gone."""
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": pod.ref.name},
            # A regular pod may have taken the name since.
            "deleteOptions": {"preconditions": {"uid": pod.ref.uid}},
        }
        try:
            self._lease.write("POST", f"{pod.ref.path}/eviction", eviction)
        except ApiError as error:
            if error.status == HTTPStatus.TOO_MANY_REQUESTS:
                metrics.EVICTIONS.labels("refused").inc()
                log.info("eviction refused", extra=fields(pod=str(pod.ref), cause=str(error)))
            elif error.status not in (NOT_FOUND, CONFLICT):
                metrics.note_failure("evict", "cannot evict", error, pod=str(pod.ref))
            # A call that got no answer may have worked. The next sample will tell.
            return error.status in (NOT_FOUND, CONFLICT, None)
        metrics.EVICTIONS.labels("evicted").inc()
        log.info("evicted", extra=_about(pod, reclaim))
        message = (
            f"Evicted from spare capacity, because node {pod.node} needs {reclaim.excess} back"
        )
        self._events.warn(pod.ref, "SpareCapacityReclaimed", message)
        return True


def _is_fresh(reclaim: Reclaim) -> bool:
    """Each pod costs one or two API calls, so the sample can go stale in the middle of a node."""
    return time.time() <= reclaim.stale_at


def _about(pod: PlacedPod, reclaim: Reclaim) -> dict[str, object]:
    return fields(pod=str(pod.ref), node=pod.node, excess=str(reclaim.excess))
