"""Counts what pods reserve while this instance leads."""

import time
from collections import defaultdict, deque
from collections.abc import Collection

from policies.core.model.autoscalers import autoscalers_key
from webhook.accounting.ledger import Ledger
from webhook.accounting.reservation import Reservation, read_reservation
from webhook.cluster.optional import HPAS
from webhook.cluster.watch import Watched
from webhook.controller.account.counters import ACCOUNTED, Counters
from webhook.controller.job import Job, Shared

_DELAY_IN_INTERVALS = 4
# Counters that move less often than they are scraped would make `rate` jump.
_LONGEST_INTERVAL_SECONDS = 15
# A pod's times are whole seconds, so they are known up to a second late.
_LEAST_DELAY_SECONDS = 2


class AccountJob(Job):
    """Each pass counts one stretch of time, which begins where the pass before it ended.

    A new leader begins at its own first pass, and never catches up on what came before. So no
    second is counted twice and no counter jumps, at the price of a short gap.

    The stretch lies a little in the past. By then the ends of its pods are known, and a new series
    has been scraped at zero, without which a query would miss a pod that lived for seconds.
    """

    def __init__(self, shared: Shared, policies: Collection[str], interval: float) -> None:
        self.interval = min(interval, _LONGEST_INTERVAL_SECONDS)
        self._delay = max(self.interval * _DELAY_IN_INTERVALS, _LEAST_DELAY_SECONDS)
        self._counters = Counters(policies)
        self._counted_until: float | None = None
        self._present = shared.pods.view(read_reservation, on_remove=self._note_removal)
        # Deleted pods, each with the time of its deletion, oldest first.
        self._removed: deque[tuple[float, Reservation]] = deque()
        watch, self._autoscalers = Watched(shared.api, HPAS.path, HPAS.read), HPAS.new_index()
        watch.on_change = self._autoscalers.update
        # The job stands by while this watch is broken, and so claims nothing that it cannot know.
        self.watches = (watch,)

    def stand_by(self) -> None:
        self._counted_until = None
        self._forget(time.time() - self._delay)

    def step(self) -> None:
        until = time.time() - self._delay
        # After a long pause, another instance may have counted the time in between.
        since = max(self._counted_until or until, until - self._delay)
        if since > until:
            # The clock was set back.
            return
        self._counters.add(self._ledgers(since, until), until)
        ACCOUNTED.inc(until - since)
        self._counted_until = until
        self._forget(until)

    def _ledgers(self, since: float, until: float) -> dict[str, Ledger]:
        # A pod that is deleted at this moment may be in both, and must be counted once.
        pods = {each.uid: each for each in self._present()}
        pods |= {each.uid: each for _, each in self._removed.copy()}
        ledgers: dict[str, Ledger] = defaultdict(Ledger)
        for pod in pods.values():
            if pod.end > since:
                autoscalers = self._autoscalers.find(pod.namespace, autoscalers_key(pod.owner))
                pod.enter(ledgers[pod.namespace], since, until, autoscalers)
        return ledgers

    def _note_removal(self, pod: Reservation) -> None:
        now = time.time()
        self._removed.append((now, pod._replace(end=min(pod.end, now))))

    def _forget(self, until: float) -> None:
        while self._removed and self._removed[0][0] <= until:
            self._removed.popleft()
        self._counters.drop_idle(until)
