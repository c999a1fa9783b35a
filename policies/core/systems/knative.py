"""Knative Serving, which makes a Deployment for each revision of a Service."""

from policies.core.model.pod import Pod
from policies.core.model.workload import Workload
from policies.core.systems.system import System, replica_names


class Knative(System):
    controllers = ("ReplicaSet",)

    def workload(self, pod: Pod) -> Workload | None:
        name = pod.labels.get("serving.knative.dev/service")
        return Workload("KnativeService", name) if name else None

    def past_pods(self, workload: Workload) -> str:
        # Only numbered revisions: one that its author has named could be another Service's.
        return replica_names(f"{workload.name}-00000-deployment").replace("-00000", "-[0-9]{5}")
