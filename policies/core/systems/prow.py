"""Prow. Each run of a job is a pod with no owner, which stays for a while after it has ended."""

from collections.abc import Sequence

from policies.core.model.pod import Pod
from policies.core.model.workload import Workload
from policies.core.systems.system import NO_CONTROLLER, System


class Prow(System):
    controllers = (NO_CONTROLLER, "ProwJob")

    def workload(self, pod: Pod) -> Workload | None:
        # The label of the same name is cut at 63 characters.
        job = pod.annotations.get("prow.k8s.io/job")
        return Workload("ProwJob", job) if job else None

    def variant(self, pod: Pod) -> Sequence[str]:
        # Two repositories may each have a job of one name.
        return [pod.labels.get(f"prow.k8s.io/refs.{key}", "") for key in ("org", "repo")]

    def ends_by_deletion(self, pod: Pod) -> bool:
        return False
