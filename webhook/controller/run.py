"""Starts, runs and stops the threads of `podfit controller`."""

import contextlib
import gc
import logging
import signal
import socket
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial

from webhook.cluster.prometheus import Prometheus
from webhook.controller import metrics
from webhook.controller.job import Job, Shared
from webhook.controller.lease import LeaseLostError
from webhook.runtime.admin import admin_app
from webhook.runtime.listeners import Server
from webhook.runtime.logs import fields

log = logging.getLogger(__name__)

_STANDBY_SECONDS = 0.25
# At the end, for the Events of what has been done.
_LAST_EVENTS_SECONDS = 1


class Controller:
    """Fills the caches, competes for the Lease, and runs the jobs while it holds it."""

    def __init__(self, shared: Shared, jobs: Sequence[Job], prometheus: Prometheus | None) -> None:
        self._lease, self._events = shared.lease, shared.events
        self._prometheus = prometheus
        self._pods = shared.pods.watch
        self._jobs = jobs
        self._watches = [self._pods, *(watch for job in jobs for watch in job.watches)]
        self._can_see = False
        self._stopping = threading.Event()

    def run(self, admin_socket: socket.socket) -> None:
        admin = Server(admin_app(self._unready))
        for stop in (signal.SIGTERM, signal.SIGINT):
            signal.signal(stop, admin.handle_exit)
        metrics.LEADER.set_function(lambda: self._lease.held)
        log.info("starting", extra=fields(admin_port=admin_socket.getsockname()[1]))
        # The caches live long and hold no cycles, but by default every pass has them scanned.
        gc.set_threshold(10_000)
        for watch in self._watches:
            watch.start()
        tasks = [self._contend, *(partial(self._work, job) for job in self._jobs)]
        threads = [threading.Thread(target=self._repeat, args=[task]) for task in tasks]
        threads.append(writer := threading.Thread(target=self._write_events))
        for thread in threads:
            thread.start()
        try:
            admin.run([admin_socket])
        finally:
            self._stopping.set()
            writer.join(_LAST_EVENTS_SECONDS)
            self._lease.resign()
            if self._prometheus:
                self._prometheus.close()
            for thread in threads:
                thread.join()
            self._lease.release()
        log.info("stopped")

    def _unready(self) -> list[str]:
        """Why this instance is not ready. A standby is ready, or a rollout would never finish."""
        causes = {w.resource: w.failure or "not listed yet" for w in self._watches if not w.current}
        if self._lease.failure:
            causes["lease"] = self._lease.failure
        return [f"{subject}: {cause}" for subject, cause in causes.items()]

    def _repeat(self, task: Callable[[], float]) -> None:
        """Call `task` until the process stops. It returns the seconds between two of its starts."""
        while not self._stopping.is_set():
            started, period = time.monotonic(), self._lease.period
            try:
                period = task()
            except Exception:
                metrics.FAILURES.labels("pass").inc()
                log.exception("a pass failed")
            self._stopping.wait(started + period - time.monotonic())

    def _write_events(self) -> None:
        def write_due() -> float:
            self._events.write_due(patience=_STANDBY_SECONDS)
            return 0

        self._repeat(write_due)
        self._events.write_due()

    def _contend(self) -> float:
        """Take or renew the Lease, unless the watch of pods is broken: then another should lead.

        A job's own watch stops only that job. If it is forbidden, it is so for every instance.
        """
        # Twice in a row, since a cache whose watch is refused is current just after each list.
        could_see, self._can_see = self._can_see, self._pods.current
        if could_see and self._can_see:
            self._lease.contend()
            return self._lease.period
        return _STANDBY_SECONDS

    def _work(self, job: Job) -> float:
        if self._lease.held and all(watch.current for watch in (self._pods, *job.watches)):
            with contextlib.suppress(LeaseLostError):
                job.step()
                return job.interval
        job.stand_by()
        return _STANDBY_SECONDS
