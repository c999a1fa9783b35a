"""A thread for pods that can take a second to size, which other reviews must not wait for."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import orjson

T = TypeVar("T")

BUSY = "podfit is busy with other large pods"

# Each container may have to be clamped to a quota.
_MOST_CONTAINERS = 40
# Each term and toleration may have to be matched against thousands of nodes.
_MOST_PLACEMENT_BYTES = 1024
# A review that waits is held parsed, which takes up to 30 times its size.
_MOST_WAITING_BYTES = 2 * 2**20

# A live read may have used up the time, and an idle thread needs only a moment to begin.
_LEAST_WAIT = 0.05


class BusyError(Exception):
    """The pod cannot be sized in time."""


def is_slow(pod: object) -> bool:
    match pod:
        case {"spec": dict(spec)}:
            lists = spec.get("containers"), spec.get("initContainers")
            containers = sum(len(each) for each in lists if isinstance(each, list))
            return containers > _MOST_CONTAINERS or _is_placed_at_length(spec)
    return False


def _is_placed_at_length(spec: dict[str, object]) -> bool:
    affinity = spec.get("affinity")
    placement = isinstance(affinity, dict) and affinity.get("nodeAffinity"), spec.get("tolerations")
    try:
        return len(orjson.dumps(placement)) > _MOST_PLACEMENT_BYTES
    except orjson.JSONEncodeError:
        return True


class SlowLane:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="slow-lane")
        self._waiting_bytes = 0

    async def run(self, work: Callable[[], T], size: int, deadline: float) -> T:
        """Raises BusyError if the queue is full, or the work cannot begin by the deadline."""
        if self._waiting_bytes > _MOST_WAITING_BYTES:
            raise BusyError
        self._waiting_bytes += size
        try:
            queued = self._thread.submit(work)
            result = asyncio.wrap_future(queued)
            await asyncio.wait([result], timeout=max(deadline - time.monotonic(), _LEAST_WAIT))
            if queued.cancel():
                raise BusyError
            return await result
        finally:
            self._waiting_bytes -= size
