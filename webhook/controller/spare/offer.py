"""How much spare capacity one node should offer, and whether that is worth writing to it."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from policies.core.model.capacity import NOTHING, Capacity
from webhook.controller.spare.snapshot import PlacedPod, SpareNode
from webhook.measuring.metrics_api import NodeSample

# The share of a node by which its offer must change before it is written again.
_SMALLEST_MOVE = Fraction(1, 20)


class Thresholds(NamedTuple):
    """The flags of the same names. Each is a share of a node's allocatable CPU and memory."""

    admit_threshold: Fraction
    reclaim_threshold: Fraction
    max_overallocation: Fraction


class Offer(NamedTuple):
    """The spare resources that a node is to list, including what its pods already hold."""

    node: SpareNode
    # None takes the spare resources off the node.
    amount: Capacity | None


def _ceiling(node: SpareNode, thresholds: Thresholds) -> Capacity:
    return (node.allocatable * thresholds.max_overallocation).in_whole_units()


def held_by_pods(node: SpareNode, pods: Sequence[PlacedPod], thresholds: Thresholds) -> Capacity:
    """The spare resources that the node's pods request.

    A pod with `nodeName` can claim any amount, which must not lift the offer above the cap.
    """
    most = _ceiling(node, thresholds).at_least(node.offered or NOTHING)
    return Capacity.total(pod.held for pod in pods).at_most(most)


def amount_to_offer(
    node: SpareNode,
    pods: Sequence[PlacedPod],
    held: Capacity,
    sample: NodeSample,
    thresholds: Thresholds,
) -> Capacity:
    """What is idle below the admit threshold, plus what opportunistic pods already hold.

    A node of 4 cores that uses 1, with a threshold of 0.75, has 2 to offer. A pod that is too new
    to show in the sample counts at its requests.
    """
    unmeasured = Capacity.total(
        pod.requests + pod.held for pod in pods if pod.running_since > sample.at - sample.window
    )
    free = (
        node.allocatable * thresholds.admit_threshold - sample.use - unmeasured
    ).in_whole_units()
    if free.cpu <= 0 or free.memory <= 0:
        return held
    return (free + held).at_most(_ceiling(node, thresholds)).at_least(held)


def is_worth_writing(
    node: SpareNode, offer: Capacity, held: Capacity, thresholds: Thresholds
) -> bool:
    """Every write to a node reaches every scheduler and watcher, so small changes are skipped."""
    current = node.offered or NOTHING
    if offer == current:
        return False
    if offer == held or not current.covers(held):
        return True
    step = node.allocatable * (_SMALLEST_MOVE * min(thresholds.max_overallocation, Fraction(1)))
    if not step.covers(current - offer):
        return True
    # A rise needs room in both resources. Otherwise one that hovers at its threshold would
    # switch the whole offer of the other on and off.
    return not step.covers(offer - current) and (offer - held).covers(step)


def urgency(offer: Offer) -> float:
    """A sort key: falling offers come before rising ones, and large changes before small."""
    node, amount = offer
    size, change = node.allocatable, (amount or NOTHING) - (node.offered or NOTHING)
    parts = change.cpu / (size.cpu or 1), change.memory / (size.memory or 1)
    return min(parts) if min(parts) < 0 else 1 / (1 + max(parts))
