"""How an autoscaler reaches other workloads' pods: by a selector, or through an operator."""

from collections.abc import Callable, Iterator, Sequence

from policies.core.model.autoscalers import (
    ON_CUSTOM_RESOURCES,
    Autoscaler,
    autoscalers_key,
)
from policies.core.model.lookups import Key
from policies.core.model.pod import Pod
from policies.core.model.pod_sets import PodSets
from policies.core.model.workload import Workload

Find = Callable[[Key[Sequence[Autoscaler]]], Sequence[Autoscaler]]


def other_pods_counted(owner: Workload, sets: PodSets) -> str:
    """An HPA counts the pods that its target's selector matches, whoever owns them."""
    if unknown := sets.unlisted_kinds():
        return f"{min(unknown)}s could not be listed, so it may count other pods too"
    others = {other.workload for own in sets.of(owner) for other in sets.selected_by(own)} - {owner}
    return f"the selector of {owner} matches the pods of {min(others)} too" if others else ""


def by_selector(pod: Pod, owner: Workload, sets: PodSets, find: Find) -> Iterator[Autoscaler]:
    """Not a VerticalPodAutoscaler, which also checks whose pod it is."""
    for other in {each.workload for each in sets.selecting(dict(pod.labels))} - {owner}:
        for each in find(autoscalers_key(other)):
            if each.targets and each.is_known:
                yield each._replace(doubt=f"the selector of {other} matches this pod too")


def from_above(pod: Pod, owner: Workload, sets: PodSets, find: Find) -> Iterator[Autoscaler]:
    for each in find(ON_CUSTOM_RESOURCES):
        if each.workload.kind != owner.kind and _may_be_made_by(each.workload, pod, owner, sets):
            why = f"it aims at {each.workload}, whose pods this seems to be among"
            yield each._replace(doubt=why)


def _may_be_made_by(resource: Workload, pod: Pod, owner: Workload, sets: PodSets) -> bool:
    """Where owners do not settle it, names do: operators name and label what they make."""
    known = [each.owners for each in sets.of(owner)]
    owners = [each for owners in known for each in owners]
    if (known and not owners) or any(each.kind == resource.kind for each in owners):
        return resource in owners
    return f"-{resource.name}-" in f"-{owner.name}-" or resource.name in pod.labels.values()
