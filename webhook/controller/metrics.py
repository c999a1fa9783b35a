"""The controller's metrics. No label takes its values from a pod, a node or a namespace."""

import logging
from typing import get_args

from prometheus_client import Counter, Gauge

from policies.core.record.annotation import Direction
from webhook.runtime.logs import fields

log = logging.getLogger(__name__)

LEADER = Gauge("podfit_controller_leader", "1 while this instance holds the Lease.")
FAILURES = Counter("podfit_controller_failures_total", "Actions that failed.", ["action"])
BOOSTED = Gauge("podfit_boosted_pods", "Pods whose boost has yet to end.")
BOOSTS_STUCK = Gauge("podfit_boosts_stuck", "Boosted pods that could not be resized back.")
BOOSTS_ENDED = Counter(
    "podfit_boosts_ended_total", "Boosts ended, by cause: ready, timeout or left-alone.", ["reason"]
)
NODES = Gauge("podfit_spare_nodes", "Selected nodes, measured or stale.", ["state"])
SPARE_CPU = Gauge("podfit_spare_cpu_cores", "Spare CPU, offered or held.", ["state"])
SPARE_MEMORY = Gauge("podfit_spare_memory_bytes", "Spare memory, offered or held.", ["state"])
OFFERS = Counter("podfit_spare_offers_total", "Offers written to nodes, or logged in a dry run.")
EVICTIONS = Counter(
    "podfit_spare_evictions_total", "Evictions, by result: evicted, refused or dry-run.", ["result"]
)
LEARN_HISTORIES = Gauge("podfit_learn_histories", "Usage histories in the cluster.")
LEARN_BACKLOG = Gauge("podfit_learn_backlog", "Usage histories that are waiting to be written.")
LEARN_RUNS = Counter("podfit_learn_runs_total", "Runs added to a usage history.")
LEARN_SIZED = Counter("podfit_learn_sized_runs_total", "Added runs whose memory right-size set.")
LEARN_UNDER_SIZED = Counter(
    "podfit_learn_under_sized_runs_total",
    "Sized runs that outgrew their memory request.",
)
LEARN_UNMEASURED = Counter("podfit_learn_unmeasured_runs_total", "Runs that told nothing.")
HARM = Counter(
    "podfit_harm_total",
    "Pods that came to harm after right-size had lowered a request, by cause.",
    ["cause"],
)
LEARN_REFUSED = Counter(
    "podfit_learn_refused_total", "Measurements dropped, as a namespace has too many histories."
)
DIRECTIONS = get_args(Direction)
RESIZES = Counter(
    "podfit_resizes_total",
    "Resizes of running pods, by direction and outcome.",
    ["direction", "outcome"],
)
RESIZES_DUE = Gauge("podfit_resizes_due", "Running pods that are yet to be resized.", ["direction"])

# A series that first appears at 1 shows no increase, so alerts would miss the first case.
for _action in ("lease", "revert", "measure", "offer", "evict", "learn", "resize", "event", "pass"):
    FAILURES.labels(_action)
for _reason in ("ready", "timeout", "left-alone"):
    BOOSTS_ENDED.labels(_reason)
for _direction in DIRECTIONS:
    RESIZES_DUE.labels(_direction)
    for _outcome in ("done", "refused", "taken-back", "no-room", "dry-run"):
        RESIZES.labels(_direction, _outcome)
for _cause in ("oom-kill", "eviction", "restarts"):
    HARM.labels(_cause)
for _result in ("evicted", "refused", "dry-run"):
    EVICTIONS.labels(_result)


def note_failure(action: str, message: str, cause: Exception | str, **about: object) -> None:
    FAILURES.labels(action).inc()
    log.warning(message, extra=fields(**about, cause=str(cause)))
