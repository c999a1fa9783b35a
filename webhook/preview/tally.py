"""Sums of what pods request. Nothing else of a pod is kept."""

import operator
from collections.abc import Sequence
from typing import NamedTuple

from policies.core.model.autoscalers import Autoscaler
from policies.core.model.capacity import NOTHING, Capacity
from policies.core.model.pod import Pod
from policies.core.model.resources import Field
from policies.core.model.spare import is_opportunistic
from policies.core.record.annotation import Record
from policies.core.stored.pod import StoredPod
from policies.right_size.learned import Learned
from policies.right_size.stored import UNITS
from webhook.accounting.arguments import Prices
from webhook.accounting.footprint import Footprint, footprint_of, lowered_requests, requests_of
from webhook.accounting.replicas import known_peaks
from webhook.preview.histories import need_of
from webhook.preview.sizes import is_resized


class Tally(NamedTuple):
    """The sums over one pod, one workload, one namespace or the whole cluster."""

    pods: int = 0
    # What the pods request, and what they would if they were created again.
    now: Capacity = NOTHING
    after: Capacity = NOTHING
    # What podfit has taken off regular pods, and would take off. Raises count against.
    saved: Capacity = NOTHING
    would_save: Capacity = NOTHING
    # The two halves of `would_save`.
    cut: Capacity = NOTHING
    raised: Capacity = NOTHING
    # What pods would no longer request, but an autoscaler would use up with more replicas.
    unclaimed: Capacity = NOTHING
    # The pods that have been measured, and their peaks of memory and 95th percentiles of CPU.
    measured: int = 0
    used: Capacity = NOTHING
    # Pods that podfit has changed, would change, and should have changed but has not.
    resized: int = 0
    changing: int = 0
    missed: int = 0
    # Opportunistic pods still use what they no longer request, so that is counted apart.
    opportunistic: int = 0
    moved: Capacity = NOTHING
    would_move: Capacity = NOTHING

    def plus(self, other: "Tally") -> "Tally":
        return Tally(*map(operator.add, self, other))

    def worth(self, prices: Prices) -> float:
        """What `would_save` costs in a month."""
        return prices.a_month(self.would_save)


def tally_of(
    stored: StoredPod,
    after: Pod,
    record: Record,
    autoscalers: Sequence[Autoscaler],
    learned: Learned,
) -> Tally:
    """Of one pod, which would be `after`, with this record, if it were created again."""
    now, so_far = stored.held, NOTHING
    held = requests_of(now)
    if stored.applied:
        so_far = _saving(recorded := footprint_of(stored), autoscalers)
        if held.cpu > recorded.sized.cpu:
            so_far -= recorded.boost
    lowered, peaks = lowered_requests(now, after), known_peaks(after, record)
    coming = Footprint("regular", held, requests_of(after), lowered=lowered, peaks=peaks)
    to_come = _saving(coming, autoscalers)
    is_spare = is_opportunistic(now)
    involves_spare = is_spare or is_opportunistic(after)
    would_save, used = NOTHING if involves_spare else to_come, _used(stored, learned)
    return Tally(
        pods=1,
        now=held,
        after=coming.sized,
        saved=NOTHING if is_spare else so_far,
        would_save=would_save,
        cut=would_save.at_least(NOTHING),
        raised=(NOTHING - would_save).at_least(NOTHING),
        unclaimed=held - coming.sized - to_come,
        measured=bool(used),
        used=used,
        resized=bool(stored.applied),
        changing=is_resized(now, after),
        opportunistic=is_spare,
        moved=so_far if is_spare else NOTHING,
        would_move=to_come if involves_spare else NOTHING,
    )


def _saving(footprint: Footprint, autoscalers: Sequence[Autoscaler]) -> Capacity:
    """By the rules of `podfit savings`."""
    claimed = footprint.without_savings() if footprint.is_scaled_out(autoscalers) else footprint
    return claimed.written - claimed.sized


def _used(stored: StoredPod, learned: Learned) -> Capacity:
    """Of the containers that go on running. Steps take turns, so only the largest counts."""
    if not learned.needs:
        return NOTHING
    steps = {each.name for each in stored.steps.containers}
    together = largest_step = NOTHING
    for name in (each.name for each in stored.pod.containers if each.role != "init"):
        needs = {r: need_of(learned, stored.written, Field(name, "requests", r))[1] for r in UNITS}
        used = Capacity.of(
            {resource: each.used * UNITS[resource] for resource, each in needs.items()}
        )
        if name in steps:
            largest_step = largest_step.at_least(used)
        else:
            together += used
    return together + largest_step
