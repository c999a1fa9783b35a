"""One pass of the selected policies over a pod as it was written."""

from typing import NamedTuple

from policies.core.defaulting import pod_level_defaults
from policies.core.pod import Pod
from policies.core.policy import Context
from policies.core.quantity import format_quantity
from policies.core.record import (
    AUDIT_ANNOTATION,
    RECORD_ANNOTATION,
    Change,
    QuotaCost,
    Record,
    Withheld,
)
from policies.core.resources import is_resizable
from policies.core.settings import Mode, Selection
from policies.core.stage import Stage, run_stage
from policies.core.surroundings import Surroundings

# The API server's limit on the keys and values of one object's annotations together.
_ANNOTATION_BYTES = 256 * 1024
# LimitRanger rewrites an annotation of its own when it runs again, with a clause per container.
_LIMIT_RANGER_BYTES_PER_CONTAINER = 256


class Sizing(NamedTuple):
    pod: Pod
    record: Record
    # The annotation's value, or None if there is nothing to say or no room to say it.
    record_text: str | None
    stages: list[Stage]
    asked_for_task_run: bool


def size(written: Pod, selection: Selection, surroundings: Surroundings) -> Sizing:
    context = Context(written, surroundings, selection.skipped)
    stages = _run_policies(selection, context)
    if stages and context.misjudged_nodes(stages[-1].pod):
        context = Context(written, surroundings, selection.skipped, as_scheduled=stages[-1].pod)
        stages = _run_policies(selection, context)

    room = _annotation_room(written, selection.mode, surroundings)
    while True:
        pod, record = _summary(written, stages, surroundings)
        text = record.dumps() if record else None
        fits = text is None or len(text.encode()) <= room
        if fits or not _give_up_last_change(written, stages):
            return Sizing(pod, record, text if fits else None, stages, context.asked_for_task_run)


def _run_policies(selection: Selection, context: Context) -> list[Stage]:
    pod, guaranteed = context.written, selection.keep_guaranteed
    stages: list[Stage] = []
    for policy in selection.policies:
        # The rule lapses once a policy has demoted the pod on purpose.
        if guaranteed and (not stages or stages[-1].changed):
            guaranteed = context.surroundings.qos_class(pod) == "Guaranteed"
        context.stays_guaranteed = guaranteed
        stages.append(run_stage(policy, pod, context))
        pod = stages[-1].pod
    return stages


def _annotation_room(pod: Pod, mode: Mode, surroundings: Surroundings) -> int:
    replaced = (AUDIT_ANNOTATION,) if mode == "audit" else (AUDIT_ANNOTATION, RECORD_ANNOTATION)
    others = sum(
        len(f"{key}{value}".encode())
        for key, value in pod.annotations.items()
        if key not in replaced
    )
    if surroundings.limit_ranges:
        others += _LIMIT_RANGER_BYTES_PER_CONTAINER * len(pod.containers)
    return _ANNOTATION_BYTES - others - len(AUDIT_ANNOTATION)


def _give_up_last_change(written: Pod, stages: list[Stage]) -> bool:
    """A change that cannot be recorded cannot be explained or undone, so it is not made."""
    for index, stage in reversed(list(enumerate(stages))):
        if stage.changed:
            before = stages[index - 1].pod if index else written
            withheld = Withheld(stage.policy.name, "its record does not fit in the annotations")
            stages[index] = Stage(stage.policy, before, withheld=[withheld])
            for later in stages[index:]:
                later.pod = before
            return True
    return False


def _summary(written: Pod, stages: list[Stage], surroundings: Surroundings) -> tuple[Pod, Record]:
    record = Record()
    for stage in stages:
        record.changes += stage.changes
        record.withheld += stage.withheld
        if stage.priority_change:
            record.priority_changes.append(stage.priority_change)
        if stage.memo:
            record.memos[stage.policy.name] = stage.memo
    pod = stages[-1].pod if stages else written
    if (
        record
        or RECORD_ANNOTATION in written.annotations
        or AUDIT_ANNOTATION in written.annotations
    ):
        pod = _with_pod_level_spelt_out(pod, record)
    if pod is not written:
        record.quota_costs = _quota_costs(written, pod, surroundings)
    return pod, record


def _with_pod_level_spelt_out(pod: Pod, record: Record) -> Pod:
    """After any patch the API server fills these in. Recorded, they can be undone."""
    defaults = {
        f: amount for f, amount in pod_level_defaults(pod).items() if is_resizable(f.resource)
    }
    for field, amount in defaults.items():
        causes = (c.policy for c in record.changes if c.field.resource == field.resource)
        why = "once the pod is patched, spec.resources requests what the containers do"
        record.changes.append(Change(field, None, amount, next(causes, "podfit"), why))
    return pod.resized(defaults)


def _quota_costs(written: Pod, sized: Pod, surroundings: Surroundings) -> list[QuotaCost]:
    costs = []
    for quota in surroundings.quotas:
        before = quota.charges(written)
        for allowance, charge in quota.charges(sized).items():
            if (extra := charge - before.get(allowance, 0)) > 0:
                spelt = format_quantity(extra, allowance.resource or "pods")
                costs.append(QuotaCost(quota.name, allowance.key, spelt))
    return sorted(costs)
