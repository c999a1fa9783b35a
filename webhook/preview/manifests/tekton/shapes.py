"""The fields of Tekton's objects. One that Tekton refuses would give a pod of the wrong size."""

from functools import cache
from typing import Any

from pydantic import TypeAdapter

from policies.core.model.resources import SIDES
from webhook.preview.manifests.shapes import ENV, METADATA, POD, RESOURCES, Shape, refused, shaped

KINDS = ("Task", "ClusterTask", "TaskRun", "Pipeline", "PipelineRun", "StepAction")
_PARAMS = [{"name": str}]
_REFERENCE = {**dict.fromkeys(("name", "kind", "resolver"), str), "params": _PARAMS}


def _misplaced(advice: str, keys: tuple[str, ...] = ("computeResources", "resources")) -> Shape:
    """In v1beta1, `resources` may also list a task's inputs and outputs."""
    why = f"is not for requests and limits; {advice}"
    return dict.fromkeys(keys, refused(why, lambda v: type(v) is dict and any(map(v.get, SIDES))))


def _specs(version: str) -> dict[str, Shape]:
    """By kind, the shape of `spec`."""

    def renamed(old: str, new: str, shape: Shape) -> Shape:
        wrong, right = (new, old) if version == "v1beta1" else (old, new)
        if version not in ("v1", "v1beta1"):
            return {old: shape, new: shape}
        return {right: shape, wrong: refused(f"is called {right} in tekton.dev/{version}", bool)}

    on_steps = _misplaced("they go on a step or the stepTemplate, or in a run as computeResources")
    step = {
        **dict.fromkeys(("name", "image", "script", "workingDir"), str),
        **renamed("resources", "computeResources", RESOURCES),
        "env": ENV,
        "ref": {"name": str},
    }
    task = {"metadata": METADATA, "steps": [step], "sidecars": [step], "stepTemplate": step}
    of_task = {"taskRef": _REFERENCE, "taskSpec": task | on_steps}
    matrix = {"params": _PARAMS, "include": [{"params": _PARAMS}]}
    tasks = [{"name": str, "matrix": matrix, **of_task, **on_steps}]
    pipeline = {"metadata": METADATA, "tasks": tasks, "finally": tasks}
    run = {
        "metadata": METADATA,
        "computeResources": RESOURCES,
        **dict.fromkeys(("podTemplate", "taskPodTemplate"), POD["spec"]),
        **_misplaced("did you mean computeResources?", ("resources",)),
        **renamed("stepOverrides", "stepSpecs", [step]),
        **renamed("sidecarOverrides", "sidecarSpecs", [step]),
    }
    per_task = {"pipelineTaskName": str, **renamed("taskPodTemplate", "podTemplate", POD["spec"])}
    return {
        "StepAction": step,
        **dict.fromkeys(("Task", "ClusterTask"), task | on_steps),
        "Pipeline": pipeline,
        "TaskRun": run | of_task,
        "PipelineRun": {
            "pipelineRef": _REFERENCE,
            "pipelineSpec": pipeline,
            "taskRunTemplate": run,
            "taskRunSpecs": [run | per_task],
            **renamed("podTemplate", "taskRunTemplate.podTemplate", POD["spec"]),
            **_misplaced("they go in taskRunSpecs, as computeResources"),
        },
    }


@cache
def shape_of(kind: str, api_version: str) -> TypeAdapter[Any]:
    copies = _specs("")
    status = {"conditions": [dict], "taskSpec": copies["Task"], "pipelineSpec": copies["Pipeline"]}
    specs = copies if kind == "StepAction" else _specs(api_version.rpartition("/")[2])
    return shaped({"spec": specs[kind], "status": status})
