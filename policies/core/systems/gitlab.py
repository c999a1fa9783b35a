"""GitLab's runner, with its Kubernetes executor."""

from policies.core.model.pod import Pod
from policies.core.model.workload import Workload
from policies.core.systems.system import System


class GitLab(System):
    order = 30
    goes_by_owner_too = False

    def workload(self, pod: Pod) -> Workload | None:
        project = pod.annotations.get("project.runner.gitlab.com/id")
        job = pod.annotations.get("job.runner.gitlab.com/name")
        return Workload("GitLabJob", f"{project}.{job}") if project and job else None
