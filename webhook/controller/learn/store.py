"""The UsageHistory objects in the cluster, and the job that writes them."""

import contextlib
import logging
import math
import time
from collections import defaultdict
from http import HTTPStatus

from policies.core.model.times import read_time
from policies.right_size import stored
from policies.right_size.estimator import DAY
from policies.right_size.history import History, Observation, read_history
from policies.right_size.naming import history_name
from policies.right_size.stored import HistoryError, NewerFormatError
from webhook.cluster.api import ApiError, Object
from webhook.cluster.histories import ALL_HISTORIES
from webhook.cluster.watch import Watched
from webhook.controller import metrics
from webhook.controller.job import Job, Shared
from webhook.controller.learn.backlog import Backlog, Update
from webhook.controller.lease import LeaseLostError
from webhook.controller.objects import CONFLICT, NOT_FOUND
from webhook.measuring.pods import ObservedPod, WorkloadKey
from webhook.runtime.logs import fields

log = logging.getLogger(__name__)

MAX_PER_NAMESPACE = 1000
_SWEEP_SECONDS = 60
# How long a write is tried again while the API server is overloaded or failing.
_RETRY_SECONDS = 120
# Deletions are remembered, so that what was measured before one is not stored again.
_DELETIONS_KEPT = 10_000
# Runs go first, but every so many writes are left to the days of services.
_RUNS_PER_DAY_WRITE = 3


class HistoryStore(Job):
    """Adds observations to the stored histories, one at a time, and deletes idle histories.

    Each write reads the history first and names the version that it read, and adding a run twice
    is harmless. So nothing is lost or counted twice when the leader changes.
    """

    # At most eight writes a second.
    interval = 0.125

    def __init__(self, shared: Shared) -> None:
        self._api, self._lease = shared.api, shared.lease
        # Of each history, only the time of its last measurement is kept.
        self._watch = Watched(shared.api, ALL_HISTORIES, _last_measured)
        self._watch.on_change = self._note_change
        self._runs, self._days = Backlog(), Backlog()
        self._turn = 0
        # By namespace, the names that exist, or that are about to.
        self._names: dict[str, set[str]] = defaultdict(set)
        self._forgotten: dict[tuple[str, str], float] = {}
        self._full: set[str] = set()
        self._next_sweep = -math.inf

    def start(self) -> None:
        """The watch is not among `watches`, so that a missing CRD stops no other job."""
        self._watch.start()

    @property
    def ready(self) -> bool:
        return self._watch.current

    def add(
        self, pod: ObservedPod, observations: list[Observation], under_sized: bool | None = None
    ) -> None:
        """For the pod's workload. Any thread may call this and the next three methods."""
        if observations and self.has_room(pod.key):
            name = history_name(pod.workload)
            self._names[pod.namespace].add(name)
            # An OOM kill is as urgent as the end of a run.
            urgent = not pod.service or any(each.measurement.floor for each in observations)
            verdict = {} if under_sized is None else {pod.id: under_sized}
            update = Update(pod.namespace, name, pod.workload, pod.service, observations, verdict)
            (self._runs if urgent else self._days).put(update)

    def has_room(self, key: WorkloadKey) -> bool:
        namespace, workload = key
        if not self._watch.synced:
            return False
        names = self._names[namespace]
        if len(names) < MAX_PER_NAMESPACE or history_name(workload) in names:
            return True
        self._full.add(namespace)
        metrics.LEARN_REFUSED.inc()
        return False

    def updated_at(self, key: WorkloadKey) -> float:
        return self._watch.get(history_name(key[1]), key[0]) or 0

    def forgotten_at(self, key: WorkloadKey) -> float:
        return self._forgotten.get((key[0], history_name(key[1])), 0) if self._forgotten else 0

    def stand_by(self) -> None:
        metrics.LEARN_HISTORIES.set(0)
        metrics.LEARN_BACKLOG.set(0)

    def step(self) -> None:
        if not self.ready:
            return
        if time.monotonic() >= self._next_sweep:
            self._next_sweep = time.monotonic() + _SWEEP_SECONDS
            self._sweep(time.time())
        self._turn = (self._turn + 1) % (_RUNS_PER_DAY_WRITE + 1)
        for backlog in (self._runs, self._days) if self._turn else (self._days, self._runs):
            if update := backlog.take():
                self._try(update, backlog)
                break
        metrics.LEARN_HISTORIES.set(sum(map(len, list(self._names.values()))))
        metrics.LEARN_BACKLOG.set(len(self._runs) + len(self._days))

    def _note_change(
        self, namespace: str, name: str, _old: float | None, new: float | None
    ) -> None:
        if new is not None:
            self._names[namespace].add(name)
            return
        self._forgotten[namespace, name] = time.time()
        if len(self._forgotten) > _DELETIONS_KEPT:
            del self._forgotten[next(iter(self._forgotten))]
        self._runs.discard(namespace, name)
        self._days.discard(namespace, name)
        self._names[namespace].discard(name)

    def _sweep(self, now: float) -> None:
        """Queue idle histories for deletion, and name the namespaces that are full."""
        for namespace, names in list(self._names.items()):
            if not names:
                del self._names[namespace]
            for name, updated in self._watch.by_name(namespace).items():
                if _is_expired(updated, now):
                    self._days.put(Update(namespace, name))
        full, self._full = self._full, set()
        for namespace in list(full):
            about = fields(namespace=namespace, limit=MAX_PER_NAMESPACE)
            log.warning("a namespace has all the usage histories that it may have", extra=about)

    def _try(self, update: Update, backlog: Backlog) -> None:
        try:
            self._write(update, time.time())
        except LeaseLostError:
            backlog.put(update)
            raise
        except ApiError as error:
            update.failing_since = min(update.failing_since, time.monotonic())
            status = error.status or HTTPStatus.SERVICE_UNAVAILABLE
            passing = status in (CONFLICT, HTTPStatus.TOO_MANY_REQUESTS) or status >= 500
            if passing and time.monotonic() < update.failing_since + _RETRY_SECONDS:
                backlog.put(update)
                return
            # A namespace that is being deleted takes no new objects, and needs no history.
            if status != NOT_FOUND and "is being terminated" not in str(error):
                about = {"namespace": update.namespace, "history": update.name}
                metrics.note_failure("learn", "cannot write a usage history", error, **about)
            self._release_if_unused(update)

    def _release_if_unused(self, update: Update) -> None:
        if self._watch.get(update.name, update.namespace) is None:
            self._names[update.namespace].discard(update.name)

    def _write(self, update: Update, now: float) -> None:
        collection = f"/apis/{stored.API_VERSION}/namespaces/{update.namespace}/usagehistories"
        path = f"{collection}/{update.name}"
        old = self._read(path)
        if not update.observations:
            if old and _is_expired(_last_measured(old), now):
                unchanged = {"resourceVersion": old["metadata"]["resourceVersion"]}
                self._lease.write("DELETE", path, {"preconditions": unchanged})
            return
        if (history := _history_to_extend(old, update, now)) is None:
            return
        known = history.ids()
        history.add(update.observations, now)
        if not history:
            self._release_if_unused(update)
            return
        new = history.manifest(update.namespace, now)
        if old is None:
            self._lease.write("POST", collection, new)
        elif new["spec"] != old.get("spec"):
            self._lease.write("PUT", path, new | {"metadata": old["metadata"]})
        if not update.service:
            added = history.ids() - known
            metrics.LEARN_RUNS.inc(len(added))
            verdicts = [update.under_sized[run] for run in added.intersection(update.under_sized)]
            metrics.LEARN_SIZED.inc(len(verdicts))
            metrics.LEARN_UNDER_SIZED.inc(sum(verdicts))

    def _read(self, path: str) -> Object | None:
        try:
            return self._api.get(path)
        except ApiError as error:
            if error.status == NOT_FOUND:
                return None
            raise


def _history_to_extend(old: Object | None, update: Update, now: float) -> History | None:
    """A broken history starts again. One in a later format is left as it is."""
    if old is not None:
        about = {"namespace": update.namespace, "history": update.name}
        try:
            history = read_history(old, now)
            if (history.workload, history.service) == (update.workload, update.service):
                return history
        except NewerFormatError as error:
            log.warning("leaving a usage history alone", extra=fields(**about, cause=str(error)))
            return None
        except HistoryError as error:
            log.warning("starting a usage history again", extra=fields(**about, cause=str(error)))
    return History(update.workload, update.service)


def _last_measured(manifest: Object) -> float:
    """A history whose own time is unreadable or in the future ages from its creation."""
    with contextlib.suppress(ValueError):
        updated = read_time((manifest.get("spec") or {}).get("updated") or "")
        if updated <= time.time() + stored.CLOCK_SLACK_SECONDS:
            return updated
    return read_time(manifest["metadata"]["creationTimestamp"])


def _is_expired(updated: float, now: float) -> bool:
    return updated < now - stored.EXPIRY_DAYS * DAY
