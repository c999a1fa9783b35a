"""Kubernetes' own controllers, those that work like them, and pods that have none."""

from policies.core.model.pod import Pod
from policies.core.model.workload import Workload, owner_of
from policies.core.systems.system import RANDOM, REPLICA_SUFFIX, System, literal

# By the workload's kind, what follows its name in the names of its pods.
_POD_SUFFIXES = {
    "Deployment": REPLICA_SUFFIX,
    "Rollout": REPLICA_SUFFIX,
    "DaemonSet": f"-{RANDOM}{{5}}",
    "StatefulSet": "-[0-9]+",
}


class Kubernetes(System):
    # It knows every pod, so it comes last.
    order = 100
    # The workload is the owner already.
    goes_by_owner_too = False

    def workload(self, pod: Pod) -> Workload:
        return owner_of(pod)

    def past_pods(self, workload: Workload) -> str | None:
        suffix = _POD_SUFFIXES.get(workload.kind)
        return suffix and literal(workload.name) + suffix
