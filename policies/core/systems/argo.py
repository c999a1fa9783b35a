"""Argo Workflows. Each node of a workflow is a pod, and a containerSet has steps within one."""

import re
from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

import orjson

from policies.core.model.pod import Container, Pod
from policies.core.model.workload import Workload
from policies.core.systems.system import Steps, StepsError, System, typed_suffix, without_run_suffix

_NODE_HASH = re.compile(r"-[0-9]+$")
# In a node's name, the place of a group of steps, and the item of a loop or the number of a retry.
_NODE_INDEX = re.compile(r"\[[0-9]+\]|\([^()]*\)")
_RUN_LABEL = "workflows.argoproj.io/workflow"
_MISSHAPEN = "it does not have the shape of a template"


class Argo(System):
    order = 20
    goes_by_owner_too = False

    def workload(self, pod: Pod) -> Workload | None:
        if not (run := pod.labels.get(_RUN_LABEL)):
            return None
        workflow, template = _workflow_template(pod) or without_run_suffix(run), _template(pod, run)
        return Workload("Workflow", f"{workflow}.{template}" if template else workflow)

    def variant(self, pod: Pod) -> Sequence[str]:
        run = pod.labels[_RUN_LABEL]
        return (
            "" if _workflow_template(pod) else typed_suffix(run),
            "" if _template(pod, run) else _node_path(pod, run),
        )

    def graph(self, pod: Pod) -> Steps:
        # Which container holds the variable depends on Argo's version.
        variables = (each for holder in pod.containers for each in holder.spec.get("env") or ())
        variable = next((each for each in variables if each.get("name") == "ARGO_TEMPLATE"), None)
        apps = {each.name: each for each in pod.containers if each.role == "app"}
        try:
            return parse_graph(variable.get("value") or "offloaded", apps) if variable else Steps()
        except StepsError as error:
            raise StepsError(f"the Argo template cannot be used: {error}") from None


def _workflow_template(pod: Pod) -> str | None:
    """Argo labels the Workflow with this. A pod has it only through `podMetadata`."""
    return pod.labels.get("workflows.argoproj.io/workflow-template") or pod.labels.get(
        "workflows.argoproj.io/cluster-workflow-template"
    )


def _template(pod: Pod, run: str) -> str:
    """A pod is named RUN-TEMPLATE-HASH, but RUN-HASH if that is inline or POD_NAMES is v1."""
    name = _NODE_HASH.sub("", str(pod.metadata.get("name") or ""))
    return name.removeprefix(f"{run}-") if name.startswith(f"{run}-") else ""


def _node_path(pod: Pod, run: str) -> str:
    """`load.fetch` for the node `RUN[1].load(0:eu).fetch`. Empty for a workflow's only pod."""
    node = pod.annotations.get("workflows.argoproj.io/node-name") or pod.metadata.get("name")
    return _NODE_INDEX.sub("", str(node or "").removeprefix(run)).lstrip(".-")


def parse_graph(text: str, containers: Mapping[str, Container]) -> Steps:
    """There are no steps unless the template is a containerSet with dependencies."""
    if text == "offloaded":
        raise StepsError("Argo has moved it to a ConfigMap")
    try:
        template = orjson.loads(text)
    except orjson.JSONDecodeError:
        raise StepsError("it is not JSON") from None
    match template:
        case {"containerSet": {"containers": list(nodes)}}:
            dependencies = dict(map(_node, nodes))
        case {"containerSet": _} | list() | str() | int() | float() | None:
            raise StepsError(_MISSHAPEN)
        case _:
            return Steps()
    if len(dependencies) < len(nodes) or not all(name in containers for name in dependencies):
        raise StepsError("its containers are not the pod's")
    index = {name: position for position, name in enumerate(dependencies)}
    try:
        earlier = all_earlier({index[n]: [index[d] for d in on] for n, on in dependencies.items()})
    except KeyError:
        raise StepsError("a container depends on one that does not exist") from None
    except CycleError:
        raise StepsError("its dependencies form a cycle") from None
    return Steps([containers[name] for name in dependencies], earlier) if any(earlier) else Steps()


def all_earlier(dependencies: Mapping[int, Sequence[int]]) -> list[int]:
    """For each step, those that end before it starts. Raises graphlib.CycleError."""
    earlier = [0] * len(dependencies)
    for step in TopologicalSorter(dependencies).static_order():
        for dependency in dependencies[step]:
            earlier[step] |= earlier[dependency] | 1 << dependency
    return earlier


def _node(node: object) -> tuple[str, list[str]]:
    if isinstance(node, dict):
        name, dependencies = node.get("name"), node.get("dependencies") or []
        if isinstance(dependencies, list) and all(
            isinstance(n, str) for n in (name, *dependencies)
        ):
            return str(name), dependencies
    raise StepsError(_MISSHAPEN)
