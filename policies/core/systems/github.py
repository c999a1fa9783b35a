"""GitHub's Actions Runner Controller.

A runner is given its job after it has started, so a scale set is sized as one, by its largest job.
The pod that a container hook starts names only its runner, so it shares no history.
"""

from policies.core.model.pod import Pod
from policies.core.model.workload import Workload
from policies.core.systems.system import System


class GitHub(System):
    # A scale set's listener has the label too.
    controllers = ("EphemeralRunner",)

    def workload(self, pod: Pod) -> Workload | None:
        name = pod.labels.get("actions.github.com/scale-set-name")
        return Workload("RunnerScaleSet", name) if name else None
