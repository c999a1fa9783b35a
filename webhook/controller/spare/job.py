"""One pass over the cluster: measure, decide, evict, and write the offers."""

import logging
import time
from functools import partial

from policies.core.model.capacity import NOTHING, Capacity
from policies.core.model.quantity import ONE
from policies.core.model.selectors import Selector
from policies.core.model.spare import SPARE
from webhook.cluster.api import ApiError
from webhook.cluster.watch import Watched
from webhook.controller import metrics
from webhook.controller.job import Job, Shared
from webhook.controller.objects import MERGE_PATCH, NOT_FOUND
from webhook.controller.spare.decision import Decision, NodeHistory, decide
from webhook.controller.spare.evictor import Evictor
from webhook.controller.spare.offer import Offer, Thresholds
from webhook.controller.spare.snapshot import ClusterState, read_node, read_placed_pod
from webhook.measuring.metrics_api import node_samples
from webhook.runtime.logs import fields

log = logging.getLogger(__name__)

_PLACED = {"fieldSelector": "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed"}
# Decisions go stale, so a pass spends at most this long on evictions, and again on offers.
_ACTING_SECONDS = 7


class SpareJob(Job):
    """Offers each node's idle capacity to opportunistic pods, and evicts them when it is needed."""

    def __init__(
        self,
        shared: Shared,
        thresholds: Thresholds,
        selector: Selector,
        *,
        interval: float,
        dry_run: bool,
    ) -> None:
        self.interval = interval
        self._api, self._lease, pods, self._events = shared
        self._thresholds = thresholds
        self._dry_run = dry_run
        self._evictor = Evictor(self._api, self._lease, self._events, dry_run=dry_run)
        self._nodes = Watched(self._api, "/api/v1/nodes", partial(read_node, selector=selector))
        self._pods = pods.view(read_placed_pod, _PLACED)
        self.watches = (self._nodes,)
        self._acting_since: float | None = None
        self._histories: dict[str, NodeHistory] = {}
        # By node UID, what a dry run would have written.
        self._would_offer: dict[str, Capacity | None] = {}

    def stand_by(self) -> None:
        self._acting_since = None
        self._histories = {
            name: history._replace(cpu_samples_over=0) for name, history in self._histories.items()
        }
        _publish_totals(Decision())

    def step(self) -> None:
        decision = decide(self._snapshot(), self._thresholds, self._histories)
        self._histories = decision.histories
        _publish_totals(decision)
        # What there is no time for is decided again in a later pass.
        deadline = time.monotonic() + _ACTING_SECONDS
        for reclaim in decision.reclaims:
            if time.monotonic() < deadline:
                history = self._histories[name := reclaim.node.ref.name]
                evicted_pods = {**history.evicted_pods, **self._evictor.reclaim(reclaim)}
                self._histories[name] = history._replace(evicted_pods=evicted_pods)
        deadline = time.monotonic() + _ACTING_SECONDS
        for offer in decision.offers:
            if time.monotonic() < deadline:
                self._write(offer)

    def _snapshot(self) -> ClusterState:
        self._acting_since = self._acting_since or time.time()
        try:
            samples = node_samples(self._api)
        except ApiError as error:
            metrics.note_failure("measure", "cannot read node metrics; offering nothing new", error)
            samples = {}
        nodes = self._nodes.everything()
        if self._dry_run:
            nodes = [n._replace(offered=self._would_offer.get(n.ref.uid, n.offered)) for n in nodes]
            self._would_offer = {node.ref.uid: node.offered for node in nodes}
        return ClusterState(time.time(), nodes, self._pods(), samples, self._acting_since)

    def _write(self, offer: Offer) -> None:
        node, amount = offer
        about = fields(node=node.ref.name, offer=str(amount or NOTHING))
        if self._dry_run:
            self._would_offer[node.ref.uid] = amount
            metrics.OFFERS.inc()
            log.info("would offer", extra=about)
            return
        values = dict.fromkeys(SPARE.values()) if amount is None else amount.as_spare()
        # The scheduler reads allocatable, and the kubelet works that out from capacity.
        patch = {"status": {"capacity": values, "allocatable": values}}
        try:
            self._lease.write("PATCH", f"{node.ref.path}/status", patch, MERGE_PATCH)
        except ApiError as error:
            if error.status != NOT_FOUND:
                metrics.note_failure("offer", "cannot write an offer", error, node=node.ref.name)
            return
        metrics.OFFERS.inc()
        log.debug("offered", extra=about)
        if amount is None:
            message = "The node no longer matches the node selector, so it offers no spare capacity"
            self._events.note(node.ref, "SpareCapacityRemoved", message)
        elif node.offered is None:
            message = f"The node now offers its spare capacity, which at present is {amount}"
            self._events.note(node.ref, "SpareCapacityOffered", message)


def _publish_totals(decision: Decision) -> None:
    metrics.NODES.labels("measured").set(decision.measured)
    metrics.NODES.labels("stale").set(decision.stale)
    for state, load in (("offered", decision.offered), ("held", decision.held)):
        metrics.SPARE_CPU.labels(state).set(load.cpu / 1000)
        metrics.SPARE_MEMORY.labels(state).set(load.memory // ONE)
