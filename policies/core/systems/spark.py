"""Apache Spark. An application is a driver's pod, which owns those of its executors."""

from collections.abc import Sequence

from policies.core.model.pod import Pod
from policies.core.model.workload import Workload, owner_of
from policies.core.systems.system import NO_CONTROLLER, System


class Spark(System):
    # Airflow puts its labels on the driver and the executors alike.
    order = 40
    controllers = (NO_CONTROLLER, "Pod", "SparkApplication")

    def workload(self, pod: Pod) -> Workload | None:
        app, role = pod.labels.get("spark-app-name"), pod.labels.get("spark-role")
        if not app or not role:
            return None
        # Spark's operator names a driver and its owner after the application, so those names last.
        owner = owner_of(pod)
        is_executor = role == "executor"
        if owner == (("Pod", f"{app}-driver") if is_executor else ("SparkApplication", app)):
            return owner
        return Workload("SparkApp", f"{app}/{role}")

    def variant(self, pod: Pod) -> Sequence[str]:
        # Some stages may ask for executors of another size than the default, which is 0.
        profile = pod.labels.get("spark-exec-resourceprofile-id", "0")
        return () if profile == "0" else (f"profile-{profile}",)

    def ends_by_deletion(self, pod: Pod) -> bool:
        return pod.labels["spark-role"] == "executor"
