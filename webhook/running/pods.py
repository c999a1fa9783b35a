"""What resizing keeps of a pod. There may be tens of thousands."""

import sys
import zlib
from typing import NamedTuple

import orjson

from policies.core.model.capacity import Capacity
from policies.core.model.times import usable_time
from policies.core.record.annotation import Direction, Resizes
from policies.core.stored.pod import StoredPod
from policies.core.systems import workload_of
from webhook.accounting.footprint import requests_of
from webhook.running.target import is_resizable_service

_NEVER_RESIZED = Resizes()


class RunningPod(NamedTuple):
    """A pod that holds room on a node. Times are Unix times."""

    namespace: str
    name: str
    uid: str
    version: str
    node: str
    held: Capacity
    workload: str = ""
    is_ready: bool = False
    # When the last of its containers started, or started again.
    started_at: float = 0
    resizes: Resizes = _NEVER_RESIZED
    # Whether the kubelet has yet to finish a resize.
    is_being_resized: bool = False
    # Its manifest, compressed. Empty for a pod that is not resized, whatever its settings.
    packed: bytes = b""

    def unpacked(self) -> StoredPod:
        return StoredPod(orjson.loads(zlib.decompress(self.packed)))

    def moved_at(self, direction: Direction) -> int:
        """When it was last resized this way, or that was tried. 0 if never."""
        resize, made, failed, *_ = self.resizes
        opened = resize.at if resize and resize.direction == direction else 0
        return max(opened, made.get(direction, 0), failed.get(direction, 0))


def read_running_pod(stored: StoredPod) -> RunningPod | None:
    """Raises UnreadableError."""
    metadata, status = stored.metadata, stored.status
    if status.finished or not (node := stored.pod.spec.get("nodeName")):
        return None
    names = sys.intern(metadata["namespace"]), metadata["name"], metadata["uid"]
    pod = RunningPod(
        *names, metadata["resourceVersion"], sys.intern(node), requests_of(stored.held)
    )
    if not is_resizable_service(stored):
        return pod
    starts = (usable_time(status.state(name, "running"), "startedAt") for name in status.containers)
    resizes = stored.believed.record.resizes
    return pod._replace(
        workload=sys.intern(str(workload_of(stored.pod))),
        is_ready=bool(status.condition("Ready")),
        started_at=max(filter(None, starts), default=status.started_at),
        resizes=resizes if any(resizes) else _NEVER_RESIZED,
        is_being_resized=stored.is_being_resized,
        packed=_packed(stored),
    )


def _packed(stored: StoredPod) -> bytes:
    managers = [
        {key: each.get(key) for key in ("manager", "subresource")}
        for each in stored.metadata.get("managedFields") or ()
    ]
    manifest = {**stored.manifest, "metadata": {**stored.metadata, "managedFields": managers}}
    try:
        return zlib.compress(orjson.dumps(manifest))
    except orjson.JSONEncodeError:
        return b""
