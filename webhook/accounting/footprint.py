"""What one pod reserves as written and as sized, and which policy made the difference. Pure."""

from collections.abc import Iterable
from itertools import groupby
from typing import Literal, NamedTuple

from policies.core.apiserver.defaulting import with_pod_level_defaults
from policies.core.model.autoscalers import Autoscaler
from policies.core.model.capacity import NOTHING, Capacity
from policies.core.model.pod import Pod
from policies.core.model.quantity import CPU, MEMORY
from policies.core.model.resources import Field
from policies.core.model.spare import is_opportunistic
from policies.core.record.annotation import Change
from policies.core.stored.pod import StoredPod
from policies.core.stored.trust import BOOST
from policies.opportunistic import Opportunistic
from policies.right_size import RightSize
from webhook.accounting.replicas import KnownPeak, known_peaks, rests_at_peak

# Only regular pods count as savings. The others are shown apart.
Category = Literal["regular", "audited", "opportunistic"]
CATEGORIES: tuple[Category, ...] = ("regular", "audited", "opportunistic")


def requests_of(pod: Pod) -> Capacity:
    """What the scheduler reserves for it."""
    return Capacity.of(with_pod_level_defaults(pod).charged("requests"))


class Footprint(NamedTuple):
    """For an audited pod, `sized` is what it would request. It never includes a startup boost."""

    category: Category
    written: Capacity
    sized: Capacity
    # What each policy took off the pod. A raise is negative.
    by_policy: tuple[tuple[str, Capacity], ...] = ()
    # What the startup boost adds while it lasts.
    boost: Capacity = NOTHING
    # The requests of running containers that ended up lower than they were written.
    lowered: tuple[Field, ...] = ()
    # Why the pod's record is not believed, in which case the pod counts as unchanged.
    misfit: str = ""
    peaks: tuple[KnownPeak, ...] = ()

    def is_scaled_out(self, autoscalers: Iterable[Autoscaler]) -> bool:
        """Whether an HPA answers a lowered request with more replicas, which use up any saving."""
        return any(
            target.resource == field.resource and target.container in (None, field.container)
            for autoscaler in autoscalers
            for target in autoscaler.targets
            if not rests_at_peak(autoscaler, target, self.peaks)
            for field in self.lowered
        )

    def holding(self, sized: Capacity) -> "Footprint":
        """As it was before right-size resized the running pod."""
        by_policy = dict(self.by_policy)
        by_policy[RightSize.name] = by_policy.get(RightSize.name, NOTHING) + self.sized - sized
        return self._replace(sized=sized, by_policy=tuple(by_policy.items()))

    def without_savings(self) -> "Footprint":
        """As if the pod had been written no larger than it is. A raise still counts against."""
        raised = [old < new for old, new in zip(self.written, self.sized, strict=True)]
        by_policy = (
            (policy, Capacity(cpu * raised[0], memory * raised[1]))
            for policy, (cpu, memory) in self.by_policy
        )
        return self._replace(
            written=self.written.at_most(self.sized),
            by_policy=tuple(each for each in by_policy if any(each[1])),
        )


def footprint_of(stored: StoredPod) -> Footprint:
    """A request that someone else has resized counts as unchanged.

    The scheduler does not simply add requests up, so the pod is measured after each policy.
    """
    pod, believed = stored.pod, stored.believed
    changes = [
        each
        for each in believed.standing
        if each.field.side == "requests"
        and each.field.resource in (CPU, MEMORY)
        # A move to spare capacity would be no saving.
        and not (believed.audited and each.policy == Opportunistic.name)
    ]
    written = sized = pod.resized({each.field: each.old for each in reversed(changes)})
    # Pod-level requests follow from the containers', and `requests_of` derives them afresh.
    lasting = [each for each in changes if each.field.container and each.policy != BOOST]
    by_policy: dict[str, Capacity] = {}
    before = original = requests_of(written)
    for policy, turn in groupby(lasting, lambda change: change.policy):
        after = requests_of(sized := _applied(sized, turn))
        by_policy[policy] = by_policy.get(policy, NOTHING) + before - after
        before = after
    boosts = [each for each in changes if each.policy == BOOST]
    category: Category = "audited" if believed.audited else "regular"
    return Footprint(
        "opportunistic" if is_opportunistic(pod) else category,
        written=original,
        sized=before,
        by_policy=tuple(each for each in by_policy.items() if any(each[1])),
        boost=requests_of(_applied(sized, boosts)) - before if boosts else NOTHING,
        lowered=lowered_requests(written, sized),
        misfit=believed.misfit,
        peaks=known_peaks(sized, believed.record),
    )


def lowered_requests(before: Pod, after: Pod) -> tuple[Field, ...]:
    """Of the containers that go on running, since only those count for an autoscaler."""
    return tuple(
        Field(old.name, "requests", resource)
        for old, new in zip(before.containers, after.containers, strict=True)
        for resource in (CPU, MEMORY)
        if old.role != "init" and (new.request(resource) or 0) < (old.request(resource) or 0)
    )


def _applied(pod: Pod, changes: Iterable[Change]) -> Pod:
    return pod.resized({each.field: each.new for each in changes})
