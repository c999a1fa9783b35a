"""How the resizes of a running pod enter its record, which stays bounded however many there are."""

from collections.abc import Iterable
from dataclasses import replace

from policies.core.model.capacity import Capacity
from policies.core.model.pod import Pod
from policies.core.record.annotation import (
    MOST_EARLIER_SIZES,
    BrokenRecordError,
    Change,
    EarlierSize,
    Record,
    Resize,
    Span,
)

# The one policy whose changes are meant to end. Its name is part of the record's format.
BOOST = "startup-boost"


def as_of(record: Record, pod: Pod) -> Record:
    """With the changes of an open resize that the pod's spec shows. Raises BrokenRecordError."""
    if (resize := record.resizes.open) is None:
        return record
    if any(each.field.container not in pod.by_name for each in resize.changes):
        raise BrokenRecordError("it records a resize of a container that the pod does not have")
    after = _extended(record, (c for c in resize.changes if pod.amount(c.field) == c.new))
    was, now = (_lowered_by(resize.changes[0].policy, each) for each in (record, after))
    spans = dict(record.resizes.lowered)
    spans |= {name: Span(since=resize.at) for name in sorted(now - was)}
    spans |= {name: spans.get(name, Span())._replace(until=resize.at) for name in sorted(was - now)}
    return replace(after, resizes=record.resizes._replace(lowered=spans))


def opened(record: Record, resize: Resize) -> Record:
    return replace(record, resizes=record.resizes._replace(open=resize))


def closed(record: Record, *, failed_at: float | None = None) -> Record:
    """Without its open resize, which the pod's spec does not show."""
    resize, failed = record.resizes.open, record.resizes.failed
    if resize and failed_at is not None:
        failed = {**failed, resize.direction: int(failed_at)}
    return replace(record, resizes=record.resizes._replace(open=None, failed=failed))


def completed(record: Record, resize: Resize, before: Capacity, bound_at: float) -> Record:
    """Once the kubelet has carried it out. `before` is what the pod requested until then."""
    earlier = (*record.resizes.earlier, EarlierSize(resize.at, *before))
    if len(earlier) > MOST_EARLIER_SIZES:
        earlier = (_mean(earlier[0], earlier[1], int(bound_at)), *earlier[2:])
    made = {**record.resizes.made, resize.direction: resize.at}
    return replace(record, resizes=record.resizes._replace(open=None, made=made, earlier=earlier))


def _lowered_by(policy: str, record: Record) -> set[str]:
    """The containers with a request that the policy has set, and that is below the written one."""
    changes = [c for c in record.changes if c.field.side == "requests" and c.policy != BOOST]
    written = {each.field: each.old or 0 for each in reversed(changes)}
    held = {each.field: each.new or 0 for each in changes}
    return {
        c.field.container
        for c in changes
        if c.policy == policy and held[c.field] < written[c.field]
    }


def _mean(first: EarlierSize, second: EarlierSize, since: int) -> EarlierSize:
    """One size for both stretches of time, which comes to the same total."""
    one, other = max(first.until - since, 0), max(second.until - first.until, 1)
    cpu = (first.cpu * one + second.cpu * other) // (one + other)
    memory = (first.memory * one + second.memory * other) // (one + other)
    return EarlierSize(second.until, cpu, memory)


def _extended(record: Record, later: Iterable[Change]) -> Record:
    """A resize takes the place of a boost that has ended, and of its own policy's last change."""
    changes, withheld = record.changes, record.withheld
    for change in later:
        field = change.field
        chain = [each for each in changes if each.field == field and each.policy != BOOST]
        if chain and chain[0].old == change.new:
            chain = []
        elif chain and chain[-1].policy == change.policy:
            chain[-1] = change._replace(old=chain[-1].old)
        else:
            chain.append(change)
        changes = [each for each in changes if each.field != field]
        changes += (each for each in chain if each.old != each.new)
        withheld = [
            each
            for each in withheld
            if each.policy != change.policy
            or each.container not in (None, field.container)
            or each.field not in (None, field.path)
        ]
    return replace(record, changes=changes, withheld=withheld)
