"""The requests to write into one template. They must hold with no podfit behind them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from policies.core.engine.review import Outcome
from policies.core.model.pod import Pod
from policies.core.model.quantity import CPU, MEMORY, format_quantity, scale_up
from policies.core.model.resources import SIDES, Field
from policies.core.record.annotation import RECORD_ANNOTATION
from policies.core.settings.pod_settings import PodSettings
from policies.right_size import RightSize
from webhook.preview.surveyed import reason_for

# Each round takes a tenth off some request, and one or two rounds are the rule.
_MOST_ROUNDS = 8


class Size(NamedTuple):
    amount: int | None
    why: str


def as_templated(pod: Pod, template: Pod) -> Pod:
    """The pod that the template makes now. A running one may be older, or have been resized."""
    amounts: dict[Field, int | None] = {
        Field(each.name, side, resource): amount
        for each in template.containers
        for side in SIDES
        for resource, amount in each.side(side).items()
        if each.name in pod.by_name and resource in (CPU, MEMORY)
    }
    annotations = {key: text for key, text in pod.annotations.items() if key != RECORD_ANNOTATION}
    return replace(pod.resized(amounts), annotations=annotations)


def request_fields(pod: Pod) -> Iterator[Field]:
    return (Field(c.name, "requests", each) for c in pod.containers for each in (CPU, MEMORY))


def proposed(written: Pod, outcome: Outcome, field: Field) -> Size:
    """What right-size gives one request, within the written limit, since no limit is exported."""
    record, old = outcome.record, written.amount(field)
    why = reason_for(record, field, RightSize.name)
    if not any(each.field == field and each.policy == RightSize.name for each in record.changes):
        return Size(old, why)
    # A later policy, such as a fold, may have made the request a share that needs podfit.
    new = next(c.new for c in record.changes if c.field == field and c.policy == RightSize.name)
    limit = written.by_name[field.container].limit(field.resource)
    if new and limit and new > limit:
        new, why = limit, f"{why}; the limit allows no more"
    return Size(new, why)


def settled(
    written: Pod,
    fields: list[Field],
    review: Callable[[Pod], Outcome],
    floors: Mapping[Field, Size],
) -> dict[Field, Size]:
    """Sizes the result again until it stays, so that an export after the merge finds nothing."""
    sizes: dict[Field, Size] = {}
    pod = written
    for _ in range(_MOST_ROUNDS):
        outcome, changes = review(pod), {}
        for field in fields:
            old, size = pod.amount(field), proposed(pod, outcome, field)
            if (floor := floors.get(field)) and (size.amount or 0) < (floor.amount or 0):
                size = floor
            if _differs(old, size.amount):
                sizes[field], changes[field] = size, size.amount
            else:
                why = size.why if size.amount == old else "the change would be under a tenth"
                sizes.setdefault(field, Size(old, why))
        if not changes:
            break
        pod = pod.resized(changes)
    return sizes


def max_cut_floors(
    written: Pod, settings: PodSettings, highest: Callable[[], Mapping[Field, int]]
) -> dict[Field, Size]:
    """`max-cut` counts from before any earlier export, or each one would cut as much again."""
    floors = {}
    for policy, _, containers in (each for variants in settings.policies for each in variants):
        if not isinstance(policy, RightSize) or (percent := policy.settings.max_cut) == 100:
            continue
        for field in request_fields(written):
            if (containers is None or field.container in containers) and (
                old := written.amount(field)
            ):
                start = max(highest().get(field, 0), old)
                floor = min(scale_up(start, 1 - percent / 100, field.resource), old)
                spelt = format_quantity(start, field.resource)
                floors[field] = Size(floor, f"right-size.max-cut takes no more off {spelt}")
    return floors


def _differs(old: int | None, new: int | None) -> bool:
    return new is not None and new != old and abs(new - (old or 0)) * 10 >= (old or 0)
