"""Knative Serving, which makes a Deployment for each revision of a Service."""

from policies.core.model.pod import Pod
from policies.core.model.workload import Workload
from policies.core.systems.system import REPLICA_SUFFIX, System, literal


class Knative(System):
    controllers = ("ReplicaSet",)

    def workload(self, pod: Pod) -> Workload | None:
        name = pod.labels.get("serving.knative.dev/service")
        return Workload("KnativeService", name) if name else None

    def past_pods(self, workload: Workload) -> str:
        # Only numbered revisions: one that its author has named could be another Service's.
        return f"{literal(workload.name)}-[0-9]{{5}}-deployment{REPLICA_SUFFIX}"
