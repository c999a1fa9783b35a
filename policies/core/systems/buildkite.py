"""Buildkite's agent stack. Nothing on a pod tells which step it is, unless that has a `key`."""

from policies.core.model.pod import Pod
from policies.core.model.workload import Workload
from policies.core.systems.system import System


class Buildkite(System):
    controllers = ("Job",)

    def workload(self, pod: Pod) -> Workload | None:
        pipeline = pod.annotations.get("buildkite.com/pipeline-slug")
        step = pod.annotations.get("buildkite.com/step-key")
        return Workload("BuildkiteStep", f"{pipeline}/{step}") if pipeline and step else None
