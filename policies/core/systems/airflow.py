"""Apache Airflow: the Kubernetes executor's workers, and the pods that its operators start."""

from collections.abc import Sequence

from policies.core.model.pod import Pod
from policies.core.model.workload import Workload
from policies.core.systems.system import NO_CONTROLLER, System


class Airflow(System):
    controllers = (NO_CONTROLLER, "Job")

    def workload(self, pod: Pod) -> Workload | None:
        dag, task = pod.labels.get("dag_id"), pod.labels.get("task_id")
        # Both may hold dots, but no label holds a slash.
        return Workload("AirflowTask", f"{dag}/{task}") if dag and task else None

    def variant(self, pod: Pod) -> Sequence[str]:
        # The worker that only waits for such a pod has the same labels, and container name.
        return ("pod",) if "kubernetes_pod_operator" in pod.labels else ()

    def ends_by_deletion(self, pod: Pod) -> bool:
        return False
