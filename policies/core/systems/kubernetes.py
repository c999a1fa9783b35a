"""Kubernetes' own controllers, those that work like them, and pods that have none."""

from policies.core.model.pod import Pod
from policies.core.model.workload import Workload, owner_of
from policies.core.systems.system import System, generated_names, literal, replica_names


class Kubernetes(System):
    # It knows every pod, so it comes last.
    order = 100
    # The workload is the owner already.
    goes_by_owner_too = False

    def workload(self, pod: Pod) -> Workload:
        return owner_of(pod)

    def past_pods(self, workload: Workload) -> str | None:
        match workload.kind:
            case "Deployment" | "Rollout":
                return replica_names(workload.name)
            case "DaemonSet":
                return generated_names(f"{workload.name}-")
            case "StatefulSet":
                return f"{literal(workload.name)}-[0-9]+"
        return None
