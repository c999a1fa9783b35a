"""What measuring keeps of a pod."""

import hashlib
import math
import sys
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from policies import CPU, MEMORY, is_opportunistic, is_service
from policies.core.model.capacity import in_mib
from policies.core.model.resources import Field
from policies.core.model.workload import owner_of
from policies.core.record.annotation import Span
from policies.core.stored.lives import UNEVENTFUL, Life, ends_when_deleted, read_lives
from policies.core.stored.owner import Owner, event_target
from policies.core.stored.pod import StoredPod
from policies.core.systems import named_workload, origin_of, workload_of
from policies.right_size import RightSize
from policies.right_size.stored import MAX_CONTAINERS

# A namespace, and the name of a workload in it.
WorkloadKey = tuple[str, str]


class LoweredTime(NamedTuple):
    """Unix times."""

    since: float
    until: float


class Allotment(NamedTuple):
    """What one container was written with, and what it got. Memory is in MiB, except as written."""

    name: str
    # The requests before podfit changed them, as amounts.
    written_cpu: int | None
    written_memory: int | None
    # The CPU that was reserved for it while it worked, if right-size had set its request.
    learned_cpu: int | None
    # The memory that was reserved for it while it worked, and whether right-size had set that.
    reserved: int
    memory_was_learned: bool
    limit: int
    # The limit that it would have had, if right-size has raised it.
    raised_from: int
    # When right-size last kept one of its requests low, or one that it shares with other steps.
    lowered: LoweredTime | None
    # Only a step or an init container can be excused for being too brief to measure.
    role: Literal["step", "init", "other"]


class ObservedPod(NamedTuple):
    namespace: str
    name: str
    # A digest of the UID, by which a history knows the run.
    id: str
    workload: str
    service: bool
    created: int
    phase: Literal["waiting", "running", "ended"]
    # An opportunistic pod gets only the CPU that others leave, which says little of its needs.
    opportunistic: bool
    ends_when_deleted: bool
    # A regular expression for the names of the workload's pods, if they follow one.
    siblings: str | None
    # The name of its owner, if a history in format 1 may have gone by that instead.
    former_workload: str | None
    # Where an Event about harm goes. None if right-size has lowered nothing.
    owner: Owner | None
    allotments: tuple[Allotment, ...]
    lives: tuple[Life, ...]

    @property
    def key(self) -> WorkloadKey:
        return self.namespace, self.workload

    @property
    def containers(self) -> Iterator[tuple[Allotment, Life]]:
        return zip(self.allotments, self.lives, strict=True)

    @property
    def is_eventful(self) -> bool:
        """Whether anything in it has ended, if only to start again."""
        return any(life.end or life.shortage or life.restarts for life in self.lives)

    @property
    def end(self) -> float:
        """When the last container of a run stopped working."""
        ends = (life.shortage.at if life.shortage else life.end for life in self.lives)
        return max(filter(None, ends), default=self.created)

    def after(self, earlier: "ObservedPod") -> "ObservedPod":
        """A container's end is judged when it is first seen. A later deletion cancels nothing."""
        if not any(life.end for life in earlier.lives) or earlier.allotments != self.allotments:
            return self

        def stands(old: Life, new: Life) -> bool:
            # Until the pod has ended, its status may yet show an eviction, or excuse a signal.
            is_final = earlier.phase == "ended" or not (new.shortage or old.incomplete)
            return bool(old.end) and old.end == new.end and is_final

        pairs = zip(earlier.lives, self.lives, strict=True)
        lives = (old if stands(old, new) else new for old, new in pairs)
        return self._replace(lives=tuple(lives))

    def gone_at(self, now: float) -> "ObservedPod":
        """A run that has gone while running. Unless it ends that way, it was cancelled."""
        if self.service or self.phase == "ended":
            return self
        cancelled = not self.ends_when_deleted
        lives = (
            life._replace(end=now, incomplete=life.incomplete or cancelled)
            if life.start and not life.end
            else life
            for life in self.lives
        )
        return self._replace(phase="ended", lives=tuple(lives))


def read_observed_pod(stored: StoredPod) -> ObservedPod:
    """Raises UnreadableError."""
    pod, lives, allotments = stored.pod, read_lives(stored), _shared(tuple(_allotments(stored)))
    name, (system, workload) = str(workload_of(pod)), origin_of(pod)
    is_own = named_workload(pod) is None
    # The pods of a named workload are still found by their owner, if it has only one.
    siblings = system.past_pods(workload)
    return ObservedPod(
        namespace=sys.intern(pod.metadata["namespace"]),
        name=pod.metadata["name"],
        id=hashlib.sha256(pod.metadata["uid"].encode()).hexdigest()[:12],
        workload=sys.intern(name),
        service=is_service(pod),
        created=int(stored.status.created_at),
        phase="ended" if stored.status.finished else "running" if lives else "waiting",
        opportunistic=is_opportunistic(pod),
        ends_when_deleted=ends_when_deleted(stored),
        siblings=siblings and sys.intern(siblings),
        former_workload=str(owner_of(pod)) if is_own and system.goes_by_owner_too else None,
        owner=event_target(pod) if any(each.lowered for each in allotments) else None,
        allotments=allotments,
        lives=tuple(lives.get(each.name, UNEVENTFUL) for each in allotments),
    )


@lru_cache(maxsize=4096)
def _shared(allotments: tuple[Allotment, ...]) -> tuple[Allotment, ...]:
    """One copy for all the replicas of a workload."""
    return allotments


def _allotments(stored: StoredPod) -> Iterator[Allotment]:
    steps = [each.name for each in stored.steps.containers]

    lowered = {
        field.container
        for field, _, _, policy, _ in stored.believed.standing
        if policy == RightSize.name
        and field.side == "requests"
        and (stored.unboosted.amount(field) or 0) < (stored.written.amount(field) or 0)
    }

    def sharing(name: str) -> list[str]:
        # Steps take turns, so each has what all of them reserve.
        return steps if name in steps else [name]

    def reserved(field: Field) -> int:
        sharers = (stored.unboosted.by_name[name] for name in sharing(field.container))
        return sum(each.request(field.resource) or 0 for each in sharers)

    for container in stored.pod.containers[:MAX_CONTAINERS]:
        cpu, memory = (Field(container.name, "requests", each) for each in (CPU, MEMORY))
        raised = stored.change_by(RightSize.name, memory._replace(side="limits"))
        is_lowered = not lowered.isdisjoint(sharing(container.name))
        yield Allotment(
            name=sys.intern(container.name),
            written_cpu=stored.written.amount(cpu),
            written_memory=stored.written.amount(memory),
            learned_cpu=reserved(cpu) if stored.change_by(RightSize.name, cpu) else None,
            reserved=in_mib(reserved(memory)),
            memory_was_learned=bool(stored.change_by(RightSize.name, memory)),
            limit=in_mib(container.limit(MEMORY)),
            raised_from=in_mib(raised.old) if raised else 0,
            lowered=_lowered_time(stored, container.name, is_lowered=is_lowered),
            role="init"
            if container.role == "init"
            else "step"
            if container.name in steps
            else "other",
        )


def _lowered_time(stored: StoredPod, container: str, *, is_lowered: bool) -> LoweredTime | None:
    resizes = stored.believed.record.resizes
    since, until = resizes.lowered.get(container, Span())
    # Until the kubelet has carried out a raise, the container has only what it had.
    if is_lowered or (until and resizes.open and resizes.open.at == until):
        return LoweredTime(since, math.inf)
    return LoweredTime(since, until) if until else None
