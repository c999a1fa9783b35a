import re
from typing import Annotated

from policies import (
    SPARE,
    Container,
    Context,
    Plan,
    Pod,
    Policy,
    Settings,
    Spelling,
    as_spare,
    is_opportunistic,
    quoted,
    setting,
)

_TIER = "podfit.io/tier"
_SYSTEM = "system-"
_OBJECT_NAME = re.compile(r"[a-z0-9](?:[-.a-z0-9]{0,251}[a-z0-9])?")


def _class_name(text: str) -> str:
    name = text.lower()
    if not _OBJECT_NAME.fullmatch(name):
        raise ValueError(f"{quoted(text)} is not the name of a PriorityClass")
    if name.startswith(_SYSTEM):
        raise ValueError(f"{quoted(text)} is reserved for pods that the cluster depends on")
    return name


ClassName = Annotated[str, Spelling("the name of a PriorityClass", _class_name)]


class OpportunisticSettings(Settings):
    all: bool = setting("false", "Makes every pod opportunistic, with or without the annotation.")
    priority_class: ClassName | None = setting(
        "podfit-opportunistic", "The class that these pods get. `keep` leaves them their own."
    )


class Opportunistic(Policy):
    """Runs low-priority pods in capacity that is reserved but idle.

    For a pod annotated `podfit.io/tier: opportunistic`, CPU and memory requests become 0 and move
    to the extended resources `podfit.io/spare-cpu` (millicores) and `podfit.io/spare-memory`
    (MiB). Limits stay. The [controller](../guide/spare-capacity.md) offers those resources.

    A pod moves as a whole. It stays regular if it is a Windows pod, belongs to a DaemonSet, has
    `nodeName`, pod-level resources or a `system-` priority class, requests nothing, or has a
    request that a `resourceFieldRef` reads. The same goes if a LimitRange forbids a request of 0,
    the PriorityClass is missing, or
    [no offer could ever fit it](../design/guarantees.md#a-pod-is-not-stranded).

    A pod that asks for the spare resources itself gets the PriorityClass, even where this policy
    has not been turned on, unless it has been turned off.

    **Example.** Requests of 500m and 1Gi become 0 and 0, with 500 `podfit.io/spare-cpu` and 1024
    `podfit.io/spare-memory`.

    **When it can hurt.** These pods wait while no node is idle, and can be evicted at any time.
    Under contention they get less CPU than any pod with a request, but one with limits still
    beats a regular BestEffort pod. They are never Guaranteed. A quota on `requests.cpu` does not
    count them: set one on `requests.podfit.io/spare-cpu`.
    """

    name = "opportunistic"
    order = 600
    annotations = ("tier",)
    qos = "demote"
    all_or_nothing = True
    whole_pod = True
    on_for_resources = tuple(SPARE.values())
    settings: OpportunisticSettings

    def propose(self, pod: Pod, context: Context, plan: Plan) -> None:
        priority_class = self.settings.priority_class
        is_system_pod = pod.priority.class_name.startswith(_SYSTEM)
        if priority_class and is_opportunistic(pod) and not is_system_pod:
            # At a regular priority it would preempt the other pods in spare capacity.
            plan.set_priority_class(priority_class, "the pod asks for spare capacity")
        tier = pod.annotations.get(_TIER, "").strip()
        asked = tier.lower() == self.name
        if not asked and not self.settings.all:
            if tier:
                plan.withhold(f"{_TIER} is {quoted(tier)}, and the only tier is {self.name}")
            return
        if kind := _regular_kind(pod):
            # Under `all` such pods are expected, and their owners have nothing to put right.
            plan.withhold(f"{kind} stays regular", warn=asked)
            return
        moving = [each for each in pod.containers if each.name not in context.skipped]
        if obstacle := _obstacle(pod, moving):
            plan.withhold(f"the pod stays regular, as {obstacle}")
            return

        why = "the pod is opportunistic" if asked else "all pods here are opportunistic"
        for container in pod.containers:
            if skipped := context.why_skipped(container):
                plan.withhold(skipped, container=container, warn=False)
            else:
                _move_requests(container, plan, why)
        if priority_class:
            plan.set_priority_class(priority_class, why)


def _regular_kind(pod: Pod) -> str | None:
    kinds = {
        "a Windows pod": pod.is_windows,
        "a DaemonSet's pod": pod.owner("DaemonSet"),
        "a pod with nodeName": pod.spec.get("nodeName"),
        "a pod with pod-level resources": pod.pod_level,
        "a pod of a system priority class": pod.priority.class_name.startswith(_SYSTEM),
    }
    return next((kind for kind, applies in kinds.items() if applies), None)


def _obstacle(pod: Pod, moving: list[Container]) -> str | None:
    requests = [(each, resource) for each in moving for resource in SPARE if each.request(resource)]
    if not requests and not is_opportunistic(pod):
        return "it has no CPU or memory request to move; the defaults policy can give it one"
    for container, resource in requests:
        if pod.reads(container, "requests", resource):
            return f"a resourceFieldRef reads a {resource} request, and would read 0"
    return None


def _move_requests(container: Container, plan: Plan, why: str) -> None:
    for resource, spare in SPARE.items():
        if request := container.request(resource):
            amount = as_spare(request, resource) + (container.request(spare) or 0)
            plan.set_request(container, resource, 0, why)
            plan.set_request(container, spare, amount, why)
            plan.set_limit(container, spare, amount, why)
