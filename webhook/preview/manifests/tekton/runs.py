"""From a Task, TaskRun, Pipeline or PipelineRun to the TaskRuns that Tekton would start."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from policies.core.model.parsing import UnreadableError
from policies.core.model.pod import Json
from policies.core.model.workload import Workload
from policies.core.text import quoted
from webhook.preview.manifests.given import Given, MissingReferenceError
from webhook.preview.manifests.tekton.pod import pod_of
from webhook.preview.manifests.templates import GENERATED_SUFFIX, Template

# From an apiVersion, kind, name and namespace to the object. No namespace stands for the run's own.
# Raises MissingReferenceError.
Find = Callable[[str, str, str, str], Json]

_VERSION = "tekton.dev/v1"
# From v1beta1's name to v1's.
_RENAMED = {
    "stepOverrides": "stepSpecs",
    "sidecarOverrides": "sidecarSpecs",
    "taskPodTemplate": "podTemplate",
}


def templates_of(given: Given, find: Find) -> Iterator[Template | Exception]:
    """A task of a pipeline that cannot be sized is yielded as an error, and the rest go on."""
    if given.kind == "StepAction":
        return
    manifest, metadata = given.manifest, given.metadata
    spec = manifest.get("spec") or {}
    of_pipeline = given.kind.startswith("Pipeline")
    word = "pipeline" if of_pipeline else "task"
    run_name = given.name + ("" if metadata.get("name") else GENERATED_SUFFIX)
    if given.kind.endswith("Run"):
        run = {"metadata": metadata, "spec": spec}
        definition = _definition(spec, word, find, manifest.get("status") or {})
    else:
        run, definition, run_name = {"metadata": {}, "spec": {}}, manifest, f"{run_name}-run"
    defined_as = (definition.get("metadata") or {}).get("name") or run_name
    metadata = _merged(definition, run, _labelled({word: defined_as, f"{word}Run": run_name}))
    if of_pipeline:
        yield from _pipeline_tasks(given, definition, {**run, "metadata": metadata}, run_name, find)
    else:
        task_run = {"metadata": metadata | {"name": run_name}, "spec": _as_v1(run["spec"])}
        yield _template(given, given.name, task_run, definition, find)


def _pipeline_tasks(
    given: Given, pipeline: Json, run: Json, run_name: str, find: Find
) -> Iterator[Template | Exception]:
    spec = pipeline.get("spec") or {}
    tasks = [*(spec.get("tasks") or ()), *(spec.get("finally") or ())]
    if not tasks:
        raise UnreadableError("the pipeline has no tasks")
    for_all = (run["spec"].get("taskRunTemplate") or run["spec"]).get("podTemplate") or {}
    for_each = {
        each.get("pipelineTaskName"): each for each in run["spec"].get("taskRunSpecs") or ()
    }
    if unknown := for_each.keys() - {task.get("name") for task in tasks}:
        name = quoted(min(map(str, unknown)))
        raise UnreadableError(f"taskRunSpecs names the task {name}, which its pipeline lacks")
    for task in tasks:
        name = task.get("name") or ""
        try:
            definition = _definition(task, "task", find, {})
        except MissingReferenceError as error:
            yield MissingReferenceError(f"task {name}: {error}")
            continue
        own = _as_v1(for_each.get(name, {}))
        # The first leg of a matrix stands for all.
        leg = "-0" if _matrix_size(task) > 1 else ""
        labels = {"pipelineTask": name, "taskRun": f"{run_name}-{name}{leg}"}
        labels["task"] = (definition.get("metadata") or {}).get("name") or labels["taskRun"]
        task_run = {
            "metadata": _merged(definition, run, own, _labelled(labels))
            | {"name": labels["taskRun"]},
            "spec": own | {"podTemplate": for_all | (own.get("podTemplate") or {})},
        }
        try:
            found = _template(given, f"{given.name.rstrip('-')}/{name}", task_run, definition, find)
        except UnreadableError as error:
            yield UnreadableError(f"task {name}: {error}")
        else:
            yield replace(found, replicas=(found.replicas or 0) * _matrix_size(task))


def _definition(user: Json, word: str, find: Find, status: Json) -> Json:
    """The Task or Pipeline that a run, or a pipeline's task, holds or refers to."""
    reference = user.get(f"{word}Ref") or {}
    kind = reference.get("kind") or word.title()
    if written := user.get(f"{word}Spec"):
        if written.get("apiVersion"):
            raise MissingReferenceError("it is a custom task, whose pods podfit cannot know")
        return {"metadata": written.get("metadata") or {}, "spec": written}
    params = {each.get("name"): each.get("value") for each in reference.get("params") or ()}
    try:
        match reference.get("resolver"), params:
            case "cluster", {"name": str(name), "namespace": str(namespace)}:
                return find(_VERSION, word.title(), name, namespace)
        if resolver := reference.get("resolver") or (reference.get("bundle") and "bundles"):
            what = ", ".join(map(str, filter(None, (reference.get("name"), *params.values()))))
            cause = f"it gets its {kind} from the {resolver} resolver ({what})"
            raise MissingReferenceError(f"{cause}; explain that {kind}'s file instead")
        if not reference.get("name") or kind not in (word.title(), "ClusterTask"):
            raise MissingReferenceError(f"it neither holds a {word.title()} nor refers to one")
        return find(_VERSION, kind, reference["name"], "")
    except MissingReferenceError:
        # A run that has started keeps a copy of what it found.
        if copy := status.get(f"{word}Spec"):
            return {"metadata": {"name": reference.get("name")}, "spec": copy}
        raise


def _template(given: Given, name: str, task_run: Json, task: Json, find: Find) -> Template:
    spec, warnings, steps = task.get("spec") or {}, [], []
    for step in spec.get("steps") or ():
        try:
            steps.append(_with_step_action(step, find))
        except MissingReferenceError as error:
            steps.append(step)
            warnings.append(f"step {step.get('name')}: {error}; its size does not depend on that")
    if not steps:
        raise UnreadableError("it has no steps")
    whole = {**task_run, "spec": {**task_run["spec"], "taskSpec": spec | {"steps": steps}}}
    conditions = (given.manifest.get("status") or {}).get("conditions") or ()
    finished = any(each.get("status") in ("True", "False") for each in conditions)
    return Template(
        given,
        name,
        pod_of(whole),
        Workload("Pod", name),
        replicas=0 if finished else 1,
        task_run=whole,
        warnings=tuple(warnings),
    )


def _with_step_action(step: Json, find: Find) -> Json:
    """A StepAction gives a step its image and script. The resources stay the step's own."""
    if not (name := (step.get("ref") or {}).get("name")):
        return step
    return {**(find("tekton.dev/v1beta1", "StepAction", name, "").get("spec") or {}), **step}


def _matrix_size(task: Json) -> int:
    """A list that is known only at run time counts as one value."""
    matrix = task.get("matrix") or {}
    included = matrix.get("include") or ()
    if not matrix.get("params"):
        return len(included) or 1
    lists = {
        p.get("name"): p["value"] for p in matrix["params"] if isinstance(p.get("value"), list)
    }

    def is_new(param: Json) -> bool:
        return param.get("name") in lists and param.get("value") not in lists[param.get("name")]

    # An included row that fits none of the combinations runs on its own.
    added = sum(any(map(is_new, row.get("params") or ())) for row in included)
    return math.prod(map(len, lists.values())) + added


def _as_v1(spec: Json) -> dict[str, Any]:
    return {_RENAMED.get(key, key): value for key, value in spec.items()}


def _labelled(labels: Json) -> Json:
    return {"metadata": {"labels": {f"tekton.dev/{key}": value for key, value in labels.items()}}}


def _merged(*objects: Json) -> dict[str, Any]:
    """Tekton hands labels and annotations down to the pod. Those of later objects win."""
    found = [each.get("metadata") or {} for each in objects]
    return {
        part: {key: value for each in found for key, value in (each.get(part) or {}).items()}
        for part in ("labels", "annotations")
    }
