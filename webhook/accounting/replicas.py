"""Whether a HorizontalPodAutoscaler keeps its replicas with the requests that a pod has. Pure."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from policies.core.model.autoscalers import Autoscaler, Target
from policies.core.model.pod import Pod
from policies.core.model.quantity import CPU, MEMORY, parse_quantity
from policies.core.record.annotation import Record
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
    if not counted or not all(each.peak and each.request for each in counted):
        return False
    room = sum(each.request for each in counted) * autoscaler.min_replicas * target.percent
    return sum(each.peak for each in counted) * 100 <= room


def _noted(memo: Mapping[str, str], key: str) -> int:
    """Anyone who can edit a pod can write its record."""
    try:
        return max(parse_quantity(memo.get(key, "0")), 0)
    except ValueError:
        return 0
