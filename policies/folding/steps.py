"""Finding a pod's steps, and which of them can run at the same time."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from policies import Container, Plan, Pod
from policies.core.settings import split_names
from policies.core.text import advice, quoted

STEPS_ANNOTATION = "podfit.io/steps"
# Tekton writes this label last, so a run cannot override it as it can `managed-by`.
_TEKTON_LABEL = "tekton.dev/taskRun"


def _first_largest(weights: Sequence[int]) -> list[int]:
    return [weights.index(max(weights))]


class Steps(NamedTuple):
    containers: Sequence[Container]
    # From a weight for each step to the indexes of the heaviest set that can overlap.
    heaviest: Callable[[Sequence[int]], list[int]] = _first_largest
    from_tekton: bool = False


def find_steps(pod: Pod, plan: Plan) -> Steps:
    apps = {container.name: container for container in pod.containers if container.role == "app"}
    if _TEKTON_LABEL in pod.labels:
        return Steps([apps[name] for name in apps if name.startswith("step-")], from_tekton=True)
    names = dict.fromkeys(split_names(pod.annotations.get(STEPS_ANNOTATION, "")))
    if unknown := next((name for name in names if name not in apps), None):
        hint = advice(unknown, apps)
        plan.withhold(f"{STEPS_ANNOTATION} names {quoted(unknown)}, not a container; {hint}")
        return Steps([])
    return Steps([apps[name] for name in names])
