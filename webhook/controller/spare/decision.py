"""Decides, from a snapshot of the cluster, what each node offers and where pods are evicted."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from policies.core.model.capacity import NOTHING, Capacity
from webhook.controller.spare.offer import (
    Offer,
    Thresholds,
    amount_to_offer,
    held_by_pods,
    is_worth_writing,
    urgency,
)
from webhook.controller.spare.reclaim import EvictedPod, Reclaim, evicted_but_measured, plan_reclaim
from webhook.controller.spare.snapshot import ClusterState, PlacedPod, SpareNode
from webhook.measuring.metrics_api import STALE_SECONDS, NodeSample

# Too little CPU only slows pods down, so a short peak is no reason to evict.
_BUSY_CPU_SAMPLES = 3


class NodeHistory(NamedTuple):
    """What one pass leaves for the next, about one node."""

    # The time of the last sample that was checked, so that none counts twice.
    sampled_at: float = -math.inf
    # How many samples in a row had CPU use above the reclaim threshold.
    cpu_samples_over: int = 0
    # By UID, the pods that were evicted.
    evicted_pods: Mapping[str, EvictedPod] = {}


@dataclass
class Decision:
    """What one pass is to do, and the figures for the metrics."""

    # Only the offers that are worth writing. Both lists have the most urgent first.
    offers: list[Offer] = field(default_factory=list)
    reclaims: list[Reclaim] = field(default_factory=list)
    histories: dict[str, NodeHistory] = field(default_factory=dict)
    # Totals over the selected nodes.
    offered: Capacity = NOTHING
    held: Capacity = NOTHING
    measured: int = 0
    stale: int = 0


def decide(
    snapshot: ClusterState, thresholds: Thresholds, histories: Mapping[str, NodeHistory]
) -> Decision:
    """`histories` comes from the previous Decision. Nothing is read or written here."""
    by_node = defaultdict(list)
    for pod in snapshot.pods:
        by_node[pod.node].append(pod)
    decision = Decision()
    for node in snapshot.nodes:
        name = node.ref.name
        pods = by_node[name]
        held = held_by_pods(node, pods, thresholds)
        if not node.selected:
            if node.offered is not None and node.offered != (held or None):
                decision.offers.append(Offer(node, held or None))
            continue

        history, sample = histories.get(name, NodeHistory()), snapshot.samples.get(name)
        # On a node that reports no allocatable resources, all use would look like an excess.
        sized = node.allocatable.cpu and node.allocatable.memory
        is_first_offer = False
        if not sized or sample is None or abs(snapshot.now - sample.at) > STALE_SECONDS:
            decision.stale += 1
            offer, history = held, history._replace(cpu_samples_over=0)
        else:
            decision.measured += 1
            # Even an offer of 0 tells the webhook that pods may wait for this node.
            is_first_offer = node.offered is None
            offer = amount_to_offer(node, pods, held, sample, thresholds)
            if sample.at > max(history.sampled_at, snapshot.acting_since):
                history, reclaim = _check_excess(
                    node, pods, sample, history, thresholds, snapshot.now
                )
                decision.reclaims += [reclaim] if reclaim else []
        decision.histories[name] = history
        decision.offered += offer
        decision.held += held
        if is_first_offer or is_worth_writing(node, offer, held, thresholds):
            decision.offers.append(Offer(node, offer))
    decision.offers.sort(key=urgency)
    decision.reclaims.sort(key=lambda reclaim: -reclaim.excess.memory)
    return decision


def _check_excess(
    node: SpareNode,
    pods: list[PlacedPod],
    sample: NodeSample,
    history: NodeHistory,
    thresholds: Thresholds,
    now: float,
) -> tuple[NodeHistory, Reclaim | None]:
    """Whether a new sample shows the node far enough above the reclaim threshold to evict."""
    excess = (sample.use - node.allocatable * thresholds.reclaim_threshold).at_least(NOTHING)
    samples_over = history.cpu_samples_over + 1 if excess.cpu else 0
    if samples_over < _BUSY_CPU_SAMPLES:
        excess = Capacity(0, excess.memory)
    evicted_pods = evicted_but_measured(history.evicted_pods, pods, sample, now)
    reclaim = plan_reclaim(node, pods, excess, evicted_pods, sample, now) if excess else None
    return NodeHistory(sample.at, 0 if reclaim else samples_over, evicted_pods), reclaim
