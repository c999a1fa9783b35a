"""Putting one workload through the webhook's own engine."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from policies.core.apiserver.surroundings import Surroundings
from policies.core.apiserver.validation import refusals
from policies.core.engine.review import Engine, Outcome
from policies.core.guard.owners import autoscalers_of
from policies.core.model.parsing import read_pod
from policies.core.model.pod import Pod
from policies.core.model.resources import Field
from policies.core.record.annotation import RECORD_ANNOTATION, Change, Record
from policies.core.settings.registry import ENFORCE_PERCENT, MODE
from policies.core.settings.selection import PREFIX
from policies.core.stored.pod import believed_record
from webhook.preview.autoscalers import shifts
from webhook.preview.manifests.admission import as_sent
from webhook.preview.manifests.inputs import Inputs
from webhook.preview.manifests.templates import Template
from webhook.preview.sizes import differences, is_resized
from webhook.running.fitting import without_charge_of

_STALE_RECORD = (
    f"its template has the annotation {RECORD_ANNOTATION}, from which podfit restores earlier "
    "sizes in every new pod; remove it to keep the sizes that are written"
)


@dataclass(slots=True)
class Explanation:
    """What podfit would do to the pods of one workload."""

    workload: Template
    # As a new pod meets them, once the pod that it replaces has left the quotas.
    surroundings: Surroundings
    outcome: Outcome
    replicas: int
    # The pod as podfit receives it, and as it would be stored.
    before: Pod
    after: Pod
    # The changes between the two, and those that the pod already carried.
    record: Record
    earlier: Record
    warnings: list[str]

    @property
    def changed(self) -> bool:
        return is_resized(self.before, self.after)


def explain_workload(
    workload: Template,
    surroundings: Surroundings,
    inputs: Inputs,
    engine: Engine,
    *,
    settings_known: bool,
) -> Explanation:
    """Raises UnreadableError."""
    manifest = as_sent(workload, surroundings, inputs)
    before = read_pod(manifest)
    believed = believed_record(before)
    earlier = Record() if believed.audited else believed.record
    before = before.resized(_removed_defaults(workload, earlier))
    around = without_charge_of(before, surroundings) if workload.running else surroundings

    if earlier and not settings_known:
        # The default settings would undo the work of those that sized it.
        outcome = Outcome("enforce", before, before)
    else:
        outcome = engine.review(manifest, around)
    after = outcome.sized if outcome.mode == "enforce" else before

    autoscalers = autoscalers_of(before, surroundings)
    warnings = [
        *workload.warnings,
        *_remarks(outcome, before, earlier),
        *([_STALE_RECORD] if earlier.changes and workload.maker.kind != "Pod" else ()),
        *shifts(before, after, outcome.record, autoscalers),
        *(f"the API server would refuse this pod: {each.why}" for each in refusals(after, around)),
    ]
    if (replicas := workload.replicas) is None:
        on_nodes = inputs.count_nodes(before) if workload.maker.kind == "DaemonSet" else None
        at_least = max((each.min_replicas for each in autoscalers), default=1)
        replicas = at_least if on_nodes is None else on_nodes
    record = _record_between(before, after, outcome.record)
    unique = list(dict.fromkeys(warnings))
    return Explanation(workload, around, outcome, replicas, before, after, record, earlier, unique)


def _removed_defaults(workload: Template, earlier: Record) -> dict[Field, None]:
    """A LimitRange puts back a limit that podfit has removed, and podfit removes it again."""
    if not earlier:
        return {}
    written = read_pod(workload.template)
    return {
        change.field: None
        for change in earlier.changes
        if change.new is None
        and change.field.container in written.by_name
        and written.amount(change.field) is None
    }


def _remarks(outcome: Outcome, before: Pod, earlier: Record) -> Iterator[str]:
    yield from (problem.message for problem in outcome.problems)
    if RECORD_ANNOTATION in before.annotations and not earlier:
        yield f"the annotation {RECORD_ANNOTATION} is not one that podfit wrote, and is ignored"
    yield from outcome.notes
    if outcome.mode != "enforce" and not outcome.problems:
        if outcome.mode == "off" or PREFIX + MODE in before.annotations:
            yield "the pod is left as written, since its annotations exempt it"
        elif outcome.record:
            yield f"--set {ENFORCE_PERCENT}=100 shows the sizes that it would get"
    for key in outcome.unanswered:
        yield f"add {key.kind} {key.name} to the input; the sizes may depend on it"


def _record_between(before: Pod, after: Pod, record: Record) -> Record:
    """The engine's record starts from the pod with any earlier changes undone."""
    steps: dict[Field, list[Change]] = defaultdict(list)
    for change in record.changes:
        steps[change.field].append(change)
    changes = []
    for each, amount in differences(before, after).items():
        if steps[each]:
            changes += [steps[each][0]._replace(old=before.amount(each)), *steps[each][1:]]
        else:
            why = "these settings no longer ask for the earlier change"
            changes.append(Change(each, before.amount(each), amount, "undo", why))
    moved = before.priority.class_name != after.priority.class_name
    return Record(changes, record.priority_changes if moved else [], record.withheld)
