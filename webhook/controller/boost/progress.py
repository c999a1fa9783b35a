"""Reads from a pod's status whether the kubelet has carried out the resize that ends a boost."""

import math
from typing import NamedTuple

from policies.core.record.annotation import Change
from policies.core.stored.pod import StoredPod
from policies.core.stored.status import RESIZE_IN_PROGRESS


class StillBoosted(NamedTuple):
    """The pod's status does not show the sizes from before the boost yet."""

    # Whether a boosted container runs. Until one does, the kubelet may have nothing to report.
    running: bool
    # The kubelet's reason, if it has refused the resize or failed at it.
    refusal: str | None = None


def still_boosted(stored: StoredPod, changes: list[Change]) -> StillBoosted | None:
    """None once the node holds nothing of the boost that made these changes."""
    status = stored.status
    boosted = [
        field.container
        for field, old, *_ in changes
        if status.amounts.get(field, math.inf) > (old or 0)
        and not status.is_in(field.container, "terminated")
    ]
    # The pod's own cgroup is resized after its containers, and only this condition tells of it.
    in_progress = status.condition(RESIZE_IN_PROGRESS)
    if status.finished or not (boosted or in_progress):
        return None
    running = bool(in_progress) or any(status.is_in(name, "running") for name in boosted)
    return StillBoosted(running, stored.resize_refusal)
