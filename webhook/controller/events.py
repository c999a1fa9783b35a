"""Events on pods, workloads and nodes, for `kubectl describe`."""

import hashlib
import secrets
import threading
import time
from collections import OrderedDict
from collections.abc import Hashable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import quote

from policies.core.model.times import format_time
from policies.core.stored.owner import Owner
from policies.core.text import printable, shortened
from webhook.cluster.api import Api, ApiError
from webhook.controller import metrics
from webhook.controller.lease import Lease, LeaseLostError
from webhook.controller.objects import CONFLICT, NOT_FOUND, Ref

Severity = Literal["Normal", "Warning"]

_MAX_MESSAGE = 1000
# For how long an Event is tried, and its like is not accepted again.
_LIFE_SECONDS = 600
_MOST_WAITING = 2000
_MOST_REMEMBERED = 10_000
_LONGEST_RETRY_SECONDS = 60
# None stands for no answer, and a 401 leads to a new login.
_PASSING_FAILURES = (None, 401, 408, 429, 500, 502, 503, 504)
# The kinds that stand between a pod and its workload, and where they are read.
_GO_BETWEENS = {("apps/v1", "ReplicaSet"): "replicasets", ("batch/v1", "Job"): "jobs"}


@dataclass(eq=False)
class _Unwritten:
    namespace: str
    about: Owner
    severity: Severity
    reason: str
    message: str
    # It goes into the name, so the API server refuses a second copy, even if an answer was lost.
    once: str
    happened_at: float
    expires_at: float = field(default_factory=lambda: time.monotonic() + _LIFE_SECONDS)
    retry_at: float = 0
    retry_seconds: float = 1
    is_new: Future[bool] = field(default_factory=Future)

    def __post_init__(self) -> None:
        self.message = shortened(printable(self.message), _MAX_MESSAGE)


class Events:
    """Takes Events from any thread without blocking or raising, for one thread to write."""

    def __init__(self, api: Api, lease: Lease) -> None:
        self._api, self._lease = api, lease
        self._lock = threading.Lock()
        self._waiting: list[_Unwritten] = []
        # The hashes of what was accepted lately, oldest first, and when each may come again.
        self._accepted: OrderedDict[int, float] = OrderedDict()
        self._paused_until = 0.0
        self._arrived = threading.Event()

    def note(self, about: Ref, reason: str, message: str) -> None:
        self._on_object(about, "Normal", reason, message, like=None)

    def warn(self, about: Ref, reason: str, message: str) -> None:
        """Failed actions are retried, so the same warning is written at most every ten minutes."""
        self._on_object(about, "Warning", reason, message, like=(about.uid, reason, message))

    def on_workload(
        self,
        namespace: str,
        owner: Owner,
        severity: Severity,
        reason: str,
        message: str,
        *,
        once: str,
    ) -> Future[bool]:
        """Put an Event on a pod's owner, or on what controls that ReplicaSet or Job.

        There is one for each target and `once`, through restarts and changes of leader, for as
        long as the API server keeps it. The result comes to be False if it was there already.
        """
        event = _Unwritten(namespace, owner, severity, reason, message, once, self._api.now())
        self._accept(event, like=(owner.uid, once))
        return event.is_new

    def write_due(self, patience: float = 0) -> None:
        """Try each Event that is due, after waiting up to `patience` seconds for a new one."""
        self._arrived.wait(patience)
        self._arrived.clear()
        # Those that have not been tried come first, so that failing ones cannot hold them up.
        for event in sorted(self._waiting.copy(), key=lambda each: each.retry_at):
            now = time.monotonic()
            if now >= event.expires_at:
                self._note_failure(event, "an event is dropped", "it was not written in time")
                self._finish(event)
            elif now >= max(event.retry_at, self._paused_until) and self._lease.held:
                self._try(event)

    def _on_object(
        self, about: Ref, severity: Severity, reason: str, message: str, like: Hashable
    ) -> None:
        itself, once = Owner("v1", about.kind, about.name, about.uid), secrets.token_hex()
        now = self._api.now()
        event = _Unwritten(about.namespace, itself, severity, reason, message, once, now)
        self._accept(event, like or once)

    def _accept(self, event: _Unwritten, like: Hashable) -> None:
        key = hash(like)
        with self._lock:
            if time.monotonic() < self._accepted.get(key, 0):
                event.is_new.set_result(False)
            elif len(self._waiting) >= _MOST_WAITING:
                self._note_failure(event, "an event is dropped", "too many wait to be written")
                event.is_new.set_result(True)
            else:
                self._waiting.append(event)
                self._accepted[key] = event.expires_at
                self._accepted.move_to_end(key)
                if len(self._accepted) > _MOST_REMEMBERED:
                    self._accepted.popitem(last=False)
                self._arrived.set()

    def _try(self, event: _Unwritten) -> None:
        try:
            self._write(event, self._target(event))
        except LeaseLostError:
            return
        except ApiError as error:
            if error.status != CONFLICT:
                self._note_failure(event, "cannot write an event", error)
            if error.status in _PASSING_FAILURES:
                # A server in trouble gets one call a second, however many Events wait.
                self._paused_until = time.monotonic() + (error.retry_after or 1)
                event.retry_at = time.monotonic() + event.retry_seconds
                event.retry_seconds = min(event.retry_seconds * 2, _LONGEST_RETRY_SECONDS)
            else:
                self._finish(event, is_new=error.status != CONFLICT)
        else:
            self._finish(event)

    def _finish(self, event: _Unwritten, *, is_new: bool = True) -> None:
        with self._lock:
            self._waiting.remove(event)
        event.is_new.set_result(is_new)

    def _target(self, event: _Unwritten) -> Owner:
        """`kubectl describe` finds Events by UID, and a pod holds only its direct owner's."""
        owner = event.about
        if not (resource := _GO_BETWEENS.get((owner.api_version, owner.kind))):
            return owner
        path = f"/apis/{owner.api_version}/namespaces/{event.namespace}/{resource}"
        try:
            between = self._api.get(f"{path}/{quote(owner.name, safe='')}", timeout=5)
        except ApiError as error:
            if error.status != NOT_FOUND:
                raise
            # `kubectl get events` still shows an Event on an object that is gone.
            return owner
        return Owner.of(between["metadata"]) or owner

    def _write(self, event: _Unwritten, target: Owner) -> None:
        digest = hashlib.sha256(f"{target.uid} {event.once}".encode()).hexdigest()
        manifest = {
            "metadata": {"name": f"podfit-{digest[:20]}"},
            "involvedObject": {
                "apiVersion": target.api_version,
                "kind": target.kind,
                "namespace": event.namespace,
                "name": target.name,
                "uid": target.uid,
            },
            "type": event.severity,
            "reason": event.reason,
            "message": event.message,
            "source": {"component": "podfit-controller"},
            "reportingInstance": self._lease.identity,
            "firstTimestamp": format_time(event.happened_at),
            "lastTimestamp": format_time(event.happened_at),
            "count": 1,
        }
        # Events about a node belong in `default`.
        path = f"/api/v1/namespaces/{event.namespace or 'default'}/events"
        self._lease.write("POST", path, manifest)

    def _note_failure(self, event: _Unwritten, what: str, cause: Exception | str) -> None:
        subject = f"{event.namespace}/{event.about.name}".lstrip("/")
        metrics.note_failure("event", what, cause, about=subject, reason=event.reason)
