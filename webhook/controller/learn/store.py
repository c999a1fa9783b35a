"""The job that writes usage histories."""

import logging
import math
import time
from http import HTTPStatus

from policies.core.model.times import DAY
from policies.right_size import stored
from policies.right_size.history import History, read_history
from policies.right_size.learned import ROLLED_BACK_DAYS
from policies.right_size.naming import history_name
from policies.right_size.stored import Harm, HistoryError, NewerFormatError
from webhook.cluster.api import ApiError, Object
from webhook.controller import metrics
from webhook.controller.job import Job, Shared
from webhook.controller.learn.backlog import Backlog, Update
from webhook.controller.learn.catalogue import (
    MAX_PER_NAMESPACE,
    Catalogue,
    Entry,
    is_expired,
    read_entry,
)
from webhook.controller.lease import LeaseLostError
from webhook.controller.objects import CONFLICT, NOT_FOUND
from webhook.runtime.logs import fields

log = logging.getLogger(__name__)

_SWEEP_SECONDS = 60
# How long a write is tried again while the API server is overloaded or failing.
_RETRY_SECONDS = 120
# Runs go first, but every so many writes are left to the days of services.
_RUNS_PER_DAY_WRITE = 3


class HistoryStore(Job):
    """Adds to the stored histories, one at a time, and deletes idle histories.

    Each write reads the history first and names the version that it read, and adding a run twice
    is harmless. So nothing is lost or counted twice when the leader changes.
    """

    # At most eight histories a second.
    interval = 0.125

    def __init__(self, shared: Shared, catalogue: Catalogue) -> None:
        self._api, self._lease, self._events = shared.api, shared.lease, shared.events
        self.catalogue = catalogue
        catalogue.watch.on_change = self._note_change
        self._harm, self._runs, self._days = Backlog(), Backlog(), Backlog()
        # Harm that could not be written waits here for the next sweep, and holds up no other write.
        self._stalled = Backlog()
        self._backlogs = self._harm, self._runs, self._days, self._stalled
        self._turn = 0
        self._full: set[str] = set()
        self._next_sweep = -math.inf

    def add(self, update: Update, *, urgent: bool) -> None:
        """Any thread may call this."""
        if update.observations or update.harm:
            self._queue(update, self._harm if update.harm else self._runs if urgent else self._days)

    def stand_by(self) -> None:
        metrics.LEARN_HISTORIES.set(0)
        metrics.LEARN_BACKLOG.set(0)

    def step(self) -> None:
        if not self.catalogue.watch.current:
            return
        if time.monotonic() >= self._next_sweep:
            self._next_sweep = time.monotonic() + _SWEEP_SECONDS
            self._sweep(self._api.now())
        self._turn = (self._turn + 1) % (_RUNS_PER_DAY_WRITE + 1)
        others = (self._runs, self._days) if self._turn else (self._days, self._runs)
        for backlog in (self._harm, *others):
            if update := backlog.take():
                self._try(update, backlog)
                break
        metrics.LEARN_HISTORIES.set(sum(map(len, list(self.catalogue.names.values()))))
        metrics.LEARN_BACKLOG.set(sum(map(len, self._backlogs)))

    def _note_change(self, namespace: str, name: str, _: Entry | None, new: Entry | None) -> None:
        if new is not None:
            self.catalogue.names[namespace].add(name)
        elif self.catalogue.note_deletion(namespace, name):
            for backlog in self._backlogs:
                backlog.discard(namespace, name)

    def _sweep(self, now: float) -> None:
        """Queue stalled harm again and idle histories for deletion, and name full namespaces."""
        while update := self._stalled.take():
            self._queue(update, self._harm)
        for namespace, names in list(self.catalogue.names.items()):
            if not names:
                del self.catalogue.names[namespace]
            for name, entry in self.catalogue.watch.by_name(namespace).items():
                if is_expired(entry, now):
                    self._days.put(Update(namespace, name))
        full, self._full = self._full, set()
        for namespace in list(full):
            about = fields(namespace=namespace, limit=MAX_PER_NAMESPACE)
            log.warning("a namespace has all the usage histories that it may have", extra=about)

    def _queue(self, update: Update, backlog: Backlog) -> None:
        if not backlog.put(update):
            self._refuse(update)

    def _refuse(self, update: Update) -> None:
        self._full.add(update.namespace)
        metrics.LEARN_REFUSED.inc()

    def _try(self, update: Update, backlog: Backlog) -> None:
        try:
            if update.workload:
                self._write(update, self._api.now())
            else:
                self._delete_if_expired(update)
        except LeaseLostError:
            self._queue(update, backlog)
            raise
        except ApiError as error:
            update.failing_since = min(update.failing_since, time.monotonic())
            status = error.status or HTTPStatus.SERVICE_UNAVAILABLE
            passing = status in (CONFLICT, HTTPStatus.TOO_MANY_REQUESTS) or status >= 500
            if passing and time.monotonic() < update.failing_since + _RETRY_SECONDS:
                self._queue(update, backlog)
                return
            # Nothing would notice this harm again.
            if passing and update.harm and time.monotonic() < update.failing_since + DAY:
                self._queue(update, self._stalled)
            # A namespace that is being deleted takes no new objects, and needs no history.
            if status != NOT_FOUND and "is being terminated" not in str(error):
                about = {"namespace": update.namespace, "history": update.name}
                metrics.note_failure("learn", "cannot write a usage history", error, **about)

    def _delete_if_expired(self, update: Update) -> None:
        # Reading it also sets `now` by the API server's clock.
        if (old := self._read(update.namespace, update.name)) is None:
            return
        if is_expired(read_entry(old, self._api.now()), self._api.now()):
            unchanged = {"preconditions": {"resourceVersion": old["metadata"]["resourceVersion"]}}
            self._drop(update.namespace, update.name, unchanged)

    def _write(self, update: Update, now: float) -> None:
        namespace, name = update.namespace, update.name
        old = self._read(namespace, name)
        if (history := _history_to_extend(old or self._former(update), update, now)) is None:
            return
        known_runs, harmed_pods = history.runs(), {each.pod for each in history.harm}
        history.add(update.observations, now, update.harm)
        history.read_until = max(history.read_until, update.read_until)
        if not history:
            return
        new = history.manifest(namespace, now)
        if old is None:
            if not self._make_room(namespace, name):
                self._refuse(update)
                return
            self._lease.write("POST", _path(namespace), new)
            self.catalogue.names[namespace].add(name)
        elif new["spec"] != old.get("spec"):
            self._lease.write("PUT", _path(namespace, name), new | {"metadata": old["metadata"]})
        _count_runs(history.runs() - known_runs, update)
        for harm in history.harm:
            if harm in update.harm and harm.pod not in harmed_pods:
                self._tell_of(harm, update)

    def _former(self, update: Update) -> Object | None:
        """A history in format 1 may be named after the pods' owner. The workload takes it over."""
        name = history_name(update.former_workload or "")
        if name not in self.catalogue.names.get(update.namespace, ()):
            return None
        match self._read(update.namespace, name):
            case {"spec": {"format": 1, **spec}}:
                return {"spec": {**spec, "format": 1, "workload": update.workload}}
        return None

    def _make_room(self, namespace: str, name: str) -> bool:
        if not self.catalogue.lacks_room(namespace, name):
            return True
        if (dropped := self.catalogue.least_useful(namespace)) is None:
            return False
        self._drop(namespace, dropped, {})
        return True

    def _drop(self, namespace: str, name: str, options: Object) -> None:
        """Unlike a deletion by somebody else, this does not have the workload's past forgotten."""
        self.catalogue.note_dropping(namespace, name)
        try:
            self._lease.write("DELETE", _path(namespace, name), options)
        except (ApiError, LeaseLostError) as error:
            if isinstance(error, LeaseLostError) or error.status != NOT_FOUND:
                self.catalogue.names[namespace].add(name)
                raise

    def _tell_of(self, harm: Harm, update: Update) -> None:
        until = f"for {ROLLED_BACK_DAYS} days" if harm.service else "for its next 100 runs"
        message = (
            f"In the pod {harm.pod}, {harm}, after right-size had lowered its request. "
            f"{update.workload} gets at least its written requests {until}."
        )
        metrics.HARM.labels(harm.cause).inc()
        about = fields(namespace=update.namespace, workload=update.workload, cause=str(harm))
        log.warning("sizes rolled back", extra=about)
        owner, once = update.harm[harm], f"{harm.pod} {harm.at}"
        self._events.on_workload(
            update.namespace, owner, "Warning", "SizeRolledBack", message, once=once
        )

    def _read(self, namespace: str, name: str) -> Object | None:
        try:
            return self._api.get(_path(namespace, name))
        except ApiError as error:
            if error.status == NOT_FOUND:
                return None
            raise


def _path(namespace: str, name: str = "") -> str:
    return f"/apis/{stored.API_VERSION}/namespaces/{namespace}/usagehistories/{name}".rstrip("/")


def _count_runs(added: set[str], update: Update) -> None:
    verdicts = [update.under_sized[run] for run in added.intersection(update.under_sized)]
    metrics.LEARN_RUNS.inc(len(added))
    metrics.LEARN_SIZED.inc(len(verdicts))
    metrics.LEARN_UNDER_SIZED.inc(sum(verdicts))


def _history_to_extend(old: Object | None, update: Update, now: float) -> History | None:
    """A broken history starts again. One in a later format is left as it is."""
    if old is not None:
        about = {"namespace": update.namespace, "history": update.name}
        try:
            if (history := read_history(old, now)).workload == update.workload:
                return history
        except NewerFormatError as error:
            log.warning("leaving a usage history alone", extra=fields(**about, cause=str(error)))
            return None
        except HistoryError as error:
            log.warning("starting a usage history again", extra=fields(**about, cause=str(error)))
    return History(update.workload)
