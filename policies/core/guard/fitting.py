"""The guard: lets through as much of a policy's proposal as is safe.

Say that a policy raises two containers' CPU limits from 1 to 2 and to 8, under a LimitRange with a
maximum of 4 and a quota that has room for limits of 4 in all.

1. Clamp each container to its own bounds: the limits become 2 and 4.
2. Put back the earlier values of a container that is still refused: here there is none.
3. Meet the rules on totals. The limits move from 1 and 1 towards 2 and 4 together, and stop at
   1500m and 2500m, where the quota is full.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from policies.core.apiserver.refusal import Refusal
from policies.core.apiserver.surroundings import Surroundings
from policies.core.guard.admission import AdmissionCheck
from policies.core.guard.clamping import Values, advance, clamp_container
from policies.core.guard.stranding import (
    limits_below_need,
    tiny_limits,
    unplaceable_in_spare_capacity,
)
from policies.core.guard.tied import raised_requests
from policies.core.model.autoscalers import Autoscaler
from policies.core.model.pod import Pod, QosClass
from policies.core.model.quantity import CPU, MEMORY
from policies.core.model.resources import SIDES, Field
from policies.core.systems.system import Division

_MOST_TRIED_ALONE = 20


class Safeguards(NamedTuple):
    """What the guard needs to keep a pod from harm after admission."""

    # The autoscalers of the pod's workload. They are looked up only when a change is proposed.
    autoscalers: Callable[[], Sequence[Autoscaler]]
    spare_node_share: Fraction
    # The refusals for want of room on nodes and in quotas. None while only the final pod is judged.
    headroom: Callable[[Pod], Iterable[Refusal]] | None = None
    # By resource, the requests that Tekton has divided.
    divisions: Mapping[str, Division] = {}
    # The pod as written, if it is tied to one node and so may not request more than that.
    tied: Pod | None = None
    # The kind of the pod's owner, if that may replace a pod which podfit has changed.
    operator: str | None = None


class Fit(NamedTuple):
    pod: Pod
    # Why each field that fell short of its proposed value did.
    obstacles: dict[Field, Refusal]


class Guard:
    """Fits one policy's proposal. `qos_class` is the class that the pod must stay in, if any."""

    def __init__(
        self,
        before: Pod,
        surroundings: Surroundings,
        qos_class: QosClass | None,
        safeguards: Safeguards,
    ) -> None:
        self._before = before
        self._surroundings = surroundings
        self._qos_class = qos_class
        self._safeguards = safeguards
        self._admission = AdmissionCheck(before, surroundings)

    def fit(self, wanted: Values) -> Fit:
        """Takes the three steps that this module describes, as far as they are needed."""
        goal = self._before.resized(wanted)
        obstacles: dict[Field, Refusal] = {}
        if self.refusals(goal):
            goal = self._mend_containers(goal, self._clamped, wanted, obstacles)
            goal = self._mend_containers(goal, self._reverted, wanted, obstacles)
            if self.refusals(goal):
                goal = self._meet_totals(goal, wanted, obstacles)
        # A new limit that is cut to leave room for other pods would harm this one more than none.
        if cut_short := {
            field: refusal
            for field, refusal in obstacles.items()
            if refusal.warn_if_clamped
            and field.side == "limits"
            and self._before.amount(field) is None
            and goal.amount(field) not in (None, wanted[field])
        }:
            rest = self.fit({f: value for f, value in wanted.items() if f not in cut_short})
            return Fit(rest.pod, rest.obstacles | cut_short)
        return Fit(goal, obstacles)

    def _mend_containers(
        self,
        goal: Pod,
        mend: Callable[[Pod, str, str], Values],
        wanted: Values,
        obstacles: dict[Field, Refusal],
    ) -> Pod:
        mended: dict[Field, int | None] = {}
        for (name, resource), refusal in _by_container(self.refusals(goal), wanted).items():
            for field, value in mend(goal, name, resource).items():
                if field in wanted and value != goal.amount(field):
                    mended[field] = value
                    obstacles[field] = refusal
        return goal.resized(mended)

    def _clamped(self, goal: Pod, name: str, resource: str) -> Values:
        return clamp_container(self._before, goal, name, resource, self._surroundings)

    def _reverted(self, _goal: Pod, name: str, resource: str) -> Values:
        fields = (Field(name, side, resource) for side in SIDES)
        return {field: self._before.amount(field) for field in fields}

    def _meet_totals(self, goal: Pod, wanted: Values, obstacles: dict[Field, Refusal]) -> Pod:
        """Rules on totals bind many fields at once, so they are met by search, group by group."""
        reached = self._before
        last_refusal = Refusal("")

        def fits(pod: Pod) -> bool:
            nonlocal last_refusal
            if refused := self.refusals(pod):
                last_refusal = refused[0]
            return not refused

        for group in self._groups(goal, wanted):
            if behind := [f for f in group if reached.amount(f) != goal.amount(f)]:
                reached = advance(reached, goal, behind, fits)
                obstacles |= {
                    f: last_refusal for f in behind if reached.amount(f) != goal.amount(f)
                }
        return reached

    def _groups(self, goal: Pod, wanted: Values) -> Iterator[list[Field]]:
        """Everything together, then ever smaller groups, so none is held back by another."""
        kinds: dict[Field, tuple[Hashable, ...]] = {}
        for field in wanted:
            old, new = self._before.amount(field), goal.amount(field)
            direction = None if new is None else new > (old or 0)
            starts_alone = goal.by_name[field.container].role == "init"
            kinds[field] = (field.resource, starts_alone, field.side, direction)
        tried = []
        for depth in (0, 1, 2, 4):
            groups = defaultdict(list)
            # Lowering goes first, as it may make room for raising.
            for field, kind in sorted(kinds.items(), key=lambda item: bool(item[1][-1])):
                groups[kind[:depth]].append(field)
            for group in groups.values():
                if group not in tried:
                    tried.append(group)
                    yield group
        # Where new limits cannot all enter a total, the smallest may.
        added = [f for f in wanted if f.side == "limits" and not self._before.amount(f)]
        for field in sorted(added, key=lambda f: goal.amount(f) or 0)[:_MOST_TRIED_ALONE]:
            yield [field]

    def refusals(self, after: Pod) -> list[Refusal]:
        _, spare_node_share, headroom, divisions, tied, _ = self._safeguards
        nodes = self._surroundings.nodes
        found = (
            *self._admission.new_refusals(after),
            *self._class_change(after),
            *_lone_limits(after),
            *tiny_limits(self._before, after),
            *limits_below_need(self._before, after, divisions),
            *unplaceable_in_spare_capacity(self._before, after, nodes, spare_node_share),
            *(raised_requests(tied, self._before, after, self._surroundings) if tied else ()),
            *(headroom(after) if headroom else ()),
        )
        # The first is reported, and must not depend on the order in which objects were read.
        return sorted(found, key=lambda refusal: refusal.why)

    def _class_change(self, after: Pod) -> Iterator[Refusal]:
        if self._qos_class is None or self._surroundings.qos_class(after) == self._qos_class:
            return
        why = f"the pod would no longer be {self._qos_class}"
        if self._qos_class == "Guaranteed":
            for container in after.containers:
                for resource in (CPU, MEMORY):
                    if container.request(resource) != container.limit(resource):
                        yield Refusal(why, resource, container.name)
        yield Refusal(why)


def _lone_limits(pod: Pod) -> Iterator[Refusal]:
    """Defaulting would copy such a limit into the request, which no policy asked for."""
    for container in pod.containers:
        for resource in container.limits:
            if resource not in container.requests:
                yield Refusal(f"a {resource} limit needs a request", resource, container.name)


def _by_container(refused: list[Refusal], wanted: Values) -> dict[tuple[str, str], Refusal]:
    """The first reason against each container and resource that the proposal touches."""
    reasons: dict[tuple[str, str], Refusal] = {}
    for refusal in refused:
        name, resource = refusal.container, refusal.resource
        if name and resource and any((name, side, resource) in wanted for side in SIDES):
            reasons.setdefault((name, resource), refusal)
    return reasons
