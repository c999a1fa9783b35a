"""Writing the explained sizes into the manifests, as if their author had chosen them."""

from collections.abc import Iterator
from typing import Any

from policies.core.engine.review import Engine
from policies.core.model.parsing import read_pod
from policies.core.model.pod import Pod
from policies.core.model.quantity import format_quantity
from policies.core.model.spare import is_opportunistic
from policies.core.record.annotation import AUDIT_ANNOTATION, RECORD_ANNOTATION, Record
from policies.core.settings.selection import PREFIX
from policies.core.stored.trust import BOOST
from policies.core.systems import steps_of
from policies.step_fold import StepFold
from policies.step_fold.budget import BUDGET_ANNOTATION, read_budget
from webhook.preview.manifests.admission import as_sent, write_amounts
from webhook.preview.manifests.explanation import Explanation
from webhook.preview.manifests.inputs import Inputs
from webhook.preview.sizes import differences, is_resized


def rewrite(found: Explanation, inputs: Inputs, engine: Engine) -> Iterator[str]:
    """Edit the workload's document in place, and yield what its user needs to know of that."""
    # From a record in a template, the webhook would restore the old sizes in every pod.
    marks = {RECORD_ANNOTATION, AUDIT_ANNOTATION, *(PREFIX + m for m in engine.registry.markers)}
    if not found.changed and marks.isdisjoint({*found.before.annotations, *found.before.labels}):
        return
    workload, around = found.workload, found.surroundings
    if workload.document is None:
        yield "it is printed as written, since the manifest has no pod template to edit"
        return
    spec, metadata = workload.template["spec"], workload.template.get("metadata") or {}
    for part in ("annotations", "labels"):
        for mark in marks.intersection(metadata.get(part) or ()):
            del metadata[part][mark]

    record = found.outcome.record if found.outcome.edit else found.earlier
    if is_resized(sized := _unboosted(found.after, record), found.after):
        yield "its startup boost is left out, since one that is written down would never end"
    if budget := _budget(sized, record):
        annotations = (metadata.get("annotations") or {}) | {BUDGET_ANNOTATION: budget}
        workload.template["metadata"] = metadata | {"annotations": annotations}
        yield (
            f"the annotation {BUDGET_ANNOTATION}: {budget} keeps podfit from folding its steps "
            "twice; change it whenever you change their requests"
        )
    if sized.priority != found.before.priority:
        _write_priority(spec, sized)
    # A missing request defaults to its limit, which may just have changed. Pod-level requests
    # default to the containers' total in turn, so pinning them all takes two more rounds.
    received = found.before
    for _ in range(3):
        write_amounts(spec, differences(received, sized))
        received = read_pod(as_sent(workload, around, inputs))

    for path in dict.fromkeys(each.path for each in differences(received, sized)):
        yield f"without podfit, a LimitRange puts its default back in {path}"
    if is_opportunistic(sized):
        yield "these sizes rely on podfit's controller, so apply them only where it runs"
    again = engine.review_pod(received, around, at_most_bytes=0)
    moved = differences(sized, _unboosted(again.sized, again.record))
    if moved and again.mode == "enforce":
        values = ", ".join(f"{each.path} of {each.container or 'the pod'}" for each in moved)
        yield (
            f"with the same settings podfit would change the printed {values} a second time, "
            "so either apply this output or enforce those settings, but not both"
        )


def _budget(sized: Pod, record: Record) -> str:
    """Where steps share a request, a second fold would keep only the largest share of it."""
    folded = (c.field.resource for c in record.changes if c.policy == StepFold.name)
    try:
        steps, own = steps_of(sized), read_budget(sized.annotations.get(BUDGET_ANNOTATION, ""))
    except ValueError:
        return ""
    shares = {r: [each.request(r) or 0 for each in steps.containers] for r in folded}
    totals = {r: sum(each) for r, each in shares.items() if sum(each) > max(each, default=0)}
    spelt = (f"{r}={format_quantity(total, r)}" for r, total in (totals | own).items())
    return ",".join(spelt) if totals.keys() - own.keys() else ""


def _unboosted(pod: Pod, record: Record) -> Pod:
    boosts = (each for each in record.changes if each.policy == BOOST)
    return pod.resized({c.field: c.old for c in boosts if pod.amount(c.field) == c.new})


def _write_priority(spec: dict[str, Any], sized: Pod) -> None:
    # The API server fills these in from the class, and refuses values that disagree with it.
    for key in ("priorityClassName", "priority", "preemptionPolicy"):
        spec.pop(key, None)
    if sized.priority.class_name:
        spec["priorityClassName"] = sized.priority.class_name
