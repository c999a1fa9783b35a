"""Writing the explained sizes into the manifests, as if their author had chosen them."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from typing import Any

from policies.core.engine.review import Engine
from policies.core.model.parsing import read_pod
from policies.core.model.pod import Pod
from policies.core.model.quantity import format_quantity
from policies.core.model.spare import SPARE, is_opportunistic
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
    if found.workload.document is None:
        yield "it is printed as written, since the manifest has no pod template to edit"
        return
    sized_now = found.outcome.edit and found.outcome.mode == "enforce"
    record = found.outcome.record if sized_now else found.earlier
    sized = printed = _unboosted(found.after, record)
    while True:
        budget = _budget(printed, record)
        template, received = _written(found, printed, inputs, marks, budget)
        again = engine.review_pod(received, found.surroundings, at_most_bytes=0)
        moved = differences(sized, _unboosted(again.sized, again.record))
        # A ratio can compound, and a guessed memory request would pass for the author's own.
        unstable = {name for f in moved for name in (f.resource, SPARE.get(f.resource))}
        original = differences(printed, found.outcome.written) if sized_now else {}
        if not (kept := {f: amount for f, amount in original.items() if f.resource in unstable}):
            break
        printed = printed.resized(kept)
    found.workload.template.update(template)

    for resource in dict.fromkeys(each.resource for each in differences(printed, sized)):
        yield (
            f"its {resource} sizes are printed as written, since podfit would change the new "
            "ones a second time; pods get them wherever these settings are enforced"
        )
    if is_resized(sized, found.after):
        yield "its startup boost is left out, since one that is written down would never end"
    if budget:
        yield (
            f"the annotation {BUDGET_ANNOTATION}: {budget} keeps podfit from folding its steps "
            "twice; change it whenever you change their requests"
        )
    for path in dict.fromkeys(each.path for each in differences(received, printed)):
        yield f"without podfit, a LimitRange puts its default back in {path}"
    if is_opportunistic(printed):
        yield "these sizes rely on podfit's controller, so apply them only where it runs"


def _written(
    found: Explanation, sized: Pod, inputs: Inputs, marks: set[str], budget: str
) -> tuple[dict[str, Any], Pod]:
    """A copy of the template with these sizes, and the pod that podfit would receive from it."""
    draft = replace(found.workload, template=deepcopy(found.workload.template))
    spec, metadata = draft.template["spec"], draft.template.get("metadata") or {}
    for part in ("annotations", "labels"):
        for mark in marks.intersection(metadata.get(part) or ()):
            del metadata[part][mark]
    if budget:
        annotations = (metadata.get("annotations") or {}) | {BUDGET_ANNOTATION: budget}
        draft.template["metadata"] = metadata | {"annotations": annotations}
    if sized.priority != found.before.priority:
        # The API server fills these in from the class, and refuses values that disagree with it.
        for key in ("priorityClassName", "priority", "preemptionPolicy"):
            spec.pop(key, None)
        if sized.priority.class_name:
            spec["priorityClassName"] = sized.priority.class_name
    # A missing request defaults to its limit, which may just have changed. Pod-level requests
    # default to the containers' total in turn, so pinning them all takes two more rounds.
    received = found.before
    for _ in range(3):
        write_amounts(spec, differences(received, sized))
        received = read_pod(as_sent(draft, found.surroundings, inputs))
    return draft.template, received


def _budget(sized: Pod, record: Record) -> str:
    """Where steps share a request, a second fold would keep only the largest share of it."""
    folds = (c for c in record.changes if c.policy == StepFold.name)
    folded = (c.field.resource for c in folds if sized.amount(c.field) == c.new)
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
