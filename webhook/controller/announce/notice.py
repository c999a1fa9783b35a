"""What a pod's record amounts to, in words for the team that owns it. Pure."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeVar

from policies.core.model.quantity import CPU, MEMORY, format_quantity
from policies.core.model.workload import Workload
from policies.core.record.annotation import Change, PriorityChange, Record, Withheld
from policies.core.stored.owner import Owner, event_target
from policies.core.stored.pod import StoredPod
from policies.core.systems import workload_of
from webhook.accounting.footprint import Footprint, footprint_of

Entry = TypeVar("Entry", Change, Withheld)


class Notice(NamedTuple):
    namespace: str
    workload: Workload
    # The pod's controller, or else the pod itself.
    owner: Owner
    # The same for pods that were sized alike, even if the evidence in their reasons differs.
    outcome: str
    reason: str
    message: str


def read_notice(stored: StoredPod) -> Notice | None:
    """None for a pod that podfit has nothing to say about, or whose record does not fit it."""
    pod, (record, audited, taken_over, _) = stored.pod, stored.believed
    if not record or taken_over:
        return None
    changed = record.changes or record.priority_changes
    return Notice(
        namespace=pod.metadata["namespace"],
        workload=workload_of(pod),
        owner=event_target(pod),
        outcome=_outcome(record, audited),
        reason=("WouldResize" if audited else "Resized") if changed else "ResizeWithheld",
        message=" ".join(_sentences(record, footprint_of(stored), audited)),
    )


def _outcome(record: Record, audited: bool) -> str:
    facts = (
        audited,
        [each._replace(why="") for each in record.changes],
        [each._replace(why="") for each in record.priority_changes],
        [each._replace(why="") for each in record.withheld],
    )
    return hashlib.sha256(repr(facts).encode()).hexdigest()


def _sentences(record: Record, footprint: Footprint, audited: bool) -> Iterator[str]:
    totals = [
        f"{format_quantity(new, resource)} {noun} instead of {format_quantity(old, resource)}"
        for resource, noun, old, new in zip(
            (CPU, MEMORY), ("CPU", "of memory"), footprint.written, footprint.sized, strict=True
        )
        if old != new
    ]
    if totals:
        yield f"Each pod {'would request' if audited else 'requests'} {', and '.join(totals)}."
    changed, left = ("would change", "would leave") if audited else ("changed", "left")
    for changes in _by_policy(record.changes):
        yield _change_sentence(changes, changed)
    for priority in record.priority_changes:
        yield _priority_sentence(priority, changed)
    for withheld in _by_policy(record.withheld):
        policy, why, path, container, _ = withheld[0]
        what = " of ".join(filter(None, (path, container))) or "the pod"
        yield f"{policy} {left} {what}{_others(withheld)} as written: {why}."


def _by_policy(entries: Sequence[Entry]) -> list[list[Entry]]:
    grouped: dict[str, list[Entry]] = {}
    for entry in entries:
        grouped.setdefault(entry.policy, []).append(entry)
    return list(grouped.values())


def _change_sentence(changes: Sequence[Change], verb: str) -> str:
    field, old, new, policy, why = changes[0]
    was, becomes = ("none" if n is None else format_quantity(n, field.resource) for n in (old, new))
    what = f"{field.path} of {field.container or 'the pod'}"
    return f"{policy} {verb} {what} from {was} to {becomes}{_others(changes)}: {why}."


def _priority_sentence(change: PriorityChange, verb: str) -> str:
    return f"{change.policy} {verb} the priority class to {change.new}: {change.why}."


def _others(entries: Sequence[object]) -> str:
    more = len(entries) - 1
    return f" (and {more} more value{'s' if more > 1 else ''})" if more else ""
