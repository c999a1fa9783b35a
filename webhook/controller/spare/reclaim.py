"""Which pods to evict from a node that is too busy."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from policies.core.model.capacity import NOTHING, Capacity
from webhook.controller.spare.snapshot import PlacedPod, SpareNode
from webhook.measuring.metrics_api import STALE_SECONDS, NodeSample

# A pod that is still there this long after its grace period is stuck, and is not waited for.
_OVERDUE_SECONDS = 30


class EvictedPod(NamedTuple):
    """An evicted pod. Samples go on showing its use for a while after it is gone."""

    use: Capacity
    # When it was first seen to be gone.
    gone_at: float = math.inf


class Reclaim(NamedTuple):
    """How far a node is over its threshold, and the pods that could make up for it."""

    node: SpareNode
    excess: Capacity
    # The part of it that pods which were evicted earlier account for.
    evicted: Capacity
    # Pods that are terminating for other reasons.
    leaving: Sequence[PlacedPod]
    # The opportunistic pods that are staying, newest first.
    candidates: Sequence[PlacedPod]
    # When the sample that showed the excess becomes too old to act on.
    stale_at: float


def evicted_but_measured(
    evicted_pods: Mapping[str, EvictedPod],
    pods: Sequence[PlacedPod],
    sample: NodeSample,
    now: float,
) -> dict[str, EvictedPod]:
    """The evicted pods whose use this sample still includes, but for any stuck terminating."""
    terminating = {pod.ref.uid: pod for pod in pods if pod.leaves_by is not None}
    pending = {}
    for uid, (use, gone_at) in evicted_pods.items():
        if uid in terminating:
            if not _is_overdue(terminating[uid], now):
                pending[uid] = EvictedPod(use)
        elif sample.at - sample.window <= (gone := min(gone_at, now)):
            # Memory is measured at one moment, but CPU is averaged over the sample's window.
            pending[uid] = EvictedPod(use if sample.at <= gone else Capacity(use.cpu), gone)
    return pending


def plan_reclaim(
    node: SpareNode,
    pods: Sequence[PlacedPod],
    excess: Capacity,
    evicted_pods: Mapping[str, EvictedPod],
    sample: NodeSample,
    now: float,
) -> Reclaim | None:
    """None if the node has no pod that may be evicted."""
    others = [pod for pod in pods if pod.ref.uid not in evicted_pods]
    candidates = [pod for pod in others if pod.held and pod.leaves_by is None]
    if not candidates:
        return None
    candidates.sort(key=lambda pod: (pod.started_at, pod.ref), reverse=True)
    leaving = [pod for pod in others if pod.leaves_by is not None and not _is_overdue(pod, now)]
    evicted = Capacity.total(each.use for each in evicted_pods.values())
    return Reclaim(node, excess, evicted, leaving, candidates, sample.at + STALE_SECONDS)


def _is_overdue(pod: PlacedPod, now: float) -> bool:
    return pod.leaves_by is not None and now > pod.leaves_by + _OVERDUE_SECONDS


def use_of(pod: PlacedPod, measured: Mapping[str, Capacity]) -> Capacity:
    """What evicting the pod would free: its measured use, by UID, or else what it holds."""
    return measured.get(pod.ref.uid, pod.held)


def shortfall(reclaim: Reclaim, measured: Mapping[str, Capacity]) -> Capacity:
    """The excess that will be left when the pods that are on their way out have gone."""
    leaving = Capacity.total(use_of(pod, measured) for pod in reclaim.leaving)
    return (reclaim.excess - reclaim.evicted - leaving).at_least(NOTHING)


def victims(
    needed: Capacity,
    candidates: Sequence[PlacedPod],
    measured: Mapping[str, Capacity],
    passed_over: Collection[PlacedPod] = (),
) -> list[PlacedPod]:
    """The pods to evict: starting from the oldest, each is kept if the rest free enough."""
    chosen = [pod for pod in candidates if pod not in passed_over]
    freed = Capacity.total(use_of(pod, measured) for pod in chosen)
    goal = needed.at_most(freed)
    for pod in chosen[::-1]:
        if (without := freed - use_of(pod, measured)).covers(goal):
            chosen.remove(pod)
            freed = without
    return chosen
