"""Jenkins' Kubernetes plugin. An agent's containers idle until the plugin deletes its pod."""

import re

from policies.core.model.pod import Pod
from policies.core.model.workload import Workload
from policies.core.systems.system import NO_CONTROLLER, System

# Such as `job/FOLDER/job/PROJECT/job/BRANCH/17/`. A slash within a name is escaped.
_RUN_URL = re.compile(r"((?:job/[^/]+/)+)[0-9]+/?")
# What a multibranch project calls a pull request, or a merge request.
_CHANGE = re.compile(r"(?<=/[PM]R-)[0-9]+(?:-head|-merge)?$")


class Jenkins(System):
    controllers = (NO_CONTROLLER,)

    def workload(self, pod: Pod) -> Workload | None:
        if not (url := _RUN_URL.fullmatch(pod.annotations.get("runUrl", ""))):
            return None
        path = "/".join(url[1].split("/")[1::2])
        return Workload("JenkinsJob", _CHANGE.sub("*", path))
