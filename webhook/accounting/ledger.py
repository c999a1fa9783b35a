"""Reservations summed over time, in the shape that the counters and the report share."""

from collections import defaultdict
from typing import Literal, NamedTuple

from policies.core.model.capacity import NOTHING, Capacity
from policies.core.model.quantity import CPU, MEMORY, ONE
from webhook.accounting.footprint import Category, Footprint

Measure = Literal["written", "sized", "lowered", "raised"]
# Why a pod's saving is not claimed.
Doubt = Literal["misfit", "autoscaled", "autoscalers-unknown"]

# By resource, the counters that the controller exports and `podfit savings` reads.
RESERVED_METRICS = {
    CPU: "podfit_reserved_cpu_core_seconds_total",
    MEMORY: "podfit_reserved_memory_byte_seconds_total",
}
RESIZED_METRICS = {
    CPU: "podfit_resized_cpu_core_seconds_total",
    MEMORY: "podfit_resized_memory_byte_seconds_total",
}


class Line(NamedTuple):
    category: Category
    resource: str
    measure: Measure
    # Empty for `written` and `sized`.
    policy: str = ""


class Ledger:
    """No amount is negative, so that each can be a counter."""

    def __init__(self) -> None:
        # In core-seconds and byte-seconds.
        self.lines: defaultdict[Line, float] = defaultdict(float)
        # In pod-seconds.
        self.unclaimed: defaultdict[Doubt, float] = defaultdict(float)

    def add_pod(self, footprint: Footprint, seconds: float) -> None:
        self._add(footprint.category, "written", footprint.written, seconds)
        self._add(footprint.category, "sized", footprint.sized, seconds)
        for policy, saved in footprint.by_policy:
            self._add(footprint.category, "lowered", saved, seconds, policy)
            self._add(footprint.category, "raised", NOTHING - saved, seconds, policy)

    def add_raise(self, category: Category, policy: str, extra: Capacity, seconds: float) -> None:
        """Something that a pod held on top of its size, for a part of its time."""
        self._add(category, "sized", extra, seconds)
        self._add(category, "raised", extra, seconds, policy)

    def add(self, other: "Ledger") -> None:
        for line, amount in other.lines.items():
            self.lines[line] += amount
        for doubt, seconds in other.unclaimed.items():
            self.unclaimed[doubt] += seconds

    def _add(
        self,
        category: Category,
        measure: Measure,
        requests: Capacity,
        seconds: float,
        policy: str = "",
    ) -> None:
        for resource, amount in ((CPU, requests.cpu), (MEMORY, requests.memory)):
            if amount > 0 or not policy:
                self.lines[Line(category, resource, measure, policy)] += amount / ONE * seconds
