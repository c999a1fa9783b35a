"""What a decision about spare capacity needs to know of nodes, pods and their use."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from policies.core.model.capacity import Capacity
from policies.core.model.operating_system import labels_mean_windows
from policies.core.model.parsing import UnreadableError, read_amounts
from policies.core.model.pod import Json
from policies.core.model.selectors import Selector
from policies.core.model.spare import SPARE
from policies.core.stored.pod import StoredPod
from webhook.controller.objects import Ref, read_ref
from webhook.measuring.metrics_api import NodeSample


class SpareNode(NamedTuple):
    ref: Ref
    # Whether it is a Linux node that matches `--node-selector`.
    selected: bool
    allocatable: Capacity
    # None if the node does not list the spare resources.
    offered: Capacity | None


class PlacedPod(NamedTuple):
    """A pod that takes room on a node. Times are Unix times."""

    ref: Ref
    node: str
    # When it came to the node, and when the last of its containers first ran.
    started_at: float
    running_since: float
    requests: Capacity
    # Its requests for the spare resources. A pod that has any is opportunistic.
    held: Capacity
    # The end of its grace period, if it is terminating.
    leaves_by: float | None = None


class ClusterState(NamedTuple):
    """The cluster at the start of one pass. `samples` are the nodes' measured use, by name."""

    now: float
    nodes: Sequence[SpareNode]
    pods: Sequence[PlacedPod]
    samples: Mapping[str, NodeSample]
    # When this instance became leader. Its predecessor may have acted on older samples.
    acting_since: float = 0


def read_node(manifest: Json, selector: Selector) -> SpareNode:
    labels = manifest["metadata"].get("labels") or {}
    try:
        amounts = read_amounts((manifest.get("status") or {}).get("allocatable"), "allocatable")
    except UnreadableError:
        amounts = {}
    return SpareNode(
        read_ref("Node", manifest),
        selector.matches(labels) and not labels_mean_windows(labels),
        Capacity.of(amounts),
        Capacity.of_spare(amounts) if amounts.keys() & SPARE.values() else None,
    )


def read_placed_pod(stored: StoredPod) -> PlacedPod | None:
    """None for a pod that takes no room on a node, because it has none yet or has finished."""
    status = stored.status
    if not (node := stored.manifest["spec"].get("nodeName")) or status.finished:
        return None
    try:
        requests = stored.pod.charged("requests")
    except UnreadableError:
        # One odd pod must not stop the controller. It counts as regular, by its measured use.
        requests = {}
    return PlacedPod(
        read_ref("Pod", stored.manifest),
        node,
        status.started_at,
        # Restarts are left out, or a crash loop would make the node's offer come and go.
        status.running_since,
        Capacity.of(requests),
        Capacity.of_spare(requests),
        status.leaves_by,
    )
