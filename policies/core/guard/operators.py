"""Promise 6, for operators: one may replace a pod that differs from its spec, again and again."""

from policies.core.model.pod import Pod
from policies.core.model.workload import controller_of, is_service
from policies.core.systems import origin_of
from policies.core.systems.kubernetes import Kubernetes

# These leave a pod alone once they have made it.
_BUILT_IN = ("DaemonSet", "Job", "Pod", "ReplicaSet", "ReplicationController", "StatefulSet")


def unknown_owner(pod: Pod) -> str | None:
    """The kind of the custom resource that directly owns a service's pod, unless it is known."""
    controller = controller_of(pod)
    if controller is None or controller.kind in _BUILT_IN or not is_service(pod):
        return None
    return controller.kind if isinstance(origin_of(pod)[0], Kubernetes) else None


def why_left_to(kind: str) -> str:
    return (
        f"its owner, of kind {kind}, may replace a pod that differs from its spec; if it does "
        f"not, add a rule with `match: {{owners: [{kind}]}}` and `skip: false`"
    )
