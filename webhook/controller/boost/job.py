"""Ends boosts when they are due."""

import logging
import math
import time
from dataclasses import dataclass
from http import HTTPStatus

from webhook.cluster.api import ApiError, Object
from webhook.controller import metrics
from webhook.controller.boost.progress import StillBoosted
from webhook.controller.boost.schedule import BOOSTED_LABEL, Boost, read_boost
from webhook.controller.job import Job, Shared
from webhook.controller.objects import CONFLICT, NOT_FOUND
from webhook.controller.pod_writer import PodWriter
from webhook.runtime.logs import fields

log = logging.getLogger(__name__)

_LONGEST_RETRY_SECONDS = 120
# A kubelet takes a second or two, and looks at every pod again within 90 s.
_KUBELET_SECONDS = 120


@dataclass
class _Attempt:
    """How far this instance has come with ending one boost. Times are monotonic."""

    # The pod as it was when last resized, which says why the boost ended.
    cause: Boost
    # The version of the pod that was last patched. The cache goes on showing it for a moment.
    patched_version: str = ""
    retry_at: float = 0
    retry_seconds: float = 0.5
    # Since when the kubelet could have carried out the resize.
    waiting_since: float = math.inf
    failure: str | None = None


class BoostJob(Job):
    """Resizes a pod back, waits until its status shows that, and only then removes its label.

    Everything that this needs is on the pod, so any instance can carry on at any point.
    """

    interval = 0.5

    def __init__(self, shared: Shared) -> None:
        self._writer = PodWriter(shared.lease)
        self._events = shared.events
        self._boosts = shared.pods.view(read_boost, {"labelSelector": BOOSTED_LABEL})
        # By pod UID.
        self._attempts: dict[str, _Attempt] = {}

    def stand_by(self) -> None:
        metrics.BOOSTED.set(0)
        metrics.BOOSTS_STUCK.set(0)

    def step(self) -> None:
        earlier, due = self._attempts, []
        boosts = self._boosts()
        for boost in boosts:
            attempt = earlier.get(boost.pod.uid)
            # Once the pod is resized, it makes no difference if it stops being ready.
            if boost.ends_at <= time.time() or (attempt and not boost.resize):
                due.append((boost, attempt or _Attempt(boost)))
        self._attempts = {boost.pod.uid: attempt for boost, attempt in due}
        for boost, attempt in due:
            if boost.version != attempt.patched_version and attempt.retry_at <= time.monotonic():
                self._advance(boost, attempt)
        metrics.BOOSTED.set(len(boosts))
        metrics.BOOSTS_STUCK.set(sum(bool(attempt.failure) for _, attempt in due))

    def _advance(self, boost: Boost, attempt: _Attempt) -> None:
        """Take the next of the three steps: resize, wait for the kubelet, remove the label."""
        if boost.on_node and not boost.resize:
            self._wait_for_kubelet(boost, boost.on_node, attempt)
            return
        try:
            if boost.resize:
                attempt.cause = boost
                self._resize(boost, boost.resize)
            else:
                self._finish(boost, boost if boost.reason == "left-alone" else attempt.cause)
        except ApiError as error:
            attempt.retry_seconds = min(attempt.retry_seconds * 2, _LONGEST_RETRY_SECONDS)
            attempt.retry_at = time.monotonic() + attempt.retry_seconds
            if error.status not in (CONFLICT, NOT_FOUND):
                self._fail(boost, attempt, f"Cannot end the boost, and will try again: {error}")
        else:
            attempt.patched_version, attempt.failure = boost.version, None

    def _resize(self, boost: Boost, whole: Object) -> None:
        if boost.requests_only:
            try:
                self._writer.resize(boost.pod, boost.version, boost.requests_only)
            except ApiError as error:
                # A LimitRange's maxLimitRequestRatio can forbid lowering the requests alone.
                if error.status != HTTPStatus.FORBIDDEN:
                    raise
            else:
                message = "The pod is still waiting for a node, so only its limits stay boosted"
                self._events.note(boost.pod, "BoostReduced", message)
                return
        self._writer.resize(boost.pod, boost.version, whole)

    def _wait_for_kubelet(self, boost: Boost, on_node: StillBoosted, attempt: _Attempt) -> None:
        now, cause = time.monotonic(), None
        attempt.waiting_since = min(attempt.waiting_since, now) if on_node.running else math.inf
        if on_node.refusal:
            cause = f"The kubelet has not resized the pod back: {on_node.refusal}"
        elif now - attempt.waiting_since > _KUBELET_SECONDS:
            cause = f"The kubelet has not resized the pod back in {_KUBELET_SECONDS}s"
        if cause and cause != attempt.failure:
            self._fail(boost, attempt, cause)

    def _finish(self, boost: Boost, cause: Boost) -> None:
        self._writer.set_metadata(boost.pod, boost.version, {"labels": {BOOSTED_LABEL: None}})
        metrics.BOOSTS_ENDED.labels(cause.reason).inc()
        log.info("boost ended", extra=fields(pod=str(boost.pod), reason=cause.reason))
        if cause.reason == "left-alone":
            self._events.warn(boost.pod, "BoostLeftAlone", cause.message)
        else:
            self._events.note(boost.pod, "BoostReverted", cause.message)

    def _fail(self, boost: Boost, attempt: _Attempt, cause: str) -> None:
        attempt.failure = cause
        metrics.note_failure("revert", "cannot end a boost", cause, pod=str(boost.pod))
        self._events.warn(boost.pod, "BoostRevertFailed", cause)
