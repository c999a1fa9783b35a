"""KEDA's ScaledJob, which makes a Job for each piece of waiting work."""

from policies.core.model.pod import Pod
from policies.core.model.workload import Workload
from policies.core.systems.system import System


class Keda(System):
    controllers = ("Job",)

    def workload(self, pod: Pod) -> Workload | None:
        name = pod.labels.get("scaledjob.keda.sh/name")
        return Workload("ScaledJob", name) if name else None
