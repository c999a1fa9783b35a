"""A pod as the API server has stored it, with what podfit's record says of its past."""

from functools import cached_property
from typing import NamedTuple

from policies.core.model.parsing import UnreadableError, read_pod
from policies.core.model.pod import Json, Pod
from policies.core.model.quantity import CPU, LARGEST_EXACT, MEMORY
from policies.core.model.resources import Field
from policies.core.model.times import read_duration
from policies.core.record.annotation import (
    AUDIT_ANNOTATION,
    RECORD_ANNOTATION,
    BrokenRecordError,
    Change,
    Record,
    read_record,
)
from policies.core.record.resizes import BOOST, as_of
from policies.core.stored.status import RESIZE_IN_PROGRESS, RESIZE_PENDING, Status
from policies.core.stored.trust import taken_over
from policies.core.systems import steps_of
from policies.core.systems.system import Steps, StepsError

# The API server names a writer in `managedFields` after its User-Agent.
_OWN_MANAGER = "podfit"


class Believed(NamedTuple):
    """A pod's record, as far as it fits the pod."""

    record: Record
    # Whether it only says what would change.
    audited: bool = False
    # The values that someone else has changed since.
    taken_over: frozenset[Field] = frozenset()
    # Why it is not believed at all, in which case `record` is empty.
    misfit: str = ""

    @property
    def standing(self) -> list[Change]:
        """The changes that nobody has overridden, oldest first."""
        return [each for each in self.record.changes if each.field not in self.taken_over]


class BoostEnd(NamedTuple):
    """When a boost is due to end, as things stand."""

    at: float
    timeout_seconds: int
    is_timeout: bool


class StoredPod:
    """Each part is read when it is first asked for, and may raise UnreadableError then."""

    def __init__(self, manifest: Json) -> None:
        self.manifest = manifest
        self.metadata: Json = manifest["metadata"]
        self.status = Status(manifest)

    @cached_property
    def pod(self) -> Pod:
        """With the sizes in its spec."""
        pod = read_pod(self.manifest)
        for resource in (CPU, MEMORY):
            if max(pod.charged(s).get(resource, 0) for s in ("requests", "limits")) > LARGEST_EXACT:
                raise UnreadableError(f"it asks for more {resource} than can be counted")
        return pod

    @cached_property
    def steps(self) -> Steps:
        try:
            return steps_of(self.pod)
        except StepsError:
            return Steps()

    @cached_property
    def believed(self) -> Believed:
        return believed_record(self.pod)

    @property
    def applied(self) -> list[Change]:
        """What podfit has changed, oldest first, whether or not that still stands."""
        return [] if self.believed.audited else self.believed.record.changes

    @cached_property
    def written(self) -> Pod:
        """With the sizes that its author gave it. No later resize changes these."""
        return self.pod.resized({each.field: each.old for each in reversed(self.applied)})

    @cached_property
    def unboosted(self) -> Pod:
        """With the sizes that it keeps once a boost has ended."""
        boosts = (each for each in self.applied if each.policy == BOOST)
        return self.pod.resized(
            {each.field: each.old for each in boosts if each.field not in self.believed.taken_over}
        )

    @cached_property
    def held(self) -> Pod:
        """With the requests that the scheduler counts while a resize is unfinished.

        That is the larger of spec and status, or the status alone if the kubelet refuses it.
        """
        refused = self.status.condition(RESIZE_PENDING).get("reason") == "Infeasible"
        return self.pod.resized(
            {
                field: amount
                for field, amount in self.status.amounts.items()
                if field.side == "requests"
                and field.container in self.pod.by_name
                and (refused or amount > (self.pod.amount(field) or 0))
            }
        )

    @property
    def is_being_resized(self) -> bool:
        return any(map(self.status.condition, (RESIZE_PENDING, RESIZE_IN_PROGRESS)))

    @property
    def resize_refusal(self) -> str | None:
        """The kubelet's reason, if it has put off a resize, refused it or failed at it."""
        status = self.status
        condition = status.condition(RESIZE_PENDING) or status.condition(RESIZE_IN_PROGRESS)
        reason = condition.get("reason")
        return f"{reason}: {condition.get('message', '')}" if reason else None

    @property
    def is_resized_by_others(self) -> bool:
        """The record tells only of values that podfit has changed, and the API server of all."""
        return bool(self.believed.taken_over) or any(
            each.get("subresource") == "resize" and each.get("manager") != _OWN_MANAGER
            for each in self.metadata.get("managedFields") or ()
        )

    def change_by(self, policy: str, field: Field) -> Change | None:
        """The policy's change to this value, unless someone else has resized that since."""
        changes = () if field in self.believed.taken_over else self.applied
        return next((c for c in changes if c.policy == policy and c.field == field), None)

    @property
    def boost_end(self) -> BoostEnd | None:
        """None if the record does not say. A pod that is not Ready gets the whole timeout."""
        memo, status = self.believed.record.memos.get(BOOST, {}), self.status
        try:
            after_ready, timeout = (read_duration(memo[key]) for key in ("after-ready", "timeout"))
        except (KeyError, ValueError):
            return None
        deadline = status.started_at + timeout
        if status.condition("Ready"):
            end = (status.since("Ready") or status.started_at) + after_ready
            if end < deadline:
                return BoostEnd(end, int(timeout), is_timeout=False)
        return BoostEnd(deadline, int(timeout), is_timeout=True)


def believed_record(pod: Pod) -> Believed:
    audited = RECORD_ANNOTATION not in pod.annotations
    if (text := pod.annotations.get(AUDIT_ANNOTATION if audited else RECORD_ANNOTATION)) is None:
        return Believed(Record())
    try:
        record = as_of(read_record(text), pod)
        return Believed(record, audited, taken_over(pod, record, audited=audited))
    except BrokenRecordError as error:
        return Believed(Record(), misfit=str(error))
