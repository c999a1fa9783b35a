"""What a decision about spare capacity needs to know of nodes, pods and their use."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from policies.core.model.operating_system import labels_mean_windows
from policies.core.model.parsing import UnreadableError, read_amounts, read_pod
from policies.core.model.pod import Json
from policies.core.model.selectors import Selector
from policies.core.model.spare import SPARE
from webhook.controller.objects import Ref, is_finished, read_ref
from webhook.controller.times import read_time, start_time
from webhook.controller.usage.load import Load, Sample


class Node(NamedTuple):
    ref: Ref
    # Whether it is a Linux node that matches `--node-selector`.
    selected: bool
    allocatable: Load
    # None if the node does not list the spare resources.
    offered: Load | None


class PlacedPod(NamedTuple):
    """A pod that takes room on a node. Times are Unix times."""

    ref: Ref
    node: str
    # When it came to the node, and when the last of its containers first ran.
    started_at: float
    running_since: float
    requests: Load
    # Its requests for the spare resources. A pod that has any is opportunistic.
    held: Load
    # The end of its grace period, if it is terminating.
    leaves_by: float | None = None


class Snapshot(NamedTuple):
    """The cluster at the start of one pass. `samples` are the nodes' measured use, by name."""

    now: float
    nodes: Sequence[Node]
    pods: Sequence[PlacedPod]
    samples: Mapping[str, Sample]
    # When this instance became leader. Its predecessor may have acted on older samples.
    acting_since: float = 0


def read_node(manifest: Json, selector: Selector) -> Node:
    labels = manifest["metadata"].get("labels") or {}
    try:
        amounts = read_amounts((manifest.get("status") or {}).get("allocatable"), "allocatable")
    except UnreadableError:
        amounts = {}
    return Node(
        read_ref("Node", manifest),
        selector.matches(labels) and not labels_mean_windows(labels),
        Load.of(amounts),
        Load.of_spare(amounts) if amounts.keys() & SPARE.values() else None,
    )


def read_placed_pod(manifest: Json) -> PlacedPod | None:
    """None for a pod that takes no room on a node, because it has none yet or has finished."""
    if not (node := manifest["spec"].get("nodeName")) or is_finished(manifest):
        return None
    try:
        requests = read_pod(manifest).charged("requests")
    except UnreadableError:
        # One odd pod must not stop the controller. It counts as regular, by its measured use.
        requests = {}
    deletion = manifest["metadata"].get("deletionTimestamp")
    return PlacedPod(
        read_ref("Pod", manifest),
        node,
        start_time(manifest),
        _running_since(manifest),
        Load.of(requests),
        Load.of_spare(requests),
        read_time(deletion) if deletion else None,
    )


def _running_since(manifest: Json) -> float:
    status = manifest.get("status") or {}
    if status.get("phase", "Pending") == "Pending":
        return math.inf
    # Restarts are left out, or a crash loop would make the node's offer come and go.
    first_starts = (
        read_time(started)
        for each in status.get("containerStatuses") or ()
        if not each.get("restartCount")
        and (started := ((each.get("state") or {}).get("running") or {}).get("startedAt"))
    )
    return max(first_starts, default=start_time(manifest))
