"""Writing the explained sizes into the manifests, so that applying them gives those sizes."""

from collections.abc import Iterator, Mapping
from typing import Any

from policies.core.model.parsing import read_pod
from policies.core.model.pod import Json, Pod
from policies.core.model.resources import Field
from policies.core.settings.selection import PREFIX
from webhook.cli.explain.admission import as_sent, write_amounts
from webhook.cli.explain.explanation import Explanation
from webhook.preview.sizes import differences


def rewrite(explanation: Explanation, runtime_classes: Mapping[str, Json]) -> list[str]:
    """Edit the workload's document in place. Returns what the result still needs podfit for."""
    workload, after, edit = explanation.workload, explanation.after, explanation.outcome.edit
    if not explanation.changed or edit is None:
        return []
    if workload.document is None:
        return ["it is printed as written, since the manifest has no pod template to edit"]
    spec = workload.template["spec"]

    def still_different() -> dict[Field, int | None]:
        return differences(
            read_pod(as_sent(workload, explanation.surroundings, runtime_classes)), after
        )

    write_amounts(spec, differences(explanation.before, after))
    # A missing request defaults to its limit, which may just have changed. Pod-level requests
    # default to the containers' total in turn, so pinning them all takes two rounds.
    for _ in range(2):
        write_amounts(spec, still_different())
    if after.priority != explanation.before.priority:
        _write_priority(spec, after)
    # With the record, podfit starts from the original values, and does not fold them twice.
    _write_metadata(workload.template, "annotations", edit.annotations)
    _write_metadata(workload.template, "labels", edit.labels)
    return list(_caveats(explanation, still_different(), edit.labels))


def _write_priority(spec: dict[str, Any], after: Pod) -> None:
    # The API server fills these in from the class, and refuses values that disagree with it.
    for key in ("priorityClassName", "priority", "preemptionPolicy"):
        spec.pop(key, None)
    if after.priority.class_name:
        spec["priorityClassName"] = after.priority.class_name


def _write_metadata(template: dict[str, Any], name: str, edits: Mapping[str, str | None]) -> None:
    metadata = template.get("metadata") or {}
    current = metadata.get(name) or {}
    edited = {k: v for k, v in {**current, **edits}.items() if v is not None or k not in edits}
    if edited != current:
        template["metadata"] = metadata | {name: edited}


def _caveats(
    explanation: Explanation, refilled: Mapping[Field, int | None], labels: Mapping[str, str | None]
) -> Iterator[str]:
    for path in dict.fromkeys(each.path for each in refilled):
        yield f"without podfit, a LimitRange puts its default back in {path}"
    spare = any(name.startswith(PREFIX) for name in explanation.after.total("requests"))
    if spare or any(labels.values()):
        yield "these sizes rely on podfit's controller, so apply them only where it runs"
