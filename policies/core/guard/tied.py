"""Promise 5, for a pod that has only one node to go to, which may be full."""

from collections.abc import Iterator

from policies.core.apiserver.defaulting import with_pod_level_defaults
from policies.core.apiserver.refusal import Refusal
from policies.core.apiserver.surroundings import Surroundings
from policies.core.guard.necessities import demanded_by_quotas
from policies.core.model.pod import Pod
from policies.core.model.workload import controller_of


def is_tied_to_a_node(pod: Pod) -> bool:
    controller = controller_of(pod)
    return bool(pod.spec.get("nodeName") or (controller and controller.kind == "DaemonSet"))


def raised_requests(
    written: Pod, before: Pod, after: Pod, around: Surroundings
) -> Iterator[Refusal]:
    """Only the pod's total counts, so one container may have what another gives up."""
    demanded = {each: after.amount(each) for each in demanded_by_quotas(before, around)}
    *allowed, wanted = (
        with_pod_level_defaults(around.as_kept(pod)).charged("requests")
        for pod in (written, before.resized(demanded), after)
    )
    for resource, amount in wanted.items():
        if all(amount > each.get(resource, 0) for each in allowed):
            why = f"the pod is tied to one node, which may have no room for more {resource}"
            yield Refusal(why, resource)
