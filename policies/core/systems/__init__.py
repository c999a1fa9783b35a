"""The programs that make pods, a module each. The rest of podfit asks the functions here."""

import importlib
import pkgutil
from collections.abc import Iterator

from policies.core.model.pod import Container, Pod
from policies.core.model.workload import Workload
from policies.core.systems.system import Steps, StepsError, System
from policies.core.text import advice, quoted

STEPS_ANNOTATION = "podfit.io/steps"

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
SYSTEMS = tuple(each() for each in sorted(System.__subclasses__(), key=lambda each: each.order))


def origin_of(pod: Pod) -> tuple[System, Workload]:
    """Goes by the pod alone, so it gives one answer before and after the pod is created."""
    return next((each, workload) for each in SYSTEMS if (workload := each.workload(pod)))


def workload_of(pod: Pod) -> Workload:
    return origin_of(pod)[1]


def steps_of(pod: Pod, *, graphs: bool = True) -> Steps:
    """The containers that take turns. Without `graphs`, only those in one line.

    Raises StepsError.
    """
    system, _ = origin_of(pod)
    if steps := system.steps(pod):
        return Steps(steps)
    if steps := list(_named_steps(pod)):
        return Steps(steps, are_named=True)
    return system.graph(pod) if graphs else Steps()


def _named_steps(pod: Pod) -> Iterator[Container]:
    for name in dict.fromkeys(pod.annotations.get(STEPS_ANNOTATION, "").replace(",", " ").split()):
        if (step := pod.by_name.get(name)) is None or step.role != "app":
            hint = advice(name, (each.name for each in pod.containers if each.role == "app"))
            raise StepsError(f"{STEPS_ANNOTATION} names {quoted(name)}, not a container; {hint}")
        yield step
