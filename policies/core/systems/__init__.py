"""The programs that make pods, a module each. The rest of podfit asks the functions here."""

import importlib
import pkgutil
from collections.abc import Iterator

from policies.core.model.pod import Container, Pod
from policies.core.model.workload import Workload, controller_of, owner_of
from policies.core.systems.system import NO_CONTROLLER, Steps, StepsError, System
from policies.core.text import advice, quoted

STEPS_ANNOTATION = "podfit.io/steps"
WORKLOAD_ANNOTATION = "podfit.io/workload"
# The webhook writes this for a rule's `groupBy`, so that whatever reads the pod needs no rules.
GROUP_ANNOTATION = "podfit.io/group"

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
SYSTEMS = tuple(each() for each in sorted(System.__subclasses__(), key=lambda each: each.order))
_FOR_ANY_CONTROLLER = [each for each in SYSTEMS if each.controllers is None]
_BY_CONTROLLER = {
    kind: [each for each in SYSTEMS if each.controllers is None or kind in each.controllers]
    for system in SYSTEMS
    for kind in system.controllers or ()
}


def origin_of(pod: Pod) -> tuple[System, Workload]:
    """Goes by the pod alone, so it gives one answer before and after the pod is created."""
    system, whole = _system_of(pod)
    return system, _with_variant(system, whole, pod)


def workload_of(pod: Pod) -> Workload:
    """What histories, rules, roll-outs and reports go by. Autoscalers go by `owner_of`."""
    return named_workload(pod) or origin_of(pod)[1].shortened()


def named_workload(pod: Pod) -> Workload | None:
    """The workload that the pod's author has named, or else a rule's `groupBy`."""
    if named := pod.annotations.get(WORKLOAD_ANNOTATION, "").strip():
        return Workload("Workload", named).shortened()
    if group := pod.annotations.get(GROUP_ANNOTATION):
        return Workload("Group", group).shortened()
    return None


def names_of(pod: Pod) -> set[Workload]:
    """What a rule's `owners` may call the pod. A more exact name never hides a plainer one."""
    system, whole = _system_of(pod)
    owner = owner_of(pod) if system.goes_by_owner_too else None
    exact = _with_variant(system, whole, pod)
    names = (named_workload(pod) or exact.shortened(), exact, whole, owner, controller_of(pod))
    return set(filter(None, names))


def _system_of(pod: Pod) -> tuple[System, Workload]:
    controller = controller_of(pod)
    kind = controller.kind if controller else NO_CONTROLLER
    for system in _BY_CONTROLLER.get(kind, _FOR_ANY_CONTROLLER):
        if workload := system.workload(pod):
            return system, workload
    raise AssertionError("the system Kubernetes knows every pod")


def _with_variant(system: System, whole: Workload, pod: Pod) -> Workload:
    if variant := system.variant(pod):
        return Workload(whole.kind, "/".join((whole.name, *filter(None, variant))))
    return whole


def steps_of(pod: Pod, *, graphs: bool = True) -> Steps:
    """The containers that take turns. Without `graphs`, only those in one line.

    Raises StepsError.
    """
    system, _ = _system_of(pod)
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
