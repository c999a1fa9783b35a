"""Sums of what pods request. Nothing else of a pod is kept."""

import operator
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from policies.core.model.autoscalers import Autoscaler
from policies.core.model.capacity import NOTHING, Capacity
from policies.core.model.pod import Pod
from policies.core.model.spare import is_opportunistic
from policies.core.record.annotation import Record
from policies.core.settings.selection import Mode
from policies.core.stored.pod import StoredPod
from webhook.accounting.footprint import Footprint, footprint_of, lowered_requests, requests_of
from webhook.accounting.replicas import known_peaks
from webhook.preview.sizes import is_resized

# A namespace's mode, unless the webhook's selector leaves it out or its labels may not be read.
NamespaceMode = Mode | Literal["excluded", "unknown"]


class Tally(NamedTuple):
    """The sums over one pod, one workload, one namespace or the whole cluster."""

    pods: int = 0
    # What the pods request, and what they would if they were created again.
    now: Capacity = NOTHING
    after: Capacity = NOTHING
    # What podfit has taken off regular pods, and would take off. Raises count against.
    saved: Capacity = NOTHING
    would_save: Capacity = NOTHING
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


def tally_of(
    stored: StoredPod, after: Pod, record: Record, autoscalers: Sequence[Autoscaler]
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
    return Tally(
        pods=1,
        now=held,
        after=held - to_come,
        saved=NOTHING if is_spare else so_far,
        would_save=NOTHING if involves_spare else to_come,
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


@dataclass
class NamespaceTally:
    mode: NamespaceMode
    enforce_percent: float = 100
    total: Tally = field(default_factory=Tally)
    # By kind and name.
    workloads: dict[tuple[str, str], Tally] = field(default_factory=lambda: defaultdict(Tally))


@dataclass
class Audit:
    namespaces: dict[str, NamespaceTally] = field(default_factory=dict)
    total: Tally = field(default_factory=Tally)
    # With the number of pods that each is about.
    withheld: Counter[str] = field(default_factory=Counter)
    # The kinds of custom resource that directly own pods which would change.
    custom_owners: Counter[str] = field(default_factory=Counter)
    # By name, in the order of the config, how many pods each rule matches.
    rules: dict[str, int] = field(default_factory=dict)
    # Whether right-size was on for any pod.
    tried_right_size: bool = False
    # Whether it found no usage history for some pod.
    lacks_histories: bool = False
    # An ordered set.
    warnings: dict[str, None] = field(default_factory=dict)

    def add(self, namespace: str, workload: tuple[str, str], tally: Tally) -> None:
        within = self.namespaces[namespace]
        self.total, within.total = self.total.plus(tally), within.total.plus(tally)
        within.workloads[workload] = within.workloads[workload].plus(tally)

    def warn(self, message: str) -> None:
        self.warnings[message] = None
