"""What the scheduler and the kubelet have said of a pod. Times are Unix times."""

import math
from functools import cached_property

from policies.core.model.parsing import read_amounts
from policies.core.model.pod import Json
from policies.core.model.quantity import CPU, MEMORY
from policies.core.model.resources import SIDES, Field
from policies.core.model.times import read_time, usable_time

RESIZE_PENDING, RESIZE_IN_PROGRESS = "PodResizePending", "PodResizeInProgress"
_LONG_GRACE_SECONDS = 120


class Status:
    """Read only as far as it is asked for. A time that must be there raises UnreadableError."""

    def __init__(self, manifest: Json) -> None:
        self._metadata: Json = manifest.get("metadata") or {}
        self.fields: Json = manifest.get("status") or {}
        self.phase: str = self.fields.get("phase") or "Pending"
        # Neither the scheduler nor a quota reserves anything for a pod that has finished.
        self.finished = self.phase in ("Succeeded", "Failed")

    def condition(self, kind: str) -> Json:
        """Empty unless it is true."""
        conditions = self.fields.get("conditions") or ()
        return next((c for c in conditions if c["type"] == kind and c["status"] == "True"), {})

    def since(self, kind: str) -> float | None:
        """When the condition became true."""
        return usable_time(self.condition(kind), "lastTransitionTime")

    @cached_property
    def containers(self) -> dict[str, Json]:
        """By name, init containers included."""
        keys = ("initContainerStatuses", "containerStatuses")
        return {each["name"]: each for key in keys for each in self.fields.get(key) or ()}

    def has_run(self, container: str) -> bool:
        started = self.is_in(container, "running") or self.is_in(container, "terminated")
        return started or bool(self.containers.get(container, {}).get("lastState"))

    def is_in(self, container: str, state: str) -> bool:
        return state in (self.containers.get(container, {}).get("state") or {})

    def state(self, container: str, name: str, which: str = "state") -> Json:
        """The details of `running`, `waiting` or `terminated`. Empty in any other state."""
        return (self.containers.get(container, {}).get(which) or {}).get(name) or {}

    @cached_property
    def amounts(self) -> dict[Field, int]:
        """The CPU and memory that the kubelet reports. After a resize the spec can differ."""
        return {
            Field(name, side, resource): amount
            for name, report in self.containers.items()
            for side in SIDES
            for resource, amount in read_amounts(
                report.get("resources", {}).get(side), side
            ).items()
            if resource in (CPU, MEMORY)
        }

    @property
    def created_at(self) -> float:
        return read_time(self._metadata["creationTimestamp"])

    @property
    def is_started(self) -> bool:
        return bool(self.fields.get("startTime")) or self.finished

    @property
    def started_at(self) -> float:
        """When a kubelet took the pod, or when it was created if none has yet."""
        return read_time(self.fields.get("startTime") or self._metadata["creationTimestamp"])

    @property
    def bound_at(self) -> float:
        """A pod that was created with a `nodeName` has no condition until a kubelet writes one."""
        if (scheduled := self.since("PodScheduled")) is None:
            return self.started_at
        return min(scheduled, self.started_at) if self.fields.get("startTime") else scheduled

    @property
    def running_since(self) -> float:
        """When the last of its containers first ran. A restart is no new start."""
        if self.phase == "Pending":
            return math.inf
        firsts = (name for name, each in self.containers.items() if not each.get("restartCount"))
        starts = (usable_time(self.state(name, "running"), "startedAt") for name in firsts)
        return max(filter(None, starts), default=self.started_at)

    @property
    def unready_since(self) -> float:
        """When the pod last stopped being Ready, or 0 if that is not known."""
        ready = (c for c in self.fields.get("conditions") or () if c["type"] == "Ready")
        return usable_time(next(ready, {}), "lastTransitionTime") or 0

    @property
    def finished_at(self) -> float:
        """The kubelet loses the times of evicted containers, and then the conditions must tell."""
        if not self.finished:
            return math.inf
        ends = [usable_time(self.state(c, "terminated"), "finishedAt") for c in self.containers]
        if not ends or None in ends:
            conditions = self.fields.get("conditions") or ()
            ends += (usable_time(each, "lastTransitionTime") for each in conditions)
        return max([self.bound_at, *filter(None, ends)])

    @property
    def leaves_by(self) -> float | None:
        """The end of its grace period, if it is being deleted."""
        deadline = self._metadata.get("deletionTimestamp")
        return read_time(deadline) if deadline else None

    @property
    def deleted_at(self) -> float | None:
        """When its deletion was asked for, at the earliest.

        The kubelet's own last delete has no grace period, and overwrites the time of the first.
        """
        grace = self._metadata.get("deletionGracePeriodSeconds") or _LONG_GRACE_SECONDS
        return self.leaves_by and self.leaves_by - grace
