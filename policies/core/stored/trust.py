"""How far a pod's record is believed. Anyone who can edit a pod can write one."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

from policies.core.model.pod import Pod
from policies.core.model.quantity import CPU, GIB, MEMORY, ONE, format_quantity
from policies.core.model.resources import POD_LEVEL, Field
from policies.core.record.annotation import BrokenRecordError, Change, Record
from policies.core.record.resizes import BOOST as BOOST
from policies.core.text import quoted

# Next to no node is larger, so a container that is said to have asked for more is not believed.
_MOST_BELIEVED = {CPU: 512 * ONE, MEMORY: 8192 * GIB}


def taken_over(pod: Pod, record: Record, *, audited: bool) -> frozenset[Field]:
    """The recorded values that someone else has changed since, and that are theirs now.

    Raises BrokenRecordError for a record that podfit cannot have written about this pod.
    """
    by_field: dict[Field, list[Change]] = {}
    for change in record.changes:
        if change.field.container not in pod.by_name:
            raise BrokenRecordError(f"the pod has no container {quoted(change.field.container)}")
        by_field.setdefault(change.field, []).append(change)
    theirs = {f for f, changes in by_field.items() if not _explain(changes, pod.amount(f), audited)}
    for field in by_field:
        if fault := _fault(field, by_field, pod, is_theirs=field in theirs):
            whose = quoted(field.container) if field.container else "the pod"
            raise BrokenRecordError(f"{field.path} of {whose} {fault}")
    return frozenset(theirs)


def _explain(changes: Sequence[Change], actual: int | None, audited: bool) -> bool:
    first, last = changes[0], changes[-1]
    if audited:
        return actual == first.old
    return actual == last.new or (last.policy == BOOST and actual == last.old)


def _fault(
    field: Field, by_field: Mapping[Field, Sequence[Change]], pod: Pod, *, is_theirs: bool
) -> str | None:
    changes, written = by_field[field], by_field[field][0].old
    if any(one.new != following.old for one, following in pairwise(changes)):
        return "has changes that do not follow from each other"
    if any(each.policy == BOOST and (each.new or 0) <= (each.old or 0) for each in changes):
        return "has a boost that does not raise it"
    if field.side == "limits" or not (most := _MOST_BELIEVED.get(field.resource)):
        return None
    if any(max(each.old or 0, each.new or 0) > most for each in changes):
        return f"is recorded as more than {format_quantity(most, field.resource)}"
    if field.container == POD_LEVEL and written is not None:
        return "is recorded as changed, which podfit never does"
    limit = pod.by_name[field.container].limit(field.resource)
    as_written = not is_theirs and field._replace(side="limits") not in by_field
    if limit and as_written and (written or 0) > limit:
        return "is recorded as having been above its limit"
    return None
