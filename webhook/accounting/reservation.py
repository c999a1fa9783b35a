"""What a pod holds on a node, and from when to when. Pure."""

import math
import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from policies.core.model.autoscalers import Autoscaler
from policies.core.model.capacity import Capacity
from policies.core.model.workload import Workload, owner_of
from policies.core.record.annotation import EarlierSize
from policies.core.stored.pod import StoredPod
from policies.core.stored.trust import BOOST
from policies.core.systems import workload_of
from webhook.accounting.footprint import Footprint, footprint_of, requests_of
from webhook.accounting.ledger import Ledger


class Reservation(NamedTuple):
    """Times are seconds since 1970, and infinite for what has yet to end."""

    uid: str
    namespace: str
    workload: Workload
    # What an autoscaler would target.
    owner: Workload
    footprint: Footprint
    start: float
    end: float
    boost_end: float
    # What it requested before it was resized while running, oldest first.
    earlier: tuple[EarlierSize, ...] = ()

    def seconds_within(self, since: float, until: float) -> float:
        return max(0.0, min(self.end, until) - max(self.start, since))

    def _sizes_within(self, since: float, until: float) -> Iterator[tuple[Footprint, float]]:
        for end, cpu, memory in self.earlier:
            if seconds := self.seconds_within(since, min(until, end)):
                yield self.footprint.holding(Capacity(cpu, memory)), seconds
            since = max(since, end)
        yield self.footprint, self.seconds_within(since, until)

    def enter(
        self, ledger: Ledger, since: float, until: float, autoscalers: Sequence[Autoscaler]
    ) -> None:
        """Add what the pod reserved between these times. `autoscalers` are its owner's."""
        footprint, seconds = self.footprint, self.seconds_within(since, until)
        if footprint.misfit:
            ledger.unclaimed["misfit"] += seconds
        if is_scaled_out := footprint.is_scaled_out(autoscalers):
            is_known = all(each.is_known for each in autoscalers)
            ledger.unclaimed["autoscaled" if is_known else "autoscalers-unknown"] += seconds
        for held, held_seconds in self._sizes_within(since, until):
            ledger.add_pod(held.without_savings() if is_scaled_out else held, held_seconds)
        if footprint.boost:
            boosted = self.seconds_within(since, min(until, self.boost_end))
            ledger.add_raise(footprint.category, BOOST, footprint.boost, boosted)


def read_reservation(stored: StoredPod) -> Reservation | None:
    """None for a pod that has no node. Raises UnreadableError."""
    if not stored.pod.spec.get("nodeName"):
        return None
    footprint, status = footprint_of(stored), stored.status
    workload, owner = workload_of(stored.pod), owner_of(stored.pod)
    return Reservation(
        stored.metadata["uid"],
        sys.intern(stored.metadata["namespace"]),
        workload,
        # The controller holds every pod, and most need only one copy of the name.
        workload if owner == workload else owner,
        footprint,
        status.bound_at,
        status.finished_at,
        _boost_end(stored, footprint) if footprint.boost else status.bound_at,
        () if stored.believed.taken_over else stored.believed.record.resizes.earlier,
    )


def _boost_end(stored: StoredPod, footprint: Footprint) -> float:
    # The scheduler counts a boost until the kubelet has carried out the resize that ends it.
    still_held = requests_of(stored.held).cpu > footprint.sized.cpu and not stored.believed.audited
    return math.inf if still_held or not (due := stored.boost_end) else due.at
