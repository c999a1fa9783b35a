"""Whether a HorizontalPodAutoscaler keeps its replicas with the requests that a pod has. Pure."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from policies.core.model.autoscalers import DESPITE_AUTOSCALERS, Autoscaler, Target
from policies.core.model.pod import Pod
from policies.core.model.quantity import CPU, MEMORY, parse_quantity
from policies.core.model.resources import Field
from policies.core.record.annotation import Record
from policies.core.stored.pod import StoredPod
from policies.right_size import RightSize
from policies.right_size.autoscaled import peak_key


class KnownPeak(NamedTuple):
    """One container's request, and the most that it has used in all replicas together."""

    container: str
    resource: str
    request: int
    # 0 if it is not known.
    peak: int


def known_peaks(pod: Pod, record: Record) -> tuple[KnownPeak, ...]:
    """Empty unless right-size sized the pod under an autoscaler, and so noted the peaks."""
    memo = record.memos.get(RightSize.name, {})
    found = tuple(
        KnownPeak(each.name, name, each.request(name) or 0, _noted(memo, peak_key(each.name, name)))
        for each in (pod.containers if memo else ())
        for name in (CPU, MEMORY)
        if each.role != "init"
    )
    return found if any(each.peak for each in found) else ()


def rests_at_peak(autoscaler: Autoscaler, target: Target, peaks: Sequence[KnownPeak]) -> bool:
    """Whether the known peak fits the fewest replicas, by the autoscaler as it is today."""
    counted = [
        each
        for each in peaks
        if each.resource == target.resource and target.container in (None, each.container)
    ]
    if autoscaler.doubt or not counted or not all(each.peak and each.request for each in counted):
        return False
    room = sum(each.request for each in counted) * autoscaler.min_replicas * target.percent
    return sum(each.peak for each in counted) * 100 <= room


class ChangedRequests(NamedTuple):
    """What has to be kept of a pod to judge it against autoscalers that come later."""

    fields: tuple[Field, ...]
    peaks: tuple[KnownPeak, ...]

    def upset(self, autoscalers: Iterable[Autoscaler]) -> list[Autoscaler]:
        """Those that may want other replicas than with the written requests."""
        return [
            each
            for each in autoscalers
            if each.is_known
            and any(
                target.resource == field.resource and target.container in (None, field.container)
                for target in each.targets
                if not rests_at_peak(each, target, self.peaks)
                for field in self.fields
            )
        ]


def changed_requests(stored: StoredPod) -> ChangedRequests | None:
    """None if podfit has changed none for good, or did so in spite of autoscalers on purpose."""
    record = stored.believed.record
    is_meant = any(DESPITE_AUTOSCALERS in memo for memo in record.memos.values())
    if not stored.applied or is_meant or stored.status.finished:
        return None
    pod = stored.unboosted
    fields = tuple(
        field
        for field in dict.fromkeys(each.field for each in stored.believed.standing)
        if field.side == "requests"
        and field.container
        and pod.by_name[field.container].role != "init"
        and pod.amount(field) != stored.written.amount(field)
    )
    return ChangedRequests(fields, known_peaks(pod, record)) if fields else None


def unheeded_autoscalers(stored: StoredPod, autoscalers: Iterable[Autoscaler]) -> list[Autoscaler]:
    """Those for which the pod was not sized, as when they were created or changed after it."""
    changed = changed_requests(stored)
    return changed.upset(autoscalers) if changed else []


def _noted(memo: Mapping[str, str], key: str) -> int:
    """Anyone who can edit a pod can write its record."""
    try:
        return max(parse_quantity(memo.get(key, "0")), 0)
    except ValueError:
        return 0
