"""What a changed request does to an autoscaler that aims at a percentage of it."""

from collections.abc import Iterator, Sequence
from decimal import Decimal

from policies.core.model.autoscalers import Autoscaler, Target
from policies.core.model.pod import Pod
from policies.core.model.quantity import CPU, MIB, format_quantity
from policies.core.record.annotation import Record
from webhook.accounting.replicas import known_peaks, rests_at_peak


def shifts(
    before: Pod, after: Pod, record: Record, autoscalers: Sequence[Autoscaler]
) -> Iterator[str]:
    """A warning for each target that would want other replicas for `after`, with its record."""
    peaks = known_peaks(after, record)
    for autoscaler in autoscalers:
        for target in autoscaler.targets:
            old, new = _divisor(target, before), _divisor(target, after)
            if old != new and autoscaler.is_known and not rests_at_peak(autoscaler, target, peaks):
                whose = f" of {target.container}" if target.container else ""
                yield (
                    f"{autoscaler.kind} {autoscaler.name} aims at {target.percent}% of the "
                    f"{target.resource} request{whose}, {_effect(target, old, new)}"
                )


def _effect(target: Target, old: int, new: int) -> str:
    was, now = (format_quantity(amount, target.resource) for amount in (old, new))
    if not old:
        return f"which becomes {now}: it cannot scale on this today, and would start to"
    effect = "it could no longer scale on this"
    if new:
        effect = f"at the same load it would want {Decimal(old) / new:.3g} times the replicas"
    # A raised percentage would do the same, but would scale the workload down if podfit were off.
    unit = 1 if target.resource == CPU else MIB
    value = format_quantity(max(old * target.percent // 100 // unit, 1) * unit, target.resource)
    return (
        f"which goes from {was} to {now}: {effect}; an AverageValue target of {value} keeps "
        "today's replicas, with or without podfit"
    )


def _divisor(target: Target, pod: Pod) -> int:
    """What use is divided by. 0 if a container has no request, which stops the scaling."""
    if not target.container and pod.pod_level and target.resource in pod.pod_level.requests:
        return pod.pod_level.requests[target.resource]
    requests = [
        container.request(target.resource)
        for container in pod.containers
        if container.role != "init" and target.container in (None, container.name)
    ]
    return 0 if None in requests else sum(filter(None, requests))
