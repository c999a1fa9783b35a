"""Tekton Pipelines. A TaskRun is one pod, whose steps wait for each other."""

import re
from collections.abc import Mapping, Sequence
from fractions import Fraction

import orjson

from policies.core.apiserver.surroundings import Surroundings
from policies.core.model.lookups import Key, Lookups
from policies.core.model.pod import Container, Json, Pod
from policies.core.model.quantity import (
    COMPUTE_RESOURCES,
    QuantityError,
    parse_quantity,
    scale_down,
    smallest_step,
)
from policies.core.model.resources import SIDES
from policies.core.model.times import usable_time
from policies.core.model.workload import Workload
from policies.core.systems.system import (
    Division,
    StepReport,
    System,
    typed_suffix,
    without_run_suffix,
)

TASK_RUN = "TaskRun"
_REPOSITORY_LABEL = "pipelinesascode.tekton.dev/repository"
# A matrix names its TaskRuns RUN-TASK-0, RUN-TASK-1 and so on.
_LEG = re.compile(r"-[0-9]{1,4}$")


class Tekton(System):
    order = 10
    goes_by_owner_too = False

    def workload(self, pod: Pod) -> Workload | None:
        if not pod.labels.get("tekton.dev/taskRun"):
            return None
        name, is_of_run = _definition(pod)
        name = without_run_suffix(name) if is_of_run else name
        task = _label(pod, "pipelineTask")
        return Workload("Task", f"{name}.{task}" if task else name)

    def variant(self, pod: Pod) -> Sequence[str]:
        name, is_of_run = _definition(pod)
        task, run = _label(pod, "pipelineTask"), _label(pod, "taskRun")
        leg = _LEG.search(run) if task and not run.endswith(f"-{task}") else None
        return (
            typed_suffix(name) if is_of_run else "",
            pod.labels.get(_REPOSITORY_LABEL, ""),
            f"leg{leg[0]}" if leg else "",
        )

    def steps(self, pod: Pod) -> Sequence[Container]:
        return pod.tekton_steps

    def step_report(self, termination_message: str) -> StepReport:
        """What the entrypoint wrote, unless that is compressed."""
        try:
            said = {each["key"]: each["value"] for each in orjson.loads(termination_message)}
        except (orjson.JSONDecodeError, KeyError, TypeError):
            return StepReport()
        # With `onError: continue` the container exits with 0, and only this tells of a failure.
        failed = said.get("ExitCode", "0") != "0"
        return StepReport(usable_time(said, "StartedAt"), said.get("Reason") == "Skipped", failed)

    def divisions(self, pod: Pod, around: Surroundings, lookups: Lookups) -> dict[str, Division]:
        """Tekton leaves no mark on a pod, so requests are traced to their possible sources."""
        if len(steps := pod.tekton_steps) < 2:
            return {}
        found = {
            resource: _of_limit_range(steps, resource, around)
            or _of_task_run(pod, steps, resource, lookups)
            for resource in COMPUTE_RESOURCES
        }
        return {resource: division for resource, division in found.items() if division}

    def ends_by_deletion(self, pod: Pod) -> bool:
        return False


def task_run_key(pod: Pod) -> Key[Json] | None:
    """The key of the Tekton TaskRun that owns the pod, if one does."""
    if (owner := pod.owner(TASK_RUN)) is None:
        return None
    return Key(TASK_RUN, *(str(owner.get(field) or "") for field in ("name", "apiVersion", "uid")))


def _label(pod: Pod, name: str) -> str:
    return pod.labels.get(f"tekton.dev/{name}", "")


def _definition(pod: Pod) -> tuple[str, bool]:
    """The name of the pod's Pipeline or Task, and whether that is just the name of its run."""
    if _label(pod, "pipelineTask"):
        name, run = _label(pod, "pipeline"), _label(pod, "pipelineRun")
    else:
        name, run = _label(pod, "task") or _label(pod, "clusterTask"), _label(pod, "taskRun")
    # A Task or Pipeline that is written inside its run is labelled with the run's name.
    return name or run, name in ("", run)


def _of_limit_range(
    steps: Sequence[Container], resource: str, surroundings: Surroundings
) -> Division | None:
    """Tekton gives each step with no request of its own a share of the default."""
    if not (defaults := surroundings.defaults("requests", resource)):
        return None
    unit, least = smallest_step(resource), surroundings.least_request(resource)
    # In whole units, since Tekton's versions round a share of bytes differently.
    wholes = {
        max(scale_down(default, Fraction(1, len(steps)), resource), least) // unit: default
        for default in sorted(defaults)
    }
    undivided = {
        step.name: wholes.get(request // unit, request)
        for step in steps
        if (request := step.request(resource))
    }
    why = "Tekton has already divided the LimitRange's default request over the steps"
    return _division(steps, resource, undivided, why)


def _of_task_run(
    pod: Pod, steps: Sequence[Container], resource: str, lookups: Lookups
) -> Division | None:
    """Tekton gives every step the same share of a TaskRun's `computeResources`."""
    share, key = steps[0].request(resource), task_run_key(pod)
    if not share or key is None or any(step.request(resource) != share for step in steps):
        return None
    names = [step.name for step in steps]
    why = "its TaskRun cannot be read, to see if Tekton has already divided the request"
    assumed = _division(steps, resource, dict.fromkeys(names, share * len(steps)), why)
    if assumed is None or (task_run := lookups.get(key)) is None:
        return assumed and assumed._replace(is_certain=False)
    try:
        whole = _task_level_request(task_run, resource)
    except QuantityError:
        return assumed._replace(is_certain=False)
    why = "Tekton has already divided the TaskRun's computeResources over the steps"
    return _division(steps, resource, dict.fromkeys(names, whole), why)


def _task_level_request(task_run: Json, resource: str) -> int:
    task_level = (task_run.get("spec") or {}).get("computeResources") or {}
    request, limit = ((task_level.get(side) or {}).get(resource) for side in SIDES)
    return parse_quantity(request) or parse_quantity(limit)


def _division(
    steps: Sequence[Container], resource: str, undivided: Mapping[str, int], why: str
) -> Division | None:
    """None if no step holds less than it needs. A step cannot need more than its limit."""
    needs, holds_a_share = {}, False
    for step in steps:
        if request := step.request(resource):
            whole = undivided[step.name]
            needs[step.name] = max(request, min(whole, step.limit(resource) or whole))
            holds_a_share |= needs[step.name] > request
    return Division(needs, why) if holds_a_share else None
